//! Vectors of numbers that are computed from others.

use pagesum::column::{Coefficient, Output};
use pagesum::numeric::{Rounding, Typmod};

use super::{Values, Vector, in_any_width, typmod_of};
use crate::batch::expression::{Expression, is_in_range, midnight};
use crate::batch::mask::Mask;
use crate::batch::tuples::Type;
use crate::boundary::Status;
use crate::program::Operation;

/// The scale that the server gives the result. `None` if it depends on the values, or if a column
/// cannot have it.
fn result_scale(expression: &Expression, a: i32, b: i32) -> Option<i32> {
    let scale = match expression.operation {
        Operation::Add | Operation::Subtract | Operation::Modulo => a.max(b),
        Operation::Multiply => a + b,
        Operation::Negate | Operation::Abs => a,
        Operation::DivTrunc | Operation::Ceil | Operation::Floor => 0,
        Operation::Round | Operation::Trunc => expression.parameter,
        Operation::ApplyTypmod => Typmod::from_raw(expression.parameter).ok()??.scale(),
        _ => return None,
    };
    (0..=127).contains(&scale).then_some(scale)
}

/// Returns the rows that have a result.
fn run<T: Coefficient>(
    expression: &Expression,
    [a, b]: [&Vector; 2],
    scale: i32,
    values: &mut [T],
) -> Mask {
    let operation = expression.operation;
    let declared = Some(expression.parameter)
        .filter(|_| operation == Operation::ApplyTypmod)
        .and_then(|raw| Typmod::from_raw(raw).ok()?)
        .filter(|typmod| typmod.precision() <= T::MAX_PRECISION);
    let (mut valid, typmod) = (Mask::default(), declared.unwrap_or(typmod_of(values, scale)));
    let mut output = Output::new(values, typmod).expect("it fits").null_on_error(valid.bytes_mut());
    if operation != Operation::ApplyTypmod {
        output = output.ignore_precision();
    }
    match operation {
        Operation::Add => output.add(a.operand(), b.operand()),
        Operation::Subtract => output.sub(a.operand(), b.operand()),
        Operation::Multiply => output.mul(a.operand(), b.operand()),
        Operation::Modulo => output.rem(a.operand(), b.operand()),
        Operation::DivTrunc => output.rounding(Rounding::TowardZero).div(a.operand(), b.operand()),
        Operation::Negate | Operation::Abs => output.sub(0, a.operand()),
        Operation::Ceil => output.rounding(Rounding::Ceiling).rescale(a.column()),
        Operation::Floor => output.rounding(Rounding::Floor).rescale(a.column()),
        Operation::Trunc => output.rounding(Rounding::TowardZero).rescale(a.column()),
        _ => output.rescale(a.column()),
    }
    .expect("the lengths agree");
    valid
}

impl Vector {
    /// An operation with one operand gets it twice.
    pub(super) fn compute(
        &mut self,
        expression: &Expression,
        a: &Self,
        b: &Self,
    ) -> Result<(), Status> {
        (self.nulls, self.unfit) = (a.nulls | b.nulls, a.unfit | b.unfit);
        if expression.value_type == Type::Numeric {
            self.nans = a.nans & (b.nans | b.live()) | b.nans & a.live();
        }
        let live = self.live();
        let Some(scale) = result_scale(expression, a.scale, b.scale).filter(|_| !live.is_empty())
        else {
            self.unfit |= live;
            return Ok(());
        };
        self.scale = scale;
        self.values.widen_to(a.values.width().max(b.values.width()))?;
        let may_need_width = expression.value_type == Type::Numeric
            && !matches!(expression.operation, Operation::Modulo | Operation::DivTrunc);
        let len = self.len;
        loop {
            let failed = live
                & !in_any_width!(&mut self.values, it => run(expression, [a, b], scale, &mut it[..len]));
            if !(may_need_width && self.should_widen(failed.count())) {
                self.unfit |= failed;
                break;
            }
            self.values.widen_to(2 * self.values.width())?;
        }
        if expression.operation == Operation::Abs {
            self.copy_rows(a, a.not_negative());
        }
        if let (Type::Int2 | Type::Int4, Values::Narrow(values)) =
            (expression.value_type, &self.values)
        {
            self.unfit |=
                live & !Mask::from_fn(len, |row| is_in_range(values[row], expression.value_type));
        }
        Ok(())
    }

    /// `from` must not be wider.
    fn copy_rows(&mut self, from: &Self, rows: Mask) {
        fn copy<T: Copy + Into<U>, U>(to: &mut [U], from: &[T], rows: Mask) {
            rows.iter().for_each(|row| to[row] = from[row].into());
        }
        match (&mut self.values, &from.values) {
            (Values::Narrow(to), Values::Narrow(from)) => copy(to, from, rows),
            (Values::Wide(to), Values::Narrow(from)) => copy(to, from, rows),
            (Values::Wide(to), Values::Wide(from)) => copy(to, from, rows),
            (Values::Widest(to), from) => in_any_width!(from, from => copy(to, from, rows)),
            _ => unreachable!("the target has been widened"),
        }
    }

    /// Each row comes from the first branch or from the second. If their scales differ, the rows
    /// of the rarer branch are unfit.
    pub(super) fn choose(
        &mut self,
        expression: &Expression,
        takes_first: Mask,
        [a, b]: [&Self; 2],
    ) -> Result<(), Status> {
        let pick = |first: Mask, second: Mask| (first & takes_first) | (second & !takes_first);
        (self.truth, self.nulls) = (pick(a.truth, b.truth), pick(a.nulls, b.nulls));
        self.unfit |= pick(a.unfit, b.unfit);
        if expression.value_type == Type::Bool {
            return Ok(());
        }
        self.values.widen_to(a.values.width().max(b.values.width()))?;
        let branches = [(a, self.live() & takes_first), (b, self.live() & !takes_first)];
        self.scale = if branches[0].1.count() >= branches[1].1.count() { a.scale } else { b.scale };
        for (branch, rows) in branches {
            match branch.scale == self.scale {
                true => self.copy_rows(branch, rows),
                false => self.unfit |= rows,
            }
        }
        Ok(())
    }

    pub(super) fn convert_dates(&mut self, dates: &Self) {
        (self.nulls, self.unfit) = (dates.nulls, dates.unfit);
        let (Values::Narrow(values), Values::Narrow(dates)) = (&mut self.values, &dates.values)
        else {
            unreachable!("integers are narrow")
        };
        values[..self.len].iter_mut().zip(dates).for_each(|(value, &date)| *value = midnight(date));
    }
}
