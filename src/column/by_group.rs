//! Aggregates by group, into an accumulator or a `Numeric` for each group.

use std::cmp::Ordering;

use super::aggregate::{add_squares, square};
use super::bitmap::Validity;
use super::{Column, Error, I256, exact};
use crate::cpu::column::{Lane, by_width, prefetch, rarely};
use crate::numeric::internals::Lanes;
use crate::numeric::{Accumulator, Numeric, VarianceAccumulator};
use crate::words::{Signed, Uint};

/// Groups that take more memory than this are fetched ahead of their rows.
const CACHED_BYTES: usize = 1 << 20;
const PREFETCH_ROWS: usize = 24;

impl Accumulator {
    /// Adds each row that is not null to `groups[indices[row]]`. With many groups,
    /// [`GroupSums`](super::GroupSums) is smaller and faster.
    ///
    /// Needs the feature `column`.
    ///
    /// ```
    /// # use pagesum::{column::Column, numeric::Accumulator};
    /// let mut groups = vec![Accumulator::new(); 2];
    /// Accumulator::add_by_group(&mut groups, &[0_u32, 1, 0], Column::integers(&[5, 6, 7]))?;
    /// assert_eq!(groups[0].sum()?, Some(12.into()));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Length`] and [`Error::Group`]. No row is then added.
    pub fn add_by_group<I: Copy + TryInto<usize>>(
        groups: &mut [Self],
        indices: &[I],
        column: Column<'_>,
    ) -> Result<(), Error> {
        let scale = column.check_indices(indices, groups.len())?.scale;
        by_width!(column.values.width(), T => column.each_in_group(groups, indices, #[inline(always)] |group, value: T| {
            add(group.lanes_for(1, scale), value);
        }))
    }
}

impl VarianceAccumulator {
    /// As [`Accumulator::add_by_group`].
    ///
    /// Needs the feature `column`.
    ///
    /// # Errors
    ///
    /// [`Error::Length`] and [`Error::Group`]. No row is then added.
    pub fn add_by_group<I: Copy + TryInto<usize>>(
        groups: &mut [Self],
        indices: &[I],
        column: Column<'_>,
    ) -> Result<(), Error> {
        let scale = column.check_indices(indices, groups.len())?.scale;
        by_width!(column.values.width(), T => column.each_in_group(groups, indices, #[inline(always)] |group, value: T| {
            let (sum, squares) = group.lanes_for(1, scale);
            add(sum, value);
            match value.to_i128() {
                Some(short) => squares.add_square(short),
                None => add_squares(squares, square(value)),
            }
        }))
    }
}

#[inline(always)]
fn add<T: Lane>(lanes: &mut Lanes, value: T) {
    match value.to_i128() {
        Some(short) => lanes.add_coefficient(short),
        None => lanes.add_long_coefficient(value.words()),
    }
}

impl Column<'_> {
    /// Lowers `groups[indices[row]]` to each row that is not null. A group with no row yet is
    /// `None`. As in the server, the later of two equal values stays.
    ///
    /// # Errors
    ///
    /// [`Error::Length`] and [`Error::Group`]. No group is then changed.
    pub fn min_by_group<I: Copy + TryInto<usize>>(
        &self,
        groups: &mut [Option<Numeric>],
        indices: &[I],
    ) -> Result<(), Error> {
        self.extremes_by_group::<I, false>(groups, indices)
    }

    /// As [`min_by_group`](Self::min_by_group), for the greatest values.
    ///
    /// # Errors
    ///
    /// [`Error::Length`] and [`Error::Group`].
    pub fn max_by_group<I: Copy + TryInto<usize>>(
        &self,
        groups: &mut [Option<Numeric>],
        indices: &[I],
    ) -> Result<(), Error> {
        self.extremes_by_group::<I, true>(groups, indices)
    }

    fn extremes_by_group<I: Copy + TryInto<usize>, const GREATEST: bool>(
        &self,
        groups: &mut [Option<Numeric>],
        indices: &[I],
    ) -> Result<(), Error> {
        let scale = self.check_indices(indices, groups.len())?.scale;
        // A `Numeric` has no negative scale, so it has zeros appended instead.
        let (places, zeros) = (scale.max(0) as u16, (-scale).max(0) as u32);
        let is_plain = zeros == 0 && self.values.width() <= 16;
        if self.len() / if is_plain { 32 } else { 4 } >= groups.len() {
            return by_width!(self.values.width(), T => self.extremes_of_large_groups::<T, I, GREATEST>(groups, indices));
        }
        let factor = 10_i64.checked_pow(zeros);
        // The extremes of many rows have nearly always the same sign, but those of a few do not.
        let signs_vary = groups.len() > 1024.max(self.len() / 8);
        by_width!(self.values.width(), T => match (zeros, size_of::<T>()) {
            (0, ..=16) => self.each_in_group(groups, indices, #[inline(always)] move |best, value: T| {
                let short = value.words::<2>().low_u128() as i128;
                if !matches!(best, Some(best) if best.surely_bounds::<GREATEST>(short, places, signs_vary)) {
                    keep_better(best, exact::widened(value), scale, GREATEST);
                }
            }),
            _ => self.each_in_group(groups, indices, #[inline(always)] move |best, value: T| {
                if let Some(best) = best {
                    if let (0, Some(factor)) = (value.excess(), factor)
                        && best.surely_bounds::<GREATEST>(i128::from(value.low_word()) * i128::from(factor), places, signs_vary)
                    {
                        return;
                    }
                    if bounds_long::<GREATEST>(best, value.words(), (places, zeros)) {
                        return;
                    }
                }
                keep_better(best, exact::widened(value), scale, GREATEST);
            }),
        })
    }

    /// Finds the extremes as integers, and compares only those with the `Numeric` values.
    fn extremes_of_large_groups<T: Lane, I: Copy + TryInto<usize>, const GREATEST: bool>(
        &self,
        groups: &mut [Option<Numeric>],
        indices: &[I],
    ) -> Result<(), Error> {
        let mut extremes = vec![None::<T>; groups.len()];
        self.each_in_group(
            &mut extremes,
            indices,
            #[inline(always)]
            |best, value: T| {
                let loses =
                    |best: T| if GREATEST { best.is_less(value) } else { value.is_less(best) };
                if best.is_none_or(loses) {
                    *best = Some(rarely(value));
                }
            },
        )?;
        for (best, extreme) in groups.iter_mut().zip(extremes) {
            extreme.inspect(|&it| keep_better(best, exact::widened(it), self.scale, GREATEST));
        }
        Ok(())
    }

    /// Fails for the first row that is not null and has no group.
    fn check_indices<I: Copy + TryInto<usize>>(
        &self,
        indices: &[I],
        groups: usize,
    ) -> Result<&Self, Error> {
        Error::check_length(self.len(), indices.len())?;
        // The top bit is set for an index that is too large. This form is vectorized on any processor.
        let last = (groups.min(i32::MAX as usize) as u32).wrapping_sub(1);
        let beyond = |index: &I| {
            let index = u32::try_from(group_of(*index)).unwrap_or(u32::MAX);
            index | last.wrapping_sub(index)
        };
        if (indices.iter().map(beyond).fold(0, |any, bits| any | bits) as i32) >= 0 {
            return Ok(self);
        }
        let lost =
            (0..indices.len()).find(|&row| group_of(indices[row]) >= groups && self.is_valid(row));
        lost.map_or(Ok(self), |row| Err(Error::Group { row }))
    }

    /// Gives `visit` each valid row with its group, up to the first that has none.
    #[inline(always)]
    pub(super) fn each_in_group<T: Lane, G, I: Copy + TryInto<usize>>(
        &self,
        groups: &mut [G],
        indices: &[I],
        visit: impl Fn(&mut G, T),
    ) -> Result<(), Error> {
        Error::check_length(self.len(), indices.len())?;
        let values = self.values.typed::<T>();
        let is_large = size_of::<G>() > 32 && size_of_val(groups) > CACHED_BYTES;
        if self.validity.bitmaps().is_empty() && !is_large {
            for (row, (&index, value)) in indices.iter().zip(values).enumerate() {
                visit(groups.get_mut(group_of(index)).ok_or(Error::Group { row })?, value.get());
            }
            return Ok(());
        }
        let values = &values[..indices.len()];
        for first in (0..values.len()).step_by(Validity::MAX_BITS) {
            let mut bits = self.validity.bits(first, Validity::MAX_BITS.min(values.len() - first));
            while bits != 0 {
                let row = first + bits.trailing_zeros() as usize;
                if is_large && let Some(&later) = indices.get(row + PREFETCH_ROWS) {
                    let bytes = if size_of::<G>() != size_of::<Accumulator>() {
                        size_of::<G>()
                    } else {
                        Accumulator::HOT_BYTES
                    };
                    prefetch(groups.as_ptr().wrapping_add(group_of(later)).cast(), bytes);
                }
                let group = groups.get_mut(group_of(indices[row])).ok_or(Error::Group { row })?;
                visit(group, values[row].get());
                bits &= bits - 1;
            }
        }
        Ok(())
    }
}

/// As `Numeric::surely_bounds`, for a value in two's complement that takes some zeros first.
#[inline(always)]
fn bounds_long<const GREATEST: bool>(
    best: &Numeric,
    value: Uint<4>,
    (places, zeros): (u16, u32),
) -> bool {
    let Some(best) = best.medium().filter(|best| best.scale == places.into()) else { return false };
    let (best, value) = (best.coefficient, Signed::from_twos_complement(value));
    if best.negative != value.negative {
        return value.negative == GREATEST;
    }
    let Some(magnitude) =
        (if zeros == 0 { Some(value.magnitude) } else { value.magnitude.times_power(zeros) })
    else {
        return false;
    };
    if best.negative == GREATEST {
        magnitude >= best.magnitude
    } else {
        magnitude <= best.magnitude
    }
}

#[inline(always)]
pub(super) fn group_of<I: TryInto<usize>>(index: I) -> usize {
    index.try_into().unwrap_or(usize::MAX)
}

/// Of two equal values, the new one stays.
#[cold]
#[inline(never)]
fn keep_better(best: &mut Option<Numeric>, value: I256, scale: i32, greatest: bool) {
    let worse = if greatest { Ordering::Less } else { Ordering::Greater };
    let order = match best.as_ref().map(|best| (best, best.medium().filter(|it| it.scale == scale)))
    {
        Some((_, Some(best))) => {
            Signed::from_twos_complement(value.words()).compare(best.coefficient)
        }
        Some((best, None)) => exact::to_numeric(value, scale).cmp(best),
        None => worse.reverse(),
    };
    if order != worse {
        *best = Some(exact::to_numeric(value, scale));
    }
}
