//! Text and PostgreSQL's binary formats, for values in their usual shape.

use super::rows::{POWERS, div_rem, map_fields, rounded, signed};
use crate::cpu::column::job::{Direction, Encoding, Job};
use crate::cpu::column::values::WORD_ROWS;

const GROUP_BASE: u16 = 10_000;
const MAX_GROUPS: usize = 8;
const NEGATIVE: u16 = 0x4000;

dispatched! {
    pub(super) fn parse(job: &mut Job<'_>, scale: u32) {
        let (direction, all) = (job.direction, job.bytes);
        map_fields(job, #[inline(always)] |field| {
            let text = all.get(field.clone())?;
            let sign = *text.first()?;
            let text = &text[usize::from((sign == b'-') | (sign == b'+'))..];
            let (magnitude, places) = match all[..field.end].last_chunk() {
                Some(window) if (1..=16).contains(&text.len()) => read_short(window, text.len())?,
                _ => read_digits(text)?,
            };
            shifted(magnitude, scale as i32 - places as i32, sign == b'-', direction)
        });
    }

    pub(super) fn from_wire(job: &mut Job<'_>, scale: u32) {
        let (direction, all) = (job.direction, job.bytes);
        map_fields(job, |field| {
            let bytes = all.get(field)?;
            let ([count, weight, sign, places, groups @ ..], []) = bytes.as_chunks() else {
                return None;
            };
            let [count, weight, sign, places] =
                [count, weight, sign, places].map(|field| u16::from_be_bytes(*field));
            if usize::from(count) != groups.len() || sign & !NEGATIVE != 0 || places >> 14 != 0 {
                return None;
            }
            let (magnitude, exponent) =
                read_groups(groups, u16::from_be_bytes, weight as i16, places)?;
            shifted(magnitude, exponent + scale as i32, sign == NEGATIVE, direction)
        });
    }

    /// Only the short header, which the server uses for every value that could be easy.
    pub(super) fn from_disk(job: &mut Job<'_>, scale: u32) {
        let (direction, all) = (job.direction, job.bytes);
        map_fields(job, |field| {
            let bytes = all.get(field)?;
            let ([header, groups @ ..], []) = bytes.as_chunks() else { return None };
            let header = u16::from_ne_bytes(*header);
            // Zero has no sign and no weight, and no other value starts with a zero group.
            let canonical = groups.first().map_or(header & 0x207F == 0, |first| *first != [0; 2]);
            if header >> 14 != 2 || !canonical {
                return None;
            }
            let (weight, places) = ((header as i16) << 9 >> 9, header >> 7 & 0x3F);
            let (magnitude, exponent) = read_groups(groups, u16::from_ne_bytes, weight, places)?;
            shifted(magnitude, exponent + scale as i32, header & 0x2000 != 0, direction)
        });
    }

    pub(super) fn print(job: &mut Encoding<'_>) {
        const END: usize = 40;
        let scale = job.scale as usize;
        encode_each(job, |value, out| {
            let mut digits = [b'0'; END];
            let groups = groups_of(value.unsigned_abs(), 0);
            for (text, group) in digits.as_chunks_mut().0.iter_mut().rev().zip(groups) {
                *text = [1000, 100, 10, 1].map(|unit| b'0' + (group / unit % 10) as u8);
            }
            let count = value.unsigned_abs().checked_ilog10().unwrap_or(0) as usize + 1;
            let start = END - count.max(scale + 1);
            digits[start - 1] = b'-';
            out.extend_from_slice(&digits[start - usize::from(value < 0)..END - scale]);
            if scale > 0 {
                out.push(b'.');
                out.extend_from_slice(&digits[END - scale..]);
            }
        });
    }

    pub(super) fn to_wire(job: &mut Encoding<'_>) {
        let (scale, fraction_groups) = (job.scale, job.scale.div_ceil(4));
        encode_each(job, |value, out| {
            let groups = groups_of(value.unsigned_abs(), 4 * fraction_groups - scale);
            let end = groups.iter().rposition(|&group| group != 0).map_or(0, |top| top + 1);
            let used = &groups[groups.iter().position(|&group| group != 0).unwrap_or(0)..end];
            let weight = if value == 0 { 0 } else { end as i32 - 1 - fraction_groups as i32 };
            let sign = if value < 0 { NEGATIVE } else { 0 };
            let header = [used.len() as u16, weight as u16, sign, scale as u16];
            for field in header.iter().chain(used.iter().rev()) {
                out.extend_from_slice(&field.to_be_bytes());
            }
        });
    }
}

/// Digits with at most one point, as an integer and the number of places after the point.
#[inline(always)]
fn read_digits(text: &[u8]) -> Option<(u128, usize)> {
    if text.len() > 38 {
        return None;
    }
    let (mut magnitude, mut point, mut index) = (0, None, 0);
    // A word holds 19 digits.
    for chunk in text.chunks(19) {
        let (mut word, mut digits) = (0, chunk.len());
        for &byte in chunk {
            index += 1;
            match byte {
                b'0'..=b'9' => word = word * 10 + u64::from(byte - b'0'),
                b'.' if point.is_none() => (point, digits) = (Some(index), digits - 1),
                _ => return None,
            }
        }
        magnitude = magnitude * u128::from(POWERS[digits]) + u128::from(word);
    }
    let places = point.map_or(0, |point| text.len() - point);
    (text.len() > usize::from(point.is_some())).then_some((magnitude, places))
}

/// As [`read_digits`], of the last bytes of a window. No branch depends on the length.
#[inline(always)]
fn read_short(window: &[u8; 16], length: usize) -> Option<(u128, usize)> {
    const EACH: u128 = u128::MAX / 0xFF;
    let values = (u128::from_le_bytes(*window) ^ (EACH * 0x30)) & u128::MAX << (128 - 8 * length);
    // The top bit of each byte that is no digit. A carry comes only from such a byte.
    let others = (values | values.wrapping_add(EACH * 0x76)) & (EACH * 0x80);
    let (mut digits, mut places) = (values, 0);
    if others != 0 {
        let point = others.trailing_zeros() as usize / 8;
        if others & (others - 1) != 0 || window[point] != b'.' || length == 1 {
            return None;
        }
        let (before, after) = ((others >> 7) - 1, !(others | (others - 1)));
        (digits, places) = ((values & before) << 8 | values & after, 15 - point);
    }
    let [upper, lower] = [digits as u64, (digits >> 64) as u64].map(|eight| {
        let pairs = (eight * 10 + (eight >> 8)) & 0x00FF_00FF_00FF_00FF;
        let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_FFFF_0000_FFFF;
        (fours & 0xFFFF) * 10_000 + (fours >> 32)
    });
    Some(((upper * 100_000_000 + lower).into(), places))
}

/// The groups as an integer, and the power of ten that it counts. `None` unless the last group
/// is not zero, and has no digit beyond the value's own places.
#[inline(always)]
fn read_groups(
    groups: &[[u8; 2]],
    read: impl Fn([u8; 2]) -> u16,
    weight: i16,
    places: u16,
) -> Option<(u128, i32)> {
    let Some(last) = groups.last().map(|last| read(*last)) else { return Some((0, 0)) };
    let exponent = 4 * (i32::from(weight) + 1 - groups.len() as i32);
    let hidden = (-exponent - i32::from(places)).max(0) as usize;
    if groups.len() > MAX_GROUPS || last == 0 || last % *[1, 10, 100, 1000].get(hidden)? != 0 {
        return None;
    }
    let magnitude = groups.iter().map(|group| read(*group)).try_fold(0, |value, group| {
        (group < GROUP_BASE).then(|| value * u128::from(GROUP_BASE) + u128::from(group))
    });
    Some((magnitude?, exponent))
}

/// `magnitude * 10^zeros`, rounded.
#[inline(always)]
fn shifted(magnitude: u128, zeros: i32, negative: bool, direction: Direction) -> Option<i128> {
    if zeros == 0 {
        return Some(signed(magnitude, negative));
    }
    let power = *POWERS.get(zeros.unsigned_abs() as usize)?;
    if zeros < 0 {
        return rounded(div_rem(magnitude, power.into()), power.into(), negative, direction);
    }
    let product = magnitude.checked_mul(power.into()).filter(|product| product >> 127 == 0)?;
    Some(signed(product, negative))
}

/// `magnitude * 10^zeros` in groups of four digits, the lowest first, for under four zeros.
#[inline(always)]
fn groups_of(mut magnitude: u64, zeros: u32) -> [u16; 6] {
    let mut carry = 0;
    std::array::from_fn(|_| {
        let base = u64::from(GROUP_BASE);
        let shifted = magnitude % base * POWERS[zeros as usize] + carry;
        (magnitude, carry) = (magnitude / base, shifted / base);
        (shifted % base) as u16
    })
}

#[inline(always)]
fn encode_each(job: &mut Encoding<'_>, append: impl Fn(i64, &mut Vec<u8>)) {
    for (index, row) in job.rows.clone().enumerate() {
        if job.valid[row / WORD_ROWS] >> (row % WORD_ROWS) & 1 == 1 {
            append(job.values[row], job.bytes);
        }
        job.ends.set(index, (job.bytes.len() as i64).into());
    }
}
