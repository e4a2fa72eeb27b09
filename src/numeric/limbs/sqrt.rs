//! The square root. A short one is found in binary words. A long one is found by Zimmermann's method:
//! the root of the top half, then one division and one square.

use super::{
    Algorithms, BASE, Remainder, WORD_BASE, add, decrement, increment, split_word, sub, trimmed,
};
use crate::numeric::scratch::with_zeros;
use crate::numeric::thresholds::BINARY_ROOT_LIMBS;
use crate::words::{Divisor, slices};

impl Algorithms {
    /// Writes the integer root into zeroed limbs. If the remainder is needed, it is left in `square`.
    ///
    /// `square` has `len` limbs, the top one not zero, and two zero limbs above them. `root` has
    /// `len.div_ceil(2)` limbs and one more.
    pub fn sqrt(&self, root: &mut [u32], square: &mut [u32], rest: Remainder) {
        let len = square.len() - 2;
        if len <= BINARY_ROOT_LIMBS {
            binary_root(root, &square[..len.next_multiple_of(2)]);
            if rest == Remainder::Needed {
                let root = trimmed(root);
                self.with_product(root, root, |product| sub(square, trimmed(product)));
            }
            return;
        }
        // The upper root is then longer than the lower, and the lower is at most one too large.
        let low_len = (len - 1) / 4;
        self.sqrt(&mut root[low_len..], &mut square[2 * low_len..], Remainder::Needed);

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

/// The square has an even number of limbs.
fn binary_root(root: &mut [u32], square: &[u32]) {
    const WORDS: usize = BINARY_ROOT_LIMBS / 2;
    let (mut words, mut len) = ([0; WORDS + 1], 0);
    for &[low, high] in square.as_chunks().0.iter().rev() {
        let pair = u64::from(high) * u64::from(BASE) + u64::from(low);
        words[len] = slices::mul_word(&mut words[..len], WORD_BASE, pair);
        len += usize::from(words[len] != 0);
    }
    if len == 0 {
        return;
    }
    let (mut binary, mut len) = ([0; WORDS / 2 + 1], len.div_ceil(2));
    slices::sqrt(&mut binary[..=len], &mut words[..2 * len]);
    for pair in root.as_chunks_mut().0 {
        *pair = split_word(Divisor::power_of_ten(16).divide(&mut binary[..len]));
        len = slices::trimmed(&binary[..len]).len();
    }
}
