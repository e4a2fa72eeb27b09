//! Recursive division, after Burnikel and Ziegler: most of the work becomes multiplication.

use super::{Algorithms, BASE, Remainder, add, decrement, schoolbook_div, trimmed};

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
        if divisor.len() < self.recursive_division_limbs {
            schoolbook_div::div(quotient, dividend, divisor, rest);
        } else if divisor.len() > quotient.len() + 2 {
            self.div_by_top(quotient, dividend, divisor, rest);
        } else {
            let half = quotient.len() / 2;
            let (low, high) = quotient.split_at_mut(half);
            self.div(high, &mut dividend[half..], divisor, Remainder::Needed);
            self.div(low, &mut dividend[..half + divisor.len()], divisor, rest);
        }
    }

    /// Divides by just the top of the divisor, which is longer than the quotient. That gives the
    /// quotient or one more, and the product with the rest of the divisor tells which.
    fn div_by_top(
        &self,
        quotient: &mut [u32],
        dividend: &mut [u32],
        divisor: &[u32],
        rest: Remainder,
    ) {
        let len = quotient.len();
        let (bottom, top) = divisor.split_at(divisor.len() - len - 2);
        let head = &mut dividend[bottom.len()..];
        if head[len..] == *top {
            // The estimate would be BASE^len, which is known to be one too many.
            quotient.fill(BASE - 1);
            head[len..].fill(0);
            add(head, top);
        } else {
            self.div(quotient, head, top, Remainder::Needed);
        }
        if rest == Remainder::Unused && trimmed(head).len() > len {
            return;
        }
        let remainder = &mut dividend[..=divisor.len()];
        if self.sub_product(remainder, quotient, bottom) {
            decrement(quotient);
            add(remainder, divisor);
        }
    }
}
