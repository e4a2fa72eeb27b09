//! The five operators. Arrow itself, asked about no rows, says what type a result has.

use arrow_arith::numeric as arrow;
use arrow_array::cast::AsArray;
use arrow_array::types::DecimalType;
use arrow_array::{Array, ArrayRef, ArrowNativeTypeOp, Datum};
use arrow_schema::{ArrowError, DataType};
use pagesum::column::{Coefficient, Constant, Operand};
use pagesum::numeric::{Rounding, Typmod};

use crate::arrays::{Filled, Nulls, Scaled, column_of, for_decimal, typmod_of};

/// Arrow is faster on shorter arrays. The operators are exact integer arithmetic, and the result
/// type is always Arrow's, so the result does not depend on which of the two computes it.
const LEAST_ROWS: usize = 64;

/// `lhs + rhs`, as [`arrow_arith::numeric::add`].
pub fn add(lhs: &dyn Datum, rhs: &dyn Datum) -> Result<ArrayRef, ArrowError> {
    Operator::Add.apply(lhs, rhs)
}

/// `lhs - rhs`, as [`arrow_arith::numeric::sub`].
pub fn sub(lhs: &dyn Datum, rhs: &dyn Datum) -> Result<ArrayRef, ArrowError> {
    Operator::Sub.apply(lhs, rhs)
}

/// `lhs * rhs`, as [`arrow_arith::numeric::mul`].
pub fn mul(lhs: &dyn Datum, rhs: &dyn Datum) -> Result<ArrayRef, ArrowError> {
    Operator::Mul.apply(lhs, rhs)
}

/// `lhs / rhs`, as [`arrow_arith::numeric::div`]: cut off four places beyond the scale of `lhs`.
pub fn div(lhs: &dyn Datum, rhs: &dyn Datum) -> Result<ArrayRef, ArrowError> {
    Operator::Div.apply(lhs, rhs)
}

/// `lhs % rhs`, as [`arrow_arith::numeric::rem`].
pub fn rem(lhs: &dyn Datum, rhs: &dyn Datum) -> Result<ArrayRef, ArrowError> {
    Operator::Rem.apply(lhs, rhs)
}

#[derive(Clone, Copy, PartialEq)]
enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
}

impl Operator {
    fn apply(self, lhs: &dyn Datum, rhs: &dyn Datum) -> Result<ArrayRef, ArrowError> {
        let sides = [lhs, rhs].map(Datum::get).map(|(array, scalar)| Side { array, scalar });
        let ours = for_decimal!(sides[0].array.data_type(), compute(self, sides), None);
        ours.map_or_else(|| self.by_arrow(lhs, rhs), Ok)
    }

    fn by_arrow(self, lhs: &dyn Datum, rhs: &dyn Datum) -> Result<ArrayRef, ArrowError> {
        match self {
            Self::Add => arrow::add(lhs, rhs),
            Self::Sub => arrow::sub(lhs, rhs),
            Self::Mul => arrow::mul(lhs, rhs),
            Self::Div => arrow::div(lhs, rhs),
            Self::Rem => arrow::rem(lhs, rhs),
        }
    }
}

#[derive(Clone, Copy)]
struct Side<'a> {
    array: &'a dyn Array,
    scalar: bool,
}

impl<'a> Side<'a> {
    fn operand(self) -> Option<Operand<'a>> {
        let column = column_of(self.array)?;
        match self.scalar {
            true => Constant::try_from(&column.get(0)?).ok().map(Operand::from),
            false => Some(column.into()),
        }
    }

    /// Arrow fails on some quotients and remainders of the least integer, which has no negation.
    fn has_least<T: Scaled>(self) -> bool {
        let values = self.array.as_primitive::<T>().values();
        // A look at the 32-bit parts is vectorized, and nearly always settles it.
        let parts = values.inner().typed_data::<i32>();
        parts.iter().fold(0, |any, &part| any | -i32::from(part == i32::MIN)) != 0
            && values.contains(&T::Native::MIN_TOTAL_ORDER)
    }

    /// Arrow brings an operand to the result's scale first, and fails if that overflows.
    fn raised<T: Scaled + DecimalType>(self, result: Typmod) -> Option<Option<ArrayRef>> {
        let column = column_of(self.array)?;
        if column.scale() == result.scale() {
            return Some(None);
        }
        let nulls = Nulls::of(&[self.array]);
        let raised = Filled::<T>::by(column.len(), result, nulls, |out| {
            out.ignore_precision().rescale(column)
        });
        let data_type = T::TYPE_CONSTRUCTOR(T::MAX_PRECISION, result.scale() as i8);
        Some(Some(raised.ok()?.into_array(&data_type)))
    }
}

/// `None` where Arrow must decide.
fn compute<T: Scaled + DecimalType>(operator: Operator, [a, b]: [Side<'_>; 2]) -> Option<ArrayRef> {
    let rows = if a.scalar { b.array.len() } else { a.array.len() };
    if rows < LEAST_ROWS
        || (a.scalar && b.scalar)
        || !b.array.as_any().is::<arrow_array::PrimitiveArray<T>>()
    {
        return None;
    }
    let no_rows = operator.by_arrow(&a.array.slice(0, 0), &b.array.slice(0, 0)).ok()?;
    let scale = typmod_of(no_rows.data_type())?.scale();
    // Arrow does not hold a result to its precision.
    let widest = Typmod::new(T::Coefficient::MAX_PRECISION, scale).ok()?;

    let raised = match operator {
        Operator::Mul | Operator::Div => [None, None],
        _ => [a.raised::<T>(widest)?, b.raised::<T>(widest)?],
    };
    let [a, b] = [(a, &raised[0]), (b, &raised[1])]
        .map(|(side, raised)| Side { array: raised.as_deref().unwrap_or(side.array), ..side });
    let left_to_arrow = match operator {
        Operator::Div => {
            // Arrow may then append zeros to the divisor, and fail if that overflows.
            let zeros = scale - column_of(a.array)?.scale() + column_of(b.array)?.scale();
            !(0..=widest.precision()).contains(&zeros) || a.has_least::<T>() || b.has_least::<T>()
        }
        Operator::Rem => a.has_least::<T>(),
        _ => false,
    };
    if left_to_arrow {
        return None;
    }

    let (nulls, a, b) = (Nulls::of(&[a.array, b.array]), a.operand()?, b.operand()?);
    let result = Filled::<T>::by(rows, widest, nulls, |out| match operator {
        Operator::Add => out.ignore_precision().add(a, b),
        Operator::Sub => out.ignore_precision().sub(a, b),
        Operator::Rem => out.ignore_precision().rem(a, b),
        // With the precision as the limit, a result that is the least integer goes to Arrow.
        Operator::Mul => out.mul(a, b),
        Operator::Div => out.rounding(Rounding::TowardZero).div(a, b),
    });
    Some(result.ok()?.into_array(no_rows.data_type()))
}
