//! The sum, the sum of squares and the extremes of a whole column.

use std::convert::identity;

use super::bitmap::Validity;
use super::{Column, I256, bitmap, exact};
use crate::cpu::column::{Block, Kernels, Lane, MAX_RUN_ROWS, Values, by_width, set_bits};
use crate::numeric::internals::Lanes;
use crate::numeric::{Accumulator, Numeric, VarianceAccumulator};
use crate::words::{Signed, Uint};

/// Up to this many rows are taken one by one, since that costs less than a call to a kernel.
const FEW_ROWS: usize = Validity::MAX_BITS;

impl Accumulator {
    /// Adds the rows of a column that are not null.
    ///
    /// Needs the feature `column`.
    pub fn add_column(&mut self, column: Column<'_>) {
        let (rows, sum) = column.total();
        if rows > 0 {
            self.lanes_for(rows, column.scale).add_sum(sum);
        }
    }
}

impl VarianceAccumulator {
    /// As [`Accumulator::add_column`].
    ///
    /// Needs the feature `column`.
    pub fn add_column(&mut self, column: Column<'_>) {
        let (mut sum, mut squares) = (Uint::<5>::ZERO, Uint::ZERO);
        let rows = column.each_run(|kernels, block, values| {
            let own = by_width!(values.width(), T => sum_of_squares::<T>(block.as_deref(), values));
            squares = squares.wrapping_add(own);
            kernels.add_to(&mut sum, block, values);
        });
        if rows > 0 {
            let lanes = self.lanes_for(rows, column.scale);
            lanes.0.add_sum(sum);
            add_squares(lanes.1, squares);
        }
    }
}

/// The square of a value, in `N` words. They must hold it.
#[inline(always)]
pub(super) fn square<T: Lane, const N: usize>(value: T) -> Uint<N> {
    if value.excess() == 0 {
        let short = i128::from(value.low_word());
        return Uint::from_u128((short * short) as u128);
    }
    if let Some(value) = value.to_i128() {
        let root = Uint::<2>::from_u128(value.unsigned_abs());
        let [Uint([a, b]), Uint([c, d])] = root.widening_mul(root, 2);
        return Uint([a, b, c, d]).padded(0);
    }
    let root = Signed::<4>::from_twos_complement(value.words()).magnitude;
    let halves = root.widening_mul(root, 4).map(|half| half.0);
    Uint::<8>(*halves.as_flattened().first_chunk().expect("they have eight words")).padded(0)
}

#[inline(never)]
fn sum_of_squares<T: Lane>(block: Option<&Block>, values: Values<'_>) -> Uint<9> {
    let (values, mut short, mut long) = (values.typed::<T>(), Uint::<3>::ZERO, Uint::<9>::ZERO);
    let mut add = identity(
        #[inline(always)]
        |value: T| match value.excess() {
            0 => short = short.wrapping_add(square(value.low_word())),
            _ => long = long.wrapping_add(square(value)),
        },
    );
    match block.filter(|block| block.null_count > 0) {
        None => values.iter().for_each(|value| add(value.get())),
        Some(block) => {
            set_bits(&block.valid[..block.word_count()]).for_each(|row| add(values[row].get()))
        }
    }
    long.wrapping_add(short.padded(0))
}

/// The squares have the lanes' pending scale.
pub(super) fn add_squares(lanes: &mut Lanes, squares: Uint<9>) {
    match squares.resized::<4>() {
        Some(short) => lanes.add_sum(short.padded(0)),
        None => {
            lanes.add_words(Signed { magnitude: squares, negative: false }, lanes.pending_scale())
        }
    }
}

impl Column<'_> {
    /// The exact sum, at the column's scale. `None`, for SQL's NULL, if every row is null. To add up
    /// several columns, use [`Accumulator::add_column`].
    pub fn sum(&self) -> Option<Numeric> {
        let (rows, sum) = self.total();
        let short = sum.padded::<2>(0);
        (rows > 0).then(
            #[inline(always)]
            || match short.padded(short.sign_mask()) == sum {
                true => Numeric::from_coefficient(Signed::from_twos_complement(short), self.scale),
                false => Numeric::from_coefficient(Signed::from_twos_complement(sum), self.scale),
            },
        )
    }

    /// The least value. `None` if every row is null.
    pub fn min(&self) -> Option<Numeric> {
        self.extreme::<false>()
    }

    /// The greatest value. `None` if every row is null.
    pub fn max(&self) -> Option<Numeric> {
        self.extreme::<true>()
    }

    /// The number of valid rows, and their sum in two's complement.
    #[inline(always)]
    fn total(&self) -> (u64, Uint<5>) {
        if self.len() > FEW_ROWS {
            if self.values.width() > 16 {
                return self.total_by_kernels();
            }
            let (rows, sum) = self.total_by_kernels::<3>();
            return (rows, sum.padded(sum.sign_mask()));
        }
        by_width!(self.values.width(), T => match size_of::<T>() {
            ..=8 => self.total_of_few::<T, 2>(),
            16 => self.total_of_few::<T, 3>(),
            _ => self.total_of_few::<T, 5>(),
        })
    }

    #[inline(always)]
    fn total_of_few<T: Lane, const N: usize>(&self) -> (u64, Uint<5>) {
        let (mut rows, mut sum) = (0, Uint::<N>::ZERO);
        self.each_of_few(|value: T| (rows, sum) = (rows + 1, sum.wrapping_add(value.words())));
        (rows, sum.padded(sum.sign_mask()))
    }

    #[inline(never)]
    fn total_by_kernels<const N: usize>(&self) -> (u64, Uint<N>) {
        let mut sum = Uint::ZERO;
        let rows = self.each_run(
            #[inline(always)]
            |kernels, block, values| kernels.add_to(&mut sum, block, values),
        );
        (rows, sum)
    }

    #[inline(always)]
    fn extreme<const GREATEST: bool>(&self) -> Option<Numeric> {
        if self.len() > FEW_ROWS {
            return self.extreme_by_kernels(GREATEST);
        }
        by_width!(self.values.width(), T => {
            let greatest = I256::greatest(size_of::<T>());
            let worst = if GREATEST { greatest.complement() } else { greatest };
            let (mut best, mut has_row) = (T::from_words(worst.words::<4>()), false);
            self.each_of_few(|value: T| {
                let is_better = if GREATEST { best.is_less(value) } else { value.is_less(best) };
                (best, has_row) = (if is_better { value } else { best }, true);
            });
            has_row.then(#[inline(always)] || exact::to_numeric(exact::widened(best), self.scale))
        })
    }

    #[inline(never)]
    fn extreme_by_kernels(&self, greatest: bool) -> Option<Numeric> {
        let mut best = if greatest { I256::MIN } else { I256::MAX };
        let rows = self.each_run(|kernels, block, values| {
            let own = kernels.extreme(block, values, greatest);
            best = if greatest { best.max(own) } else { best.min(own) };
        });
        (rows > 0).then(
            #[inline(always)]
            || exact::to_numeric(best, self.scale),
        )
    }

    /// Gives `visit` each valid row of a column of [`FEW_ROWS`].
    #[inline(always)]
    fn each_of_few<T: Lane>(&self, mut visit: impl FnMut(T)) {
        let values = self.values.typed::<T>();
        match self.validity.bitmaps() {
            [] => values.iter().for_each(|value| visit(value.get())),
            _ => set_bits(&[self.validity.bits(0, values.len())])
                .for_each(|row| visit(values[row].get())),
        }
    }

    /// Gives `visit` the values in parts that each have a valid row. A part comes with a block, unless
    /// the column has no bitmap. Returns the number of valid rows.
    #[inline(always)]
    fn each_run(&self, mut visit: impl FnMut(Kernels, Option<&mut Block>, Values<'_>)) -> u64 {
        let (kernels, len, mut count) = (self.kernels(), self.len(), 0);
        if self.validity.bitmaps().is_empty() && !kernels.wants_blocks(self.values) {
            for run in 0..len.div_ceil(MAX_RUN_ROWS) {
                let rows = run * MAX_RUN_ROWS..len.min((run + 1) * MAX_RUN_ROWS);
                visit(kernels, None, self.values.slice(rows));
            }
            return len as u64;
        }
        for rows in bitmap::block_ranges(len) {
            let mut block = Block::new(rows.clone());
            let valid = bitmap::apply(kernels, &[self.validity.bitmaps()], &mut block);
            if valid > 0 {
                visit(kernels, Some(&mut block), self.values.slice(rows));
            }
            count += valid as u64;
        }
        count
    }
}
