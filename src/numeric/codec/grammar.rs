//! The text that PostgreSQL 18 takes for a number.
//!
//! This finds the parts of the text in one pass, and allocates nothing. Literals are read by the
//! same code at compile time, so it is all `const fn`, with loops in place of iterators.

use crate::numeric::value::Special;
use crate::numeric::{Error, Numeric};
use crate::words::POWERS;
use crate::words::parse::join_eight_digits;

/// The server gives up on an exponent beyond this, even after a zero.
const MAX_EXPONENT: i64 = i32::MAX as i64 / 2;
/// 2 to this power is the first beyond the format.
const OVERFLOW_BITS: usize = 435_412;
/// A one in each byte of a word.
const EACH: u64 = 0x0101_0101_0101_0101;

#[derive(Clone, Copy)]
pub(in crate::numeric) enum Text<'a> {
    Decimal(Decimal<'a>),
    Radix(Radix<'a>),
    Special(Special),
}

impl<'a> Text<'a> {
    #[inline(always)]
    pub const fn read(mut text: &'a [u8]) -> Result<Self, Error> {
        while let [b' ' | b'\t'..=b'\r', rest @ ..] | [rest @ .., b' ' | b'\t'..=b'\r'] = text {
            text = rest;
        }
        let (negative, unsigned) = split_sign(text);
        match unsigned {
            [b'0', b'x' | b'X', digits @ ..] => Radix::read(digits, 4, negative),
            [b'0', b'o' | b'O', digits @ ..] => Radix::read(digits, 3, negative),
            [b'0', b'b' | b'B', digits @ ..] => Radix::read(digits, 1, negative),
            [b'0'..=b'9' | b'.', ..] => Decimal::read(unsigned, negative),
            _ if text.eq_ignore_ascii_case(b"nan") => Ok(Self::Special(Special::NaN)),
            _ if unsigned.eq_ignore_ascii_case(b"inf")
                || unsigned.eq_ignore_ascii_case(b"infinity") =>
            {
                let infinity = if negative { Special::NegativeInfinity } else { Special::Infinity };
                Ok(Self::Special(infinity))
            }
            _ => Err(Error::InvalidText),
        }
    }
}

const fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'+' | b'-'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

/// The significant digits before and after the point as it was written.
#[derive(Clone, Copy)]
pub(in crate::numeric) struct Decimal<'a> {
    integer: Run<'a>,
    fraction: Run<'a>,
    /// The power of ten that the last digit counts.
    last: i64,
    pub negative: bool,
}

impl<'a> Decimal<'a> {
    #[inline(always)]
    const fn read(text: &'a [u8], negative: bool) -> Result<Text<'a>, Error> {
        let (integer, rest) = Run::split(text);
        let (fraction, rest) = match rest {
            [b'.', rest @ ..] => Run::split(rest),
            _ => (Run { text: &[], digits: 0 }, rest),
        };
        if integer.digits + fraction.digits == 0 {
            return Err(Error::InvalidText);
        }
        let exponent = match rest {
            [] => 0,
            [b'e' | b'E', exponent @ ..] => match read_exponent(exponent) {
                Ok(exponent) => exponent,
                Err(error) => return Err(error),
            },
            _ => return Err(Error::InvalidText),
        };
        let last = exponent - fraction.digits;
        let integer = integer.without_leading_zeros();
        let fraction =
            if integer.digits == 0 { fraction.without_leading_zeros() } else { fraction };
        Ok(Text::Decimal(Self { integer, fraction, last, negative }))
    }

    /// Without the digits beyond `places`.
    pub fn truncated(self, places: i32) -> Self {
        let last = self.last.max(-i64::from(places));
        let kept = self.digits() - (last - self.last);
        let fraction = self.fraction.first(kept - self.integer.digits);
        Self { integer: self.integer.first(kept), fraction, last, ..self }
    }

    #[inline]
    const fn digits(&self) -> i64 {
        self.integer.digits + self.fraction.digits
    }

    /// Whether it is beyond the format's limits. The methods below are for one that is not.
    #[inline]
    pub const fn overflows(&self) -> bool {
        self.digits() > 0 && self.digits() + self.last > Numeric::MAX_INTEGER_DIGITS as i64
            || -self.last > Numeric::MAX_SCALE as i64
    }

    #[inline]
    pub const fn scale(&self) -> i32 {
        if self.last < 0 { -self.last as i32 } else { 0 }
    }

    #[inline]
    pub const fn limb_exponent(&self) -> i32 {
        self.last.div_euclid(8) as i32
    }

    #[inline]
    pub const fn limb_count(&self) -> usize {
        ((self.last.rem_euclid(8) + self.digits()) as usize).div_ceil(8)
    }

    /// Fills zeroed limbs.
    #[inline(always)]
    pub const fn write(&self, limbs: &mut [u32]) {
        let offset = self.last.rem_euclid(8) as usize;
        self.integer.write(limbs, offset + self.fraction.digits as usize);
        self.fraction.write(limbs, offset);
    }
}

/// As in the server, an exponent that overflows is reported before any junk after it.
const fn read_exponent(text: &[u8]) -> Result<i64, Error> {
    let (negative, unsigned) = split_sign(text);
    let (run, junk) = Run::split(unsigned);
    let (mut digits, mut magnitude) = (run.text, 0);
    while let [byte, rest @ ..] = digits {
        if *byte != b'_' {
            magnitude = magnitude * 10 + (*byte - b'0') as i64;
        }
        if magnitude > MAX_EXPONENT {
            return Err(Error::Overflow);
        }
        digits = rest;
    }
    if run.digits == 0 || !junk.is_empty() {
        return Err(Error::InvalidText);
    }
    Ok(if negative { -magnitude } else { magnitude })
}

/// Digits with single underscores between them.
#[derive(Clone, Copy)]
struct Run<'a> {
    text: &'a [u8],
    digits: i64,
}

impl<'a> Run<'a> {
    /// The longest run at the start of `text`, and what follows it.
    #[inline(always)]
    const fn split(text: &'a [u8]) -> (Self, &'a [u8]) {
        let (mut rest, mut underscores) = (skip_digits(text), 0);
        while rest.len() < text.len()
            && let [b'_', tail @ ..] = rest
            && let [b'0'..=b'9', ..] = tail
        {
            (rest, underscores) = (skip_digits(tail), underscores + 1);
        }
        let len = text.len() - rest.len();
        (Self { text: text.split_at(len).0, digits: len as i64 - underscores }, rest)
    }

    #[inline]
    const fn without_leading_zeros(mut self) -> Self {
        while let [byte @ (b'0' | b'_'), text @ ..] = self.text {
            self = Self { text, digits: self.digits - (*byte == b'0') as i64 };
        }
        self
    }

    /// At most this many digits.
    fn first(self, digits: i64) -> Self {
        let digits = digits.clamp(0, self.digits);
        let mut positions = (0..self.text.len()).filter(|&at| self.text[at] != b'_');
        let len = positions.nth(digits as usize).unwrap_or(self.text.len());
        Self { text: &self.text[..len], digits }
    }

    /// Adds the digits to zeroed limbs, with the last of them `offset` digits from the low end.
    #[inline(always)]
    const fn write(self, limbs: &mut [u32], offset: usize) {
        let (mut text, mut end) = (self.text, offset + self.digits as usize);
        let has_underscores = text.len() > self.digits as usize;
        loop {
            if end % 8 == 0 {
                while let Some((chunk, rest)) = text.split_first_chunk()
                    && (!has_underscores || are_digits(*chunk))
                {
                    (text, end) = (rest, end - 8);
                    limbs[end / 8] = join_eight_digits(u64::from_le_bytes(*chunk) & (EACH * 0x0F));
                }
            }
            let [byte, rest @ ..] = text else { return };
            text = rest;
            if *byte != b'_' {
                end -= 1;
                limbs[end / 8] += (*byte - b'0') as u32 * POWERS[end % 8] as u32;
            }
        }
    }
}

/// The text from the first byte that is not a digit.
#[inline(always)]
const fn skip_digits(mut text: &[u8]) -> &[u8] {
    while let Some((chunk, rest)) = text.split_first_chunk()
        && are_digits(*chunk)
    {
        text = rest;
    }
    while let [b'0'..=b'9', rest @ ..] = text {
        text = rest;
    }
    text
}

#[inline(always)]
const fn are_digits(text: [u8; 8]) -> bool {
    let digits = u64::from_le_bytes(text) ^ (EACH * b'0' as u64);
    (digits | digits.wrapping_add(EACH * 6)) & (EACH * 0xF0) == 0
}

/// A hexadecimal, octal or binary integer.
#[derive(Clone, Copy)]
pub(in crate::numeric) struct Radix<'a> {
    /// Digits, each of which may have one underscore before it.
    pub text: &'a [u8],
    pub digit_bits: usize,
    /// The digits from the first that is not zero.
    pub significant: usize,
    pub negative: bool,
    /// Whether anything follows. The server reports overflow before it, and only the conversion
    /// can tell that of a number within a digit of the limit.
    pub junk: bool,
}

impl<'a> Radix<'a> {
    const fn read(text: &'a [u8], digit_bits: usize, negative: bool) -> Result<Text<'a>, Error> {
        let (mut rest, mut significant) = (text, 0_usize);
        while let [b'_', digit, tail @ ..] | [digit, tail @ ..] = rest
            && let Some(value) = (*digit as char).to_digit(1 << digit_bits)
        {
            significant += (significant > 0 || value > 0) as usize;
            if significant.saturating_sub(1) * digit_bits >= OVERFLOW_BITS {
                return Err(Error::Overflow);
            }
            rest = tail;
        }
        let (text, junk) = (text.split_at(text.len() - rest.len()).0, !rest.is_empty());
        if text.is_empty() {
            return Err(Error::InvalidText);
        }
        Ok(Text::Radix(Self { text, digit_bits, significant, negative, junk }))
    }

    /// `None` for an underscore.
    pub const fn digit(&self, byte: u8) -> Option<u32> {
        (byte as char).to_digit(1 << self.digit_bits)
    }
}
