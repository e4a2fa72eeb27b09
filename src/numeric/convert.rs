//! Conversions with Rust's integers.

use super::small::Small;
use super::{Error, Numeric, Rounding};
use crate::words::{Failure, Uint};

macro_rules! from_integers {
    ($($Signed:ty, $Unsigned:ty);*) => {$(
        impl From<$Signed> for Numeric {
            #[inline]
            fn from(value: $Signed) -> Self {
                Self::from_small(Small::integer(value.unsigned_abs() as u128, value < 0))
            }
        }

        impl From<$Unsigned> for Numeric {
            #[inline]
            fn from(value: $Unsigned) -> Self {
                Self::from_small(Small::integer(value as u128, false))
            }
        }
    )*};
}

from_integers!(i8, u8; i16, u16; i32, u32; i64, u64; i128, u128; isize, usize);

/// `TryFrom` a value and a reference.
macro_rules! try_into {
    ($doc:literal, $convert:expr => $($Target:ty),*) => {$(
        #[doc = $doc]
        impl TryFrom<&Numeric> for $Target {
            type Error = Error;

            fn try_from(value: &Numeric) -> Result<Self, Error> {
                $convert(value)
            }
        }

        #[doc = $doc]
        impl TryFrom<Numeric> for $Target {
            type Error = Error;

            fn try_from(value: Numeric) -> Result<Self, Error> {
                $convert(&value)
            }
        }
    )*};
}

try_into!(
    "Exact: a fraction is [`Error::Inexact`]. [`Numeric::to_integer`] rounds.",
    |value| Numeric::to_integer(value, Rounding::Exact)
    => i8, u8, i16, u16, i32, u32, i64, u64, i128, u128, isize, usize
);
try_into!("The nearest, as [`Numeric::to_f32`].", Numeric::to_f32 => f32);
try_into!("The nearest, as [`Numeric::to_f64`].", Numeric::to_f64 => f64);

impl Numeric {
    /// Rounds to an integer of any primitive type. The server's casts round
    /// [`HalfAwayFromZero`](Rounding::HalfAwayFromZero).
    ///
    /// ```
    /// # use pagesum::numeric::{Error, Numeric, Rounding};
    /// let value: Numeric = "255.5".parse()?;
    /// assert_eq!(value.to_integer::<u8>(Rounding::Floor), Ok(255));
    /// assert_eq!(value.to_integer::<u8>(Rounding::HalfAwayFromZero), Err(Error::OutOfRange));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// [`Rounding::Exact`] refuses a fraction instead.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`], [`Error::NotFinite`] and [`Error::Inexact`].
    pub fn to_integer<T>(&self, rounding: Rounding) -> Result<T, Error>
    where
        T: TryFrom<i128> + TryFrom<u128>,
    {
        self.to_scaled(0, rounding)
    }

    /// The value `coefficient / 10^scale`, as Arrow's and Parquet's decimals hold it. A negative
    /// scale appends zeros, and gives a value of scale 0.
    ///
    /// ```
    /// # use pagesum::numeric::{Numeric, Rounding};
    /// let price = Numeric::from_scaled_i128(1990, 2)?;
    /// assert_eq!(price.to_string(), "19.90");
    /// assert_eq!(price.to_scaled_i128(4, Rounding::HalfEven)?, 199_000);
    /// # Ok::<(), pagesum::numeric::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Overflow`], if the scale or the value is beyond the format's limits.
    #[inline]
    pub fn from_scaled_i128(coefficient: i128, scale: i32) -> Result<Self, Error> {
        let integer = Small::integer(coefficient.unsigned_abs(), coefficient < 0);
        if scale > Self::MAX_SCALE as i32 {
            Err(Error::Overflow)
        } else if scale >= 0 || coefficient == 0 {
            Ok(Self::from_small(Small { scale: scale.max(0), ..integer }))
        } else {
            let scale = scale.max(-(Self::MAX_INTEGER_DIGITS as i32));
            Self::from_coefficient(integer.in_words::<2>().coefficient, scale).within_limits()
        }
    }

    /// `self * 10^scale`, rounded to an integer.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`], [`Error::NotFinite`] and [`Error::Inexact`].
    pub fn to_scaled_i128(&self, scale: i32, rounding: Rounding) -> Result<i128, Error> {
        self.to_scaled(scale, rounding)
    }

    #[inline]
    fn to_scaled<T>(&self, scale: i32, rounding: Rounding) -> Result<T, Error>
    where
        T: TryFrom<i128> + TryFrom<u128>,
    {
        let magnitude = self.scaled_magnitude(scale, rounding)?;
        let (negative, signed) = (self.is_negative(), magnitude as i128);
        // The sign cannot be predicted, so it is tested only for the longest values.
        let converted = if signed >= 0 || negative && signed == i128::MIN {
            T::try_from((signed ^ -i128::from(negative)).wrapping_add(negative.into())).ok()
        } else {
            T::try_from(magnitude).ok().filter(|_| !negative)
        };
        converted.ok_or(Error::OutOfRange)
    }

    #[inline(always)]
    fn scaled_magnitude(&self, scale: i32, rounding: Rounding) -> Result<u128, Error> {
        // Beyond this, a scale only overflows, or rounds to the same 0 or 1.
        const REACH: i32 = 2 * Numeric::MAX_INTEGER_DIGITS as i32;
        let scale = scale.clamp(-REACH, REACH);
        match self.small().map(|small| small.in_words::<2>().coefficient_at(scale, rounding)) {
            Some(Ok(coefficient)) => Ok(coefficient.magnitude.low_u128()),
            _ => self.long_magnitude(scale, rounding),
        }
    }

    #[inline(never)]
    fn long_magnitude(&self, scale: i32, rounding: Rounding) -> Result<u128, Error> {
        if let Some(medium) = self.medium() {
            return match medium.coefficient_at(scale, rounding) {
                Ok(coefficient) => coefficient.magnitude.to_u128().ok_or(Error::OutOfRange),
                Err(Failure::TooLong) => Err(Error::OutOfRange),
                Err(Failure::Inexact) => Err(Error::Inexact),
            };
        }
        let (mut buffer, mut rounded_buffer) = Default::default();
        let view = self.view(&mut buffer).map_err(|_| Error::NotFinite)?;
        view.check_rounding(scale, rounding)?;
        let rounded = view.rounded(scale.min(view.scale), rounding);
        let view = rounded.view(&mut rounded_buffer).map_err(|_| Error::NotFinite)?;
        view.times_power::<2>(scale).map(Uint::low_u128).ok_or(Error::OutOfRange)
    }
}
