//! The operators and rescaling: for each, a chain of kernels, and the way for a hard row.

use super::exact::Alignment;
use super::operand::align;
use super::stages::{self, Stages};
use super::{Column, Error, I256, Operand, Output, exact, long};
use crate::cpu::column::{MAX_EXPONENT, Operation, Values, ValuesMut};
use crate::numeric;

impl Output<'_> {
    /// The same values at the output's scale and width. From or to integers, this is the cast.
    ///
    /// # Errors
    ///
    /// Those of [every operation](Self#errors).
    pub fn rescale(self, column: Column<'_>) -> Result<usize, Error> {
        Error::check_length(self.len(), column.len())?;
        let (values, zeros, rounding) = (column.values, self.scale - column.scale, self.rounding);
        let factor =
            exact::rescale(1.into(), zeros, numeric::Rounding::Exact).ok().filter(|_| zeros > 0);
        let (factor, greatest) = (factor.map(|factor| [factor; _]), self.range().1);
        self.fill(
            &[column.validity.bitmaps()],
            |stages, mut out| {
                let values = stages.part(values);
                stages.rescale(values, zeros, out.again());
                if let Some(factor) = &factor {
                    let operands = [values, Values::repeating(factor)];
                    long::retry_products(stages.block, operands, (out, greatest));
                } else if zeros < 0 {
                    let how = (zeros.unsigned_abs(), rounding);
                    long::retry_rounding(stages.block, values, (out, greatest), how);
                }
            },
            |row| Ok(exact::rescale(values.get(row), zeros, rounding)),
        )
    }

    /// `a + b`.
    ///
    /// # Errors
    ///
    /// Those of [every operation](Self#errors).
    pub fn add<'b>(
        self,
        a: impl Into<Operand<'b>>,
        b: impl Into<Operand<'b>>,
    ) -> Result<usize, Error> {
        self.sum(a.into(), b.into(), false)
    }

    /// `a - b`.
    ///
    /// # Errors
    ///
    /// Those of [every operation](Self#errors).
    pub fn sub<'b>(
        self,
        a: impl Into<Operand<'b>>,
        b: impl Into<Operand<'b>>,
    ) -> Result<usize, Error> {
        self.sum(a.into(), b.into(), true)
    }

    /// `a * b`.
    ///
    /// # Errors
    ///
    /// Those of [every operation](Self#errors).
    pub fn mul<'b>(
        self,
        a: impl Into<Operand<'b>>,
        b: impl Into<Operand<'b>>,
    ) -> Result<usize, Error> {
        self.product(a.into(), b.into())
    }

    /// `a / b`. The true quotient is rounded, and not the one that SQL's `/` has rounded already.
    ///
    /// # Errors
    ///
    /// Those of [every operation](Self#errors), and [`Error::Row`] with
    /// [`DivisionByZero`](numeric::Error::DivisionByZero).
    pub fn div<'b>(
        self,
        a: impl Into<Operand<'b>>,
        b: impl Into<Operand<'b>>,
    ) -> Result<usize, Error> {
        self.quotient(a.into(), b.into())
    }

    /// `a % b`, which has the sign of `a`.
    ///
    /// # Errors
    ///
    /// As [`div`](Self::div).
    pub fn rem<'b>(
        self,
        a: impl Into<Operand<'b>>,
        b: impl Into<Operand<'b>>,
    ) -> Result<usize, Error> {
        self.remainder(a.into(), b.into())
    }

    fn sum(self, a: Operand<'_>, b: Operand<'_>, subtract: bool) -> Result<usize, Error> {
        let (a, b, alignment) = align(a, b);
        let (zeros, rounding) = (self.scale - a.scale().max(b.scale()), self.rounding);
        let operation = if subtract { Operation::Subtract } else { Operation::Add };
        let (mut aligned, mut sums, greatest) = (None, None, self.range().1);
        let is_long = alignment == Alignment(0) && zeros == 0 && greatest.high > 0;
        self.combine(
            [a, b],
            |stages, operands, out| {
                if is_long && long::takes(operands, &out) {
                    return match subtract {
                        true => {
                            long::map(stages.block, operands, (out, greatest), I256::checked_sub)
                        }
                        false => {
                            long::map(stages.block, operands, (out, greatest), I256::checked_add)
                        }
                    };
                }
                let operands = stages.aligned(operands, alignment, &mut aligned);
                stages.finish_rescaled((operation, &operands), zeros, &mut sums, out);
            },
            #[inline(always)]
            |a, b| exact::sum([a, b], subtract, alignment, zeros, rounding),
        )
    }

    fn product(self, a: Operand<'_>, b: Operand<'_>) -> Result<usize, Error> {
        let a = a.raised_to(self.scale - b.scale());
        let b = b.raised_to(self.scale - a.scale());
        let (zeros, rounding) = (self.scale - a.scale() - b.scale(), self.rounding);
        let (mut products, greatest) = (None, self.range().1);
        self.combine(
            [a, b],
            |stages, [a, b], mut out| match stages::power_of_ten(-zeros) {
                Some(unit) if zeros < 0 => stages.finish(Operation::Divide, &[a, b, unit], out),
                _ => {
                    let product = (Operation::Multiply, &[a, b][..]);
                    stages.finish_rescaled(product, zeros, &mut products, out.again());
                    if zeros == 0 {
                        long::retry_products(stages.block, [a, b], (out, greatest));
                    }
                }
            },
            #[inline(always)]
            |a, b| exact::product([a, b], zeros, rounding),
        )
    }

    fn quotient(self, a: Operand<'_>, b: Operand<'_>) -> Result<usize, Error> {
        let b = b.raised_to(a.scale() - self.scale);
        let (zeros, rounding) = (self.scale - a.scale() + b.scale(), self.rounding);
        // The kernel multiplies the dividend by as much as it can, and a pass before does the rest.
        let own_zeros = zeros.clamp(0, MAX_EXPONENT as i32);
        let factor = stages::power_of_ten(own_zeros).expect("it is clamped");
        let mut aligned = None;
        self.combine(
            [a, b],
            |stages, operands, out| {
                let alignment = Alignment(zeros - own_zeros);
                let [a, b] = stages.aligned(operands, alignment, &mut aligned);
                stages.finish(Operation::Divide, &[a, factor, b], out);
            },
            #[inline(always)]
            |a, b| exact::quotient([a, b], Alignment(zeros), rounding),
        )
    }

    fn remainder(self, a: Operand<'_>, b: Operand<'_>) -> Result<usize, Error> {
        let (a, b, alignment) = align(a, b);
        let (zeros, rounding) = (self.scale - a.scale().max(b.scale()), self.rounding);
        let (mut aligned, mut remainders) = (None, None);
        self.combine(
            [a, b],
            |stages, operands, out| {
                let [a, b] = stages.aligned(operands, alignment, &mut aligned);
                let remainder = (Operation::Remainder, &[a, Values::ONES, b][..]);
                stages.finish_rescaled(remainder, zeros, &mut remainders, out);
            },
            #[inline(always)]
            |a, b| exact::remainder([a, b], alignment, zeros, rounding),
        )
    }

    #[inline(always)]
    fn combine(
        self,
        [a, b]: [Operand<'_>; 2],
        mut easy: impl FnMut(&mut Stages<'_>, [Values<'_>; 2], ValuesMut<'_>),
        hard: impl Fn(I256, I256) -> Result<I256, numeric::Error>,
    ) -> Result<usize, Error> {
        let validities = [a.validity(self.len())?, b.validity(self.len())?];
        let (mut left, mut right) = (None, None);
        let (a, b) = (a.values(&mut left), b.values(&mut right));
        self.fill(
            &validities,
            |stages, out| {
                let operands = [stages.part(a), stages.part(b)];
                easy(stages, operands, out);
            },
            #[inline(always)]
            |row| Ok(hard(a.get(row), b.get(row))),
        )
    }
}
