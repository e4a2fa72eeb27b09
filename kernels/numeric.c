/*
 * NUMERIC leaf functions, on base-10^8 limbs, least significant first.
 * src/cpu/numeric/mod.rs gives each one's contract.
 */
#include "kernel.h"

#define BASE 100000000
#define BLOCK_LIMBS 32

/* The rows of the short factor that reach `width` columns from `column` on. */
INLINE size_t first_row(size_t column, size_t long_len)
{
    return column < long_len ? 0 : column + 1 - long_len;
}

INLINE size_t end_row(size_t column, size_t width, size_t short_len)
{
    return column + width < short_len ? column + width : short_len;
}

#if defined(KERNEL_X86) || (defined(KERNEL_IS_NEON) && !defined(__ARM_BIG_ENDIAN))
#define VECTOR_PRODUCT
/* The sums of as many columns as fit. */
typedef uint64_t vector __attribute__((vector_size(KERNEL_VECTOR_BYTES)));
typedef uint64_t unaligned_vector UNALIGNED;
#else
typedef uint64_t vector;
#endif

/*
 * Compilers do not find these from plain C:
 *   MULTIPLY(a, b)   the full products of the low halves of the lanes
 *   SHIFT_IN(a, b)   b moved up by a lane, with the top lane of a below
 */
#if !defined(VECTOR_PRODUCT)
#define MULTIPLY(a, b) ((uint64_t)(uint32_t)(a) * (uint32_t)(b))
#elif defined(KERNEL_IS_NEON)
#define MULTIPLY(a, b) (vector) vmull_u32(vmovn_u64((uint64x2_t)(a)), vmovn_u64((uint64x2_t)(b)))
#define SHIFT_IN(a, b) (vector) vextq_u64((uint64x2_t)(a), (uint64x2_t)(b), 1)
#elif KERNEL_VECTOR_BYTES == 16
#define BROADCAST(limb) (vector) _mm_set1_epi32((int)(limb))
#define MULTIPLY(a, b) (vector) _mm_mul_epu32((__m128i)(a), (__m128i)(b))
#define SHIFT_IN(a, b) (vector) _mm_shuffle_pd((__m128d)(a), (__m128d)(b), 1)
#elif KERNEL_VECTOR_BYTES == 32
#define BROADCAST(limb) (vector) _mm256_set1_epi32((int)(limb))
#define MULTIPLY(a, b) (vector) _mm256_mul_epu32((__m256i)(a), (__m256i)(b))
#define SHIFT_IN(a, b) \
    (vector) _mm256_alignr_epi8((__m256i)(b), \
                                _mm256_permute2x128_si256((__m256i)(a), (__m256i)(b), 0x21), 8)
#else
#define BROADCAST(limb) (vector) _mm512_set1_epi32((int)(limb))
#define MULTIPLY(a, b) (vector) _mm512_mul_epu32((__m512i)(a), (__m512i)(b))
#define SHIFT_IN(a, b) (vector) _mm512_alignr_epi64((__m512i)(b), (__m512i)(a), 7)
#endif

#define TIMES(a, constant) MULTIPLY(a, (vector){0} + (uint64_t)(constant))

struct parts {
    vector low, middle, high;
};

/*
 * column = low + middle * BASE + high * BASE^2, by reciprocals that may fall just short: low is
 * under 1.1 BASE, middle under 1.01 BASE, and high under 2000.
 */
INLINE struct parts split(vector column)
{
    const uint64_t square = (uint64_t)BASE * BASE;
    vector high = TIMES(column >> 32, 3868562622 /* 2^85 / BASE^2 */) >> 53;
    vector rest = column - TIMES(high, (uint32_t)square) - (TIMES(high, square >> 32) << 32);
    vector middle = TIMES(rest >> 22, (1ULL << 58) / BASE) >> 36;
    return (struct parts){rest - TIMES(middle, BASE), middle, high};
}

#if !defined(VECTOR_PRODUCT)

/* Returns the carry out of a column. */
INLINE uint64_t settle(uint32_t *lane, uint64_t column)
{
#if defined(__SIZEOF_INT128__)
    *lane = (uint32_t)(column % BASE);
    return column / BASE;
#else
    /* A 32-bit machine would call a library to divide. */
    struct parts parts = split(column);
    *lane = (uint32_t)parts.low;
    return parts.middle + TIMES(parts.high, BASE);
#endif
}

/* Plain loops, which are as fast as the compiler's flags make them. */
KERNEL(void, numeric_multiply)(uint32_t *restrict lanes, size_t lane_count,
                               const uint32_t *restrict short_factor, size_t short_len,
                               const uint32_t *restrict long_factor, size_t long_len)
{
    uint64_t carry = 0;
    for (size_t column = 0; column < lane_count; column += BLOCK_LIMBS) {
        /* An initializer would be a call of memset. */
        uint64_t sums[BLOCK_LIMBS] UNINITIALIZED;
        for (size_t i = 0; i < BLOCK_LIMBS; i++)
            sums[i] = 0;
        size_t end = end_row(column, BLOCK_LIMBS, short_len);
        for (size_t row = first_row(column, long_len); row < end; row++) {
            const uint32_t *limbs = long_factor + ((ptrdiff_t)column - (ptrdiff_t)row);
            for (size_t i = 0; i < BLOCK_LIMBS; i++)
                sums[i] += (uint64_t)short_factor[row] * limbs[i];
        }
        for (size_t i = 0; i < BLOCK_LIMBS; i++)
            carry = settle(&lanes[column + i], sums[i] + carry);
    }
}

#else

/* A pair of vectors sums as many columns as one vector holds limbs. */
#define PAIR_LIMBS (KERNEL_VECTOR_BYTES / 4)
#define PAIRS (KERNEL_VECTOR_BYTES == 16 ? 4 : 2)

/* Sums a block's columns over `rows` rows. Each row starts one limb lower in the long factor. */
#if defined(KERNEL_IS_NEON)
/* Adds one row to sums of two adjacent columns each. It starts `first` halves into the window. */
INLINE void add_row(uint64x2_t *sums, const uint32x4_t *window, int first, uint32x4_t multiplier)
{
    UNROLLED for (int i = 0; i < 2 * PAIRS; i++) {
        uint32x4_t limbs = window[(first + i) / 2];
        sums[i] = (first + i) % 2 ? vmlal_high_u32(sums[i], limbs, multiplier)
                                  : vmlal_u32(sums[i], vget_low_u32(limbs), vget_low_u32(multiplier));
    }
}

/*
 * The multiply reads either half of a vector. So rows that are two apart share their loads, and
 * eight rows need only two windows on the long factor.
 */
INLINE void sum_columns(vector *even, vector *odd, const uint32_t *multipliers, size_t rows,
                        const uint32_t *limbs)
{
    uint64x2_t sums[2 * PAIRS] UNINITIALIZED;
    uint32x4_t window[PAIRS + 2] UNINITIALIZED;
    UNROLLED for (int i = 0; i < 2 * PAIRS; i++)
        sums[i] = vdupq_n_u64(0);

    size_t row = 0;
    ROLLED for (; rows - row >= 8; row += 8) {
        uint32x4_t low = vld1q_u32(multipliers + row), high = vld1q_u32(multipliers + row + 4);
        UNROLLED for (int i = 0; i < PAIRS + 2; i++)
            window[i] = vld1q_u32(limbs - row - 6 + i * PAIR_LIMBS);
        add_row(sums, window, 3, vdupq_laneq_u32(low, 0));
        add_row(sums, window, 2, vdupq_laneq_u32(low, 2));
        add_row(sums, window, 1, vdupq_laneq_u32(high, 0));
        add_row(sums, window, 0, vdupq_laneq_u32(high, 2));
        UNROLLED for (int i = 0; i < PAIRS + 2; i++)
            window[i] = vld1q_u32(limbs - row - 7 + i * PAIR_LIMBS);
        add_row(sums, window, 3, vdupq_laneq_u32(low, 1));
        add_row(sums, window, 2, vdupq_laneq_u32(low, 3));
        add_row(sums, window, 1, vdupq_laneq_u32(high, 1));
        add_row(sums, window, 0, vdupq_laneq_u32(high, 3));
    }
    ROLLED for (; row < rows; row++) {
        UNROLLED for (int i = 0; i < PAIRS; i++)
            window[i] = vld1q_u32(limbs - row + i * PAIR_LIMBS);
        add_row(sums, window, 0, vdupq_n_u32(multipliers[row]));
    }
    UNROLLED for (int pair = 0; pair < PAIRS; pair++) {
        even[pair] = (vector)vzip1q_u64(sums[2 * pair], sums[2 * pair + 1]);
        odd[pair] = (vector)vzip2q_u64(sums[2 * pair], sums[2 * pair + 1]);
    }
}
#else
/* The empty statement keeps the compiler from loading again for each use. */
INLINE vector load(const uint32_t *limbs)
{
    vector loaded = *(const unaligned_vector *)limbs;
    __asm__("" : "+v"(loaded));
    return loaded;
}

/*
 * The multiply reads every other limb. What serves the even columns in one row serves the odd ones
 * in the next, so nothing is widened or shuffled, and each load is used twice.
 */
INLINE void sum_columns(vector *even, vector *odd, const uint32_t *multipliers, size_t rows,
                        const uint32_t *limbs)
{
    vector previous[PAIRS] UNINITIALIZED;
    UNROLLED for (int pair = 0; pair < PAIRS; pair++) {
        even[pair] = odd[pair] = (vector){0};
        previous[pair] = load(limbs + 1 + pair * PAIR_LIMBS);
    }
    for (size_t row = 0; row < rows; row++) {
        vector multiplier = BROADCAST(multipliers[row]);
        UNROLLED for (int pair = 0; pair < PAIRS; pair++) {
            odd[pair] += MULTIPLY(previous[pair], multiplier);
            previous[pair] = load(limbs - row + pair * PAIR_LIMBS);
            even[pair] += MULTIPLY(previous[pair], multiplier);
        }
    }
}
#endif

KERNEL(void, numeric_multiply)(uint32_t *restrict lanes, size_t lane_count,
                               const uint32_t *restrict short_factor, size_t short_len,
                               const uint32_t *restrict long_factor, size_t long_len)
{
    vector carried = {0};
    for (size_t column = 0; column < lane_count; column += PAIRS * PAIR_LIMBS) {
        size_t end = end_row(column, PAIRS * PAIR_LIMBS, short_len);
        size_t first = first_row(column, long_len);
        vector even[PAIRS] UNINITIALIZED, odd[PAIRS] UNINITIALIZED;
        UNROLLED for (int pair = 0; pair < PAIRS; pair++)
            even[pair] = odd[pair] = (vector){0};
        if (first < end)
            sum_columns(even, odd, short_factor + first, end - first,
                        long_factor + (column - first));

        /* Two neighbouring columns share a 64-bit lane here, which puts them back in order. */
        UNROLLED for (int pair = 0; pair < PAIRS; pair++) {
            struct parts lower = split(even[pair]), upper = split(odd[pair]);
            vector staying = lower.low + ((lower.middle + upper.low) << 32);
            vector moving = lower.high + upper.middle + (upper.high << 32);
            ((unaligned_vector *)(lanes + column))[pair] = staying + SHIFT_IN(carried, moving);
            carried = moving;
        }
    }
}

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
