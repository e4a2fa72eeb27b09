//! PostgreSQL's binary NUMERIC to and from decimal arrays, as `COPY ... (FORMAT binary)` has it.
//!
//! [`Reader`] and [`Writer`] take a whole stream. [`from_wire`] and [`to_wire`] take one column's
//! fields, for a program that does its own framing. Values are rounded as the server's casts round.
//! Arrow has no NaN and no infinity, so those fail, or become null if you ask for that.
//!
//! A failed row is an [`ArrowError::ExternalError`] that holds a [`pagesum::column::Error`], which
//! has the row and the SQLSTATE.

mod reader;
mod writer;

use arrow_array::types::{GenericBinaryType, validate_decimal_precision_and_scale};
use arrow_array::{Array, ArrayRef, GenericBinaryArray, OffsetSizeTrait};
use arrow_cast::CastOptions;
use arrow_schema::{ArrowError, DataType};
use pagesum::column::{Error, Offset};
pub use reader::Reader;
pub use writer::Writer;

use crate::arrays::{Filled, Nulls, Scaled, column_of, encoded, fields_of, for_decimal, typmod_of};

const SIGNATURE: &[u8; 11] = b"PGCOPY\n\xFF\r\n\0";
/// In place of a row's number of fields, it ends the stream. In place of a length, it is a null.
const ABSENT: i16 = -1;

/// Reads NUMERIC fields, without their lengths, as decimals. With `safe` options, a field that is
/// invalid or does not fit becomes null.
///
/// ```
/// use arrow_array::{BinaryArray, Decimal128Array};
/// use pagesum_arrow::{CastOptions, copy};
///
/// let prices = Decimal128Array::from(vec![Some(1990), None]).with_precision_and_scale(10, 2)?;
/// let fields: BinaryArray = copy::to_wire(&prices)?;
/// let decimal = arrow_schema::DataType::Decimal128(10, 2);
/// assert_eq!(&*copy::from_wire(&fields, &decimal, &CastOptions::default())?, &prices);
/// # Ok::<(), arrow_schema::ArrowError>(())
/// ```
pub fn from_wire<O: OffsetSizeTrait + Offset>(
    fields: &GenericBinaryArray<O>,
    to_type: &DataType,
    options: &CastOptions,
) -> Result<ArrayRef, ArrowError> {
    check_decimal(to_type)?;
    decode(fields, to_type, options.safe, 0)
}

/// The NUMERIC field, without its length, for each row of a decimal array.
pub fn to_wire<O: OffsetSizeTrait + Offset>(
    array: &dyn Array,
) -> Result<GenericBinaryArray<O>, ArrowError> {
    let column = column_of(array).filter(|_| typmod_of(array.data_type()).is_some());
    let column = column.ok_or_else(|| not_decimal(array.data_type()))?;
    encoded::<GenericBinaryType<O>>(column, array.nulls()).map_err(|error| external(error, 0))
}

/// Unlike the server, Arrow takes no scale above the precision.
fn check_decimal(data_type: &DataType) -> Result<(), ArrowError> {
    let typmod = typmod_of(data_type).ok_or_else(|| not_decimal(data_type))?;
    let (precision, scale) = (typmod.precision() as u8, typmod.scale() as i8);
    for_decimal!(data_type, validate_decimal_precision_and_scale(precision, scale), Ok(()))
}

/// An error counts rows from `first_row`.
fn decode<O: OffsetSizeTrait + Offset>(
    fields: &GenericBinaryArray<O>,
    to_type: &DataType,
    null_on_error: bool,
    first_row: usize,
) -> Result<ArrayRef, ArrowError> {
    fn typed<T: Scaled>(
        fields: pagesum::column::Fields<'_>,
        to_type: &DataType,
        nulls: Nulls,
    ) -> Option<Result<ArrayRef, Error>> {
        let typmod = typmod_of(to_type)?;
        let decimals = Filled::<T>::by(fields.len(), typmod, nulls, |out| out.from_wire(fields));
        Some(decimals.map(|decimals| decimals.into_array(to_type)))
    }
    let nulls = if null_on_error { Nulls::OfErrors } else { Nulls::of(&[fields]) };
    let array = for_decimal!(to_type, typed(fields_of(fields), to_type, nulls), None);
    array.ok_or_else(|| not_decimal(to_type))?.map_err(|error| external(error, first_row))
}

fn external(error: Error, first_row: usize) -> ArrowError {
    ArrowError::ExternalError(Box::new(match error {
        Error::Row { row, cause } => Error::Row { row: first_row + row, cause },
        other => other,
    }))
}

fn not_decimal(data_type: &DataType) -> ArrowError {
    ArrowError::InvalidArgumentError(format!("{data_type} is not a valid decimal type"))
}
