/* Arithmetic, comparison and aggregates on columns of 128 bits, and conversions with floats. */
#include "column_quick.h"
#include "column_wide.h"

INLINE lanes add_step(const struct job *job, size_t row)
{
    lanes subtracts = splat(-(uint64_t)job->mode);
    struct wide a = load_wide(&job->a, row), b = load_wide(&job->b, row);
    /* a - b is ~(~a + b), and the test of the limit is the same for a value and its complement. */
    a.low ^= subtracts;
    a.high ^= subtracts;
    lanes low = a.low + b.low, high = a.high + b.high - below(low, b.low);
    lanes overflows = (a.high ^ high) & (b.high ^ high), sign = is_negative(high);
    store_wide(job, row, (struct wide){low ^ subtracts, high ^ subtracts});
    return ~overflows & within_limit(job, (struct wide){low ^ sign, high ^ sign});
}

KERNEL(void, column_add)(struct job *restrict job)
{
    size_t done = job->mode ? quick_add(job, UINT64_MAX) : quick_add(job, 0);
    EACH_ROW_FROM(done, job, add_step(job, row), NULL);
}

INLINE lanes multiply_step(const struct job *job, size_t row)
{
    lanes easy = splat(UINT64_MAX);
    struct magnitude a = load_magnitude(&job->a, row, &easy);
    struct magnitude b = load_magnitude(&job->b, row, &easy);
    struct wide product = multiply_wide(a.value, b.value);
    return easy & store_magnitude(job, row, product, a.negative ^ b.negative);
}

KERNEL(void, column_multiply)(struct job *restrict job)
{
    EACH_ROW_FROM(quick_multiply(job), job, multiply_step(job, row), wide_multiply);
}

INLINE lanes round_step(const struct job *job, size_t row, struct divisor unit)
{
    lanes easy = splat(UINT64_MAX), remainder;
    struct magnitude a = load_magnitude(&job->a, row, &easy);
    lanes quotient = divide_by(a.value, unit, &remainder);
    quotient -= rounds_up(job, quotient, remainder, unit.value, a.negative, &easy);
    return easy & store_magnitude(job, row, (struct wide){quotient, splat(0)}, a.negative);
}

KERNEL(void, column_round)(struct job *restrict job)
{
    struct divisor unit = power_of_ten(job->scale);
    EACH_ROW_FROM(quick_round(job), job, round_step(job, row, unit), wide_round);
}

/*
 * a * b / c, for a dividend under 2^110, a divisor under 2^62 and a quotient under 2^82.
 *
 * Doubles give the quotient to 49 bits. The remainder of that estimate is then under 2^63, so
 * arithmetic modulo 2^64 gets it exactly, and a second estimate from it is at most one too high.
 */
INLINE lanes divide_step(const struct job *job, size_t row)
{
    const double TO_UPPER_HALF = TO_INTEGER * 0x1p32;
    lanes easy = splat(UINT64_MAX);
    struct magnitude a = load_magnitude(&job->a, row, &easy);
    struct magnitude b = load_magnitude(&job->b, row, &easy);
    struct magnitude c = load_magnitude(&job->c, row, &easy);
    /* A zero divisor raises no floating-point flag, which a caller might trap. */
    lanes divisor = c.value - is_zero(c.value);
    doubles inverse = 1 / to_doubles(divisor), dividend = to_doubles(a.value) * to_doubles(b.value);
    doubles estimate = dividend * inverse;
    /* The bits of doubles that are not negative compare as the values do. */
    easy &= ~(a.value | b.value | c.value | c.value << 1);
    easy &= (lanes)dividend - (lanes)splat_double(0x1p110);
    easy &= (lanes)estimate - (lanes)splat_double(0x1p82);

    doubles shifted = estimate + TO_UPPER_HALF;
    lanes upper = (lanes)shifted - (lanes)splat_double(TO_UPPER_HALF);
    lanes lower = nearest_integer(estimate - (shifted - TO_UPPER_HALF));
    lanes remainder = multiply_low(a.value, b.value) - multiply_low((upper << 32) + lower, divisor);
    lanes correction = nearest_integer(to_doubles(remainder) * inverse);
    remainder -= multiply_low(correction, divisor);
    lanes too_high = is_negative(remainder);
    remainder += divisor & too_high;
    lower += correction + too_high;
    /* This refuses a zero divisor. It also keeps a changed rounding mode from doing harm. */
    easy &= ~remainder & (remainder - c.value);

    lanes negative = a.negative ^ b.negative;
    struct wide result = {remainder, splat(0)};
    if (LIKELY(!job->mode)) {
        negative ^= c.negative;
        lower -= rounds_up(job, lower, remainder, divisor, negative, &easy);
        /* `lower` may be negative, and x86 has no signed shift before AVX-512. */
        upper += ((lower + ((uint64_t)1 << 40)) >> 32) - (1 << 8);
        result = (struct wide){upper << 32 | (lower & LOW_HALF), upper >> 32};
    }
    return easy & store_magnitude(job, row, result, negative);
}

KERNEL(void, column_divide)(struct job *restrict job)
{
    EACH_ROW_FROM(0, job, divide_step(job, row), wide_divide);
}

INLINE lanes less_wide(struct wide a, struct wide b)
{
    return less(a.high, b.high) | (equal(a.high, b.high) & below(a.low, b.low));
}

KERNEL(void, column_compare)(struct job *restrict job)
{
    uint64_t if_less = -(uint64_t)(job->mode & 1), if_equal = -(uint64_t)(job->mode >> 1 & 1);
    uint64_t if_greater = -(uint64_t)(job->mode >> 2 & 1);
    struct word word = {0};
    EACH_WORD(job, word) {
        uint64_t lesser = 0, same = 0;
        EACH_VECTOR(word, row) {
            struct wide a = load_wide(&job->a, row), b = load_wide(&job->b, row);
            lesser = collect(lesser, less_wide(a, b));
            same = collect(same, equal(a.high, b.high) & equal(a.low, b.low));
            word.easy = collect(word.easy, splat(UINT64_MAX));
        }
        uint64_t holds = (lesser & if_less) | (same & if_equal) | (~(lesser | same) & if_greater);
        holds = collected(&word, holds & word.easy) & word.wanted;
        ((unaligned_64 *)job->out.start)[word.first / 64] = holds;
    }
}

/* All ones in the lanes of the rows that are wanted. */
INLINE lanes wanted_lanes(const struct word *word, size_t row)
{
#define BIT(lane) 1 << ROW_OF(lane)
    const lanes bits = {EACH_LANE(BIT)};
#undef BIT
    return equal(splat(word->wanted >> (row & 63)) & bits, bits);
}

INLINE uint64_t sum_of_lanes(lanes a)
{
    uint64_t sum = 0;
    UNROLLED for (size_t lane = 0; lane < LANES; lane++)
        sum += a[lane];
    return sum;
}

/* Sums each 32-bit part apart, so that nothing is carried. */
KERNEL(void, column_sum)(struct job *restrict job)
{
    lanes low = {0}, low_upper = {0}, high = {0}, high_upper = {0};
    uint64_t lanes_seen = 0;
    struct word word = {.first = quick_sum(job)};
    EACH_WORD(job, word) {
        lanes_seen += word.end - word.first;
        EACH_VECTOR(word, row) {
            lanes easy = wanted_lanes(&word, row);
            struct wide value = load_wide(&job->a, row);
            lanes lower = value.low & easy, upper = (value.high & easy) ^ TOP_BIT;
            low += lower;
            low_upper += lower >> 32;
            high += upper;
            high_upper += upper >> 32;
            word.easy = collect(word.easy, easy);
        }
    }
    job->results[0] += sum_of_lanes(low - (low_upper << 32));
    job->results[1] += sum_of_lanes(low_upper);
    job->results[2] += sum_of_lanes(high - (high_upper << 32));
    job->results[3] += sum_of_lanes(high_upper) - (lanes_seen << 31);
}

/* The least value; or the greatest, which is the complement of the least complement. */
KERNEL(void, column_extreme)(struct job *restrict job)
{
    uint64_t flip = -(uint64_t)job->mode;
    struct wide least = {splat(UINT64_MAX), splat(INT64_MAX)};
    struct word word = {0};
    EACH_WORD(job, word) {
        EACH_VECTOR(word, row) {
            lanes easy = wanted_lanes(&word, row);
            struct wide value = load_wide(&job->a, row);
            value = (struct wide){value.low ^ flip, value.high ^ flip};
            lanes better = easy & less_wide(value, least);
            /* A branch, as it is soon rare, and keeps the comparison off the loop's chain. */
            if (top_bits(better)) {
                least.low = choose(better, value.low, least.low);
                least.high = choose(better, value.high, least.high);
            }
            word.easy = collect(word.easy, easy);
        }
    }
    uint64_t low = least.low[0], high = least.high[0];
    UNROLLED for (size_t lane = 1; lane < LANES; lane++) {
        bool same_high = least.high[lane] == high;
        if (same_high ? least.low[lane] < low : (int64_t)least.high[lane] < (int64_t)high) {
            low = least.low[lane];
            high = least.high[lane];
        }
    }
    job->results[0] = low ^ flip;
    job->results[1] = high ^ flip;
}

/* A double holds both the value, under 2^53, and the unit exactly. So their quotient rounds once. */
INLINE lanes to_f64_step(const struct job *job, size_t row, double unit)
{
    const uint64_t EXACT_BELOW = (uint64_t)1 << 53;
    lanes easy = splat(UINT64_MAX);
    struct wide value = load_wide(&job->a, row);
    doubles quotient = to_doubles(value.low) / unit;
    *(unaligned_lanes *)(job->out.start + 8 * row) = reorder(without_nulls(job, row, (lanes)quotient));
    easy &= equal(value.high, is_negative(value.low));
    return easy & is_zero((value.low + EXACT_BELOW) >> 54);
}

KERNEL(void, column_to_f64)(struct job *restrict job)
{
    double unit = (double)(int64_t)POWERS[job->scale];
    EACH_ROW(job, to_f64_step(job, row, unit));
}

/* `from_f64` in src/cpu/column/rust/floats.rs has the reasons for these bounds. */
INLINE lanes from_f64_step(const struct job *job, size_t row, double halves_per_one)
{
    lanes bits = reorder(*(const unaligned_lanes *)(job->a.start + 8 * row));
    lanes negative = is_negative(bits), magnitude = bits & ~TOP_BIT;
    lanes easy = less(magnitude, (lanes)splat_double(2e14 / halves_per_one));
    doubles halves = (doubles)(magnitude & easy) * halves_per_one;
    /* Lest the compiler fuse this product into some of its uses, and not others. */
#ifdef KERNEL_X86
    __asm__("" : "+x"(halves));
#else
    __asm__("" : "+w"(halves));
#endif
    lanes excess = (lanes)(halves - ((halves + TO_INTEGER) - TO_INTEGER));
    lanes off = less((lanes)(halves * 3.5e-16), excess & ~TOP_BIT);
    easy &= ~off | less((lanes)(halves * 6e-15), excess & ~TOP_BIT);
    lanes quarters = (nearest_integer(halves) << 1) + (off & (is_negative(excess) | 1));
    lanes units = quarters >> 2;
    units -= rounds_up(job, units, quarters & 3, splat(4), negative, &easy);
    return easy & store_magnitude(job, row, (struct wide){units, splat(0)}, negative);
}

/* The array's length lets clang read the job's fields once, ahead of the loop's branches. */
KERNEL(void, column_from_f64)(struct job job[static restrict 1])
{
    double halves_per_one = 2 * (double)(int64_t)POWERS[job->scale];
    EACH_ROW(job, from_f64_step(job, row, halves_per_one));
}

/* Returns the bits that stay set. The last word is left to the caller, as `bits` may end in it. */
KERNEL(size_t, column_intersect)(unaligned_64 *restrict words, size_t count,
                                 const uint8_t *restrict bits, uint32_t shift)
{
    size_t set = 0;
    /* For later blocks: a column streams past too fast for the processor to follow its bitmap. */
    UNROLLED for (size_t line = 0; line < 2; line++)
        __builtin_prefetch((const void *)((uintptr_t)bits + 256 + 64 * line));
    if (shift == 0) {
        ROLLED for (size_t index = 0; index < count; index++) {
            words[index] &= ((const unaligned_64 *)bits)[index];
            set += (unsigned)__builtin_popcountll(words[index]);
        }
        return set;
    }
    ROLLED for (size_t index = 0; index < count; index++, bits += 8) {
        words[index] &= *(const unaligned_64 *)bits >> shift | (uint64_t)bits[8] << 1 << (63 - shift);
        set += (unsigned)__builtin_popcountll(words[index]);
    }
    return set;
}
