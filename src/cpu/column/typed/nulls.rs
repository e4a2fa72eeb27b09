//! Writes zeros to the null rows of a result.

use std::convert::identity;

use super::lane::Lane;
use super::tier::Tier;
use crate::cpu::column::job::{Block, set_bits};
use crate::cpu::column::values::{Slot, Unaligned, WORD_ROWS, written};

/// Every row of `out` has been written.
#[allow(unsafe_code)]
pub(super) fn zero_nulls<T: Lane>(tier: Tier, block: &Block, out: &mut [Slot<T>]) {
    if size_of::<T>() > 8 || block.null_count * 6 < out.len() || out.len() < WORD_ROWS {
        let zero = Slot::new(Unaligned::new(T::default()));
        let (words, rest) = out.as_chunks_mut::<WORD_ROWS>();
        if let Some(valid) = block.valid.get(words.len()) {
            set_bits(&[!valid & ((1 << rest.len()) - 1)]).for_each(|row| rest[row] = zero);
        }
        for (rows, valid) in words.iter_mut().zip(&block.valid) {
            let mut nulls = !valid;
            while nulls != 0 {
                rows[nulls.trailing_zeros() as usize] = zero;
                nulls &= nulls - 1;
            }
        }
        return;
    }
    // SAFETY: `Kernels::compute` and `Kernels::to_f64` write every row, and only they leave a block
    // in need of zeros.
    let (fours, rest) = unsafe { written(out) }.as_chunks_mut::<4>();
    let zero_four = identity(
        #[inline(always)]
        |rows: &mut [Unaligned<T>], bits: u64| {
            let masks = match size_of::<T>() {
                4 => NARROW_MASKS[bits as usize % 16].map(i64::from),
                _ => MASKS[bits as usize % 16],
            };
            for (row, mask) in rows.iter_mut().zip(masks) {
                *row = Unaligned::new(T::from_word(row.get().low_word() & mask));
            }
        },
    );
    zero_four(rest, block.valid[fours.len() / 16 % block.valid.len()] >> (4 * (fours.len() % 16)));
    tier.run(
        #[inline(always)]
        move || {
            for (fours, &word) in fours.chunks_mut(16).zip(&block.valid) {
                let mut bits = word;
                for rows in fours {
                    zero_four(rows, bits);
                    bits >>= 4;
                }
            }
        },
    );
}

/// For each four bits, the masks of four rows.
macro_rules! masks {
    () => {{
        let (mut masks, mut index) = ([[0; 4]; 16], 0);
        while index < 64 {
            masks[index / 4][index % 4] = if (index / 4) >> (index % 4) & 1 == 1 { -1 } else { 0 };
            index += 1;
        }
        masks
    }};
}

static MASKS: [[i64; 4]; 16] = masks!();
static NARROW_MASKS: [[i32; 4]; 16] = masks!();
