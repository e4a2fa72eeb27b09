/* Products and quotients of 128-bit values: the second try for a vector whose rows need it. */
#ifndef PAGESUM_COLUMN_WIDE_H
#define PAGESUM_COLUMN_WIDE_H

#include "column_rows.h"

/* Modulo 2^128, with the factor unsigned. */
INLINE struct wide times_word(struct wide a, lanes factor)
{
    lanes lowest = multiply_halves(a.low, factor);
    lanes middle = multiply_halves(a.low >> 32, factor) + (lowest >> 32);
    lanes other_middle = multiply_halves(a.low, factor >> 32) + (middle & LOW_HALF);
    lanes high = multiply_halves(a.low >> 32, factor >> 32) + (middle >> 32) + (other_middle >> 32);
    return (struct wide){other_middle << 32 | (lowest & LOW_HALF), high + multiply_low(a.high, factor)};
}

INLINE struct wide subtract_wide(struct wide a, struct wide b)
{
    return (struct wide){a.low - b.low, a.high - b.high + below(a.low, b.low)};
}

INLINE struct wide negate_wide_if(struct wide a, lanes mask)
{
    return (struct wide){negate_if(a.low, mask), (a.high ^ mask) - (mask & is_zero(a.low))};
}

/*
 * To 51 bits. The lower word is taken as signed too, so that the two never cancel. A value within
 * 2^63 of the greatest gets the wrong sign.
 */
INLINE doubles wide_to_doubles(struct wide a)
{
    return to_doubles(a.high - is_negative(a.low)) * 0x1p64 + to_doubles(a.low);
}

/* Clears the lanes of `easy` in which the product may need more than 127 bits. */
INLINE struct wide load_product(const struct job *job, size_t row, lanes *easy)
{
    struct wide a = load_wide(&job->a, row), b = load_wide(&job->b, row);
    doubles estimate = wide_to_doubles(a) * wide_to_doubles(b);
    *easy &= ((lanes)estimate & ~TOP_BIT) - (lanes)splat_double(0x1.fp126);
    struct wide product = times_word(a, b.low);
    return (struct wide){product.low, product.high + multiply_low(a.low, b.high)};
}

INLINE lanes wide_multiply_step(const struct job *job, size_t row)
{
    lanes easy = splat(UINT64_MAX);
    struct wide product = load_product(job, row, &easy);
    lanes sign = is_negative(product.high);
    store_wide(job, row, product);
    return easy & within_limit(job, (struct wide){product.low ^ sign, product.high ^ sign});
}

/* Never above `rest * inverse`, which is under 2^44, and less than two below it. */
INLINE lanes quotient_digit(struct wide rest, doubles inverse)
{
    return nearest_integer(wide_to_doubles(rest) * inverse - 0.5);
}

INLINE struct wide join_quotient(lanes top, lanes middle, lanes bottom)
{
    return add_low((struct wide){middle << 42, (top << 20) + (middle >> 22)}, bottom);
}

/*
 * Long division in three digits of 42 bits, each estimated in doubles. No estimate is too high, so
 * the rest never falls below zero, and what one digit leaves goes to the next.
 */
INLINE lanes wide_quotient(const struct job *job, size_t row, struct wide dividend,
                           struct wide signed_divisor, lanes easy)
{
    lanes negative = is_negative(dividend.high), flips = is_negative(signed_divisor.high);
    struct wide rest = negate_wide_if(dividend, negative), divisor = negate_wide_if(signed_divisor, flips);
    lanes no_divisor = is_zero(divisor.low | divisor.high);
    /* The last term refuses a divisor that would be negative as a double. */
    easy &= ~(no_divisor | rest.high | divisor.high | (divisor.high + 1));
    divisor.low -= no_divisor;
    doubles inverse = (1 - 0x1p-48) / wide_to_doubles(divisor);

    lanes top = quotient_digit(rest, inverse * 0x1p-84);
    rest.high -= multiply_low(top, divisor.low << 20);
    lanes middle = quotient_digit(rest, inverse * 0x1p-42);
    struct wide shifted = {divisor.low << 42, divisor.high << 42 | divisor.low >> 22};
    rest = subtract_wide(rest, times_word(shifted, middle));
    lanes bottom = quotient_digit(rest, inverse);
    rest = subtract_wide(rest, times_word(divisor, bottom));
    struct wide excess = subtract_wide(rest, divisor);
    lanes is_short = ~is_negative(excess.high);
    rest = (struct wide){choose(is_short, excess.low, rest.low), choose(is_short, excess.high, rest.high)};
    bottom -= is_short;
    if (job->mode)
        return easy & store_magnitude(job, row, rest, negative);

    /* Rounding needs the rest only as quarters: none, under a half, a half, or more. */
    struct wide lead = subtract_wide(rest, subtract_wide(divisor, rest));
    lanes reaches_half = ~is_negative(lead.high), passes_half = reaches_half & ~is_zero(lead.low | lead.high);
    lanes quarters = 1 + is_zero(rest.low | rest.high) - reaches_half - passes_half;
    bottom -= rounds_up(job, bottom, quarters, splat(4), negative ^ flips, &easy);
    struct wide quotient = join_quotient(top, middle, bottom);
    return easy & ~quotient.high & store_magnitude(job, row, quotient, negative ^ flips);
}

INLINE lanes wide_divide_step(const struct job *job, size_t row)
{
    lanes easy = splat(UINT64_MAX);
    struct wide dividend = load_product(job, row, &easy), divisor = load_wide(&job->c, row);
    return wide_quotient(job, row, dividend, divisor, easy);
}

/* The same division by a power of ten, which is so short that the rest fits a word. */
INLINE lanes wide_round_step(const struct job *job, size_t row)
{
    const uint64_t DIGIT = ((uint64_t)1 << 42) - 1;
    lanes easy = splat(UINT64_MAX), unit = splat(POWERS[job->scale]);
    double inverse = (1 - 0x1p-48) / (double)(int64_t)POWERS[job->scale];
    struct wide value = load_wide(&job->a, row);
    lanes negative = is_negative(value.high), rest = {0};
    value = negate_wide_if(value, negative);
    lanes digits[] = {value.high >> 20, (value.high << 22 | value.low >> 42) & DIGIT, value.low & DIGIT};
    UNROLLED for (size_t at = 0; at < 3; at++) {
        doubles estimate = to_doubles(digits[at]) * inverse - 0.5;
        if (at > 0)
            estimate += to_doubles(rest) * (inverse * 0x1p42);
        rest = rest << 42 | digits[at];
        digits[at] = nearest_integer(estimate);
        rest -= multiply_low(digits[at], unit);
    }
    lanes is_short = ~less(rest, unit), bottom = digits[2] - is_short;
    bottom -= rounds_up(job, bottom, rest - (unit & is_short), unit, negative, &easy);
    struct wide quotient = join_quotient(digits[0], digits[1], bottom);
    return easy & store_magnitude(job, row, quotient, negative);
}

/*
 * A `second_try` that takes each vector with a hard row through `step`. That writes the vector's easy
 * rows again, so it must get the right value for all that the first try does.
 */
#define SECOND_TRY(name, step) \
    static __attribute__((noinline)) uint64_t name(const struct job *restrict job, size_t first, \
                                                   uint64_t hard) \
    { \
        uint64_t done = 0; \
        size_t end = whole_vectors(job, first); \
        ROLLED for (size_t index = 0; index < end; index += LANES) \
            if (hard >> index & ((1 << LANES) - 1)) \
                done |= top_bits(step(job, first + index)) << index; \
        return reorder_bits(done); \
    }

SECOND_TRY(wide_multiply, wide_multiply_step)
SECOND_TRY(wide_divide, wide_divide_step)
SECOND_TRY(wide_round, wide_round_step)

#endif
