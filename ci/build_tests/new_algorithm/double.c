/* The smallest algorithm that shows how one is added. It returns the name of its own row. */
#include "kernel.h"

KERNEL(const char *, double_words)(uint32_t *restrict out, const uint32_t *restrict in, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] += 2 * in[i];
#if defined(__AVX512IFMA__)
    return "c-avx512+ifma";
#elif defined(__AVX2__) && defined(__FMA__)
    return "c-avx2+fma";
#elif defined(KERNEL_IS_SSE42)
    return "c-sse4.2";
#else
    return "c-portable";
#endif
}
