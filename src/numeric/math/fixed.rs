//! Binary fixed point of any length, without a sign: the callers know each sign in advance.
//!
//! A *unit* is the weight of the lowest word. Leading zeros are not stored, so a tiny number is
//! cheap at any precision.

use super::product;
use crate::words::slices;

/// The value `words / 2^(64 * point)`.
#[derive(Clone)]
pub(super) struct Fixed {
    /// Least significant first, and the last is not zero.
    pub words: Vec<u64>,
    pub point: usize,
}

/// The words after the point that make a unit at most `2^-bits`.
pub(super) fn point_for(bits: i32) -> usize {
    (bits.max(1) as usize).div_ceil(64)
}

impl Fixed {
    pub fn new(mut words: Vec<u64>, point: usize) -> Self {
        words.truncate(slices::trimmed(&words).len());
        Self { words, point }
    }

    pub fn one(point: usize) -> Self {
        Self { words: shifted(&[1], point), point }
    }

    pub fn is_zero(&self) -> bool {
        self.words.is_empty()
    }

    /// The value is below two to this power and, unless it is zero, at least half of that.
    pub fn magnitude(&self) -> i32 {
        let unused = self.words.last().map_or(0, |top| top.leading_zeros() as i32);
        64 * (self.words.len() as i32 - self.point as i32) - unused
    }

    /// To about 53 bits, for a value between 2^-8 and 2^64.
    pub fn to_f64(&self) -> f64 {
        let word = |index: usize| self.words.get(index).map_or(0.0, |&word| word as f64);
        word(self.point) + word(self.point - 1) / (1_u128 << 64) as f64
    }

    /// With another number of words after the point, rounded down.
    pub fn at(&self, point: usize) -> Self {
        let kept = self.words.get(self.point.saturating_sub(point)..).unwrap_or_default();
        Self::new(shifted(kept, point.saturating_sub(self.point)), point)
    }

    /// Divides by `2^bits`, rounding down.
    pub fn halved(mut self, bits: usize) -> Self {
        self.words.drain(..self.words.len().min(bits / 64));
        slices::shift_right(&mut self.words, bits as u32 % 64);
        Self::new(self.words, self.point)
    }

    pub fn times(mut self, factor: u64) -> Self {
        let carry = slices::mul_word(&mut self.words, factor, 0);
        if carry != 0 {
            self.words.push(carry);
        }
        Self::new(self.words, self.point)
    }

    /// Both have the same point.
    pub fn plus(mut self, other: &Self) -> Self {
        debug_assert_eq!(self.point, other.point);
        self.words.resize(self.words.len().max(other.words.len()), 0);
        if slices::add(&mut self.words, &other.words) {
            self.words.push(1);
        }
        self
    }

    /// The distance, and whether `self` is the smaller. Both have the same point.
    pub fn distance(self, other: Self) -> (Self, bool) {
        debug_assert_eq!(self.point, other.point);
        let by_words = || self.words.iter().rev().cmp(other.words.iter().rev());
        let less = self.words.len().cmp(&other.words.len()).then_with(by_words).is_lt();
        let (mut larger, smaller) = if less { (other, self) } else { (self, other) };
        slices::sub(&mut larger.words, &smaller.words);
        (Self::new(larger.words, larger.point), less)
    }

    /// Too small by at most a unit for each word of the shorter factor, and one more. `point` is
    /// at most the sum of the two.
    pub fn mul(&self, other: &Self, point: usize) -> Self {
        let dropped = self.point + other.point - point;
        let mut out = shifted(&[], (self.words.len() + other.words.len()).saturating_sub(dropped));
        product::mul(&mut out, &self.words, &other.words, dropped);
        Self::new(out, point)
    }

    /// Rounded down. The divisor is not zero.
    pub fn div(&self, divisor: &Self, point: usize) -> Self {
        Self::new(slices::div(self.at(point + divisor.point).words, &divisor.words), point)
    }
}

/// `words` above so many zeros, with room for the carries that follow.
fn shifted(words: &[u64], zeros: usize) -> Vec<u64> {
    let mut result = Vec::with_capacity(zeros + words.len() + 2);
    result.resize(zeros, 0);
    result.extend_from_slice(words);
    result
}
