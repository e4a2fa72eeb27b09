//! Hexadecimal, octal and binary integers.

use crate::numeric::{Error, Numeric};

/// 2 to this power is the first beyond the format.
const OVERFLOW_BITS: usize = 435_412;
/// A whole number of digits in each radix.
const CHUNK_BITS: usize = 120;

/// Reads what follows the prefix, where each digit may have one underscore before it.
pub(super) fn parse(text: &[u8], digit_bits: usize) -> Result<Numeric, Error> {
    let value_of = |byte: &u8| char::from(*byte).to_digit(1 << digit_bits);
    let (mut rest, mut significant) = (text, 0_usize);
    while let [b'_', digit, tail @ ..] | [digit, tail @ ..] = rest
        && let Some(value) = value_of(digit)
    {
        significant += usize::from(significant > 0 || value > 0);
        if significant.saturating_sub(1) * digit_bits >= OVERFLOW_BITS {
            return Err(Error::Overflow);
        }
        rest = tail;
    }
    let valid = &text[..text.len() - rest.len()];
    let mut digits = valid.iter().rev().filter_map(value_of).take(significant);
    let mut chunk = |bits: usize| {
        let shifts = (0..bits).step_by(digit_bits);
        shifts.zip(&mut digits).map(|(shift, digit)| u128::from(digit) << shift).sum::<u128>()
    };
    let bits = significant * digit_bits;
    let top_digit = valid.iter().filter_map(value_of).find(|&digit| digit > 0).unwrap_or(1);
    let fits_machine = bits + (top_digit.ilog2() as usize) < 128 + digit_bits;
    let value = if fits_machine {
        Numeric::from(chunk(bits))
    } else {
        join((0..bits.div_ceil(CHUNK_BITS)).map(|_| chunk(CHUNK_BITS).into()).collect())?
    };
    // As in the server, overflow is reported before any junk after the digits.
    if valid.is_empty() || !rest.is_empty() { Err(Error::InvalidText) } else { Ok(value) }
}

/// Joins neighbours, least significant first, until one is left: a few long multiplications in
/// place of a quadratic number of short ones.
fn join(mut parts: Vec<Numeric>) -> Result<Numeric, Error> {
    let mut radix = Numeric::from(1_u128 << CHUNK_BITS);
    loop {
        let pair = |pair: &[Numeric]| match pair {
            [low, high] => high.try_mul(&radix)?.try_add(low),
            _ => Ok(pair[0].clone()),
        };
        parts = parts.chunks(2).map(pair).collect::<Result<_, _>>()?;
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        radix = radix.try_mul(&radix)?;
    }
}
