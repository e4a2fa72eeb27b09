//! Multiplication: the schoolbook kernel, and Karatsuba above it.

use super::{Algorithms, add_lanes, sub_lanes};
use crate::cpu::numeric::BLOCK_LIMBS;
use crate::numeric::scratch::with_zeros;

impl Algorithms {
    /// Calls `work` with the product, which has at least one zero limb on top.
    #[inline]
    pub fn with_product<R>(&self, a: &[u32], b: &[u32], work: impl FnOnce(&mut [u32]) -> R) -> R {
        let (short, long) = by_length(a, b);
        let len = a.len() + b.len();
        if short.len() <= 2 {
            return with_zeros(len + 1, |product| {
                mul_by_word(product, short, long);
                work(product)
            });
        }
        if short.len() >= self.karatsuba_limbs {
            let mut memory = vec![0; len + 1 + karatsuba_scratch(long.len())];
            let (product, scratch) = memory.split_at_mut(len + 1);
            self.mul(&mut product[..len], short, long, scratch);
            return work(product);
        }
        // With this length the carry kernel runs on whole vectors.
        let rounded_len = len.next_multiple_of(16) + 1;
        // The product takes the place of the padded factor.
        let shared_len = rounded_len.max(padded_len(long));
        with_zeros(shared_len + len.next_multiple_of(BLOCK_LIMBS) + 1, |memory| {
            let (shared, lanes) = memory.split_at_mut(shared_len);
            self.columns(lanes, short, long, shared);
            self.carry(&mut shared[..rounded_len], &lanes[..rounded_len]);
            work(&mut shared[..len + 1])
        })
    }

    /// `product` is as long as both factors together.
    fn mul(&self, product: &mut [u32], a: &[u32], b: &[u32], scratch: &mut [u32]) {
        let (short, long) = by_length(a, b);
        let half = long.len().div_ceil(2);
        if short.len() < self.karatsuba_limbs {
            let (padded, lanes) = scratch.split_at_mut(padded_len(long));
            padded[..BLOCK_LIMBS].fill(0);
            padded[BLOCK_LIMBS + long.len()..].fill(0);
            self.columns(lanes, short, long, padded);
            self.carry(product, &lanes[..product.len()]);
        } else if short.len() <= half {
            self.by_halves(product, short, long.split_at(half), scratch);
        } else {
            self.karatsuba(product, short.split_at(half), long.split_at(half), scratch);
        }
    }

    /// The schoolbook product as lanes, in whole blocks. `padded` has its zeros already.
    #[inline]
    fn columns(&self, lanes: &mut [u32], short: &[u32], long: &[u32], padded: &mut [u32]) {
        padded[BLOCK_LIMBS..][..long.len()].copy_from_slice(long);
        let columns = (short.len() + long.len()).next_multiple_of(BLOCK_LIMBS);
        self.kernel.numeric().multiply(&mut lanes[..columns], short, &padded[..padded_len(long)]);
    }

    /// For factors so unequal that only the longer one splits.
    fn by_halves(&self, product: &mut [u32], short: &[u32], long: Halves<'_>, scratch: &mut [u32]) {
        let (low, high) = long;
        let (upper, scratch) = scratch.split_at_mut(short.len() + high.len());
        self.mul(&mut product[..short.len() + low.len()], short, low, scratch);
        self.mul(upper, short, high, scratch);
        add_lanes(upper, &product[low.len()..][..short.len()]);
        self.carry(&mut product[low.len()..], upper);
    }

    /// The middle term is `(a0 + a1) * (b0 + b1) - a0 * b0 - a1 * b1`.
    fn karatsuba(&self, product: &mut [u32], a: Halves<'_>, b: Halves<'_>, scratch: &mut [u32]) {
        let half = a.0.len();
        let (sums, scratch) = scratch.split_at_mut(2 * half + 2);
        let (lanes, scratch) = scratch.split_at_mut(3 * half);
        let (a_sum, b_sum) = sums.split_at_mut(half + 1);
        let a_sum = self.sum_of_halves(a_sum, a, lanes);
        let b_sum = self.sum_of_halves(b_sum, b, lanes);
        let (middle, above) = lanes.split_at_mut(a_sum.len() + b_sum.len());
        self.mul(middle, a_sum, b_sum, scratch);
        above.fill(0);

        let (low, high) = product.split_at_mut(2 * half);
        self.mul(low, a.0, b.0, scratch);
        self.mul(high, a.1, b.1, scratch);
        sub_lanes(lanes, low);
        sub_lanes(lanes, high);
        let upper = &mut product[half..];
        add_lanes(lanes, upper);
        self.carry(upper, &lanes[..upper.len()]);
    }

    fn sum_of_halves<'a>(
        &self,
        sum: &'a mut [u32],
        of: Halves<'_>,
        lanes: &mut [u32],
    ) -> &'a [u32] {
        let half = of.0.len();
        let lanes = &mut lanes[..half];
        lanes.copy_from_slice(of.0);
        add_lanes(lanes, of.1);
        let carry = self.carry(&mut sum[..half], lanes);
        sum[half] = carry as u32;
        &sum[..half + carry as usize]
    }
}

/// The low limbs and the high ones.
type Halves<'a> = (&'a [u32], &'a [u32]);

fn by_length<'a>(a: &'a [u32], b: &'a [u32]) -> (&'a [u32], &'a [u32]) {
    if a.len() <= b.len() { (a, b) } else { (b, a) }
}

fn padded_len(long: &[u32]) -> usize {
    long.len() + 2 * BLOCK_LIMBS
}

/// A level takes five halves and a few limbs, and the schoolbook at the bottom less than the
/// levels that it replaces, but for its padding. The constant covers that and the few limbs.
fn karatsuba_scratch(long: usize) -> usize {
    5 * long + 512
}

/// A factor of one or two limbs would leave the kernel's vectors nearly idle.
fn mul_by_word(product: &mut [u32], short: &[u32], long: &[u32]) {
    let limb_of_short = |index| short.get(index).map_or(0, |&limb| u64::from(limb));
    let (low, high) = (limb_of_short(0), limb_of_short(1));
    let (mut carry, mut previous) = (0, 0);
    for (index, slot) in product.iter_mut().enumerate() {
        let limb = long.get(index).map_or(0, |&limb| u64::from(limb));
        let column = limb * low + previous * high + carry;
        *slot = (column % u64::from(super::BASE)) as u32;
        (carry, previous) = (column / u64::from(super::BASE), limb);
    }
}
