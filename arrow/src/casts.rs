//! Casts to and from decimals.
//!
//! A cast may round, so the two types alone decide whether it runs here or in Arrow. The number of
//! rows never does. Arrow also gets a cast in which a row has failed, to word the error.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{DecimalType, Int32Type, Int64Type, LargeUtf8Type, Utf8Type};
use arrow_array::{Array, ArrayRef, Float64Array};
use arrow_cast::CastOptions;
use arrow_schema::{ArrowError, DataType};
use pagesum::column::Coefficient;
use pagesum::numeric::{Rounding, Typmod};

use crate::arrays::{Filled, Nulls, Scaled, column_of, encoded, for_decimal, valid_typmod};
use crate::text;

/// As [`arrow_cast::cast()`]: a row that cannot be cast becomes null.
pub fn cast(array: &dyn Array, to_type: &DataType) -> Result<ArrayRef, ArrowError> {
    cast_with_options(array, to_type, &CastOptions::default())
}

/// As [`arrow_cast::cast_with_options`].
///
/// It is faster between decimals, from strings to decimals, and from decimals to strings,
/// `Float64`, `Int32` and `Int64`.
pub fn cast_with_options(
    array: &dyn Array,
    to_type: &DataType,
    cast_options: &CastOptions,
) -> Result<ArrayRef, ArrowError> {
    let (from_type, safe) = (array.data_type(), cast_options.safe);
    let ours = match (from_type.is_decimal(), to_type.is_decimal()) {
        (true, true) => for_decimal!(to_type, rescale(array, to_type, safe), None).transpose()?,
        (true, false) => from_decimals(array, to_type, safe),
        (false, _) => for_decimal!(to_type, from_strings(array, to_type, safe), None),
    };
    ours.map_or_else(|| arrow_cast::cast_with_options(array, to_type, cast_options), Ok)
}

/// Returns `None`, here and below, where Arrow must decide.
fn from_decimals(array: &dyn Array, to_type: &DataType, safe: bool) -> Option<ArrayRef> {
    let column = column_of(array)?;
    Some(match to_type {
        DataType::Utf8 => Arc::new(encoded::<Utf8Type>(column, array.nulls()).ok()?),
        DataType::LargeUtf8 => Arc::new(encoded::<LargeUtf8Type>(column, array.nulls()).ok()?),
        DataType::Utf8View => {
            arrow_cast::cast(&encoded::<Utf8Type>(column, array.nulls()).ok()?, to_type).ok()?
        }
        DataType::Float64 => {
            let mut floats = vec![0.0; array.len()];
            column.to_f64(&mut floats).ok()?;
            Arc::new(Float64Array::new(floats.into(), array.nulls().cloned()))
        }
        DataType::Int32 => to_integers::<Int32Type>(array, safe)?,
        DataType::Int64 => to_integers::<Int64Type>(array, safe)?,
        _ => return None,
    })
}

fn to_integers<T: Scaled>(array: &dyn Array, safe: bool) -> Option<ArrayRef> {
    // With a negative scale, Arrow fails where the decimal's own width overflows.
    let column = column_of(array).filter(|column| column.scale() >= 0)?;
    let nulls = if safe { Nulls::OfErrors } else { Nulls::of(&[array]) };
    let typmod = Typmod::new(T::Coefficient::MAX_PRECISION, 0).ok()?;
    valid_typmod(array.data_type()).ok()?;
    let integers = Filled::<T>::by(array.len(), typmod, nulls, |out| {
        out.ignore_precision().rounding(Rounding::TowardZero).rescale(column)
    });
    Some(integers.ok()?.into_array(&T::DATA_TYPE))
}

fn rescale<T: Scaled>(
    array: &dyn Array,
    to_type: &DataType,
    safe: bool,
) -> Option<Result<ArrayRef, ArrowError>> {
    let (from, to) = (valid_typmod(array.data_type()).ok()?, valid_typmod(to_type).ok()?);
    let (column, zeros) = (column_of(array)?, to.scale() - from.scale());
    // Rounding can carry into one more digit.
    if from.precision() + zeros + i32::from(zeros < 0) > to.precision() {
        let nulls = if safe { Nulls::OfErrors } else { Nulls::of(&[array]) };
        let decimals = Filled::<T>::by(array.len(), to, nulls, |out| out.rescale(column));
        return Some(Ok(decimals.ok()?.into_array(to_type)));
    }
    if zeros == 0 && array.as_primitive_opt::<T>().is_some() {
        // Arrow shares the values instead of copying them.
        return None;
    }
    // The types leave room, so Arrow checks no row. But its arithmetic can give a value with more
    // digits than the precision. If that overflows the integers, Arrow wraps around or panics.
    let fill = |nulls| {
        Filled::<T>::by(array.len(), to, nulls, |out| out.ignore_precision().rescale(column))
    };
    let decimals = match fill(Nulls::of(&[array])) {
        Err(_) if safe => fill(Nulls::OfErrors),
        decimals => decimals,
    };
    let failed = |error| ArrowError::CastError(format!("Cannot cast to {to_type}: {error}"));
    Some(decimals.map(|decimals| decimals.into_array(to_type)).map_err(failed))
}

fn from_strings<T: Scaled + DecimalType>(
    array: &dyn Array,
    to_type: &DataType,
    safe: bool,
) -> Option<ArrayRef> {
    let to = valid_typmod(to_type).ok()?;
    let decimals = match array.data_type() {
        DataType::Utf8 => text::parse::<T, i32>(array.as_string(), to, safe),
        DataType::LargeUtf8 => text::parse::<T, i64>(array.as_string(), to, safe),
        DataType::Utf8View => {
            let gathered = arrow_cast::cast(array, &DataType::LargeUtf8).ok()?;
            text::parse::<T, i64>(gathered.as_string(), to, safe)
        }
        _ => None,
    };
    Some(decimals?.into_array(to_type))
}
