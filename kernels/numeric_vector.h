/* Products and quotients, with the sums of a block of columns in vector registers. */

/* The pairs that are summed at once: as many as registers allow, or as make a step. */
#define PAIRS (KERNEL_VECTOR_BYTES == 16 ? 4 : 2)
#define STEP_PAIRS (STEP_LIMBS / PAIR_LIMBS)
#define MOST_PAIRS (PAIRS > STEP_PAIRS ? PAIRS : STEP_PAIRS)

/* Sums a block's columns over `rows` rows. Each row starts one limb lower in the long factor. */
#if defined(KERNEL_IS_NEON)
/*
 * Adds one row to sums of two adjacent columns each. It starts `first` halves into the window. The
 * multiplier's lane must be a constant, so this is a macro.
 */
#define ADD_ROW(sums, window, first, multipliers, lane)                                      \
    UNROLLED for (int i = 0; i < 2 * PAIRS; i++) {                                           \
        uint32x4_t halves = window[(first + i) / 2];                                         \
        sums[i] = (first + i) % 2 ? vmlal_high_laneq_u32(sums[i], halves, multipliers, lane) \
                                  : vmlal_laneq_u32(sums[i], vget_low_u32(halves), multipliers, lane); \
    }

/*
 * The multiply reads either half of a vector. So rows that are two apart share their loads, and
 * eight rows need only two windows on the long factor.
 */
INLINE void sum_columns(vector *even, vector *odd, int pairs, const uint32_t *multipliers,
                        size_t rows, const uint32_t *limbs)
{
    _Static_assert(PAIRS == STEP_PAIRS, "there is one size of block");
    uint64x2_t sums[2 * PAIRS] UNINITIALIZED;
    uint32x4_t window[PAIRS + 2] UNINITIALIZED;
    UNROLLED for (int i = 0; i < 2 * PAIRS; i++)
        sums[i] = vdupq_n_u64(0);

    size_t row = 0;
    ROLLED for (; rows - row >= 8; row += 8) {
        /* Else gcc keeps parts of the windows for the next turn, by moves that take the multiplier's pipe. */
        const uint32_t *lowest = limbs - row - 7;
        __asm__("" : "+r"(lowest));
        uint32x4_t low = vld1q_u32(multipliers + row), high = vld1q_u32(multipliers + row + 4);
        UNROLLED for (int i = 0; i < PAIRS + 1; i++)
            window[i] = vld1q_u32(lowest + 1 + i * PAIR_LIMBS);
        /* No row reads the upper half of the last vector, and it may lie beyond the padding. */
        uint32x2_t last = vld1_u32(lowest + 1 + (PAIRS + 1) * PAIR_LIMBS);
        window[PAIRS + 1] = vcombine_u32(last, vdup_n_u32(0));
        ADD_ROW(sums, window, 3, low, 0)
        ADD_ROW(sums, window, 2, low, 2)
        ADD_ROW(sums, window, 1, high, 0)
        ADD_ROW(sums, window, 0, high, 2)
        UNROLLED for (int i = 0; i < PAIRS + 2; i++)
            window[i] = vld1q_u32(lowest + i * PAIR_LIMBS);
        ADD_ROW(sums, window, 3, low, 1)
        ADD_ROW(sums, window, 2, low, 3)
        ADD_ROW(sums, window, 1, high, 1)
        ADD_ROW(sums, window, 0, high, 3)
    }
    ROLLED for (; row < rows; row++) {
        UNROLLED for (int i = 0; i < PAIRS; i++)
            window[i] = vld1q_u32(limbs - row + i * PAIR_LIMBS);
        ADD_ROW(sums, window, 0, vld1q_dup_u32(multipliers + row), 0)
    }
    UNROLLED for (int pair = 0; pair < pairs; pair++) {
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
INLINE void sum_columns(vector *even, vector *odd, int pairs, const uint32_t *multipliers,
                        size_t rows, const uint32_t *limbs)
{
    vector previous[MOST_PAIRS] UNINITIALIZED;
    UNROLLED for (int pair = 0; pair < pairs; pair++) {
        even[pair] = odd[pair] = (vector){0};
        previous[pair] = load(limbs + 1 + pair * PAIR_LIMBS);
    }
    for (size_t row = 0; row < rows; row++) {
        vector multiplier = BROADCAST(multipliers[row]);
        UNROLLED for (int pair = 0; pair < pairs; pair++) {
            odd[pair] += MULTIPLY(previous[pair], multiplier);
            previous[pair] = load(limbs - row + pair * PAIR_LIMBS);
            even[pair] += MULTIPLY(previous[pair], multiplier);
        }
    }
}
#endif

struct factors {
    const uint32_t *short_factor, *long_factor;
    size_t short_len, long_len;
};

/* Sums the columns of `pairs` pairs, from `column` on. */
INLINE void sum_block(vector *even, vector *odd, int pairs, size_t column, struct factors factors)
{
    size_t end = end_row(column, (size_t)pairs * PAIR_LIMBS, factors.short_len);
    size_t first = first_row(column, factors.long_len);
    UNROLLED for (int pair = 0; pair < pairs; pair++)
        even[pair] = odd[pair] = (vector){0};
    if (first < end)
        sum_columns(even, odd, pairs, factors.short_factor + first, end - first,
                    factors.long_factor + (column - first));
}

KERNEL(void, numeric_multiply)(uint32_t *restrict lanes, size_t lane_count,
                               const uint32_t *restrict short_factor, size_t short_len,
                               const uint32_t *restrict long_factor, size_t long_len)
{
    struct factors factors = {short_factor, long_factor, short_len, long_len};
    vector carried = {0};
    for (size_t column = 0; column < lane_count; column += PAIRS * PAIR_LIMBS) {
        vector even[PAIRS] UNINITIALIZED, odd[PAIRS] UNINITIALIZED;
        sum_block(even, odd, PAIRS, column, factors);
        UNROLLED for (int pair = 0; pair < PAIRS; pair++)
            ((unaligned_vector *)(lanes + column))[pair] = lanes_of(even[pair], odd[pair], &carried);
    }
}

INLINE void clear(uint32_t *limbs, int count)
{
    UNROLLED for (int pair = 0; pair * PAIR_LIMBS < count; pair++)
        ((unaligned_vector *)limbs)[pair] = (vector){0};
}

/* The last move overlaps the one before it, which spares a tail. */
INLINE void copy(uint32_t *restrict to, const uint32_t *restrict limbs, size_t len)
{
    enum { WIDE = KERNEL_VECTOR_BYTES > 16 ? 8 : 4 };
    typedef uint32_t four __attribute__((vector_size(16), aligned(1), may_alias));
    typedef uint32_t wide __attribute__((vector_size(4 * WIDE), aligned(1), may_alias));
    if (len >= WIDE) {
        ROLLED for (size_t i = 0; i < len - WIDE; i += WIDE)
            *(wide *)(to + i) = *(const wide *)(limbs + i);
        *(wide *)(to + len - WIDE) = *(const wide *)(limbs + len - WIDE);
    } else if (len >= 4) {
        *(four *)to = *(const four *)limbs;
        *(four *)(to + len - 4) = *(const four *)(limbs + len - 4);
    } else {
        to[0] = limbs[0];
        to[len / 2] = limbs[len / 2];
        to[len - 1] = limbs[len - 1];
    }
}

INLINE void product_block(uint32_t *limbs, int pairs, size_t column, struct factors factors,
                          struct carries *carries)
{
    vector even[MOST_PAIRS] UNINITIALIZED, odd[MOST_PAIRS] UNINITIALIZED;
    sum_block(even, odd, pairs, column, factors);
    UNROLLED for (int pair = 0; pair < pairs; pair++)
        ((unaligned_vector *)(limbs + column))[pair] =
            limbs_of(lanes_of(even[pair], odd[pair], &carries->columns), carries);
}

#if KERNEL_VECTOR_BYTES > 16
/*
 * For factors of up to `reach` limbs, at most FEW_ROWS. All columns fit the registers, so this goes
 * row by row with no loop to enter, and the carries' long chains run side by side.
 */
INLINE bool product_in_registers(uint32_t *limbs, size_t count, int reach, struct factors factors)
{
    const int pairs = 2 * reach / PAIR_LIMBS;
    vector even[2 * STEP_PAIRS] UNINITIALIZED, odd[2 * STEP_PAIRS] UNINITIALIZED;
    vector previous[2 * STEP_PAIRS] UNINITIALIZED;
    UNROLLED for (int pair = 0; pair < pairs; pair++) {
        even[pair] = odd[pair] = previous[pair] = (vector){0};
        if (pair * PAIR_LIMBS < reach)
            previous[pair] = load(factors.long_factor + 1 + pair * PAIR_LIMBS);
    }
    UNROLLED for (int row = 0; row < reach; row++) {
        if ((size_t)row >= factors.short_len)
            continue;
        vector multiplier = BROADCAST(factors.short_factor[row]);
        UNROLLED for (int pair = 0; pair < pairs; pair++) {
            int start = pair * PAIR_LIMBS - row;
            if (start > -PAIR_LIMBS && start < reach - 1)
                odd[pair] += MULTIPLY(previous[pair], multiplier);
            if (start > 1 - PAIR_LIMBS && start < reach) {
                previous[pair] = load(factors.long_factor + start);
                even[pair] += MULTIPLY(previous[pair], multiplier);
            }
        }
    }
    struct carries carries = NO_CARRIES;
    UNROLLED for (int pair = 0; pair < pairs; pair++)
        even[pair] = tall_lanes_of(even[pair], odd[pair], &carries.columns);
    UNROLLED for (int pair = 0; pair < pairs; pair++) {
        if (pair < STEP_PAIRS || count > STEP_LIMBS)
            ((unaligned_vector *)limbs)[pair] = limbs_of(even[pair], &carries);
    }
    return settled(&carries);
}
#endif

/* Pads, multiplies and carries in one call: at these lengths each pass costs as much as the rows. */
KERNEL(bool, numeric_product)(uint32_t *restrict limbs, size_t count,
                              const uint32_t *restrict short_factor, size_t short_len,
                              const uint32_t *restrict long_factor, size_t long_len)
{
    uint32_t padded[MAX_PADDED_LIMBS + 2 * BLOCK_LIMBS] UNINITIALIZED
        __attribute__((aligned(KERNEL_VECTOR_BYTES)));
    struct factors factors = {short_factor, padded + BLOCK_LIMBS, short_len, long_len};
#if KERNEL_VECTOR_BYTES > 16
    size_t longest = long_len > short_len ? long_len : short_len;
    if (longest <= FEW_ROWS && count - 1 < 2 * STEP_LIMBS) {
        clear(padded + BLOCK_LIMBS - PAIR_LIMBS, FEW_ROWS + 2 * PAIR_LIMBS);
        copy(padded + BLOCK_LIMBS, long_factor, long_len);
        return longest <= FEW_ROWS / 2 && count == STEP_LIMBS
                   ? product_in_registers(limbs, count, FEW_ROWS / 2, factors)
                   : product_in_registers(limbs, count, FEW_ROWS, factors);
    }
#endif
    clear(padded + BLOCK_LIMBS - MOST_PAIRS * PAIR_LIMBS, MOST_PAIRS * PAIR_LIMBS);
    clear(padded + BLOCK_LIMBS + long_len, MOST_PAIRS * PAIR_LIMBS);
    copy(padded + BLOCK_LIMBS, long_factor, long_len);
    struct carries carries = NO_CARRIES;
    size_t column = 0;
    for (; count - column >= PAIRS * PAIR_LIMBS; column += PAIRS * PAIR_LIMBS)
        product_block(limbs, PAIRS, column, factors, &carries);
    if (PAIRS > STEP_PAIRS && column < count)
        product_block(limbs, STEP_PAIRS, column, factors, &carries);
    return settled(&carries);
}

/*
 * The steps run from the top down. A step's columns add to the two lanes above it too, and only
 * then are those lanes read as rows.
 */
KERNEL(void, numeric_divide)(uint32_t *lanes, size_t count, const uint32_t *restrict deficit,
                             size_t deficit_len)
{
    for (size_t column = count; column > 0;) {
        column -= STEP_LIMBS;
        size_t first = column + STEP_LIMBS + 2, reach = first + STEP_LIMBS + deficit_len - 1;
        size_t end = reach < count + 2 ? reach : count + 2;
        vector even[STEP_PAIRS] UNINITIALIZED, odd[STEP_PAIRS] UNINITIALIZED;
        sum_columns(even, odd, STEP_PAIRS, lanes + first, end - first, deficit + deficit_len - 1);

        vector carried = {0};
        UNROLLED for (int pair = 0; pair < STEP_PAIRS; pair++) {
            unaligned_vector *slot = (unaligned_vector *)(lanes + column) + pair;
            vector dividend = *slot;
            *slot = lanes_of(even[pair] + (dividend & UINT32_MAX), odd[pair] + (dividend >> 32),
                             &carried);
        }
        uint64_t above = lanes_above(carried);
        lanes[column + STEP_LIMBS] += (uint32_t)above;
        lanes[column + STEP_LIMBS + 1] += (uint32_t)(above >> 32);
    }
}
