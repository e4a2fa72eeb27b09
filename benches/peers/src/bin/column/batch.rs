//! The arrays that are measured.

use std::sync::Arc;

use arrow_array::{ArrayRef, Decimal128Array, Decimal256Array};
use arrow_buffer::{NullBuffer, i256};
use arrow_schema::DataType;
use fastrand::Rng;

pub const ROWS: usize = 8192;

#[derive(Clone, Copy)]
pub struct Shape {
    pub name: &'static str,
    /// Each length between these is as likely.
    pub digits: (u32, u32),
    pub wide: bool,
    pub nulls: bool,
}

pub const SHORT: Shape = Shape { name: "No nulls", digits: (1, 14), wide: false, nulls: false };
pub const WITH_NULLS: Shape = Shape { name: "A tenth null", nulls: true, ..SHORT };
pub const SHAPES: [Shape; 5] = [
    SHORT,
    WITH_NULLS,
    Shape { name: "30 digits", digits: (30, 30), ..SHORT },
    Shape { name: "Decimal256", wide: true, ..SHORT },
    Shape { name: "Decimal256, 60 digits", digits: (60, 60), wide: true, nulls: false },
];

impl Shape {
    /// With the greatest precision, as much real data is declared.
    pub fn data_type(self, scale: i8) -> DataType {
        if self.wide { DataType::Decimal256(76, scale) } else { DataType::Decimal128(38, scale) }
    }

    /// Of factors whose products with this shape's values fit.
    pub fn factors(self) -> Self {
        let room = if self.wide { 76 } else { 38 } - self.digits.1;
        Self { digits: (1, room.min(14)), ..self }
    }

    /// Half of the values are negative, and none is zero.
    pub fn array(self, seed: u64, scale: i8) -> ArrayRef {
        let mut rng = Rng::with_seed(seed);
        let values: Vec<i256> = (0..ROWS).map(|_| value(&mut rng, self.digits)).collect();
        let nulls = self.nulls.then(|| NullBuffer::from_iter((0..ROWS).map(|_| rng.u8(..10) > 0)));
        let data_type = self.data_type(scale);
        if self.wide {
            return Arc::new(Decimal256Array::new(values.into(), nulls).with_data_type(data_type));
        }
        let narrow = values.iter().map(|value| value.as_i128()).collect();
        Arc::new(Decimal128Array::new(narrow, nulls).with_data_type(data_type))
    }
}

fn value(rng: &mut Rng, (least, most): (u32, u32)) -> i256 {
    let small = |digit: i8| i256::from_i128(digit.into());
    let (digits, first) = (rng.u32(least..=most), small(rng.i8(1..10)));
    let magnitude = (1..digits).fold(first, |value, _| value * small(10) + small(rng.i8(0..10)));
    if rng.bool() { -magnitude } else { magnitude }
}
