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

#if defined(VECTOR_PRODUCT)

/* A pair of vectors holds the even and the odd columns of as many limbs as fit one vector. */
#define PAIR_LIMBS (KERNEL_VECTOR_BYTES / 4)

/*
 * Two neighbouring columns share a 64-bit lane here, which puts them back in order. What is
 * `moving` belongs two limbs higher.
 */
struct spread {
    vector staying, moving;
};

INLINE struct spread spread(vector even, vector odd)
{
    struct parts lower = split(even), upper = split(odd);
    return (struct spread){lower.low + ((lower.middle + upper.low) << 32),
                           lower.high + upper.middle + (upper.high << 32)};
}

/* The lanes of a pair, under 2.2 BASE. `carried` passes from each pair to the one above. */
INLINE vector lanes_of(vector even, vector odd, vector *carried)
{
    struct spread pair = spread(even, odd);
    vector lanes = pair.staying + SHIFT_IN(*carried, pair.moving);
    *carried = pair.moving;
    return lanes;
}

typedef int32_t limb_vector __attribute__((vector_size(KERNEL_VECTOR_BYTES)));

/* What passes from pair to pair while columns become limbs. It starts as zeros. */
struct carries {
    vector columns, lanes;
    limb_vector unsettled;
};

/* Carries by one limb, which settles all but runs of nines. */
INLINE vector limbs_of(vector even, vector odd, struct carries *carries)
{
    limb_vector lanes = (limb_vector)lanes_of(even, odd, &carries->columns);
    limb_vector one = lanes > BASE - 1, two = lanes > 2 * BASE - 1;
    vector owed = (vector)(one + two), upper = owed >> 32;
    lanes -= (one & BASE) + (two & BASE);
    lanes -= (limb_vector)(owed << 32 | SHIFT_IN(carries->lanes, upper));
    carries->lanes = upper;
    carries->unsettled |= lanes > BASE - 1;
    return (vector)lanes;
}

INLINE bool settled(const struct carries *carries)
{
    uint64_t any = 0;
    UNROLLED for (int i = 0; i < KERNEL_VECTOR_BYTES / 8; i++)
        any |= ((vector)carries->unsettled)[i];
    return any == 0;
}

#endif
#endif
