//! Rows as tuples store them.
//!
//! A short row becomes a machine integer at the lanes' pending scale, which is the largest that such
//! a row has had. So a group of short rows of one scale is one 128-bit sum, and allocates nothing.

use super::sum::Accumulator;
use super::variance::VarianceAccumulator;
use crate::numeric::Error;
use crate::numeric::codec::disk;
use crate::numeric::small::{Small, shifted};

impl Accumulator {
    /// Adds a row straight from a tuple's bytes, as [`Numeric::from_disk`] takes them.
    ///
    /// # Errors
    ///
    /// Those of [`Numeric::from_disk`]. The row then does not count, and the sum is as it was.
    ///
    /// [`Numeric::from_disk`]: crate::numeric::Numeric::from_disk
    #[inline]
    pub fn add_disk(&mut self, bytes: &[u8]) -> Result<(), Error> {
        match disk::read_short(bytes) {
            Some(row) if row.scale == self.lanes.pending_scale() => {
                self.pending_rows += 1;
                self.lanes.add_coefficient(signed(row.coefficient as i128, row.negative));
                Ok(())
            }
            _ => self.add_any_disk(bytes),
        }
    }

    /// As [`remove`](Self::remove), straight from a tuple's bytes.
    ///
    /// # Errors
    ///
    /// Those of [`add_disk`](Self::add_disk), and [`Error::NoSuchRow`]. Nothing has then changed.
    pub fn remove_disk(&mut self, bytes: &[u8]) -> Result<(), Error> {
        if let Some(row) = read(bytes)
            && let Some(coefficient) = self.at_pending_scale(row)
            && self.uncount_if_another_stays(row.scale)
        {
            self.lanes.add_coefficient(-coefficient);
            return Ok(());
        }
        disk::with_decoded(bytes, |row| self.remove_row(row))?
    }

    #[inline(never)]
    fn add_any_disk(&mut self, bytes: &[u8]) -> Result<(), Error> {
        if let Some(row) = read(bytes) {
            if row.scale > self.lanes.pending_scale() {
                self.set_pending_scale(row.scale);
            }
            if let Some(coefficient) = self.at_pending_scale(row) {
                self.count_row(row.scale);
                self.lanes.add_coefficient(coefficient);
                return Ok(());
            }
        }
        disk::with_decoded(bytes, |row| self.add_row(row))
    }

    /// `None` if the row has a larger scale, or too many digits.
    #[inline]
    fn at_pending_scale(&self, row: Small) -> Option<i128> {
        let magnitude = shifted(row.coefficient, self.lanes.pending_scale() - row.scale)?;
        Some(signed(magnitude.try_into().ok()?, row.negative))
    }

    #[inline]
    fn count_row(&mut self, scale: i32) {
        if scale == self.lanes.pending_scale() {
            self.pending_rows += 1;
        } else {
            self.counts.add_finite(scale, 1);
        }
    }

    /// While another row of the scale stays, a removal has nothing to check.
    #[inline]
    fn uncount_if_another_stays(&mut self, scale: i32) -> bool {
        let pending = if scale == self.lanes.pending_scale() { self.pending_rows } else { 0 };
        match (pending, self.counts.existing(scale)) {
            (2.., _) | (1, Some(1..)) => self.pending_rows -= 1,
            (_, Some(count @ 2..)) => *count -= 1,
            _ => return false,
        }
        true
    }
}

impl VarianceAccumulator {
    /// As [`Accumulator::add_disk`].
    ///
    /// # Errors
    ///
    /// Those of [`Accumulator::add_disk`]. The row then does not count.
    pub fn add_disk(&mut self, bytes: &[u8]) -> Result<(), Error> {
        if let Some(row) = read(bytes) {
            if row.scale > self.values.lanes.pending_scale() {
                self.values.set_pending_scale(row.scale);
                self.squares.set_pending_scale(2 * row.scale);
            }
            if let Some((coefficient, square)) = self.with_its_square(row) {
                self.values.count_row(row.scale);
                self.values.lanes.add_coefficient(coefficient);
                self.squares.add_coefficient(square);
                return Ok(());
            }
        }
        disk::with_decoded(bytes, |row| self.add_row(row))
    }

    /// As [`Accumulator::remove_disk`].
    ///
    /// # Errors
    ///
    /// Those of [`Accumulator::remove_disk`]. Nothing has then changed.
    pub fn remove_disk(&mut self, bytes: &[u8]) -> Result<(), Error> {
        if let Some(row) = read(bytes)
            && let Some((coefficient, square)) = self.with_its_square(row)
            && self.values.uncount_if_another_stays(row.scale)
        {
            self.values.lanes.add_coefficient(-coefficient);
            self.squares.add_coefficient(-square);
            return Ok(());
        }
        disk::with_decoded(bytes, |row| self.remove_row(row))?
    }

    #[inline]
    fn with_its_square(&self, row: Small) -> Option<(i128, i128)> {
        let coefficient = i128::from(i64::try_from(self.values.at_pending_scale(row)?).ok()?);
        Some((coefficient, coefficient * coefficient))
    }
}

#[inline(always)]
fn read(bytes: &[u8]) -> Option<Small> {
    disk::read_short(bytes).or_else(|| disk::read_small(bytes))
}

#[inline(always)]
fn signed(magnitude: i128, negative: bool) -> i128 {
    if negative { -magnitude } else { magnitude }
}
