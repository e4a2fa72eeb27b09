/*
 * NUMERIC leaf functions, on base-10^8 limbs, least significant first.
 * src/cpu/numeric/mod.rs gives each one's contract.
 */
#include "numeric_lanes.h"

#define BLOCK_LIMBS 32
#define STEP_LIMBS 16
#define MAX_PADDED_LIMBS 256

/* The rows of the short factor that reach `width` columns from `column` on. */
INLINE size_t first_row(size_t column, size_t long_len)
{
    return column < long_len ? 0 : column + 1 - long_len;
}

INLINE size_t end_row(size_t column, size_t width, size_t short_len)
{
    return column + width < short_len ? column + width : short_len;
}

#if defined(VECTOR_PRODUCT)
#include "numeric_vector.h"
#else
#include "numeric_plain.h"
#endif

INLINE int32_t carry_of(int32_t lane)
{
    return (lane >= BASE) + (lane >= 2 * BASE) - (lane < 0) - (lane < -BASE);
}

KERNEL(bool, numeric_carry)(uint32_t *restrict limbs, const int32_t *restrict lanes, size_t count)
{
    uint32_t unsettled = 0;
    for (size_t i = 0; i < count; i++) {
        int32_t lane = lanes[i + 1];
        uint32_t limb = (uint32_t)lane - (uint32_t)(carry_of(lane) * BASE - carry_of(lanes[i]));
        limbs[i] = limb;
        unsettled |= limb | (BASE - 1 - limb);
    }
    return unsettled >> 31 == 0;
}

/*
 * Writes the limbs 1 to `last` of a sum, `bytes` of them at a time. Each takes the carry that the
 * one below has by itself. The last turn overlaps the one before it, which spares a tail.
 */
#define ADD_BY(bytes)                                                                       \
    do {                                                                                    \
        typedef int32_t some __attribute__((vector_size(bytes), aligned(1), may_alias));    \
        some doubts = {0};                                                                  \
        ROLLED for (size_t next = 0; next < last; next += bytes / 4) {                      \
            size_t i = next < last - bytes / 4 ? next : last - bytes / 4;                   \
            some below = *(const some *)(a + i) + (*(const some *)(b + i) ^ flip) + offset; \
            some lane = *(const some *)(a + i + 1) + (*(const some *)(b + i + 1) ^ flip) + offset; \
            some limb = lane + (lane >> 31 & BASE) + (below >> 31) + one;                   \
            *(some *)(sum + i + 1) = limb;                                                  \
            doubts |= limb | (BASE - 1 - limb);                                             \
        }                                                                                   \
        UNROLLED for (int i = 0; i < bytes / 4; i++)                                        \
            unsettled |= doubts[i];                                                         \
    } while (0)

KERNEL(bool, numeric_add)(int32_t *restrict sum, const int32_t *restrict a, size_t a_len,
                          const int32_t *restrict b, size_t b_len, bool subtract)
{
    /* A sum is lowered by BASE, so that its sign tells the carry as that of a difference does. */
    const int32_t flip = -(int32_t)subtract, one = !subtract, offset = subtract ? 1 : -BASE;
    const size_t last = b_len - 1;
    int32_t unsettled = 0, lane = a[0] + (b[0] ^ flip) + offset;
    sum[0] = lane + (lane >> 31 & BASE);
    if (last >= KERNEL_VECTOR_BYTES / 4)
        ADD_BY(KERNEL_VECTOR_BYTES);
    else if (last >= 4)
        ADD_BY(16);
    else
        ADD_BY(4);

    int32_t carry = ((a[last] + (b[last] ^ flip) + offset) >> 31) + one;
    sum[a_len] = 0;
    for (size_t i = b_len; i < a_len; i++)
        sum[i] = a[i];
    sum[b_len] += carry;
    return (unsettled | sum[b_len] | (BASE - 1 - sum[b_len])) >= 0;
}

INLINE bool accumulate(int64_t *restrict lanes, const uint8_t *restrict groups, size_t count,
                       bool negative)
{
    typedef uint16_t unaligned_group __attribute__((aligned(1), may_alias));
    uint16_t largest = 0;
#if defined(__clang__) && defined(VECTOR_PRODUCT)
    /* It would take only as many groups at a time as a vector holds lanes. */
#pragma clang loop vectorize_width(KERNEL_VECTOR_BYTES / 2) interleave_count(1)
#endif
    for (size_t i = 0; i < count; i++) {
        uint16_t group = ((const unaligned_group *)groups)[i];
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
        group = (uint16_t)(group << 8 | group >> 8);
#endif
        lanes[i] = negative ? lanes[i] - group : lanes[i] + group;
        largest = group > largest ? group : largest;
    }
    return largest <= 9999;
}

/* A loop for each sign. */
KERNEL(bool, numeric_accumulate)(int64_t *restrict lanes, const uint8_t *restrict groups,
                                 size_t count, bool negative)
{
    return negative ? accumulate(lanes, groups, count, true) : accumulate(lanes, groups, count, false);
}
