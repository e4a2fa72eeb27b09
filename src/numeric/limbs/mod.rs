//! Natural numbers as slices of base-10^8 limbs, least significant first.
//!
//! A *lane* is a limb that still owes its carry: a signed number, in two's complement, from
//! `-2 * BASE` up to but excluding `3 * BASE`.

mod deficit_div;
mod div;
mod mul;
mod schoolbook_div;
mod sqrt;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;

use super::thresholds::{
    FFT_TERMS_PER_POINT, RECURSIVE_DIVISION_LIMBS, VECTOR_CARRY_LIMBS, VECTOR_DIVISION_LIMBS,
};
use crate::cpu::{InstructionSet, Kernel};

pub(super) const BASE: u32 = 100_000_000;
/// The base of a *word*, which is two limbs.
const WORD_BASE: u64 = BASE as u64 * BASE as u64;

/// Whether the caller reads the remainder. The last correction is often provably zero, and then
/// only the remainder would need the work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Remainder {
    Needed,
    Unused,
}

/// The number `limbs * BASE^shift`, so that a dividend needs no copy to gain zeros or lose limbs.
#[derive(Clone, Copy)]
pub(super) struct Dividend<'a> {
    pub limbs: &'a [u32],
    pub shift: isize,
}

impl Dividend<'_> {
    #[inline]
    fn shifted(self, limbs: isize) -> Self {
        Self { shift: self.shift + limbs, ..self }
    }

    /// Without its limbs after the point.
    #[inline]
    fn whole(self) -> Self {
        let limbs = self.limbs.get((-self.shift).max(0) as usize..).unwrap_or_default();
        Self { limbs, shift: self.shift.max(0) }
    }

    /// Copies the whole part into zeroed limbs. Any that do not fit are zero.
    #[inline]
    fn copy_into(self, buffer: &mut [u32]) {
        let Self { limbs, shift } = self.whole();
        let buffer = buffer.get_mut(shift as usize..).unwrap_or_default();
        let len = limbs.len().min(buffer.len());
        buffer[..len].copy_from_slice(&limbs[..len]);
    }
}

/// The kernel and the thresholds with which limbs are multiplied and divided.
#[derive(Clone, Copy, Debug)]
pub(super) struct Algorithms {
    pub kernel: Kernel,
    fft_terms_per_point: usize,
    vector_division_limbs: usize,
    recursive_division_limbs: usize,
}

impl Algorithms {
    #[inline]
    pub fn new(kernel: Kernel) -> Self {
        Self::with_thresholds(
            kernel,
            [FFT_TERMS_PER_POINT, VECTOR_DIVISION_LIMBS, RECURSIVE_DIVISION_LIMBS],
        )
    }

    /// Below these bounds the recursions would not end, and above them columns would overflow.
    #[inline]
    pub fn with_thresholds(
        kernel: Kernel,
        [fft, vector_division, recursive_division]: [usize; 3],
    ) -> Self {
        Self {
            kernel,
            fft_terms_per_point: fft.clamp(1, 200),
            vector_division_limbs: vector_division.clamp(8, 127),
            recursive_division_limbs: recursive_division.clamp(8, 790),
        }
    }

    /// Whether the kernel's vectors have 32 bytes or more.
    #[inline]
    fn has_wide_vectors(&self) -> bool {
        matches!(
            self.kernel.info().instruction_set(),
            InstructionSet::Avx2 | InstructionSet::Avx512
        )
    }

    /// `larger + smaller` or `larger - smaller`, with one limb more. Neither is empty.
    #[inline(always)]
    pub fn boxed_sum(&self, larger: &[u32], smaller: &[u32], subtracts: bool) -> Box<[u32]> {
        let (mut sum, settled) = self.kernel.numeric().boxed_sum(larger, smaller, subtracts);
        if !settled {
            ripple(&mut sum);
        }
        sum
    }

    /// Turns lanes into as many limbs, and returns the carry out of the last.
    #[inline]
    pub fn carry(&self, limbs: &mut [u32], lanes: &[u32]) -> i32 {
        if lanes.len() < VECTOR_CARRY_LIMBS {
            limbs.copy_from_slice(lanes);
            return ripple(limbs);
        }
        limbs[0] = (lanes[0] as i32).rem_euclid(BASE as i32) as u32;
        let carry = (lanes[lanes.len() - 1] as i32).div_euclid(BASE as i32);
        // The kernel moves each carry by one limb, which settles all but runs of nines or zeros.
        let settled = self.kernel.numeric().carry_once(&mut limbs[1..], lanes);
        if settled { carry } else { carry + ripple(limbs) }
    }
}

/// Carries lanes in place, one after the other. Returns the carry out of the last.
fn ripple(lanes: &mut [u32]) -> i32 {
    let mut carry = 0;
    for lane in lanes {
        // The bias makes the division unsigned.
        let biased = lane.wrapping_add_signed(carry + 4 * BASE as i32);
        *lane = biased % BASE;
        carry = (biased / BASE) as i32 - 4;
    }
    carry
}

/// Adds in place, and drops the carry out of the last limb.
pub(super) fn add(limbs: &mut [u32], amount: &[u32]) {
    let (low, high) = limbs.split_at_mut(amount.len());
    let mut carry = 0;
    for (limb, amount) in low.iter_mut().zip(amount) {
        let sum = *limb + amount;
        let next = u32::from(sum + carry >= BASE);
        (*limb, carry) = (sum + carry - next * BASE, next);
    }
    increment(high, carry);
}

/// Subtracts in place, and returns whether that wrapped below zero.
pub(super) fn sub(limbs: &mut [u32], amount: &[u32]) -> bool {
    let (low, high) = limbs.split_at_mut(amount.len());
    let mut borrow = 0;
    for (limb, &amount) in low.iter_mut().zip(amount) {
        let difference = *limb as i32 - amount as i32 + borrow;
        borrow = difference >> 31;
        *limb = (difference + (borrow & BASE as i32)) as u32;
    }
    borrow < 0 && decrement(high)
}

/// Adds at most `BASE` to the lowest limb, and drops the carry out of the last.
#[inline]
pub(super) fn increment(limbs: &mut [u32], mut amount: u32) {
    for limb in limbs {
        *limb += amount;
        if *limb < BASE {
            return;
        }
        *limb -= BASE;
        amount = 1;
    }
}

/// Subtracts one, and returns whether that wrapped below zero.
fn decrement(limbs: &mut [u32]) -> bool {
    for limb in limbs {
        if *limb > 0 {
            *limb -= 1;
            return false;
        }
        *limb = BASE - 1;
    }
    true
}

/// Without its leading zeros.
#[inline]
pub(super) fn trimmed(limbs: &[u32]) -> &[u32] {
    &limbs[..limbs.iter().rposition(|&limb| limb != 0).map_or(0, |top| top + 1)]
}

/// Compares from the highest limb down, as if the shorter were padded at its low end.
pub(super) fn compare_from_top(a: &[u32], b: &[u32]) -> Ordering {
    a.iter().rev().cmp(b.iter().rev())
}

/// The caller has checked that the number fits.
pub(super) fn to_u128(limbs: &[u32]) -> u128 {
    limbs.iter().rev().fold(0, |value, &limb| value * u128::from(BASE) + u128::from(limb))
}

/// Writes into zeroed limbs, of which there are enough.
pub(super) fn write_u128(limbs: &mut [u32], mut value: u128) {
    let mut next = 0;
    while value > u128::from(u64::MAX) {
        let upper = value / u128::from(WORD_BASE);
        let word = (value - upper * u128::from(WORD_BASE)) as u64;
        limbs[next..next + 2].copy_from_slice(&split_word(word));
        (value, next) = (upper, next + 2);
    }
    let mut value = value as u64;
    while value > 0 {
        limbs[next] = (value % u64::from(BASE)) as u32;
        (value, next) = (value / u64::from(BASE), next + 1);
    }
}

#[inline]
fn split_word(word: u64) -> [u32; 2] {
    [(word % u64::from(BASE)) as u32, (word / u64::from(BASE)) as u32]
}
