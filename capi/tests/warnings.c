/* Prints the build's warnings. */
#include <pagesum.h>
#include <stdio.h>

int main(void)
{
    const char *warning;
    for (size_t index = 0; (warning = pagesum_build_warning(index)) != NULL; index++)
        puts(warning);
    return pagesum_build_warning(SIZE_MAX) != NULL;
}
