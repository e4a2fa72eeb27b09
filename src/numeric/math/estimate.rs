//! The sizes of results, in doubles, before any digit is computed.
//!
//! The server takes the scale of a result from such estimates. Where one of them falls next to a
//! whole number its last bit decides, so those that the server makes are made here from the same
//! digits, with the same constants.

use std::f64::consts::LN_10;

use crate::numeric::limbs::BASE;
use crate::numeric::view::{View, ViewBuffer};
use crate::numeric::{Numeric, add};

/// `log10(e)`, to the 15 digits that the server's results show it to use.
#[expect(clippy::approx_constant)]
pub(super) const LOG10_E: f64 = 0.434_294_481_903_252;

const ONE: View<'static> = View { limbs: &[1], exponent: 0, scale: 0, negative: false };

/// About `value * BASE^exponent`, to 14 digits, since a NUMERIC's range is beyond a double's.
#[derive(Clone, Copy)]
pub(super) struct Rough {
    value: f64,
    exponent: i32,
}

impl Rough {
    pub fn of(x: View<'_>) -> Self {
        let leading = x.limbs[x.limbs.len().saturating_sub(3)..].iter();
        let size = leading.fold(0.0, |lower, &limb| lower * 1e-8 + f64::from(limb));
        Self { value: if x.negative { -size } else { size }, exponent: x.end() - 1 }
    }

    /// `ln |x|`, where `x` is not zero.
    pub fn ln(x: View<'_>) -> Self {
        let x = View { negative: false, ..x };
        let Self { value, exponent } = Self::of(x);
        let logarithm = match distance_from_one(x, Self::of) {
            Some(distance) if distance.exponent < -3 => return distance,
            Some(distance) => distance.to_f64().ln_1p(),
            None if exponent == -1 => (value * 1e-8).ln(),
            None => value.ln() + f64::from(8 * exponent) * LN_10,
        };
        Self { value: logarithm, exponent: 0 }
    }

    pub fn times(self, other: Self) -> Self {
        Self { value: self.value * other.value, exponent: self.exponent + other.exponent }
    }

    /// Far from 1, only the sign and that it is far are kept.
    pub fn to_f64(self) -> f64 {
        self.value * f64::from(BASE).powi(self.exponent.clamp(-20, 20))
    }
}

pub(super) fn is_one(x: View<'_>) -> bool {
    x.limbs == [1] && x.exponent == 0
}

/// Calls `work` with `|x| - 1`, if `|x|` is from 0.9 to 1.1.
fn distance_from_one<R>(x: View<'_>, work: impl FnOnce(View<'_>) -> R) -> Option<R> {
    const TENTH: u32 = BASE / 10;
    let near = match (x.end(), x.limbs) {
        (0, [.., top]) => *top >= 9 * TENTH,
        (1, [1] | [TENTH, 1]) => true,
        (1, [.., second, 1]) => *second < TENTH,
        _ => false,
    };
    let distance: Numeric = near.then(|| add::difference(View { negative: false, ..x }, ONE))?;
    distance.view(&mut ViewBuffer::default()).ok().map(work)
}

/// Up to `count` leading groups of four digits, and the power of ten of the last. Zeros at the
/// end of the number are no groups. `x` is not zero.
fn leading_groups(x: View<'_>, count: i32) -> (f64, f64) {
    let highest = x.shape().weight;
    let lowest =
        (2 * x.exponent + i32::from(x.limbs[0].is_multiple_of(10_000))).max(highest + 1 - count);
    let groups = (lowest..highest + 1).rev().fold(0.0, |groups, weight| {
        let limb = x.limb_at(weight >> 1);
        groups * 10_000.0 + f64::from(if weight & 1 == 1 { limb / 10_000 } else { limb % 10_000 })
    });
    (groups, f64::from(4 * lowest))
}

/// The server's estimate `L` of the power of ten of `ln |x|`, where `x` is not zero.
/// Unless `|x|` is 1, the logarithm's size lies between `10^(L - 1)` and `10^(L + 2)`.
pub(super) fn ln_magnitude(x: View<'_>) -> i32 {
    let first_digit = |it: View<'_>| if it.is_zero() { 0 } else { it.integer_digits() - 1 };
    distance_from_one(x, first_digit).unwrap_or_else(|| {
        let (groups, tens) = leading_groups(x, 2);
        let size = (groups.ln() + tens * LN_10).abs();
        // log10, cut toward zero.
        if size <= 0.1 { -1 } else { (size as u32).max(1).ilog10() as i32 }
    })
}

/// The server's estimate of `log10 |x^n|`, where `x` is not zero.
pub(super) fn whole_power_magnitude(x: View<'_>, n: i32) -> f64 {
    let (groups, tens) = leading_groups(x, 4);
    f64::from(n) * (groups.log10() + tens)
}

/// Whether an error of `tolerance` could change `magnitude`, once it is cut toward zero.
pub(super) fn is_borderline(magnitude: f64, tolerance: f64) -> bool {
    (magnitude - tolerance) as i32 != (magnitude + tolerance) as i32
}
