//! Why an operation failed.

use std::fmt;

/// Why a NUMERIC operation failed. [`sqlstate`](Self::sqlstate) is the code that the server gives.
///
/// Needs the feature `numeric`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Error {
    /// 22P02: the text is not a number, or not a range of numbers.
    InvalidText,
    /// 22P03: the sign field of a binary value is none of the five that exist.
    InvalidSign,
    /// 22P03: the scale field of a binary value is above 16,383.
    InvalidScale,
    /// 22P03: a digit group of a binary value is above 9999.
    InvalidDigit,
    /// 22P03: bytes follow the end of a wire value.
    TrailingBytes,
    /// 22P03: the server never stores a value in this shape.
    InvalidDiskValue,
    /// 08P01: a wire value ends early, which to the server is a protocol violation.
    Truncated,
    /// 22003: more than 131,072 digits before the point, or 16,383 after it.
    Overflow,
    /// 22003: the value does not fit the [`Typmod`](super::Typmod).
    FieldOverflow,
    /// 22003: the value does not fit the integer or floating-point type.
    OutOfRange,
    /// 22012: the divisor is zero.
    DivisionByZero,
    /// 2201F: the square root of a negative number.
    NegativeRoot,
    /// 22023: a precision outside 1 to 1000, or a scale outside -1000 to 1000.
    InvalidTypmod,
    /// 0A000: NaN and the infinities have no integer value.
    NotFinite,
    /// 22000: [`Rounding::Exact`](super::Rounding::Exact) would lose a digit.
    Inexact,
    /// 2201E: the logarithm of zero.
    ZeroLogarithm,
    /// 2201E: the logarithm of a negative number.
    NegativeLogarithm,
    /// 2201F: zero to a negative power.
    ZeroToNegativePower,
    /// 2201F: a negative number to a power that is not whole.
    ComplexPower,
    /// 22003: the factorial of a negative number.
    NegativeFactorial,
    /// 2201G: no buckets, equal or infinite bounds, or NaN, in `width_bucket`.
    InvalidBuckets,
    /// 22P03: the bytes are not a sort key.
    InvalidSortKey,
    /// 22P03: the bytes are not the state of this kind of accumulator.
    InvalidState,
    /// 0A000: a sort key or a state is in a format of a later release.
    UnknownVersion,
    /// 22000: the row to remove is none of those that the accumulator was given.
    NoSuchRow,
    /// 22000: the lower bound of a range is greater than its upper bound.
    ReversedBounds,
    /// 08P01: bytes follow the end of a binary range, which to the server is a protocol violation.
    TrailingRangeBytes,
}

impl Error {
    /// The five-character code with which PostgreSQL reports this failure.
    pub const fn sqlstate(self) -> &'static str {
        match self {
            Self::InvalidText => "22P02",
            Self::InvalidSign
            | Self::InvalidScale
            | Self::InvalidDigit
            | Self::TrailingBytes
            | Self::InvalidDiskValue
            | Self::InvalidSortKey
            | Self::InvalidState => "22P03",
            Self::Truncated | Self::TrailingRangeBytes => "08P01",
            Self::Overflow | Self::FieldOverflow | Self::OutOfRange | Self::NegativeFactorial => {
                "22003"
            }
            Self::DivisionByZero => "22012",
            Self::ZeroLogarithm | Self::NegativeLogarithm => "2201E",
            Self::NegativeRoot | Self::ZeroToNegativePower | Self::ComplexPower => "2201F",
            Self::InvalidBuckets => "2201G",
            Self::InvalidTypmod => "22023",
            Self::NotFinite | Self::UnknownVersion => "0A000",
            Self::Inexact | Self::NoSuchRow | Self::ReversedBounds => "22000",
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::InvalidText => "the text is not a number",
            Self::InvalidSign => "the binary numeric has an unknown sign",
            Self::InvalidScale => "the binary numeric has a scale above 16383",
            Self::InvalidDigit => "the binary numeric has a digit group above 9999",
            Self::TrailingBytes => "bytes follow the end of the binary numeric",
            Self::InvalidDiskValue => "the bytes are not a numeric as PostgreSQL stores it",
            Self::Truncated => "the binary numeric ends early",
            Self::Overflow => "a numeric holds 131072 digits before the point and 16383 after it",
            Self::FieldOverflow => "the value does not fit the declared precision and scale",
            Self::OutOfRange => "the value is out of range for the target type",
            Self::DivisionByZero => "division by zero",
            Self::NegativeRoot => "a negative number has no square root",
            Self::InvalidTypmod => "precision must be 1 to 1000, and scale -1000 to 1000",
            Self::NotFinite => "NaN and infinity have no integer value",
            Self::Inexact => "exact rounding would lose a digit",
            Self::ZeroLogarithm => "zero has no logarithm",
            Self::NegativeLogarithm => "a negative number has no logarithm",
            Self::ZeroToNegativePower => "zero has no negative power",
            Self::ComplexPower => "a negative number has only whole powers",
            Self::NegativeFactorial => "a negative number has no factorial",
            Self::InvalidBuckets => {
                "buckets need a count above zero, two different finite bounds, and no NaN"
            }
            Self::InvalidSortKey => "the bytes are not a numeric's sort key",
            Self::InvalidState => "the bytes are not the state of this kind of accumulator",
            Self::UnknownVersion => "the bytes are in a format that this release does not know",
            Self::NoSuchRow => "the row to remove was never added",
            Self::ReversedBounds => "the range's lower bound is greater than its upper bound",
            Self::TrailingRangeBytes => "bytes follow the end of the binary range",
        })
    }
}

impl std::error::Error for Error {}
