/*
 * The usual case, at the start of a block: whole words of 128-bit rows, none of them near a limit.
 * One test then serves 64 rows. Each function returns how many rows it has done, and the kernel
 * goes on from there with a test for each row.
 */
#ifndef PAGESUM_COLUMN_QUICK_H
#define PAGESUM_COLUMN_QUICK_H

#include "column_rows.h"

#define WORD_VECTORS (64 / SEGMENTS)
#define EACH_WHOLE_WORD(job, first, is_usual) \
    ROLLED for (size_t end = (is_usual) ? job->rows / 64 * 64 : 0; first < end; first += 64)

INLINE lanes in_high_words(uint64_t value)
{
    return (lanes){EACH_SEGMENT(0, value)};
}

/* A power of two up to a quarter of the limit's high word, or 0 if the job is not a usual one. */
INLINE uint64_t high_word_bound(const struct job *job)
{
    if (job->a.width != 16 || job->b.width != 16 || job->out.width != 16 || job->limit[1] == 0)
        return 0;
    return TOP_BIT >> __builtin_clzll(job->limit[1]) >> 2;
}

/* All ones in the rows whose bit is clear. Each lane of `bitmap` starts with the vector's bits. */
INLINE lanes unless_set(lanes bitmap)
{
#define BIT(lane) 1 << (lane) / 2
    return is_zero(bitmap & (lanes){EACH_LANE(BIT)});
#undef BIT
}

/* Rows stay as they lie in memory, as only the carry crosses lanes. a - b is ~(~a + b). */
INLINE size_t quick_add(const struct job *job, uint64_t subtracts)
{
    uint64_t bound = high_word_bound(job);
    size_t first = 0;
    EACH_WHOLE_WORD(job, first, bound != 0) {
        const uint8_t *a = address(&job->a, first), *b = address(&job->b, first);
        unaligned_lanes *out = (unaligned_lanes *)address(&job->out, first);
        lanes biased = splat(0), nulls = splat(~job->valid[first / 64]);
        ROLLED for (size_t pair = 0; pair < WORD_VECTORS; pair += 2) {
            UNROLLED for (size_t index = pair; index < pair + 2; index++, nulls >>= SEGMENTS) {
                lanes left = load_vector(a, index) ^ subtracts, right = load_vector(b, index);
                lanes sum = left + right;
                sum = (sum - first_words(splat(0), opaque(below(sum, right)))) ^ subtracts;
                out[index] = MASKS_NULLS ? sum & unless_set(nulls) : sum;
#ifdef KERNEL_X86
                biased |= (left + bound) | (right + bound);
#else
                biased |= second_words(left, right) + bound;
#endif
            }
        }
#ifndef KERNEL_X86
        /* Here the first lane has high words too. */
        biased |= first_words(biased, biased);
#endif
        if (any_bit(biased & in_high_words(-2 * bound)))
            break;
        if (!MASKS_NULLS)
            zero_nulls(job, first, UINT64_MAX);
    }
    return first;
}

#if KERNEL_VECTOR_BYTES == 64
#define MAX_PRODUCT_BOUND ((uint64_t)1 << 46)

/*
 * AVX-512 has the low word of a signed product in one instruction. Under 2^110, doubles give the
 * rest to within 2^60, and so exactly.
 */
INLINE struct wide multiply_signed(struct wide a, struct wide b, lanes *too_long)
{
    *too_long |= a.high ^ (lanes)((signed_lanes)a.low >> 63);
    *too_long |= b.high ^ (lanes)((signed_lanes)b.low >> 63);
    lanes low = a.low * b.low;
    doubles excess = to_doubles(a.low) * to_doubles(b.low) - __builtin_convertvector(low, doubles);
    return (struct wide){low, nearest_integer(excess * 0x1p-64)};
}
#elif KERNEL_VECTOR_BYTES == 32
#define MAX_PRODUCT_BOUND TOP_BIT

INLINE lanes multiply_signed_halves(lanes a, lanes b)
{
    return (lanes)_mm256_mul_epi32((native)a, (native)b);
}

/*
 * Each factor is split into two signed halves. For factors under 2^62, the middle column of their
 * products cannot overflow. AVX2 has no signed shift, so a value is biased before it is shifted.
 */
INLINE struct wide multiply_signed(struct wide a, struct wide b, lanes *too_long)
{
    const uint64_t HALF_BIAS = (uint64_t)1 << 31;
    lanes a_sign = is_negative(a.low), b_sign = is_negative(b.low);
    *too_long |= (a.high ^ a_sign) | (b.high ^ b_sign) | ((a.low ^ a_sign) | (b.low ^ b_sign)) >> 62;
    lanes a_upper = (a.low + HALF_BIAS) >> 32, b_upper = (b.low + HALF_BIAS) >> 32;
    lanes lowest = multiply_signed_halves(a.low, b.low) + TOP_BIT;
    lanes middle = multiply_signed_halves(a_upper, b.low) + multiply_signed_halves(a.low, b_upper);
    middle += (lowest >> 32) + (TOP_BIT - HALF_BIAS);
    lanes low = (lanes)_mm256_blend_epi32((native)lowest, (native)(middle << 32), 0xAA);
    return (struct wide){low, multiply_signed_halves(a_upper, b_upper) + (middle >> 32) - HALF_BIAS};
}
#endif

INLINE size_t quick_multiply(const struct job *job)
{
    size_t first = 0;
#if KERNEL_VECTOR_BYTES >= 32
    uint64_t bound = high_word_bound(job);
    bound = bound < MAX_PRODUCT_BOUND ? bound : MAX_PRODUCT_BOUND;
    EACH_WHOLE_WORD(job, first, bound != 0) {
        const uint8_t *a = address(&job->a, first), *b = address(&job->b, first);
        unaligned_lanes *out = (unaligned_lanes *)address(&job->out, first);
        lanes too_long = splat(0), biased = splat(0);
        ROLLED for (size_t row = 0; row < 64; row += LANES, out += 2) {
            struct wide product = multiply_signed(load_128(a + 16 * row), load_128(b + 16 * row), &too_long);
            biased |= product.high + bound;
            lanes low = without_nulls(job, first + row, product.low);
            lanes high = without_nulls(job, first + row, product.high);
            out[0] = FIRST_ROWS(low, high);
            out[1] = LAST_ROWS(low, high);
        }
        if (any_bit(too_long | (biased & -2 * bound)))
            break;
        if (!MASKS_NULLS)
            zero_nulls(job, first, UINT64_MAX);
    }
#endif
    return (void)job, first;
}

/*
 * Half a unit further from zero, no value is nearer than that to a tie. Under 2^49, doubles err by
 * less, and so the nearest integer is the one that rounding half away from zero gives.
 */
INLINE size_t quick_round(const struct job *job)
{
    const uint64_t BOUND = (uint64_t)1 << 49, unit = POWERS[job->scale];
    bool all_fit = job->limit[1] != 0 || job->limit[0] > BOUND / unit;
    bool is_usual = job->a.width == 16 && job->out.width == 16 && job->rounding == HALF_AWAY && all_fit;
    double units_per_half = 0.5 / (double)(int64_t)unit;
    size_t first = 0;
    EACH_WHOLE_WORD(job, first, is_usual) {
        const uint8_t *a = address(&job->a, first);
        unaligned_lanes *out = (unaligned_lanes *)address(&job->out, first);
        lanes too_long = splat(0), biased = splat(0);
        ROLLED for (size_t row = 0; row < 64; row += LANES, out += 2) {
            struct wide value = load_128(a + 16 * row);
            too_long |= value.high ^ is_negative(value.low);
            biased |= value.low + BOUND;
            doubles halves = to_doubles(2 * value.low + (value.high | 1));
            lanes units = without_nulls(job, first + row, nearest_integer(halves * units_per_half));
            out[0] = FIRST_ROWS(units, is_negative(units));
            out[1] = LAST_ROWS(units, is_negative(units));
        }
        if (any_bit(too_long | (biased & -2 * BOUND)))
            break;
        if (!MASKS_NULLS)
            zero_nulls(job, first, UINT64_MAX);
    }
    return first;
}

/* Adds to `job->results` as `column_sum` does. No row of 128 bits is hard for a sum. */
INLINE size_t quick_sum(struct job *job)
{
    lanes whole = splat(0), upper = splat(0);
    size_t first = 0;
    EACH_WHOLE_WORD(job, first, job->a.width == 16) {
        const uint8_t *start = address(&job->a, first);
        lanes unwanted = splat(~job->valid[first / 64] | job->hard[first / 64]);
        ROLLED for (size_t row = 0; row < 64; row += 8, start += 128) {
            UNROLLED for (size_t index = 0; index < 8 / SEGMENTS; index++, unwanted >>= SEGMENTS) {
                /* The top part is signed, and is biased so as to be shifted without a sign. */
                lanes value = load_vector(start, index) & unless_set(unwanted);
                value ^= in_high_words(TOP_BIT);
                whole += value;
                upper += value >> 32;
            }
        }
    }
    lanes lower = whole - (upper << 32);
    UNROLLED for (size_t lane = 0; lane < LANES; lane++) {
        job->results[lane % 2 * 2] += lower[lane];
        job->results[lane % 2 * 2 + 1] += upper[lane];
    }
    job->results[3] -= (uint64_t)first << 31;
    return first;
}

#endif
