//! Division by a short divisor, sixteen digits a step.
//!
//! At these sizes the time goes into the chain from one quotient word to the next, so nothing in
//! it carries, corrects or divides. The remainder stays in 128-bit columns, each summed when the
//! division reaches it. A quotient word is an estimate by a reciprocal, good to a hundredth; if it
//! is one off, the next word makes up for that by leaving its range a little.
//!
//! Words run from the most significant here, and word `i` of the quotient times word `j` of the
//! divisor falls in column `i + j + 1`.

use super::{
    BASE, Remainder, WORD_BASE, add, compare_from_top, decrement, increment, ripple, split_word,
    sub_lanes,
};
use crate::numeric::scratch::with_zeros;

const WORD: i64 = WORD_BASE as i64;

/// As [`Algorithms::div`](super::Algorithms::div), for a divisor of at most 512 limbs.
pub(super) fn div(quotient: &mut [u32], dividend: &mut [u32], divisor: &[u32], rest: Remainder) {
    // An odd divisor gets a zero limb below, as does the dividend, so that its top word is long.
    let odd = divisor.len() % 2 == 1;
    let (steps, width) = (quotient.len().div_ceil(2), divisor.len().div_ceil(2));
    with_zeros(2 * (steps + width) + 1, |memory: &mut [i64]| {
        let (estimates, memory) = memory.split_at_mut(steps);
        let (columns, divisor_words) = memory.split_at_mut(steps + width + 1);
        pack(&mut columns[..steps + width], dividend, odd);
        pack(divisor_words, divisor, odd);

        let (top, certain) = estimate_quotient(estimates, columns, divisor_words);
        if certain && rest == Remainder::Unused {
            return store_quotient(quotient, estimates);
        }
        let overflow = settle_remainder(columns, top, estimates, divisor_words);
        // The estimate may be -1 or one above the largest quotient. Both wrap, and wrap back.
        store_quotient(quotient, estimates);
        let (remainder, above) = dividend.split_at_mut(divisor.len());
        above.fill(0);
        unpack(remainder, &columns[steps..steps + width], odd);
        if overflow < 0 {
            decrement(quotient);
            add(remainder, divisor);
        } else if overflow > 0 || compare_from_top(remainder, divisor).is_ge() {
            increment(quotient, 1);
            sub_lanes(remainder, divisor);
            ripple(remainder);
        }
    });
}

/// Returns the remainder's top column, and whether the last word is too far from the next integer
/// on either side to be wrong.
#[inline]
fn estimate_quotient(estimates: &mut [i64], columns: &[i64], divisor: &[i64]) -> (i128, bool) {
    let (first, second) = (divisor[0], divisor.get(1).copied().unwrap_or(0));
    // `first` has 27 to 54 bits. Without `shift` of them the divisor is 2^8 to 2^9, and a
    // remainder fits 63 bits.
    let shift = (first.ilog2() - 8) & 63;
    let scaled_divisor = (i128::from(first) * i128::from(WORD) + i128::from(second)) >> shift;
    let reciprocal = (((WORD as u128) << 70) / scaled_divisor as u128) as i64;

    let mut top = i128::from(columns[0]) * i128::from(WORD) + i128::from(columns[1]);
    let mut fraction = 0;
    for step in 0..estimates.len() {
        let next = column(columns, step + 2, &estimates[..step], divisor);
        let leading = ((top + i128::from(approximate_carry(next))) >> shift) as i64;
        let estimate = ((i128::from(leading) * i128::from(reciprocal)) >> 64) as i64;
        let word = estimate >> 6;
        fraction = estimate & 63;
        estimates[step] = word;
        // What is left of the top column is small, so its low 64 bits are all of it.
        let left = (top as i64).wrapping_sub(word.wrapping_mul(first));
        top = i128::from(left) * i128::from(WORD) + next - i128::from(word) * i128::from(second);
    }
    (top, (2..62).contains(&fraction))
}

/// A word of the dividend, less what the quotient words so far put in its column.
#[inline]
fn column(columns: &[i64], index: usize, estimates: &[i64], divisor: &[i64]) -> i128 {
    let newest_first = estimates.iter().rev();
    let partners = divisor.get(index - estimates.len()..).unwrap_or_default();
    let products = newest_first.zip(partners).map(|(&a, &b)| i128::from(a) * i128::from(b));
    i128::from(columns[index]) - products.sum::<i128>()
}

/// `column / WORD`, give or take 2, for a column of up to 115 bits.
#[inline]
fn approximate_carry(column: i128) -> i64 {
    const RECIPROCAL: i128 = (1 << 116) / WORD as i128;
    ((i128::from((column >> 52) as i64) * RECIPROCAL) >> 64) as i64
}

/// Writes the remainder's words over the last columns. Returns the carry out of them: -1, 0 or 1.
fn settle_remainder(columns: &mut [i64], top: i128, estimates: &[i64], divisor: &[i64]) -> i64 {
    let steps = estimates.len();
    let mut carry = 0;
    for index in (steps + 2..steps + divisor.len()).rev() {
        let column = column(columns, index, estimates, divisor);
        (carry, columns[index]) = split_column(column, carry);
    }
    // After a divisor of one word, this is the spare column, and gets a zero.
    (carry, columns[steps + 1]) = split_column(top, carry);
    columns[steps] = carry.rem_euclid(WORD);
    carry.div_euclid(WORD)
}

/// The carry out of a column, and the word that stays.
#[inline]
fn split_column(column: i128, carry_in: i64) -> (i64, i64) {
    let carry = approximate_carry(column);
    let rest = (column as i64).wrapping_sub(carry.wrapping_mul(WORD)) + carry_in;
    (carry + rest.div_euclid(WORD), rest.rem_euclid(WORD))
}

#[inline]
fn store_quotient(quotient: &mut [u32], estimates: &mut [i64]) {
    let mut carry = 0;
    for word in estimates.iter_mut().rev() {
        let sum = *word + carry;
        carry = i64::from(sum >= WORD) - i64::from(sum < 0);
        *word = sum - carry * WORD;
    }
    unpack(quotient, estimates, false);
}

/// Fills zeroed words from their low end. If `odd`, a zero limb goes first.
#[inline]
fn pack(words: &mut [i64], limbs: &[u32], odd: bool) {
    let mut slots = words.iter_mut().rev();
    let (lowest, limbs) = limbs.split_at(usize::from(odd));
    let (pairs, highest) = limbs.as_chunks::<2>();
    for (&limb, slot) in lowest.iter().zip(&mut slots) {
        *slot = i64::from(limb) * i64::from(BASE);
    }
    for (&[low, high], slot) in pairs.iter().zip(&mut slots) {
        *slot = i64::from(high) * i64::from(BASE) + i64::from(low);
    }
    for (&limb, slot) in highest.iter().zip(slots) {
        *slot = limb.into();
    }
}

/// The reverse of [`pack`].
#[inline]
fn unpack(limbs: &mut [u32], words: &[i64], odd: bool) {
    let mut halves = words.iter().rev().map(|&word| split_word(word as u64));
    let (lowest, limbs) = limbs.split_at_mut(usize::from(odd));
    let (pairs, highest) = limbs.as_chunks_mut::<2>();
    for (limb, [_, high]) in lowest.iter_mut().zip(&mut halves) {
        *limb = high;
    }
    for (pair, word) in pairs.iter_mut().zip(&mut halves) {
        *pair = word;
    }
    for (limb, [low, _]) in highest.iter_mut().zip(halves) {
        *limb = low;
    }
}
