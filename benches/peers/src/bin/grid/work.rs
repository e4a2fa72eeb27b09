//! The work that arrow-rs and we both do, with inputs on which it succeeds.

use std::fmt;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Datum, StringArray};
use arrow_schema::{ArrowError, DataType};
use fastrand::Rng;
use pagesum_testkit::grid::{Operands, Shape};

use crate::arrays::{decimal_type, layout, operand};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Rescale,
    Parse,
    Print,
    ToFloat,
    FromFloat,
    ToInteger,
    FromInteger,
}

pub type Operator = fn(&dyn Datum, &dyn Datum) -> Result<ArrayRef, ArrowError>;

/// An array, and whether it stands for a constant.
pub struct Side(pub ArrayRef, pub bool);

impl Datum for Side {
    fn get(&self) -> (&dyn Array, bool) {
        (&*self.0, self.1)
    }
}

pub enum Inputs {
    /// The operator is Arrow's.
    Binary(Operator, [Side; 2]),
    Cast(ArrayRef, DataType),
}

impl Inputs {
    pub fn by_arrow(&self) -> ArrayRef {
        match self {
            Self::Binary(operator, [a, b]) => operator(a, b),
            Self::Cast(array, to) => arrow_cast::cast(array, to),
        }
        .unwrap()
    }
}

pub struct Task {
    pub work: Work,
    pub shape: Shape,
    /// The type that a cast gives, or that it takes if it gives the shape's own.
    pub other_type: DataType,
}

impl Task {
    pub fn draw(rng: &mut Rng, shape: Shape) -> Self {
        use Work::*;
        let work = [
            Add,
            Sub,
            Mul,
            Div,
            Rem,
            Rescale,
            Parse,
            Print,
            ToFloat,
            FromFloat,
            ToInteger,
            FromInteger,
        ][rng.usize(..12)];
        Self::new(work, shape, rng)
    }

    /// Takes away digits until every result fits.
    pub fn new(work: Work, mut shape: Shape, rng: &mut Rng) -> Self {
        let (most, [s, t]) = (shape.max_precision() as i32, shape.scales.map(i32::from));
        let [a, b] = shape.digits.map(|digits| digits as i32);
        let mut other_type = DataType::Null;
        let room = match work {
            Work::Add | Work::Sub | Work::Rem => {
                [most - 1 - (t - s).max(0), most - 1 - (s - t).max(0)]
            }
            Work::Mul if a + b > most => [a * most / (a + b), most - (a * most / (a + b)).max(2)],
            Work::Div => [most + (b - 2) - (4 + t), most],
            Work::Rescale => {
                let bits = if rng.bool() { shape.bits } else { 32 << rng.u32(..4) };
                let precision = Shape { bits, ..shape }.max_precision();
                let scale =
                    (if s == t { s + rng.i32(-4..=4) } else { t }).min(precision as i32 / 2);
                other_type = decimal_type(bits, precision, scale as i8);
                [precision as i32 - 1 - (scale - s), most]
            }
            Work::Parse | Work::Print => {
                other_type = if rng.u8(..3) == 0 { DataType::Utf8View } else { DataType::Utf8 };
                [most; 2]
            }
            Work::ToFloat | Work::FromFloat => {
                other_type = DataType::Float64;
                [most - 1; 2]
            }
            Work::ToInteger | Work::FromInteger => {
                other_type = if rng.bool() { DataType::Int32 } else { DataType::Int64 };
                [
                    (s + if other_type == DataType::Int32 { 9 } else { 18 }).min(most + s.min(0)),
                    most,
                ]
            }
            Work::Mul => [most; 2],
        };
        shape.digits = [a.min(room[0]), b.min(room[1])].map(|digits| digits.max(2) as u32);
        if other_type != DataType::Null && shape.operands != Operands::Sliced {
            shape.operands = Operands::Columns;
        }
        Self { work, shape, other_type }
    }

    /// Whether a cast between decimals changes neither the width nor the scale.
    pub fn keeps_values(&self) -> bool {
        let (bits, typmod) = layout(&self.other_type);
        (bits, typmod.scale()) == (self.shape.bits, self.shape.scales[0].into())
    }

    pub fn inputs(&self, rng: &mut Rng) -> Inputs {
        use arrow_arith::numeric as arrow;
        let Self { work, shape, other_type } = self;
        let own_type = decimal_type(shape.bits, shape.max_precision(), shape.scales[0]);
        let operator = match work {
            Work::Add => arrow::add,
            Work::Sub => arrow::sub,
            Work::Mul => arrow::mul,
            Work::Div => arrow::div,
            Work::Rem => arrow::rem,
            Work::Parse => {
                let rows = shape.texts(rng, shape.rows.min(65_521));
                let texts = rows
                    .iter()
                    .cycle()
                    .zip(shape.validity(rng, shape.rows))
                    .map(|(text, valid)| valid.then_some(text));
                let texts: ArrayRef = Arc::new(StringArray::from_iter(texts));
                return Inputs::Cast(arrow_cast::cast(&texts, other_type).unwrap(), own_type);
            }
            Work::FromFloat | Work::FromInteger => {
                return Inputs::Cast(
                    arrow_cast::cast(&operand(shape, rng, 0), other_type).unwrap(),
                    own_type,
                );
            }
            _ => return Inputs::Cast(operand(shape, rng, 0), other_type.clone()),
        };
        let constants =
            [Operands::ConstantLeft, Operands::ConstantRight].map(|it| it == shape.operands);
        Inputs::Binary(
            operator,
            [0, 1].map(|side| Side(operand(shape, rng, side), constants[side])),
        )
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { work, shape, other_type } = self;
        match (work, other_type) {
            (_, DataType::Null) => write!(f, "{work:?}, {:?}, {shape}", shape.operands),
            (Work::Parse, _) => write!(f, "Parse, {other_type}, {:?}, {shape}", shape.style),
            _ => write!(f, "{work:?}, {other_type}, {shape}"),
        }
    }
}
