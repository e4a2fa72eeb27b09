//! Why a column could not be converted.

use std::fmt;

use arrow_array::Array;
use arrow_schema::{ArrowError, Field};
use pagesum::{column, numeric};

/// A value that [`Reader`](super::Reader) or [`Writer`](super::Writer) could not convert.
///
/// They return it inside [`ArrowError::ExternalError`], where [`Error::of`] finds it.
#[derive(Clone, Debug)]
pub struct Error {
    column: usize,
    column_name: String,
    row: usize,
    cause: Cause,
}

impl Error {
    /// Returns the error that `error` holds, or `None` if it is not about a value.
    pub fn of(error: &ArrowError) -> Option<&Self> {
        match error {
            ArrowError::ExternalError(error) => error.downcast_ref(),
            _ => None,
        }
    }

    /// The column's index in the schema.
    pub fn column(&self) -> usize {
        self.column
    }

    /// The column's name in the schema.
    pub fn column_name(&self) -> &str {
        &self.column_name
    }

    /// The row, counted from 0 at the start of the stream.
    pub fn row(&self) -> usize {
        self.row
    }

    /// The five-character code with which PostgreSQL reports such a failure.
    pub fn sqlstate(&self) -> &'static str {
        match self.cause {
            Cause::Numeric(error) => error.sqlstate(),
            Cause::Width { .. } | Cause::NotBoolean | Cause::UnconfirmedZero => "22P03",
            Cause::Null => "23502",
            Cause::ZeroByte | Cause::NotUtf8 => "22021",
            Cause::TooManyCharacters(_) => "22001",
            Cause::TooManyBytes => "54000",
            Cause::InfiniteTime | Cause::TimeOutOfRange => "22008",
            Cause::TimeOfDay => "22000",
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "column {:?}, row {}: ", self.column_name, self.row)?;
        f.write_str(match self.cause {
            Cause::Numeric(numeric::Error::NotFinite) => {
                "a decimal cannot hold NaN; read the column as Utf8 to keep it"
            }
            Cause::Numeric(numeric::Error::Inexact) => {
                "the value would lose a digit; choose a type that holds it, or ask for rounding"
            }
            Cause::Numeric(error) => return error.fmt(f),
            Cause::Width { expected, found } => {
                return write!(f, "the field has {found} bytes, but its type has {expected}");
            }
            Cause::NotBoolean => "the field is not a boolean",
            Cause::UnconfirmedZero => {
                "the field may be a bigint rather than a numeric zero; \
                 declare the column as Int64, or give its type OID with copy::field"
            }
            Cause::Null => "the value is null, but the field is not nullable",
            Cause::ZeroByte => "the value has a zero byte, which PostgreSQL text cannot contain",
            Cause::NotUtf8 => "the text is not UTF-8; is client_encoding UTF8?",
            Cause::TooManyCharacters(limit) => {
                return write!(f, "the text is longer than the column's {limit} characters");
            }
            Cause::TooManyBytes => "the data is longer than a 32-bit length can express",
            Cause::InfiniteTime => {
                "Arrow has no infinite date or timestamp; read the column as Binary to keep it"
            }
            Cause::TimeOutOfRange => "the date or timestamp is out of range for the target type",
            Cause::TimeOfDay => "the date has a time of day",
        })
    }
}

impl std::error::Error for Error {}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cause {
    Numeric(numeric::Error),
    Width { expected: usize, found: usize },
    NotBoolean,
    UnconfirmedZero,
    Null,
    ZeroByte,
    NotUtf8,
    TooManyCharacters(usize),
    TooManyBytes,
    InfiniteTime,
    TimeOutOfRange,
    TimeOfDay,
}

impl Cause {
    /// `row` counts from the start of the batch.
    pub fn at(self, row: usize) -> Failure {
        Failure::Value { row, cause: self }
    }
}

/// An error from code that sees one array, and does not know where it lies in the stream.
#[derive(Debug)]
pub(super) enum Failure {
    Value {
        row: usize,
        cause: Cause,
    },
    /// The types do not allow the conversion, whatever the values are.
    Type(String),
}

impl Failure {
    /// Adds the column, and counts the row from `first_row`.
    pub fn in_column(self, column: usize, field: &Field, first_row: usize) -> ArrowError {
        let column_name = field.name().clone();
        match self {
            Self::Value { row, cause } => {
                let error = Error { column, column_name, row: first_row + row, cause };
                ArrowError::ExternalError(Box::new(error))
            }
            Self::Type(reason) => {
                ArrowError::SchemaError(format!("column {column_name:?}: {reason}"))
            }
        }
    }
}

impl From<column::Error> for Failure {
    fn from(error: column::Error) -> Self {
        match error {
            column::Error::Row { row, cause } => Cause::Numeric(cause).at(row),
            other => Self::Type(other.to_string()),
        }
    }
}

impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Self {
        Self::Type(error.to_string())
    }
}

/// The rows that a conversion has made null.
pub(super) fn new_nulls(before: &dyn Array, after: &dyn Array) -> impl Iterator<Item = usize> {
    let rows = if after.null_count() > before.null_count() { after.len() } else { 0 };
    (0..rows).filter(move |&row| after.is_null(row) && before.is_valid(row))
}

/// Fails if `field` is not nullable and `array` has a null.
pub(super) fn check_nulls(array: &dyn Array, field: &Field) -> Result<(), Failure> {
    let nulls = array.nulls().filter(|nulls| !field.is_nullable() && nulls.null_count() > 0);
    let row = nulls.and_then(|nulls| nulls.iter().position(|valid| !valid));
    row.map_or(Ok(()), |row| Err(Cause::Null.at(row)))
}
