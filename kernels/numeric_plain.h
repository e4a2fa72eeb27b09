/* Products and quotients as plain loops, which are as fast as the compiler's flags make them. */

/* Returns the carry out of a column. */
INLINE uint64_t settle(uint32_t *lane, uint64_t column)
{
#if defined(__SIZEOF_INT128__)
    *lane = (uint32_t)(column % BASE);
    return column / BASE;
#else
    /* A 32-bit machine would call a library to divide. */
    struct parts parts = split(column);
    *lane = (uint32_t)parts.low;
    return parts.middle + TIMES(parts.high, BASE);
#endif
}

/* Sums `width` columns over some rows. Each row starts one limb lower in the long factor. */
INLINE void sum_columns(uint64_t *sums, size_t width, const uint32_t *multipliers, size_t first,
                        size_t end, const uint32_t *long_factor, size_t column)
{
    /* An initializer would be a call of memset. */
    for (size_t i = 0; i < width; i++)
        sums[i] = 0;
    for (size_t row = first; row < end; row++) {
        const uint32_t *limbs = long_factor + ((ptrdiff_t)column - (ptrdiff_t)row);
        for (size_t i = 0; i < width; i++)
            sums[i] += (uint64_t)multipliers[row] * limbs[i];
    }
}

INLINE void multiply(uint32_t *restrict lanes, size_t lane_count, size_t width,
                     const uint32_t *restrict short_factor, size_t short_len,
                     const uint32_t *restrict long_factor, size_t long_len)
{
    uint64_t carry = 0;
    for (size_t column = 0; column < lane_count; column += width) {
        uint64_t sums[BLOCK_LIMBS] UNINITIALIZED;
        sum_columns(sums, width, short_factor, first_row(column, long_len),
                    end_row(column, width, short_len), long_factor, column);
        for (size_t i = 0; i < width; i++)
            carry = settle(&lanes[column + i], sums[i] + carry);
    }
}

KERNEL(void, numeric_multiply)(uint32_t *restrict lanes, size_t lane_count,
                               const uint32_t *restrict short_factor, size_t short_len,
                               const uint32_t *restrict long_factor, size_t long_len)
{
    multiply(lanes, lane_count, BLOCK_LIMBS, short_factor, short_len, long_factor, long_len);
}

KERNEL(bool, numeric_product)(uint32_t *restrict limbs, size_t count,
                              const uint32_t *restrict short_factor, size_t short_len,
                              const uint32_t *restrict long_factor, size_t long_len)
{
    uint32_t padded[MAX_PADDED_LIMBS + 2 * STEP_LIMBS] UNINITIALIZED;
    for (size_t i = 0; i < long_len + 2 * STEP_LIMBS; i++)
        padded[i] = i - STEP_LIMBS < long_len ? long_factor[i - STEP_LIMBS] : 0;
    multiply(limbs, count, STEP_LIMBS, short_factor, short_len, padded + STEP_LIMBS, long_len);
    bool settled = true;
    for (size_t i = 0; i < count; i++)
        settled &= limbs[i] < BASE;
    return settled;
}

KERNEL(void, numeric_divide)(uint32_t *lanes, size_t count, const uint32_t *restrict deficit,
                             size_t deficit_len)
{
    for (size_t column = count; column > 0;) {
        column -= STEP_LIMBS;
        size_t first = column + STEP_LIMBS + 2, reach = first + STEP_LIMBS + deficit_len - 1;
        size_t end = reach < count + 2 ? reach : count + 2;
        uint64_t sums[STEP_LIMBS] UNINITIALIZED, carry = 0;
        sum_columns(sums, STEP_LIMBS, lanes + first, 0, end - first, deficit, deficit_len - 1);
        for (size_t i = 0; i < STEP_LIMBS; i++)
            carry = settle(&lanes[column + i], sums[i] + lanes[column + i] + carry);
        uint32_t low, high = (uint32_t)settle(&low, carry);
        lanes[column + STEP_LIMBS] += low;
        lanes[column + STEP_LIMBS + 1] += high;
    }
}
