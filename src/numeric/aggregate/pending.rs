//! Rows that are machine integers.
//!
//! Such a row is added at the lanes' pending scale, which is the largest that one has had. So a
//! group of short rows of one scale is one 128-bit sum, and allocates nothing. Each method here
//! returns false, with the rows as they were, if the lanes must take over.

use super::sum::Accumulator;
use super::variance::VarianceAccumulator;
use crate::numeric::scaled::{MEDIUM_DIGITS, Medium};
use crate::numeric::small::{self, Small, shifted};

impl Accumulator {
    #[inline(always)]
    pub(super) fn add_small(&mut self, row: Small) -> bool {
        if row.scale != self.lanes.pending_scale() {
            return self.add_at_other_scale(row);
        }
        let Some(coefficient) = row.signed() else { return false };
        self.pending_rows += 1;
        self.lanes.add_coefficient(coefficient);
        true
    }

    /// For a row that [`add_small`](Self::add_small) does not take.
    #[inline(always)]
    pub(super) fn add_medium(&mut self, row: Medium) -> bool {
        // Beside so long a row, no row is shut out by its scale.
        let is_long = !row.coefficient.magnitude.fits(2);
        if is_long && row.scale > self.lanes.pending_scale() && row.scale <= MEDIUM_DIGITS {
            self.set_pending_scale(row.scale);
        }
        let Ok(zeros) = u32::try_from(self.lanes.pending_scale() - row.scale) else { return false };
        let Ok(Ok(coefficient)) = row.coefficient.times_power(zeros).map(|it| it.resized()) else {
            return false;
        };
        self.count_row(row.scale);
        self.lanes.add_long_coefficient(coefficient.to_twos_complement());
        true
    }

    #[inline]
    pub(super) fn remove_small(&mut self, row: Small) -> bool {
        let Some(coefficient) = self.at_pending_scale(row) else { return false };
        let removed = self.uncount_if_another_stays(row.scale);
        if removed {
            self.lanes.add_coefficient(-coefficient);
        }
        removed
    }

    #[inline(never)]
    fn add_at_other_scale(&mut self, row: Small) -> bool {
        if self.should_adopt(row.scale) {
            self.set_pending_scale(row.scale);
        }
        let Some(coefficient) = self.at_pending_scale(row) else { return false };
        self.count_row(row.scale);
        self.lanes.add_coefficient(coefficient);
        true
    }

    /// A far larger scale would shut out every ordinary row after it.
    #[inline]
    fn should_adopt(&self, scale: i32) -> bool {
        scale > self.lanes.pending_scale() && scale <= small::DIGITS
    }

    /// `None` if the row has a larger scale, or too many digits.
    #[inline]
    fn at_pending_scale(&self, row: Small) -> Option<i128> {
        let coefficient = shifted(row.coefficient, self.lanes.pending_scale() - row.scale)?;
        Small { coefficient, ..row }.signed()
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
    #[inline]
    pub(super) fn add_small(&mut self, row: Small) -> bool {
        if self.values.should_adopt(row.scale) {
            self.values.set_pending_scale(row.scale);
            self.squares.set_pending_scale(2 * row.scale);
        }
        let Some(coefficient) = self.values.at_pending_scale(row) else { return false };
        self.values.count_row(row.scale);
        self.values.lanes.add_coefficient(coefficient);
        self.squares.add_square(coefficient);
        true
    }

    #[inline]
    pub(super) fn remove_small(&mut self, row: Small) -> bool {
        let Some(coefficient) = self.squarable(row) else { return false };
        let removed = self.values.uncount_if_another_stays(row.scale);
        if removed {
            self.values.lanes.add_coefficient(-coefficient);
            self.squares.add_coefficient(-coefficient * coefficient);
        }
        removed
    }

    #[inline]
    fn squarable(&self, row: Small) -> Option<i128> {
        i64::try_from(self.values.at_pending_scale(row)?).ok().map(i128::from)
    }
}
