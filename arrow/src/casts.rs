//! Casts to and from decimals.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{DecimalType, Int32Type, Int64Type, LargeUtf8Type, Utf8Type};
use arrow_array::{Array, ArrayRef, Float64Array};
use arrow_cast::CastOptions;
use arrow_schema::{ArrowError, DataType};
use pagesum::column::Coefficient;
use pagesum::numeric::{Rounding, Typmod};

use crate::arrays::{
    Filled, LEAST_ROWS, Nulls, Scaled, column_of, encoded, for_decimal, typmod_of,
};
use crate::text;

/// As [`arrow_cast::cast()`]: a row that cannot be cast becomes null.
pub fn cast(array: &dyn Array, to_type: &DataType) -> Result<ArrayRef, ArrowError> {
    cast_with_options(array, to_type, &CastOptions::default())
}

/// As [`arrow_cast::cast_with_options`].
///
/// It is faster between decimals, from strings to decimals, and from decimals to strings, `Float64`,
/// `Int32` and `Int64`.
pub fn cast_with_options(
    array: &dyn Array,
    to_type: &DataType,
    cast_options: &CastOptions,
) -> Result<ArrayRef, ArrowError> {
    let ours = match typmod_of(array.data_type()) {
        _ if array.len() < LEAST_ROWS => None,
        Some(from) => from_decimals(array, from, to_type, cast_options.safe),
        None => for_decimal!(to_type, from_strings(array, to_type, cast_options.safe), None),
    };
    ours.map_or_else(|| arrow_cast::cast_with_options(array, to_type, cast_options), Ok)
}

/// Whether Arrow finds nothing wrong with the two types, whatever the rows.
fn is_possible(array: &dyn Array, to_type: &DataType) -> bool {
    arrow_cast::cast(&array.slice(0, 0), to_type).is_ok()
}

/// `None`, here and below, where Arrow must decide.
fn from_decimals(
    array: &dyn Array,
    from: Typmod,
    to_type: &DataType,
    safe: bool,
) -> Option<ArrayRef> {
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
        _ => for_decimal!(to_type, rescale(array, from, to_type, safe), None)?,
    })
}

fn to_integers<T: Scaled>(array: &dyn Array, safe: bool) -> Option<ArrayRef> {
    // With a negative scale, Arrow fails where the decimal's own width overflows.
    let column = column_of(array).filter(|column| column.scale() >= 0)?;
    let nulls = if safe { Nulls::OfErrors } else { Nulls::of(&[array]) };
    let typmod = Typmod::new(T::Coefficient::MAX_PRECISION, 0).ok()?;
    is_possible(array, &T::DATA_TYPE).then_some(())?;
    let integers = Filled::<T>::by(array.len(), typmod, nulls, |out| {
        out.ignore_precision().rounding(Rounding::TowardZero).rescale(column)
    });
    Some(integers.ok()?.into_array(&T::DATA_TYPE))
}

fn rescale<T: Scaled>(
    array: &dyn Array,
    from: Typmod,
    to_type: &DataType,
    safe: bool,
) -> Option<ArrayRef> {
    let (column, to) = (column_of(array)?, typmod_of(to_type)?);
    let zeros = to.scale() - from.scale();
    let may_overflow = from.precision() + zeros > to.precision();
    // Arrow shares the values of the first, and makes zeros of the second without a look.
    let only_relabels = zeros == 0 && !may_overflow && array.as_primitive_opt::<T>().is_some();
    if only_relabels || -zeros > from.precision() || !is_possible(array, to_type) {
        return None;
    }
    // Where the types leave room, Arrow checks no row. One that fails all the same goes to it.
    let nulls = if safe && may_overflow { Nulls::OfErrors } else { Nulls::of(&[array]) };
    Some(
        Filled::<T>::by(array.len(), to, nulls, |out| out.rescale(column))
            .ok()?
            .into_array(to_type),
    )
}

fn from_strings<T: Scaled + DecimalType>(
    array: &dyn Array,
    to_type: &DataType,
    safe: bool,
) -> Option<ArrayRef> {
    let to = typmod_of(to_type)?;
    let decimals = match array.data_type() {
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View
            if !is_possible(array, to_type) =>
        {
            None
        }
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
