//! The NUMERIC leaf functions of both families, behind safe methods.
//!
//! They work on base-10^8 limbs, least significant first. The square root has no leaf of its own,
//! and longer products are in [`ifma`](super::ifma) and [`fft`](super::fft).
#![allow(unsafe_code)]

mod c;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod columns;
mod functions;
mod product;
mod rust;
#[cfg(test)]
mod tests;

use std::mem::MaybeUninit;

use functions::BASE;
pub(super) use functions::ProductFunction;
pub(crate) use functions::{BLOCK_LIMBS, Functions, MAX_PADDED_LIMBS, STEP_LIMBS};
pub(crate) use product::Product;

use super::table::{Runnable, Table};

// SAFETY: build.rs compiles the C rows, and `compiled_for!` the Rust ones, for the table's features.
pub(super) static TABLE: Table<Functions> =
    unsafe { Table::new("numeric", c::ROWS, rust::ROWS, gives_known_answers) };

impl Runnable<Functions> {
    /// Writes the product as whole blocks of lanes: limbs under `3 * BASE` that still owe a carry.
    ///
    /// `padded` is the long factor between two blocks of zeros. A column is summed in 64 bits,
    /// which holds for a short factor of up to 1800 limbs.
    #[inline]
    pub(crate) fn multiply(self, lanes: &mut [u32], short: &[u32], padded: &[u32]) {
        let long = &padded[BLOCK_LIMBS..];
        assert!(long.len() > BLOCK_LIMBS && lanes.len().is_multiple_of(BLOCK_LIMBS));
        let (function, long_len) = (self.functions().multiply, long.len() - BLOCK_LIMBS);
        let long = padded.as_ptr().wrapping_add(BLOCK_LIMBS);
        // SAFETY: a `Runnable` proves the instruction set. The lanes are whole blocks, and a row is
        // read only where it overlaps the long factor, so at most a block beyond either end.
        unsafe {
            function(lanes.as_mut_ptr(), lanes.len(), short.as_ptr(), short.len(), long, long_len);
        }
    }

    #[inline(always)]
    pub(crate) fn product(self) -> Product {
        // SAFETY: a `Runnable` proves the instruction set, and both families keep the contract.
        unsafe { Product::new(self.functions().product) }
    }

    /// Divides by `1 - d` in place, where the deficit `d` is so small that a step of the quotient
    /// depends only on the steps above it: its limbs start after `STEP_LIMBS + 1` zero limbs.
    ///
    /// The dividend is whole steps of limbs and two more, and becomes lanes under `3 * BASE`.
    /// Columns below the first are dropped. `padded` is the deficit's limbs, each at most `BASE`,
    /// between two steps of zeros. A column holds the sum of 800 rows.
    #[inline]
    pub(crate) fn divide(self, lanes: &mut [u32], padded: &[u32]) {
        assert!(lanes.len() % STEP_LIMBS == 2 && padded.len() > 2 * STEP_LIMBS);
        let (deficit, len) =
            (padded.as_ptr().wrapping_add(STEP_LIMBS), padded.len() - 2 * STEP_LIMBS);
        // SAFETY: a `Runnable` proves the instruction set. A row is read only where it overlaps
        // the deficit, so at most a step beyond either end.
        unsafe { (self.functions().divide)(lanes.as_mut_ptr(), lanes.len() - 2, deficit, len) }
    }

    /// Writes `a + b` or `a - b`, with one limb more than `a`, and returns it. The flag is false
    /// where some limbs are lanes that still owe a carry.
    ///
    /// `b` is not empty, and no longer than `a`.
    #[inline(always)]
    pub(crate) fn sum<'a>(
        self,
        sum: &'a mut [MaybeUninit<u32>],
        a: &[u32],
        b: &[u32],
        subtract: bool,
    ) -> (&'a mut [u32], bool) {
        assert!(!b.is_empty() && b.len() <= a.len() && sum.len() == a.len() + 1);
        let (function, start) = (self.functions().add, sum.as_mut_ptr().cast());
        // SAFETY: a `Runnable` proves the instruction set, and the lengths are as it needs them.
        // It writes every limb.
        unsafe {
            let settled = function(start, a.as_ptr(), a.len(), b.as_ptr(), b.len(), subtract);
            (std::slice::from_raw_parts_mut(start, sum.len()), settled)
        }
    }

    /// As [`sum`](Self::sum), into new memory that is never cleared.
    #[inline(always)]
    pub(crate) fn boxed_sum(self, a: &[u32], b: &[u32], subtract: bool) -> (Box<[u32]>, bool) {
        let mut limbs = Box::new_uninit_slice(a.len() + 1);
        let (_, settled) = self.sum(&mut limbs, a, b, subtract);
        // SAFETY: `sum` has written them all.
        (unsafe { limbs.assume_init() }, settled)
    }

    /// Makes `limbs[i]` from `lanes[i + 1]`, less its own carry, plus the carry of `lanes[i]`.
    /// Lanes are signed, from `-2 * BASE` to under `3 * BASE`.
    ///
    /// Returns whether every result is a limb. If not, the results are lanes again.
    #[inline]
    pub(crate) fn carry_once(self, limbs: &mut [u32], lanes: &[u32]) -> bool {
        assert!(lanes.len() == limbs.len() + 1);
        // SAFETY: a `Runnable` proves the instruction set, and the lengths are as it reads them.
        unsafe { (self.functions().carry)(limbs.as_mut_ptr(), lanes.as_ptr(), limbs.len()) }
    }

    /// Adds big-endian groups of four digits to as many lanes, or subtracts them. Returns whether
    /// all were under 10000; they count either way. The caller keeps the lanes far from overflow.
    #[inline]
    pub(crate) fn accumulate(self, lanes: &mut [i64], groups: &[[u8; 2]], negative: bool) -> bool {
        assert!(lanes.len() == groups.len());
        let function = self.functions().accumulate;
        // SAFETY: a `Runnable` proves the instruction set, and there is a lane for each group.
        unsafe { function(lanes.as_mut_ptr(), groups.as_ptr(), groups.len(), negative) }
    }
}

/// Checks all functions, at lengths that reach both the vector loops and what follows them.
///
/// Must not allocate: it runs inside the first checksum call.
fn gives_known_answers(kernel: Runnable<Functions>) -> bool {
    multiplies_and_carries(kernel) && divides(kernel) && adds(kernel) && accumulates(kernel)
}

fn multiplies_and_carries(kernel: Runnable<Functions>) -> bool {
    let mut padded = [0; 53 + 2 * BLOCK_LIMBS];
    for (limb, index) in padded[BLOCK_LIMBS..].iter_mut().zip(1..=53_u32) {
        *limb = index.wrapping_mul(0x9E37_79B1) % BASE;
    }
    let long = &padded[BLOCK_LIMBS..][..53];
    let short = &long[7..48];
    let (mut lanes, mut limbs) = ([0; 1 + 3 * BLOCK_LIMBS], [0; 94]);
    kernel.multiply(&mut lanes[1..], short, &padded);
    kernel.carry_once(&mut limbs, &lanes[..95])
        && limbs.iter().all(|&limb| limb < BASE)
        && super::residue::confirms(&limbs, short, long)
        && {
            let mut memory = [MaybeUninit::new(0); 6 * STEP_LIMBS];
            let (product, settled) = kernel.product().write(&mut memory, short, long);
            settled && product[..94] == limbs
        }
        && !kernel.carry_once(&mut limbs[..1], &[-1_i32 as u32, 0])
}

/// With a deficit of one limb, the quotient is a geometric series. None of its terms carries.
fn divides(kernel: Runnable<Functions>) -> bool {
    const SPACING: usize = STEP_LIMBS + 2;
    let (mut lanes, mut padded) = ([0; 3 * STEP_LIMBS + 2], [0; 2 * STEP_LIMBS + 1]);
    padded[STEP_LIMBS] = 7;
    let top = 2 * SPACING..3 * STEP_LIMBS;
    top.clone().for_each(|index| lanes[index] = index as u32);
    kernel.divide(&mut lanes, &padded);
    top.into_iter().all(|index| {
        [0, 1, 2].map(|term| lanes[index - term * SPACING])
            == [1, 7, 49].map(|it| it * index as u32)
    })
}

/// Every limb carries, and then borrows.
fn adds(kernel: Runnable<Functions>) -> bool {
    let a: [_; 40] = std::array::from_fn(|index| BASE - 2 - index as u32);
    let [mut first, mut second] = [[MaybeUninit::new(0); 42]; 2];
    let (sum, settled) = kernel.sum(&mut first[..41], &a, &a, false);
    let doubled = settled && sum[20] == BASE - 43 && sum[40] == 1;
    let (difference, settled) = kernel.sum(&mut second, sum, &a, true);
    doubled && settled && difference[..40] == a
}

fn accumulates(kernel: Runnable<Functions>) -> bool {
    let mut groups: [_; 99] = std::array::from_fn(|index| (101 * index as u16).to_be_bytes());
    let mut lanes = [7; 99];
    let added = kernel.accumulate(&mut lanes, &groups, true)
        && lanes.iter().zip(0..).all(|(&lane, index)| lane == 7 - 101 * index);
    groups[5] = 10_000_u16.to_be_bytes();
    added && !kernel.accumulate(&mut lanes, &groups, false) && lanes[98] == 7
}
