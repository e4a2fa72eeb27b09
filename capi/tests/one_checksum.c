/* The least that a program can ask. Without WITH_PAGESUM, it is the size to compare with. */
#include <pagesum.h>
#include <stdio.h>

int main(void)
{
    static const char page[8192] = {1};
#ifdef WITH_PAGESUM
    printf("%u %s\n", pagesum_checksum_page(page, 7), pagesum_kernel());
#else
    printf("%u\n", page[0]);
#endif
    return 0;
}
