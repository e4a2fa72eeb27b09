//! Reads a decimal number of usual form, sixteen bytes at a time.
//!
//! It takes blanks, a sign, digits with at most one point, and an exponent of up to four digits.
//! Any other text, whether it is valid or not, is left to the full grammar in `numeric`.

use super::divisor::WORD_DIGITS;
use super::signed::Signed;
use super::uint::{POWERS, Uint};

const WINDOW_BYTES: usize = 16;
/// A one in each byte.
const EACH: u128 = u128::MAX / 0xFF;

/// The value `coefficient / 10^scale`.
pub(crate) struct Parsed<const N: usize> {
    pub coefficient: Signed<N>,
    pub scale: i32,
}

/// The bytes that the server skips at both ends of a number.
#[inline(always)]
pub(crate) const fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// Moves both ends of `bytes[start..]` past any blanks.
#[inline(always)]
pub(crate) fn trimmed(mut bytes: &[u8], mut start: usize) -> (&[u8], usize) {
    while bytes.get(start).is_some_and(|&byte| is_blank(byte)) {
        start += 1;
    }
    while let [rest @ .., last] = bytes
        && is_blank(*last)
        && rest.len() > start
    {
        bytes = rest;
    }
    (bytes, start)
}

/// Reads `bytes[start..]`. The bytes before `start` do not matter, but they let a short text be
/// loaded without a branch on its length.
#[inline(always)]
pub(crate) fn parse<const N: usize>(mut bytes: &[u8], mut start: usize) -> Option<Parsed<N>> {
    if (*bytes.get(start)? <= b' ') | (*bytes.last()? <= b' ') {
        (bytes, start) = trimmed(bytes, start);
    }
    let sign = *bytes.get(start)?;
    start += usize::from((sign == b'-') | (sign == b'+'));
    let mut exponent = 0;
    // Of the bytes in a number, only a letter has this bit.
    let letter =
        match bytes.last_chunk().map(|last| u64::from_le_bytes(*last) & (EACH as u64 * 0x40)) {
            Some(0) => None,
            Some(letters) => Some(bytes.len() - 1 - letters.leading_zeros() as usize / 8),
            None => bytes.iter().rposition(|byte| byte & 0x40 != 0),
        };
    if let Some(at) = letter.filter(|&at| at >= start && bytes[at] | 0x20 == b'e') {
        (exponent, bytes) = (read_exponent(&bytes[at + 1..])?, &bytes[..at]);
    }

    // The first window takes the odd bytes, and the others are full.
    let len = bytes.len() - start;
    if !(1..=24 * N).contains(&len) {
        return None;
    }
    let mut end = start + (len - 1) % WINDOW_BYTES + 1;
    let (first, mut places) = read_window(window(bytes, start, end))?;
    let mut magnitude = Uint::from_u128(first.into());
    while let Some(next) = bytes[end..].first_chunk() {
        let (value, after_point) = read_window(u128::from_le_bytes(*next) ^ (EACH * 0x30))?;
        let digits = WINDOW_BYTES - usize::from(after_point.is_some());
        magnitude = magnitude.mul_add(POWERS[digits] as u64, value)?;
        places = match (places, after_point) {
            (Some(_), Some(_)) => return None,
            (Some(places), None) => Some(places + WINDOW_BYTES as i32),
            (None, places) => places,
        };
        end += WINDOW_BYTES;
    }
    let coefficient = Signed { magnitude, negative: sign == b'-' };
    let has_digit = len > usize::from(places.is_some());
    has_digit.then(|| Parsed { coefficient, scale: places.unwrap_or(0) - exponent })
}

/// As [`parse`], for a sign and at most 16 more bytes, without blanks or an exponent. `bytes` must
/// have at least 16 as well.
#[cfg(feature = "column")]
#[inline(always)]
pub(crate) fn parse_plain(bytes: &[u8], start: usize) -> Option<Parsed<2>> {
    let sign = *bytes.get(start)?;
    let len = bytes.len() - start - usize::from((sign == b'-') | (sign == b'+'));
    let last = bytes.last_chunk().filter(|_| (1..=WINDOW_BYTES).contains(&len))?;
    let (value, places) = read_window(last_of(last, len))?;
    let coefficient = Signed { magnitude: Uint([value, 0]), negative: sign == b'-' };
    let has_digit = len > usize::from(places.is_some());
    has_digit.then(|| Parsed { coefficient, scale: places.unwrap_or(0) })
}

/// A sign, a point, and the digits that always fit one word.
pub(crate) const FEW_BYTES: usize = WORD_DIGITS as usize + 2;

/// As [`parse`], for the digits of one word without blanks or an exponent. It is short enough to be
/// inlined, so that its result stays in registers.
#[inline(always)]
pub(crate) fn parse_few(text: &[u8]) -> Option<Parsed<2>> {
    let sign = *text.first()?;
    let text = &text[usize::from((sign == b'-') | (sign == b'+'))..];
    let (value, scale, digits) = match append_digits(0, text) {
        (whole, []) => (whole, 0, text.len()),
        (whole, [b'.', fraction @ ..]) => {
            let (value, []) = append_digits(whole, fraction) else { return None };
            (value, fraction.len() as i32, text.len() - 1)
        }
        _ => return None,
    };
    let coefficient = Signed { magnitude: Uint([value, 0]), negative: sign == b'-' };
    (1..=WORD_DIGITS as usize).contains(&digits).then_some(Parsed { coefficient, scale })
}

/// Returns the value, which wraps around, and the text after the digits.
#[inline(always)]
fn append_digits(mut value: u64, mut text: &[u8]) -> (u64, &[u8]) {
    const EACH_BYTE: u64 = EACH as u64;
    while let Some((eight, rest)) = text.split_first_chunk()
        && let digits = u64::from_le_bytes(*eight) ^ (EACH_BYTE * 0x30)
        && (digits | digits.wrapping_add(EACH_BYTE * 0x76)) & (EACH_BYTE * 0x80) == 0
    {
        (value, text) =
            (value.wrapping_mul(100_000_000).wrapping_add(join_eight_digits(digits).into()), rest);
    }
    while let [digit @ b'0'..=b'9', rest @ ..] = text {
        (value, text) = (value.wrapping_mul(10).wrapping_add((digit - b'0').into()), rest);
    }
    (value, text)
}

#[inline(always)]
fn read_exponent(text: &[u8]) -> Option<i32> {
    let sign = *text.first()?;
    let digits = &text[usize::from((sign == b'-') | (sign == b'+'))..];
    let append =
        |value, byte: &u8| byte.is_ascii_digit().then(|| 10 * value + i32::from(byte & 15));
    let magnitude =
        digits.iter().try_fold(0, append).filter(|_| (1..=4).contains(&digits.len()))?;
    Some(if sign == b'-' { -magnitude } else { magnitude })
}

/// From 1 to 16 bytes, with the last in the top byte. A digit has become its value, and the bytes
/// before the first are zero.
#[inline(always)]
fn window(bytes: &[u8], start: usize, end: usize) -> u128 {
    let (text, unused) = (&bytes[start..end], 8 * (WINDOW_BYTES - (end - start)));
    if let Some(last) = bytes[..end].last_chunk() {
        return last_of(last, end - start);
    }
    // Two loads that overlap cover any length between their size and twice that.
    let len = text.len();
    let loaded = if let Some(first) = bytes[start..].first_chunk() {
        u128::from_le_bytes(*first)
    } else if let Some((first, last)) = text.first_chunk().zip(text.last_chunk()) {
        let rest = u64::from_le_bytes(*last) >> 8 >> (8 * (15 - len));
        u128::from(u64::from_le_bytes(*first)) | u128::from(rest) << 64
    } else if let Some((first, last)) = text.first_chunk().zip(text.last_chunk()) {
        let [first, last] = [first, last].map(|four| u64::from(u32::from_le_bytes(*four)));
        (first | last << (8 * (len - 4))).into()
    } else {
        let byte = |at: usize| u32::from(text[at]) << (8 * at);
        (byte(0) | byte(len / 2) | byte(len - 1)).into()
    };
    (loaded ^ (EACH * 0x30)) << unused
}

/// As [`window`], of the last `len` of these bytes.
#[inline(always)]
fn last_of(bytes: &[u8; WINDOW_BYTES], len: usize) -> u128 {
    (u128::from_le_bytes(*bytes) ^ (EACH * 0x30)) & last_bytes(len)
}

/// A mask for the last `count` bytes of a window. A load costs less than a shift of two words.
#[inline(always)]
fn last_bytes(count: usize) -> u128 {
    static ZEROS_THEN_ONES: [[u8; WINDOW_BYTES]; 2] = [[0; _], [0xFF; _]];
    u128::from_le_bytes(*ZEROS_THEN_ONES.as_flattened()[count..].first_chunk().expect("it fits"))
}

/// The value of the digits, and the number of them after the point if there is one.
#[inline(always)]
fn read_window(mut digits: u128) -> Option<(u64, Option<i32>)> {
    // The top bit of each byte that is not a digit. A carry comes only from such a byte.
    let others = (digits | digits.wrapping_add(EACH * 0x76)) & (EACH * 0x80);
    let mut places = None;
    if others != 0 {
        let point = others.trailing_zeros() as usize / 8;
        let (after, moved) = (last_bytes(15 - point), digits << 8);
        if others & after != 0 || digits.to_le_bytes()[point] != b'.' ^ b'0' {
            return None;
        }
        digits = moved ^ (moved ^ digits) & after;
        places = Some(15 - point as i32);
    }
    let (upper, lower) =
        (join_eight_digits(digits as u64), join_eight_digits((digits >> 64) as u64));
    Some((u64::from(upper) * 100_000_000 + u64::from(lower), places))
}

/// The value of eight digits, the first of which is in the lowest byte. Neighbours are joined into
/// pairs, then into fours, and then into one number.
#[inline(always)]
pub(crate) const fn join_eight_digits(digits: u64) -> u32 {
    let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00FF_00FF_00FF_00FF;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_FFFF_0000_FFFF;
    (fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32
}
