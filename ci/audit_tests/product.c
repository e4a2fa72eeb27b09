/*
 * A product in the shape of the server's: an exported function over a static one, whose loops pack
 * digits, multiply and carry. WIDE sums in 64 bits, as PostgreSQL 18 does, and else in 32.
 * BACKWARD counts two indexes down, as PostgreSQL did before 14.
 */
#include <stdint.h>

#ifdef WIDE
typedef uint32_t factor;
typedef uint64_t sum;
#define BASE 100000000
#else
typedef int16_t factor;
typedef int32_t sum;
#define BASE 10000
#endif

static __attribute__((noinline)) void product(sum *sums, uint32_t *packed, const int16_t *groups,
                                              const factor *a, const factor *b, int count)
{
    for (int i = 0; i < count; i++)
        packed[i] = groups[2 * i] * 10000 + groups[2 * i + 1];
    for (int row = 0; row < count; row++) {
        sum *columns = sums + row, multiplier = a[row];
#ifdef BACKWARD
        for (int from = count - 1, to = row + from; from >= 0; from--, to--)
            sums[to] += multiplier * b[from];
        continue;
#endif
#if defined(SCALAR) && defined(__clang__)
#pragma clang loop vectorize(disable)
#endif
        for (int i = 0; i < count; i++) { /* THE LOOP */
#if defined(SCALAR)
            __asm__ volatile("");
#endif
            columns[i] += multiplier * b[i];
        }
    }
    sum carry = 0;
    for (int i = 2 * count - 1; i >= 0; i--) {
        sum column = sums[i] + carry;
        carry = column / BASE;
        sums[i] = column - carry * BASE;
    }
}

void numeric_mul(sum *sums, uint32_t *packed, const int16_t *groups, const factor *a, const factor *b,
                 int count)
{
    product(sums, packed, groups, a, b, count);
}
