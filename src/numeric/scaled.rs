//! A finite value in `N` machine words, with the server's rules for the scale of each result.
//!
//! An operation gives `None` or [`Failure::TooLong`] if the words are too few, or if the server
//! would report an error. The caller then tries more words, and finally the limbs.

use std::cmp::Ordering;

use super::scale::{self, Shape};
use crate::words::{Failure, POWERS, Rounding, Signed, Uint};

/// Any coefficient of this many digits fits a [`Medium`].
pub(super) const MEDIUM_DIGITS: i32 = 76;

/// The longest value that needs no limbs.
pub(crate) type Medium = Scaled<4>;

/// The value `coefficient / 10^scale`. The scale is from 0 to [`scale::MAX`].
#[derive(Clone, Copy)]
pub(crate) struct Scaled<const N: usize> {
    pub coefficient: Signed<N>,
    pub scale: i32,
}

impl<const N: usize> Scaled<N> {
    /// `scale` may be anything. If it is negative, zeros are appended to the coefficient.
    #[inline(always)]
    pub fn new(coefficient: Signed<N>, scale: i32) -> Result<Self, Failure> {
        match scale {
            ..0 => {
                Ok(Self { coefficient: coefficient.times_power(scale.unsigned_abs())?, scale: 0 })
            }
            _ if scale <= scale::MAX as i32 => Ok(Self { coefficient, scale }),
            _ => Err(Failure::TooLong),
        }
    }

    /// Both coefficients at the larger scale, and that scale.
    #[inline(always)]
    fn aligned(self, other: Self) -> Option<([Signed<N>; 2], i32)> {
        let both = Signed::aligned([self.coefficient, other.coefficient], other.scale - self.scale);
        Some((both.ok()?, self.scale.max(other.scale)))
    }

    #[inline(always)]
    pub fn add(self, other: Self) -> Option<Self> {
        let ([a, b], scale) = self.aligned(other)?;
        Some(Self { coefficient: a.checked_add(b).ok()?, scale })
    }

    #[inline(always)]
    pub fn sub(self, other: Self) -> Option<Self> {
        self.add(Self { coefficient: other.coefficient.negated_if(true), ..other })
    }

    #[inline(always)]
    pub fn mul(self, other: Self) -> Option<Self> {
        let coefficient = self.coefficient.checked_mul(other.coefficient).ok()?;
        let scale = self.scale + other.scale;
        (scale <= scale::MAX as i32).then_some(Self { coefficient, scale })
    }

    /// SQL's `/`. The dividend may grow to `M` words on the way.
    #[inline(always)]
    pub fn div<const M: usize>(self, other: Self) -> Option<Self> {
        let places = scale::of_quotient(self.shape(), other.shape());
        self.div_round::<M>(other, places, Rounding::HalfAwayFromZero).ok()
    }

    #[inline(always)]
    pub fn div_round<const M: usize>(
        self,
        other: Self,
        places: i32,
        rounding: Rounding,
    ) -> Result<Self, Failure> {
        if other.coefficient.magnitude.is_zero() {
            return Err(Failure::TooLong);
        }
        let ([a, b], zeros) =
            ([self.coefficient, other.coefficient], places + other.scale - self.scale);
        let quotient = match Signed::aligned([a, b], zeros) {
            Ok([a, b]) => a.quotient(b, rounding)?,
            Err(_) => {
                let [a, b] = Signed::<M>::aligned([a.resized()?, b.resized()?], zeros)?;
                a.quotient(b, rounding)?.resized()?
            }
        };
        Self::new(quotient, places)
    }

    #[inline(always)]
    pub fn rem(self, other: Self) -> Option<Self> {
        let ([a, b], scale) = self.aligned(other)?;
        (!b.magnitude.is_zero()).then(|| Self { coefficient: a.remainder(b), scale })
    }

    #[inline(always)]
    pub fn compare(self, other: Self) -> Option<Ordering> {
        self.aligned(other).map(|([a, b], _)| a.compare(b))
    }

    /// `self * 10^places`, rounded to an integer.
    #[inline(always)]
    pub fn coefficient_at(self, places: i32, rounding: Rounding) -> Result<Signed<N>, Failure> {
        self.coefficient.rescaled(places - self.scale, rounding)
    }

    #[inline(always)]
    pub fn round(self, places: i32, rounding: Rounding) -> Result<Self, Failure> {
        Self::new(self.coefficient_at(places, rounding)?, places)
    }

    #[inline(always)]
    pub fn trim_scale(self) -> Self {
        let (magnitude, zeros) = self.coefficient.magnitude.without_zeros(self.scale as u32);
        Self {
            coefficient: Signed { magnitude, ..self.coefficient },
            scale: self.scale - zeros as i32,
        }
    }

    #[inline(always)]
    pub(super) fn shape(self) -> Shape {
        let magnitude = self.coefficient.magnitude;
        let digits = magnitude.digit_count() as i32;
        let exponent = if digits == 0 { 0 } else { digits - 1 - self.scale };
        let below = digits - 1 - (exponent & 3);
        let unit = Uint::power_of_ten(below.max(0) as u32).expect("it is at most the value");
        let group = magnitude.div_rem(unit).0.0[0] * POWERS[(-below).max(0) as usize] as u64;
        Shape { weight: exponent >> 2, group: group as u32, scale: self.scale }
    }
}
