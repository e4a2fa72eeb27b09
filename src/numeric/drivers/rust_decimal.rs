//! Conversions with rust_decimal, whose value is 96 bits and a scale of up to 28.

use rust_decimal::Decimal;

use crate::numeric::small::Small;
use crate::numeric::{Error, Numeric, Rounding};

/// Exact, with the same scale. Needs the feature `rust_decimal`.
impl From<Decimal> for Numeric {
    fn from(value: Decimal) -> Self {
        let integer = Small::integer(value.mantissa().unsigned_abs(), value.is_sign_negative());
        Self::from_small(Small { scale: value.scale() as i32, ..integer })
    }
}

/// Exact. The scale is kept, less any zeros at the end for which there is no room.
///
/// It fails with [`Error::NotFinite`], with [`Error::OutOfRange`] if the integer part does not fit,
/// and with [`Error::Inexact`] if the fraction does not: round first. Needs the feature
/// `rust_decimal`.
impl TryFrom<&Numeric> for Decimal {
    type Error = Error;

    fn try_from(value: &Numeric) -> Result<Self, Error> {
        let at = |scale: u32, rounding| {
            let coefficient = value.to_scaled_i128(scale as i32, rounding)?;
            Self::try_from_i128_with_scale(coefficient, scale).map_err(|_| Error::OutOfRange)
        };
        let mut scale = value.scale().ok_or(Error::NotFinite)?.min(Self::MAX_SCALE);
        loop {
            match at(scale, Rounding::Exact) {
                Err(Error::OutOfRange) if scale > 0 => scale -= 1,
                Err(Error::Inexact) => return at(0, Rounding::TowardZero).and(Err(Error::Inexact)),
                result => return result,
            }
        }
    }
}

/// As from a reference. Needs the feature `rust_decimal`.
impl TryFrom<Numeric> for Decimal {
    type Error = Error;

    fn try_from(value: Numeric) -> Result<Self, Error> {
        Self::try_from(&value)
    }
}
