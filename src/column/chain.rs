//! Takes a block through the steps of one operation. A row that is hard for any step stays hard.
//!
//! Most operations are a single step. If the widths differ, or the result needs another scale, the
//! steps before the last write to scratch space, in a working width of at most 128 bits.

use super::{I256, exact};
use crate::cpu::column::{
    BLOCK_ROWS, Block, Formula, Kernels, Plain, Scratch, Side, Step, Values, ValuesMut, give_up,
};
use crate::numeric::Rounding;

/// What to compute: a formula, and then a multiplication by `10^zeros`.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    /// `None` leaves the first operand as it is.
    pub formula: Option<Formula>,
    pub zeros: i32,
    /// The greatest magnitude of a result.
    pub limit: I256,
    pub rounding: Rounding,
}

impl Plan {
    /// The one step that does it all, and the constant that replaces the second operand. The widths
    /// are those of the operands, with 0 for a constant, and that of the output.
    #[inline(always)]
    pub fn single_step(self, [a, b, out]: [usize; 3]) -> Option<(Step, Option<I256>)> {
        let step = |formula| Step::new(formula, self.limit, self.rounding);
        let Some(formula) = self.formula else {
            let formula =
                if self.zeros < 0 { Formula::Quotient { zeros: 0 } } else { Formula::Product };
            let power = exact::power_of_ten(self.zeros.unsigned_abs())?;
            return (self.zeros >= 0 || a == out).then(|| (step(formula), Some(power)));
        };
        let has_widths = (a == out || a == 0) && (b == out || b == 0)
            || formula == Formula::Product && (b == 0 || [a, b, out] == [8, 8, 16]);
        (self.zeros == 0 && has_widths).then(|| (step(formula), None))
    }
}

/// Multiplies columns by a power of ten, into scratch space of some width.
pub(super) struct Conversion {
    step: Step,
    zeros: u32,
    width: usize,
}

impl Conversion {
    pub fn new(zeros: u32, width: usize) -> Self {
        Self {
            step: Step::new(Formula::Product, I256::greatest(width), Rounding::Exact),
            zeros,
            width,
        }
    }

    /// The zeros must be at most 76.
    pub fn apply<'a, T: Plain>(
        &mut self,
        kernels: Kernels,
        block: &mut Block,
        values: Values<'a>,
        scratch: &'a mut Scratch<T>,
    ) -> Values<'a> {
        if self.zeros == 0 && values.width() == self.width {
            return values;
        }
        let factor = Side::Constant(exact::power_of_ten(self.zeros).expect("the zeros are few"));
        kernels.compute_into(
            &mut self.step,
            block,
            [Side::Column(values), factor],
            (scratch, self.width),
        )
    }
}

/// The steps of a plan that has no single step.
pub(super) struct Chain {
    plan: Plan,
    width: usize,
    conversions: [Conversion; 2],
    formula: Option<Step>,
    /// Divides by a power of ten.
    rounding: Option<Step>,
    /// Multiplies by a power of ten, which may be 1, and changes to the output's width.
    last: Option<Step>,
    pace: Pace,
}

impl Chain {
    /// The widths are as for [`Plan::single_step`].
    #[inline(never)]
    pub fn new(plan: Plan, [a, b, out]: [usize; 3]) -> Self {
        let width = if plan.formula.is_some() { a.max(b).max(8) } else { a };
        Self::in_width(plan, width.max(out).min(16), out)
    }

    fn in_width(plan: Plan, width: usize, out: usize) -> Self {
        let (rounds, has_last) = (plan.zeros < 0, plan.zeros > 0 || width != out);
        let step = |formula, is_last| {
            Step::new(
                formula,
                if is_last { plan.limit } else { I256::greatest(width) },
                plan.rounding,
            )
        };
        Self {
            plan,
            width,
            conversions: [0, 1].map(|_| Conversion::new(0, width)),
            formula: plan.formula.map(|formula| step(formula, !rounds && !has_last)),
            rounding: rounds.then(|| step(Formula::Quotient { zeros: 0 }, !has_last)),
            last: has_last.then(|| step(Formula::Product, true)),
            pace: Pace::default(),
        }
    }

    #[inline(never)]
    pub fn run(
        &mut self,
        kernels: Kernels,
        block: &mut Block,
        sides: [Side<'_>; 2],
        mut out: ValuesMut<'_>,
    ) {
        let power = exact::power_of_ten(self.plan.zeros.unsigned_abs());
        let Some(power) = power.filter(|_| self.pace.is_worth_trying(block)) else {
            return give_up(block, &mut out);
        };
        self.run_steps(kernels, block, (sides, power), out.again());
        if self.width < 16 && 8 * block.hard_count() > block.rows.len() {
            (*self, block.hard) = (Self::in_width(self.plan, 16, out.width()), [0; _]);
            self.run_steps(kernels, block, (sides, power), out);
        }
        self.pace.observe(block);
    }

    fn run_steps(
        &mut self,
        kernels: Kernels,
        block: &mut Block,
        (sides, power): ([Side<'_>; 2], I256),
        out: ValuesMut<'_>,
    ) {
        let new = Scratch::<i128>::new;
        let (mut left, mut right, mut results) = (new(), new(), new());
        let ([mut a, mut b], width) = (sides, self.width);
        let widths = [a.width(), b.width(), width];
        if (Plan { zeros: 0, ..self.plan }).single_step(widths).is_none() || self.formula.is_none()
        {
            let sides = [(&mut a, &mut left), (&mut b, &mut right)];
            for ((side, scratch), conversion) in sides.into_iter().zip(&mut self.conversions) {
                if let Side::Column(values) = side {
                    *values = conversion.apply(kernels, block, *values, scratch);
                }
            }
        }
        let mut values = a;
        if let Some(step) = &mut self.formula {
            if self.rounding.is_none() && self.last.is_none() {
                return kernels.compute(step, block, [a, b], out);
            }
            values = Side::Column(kernels.compute_into(step, block, [a, b], (&mut results, width)));
        }
        let (mut rounded, mut factor) = (new(), power);
        if let Some(step) = &mut self.rounding {
            let sides = [values, Side::Constant(power)];
            if self.last.is_none() {
                return kernels.compute(step, block, sides, out);
            }
            (values, factor) = (
                Side::Column(kernels.compute_into(step, block, sides, (&mut rounded, width))),
                1.into(),
            );
        }
        let step = self.last.as_mut().expect("a chain has a step");
        kernels.compute(step, block, [values, Side::Constant(factor)], out);
    }
}

/// Skips a kernel while it finds most rows hard, and tries it again on every eighth block.
#[derive(Default)]
pub(super) struct Pace {
    is_mostly_hard: bool,
}

impl Pace {
    #[inline(always)]
    pub fn is_worth_trying(&self, block: &Block) -> bool {
        !self.is_mostly_hard || block.rows.start.is_multiple_of(8 * BLOCK_ROWS)
    }

    #[inline(always)]
    pub fn observe(&mut self, block: &Block) {
        self.is_mostly_hard = block.has_hard_row()
            && 4 * block.hard_count() > 3 * (block.rows.len() - block.null_count);
    }
}
