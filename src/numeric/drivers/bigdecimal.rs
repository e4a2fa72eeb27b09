//! Conversions with bigdecimal. Its digits are binary, so they go by way of decimal text.

use bigdecimal::BigDecimal;

use crate::numeric::{Error, Numeric};

/// More than the digits of any value take, at under 10/3 bits each.
const MAX_BITS: u64 = (Numeric::MAX_INTEGER_DIGITS + Numeric::MAX_SCALE) as u64 * 10 / 3;

/// Exact, with the same scale, or 0 for a negative one. What is beyond the format is
/// [`Error::Overflow`]. Needs the feature `bigdecimal`.
impl TryFrom<&BigDecimal> for Numeric {
    type Error = Error;

    fn try_from(value: &BigDecimal) -> Result<Self, Error> {
        let (digits, scale) = value.as_bigint_and_scale();
        if digits.bits() > MAX_BITS || scale > Self::MAX_SCALE.into() {
            return Err(Error::Overflow);
        }
        // All but zero overflows from here on.
        let exponent = -scale.max(-i64::from(Self::MAX_INTEGER_DIGITS));
        format!("{digits}e{exponent}").parse()
    }
}

/// As from a reference. Needs the feature `bigdecimal`.
impl TryFrom<BigDecimal> for Numeric {
    type Error = Error;

    fn try_from(value: BigDecimal) -> Result<Self, Error> {
        Self::try_from(&value)
    }
}

/// Exact, with the same scale. NaN and the infinities are [`Error::NotFinite`]. Needs the feature
/// `bigdecimal`.
impl TryFrom<&Numeric> for BigDecimal {
    type Error = Error;

    fn try_from(value: &Numeric) -> Result<Self, Error> {
        let scale = value.scale().ok_or(Error::NotFinite)?;
        let digits = value.to_string().replace('.', "").parse().map_err(|_| Error::OutOfRange)?;
        Ok(Self::new(digits, scale.into()))
    }
}

/// As from a reference. Needs the feature `bigdecimal`.
impl TryFrom<Numeric> for BigDecimal {
    type Error = Error;

    fn try_from(value: Numeric) -> Result<Self, Error> {
        Self::try_from(&value)
    }
}
