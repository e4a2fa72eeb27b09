//! Columns into the accumulators, and their least and greatest values.

use std::cmp::Ordering;

use super::exact::{self, Signed};
use super::stages::Stages;
use super::wide::Wide;
use super::{Column, Error, I256, bitmap};
use crate::cpu::column::{Block, Operation, set_bits};
use crate::numeric::internals::{Lanes, ViewBuffer, compare_views};
use crate::numeric::{Accumulator, Numeric, VarianceAccumulator};

impl Accumulator {
    /// Adds the rows of a column that are not null.
    ///
    /// Needs the feature `column`.
    pub fn add_column(&mut self, column: Column<'_>) {
        column.each_block(|stages, valid| {
            let values = stages.part(column.values);
            let lanes = self.lanes_for(valid as u64, column.scale);
            add(lanes, join_parts(stages.aggregate(Operation::Sum, values)), column.scale);
            set_bits(&stages.block.hard).for_each(|row| add(lanes, values.get(row), column.scale));
        });
    }

    /// Adds each row that is not null to `groups[indices[row]]`.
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
        column.each_in_group(groups, indices, |group, value| {
            add(group.lanes_for(1, column.scale), value, column.scale);
        })
    }
}

impl VarianceAccumulator {
    /// As [`Accumulator::add_column`].
    ///
    /// Needs the feature `column`.
    pub fn add_column(&mut self, column: Column<'_>) {
        let mut scratch = None;
        column.each_block(|stages, valid| {
            let (values, (sum, squares)) =
                (stages.part(column.values), self.lanes_for(valid as u64, column.scale));
            // A row that is easy to square is easy to sum, so both sums leave out the same rows.
            let squared = stages.step(Operation::Multiply, &[values, values], &mut scratch);
            add(sum, join_parts(stages.aggregate(Operation::Sum, values)), column.scale);
            add(squares, join_parts(stages.aggregate(Operation::Sum, squared)), 2 * column.scale);
            for row in set_bits(&stages.block.hard) {
                add_with_square((sum, squares), values.get(row), column.scale);
            }
        });
    }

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
        column.each_in_group(groups, indices, |group, value| {
            add_with_square(group.lanes_for(1, column.scale), value, column.scale);
        })
    }
}

impl Column<'_> {
    /// The least value. `None`, for SQL's NULL, if every row is null.
    pub fn min(&self) -> Option<Numeric> {
        self.extreme(Operation::Least, I256::min)
    }

    /// The greatest value. `None` if every row is null.
    pub fn max(&self) -> Option<Numeric> {
        self.extreme(Operation::Greatest, I256::max)
    }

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
        self.each_in_group(groups, indices, |least, value| {
            keep_unless(Ordering::Greater, least, value, self.scale);
        })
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
        self.each_in_group(groups, indices, |greatest, value| {
            keep_unless(Ordering::Less, greatest, value, self.scale);
        })
    }

    fn extreme(&self, operation: Operation, better: fn(I256, I256) -> I256) -> Option<Numeric> {
        let mut best = None;
        self.each_block(|stages, _| {
            let values = stages.part(self.values);
            let [low, high, ..] = stages.aggregate(operation, values);
            let easy = (stages.block.hard != stages.block.valid)
                .then(|| I256::from(i128::from(high as i64) << 64 | i128::from(low)));
            let hard = set_bits(&stages.block.hard).map(|row| values.get(row));
            best = hard.chain(easy).chain(best).reduce(better);
        });
        best.map(|best| exact::to_numeric(best, self.scale))
    }

    /// Gives `visit` each block that has valid rows, and their number.
    #[inline(always)]
    fn each_block(&self, mut visit: impl FnMut(&mut Stages<'_>, usize)) {
        let kernels = self.kernels();
        for rows in bitmap::block_ranges(self.len()) {
            let mut block = Block::new(rows);
            let valid = bitmap::apply(kernels, &[self.validity.bitmaps()], &mut block);
            if valid > 0 {
                visit(&mut Stages::new(kernels, &mut block), valid);
            }
        }
    }

    #[inline(always)]
    fn each_in_group<G, I: Copy + TryInto<usize>>(
        &self,
        groups: &mut [G],
        indices: &[I],
        visit: impl Fn(&mut G, I256),
    ) -> Result<(), Error> {
        Error::check_length(self.len(), indices.len())?;
        let group_of = |row: usize| indices[row].try_into().unwrap_or(usize::MAX);
        let is_lost = |&row: &usize| group_of(row) >= groups.len() && self.is_valid(row);
        if let Some(row) = (0..indices.len()).find(is_lost) {
            return Err(Error::Group { row });
        }
        self.each_block(|stages, _| {
            for row in set_bits(&stages.block.valid).map(|index| stages.block.rows.start + index) {
                visit(&mut groups[group_of(row)], self.values.get(row));
            }
        });
        Ok(())
    }
}

/// The total of what [`Operation::Sum`] gives.
fn join_parts(parts: [u64; 4]) -> I256 {
    let lower = u128::from(parts[0]) + (u128::from(parts[1]) << 32);
    let upper = i128::from(parts[2]) + (i128::from(parts[3] as i64) << 32) + (lower >> 64) as i128;
    I256 { low: (upper as u128) << 64 | u128::from(lower as u64), high: upper >> 64 }
}

#[inline(always)]
fn add(lanes: &mut Lanes, value: I256, scale: i32) {
    match value.to_i128() {
        Some(value) => lanes.add_coefficient(value),
        None => exact::with_view(value, scale, |view| lanes.add(view)),
    }
}

#[inline(always)]
fn add_with_square((sum, squares): (&mut Lanes, &mut Lanes), value: I256, scale: i32) {
    add(sum, value, scale);
    match value.to_i128().and_then(|value| i64::try_from(value).ok()) {
        Some(value) => squares.add_coefficient(i128::from(value) * i128::from(value)),
        None => add_long_square(squares, value, scale),
    }
}

#[inline(never)]
fn add_long_square(squares: &mut Lanes, value: I256, scale: i32) {
    let root: Wide<8> = Signed::new(value).expect("it fits").magnitude;
    let magnitude = root.checked_mul(root).expect("512 bits hold the square");
    Signed { magnitude, negative: false }.with_view(2 * scale, |view| squares.add(view));
}

/// Replaces `best` with the value, unless the value has this order to it.
#[inline(always)]
fn keep_unless(worse: Ordering, best: &mut Option<Numeric>, value: I256, scale: i32) {
    let order = match (&*best, value.to_i128()) {
        (None, _) => worse.reverse(),
        (Some(best), Some(narrow)) if scale >= 0 => {
            Numeric::from_scaled_i128(narrow, scale).expect("a column's scale").cmp(best)
        }
        (Some(best), _) => match best.view(&mut ViewBuffer::default()) {
            Ok(best) => exact::with_view(value, scale, |view| compare_views(view, best)),
            Err(_) => Numeric::ZERO.cmp(best),
        },
    };
    if order != worse {
        *best = Some(exact::to_numeric(value, scale));
    }
}
