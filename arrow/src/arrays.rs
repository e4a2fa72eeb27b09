//! Arrow's arrays as pagesum's columns, and back, with no copy.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    ByteArrayType, Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, Int32Type,
    Int64Type, validate_decimal_precision_and_scale,
};
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, GenericByteArray, OffsetSizeTrait, PrimitiveArray,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer, i256};
use arrow_schema::{ArrowError, DataType};
use pagesum::column::{Bitmap, Coefficient, Column, Error, Fields, I256, Offset, Output};
use pagesum::numeric::Typmod;

/// An Arrow type that holds scaled integers.
///
/// # Safety
///
/// `Coefficient` has the layout of `Native`.
pub unsafe trait Scaled: ArrowPrimitiveType {
    type Coefficient: Coefficient + Into<I256>;

    fn coefficient(native: Self::Native) -> Self::Coefficient {
        // SAFETY: the trait's promise.
        unsafe { std::mem::transmute_copy(&native) }
    }

    /// The value must fit.
    fn native(value: i128) -> Self::Native;
}

macro_rules! scaled {
    ($($Type:ty: $Coefficient:ty, $native:expr;)*) => {$(
        // SAFETY: it is the same type, or a `repr(C)` struct of the same two fields.
        unsafe impl Scaled for $Type {
            type Coefficient = $Coefficient;

            #[inline(always)]
            fn native(value: i128) -> Self::Native {
                $native(value)
            }
        }
    )*};
}

scaled! {
    Int32Type: i32, |it| it as i32;
    Int64Type: i64, |it| it as i64;
    Decimal32Type: i32, |it| it as i32;
    Decimal64Type: i64, |it| it as i64;
    Decimal128Type: i128, i128::from;
    Decimal256Type: I256, i256::from_i128;
}
const _: () = assert!(size_of::<i256>() == 32 && align_of::<i256>() == align_of::<I256>());

/// Calls a generic function with the Arrow type of a decimal `DataType`, or gives `$other`.
macro_rules! for_decimal {
    ($data_type:expr, $function:ident($($argument:expr),*), $other:expr) => {{
        use arrow_array::types::{Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type};
        match $data_type {
            DataType::Decimal32(..) => $function::<Decimal32Type>($($argument),*),
            DataType::Decimal64(..) => $function::<Decimal64Type>($($argument),*),
            DataType::Decimal128(..) => $function::<Decimal128Type>($($argument),*),
            DataType::Decimal256(..) => $function::<Decimal256Type>($($argument),*),
            _ => $other,
        }
    }};
}

pub(crate) use for_decimal;

/// `None` unless it is a decimal type.
#[inline]
pub fn typmod_of(data_type: &DataType) -> Option<Typmod> {
    match *data_type {
        DataType::Decimal32(precision, scale)
        | DataType::Decimal64(precision, scale)
        | DataType::Decimal128(precision, scale)
        | DataType::Decimal256(precision, scale) => {
            Typmod::new(precision.into(), scale.into()).ok()
        }
        _ => None,
    }
}

/// As [`typmod_of`], but only for a type that Arrow accepts. Unlike PostgreSQL, Arrow does not
/// allow a scale above the precision.
pub fn valid_typmod(data_type: &DataType) -> Result<Typmod, ArrowError> {
    let typmod = typmod_of(data_type).ok_or_else(|| not_decimal(data_type))?;
    let (precision, scale) = (typmod.precision() as u8, typmod.scale() as i8);
    for_decimal!(data_type, validate_decimal_precision_and_scale(precision, scale), Ok(()))?;
    Ok(typmod)
}

pub fn not_decimal(data_type: &DataType) -> ArrowError {
    ArrowError::InvalidArgumentError(format!("{data_type} is not a valid decimal type"))
}

fn bitmap_of(nulls: Option<&NullBuffer>) -> Option<Bitmap<'_>> {
    let nulls = nulls.filter(|nulls| nulls.null_count() > 0)?;
    Some(Bitmap::new(nulls.validity(), nulls.offset()))
}

/// Decimals, without their nulls. `None` if their precision is impossible.
#[inline(always)]
pub fn values_of<T: Scaled>(array: &PrimitiveArray<T>) -> Option<Column<'_>> {
    Column::from_bytes::<T::Coefficient>(array.values().inner(), typmod_of(array.data_type())?).ok()
}

/// As [`values_of`], for any decimal type and for integers of 32 or 64 bits.
#[inline]
pub fn any_values_of(array: &dyn Array) -> Option<Column<'_>> {
    fn decimals<T: Scaled>(array: &dyn Array) -> Option<Column<'_>> {
        values_of(array.as_primitive_opt::<T>()?)
    }
    match array.data_type() {
        DataType::Int32 => Some(Column::integers(array.as_primitive::<Int32Type>().values())),
        DataType::Int64 => Some(Column::integers(array.as_primitive::<Int64Type>().values())),
        other => for_decimal!(other, decimals(array), None),
    }
}

#[inline(always)]
pub fn with_nulls<'a>(column: Column<'a>, nulls: Option<&'a NullBuffer>) -> Column<'a> {
    bitmap_of(nulls)
        .map_or(column, |bitmap| column.with_validity(bitmap).expect("an array's bitmap covers it"))
}

/// As [`any_values_of`], with the nulls.
pub fn column_of(array: &dyn Array) -> Option<Column<'_>> {
    Some(with_nulls(any_values_of(array)?, array.nulls()))
}

pub fn fields_of<T: ByteArrayType<Offset: Offset>>(array: &GenericByteArray<T>) -> Fields<'_> {
    fields_with_nulls(Fields::new(array.value_offsets(), array.value_data()), array.nulls())
}

pub fn fields_with_nulls<'a>(fields: Fields<'a>, nulls: Option<&'a NullBuffer>) -> Fields<'a> {
    bitmap_of(nulls)
        .map_or(fields, |bitmap| fields.with_validity(bitmap).expect("an array's bitmap covers it"))
}

/// Which rows of a result may be null.
#[derive(Clone, Copy, PartialEq)]
pub enum Nulls {
    None,
    OfInputs,
    OfErrors,
}

impl Nulls {
    pub fn of(inputs: &[&dyn Array]) -> Self {
        if inputs.iter().any(|input| input.null_count() > 0) { Self::OfInputs } else { Self::None }
    }
}

/// The values and the validity of a result.
pub struct Filled<T: Scaled> {
    pub values: Vec<T::Native>,
    /// Empty if there is no null.
    pub validity: Vec<u8>,
}

impl<T: Scaled> Filled<T> {
    /// `operation` gets an output, and must return what one operation on it did.
    #[inline(always)]
    pub fn by(
        rows: usize,
        typmod: Typmod,
        nulls: Nulls,
        operation: impl FnOnce(Output<'_>) -> Result<usize, Error>,
    ) -> Result<Self, Error> {
        let mut values = Vec::with_capacity(rows);
        let mut validity = vec![0; if nulls == Nulls::None { 0 } else { rows.div_ceil(8) }];
        let room: &mut [MaybeUninit<T::Native>] = &mut values.spare_capacity_mut()[..rows];
        // SAFETY: `Scaled` promises the layout.
        let room =
            unsafe { &mut *(std::ptr::from_mut(room) as *mut [MaybeUninit<T::Coefficient>]) };
        let output = Output::uninit(room, typmod)?;
        let null_count = operation(match nulls {
            Nulls::None => output,
            Nulls::OfInputs => output.with_validity(&mut validity),
            Nulls::OfErrors => output.null_on_error(&mut validity),
        })?;
        // SAFETY: an operation that succeeds has written every row, and every caller in this crate
        // returns the result of one.
        unsafe { values.set_len(rows) };
        if null_count == 0 {
            validity.clear();
        }
        Ok(Self { values, validity })
    }

    pub fn into_array(self, data_type: &DataType) -> ArrayRef {
        let rows = self.values.len();
        let nulls = (!self.validity.is_empty())
            .then(|| NullBuffer::new(BooleanBuffer::new(self.validity.into(), 0, rows)));
        Self { validity: Vec::new(), ..self }.with_nulls(nulls, data_type.clone())
    }

    /// The same with other nulls, such as those of an input, which can then be shared.
    #[inline(always)]
    pub fn with_nulls(self, nulls: Option<NullBuffer>, data_type: DataType) -> ArrayRef {
        Arc::new(PrimitiveArray::<T>::new(self.values.into(), nulls).with_data_type(data_type))
    }
}

/// The column's text if `T` is a string type, and else its wire format.
pub fn encoded<T: ByteArrayType<Offset: Offset + OffsetSizeTrait>>(
    column: Column<'_>,
    nulls: Option<&NullBuffer>,
) -> Result<GenericByteArray<T>, Error> {
    assert!(nulls.is_none_or(|nulls| nulls.len() == column.len()));
    let (mut offsets, mut bytes) = (Vec::new(), Vec::new());
    match T::DATA_TYPE {
        DataType::Utf8 | DataType::LargeUtf8 => column.print(&mut offsets, &mut bytes)?,
        _ => column.to_wire(&mut offsets, &mut bytes)?,
    }
    // SAFETY: the offsets rise from 0 to the length of the bytes, with one more than there are
    // rows. Text is ASCII.
    Ok(unsafe {
        let offsets = OffsetBuffer::new_unchecked(offsets.into());
        GenericByteArray::new_unchecked(offsets, bytes.into(), nulls.cloned())
    })
}
