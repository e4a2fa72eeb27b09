//! Integers with a sign and a magnitude, and their rounding.

use std::cmp::Ordering;

use super::rounding::{Dropped, Rounding};
use super::uint::Uint;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    /// The result, or a step toward it, needs more words.
    TooLong,
    /// [`Rounding::Exact`] would lose a digit.
    Inexact,
}

/// A result of zero may have either sign.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Signed<const N: usize> {
    pub magnitude: Uint<N>,
    pub negative: bool,
}

#[inline(always)]
fn mask(condition: bool) -> u64 {
    u64::from(condition).wrapping_neg()
}

impl<const N: usize> Signed<N> {
    #[inline(always)]
    pub fn from_twos_complement(bits: Uint<N>) -> Self {
        let sign = bits.sign_mask();
        Self { magnitude: bits.negated_if(sign), negative: sign != 0 }
    }

    /// It wraps around if the magnitude needs the top bit.
    #[inline(always)]
    pub fn to_twos_complement(self) -> Uint<N> {
        self.magnitude.negated_if(mask(self.negative))
    }

    #[inline(always)]
    pub fn resized<const M: usize>(self) -> Result<Signed<M>, Failure> {
        self.with(self.magnitude.resized())
    }

    #[inline(always)]
    fn with<const M: usize>(self, magnitude: Option<Uint<M>>) -> Result<Signed<M>, Failure> {
        Ok(Signed { magnitude: magnitude.ok_or(Failure::TooLong)?, negative: self.negative })
    }

    #[inline(always)]
    pub fn negated_if(self, negate: bool) -> Self {
        Self { negative: self.negative != negate, ..self }
    }

    /// It takes no branch on the signs, since they cannot be predicted.
    #[inline(always)]
    pub fn checked_add(self, other: Self) -> Result<Self, Failure> {
        let subtracts = self.negative != other.negative;
        let (sum, carry) =
            self.magnitude.carrying_add(other.magnitude.xor(mask(subtracts)), subtracts);
        if carry & !subtracts {
            return Err(Failure::TooLong);
        }
        let flips = subtracts & !carry;
        Ok(Self { magnitude: sum.negated_if(mask(flips)), negative: self.negative != flips })
    }

    #[inline(always)]
    pub fn checked_mul(self, other: Self) -> Result<Self, Failure> {
        self.negated_if(other.negative).with(self.magnitude.checked_mul(other.magnitude))
    }

    /// `self * 10^zeros`.
    #[inline(always)]
    pub fn times_power(self, zeros: u32) -> Result<Self, Failure> {
        self.with(self.magnitude.times_power(zeros))
    }

    /// Appends `zeros` to the first of two values or, if it is negative, to the second.
    #[inline(always)]
    pub fn aligned([a, b]: [Self; 2], zeros: i32) -> Result<[Self; 2], Failure> {
        if zeros == 0 {
            return Ok([a, b]);
        }
        // Two products cost less than a branch that is often mispredicted.
        Ok([a.times_power(zeros.max(0) as u32)?, b.times_power((-zeros).max(0) as u32)?])
    }

    /// `self * 10^zeros`, rounded to an integer.
    #[inline(always)]
    pub fn rescaled(self, zeros: i32, rounding: Rounding) -> Result<Self, Failure> {
        if zeros >= 0 {
            return self.times_power(zeros as u32);
        }
        let (magnitude, dropped) = self.magnitude.divided_by_power(zeros.unsigned_abs());
        Self { magnitude, ..self }.rounded(dropped, rounding)
    }

    /// `self` is a quotient that was rounded toward zero. If anything was dropped, the divisor was
    /// at least 2, so there is room for a carry.
    #[inline(always)]
    pub fn rounded(self, dropped: Dropped, rounding: Rounding) -> Result<Self, Failure> {
        if rounding.refuses(dropped) {
            return Err(Failure::Inexact);
        }
        let up = rounding.rounds_up(dropped, self.magnitude.0[0] & 1 == 1, self.negative);
        Ok(Self { magnitude: self.magnitude.wrapping_add(Uint::from_u128(up.into())), ..self })
    }

    /// The quotient, rounded to an integer. The divisor must not be zero.
    #[inline(always)]
    pub fn quotient(self, divisor: Self, rounding: Rounding) -> Result<Self, Failure> {
        let (magnitude, remainder) = self.magnitude.div_rem(divisor.magnitude);
        let quotient = Self { magnitude, ..self }.negated_if(divisor.negative);
        if rounding == Rounding::TowardZero {
            return Ok(quotient);
        }
        quotient
            .rounded(Dropped::of(remainder, divisor.magnitude.wrapping_sub(remainder)), rounding)
    }

    /// It has the sign of `self`. The divisor must not be zero.
    #[inline(always)]
    pub fn remainder(self, divisor: Self) -> Self {
        Self { magnitude: self.magnitude.div_rem(divisor.magnitude).1, ..self }
    }

    /// Neither may be a negative zero.
    #[inline(always)]
    pub fn compare(self, other: Self) -> Ordering {
        let (a, b) = (self.magnitude, other.magnitude);
        let opposed = self.negative != other.negative;
        let order = i8::from(opposed | (a > b)) - i8::from(!opposed & (a < b));
        let sign = -i8::from(self.negative);
        ((order ^ sign) - sign).cmp(&0)
    }
}
