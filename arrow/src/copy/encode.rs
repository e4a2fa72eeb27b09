//! An array to the fields of one column.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Date64Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type,
};
use arrow_array::{Array, ArrowPrimitiveType, LargeBinaryArray};
use arrow_buffer::OffsetBuffer;
use arrow_cast::cast;
use arrow_schema::{DataType, Field};
use pagesum::numeric::{self, Rounding};

use super::error::{Cause, Failure, check_nulls, new_nulls};
use super::numeric::{decimals_to_fields, text_to_fields};
use super::time;
use super::types::{Kind, Reported, is_bytes};

/// `source` is the array's field in its batch, and `target` describes the table's column. Every
/// field of the result has a length that fits 32 bits.
pub fn encode(
    array: &dyn Array,
    source: &Field,
    target: &Field,
    rounding: Rounding,
) -> Result<LargeBinaryArray, Failure> {
    let kind = Kind::of_field(target)?;
    let fields = match array.data_type() {
        DataType::Dictionary(_, values) => {
            return encode(&cast(array, values)?, source, target, rounding);
        }
        DataType::RunEndEncoded(_, values) => {
            return encode(&cast(array, values.data_type())?, source, target, rounding);
        }
        DataType::Null => LargeBinaryArray::new_null(array.len()),
        from if is_bytes(from) => {
            check_raw(source, target, kind)?;
            bytes_of(array)?
        }
        _ => convert(array, kind, rounding)?,
    };
    check_nulls(&fields, target)?;
    if fields.value_data().len() > i32::MAX as usize {
        check_each(&fields, Cause::TooManyBytes, |field| field.len() > i32::MAX as usize)?;
    }
    Ok(fields)
}

/// The server takes any bytes of the right length, so raw fields need evidence of their type.
fn check_raw(source: &Field, target: &Field, kind: Kind) -> Result<(), Failure> {
    match (Reported::of(source)?, Reported::of(target)?) {
        (Some(from), Some(to)) if from.fits(to) => Ok(()),
        (Some(from), Some(to)) => {
            Err(Failure::Type(format!("raw bytes of {from} cannot be written as {to}")))
        }
        _ if is_bytes(target.data_type()) => Ok(()),
        _ => Err(Failure::Type(format!(
            "raw bytes of unknown type cannot be written as {kind}; if they are in that type's \
             binary format, make the column Binary in the writer's schema"
        ))),
    }
}

fn convert(array: &dyn Array, kind: Kind, rounding: Rounding) -> Result<LargeBinaryArray, Failure> {
    use DataType::{FixedSizeBinary, Float16, Float32, Float64};
    let from = array.data_type();
    match (kind, from) {
        (Kind::Boolean, DataType::Boolean) => {
            let bytes = array.as_boolean().values().iter().map(|value| [u8::from(value)]);
            Ok(fixed_width(array, bytes.collect()))
        }
        (Kind::Int2, _) if from.is_integer() => numbers::<Int16Type, _>(array, i16::to_be_bytes),
        (Kind::Int4, _) if from.is_integer() => numbers::<Int32Type, _>(array, i32::to_be_bytes),
        (Kind::Int8, _) if from.is_integer() => numbers::<Int64Type, _>(array, i64::to_be_bytes),
        (Kind::Float4, Float16 | Float32) => numbers::<Float32Type, _>(array, f32::to_be_bytes),
        (Kind::Float8, Float16 | Float32 | Float64) => {
            numbers::<Float64Type, _>(array, f64::to_be_bytes)
        }
        (Kind::Numeric(typmod), _) if from.is_decimal() => {
            decimals_to_fields(array, typmod, rounding)
        }
        (Kind::Numeric(typmod), _) if from.is_integer() => {
            decimals_to_fields(&cast(array, &DataType::Decimal128(20, 0))?, typmod, rounding)
        }
        (Kind::Numeric(typmod), _) if from.is_string() => {
            text_to_fields(&bytes_of(array)?, typmod, rounding)
        }
        (Kind::Text { max_characters, padded }, _) if from.is_string() => {
            texts(array, max_characters, padded)
        }
        (Kind::Bytea, FixedSizeBinary(_)) | (Kind::Uuid, FixedSizeBinary(16)) => bytes_of(array),
        (Kind::Date, DataType::Date32) => times::<Date32Type, _>(array, |days| {
            time::date32_to_server(days.into()).map(i32::to_be_bytes)
        }),
        (Kind::Date, DataType::Date64) => times::<Date64Type, _>(array, |milliseconds| {
            time::date64_to_server(milliseconds).map(i32::to_be_bytes)
        }),
        (Kind::Timestamp { zoned, digits }, DataType::Timestamp(unit, zone))
            if zoned == zone.is_some() =>
        {
            let convert = time::timestamp_to_server(*unit, digits, rounding);
            let counts = cast(array, &DataType::Int64)?;
            times::<Int64Type, _>(&counts, |count| convert(count).map(i64::to_be_bytes))
        }
        _ => Err(Failure::Type(format!("{from} cannot be written as {kind}"))),
    }
}

fn bytes_of(array: &dyn Array) -> Result<LargeBinaryArray, Failure> {
    Ok(cast(array, &DataType::LargeBinary)?.as_binary().clone())
}

/// `values` has an entry for each row of `array`, null or not.
fn fixed_width<const N: usize>(array: &dyn Array, values: Vec<[u8; N]>) -> LargeBinaryArray {
    let offsets = OffsetBuffer::from_repeated_length(N, values.len());
    LargeBinaryArray::new(offsets, values.into_flattened().into(), array.nulls().cloned())
}

/// The cast to `T` must be exact for every value that is in range.
fn numbers<T: ArrowPrimitiveType, const N: usize>(
    array: &dyn Array,
    to_bytes: impl Fn(T::Native) -> [u8; N],
) -> Result<LargeBinaryArray, Failure> {
    let converted = cast(array, &T::DATA_TYPE)?;
    if let Some(row) = new_nulls(array, &converted).next() {
        return Err(Cause::Numeric(numeric::Error::OutOfRange).at(row));
    }
    let values = converted.as_primitive::<T>().values().iter().copied().map(to_bytes);
    Ok(fixed_width(array, values.collect()))
}

fn times<T: ArrowPrimitiveType, const N: usize>(
    array: &dyn Array,
    convert: impl Fn(T::Native) -> Result<[u8; N], Cause>,
) -> Result<LargeBinaryArray, Failure> {
    let mut values = Vec::with_capacity(array.len());
    for (row, value) in array.as_primitive::<T>().iter().enumerate() {
        values.push(value.map_or(Ok([0; N]), &convert).map_err(|cause| cause.at(row))?);
    }
    Ok(fixed_width(array, values))
}

fn texts(
    array: &dyn Array,
    max_characters: Option<usize>,
    padded: bool,
) -> Result<LargeBinaryArray, Failure> {
    let texts = bytes_of(array)?;
    let (start, end) = (texts.value_offsets()[0], texts.value_offsets()[texts.len()]);
    if texts.value_data()[start as usize..end as usize].contains(&0) {
        check_each(&texts, Cause::ZeroByte, |text| text.contains(&0))?;
    }
    // The server would silently cut off the spaces at the end of a `varchar` that is too long.
    if let Some(limit) = max_characters {
        let starts_character = |byte: &&u8| **byte & 0xC0 != 0x80;
        check_each(&texts, Cause::TooManyCharacters(limit), |text| {
            text.len() > limit
                && (text.iter().filter(starts_character).skip(limit))
                    .any(|&byte| !padded || byte != b' ')
        })?;
    }
    Ok(texts)
}

fn check_each(
    fields: &LargeBinaryArray,
    cause: Cause,
    fails: impl Fn(&[u8]) -> bool,
) -> Result<(), Failure> {
    let row = fields.iter().position(|field| field.is_some_and(&fails));
    row.map_or(Ok(()), |row| Err(cause.at(row)))
}
