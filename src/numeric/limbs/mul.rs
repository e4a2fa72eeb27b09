//! Multiplication: as on paper in a kernel, or by the Fourier transform.

use std::mem::MaybeUninit;

use super::{Algorithms, BASE, ripple};
use crate::cpu::fft::{self, Fft};
use crate::cpu::ifma;
use crate::cpu::numeric::{BLOCK_LIMBS, MAX_PADDED_LIMBS, Product, STEP_LIMBS};
use crate::numeric::scratch::with_zeros;
use crate::numeric::thresholds::IFMA_LIMBS;

impl Algorithms {
    /// Calls `work` with the product, which has at least one zero limb on top.
    #[inline]
    pub fn with_product<R>(&self, a: &[u32], b: &[u32], work: impl FnOnce(&mut [u32]) -> R) -> R {
        self.with_low_product(a, b, a.len() + b.len() + 1, work)
    }

    /// The product in memory of its own, which may have zero limbs on top. Neither factor is empty.
    #[inline(always)]
    pub fn boxed_product(&self, a: &[u32], b: &[u32]) -> Box<[u32]> {
        let (short, long) = by_length(a, b);
        if long.len() > MAX_PADDED_LIMBS || short.len() >= IFMA_LIMBS {
            return self.boxed_long_product(short, long);
        }
        boxed(self.kernel.numeric().product(), short, long)
    }

    #[inline(never)]
    fn boxed_long_product(&self, short: &[u32], long: &[u32]) -> Box<[u32]> {
        if let Some(ifma) = self.ifma_for(short, long) {
            return boxed(ifma, short, long);
        }
        match self.fft_for(short.len() * long.len(), short.len() + long.len()) {
            Some(fft) => transformed(fft, short, long, 0).into(),
            None if long.len() <= MAX_PADDED_LIMBS => {
                boxed(self.kernel.numeric().product(), short, long)
            }
            None => self.with_product(short, long, |product| (&*product).into()),
        }
    }

    /// Calls `work` with the product's lowest `count` limbs, at most one more than the factors have.
    #[inline]
    pub(super) fn with_low_product<R>(
        &self,
        a: &[u32],
        b: &[u32],
        count: usize,
        work: impl FnOnce(&mut [u32]) -> R,
    ) -> R {
        let (short, long) = by_length(a, b);
        let suits_kernel =
            !short.is_empty() && (STEP_LIMBS / 2..MAX_PADDED_LIMBS).contains(&long.len());
        if short.len() <= 2 && !suits_kernel {
            return with_zeros(count, |product| {
                mul_by_word(product, short, long);
                work(product)
            });
        }
        let terms = (short.len() * long.len()).min(count * count / 2);
        let ifma = self.ifma_for(short, long);
        if ifma.is_none()
            && let Some(fft) = self.fft_for(terms, a.len() + b.len())
        {
            return work(&mut transformed(fft, a, b, 1)[..count]);
        }
        if long.len() >= MAX_PADDED_LIMBS {
            return self.with_long_product(short, long, count, work);
        }
        let mut memory = [MaybeUninit::uninit(); 2 * MAX_PADDED_LIMBS];
        let memory = &mut memory[..count.next_multiple_of(STEP_LIMBS)];
        let method = ifma.unwrap_or(self.kernel.numeric().product());
        let (product, settled) = method.write(memory, short, long);
        if !settled {
            ripple(product);
        }
        work(&mut product[..count])
    }

    /// Where it is there and repays the repacking, it beats the transform too.
    #[inline]
    fn ifma_for(&self, short: &[u32], long: &[u32]) -> Option<Product> {
        let suits = short.len() >= IFMA_LIMBS && long.len() < MAX_PADDED_LIMBS;
        suits.then(|| ifma::product_of(self.kernel)).flatten()
    }

    /// The transform, if it is faster than this many products of two limbs.
    #[inline]
    fn fft_for(&self, terms: usize, product_limbs: usize) -> Option<Fft> {
        if terms < self.fft_terms_per_point * product_limbs {
            return None;
        }
        let fft = Fft::of(self.kernel);
        // NEON multiplies and adds limbs in one instruction; its factor is by llvm-mca's models.
        let paper_is_quick =
            if fft.is_tuned() { cfg!(target_arch = "aarch64") } else { self.has_wide_vectors() };
        let cost = self.fft_terms_per_point << u32::from(paper_is_quick);
        (terms >= cost * fft::points_for(product_limbs)).then_some(fft)
    }

    /// As on paper, for a long factor that the kernel cannot pad by itself.
    #[inline(never)]
    fn with_long_product<R>(
        &self,
        short: &[u32],
        long: &[u32],
        count: usize,
        work: impl FnOnce(&mut [u32]) -> R,
    ) -> R {
        let (padded_len, columns) =
            (long.len() + 2 * BLOCK_LIMBS, count.next_multiple_of(BLOCK_LIMBS));
        // The product takes the place of the padded factor.
        let shared_len = padded_len.max(count);
        with_zeros(shared_len + columns, |memory| {
            let (shared, lanes) = memory.split_at_mut(shared_len);
            shared[BLOCK_LIMBS..][..long.len()].copy_from_slice(long);
            self.kernel.numeric().multiply(lanes, short, &shared[..padded_len]);
            self.carry(&mut shared[..count], &lanes[..count]);
            work(&mut shared[..count])
        })
    }
}

#[inline(always)]
fn boxed(method: Product, short: &[u32], long: &[u32]) -> Box<[u32]> {
    let (mut product, settled) = method.boxed(short, long);
    if !settled {
        ripple(&mut product);
    }
    product
}

fn transformed(fft: Fft, a: &[u32], b: &[u32], spare: usize) -> Vec<u32> {
    let (mut product, settled) = fft.product(a, b, spare);
    if !settled {
        ripple(&mut product);
    }
    product
}

#[inline]
fn by_length<'a>(a: &'a [u32], b: &'a [u32]) -> (&'a [u32], &'a [u32]) {
    if a.len() <= b.len() { (a, b) } else { (b, a) }
}

/// A factor of one or two limbs would leave the kernel's vectors nearly idle.
fn mul_by_word(product: &mut [u32], short: &[u32], long: &[u32]) {
    let limb_of_short = |index| short.get(index).map_or(0, |&limb| u64::from(limb));
    let (low, high) = (limb_of_short(0), limb_of_short(1));
    let (mut carry, mut previous) = (0, 0);
    for (index, slot) in product.iter_mut().enumerate() {
        let limb = long.get(index).map_or(0, |&limb| u64::from(limb));
        let column = limb * low + previous * high + carry;
        *slot = (column % u64::from(BASE)) as u32;
        (carry, previous) = (column / u64::from(BASE), limb);
    }
}
