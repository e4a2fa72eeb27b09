//! Conversions with Rust's integers and floats.

use std::fmt::{self, Write};
use std::str::FromStr;

use super::codec::parse;
use super::limbs::BASE;
use super::small::{self, Small};
use super::value::Decoded;
use super::view::{View, ViewBuffer};
use super::{Error, Numeric, Rounding};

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
    pub fn from_scaled_i128(coefficient: i128, scale: i32) -> Result<Self, Error> {
        let integer = Small::integer(coefficient.unsigned_abs(), coefficient < 0);
        if scale > Self::MAX_SCALE as i32 {
            Err(Error::Overflow)
        } else if scale >= 0 || coefficient == 0 {
            Ok(Self::from_small(Small { scale: scale.max(0), ..integer }))
        } else {
            let scale = scale.max(-(Self::MAX_INTEGER_DIGITS as i32));
            let mut buffer = ViewBuffer::default();
            Self::from_view(View::of_scaled(integer, scale, &mut buffer)).within_limits()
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

    fn to_scaled<T>(&self, scale: i32, rounding: Rounding) -> Result<T, Error>
    where
        T: TryFrom<i128> + TryFrom<u128>,
    {
        let magnitude = self.scaled_magnitude(scale, rounding)?;
        let converted = if self.is_negative() {
            0_i128.checked_sub_unsigned(magnitude).and_then(|value| T::try_from(value).ok())
        } else {
            T::try_from(magnitude).ok()
        };
        converted.ok_or(Error::OutOfRange)
    }

    fn scaled_magnitude(&self, scale: i32, rounding: Rounding) -> Result<u128, Error> {
        // Beyond this, a scale only overflows, or rounds to the same 0 or 1.
        const REACH: i32 = 2 * Numeric::MAX_INTEGER_DIGITS as i32;
        let scale = scale.clamp(-REACH, REACH);
        if let Some(small) = self.small().filter(|small| small.scale == scale) {
            return Ok(small.coefficient);
        }
        let (mut buffer, mut rounded_buffer) = Default::default();
        let view = self.view(&mut buffer).map_err(|_| Error::NotFinite)?;
        view.check_rounding(scale, rounding)?;
        let rounded = view.rounded(scale.min(view.scale), rounding);
        let view = rounded.view(&mut rounded_buffer).map_err(|_| Error::NotFinite)?;
        let Some((&lowest, upper)) = view.limbs.split_first() else { return Ok(0) };
        let zeros = 8 * view.exponent + scale;
        let upper = upper.iter().rev().try_fold(0_u128, |value, &limb| {
            value.checked_mul(BASE.into())?.checked_add(limb.into())
        });
        let excess = (-zeros).max(0);
        let lowest = lowest / small::power_of_ten(excess);
        upper
            .and_then(|upper| small::shifted(upper, 8 - excess)?.checked_add(lowest.into()))
            .and_then(|digits| small::shifted(digits, zeros.max(0)))
            .ok_or(Error::OutOfRange)
    }

    /// The server's cast from `float8`: the nearest value of 15 significant digits, without
    /// trailing zeros. For the shortest digits that give the float back, parse its `to_string()`.
    pub fn from_f64(value: f64) -> Self {
        Self::from_float(value, f64::DIGITS)
    }

    /// The server's cast from `float4`: as [`from_f64`](Self::from_f64), with 6 digits.
    pub fn from_f32(value: f32) -> Self {
        Self::from_float(value.into(), f32::DIGITS)
    }

    /// The nearest `f64`, and on a tie the even one. NaN and the infinities carry over.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`], if a finite value would become infinite, or one not zero would
    /// become zero.
    pub fn to_f64(&self) -> Result<f64, Error> {
        self.to_float()
    }

    /// As [`to_f64`](Self::to_f64), for `f32`.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`].
    pub fn to_f32(&self) -> Result<f32, Error> {
        self.to_float()
    }

    fn from_float(value: f64, digits: u32) -> Self {
        with_float(value, digits, Self::from_decoded).trim_scale()
    }

    fn to_float<F: FromStr + Copy + Into<f64>>(&self) -> Result<F, Error> {
        let mut text = ShortText::default();
        let sign = if self.is_negative() { "-" } else { "" };
        let parsed = match self.small() {
            Some(Small { coefficient, scale, .. }) => {
                write!(text, "{sign}{coefficient}e-{scale}").expect("39 digits are few");
                text.as_str().parse::<F>()
            }
            None => self.to_string().parse(),
        };
        let float = parsed.map_err(|_| Error::OutOfRange)?;
        let wide: f64 = float.into();
        let in_range = wide.is_finite() == self.is_finite() && (wide == 0.0) == self.is_zero();
        if in_range { Ok(float) } else { Err(Error::OutOfRange) }
    }
}

/// Calls `work` with the nearest value of this many significant digits.
pub(crate) fn with_float<R>(value: f64, digits: u32, work: impl FnOnce(Decoded<'_>) -> R) -> R {
    let mut text = ShortText::default();
    write!(text, "{value:.*e}", digits as usize - 1).expect("a float's digits are few");
    parse::with_decoded(text.as_str().as_bytes(), work).expect("every float is a numeric")
}

/// Text on the stack, long enough for 256 bits with an exponent.
pub(crate) struct ShortText {
    bytes: [u8; 96],
    len: usize,
}

impl Default for ShortText {
    fn default() -> Self {
        Self { bytes: [0; 96], len: 0 }
    }
}

impl ShortText {
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.bytes[..self.len]).expect("only whole strings are written")
    }
}

impl Write for ShortText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let room = self.bytes.get_mut(self.len..self.len + text.len()).ok_or(fmt::Error)?;
        room.copy_from_slice(text.as_bytes());
        self.len += text.len();
        Ok(())
    }
}
