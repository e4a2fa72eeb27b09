//! Addition and subtraction on limbs.

use std::cmp::Ordering;

use super::limbs::Algorithms;
use super::scaled::MEDIUM_DIGITS;
use super::scratch::with_zeros;
use super::view::View;
use super::{Error, Numeric, compare, limbs};
use crate::cpu::Kernel;

pub(super) fn add(a: &Numeric, b: &Numeric) -> Result<Numeric, Error> {
    a.with_views(b, sum).unwrap_or_else(|| special_sum(a, b, false)).within_limits()
}

pub(super) fn sub(a: &Numeric, b: &Numeric) -> Result<Numeric, Error> {
    a.with_views(b, difference).unwrap_or_else(|| special_sum(a, b, true)).within_limits()
}

pub(super) fn difference(a: View<'_>, b: View<'_>) -> Numeric {
    sum(a, View { negative: !b.negative, ..b })
}

pub(super) fn sum(a: View<'_>, b: View<'_>) -> Numeric {
    let scale = a.scale.max(b.scale);
    if a.is_zero() || b.is_zero() {
        return Numeric::from_view(View { scale, ..if a.is_zero() { b } else { a } });
    }
    let (high, low) = if a.exponent > b.exponent { (a, b) } else { (b, a) };
    let (exponent, end) = (low.exponent, a.end().max(b.end()));
    // A result that fits in words must not allocate.
    if 8 * (end - 2) + scale <= MEDIUM_DIGITS {
        let (larger, smaller) = if compare::magnitudes(a, b).is_ge() { (a, b) } else { (b, a) };
        return with_zeros((end - exponent) as usize + 1, |limbs| {
            larger.copy_into(limbs, exponent);
            let overlap = &mut limbs[(smaller.exponent - exponent) as usize..];
            if a.negative == b.negative {
                limbs::add(overlap, smaller.limbs);
            } else {
                limbs::sub(overlap, smaller.limbs);
            }
            Numeric::from_view(View::new(limbs, exponent, scale, larger.negative))
        });
    }
    with_zeros((high.end() - exponent) as usize, |limbs| {
        high.copy_into(limbs, exponent);
        aligned_sum(View { limbs, exponent, ..high }, low)
    })
}

/// For the same exponent. Neither is zero, though one may have zeros at its low end.
#[inline(always)]
pub(super) fn aligned_sum(a: View<'_>, b: View<'_>) -> Numeric {
    let subtracts = a.negative != b.negative;
    let a_first = match a.limbs.len().cmp(&b.limbs.len()) {
        Ordering::Equal => !subtracts || limbs::compare_from_top(a.limbs, b.limbs).is_ge(),
        by_length => by_length.is_gt(),
    };
    let (larger, smaller) = if a_first { (a.limbs, b.limbs) } else { (b.limbs, a.limbs) };
    let limbs = Algorithms::new(Kernel::best()).boxed_sum(larger, smaller, subtracts);
    let negative = if a_first { a.negative } else { b.negative };
    Numeric::from_limbs(limbs, larger.len() + 1, a.exponent, a.scale.max(b.scale), negative)
}

/// At least one of the two is not finite.
fn special_sum(a: &Numeric, b: &Numeric, subtract: bool) -> Numeric {
    let b_negative = b.is_negative() != subtract;
    let opposed = a.is_infinite() && b.is_infinite() && a.is_negative() != b_negative;
    if a.is_nan() || b.is_nan() || opposed {
        Numeric::NAN
    } else if a.is_infinite() {
        a.clone()
    } else {
        Numeric::INFINITY.with_sign(b_negative)
    }
}
