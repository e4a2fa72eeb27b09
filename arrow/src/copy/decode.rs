//! The fields of one column to an array.

use std::sync::Arc;

use arrow_array::types::{
    Date32Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type, UInt8Type,
};
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BooleanArray, FixedSizeBinaryArray, LargeBinaryArray,
    LargeStringArray, PrimitiveArray,
};
use arrow_cast::cast;
use arrow_schema::{DataType, Field};
use pagesum::numeric::{self, Numeric, Typmod};

use super::error::{Cause, Failure, check_nulls, new_nulls};
use super::numeric::{fields_to_decimals, fields_to_text, to_wire};
use super::types::{Kind, Reported, is_bytes};
use super::{ReadOptions, time};
use crate::arrays::valid_typmod;

/// Decodes one column, batch after batch.
#[derive(Debug)]
pub struct Decoder {
    kind: Kind,
    /// The server reported the column's type, or a field has shown that it is not a `bigint`.
    confirmed: bool,
}

impl Decoder {
    /// Fails if the column cannot be read as the field's Arrow type.
    pub fn new(field: &Field, options: ReadOptions) -> Result<Self, Failure> {
        let confirmed = Reported::of(field)?.is_some();
        let mut decoder = Self { kind: Kind::of_field(field)?, confirmed };
        decoder.decode(LargeBinaryArray::new_null(0), field, options)?;
        Ok(decoder)
    }

    /// Whether it prints numbers, whose text can be far longer than their fields.
    pub fn prints_numbers(&self, field: &Field) -> bool {
        matches!(self.kind, Kind::Numeric(_)) && field.data_type().is_string()
    }

    pub fn decode(
        &mut self,
        fields: LargeBinaryArray,
        field: &Field,
        options: ReadOptions,
    ) -> Result<ArrayRef, Failure> {
        let array = self.convert(fields, field.data_type(), options)?;
        check_nulls(&array, field).map(|()| array)
    }

    fn convert(
        &mut self,
        fields: LargeBinaryArray,
        to: &DataType,
        options: ReadOptions,
    ) -> Result<ArrayRef, Failure> {
        use DataType::{Float32, Float64, Int16, Int32, Int64};
        let takes_integers = matches!(to, Int16 | Int32 | Int64) || to.is_decimal();
        Ok(match (self.kind, to) {
            _ if is_bytes(to) => {
                check_offsets(&fields, to)?;
                cast(&fields, to)?
            }
            (Kind::Boolean, DataType::Boolean) => booleans(&fields)?,
            (Kind::Int2, _) if takes_integers => {
                integers(&primitives::<Int16Type, _>(&fields, i16::from_be_bytes)?, to, options)?
            }
            (Kind::Int4, _) if takes_integers => {
                integers(&primitives::<Int32Type, _>(&fields, i32::from_be_bytes)?, to, options)?
            }
            (Kind::Int8, _) if takes_integers => {
                integers(&primitives::<Int64Type, _>(&fields, i64::from_be_bytes)?, to, options)?
            }
            (Kind::Float4, Float32 | Float64) => {
                cast(&primitives::<Float32Type, _>(&fields, f32::from_be_bytes)?, to)?
            }
            (Kind::Float8, Float64) => {
                Arc::new(primitives::<Float64Type, _>(&fields, f64::from_be_bytes)?)
            }
            (Kind::Numeric(_), _) if to.is_decimal() => {
                self.check_not_bigint(&fields, valid_typmod(to)?)?;
                fields_to_decimals(&fields, to, options)?
            }
            (Kind::Numeric(_), _) if to.is_string() => strings(fields_to_text(&fields)?, to)?,
            (Kind::Text { .. }, _) if to.is_string() => strings(fields, to)?,
            (Kind::Date, DataType::Date32) => {
                let days = primitives::<Date32Type, _>(&fields, i32::from_be_bytes)?;
                Arc::new(times(&days, time::date_to_arrow, options)?)
            }
            (Kind::Timestamp { zoned, .. }, DataType::Timestamp(unit, zone))
                if zoned == zone.is_some() =>
            {
                let counts = primitives::<Int64Type, _>(&fields, i64::from_be_bytes)?;
                let convert = time::timestamp_to_arrow(*unit, options.rounding);
                // This cast only labels the counts, whatever the zone is.
                cast(&times(&counts, convert, options)?, to)?
            }
            (Kind::Uuid, DataType::FixedSizeBinary(16)) => {
                let bytes = fixed_width(&fields, |uuid: [u8; 16]| uuid)?.into_flattened();
                Arc::new(FixedSizeBinaryArray::try_new(16, bytes.into(), fields.nulls().cloned())?)
            }
            (kind, _) => return Err(Failure::Type(format!("{kind} cannot be read as {to}"))),
        })
    }

    /// A `numeric` zero has eight bytes, of which the last two are its scale. So the `bigint` 5 is
    /// also a valid 0.00000. While every field has had eight bytes, this accepts only the zeros
    /// that a column of the declared type has, and a plain 0.
    fn check_not_bigint(&mut self, fields: &LargeBinaryArray, to: Typmod) -> Result<(), Failure> {
        self.confirmed = self.confirmed || fields.iter().flatten().any(|field| field.len() != 8);
        if self.confirmed {
            return Ok(());
        }
        let declared_zero = i64::from(to.scale().max(0)).to_be_bytes();
        let is_doubtful = |field: &[u8]| {
            field != [0; 8]
                && field != declared_zero
                && !Numeric::from_wire(field).is_ok_and(|value| !value.is_finite())
        };
        let row = fields.iter().position(|field| field.is_some_and(is_doubtful));
        row.map_or(Ok(()), |row| Err(Cause::UnconfirmedZero.at(row)))
    }
}

/// Converts each field of `N` bytes. A null is converted as if it were zeros.
fn fixed_width<const N: usize, T>(
    fields: &LargeBinaryArray,
    from_bytes: impl Fn([u8; N]) -> T,
) -> Result<Vec<T>, Failure> {
    let mut values = Vec::with_capacity(fields.len());
    for (row, field) in fields.iter().enumerate() {
        let field = field.unwrap_or(&[0; N]);
        let wrong_width = |_| Cause::Width { expected: N, found: field.len() }.at(row);
        values.push(from_bytes(field.try_into().map_err(wrong_width)?));
    }
    Ok(values)
}

fn primitives<T: ArrowPrimitiveType, const N: usize>(
    fields: &LargeBinaryArray,
    from_bytes: impl Fn([u8; N]) -> T::Native,
) -> Result<PrimitiveArray<T>, Failure> {
    Ok(PrimitiveArray::new(fixed_width(fields, from_bytes)?.into(), fields.nulls().cloned()))
}

fn booleans(fields: &LargeBinaryArray) -> Result<ArrayRef, Failure> {
    let bytes = primitives::<UInt8Type, _>(fields, u8::from_be_bytes)?;
    match bytes.values().iter().position(|&byte| byte > 1) {
        Some(row) => Err(Cause::NotBoolean.at(row)),
        None => Ok(Arc::new(BooleanArray::from_unary(&bytes, |byte| byte == 1))),
    }
}

fn integers(array: &dyn Array, to: &DataType, options: ReadOptions) -> Result<ArrayRef, Failure> {
    if to.is_decimal() {
        // Arrow's own cast would truncate where the scale is negative.
        valid_typmod(to)?;
        let fields: LargeBinaryArray = to_wire(&cast(array, &DataType::Decimal128(19, 0))?)?;
        return Ok(fields_to_decimals(&fields, to, options)?);
    }
    let converted = cast(array, to)?;
    let overflow = new_nulls(array, &converted).next().filter(|_| !options.null_on_error);
    overflow.map_or(Ok(converted), |row| Err(Cause::Numeric(numeric::Error::OutOfRange).at(row)))
}

fn times<T: ArrowPrimitiveType>(
    array: &PrimitiveArray<T>,
    convert: impl Fn(T::Native) -> Result<T::Native, Cause>,
    options: ReadOptions,
) -> Result<PrimitiveArray<T>, Failure> {
    let converted = array.unary_opt::<_, T>(|value| convert(value).ok());
    for row in new_nulls(array, &converted) {
        match convert(array.value(row)) {
            Err(Cause::InfiniteTime | Cause::TimeOutOfRange) if options.null_on_error => {}
            result => _ = result.map_err(|cause| cause.at(row))?,
        }
    }
    Ok(converted)
}

fn strings(texts: LargeBinaryArray, to: &DataType) -> Result<ArrayRef, Failure> {
    check_offsets(&texts, to)?;
    // The server sends no zero byte in text, but fields of most other types have one.
    if !texts.value_data().contains(&0)
        && let Ok(strings) = LargeStringArray::try_from_binary(texts.clone())
    {
        return Ok(cast(&strings, to)?);
    }
    let failure = |(row, text): (usize, Option<&[u8]>)| match str::from_utf8(text?) {
        Ok(text) => text.contains('\0').then(|| Cause::ZeroByte.at(row)),
        Err(_) => Some(Cause::NotUtf8.at(row)),
    };
    Err(texts.iter().enumerate().find_map(failure).expect("one of the rows is invalid"))
}

/// Fails if `to` has 32-bit offsets and the fields are too long for them.
fn check_offsets(fields: &LargeBinaryArray, to: &DataType) -> Result<(), Failure> {
    let row = fields.value_offsets()[1..].partition_point(|&end| end <= i32::MAX.into());
    match to {
        DataType::Binary | DataType::Utf8 if row < fields.len() => Err(Cause::TooManyBytes.at(row)),
        _ => Ok(()),
    }
}

#[cfg(all(test, target_pointer_width = "64"))]
mod tests {
    use arrow_buffer::OffsetBuffer;

    use super::*;

    /// The zeroed memory is never touched, so it costs nothing.
    #[test]
    fn fields_beyond_32_bit_offsets_name_their_row() {
        let offsets = OffsetBuffer::from_lengths([1, i32::MAX as usize - 1, 1]);
        let fields = LargeBinaryArray::new(offsets, vec![0_u8; 1 << 31].into(), None);
        let options = ReadOptions::default().null_on_error();
        let decode = |data_type| {
            let field = Field::new("long", data_type, true);
            Decoder::new(&field, options)?.decode(fields.clone(), &field, options)
        };
        for data_type in [DataType::Binary, DataType::Utf8] {
            let failure = decode(data_type).err();
            assert!(matches!(failure, Some(Failure::Value { row: 2, cause: Cause::TooManyBytes })));
        }
        assert_eq!(decode(DataType::LargeBinary).unwrap().len(), 3);
    }
}
