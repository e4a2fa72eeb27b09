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
    BASE, Dividend, Remainder, WORD_BASE, add, compare_from_top, decrement, increment, split_word,
    sub,
};
use crate::numeric::scratch::with_zeros;

const WORD: i64 = WORD_BASE as i64;

/// As [`Algorithms::estimate`](super::Algorithms::estimate), for a divisor of at most 512 limbs.
#[inline(never)]
pub(super) fn estimate(quotient: &mut [u32], dividend: Dividend<'_>, divisor: &[u32]) -> bool {
    with_words(quotient.len(), divisor, |estimates, words| {
        let end = (divisor.len() + 2 * estimates.len()).wrapping_sub(dividend.shift as usize);
        let columns = Columns { dividend: dividend.limbs, end, divisor: words };
        let (_, certain) = columns.estimate_quotient(estimates);
        let overflow = store_quotient(quotient, estimates);
        if overflow != 0 {
            quotient.fill(if overflow < 0 { 0 } else { BASE - 1 });
        }
        certain && overflow == 0
    })
}

/// As [`Algorithms::div`](super::Algorithms::div), for a divisor of at most 512 limbs.
pub(super) fn div(quotient: &mut [u32], dividend: &mut [u32], divisor: &[u32], rest: Remainder) {
    with_words(quotient.len(), divisor, |estimates, words| {
        let end = divisor.len() + 2 * estimates.len();
        let (top, certain) = Columns { dividend, end, divisor: words }.estimate_quotient(estimates);
        // The estimate may be -1, or one above the largest quotient. Both wrap, and wrap back.
        store_quotient(quotient, estimates);
        if certain && rest == Remainder::Unused {
            return;
        }
        let overflow = settle_remainder(dividend, end, words, top, estimates);
        let (remainder, above) = dividend.split_at_mut(divisor.len());
        above.fill(0);
        if overflow < 0 {
            decrement(quotient);
            add(remainder, divisor);
        } else if overflow > 0 || compare_from_top(remainder, divisor).is_ge() {
            increment(quotient, 1);
            sub(remainder, divisor);
        }
    });
}

/// Calls `work` with room for the quotient's words, and with the divisor's.
#[inline(always)]
fn with_words<R>(
    quotient_len: usize,
    divisor: &[u32],
    work: impl FnOnce(&mut [i64], &[i64]) -> R,
) -> R {
    let (steps, width) = (quotient_len.div_ceil(2), divisor.len().div_ceil(2));
    with_zeros(steps + width, |memory: &mut [i64]| {
        let (estimates, words) = memory.split_at_mut(steps);
        // Words pair up from the top of the divisor, so that its first has at least nine digits.
        for (index, word) in words.iter_mut().enumerate() {
            *word = read_word(divisor, divisor.len().wrapping_sub(2 * index));
        }
        work(estimates, words)
    })
}

struct Columns<'a> {
    dividend: &'a [u32],
    /// Where column 0 ends in the dividend.
    end: usize,
    divisor: &'a [i64],
}

impl Columns<'_> {
    /// Returns the remainder's first two columns as one, and whether the last word is too far from
    /// the next integer on either side to be wrong.
    #[inline]
    fn estimate_quotient(&self, estimates: &mut [i64]) -> (i128, bool) {
        let (first, second) = (self.divisor[0], self.divisor.get(1).copied().unwrap_or(0));
        // `first` has 27 to 54 bits. Without `shift` of them the divisor is 2^8 to 2^9, and a
        // remainder fits 63 bits. The estimate has six bits after the point.
        let shift = (first.ilog2() - 8) & 63;
        let scaled_divisor = (product(first, WORD) + i128::from(second)) >> shift;
        let reciprocal = (((WORD as u128) << 70) / scaled_divisor as u128) as i64;

        let mut top = product(self.word(0), WORD) + i128::from(self.word(1));
        let mut estimate = 0;
        for step in 0..estimates.len() {
            let next = self.column(step + 2, &estimates[..step]);
            let leading = ((top + i128::from(approximate_carry(next))) >> shift) as i64;
            estimate = (product(leading, reciprocal) >> 64) as i64;
            let word = estimate >> 6;
            estimates[step] = word;
            // What is left of the top column is small, so its low 64 bits are all of it.
            let left = (top as i64).wrapping_sub(word.wrapping_mul(first));
            top = product(left, WORD) + (next - product(word, second));
        }
        (top, (2..62).contains(&(estimate & 63)))
    }

    /// A word of the dividend, less what the quotient words so far put in its column.
    #[inline]
    fn column(&self, index: usize, estimates: &[i64]) -> i128 {
        let partners = self.divisor.get(index - estimates.len()..).unwrap_or_default();
        let products = estimates.iter().rev().zip(partners).map(|(&a, &b)| product(a, b));
        i128::from(self.word(index)) - products.sum::<i128>()
    }

    #[inline]
    fn word(&self, index: usize) -> i64 {
        read_word(self.dividend, self.end.wrapping_sub(2 * index))
    }
}

/// Writes the remainder over the dividend's low limbs. Returns the carry out: -1, 0 or 1.
fn settle_remainder(
    dividend: &mut [u32],
    end: usize,
    divisor: &[i64],
    top: i128,
    estimates: &[i64],
) -> i64 {
    let steps = estimates.len();
    let mut carry_in = 0;
    for index in (steps..steps + divisor.len().max(2)).rev() {
        let column = match index - steps {
            0 => 0,
            1 => top,
            _ => Columns { dividend, end, divisor }.column(index, estimates),
        };
        let carry = approximate_carry(column);
        let rest = (column as i64).wrapping_sub(carry.wrapping_mul(WORD)) + carry_in;
        write_word(dividend, end.wrapping_sub(2 * index), rest.rem_euclid(WORD));
        carry_in = carry + rest.div_euclid(WORD);
    }
    carry_in
}

#[inline]
fn product(a: i64, b: i64) -> i128 {
    i128::from(a) * i128::from(b)
}

/// `column / WORD`, give or take 2, for a column of up to 115 bits.
#[inline]
fn approximate_carry(column: i128) -> i64 {
    const RECIPROCAL: i64 = ((1 << 116) / WORD as i128) as i64;
    (product((column >> 52) as i64, RECIPROCAL) >> 64) as i64
}

/// Returns what did not fit: -1, 0 or 1.
#[inline]
fn store_quotient(quotient: &mut [u32], estimates: &[i64]) -> i64 {
    let (pairs, last) = quotient.as_chunks_mut();
    let mut carry = 0;
    for (pair, estimate) in pairs.iter_mut().zip(estimates.iter().rev()) {
        let sum = estimate + carry;
        carry = i64::from(sum >= WORD) - i64::from(sum < 0);
        *pair = split_word((sum - carry * WORD) as u64);
    }
    if let [limb] = last {
        let sum = estimates[0] + carry;
        carry = i64::from(sum >= BASE.into()) - i64::from(sum < 0);
        *limb = (sum - carry * i64::from(BASE)) as u32;
    }
    carry
}

/// The two limbs before `end`. Those beyond either end of the slice are zero.
#[inline]
fn read_word(limbs: &[u32], end: usize) -> i64 {
    let limb = |back| limbs.get(end.wrapping_sub(back)).map_or(0, |&limb| i64::from(limb));
    limb(1) * i64::from(BASE) + limb(2)
}

/// The reverse of [`read_word`].
#[inline]
fn write_word(limbs: &mut [u32], end: usize, word: i64) {
    for (back, half) in [2, 1].into_iter().zip(split_word(word as u64)) {
        if let Some(limb) = limbs.get_mut(end.wrapping_sub(back)) {
            *limb = half;
        }
    }
}
