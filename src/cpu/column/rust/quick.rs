//! The usual case, as in `kernels/column_quick.h`: 128-bit rows, with one test for a word of them.
//! Each function returns how many words it has done.
//!
//! Rows are pairs of `u64` here, as the compiler vectorizes no `i128`.

use super::rows::{words, zero_nulls};
use crate::cpu::column::job::Job;

/// a - b is !(!a + b), so `flip` is 0 to add, and all ones to subtract.
#[inline(always)]
pub(super) fn add(job: &mut Job<'_>, flip: u64) -> usize {
    map(
        job,
        #[inline(always)]
        |[a_low, a_high], [b_low, b_high], bound| {
            let (a_low, a_high) = (a_low ^ flip, a_high ^ flip);
            let low = a_low.wrapping_add(b_low);
            let carry = (a_low & b_low | (a_low | b_low) & !low) >> 63;
            let high = a_high.wrapping_add(b_high).wrapping_add(carry);
            ([low ^ flip, high ^ flip], a_high.wrapping_add(bound) | b_high.wrapping_add(bound), 0)
        },
    )
}

#[inline(always)]
pub(super) fn multiply(job: &mut Job<'_>) -> usize {
    let too_long = |[low, high]: [u64; 2]| high ^ (low as i64 >> 63) as u64;
    map(
        job,
        #[inline(always)]
        |a, b, bound| {
            let product = i128::from(a[0] as i64) * i128::from(b[0] as i64);
            let high = (product >> 64) as u64;
            ([product as u64, high], high.wrapping_add(bound), too_long(a) | too_long(b))
        },
    )
}

/// `result` gets the low and high word of two operands, and a power of two up to a quarter of the
/// limit's high word. Beside its value it gives a number that must be under twice that bound, and
/// one that must be zero.
#[inline(always)]
fn map(
    job: &mut Job<'_>,
    result: impl Fn([u64; 2], [u64; 2], u64) -> ([u64; 2], u64, u64),
) -> usize {
    let [a, b, _] = job.inputs;
    let (Some(bits), [16, 16, 16]) =
        ((job.limit >> 66).checked_ilog2(), [a.width(), b.width(), job.out.width()])
    else {
        return 0;
    };
    let bound = 1 << bits;
    for (word, rows) in words(job.block) {
        let (a, b) = (a.of_128_bits(rows.clone()), b.of_128_bits(rows.clone()));
        let (mut biased, mut doubt) = (0, 0);
        job.out.slice(rows.clone()).fill_from(a.iter().zip(b).map(
            #[inline(always)]
            |(a, b)| {
                let (value, more_biased, more_doubt) = result(halves(a), halves(b), bound);
                (biased, doubt) = (biased | more_biased, doubt | more_doubt);
                low_first(value)
            },
        ));
        if biased >= 2 * bound || doubt != 0 {
            return word;
        }
        zero_nulls(job, word, rows);
    }
    words(job.block).count()
}

#[inline(always)]
fn halves(value: &[u8; 16]) -> [u64; 2] {
    let halves = value.as_chunks().0;
    low_first([u64::from_ne_bytes(halves[0]), u64::from_ne_bytes(halves[1])])
}

/// From the order in memory, and back.
#[inline(always)]
fn low_first([first, second]: [u64; 2]) -> [u64; 2] {
    if cfg!(target_endian = "little") { [first, second] } else { [second, first] }
}
