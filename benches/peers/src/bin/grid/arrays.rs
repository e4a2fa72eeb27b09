//! Arrow's arrays for a shape. Both contenders read the same memory.

use arrow_array::{Array, ArrayRef, make_array};
use arrow_buffer::{MutableBuffer, NullBuffer};
use arrow_schema::DataType;
use fastrand::Rng;
use pagesum::column::{Bitmap, Column, I256};
use pagesum::numeric::Typmod;
use pagesum_testkit::grid::{Operands, Shape};

/// Evaluates an expression with names for our integer type and Arrow's decimal type of some bits.
#[macro_export]
macro_rules! by_bits {
    ($bits:expr, $T:ident, $Arrow:ident => $work:expr) => {{
        use arrow_array::types::{Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type};
        match $bits {
            32 => by_bits!(@ $T = i32, $Arrow = Decimal32Type, $work),
            64 => by_bits!(@ $T = i64, $Arrow = Decimal64Type, $work),
            128 => by_bits!(@ $T = i128, $Arrow = Decimal128Type, $work),
            _ => by_bits!(@ $T = pagesum::column::I256, $Arrow = Decimal256Type, $work),
        }
    }};
    (@ $T:ident = $ours:ty, $Arrow:ident = $theirs:ty, $work:expr) => {{
        #[allow(dead_code)]
        type $T = $ours;
        #[allow(dead_code)]
        type $Arrow = $theirs;
        $work
    }};
}

pub fn decimal_type(bits: u32, precision: u32, scale: i8) -> DataType {
    let make =
        [DataType::Decimal32, DataType::Decimal64, DataType::Decimal128, DataType::Decimal256];
    make[bits.ilog2() as usize - 5](precision.max(scale.max(1) as u32) as u8, scale)
}

/// The bits, precision and scale of a decimal or integer type.
pub fn layout(data_type: &DataType) -> (u32, Typmod) {
    use DataType::*;
    let (precision, scale) = match *data_type {
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale) => (precision, scale),
        _ => (9, 0),
    };
    (
        8 * data_type.primitive_width().unwrap() as u32,
        Typmod::new(precision.into(), scale.into()).unwrap(),
    )
}

/// One operand. A constant has one row. A null has the value zero, as builders leave it.
pub fn operand(shape: &Shape, rng: &mut Rng, side: usize) -> ArrayRef {
    let is_constant = shape.operands == [Operands::ConstantLeft, Operands::ConstantRight][side];
    let (rows, skipped) = (
        if is_constant { 1 } else { shape.rows },
        if shape.operands == Operands::Sliced { 3 + 2 * side } else { 0 },
    );
    let nulls = (shape.null_tenths > 0 && !is_constant)
        .then(|| NullBuffer::from(shape.validity(rng, rows + skipped)));
    let mut bytes = MutableBuffer::new((rows + skipped) * shape.bits as usize / 8);
    for (row, words) in shape.coefficients(rng, side, rows + skipped).into_iter().enumerate() {
        let words =
            if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) { [0; 4] } else { words };
        bytes.extend_from_slice(
            &words.map(u64::to_le_bytes).as_flattened()[..shape.bits as usize / 8],
        );
    }
    let precision =
        if shape.scales[side] == 18 { shape.max_precision() } else { shape.digits[side] };
    let data_type = decimal_type(shape.bits, precision, shape.scales[side]);
    let data = arrow_array::new_empty_array(&data_type).to_data().into_builder();
    make_array(data.len(rows + skipped).buffers(vec![bytes.into()]).nulls(nulls).build().unwrap())
        .slice(skipped, rows)
}

/// The bytes of a primitive array's values.
pub fn bytes_of(array: &dyn Array) -> &[u8] {
    arrow_array::downcast_primitive_array!(array => array.values().inner(), _ => unreachable!())
}

pub fn bitmap_of(array: &dyn Array) -> Option<Bitmap<'_>> {
    array.nulls().map(|nulls| Bitmap::new(nulls.validity(), nulls.offset()))
}

pub fn column_of(array: &dyn Array) -> Column<'_> {
    let (bits, typmod) = layout(array.data_type());
    let column = by_bits!(bits, T, A => Column::from_bytes::<T>(bytes_of(array), typmod).unwrap());
    bitmap_of(array).map_or(column, |bitmap| column.with_validity(bitmap).unwrap())
}

/// Whether `bytes` and `validity` hold the rows of an array.
pub fn has_rows_of(bytes: &[u8], validity: &[u8], array: &dyn Array) -> bool {
    let width = array.data_type().primitive_width().unwrap();
    (bytes.chunks(width).zip(bytes_of(array).chunks(width)).enumerate()).all(
        |(row, (ours, theirs))| {
            let is_valid = validity.get(row / 8).is_none_or(|byte| byte >> (row % 8) & 1 == 1);
            is_valid == array.is_valid(row) && (!is_valid || ours == theirs)
        },
    )
}

const _: () = assert!(cfg!(target_endian = "little") && size_of::<I256>() == 32);
