//! Copies the rows that a bitmap keeps.

use super::lane::Rows;
use crate::cpu::column::Kernels;
use crate::cpu::column::job::{Block, set_bits};
use crate::cpu::column::values::{Plain, Unaligned, WORD_ROWS};

impl Kernels {
    /// Copies the valid rows of a block. `out` has a place for each of them.
    #[inline(never)]
    pub(crate) fn copy_kept<T: Plain>(self, kept: &Block, rows: &[Unaligned<T>], out: &mut [T]) {
        if 8 * kept.null_count <= rows.len() {
            return copy_runs(kept, rows, out);
        }
        self.tier.run(
            #[inline(always)]
            move || match 16 * out.len() < rows.len() {
                true => copy_each(&kept.valid, rows, out),
                false => copy_in_fours(kept, rows, out),
            },
        );
    }
}

fn copy_runs<T: Plain>(kept: &Block, rows: Rows<'_, T>, out: &mut [T]) {
    let (mut start, gaps) = (0, kept.nulls());
    for (dropped, end) in set_bits(&gaps[..kept.word_count()]).chain([rows.len()]).enumerate() {
        for (place, row) in out[start - dropped..end - dropped].iter_mut().zip(&rows[start..end]) {
            *place = row.get();
        }
        start = end + 1;
    }
}

#[inline(always)]
fn copy_each<T: Plain>(kept: &[u64], rows: Rows<'_, T>, out: &mut [T]) {
    for (place, row) in out.iter_mut().zip(set_bits(kept)) {
        *place = rows[row].get();
    }
}

/// With four rows at a time, the end of a word is mispredicted less often.
#[inline(always)]
fn copy_in_fours<T: Plain>(kept: &Block, rows: Rows<'_, T>, out: &mut [T]) {
    let (mut done, mut words) = (0, 0);
    for (rows, mut mask) in rows.as_chunks::<WORD_ROWS>().0.iter().zip(kept.valid) {
        let count = mask.count_ones() as usize;
        // The surplus places of the last group are overwritten by later rows.
        let Some(places) = out.get_mut(done..done + count.next_multiple_of(4)) else { break };
        for group in places.as_chunks_mut::<4>().0 {
            for place in group {
                *place = rows[mask.trailing_zeros() as usize % WORD_ROWS].get();
                mask &= mask.wrapping_sub(1);
            }
        }
        (done, words) = (done + count, words + 1);
    }
    copy_each(&kept.valid[words..], &rows[words * WORD_ROWS..], &mut out[done..]);
}
