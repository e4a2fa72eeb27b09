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
#[inline]
pub(super) fn estimate(quotient: &mut [u32], dividend: Dividend<'_>, divisor: &[u32]) -> bool {
    match quotient.len().div_ceil(2) {
        2 => estimate_unrolled::<2, 4>(quotient, dividend, divisor),
        3 => estimate_unrolled::<3, 5>(quotient, dividend, divisor),
        4 => estimate_unrolled::<4, 6>(quotient, dividend, divisor),
        5 => estimate_unrolled::<5, 7>(quotient, dividend, divisor),
        6 => estimate_unrolled::<6, 8>(quotient, dividend, divisor),
        7 => estimate_unrolled::<7, 9>(quotient, dividend, divisor),
        8 => estimate_unrolled::<8, 10>(quotient, dividend, divisor),
        _ => estimate_in_loops(quotient, dividend, divisor),
    }
}

/// With so few steps, entering a loop costs more than its products. `WORDS` is two more.
#[inline(never)]
fn estimate_unrolled<const STEPS: usize, const WORDS: usize>(
    quotient: &mut [u32],
    dividend: Dividend<'_>,
    divisor: &[u32],
) -> bool {
    let (mut estimates, mut columns, mut words) = ([0; STEPS], [0; WORDS], [0; WORDS]);
    read_words(&mut columns, dividend.limbs, top_of(dividend, divisor, STEPS));
    read_words(&mut words, divisor, divisor.len());
    let mut division = Division::new(&columns, &words);
    macro_rules! steps {
        ($($step:literal)*) => { $(if $step < STEPS { division.step($step, &mut estimates) })* };
    }
    steps!(0 1 2 3 4 5 6 7);
    store_estimate(quotient, &estimates) && division.is_certain()
}

#[inline(never)]
fn estimate_in_loops(quotient: &mut [u32], dividend: Dividend<'_>, divisor: &[u32]) -> bool {
    let steps = quotient.len().div_ceil(2);
    let width = divisor.len().div_ceil(2).max(3);
    with_zeros(2 * steps + 2 + width, |memory| {
        let (estimates, columns, words) = split_memory(memory, steps, steps + 2);
        read_words(columns, dividend.limbs, top_of(dividend, divisor, steps));
        read_words(words, divisor, divisor.len());
        let certain = Division::run(columns, words, estimates).is_certain();
        store_estimate(quotient, estimates) && certain
    })
}

/// As [`Algorithms::div`](super::Algorithms::div), for a divisor of at most 512 limbs.
pub(super) fn div(quotient: &mut [u32], dividend: &mut [u32], divisor: &[u32], rest: Remainder) {
    let steps = quotient.len().div_ceil(2);
    let (columns, width) =
        (steps + divisor.len().div_ceil(2).max(2), divisor.len().div_ceil(2).max(3));
    with_zeros(steps + columns + width, |memory| {
        let (estimates, columns, words) = split_memory(memory, steps, columns);
        let end = divisor.len() + 2 * steps;
        read_words(columns, dividend, end);
        read_words(words, divisor, divisor.len());
        let division = Division::run(columns, words, estimates);
        // The estimate may be -1, or one above the largest quotient. Both wrap, and wrap back.
        store_quotient(quotient, estimates);
        if division.is_certain() && rest == Remainder::Unused {
            return;
        }
        let (remainder, above) = dividend.split_at_mut(divisor.len());
        let overflow = division.write_remainder(remainder, estimates);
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

/// Where the dividend's first column ends in its limbs.
#[inline(always)]
fn top_of(dividend: Dividend<'_>, divisor: &[u32], steps: usize) -> usize {
    (divisor.len() + 2 * steps).wrapping_sub(dividend.shift as usize)
}

#[inline(always)]
fn split_memory(
    memory: &mut [i64],
    steps: usize,
    columns: usize,
) -> (&mut [i64], &mut [i64], &mut [i64]) {
    let (estimates, rest) = memory.split_at_mut(steps);
    let (columns, words) = rest.split_at_mut(columns);
    (estimates, columns, words)
}

struct Division<'a> {
    dividend: &'a [i64],
    /// At least three words. They pair up from the top, so the first has at least nine digits.
    divisor: &'a [i64],
    shift: u32,
    reciprocal: u64,
    /// The divisor's third word as a fraction, with 58 bits.
    third: i64,
    /// The remainder's first two columns as one.
    top: i128,
    /// The latest word of the quotient, with six bits after the point.
    estimate: i64,
}

impl<'a> Division<'a> {
    #[inline(always)]
    fn new(dividend: &'a [i64], divisor: &'a [i64]) -> Self {
        // The first word has 27 to 54 bits. Without `shift` of them the divisor is 2^8 to 2^9, and
        // a remainder fits 63 bits.
        let shift = (divisor[0].ilog2() - 8) & 63;
        let scaled_divisor = (product(divisor[0], WORD) + i128::from(divisor[1])) >> shift;
        let reciprocal = (((WORD as u128) << 70) / u128::from(scaled_divisor as u64)) as u64;
        let top = product(dividend[0], WORD) + i128::from(dividend[1]);
        let third = approximate_carry(i128::from(divisor[2]) << 58);
        Self { dividend, divisor, shift, reciprocal, third, top, estimate: 0 }
    }

    #[inline(always)]
    fn run(dividend: &'a [i64], divisor: &'a [i64], estimates: &mut [i64]) -> Self {
        let mut division = Self::new(dividend, divisor);
        (0..estimates.len()).for_each(|step| division.step(step, estimates));
        division
    }

    #[inline(always)]
    fn step(&mut self, step: usize, estimates: &mut [i64]) {
        // The latest word's share of the carry is taken apart, so that it need not wait for the sum.
        let (latest, older) = (self.estimate >> 6, &estimates[..step.saturating_sub(1)]);
        let partial = self.column(step + 2, older);
        let carry =
            approximate_carry(partial) - (product(self.estimate & !63, self.third) >> 64) as i64;
        let next = partial - product(latest, self.divisor[2]);
        let leading = ((self.top + i128::from(carry)) >> (self.shift & 63)) as i64;
        // A signed product, in the form that compiles to one multiply.
        let unsigned = (u128::from(leading as u64) * u128::from(self.reciprocal)) >> 64;
        self.estimate = unsigned as i64 - (leading >> 63 & self.reciprocal as i64);
        let word = self.estimate >> 6;
        estimates[step] = word;
        // What is left of the top column is small, so its low 64 bits are all of it.
        let left = (self.top as i64).wrapping_sub(word.wrapping_mul(self.divisor[0]));
        self.top = product(left, WORD) + (next - product(word, self.divisor[1]));
    }

    /// Whether the last word is too far from the next integer on either side to be wrong.
    #[inline(always)]
    fn is_certain(&self) -> bool {
        (2..62).contains(&(self.estimate & 63))
    }

    /// Returns the carry out of the remainder: -1, 0 or 1.
    fn write_remainder(&self, remainder: &mut [u32], estimates: &[i64]) -> i64 {
        let steps = estimates.len();
        let mut carry_in = 0;
        let mut settle = |index: usize, column: i128| {
            let carry = approximate_carry(column);
            let rest = (column as i64).wrapping_sub(carry.wrapping_mul(WORD)) + carry_in;
            write_word(remainder, remainder.len().wrapping_sub(2 * index), rest.rem_euclid(WORD));
            carry_in = carry + rest.div_euclid(WORD);
        };
        for index in (steps + 2..self.dividend.len()).rev() {
            settle(index - steps, self.column(index, estimates));
        }
        settle(1, self.top);
        settle(0, 0);
        carry_in
    }

    /// A word of the dividend, less what these first words of the quotient put in its column.
    #[inline(always)]
    fn column(&self, index: usize, estimates: &[i64]) -> i128 {
        let partners = self.divisor.get(index - estimates.len()..).unwrap_or_default();
        let products = estimates.iter().rev().zip(partners).map(|(&a, &b)| product(a, b));
        i128::from(self.dividend[index]) - products.sum::<i128>()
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

/// Stores the nearest quotient that fits, and returns whether that is the estimate itself.
#[inline(always)]
fn store_estimate(quotient: &mut [u32], estimates: &[i64]) -> bool {
    let overflow = store_quotient(quotient, estimates);
    if overflow != 0 {
        quotient.fill(if overflow < 0 { 0 } else { BASE - 1 });
    }
    overflow == 0
}

/// Returns what did not fit: -1, 0 or 1.
#[inline(always)]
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

/// The words from limb `end` down. Limbs beyond either end of the slice are zero.
#[inline(always)]
fn read_words(words: &mut [i64], limbs: &[u32], end: usize) {
    for (index, word) in words.iter_mut().enumerate() {
        let low = end.wrapping_sub(2 * index + 2);
        let limb = |at| limbs.get(at).map_or(0, |&limb| i64::from(limb));
        *word = match limbs.get(low..).and_then(<[_]>::first_chunk) {
            Some(&[low, high]) => i64::from(high) * i64::from(BASE) + i64::from(low),
            None => limb(low.wrapping_add(1)) * i64::from(BASE) + limb(low),
        };
    }
}

/// Writes the two limbs before `end`, where the slice has them.
#[inline]
fn write_word(limbs: &mut [u32], end: usize, word: i64) {
    for (back, half) in [2, 1].into_iter().zip(split_word(word as u64)) {
        if let Some(limb) = limbs.get_mut(end.wrapping_sub(back)) {
            *limb = half;
        }
    }
}
