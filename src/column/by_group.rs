//! Aggregates by group, into an accumulator or a `Numeric` for each group.

use std::cmp::Ordering;

use super::aggregate::{add_squares, square};
use super::{Column, Error, bitmap, exact};
use crate::cpu::column::{Block, Lane, by_width, prefetch, set_bits};
use crate::numeric::internals::Lanes;
use crate::numeric::{Accumulator, Numeric, VarianceAccumulator};
use crate::words::Signed;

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
        let (places, zeros) = (scale.max(0), (-scale).max(0) as u32);
        by_width!(self.values.width(), T => {
            if zeros == 0 && size_of::<T>() <= 16 {
                return self.each_in_group(groups, indices, #[inline(always)] move |best, value: T| {
                    match best.as_ref().and_then(|best| best.coefficient_with_scale(scale)).zip(value.to_i128()) {
                        Some((best, value)) if if GREATEST { value <= best } else { value >= best } => {}
                        _ => keep_better(best, value, scale, GREATEST),
                    }
                });
            }
            let factor = 10_i64.checked_pow(zeros).filter(|_| size_of::<T>() <= 16).map(i128::from);
            self.each_in_group(groups, indices, #[inline(always)] move |best, value: T| {
                let stays = match (best.as_ref(), factor) {
                    (None, _) => false,
                    (Some(best), Some(factor)) if value.excess() == 0 => {
                        let value = i128::from(value.low_word()) * i128::from(factor as i64);
                        best.coefficient_with_scale(places).is_some_and(|best| if GREATEST { value <= best } else { value >= best })
                    }
                    (Some(best), _) => best.medium().filter(|best| best.scale == places).is_some_and(|best| {
                        let value = Signed::<4>::from_twos_complement(value.words());
                        let value = if zeros == 0 { Ok(value) } else { value.times_power(zeros) };
                        value.is_ok_and(|value| if GREATEST { value.compare(best.coefficient).is_le() } else { value.compare(best.coefficient).is_ge() })
                    }),
                };
                if !stays {
                    keep_better(best, value, scale, GREATEST);
                }
            })
        })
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
        let kernels = self.kernels();
        for rows in bitmap::block_ranges(self.len()) {
            let mut block = Block::new(rows.clone());
            bitmap::apply(kernels, &[self.validity.bitmaps()], &mut block);
            let (indices, values) = (&indices[rows.clone()], &values[rows.clone()]);
            for index in set_bits(&block.valid[..block.word_count()]) {
                if size_of::<G>() > 32
                    && is_large
                    && let Some(&later) = indices.get(index + PREFETCH_ROWS)
                {
                    prefetch(groups.as_ptr().wrapping_add(group_of(later)));
                }
                let group = groups
                    .get_mut(group_of(indices[index]))
                    .ok_or(Error::Group { row: rows.start + index })?;
                visit(group, values[index].get());
            }
        }
        Ok(())
    }
}

#[inline(always)]
pub(super) fn group_of<I: TryInto<usize>>(index: I) -> usize {
    index.try_into().unwrap_or(usize::MAX)
}

/// Of two equal values, the new one stays.
#[cold]
#[inline(never)]
fn keep_better<T: Lane>(best: &mut Option<Numeric>, value: T, scale: i32, greatest: bool) {
    let value = exact::widened(value);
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
