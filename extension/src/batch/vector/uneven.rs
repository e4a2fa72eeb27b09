//! A second try for unfit rows, in which each value has a scale of its own.
//!
//! This takes quotients, whose scale depends on the operands, and columns of mixed scales. It works
//! on one expression at a time, which costs much less than evaluating each row's whole tree.

use pagesum::numeric::{Numeric, SmallNumeric};

use super::leaves::small_at;
use super::{Values, Vector, Vectors};
use crate::batch::expression::{Expression, Kind, order_bit};
use crate::batch::mask::{Mask, ROWS};
use crate::batch::resize;
use crate::batch::scalar::Row;
use crate::batch::tuples::{Tuples, Type};
use crate::boundary::Status;
use crate::program::{Operation, apply_short};

/// What the vectors have been evaluated for.
#[derive(Clone, Copy)]
pub struct Inputs<'a, 'b> {
    pub expressions: &'a [Expression],
    pub tuples: &'a Tuples<'b>,
    pub rows: &'a [u16],
}

impl<'a, 'b> Inputs<'a, 'b> {
    /// The row at this place in the vectors.
    pub fn row(self, place: usize) -> Row<'a, 'b> {
        Row { expressions: self.expressions, tuples: self.tuples, row: self.rows[place].into() }
    }
}

/// Returns the rows for which `value` gave one.
#[inline(always)]
fn fill(
    values: &mut [SmallNumeric],
    rows: Mask,
    value: impl Fn(usize) -> Option<SmallNumeric>,
) -> Mask {
    let mut failed = Mask::default();
    for row in rows.iter() {
        match value(row) {
            Some(value) => values[row] = value,
            None => failed.set(row),
        }
    }
    rows & !failed
}

impl Vector {
    fn spread(&mut self, rows: Mask) -> Mask {
        let small = |coefficient| {
            SmallNumeric::from_numeric(&Numeric::from_scaled_i128(coefficient, self.scale).ok()?)
        };
        match &self.values {
            Values::Narrow(values) => fill(&mut self.uneven, rows, |row| small(values[row].into())),
            Values::Wide(values) => fill(&mut self.uneven, rows, |row| small(values[row])),
            Values::Widest(values) => {
                fill(&mut self.uneven, rows, |row| small(values[row].to_i128()?))
            }
        }
    }
}

impl Vectors {
    /// Puts the values of some rows into the vector's `uneven`, and returns the rows that got one. A
    /// null gets none. The expression must have been evaluated.
    pub fn evaluate_uneven(
        &mut self,
        inputs: Inputs<'_, '_>,
        index: u16,
        rows: Mask,
    ) -> Result<Mask, Status> {
        let place = usize::from(index);
        let vector = &mut self.vectors[place];
        let new = rows & !vector.uneven_tried;
        if !new.is_empty() {
            resize(&mut vector.uneven, ROWS, || 0.into())?;
            vector.uneven_tried |= new;
            let (mut done, unfit) = (vector.spread(new & vector.live()), new & vector.unfit);
            if !unfit.is_empty() && inputs.expressions[place].value_type == Type::Numeric {
                done |= self.compute_uneven(inputs, place, unfit)?;
            }
            self.vectors[place].uneven_done |= done;
        }
        Ok(rows & self.vectors[place].uneven_done)
    }

    fn compute_uneven(
        &mut self,
        inputs: Inputs<'_, '_>,
        place: usize,
        rows: Mask,
    ) -> Result<Mask, Status> {
        let expression = &inputs.expressions[place];
        match (expression.kind, expression.operands()) {
            (Kind::Column, _) => {
                let column = &inputs.tuples.columns[expression.parameter as usize];
                Ok(fill(&mut self.vectors[place].uneven, rows, |row| {
                    small_at(column, inputs.rows[row])
                }))
            }
            (Kind::Arithmetic, &[a, .., b] | &[a @ b]) => {
                let rows = self.evaluate_uneven(inputs, a, rows)?;
                let rows = self.evaluate_uneven(inputs, b, rows)?;
                let (earlier, [vector, ..]) = self.vectors.split_at_mut(place) else {
                    unreachable!()
                };
                let [a, b] = [a, b].map(|operand| &earlier[usize::from(operand)].uneven);
                let values = &mut vector.uneven;
                Ok(match expression.operation {
                    Operation::Add => fill(values, rows, |row| a[row].checked_add(b[row])),
                    Operation::Subtract => fill(values, rows, |row| a[row].checked_sub(b[row])),
                    Operation::Multiply => fill(values, rows, |row| a[row].checked_mul(b[row])),
                    Operation::Divide => fill(values, rows, |row| a[row].checked_div(b[row])),
                    other => fill(values, rows, |row| {
                        apply_short(other, expression.parameter, a[row], b[row])
                    }),
                })
            }
            (Kind::Case | Kind::Coalesce, _) => {
                let mut done = Mask::default();
                for (branch, rows) in self.branches(expression, rows) {
                    let rows = self.evaluate_uneven(inputs, branch, rows)?;
                    let (earlier, [vector, ..]) = self.vectors.split_at_mut(place) else {
                        unreachable!()
                    };
                    done |= fill(&mut vector.uneven, rows, |row| {
                        Some(earlier[usize::from(branch)].uneven[row])
                    });
                }
                Ok(done)
            }
            _ => Ok(Mask::default()),
        }
    }

    /// Decides those unfit rows of a comparison of numbers that it can.
    pub(super) fn compare_uneven(
        &mut self,
        inputs: Inputs<'_, '_>,
        index: u16,
    ) -> Result<(), Status> {
        let Expression { operands: [a, b, _], parameter: orders, .. } =
            inputs.expressions[usize::from(index)];
        let rows = self.evaluate_uneven(inputs, a, self.get(index).unfit)?;
        let rows = self.evaluate_uneven(inputs, b, rows)?;
        let mut truth = Mask::default();
        for row in rows.iter() {
            let [a, b] = [a, b].map(|operand| self.get(operand).uneven[row].to_numeric());
            truth.set_if(row, order_bit(a.cmp(&b)) & orders != 0);
        }
        let vector = &mut self.vectors[usize::from(index)];
        vector.truth |= truth;
        vector.nulls &= !rows;
        vector.unfit &= !rows;
        Ok(())
    }
}
