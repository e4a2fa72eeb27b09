//! Chooses the method that computes a block.

use super::lane::{Lane, Pair, by_width};
use super::methods::Methods;
use super::step::{Division, Formula, LEAST_C_ROWS, Side, Step, Typed};
use super::{compare, nulls, scalar, vector};
use crate::cpu::column::job::{Block, Job, MAX_EXPONENT, Operation, give_up, set_bits};
use crate::cpu::column::values::{Scratch, Slot, Unaligned, Values, ValuesMut};
use crate::cpu::column::{I256, Kernels};
use crate::words::Uint;

impl Kernels {
    /// Writes every row of `out`, and marks as hard the valid rows whose result is not right. A null
    /// row gets any value.
    ///
    /// The columns have the width of the output, except where [`Formula`] says otherwise, and except
    /// that two columns of 64 bits may have a product of 128.
    #[inline]
    pub(crate) fn compute(
        self,
        step: &mut Step,
        block: &mut Block,
        [a, b]: [Side<'_>; 2],
        mut out: ValuesMut<'_>,
    ) {
        let is_done = match (step.formula, a, b) {
            _ if out.width() == 16
                && self.has_c_for(step, block, [a, b])
                && self.compute_in_c(step, block, [a, b], out.again()) =>
            {
                return;
            }
            (Formula::Product, Side::Column(a), Side::Constant(factor)) => {
                by_width!(a.width(), T => by_width!(out.width(), U => {
                    self.multiple::<T, U>(step, block, a.typed(), factor, out.typed())
                }))
            }
            (Formula::Product, Side::Column(a), Side::Column(b)) if a.width() < out.width() => {
                scalar::product::<i64, Pair, 2>(step, block, [a.typed(), b.typed()], out.typed());
                Some(())
            }
            _ => {
                by_width!(out.width(), T => self.in_one_width::<T>(step, block, [a, b], out.again()))
            }
        };
        match is_done {
            Some(()) => block.is_zeroed = false,
            None => give_up(block, &mut out),
        }
    }

    /// `None`, here and below, if the operands are beyond every method.
    #[inline(never)]
    fn in_one_width<T: Methods>(
        self,
        step: &mut Step,
        block: &mut Block,
        sides: [Side<'_>; 2],
        mut out: ValuesMut<'_>,
    ) -> Option<()> {
        let (a, b, tier) = (sides[0].typed::<T>()?, sides[1].typed::<T>()?, self.tier);
        let (limit, rounding) = (step.limit, step.rounding);
        match (step.formula, a, b) {
            (Formula::Sum { zeros, negated }, Typed::Column(a), b) => {
                let out = out.typed();
                if zeros == 0
                    && step.succeeds(0, block, |rows| {
                        T::short_sum(tier, (a, b), negated, limit, &mut out[..rows])
                    })
                    || step.succeeds(1, block, |rows| {
                        T::scaled_sum(tier, (a, b), (zeros, negated), limit, &mut out[..rows])
                    })
                {
                    return Some(());
                }
                T::sum(block, (a, b), (zeros, negated), limit, out)
            }
            (Formula::Product, Typed::Column(a), Typed::Column(b)) => {
                let out = out.typed();
                if !step.succeeds(0, block, |rows| {
                    T::short_product(tier, [a, b], limit, &mut out[..rows])
                }) && (size_of::<T>() != 16
                    || !step.succeeds(1, block, |rows| {
                        scalar::long_product([a, b], limit, &mut out[..rows])
                    }))
                {
                    T::product(step, block, [a, b], out);
                }
                Some(())
            }
            (Formula::Quotient { zeros } | Formula::Remainder { zeros }, Typed::Column(a), b) => {
                let division = Division::new::<T>(zeros, step.formula, limit, rounding);
                let mut has_zero = false;
                if (size_of::<T>() <= 16 || tier.has_wide_vectors())
                    && step.succeeds(0, block, |rows| {
                        vector::short_division(
                            tier,
                            (a, b),
                            &division,
                            &mut has_zero,
                            &mut out.typed()[..rows],
                        )
                    })
                {
                    if let (true, Typed::Column(b)) = (has_zero, b) {
                        block.mark_hard(&compare::equal_to(tier, b, T::default()));
                    }
                    return Some(());
                }
                if step.succeeds(1, block, |rows| match b {
                    Typed::Constant(b) => {
                        size_of::<T>() <= 16
                            && vector::division_by_constant(
                                tier,
                                (a, b),
                                &division,
                                &mut out.typed()[..rows],
                            )
                    }
                    Typed::Column(b) => division.word_limits().is_some_and(|[a_limit, b_limit]| {
                        vector::are_within(tier, &a[..rows], a_limit)
                            && vector::are_within(tier, &b[..rows], b_limit)
                    }),
                }) {
                    if let Typed::Column(b) = b {
                        scalar::word_division(block, [a, b], &division, out.typed());
                    }
                    return Some(());
                }
                if size_of::<T>() == 16
                    && self.c_vector_bytes() >= 32
                    && !division.wants_remainder
                    && 4 * block.null_count < block.rows.len()
                    && self.compute_in_c(step, block, sides, out.again())
                {
                    return Some(());
                }
                if let (32, Typed::Column(b), [..=MAX_EXPONENT, 0]) =
                    (size_of::<T>(), b, division.zeros)
                    && block.rows.len() >= LEAST_C_ROWS
                    && step.succeeds(2, block, |rows| {
                        [a, b].iter().all(|it| vector::are_within(tier, &it[..rows], i64::MAX / 2))
                    })
                {
                    self.in_128_bits(step, block, sides, out);
                    return Some(());
                }
                // With fewer rows, finding the multiplier costs more than it saves.
                if let (16.., Typed::Constant(b)) = (size_of::<T>(), b)
                    && block.rows.len() - block.null_count >= 16
                    && step.succeeds(2, block, |rows| {
                        let out = &mut out.typed()[..rows];
                        scalar::long_division_by_constant((a, b), &division, out)
                    })
                {
                    return Some(());
                }
                T::division(block, (a, b), &division, out.typed())
            }
            (Formula::Quotient { .. } | Formula::Remainder { .. }, Typed::Constant(a), _) => {
                self.with_repeated(step, block, (a, sides[1]), out)
            }
            _ => None,
        }
    }

    /// Divides short values of 256-bit columns by the faster methods for 128 bits.
    #[inline(never)]
    fn in_128_bits(
        self,
        step: &Step,
        block: &mut Block,
        [a, b]: [Side<'_>; 2],
        out: ValuesMut<'_>,
    ) {
        let limit = step.limit.min(I256::greatest(16));
        let copy = || Step::new(Formula::Product, I256::greatest(16), step.rounding);
        let one = Side::Constant(1.into());
        let new = Scratch::<i128>::new;
        let (mut left, mut right, mut results) = (new(), new(), new());
        let a = self.compute_into(&mut copy(), block, [a, one], (&mut left, 16));
        let b = self.compute_into(&mut copy(), block, [b, one], (&mut right, 16));
        let division = &mut Step::new(step.formula, limit, step.rounding);
        let results =
            self.compute_into(division, block, [a, b].map(Side::Column), (&mut results, 16));
        self.compute(&mut copy(), block, [Side::Column(results), one], out);
    }

    /// Makes a column of a constant dividend. That costs little beside the divisions.
    #[inline(never)]
    fn with_repeated<T: Methods>(
        self,
        step: &mut Step,
        block: &mut Block,
        (a, b): (T, Side<'_>),
        out: ValuesMut<'_>,
    ) -> Option<()> {
        let mut scratch = Scratch::<T>::new();
        let a = Side::Column(scratch.repeat(a, block.rows.len()));
        self.in_one_width::<T>(step, block, [a, b], out)
    }

    #[inline(never)]
    fn multiple<T: Lane, U: Lane>(
        self,
        step: &mut Step,
        block: &mut Block,
        values: &[Unaligned<T>],
        factor: I256,
        out: &mut [Slot<U>],
    ) -> Option<()> {
        let limit = step.limit;
        if size_of::<T>() <= 16
            && size_of::<U>() <= 16
            && let Some(factor) = i64::checked_from(factor)
            && step.succeeds(0, block, |rows| {
                vector::multiple(self.tier, values, factor, limit, &mut out[..rows])
            })
        {
            return Some(());
        }
        if size_of::<T>() <= 16
            && size_of::<U>() == 16
            && let Some(factor) = factor.to_i128()
            && (step.succeeds(1, block, |rows| {
                scalar::word_multiple(values, factor, limit, &mut out[..rows])
            }) || step.succeeds(2, block, |rows| {
                scalar::long_multiple(values, factor, limit, &mut out[..rows])
            }))
        {
            return Some(());
        }
        match size_of::<U>() {
            32 => scalar::multiple::<T, U, 4>(block, values, factor.words(), limit.words(), out),
            _ => scalar::multiple::<T, U, 2>(
                block,
                values,
                Pair::checked_from(factor)?.words(),
                limit.words(),
                out,
            ),
        }
        Some(())
    }

    /// Whether a C kernel is the first choice, if there is one for the step.
    #[inline(always)]
    fn has_c_for(self, step: &Step, block: &Block, [a, b]: [Side<'_>; 2]) -> bool {
        let is_rounding = matches!(step.formula, Formula::Quotient { zeros: 0 });
        let is_faster = match step.formula {
            _ if cfg!(pagesum_unoptimized) => self.prefers_c(),
            Formula::Sum { .. } => self.c_vector_bytes() > 0,
            Formula::Product => self.c_vector_bytes() >= 32,
            Formula::Quotient { .. } => {
                self.c_vector_bytes() >= if b.width() == 0 { 16 } else { 32 }
                    && 4 * block.null_count < block.rows.len()
            }
            Formula::Remainder { .. } => false,
        };
        is_faster
            && block.rows.len() >= LEAST_C_ROWS
            && a.width() == 16
            && (b.width() == 16 || is_rounding && b.width() == 0)
    }

    /// For a width of 16. Returns false if no C kernel does this step.
    fn compute_in_c(
        self,
        step: &Step,
        block: &mut Block,
        sides: [Side<'_>; 2],
        mut out: ValuesMut<'_>,
    ) -> bool {
        let (operation, inputs) = match (step.formula, sides) {
            (Formula::Sum { zeros: 0, negated }, [Side::Column(a), Side::Column(b)]) => {
                match negated {
                    [false, false] => (Operation::Add, [a, b, b]),
                    [false, true] => (Operation::Subtract, [a, b, b]),
                    [true, _] => (Operation::Subtract, [b, a, b]),
                }
            }
            (Formula::Product, [Side::Column(a), Side::Column(b)]) => {
                (Operation::Multiply, [a, b, b])
            }
            (Formula::Quotient { zeros }, [Side::Column(a), Side::Column(b)]) => {
                let Some(factor) = Values::power_of_ten(zeros) else { return false };
                (Operation::Divide, [a, factor, b])
            }
            (Formula::Remainder { zeros }, [Side::Column(a), Side::Column(b)]) => {
                let Some(factor) = Values::power_of_ten(zeros) else { return false };
                (Operation::Remainder, [a, factor, b])
            }
            (Formula::Quotient { zeros: 0 }, [Side::Column(a), Side::Constant(divisor)]) => {
                let exponent = Uint::<2>::from_u128(divisor.low).digit_count().saturating_sub(1);
                if !(1..=MAX_EXPONENT).contains(&exponent) || divisor != 10_i64.pow(exponent).into()
                {
                    return false;
                }
                (Operation::Round(exponent), [a; 3])
            }
            _ => return false,
        };
        let (limit, rounding) = (step.limit.low, step.rounding);
        self.run(&mut Job {
            out: out.again(),
            limit,
            rounding,
            ..Job::new(operation, block, &inputs)
        });
        if block.has_hard_row() {
            // The kernel need not have written these.
            set_bits(&block.hard).for_each(|row| out.set(row, I256::default()));
        }
        true
    }

    /// Gives the null rows of an output their zero, unless the last kernel has done that.
    #[inline]
    pub(crate) fn zero_nulls(self, block: &Block, mut out: ValuesMut<'_>) {
        if block.null_count > 0 && !block.is_zeroed {
            by_width!(out.width(), T => nulls::zero_nulls::<T>(self.tier, block, out.typed()));
        }
    }

    /// Writes the nearest floats to `values / 10^scale`, with zeros for the nulls. `failed` says
    /// that the methods for short values have failed on an earlier block.
    pub(crate) fn to_f64(
        self,
        (scale, failed): (i32, &mut bool),
        block: &mut Block,
        values: Values<'_>,
        floats: &mut [f64],
    ) {
        let mut out = ValuesMut::new(floats);
        // The C kernel zeroes the nulls while it waits for its divisions.
        let c_is_faster = self.prefers_c() || self.scans_in_c() && block.null_count > 0;
        if c_is_faster
            && !*failed
            && values.width() == 16
            && (0..=MAX_EXPONENT as i32).contains(&scale)
        {
            let job = Job::new(Operation::ToF64(scale as u32), block, &[values]);
            return self.run(&mut Job { out, ..job });
        }
        by_width!(values.width(), T => {
            *failed = *failed || !vector::to_f64::<T>(self.tier, values.typed(), scale, out.typed());
            if *failed {
                T::to_f64(block, values.typed(), scale, out.typed());
            }
        });
        block.is_zeroed = false;
        self.zero_nulls(block, out);
    }
}
