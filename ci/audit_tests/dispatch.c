/* Two copies of the loop: `plain`, and `wide` for AVX2. With CHOOSE the processor decides. */
#include <stdint.h>

typedef uint16_t checksum(char *page, uint32_t block);
checksum plain, wide;
static char page[8192];

int main(void)
{
#if CHOOSE == 1
    checksum *volatile chosen = __builtin_cpu_supports("avx2") ? wide : plain;
    return chosen(page, 1);
#elif CHOOSE == 2
    return __builtin_cpu_supports("avx2") ? wide(page, 1) : plain(page, 1);
#else
    return wide(page, 1) + plain(page, 2);
#endif
}
