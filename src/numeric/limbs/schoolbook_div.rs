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
    let (steps, width) = (quotient.len().div_ceil(2), divisor.len().div_ceil(2));
    with_zeros(steps + width, |memory: &mut [i64]| {
        let (estimates, words) = memory.split_at_mut(steps);
        // Words pair up from the top of the divisor, so that its first has at least nine digits.
        for (index, word) in words.iter_mut().enumerate() {
            *word = read_word(divisor, divisor.len().wrapping_sub(2 * index));
        }
        let mut columns = Columns { end: divisor.len() + 2 * steps, dividend, divisor: words };
        let (top, certain) = columns.estimate_quotient(estimates);
        // The estimate may be -1, or one above the largest quotient. Both wrap, and wrap back.
        store_quotient(quotient, estimates);
        if certain && rest == Remainder::Unused {
            return;
        }
        let overflow = columns.settle_remainder(top, estimates);
        let (remainder, above) = dividend.split_at_mut(divisor.len());
        above.fill(0);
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

struct Columns<'a> {
    dividend: &'a mut [u32],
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

    /// Writes the remainder over the dividend's low limbs. Returns the carry out: -1, 0 or 1.
    fn settle_remainder(&mut self, top: i128, estimates: &[i64]) -> i64 {
        let steps = estimates.len();
        let mut carry = 0;
        for index in (steps + 2..steps + self.divisor.len()).rev() {
            carry = self.settle(index, self.column(index, estimates), carry);
        }
        carry = self.settle(steps + 1, top, carry);
        self.settle(steps, 0, carry)
    }

    /// Writes the word that stays in a column, and returns the carry.
    #[inline]
    fn settle(&mut self, index: usize, column: i128, carry_in: i64) -> i64 {
        let carry = approximate_carry(column);
        let rest = (column as i64).wrapping_sub(carry.wrapping_mul(WORD)) + carry_in;
        write_word(self.dividend, self.end.wrapping_sub(2 * index), rest.rem_euclid(WORD));
        carry + rest.div_euclid(WORD)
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

#[inline]
fn store_quotient(quotient: &mut [u32], estimates: &[i64]) {
    let mut carry = 0;
    for (index, estimate) in estimates.iter().rev().enumerate() {
        let sum = estimate + carry;
        carry = i64::from(sum >= WORD) - i64::from(sum < 0);
        write_word(quotient, 2 * index + 2, sum - carry * WORD);
    }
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
