//! `sum` and `avg`.

use std::borrow::Borrow;
use std::iter::Sum;

use super::lanes::Lanes;
use crate::cpu::Kernel;
use crate::numeric::codec::wire::{self, Plain};
use crate::numeric::value::{Repr, Special};
use crate::numeric::view::{View, ViewBuffer};
use crate::numeric::{Engine, Error, Numeric};

/// SQL's `sum` and `avg`. It allocates only when a value reaches further from the point than all
/// before it, and only the final sum can overflow.
///
/// Accumulators [`merge`](Self::merge), and an iterator's `sum` merges all that it yields, so
/// threads can share a column:
///
/// Needs the feature `numeric`.
///
/// ```
/// use pagesum::numeric::{Accumulator, Numeric};
/// use rayon::prelude::*;
///
/// let column: Vec<Numeric> = (1..=1000).map(Numeric::from).collect();
/// let all: Accumulator = column.par_chunks(100).map(Accumulator::from_iter).sum();
/// assert_eq!(all.sum()?, Some(Numeric::from(500_500)));
/// assert_eq!(all.avg()?.unwrap().to_string(), "500.5000000000000000");
/// # Ok::<(), pagesum::numeric::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Accumulator {
    pub(super) lanes: Lanes,
    count: u64,
    /// The sum of the rows that are not finite.
    pub(super) special: Option<Special>,
    pub(super) kernel: Kernel,
}

impl Accumulator {
    /// An accumulator of no rows.
    pub fn new() -> Self {
        Self::with_kernel(Kernel::best())
    }

    /// As [`new`](Self::new), on a kernel of your choice. Every kernel gives the same results.
    pub fn with_kernel(kernel: Kernel) -> Self {
        Self { lanes: Lanes::default(), count: 0, special: None, kernel }
    }

    /// Adds a row. Leave out a NULL, as SQL does.
    pub fn add(&mut self, value: &Numeric) {
        self.add_row(value.view(&mut ViewBuffer::default()));
    }

    /// Adds a row straight from its wire bytes, without the length that precedes them.
    ///
    /// # Errors
    ///
    /// Those of [`Numeric::from_wire`]. The row then does not count, and the sum is as it was.
    #[inline]
    pub fn add_wire(&mut self, bytes: &[u8]) -> Result<(), Error> {
        if Plain::read(bytes).is_some_and(|value| self.lanes.add_short_wire(&value, bytes)) {
            self.count_row();
            return Ok(());
        }
        self.add_long_wire(bytes)
    }

    /// Adds all rows of `other`.
    ///
    /// # Panics
    ///
    /// If the two have more than `u64::MAX` rows together.
    pub fn merge(&mut self, other: &Self) {
        self.count = self.count.checked_add(other.count).expect("too many rows to count");
        self.lanes.merge(&other.lanes);
        if let Some(special) = other.special {
            self.add_special(special);
        }
    }

    /// The rows so far, finite or not.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The sum, at the largest scale of any row. `None`, for SQL's NULL, if there are no rows.
    ///
    /// # Errors
    ///
    /// [`Error::Overflow`].
    pub fn sum(&self) -> Result<Option<Numeric>, Error> {
        match self.special {
            _ if self.count == 0 => Ok(None),
            Some(special) => Ok(Some(Numeric(Repr::Special(special)))),
            None => self.lanes.total().within_limits().map(Some),
        }
    }

    /// The [`sum`](Self::sum) divided by the count. `None` if there are no rows.
    ///
    /// # Errors
    ///
    /// [`Error::Overflow`], where the sum overflows.
    pub fn avg(&self) -> Result<Option<Numeric>, Error> {
        self.sum()?.map(|sum| Engine::new(self.kernel).div(&sum, &self.count.into())).transpose()
    }

    /// Counts this many rows, and gives the lanes that they must be added to.
    #[inline(always)]
    pub(crate) fn lanes_for(&mut self, rows: u64) -> &mut Lanes {
        self.lanes.carry_if_due(self.count, rows);
        self.count += rows;
        &mut self.lanes
    }

    fn add_long_wire(&mut self, bytes: &[u8]) -> Result<(), Error> {
        if Plain::read(bytes).is_some_and(|value| self.lanes.add_wire(&value, self.kernel)) {
            self.count_row();
            return Ok(());
        }
        wire::with_decoded(bytes, |row| self.add_row(row))
    }

    pub(super) fn add_row(&mut self, row: Result<View<'_>, Special>) {
        match row {
            Ok(view) => self.lanes.add(view),
            Err(special) => self.add_special(special),
        }
        self.count_row();
    }

    fn add_special(&mut self, special: Special) {
        let agrees = self.special.is_none_or(|so_far| so_far == special);
        self.special = Some(if agrees { special } else { Special::NaN });
    }

    #[inline]
    fn count_row(&mut self) {
        self.lanes_for(1);
    }
}

/// The standard traits that follow from `new`, `add` and `merge`.
macro_rules! collects_rows {
    ($Accumulator:ty) => {
        impl Default for $Accumulator {
            fn default() -> Self {
                Self::new()
            }
        }

        impl<T: Borrow<Numeric>> Extend<T> for $Accumulator {
            fn extend<I: IntoIterator<Item = T>>(&mut self, rows: I) {
                rows.into_iter().for_each(|row| self.add(row.borrow()));
            }
        }

        impl<T: Borrow<Numeric>> FromIterator<T> for $Accumulator {
            fn from_iter<I: IntoIterator<Item = T>>(rows: I) -> Self {
                let mut accumulator = Self::new();
                accumulator.extend(rows);
                accumulator
            }
        }

        /// [Merges](Self::merge) the others into the first.
        impl Sum for $Accumulator {
            fn sum<I: Iterator<Item = Self>>(mut parts: I) -> Self {
                let mut all = parts.next().unwrap_or_default();
                parts.for_each(|part| all.merge(&part));
                all
            }
        }
    };
}

pub(super) use collects_rows;

collects_rows!(Accumulator);
