/*
 * NUMERIC leaf functions, on base-10^8 limbs, least significant first.
 * src/cpu/numeric/mod.rs gives each one's contract.
 */
#include <stdbool.h>
#include <string.h>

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

#if defined(KERNEL_IS_PORTABLE) || defined(__ARM_BIG_ENDIAN)

/* Plain loops, which are as fast as the compiler's flags make them. */
KERNEL(void, numeric_multiply)(uint32_t *restrict lanes, size_t lane_count,
                               const uint32_t *restrict short_factor, size_t short_len,
                               const uint32_t *restrict long_factor, size_t long_len)
{
    uint64_t carry = 0;
    for (size_t column = 0; column < lane_count; column += BLOCK_LIMBS) {
        uint64_t sums[BLOCK_LIMBS] = {0};
        size_t end = end_row(column, BLOCK_LIMBS, short_len);
        for (size_t row = first_row(column, long_len); row < end; row++) {
            const uint32_t *limbs = long_factor + ((ptrdiff_t)column - (ptrdiff_t)row);
            for (size_t i = 0; i < BLOCK_LIMBS; i++)
                sums[i] += (uint64_t)short_factor[row] * limbs[i];
        }
        for (size_t i = 0; i < BLOCK_LIMBS; i++) {
            lanes[column + i] = (uint32_t)((sums[i] + carry) % BASE);
            carry = (sums[i] + carry) / BASE;
        }
    }
}

#else

typedef uint64_t vector __attribute__((vector_size(KERNEL_VECTOR_BYTES)));

/* A pair of vectors sums as many columns as one vector holds limbs. */
#define PAIR_LIMBS (KERNEL_VECTOR_BYTES / 4)
#define PAIRS (KERNEL_VECTOR_BYTES == 16 ? 4 : 2)

/*
 * Compilers do not find these from plain C:
 *   MULTIPLY(a, b)   the full products of the low halves of the lanes
 *   SHIFT_IN(a, b)   b moved up by a lane, with the top lane of a below
 */
#if defined(KERNEL_IS_NEON)
#include <arm_neon.h>
#define MULTIPLY(a, b) (vector) vmull_u32(vmovn_u64((uint64x2_t)(a)), vmovn_u64((uint64x2_t)(b)))
#define SHIFT_IN(a, b) (vector) vextq_u64((uint64x2_t)(a), (uint64x2_t)(b), 1)
#elif defined(KERNEL_IS_SSE42)
#include <smmintrin.h>
#define BROADCAST(limb) (vector) _mm_set1_epi32((int)(limb))
#define MULTIPLY(a, b) (vector) _mm_mul_epu32((__m128i)(a), (__m128i)(b))
#define SHIFT_IN(a, b) (vector) _mm_alignr_epi8((__m128i)(b), (__m128i)(a), 8)
#elif defined(KERNEL_IS_AVX2)
#include <immintrin.h>
#define BROADCAST(limb) (vector) _mm256_set1_epi32((int)(limb))
#define MULTIPLY(a, b) (vector) _mm256_mul_epu32((__m256i)(a), (__m256i)(b))
#define SHIFT_IN(a, b) \
    (vector) _mm256_alignr_epi8((__m256i)(b), \
                                _mm256_permute2x128_si256((__m256i)(a), (__m256i)(b), 0x21), 8)
#else
#include <immintrin.h>
#define BROADCAST(limb) (vector) _mm512_set1_epi32((int)(limb))
#define MULTIPLY(a, b) (vector) _mm512_mul_epu32((__m512i)(a), (__m512i)(b))
#define SHIFT_IN(a, b) (vector) _mm512_alignr_epi64((__m512i)(b), (__m512i)(a), 7)
#endif

#define TIMES(a, constant) MULTIPLY(a, (vector){0} + (uint64_t)(constant))

/* Sums a block's columns over `rows` rows. Each row starts one limb lower in the long factor. */
#if defined(KERNEL_IS_NEON)
INLINE void sum_columns(vector *even, vector *odd, const uint32_t *multipliers, size_t rows,
                        const uint32_t *limbs)
{
    uint64x2_t low[PAIRS], high[PAIRS];
    UNROLLED for (int pair = 0; pair < PAIRS; pair++)
        low[pair] = high[pair] = vdupq_n_u64(0);
    for (size_t row = 0; row < rows; row++) {
        uint32x4_t multiplier = vdupq_n_u32(multipliers[row]);
        UNROLLED for (int pair = 0; pair < PAIRS; pair++) {
            uint32x4_t loaded = vld1q_u32(limbs - row + pair * PAIR_LIMBS);
            low[pair] = vmlal_u32(low[pair], vget_low_u32(loaded), vget_low_u32(multiplier));
            high[pair] = vmlal_high_u32(high[pair], loaded, multiplier);
        }
    }
    UNROLLED for (int pair = 0; pair < PAIRS; pair++) {
        even[pair] = (vector)vzip1q_u64(low[pair], high[pair]);
        odd[pair] = (vector)vzip2q_u64(low[pair], high[pair]);
    }
}
#else
/* The empty statement keeps the compiler from loading again for each use. */
INLINE vector load(const uint32_t *limbs)
{
    vector loaded;
    memcpy(&loaded, limbs, sizeof loaded);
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
    vector previous[PAIRS];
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

KERNEL(void, numeric_multiply)(uint32_t *restrict lanes, size_t lane_count,
                               const uint32_t *restrict short_factor, size_t short_len,
                               const uint32_t *restrict long_factor, size_t long_len)
{
    vector carried = {0};
    for (size_t column = 0; column < lane_count; column += PAIRS * PAIR_LIMBS) {
        size_t end = end_row(column, PAIRS * PAIR_LIMBS, short_len);
        size_t first = first_row(column, long_len);
        vector even[PAIRS] = {{0}}, odd[PAIRS] = {{0}};
        if (first < end)
            sum_columns(even, odd, short_factor + first, end - first,
                        long_factor + (column - first));

        /* Two neighbouring columns share a 64-bit lane here, which puts them back in order. */
        UNROLLED for (int pair = 0; pair < PAIRS; pair++) {
            struct parts lower = split(even[pair]), upper = split(odd[pair]);
            vector staying = lower.low + ((lower.middle + upper.low) << 32);
            vector moving = lower.high + upper.middle + (upper.high << 32);
            vector sum = staying + SHIFT_IN(carried, moving);
            memcpy(lanes + column + pair * PAIR_LIMBS, &sum, sizeof sum);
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

KERNEL(bool, numeric_accumulate)(int64_t *restrict lanes, const uint8_t *restrict groups,
                                 size_t count, bool negative)
{
    int32_t flip = -(int32_t)negative, invalid = 0;
    for (size_t i = 0; i < count; i++) {
        int32_t group = groups[2 * i] << 8 | groups[2 * i + 1];
        lanes[i] += (group ^ flip) - flip;
        invalid |= 9999 - group;
    }
    return invalid >= 0;
}
