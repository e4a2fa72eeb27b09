/*
 * Columns to text and to PostgreSQL's wire format.
 *
 * Vectors give the digits and the lengths of a stretch of rows. A second loop then appends each row
 * by moves of a fixed size, whose excess the next row writes over.
 */
#include "column_rows.h"

/* src/cpu/column/job.rs describes this, and c.rs beside it has the same fields. */
struct encoding {
    const uint8_t *values;
    const unaligned_64 *valid;
    size_t first, end;
    uint8_t *bytes;
    size_t length;
    uint8_t *offsets;
    size_t offset_width;
    uint32_t scale;
};

/* Rows at a time. A stretch lies within one word of the bitmap. */
#define STRETCH 64

INLINE size_t stretch_from(const struct encoding *job, size_t first)
{
    size_t room = STRETCH - first % STRETCH;
    return job->end - first < room ? job->end - first : room;
}

INLINE void store_offset(const struct encoding *job, size_t row, size_t offset)
{
    if (LIKELY(job->offset_width == 4))
        ((unaligned_32 *)job->offsets)[row - job->first] = (int32_t)offset;
    else
        ((unaligned_64 *)job->offsets)[row - job->first] = offset;
}

/* Three numbers of eight digits, each as two of four in the halves of a lane, the higher first. */
struct digit_groups {
    lanes top, middle, bottom, negative;
};

INLINE lanes split_in_fours(lanes eight_digits)
{
    lanes upper = multiply_halves(eight_digits, splat(109951163)) >> 40;
    return upper | (eight_digits - multiply_halves(upper, splat(10000))) << 32;
}

/* Of the values times `padding`, which with `unit` makes 10^8. */
INLINE struct digit_groups load_groups(const uint8_t *at, struct divisor unit, lanes padding)
{
    lanes value = reorder(*(const unaligned_lanes *)at), negative = is_negative(value);
#ifdef KERNEL_X86
    lanes bottom, middle, upper = divide_by(negate_if(value, negative), unit, &bottom);
    lanes top = divide_by(upper, power_of_ten(8), &middle);
    bottom = multiply_halves(bottom, padding);
#else
    /* NEON has no product of 64 bits, and the scalar pipes have nothing else to do. */
    uint64_t parts[3][LANES] UNINITIALIZED;
    UNROLLED for (size_t lane = 0; lane < LANES; lane++) {
        uint64_t word = ((const unaligned_64 *)at)[lane], magnitude = word >> 63 ? -word : word;
        uint64_t upper = (uint64_t)((unsigned __int128)magnitude * unit.reciprocal[0] >> 64);
        upper += magnitude - upper * unit.value[0] >= unit.value[0];
        parts[0][lane] = over_100_million(upper);
        parts[1][lane] = upper - parts[0][lane] * POWERS[8];
        parts[2][lane] = (magnitude - upper * unit.value[0]) * padding[0];
    }
    lanes top = {parts[0][0], parts[0][1]}, middle = {parts[1][0], parts[1][1]};
    lanes bottom = {parts[2][0], parts[2][1]};
#endif
    return (struct digit_groups){
        split_in_fours(top), split_in_fours(middle), split_in_fours(bottom), negative};
}

/* A digit in each byte. */
INLINE lanes split_in_digits(lanes fours)
{
    shorts hundreds = multiply_high((shorts)fours, 5243) >> 3;
    shorts pairs = (shorts)((lanes)hundreds | (lanes)((shorts)fours - hundreds * 100) << 16);
    shorts tens = multiply_high(pairs, 6554);
    return (lanes)(tens | (pairs - tens * 10) << 8);
}

/* The zero bytes at the start of a lane. */
INLINE lanes leading_zero_bytes(lanes a)
{
    return sum_of_bytes(((a - 1) & ~a) >> 7 & EACH_BYTE);
}

/* The same, for two lanes that follow one another. */
INLINE lanes leading_zero_bytes_of(lanes first, lanes second)
{
    return leading_zero_bytes(first | (second & is_zero(first))) + (is_zero(first) & 8);
}

INLINE void copy_segment(uint8_t *to, const uint8_t *from)
{
    *(segment *)to = *(const segment *)from;
}

KERNEL(void, column_print)(struct encoding *restrict job)
{
    /* 32 digits for each row; then how many stand before the point, and whether it has a minus. */
    uint8_t text[STRETCH + 1][32] UNINITIALIZED;
    uint64_t shapes[STRETCH] UNINITIALIZED;
    const lanes zeros = splat('0' * EACH_BYTE);
    size_t scale = job->scale, fraction = scale + (scale > 0), length = job->length;
    for (size_t first = job->first, count; first < job->end; first += count) {
        count = stretch_from(job, first);
        ROLLED for (size_t row = 0; row < count; row += LANES) {
            const uint8_t *at = job->values + 8 * (first + row);
            struct digit_groups groups = load_groups(at, power_of_ten(8), splat(1));
            lanes top = split_in_digits(groups.top), middle = split_in_digits(groups.middle);
            lanes bottom = split_in_digits(groups.bottom);
            scatter(text[row], 32, zeros, top | zeros);
            scatter(text[row] + 16, 32, middle | zeros, bottom | zeros);
            lanes short_one = is_zero(top);
            lanes leading = leading_zero_bytes_of(choose(short_one, middle, top), bottom);
            lanes whole = 24 - scale - leading - (short_one & 8);
            whole = choose(less(whole, splat(1)), splat(1), whole);
            *(unaligned_lanes *)&shapes[row] = reorder(whole << 1 | (groups.negative & 1));
        }
        uint64_t valid = job->valid[first / 64] >> first % 64;
        ROLLED for (size_t row = 0; row < count; row++, valid >>= 1) {
            size_t whole = shapes[row] >> 1, sign = shapes[row] & 1;
            const uint8_t *point = text[row] + 32 - scale;
            uint8_t *out = job->bytes + length;
            *out = '-';
            out += sign;
            copy_segment(out, point - whole);
            *(unaligned_64 *)(out + 16) = *(const unaligned_64 *)(point - whole + 16);
            out[whole] = '.';
            copy_segment(out + whole + 1, point);
            if (scale > 16)
                copy_segment(out + whole + 17, point + 16);
            length += (sign + whole + fraction) & -(valid & 1);
            store_offset(job, first + row, length);
        }
    }
    job->length = length;
}

/* Two lanes from `split_in_fours` as one of four 16-bit groups, in the wire's byte order. */
INLINE lanes pack_groups(lanes first, lanes second)
{
    struct segments rows = {first_words(first, second), second_words(first, second)};
    return swap_bytes(narrow_to_lanes(rows));
}

KERNEL(void, column_encode)(struct encoding *restrict job)
{
    /* Eight groups for each row, its header, and the bytes to skip and to write. */
    uint8_t groups[STRETCH + 1][16] UNINITIALIZED;
    uint64_t headers[STRETCH] UNINITIALIZED, shapes[STRETCH] UNINITIALIZED;
    const lanes backwards = (lanes)(BYTE_INDEX ^ 7);
    uint64_t scale = job->scale, padding = -scale % 4, top_weight = 7 - (scale + padding) / 4;
    struct divisor unit = power_of_ten(8 - (unsigned)padding);
    size_t length = job->length;
    for (size_t first = job->first, count; first < job->end; first += count) {
        count = stretch_from(job, first);
        ROLLED for (size_t row = 0; row < count; row += LANES) {
            const uint8_t *at = job->values + 8 * (first + row);
            struct digit_groups fours = load_groups(at, unit, splat(POWERS[padding]));
            lanes upper = pack_groups(splat(0), fours.top);
            lanes lower = pack_groups(fours.middle, fours.bottom);
            scatter(groups[row], 16, upper, lower);
            lanes leading = leading_zero_bytes_of(upper, lower) >> 1;
            lanes trailing =
                leading_zero_bytes_of(shuffle(lower, backwards), shuffle(upper, backwards)) >> 1;
            lanes is_not_zero = ~is_zero(upper | lower);
            lanes used = (8 - leading - trailing) & is_not_zero;
            lanes weight = (top_weight - leading) & is_not_zero & 0xFFFF;
            lanes header = used | weight << 16 | (fours.negative & (uint64_t)0x4000 << 32) | scale << 48;
            *(unaligned_lanes *)&headers[row] = reorder(swap_bytes(header));
            *(unaligned_lanes *)&shapes[row] = reorder(leading << 33 | (8 + (used << 1)));
        }
        uint64_t valid = job->valid[first / 64] >> first % 64;
        ROLLED for (size_t row = 0; row < count; row++, valid >>= 1) {
            *(unaligned_64 *)(job->bytes + length) = headers[row];
            copy_segment(job->bytes + length + 8, groups[row] + (shapes[row] >> 32));
            length += shapes[row] & LOW_HALF & -(valid & 1);
            store_offset(job, first + row, length);
        }
    }
    job->length = length;
}
