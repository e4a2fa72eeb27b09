//! Zimmermann's square root: the root of the top half, then one division and one square.

use super::{Algorithms, Remainder, add, decrement, increment, sub, to_u128, trimmed, write_u128};
use crate::numeric::scratch::with_zeros;

/// A square of this many limbs fits 128 bits.
const MACHINE_LIMBS: usize = 4;

impl Algorithms {
    /// Writes the integer root into zeroed limbs, and leaves `square - root^2` in `square`.
    ///
    /// `square` has `len` limbs, the top one not zero, and two zero limbs above them. `root` has
    /// `len.div_ceil(2)` limbs and one more.
    pub fn sqrt(&self, root: &mut [u32], square: &mut [u32]) {
        let len = square.len() - 2;
        if len <= MACHINE_LIMBS {
            let value = to_u128(&square[..len]);
            let machine_root = value.isqrt();
            square.fill(0);
            write_u128(square, value - machine_root * machine_root);
            return write_u128(root, machine_root);
        }
        // The upper root is then longer than the lower, and the lower is at most one too large.
        let low_len = (len - 1) / 4;
        self.sqrt(&mut root[low_len..], &mut square[2 * low_len..]);

        with_zeros(root.len() + 1, |memory| {
            let (low, doubled) = memory.split_at_mut(low_len + 1);
            doubled.copy_from_slice(&root[low_len..]);
            add(doubled, &root[low_len..]);
            let doubled = trimmed(doubled);
            let dividend = &mut square[low_len..][..low.len() + doubled.len()];
            self.div(low, dividend, doubled, Remainder::Needed);
            root[..low_len].copy_from_slice(&low[..low_len]);
            increment(&mut root[low_len..], low[low_len]);

            let remainder = &mut square[..=root.len()];
            let low = trimmed(low);
            if self.with_product(low, low, |square| sub(remainder, trimmed(square))) {
                // (root - 1)^2 is root^2 - root - (root - 1).
                add(remainder, root);
                decrement(root);
                add(remainder, root);
            }
        });
    }
}
