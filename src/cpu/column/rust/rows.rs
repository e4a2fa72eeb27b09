//! What the plain loops share: the walk over a job's rows, and rounding.

use std::ops::{Range, Sub};

use crate::cpu::column::job::{Block, Direction, Job, set_bits};
use crate::cpu::column::values::WORD_ROWS;

pub(super) const POWERS: [u64; 20] = {
    let mut powers = [1; 20];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// The index of each word of the block's bitmaps, and its rows.
#[inline(always)]
pub(super) fn words(block: &Block) -> impl Iterator<Item = (usize, Range<usize>)> + use<> {
    let count = block.rows.len();
    (0..count.div_ceil(WORD_ROWS))
        .map(move |word| (word, word * WORD_ROWS..count.min((word + 1) * WORD_ROWS)))
}

/// Writes `result` of the first `N` inputs in each row. `None` makes the row hard.
#[inline(always)]
pub(super) fn map<const N: usize>(job: &mut Job<'_>, result: impl Fn([i128; N]) -> Option<i128>) {
    map_from(0, job, result);
}

/// As [`map`], from this word on.
#[inline(always)]
pub(super) fn map_from<const N: usize>(
    first_word: usize,
    job: &mut Job<'_>,
    result: impl Fn([i128; N]) -> Option<i128>,
) {
    let mut buffers = [None; N];
    for (word, rows) in words(job.block).skip(first_word) {
        let (mut hard, mut inputs) = (0, [&[][..]; N]);
        for ((input, values), buffer) in inputs.iter_mut().zip(job.inputs).zip(&mut buffers) {
            *input = values.widened(rows.clone(), buffer, &mut hard);
        }
        if hard == u64::MAX {
            job.block.hard[word] = job.block.valid[word];
            zero_nulls(job, word, rows);
            continue;
        }
        write_word(
            job,
            (word, rows),
            hard,
            #[inline(always)]
            |index| result(std::array::from_fn(|input| i128::from_ne_bytes(inputs[input][index]))),
        );
    }
}

/// Writes `result` of where each field lies. `None` makes the row hard.
#[inline(always)]
pub(super) fn map_fields(job: &mut Job<'_>, result: impl Fn(Range<usize>) -> Option<i128>) {
    let [starts, ends, _] = job.inputs;
    for (word, rows) in words(job.block) {
        let first = rows.start;
        write_word(
            job,
            (word, rows),
            0,
            #[inline(always)]
            |index| {
                let start = usize::try_from(starts.get_i64(first + index)).ok()?;
                result(start..usize::try_from(ends.get_i64(first + index)).ok()?)
            },
        );
    }
}

/// Runs through the nulls, and then gives them a zero.
#[inline(always)]
fn write_word(
    job: &mut Job<'_>,
    (word, rows): (usize, Range<usize>),
    mut hard: u64,
    result: impl Fn(usize) -> Option<i128>,
) {
    let limit = job.limit;
    job.out.fill_with(
        rows.clone(),
        #[inline(always)]
        |index| match result(index) {
            Some(value) if (value as u128).wrapping_add(limit) <= 2 * limit => value,
            _ => {
                cold();
                hard |= 1 << index;
                0
            }
        },
    );
    job.block.hard[word] |= hard & job.block.valid[word];
    zero_nulls(job, word, rows);
}

#[inline(always)]
pub(super) fn zero_nulls(job: &mut Job<'_>, word: usize, rows: Range<usize>) {
    let nulls = !job.block.valid[word] & u64::MAX >> (WORD_ROWS - rows.len());
    set_bits(&[nulls]).for_each(|index| job.out.set(rows.start + index, 0.into()));
}

#[cold]
fn cold() {}

/// Calls `visit` with each row of the first input, and a mask that is 0 for a row to leave out.
#[inline(always)]
pub(super) fn visit(job: &mut Job<'_>, mut visit: impl FnMut(i128, i128)) {
    let mut buffer = None;
    for (word, rows) in words(job.block) {
        let mut hard = job.block.hard[word];
        let values = job.inputs[0].widened(rows, &mut buffer, &mut hard);
        let wanted = job.block.valid[word] & !hard;
        job.block.hard[word] = job.block.valid[word] & hard;
        for (index, value) in values.iter().enumerate() {
            visit(i128::from_ne_bytes(*value), -i128::from(wanted >> index & 1));
        }
    }
}

/// A quotient with its sign, rounded by what the division left over.
#[inline(always)]
pub(super) fn rounded<T: Copy + Default + Ord + Sub<Output = T>>(
    (quotient, remainder): (u128, T),
    divisor: T,
    negative: bool,
    direction: Direction,
) -> Option<i128> {
    let against_half = remainder.cmp(&(divisor - remainder));
    let up = direction.rounds_up(
        remainder != T::default(),
        against_half,
        quotient & 1 == 1,
        negative,
    )?;
    Some(signed(quotient + u128::from(up), negative))
}

/// A magnitude of 2^127 gives the least value, which is beyond any limit. It takes no branch, as
/// signs are hard to predict.
#[inline(always)]
pub(super) fn signed(magnitude: u128, negative: bool) -> i128 {
    let mask = -i128::from(negative);
    (magnitude as i128 ^ mask).wrapping_sub(mask)
}

/// One instruction where both fit a word; a 128-bit division is a call.
#[inline(always)]
pub(super) fn div_rem(dividend: u128, divisor: u128) -> (u128, u128) {
    if (dividend | divisor) >> 64 == 0 {
        let (dividend, divisor) = (dividend as u64, divisor as u64);
        return ((dividend / divisor).into(), (dividend % divisor).into());
    }
    let quotient = dividend / divisor;
    (quotient, dividend - quotient * divisor)
}
