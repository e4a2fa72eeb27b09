//! Division. Every method first estimates the quotient, which takes half the work of a product.
//! Where the remainder is needed, or the estimate is in doubt, one product settles it.
//!
//! A long quotient is found in halves, so that most of the work becomes long products.

use super::{
    Algorithms, BASE, Dividend, Remainder, add, compare_from_top, decrement, increment,
    schoolbook_div, sub,
};
use crate::numeric::scratch::with_zeros;
use crate::numeric::thresholds::VECTOR_CARRY_LIMBS;

impl Algorithms {
    /// Divides `dividend`, and leaves the remainder in its low limbs, with zeros above.
    ///
    /// The dividend is as long as quotient and divisor together, the quotient fits, and the top
    /// limb of the divisor is not zero.
    pub fn div(
        &self,
        quotient: &mut [u32],
        dividend: &mut [u32],
        divisor: &[u32],
        rest: Remainder,
    ) {
        debug_assert_eq!(dividend.len(), quotient.len() + divisor.len());
        if divisor.len() < VECTOR_CARRY_LIMBS
            || (!self.has_wide_vectors() && self.is_short(divisor.len()))
        {
            schoolbook_div::div(quotient, dividend, divisor, rest);
        } else if quotient.len() > divisor.len() && self.is_long(quotient, divisor) {
            let half = quotient.len() / 2;
            let (low, high) = quotient.split_at_mut(half);
            self.div(high, &mut dividend[half..], divisor, Remainder::Needed);
            self.div(low, &mut dividend[..half + divisor.len()], divisor, rest);
        } else {
            let certain = self.estimate(quotient, Dividend { limbs: dividend, shift: 0 }, divisor);
            if !certain || rest == Remainder::Needed {
                self.settle(quotient, dividend, divisor);
            }
        }
    }

    /// Writes the quotient, and returns whether it is certain. If not, it is within a tenth of a
    /// unit of being right, and so may be one off. The operands are as for [`div`](Self::div).
    #[inline]
    pub fn estimate(&self, quotient: &mut [u32], dividend: Dividend<'_>, divisor: &[u32]) -> bool {
        // Limbs further down move the quotient by under 1 / BASE, which no certain one is near.
        let dropped = divisor.len().saturating_sub(quotient.len() + 2);
        let (dividend, divisor) = (dividend.shifted(-(dropped as isize)), &divisor[dropped..]);
        if self.is_short(quotient.len().min(divisor.len())) {
            schoolbook_div::estimate(quotient, dividend, divisor)
        } else if self.is_long(quotient, divisor) {
            self.estimate_in_halves(quotient, dividend, divisor)
        } else {
            self.estimate_by_deficit(quotient, dividend, divisor)
        }
    }

    #[inline]
    fn is_short(&self, limbs: usize) -> bool {
        let narrow_factor = if cfg!(portable_vectors = "none") { 4 } else { 2 };
        limbs < self.vector_division_limbs
            || (!self.has_wide_vectors() && limbs < narrow_factor * self.vector_division_limbs)
    }

    #[inline]
    fn is_long(&self, quotient: &[u32], divisor: &[u32]) -> bool {
        quotient.len().min(divisor.len()) >= self.recursive_division_limbs
    }

    fn estimate_in_halves(
        &self,
        quotient: &mut [u32],
        dividend: Dividend<'_>,
        divisor: &[u32],
    ) -> bool {
        let half = quotient.len() / 2;
        with_zeros(quotient.len() + divisor.len(), |limbs| {
            dividend.copy_into(limbs);
            if compare_from_top(&limbs[quotient.len()..], divisor).is_ge() {
                // Only the limbs that were dropped from the divisor made the quotient fit.
                quotient.fill(BASE - 1);
                return false;
            }
            let (low, high) = quotient.split_at_mut(half);
            self.div(high, &mut limbs[half..], divisor, Remainder::Needed);
            self.estimate(
                low,
                Dividend { limbs: &limbs[..half + divisor.len()], shift: 0 },
                divisor,
            )
        })
    }

    /// Makes an estimate exact, and the dividend the remainder.
    fn settle(&self, quotient: &mut [u32], dividend: &mut [u32], divisor: &[u32]) {
        // What is left lies between minus the divisor and twice it, so its low limbs tell it all.
        let Some((remainder, above)) = dividend.split_at_mut_checked(divisor.len() + 1) else {
            return;
        };
        let low = &quotient[..quotient.len().min(remainder.len())];
        self.with_low_product(low, divisor, remainder.len(), |product| sub(remainder, product));
        above.fill(0);
        let (top, below) = (remainder[divisor.len()], &remainder[..divisor.len()]);
        if top == BASE - 1 {
            decrement(quotient);
            add(remainder, divisor);
        } else if top > 0 || compare_from_top(below, divisor).is_ge() {
            increment(quotient, 1);
            sub(remainder, divisor);
        }
    }
}
