//! The operators and rescaling. Each has a plan for the blocks, and a way to compute a hard row.

use super::chain::{Chain, Plan};
use super::operand::Term;
use super::{Column, Error, I256, Operand, Output, exact};
use crate::cpu::column::{Formula, Side, give_up};
use crate::numeric::{self, Rounding};

type Coefficient = Result<I256, numeric::Error>;

impl Output<'_> {
    /// The same values at the output's scale and width. From or to integers, this is the cast.
    ///
    /// # Errors
    ///
    /// Those of [every operation](Self#errors).
    pub fn rescale(mut self, column: Column<'_>) -> Result<usize, Error> {
        let (zeros, rounding) = (self.scale - column.scale, self.rounding);
        let terms = [Term::of(&column, self.len())?, Term::ZERO];
        self.evaluate(terms, (None, zeros), |[value, _]| exact::rescale(value, zeros, rounding))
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
        { self }.sum(&a.into(), &b.into(), false)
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
        { self }.sum(&a.into(), &b.into(), true)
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
        { self }.product(&a.into(), &b.into())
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
        { self }.quotient(&a.into(), &b.into())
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
        { self }.remainder(&a.into(), &b.into())
    }

    fn sum(&mut self, a: &Operand<'_>, b: &Operand<'_>, subtract: bool) -> Result<usize, Error> {
        let ([mut a, mut b], mut negated) = (self.aligned_terms(a, b)?, [false, subtract]);
        // The first term is the column that needs the zeros.
        if a.scale > b.scale || a.is_constant() {
            (a, b, negated) = (b, a, [subtract, false]);
        }
        let scales @ [alignment, zeros] = [b.scale - a.scale, self.scale - a.scale.max(b.scale)];
        // If a constant was too long to take the column's scale, the zeros are beyond every loop.
        let formula = Formula::Sum { zeros: alignment as u32, negated };
        let (rounding, bound, b_is_constant) =
            (self.rounding, self.operand_bound(), b.is_constant());
        self.evaluate([a, b], (Some(formula), zeros), |[a, b]| {
            check_operand(a, alignment, bound.filter(|_| alignment > 0))?;
            check_operand(b, -alignment, bound.filter(|it| b_is_constant && b != it.complement()))?;
            exact::sum([a, b], negated, scales, rounding)
        })
    }

    fn product(&mut self, a: &Operand<'_>, b: &Operand<'_>) -> Result<usize, Error> {
        let [a, b] = [a.term(self.len())?, b.term(self.len())?];
        let [a, b] = if a.is_constant() { [b, a] } else { [a, b] };
        let b = b.raised_to(self.scale - a.scale);
        let (zeros, rounding) = (self.scale - a.scale - b.scale, self.rounding);
        self.evaluate(
            [a, b],
            (Some(Formula::Product), zeros),
            #[inline(always)]
            |operands| exact::product(operands, zeros, rounding),
        )
    }

    fn quotient(&mut self, a: &Operand<'_>, b: &Operand<'_>) -> Result<usize, Error> {
        let [a, b] = [a.term(self.len())?, b.term(self.len())?];
        let (zeros, rounding, bound) =
            (self.scale - a.scale + b.scale, self.rounding, self.operand_bound());
        self.evaluate(
            [a, b],
            (Some(Formula::Quotient { zeros }), 0),
            #[inline(always)]
            |[a, b]| {
                let quotient = exact::quotient([a, b], zeros, rounding)?;
                check_operand(a, 0, bound).and(check_operand(b, -zeros, bound)).map(|()| quotient)
            },
        )
    }

    fn remainder(&mut self, a: &Operand<'_>, b: &Operand<'_>) -> Result<usize, Error> {
        let [a, b] = self.aligned_terms(a, b)?;
        let scales @ [alignment, zeros] = [b.scale - a.scale, self.scale - a.scale.max(b.scale)];
        let (rounding, bound) = (self.rounding, self.operand_bound());
        self.evaluate([a, b], (Some(Formula::Remainder { zeros: alignment }), zeros), |[a, b]| {
            let remainder = exact::remainder([a, b], scales, rounding)?;
            check_operand(a, alignment, bound)
                .and(check_operand(b, -alignment, bound))
                .map(|()| remainder)
        })
    }

    /// Brings a constant to the column's scale or the output's, which saves a step for each row.
    #[inline(always)]
    fn aligned_terms<'t>(
        &self,
        a: &'t Operand<'_>,
        b: &'t Operand<'_>,
    ) -> Result<[Term<'t>; 2], Error> {
        let [a, b] = [a.term(self.len())?, b.term(self.len())?];
        let scale = self.scale.max(a.scale).max(b.scale);
        Ok([a.raised_to(scale), b.raised_to(scale)])
    }

    #[inline(always)]
    fn evaluate(
        &mut self,
        [a, b]: [Term<'_>; 2],
        (formula, zeros): (Option<Formula>, i32),
        hard: impl Fn([I256; 2]) -> Coefficient,
    ) -> Result<usize, Error> {
        let plan = Plan { formula, zeros, limit: self.greatest(), rounding: self.rounding };
        let widths = [a.side.width(), b.side.width(), self.width()];
        let (mut single, mut chain) = (plan.single_step(widths), None);
        // A chain may compute in a wider type, in which it would miss an operand's overflow.
        let has_chain = self.operand_bound().is_none() || formula.is_none();
        self.fill(
            &[a.validity, b.validity],
            #[inline(always)]
            |kernels, block, mut out| {
                let sides = [a.side.slice(&block.rows), b.side.slice(&block.rows)];
                match &mut single {
                    Some((step, constant)) => kernels.compute(
                        step,
                        block,
                        [sides[0], constant.map_or(sides[1], Side::Constant)],
                        out,
                    ),
                    None if has_chain => chain
                        .get_or_insert_with(|| Chain::new(plan, widths))
                        .run(kernels, block, sides, out),
                    None => give_up(block, &mut out),
                }
            },
            #[inline(always)]
            |row| Ok(hard([a.side.get(row), b.side.get(row)])),
        )
    }
}

/// Fails if `value * 10^zeros` is beyond the bound, if there is one. Negative zeros count as none.
#[inline(always)]
fn check_operand(value: I256, zeros: i32, bound: Option<I256>) -> Result<(), numeric::Error> {
    let Some(bound) = bound else { return Ok(()) };
    let raised = exact::rescale(value, zeros.max(0), Rounding::Exact)?;
    if raised.is_within(bound.negated(), bound) { Ok(()) } else { Err(numeric::Error::Overflow) }
}
