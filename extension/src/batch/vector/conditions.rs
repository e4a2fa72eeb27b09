//! Vectors of booleans.

use pagesum::column::Comparison;

use super::leaves::nulls_of;
use super::{Inputs, Values, Vector};
use crate::batch::expression::{Constants, EQUAL, GREATER, Kind, LESS};
use crate::batch::mask::Mask;

/// A longer list is searched for each row, instead of being compared with the whole vector.
const SHORT_LIST: usize = 32;

impl Vector {
    fn rows_where<'a>(
        &self,
        comparison: Comparison,
        other: impl Into<pagesum::column::Operand<'a>>,
    ) -> Mask {
        let mut matches = Mask::default();
        self.column().compare(comparison, other, matches.bytes_mut()).expect("the lengths agree");
        matches
    }

    pub(super) fn not_negative(&self) -> Mask {
        self.rows_where(Comparison::GreaterOrEqual, 0)
    }

    pub(super) fn compare(&mut self, orders: i32, a: &Self, b: &Self) {
        let comparison = match orders {
            LESS => Comparison::Less,
            EQUAL => Comparison::Equal,
            GREATER => Comparison::Greater,
            _ if orders & GREATER == 0 => Comparison::LessOrEqual,
            _ if orders & LESS == 0 => Comparison::GreaterOrEqual,
            _ => Comparison::NotEqual,
        };
        (self.nulls, self.unfit) = (a.nulls | b.nulls, a.unfit | b.unfit);
        self.truth = a.rows_where(comparison, b.operand()) & self.live();
    }

    pub(super) fn compare_booleans(&mut self, orders: i32, a: &Self, b: &Self) {
        (self.nulls, self.unfit) = (a.nulls | b.nulls, a.unfit | b.unfit);
        let (less, greater) = (!a.truth & b.truth, a.truth & !b.truth);
        for (order, rows) in [(LESS, less), (EQUAL, !(less | greater)), (GREATER, greater)] {
            if orders & order != 0 {
                self.truth |= rows & self.live();
            }
        }
    }

    /// Texts have no kernel, so this takes the rows one by one.
    pub(super) fn compare_texts(&mut self, inputs: Inputs<'_, '_>, index: u16) {
        let Inputs { expressions, tuples, rows } = inputs;
        let test = &expressions[usize::from(index)];
        let [left, right] = [0, 1].map(|place| &expressions[usize::from(test.operands[place])]);
        let list = if test.kind == Kind::In { &test.constants } else { &right.constants };
        if left.kind == Kind::Column && (1..=8).contains(&list.texts.len()) && !list.has_null {
            let column = &tuples.columns[left.parameter as usize];
            self.nulls = nulls_of(column, rows);
            let found = Mask::from_fn(rows.len(), |place| {
                let text = (!column.is_null(rows[place])).then(|| column.bytes(rows[place]));
                let Some(Some(text)) = text else {
                    self.unfit.set_if(place, text.is_some());
                    return false;
                };
                list.texts.iter().fold(false, |found, it| found | left.value_type.equals(text, it))
            });
            self.truth = self.live() & if test.parameter & LESS == 0 { found } else { !found };
            return;
        }
        self.truth = Mask::from_fn(rows.len(), |place| {
            let truth = inputs.row(place).truth(index);
            match truth {
                Ok(Some(_)) => {}
                Ok(None) => self.nulls.set(place),
                Err(_) => self.unfit.set(place),
            }
            truth == Ok(Some(true))
        });
    }

    pub(super) fn search(&mut self, list: &Constants, a: &Self) {
        (self.nulls, self.unfit) = (a.nulls, a.unfit);
        let numbers = &list.numbers;
        let found = match &a.values {
            _ if numbers.len() <= SHORT_LIST => (numbers.iter())
                .fold(Mask::default(), |found, it| found | a.rows_where(Comparison::Equal, it)),
            Values::Narrow(values) if a.scale == 0 => {
                Mask::from_fn(self.len, |row| list.integers.contains(&values[row]))
            }
            _ => {
                let column = a.column();
                let is_listed = |value| numbers.binary_search(&value).is_ok();
                Mask::from_fn(self.len, |row| column.get(row).is_some_and(is_listed))
            }
        };
        self.truth = found & self.live();
        if list.has_null {
            self.nulls = self.all() & !self.truth;
        }
    }

    fn falsehood(&self) -> Mask {
        self.live() & !self.truth
    }

    pub(super) fn negate(&mut self, a: &Self) {
        (self.truth, self.nulls, self.unfit) = (a.falsehood(), a.nulls, a.unfit);
    }

    pub(super) fn connect(&mut self, kind: Kind, a: &Self, b: &Self) {
        let (decided_by_first, falsehood);
        if kind == Kind::And {
            (self.truth, falsehood) = (a.truth & b.truth, a.falsehood() | b.falsehood());
            decided_by_first = a.falsehood();
        } else {
            (self.truth, falsehood) = (a.truth | b.truth, a.falsehood() & b.falsehood());
            decided_by_first = a.truth;
        }
        self.unfit = a.unfit | (b.unfit & !decided_by_first);
        self.nulls = self.all() & !(self.truth | falsehood);
    }
}
