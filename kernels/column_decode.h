/*
 * Text and PostgreSQL's binary formats to columns.
 *
 * Each row's bytes take a segment of a vector. A shuffle, by where the row has its point, puts the
 * digits in the places that the column's scale gives them. From there on all rows are alike.
 */
#include "column_rows.h"

/* A kernel reads this much from the start of a field, whatever its length. The caller has as much. */
#define READ_AHEAD 32

/* For a scalar load of what a vector holds too. On Arm, clang would use a vector pipe to extract it. */
INLINE const uint8_t *load_again(const uint8_t *at)
{
#if defined(KERNEL_ARM) && defined(__clang__)
    __asm__("" : "+r"(at));
#endif
    return at;
}

/* Returns the fields' lengths. A field too near the end of the bytes is not easy, and not read. */
INLINE lanes find_fields(const struct job *job, size_t row, const uint8_t *at[LANES], lanes *easy)
{
    size_t last_start = job->byte_count - READ_AHEAD;
    lanes starts, ends;
    uint64_t offsets[LANES] UNINITIALIZED;
    if (LIKELY(job->a.width == 4)) {
        const uint8_t *first = job->a.start + 4 * row, *last = job->b.start + 4 * row;
        starts = load_widened(first), ends = load_widened(last);
        UNROLLED for (size_t index = 0; index < LANES; index++)
            offsets[index] = (uint64_t)((const unaligned_32 *)load_again(first))[index];
    } else {
        starts = *(const unaligned_lanes *)(job->a.start + 8 * row);
        ends = *(const unaligned_lanes *)(job->b.start + 8 * row);
        UNROLLED for (size_t index = 0; index < LANES; index++)
            offsets[index] = ((const unaligned_64 *)job->a.start)[row + index];
    }
#ifdef KERNEL_X86
    bool is_any_outside = top_bits(starts | (last_start - starts));
#else
    bool is_any_outside = offsets[0] > last_start || offsets[1] > last_start;
#endif
    if (__builtin_expect(is_any_outside, 0)) {
        *easy &= ~reorder(starts | (last_start - starts));
        UNROLLED for (size_t index = 0; index < LANES; index++)
            offsets[index] = offsets[index] <= last_start ? offsets[index] : 0;
    }
    UNROLLED for (size_t lane = 0; lane < LANES; lane++)
        at[lane] = job->bytes + offsets[ROW_OF(lane)];
    return reorder(ends - starts);
}

/* The lowest byte of each lane, all over that row's segment. */
INLINE struct segments spread(lanes a)
{
    return (struct segments){shuffle(a, splat(0)), shuffle(a, splat(8 * EACH_BYTE))};
}

INLINE lanes sum_of_segments(struct segments a)
{
#ifdef KERNEL_X86
    lanes first = first_words(a.even, a.odd), second = second_words(a.even, a.odd);
    return sum_of_bytes((lanes)((bytes)first + (bytes)second));
#else
    return sum_of_bytes((lanes)vpaddq_u8((uint8x16_t)a.even, (uint8x16_t)a.odd));
#endif
}

/* Clears what lies beyond a length. */
INLINE lanes cut_to(lanes raw, bytes index, lanes length)
{
    return raw & (lanes)((signed_bytes)index < (signed_bytes)length);
}

/* Two numbers of eight digits, the more significant first, as one. */
INLINE lanes join_halves(lanes a)
{
#ifdef KERNEL_X86
    return multiply_halves(a, splat(100000000)) + (a >> 32);
#else
    return (lanes)vmlal_n_u32((uint64x2_t)(a >> 32), vmovn_u64((uint64x2_t)a), 100000000);
#endif
}

/* Returns the digits, with zeros for all else. It counts that, and adds each point's index + 1. */
INLINE lanes read_digits(lanes raw, bytes index, lanes length, lanes *others, lanes *points)
{
    bytes values = (bytes)cut_to(raw ^ '0' * EACH_BYTE, index, length);
    bytes is_digit = (bytes)(values <= 9);
    *others = (lanes)((bytes)*others + (~is_digit & 1));
    *points = (lanes)((bytes)*points + ((bytes)(values == ('.' ^ '0')) & (index + 1)));
    return (lanes)(values & is_digit);
}

/* Sixteen digits of each row. `window` gives their indices, counted from the point. */
INLINE struct segments pick_digits(const struct segments digits[2], size_t parts, bytes window,
                                   struct segments point)
{
    struct segments picked = {{0}, {0}};
    UNROLLED for (size_t part = 0; part < parts; part++) {
        bytes in_part = window - (uint8_t)(16 * part);
        picked.even |= look_up(digits[part].even, in_part + (bytes)point.even);
        picked.odd |= look_up(digits[part].odd, in_part + (bytes)point.odd);
    }
    return picked;
}

INLINE lanes value_of_digits(struct segments digits)
{
#ifdef KERNEL_X86
    digits.even = join_shorts(join_digits(digits.even), 100);
    digits.odd = join_shorts(join_digits(digits.odd), 100);
    lanes fours = narrow_to_lanes(digits);
#else
    /* Both rows fit one vector after the first step. */
    uint8x16_t even = (uint8x16_t)digits.even, odd = (uint8x16_t)digits.odd;
    uint8x16_t pairs = vmlaq_u8(vuzp2q_u8(even, odd), vuzp1q_u8(even, odd), vdupq_n_u8(10));
    uint16x8_t both = (uint16x8_t)pairs;
    lanes fours = (lanes)vmlal_u8(both >> 8, vmovn_u16(both), vdup_n_u8(100));
#endif
    return join_halves(join_shorts(fours, 10000));
}

/* The places of the result's upper and lower sixteen digits, and of those that are rounded off. */
struct windows {
    bytes upper, lower, dropped;
};

/* For the sixteen digits that end `last` places after the point, which they step over. */
INLINE bytes window_ending_at(unsigned last)
{
    bytes from_point = BYTE_INDEX + (uint8_t)(last - 16);
    return from_point - (bytes)((signed_bytes)from_point >= 0);
}

/* An optional sign, then digits with at most one point, in `parts` times sixteen bytes. */
INLINE lanes parse_fields(const struct job *job, size_t row, const struct windows *windows,
                          const uint8_t *const at[LANES], lanes length, size_t parts, lanes easy)
{
    struct segments digits[2] UNINITIALIZED, lengths = spread(length);
    struct segments others = {{0}, {0}}, points = {{0}, {0}};
    lanes first = {0};
    UNROLLED for (size_t part = 0; part < parts; part++) {
        struct segments raw = gather(at, 16 * part);
        bytes index = BYTE_INDEX + (uint8_t)(16 * part);
        digits[part].even = read_digits(raw.even, index, lengths.even, &others.even, &points.even);
        digits[part].odd = read_digits(raw.odd, index, lengths.odd, &others.odd, &points.odd);
        if (part == 0)
            first = first_words(raw.even, raw.odd) & 0xFF;
    }
    lanes negative = equal(first, splat('-')), has_sign = negative | equal(first, splat('+'));
    lanes other_count = sum_of_segments(others), after_point = sum_of_segments(points);
    lanes no_point = is_zero(after_point), point = choose(no_point, length, after_point - 1);
    /* Only the sign and one point are no digits, there is a digit, and the windows hold them all. */
    easy &= equal(other_count + has_sign, no_point + 1) & less(other_count, length);
    easy &= ~((16 * parts - length) | (32 - job->scale - point));
    if (parts > 1)
        easy &= ~(point + 17 + job->scale - length);

    struct segments at_point = spread(point);
    struct segments upper = pick_digits(digits, parts, windows->upper, at_point);
    struct segments dropped = pick_digits(digits, parts, windows->dropped, at_point);
    lanes lower = value_of_digits(pick_digits(digits, parts, windows->lower, at_point));
    struct wide value = {lower, splat(0)};
    if (any_bit(upper.even | upper.odd | dropped.even | dropped.odd)) {
        lanes unit = splat(POWERS[16]);
        lower -= rounds_up(job, lower, value_of_digits(dropped), unit, negative, &easy);
        value = add_low(multiply_wide(value_of_digits(upper), unit), lower);
    }
    return easy & store_magnitude(job, row, value, negative);
}

INLINE lanes parse_step(const struct job *job, size_t row, const struct windows *windows)
{
    const uint8_t *at[LANES] UNINITIALIZED;
    lanes easy = splat(UINT64_MAX), length = find_fields(job, row, at, &easy);
    if (LIKELY(!top_bits(16 - length)))
        return parse_fields(job, row, windows, at, length, 1, easy);
    return parse_fields(job, row, windows, at, length, 2, easy);
}

KERNEL(void, column_parse)(struct job *restrict job)
{
    const struct windows windows = {
        window_ending_at(job->scale - 16),
        window_ending_at(job->scale),
        window_ending_at(job->scale + 16),
    };
    EACH_ROW(job, parse_step(job, row, &windows));
}

/* Eight groups of four digits, of which the last has one to four beyond the column's scale. */
struct group_window {
    lanes top_weight, unit, reciprocal, middle_factor, upper_factor;
    uint64_t shift;
};

struct header {
    lanes count, weight, scale, negative;
    /* Not zero where the row is not easy. */
    lanes faults;
};

INLINE struct header read_wire_header(lanes raw, lanes length)
{
    lanes fields = swap_bytes(raw), count = fields & 0xFFFF;
    lanes faults = (length ^ (8 + (count << 1))) | (fields & 0xC000BFFF00000000);
    lanes weight = ((fields >> 16 & 0xFFFF) ^ 0x8000) - 0x8000;
    return (struct header){count, weight, fields >> 48, is_negative(fields << 17), faults};
}

/* Only the short header, which the server uses for every value that could be easy. */
INLINE struct header read_disk_header(lanes raw, lanes length)
{
    lanes count = (length - 2) >> 1;
    lanes faults = ((raw & 0xC000) ^ 0x8000) | (length & 1);
    /* Zero has no sign and no weight, and no other value starts with a zero group. */
    faults |= choose(is_zero(count), raw & 0x207F, is_zero(raw & 0xFFFF0000));
    lanes weight = ((raw & 0x7F) ^ 0x40) - 0x40;
    return (struct header){count, weight, raw >> 7 & 0x3F, is_negative(raw << 50), faults};
}

/* Sets the groups after the last of each value to zero. */
INLINE struct segments cut_groups(struct segments groups, lanes count)
{
    struct segments lengths = spread(count << 1);
    return (struct segments){cut_to(groups.even, BYTE_INDEX, lengths.even),
                             cut_to(groups.odd, BYTE_INDEX, lengths.odd)};
}

/* Sets the top bit if the last group, if any, is not zero and has no digit beyond the value's scale. */
INLINE lanes ends_well(struct header header, struct segments groups)
{
    /* A group is a multiple of 10^n just if its product with the nth of these, modulo 2^32, is less. */
    const lanes TESTS = {EACH_SEGMENT((uint64_t)429496730 << 32, (uint64_t)4294968 << 32 | 42949673)};
    lanes index = (header.count << 1) - 2;
    index = ((index | index << 8) + 0x100) | 0x8080808080800000;
    lanes last = first_words(shuffle(groups.even, index), shuffle(groups.odd, second_words(index, index)));
    lanes hidden = ((header.count - 1 - header.weight) << 2) - header.scale;
    lanes test = shuffle(TESTS, multiply_halves(hidden, splat(0x04040404)) + 0x8080808003020100);
    lanes is_multiple = ((multiply_halves(last, test) & LOW_HALF) - test) & (hidden - 4);
    return (header.count - 1) | (-last & ((hidden - 1) | is_multiple));
}

#ifndef KERNEL_X86
/* The same for one field in the wire format. Arm's cores have more scalar pipes than vector ones. */
INLINE uint64_t wire_ends_well(const uint8_t *at)
{
    static const uint32_t TESTS[4] = {0, 429496730, 42949673, 4294968};
    uint64_t fields = __builtin_bswap64(*(const unaligned_64 *)load_again(at));
    uint64_t index = (fields >> 48) - 1;
    uint16_t group;
    __builtin_memcpy(&group, at + 8 + 2 * (index & 7), sizeof group);
    uint64_t last = __builtin_bswap16(group);
    uint64_t hidden = 4 * (index - (uint64_t)(int16_t)(fields >> 32)) - (uint16_t)fields;
    uint64_t test = TESTS[hidden & 3], is_multiple = ((uint32_t)(last * test) - test) & (hidden - 4);
    return index | (-last & ((hidden - 1) | is_multiple));
}

/* Twice the groups that are skipped, in each byte. The weight's low byte gives it in fewer steps. */
INLINE lanes wire_shift(lanes start, const struct group_window *window)
{
    uint8x16_t top = vdupq_laneq_u8((uint8x16_t)window->top_weight, 0);
    uint8x16_t skipped = top - vdupq_laneq_u8((uint8x16_t)start, 3);
    return (lanes)(skipped + skipped);
}

/* A mask costs a load, and no vector pipe. A row of more than eight groups is not easy anyway. */
INLINE struct segments cut_wire_groups(struct segments groups, const uint8_t *const at[LANES])
{
    static const uint8_t MASKS[46] = {[0 ... 29] = 0xFF};
    groups.even &= *(const segment *)(MASKS + 2 * (~load_again(at[0])[1] & 15));
    groups.odd &= *(const segment *)(MASKS + 2 * (~load_again(at[1])[1] & 15));
    return groups;
}
#endif

/* Moves a row's groups up by `shift` bytes, and joins each two into a number of eight digits. */
INLINE lanes place_groups(lanes groups, lanes shift)
{
#ifdef KERNEL_X86
    return join_shorts(look_up(groups, BYTE_INDEX - (bytes)shift), 10000);
#else
    const bytes UNZIPPED = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    uint16x8_t placed = (uint16x8_t)look_up(groups, UNZIPPED - (bytes)shift);
    uint32x4_t seconds = (uint32x4_t)vzip2q_u16(placed, vdupq_n_u16(0));
    return (lanes)vmlal_n_u16(seconds, vget_low_u16(placed), 10000);
#endif
}

/* Not zero where a row has a group of more than 9999. */
INLINE lanes excess_of_groups(struct segments groups)
{
#ifdef KERNEL_X86
    lanes even = excess_over(groups.even, 9999), odd = excess_over(groups.odd, 9999);
    return first_words(even, odd) | second_words(even, odd);
#else
    return excess_over((lanes)vpmaxq_u16((uint16x8_t)groups.even, (uint16x8_t)groups.odd), 9999);
#endif
}

INLINE lanes decode_step(const struct job *job, size_t row, const struct group_window *window,
                         bool is_wire)
{
    const uint8_t *at[LANES] UNINITIALIZED;
    lanes easy = splat(UINT64_MAX), length = find_fields(job, row, at, &easy);
    struct segments start = gather(at, 0), groups, shift;
    struct header header;
#ifdef KERNEL_X86
    /* This is the caller's value. If it is read any earlier, clang orders the SSE code worse. */
    is_wire = !job->mode;
#endif
    if (LIKELY(is_wire)) {
        header = read_wire_header(first_words(start.even, start.odd), length);
        groups = gather(at, 8);
        groups = (struct segments){swap_bytes(groups.even), swap_bytes(groups.odd)};
    } else {
        header = read_disk_header(first_words(start.even, start.odd), length);
        groups = gather(at, 2);
    }
#ifndef KERNEL_X86
    if (LIKELY(is_wire))
        groups = cut_wire_groups(groups, at);
    else
#endif
        groups = cut_groups(groups, header.count);
    easy &= is_zero(header.faults | excess_of_groups(groups));
    /* How many groups of the window lie before the first of the value. */
    lanes skipped = (window->top_weight - header.weight) & ~is_zero(header.count);
    easy &= ~(skipped | (8 - header.count) | (64 - skipped));
#ifndef KERNEL_X86
    if (LIKELY(is_wire)) {
        easy &= (lanes){wire_ends_well(at[0]), wire_ends_well(at[1])};
        shift = (struct segments){wire_shift(start.even, window), wire_shift(start.odd, window)};
    } else
#endif
    {
        easy &= ends_well(header, groups);
        shift = spread(skipped << 1);
    }

    lanes even = place_groups(groups.even, shift.even), odd = place_groups(groups.odd, shift.odd);
    lanes upper = first_words(even, odd), lower = second_words(even, odd);
    lanes kept = multiply_halves(lower >> 32, window->reciprocal) >> window->shift;
    /* Groups beyond the window are not all zero, and count as half a unit of its last digit. */
    lanes remainder = (((lower >> 32) - multiply_halves(kept, window->unit)) << 1)
        - less(splat(8), skipped + header.count);
    lower = multiply_halves(lower, window->middle_factor) + kept;
    lower -= rounds_up(job, lower, remainder, window->unit << 1, header.negative, &easy);
    struct wide value = {lower, splat(0)};
    if (any_bit(upper))
        value = add_low(multiply_wide(join_halves(upper), window->upper_factor), lower);
    return easy & store_magnitude(job, row, value, header.negative);
}

KERNEL(void, column_decode)(struct job *restrict job)
{
    unsigned hidden = 4 - job->scale % 4;
    /* The reciprocal fits 32 bits, and is exact for all numbers of eight digits. */
    unsigned shift = 30 + 3 * hidden;
    const struct group_window window = {
        .top_weight = splat(6 - (uint64_t)(job->scale / 4)),
        .unit = splat(POWERS[hidden]),
        .reciprocal = splat(((uint64_t)1 << shift) / POWERS[hidden] + 1),
        .middle_factor = splat(POWERS[8 - hidden]),
        .upper_factor = splat(POWERS[16 - hidden]),
        .shift = shift,
    };
#ifdef KERNEL_ARM
    /* In one loop, the constants of both formats do not fit the registers. */
    if (!job->mode) {
        EACH_ROW(job, decode_step(job, row, &window, true));
        return;
    }
#endif
    EACH_ROW(job, decode_step(job, row, &window, !job->mode));
}
