//! Conversions with `f64` and `f32`.

use std::fmt::{self, Write};
use std::str::FromStr;

use super::codec::parse;
use super::scaled::Scaled;
use super::small::Small;
use super::value::Decoded;
use super::{Error, Numeric};
use crate::words::float;

impl Numeric {
    /// The server's cast from `float8`: the nearest value of 15 significant digits, without
    /// trailing zeros. For the shortest digits that give the float back, parse its `to_string()`.
    pub fn from_f64(value: f64) -> Self {
        Self::from_float(value, f64::DIGITS)
    }

    /// The server's cast from `float4`: as [`from_f64`](Self::from_f64), with 6 digits.
    pub fn from_f32(value: f32) -> Self {
        Self::from_float(value.into(), f32::DIGITS)
    }

    /// The exact value of a float, at the least scale that holds it. It has up to 767 significant
    /// digits. NaN and the infinities carry over. For an `f32`, pass `value.into()`.
    ///
    /// ```
    /// # use pagesum::numeric::Numeric;
    /// let exact = Numeric::from_f64_exact(0.1).to_string();
    /// assert_eq!(exact, "0.1000000000000000055511151231257827021181583404541015625");
    /// assert_eq!(Numeric::from_f64(0.1).to_string(), "0.1");
    /// ```
    pub fn from_f64_exact(value: f64) -> Self {
        /// The greatest power of five in 64 bits.
        const STEP: u32 = 27;
        if !value.is_finite() {
            return Self::from_f64(value);
        }
        let (coefficient, exponent) = float::exact_parts(value);
        let mut exact = Self::from_small(Scaled { coefficient, scale: 0 }.into());
        for done in (0..exponent.unsigned_abs()).step_by(STEP as usize) {
            let step = STEP.min(exponent.unsigned_abs() - done);
            // A half is five tenths.
            let (base, scale) = if exponent < 0 { (5_u64, step as i32) } else { (2, 0) };
            exact *=
                Self::from_small(Small { scale, ..Small::integer(base.pow(step).into(), false) });
        }
        exact
    }

    /// The nearest `f64`, and on a tie the even one. NaN and the infinities carry over.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`], if a finite value would become infinite, or one not zero would
    /// become zero.
    #[inline]
    pub fn to_f64(&self) -> Result<f64, Error> {
        match self.small().and_then(small_to_f64) {
            Some(float) => Ok(float),
            None => self.long_to_f64(),
        }
    }

    #[inline(never)]
    fn long_to_f64(&self) -> Result<f64, Error> {
        let estimate = self.medium().and_then(|it| float::to_f64(it.coefficient, it.scale));
        estimate.map_or_else(|| self.to_float(), Ok)
    }

    /// As [`to_f64`](Self::to_f64), for `f32`.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`].
    pub fn to_f32(&self) -> Result<f32, Error> {
        // Rounding twice goes wrong only if the first result lies halfway between two `f32`.
        const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;
        let wide = self.to_f64()?;
        let is_tie = wide.to_bits().trailing_zeros() == DROPPED_BITS - 1;
        let is_normal = (f64::from(f32::MIN_POSITIVE)..=f32::MAX.into()).contains(&wide.abs());
        if is_normal && !is_tie { Ok(wide as f32) } else { self.to_float() }
    }

    fn from_float(value: f64, digits: u32) -> Self {
        if value.is_finite()
            && let Some((coefficient, scale)) = float::to_digits(value, digits)
        {
            return match scale {
                ..=0 => Self::from_coefficient(coefficient, scale),
                _ => Self::from_small(Scaled { coefficient, scale }.trim_scale().into()),
            };
        }
        with_float(value, digits, Self::from_decoded).trim_scale()
    }

    /// The standard library reads any digits to the nearest float.
    #[cold]
    fn to_float<F: FromStr + Copy + Into<f64>>(&self) -> Result<F, Error> {
        let mut text = ShortText::default();
        let parsed = match self.medium() {
            Some(Scaled { coefficient, scale }) => {
                let digits = Self::from_medium(Scaled { coefficient, scale: 0 });
                write!(text, "{digits}e-{scale}").expect("256 bits have few digits");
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

#[inline(always)]
fn small_to_f64(small: Small) -> Option<f64> {
    match float::EXACT_POWERS.get(small.scale as usize) {
        // A double holds both the coefficient and the unit exactly, so their quotient rounds once.
        Some(unit) if float::ROUNDS_ONCE && small.coefficient >> f64::MANTISSA_DIGITS == 0 => {
            let magnitude = small.coefficient as i64 as f64 / unit;
            Some(f64::from_bits(magnitude.to_bits() | u64::from(small.negative) << 63))
        }
        _ => float::to_f64(small.in_words::<2>().coefficient, small.scale),
    }
}

/// Calls `work` with the nearest value of this many significant digits.
#[cold]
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
