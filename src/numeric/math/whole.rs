//! Powers with a whole exponent, by squaring in decimal: the result may have 132,000 digits.
//!
//! Every product is cut to a number of limbs, which gives a lower bound, and the count of cuts
//! gives an upper one. If the two round differently, the next attempt keeps more. A result that
//! lies exactly halfway has an end, so some attempt cuts nothing.

use super::natural::Natural;
use crate::numeric::small::Small;
use crate::numeric::view::View;
use crate::numeric::{Numeric, Rounding, limbs};

/// With `k` limbs kept, a cut loses under `BASE^(1 - k)` of the value. Later squarings repeat that
/// loss, `3n` times over all cuts, with `n` at most 2^31. So the result is short by less than
/// `6n * BASE` in its `k`th limb, which is within this many limbs.
const ERROR_LIMBS: usize = 3;

/// The value `limbs * BASE^exponent`, or less than the true one if it is not exact.
struct LowerBound {
    limbs: Natural,
    exponent: i32,
    exact: bool,
}

impl LowerBound {
    /// Keeps at most `kept` limbs, and no zeros at the end.
    fn new(mut limbs: Natural, exponent: i32, exact: bool, kept: usize) -> Self {
        let zeros = limbs.0.iter().take_while(|&&limb| limb == 0).count();
        let cut = limbs.0.len().saturating_sub(kept).max(zeros);
        limbs.0.drain(..cut);
        Self { limbs, exponent: exponent + cut as i32, exact: exact && cut == zeros }
    }

    fn reciprocal(x: View<'_>, kept: usize) -> Self {
        // A longer divisor is rounded up, far enough down to count as part of the one cut.
        let cut = x.limbs.len().saturating_sub(kept + 2);
        let divisor = Natural(x.limbs[cut..].to_vec()).plus(u32::from(cut > 0));
        let zeros = divisor.0.len() + kept;
        let (quotient, rest) = Natural::one().times_ten_to(8 * zeros as u32).div_rem(&divisor);
        Self::new(quotient, -x.exponent - (cut + zeros) as i32, cut == 0 && rest.is_zero(), kept)
    }

    fn mul(&self, other: &Self, kept: usize) -> Self {
        let exact = self.exact && other.exact;
        Self::new(self.limbs.mul(&other.limbs), self.exponent + other.exponent, exact, kept)
    }

    fn pow(&self, n: u32, kept: usize) -> Self {
        let start = Self { limbs: self.limbs.clone(), ..*self };
        (0..n.ilog2()).rev().fold(start, |power, bit| {
            let square = power.mul(&power, kept);
            if n >> bit & 1 == 1 { square.mul(self, kept) } else { square }
        })
    }

    /// `None` if the true value might round otherwise.
    fn round(mut self, scale: i32, kept: usize) -> Option<Numeric> {
        let round = |limbs: &[u32], exponent| {
            View::new(limbs, exponent, 0, false).rounded(scale, Rounding::HalfAwayFromZero)
        };
        let lower = round(&self.limbs.0, self.exponent);
        if self.exact {
            return Some(lower);
        }
        let padding = kept - self.limbs.0.len();
        self.limbs = self.limbs.times_ten_to(8 * padding as u32);
        self.limbs.0.push(0);
        limbs::increment(&mut self.limbs.0[ERROR_LIMBS..], 1);
        (lower == round(&self.limbs.0, self.exponent - padding as i32)).then_some(lower)
    }
}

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
    loop {
        let base = match n {
            0.. => LowerBound::new(Natural(x.limbs.to_vec()), x.exponent, true, kept),
            _ => LowerBound::reciprocal(x, kept),
        };
        if let Some(result) = base.pow(n.unsigned_abs(), kept).round(scale, kept) {
            return result;
        }
        kept *= 2;
    }
}
