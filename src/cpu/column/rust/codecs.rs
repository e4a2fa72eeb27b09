//! Text and PostgreSQL's binary formats, for values in their usual shape.

use std::convert::identity;

use super::rows::map_fields;
use crate::cpu::column::job::{Encoding, Job};
use crate::cpu::column::values::WORD_ROWS;
use crate::words::parse::{self, Parsed};
use crate::words::print::Digits;
use crate::words::{POWERS, Rounding, Signed, Uint};

const GROUP_BASE: u16 = 10_000;
const MAX_GROUPS: usize = 8;
const NEGATIVE: u16 = 0x4000;
/// After this many texts that are not short and plain, a block no longer tries that reading first.
const MAX_OTHER_TEXTS: u32 = 4;

dispatched! {
    pub(super) fn parse(job: &mut Job<'_>, scale: u32) {
        let (rounding, all) = (job.rounding, job.bytes);
        let at_scale = identity(#[inline(always)] |Parsed { coefficient, scale: own }| {
            rescaled(coefficient, scale as i32 - own, rounding)
        });
        let mut others = 0;
        map_fields(job, #[inline(always)] |field| {
            let text = all.get(..field.end)?;
            if others < MAX_OTHER_TEXTS {
                match parse::parse_plain(text, field.start) {
                    Some(parsed) => return at_scale(parsed),
                    None => others += u32::from(field.end >= 16),
                }
            }
            at_scale(parse::parse(text, field.start)?)
        });
    }

    pub(super) fn from_wire(job: &mut Job<'_>, scale: u32) {
        let (rounding, all) = (job.rounding, job.bytes);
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
            rescaled(Signed { magnitude, negative: sign == NEGATIVE }, exponent + scale as i32, rounding)
        });
    }

    /// Only the short header, which the server uses for every value that could be easy.
    pub(super) fn from_disk(job: &mut Job<'_>, scale: u32) {
        let (rounding, all) = (job.rounding, job.bytes);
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
            let negative = header & 0x2000 != 0;
            rescaled(Signed { magnitude, negative }, exponent + scale as i32, rounding)
        });
    }

    pub(super) fn print(job: &mut Encoding<'_>) {
        let scale = job.scale as usize;
        encode_each(job, #[inline(always)] |value, out| {
            match Digits::of_word(value.unsigned_abs(), value < 0, scale) {
                Some(digits) => digits.append_to(out),
                None => {
                    let value = Signed { magnitude: Uint([value.unsigned_abs(), 0]), negative: value < 0 };
                    Digits::of(value, scale).expect("a kernel's scale is small").append_to(out);
                }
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

/// The groups as an integer, and the power of ten that it counts. `None` unless the last group
/// is not zero, and has no digit beyond the value's own places.
#[inline(always)]
fn read_groups(
    groups: &[[u8; 2]],
    read: impl Fn([u8; 2]) -> u16,
    weight: i16,
    places: u16,
) -> Option<(Uint<2>, i32)> {
    let [head @ .., last] = groups else { return Some((Uint::ZERO, 0)) };
    let last = read(*last);
    let exponent = 4 * (i32::from(weight) + 1 - groups.len() as i32);
    let hidden = (-exponent - i32::from(places)).max(0);
    let (unit, rest) = *[(1, 10_000), (10, 1000), (100, 100), (1000, 10)].get(hidden as usize)?;
    if groups.len() > MAX_GROUPS || !(1..GROUP_BASE).contains(&last) || !last.is_multiple_of(unit) {
        return None;
    }
    let head = head.iter().map(|group| read(*group)).try_fold(0, |value, group| {
        (group < GROUP_BASE).then(|| value * u128::from(GROUP_BASE) + u128::from(group))
    });
    Some((Uint::from_u128(head? * rest + u128::from(last / unit)), exponent + hidden))
}

#[inline(always)]
fn rescaled(value: Signed<2>, zeros: i32, rounding: Rounding) -> Option<Signed<2>> {
    if zeros == 0 { Some(value) } else { value.rescaled(zeros, rounding).ok() }
}

/// `magnitude * 10^zeros` in groups of four digits, the lowest first, for under four zeros.
#[inline(always)]
fn groups_of(mut magnitude: u64, zeros: u32) -> [u16; 6] {
    let mut carry = 0;
    std::array::from_fn(|_| {
        let base = u64::from(GROUP_BASE);
        let shifted = magnitude % base * POWERS[zeros as usize] as u64 + carry;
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
