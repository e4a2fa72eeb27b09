//! Seeded arrays: sliced, with bitmaps at odd offsets and garbage under their nulls.

use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{ArrayRef, ArrowPrimitiveType, PrimitiveArray};
use arrow_buffer::{NullBuffer, i256};
use arrow_schema::DataType;
use fastrand::Rng;

pub fn seeded() -> Rng {
    let seed = std::env::var("PAGESUM_SEED").map_or(1, |seed| seed.parse().expect("PAGESUM_SEED"));
    println!("PAGESUM_SEED={seed}");
    Rng::with_seed(seed)
}

/// The most digits of each width.
pub const WIDTHS: [u8; 4] = [9, 18, 38, 76];

/// Each length to 70, and then as many from where all work has left Arrow for the kernels.
pub fn lengths() -> impl Iterator<Item = usize> {
    (0..=70).chain(190..=260).chain([1030])
}

pub fn decimal_type(rng: &mut Rng, width: u8) -> DataType {
    let precision = if rng.bool() { width } else { rng.u8(1..=width) };
    let scale = match rng.u8(..10) {
        0 => rng.i8(-8..0),
        1 => rng.i8(0..=precision as i8),
        _ => rng.i8(0..=precision.min(6) as i8),
    };
    match width {
        9 => DataType::Decimal32(precision, scale),
        18 => DataType::Decimal64(precision, scale),
        38 => DataType::Decimal128(precision, scale),
        _ => DataType::Decimal256(precision, scale),
    }
}

pub fn number(rng: &mut Rng, most_digits: u8) -> i256 {
    let digits = (0..rng.u8(1..=most_digits)).map(|_| rng.digit(10)).collect::<String>();
    let magnitude = digits.parse::<i256>().unwrap().max(i256::ONE);
    if rng.bool() { magnitude } else { -magnitude }
}

pub fn nulls(rng: &mut Rng, rows: usize) -> Option<NullBuffer> {
    let offset = rng.usize(..20);
    let valid: Vec<_> = (0..offset + rows).map(|_| rng.u8(..10) > 0).collect();
    rng.bool().then(|| NullBuffer::from(valid).slice(offset, rows))
}

/// With `edges`, a few rows are zero or at the end of the width, whatever the precision.
pub fn decimals(rng: &mut Rng, data_type: &DataType, rows: usize, edges: bool) -> ArrayRef {
    match *data_type {
        DataType::Decimal32(precision, _) => {
            typed::<Decimal32Type>(rng, data_type, precision, rows, edges, |it| it.as_i128() as i32)
        }
        DataType::Decimal64(precision, _) => {
            typed::<Decimal64Type>(rng, data_type, precision, rows, edges, |it| it.as_i128() as i64)
        }
        DataType::Decimal128(precision, _) => {
            typed::<Decimal128Type>(rng, data_type, precision, rows, edges, i256::as_i128)
        }
        DataType::Decimal256(precision, _) => {
            typed::<Decimal256Type>(rng, data_type, precision, rows, edges, |it| it)
        }
        _ => unreachable!(),
    }
}

fn typed<T: ArrowPrimitiveType>(
    rng: &mut Rng,
    data_type: &DataType,
    precision: u8,
    rows: usize,
    edges: bool,
    narrow: fn(i256) -> T::Native,
) -> ArrayRef {
    let (skipped, digits) = (rng.usize(..5), rng.u8(1..=precision).min(rng.u8(1..=2 * precision)));
    let nulls = nulls(rng, skipped + rows);
    let greatest = i256::MAX >> (256 - 8 * size_of::<T::Native>()) as u8;
    let ends = [greatest, -greatest, -greatest - i256::ONE, i256::MINUS_ONE, i256::ZERO];
    let values = (0..skipped + rows).map(|row| {
        let is_null = nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
        let is_edge = is_null || (edges && rng.usize(..=rows) == 0);
        narrow(if is_edge { rng.choice(ends).unwrap() } else { number(rng, digits) })
    });
    let array = PrimitiveArray::<T>::new(values.collect(), nulls.clone());
    Arc::new(array.with_data_type(data_type.clone()).slice(skipped, rows))
}
