/* Even scalar code works on a float's sign with vector instructions. */
#include <stddef.h>

#define LOOP(name, type, value)                                            \
    void name(type *restrict out, const type *restrict in, size_t count)   \
    {                                                                      \
        for (size_t i = 0; i < count; i++)                                 \
            out[i] = value;                                                \
    }

LOOP(negate, float, -in[i])
LOOP(absolute, double, __builtin_fabs(in[i]))
LOOP(copy_sign, float, __builtin_copysignf(out[i], in[i]))
