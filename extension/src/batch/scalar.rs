//! Evaluates an expression for one row, on values of any length.
//!
//! Operands are evaluated exactly when the server would evaluate them. An error therefore means
//! that the server would raise one, or that only the server can read a value.

use pagesum::numeric::{Numeric, Rounding};

use super::check_for_stop;
use super::expression::{Expression, Kind, is_in_range, midnight, order_bit};
use super::tuples::{Column, Tuples, Type};
use crate::boundary::Status;
use crate::program::apply;

#[derive(Clone, Copy)]
pub struct Row<'a, 'b> {
    pub expressions: &'a [Expression],
    pub tuples: &'a Tuples<'b>,
    pub row: usize,
}

/// `None` is SQL's NULL.
type Value<T> = Result<Option<T>, Status>;

/// Other programs' values may end with groups of zeros, which the server ignores.
#[inline(always)]
pub fn read_numeric(mut bytes: &[u8]) -> Result<Numeric, Status> {
    loop {
        match Numeric::from_disk(bytes) {
            Ok(value) => return Ok(value),
            Err(_) => bytes = bytes.strip_suffix(&[0, 0]).ok_or(Status::Declined)?,
        }
    }
}

impl<'a> Row<'a, '_> {
    fn at(&self, index: u16) -> &'a Expression {
        &self.expressions[usize::from(index)]
    }

    /// `None` if this row is null in it.
    fn column(&self, expression: &Expression) -> Option<&'a Column> {
        Some(&self.tuples.columns[expression.parameter as usize])
            .filter(|column| !column.is_null(self.row as u16))
    }

    /// For NUMERIC and the integers. A boolean column or constant gives 0 or 1.
    pub fn number(&self, index: u16) -> Value<Numeric> {
        let expression = self.at(index);
        let [a, b, c] = expression.operands;
        match expression.kind {
            Kind::Column => {
                let Some(column) = self.column(expression) else { return Ok(None) };
                Ok(Some(match column.value_type {
                    Type::Numeric => {
                        read_numeric(column.bytes(self.row as u16).ok_or(Status::Declined)?)?
                    }
                    _ => column.word(self.row as u16).into(),
                }))
            }
            Kind::Constant => Ok(expression.constants.numbers.first().cloned()),
            Kind::Arithmetic => self.compute(expression),
            Kind::Midnight => {
                let Some(date) = self.number(a)? else { return Ok(None) };
                Ok(Some(midnight(date.to_integer(Rounding::Exact)?).into()))
            }
            Kind::Case => self.number(if self.truth(a)? == Some(true) { b } else { c }),
            Kind::Coalesce => self.number(a)?.map_or_else(|| self.number(b), |it| Ok(Some(it))),
            _ => Err(Status::Declined),
        }
    }

    #[inline(always)]
    fn compute(&self, expression: &Expression) -> Value<Numeric> {
        let a = self.number(expression.operands[0])?;
        let b = match expression.operation.is_binary() {
            true => self.number(expression.operands[1])?,
            false => Some(Numeric::ZERO),
        };
        check_for_stop()?;
        let (Some(a), Some(b)) = (&a, &b) else { return Ok(None) };
        let result = apply(expression.operation, expression.parameter, a, b)?;
        if expression.value_type != Type::Numeric
            && !is_in_range(result.to_integer(Rounding::Exact)?, expression.value_type)
        {
            return Err(Status::Declined);
        }
        Ok(Some(result))
    }

    fn text(&self, index: u16) -> Value<&'a [u8]> {
        let expression = self.at(index);
        match expression.kind {
            Kind::Column => {
                let Some(column) = self.column(expression) else { return Ok(None) };
                let bytes = column.bytes(self.row as u16).ok_or(Status::Declined)?;
                Ok(Some(expression.value_type.significant(bytes)))
            }
            Kind::Constant => Ok(expression.constants.texts.first().copied()),
            _ => Err(Status::Declined),
        }
    }

    pub fn truth(&self, index: u16) -> Value<bool> {
        let expression = self.at(index);
        let [a, b, c] = expression.operands;
        match expression.kind {
            Kind::Compare => {
                let order = match self.at(a).value_type {
                    Type::Text | Type::PaddedText => compare(self.text(a)?, self.text(b)?),
                    Type::Bool => compare(self.truth(a)?, self.truth(b)?),
                    _ => compare(self.number(a)?, self.number(b)?),
                };
                Ok(order.map(|bit| expression.parameter & bit != 0))
            }
            Kind::In => {
                let list = &expression.constants;
                let is_found = match self.at(a).value_type {
                    Type::Text | Type::PaddedText => {
                        self.text(a)?.map(|it| list.texts.binary_search(&it).is_ok())
                    }
                    _ => self.number(a)?.map(|it| list.numbers.binary_search(&it).is_ok()),
                };
                Ok(is_found.filter(|&is_found| is_found || !list.has_null))
            }
            Kind::IsNull => Ok(Some(match (self.at(a).kind, self.at(a).value_type) {
                (Kind::Column, _) => self.column(self.at(a)).is_none(),
                (_, Type::Text | Type::PaddedText) => self.text(a)?.is_none(),
                (_, Type::Bool) => self.truth(a)?.is_none(),
                _ => self.number(a)?.is_none(),
            })),
            Kind::Not => Ok(self.truth(a)?.map(|it| !it)),
            Kind::And | Kind::Or => {
                let decisive = Some(expression.kind == Kind::Or);
                let first = self.truth(a)?;
                if first == decisive {
                    return Ok(first);
                }
                let second = self.truth(b)?;
                Ok(if second == decisive { second } else { first.and(second) })
            }
            Kind::Case => self.truth(if self.truth(a)? == Some(true) { b } else { c }),
            Kind::Coalesce => self.truth(a)?.map_or_else(|| self.truth(b), |it| Ok(Some(it))),
            _ => Ok(self.number(index)?.map(|it| !it.is_zero())),
        }
    }
}

fn compare<T: Ord>(a: Option<T>, b: Option<T>) -> Option<i32> {
    Some(order_bit(a.as_ref()?.cmp(b.as_ref()?)))
}
