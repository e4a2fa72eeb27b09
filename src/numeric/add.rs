//! Addition and subtraction on limbs.

use super::scratch::with_zeros;
use super::view::View;
use super::{Error, Numeric, compare, limbs, small};

pub(super) fn add(a: &Numeric, b: &Numeric) -> Result<Numeric, Error> {
    a.with_views(b, sum).unwrap_or_else(|| special_sum(a, b, false)).within_limits()
}

pub(super) fn sub(a: &Numeric, b: &Numeric) -> Result<Numeric, Error> {
    a.with_views(b, difference).unwrap_or_else(|| special_sum(a, b, true)).within_limits()
}

#[inline(always)]
pub(super) fn difference(a: View<'_>, b: View<'_>) -> Numeric {
    sum(a, View { negative: !b.negative, ..b })
}

#[inline(always)]
pub(super) fn sum(a: View<'_>, b: View<'_>) -> Numeric {
    let (scale, subtracts) = (a.scale.max(b.scale), a.negative != b.negative);
    if a.is_zero() || b.is_zero() {
        return Numeric::from_view(View { scale, ..if a.is_zero() { b } else { a } });
    }
    let a_first = if subtracts { compare::magnitudes(a, b).is_ge() } else { a.end() >= b.end() };
    let (larger, smaller) = if a_first { (a, b) } else { (b, a) };
    let exponent = a.exponent.min(b.exponent);
    let len = (larger.end() - exponent) as usize + 1;
    let combine = |limbs: &mut [u32]| {
        let overlap = &mut limbs[(smaller.exponent - exponent) as usize..];
        limbs::add_or_sub(overlap, smaller.limbs, subtracts);
    };
    // Two small values can give a small one, which must not allocate.
    if 8 * (larger.end() - 2) + scale <= small::DIGITS {
        return with_zeros(len, |limbs| {
            larger.copy_into(limbs, exponent);
            combine(limbs);
            Numeric::from_view(View::new(limbs, exponent, scale, larger.negative))
        });
    }
    let mut limbs = Vec::with_capacity(len);
    limbs.resize((larger.exponent - exponent) as usize, 0);
    limbs.extend_from_slice(larger.limbs);
    limbs.push(0);
    combine(&mut limbs);
    Numeric::from_limbs(limbs.into(), len, exponent, scale, larger.negative)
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
