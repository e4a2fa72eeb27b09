//! Division in the vector kernel, after Svoboda.
//!
//! Both operands are multiplied by a short reciprocal, which makes the divisor `1 - d` for a tiny
//! *deficit* `d`. The quotient `q` then equals the dividend plus `q * d`. Since `d` starts far
//! below the point, each step of `q` depends only on the steps above it. So nothing is estimated,
//! subtracted or corrected on the way, and the kernel runs as it does for a product.

use super::{Algorithms, BASE, Dividend, decrement, schoolbook_div};
use crate::cpu::numeric::STEP_LIMBS;
use crate::numeric::scratch::with_zeros;

/// With a reciprocal this long, the deficit has the zeros that the kernel needs.
const RECIPROCAL_LIMBS: usize = STEP_LIMBS + 3;
/// The quotient's limbs after the point.
const GUARD_LIMBS: usize = 2;
/// More than the error of the first of them. The dropped columns make it 2.2 for each row.
const MARGIN: u32 = 4000;

impl Algorithms {
    /// As [`estimate`](Self::estimate). One of quotient and divisor has under 800 limbs.
    pub(super) fn estimate_by_deficit(
        &self,
        quotient: &mut [u32],
        dividend: Dividend<'_>,
        divisor: &[u32],
    ) -> bool {
        let reciprocal = &reciprocal(divisor)[..RECIPROCAL_LIMBS];
        let (deficit_len, len) = (divisor.len() + 1, quotient.len());
        let lane_count = (GUARD_LIMBS + len - 1).next_multiple_of(STEP_LIMBS) + 2;
        with_zeros(lane_count + deficit_len + 2 * STEP_LIMBS, |memory| {
            let (lanes, padded) = memory.split_at_mut(lane_count);
            self.with_low_product(reciprocal, divisor, deficit_len, |scaled| {
                for (limb, scaled) in padded[STEP_LIMBS..].iter_mut().zip(scaled) {
                    *limb = BASE - 1 - *scaled;
                }
            });
            padded[STEP_LIMBS] += 1;

            let head = dividend.shifted(GUARD_LIMBS as isize + 1 - divisor.len() as isize).whole();
            self.with_product(reciprocal, head.limbs, |limbs| {
                let scaled = Dividend { limbs, shift: head.shift - RECIPROCAL_LIMBS as isize };
                scaled.copy_into(lanes);
            });
            self.kernel.numeric().divide(lanes, padded);

            let fraction = lanes[1] + lanes[0] / BASE;
            lanes[GUARD_LIMBS] += fraction / BASE;
            let (whole, above) = lanes[GUARD_LIMBS..].split_at(len);
            if self.carry(quotient, whole) > 0 || above[0] > 0 {
                quotient.fill(BASE - 1);
                return false;
            }
            (MARGIN..BASE - MARGIN).contains(&(fraction % BASE))
        })
    }
}

/// `BASE^(divisor.len() + RECIPROCAL_LIMBS - 1) / divisor`, less 0.9 to 2.1. Its top limb is zero.
fn reciprocal(divisor: &[u32]) -> [u32; RECIPROCAL_LIMBS + 1] {
    let mut limbs = [0; RECIPROCAL_LIMBS + 1];
    let top = &divisor[divisor.len().saturating_sub(RECIPROCAL_LIMBS + 2)..];
    let one = Dividend { limbs: &[1], shift: (top.len() + RECIPROCAL_LIMBS - 1) as isize };
    schoolbook_div::estimate(&mut limbs, one, top);
    decrement(&mut limbs);
    limbs
}
