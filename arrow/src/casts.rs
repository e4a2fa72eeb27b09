//! Casts to and from decimals.
//!
//! Arrow gets the casts that it does faster, and those in which a row has failed, to word the error.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{DecimalType, Float64Type, Int32Type, Int64Type, LargeUtf8Type, Utf8Type};
use arrow_array::{Array, ArrayRef, Float64Array};
use arrow_cast::{CastOptions, DecimalCast};
use arrow_schema::{ArrowError, DataType};
use pagesum::column::{Coefficient, Column, Error, Output};
use pagesum::numeric::{Rounding, Typmod};

use crate::arrays::{
    Filled, Nulls, Scaled, any_values_of, column_of, encoded, for_decimal, valid_typmod, with_nulls,
};
use crate::{floats, text};

/// Arrow is faster on shorter arrays of numbers.
const LEAST_ROWS: usize = 64;
/// The same where one side is text.
const LEAST_TEXT_ROWS: usize = 24;

/// As [`arrow_cast::cast()`]: a row that cannot be cast becomes null.
pub fn cast(array: &dyn Array, to_type: &DataType) -> Result<ArrayRef, ArrowError> {
    cast_with_options(array, to_type, &CastOptions::default())
}

/// As [`arrow_cast::cast_with_options`].
///
/// It is faster between decimals, and between decimals and strings, `Float64`, `Int32` or `Int64`.
pub fn cast_with_options(
    array: &dyn Array,
    to_type: &DataType,
    cast_options: &CastOptions,
) -> Result<ArrayRef, ArrowError> {
    let (from_type, safe) = (array.data_type(), cast_options.safe);
    let ours = match (from_type.is_decimal(), to_type.is_decimal()) {
        (true, true) => for_decimal!(to_type, rescale(array, to_type, safe), None).transpose()?,
        (true, false) => from_decimals(array, to_type, safe),
        (false, _) => for_decimal!(to_type, to_decimals(array, to_type, safe), None),
    };
    ours.map_or_else(|| arrow_cast::cast_with_options(array, to_type, cast_options), Ok)
}

/// Returns `None`, here and below, where Arrow must decide.
fn from_decimals(array: &dyn Array, to_type: &DataType, safe: bool) -> Option<ArrayRef> {
    Some(match to_type {
        DataType::Utf8 => Arc::new(encoded::<Utf8Type>(column_of(array)?, array.nulls()).ok()?),
        DataType::LargeUtf8 => {
            Arc::new(encoded::<LargeUtf8Type>(column_of(array)?, array.nulls()).ok()?)
        }
        DataType::Utf8View if array.len() >= LEAST_TEXT_ROWS => {
            arrow_cast::cast(&encoded::<Utf8Type>(column_of(array)?, array.nulls()).ok()?, to_type)
                .ok()?
        }
        _ if array.len() < LEAST_ROWS => return None,
        DataType::Float64 => {
            let floats = floats_of(any_values_of(array)?)?;
            Arc::new(Float64Array::new(floats.into(), array.nulls().cloned()))
        }
        DataType::Int32 => to_integers::<Int32Type>(array, safe)?,
        DataType::Int64 => to_integers::<Int64Type>(array, safe)?,
        _ => return None,
    })
}

/// It works in parts, so that the zeros that it writes first are still in the cache.
fn floats_of(column: Column<'_>) -> Option<Vec<f64>> {
    const PART_ROWS: usize = 2048;
    let mut floats = Vec::with_capacity(column.len());
    for first in (0..column.len()).step_by(PART_ROWS) {
        floats.resize(column.len().min(first + PART_ROWS), 0.0);
        column.slice(first..floats.len()).to_f64(&mut floats[first..]).ok()?;
    }
    Some(floats)
}

/// Rescales every row, including the nulls, so that the result can share the array's nulls. Only if
/// that fails does it look at them. `configure` sets the output's rounding and limit.
fn rescaled<T: Scaled>(
    array: &dyn Array,
    (typmod, to_type): (Typmod, &DataType),
    safe: bool,
    configure: impl Fn(Output<'_>) -> Output<'_>,
) -> Option<Result<ArrayRef, Error>> {
    let (values, rows) = (any_values_of(array)?, array.len());
    if let Ok(all) =
        Filled::<T>::by(rows, typmod, Nulls::None, |out| configure(out).rescale(values))
    {
        return Some(Ok(all.with_nulls(array.nulls().cloned(), to_type.clone())));
    }
    let (column, nulls) =
        (with_nulls(values, array.nulls()), if safe { Nulls::OfErrors } else { Nulls::OfInputs });
    Some(
        Filled::<T>::by(rows, typmod, nulls, |out| configure(out).rescale(column))
            .map(|it| it.into_array(to_type)),
    )
}

fn to_integers<T: Scaled>(array: &dyn Array, safe: bool) -> Option<ArrayRef> {
    // With a negative scale, Arrow fails where the decimal's own width overflows.
    valid_typmod(array.data_type()).ok().filter(|from| from.scale() >= 0)?;
    let typmod = Typmod::new(T::Coefficient::MAX_PRECISION, 0).ok()?;
    rescaled::<T>(array, (typmod, &T::DATA_TYPE), safe, |out| {
        out.ignore_precision().rounding(Rounding::TowardZero)
    })?
    .ok()
}

fn rescale<T: Scaled>(
    array: &dyn Array,
    to_type: &DataType,
    safe: bool,
) -> Option<Result<ArrayRef, ArrowError>> {
    let (from, to) = (valid_typmod(array.data_type()).ok()?, valid_typmod(to_type).ok()?);
    let zeros = to.scale() - from.scale();
    // Rounding can carry into one more digit.
    if from.precision() + zeros + i32::from(zeros < 0) > to.precision() {
        let array = Some(array).filter(|array| array.len() >= LEAST_ROWS)?;
        return rescaled::<T>(array, (to, to_type), safe, |out| out)?.ok().map(Ok);
    }
    if zeros == 0 && array.as_primitive_opt::<T>().is_some() {
        // Arrow shares the values instead of copying them.
        return None;
    }
    // The types leave room, so Arrow checks no row. But its arithmetic can give a value with more
    // digits than the precision. If that overflows the integers, Arrow wraps around or panics.
    if array.len() < LEAST_ROWS
        && for_decimal!(array.data_type(), fits_precision(array, from), false)
    {
        return None;
    }
    let failed = |error| ArrowError::CastError(format!("Cannot cast to {to_type}: {error}"));
    Some(rescaled::<T>(array, (to, to_type), safe, |out| out.ignore_precision())?.map_err(failed))
}

fn fits_precision<T: DecimalType>(array: &dyn Array, typmod: Typmod) -> bool {
    array
        .as_primitive::<T>()
        .values()
        .iter()
        .all(|&value| T::is_valid_decimal_precision(value, typmod.precision() as u8))
}

fn to_decimals<T: Scaled + DecimalType<Native: DecimalCast>>(
    array: &dyn Array,
    to_type: &DataType,
    safe: bool,
) -> Option<ArrayRef> {
    if array.len() < LEAST_TEXT_ROWS {
        return None;
    }
    let to = valid_typmod(to_type).ok()?;
    let decimals = match array.data_type() {
        DataType::Utf8 => text::from_strings::<T, i32>(array.as_string(), to, safe),
        DataType::LargeUtf8 => text::from_strings::<T, i64>(array.as_string(), to, safe),
        DataType::Utf8View => text::from_views::<T>(array.as_string_view(), to, safe),
        DataType::Float64 => {
            return floats::to_decimals::<T>(
                array.as_primitive::<Float64Type>(),
                (to, to_type),
                safe,
            );
        }
        DataType::Int32 | DataType::Int64 if array.len() >= LEAST_ROWS => {
            return rescaled::<T>(array, (to, to_type), safe, |out| {
                out.rounding(Rounding::TowardZero)
            })?
            .ok();
        }
        _ => None,
    };
    Some(decimals?.into_array(to_type))
}
