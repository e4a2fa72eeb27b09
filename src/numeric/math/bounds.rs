//! A whole power between two bounds, by squaring in decimal.
//!
//! Every product is cut to a number of limbs, which gives the lower bound, and the count of cuts
//! gives the upper one. If enough limbs are kept for a power that has an end, the two are equal.

use std::cmp::Ordering;

use super::natural::Natural;
use crate::numeric::limbs;
use crate::numeric::view::View;

/// With `k` limbs kept, a cut loses under `BASE^(1 - k)` of the value. Later squarings repeat that
/// loss, `3n` times over all cuts, with `n` at most 2^31. So the result is short by less than
/// `6n * BASE` in its `k`th limb, which is within this many limbs.
pub(super) const ERROR_LIMBS: usize = 3;

/// The positive value `limbs * BASE^exponent`, with no zero limb at either end.
#[derive(Clone)]
pub(super) struct Bound {
    pub limbs: Natural,
    pub exponent: i64,
    exact: bool,
}

impl Bound {
    /// Keeps at most `kept` limbs.
    fn new(mut limbs: Natural, exponent: i64, exact: bool, kept: usize) -> Self {
        let beyond = limbs.0.len().saturating_sub(kept);
        let exact = exact && limbs.0[..beyond].iter().all(|&limb| limb == 0);
        let cut = beyond + limbs.0[beyond..].iter().take_while(|&&limb| limb == 0).count();
        limbs.0.drain(..cut);
        Self { limbs, exponent: exponent + cut as i64, exact }
    }

    /// The lower bound of `|x|^n`. Neither is zero, and `kept` is above [`ERROR_LIMBS`].
    pub fn below_power(x: View<'_>, n: i32, kept: usize) -> Self {
        let base = match n {
            0.. => Self::new(Natural(x.limbs.to_vec()), x.exponent.into(), true, kept),
            _ => Self::reciprocal(x, kept),
        };
        let n = n.unsigned_abs();
        (0..n.ilog2()).rev().fold(base.clone(), |power, bit| {
            let square = power.mul(&power, kept);
            if n >> bit & 1 == 1 { square.mul(&base, kept) } else { square }
        })
    }

    /// The upper bound that goes with this lower one.
    pub fn upper(&self, kept: usize) -> Self {
        if self.exact {
            return self.clone();
        }
        let padding = kept - self.limbs.0.len();
        let Natural(mut upper) = self.limbs.clone().times_ten_to(8 * padding as u32);
        upper.push(0);
        limbs::increment(&mut upper[ERROR_LIMBS..], 1);
        Self::new(Natural::new(upper), self.exponent - padding as i64, false, kept + 1)
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        let end = |bound: &Self| bound.exponent + bound.limbs.0.len() as i64;
        end(self)
            .cmp(&end(other))
            .then_with(|| limbs::compare_from_top(&self.limbs.0, &other.limbs.0))
    }

    fn reciprocal(x: View<'_>, kept: usize) -> Self {
        // A longer divisor is rounded up, far enough down to count as part of the one cut.
        let cut = x.limbs.len().saturating_sub(kept + 2);
        let divisor = Natural(x.limbs[cut..].to_vec()).plus(u32::from(cut > 0));
        let zeros = divisor.0.len() + kept;
        let (quotient, rest) = Natural::one().times_ten_to(8 * zeros as u32).div_rem(&divisor);
        let exponent = -i64::from(x.exponent) - (cut + zeros) as i64;
        Self::new(quotient, exponent, cut == 0 && rest.is_zero(), kept)
    }

    fn mul(&self, other: &Self, kept: usize) -> Self {
        let exact = self.exact && other.exact;
        Self::new(self.limbs.mul(&other.limbs), self.exponent + other.exponent, exact, kept)
    }
}
