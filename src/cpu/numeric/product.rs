//! A whole product in one call, by whichever function the processor has for it.

use std::mem::MaybeUninit;

use super::functions::{MAX_PADDED_LIMBS, ProductFunction, STEP_LIMBS};

#[derive(Clone, Copy)]
pub(crate) struct Product(ProductFunction);

impl Product {
    /// # Safety
    ///
    /// This processor runs the function, and it takes all lengths that [`write`](Self::write) does.
    #[inline(always)]
    pub(in crate::cpu) unsafe fn new(function: ProductFunction) -> Self {
        Self(function)
    }

    /// Writes the lowest limbs of a product, in whole steps, and returns them. The flag is false
    /// where some may be lanes that still owe a carry.
    ///
    /// Each factor has from one to `MAX_PADDED_LIMBS` limbs, all under `BASE`.
    #[inline]
    pub(crate) fn write<'a>(
        self,
        limbs: &'a mut [MaybeUninit<u32>],
        short: &[u32],
        long: &[u32],
    ) -> (&'a mut [u32], bool) {
        assert!([short, long].iter().all(|it| (1..=MAX_PADDED_LIMBS).contains(&it.len())));
        assert!(limbs.len().is_multiple_of(STEP_LIMBS) && limbs.len() <= 2 * MAX_PADDED_LIMBS);
        let (start, count) = (limbs.as_mut_ptr().cast(), limbs.len());
        // SAFETY: the contract of `new`. The function writes every limb.
        unsafe {
            let settled =
                self.0(start, count, short.as_ptr(), short.len(), long.as_ptr(), long.len());
            (std::slice::from_raw_parts_mut(start, count), settled)
        }
    }

    /// As [`write`](Self::write), but all limbs, and into new memory that is never cleared.
    #[inline]
    pub(crate) fn boxed(self, short: &[u32], long: &[u32]) -> (Box<[u32]>, bool) {
        let mut limbs =
            Box::new_uninit_slice((short.len() + long.len()).next_multiple_of(STEP_LIMBS));
        let (_, settled) = self.write(&mut limbs, short, long);
        // SAFETY: `write` has written them all.
        (unsafe { limbs.assume_init() }, settled)
    }
}
