//! Addition and subtraction on limbs.

use super::limbs::{Algorithms, add_lanes, sub_lanes};
use super::scratch::with_zeros;
use super::view::View;
use super::{Error, Numeric, compare};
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

fn sum(a: View<'_>, b: View<'_>) -> Numeric {
    let scale = a.scale.max(b.scale);
    let (larger, smaller) = if compare::magnitudes(a, b).is_ge() { (a, b) } else { (b, a) };
    if smaller.is_zero() {
        return Numeric::from_view(View { scale, ..larger });
    }
    let exponent = a.exponent.min(b.exponent);
    let len = (larger.end() - exponent) as usize + 1;
    with_zeros(2 * len, |memory| {
        let (limbs, lanes) = memory.split_at_mut(len);
        larger.copy_into(lanes, exponent);
        let overlap = &mut lanes[(smaller.exponent - exponent) as usize..];
        if a.negative == b.negative {
            add_lanes(overlap, smaller.limbs);
        } else {
            sub_lanes(overlap, smaller.limbs);
        }
        Algorithms::new(Kernel::best()).carry(limbs, lanes);
        Numeric::from_view(View::new(limbs, exponent, scale, larger.negative))
    })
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
