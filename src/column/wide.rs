//! Unsigned integers of a few words, on the stack.

use std::cmp::Ordering;

/// Words that hold any step towards a result that fits: 256 bits times 10^383.
pub(super) const WIDEST: usize = 25;
/// The greatest power of ten in a word.
pub(super) const WORD_EXPONENT: u32 = 19;

/// The least significant word first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Wide<const N: usize>(pub [u64; N]);

/// What a division left over, as rounding needs it.
#[derive(Clone, Copy)]
pub(super) struct Dropped {
    pub inexact: bool,
    pub against_half: Ordering,
}

/// Divides by multiplying, as in Möller and Granlund, "Improved division by invariant integers".
#[derive(Clone, Copy)]
pub(super) struct Divisor {
    /// The divisor, shifted until its top bit is set.
    normalized: u64,
    shift: u32,
    /// `2^shift`.
    factor: u64,
    /// `(2^128 - 1) / normalized - 2^64`.
    reciprocal: u64,
}

static POWERS_OF_TEN: [Divisor; WORD_EXPONENT as usize + 1] = {
    let (mut powers, mut exponent) = ([Divisor::new(1); _], 1);
    while exponent <= WORD_EXPONENT {
        powers[exponent as usize] = Divisor::new(10_u64.pow(exponent));
        exponent += 1;
    }
    powers
};

impl Divisor {
    /// The value is not zero.
    #[inline]
    pub const fn new(value: u64) -> Self {
        let shift = value.leading_zeros();
        let normalized = value << shift;
        let reciprocal = (join(!normalized, u64::MAX) / normalized as u128) as u64;
        Self { normalized, shift, factor: 1 << shift, reciprocal }
    }

    #[inline(always)]
    pub fn power_of_ten(exponent: u32) -> Self {
        POWERS_OF_TEN[exponent as usize]
    }

    #[inline(always)]
    pub fn value(self) -> u64 {
        self.normalized >> self.shift
    }

    /// Two words by the normalized divisor, which is above the upper one.
    #[inline(always)]
    fn divide(self, upper: u64, lower: u64) -> (u64, u64) {
        let estimate = u128::from(self.reciprocal) * u128::from(upper) + join(upper, lower);
        let quotient = ((estimate >> 64) as u64).wrapping_add(1);
        let remainder = lower.wrapping_sub(quotient.wrapping_mul(self.normalized));
        let too_high = u64::from(remainder > estimate as u64).wrapping_neg();
        let quotient = quotient.wrapping_add(too_high);
        let remainder = remainder.wrapping_add(self.normalized & too_high);
        match remainder.checked_sub(self.normalized) {
            Some(rest) => (quotient + 1, rest),
            None => (quotient, remainder),
        }
    }
}

#[inline(always)]
const fn join(upper: u64, lower: u64) -> u128 {
    (upper as u128) << 64 | lower as u128
}

/// The upper of two words, after both have moved left by under 64 bits.
#[inline(always)]
fn shifted_left(upper: u64, lower: u64, shift: u32) -> u64 {
    (join(upper, lower) << (shift % 64) >> 64) as u64
}

impl<const N: usize> From<u128> for Wide<N> {
    #[inline(always)]
    fn from(value: u128) -> Self {
        let mut words = [0; N];
        (words[0], words[1]) = (value as u64, (value >> 64) as u64);
        Self(words)
    }
}

impl<const N: usize> Wide<N> {
    pub const ZERO: Self = Self([0; N]);

    #[inline(always)]
    pub fn resized<const M: usize>(self) -> Option<Wide<M>> {
        let word = |index| if index < N { self.0[index] } else { 0 };
        self.is_zero_from(M).then(|| Wide(std::array::from_fn(word)))
    }

    #[inline(always)]
    pub fn narrow(self) -> Option<u128> {
        self.is_zero_from(2).then(|| join(self.0[1], self.0[0]))
    }

    #[inline(always)]
    pub fn is_zero(self) -> bool {
        self.is_zero_from(0)
    }

    #[inline(always)]
    fn is_zero_from(self, first: usize) -> bool {
        self.0[first.min(N)..].iter().fold(0, |any, word| any | word) == 0
    }

    /// The words up to the highest that is not zero.
    #[inline(always)]
    fn len(self) -> usize {
        self.0.iter().rposition(|&word| word != 0).map_or(0, |top| top + 1)
    }

    /// The sum with `other + carry`, and whether it wrapped.
    #[inline(always)]
    fn carrying_add(mut self, other: [u64; N], mut carry: bool) -> (Self, bool) {
        for (word, other) in self.0.iter_mut().zip(other) {
            let sum = u128::from(*word) + u128::from(other) + u128::from(carry);
            (*word, carry) = (sum as u64, sum >> 64 != 0);
        }
        (self, carry)
    }

    #[inline(always)]
    pub fn checked_add(self, other: Self) -> Option<Self> {
        let (sum, wrapped) = self.carrying_add(other.0, false);
        (!wrapped).then_some(sum)
    }

    #[inline(always)]
    pub fn wrapping_sub(self, other: Self) -> Self {
        self.carrying_add(other.0.map(|word| !word), true).0
    }

    #[inline(always)]
    pub fn compare(self, other: Self) -> Ordering {
        let (difference, not_less) = self.carrying_add(other.0.map(|word| !word), true);
        (not_less & !difference.is_zero()).cmp(&!not_less)
    }

    /// `self * factor + addend`.
    #[inline(always)]
    pub fn mul_add(mut self, factor: u64, mut addend: u64) -> Option<Self> {
        for word in &mut self.0 {
            let product = u128::from(*word) * u128::from(factor) + u128::from(addend);
            (*word, addend) = (product as u64, (product >> 64) as u64);
        }
        (addend == 0).then_some(self)
    }

    #[inline(always)]
    pub fn checked_mul(self, other: Self) -> Option<Self> {
        if other.is_zero_from(1) {
            return self.mul_add(other.0[0], 0);
        }
        if self.is_zero_from(1) {
            return other.mul_add(self.0[0], 0);
        }
        if N == 2 {
            return None;
        }
        // Horner's rule: a word's shift, then the next partial product.
        other.0[..other.len()].iter().rev().try_fold(Self::ZERO, |sum, &word| {
            let shifted = Self(std::array::from_fn(|at| if at > 0 { sum.0[at - 1] } else { 0 }));
            shifted.checked_add(self.mul_add(word, 0)?).filter(|_| sum.0[N - 1] == 0)
        })
    }

    /// `self * 10^exponent`.
    #[inline(always)]
    pub fn times_power(mut self, mut exponent: u32) -> Option<Self> {
        while exponent > 0 {
            let step = exponent.min(WORD_EXPONENT);
            self = self.mul_add(Divisor::power_of_ten(step).value(), 0)?;
            exponent -= step;
        }
        Some(self)
    }

    /// `self / 10^exponent`, for an exponent above 0.
    #[inline(always)]
    pub fn divided_by_power(mut self, mut exponent: u32) -> (Self, Dropped) {
        let mut sticky = false;
        loop {
            let step = exponent.min(WORD_EXPONENT);
            let (unit, remainder);
            unit = Divisor::power_of_ten(step);
            (self, remainder) = self.divided_by_word(unit);
            exponent -= step;
            let inexact = sticky | (remainder != 0);
            if exponent == 0 {
                // Below half a unit, this doubled remainder is at least two short of the unit.
                let doubled = 2 * u128::from(remainder) + u128::from(sticky);
                return (
                    self,
                    Dropped { inexact, against_half: doubled.cmp(&unit.value().into()) },
                );
            }
            sticky = inexact;
        }
    }

    #[inline(always)]
    pub fn divided_by_word(self, divisor: Divisor) -> (Self, u64) {
        self.biased_quotient(0, divisor)
    }

    /// The quotient and the remainder of `self + bias`, with a bias below the divisor.
    #[inline(always)]
    pub fn biased_quotient(mut self, bias: u64, divisor: Divisor) -> (Self, u64) {
        let len = if N <= 4 { N } else { self.len().max(1) };
        // A product normalizes faster than shifts across words, which are slow on AMD's cores.
        let (factor, mut remainder) = (divisor.factor, bias * divisor.factor);
        for word in &mut self.0[..len] {
            let product = u128::from(*word) * u128::from(factor) + u128::from(remainder);
            (*word, remainder) = (product as u64, (product >> 64) as u64);
        }
        let top = &mut self.0[len - 1];
        (*top, remainder) = match remainder == 0 && *top < divisor.normalized {
            true => (0, *top),
            false => divisor.divide(remainder, *top),
        };
        for word in self.0[..len - 1].iter_mut().rev() {
            (*word, remainder) = divisor.divide(remainder, *word);
        }
        (self, remainder >> divisor.shift)
    }

    /// The quotient and the remainder. The divisor is not zero.
    #[inline(always)]
    pub fn div_rem(self, divisor: Self) -> (Self, Self) {
        if let (Some(dividend), Some(divisor)) = (self.narrow(), divisor.narrow()) {
            let quotient = dividend / divisor;
            return (quotient.into(), (dividend - quotient * divisor).into());
        }
        if divisor.is_zero_from(1) {
            let (quotient, remainder) = self.divided_by_word(Divisor::new(divisor.0[0]));
            return (quotient, u128::from(remainder).into());
        }
        self.long_division(divisor)
    }

    /// Knuth's algorithm D, with each word of the quotient estimated from the divisor's first.
    fn long_division(self, divisor: Self) -> (Self, Self) {
        let (len, mut quotient) = (divisor.len(), Self::ZERO);
        let shift = divisor.0[len - 1].leading_zeros();
        let leading = Divisor::new(shifted_left(divisor.0[len - 1], divisor.0[len - 2], shift));
        let mut rest = self.0;
        for at in (0..(self.len() + 1).saturating_sub(len)).rev() {
            // The window is `len + 1` words from `at`, and less than the divisor times a word.
            let mut top = rest.get(at + len).copied().unwrap_or(0);
            let upper = shifted_left(top, rest[at + len - 1], shift);
            let lower = shifted_left(rest[at + len - 1], rest[at + len - 2], shift);
            let fits = upper < leading.normalized;
            let mut digit = if fits { leading.divide(upper, lower).0 } else { u64::MAX };
            let (window, mut owed) = (&mut rest[at..at + len], 0);
            for (word, &factor) in window.iter_mut().zip(&divisor.0) {
                let product = u128::from(factor) * u128::from(digit) + u128::from(owed);
                let (difference, borrow) = word.overflowing_sub(product as u64);
                (*word, owed) = (difference, (product >> 64) as u64 + u64::from(borrow));
            }
            // The estimate is at most two too high, and then leaves the window below zero.
            top = top.wrapping_sub(owed);
            while top != 0 {
                let mut carry = 0;
                for (word, &addend) in window.iter_mut().zip(&divisor.0) {
                    let sum = u128::from(*word) + u128::from(addend) + carry;
                    (*word, carry) = (sum as u64, sum >> 64);
                }
                (top, digit) = (top.wrapping_add(carry as u64), digit - 1);
            }
            quotient.0[at] = digit;
            if let Some(word) = rest.get_mut(at + len) {
                *word = 0;
            }
        }
        (quotient, Self(rest))
    }
}
