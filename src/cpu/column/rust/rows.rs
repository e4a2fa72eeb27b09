//! What the plain loops share: the walk over a job's rows.

use std::ops::Range;

use crate::cpu::column::job::{Job, set_bits};
use crate::cpu::column::{I256, Lane, Pair, Slot, Unaligned};
use crate::words::{Signed, Uint};

/// Writes `result` of each valid row, and a zero for each null. `None` makes the row hard.
#[inline(always)]
pub(super) fn map(job: &mut Job<'_>, mut result: impl FnMut(usize) -> Option<Signed<2>>) {
    let Job { block, out, limit, .. } = job;
    let (valid, limit) = (block.valid, Uint::from_u128(*limit));
    for row in set_bits(&valid[..block.word_count()]) {
        match result(row).filter(|value| value.magnitude <= limit) {
            Some(value) if out.width() == 16 => {
                out.typed()[row] =
                    Slot::new(Unaligned::new(Pair::from_words(value.to_twos_complement())));
            }
            Some(value) => out.set(row, (value.to_twos_complement().low_u128() as i128).into()),
            None => block.mark_row_hard(row),
        }
    }
    if block.null_count > 0 {
        set_bits(&block.nulls()[..block.word_count()])
            .for_each(|row| out.set(row, I256::default()));
    }
}

/// As [`map`], with where each field lies.
#[inline(always)]
pub(super) fn map_fields(
    job: &mut Job<'_>,
    mut result: impl FnMut(Range<usize>) -> Option<Signed<2>>,
) {
    let [starts, ends, _] = job.inputs;
    let narrow = (starts.width() == 4).then(|| (starts.typed::<i32>(), ends.typed::<i32>()));
    map(
        job,
        #[inline(always)]
        |row| {
            // A negative offset becomes one beyond any slice.
            let (start, end) = match narrow {
                Some((starts, ends)) => (starts[row].get().into(), ends[row].get().into()),
                None => (starts.get_i64(row), ends.get_i64(row)),
            };
            result(usize::try_from(start as u64).ok()?..usize::try_from(end as u64).ok()?)
        },
    );
}
