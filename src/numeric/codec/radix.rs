//! Hexadecimal, octal and binary integers.

use super::grammar::Radix;
use crate::numeric::{Error, Numeric};

/// A whole number of digits in each radix.
const CHUNK_BITS: usize = 120;

pub(super) fn value(integer: Radix<'_>) -> Result<Numeric, Error> {
    let Radix { text, digit_bits, significant, negative, junk } = integer;
    let value_of = |byte: &u8| integer.digit(*byte);
    let mut digits = text.iter().rev().filter_map(value_of).take(significant);
    let mut chunk = |bits: usize| {
        let shifts = (0..bits).step_by(digit_bits);
        shifts.zip(&mut digits).map(|(shift, digit)| u128::from(digit) << shift).sum::<u128>()
    };
    let bits = significant * digit_bits;
    let top_digit = text.iter().filter_map(value_of).find(|&digit| digit > 0).unwrap_or(1);
    let fits_machine = bits + (top_digit.ilog2() as usize) < 128 + digit_bits;
    let value = if fits_machine {
        Numeric::from(chunk(bits))
    } else {
        join((0..bits.div_ceil(CHUNK_BITS)).map(|_| chunk(CHUNK_BITS).into()).collect())?
    };
    if junk { Err(Error::InvalidText) } else { Ok(value.with_sign(negative)) }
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
