//! Text in, by the grammar of PostgreSQL 18.

use std::str::FromStr;

use super::radix;
use crate::numeric::scratch::with_zeros;
use crate::numeric::small::{Small, WORD_DIGITS, power_of_ten};
use crate::numeric::value::Decoded;
use crate::numeric::view::{View, ViewBuffer};
use crate::numeric::{Error, Numeric};

/// The server gives up on an exponent beyond this, even after a zero.
const MAX_EXPONENT: i64 = i32::MAX as i64 / 2;

/// Reads what the server reads: `-12.50`, `.5`, `1e-3`, `1_000`, `0x1F`, `0o17`, `0b11`, `NaN`,
/// `inf` and `-Infinity`, in any case and with blanks around.
///
/// It fails with [`Error::InvalidText`] or [`Error::Overflow`]. Text may have any length: what is
/// beyond the format's limits is refused after one pass, and before any allocation.
impl FromStr for Numeric {
    type Err = Error;

    #[inline]
    fn from_str(text: &str) -> Result<Self, Error> {
        match parse_short(text.as_bytes()) {
            Some(small) => Ok(Self::from_small(small)),
            None => with_decoded(text.as_bytes(), Self::from_decoded),
        }
    }
}

/// The usual case: a minus, a point, and digits that fit one word.
#[inline]
fn parse_short(text: &[u8]) -> Option<Small> {
    let negative = text.first() == Some(&b'-');
    let text = &text[usize::from(negative)..];
    if text.len() > WORD_DIGITS + 1 {
        return None;
    }
    let (integer, rest) = append_digits(0, text);
    let (coefficient, scale, digits) = match rest {
        [] => (integer, 0, text.len()),
        [b'.', fraction @ ..] => match append_digits(integer, fraction) {
            (coefficient, []) => (coefficient, fraction.len() as i32, text.len() - 1),
            _ => return None,
        },
        _ => return None,
    };
    let small = Small { coefficient: coefficient.into(), scale, negative };
    (1..=WORD_DIGITS).contains(&digits).then_some(small)
}

/// Wraps on overflow. Returns the text from the first byte that is no digit.
#[inline(always)]
fn append_digits(mut value: u64, mut text: &[u8]) -> (u64, &[u8]) {
    while let Some((chunk, rest)) = text.split_first_chunk()
        && let Some(limb) = eight_digits(*chunk)
    {
        (value, text) = (value.wrapping_mul(100_000_000).wrapping_add(limb.into()), rest);
    }
    while let [digit @ b'0'..=b'9', rest @ ..] = text {
        (value, text) = (value.wrapping_mul(10).wrapping_add((digit - b'0').into()), rest);
    }
    (value, text)
}

/// Joins neighbours within one word: digits to pairs, to fours, to the limb.
#[inline(always)]
pub(crate) fn eight_digits(text: [u8; 8]) -> Option<u32> {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let digits = u64::from_le_bytes(text) ^ (EACH * b'0' as u64);
    if (digits | digits.wrapping_add(EACH * 6)) & (EACH * 0xF0) != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_FFFF_0000_FFFF;
    Some((fours as u32) * 10_000 + (fours >> 32) as u32)
}

/// Reads any text that the server does, and calls `work`.
pub(crate) fn with_decoded<R>(
    text: &[u8],
    work: impl FnOnce(Decoded<'_>) -> R,
) -> Result<R, Error> {
    let is_blank = |byte: &&u8| matches!(byte, b' ' | b'\t'..=b'\r');
    let text = &text[text.iter().take_while(is_blank).count()..];
    let text = &text[..text.len() - text.iter().rev().take_while(is_blank).count()];
    let (negative, unsigned) = split_sign(text);
    let magnitude = match unsigned {
        [b'0', b'x' | b'X', digits @ ..] => radix::parse(digits, 4),
        [b'0', b'o' | b'O', digits @ ..] => radix::parse(digits, 3),
        [b'0', b'b' | b'B', digits @ ..] => radix::parse(digits, 1),
        [b'0'..=b'9' | b'.', ..] => return parse_decimal(unsigned, negative, work),
        _ if text.eq_ignore_ascii_case(b"nan") => Ok(Numeric::NAN),
        _ if unsigned.eq_ignore_ascii_case(b"inf") => Ok(Numeric::INFINITY),
        _ if unsigned.eq_ignore_ascii_case(b"infinity") => Ok(Numeric::INFINITY),
        _ => Err(Error::InvalidText),
    };
    Ok(work(magnitude?.with_sign(negative).view(&mut ViewBuffer::default())))
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'+' | b'-'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

/// Digits with single underscores between them.
#[derive(Clone, Copy, Default)]
struct Run<'a> {
    text: &'a [u8],
    digits: i64,
}

impl<'a> Run<'a> {
    /// The longest run at the start of `text`, and what follows it.
    fn split(text: &'a [u8]) -> (Self, &'a [u8]) {
        let (mut rest, mut underscores) = (append_digits(0, text).1, 0);
        while rest.len() < text.len()
            && let [b'_', b'0'..=b'9', ..] = rest
        {
            (rest, underscores) = (append_digits(0, &rest[1..]).1, underscores + 1);
        }
        let len = text.len() - rest.len();
        (Self { text: &text[..len], digits: len as i64 - underscores }, rest)
    }

    fn values(self) -> impl Iterator<Item = u32> {
        self.text.iter().filter(|&&byte| byte != b'_').map(|byte| u32::from(byte - b'0'))
    }

    fn without_leading_zeros(self) -> Self {
        let skipped = self.text.iter().take_while(|byte| matches!(byte, b'0' | b'_')).count();
        let (zeros, text) = self.text.split_at(skipped);
        let zeros = zeros.iter().filter(|&&byte| byte == b'0').count();
        Self { text, digits: self.digits - zeros as i64 }
    }

    /// Adds the digits to zeroed limbs, with the last of them `offset` digits from the low end.
    fn write(self, limbs: &mut [u32], offset: usize) {
        let (mut text, mut end) = (self.text, offset + self.digits as usize);
        while let Some((&byte, rest)) = text.split_first() {
            if end % 8 == 0
                && let Some((chunk, rest)) = text.split_first_chunk()
                && let Some(limb) = eight_digits(*chunk)
            {
                (text, end) = (rest, end - 8);
                limbs[end / 8] = limb;
                continue;
            }
            text = rest;
            if byte != b'_' {
                end -= 1;
                limbs[end / 8] += u32::from(byte - b'0') * power_of_ten(end as i32 % 8);
            }
        }
    }
}

fn parse_decimal<R>(
    text: &[u8],
    negative: bool,
    work: impl FnOnce(Decoded<'_>) -> R,
) -> Result<R, Error> {
    let (integer, rest) = Run::split(text);
    let (fraction, rest) = rest.strip_prefix(b".").map_or((Run::default(), rest), Run::split);
    if integer.digits + fraction.digits == 0 {
        return Err(Error::InvalidText);
    }
    let exponent = match rest {
        [] => 0,
        [b'e' | b'E', exponent @ ..] => parse_exponent(exponent)?,
        _ => return Err(Error::InvalidText),
    };

    // The power of ten that the last digit counts.
    let last = exponent - fraction.digits;
    let integer = integer.without_leading_zeros();
    let fraction = if integer.digits == 0 { fraction.without_leading_zeros() } else { fraction };
    let digits = integer.digits + fraction.digits;
    let too_large = digits > 0 && digits + last > Numeric::MAX_INTEGER_DIGITS.into();
    if too_large || -last > Numeric::MAX_SCALE.into() {
        return Err(Error::Overflow);
    }
    let (last, offset) = (last as i32, last.rem_euclid(8) as usize);
    Ok(with_zeros((offset + digits as usize).div_ceil(8), |limbs| {
        integer.write(limbs, offset + fraction.digits as usize);
        fraction.write(limbs, offset);
        work(Ok(View::new(limbs, last.div_euclid(8), (-last).max(0), negative)))
    }))
}

/// As in the server, an exponent that overflows is reported before any junk after it.
fn parse_exponent(text: &[u8]) -> Result<i64, Error> {
    let (negative, unsigned) = split_sign(text);
    let (run, rest) = Run::split(unsigned);
    let magnitude = run.values().try_fold(0, |value, digit| {
        Some(value * 10 + i64::from(digit)).filter(|&value| value <= MAX_EXPONENT)
    });
    match magnitude {
        None => Err(Error::Overflow),
        Some(_) if run.digits == 0 || !rest.is_empty() => Err(Error::InvalidText),
        Some(magnitude) => Ok(if negative { -magnitude } else { magnitude }),
    }
}
