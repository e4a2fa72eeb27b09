//! The state of one aggregate, for all groups.
//!
//! Vectors go into the library's compact tables, of which there is one for each width and scale that
//! has occurred. A group gets an accumulator of its own only if it has a row that fits none of them.

use std::collections::TryReserveError;

use pagesum::column::{
    self, Bitmap, Coefficient, Column, GroupExtremes, GroupSums, GroupVariances,
};
use pagesum::numeric::{Accumulator, Numeric, SmallNumeric, Typmod, VarianceAccumulator};

use super::mask::Mask;
use super::resize;
use super::vector::{Values, Vector, in_any_width, typmod_of};
use crate::boundary::Status;
use crate::heap;

/// Each table takes memory for every group, so a column of many scales must not get one for each.
const MOST_TABLES: usize = 3;

/// `PagesumStateKind`.
#[derive(Clone, Copy)]
#[repr(u8)]
#[expect(dead_code, reason = "the C half makes them")]
pub enum StateKind {
    Count,
    Sums,
    Squares,
    Least,
    Greatest,
}

/// All that an aggregate knows of one group.
pub enum Total {
    Count(u64),
    Sums(Accumulator),
    Squares(VarianceAccumulator),
    Extreme(Option<Numeric>),
}

pub trait State {
    fn reserve(&mut self, groups: usize) -> Result<(), Status>;
    /// Returns false if the rows must be added one by one instead.
    fn add_vector(&mut self, groups: &[u32], vector: &Vector, rows: Mask) -> Result<bool, Status>;
    fn add_value(&mut self, group: usize, value: &Numeric) -> Result<(), Status>;
    fn total(&self, group: usize) -> Total;

    fn add_values(
        &mut self,
        groups: &[u32],
        values: &[SmallNumeric],
        rows: Mask,
    ) -> Result<(), Status> {
        for row in rows.iter() {
            self.add_value(groups[row] as usize, &values[row].to_numeric())?;
            if heap::ran_short() {
                return Err(Status::OutOfMemory);
            }
        }
        Ok(())
    }
}

impl StateKind {
    pub fn new_state(self) -> Box<dyn State> {
        match self {
            Self::Count => Box::new(Counts(Vec::new())),
            Self::Sums => Box::new(Tables::<GroupSums>::new()),
            Self::Squares => Box::new(Tables::<GroupVariances>::new()),
            Self::Least => Box::new(Tables::<Extremes<false>>::new()),
            Self::Greatest => Box::new(Tables::<Extremes<true>>::new()),
        }
    }
}

struct Counts(Vec<u64>);

impl State for Counts {
    fn reserve(&mut self, groups: usize) -> Result<(), Status> {
        resize(&mut self.0, groups, || 0)
    }

    fn add_vector(&mut self, groups: &[u32], _: &Vector, rows: Mask) -> Result<bool, Status> {
        match &mut self.0[..] {
            [only] => *only += rows.count() as u64,
            counts => rows.iter().for_each(|row| counts[groups[row] as usize] += 1),
        }
        Ok(true)
    }

    fn add_value(&mut self, group: usize, _: &Numeric) -> Result<(), Status> {
        self.0[group] += 1;
        Ok(())
    }

    fn total(&self, group: usize) -> Total {
        Total::Count(self.0[group])
    }
}

/// One of the library's compact tables, and the accumulator that goes with it.
trait Table: Sized {
    type Rest: Clone + Default;

    fn create<T: Coefficient>(_: &[T], typmod: Typmod) -> Result<Self, column::Error>;
    fn grow(&mut self, groups: usize) -> Result<(), TryReserveError>;
    fn add_column(&mut self, groups: &[u32], column: Column<'_>) -> Result<(), column::Error>;
    fn merge(&self, group: usize, rest: &mut Self::Rest);
    fn add_value(rest: &mut Self::Rest, value: &Numeric);
    fn total(rest: Self::Rest) -> Total;
}

macro_rules! table_of_sums {
    ($Table:ty, $Rest:ty, $total:expr) => {
        impl Table for $Table {
            type Rest = $Rest;

            fn create<T: Coefficient>(_: &[T], typmod: Typmod) -> Result<Self, column::Error> {
                Self::new::<T>(typmod)
            }

            fn grow(&mut self, groups: usize) -> Result<(), TryReserveError> {
                self.try_resize(groups)
            }

            fn add_column(
                &mut self,
                groups: &[u32],
                column: Column<'_>,
            ) -> Result<(), column::Error> {
                self.add(groups, column)
            }

            fn merge(&self, group: usize, rest: &mut $Rest) {
                self.merge_into(group, rest);
            }

            fn add_value(rest: &mut $Rest, value: &Numeric) {
                rest.add(value);
            }

            fn total(rest: $Rest) -> Total {
                $total(rest)
            }
        }
    };
}

table_of_sums!(GroupSums, Accumulator, Total::Sums);
table_of_sums!(GroupVariances, VarianceAccumulator, Total::Squares);

struct Extremes<const GREATEST: bool>(GroupExtremes);

impl<const GREATEST: bool> Table for Extremes<GREATEST> {
    type Rest = Option<Numeric>;

    fn create<T: Coefficient>(_: &[T], typmod: Typmod) -> Result<Self, column::Error> {
        if GREATEST {
            GroupExtremes::greatest::<T>(typmod)
        } else {
            GroupExtremes::least::<T>(typmod)
        }
        .map(Self)
    }

    fn grow(&mut self, groups: usize) -> Result<(), TryReserveError> {
        self.0.try_resize(groups)
    }

    fn add_column(&mut self, groups: &[u32], column: Column<'_>) -> Result<(), column::Error> {
        self.0.add(groups, column)
    }

    fn merge(&self, group: usize, rest: &mut Option<Numeric>) {
        self.0.get(group).inspect(|value| Self::add_value(rest, value));
    }

    /// Like the server, this keeps the later of two equal values.
    fn add_value(rest: &mut Option<Numeric>, value: &Numeric) {
        if rest.as_ref().is_none_or(|best| if GREATEST { value >= best } else { value <= best }) {
            *rest = Some(value.clone());
        }
    }

    fn total(rest: Option<Numeric>) -> Total {
        Total::Extreme(rest)
    }
}

struct Tables<T: Table> {
    /// Each with the width and the scale that it takes.
    tables: Vec<((usize, i32), T)>,
    /// This is empty until some group needs it.
    rest: Vec<Option<Box<T::Rest>>>,
    groups: usize,
}

impl<T: Table> Tables<T> {
    fn new() -> Self {
        Self { tables: Vec::new(), rest: Vec::new(), groups: 0 }
    }
}

impl<T: Table> State for Tables<T> {
    fn reserve(&mut self, groups: usize) -> Result<(), Status> {
        self.groups = groups;
        for (_, table) in &mut self.tables {
            table.grow(groups).or(Err(Status::OutOfMemory))?;
        }
        Ok(())
    }

    fn add_vector(&mut self, groups: &[u32], vector: &Vector, rows: Mask) -> Result<bool, Status> {
        let shape = (vector.values.width(), vector.scale);
        let place = self.tables.iter().position(|(own, _)| *own == shape);
        let place = place.unwrap_or(self.tables.len());
        if place == self.tables.len() {
            // With few groups, the memory does not matter.
            if place >= MOST_TABLES && place * self.groups > 256 {
                return Ok(false);
            }
            let table =
                in_any_width!(&vector.values, it => T::create(it, typmod_of(it, vector.scale)));
            self.tables.push((shape, table.expect("the type fits")));
            self.reserve(self.groups)?;
        }
        let mut column = vector.column();
        if rows.count() < column.len() {
            column = column.with_validity(Bitmap::new(rows.bytes(), 0)).expect("it is long enough");
        }
        self.tables[place].1.add_column(groups, column).expect("the groups exist");
        Ok(true)
    }

    #[inline]
    fn add_value(&mut self, group: usize, value: &Numeric) -> Result<(), Status> {
        if group >= self.rest.len() {
            resize(&mut self.rest, self.groups, || None)?;
        }
        T::add_value(self.rest[group].get_or_insert_default(), value);
        Ok(())
    }

    fn total(&self, group: usize) -> Total {
        let mut rest = self.rest.get(group).and_then(Option::as_deref).cloned().unwrap_or_default();
        self.tables.iter().for_each(|(_, table)| table.merge(group, &mut rest));
        T::total(rest)
    }
}
