//! Unsigned integers of `N` words.

use std::array::from_fn;
use std::cmp::Ordering;
use std::hint::select_unpredictable;

use super::carry::{borrowing_sub, carrying_add};
use super::divisor::{Divisor, WORD_DIGITS, divide_two_words, join};
use super::rounding::Dropped;
use super::slices;

/// The powers of ten that fit 128 bits.
pub(crate) static POWERS: [u128; 39] = {
    let (mut powers, mut exponent) = ([1; _], 1);
    while exponent < 39 {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// The powers of ten that fit 256 bits.
static LONG_POWERS: [Uint<4>; 78] = {
    let (mut powers, mut exponent) = ([Uint::ONE; _], 1);
    while exponent < 78 {
        powers[exponent] = powers[exponent - 1].mul_add(10, 0).expect("it fits");
        exponent += 1;
    }
    powers
};

/// The least significant word comes first. `N` is at least 2.
#[derive(Clone, Copy, Debug, Eq)]
pub(crate) struct Uint<const N: usize>(pub [u64; N]);

impl<const N: usize> Uint<N> {
    pub const ZERO: Self = Self([0; N]);
    pub const ONE: Self = Self::from_u128(1);

    #[inline(always)]
    pub const fn from_u128(value: u128) -> Self {
        let mut words = [0; N];
        (words[0], words[1]) = (value as u64, (value >> 64) as u64);
        Self(words)
    }

    /// `None` if it does not fit, or is above 10^77.
    #[inline(always)]
    pub fn power_of_ten(exponent: u32) -> Option<Self> {
        LONG_POWERS.get(exponent as usize)?.resized()
    }

    /// The lowest 128 bits.
    #[inline(always)]
    pub const fn low_u128(self) -> u128 {
        join(self.0[1], self.0[0])
    }

    #[inline(always)]
    pub fn to_u128(self) -> Option<u128> {
        self.fits(2).then(|| self.low_u128())
    }

    #[inline(always)]
    pub fn resized<const M: usize>(self) -> Option<Uint<M>> {
        self.fits(M).then(|| self.padded(0))
    }

    /// Drops the words that do not fit, or adds `padding` on top.
    #[inline(always)]
    pub fn padded<const M: usize>(self, padding: u64) -> Uint<M> {
        Uint(from_fn(|index| if index < N { self.0[index] } else { padding }))
    }

    /// Whether it fits this many words.
    #[inline(always)]
    pub fn fits(self, words: usize) -> bool {
        self.0[words.min(N)..].iter().fold(0, |any, word| any | word) == 0
    }

    #[inline(always)]
    pub fn is_zero(self) -> bool {
        self.fits(0)
    }

    /// All ones if the top bit is set, which is the sign in two's complement.
    #[inline(always)]
    pub fn sign_mask(self) -> u64 {
        (self.0[N - 1] as i64 >> 63) as u64
    }

    /// The number of words up to the highest that is not zero.
    #[inline(always)]
    pub fn len(self) -> usize {
        (0..N).fold(0, |len, index| if self.0[index] != 0 { index + 1 } else { len })
    }

    #[inline(always)]
    pub fn bit_count(self) -> u32 {
        let top = self.len().saturating_sub(1);
        64 * (top as u32 + 1) - self.0[top].leading_zeros()
    }

    /// 0 for zero. `N` must be at most 4.
    #[inline(always)]
    pub fn digit_count(self) -> u32 {
        // 1233 / 4096 is just under log10(2), so this is the count or one less.
        let estimate = (self.bit_count() * 1233) >> 12;
        estimate + u32::from(self >= LONG_POWERS[estimate as usize].padded(0))
    }

    /// The sum with `other + carry`, and whether it has wrapped around.
    #[inline(always)]
    pub fn carrying_add(mut self, other: Self, carry: bool) -> (Self, bool) {
        let carry = slices::ripple(&mut self.0, &other.0, carry, carrying_add);
        (self, carry)
    }

    #[inline(always)]
    pub fn overflowing_sub(mut self, other: Self) -> (Self, bool) {
        if N == 2 {
            let (difference, borrow) = self.low_u128().overflowing_sub(other.low_u128());
            return (Self::from_u128(difference), borrow);
        }
        let borrow = slices::ripple(&mut self.0, &other.0, false, borrowing_sub);
        (self, borrow)
    }

    #[inline(always)]
    pub fn wrapping_add(self, other: Self) -> Self {
        match N {
            2 => Self::from_u128(self.low_u128().wrapping_add(other.low_u128())),
            _ => self.carrying_add(other, false).0,
        }
    }

    #[inline(always)]
    pub fn wrapping_sub(self, other: Self) -> Self {
        self.overflowing_sub(other).0
    }

    #[inline(always)]
    pub fn xor(self, mask: u64) -> Self {
        Self(from_fn(|index| self.0[index] ^ mask))
    }

    /// Negates in two's complement if `mask` is all ones, and does nothing if it is zero.
    #[inline(always)]
    pub fn negated_if(self, mask: u64) -> Self {
        self.xor(mask).wrapping_sub(Self([mask; N]))
    }

    /// `self * factor + addend`.
    #[inline(always)]
    pub const fn mul_add(mut self, factor: u64, addend: u64) -> Option<Self> {
        if slices::mul_word(&mut self.0, factor, addend) == 0 { Some(self) } else { None }
    }

    /// The lower and the upper half of the product with the first `rows` words of `other`.
    #[inline(always)]
    pub fn widening_mul(self, other: Self, rows: usize) -> [Self; 2] {
        let mut halves = [[0; N]; 2];
        let words = halves.as_flattened_mut();
        for row in 0..rows {
            words[row + N] = slices::add_mul(&mut words[row..row + N], &self.0, other.0[row]);
        }
        [Self(halves[0]), Self(halves[1])]
    }

    #[cfg(feature = "column")]
    #[inline(always)]
    pub fn wrapping_mul(self, other: Self) -> Self {
        match N {
            2 => Self::from_u128(self.low_u128().wrapping_mul(other.low_u128())),
            _ => self.widening_mul(other, N)[0],
        }
    }

    #[inline(always)]
    pub fn checked_mul(self, other: Self) -> Option<Self> {
        if N == 2 {
            // One of the upper words must be zero. Which one cannot be predicted.
            let ([a, b], [c, d]) = ([self.0[0], self.0[1]], [other.0[0], other.0[1]]);
            let (cross, lost) = (b | d).overflowing_mul(select_unpredictable(b == 0, a, c));
            let (product, carry) = slices::product(a, c).overflowing_add(join(cross, 0));
            return (!(lost | carry | (b != 0) & (d != 0))).then_some(Self::from_u128(product));
        }
        // Unless one factor fits half of the words, the product cannot fit.
        let half = N.div_ceil(2);
        let (long, short) = if other.fits(half) { (self, other) } else { (other, self) };
        let [product, excess] = long.widening_mul(short, if N <= 4 { half } else { short.len() });
        (short.fits(half) & excess.is_zero()).then_some(product)
    }

    /// `self * 10^exponent`.
    #[inline(always)]
    pub fn times_power(mut self, mut exponent: u32) -> Option<Self> {
        while exponent > WORD_DIGITS {
            self = self.mul_add(POWERS[WORD_DIGITS as usize] as u64, 0)?;
            exponent = if self.is_zero() { 0 } else { exponent - WORD_DIGITS };
        }
        self.mul_add(POWERS[exponent as usize] as u64, 0)
    }

    /// `self * 2^exponent`.
    #[cfg(feature = "column")]
    pub fn times_power_of_two(self, exponent: u32) -> Option<Self> {
        let words = exponent as usize / 64;
        let moved = Self(from_fn(|index| index.checked_sub(words).map_or(0, |from| self.0[from])));
        moved.mul_add(1 << (exponent % 64), 0).filter(|_| self.fits(N.saturating_sub(words)))
    }

    /// The quotient and the remainder.
    #[inline(always)]
    pub fn divided_by_word(mut self, divisor: Divisor) -> (Self, u64) {
        let len = if N <= 4 { N } else { self.len() };
        let remainder = divisor.divide(&mut self.0[..len]);
        (self, remainder)
    }

    /// `self / 10^exponent`, rounded down.
    #[inline(always)]
    pub fn divided_by_power(mut self, exponent: u32) -> (Self, Dropped) {
        // No word has more than 20 digits, so all larger exponents give the same result.
        let (mut exponent, mut has_more) = (exponent.min(20 * N as u32 + 1), false);
        loop {
            let (step, remainder);
            step = exponent.min(WORD_DIGITS);
            (self, remainder) = self.divided_by_word(Divisor::power_of_ten(step));
            exponent -= step;
            if exponent == 0 {
                let to_next = POWERS[step as usize] as u64 - remainder;
                return (self, Dropped::of(remainder, to_next).and(has_more));
            }
            has_more |= remainder != 0;
        }
    }

    /// The quotient and the remainder. The divisor must not be zero.
    #[inline(always)]
    pub fn div_rem(mut self, divisor: Self) -> (Self, Self) {
        if divisor.fits(1) {
            let (divisor, mut remainder) = (divisor.0[0], 0);
            for (index, word) in self.0.iter_mut().enumerate().rev() {
                (*word, remainder) = match index > 0 && remainder == 0 && *word < divisor {
                    true => (0, *word),
                    false => divide_two_words(remainder, *word, divisor),
                };
            }
            return (self, Self::from_u128(remainder.into()));
        }
        if self < divisor {
            return (Self::ZERO, self);
        }
        if N == 2 {
            return self.two_word_division(divisor);
        }
        // A constant length unrolls the inner loop.
        match divisor.len() {
            2 => self.long_division(&divisor.0[..2]),
            len => self.long_division(&divisor.0[..len]),
        }
    }

    /// The divisor has two words, so the quotient has one. Its estimate is at most one too large.
    #[inline(always)]
    fn two_word_division(self, divisor: Self) -> (Self, Self) {
        let (half, divisor) = (self.low_u128() >> 1, divisor.low_u128());
        let shift = ((divisor >> 64) as u64).leading_zeros() % 64;
        let top = (divisor << shift >> 64) as u64;
        let estimate = divide_two_words((half >> 64) as u64, half as u64, top).0 >> (63 - shift);
        let quotient = estimate.saturating_sub(1);
        let rest = self.low_u128() - u128::from(quotient) * divisor;
        let remainder = select_unpredictable(rest >= divisor, rest.wrapping_sub(divisor), rest);
        (
            Self::from_u128((quotient + u64::from(rest >= divisor)).into()),
            Self::from_u128(remainder),
        )
    }

    #[inline(always)]
    fn long_division(self, divisor: &[u64]) -> (Self, Self) {
        let (mut memory, len) = ([self.0, [0; N]], divisor.len());
        let (words, used) = (memory.as_flattened_mut(), self.len());
        // A zero word on top is needed only if the top word could give a word of the quotient.
        let needs_more = used <= len || words[used - 1] >= divisor[len - 1];
        slices::div_rem(&mut words[..used.max(len) + usize::from(needs_more)], divisor);
        let remainder = from_fn(|index| if index < len { words[index] } else { 0 });
        (Self(from_fn(|index| words[len + index])), Self(remainder))
    }

    /// Removes up to `most` decimal zeros from the end, and returns their number. Zero has any number.
    #[inline(always)]
    pub fn without_zeros(mut self, most: u32) -> (Self, u32) {
        // 2^64 leaves 1 when it is divided by 5.
        let sum = self.0.iter().map(|&word| u128::from(word)).sum::<u128>();
        let (low, carry) = (sum as u64).overflowing_add((sum >> 64) as u64);
        if (most == 0) | (self.0[0] & 1 == 1) | !(low + u64::from(carry)).is_multiple_of(5) {
            return (self, 0);
        }
        if self.is_zero() {
            return (self, most);
        }
        let (mut zeros, mut step) = (0, 16);
        while step > 0 {
            if step <= self.0[0].trailing_zeros().min(most - zeros)
                && let (quotient, 0) = self.divided_by_word(Divisor::power_of_ten(step))
            {
                (self, zeros) = (quotient, zeros + step);
                if step == 16 {
                    continue;
                }
            }
            step /= 2;
        }
        (self, zeros)
    }
}

impl<const N: usize> Default for Uint<N> {
    #[inline(always)]
    fn default() -> Self {
        Self::ZERO
    }
}

/// The derived comparison would go through memory and vector registers.
impl<const N: usize> PartialEq for Uint<N> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        Self(from_fn(|index| self.0[index] ^ other.0[index])).is_zero()
    }
}

impl<const N: usize> Ord for Uint<N> {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        (other < self).cmp(&(self < other))
    }
}

/// Each operator is one chain of subtractions.
impl<const N: usize> PartialOrd for Uint<N> {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }

    #[inline(always)]
    fn lt(&self, other: &Self) -> bool {
        self.overflowing_sub(*other).1
    }

    #[inline(always)]
    fn gt(&self, other: &Self) -> bool {
        other.lt(self)
    }

    #[inline(always)]
    fn le(&self, other: &Self) -> bool {
        !other.lt(self)
    }

    #[inline(always)]
    fn ge(&self, other: &Self) -> bool {
        !self.lt(other)
    }
}
