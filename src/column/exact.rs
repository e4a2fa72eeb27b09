//! Computes one hard row exactly, in the fewest words that hold every step.
//!
//! `zeros` is the power of ten that brings an exact result to the output's scale. `alignment` is the
//! number of zeros to append to the first operand or, if it is negative, to the second. A result
//! beyond 256 bits is [`Error::Overflow`].

use std::cmp::Ordering;

use super::I256;
use crate::cpu::column::Lane;
use crate::numeric::internals::{Decoded, Special, View};
use crate::numeric::{Error, Numeric, Rounding};
use crate::words::{Dropped, Failure, POWERS, Signed, Uint, float};

/// Enough for 256 bits with the 383 zeros that three scales can differ by.
const WIDEST: usize = 25;

type Attempt<const N: usize> = Result<Signed<N>, Failure>;

/// Makes an attempt with more and more words. Only the first two are worth inlining.
macro_rules! in_enough_words {
    ($attempt:ident($($argument:expr),*)) => {
        match $attempt::<2>($($argument),*) {
            Err(Failure::TooLong) => match $attempt::<4>($($argument),*) {
                Err(Failure::TooLong) => rarely(move || match $attempt::<8>($($argument),*) {
                    Err(Failure::TooLong) => finished($attempt::<WIDEST>($($argument),*)),
                    result => finished(result),
                }),
                result => finished(result),
            },
            result => finished(result),
        }
    };
}

#[inline(never)]
fn rarely(attempt: impl FnOnce() -> Result<I256, Error>) -> Result<I256, Error> {
    attempt()
}

#[inline(always)]
fn finished<const N: usize>(attempt: Attempt<N>) -> Result<I256, Error> {
    match attempt.and_then(Signed::resized::<4>) {
        Ok(value) => {
            let bits = value.to_twos_complement();
            let fits = N < 4 || (bits.sign_mask() != 0) == value.negative || bits.is_zero();
            if fits { Ok(I256::from_words(bits)) } else { Err(Error::Overflow) }
        }
        Err(Failure::TooLong) => Err(Error::Overflow),
        Err(Failure::Inexact) => Err(Error::Inexact),
    }
}

#[inline(always)]
pub(super) fn signed<const N: usize>(value: I256) -> Attempt<N> {
    match N {
        2 => value
            .to_i128()
            .map(|_| Signed::from_twos_complement(value.words()))
            .ok_or(Failure::TooLong),
        _ => Signed::<4>::from_twos_complement(value.words()).resized(),
    }
}

/// `None` above 10^76.
#[inline(always)]
pub(super) fn power_of_ten(exponent: u32) -> Option<I256> {
    Uint::power_of_ten(exponent).filter(|_| exponent <= 76).map(I256::from_words)
}

/// The greatest coefficient of a precision up to 76.
#[inline(always)]
pub(super) fn nines(precision: i32) -> I256 {
    I256::from_words(
        Uint::power_of_ten(precision as u32).expect("76 digits fit").wrapping_sub(Uint::ONE),
    )
}

#[inline(always)]
pub(super) fn rescale(value: I256, zeros: i32, rounding: Rounding) -> Result<I256, Error> {
    #[inline(never)]
    fn rescaled(value: I256, zeros: i32, rounding: Rounding) -> Result<I256, Error> {
        match signed::<2>(value) {
            Ok(short) => from_words(short, zeros, rounding),
            Err(_) => from_words(Signed::<4>::from_twos_complement(value.words()), zeros, rounding),
        }
    }
    if zeros == 0 { Ok(value) } else { rescaled(value, zeros, rounding) }
}

/// `value * 10^zeros`, for a value of up to four words.
#[inline(always)]
pub(super) fn from_words<const N: usize>(
    value: Signed<N>,
    zeros: i32,
    rounding: Rounding,
) -> Result<I256, Error> {
    match value.rescaled(zeros, rounding) {
        Err(Failure::TooLong) if N < 4 => {
            finished(value.resized::<4>().and_then(|it| it.times_power(zeros as u32)))
        }
        result => finished(result),
    }
}

#[inline(always)]
pub(super) fn sum(
    operands: [I256; 2],
    negated: [bool; 2],
    [alignment, zeros]: [i32; 2],
    rounding: Rounding,
) -> Result<I256, Error> {
    fn attempt<const N: usize>(
        [a, b]: [I256; 2],
        negated: [bool; 2],
        [alignment, zeros]: [i32; 2],
        rounding: Rounding,
    ) -> Attempt<N> {
        let [a, b] = Signed::aligned([signed(a)?, signed(b)?], alignment)?;
        a.negated_if(negated[0]).checked_add(b.negated_if(negated[1]))?.rescaled(zeros, rounding)
    }
    in_enough_words!(attempt(operands, negated, [alignment, zeros], rounding))
}

#[inline(always)]
pub(super) fn product(operands: [I256; 2], zeros: i32, rounding: Rounding) -> Result<I256, Error> {
    #[inline(always)]
    fn attempt<const N: usize>([a, b]: [I256; 2], zeros: i32, rounding: Rounding) -> Attempt<N> {
        signed::<N>(a)?.checked_mul(signed(b)?)?.rescaled(zeros, rounding)
    }
    in_enough_words!(attempt(operands, zeros, rounding))
}

/// The quotient of the aligned operands, rounded to an integer.
#[inline(always)]
pub(super) fn quotient(
    operands: [I256; 2],
    alignment: i32,
    rounding: Rounding,
) -> Result<I256, Error> {
    #[inline(always)]
    fn attempt<const N: usize>(
        [a, b]: [I256; 2],
        alignment: i32,
        rounding: Rounding,
    ) -> Attempt<N> {
        let (a, b) = (signed::<N>(a)?, signed::<N>(b)?);
        match alignment {
            0.. => a.times_power(alignment as u32)?.quotient(b, rounding),
            _ => a.quotient(b.times_power(alignment.unsigned_abs())?, rounding),
        }
    }
    check_divisor(operands[1])?;
    in_enough_words!(attempt(operands, alignment, rounding))
}

#[inline(always)]
pub(super) fn remainder(
    operands: [I256; 2],
    [alignment, zeros]: [i32; 2],
    rounding: Rounding,
) -> Result<I256, Error> {
    fn attempt<const N: usize>(
        [a, b]: [I256; 2],
        [alignment, zeros]: [i32; 2],
        rounding: Rounding,
    ) -> Attempt<N> {
        let [a, b] = Signed::aligned([signed(a)?, signed(b)?], alignment)?;
        a.remainder(b).rescaled(zeros, rounding)
    }
    check_divisor(operands[1])?;
    in_enough_words!(attempt(operands, [alignment, zeros], rounding))
}

#[inline(always)]
fn check_divisor(divisor: I256) -> Result<(), Error> {
    if divisor == I256::default() { Err(Error::DivisionByZero) } else { Ok(()) }
}

#[inline(always)]
pub(super) fn compare([a, b]: [I256; 2], alignment: i32) -> Ordering {
    // A value that overflows on its way to the other's scale is the further from zero.
    let zero = I256::default();
    match alignment {
        0.. => rescale(a, alignment, Rounding::Exact).map_or(a.cmp(&zero), |a| a.cmp(&b)),
        _ => rescale(b, -alignment, Rounding::Exact).map_or(zero.cmp(&b), |b| a.cmp(&b)),
    }
}

/// The coefficient of a finite float at this scale.
#[inline(always)]
pub(super) fn from_float(value: f64, scale: i32, rounding: Rounding) -> Result<I256, Error> {
    fn attempt<const N: usize>(
        coefficient: Signed<2>,
        [twos, tens]: [i32; 2],
        rounding: Rounding,
    ) -> Attempt<N> {
        let raised = |magnitude: Uint<N>, sign: i32| {
            let doubled = magnitude.times_power_of_two((sign * twos).max(0) as u32);
            doubled
                .and_then(|it| it.times_power((sign * tens).max(0) as u32))
                .ok_or(Failure::TooLong)
        };
        let dividend = Signed {
            magnitude: raised(coefficient.magnitude.padded(0), 1)?,
            negative: coefficient.negative,
        };
        dividend.quotient(Signed { magnitude: raised(Uint::ONE, -1)?, negative: false }, rounding)
    }
    let (coefficient, twos) = float::exact_parts(value);
    if let (0..=22, bits @ 1..128) = (scale, -twos) {
        // 53 bits times 10^22 fit 127 bits.
        let product = u128::from(coefficient.magnitude.0[0]) * POWERS[scale as usize];
        let (kept, dropped) = (Uint::<2>::from_u128(product >> bits), product & ((1 << bits) - 1));
        return finished(
            Signed { magnitude: kept, ..coefficient }
                .rounded(Dropped::of(dropped, (1 << bits) - dropped), rounding),
        );
    }
    in_enough_words!(attempt(coefficient, [twos, scale], rounding))
}

/// The coefficient at this scale.
pub(super) fn from_decoded(
    value: Decoded<'_>,
    scale: i32,
    rounding: Rounding,
) -> Result<I256, Error> {
    match value {
        Ok(view) => from_view(view, scale, rounding),
        Err(Special::NaN) => Err(Error::NotFinite),
        Err(Special::Infinity | Special::NegativeInfinity) => Err(Error::Overflow),
    }
}

/// The coefficient at this scale.
pub(super) fn from_view(view: View<'_>, scale: i32, rounding: Rounding) -> Result<I256, Error> {
    #[inline(always)]
    fn attempt<const N: usize>(view: View<'_>, scale: i32, rounding: Rounding) -> Attempt<N> {
        // Of the limbs beyond the first that is dropped whole, it only matters that they are not zero.
        let lowest = view.exponent.max((-scale).div_euclid(8) - 1);
        let (skipped, zeros) = ((lowest - view.exponent) as usize, 8 * lowest + scale);
        let kept =
            View { limbs: view.limbs.get(skipped..).unwrap_or_default(), exponent: 0, ..view };
        let mut magnitude = kept.times_power::<N>(0).ok_or(Failure::TooLong)?;
        if skipped > 0 && !view.is_zero() {
            magnitude.0[0] |= 1;
        }
        Signed { magnitude, negative: view.negative }.rescaled(zeros, rounding)
    }
    view.check_rounding(scale, rounding)?;
    in_enough_words!(attempt(view, scale, rounding))
}

#[inline(always)]
pub(super) fn to_numeric(value: I256, scale: i32) -> Numeric {
    match signed::<2>(value) {
        Ok(short) => Numeric::from_coefficient(short, scale),
        Err(_) => {
            Numeric::from_coefficient(Signed::<4>::from_twos_complement(value.words()), scale)
        }
    }
}

#[inline(always)]
pub(super) fn widened<T: Lane>(value: T) -> I256 {
    I256::from_words(value.words())
}
