//! Variance and standard deviation, from the exact sums of the rows and of their squares.

use std::borrow::Borrow;
use std::iter::Sum;

use super::lanes::Lanes;
use super::sum::{Accumulator, collects_rows};
use crate::cpu::Kernel;
use crate::numeric::codec::{disk, wire};
use crate::numeric::value::Decoded;
use crate::numeric::view::{View, ViewBuffer};
use crate::numeric::{Engine, Error, Numeric, add};

/// SQL's `var_samp`, `var_pop`, `stddev_samp` and `stddev_pop`, beside `sum` and `avg`.
///
/// It is an [`Accumulator`] that also sums the squares, exactly. Rows of up to 500 digits allocate
/// nothing. A variance or deviation is `None` where SQL gives NULL, and else NaN if a row was not
/// finite.
///
/// Needs the feature `numeric`.
///
/// ```
/// use pagesum::numeric::{Numeric, VarianceAccumulator};
///
/// let rows: VarianceAccumulator = [2, 4, 4, 4, 5, 5, 7, 9].map(Numeric::from).iter().collect();
/// assert_eq!(rows.stddev_pop()?.unwrap().to_string(), "2.0000000000000000");
/// assert_eq!(rows.var_samp()?.unwrap().to_string(), "4.5714285714285714");
/// # Ok::<(), pagesum::numeric::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct VarianceAccumulator {
    pub(super) values: Accumulator,
    pub(super) squares: Lanes,
}

impl VarianceAccumulator {
    /// An accumulator of no rows.
    pub fn new() -> Self {
        Self::with_kernel(Kernel::best())
    }

    /// As [`new`](Self::new), on a kernel of your choice. Every kernel gives the same results.
    pub fn with_kernel(kernel: Kernel) -> Self {
        Self { values: Accumulator::with_kernel(kernel), squares: Lanes::default() }
    }

    /// Adds a row.
    pub fn add(&mut self, value: &Numeric) {
        if !value.small().is_some_and(|row| self.add_small(row)) {
            self.add_row(value.view(&mut ViewBuffer::default()));
        }
    }

    /// As [`Accumulator::add_disk`].
    ///
    /// # Errors
    ///
    /// Those of [`Numeric::from_disk`]. The row then does not count.
    pub fn add_disk(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let short = disk::read_short(bytes).or_else(|| disk::read_small(bytes));
        if short.is_some_and(|row| self.add_small(row)) {
            return Ok(());
        }
        disk::with_decoded(bytes, |row| self.add_row(row))
    }

    /// As [`Accumulator::add_wire`].
    ///
    /// # Errors
    ///
    /// Those of [`Numeric::from_wire`]. The row then does not count.
    pub fn add_wire(&mut self, bytes: &[u8]) -> Result<(), Error> {
        wire::with_decoded(bytes, |row| self.add_row(row))
    }

    /// As [`Accumulator::remove`].
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchRow`]. Nothing has then changed.
    pub fn remove(&mut self, value: &Numeric) -> Result<(), Error> {
        if value.small().is_some_and(|row| self.remove_small(row)) {
            return Ok(());
        }
        self.remove_row(value.view(&mut ViewBuffer::default()))
    }

    /// As [`Accumulator::remove_disk`].
    ///
    /// # Errors
    ///
    /// Those of [`Numeric::from_disk`], and [`Error::NoSuchRow`]. Nothing has then changed.
    pub fn remove_disk(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.remove(&Numeric::from_disk(bytes)?)
    }

    /// As [`Accumulator::remove_wire`].
    ///
    /// # Errors
    ///
    /// Those of [`Numeric::from_wire`], and [`Error::NoSuchRow`]. Nothing has then changed.
    pub fn remove_wire(&mut self, bytes: &[u8]) -> Result<(), Error> {
        wire::with_decoded(bytes, |row| self.remove_row(row))?
    }

    /// As [`Accumulator::merge`].
    ///
    /// # Panics
    ///
    /// If the two have more than `u64::MAX` rows together.
    pub fn merge(&mut self, other: &Self) {
        self.values.merge(&other.values);
        self.squares.merge(&other.squares);
    }

    /// As [`Accumulator::try_merge`].
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`]. Nothing has then changed.
    pub fn try_merge(&mut self, other: &Self) -> Result<(), Error> {
        self.values.check_room_for(&other.values)?;
        self.merge(other);
        Ok(())
    }

    /// As [`Accumulator::count`].
    pub fn count(&self) -> u64 {
        self.values.count()
    }

    /// As [`Accumulator::sum`].
    ///
    /// # Errors
    ///
    /// [`Error::Overflow`].
    pub fn sum(&self) -> Result<Option<Numeric>, Error> {
        self.values.sum()
    }

    /// As [`Accumulator::avg`].
    ///
    /// # Errors
    ///
    /// [`Error::Overflow`].
    pub fn avg(&self) -> Result<Option<Numeric>, Error> {
        self.values.avg()
    }

    /// The sample variance, which SQL also calls `variance`. It needs two rows.
    ///
    /// # Errors
    ///
    /// [`Error::Overflow`].
    pub fn var_samp(&self) -> Result<Option<Numeric>, Error> {
        self.variance(1).map(Numeric::within_limits).transpose()
    }

    /// The population variance. It needs one row.
    ///
    /// # Errors
    ///
    /// [`Error::Overflow`].
    pub fn var_pop(&self) -> Result<Option<Numeric>, Error> {
        self.variance(0).map(Numeric::within_limits).transpose()
    }

    /// The sample standard deviation, which SQL also calls `stddev`. It needs two rows.
    ///
    /// # Errors
    ///
    /// [`Error::Overflow`].
    pub fn stddev_samp(&self) -> Result<Option<Numeric>, Error> {
        self.variance(1).map(|variance| self.root(&variance).within_limits()).transpose()
    }

    /// The population standard deviation. It needs one row.
    ///
    /// # Errors
    ///
    /// [`Error::Overflow`].
    pub fn stddev_pop(&self) -> Result<Option<Numeric>, Error> {
        self.variance(0).map(|variance| self.root(&variance).within_limits()).transpose()
    }

    /// Counts this many finite rows, and gives the lanes for them and for their squares.
    #[cfg(feature = "column")]
    #[inline(always)]
    pub(crate) fn lanes_for(&mut self, rows: u64, scale: i32) -> (&mut Lanes, &mut Lanes) {
        if scale != self.values.lanes.pending_scale() {
            self.squares.set_pending_scale(2 * scale);
        }
        (self.values.lanes_for(rows, scale), &mut self.squares)
    }

    fn engine(&self) -> Engine {
        Engine::new(self.values.kernel)
    }

    fn add_row(&mut self, row: Decoded<'_>) {
        self.values.add_row(row);
        if let Ok(view) = row {
            self.with_square(view, Lanes::add);
        }
    }

    fn remove_row(&mut self, row: Decoded<'_>) -> Result<(), Error> {
        self.values.remove_row(row)?;
        let Ok(view) = row else { return Ok(()) };
        self.with_square(view, Lanes::subtract);
        let scale = self.values.largest_scale();
        if scale < Some(view.scale) && !self.squares.fits(scale.map(|scale| 2 * scale)) {
            self.add_row(row);
            self.values.lanes.shrink_if_idle();
            self.squares.shrink_if_idle();
            return Err(Error::NoSuchRow);
        }
        Ok(())
    }

    #[inline]
    fn with_square(&mut self, value: View<'_>, change: impl FnOnce(&mut Lanes, View<'_>)) {
        let View { limbs, exponent, scale, .. } = value;
        self.engine().0.with_product(limbs, limbs, |square| {
            change(&mut self.squares, View::new(square, 2 * exponent, 2 * scale, false));
        });
    }

    /// `count * sum of squares - sum^2`, of the finite rows. `None` if there are none.
    pub(super) fn spread(&self, count: u64) -> Option<Numeric> {
        let (engine, scale) = (self.engine(), self.values.largest_scale()?);
        let exact_product = |a: View<'_>, b: View<'_>| engine.product(a, b, a.scale + b.scale);
        let sum = self.values.lanes.total(scale);
        let squares = self.squares.total(2 * scale).with_views(&count.into(), exact_product)?;
        squares.with_views(&sum.with_views(&sum, exact_product)?, add::difference)
    }

    /// `spread / (n * (n - correction))`, which may be beyond the limits.
    fn variance(&self, correction: u64) -> Option<Numeric> {
        let count = self.count();
        let freedom = count.checked_sub(correction).filter(|&freedom| freedom > 0)?;
        if self.values.counts.special_sum().is_some() {
            return Some(Numeric::NAN);
        }
        let spread = self.spread(count)?;
        // It is below zero only once a row has been removed that was never added.
        if !spread.is_positive() {
            return Some(Numeric::ZERO);
        }
        let divisor = Numeric::from(u128::from(count) * u128::from(freedom));
        spread.with_views(&divisor, |spread, divisor| self.engine().quotient(spread, divisor))
    }

    fn root(&self, variance: &Numeric) -> Numeric {
        match variance.view(&mut ViewBuffer::default()) {
            Ok(view) => self.engine().root(view, view.scale),
            Err(_) => Numeric::NAN,
        }
    }
}

collects_rows!(VarianceAccumulator);
