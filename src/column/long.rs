//! A quicker way for the usual hard rows of 256 bits: sums and products that need no rounding, and
//! plain text. Like a kernel, it may leave any row to the exact way.

use super::exact::Signed;
use super::wide::Wide;
use super::I256;
use crate::cpu::column::{Block, Values, ValuesMut, WORD_ROWS};
use crate::numeric::internals::parse::eight_digits;
use crate::numeric::{Error, Rounding};

/// A block's values of 256 bits, or a constant of any width.
struct Reader<'a> {
    values: &'a [[[u8; 16]; 2]],
    /// Takes every row of a constant to the first.
    mask: usize,
}

impl<'a> Reader<'a> {
    #[inline(always)]
    fn new(values: Values<'a>, constant: &'a mut [[[u8; 16]; 2]; 1]) -> Option<Self> {
        if values.is_constant() {
            let I256 { low, high } = values.get(0);
            *constant = [[low.to_ne_bytes(), high.to_ne_bytes()]];
            return Some(Self { values: constant, mask: 0 });
        }
        Some(Self { values: values.of_256_bits()?, mask: usize::MAX })
    }

    #[inline(always)]
    fn get(&self, row: usize) -> I256 {
        let [low, high] = self.values[row & self.mask];
        I256 { low: u128::from_ne_bytes(low), high: i128::from_ne_bytes(high) }
    }
}

/// Writes `result` for each hard row that has one well within `greatest`, which is then not hard.
#[inline(always)]
pub(super) fn retry(
    block: &mut Block,
    [a, b]: [Values<'_>; 2],
    (mut out, greatest): (ValuesMut<'_>, I256),
    result: impl Fn(I256, I256) -> Option<I256>,
) {
    let (mut left, mut right) = Default::default();
    let (Some(a), Some(b), 32) = (Reader::new(a, &mut left), Reader::new(b, &mut right), out.width())
    else {
        return;
    };
    let limit = (greatest.high >> 64) as i64;
    for (first, hard) in (0..).step_by(WORD_ROWS).zip(&mut block.hard) {
        let mut untried = std::mem::take(hard);
        while untried != 0 {
            let index = untried.trailing_zeros() as usize;
            match result(a.get(first + index), b.get(first + index)) {
                Some(value) if is_within(value, limit, greatest) => out.set_256(first + index, value),
                _ => *hard |= 1 << index,
            }
            untried &= untried - 1;
        }
    }
}

#[inline(always)]
fn is_within(value: I256, top_limit: i64, greatest: I256) -> bool {
    #[cold]
    fn by_all_words(value: I256, greatest: I256) -> bool {
        value.is_within(greatest.negated_if(true), greatest)
    }
    let top = (value.high >> 64) as i64;
    (top ^ top >> 63) < top_limit || by_all_words(value, greatest)
}

/// By the lengths of the factors, so a product within two bits of the limit is left out.
#[inline(always)]
pub(super) fn product(a: I256, b: I256) -> Option<I256> {
    let spare_bits = |value: I256| {
        let sign = value.high >> 127;
        match value.high ^ sign {
            0 => 128 + (value.low ^ sign as u128).leading_zeros(),
            high => high.leading_zeros(),
        }
    };
    let halves = |value: u128| [value as u64, (value >> 64) as u64].map(u128::from);
    let ([a0, a1], [b0, b1]) = (halves(a.low), halves(b.low));
    let middle = a1 * b0 + ((a0 * b0) >> 64);
    let other_middle = a0 * b1 + u128::from(middle as u64);
    let high = (a1 * b1 + (middle >> 64) + (other_middle >> 64))
        .wrapping_add(a.low.wrapping_mul(b.high as u128))
        .wrapping_add(b.low.wrapping_mul(a.high as u128));
    let low = other_middle << 64 | u128::from((a0 * b0) as u64);
    (spare_bits(a) + spare_bits(b) >= 258).then_some(I256 { low, high: high as i128 })
}

/// The coefficient of a sign, digits and at most one point. `None` for any other text, and beyond
/// 256 bits.
#[inline]
pub(super) fn parse(text: &[u8], scale: i32, rounding: Rounding) -> Option<Result<I256, Error>> {
    /// The most that 256 bits hold, with room for leading zeros.
    const MAX_LENGTH: usize = 100;
    let negative = *text.first()? == b'-';
    let text = text.get(usize::from(negative)..).filter(|text| text.len() <= MAX_LENGTH)?;
    let point = text.iter().rposition(|&byte| byte == b'.');
    let (whole, fraction) = point.map_or((text, &[][..]), |at| (&text[..at], &text[at + 1..]));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let magnitude = append_digits(append_digits(Wide::ZERO, whole)?, fraction)?;
    Signed { magnitude, negative }.rescaled(scale - fraction.len() as i32, rounding)
}

#[inline(always)]
fn append_digits(mut value: Wide<4>, digits: &[u8]) -> Option<Wide<4>> {
    let (eights, rest) = digits.as_chunks();
    for &eight in eights {
        value = value.mul_add(100_000_000, eight_digits(eight)?.into())?;
    }
    let (unit, last) = rest.iter().try_fold((1, 0), |(unit, last), &byte| {
        byte.is_ascii_digit().then(|| (unit * 10, last * 10 + u64::from(byte - b'0')))
    })?;
    value.mul_add(unit, last)
}
