//! Evaluates expressions for many rows at once, on the library's column kernels.
//!
//! All values of a vector have the same scale, which is the one that the server would give them. A
//! row is *unfit* if its value has another scale, is too long or not finite, or may be an error.
//! Vectors start with 64 bits for each value, and become wider if many rows need it.

mod arithmetic;
mod conditions;
mod leaves;
mod uneven;

use pagesum::column::{Coefficient, Column, Constant, I256, Operand};
use pagesum::numeric::{SmallNumeric, Typmod};

use super::expression::{Expression, Kind};
use super::mask::{Mask, ROWS};
use super::resize;
use super::tuples::{Tuples, Type};
use crate::boundary::Status;
pub use uneven::Inputs;

pub enum Values {
    Narrow(Vec<i64>),
    Wide(Vec<i128>),
    Widest(Vec<I256>),
}

/// Evaluates `$body` with `$slice` bound to the values, whichever their width.
macro_rules! in_any_width {
    ($values:expr, $slice:ident => $body:expr) => {
        match $values {
            Values::Narrow($slice) => $body,
            Values::Wide($slice) => $body,
            Values::Widest($slice) => $body,
        }
    };
}
pub(super) use in_any_width;

impl Values {
    pub fn width(&self) -> usize {
        match self {
            Self::Narrow(_) => 8,
            Self::Wide(_) => 16,
            Self::Widest(_) => 32,
        }
    }

    /// Makes room for a batch at this width or more. The values may be lost.
    fn widen_to(&mut self, width: usize) -> Result<(), Status> {
        if width > self.width() {
            *self = if width == 16 { Self::Wide(Vec::new()) } else { Self::Widest(Vec::new()) };
        }
        in_any_width!(self, values => resize(values, ROWS, Default::default))
    }
}

/// The widest type of a column with these values.
pub fn typmod_of<T: Coefficient>(_: &[T], scale: i32) -> Typmod {
    Typmod::new(T::MAX_PRECISION, scale).expect("a vector's scale is in range")
}

/// The values of one expression. Its masks have no bit after the last row.
pub struct Vector {
    /// Those of rows that are null or unfit mean nothing. A boolean has none.
    pub values: Values,
    pub scale: i32,
    len: usize,
    /// The value of every row, if it is a constant.
    constant: Option<Constant>,
    /// The rows in which a boolean is true.
    pub truth: Mask,
    pub nulls: Mask,
    /// The other masks mean nothing for these rows.
    pub unfit: Mask,
    /// Those unfit rows that are known to be NaN. They are not null.
    pub nans: Mask,
    /// Values with scales of their own, the rows that have one, and those that were asked for.
    pub uneven: Vec<SmallNumeric>,
    uneven_done: Mask,
    uneven_tried: Mask,
    memo: leaves::Memo,
    /// The selection for which it was evaluated.
    selection: u64,
}

impl Vector {
    fn new() -> Self {
        let (truth, nulls, unfit, nans, uneven, uneven_done, uneven_tried) = Default::default();
        let values = Values::Narrow(Vec::new());
        Self {
            values,
            scale: 0,
            len: 0,
            constant: None,
            truth,
            nulls,
            unfit,
            nans,
            uneven,
            uneven_done,
            uneven_tried,
            memo: leaves::Memo::default(),
            selection: 0,
        }
    }

    fn all(&self) -> Mask {
        Mask::first(self.len)
    }

    /// The rows that have a value.
    fn live(&self) -> Mask {
        self.all() & !(self.nulls | self.unfit)
    }

    pub fn column(&self) -> Column<'_> {
        in_any_width!(&self.values, values => {
            Column::new(&values[..self.len], typmod_of(values, self.scale)).expect("it fits")
        })
    }

    fn operand(&self) -> Operand<'_> {
        self.constant.map_or_else(|| self.column().into(), Operand::from)
    }

    /// Whether so many failures make a wider vector worth its cost.
    fn should_widen(&self, failures: usize) -> bool {
        16 * failures > self.len && self.values.width() < 32
    }
}

/// One vector for each expression of a program.
#[derive(Default)]
pub struct Vectors {
    vectors: Vec<Vector>,
    selection: u64,
}

impl Vectors {
    pub fn reset(&mut self, expressions: usize) -> Result<(), Status> {
        self.vectors.clear();
        resize(&mut self.vectors, expressions, Vector::new)
    }

    /// Until this is called again, `evaluate` must be given the same rows.
    pub fn select_other_rows(&mut self) {
        self.selection += 1;
    }

    pub fn get(&self, index: u16) -> &Vector {
        &self.vectors[usize::from(index)]
    }

    /// The two results of a `CASE` or a `COALESCE`, each with those of the rows that take it. A row
    /// whose condition is unfit takes neither.
    pub fn branches(&self, expression: &Expression, rows: Mask) -> [(u16, Mask); 2] {
        let [a, b, c] = expression.operands;
        let first = self.get(a);
        match expression.kind {
            Kind::Case => {
                [(b, rows & !first.unfit & first.truth), (c, rows & !first.unfit & !first.truth)]
            }
            _ => [(a, rows & (first.unfit | !first.nulls)), (b, rows & !first.unfit & first.nulls)],
        }
    }

    pub fn evaluate(
        &mut self,
        expressions: &[Expression],
        tuples: &Tuples<'_>,
        rows: &[u16],
        index: u16,
    ) -> Result<&Vector, Status> {
        if self.get(index).selection == self.selection {
            return Ok(self.get(index));
        }
        let expression = &expressions[usize::from(index)];
        let first = &expressions[usize::from(expression.operands[0])];
        let reads_column = expression.kind == Kind::IsNull && first.kind == Kind::Column;
        if !reads_column {
            for &operand in expression.operands() {
                self.evaluate(expressions, tuples, rows, operand)?;
            }
        }
        let (earlier, [vector, ..]) = self.vectors.split_at_mut(index.into()) else {
            unreachable!()
        };
        let is_first_use = vector.selection == 0;
        (vector.len, vector.selection) = (rows.len(), self.selection);
        (vector.truth, vector.nulls, vector.unfit, vector.nans) = Default::default();
        (vector.uneven_done, vector.uneven_tried) = Default::default();
        if is_first_use
            && matches!(expression.value_type, Type::Int2 | Type::Int4 | Type::Int8 | Type::Numeric)
        {
            vector.values.widen_to(8)?;
        }
        let operand = |place: usize| &earlier[usize::from(expression.operands[place])];
        let column_of = |leaf: &Expression| &tuples.columns[leaf.parameter as usize];
        let is_text = matches!(first.value_type, Type::Text | Type::PaddedText);
        match expression.kind {
            Kind::Column => vector.read(column_of(expression), rows)?,
            Kind::Constant => vector.repeat(expression, is_first_use)?,
            Kind::Unknown => vector.unfit = vector.all(),
            Kind::Arithmetic => {
                let second = operand(expression.operands().len() - 1);
                vector.compute(expression, operand(0), second)?;
            }
            Kind::Midnight => vector.convert_dates(operand(0)),
            Kind::Compare | Kind::In if is_text => {
                vector.compare_texts(Inputs { expressions, tuples, rows }, index);
            }
            Kind::Compare if first.value_type == Type::Bool => {
                vector.compare_booleans(expression.parameter, operand(0), operand(1));
            }
            Kind::Compare => vector.compare(expression.parameter, operand(0), operand(1)),
            Kind::In => vector.search(&expression.constants, operand(0)),
            Kind::IsNull if reads_column => vector.truth = leaves::nulls_of(column_of(first), rows),
            Kind::IsNull => {
                let Vector { nulls, unfit, nans, .. } = *operand(0);
                (vector.truth, vector.unfit) = (nulls, unfit & !nans);
            }
            Kind::Not => vector.negate(operand(0)),
            Kind::And | Kind::Or => vector.connect(expression.kind, operand(0), operand(1)),
            Kind::Case => {
                vector.unfit = operand(0).unfit;
                vector.choose(expression, operand(0).truth, [operand(1), operand(2)])?;
            }
            Kind::Coalesce => {
                let takes_first = !operand(0).nulls | operand(0).unfit;
                vector.choose(expression, takes_first, [operand(0), operand(1)])?;
            }
        }
        let compares_numbers =
            expression.kind == Kind::Compare && !is_text && first.value_type != Type::Bool;
        if compares_numbers && !vector.unfit.is_empty() {
            self.compare_uneven(Inputs { expressions, tuples, rows }, index)?;
        }
        Ok(self.get(index))
    }
}
