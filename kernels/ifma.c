/*
 * Products by AVX-512's 52-bit multiply-add. src/cpu/numeric/product.rs gives the contract.
 *
 * The factors are repacked from limbs of 8 digits into words of 15, so two instructions do the work
 * of seven. Fifteen limbs are one vector of words, and word j of it starts j digits below limb 2j.
 */
#include "numeric_lanes.h"

#define MAX_LIMBS 256
#define VECTOR_LIMBS 15
#define VECTOR_WORDS 8
#define MAX_VECTORS ((MAX_LIMBS + VECTOR_LIMBS - 1) / VECTOR_LIMBS)
#define WORD_BASE 1000000000000000

/* The lower and the upper 52 bits of a product, added to a sum. */
#define ADD_LOW(sum, a, b) (vector) _mm512_madd52lo_epu64((__m512i)(sum), (__m512i)(a), (__m512i)(b))
#define ADD_HIGH(sum, a, b) (vector) _mm512_madd52hi_epu64((__m512i)(sum), (__m512i)(a), (__m512i)(b))
#define LOW(a, b) ADD_LOW((vector){0}, a, b)
#define HIGH(a, b) ADD_HIGH((vector){0}, a, b)
#define EACH(value) ((vector){0} + (uint64_t)(value))

/*
 * Constants by word j, each through a function: 10^j, 10^(7 - j), 10^(8 + j), and 5^15 in all. The
 * last word has no limb above, so there 10^16 leaves it whole.
 */
#define RISING(f) ((vector){f(1), f(10), f(100), f(1000), f(10000), f(100000), f(1000000), f(10000000)})
#define FALLING(f) ((vector){f(10000000), f(1000000), f(100000), f(10000), f(1000), f(100), f(10), f(1)})
#define ABOVE_LIMB(f) ((vector){f(1e8), f(1e9), f(1e10), f(1e11), f(1e12), f(1e13), f(1e14), f(1e16)})
#define FIVES(f) EACH(f(WORD_BASE >> 15))
#define ITSELF(divisor) (uint64_t)(divisor)
#define LOG2(divisor) (63 - __builtin_clzll(ITSELF(divisor)))
#define RECIPROCAL(divisor) (uint64_t)(((unsigned __int128)1 << (52 + LOG2(divisor))) / ITSELF(divisor) + 1)

/* Exact under 2^51 (Granlund and Montgomery), except that a divisor of 1 gives zero. */
#define QUOTIENT(dividend, divisors) (HIGH(dividend, divisors(RECIPROCAL)) >> divisors(LOG2))

typedef double double_vector __attribute__((vector_size(KERNEL_VECTOR_BYTES)));

INLINE __mmask16 first_limbs(size_t count)
{
    return (__mmask16)((1u << (count < VECTOR_LIMBS ? count : VECTOR_LIMBS)) - 1);
}

/* Writes the words between two vectors of zeros on either side, and returns how many there are. */
INLINE ptrdiff_t pack(vector *words, const uint32_t *limbs, size_t len)
{
    words[-2] = words[-1] = (vector){0};
    ROLLED for (size_t at = 0; at < len; at += VECTOR_LIMBS) {
        /* The sixteenth limb, whose divisor is 1, is left to the next vector. */
        vector pairs = (vector)_mm512_maskz_loadu_epi32(first_limbs(len - at), limbs + at);
        vector odd = pairs >> 32, moving = QUOTIENT(odd, FALLING);
        vector staying = odd - MULTIPLY(moving, FALLING(ITSELF));
        vector lower = MULTIPLY(pairs, RISING(ITSELF)) + SHIFT_IN((vector){0}, moving);
        *words++ = ADD_LOW(lower, staying, ABOVE_LIMB(ITSELF));
    }
    words[0] = words[1] = (vector){0};
    return (ptrdiff_t)((VECTOR_WORDS * len + VECTOR_LIMBS - 1) / VECTOR_LIMBS);
}

/* What passes from each vector to the one above, at each of the two carries. */
struct word_carries {
    vector columns, words;
};

/*
 * Turns the columns `low + high * 2^52` into words under WORD_BASE + 2^12. With at most 137 rows, low
 * is under 2^60 and high under 2^55. The first quotient is never too large, whatever the mode of
 * rounding, and at most 2^10 too small. So the remainder fits 64 bits, where it may be worked out.
 */
INLINE vector words_of(vector low, vector high, struct word_carries *carries)
{
    const double ratio = 0x1p52 / WORD_BASE * (1 - 0x1p-49);
    vector above = __builtin_convertvector(__builtin_convertvector(high, double_vector) * ratio, vector);
    vector sums = low + (high << 52) - above * WORD_BASE + SHIFT_IN(carries->columns, above);
    carries->columns = above;

    above = QUOTIENT(sums >> 15, FIVES);
    vector words = sums - above * WORD_BASE + SHIFT_IN(carries->words, above);
    carries->words = above;
    return words;
}

/* Cuts each word in three. Only one of WORD_BASE or more can give a lane, which is under 2 BASE. */
INLINE limb_vector unpack(vector words)
{
    vector upper = QUOTIENT(words, ABOVE_LIMB), rest = words - LOW(upper, ABOVE_LIMB(ITSELF));
    vector even = (vector)_mm512_mask_mov_epi64((__m512i)QUOTIENT(rest, RISING), 1, (__m512i)rest);
    vector lower = rest - MULTIPLY(even, RISING(ITSELF));
    vector moved = (vector)_mm512_alignr_epi64((__m512i){0}, (__m512i)lower, 1);
    return (limb_vector)(even + (ADD_LOW(upper, moved, FALLING(ITSELF)) << 32));
}

/*
 * Sums two vectors of columns, the upper a vector of rows ahead, so that both use the same load.
 * Even and odd rows have sums of their own, or each would wait for the last.
 */
INLINE void sum_columns(vector *low, vector *high, ptrdiff_t column, ptrdiff_t first, ptrdiff_t end,
                        const uint64_t *multipliers, const uint64_t *words)
{
    vector lows[4] UNINITIALIZED, highs[4] UNINITIALIZED;
    UNROLLED for (int i = 0; i < 4; i++)
        lows[i] = highs[i] = (vector){0};
    ROLLED for (ptrdiff_t row = first; row < end; row += 2) {
        UNROLLED for (int turn = 0; turn < 2; turn++) {
            vector window = *(const unaligned_vector *)(words + (column - row - turn));
            __asm__("" : "+v"(window));
            UNROLLED for (int half = 0; half < 2; half++) {
                vector multiplier = EACH(multipliers[row + turn + half * VECTOR_WORDS]);
                __asm__("" : "+v"(multiplier));
                lows[2 * half + turn] = ADD_LOW(lows[2 * half + turn], window, multiplier);
                highs[2 * half + turn] = ADD_HIGH(highs[2 * half + turn], window, multiplier);
            }
        }
    }
    UNROLLED for (int half = 0; half < 2; half++) {
        low[half] = lows[2 * half] + lows[2 * half + 1];
        high[half] = highs[2 * half] + highs[2 * half + 1];
    }
}

KERNEL(bool, ifma_product)(uint32_t *restrict limbs, size_t count,
                           const uint32_t *restrict short_factor, size_t short_len,
                           const uint32_t *restrict long_factor, size_t long_len)
{
    vector factors[2][MAX_VECTORS + 4] UNINITIALIZED;
    const uint64_t *multipliers = (const uint64_t *)(factors[0] + 2);
    const uint64_t *words = (const uint64_t *)(factors[1] + 2);
    const ptrdiff_t short_words = pack(factors[0] + 2, short_factor, short_len);
    const ptrdiff_t long_words = pack(factors[1] + 2, long_factor, long_len);

    struct word_carries carries UNINITIALIZED;
    carries.columns = carries.words = (vector){0};
    limb_vector unsettled = {0};
    size_t at = 0;
    ROLLED for (ptrdiff_t column = 0; at < count; column += 2 * VECTOR_WORDS) {
        ptrdiff_t first = column + 1 - long_words, end = column + VECTOR_WORDS;
        first = first > -VECTOR_WORDS ? first : -VECTOR_WORDS;
        end = end < short_words ? end : short_words;
        vector low[2] UNINITIALIZED, high[2] UNINITIALIZED;
        sum_columns(low, high, column, first, end, multipliers, words);
        UNROLLED for (int half = 0; half < 2; half++) {
            if (at >= count)
                break;
            limb_vector some = unpack(words_of(low[half], high[half], &carries));
            unsettled |= BASE - 1 - some;
            _mm512_mask_storeu_epi32(limbs + at, first_limbs(count - at), (__m512i)some);
            at += VECTOR_LIMBS;
        }
    }
    return !ANY(unsettled >> 31);
}
