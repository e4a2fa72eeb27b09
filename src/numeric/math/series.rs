//! The exponential and the logarithm of a reduced argument, to any precision.
//!
//! Each function takes its argument as exact, and returns a result within `2^-bits`. It works
//! with more bits than that, by a count that the comments derive. Both rest on one power series,
//! summed by Smith's rectangular splitting: `N` terms take about `2 * sqrt(N)` long products.

use std::sync::OnceLock;

use super::fixed::{Fixed, point_for};
use super::product::mul_fractions;
use crate::numeric::scratch::with_zeros;
use crate::words::slices;

/// Bits that cover the error of [`sum`] at a precision of about `bits`.
///
/// With `n` words a product loses `e <= n + 2` units, and a power of `x`, which is below 1/8, is
/// off by under `2e`. Each term adds that and a unit for each of a cut and a division; each block
/// adds under `6e`. Earlier errors only shrink. That is under `10eN` units for `N` terms. For
/// `b = max(bits, 64)` we have `e <= b / 8` and `N <= b`, so the total is under `2b^2`.
fn guard_bits(bits: i32) -> i32 {
    2 * (bits.max(64).ilog2() as i32 + 1) + 1
}

/// The first `terms` terms of `1 + r(1) x + r(1) r(2) x^2 + ...`, for `x` below 1/8.
/// `ratio(k)` is `r(k)` as a numerator and a denominator that is no smaller.
fn sum(x: &Fixed, terms: usize, ratio: impl Fn(u64) -> (u64, u64)) -> Fixed {
    let (point, len) = (x.point, x.point + 1);
    let block = if terms <= 3 { terms } else { (2 * terms / 3).isqrt().max(2) };
    let highest = block.min(terms - 1).max(1);
    let zero_bits = -x.magnitude() as usize;
    with_zeros((highest + 3) * len, |memory: &mut [u64]| {
        let (powers, totals) = memory.split_at_mut((highest + 1) * len);
        powers[point] = 1;
        powers[len..][..x.words.len()].copy_from_slice(&x.words);
        for exponent in 2..=highest {
            let (known, next) = powers.split_at_mut(exponent * len);
            let power = |exponent: usize| &known[exponent * len..][..len];
            mul_fractions(&mut next[..len], power(exponent / 2), power(exponent.div_ceil(2)));
        }

        // Horner's rule from the last term. The sum so far is `total / denominator`, below 2, so
        // that many terms share one division.
        let (mut total, mut spare) = totals.split_at_mut(len);
        let mut denominator = 1_u64;
        for first in (0..terms.div_ceil(block)).rev().map(|index| index * block) {
            // This block will be multiplied by x^first, so its lowest words do not count.
            let cut = (first * zero_bits / 64).min(point);
            let power = |exponent: usize| &powers[exponent * len..][cut..len];
            if first + block < terms {
                mul_fractions(&mut spare[cut..], &total[cut..], power(block));
                std::mem::swap(&mut total, &mut spare);
            }
            let total = &mut total[cut..];
            for term in (first..terms.min(first + block)).rev() {
                let (above, below) = ratio(term as u64 + 1);
                if denominator.checked_mul(below << 2).is_none() {
                    slices::div_word(total, std::mem::replace(&mut denominator, 1));
                }
                if above != 1 {
                    slices::mul_word(total, above, 0);
                }
                denominator *= below;
                slices::add_mul(total, power(term - first), denominator);
            }
        }
        slices::div_word(total, denominator);
        Fixed::new(total.to_vec(), point)
    })
}

/// `e^x` for `x` below 2.5: the series of `x / 2^h`, squared `h` times.
pub(super) fn exp(x: &Fixed, bits: i32) -> Fixed {
    // A squaring more pays as long as it saves enough terms.
    let zero_bits = bits.max(0).isqrt() / 8 + 7;
    let halvings = if x.is_zero() { 0 } else { (zero_bits + x.magnitude()).max(0) };
    // Each squaring doubles the relative error and adds a product's. One bit covers those
    // products, the cut argument and the tail of the series, and four that the result is under 16.
    let working = bits + halvings + guard_bits(bits) + 5;
    let point = point_for(working);
    let reduced = x.at(point).halved(halvings as usize);
    let (mut terms, mut term_bits) = (0_i32, 0);
    while term_bits < working {
        terms += 1;
        term_bits += terms.ilog2() as i32 - reduced.magnitude();
    }
    let mut result = sum(&reduced, terms.max(1) as usize, |k| (1, k)).words;
    let mut spare = result.clone();
    for _ in 0..halvings {
        mul_fractions(&mut spare, &result, &result);
        std::mem::swap(&mut result, &mut spare);
    }
    Fixed::new(result, point)
}

/// `|ln x|` for `x` from about 0.1 to 10.
///
/// With a guess `g` from a double, `ln x = g + 2 atanh z` for `z = (x - e^g) / (x + e^g)`, and each
/// term of that series gains 100 bits. A worse guess would only take more terms.
pub(super) fn ln(x: &Fixed, bits: i32) -> Fixed {
    // The error of `e^g` moves the result by at most 2^-(bits + 2), as `e^g` is at least 1. The
    // rest is a few products, and the series times a tiny `z`.
    let working = bits + guard_bits(bits);
    let point = point_for(working);
    let x = x.at(point);
    let below_one = x.magnitude() <= 0;
    let guess = (x.to_f64().ln().abs() * (1_u64 << 52) as f64) as u64;
    // So close to 1, the series alone is as fast.
    let guess = if guess < 1 << 16 { 0 } else { guess };
    let guess = Fixed::new(vec![guess << 12, guess >> 52], 1);
    let power = if guess.is_zero() { Fixed::one(point) } else { exp(&guess, bits + 2).at(point) };
    let (a, b) = if below_one { (Fixed::one(point), x.mul(&power, point)) } else { (x, power) };
    let both = a.clone().plus(&b);
    let (difference, overshot) = a.distance(b);
    let z = difference.div(&both, point);
    let square = z.mul(&z, point);
    let terms = (working.max(1) as usize).div_ceil(-square.magnitude() as usize);
    let correction = sum(&square, terms, |k| (2 * k - 1, 2 * k + 1)).mul(&z, point).times(2);
    let guess = guess.at(point);
    if overshot { guess.distance(correction).0 } else { correction.plus(&guess) }
}

/// `ln 10` with `point` words after the point, within two units. The usual lengths are kept.
pub(super) fn ln_10(point: usize) -> Fixed {
    const POINTS: [usize; 5] = [8, 24, 64, 128, 208];
    static KEPT: [OnceLock<Fixed>; POINTS.len()] = [const { OnceLock::new() }; POINTS.len()];
    let compute = |point: usize| ln(&Fixed::new(vec![10], 0), 64 * point as i32);
    match POINTS.iter().position(|&kept| kept >= point) {
        Some(index) => KEPT[index].get_or_init(|| compute(POINTS[index])).at(point),
        None => compute(point).at(point),
    }
}
