/* What every column kernel shares: the job, the walk over its rows, loading, rounding and storing. */
#ifndef PAGESUM_COLUMN_ROWS_H
#define PAGESUM_COLUMN_ROWS_H

#include "column_lanes.h"

/* src/cpu/column/job.rs describes these, and c.rs beside it has the same fields. */
struct values {
    uint8_t *start;
    size_t width, step;
};

/* `Rounding` of src/words/rounding.rs. */
enum rounding { HALF_AWAY, HALF_EVEN, TOWARD_ZERO, AWAY_FROM_ZERO, FLOOR, CEILING, EXACT };

struct job {
    size_t rows;
    const unaligned_64 *valid;
    unaligned_64 *hard;
    struct values a, b, c, out;
    const uint8_t *bytes;
    size_t byte_count;
    uint64_t limit[2];
    uint64_t results[4];
    uint32_t rounding, scale, mode;
};

#define LIKELY(condition) __builtin_expect(condition, 1)

static const uint64_t POWERS[] = {
    1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000, 1000000000, 10000000000,
    100000000000, 1000000000000, 10000000000000, 100000000000000, 1000000000000000,
    10000000000000000, 100000000000000000, 1000000000000000000,
};

INLINE uint8_t *address(const struct values *values, size_t row)
{
    return values->start + row * values->step;
}

/* Else gcc loads a vector again for each use, which is dear when it straddles two cache lines. */
INLINE lanes load_vector(const uint8_t *start, size_t index)
{
    lanes vector = ((const unaligned_lanes *)start)[index];
#ifdef KERNEL_X86
    __asm__("" : "+v"(vector));
#endif
    return vector;
}

INLINE struct wide load_128(const uint8_t *at)
{
    lanes first = load_vector(at, 0), last = load_vector(at, 1);
    return (struct wide){LOW_WORDS(first, last), HIGH_WORDS(first, last)};
}

/* The arithmetic takes only inputs of 128 bits. */
INLINE struct wide load_wide(const struct values *from, size_t row)
{
    return load_128(address(from, row));
}

struct magnitude {
    lanes value, negative;
};

/* Clears the lanes of `easy` whose value needs more than 64 bits. */
INLINE struct magnitude load_magnitude(const struct values *from, size_t row, lanes *easy)
{
    struct wide value = load_wide(from, row);
    lanes negative = is_negative(value.low);
    *easy &= equal(value.high, negative);
    return (struct magnitude){negate_if(value.low, negative), negative};
}

/* AVX-512 clears the null rows of a vector as it stores them. Elsewhere `end_word` does it. */
#define MASKS_NULLS (KERNEL_VECTOR_BYTES == 64)

INLINE lanes without_nulls(const struct job *job, size_t row, lanes value)
{
#if MASKS_NULLS
    return (lanes)_mm512_maskz_mov_epi64(((const uint8_t *)job->valid)[row / 8], (native)value);
#else
    return (void)job, (void)row, value;
#endif
}

INLINE void store_wide(const struct job *job, size_t row, struct wide value)
{
    const struct values *to = &job->out;
    value = (struct wide){without_nulls(job, row, value.low), without_nulls(job, row, value.high)};
    uint8_t *at = address(to, row);
    if (LIKELY(to->width == 16)) {
        ((unaligned_lanes *)at)[0] = FIRST_ROWS(value.low, value.high);
        ((unaligned_lanes *)at)[1] = LAST_ROWS(value.low, value.high);
    } else if (LIKELY(to->width == 8)) {
        *(unaligned_lanes *)at = reorder(value.low);
    } else if (to->width == 4) {
        *(half_lanes *)at = __builtin_convertvector(reorder(value.low), half_lanes);
    } else {
        scatter(at, 32, value.low, value.high);
        scatter(at + 16, 32, is_negative(value.high), is_negative(value.high));
    }
}

/*
 * Sets the top bit where a magnitude under 2^127 is below the job's limit. Leaving out the lowest
 * bit makes the comparison a signed one; a row that it wrongs is only judged again.
 */
INLINE lanes within_limit(const struct job *job, struct wide magnitude)
{
    return magnitude.high - job->limit[1] + less(magnitude.low >> 1, splat(job->limit[0] >> 1));
}

/* Returns what `within_limit` does. */
INLINE lanes store_magnitude(const struct job *job, size_t row, struct wide value, lanes negative)
{
    lanes high = (value.high ^ negative) - (negative & is_zero(value.low));
    store_wide(job, row, (struct wide){negate_if(value.low, negative), high});
    return within_limit(job, value);
}

/* All ones where a quotient's magnitude must grow by one. The divisor is under 2^63. */
INLINE lanes rounds_up(const struct job *job, lanes quotient, lanes remainder, lanes divisor,
                       lanes negative, lanes *easy)
{
    if (LIKELY(job->rounding == HALF_AWAY))
        return less((divisor - 1) >> 1, remainder);
    if (job->rounding == HALF_EVEN)
        return less((divisor - (quotient & 1)) >> 1, remainder);
    lanes exact = is_zero(remainder);
    uint64_t if_negative = job->rounding == AWAY_FROM_ZERO || job->rounding == FLOOR;
    uint64_t if_positive = job->rounding == AWAY_FROM_ZERO || job->rounding == CEILING;
    *easy &= exact | -(uint64_t)(job->rounding != EXACT);
    return ~exact & choose(negative, splat(-if_negative), splat(-if_positive));
}

/* Divides by multiplying. */
struct divisor {
    lanes value, reciprocal;
};

/* For an exponent from 1 to 18. */
INLINE struct divisor power_of_ten(unsigned exponent)
{
    return (struct divisor){splat(POWERS[exponent]), splat(UINT64_MAX / POWERS[exponent])};
}

/* Of a dividend up to 2^63. The reciprocal is rounded down, so the estimate is at most one short. */
INLINE lanes divide_by(lanes dividend, struct divisor divisor, lanes *remainder)
{
    lanes quotient = multiply_wide(dividend, divisor.reciprocal).high;
    lanes rest = dividend - multiply_low(quotient, divisor.value);
    lanes is_short = ~less(rest, divisor.value);
    *remainder = rest - (divisor.value & is_short);
    return quotient - is_short;
}

/* The rows that one word of the job's bitmaps stands for. */
struct word {
    /* Whole vectors lie from `first` to `end`. */
    size_t first, end;
    /* The rows that are neither null nor left over from an earlier kernel. */
    uint64_t wanted;
    /* What `collect` has made of the lanes that the kernel has finished. */
    uint64_t easy;
    /* How many tries were in vain for nearly all rows of a word. The later words go without them. */
    unsigned failed_tries;
};

/* Returns which of the `hard` rows of the word at `first` it has finished, among others. */
typedef uint64_t second_try(const struct job *restrict job, size_t first, uint64_t hard);

INLINE uint64_t collect(uint64_t bits, lanes mask)
{
    return bits >> LANES | top_bits(mask) << (64 - LANES);
}

/* With the word's first row as the lowest bit. */
INLINE uint64_t collected(const struct word *word, uint64_t bits)
{
    return reorder_bits(bits >> ((word->first - word->end) & 63));
}

/* The rows of the word at `first` that fill vectors. */
INLINE size_t whole_vectors(const struct job *job, size_t first)
{
    size_t rows = job->rows - first;
    return rows < 64 ? rows / LANES * LANES : 64;
}

INLINE bool begin_word(const struct job *job, struct word *word)
{
    if (word->first >= job->rows)
        return false;
    word->end = word->first + (word->failed_tries ? 0 : whole_vectors(job, word->first));
    word->wanted = job->valid[word->first / 64] & ~job->hard[word->first / 64];
    word->easy = 0;
    return true;
}

static __attribute__((noinline)) void zero_rows(uint8_t *start, size_t width, uint64_t rows)
{
    ROLLED for (; rows; rows &= rows - 1) {
        uint8_t *at = start + (unsigned)__builtin_ctzll(rows) * width;
        if (LIKELY(width >= 16))
            *(segment *)at = *(segment *)(at + width - 16) = (segment){0, 0};
        else
            *(unaligned_32 *)at = *(unaligned_32 *)(at + width - 4) = 0;
    }
}

/* Of these rows of the word at `first`. */
INLINE void zero_nulls(const struct job *job, size_t first, uint64_t rows)
{
    uint64_t nulls = rows & ~job->valid[first / 64];
    if (nulls && job->out.width)
        zero_rows(address(&job->out, first), job->out.width, nulls);
}

/* Of at least half a word, so that a few rows decide nothing. */
INLINE bool is_nearly_all(uint64_t some, uint64_t all)
{
    return __builtin_popcountll(some) > 32 && __builtin_popcountll(all & ~some) < 8;
}

/* Notes the hard rows, and gives the null ones a zero. */
INLINE void end_word(const struct job *job, struct word *word, second_try *retry)
{
    size_t index = word->first / 64, rows = job->rows - word->first;
    uint64_t hard = word->wanted & ~collected(word, word->easy);
    if (__builtin_expect(hard != 0, 0)) {
        if (!word->failed_tries)
            word->failed_tries = is_nearly_all(hard, word->wanted);
        if (retry && word->failed_tries < 2) {
            hard &= ~retry(job, word->first, hard);
            word->failed_tries += is_nearly_all(hard, word->wanted);
        }
        job->hard[index] |= hard;
    }
    if (!MASKS_NULLS || word->end != word->first + 64)
        zero_nulls(job, word->first, rows < 64 ? ((uint64_t)1 << rows) - 1 : UINT64_MAX);
    word->first += 64;
}

#define EACH_WORD(job, word) for (; begin_word(job, &word); end_word(job, &word, NULL))
#define EACH_VECTOR(word, row) ROLLED for (size_t row = word.first; row < word.end; row += LANES)

/* A kernel's whole body. `step` does the vector at `row`, and sets the top bit of each easy lane. */
#define EACH_ROW(job, step) EACH_ROW_FROM(0, job, step, NULL)
#define EACH_ROW_FROM(start, job, step, retry) \
    for (struct word word = {.first = start}; begin_word(job, &word); end_word(job, &word, retry)) \
        EACH_VECTOR(word, row) \
            word.easy = collect(word.easy, step)

#endif
