/* Vectors with one row in each 64-bit lane, and the few operations that differ by instruction set. */
#ifndef PAGESUM_COLUMN_LANES_H
#define PAGESUM_COLUMN_LANES_H

#include "kernel.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the column kernels are for little-endian processors"
#endif
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__)
#error "the column kernels need IEEE arithmetic, which -ffast-math gives up"
#endif

#define LANES (KERNEL_VECTOR_BYTES / 8)
/* Byte shuffles stay within 16 bytes, so a row's text takes one such segment of a vector. */
#define SEGMENTS (KERNEL_VECTOR_BYTES / 16)
#define VECTOR __attribute__((vector_size(KERNEL_VECTOR_BYTES)))

typedef uint64_t lanes VECTOR;
typedef int64_t signed_lanes VECTOR;
typedef double doubles VECTOR;
typedef uint16_t shorts VECTOR;
typedef uint8_t bytes VECTOR;
typedef int8_t signed_bytes VECTOR;
typedef uint64_t unaligned_lanes UNALIGNED;
typedef int32_t half_lanes __attribute__((vector_size(LANES * 4), aligned(1), may_alias));
typedef uint64_t segment __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint64_t unaligned_64 __attribute__((aligned(1), may_alias));
typedef int32_t unaligned_32 __attribute__((aligned(1), may_alias));

/* A 128-bit integer in each lane. */
struct wide {
    lanes low, high;
};

/* A segment for each row: those of the even lanes, and those of the odd ones. */
struct segments {
    lanes even, odd;
};

#if KERNEL_VECTOR_BYTES == 64
#define X86(name) _mm512_##name
#define EACH_SEGMENT(...) __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__
#define EACH_LANE(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
typedef __m512i native;
#elif KERNEL_VECTOR_BYTES == 32
#define X86(name) _mm256_##name
#define EACH_SEGMENT(...) __VA_ARGS__, __VA_ARGS__
#define EACH_LANE(f) f(0), f(1), f(2), f(3)
typedef __m256i native;
#else
#define EACH_SEGMENT(...) __VA_ARGS__
#define EACH_LANE(f) f(0), f(1)
#ifdef KERNEL_X86
#define X86(name) _mm_##name
typedef __m128i native;
#endif
#endif

INLINE lanes splat(uint64_t value)
{
    return (lanes){0} + value;
}

/* Comparisons give all ones or all zeros in a lane. */
INLINE lanes less(lanes a, lanes b)
{
    return (lanes)((signed_lanes)a < (signed_lanes)b);
}

INLINE lanes equal(lanes a, lanes b)
{
    return (lanes)(a == b);
}

INLINE lanes is_negative(lanes a)
{
    return less(a, splat(0));
}

INLINE lanes is_zero(lanes a)
{
    return equal(a, splat(0));
}

INLINE lanes choose(lanes mask, lanes if_set, lanes if_clear)
{
    return (mask & if_set) | (~mask & if_clear);
}

INLINE lanes negate_if(lanes a, lanes mask)
{
    return (a ^ mask) - mask;
}

/* Hides where a vector comes from. clang otherwise rewrites some NEON sequences into longer ones. */
INLINE lanes opaque(lanes a)
{
#if defined(KERNEL_ARM) && defined(__clang__)
    __asm__("" : "+w"(a));
#endif
    return a;
}

#ifdef KERNEL_X86

/* Signed 32-bit numbers. */
INLINE lanes load_widened(const uint8_t *at)
{
    return (lanes)__builtin_convertvector(*(const half_lanes *)at, signed_lanes);
}

/* Of the lower 32 bits of each. */
INLINE lanes multiply_halves(lanes a, lanes b)
{
    return (lanes)X86(mul_epu32)((native)a, (native)b);
}

INLINE shorts multiply_high(shorts a, uint16_t b)
{
    return (shorts)X86(mulhi_epu16)((native)a, X86(set1_epi16)((short)b));
}

/* Of each 16 bits, and 0 where there is none. */
INLINE lanes excess_over(lanes a, uint16_t limit)
{
    return (lanes)X86(subs_epu16)((native)a, X86(set1_epi16)((short)limit));
}

/* Within each segment. Every index is under 16, or has its top bit set for a zero. */
INLINE lanes shuffle(lanes table, lanes index)
{
    return (lanes)X86(shuffle_epi8)((native)table, (native)index);
}

/* The same, with a zero for every index from 16 on. */
INLINE lanes look_up(lanes table, bytes index)
{
    return shuffle(table, (lanes)X86(adds_epu8)((native)index, X86(set1_epi8)(0x70)));
}

INLINE lanes sum_of_bytes(lanes a)
{
    return (lanes)X86(sad_epu8)((native)a, (native)splat(0));
}

/* Each two digits as a 16-bit number. */
INLINE lanes join_digits(lanes digits)
{
    return (lanes)X86(maddubs_epi16)((native)digits, X86(set1_epi16)(1 << 8 | 10));
}

/* Each two 15-bit numbers as a 32-bit one, with the first times `base`. */
INLINE lanes join_shorts(lanes a, uint16_t base)
{
    return (lanes)X86(madd_epi16)((native)a, X86(set1_epi32)(1 << 16 | base));
}

/* Brings a row's four small 32-bit numbers into its lane, as 16-bit ones. */
INLINE lanes narrow_to_lanes(struct segments a)
{
    return (lanes)X86(packus_epi32)((native)a.even, (native)a.odd);
}

INLINE lanes first_words(lanes a, lanes b)
{
    return (lanes)X86(unpacklo_epi64)((native)a, (native)b);
}

INLINE lanes second_words(lanes a, lanes b)
{
    return (lanes)X86(unpackhi_epi64)((native)a, (native)b);
}

#else

INLINE lanes load_widened(const uint8_t *at)
{
    return (lanes)vmovl_s32((int32x2_t)vld1_u8(at));
}

INLINE lanes multiply_halves(lanes a, lanes b)
{
    return (lanes)vmull_u32(vmovn_u64((uint64x2_t)a), vmovn_u64((uint64x2_t)b));
}

INLINE shorts multiply_high(shorts a, uint16_t b)
{
    uint32x4_t first = vmull_n_u16(vget_low_u16((uint16x8_t)a), b);
    uint32x4_t second = vmull_high_n_u16((uint16x8_t)a, b);
    return (shorts)vuzp2q_u16((uint16x8_t)first, (uint16x8_t)second);
}

INLINE lanes excess_over(lanes a, uint16_t limit)
{
    return (lanes)vqsubq_u16((uint16x8_t)a, vdupq_n_u16(limit));
}

INLINE lanes shuffle(lanes table, lanes index)
{
    return (lanes)vqtbl1q_u8((uint8x16_t)table, (uint8x16_t)index);
}

INLINE lanes look_up(lanes table, bytes index)
{
    return shuffle(table, (lanes)index);
}

INLINE lanes sum_of_bytes(lanes a)
{
    return (lanes)vpaddlq_u32(vpaddlq_u16(vpaddlq_u8((uint8x16_t)a)));
}

INLINE lanes join_shorts(lanes a, uint16_t base)
{
    uint16x8_t shorts = (uint16x8_t)a, factors = (uint16x8_t)vdupq_n_u32(1 << 16 | base);
    return (lanes)vpaddq_u32(vmull_u16(vget_low_u16(shorts), vget_low_u16(factors)),
                             vmull_high_u16(shorts, factors));
}

INLINE lanes narrow_to_lanes(struct segments a)
{
    return (lanes)vuzp1q_u16((uint16x8_t)a.even, (uint16x8_t)a.odd);
}

INLINE lanes first_words(lanes a, lanes b)
{
    return (lanes)vzip1q_u64((uint64x2_t)a, (uint64x2_t)b);
}

INLINE lanes second_words(lanes a, lanes b)
{
    return (lanes)vzip2q_u64((uint64x2_t)a, (uint64x2_t)b);
}

#endif

/* The top bit of each lane. */
INLINE uint64_t top_bits(lanes a)
{
#if KERNEL_VECTOR_BYTES == 64
    return _mm512_movepi64_mask((native)a);
#elif KERNEL_VECTOR_BYTES == 32
    return (unsigned)_mm256_movemask_pd((__m256d)a);
#elif defined(KERNEL_X86)
    return (unsigned)_mm_movemask_pd((__m128d)a);
#else
    uint64_t halves = vget_lane_u64((uint64x1_t)vshrn_n_u64((uint64x2_t)a, 32), 0);
    return (halves >> 31 & 1) | halves >> 63 << 1;
#endif
}

INLINE bool any_bit(lanes a)
{
#if KERNEL_VECTOR_BYTES == 64
    return _mm512_test_epi64_mask((native)a, (native)a) != 0;
#elif KERNEL_VECTOR_BYTES == 32
    return !_mm256_testz_si256((native)a, (native)a);
#elif defined(KERNEL_X86)
    return !_mm_testz_si128((native)a, (native)a);
#else
    return ((lanes)vpmaxq_u32((uint32x4_t)a, (uint32x4_t)a))[0] != 0;
#endif
}

/*
 * Parting 128-bit values into their words is cheap only within a segment. So AVX2 holds four rows
 * in the order 0, 2, 1, 3. AVX-512 has an instruction that keeps the order.
 */
#if KERNEL_VECTOR_BYTES == 32
#define ROW_OF(lane) ((lane) >> 1 | ((lane) & 1) << 1)

/* From the order of rows to that of lanes, and back. */
INLINE lanes reorder(lanes a)
{
    return (lanes)_mm256_permute4x64_epi64((native)a, 0xD8);
}

INLINE uint64_t reorder_bits(uint64_t bits)
{
    uint64_t differing = (bits ^ bits >> 1) & 0x2222222222222222;
    return bits ^ differing * 3;
}
#else
#define ROW_OF(lane) (lane)
#define reorder(a) (a)
#define reorder_bits(bits) (bits)
#endif

#if KERNEL_VECTOR_BYTES == 64
#define PICK(a, b, ...) \
    (lanes)_mm512_permutex2var_epi64((native)(a), (native)(lanes){__VA_ARGS__}, (native)(b))
#define LOW_WORDS(a, b) PICK(a, b, 0, 2, 4, 6, 8, 10, 12, 14)
#define HIGH_WORDS(a, b) PICK(a, b, 1, 3, 5, 7, 9, 11, 13, 15)
#define FIRST_ROWS(low, high) PICK(low, high, 0, 8, 1, 9, 2, 10, 3, 11)
#define LAST_ROWS(low, high) PICK(low, high, 4, 12, 5, 13, 6, 14, 7, 15)
#else
#define LOW_WORDS first_words
#define HIGH_WORDS second_words
#define FIRST_ROWS first_words
#define LAST_ROWS second_words
#endif

/* Sixteen bytes, `offset` from each of the addresses `at[first]`, `at[first + 2]` and so on. */
INLINE lanes gather_alternate(const uint8_t *const at[LANES], size_t first, size_t offset)
{
#define PART(index) (*(const segment *)(at[first + 2 * (index)] + offset))
#if KERNEL_VECTOR_BYTES == 64
    native all = _mm512_castsi128_si512((__m128i)PART(0));
    all = _mm512_inserti32x4(all, (__m128i)PART(1), 1);
    all = _mm512_inserti32x4(all, (__m128i)PART(2), 2);
    return (lanes)_mm512_inserti32x4(all, (__m128i)PART(3), 3);
#elif KERNEL_VECTOR_BYTES == 32
    native all = _mm256_castsi128_si256((__m128i)PART(0));
    return (lanes)_mm256_inserti128_si256(all, (__m128i)PART(1), 1);
#else
    return PART(0);
#endif
#undef PART
}

/* `at` has an address for each lane. */
INLINE struct segments gather(const uint8_t *const at[LANES], size_t offset)
{
    return (struct segments){gather_alternate(at, 0, offset), gather_alternate(at, 1, offset)};
}

INLINE void scatter_alternate(uint8_t *start, size_t stride, size_t first, lanes all)
{
#define PART(index) (*(segment *)(start + stride * ROW_OF(first + 2 * (index))))
#if KERNEL_VECTOR_BYTES == 64
    PART(0) = (segment)_mm512_castsi512_si128((native)all);
    PART(1) = (segment)_mm512_extracti32x4_epi32((native)all, 1);
    PART(2) = (segment)_mm512_extracti32x4_epi32((native)all, 2);
    PART(3) = (segment)_mm512_extracti32x4_epi32((native)all, 3);
#elif KERNEL_VECTOR_BYTES == 32
    PART(0) = (segment)_mm256_castsi256_si128((native)all);
    PART(1) = (segment)_mm256_extracti128_si256((native)all, 1);
#else
    PART(0) = all;
#endif
#undef PART
}

/* Writes two words for each row, with the rows `stride` bytes apart. */
INLINE void scatter(uint8_t *start, size_t stride, lanes first, lanes second)
{
    scatter_alternate(start, stride, 0, first_words(first, second));
    scatter_alternate(start, stride, 1, second_words(first, second));
}

#define BYTE_INDEX ((bytes){EACH_SEGMENT(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)})
#define EACH_BYTE 0x0101010101010101u
#define LOW_HALF 0xFFFFFFFFu
#define TOP_BIT 0x8000000000000000u

/* Within each 16 bits. */
INLINE lanes swap_bytes(lanes a)
{
#ifdef KERNEL_X86
    return shuffle(a, (lanes)(BYTE_INDEX ^ 1));
#else
    return (lanes)vrev16q_u8((uint8x16_t)a);
#endif
}

/* Modulo 2^64. */
INLINE lanes multiply_low(lanes a, lanes b)
{
#if KERNEL_VECTOR_BYTES == 64
    return a * b;
#else
    lanes middle = multiply_halves(a >> 32, b) + multiply_halves(a, b >> 32);
    return multiply_halves(a, b) + (middle << 32);
#endif
}

/* Of factors up to 2^63, so that the middle sum has no carry. */
INLINE struct wide multiply_wide(lanes a, lanes b)
{
    lanes lowest = multiply_halves(a, b);
    lanes middle = multiply_halves(a >> 32, b) + multiply_halves(a, b >> 32) + (lowest >> 32);
    lanes highest = multiply_halves(a >> 32, b >> 32);
    return (struct wide){middle << 32 | (lowest & LOW_HALF), highest + (middle >> 32)};
}

/* Takes the lanes as unsigned. */
INLINE lanes below(lanes a, lanes b)
{
    return (lanes)(a < b);
}

INLINE struct wide add_low(struct wide a, lanes addend)
{
    lanes low = a.low + addend;
    return (struct wide){low, a.high - below(low, addend)};
}

/* Adding this to a double of magnitude under 2^51 leaves the nearest integer in its lowest bits. */
#define TO_INTEGER 0x1.8p52

INLINE doubles splat_double(double value)
{
    return (doubles){0} + value;
}

INLINE lanes nearest_integer(doubles a)
{
    return (lanes)(a + TO_INTEGER) - (lanes)splat_double(TO_INTEGER);
}

/* Takes the lanes as signed, and rounds once. */
INLINE doubles to_doubles(lanes a)
{
#if KERNEL_VECTOR_BYTES == 64 || !defined(KERNEL_X86)
    return __builtin_convertvector((signed_lanes)a, doubles);
#else
    /* Each half becomes the low bits of a double whose exponent gives it its place. */
    doubles upper = (doubles)(a >> 32 ^ (lanes)splat_double(0x1p84 + 0x1p63));
    doubles lower = (doubles)((a & LOW_HALF) | (lanes)splat_double(0x1p52));
    return (upper - (0x1p84 + 0x1p63 + 0x1p52)) + lower;
#endif
}

#endif
