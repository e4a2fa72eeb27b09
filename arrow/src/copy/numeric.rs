//! The binary format of `numeric`, to and from decimal arrays and text.

use std::io::Write;

use arrow_array::types::{GenericBinaryType, LargeBinaryType, LargeUtf8Type};
use arrow_array::{Array, ArrayRef, GenericBinaryArray, LargeBinaryArray, OffsetSizeTrait};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{ArrowError, DataType};
use pagesum::column::{Column, Error, Offset, Output};
use pagesum::numeric::{self, Numeric, Rounding, Typmod};

use super::ReadOptions;
use super::error::{Cause, Failure, new_nulls};
use crate::arrays::{
    Filled, Nulls, Scaled, column_of, encoded, fields_of, for_decimal, not_decimal, typmod_of,
    valid_typmod,
};

/// Reads `numeric` fields, without their lengths, as decimals.
///
/// ```
/// use arrow_array::{BinaryArray, Decimal128Array};
/// use pagesum_arrow::copy::{self, ReadOptions};
///
/// let prices = Decimal128Array::from(vec![Some(1990), None]).with_precision_and_scale(10, 2)?;
/// let fields: BinaryArray = copy::to_wire(&prices)?;
/// let decimal = arrow_schema::DataType::Decimal128(10, 2);
/// assert_eq!(&*copy::from_wire(&fields, &decimal, &ReadOptions::default())?, &prices);
/// # Ok::<(), arrow_schema::ArrowError>(())
/// ```
///
/// # Errors
///
/// Fails on a field that is not a valid `numeric`. Unless `options` ask for rounding or for nulls,
/// it also fails on a value that `to_type` cannot hold exactly. The error is an
/// [`ArrowError::ExternalError`] that holds a [`pagesum::column::Error`], which has the row and the
/// SQLSTATE.
pub fn from_wire<O: OffsetSizeTrait + Offset>(
    fields: &GenericBinaryArray<O>,
    to_type: &DataType,
    options: &ReadOptions,
) -> Result<ArrayRef, ArrowError> {
    valid_typmod(to_type)?;
    fields_to_decimals(fields, to_type, *options).map_err(external)
}

/// Returns the `numeric` field, without its length, for each row of a decimal array.
///
/// # Errors
///
/// Fails if the array is not of a decimal type, or the fields are too long for the offsets.
pub fn to_wire<O: OffsetSizeTrait + Offset>(
    array: &dyn Array,
) -> Result<GenericBinaryArray<O>, ArrowError> {
    encoded::<GenericBinaryType<O>>(decimals_of(array)?.0, array.nulls()).map_err(external)
}

fn external(error: Error) -> ArrowError {
    ArrowError::ExternalError(Box::new(error))
}

fn decimals_of(array: &dyn Array) -> Result<(Column<'_>, Typmod), ArrowError> {
    column_of(array).zip(typmod_of(array.data_type())).ok_or_else(|| not_decimal(array.data_type()))
}

/// Makes an array of `data_type`, which must be a decimal type, by one operation on an output.
fn fill(
    data_type: &DataType,
    rows: usize,
    nulls: Nulls,
    operation: &dyn Fn(Output<'_>) -> Result<usize, Error>,
) -> Result<ArrayRef, Error> {
    fn typed<T: Scaled>(
        data_type: &DataType,
        rows: usize,
        nulls: Nulls,
        operation: &dyn Fn(Output<'_>) -> Result<usize, Error>,
    ) -> Result<ArrayRef, Error> {
        let typmod = typmod_of(data_type).expect("the type is checked");
        Ok(Filled::<T>::by(rows, typmod, nulls, operation)?.into_array(data_type))
    }
    for_decimal!(data_type, typed(data_type, rows, nulls, operation), unreachable!("not decimal"))
}

/// `to_type` must be a valid decimal type.
pub(super) fn fields_to_decimals<O: OffsetSizeTrait + Offset>(
    fields: &GenericBinaryArray<O>,
    to_type: &DataType,
    ReadOptions { rounding, null_on_error }: ReadOptions,
) -> Result<ArrayRef, Error> {
    let nulls = if null_on_error { Nulls::OfErrors } else { Nulls::of(&[fields]) };
    let read = |out: Output<'_>| out.rounding(rounding).from_wire(fields_of(fields));
    let decimals = fill(to_type, fields.len(), nulls, &read)?;

    // Only a value beyond the type's range may become null. Invalid bytes mean that the column has
    // another type, and a value that merely has more places calls for a rounding.
    let typmod = typmod_of(to_type).expect("the type is checked");
    for row in new_nulls(fields, &decimals) {
        let failed = |cause| Error::Row { row, cause };
        let value = Numeric::from_wire(fields.value(row)).map_err(failed)?;
        if rounding == Rounding::Exact && value.is_finite() && value.apply_typmod(typmod).is_ok() {
            return Err(failed(numeric::Error::Inexact));
        }
    }
    Ok(decimals)
}

/// Estimates the length of a field's text from its header. Zeros at either end take no room in a
/// field, so ten bytes can stand for 147,455 digits.
pub(super) fn text_length(field: &[u8]) -> usize {
    let Some(&[_, _, weight @ .., _, _, high, low]) = field.first_chunk::<8>() else { return 0 };
    let groups = usize::try_from(i16::from_be_bytes(weight)).map_or(0, |weight| weight + 1);
    4 * groups + usize::from(u16::from_be_bytes([high, low]))
}

/// Returns the text that the server prints for each field.
pub(super) fn fields_to_text(fields: &LargeBinaryArray) -> Result<LargeBinaryArray, Failure> {
    map_bytes(fields, |field, text| {
        write!(text, "{}", Numeric::from_wire(field)?).expect("a vector takes any bytes");
        Ok(())
    })
}

/// Parses numbers for a column of this typmod.
pub(super) fn text_to_fields(
    texts: &LargeBinaryArray,
    typmod: Option<Typmod>,
    rounding: Rounding,
) -> Result<LargeBinaryArray, Failure> {
    map_bytes(texts, |text, field| {
        let mut value = Numeric::from_ascii(text)?;
        if let Some(typmod) = typmod {
            value = value.round_with(typmod.scale(), rounding)?.apply_typmod(typmod)?;
        }
        value.write_wire(field);
        Ok(())
    })
}

/// Encodes decimals for a column of this typmod, so that the server has nothing left to round.
pub(super) fn decimals_to_fields(
    array: &dyn Array,
    typmod: Option<Typmod>,
    rounding: Rounding,
) -> Result<LargeBinaryArray, Failure> {
    let (column, from) = decimals_of(array)?;
    let Some(to) = typmod.filter(|&to| to != from) else {
        return Ok(encoded::<LargeBinaryType>(column, array.nulls())?);
    };
    let data_type = match (to.precision(), i8::try_from(to.scale())) {
        (precision @ ..=38, Ok(scale)) => DataType::Decimal128(precision as u8, scale),
        (precision @ ..=76, Ok(scale)) => DataType::Decimal256(precision as u8, scale),
        _ => {
            let texts = encoded::<LargeUtf8Type>(column, array.nulls())?;
            return text_to_fields(&texts.into(), typmod, rounding);
        }
    };
    let rescale = |out: Output<'_>| out.rounding(rounding).rescale(column);
    Ok(to_wire(&fill(&data_type, array.len(), Nulls::of(&[array]), &rescale)?)?)
}

/// Calls `convert` on each value that is not null. It appends the new value to the vector.
fn map_bytes(
    values: &LargeBinaryArray,
    convert: impl Fn(&[u8], &mut Vec<u8>) -> Result<(), numeric::Error>,
) -> Result<LargeBinaryArray, Failure> {
    let (mut offsets, mut bytes) = (Vec::with_capacity(values.len() + 1), Vec::new());
    offsets.push(0);
    for (row, value) in values.iter().enumerate() {
        if let Some(value) = value {
            convert(value, &mut bytes).map_err(|error| Cause::Numeric(error).at(row))?;
        }
        offsets.push(bytes.len() as i64);
    }
    let offsets = OffsetBuffer::new(offsets.into());
    Ok(LargeBinaryArray::new(offsets, bytes.into(), values.nulls().cloned()))
}
