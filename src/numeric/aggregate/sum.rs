//! `sum` and `avg`.
//!
//! The sum is exact, so removing a row is a subtraction. What a subtraction cannot undo, the scale
//! and the special values, follows from the counts of rows by kind.

use std::borrow::Borrow;
use std::iter::Sum;

use super::counts::Counts;
use super::lanes::Lanes;
use crate::cpu::Kernel;
use crate::numeric::codec::disk;
use crate::numeric::codec::wire::{self, Plain};
use crate::numeric::value::{Decoded, Repr};
use crate::numeric::view::ViewBuffer;
use crate::numeric::{Engine, Error, Numeric};

/// The most rows that a restored or checked accumulator holds. Adding rows one by one can then
/// never overflow the count.
pub(super) const MAX_ROWS: u64 = 1 << 63;

/// SQL's `sum` and `avg`. It allocates only while it grows to span the rows' digits and scales, and
/// for the first row that is not finite. Only the final sum can overflow.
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
// The fields that a short row needs come first, so that it seldom touches two cache lines.
#[repr(C)]
pub struct Accumulator {
    /// Short rows at the lanes' pending scale. They are not yet in `counts`, so
    /// that a group that gets only such rows allocates nothing.
    pub(super) pending_rows: u64,
    pub(super) lanes: Lanes,
    pub(super) counts: Counts,
    pub(super) kernel: Kernel,
}

impl Accumulator {
    /// The bytes at its start that adding a row of a column reads.
    #[cfg(feature = "column")]
    pub(crate) const HOT_BYTES: usize = 40;

    /// An accumulator of no rows.
    pub fn new() -> Self {
        Self::with_kernel(Kernel::best())
    }

    /// As [`new`](Self::new), on a kernel of your choice. Every kernel gives the same results.
    pub fn with_kernel(kernel: Kernel) -> Self {
        Self { lanes: Lanes::default(), counts: Counts::default(), pending_rows: 0, kernel }
    }

    /// Adds a row. Leave out a NULL, as SQL does.
    #[inline]
    pub fn add(&mut self, value: &Numeric) {
        if !value.small().is_some_and(|row| self.add_small(row)) {
            self.add_any(value);
        }
    }

    /// Adds a row straight from a tuple's bytes, as [`Numeric::from_disk`] takes them.
    ///
    /// # Errors
    ///
    /// Those of [`Numeric::from_disk`]. The row then does not count, and the sum is as it was.
    #[inline]
    pub fn add_disk(&mut self, bytes: &[u8]) -> Result<(), Error> {
        if disk::read_short(bytes).is_some_and(|row| self.add_small(row)) {
            return Ok(());
        }
        self.add_any_disk(bytes)
    }

    /// Adds a row straight from its wire bytes, without the length that precedes them.
    ///
    /// # Errors
    ///
    /// Those of [`Numeric::from_wire`]. The row then does not count, and the sum is as it was.
    #[inline]
    pub fn add_wire(&mut self, bytes: &[u8]) -> Result<(), Error> {
        if let Some(value) = Plain::read(bytes)
            && let Some(count) = self.counts.existing(value.scale)
            && self.lanes.add_short_wire(&value, bytes)
        {
            *count += 1;
            return Ok(());
        }
        self.add_long_wire(bytes)
    }

    /// Removes a row that was added, with the same scale, as when it leaves a window. Rows may
    /// leave in any order. Every result is then that of the remaining rows, scale included.
    ///
    /// ```
    /// # use pagesum::numeric::{Accumulator, Numeric};
    /// let rows: [Numeric; 3] = ["NaN".parse()?, "0.125".parse()?, "2.5".parse()?];
    /// let mut window = Accumulator::from_iter(&rows);
    /// window.remove(&rows[0])?;
    /// assert_eq!(window.sum()?.unwrap().to_string(), "2.625");
    /// window.remove(&rows[1])?;
    /// assert_eq!(window.sum()?.unwrap().to_string(), "2.5");
    /// # Ok::<(), pagesum::numeric::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchRow`], with nothing changed, if no row has this scale or special value, or the
    /// remaining rows' scales could not give the remaining sum. The rows themselves are not kept,
    /// so any other row that was never added is subtracted all the same.
    pub fn remove(&mut self, value: &Numeric) -> Result<(), Error> {
        if value.small().is_some_and(|row| self.remove_small(row)) {
            return Ok(());
        }
        self.remove_row(value.view(&mut ViewBuffer::default()))
    }

    /// As [`remove`](Self::remove), straight from a tuple's bytes.
    ///
    /// # Errors
    ///
    /// Those of [`Numeric::from_disk`], and [`Error::NoSuchRow`]. Nothing has then changed.
    pub fn remove_disk(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.remove(&Numeric::from_disk(bytes)?)
    }

    /// As [`remove`](Self::remove), straight from a row's wire bytes.
    ///
    /// # Errors
    ///
    /// Those of [`Numeric::from_wire`], and [`Error::NoSuchRow`]. Nothing has then changed.
    pub fn remove_wire(&mut self, bytes: &[u8]) -> Result<(), Error> {
        // While another row of its scale stays, there is nothing to check.
        if let Some(value) = Plain::read(bytes)
            && let Some(count @ 2..) = self.counts.existing(value.scale)
            && self.lanes.add_short_wire(&Plain { negative: !value.negative, ..value }, bytes)
        {
            *count -= 1;
            self.lanes.shrink_if_idle();
            return Ok(());
        }
        wire::with_decoded(bytes, |row| self.remove_row(row))?
    }

    /// Adds all rows of `other`.
    ///
    /// # Panics
    ///
    /// If the two have more than `u64::MAX` rows together.
    pub fn merge(&mut self, other: &Self) {
        self.count().checked_add(other.count()).expect("too many rows to count");
        self.lanes.merge(&other.lanes);
        self.counts.merge(&other.counts);
        if let Some(scale) = other.scale_of_pending_rows() {
            self.counts.add_finite(scale, other.pending_rows);
        }
    }

    /// As [`merge`](Self::merge), for states from elsewhere, which may claim any count.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`], with nothing changed, if the two have more than 2^63 rows together.
    pub fn try_merge(&mut self, other: &Self) -> Result<(), Error> {
        self.check_room_for(other)?;
        self.merge(other);
        Ok(())
    }

    /// The rows so far, finite or not.
    pub fn count(&self) -> u64 {
        self.counts.total() + self.pending_rows
    }

    /// The sum, at the largest scale of any row. `None`, for SQL's NULL, if there are no rows.
    ///
    /// # Errors
    ///
    /// [`Error::Overflow`].
    pub fn sum(&self) -> Result<Option<Numeric>, Error> {
        if let Some(special) = self.counts.special_sum() {
            return Ok(Some(Numeric(Repr::Special(special))));
        }
        self.largest_scale().map(|scale| self.lanes.total(scale).within_limits()).transpose()
    }

    /// The [`sum`](Self::sum) divided by the count. `None` if there are no rows.
    ///
    /// # Errors
    ///
    /// [`Error::Overflow`], where the sum overflows.
    pub fn avg(&self) -> Result<Option<Numeric>, Error> {
        let divide = |sum: Numeric| match sum.medium() {
            Some(_) => sum.try_div(&self.count().into()),
            None => Engine::new(self.kernel).div(&sum, &self.count().into()),
        };
        self.sum()?.map(divide).transpose()
    }

    /// Counts this many rows of a column, and gives the lanes that they must be added to.
    #[cfg(feature = "column")]
    #[inline(always)]
    pub(crate) fn lanes_for(&mut self, rows: u64, scale: i32) -> &mut Lanes {
        if scale != self.lanes.pending_scale() {
            self.set_pending_scale(scale);
        }
        self.pending_rows += rows;
        &mut self.lanes
    }

    #[cold]
    pub(super) fn set_pending_scale(&mut self, scale: i32) {
        self.count_pending_rows();
        self.lanes.set_pending_scale(scale);
    }

    /// A column's scale may be negative, and a row's may not.
    fn scale_of_pending_rows(&self) -> Option<i32> {
        (self.pending_rows > 0).then(|| self.lanes.pending_scale().max(0))
    }

    /// The counts, with the pending rows.
    pub(super) fn all_counts(&self) -> Counts {
        let mut counts = self.counts.clone();
        if let Some(scale) = self.scale_of_pending_rows() {
            counts.add_finite(scale, self.pending_rows);
        }
        counts
    }

    fn count_pending_rows(&mut self) {
        if let Some(scale) = self.scale_of_pending_rows() {
            self.counts.add_finite(scale, std::mem::take(&mut self.pending_rows));
        }
    }

    /// `None` if no row is finite.
    pub(super) fn largest_scale(&self) -> Option<i32> {
        self.counts.largest_scale().max(self.scale_of_pending_rows())
    }

    pub(super) fn check_room_for(&self, other: &Self) -> Result<(), Error> {
        let rows = self.count().saturating_add(other.count());
        if rows <= MAX_ROWS { Ok(()) } else { Err(Error::OutOfRange) }
    }

    #[inline(never)]
    fn add_any(&mut self, value: &Numeric) {
        if !value.medium().is_some_and(|row| self.add_medium(row)) {
            self.add_row(value.view(&mut ViewBuffer::default()));
        }
    }

    #[inline(never)]
    fn add_any_disk(&mut self, bytes: &[u8]) -> Result<(), Error> {
        if disk::read_small(bytes).is_some_and(|row| self.add_small(row))
            || disk::with_wire_order(bytes, |row| self.add_by_kernel(row)) == Some(true)
        {
            return Ok(());
        }
        disk::with_decoded(bytes, |row| self.add_row(row))
    }

    fn add_long_wire(&mut self, bytes: &[u8]) -> Result<(), Error> {
        if Plain::read(bytes).is_some_and(|row| self.add_by_kernel(&row)) {
            return Ok(());
        }
        self.add_any_wire(bytes)
    }

    /// Returns false, with nothing changed, if the row is invalid or something must grow first.
    #[inline(always)]
    fn add_by_kernel(&mut self, row: &Plain<'_>) -> bool {
        let Some(count) = self.counts.existing(row.scale) else { return false };
        let added = self.lanes.add_wire(row, self.kernel);
        *count += u64::from(added);
        added
    }

    /// Checks the whole row before anything grows for it.
    #[inline(never)]
    fn add_any_wire(&mut self, bytes: &[u8]) -> Result<(), Error> {
        wire::with_decoded(bytes, |row| self.add_row(row))
    }

    #[inline]
    pub(super) fn add_row(&mut self, row: Decoded<'_>) {
        match row {
            Ok(view) => {
                self.counts.add_finite(view.scale, 1);
                self.lanes.add(view);
            }
            Err(special) => self.counts.add_special(special, 1),
        }
    }

    pub(super) fn remove_row(&mut self, row: Decoded<'_>) -> Result<(), Error> {
        self.count_pending_rows();
        if !self.counts.remove(row) {
            return Err(Error::NoSuchRow);
        }
        let Ok(view) = row else { return Ok(()) };
        self.lanes.subtract(view);
        // A value must have no digit beyond its scale, which a wrong row could leave behind.
        let scale = self.largest_scale();
        if scale < Some(view.scale) && !self.lanes.fits(scale) {
            self.add_row(row);
            self.lanes.shrink_if_idle();
            return Err(Error::NoSuchRow);
        }
        Ok(())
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
