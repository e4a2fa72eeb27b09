//! The five operators. Arrow itself, asked about no rows, says what type a result has.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow_arith::numeric as arrow;
use arrow_array::cast::AsArray;
use arrow_array::types::DecimalType;
use arrow_array::{Array, ArrayRef, Datum, PrimitiveArray};
use arrow_buffer::NullBuffer;
use arrow_schema::{ArrowError, DataType};
use pagesum::column::{Coefficient, Constant, Operand, Output};
use pagesum::numeric::{Rounding, Typmod};

use crate::arrays::{Filled, Nulls, Scaled, for_decimal, typmod_of, values_of, with_nulls};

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
    #[inline]
    fn apply(self, lhs: &dyn Datum, rhs: &dyn Datum) -> Result<ArrayRef, ArrowError> {
        let (a, b) = (lhs.get(), rhs.get());
        let rows = if a.1 { b.0.len() } else { a.0.len() };
        let ours = match rows >= self.least_rows() && !(a.1 && b.1) {
            true => for_decimal!(a.0.data_type(), compute(self, rows, [a, b]), None),
            false => None,
        };
        ours.map_or_else(|| self.by_arrow(lhs, rhs), Ok)
    }

    /// Arrow is faster on shorter arrays. The operators are exact integer arithmetic, and the result
    /// type is always Arrow's, so the result does not depend on which of the two computes it.
    fn least_rows(self) -> usize {
        match self {
            Self::Add | Self::Sub | Self::Mul => 192,
            Self::Div | Self::Rem => 64,
        }
    }

    /// The precision and scale that Arrow gives the result. `None` if it refuses these types.
    fn result_type<T: Scaled>(
        self,
        a: &PrimitiveArray<T>,
        b: &PrimitiveArray<T>,
    ) -> Option<(u8, i8)> {
        /// Recent answers. The upper six bytes of an entry are the question.
        static KNOWN: [AtomicU64; 64] = [const { AtomicU64::new(0) }; _];
        let bytes_of = |typmod: Typmod| {
            u64::from(typmod.precision() as u8) << 8 | u64::from(typmod.scale() as u8)
        };
        let types = bytes_of(typmod_of(a.data_type())?) << 16 | bytes_of(typmod_of(b.data_type())?);
        let question = (size_of::<T::Native>() as u64) << 40 | (self as u64) << 32 | types;
        let place = &KNOWN[(question.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 58) as usize];
        let mut entry = place.load(Relaxed);
        if entry >> 16 != question {
            let no_rows = self.by_arrow(&a.slice(0, 0), &b.slice(0, 0)).ok()?;
            entry = question << 16 | bytes_of(typmod_of(no_rows.data_type())?);
            place.store(entry, Relaxed);
        }
        Some(((entry >> 8) as u8, entry as i8))
    }

    fn run(
        self,
        output: Output<'_>,
        [a, b]: [Operand<'_>; 2],
    ) -> Result<usize, pagesum::column::Error> {
        let output = output.checked_in_width().rounding(Rounding::TowardZero);
        match self {
            Self::Add => output.add(a, b),
            Self::Sub => output.sub(a, b),
            Self::Mul => output.mul(a, b),
            Self::Div => output.div(a, b),
            Self::Rem => output.rem(a, b),
        }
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

/// Each side is an array, and whether it is a scalar. Returns `None` where Arrow must decide.
#[inline(never)]
fn compute<T: Scaled + DecimalType>(
    operator: Operator,
    rows: usize,
    [a, b]: [(&dyn Array, bool); 2],
) -> Option<ArrayRef> {
    let [a, b] = [(a.0.as_primitive_opt::<T>()?, a.1), (b.0.as_primitive_opt::<T>()?, b.1)];
    if a.0.len() != b.0.len() && !a.1 && !b.1 {
        return None;
    }
    let (precision, scale) = operator.result_type(a.0, b.0)?;
    let (data_type, widest) = (
        T::TYPE_CONSTRUCTOR(precision, scale),
        Typmod::new(T::Coefficient::MAX_PRECISION, scale.into()).ok()?,
    );
    let nulls = NullBuffer::union(a.0.nulls().filter(|_| !a.1), b.0.nulls().filter(|_| !b.1));
    let fill = |nulls: Option<&NullBuffer>| {
        let operands = [operand(a, nulls)?, operand(b, nulls.filter(|_| a.1))?];
        let kind = if nulls.is_some() { Nulls::OfInputs } else { Nulls::None };
        Filled::<T>::by(rows, widest, kind, |output| operator.run(output, operands)).ok()
    };
    // It is cheapest to compute the null rows too, unless they fail, as a zero divisor would.
    let has_nulls = nulls.as_ref().is_some_and(|nulls| nulls.null_count() > 0);
    let skips_nulls = has_nulls
        && matches!(operator, Operator::Div | Operator::Rem)
        && (!b.1 || size_of::<T::Native>() > 8);
    let filled = match skips_nulls {
        true => fill(nulls.as_ref()),
        false => fill(None).or_else(|| has_nulls.then(|| fill(nulls.as_ref())).flatten()),
    };
    Some(filled?.with_nulls(nulls, data_type))
}

#[inline(always)]
fn operand<'a, T: Scaled>(
    (array, is_scalar): (&'a PrimitiveArray<T>, bool),
    nulls: Option<&'a NullBuffer>,
) -> Option<Operand<'a>> {
    if !is_scalar {
        return Some(with_nulls(values_of(array)?, nulls).into());
    }
    let value = array.values().first().filter(|_| array.null_count() == 0)?;
    Some(Constant::new(T::coefficient(*value), typmod_of(array.data_type())?.scale() as i8).into())
}
