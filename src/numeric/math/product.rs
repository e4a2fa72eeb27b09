//! Products of binary words. Fixed point needs only the upper part, which is half the work.

use std::ops::RangeInclusive;

use super::natural::Natural;
use crate::numeric::limbs::{self, BASE};
use crate::words::slices::{product, trimmed};

/// The lengths of the shorter factor at which [`by_decimal`] is used. Below them, the upper half
/// of the schoolbook product costs less; above, its columns would overflow.
pub(super) const LONG_PRODUCT_WORDS: RangeInclusive<usize> = 320..=27_000;

/// Fills `out`, which has room, with the product less its `dropped` lowest words.
///
/// Only one of the dropped columns is summed. So the result is too small by less than one unit
/// for each word of the shorter factor, and one more. It is exact if nothing is dropped.
pub(super) fn mul(out: &mut [u64], a: &[u64], b: &[u64], dropped: usize) {
    let (a, b) = (trimmed(a), trimmed(b));
    let len = if a.is_empty() || b.is_empty() { 0 } else { a.len() + b.len() };
    let kept = len.saturating_sub(dropped).min(out.len());
    let (out, above) = out.split_at_mut(kept);
    above.fill(0);
    if LONG_PRODUCT_WORDS.contains(&a.len().min(b.len())) && kept >= *LONG_PRODUCT_WORDS.start() {
        // Words that reach no column which counts are left out.
        let a_skip = dropped.saturating_sub(b.len() + 1);
        let b_skip = dropped.saturating_sub(a.len() + 1);
        let full = by_decimal(&a[a_skip..], &b[b_skip..]);
        out.copy_from_slice(&full[dropped - a_skip - b_skip..][..kept]);
    } else if kept > 0 && std::ptr::eq(a, b) {
        columns::<true>(out, a, b, dropped);
    } else if kept > 0 {
        columns::<false>(out, a, b, dropped);
    }
}

/// [`mul`] for three slices of one length, whose last word is the one before the point.
#[inline]
pub(super) fn mul_fractions(out: &mut [u64], a: &[u64], b: &[u64]) {
    match out.len() {
        2 => unrolled::<2>(out, a, b),
        3 => unrolled::<3>(out, a, b),
        4 => unrolled::<4>(out, a, b),
        5 => unrolled::<5>(out, a, b),
        6 => unrolled::<6>(out, a, b),
        7 => unrolled::<7>(out, a, b),
        8 => unrolled::<8>(out, a, b),
        9 => unrolled::<9>(out, a, b),
        len => mul(out, a, b, len - 1),
    }
}

/// At these lengths, the loops would cost more than the products.
#[inline(never)]
fn unrolled<const LEN: usize>(out: &mut [u64], a: &[u64], b: &[u64]) {
    let (out, a, b) = (&mut out[..LEN], &a[..LEN], &b[..LEN]);
    let mut carry = 0_u128;
    // Written out, since the compiler does not unroll a loop around one whose length varies.
    macro_rules! columns {
        ($($index:literal)*) => {$(
            let column = LEN - 2 + $index;
            if column < 2 * LEN - 1 {
                let (mut sum, mut overflows) = (carry, 0_u64);
                for index in (column + 1).saturating_sub(LEN)..LEN.min(column + 1) {
                    let overflow;
                    (sum, overflow) = sum.overflowing_add(product(a[index], b[column - index]));
                    overflows += u64::from(overflow);
                }
                carry = sum >> 64 | u128::from(overflows) << 64;
                if column >= LEN - 1 {
                    out[column + 1 - LEN] = sum as u64;
                }
            }
        )*};
    }
    columns!(0 1 2 3 4 5 6 7 8 9);
    debug_assert_eq!(carry, 0);
}

/// The schoolbook product, a column at a time. A square has each product twice, and takes it once.
fn columns<const SQUARE: bool>(out: &mut [u64], a: &[u64], b: &[u64], dropped: usize) {
    let mut carry = 0_u128;
    for column in dropped.saturating_sub(1)..dropped + out.len() {
        let start = (column + 1).saturating_sub(b.len());
        let end = if SQUARE { column.div_ceil(2) } else { a.len().min(column + 1) };
        let (mut sum, mut overflows) = (0_u128, 0_u64);
        for (&x, &y) in a[start..end].iter().zip(b[..column + 1 - start].iter().rev()) {
            let overflow;
            (sum, overflow) = sum.overflowing_add(product(x, y));
            overflows += u64::from(overflow);
        }
        let mut overflow;
        if SQUARE {
            (sum, overflows) = (sum << 1, overflows << 1 | (sum >> 127) as u64);
            if column % 2 == 0 {
                (sum, overflow) = sum.overflowing_add(product(a[end], a[end]));
                overflows += u64::from(overflow);
            }
        }
        (sum, overflow) = sum.overflowing_add(carry);
        carry = sum >> 64 | u128::from(overflows + u64::from(overflow)) << 64;
        if column >= dropped {
            out[column - dropped] = sum as u64;
        }
    }
}

/// The whole product, as long as both factors together, on the library's decimal product, which is
/// far faster at great lengths.
///
/// This is Kronecker's substitution. Each half word gets three limbs to itself. They hold a sum of
/// 54,000 products of half words, so the decimal product shows each binary column apart.
fn by_decimal(a: &[u64], b: &[u64]) -> Vec<u64> {
    let spread = |words: &[u64]| {
        let mut limbs = Vec::with_capacity(6 * words.len());
        for &word in words {
            let (low, high) = (word as u32, (word >> 32) as u32);
            limbs.extend([low % BASE, low / BASE, 0, high % BASE, high / BASE, 0]);
        }
        Natural::new(limbs)
    };
    let Natural(mut columns) = spread(a).mul(&spread(b));
    columns.resize(6 * (a.len() + b.len()), 0);
    let mut carry = 0;
    let word = |pair: &[u32]| {
        let sum = carry + limbs::to_u128(&pair[..3]) + (limbs::to_u128(&pair[3..]) << 32);
        carry = sum >> 64;
        sum as u64
    };
    columns.chunks_exact(6).map(word).collect()
}
