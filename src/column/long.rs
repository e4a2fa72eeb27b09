//! A quicker way for the usual hard rows of 256 bits: sums and products that need no rounding,
//! rescaling and plain text. Like a kernel, it may leave any row to the exact way.

use super::I256;
use super::exact::Signed;
use super::wide::{Divisor, WORD_EXPONENT, Wide};
use crate::cpu::column::{Block, Values, ValuesMut, WORD_ROWS, set_bits};
use crate::numeric::internals::parse::eight_digits;
use crate::numeric::{Error, Rounding};

/// The low and the high half, at any address.
type Row = [[u8; 16]; 2];

#[inline(always)]
fn read([low, high]: Row) -> I256 {
    I256 { low: u128::from_ne_bytes(low), high: i128::from_ne_bytes(high) }
}

/// Whether all that is not a constant has 256 bits.
pub(super) fn takes(operands: [Values<'_>; 2], out: &ValuesMut<'_>) -> bool {
    out.width() == 32 && operands.iter().all(|values| values.is_constant() || values.width() == 32)
}

/// Calls `visit` with each word's index, and its rows of the operands and of the output.
#[inline(always)]
fn each_word(
    count: usize,
    operands: [Values<'_>; 2],
    out: &mut ValuesMut<'_>,
    mut visit: impl FnMut(usize, [&[Row]; 2], ValuesMut<'_>),
) {
    let mut constants = [None; 2];
    for (copies, values) in constants.iter_mut().zip(operands) {
        if values.is_constant() {
            let I256 { low, high } = values.get(0);
            *copies = Some([[low.to_ne_bytes(), high.to_ne_bytes()]; WORD_ROWS]);
        }
    }
    for (word, first) in (0..count).step_by(WORD_ROWS).enumerate() {
        let rows = first..count.min(first + WORD_ROWS);
        let side = |side: usize| match &constants[side] {
            Some(copies) => &copies[..rows.len()],
            None => &operands[side].of_256_bits()[rows.clone()],
        };
        visit(word, [side(0), side(1)], out.slice(rows.clone()));
    }
}

/// In place of a kernel: a chain of carries costs less than sorting such rows into lanes.
#[inline(always)]
pub(super) fn map(
    block: &mut Block,
    operands: [Values<'_>; 2],
    (mut out, greatest): (ValuesMut<'_>, I256),
    result: impl Fn(I256, I256) -> Option<I256>,
) {
    each_word(block.rows.len(), operands, &mut out, |word, [a, b], mut out| {
        out.fill_from(a.iter().zip(b).enumerate().map(
            #[inline(always)]
            |(index, (a, b))| {
                let value = result(read(*a), read(*b));
                value.filter(|&value| is_within(value, greatest)).unwrap_or_else(|| {
                    mark_hard(block, word, index);
                    I256::default()
                })
            },
        ));
    });
    set_bits(&block.nulls()).for_each(|row| out.set_256(row, I256::default()));
}

/// Writes the product for each hard row that has one within the greatest, which is then not hard.
pub(super) fn retry_products(
    block: &mut Block,
    operands: [Values<'_>; 2],
    out: (ValuesMut<'_>, I256),
) {
    retry(block, operands, out, product);
}

/// The same for `values / 10^exponent`, with an exponent above 0.
pub(super) fn retry_rounding(
    block: &mut Block,
    values: Values<'_>,
    out: (ValuesMut<'_>, I256),
    (exponent, rounding): (u32, Rounding),
) {
    if exponent > WORD_EXPONENT {
        return;
    }
    let unit = Divisor::power_of_ten(exponent);
    // Rounding is truncation once this is added: to a positive magnitude, and to a negative one.
    let (half, nearly_one) = (unit.value() / 2, unit.value() - 1);
    let biases = match rounding {
        Rounding::HalfAwayFromZero | Rounding::HalfEven => [half, half],
        Rounding::TowardZero | Rounding::Exact => [0, 0],
        Rounding::AwayFromZero => [nearly_one, nearly_one],
        Rounding::Floor => [0, nearly_one],
        Rounding::Ceiling => [nearly_one, 0],
    };
    let (ties_to_even, exact) = (rounding == Rounding::HalfEven, rounding == Rounding::Exact);
    retry(
        block,
        [values, values],
        out,
        #[inline(always)]
        |value, _| {
            let Signed { magnitude, negative } = Signed::<4>::new(value)?;
            let (mut magnitude, remainder) =
                magnitude.biased_quotient(biases[usize::from(negative)], unit);
            magnitude.0[0] &= !u64::from(ties_to_even & (remainder == 0));
            Signed { magnitude, negative }.to_i256().ok().filter(|_| !exact | (remainder == 0))
        },
    );
}

#[inline(always)]
fn retry(
    block: &mut Block,
    operands: [Values<'_>; 2],
    (mut out, greatest): (ValuesMut<'_>, I256),
    result: impl Fn(I256, I256) -> Option<I256>,
) {
    if !takes(operands, &out) || set_bits(&block.hard).next().is_none() {
        return;
    }
    each_word(block.rows.len(), operands, &mut out, |word, [a, b], mut out| {
        for index in set_bits(&[std::mem::take(&mut block.hard[word])]) {
            match result(read(a[index]), read(b[index])) {
                Some(value) if is_within(value, greatest) => out.set_256(index, value),
                _ => mark_hard(block, word, index),
            }
        }
    });
}

#[cold]
fn mark_hard(block: &mut Block, word: usize, index: usize) {
    block.hard[word] |= block.valid[word] & 1 << index;
}

#[inline(always)]
fn is_within(value: I256, greatest: I256) -> bool {
    #[cold]
    fn by_all_words(value: I256, greatest: I256) -> bool {
        value.is_within(greatest.negated_if(true), greatest)
    }
    // The first test is the cheapest, but holds only for precisions from 58.
    let top = |value: I256| (value.high >> 64) as i64;
    top(value) ^ top(value) >> 63 < top(greatest)
        || value.high ^ value.high >> 127 < greatest.high
        || by_all_words(value, greatest)
}

/// By the lengths of the factors, so a product within two bits of the limit is left out.
#[inline(always)]
fn product(a: I256, b: I256) -> Option<I256> {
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
