//! Powers with a whole exponent. They stay in decimal, since a result may have 132,000 digits.
//!
//! If the two bounds of a power round differently, the next attempt keeps more limbs. A result that
//! lies exactly halfway has an end, so some attempt cuts nothing.

use super::bounds::{Bound, ERROR_LIMBS};
use crate::numeric::small::Small;
use crate::numeric::view::View;
use crate::numeric::{Numeric, Rounding};

/// `|x|^n`, if the exact power fits a machine integer.
pub(super) fn short_power(x: &Numeric, n: i32, scale: i32) -> Option<Numeric> {
    let (x, count) = (x.small()?, n.unsigned_abs());
    if count >= u128::BITS || x.scale * count as i32 > Numeric::MAX_SCALE as i32 {
        return None;
    }
    let coefficient = x.coefficient.checked_pow(count)?;
    let power =
        Numeric::from_small(Small { coefficient, scale: x.scale * count as i32, ..x }).abs();
    match n {
        0.. => power.round(scale).ok(),
        _ => Numeric::ONE.div_round(&power, scale, Rounding::HalfAwayFromZero).ok(),
    }
}

/// `|x|^n`, which is about `10^magnitude` and may be beyond the format. Neither is zero.
pub(super) fn power(x: View<'_>, n: i32, magnitude: f64, scale: i32) -> Numeric {
    let digits = (magnitude as i32 + scale).max(0) as usize;
    // The limbs at both ends may be nearly empty, and one more makes a second attempt rare.
    let mut kept = digits / 8 + 3 + ERROR_LIMBS;
    let round = |bound: &Bound| {
        let view = View::new(&bound.limbs.0, bound.exponent as i32, 0, false);
        view.rounded(scale, Rounding::HalfAwayFromZero)
    };
    loop {
        let lower = Bound::below_power(x, n, kept);
        let result = round(&lower);
        if result == round(&lower.upper(kept)) {
            return result;
        }
        kept *= 2;
    }
}
