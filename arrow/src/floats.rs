//! Floats to decimals, by Arrow's rule.
//!
//! Arrow multiplies by the power of ten in floating point, and rounds that product half away from
//! zero. Neither of the library's conversions gives the same digits, so the loop is here.

use arrow_array::types::DecimalType;
use arrow_array::{Array, ArrayRef, Float64Array};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer};
use arrow_cast::{DecimalCast, float_to_decimal_opt};
use arrow_schema::DataType;
use pagesum::numeric::Typmod;

use crate::arrays::{Filled, Scaled};

/// `None` if a row fails, unless `safe` makes it null.
pub fn to_decimals<T: Scaled + DecimalType<Native: DecimalCast>>(
    floats: &Float64Array,
    (to, to_type): (Typmod, &DataType),
    safe: bool,
) -> Option<ArrayRef> {
    // A product below this limit fits the precision and an `i128`, even once it is rounded.
    let (unit, limit) =
        (10_f64.powi(to.scale()), 0.999 * 10_f64.powi(to.precision().min(38)) - 1.0);
    let is_easy = |float: f64| (unit * float).abs() < limit;
    let mut are_all_easy = true;
    let mut convert = |&float: &f64| {
        are_all_easy &= is_easy(float);
        T::native(rounded(unit * float, size_of::<T::Native>()))
    };
    let mut nulls = floats.nulls().cloned();
    let mut values: Vec<_> = match &nulls {
        // A long value costs more than finding the next valid row does.
        Some(nulls) if size_of::<T::Native>() > 8 && 3 * nulls.null_count() > nulls.len() => {
            let mut values = vec![T::Native::default(); floats.len()];
            nulls.valid_indices().for_each(|row| values[row] = convert(&floats.values()[row]));
            values
        }
        _ => floats.values().iter().map(convert).collect(),
    };
    if !are_all_easy {
        let mut fitting = BooleanBufferBuilder::new(floats.len());
        fitting.append_n(floats.len(), true);
        for (row, &float) in floats
            .values()
            .iter()
            .enumerate()
            .filter(|&(row, &float)| !is_easy(float) && floats.is_valid(row))
        {
            let value = float_to_decimal_opt::<T>(float, to.precision() as u8, to.scale() as i8);
            values[row] = if safe { value.unwrap_or_default() } else { value? };
            fitting.set_bit(row, value.is_some());
        }
        nulls = NullBuffer::union(nulls.as_ref(), Some(&fitting.finish().into()));
    }
    Some(Filled::<T> { values, validity: Vec::new() }.with_nulls(nulls, to_type.clone()))
}

/// The nearest integer, and on a tie the one further from zero, if it fits `width` bytes and 127
/// bits. `f64::round` and the conversion to `i128` would each be a call.
#[inline(always)]
fn rounded(value: f64, width: usize) -> i128 {
    const JUST_UNDER_HALF: f64 = 0.499_999_999_999_999_94;
    let value = value + JUST_UNDER_HALF.copysign(value);
    if width <= 8 {
        return (value as i64).into();
    }
    // A branch on the length would be mispredicted wherever zeros lie under nulls.
    let (bits, sign) = (value.to_bits(), -i128::from(value < 0.0));
    let shift = (1023 + 126_u32).wrapping_sub((bits >> 52 & 0x7FF) as u32).min(127);
    let magnitude = i128::from(bits << 12 >> 2 | 1 << 62) << 64 >> shift;
    (magnitude ^ sign).wrapping_sub(sign)
}
