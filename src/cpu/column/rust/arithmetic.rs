//! Arithmetic, comparison and aggregates.

use super::quick;
use super::rows::{POWERS, div_rem, map, map_from, rounded, signed, visit, words};
use crate::cpu::column::job::Job;

#[inline(always)]
fn narrow(value: i128) -> Option<i64> {
    value.try_into().ok()
}

#[inline(always)]
fn product(a: i128, b: i128) -> Option<i128> {
    match (narrow(a), narrow(b)) {
        (Some(a), Some(b)) => Some(i128::from(a) * i128::from(b)),
        (None, Some(b)) => long_product(a, b),
        (Some(a), None) => long_product(b, a),
        (None, None) => None,
    }
}

#[inline(always)]
fn long_product(long: i128, short: i64) -> Option<i128> {
    let low = i128::from(long as u64) * i128::from(short);
    let high = narrow((long >> 64) * i128::from(short) + (low >> 64))?;
    Some(i128::from(high) << 64 | i128::from(low as u64))
}

/// Of magnitudes: the quotient and the remainder, then the divisor.
#[inline(always)]
fn divided(dividend: i128, divisor: i128) -> Option<((u128, u128), u128)> {
    let [dividend, divisor] =
        [dividend, divisor].map(|value| signed(value as u128, value < 0) as u128);
    (divisor != 0).then(|| (div_rem(dividend, divisor), divisor))
}

dispatched! {
    pub(super) fn add(job: &mut Job<'_>) {
        map_from(quick::add(job, 0), job, |[a, b]| a.checked_add(b));
    }

    pub(super) fn subtract(job: &mut Job<'_>) {
        map_from(quick::add(job, u64::MAX), job, |[a, b]| a.checked_sub(b));
    }

    pub(super) fn multiply(job: &mut Job<'_>) {
        map_from(quick::multiply(job), job, |[a, b]| product(a, b));
    }

    pub(super) fn round(job: &mut Job<'_>, exponent: u32) {
        let (unit, direction) = (POWERS[exponent as usize], job.direction);
        let reciprocal = u128::from(u64::MAX / unit);
        map(job, #[inline(always)] |[a]| {
            let Some(magnitude) = narrow(a).map(i64::unsigned_abs) else {
                let (quotient, rest) = divided(a, unit.into())?.0;
                return rounded((quotient, rest as u64), unit, a < 0, direction);
            };
            // The reciprocal is rounded down, so the estimate is at most one short.
            let estimate = ((u128::from(magnitude) * reciprocal) >> 64) as u64;
            let quotient = estimate + u64::from(magnitude - estimate * unit >= unit);
            rounded((quotient.into(), magnitude - quotient * unit), unit, a < 0, direction)
        });
    }

    pub(super) fn divide(job: &mut Job<'_>) {
        let direction = job.direction;
        map(job, #[inline(always)] |[a, b, c]| {
            let dividend = product(a, b)?;
            let (parts, divisor) = divided(dividend, c)?;
            rounded(parts, divisor, dividend ^ c < 0, direction)
        });
    }

    pub(super) fn remainder(job: &mut Job<'_>) {
        map(job, #[inline(always)] |[a, b, c]| {
            let dividend = product(a, b)?;
            Some(signed(divided(dividend, c)?.0.1, dividend < 0))
        });
    }

    pub(super) fn compare(job: &mut Job<'_>, orders: u32) {
        let (mut left, mut right) = (None, None);
        let Some(matches) = &mut job.matches else { return };
        for (word, rows) in words(job.block) {
            let (mut hard, mut holds) = (job.block.hard[word], 0);
            let a = job.inputs[0].widened(rows.clone(), &mut left, &mut hard);
            let b = job.inputs[1].widened(rows, &mut right, &mut hard);
            for (index, (a, b)) in a.iter().zip(b).enumerate() {
                let order = i128::from_ne_bytes(*a).cmp(&i128::from_ne_bytes(*b));
                holds |= u64::from(orders >> (order as i8 + 1) & 1) << index;
            }
            job.block.hard[word] = job.block.valid[word] & hard;
            matches[word] = job.block.valid[word] & !hard & holds;
        }
    }

    pub(super) fn sum(job: &mut Job<'_>) {
        let (mut low, mut high) = (0_u128, 0_i128);
        visit(job, |value, wanted| {
            low += u128::from((value & wanted) as u64);
            high += (value & wanted) >> 64;
        });
        let parts = [low as u32 as u64, (low >> 32) as u64, high as u32 as u64, (high >> 32) as u64];
        job.results = parts;
    }

    /// The greatest value is the complement of the least complement, so `flip` is 0 or -1.
    pub(super) fn extreme(job: &mut Job<'_>, flip: i128) {
        let mut least = i128::MAX;
        visit(job, |value, wanted| {
            if (value ^ flip < least) & (wanted != 0) {
                least = value ^ flip;
            }
        });
        job.results = [(least ^ flip) as u64, ((least ^ flip) >> 64) as u64, 0, 0];
    }
}
