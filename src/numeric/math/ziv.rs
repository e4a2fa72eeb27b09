//! Correct rounding at any scale: approximate, and try again if the error could change a digit.
//!
//! Every approximation here is within `2^-bits` of the true value, and the comments share that
//! allowance out. A decimal exponent is split off first, so the series see only arguments near 1,
//! and a long operand is read only as far as it counts.

use std::cmp::Ordering;
use std::f64::consts::LN_10;

use super::estimate::{is_one, ln_magnitude};
use super::exact::compare_power;
use super::fixed::{Fixed, point_for};
use super::natural::Natural;
use super::radix::{bits_for, to_binary, to_decimal};
use super::series;
use crate::numeric::Numeric;
use crate::numeric::small::power_of_ten;
use crate::numeric::view::{View, ViewBuffer};

/// Bits beyond the last digit in the first attempt, which fails about once in 30,000.
const FIRST_MARGIN: i32 = 16;

/// How a result is to be written: an approximation times `10^tens`, rounded to `scale`.
#[derive(Clone, Copy)]
struct Format {
    tens: i32,
    scale: i32,
    negative: bool,
}

/// `against_tie` compares the size of the true value with that of a number that lies halfway. It
/// may decline, unless they are equal. `scale + tens` is not negative.
fn rounded(
    Format { tens, scale, negative }: Format,
    approximate: impl Fn(i32) -> Fixed,
    against_tie: impl Fn(View<'_>) -> Option<Ordering>,
) -> Numeric {
    let places = scale + tens;
    let mut margin = FIRST_MARGIN;
    loop {
        let bits = bits_for(places) + margin;
        let (whole, fraction) = to_decimal(approximate(bits), places as u32);
        let half = Fixed::one(fraction.point).halved(1);
        let (distance, below) = fraction.distance(half);
        if !distance.is_zero() && distance.magnitude() > -margin {
            return whole.plus(u32::from(!below)).into_numeric(scale, negative);
        }
        // Later attempts are all about this same halfway point.
        if margin == FIRST_MARGIN {
            let tie = whole.clone().times_ten_to(1).plus(5).into_numeric(scale + 1, negative);
            if let Some(side) = tie.view(&mut ViewBuffer::default()).ok().and_then(&against_tie) {
                return whole.plus(side.is_ge().into()).into_numeric(scale, negative);
            }
        }
        margin += bits / 2 + 64;
    }
}

fn is_below_one(x: View<'_>) -> bool {
    x.end() <= 0
}

/// `count * ln 10`, for a count below 2^18.
fn ln_10_times(count: i32, bits: i32) -> Fixed {
    series::ln_10(point_for(bits + 19)).times(count.unsigned_abs().into())
}

/// `|ln |x||`, where `x` is not zero.
pub(super) fn approximate_ln(x: View<'_>, bits: i32) -> Fixed {
    // x is m * 10^tens, with m from 0.1 to 10 and on the same side of 1, so that nothing cancels.
    let tens = x.integer_digits() - i32::from(!is_below_one(x));
    let bits = bits.max(8);
    if x.limbs == [power_of_ten(tens.rem_euclid(8))] && !is_below_one(x) {
        return ln_10_times(tens, bits);
    }
    // A quarter each for m, whose error grows tenfold, for its logarithm, for ln 10, and for a cut.
    let logarithm = series::ln(&to_binary(x, -tens, bits + 6), bits + 2);
    if tens == 0 {
        return logarithm;
    }
    let multiple = ln_10_times(tens, bits + 2);
    logarithm.at(multiple.point).plus(&multiple)
}

/// `e^z`, where `estimate` is within 10^-7 of `z` and has its sign, and `size` approximates `|z|`.
fn exponential(
    estimate: f64,
    scale: i32,
    size: impl Fn(i32) -> Fixed,
    against_tie: impl Fn(View<'_>) -> Option<Ordering>,
) -> Numeric {
    // This leaves of |z| a rest from 0 to 2.31.
    let count = ((estimate.abs() - 1e-6) / LN_10) as i32;
    let negative = estimate < 0.0;
    let tens = if negative { -count } else { count };
    if scale + tens < 0 {
        return Natural::new(Vec::new()).into_numeric(scale, false);
    }
    let approximate = |bits: i32| {
        // The rest is within 3 * 2^-(bits + 7), which grows at most 10.1 times: under a quarter.
        // Another is for the series, and one for the reciprocal, which shrinks the others.
        let mut rest = size(bits + 7);
        if count > 0 {
            rest = ln_10_times(count, bits + 7).at(rest.point).distance(rest).0;
        }
        let power = series::exp(&rest, bits + 2);
        if negative { Fixed::one(0).div(&power, point_for(bits + 2)) } else { power }
    };
    rounded(Format { tens, scale, negative: false }, approximate, against_tie)
}

/// `estimate` is `x` as a double. Only `e^0` is rational, so there are no ties.
pub(super) fn exp(x: View<'_>, estimate: f64, scale: i32) -> Numeric {
    exponential(estimate, scale, |bits| to_binary(x, 0, bits), |_| None)
}

/// Of `|x|`, which is not zero. Only `ln 1` is rational, so there are no ties.
pub(super) fn ln(x: View<'_>, scale: i32) -> Numeric {
    let format = Format { tens: 0, scale, negative: is_below_one(x) };
    rounded(format, |bits| approximate_ln(x, bits), |_| None)
}

/// Both are positive, and the base is not 1.
pub(super) fn log(base: View<'_>, x: View<'_>, scale: i32) -> Numeric {
    // The dividend is below 2^large, and the divisor above 2^-small.
    let large = if is_one(x) { i32::MIN / 2 } else { bits_for(ln_magnitude(x) + 2) };
    let small = bits_for(1 - ln_magnitude(base));
    let approximate = |bits: i32| {
        // Errors d and e in a and b move a / b by at most 2d / b + 2ae / b^2, if e is below b / 2.
        // A quarter for each, and one for the division.
        let dividend = approximate_ln(x, bits + small + 3);
        let divisor = approximate_ln(base, (bits + large + 2 * small + 3).max(small + 1));
        dividend.div(&divisor, point_for(bits + 2))
    };
    let format = Format { tens: 0, scale, negative: is_below_one(base) != is_below_one(x) };
    rounded(format, approximate, |tie| {
        // The larger logarithm is that of the number further from 1.
        let side = compare_power(base, tie, x)?;
        Some(if is_below_one(x) { side } else { side.reverse() })
    })
}

/// `|x|^y`, where `estimate` is `y * ln |x|` as a double. Neither is zero, and `|x|` is not 1.
pub(super) fn power(x: View<'_>, y: View<'_>, estimate: f64, scale: i32) -> Numeric {
    let (y_bits, ln_bits) = (bits_for(y.integer_digits()), bits_for(ln_magnitude(x) + 2));
    let size = |bits: i32| {
        // A quarter for each factor's error times the other factor. `y` is never too large, so
        // the two errors make no third term. The product has under 2^30 words to lose units by.
        let logarithm = approximate_ln(x, bits + y_bits + 2);
        let factor = to_binary(y, 0, bits + ln_bits + 2);
        let point = point_for(bits + 32);
        logarithm.mul(&factor, point.min(logarithm.point + factor.point)).at(point)
    };
    exponential(estimate, scale, size, |tie| compare_power(x, y, tie))
}
