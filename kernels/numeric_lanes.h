/* Vectors of 64-bit column sums, and how they become base-10^8 lanes. */
#ifndef PAGESUM_NUMERIC_LANES_H
#define PAGESUM_NUMERIC_LANES_H

#include "kernel.h"

#define BASE 100000000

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
 *   LIMB_IN(a, b)    the same by half a lane, which is one limb
 *   ANY(mask)        whether a comparison held for any limb
 */
#if !defined(VECTOR_PRODUCT)
#define MULTIPLY(a, b) ((uint64_t)(uint32_t)(a) * (uint32_t)(b))
#elif defined(KERNEL_IS_NEON)
#define MULTIPLY(a, b) (vector) vmull_u32(vmovn_u64((uint64x2_t)(a)), vmovn_u64((uint64x2_t)(b)))
#define SHIFT_IN(a, b) (vector) vextq_u64((uint64x2_t)(a), (uint64x2_t)(b), 1)
#define LIMB_IN(a, b) vextq_s32((int32x4_t)(a), (int32x4_t)(b), 3)
#define ANY(mask) vmaxvq_u32((uint32x4_t)(mask))
#elif KERNEL_VECTOR_BYTES == 16
#define BROADCAST(limb) (vector) _mm_set1_epi32((int)(limb))
#define MULTIPLY(a, b) (vector) _mm_mul_epu32((__m128i)(a), (__m128i)(b))
#define SHIFT_IN(a, b) (vector) _mm_shuffle_pd((__m128d)(a), (__m128d)(b), 1)
#define LIMB_IN(a, b) (_mm_srli_si128((__m128i)(a), 12) | _mm_slli_si128((__m128i)(b), 4))
#define ANY(mask) _mm_movemask_epi8((__m128i)(mask))
#elif KERNEL_VECTOR_BYTES == 32
#define BROADCAST(limb) (vector) _mm256_set1_epi32((int)(limb))
#define MULTIPLY(a, b) (vector) _mm256_mul_epu32((__m256i)(a), (__m256i)(b))
#define SHIFT_IN(a, b) \
    (vector) _mm256_alignr_epi8((__m256i)(b), \
                                _mm256_permute2x128_si256((__m256i)(a), (__m256i)(b), 0x21), 8)
#define LIMB_IN(a, b) \
    _mm256_alignr_epi8((__m256i)(b), _mm256_permute2x128_si256((__m256i)(a), (__m256i)(b), 0x21), 12)
#define ANY(mask) _mm256_movemask_epi8((__m256i)(mask))
#else
#define BROADCAST(limb) (vector) _mm512_set1_epi32((int)(limb))
#define MULTIPLY(a, b) (vector) _mm512_mul_epu32((__m512i)(a), (__m512i)(b))
#define SHIFT_IN(a, b) (vector) _mm512_alignr_epi64((__m512i)(b), (__m512i)(a), 7)
#define LIMB_IN(a, b) _mm512_alignr_epi32((__m512i)(b), (__m512i)(a), 15)
#define ANY(mask) _mm512_test_epi32_mask((__m512i)(mask), (__m512i)(mask))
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

#if defined(VECTOR_PRODUCT)

/* A pair of vectors holds the even and the odd columns of as many limbs as fit one vector. */
#define PAIR_LIMBS (KERNEL_VECTOR_BYTES / 4)

#if defined(KERNEL_IS_NEON)
/*
 * The lanes of a pair, under BASE. The products keep NEON's multipliers busy, so this is left to the
 * scalar pipes. The first word of `carried` passes from each pair to the one above.
 */
INLINE vector lanes_of(vector even, vector odd, vector *carried)
{
    uint64_t columns[PAIR_LIMBS] = {even[0], odd[0], even[1], odd[1]}, carry = (*carried)[0];
    UNROLLED for (int i = 0; i < PAIR_LIMBS; i++) {
        uint64_t column = columns[i] + carry;
        carry = over_100_million(column);
        columns[i] = column - carry * BASE;
    }
    *carried = (vector){carry};
    return (vector){columns[0] | columns[1] << 32, columns[2] | columns[3] << 32};
}

/* The two lanes above the last pair. */
INLINE uint64_t lanes_above(vector carried)
{
    uint64_t high = over_100_million(carried[0]);
    return (carried[0] - high * BASE) | high << 32;
}
#else
/*
 * The lanes of a pair, under 2.2 BASE. `carried` passes from each pair to the one above. Two
 * neighbouring columns share a 64-bit lane here, which puts them back in order.
 */
INLINE vector lanes_of(vector even, vector odd, vector *carried)
{
    struct parts lower = split(even), upper = split(odd);
    vector staying = lower.low + ((lower.middle + upper.low) << 32);
    vector moving = lower.high + upper.middle + (upper.high << 32);
    vector lanes = staying + SHIFT_IN(*carried, moving);
    *carried = moving;
    return lanes;
}

INLINE uint64_t lanes_above(vector carried)
{
    return carried[KERNEL_VECTOR_BYTES / 8 - 1];
}
#endif

/* As lanes_of, in half the work, for columns of at most FEW_ROWS. The lanes are under 2^31. */
#define FEW_ROWS 16
INLINE vector tall_lanes_of(vector even, vector odd, vector *carried)
{
    vector from_even = TIMES(even >> 26, (1ULL << 58) / BASE) >> 32;
    vector from_odd = TIMES(odd >> 26, (1ULL << 58) / BASE) >> 32;
    vector lanes = even - TIMES(from_even, BASE) + SHIFT_IN(*carried, from_odd);
    *carried = from_odd;
    return lanes + ((odd - TIMES(from_odd, BASE) + from_even) << 32);
}

typedef int32_t limb_vector __attribute__((vector_size(KERNEL_VECTOR_BYTES)));
typedef float float_vector __attribute__((vector_size(KERNEL_VECTOR_BYTES)));

/* What passes from pair to pair while columns become limbs. */
struct carries {
    vector columns;
    limb_vector lanes, unsettled;
};

#define NO_CARRIES {(vector){0}, (limb_vector){0}, (limb_vector){0}}

/*
 * Carries by one limb, which settles all but one limb in a million, and runs of nines. The
 * reciprocal is low enough that no mode of rounding makes a carry too large.
 */
INLINE vector limbs_of(vector lanes, struct carries *carries)
{
#if defined(KERNEL_IS_NEON)
    return (void)carries, lanes;
#else
    const float reciprocal = (1.0f - 0x1p-21f) / BASE;
    limb_vector limbs = (limb_vector)lanes;
    limb_vector carry =
        __builtin_convertvector(__builtin_convertvector(limbs, float_vector) * reciprocal, limb_vector);
    limbs += (limb_vector)LIMB_IN(carries->lanes, carry) - carry * BASE;
    carries->lanes = carry;
    carries->unsettled |= BASE - 1 - limbs;
    return (vector)limbs;
#endif
}

INLINE bool settled(const struct carries *carries)
{
    return !ANY(carries->unsettled >> 31);
}

#endif
#endif
