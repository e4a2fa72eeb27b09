//! Why an operation on columns failed.

use std::fmt;

use crate::numeric::{self, Typmod};

/// The most bitmaps that one input can have. They are stored inline, so that inputs are `Copy` and
/// need no allocation.
pub(super) const MAX_BITMAPS: usize = 3;

/// Why an operation on columns failed. Rows count from 0, and the first that fails is reported.
///
/// Needs the feature `column`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Error {
    /// A row has no result. Only this error becomes a null under
    /// [`null_on_error`](super::Output::null_on_error).
    Row {
        /// Which one.
        row: usize,
        /// Why, and the SQLSTATE.
        cause: numeric::Error,
    },
    /// 23502: a row is null, and the output has no bitmap to say so.
    Null {
        /// Which one.
        row: usize,
    },
    /// 22023: a field ends before it starts, or lies outside the bytes.
    Offsets {
        /// Which one.
        row: usize,
    },
    /// 22023: a row's group index is beyond the groups.
    Group {
        /// Which one.
        row: usize,
    },
    /// 54000: the bytes have grown beyond what 32-bit offsets reach.
    TooLong {
        /// The first that does not fit.
        row: usize,
    },
    /// 22023: two columns differ in length, or a bitmap is too short.
    Length {
        /// The rows that the operation has.
        expected: usize,
        /// The rows that one of its arguments has.
        found: usize,
    },
    /// 22023: the bytes are not a whole number of values.
    PartialValue,
    /// 22023: the integers are too narrow for the precision, or the scale is outside -128 to 127.
    Type {
        /// The precision and scale.
        typmod: Typmod,
        /// The width of the integers.
        bits: u32,
    },
    /// 22023: a constant is not finite, or needs more than 256 bits, or a scale outside -128 to 127.
    Constant,
    /// 22023: a column or a set of fields was given more than three validity bitmaps.
    TooManyBitmaps,
    /// 22023: an output was given more than one bitmap to write its nulls to.
    SecondOutputBitmap,
    /// 22023: an index is beyond the rows of the column.
    Index {
        /// The row of the result.
        row: usize,
    },
    /// 22023: a column's width or scale is not that of the state or the slice that it goes to.
    Mismatch,
}

impl Error {
    /// The row that failed, unless the arguments as a whole are at fault.
    pub const fn row(self) -> Option<usize> {
        match self {
            Self::Row { row, .. }
            | Self::Null { row }
            | Self::Offsets { row }
            | Self::Group { row }
            | Self::Index { row }
            | Self::TooLong { row } => Some(row),
            _ => None,
        }
    }

    /// The five-character code with which PostgreSQL reports such a failure.
    pub const fn sqlstate(self) -> &'static str {
        match self {
            Self::Row { cause, .. } => cause.sqlstate(),
            Self::Null { .. } => "23502",
            Self::TooLong { .. } => "54000",
            _ => "22023",
        }
    }

    pub(super) fn check_length(expected: usize, found: usize) -> Result<(), Self> {
        if expected == found { Ok(()) } else { Err(Self::Length { expected, found }) }
    }

    /// For a bitmap, which may be longer.
    pub(super) fn check_room(expected: usize, found: usize) -> Result<(), Self> {
        Self::check_length(expected, found.min(expected))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(row) = self.row() {
            write!(f, "row {row}: ")?;
        }
        match self {
            Self::Row { cause, .. } => write!(f, "{cause}"),
            Self::Null { .. } => f.write_str("it is null, and the output has no validity bitmap"),
            Self::Offsets { .. } => f.write_str("its offsets are no range within the bytes"),
            Self::Group { .. } => f.write_str("its group index is beyond the groups"),
            Self::Index { .. } => f.write_str("its index is beyond the rows of the column"),
            Self::Mismatch => f.write_str("the column's width or scale is not that of its destination"),
            Self::TooLong { .. } => f.write_str("the bytes are too long for 32-bit offsets"),
            Self::Length { expected, found } => {
                write!(f, "the operation has {expected} rows, but an argument has {found}")
            }
            Self::PartialValue => f.write_str("the bytes are not a whole number of values"),
            Self::Type { typmod, .. } if i8::try_from(typmod.scale()).is_err() => {
                write!(f, "a column cannot be {typmod}: its scale must be -128 to 127")
            }
            Self::Type { typmod, bits } => write!(f, "{bits}-bit integers cannot hold {typmod}"),
            Self::Constant => {
                f.write_str("a constant must be finite, and fit 256 bits at a scale of -128 to 127")
            }
            Self::TooManyBitmaps => write!(
                f,
                "an input takes at most {MAX_BITMAPS} validity bitmaps: combine them with \
                 Bitmap::intersection"
            ),
            Self::SecondOutputBitmap => f.write_str(
                "an output takes one validity bitmap: call either with_validity or null_on_error, once",
            ),
        }
    }
}

impl std::error::Error for Error {}
