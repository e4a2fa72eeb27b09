//! Compact states for aggregates over many groups.
//!
//! A state is a table of machine words with one record for each group. Each sum has one word more
//! than its terms, so 2^63 rows cannot overflow it, and adding a row needs no test.

use std::cell::Cell;
use std::collections::TryReserveError;
use std::fmt;

use super::aggregate::{add_squares, square};
use super::input::check_type;
use super::{Coefficient, Column, Error, I256, exact};
use crate::cpu::column::{Lane, Pair, Quad};
use crate::numeric::{Accumulator, Numeric, Typmod, VarianceAccumulator};
use crate::words::{Signed, Uint};

#[derive(Clone)]
struct Table {
    words: Vec<u64>,
    record_words: usize,
    /// The width and the scale of the columns that it takes.
    width: usize,
    scale: i32,
    /// For the extremes, whether each group has had the one value whose record is all zeros. It
    /// stays empty until some group has.
    had_worst: Vec<bool>,
}

impl Table {
    fn new<T: Coefficient>(typmod: Typmod, record_words: usize) -> Result<Self, Error> {
        check_type::<T>(typmod)?;
        Ok(Self {
            words: Vec::new(),
            record_words,
            width: size_of::<T>(),
            scale: typmod.scale(),
            had_worst: Vec::new(),
        })
    }

    fn record(&self, group: usize) -> &[u64] {
        assert!(group < self.words.len() / self.record_words, "there is no group {group}");
        &self.words[group * self.record_words..][..self.record_words]
    }

    #[inline(always)]
    fn update<T: Lane, I: Copy + TryInto<usize>, const WORDS: usize>(
        &mut self,
        indices: &[I],
        column: &Column<'_>,
        update: impl Fn(&mut [u64; WORDS], T),
    ) -> Result<(), Error> {
        if (column.values.width(), column.scale) != (self.width, self.scale) {
            return Err(Error::Mismatch);
        }
        column.each_in_group(self.words.as_chunks_mut().0, indices, update)
    }
}

/// The words of a sum of values of this width, and of a sum of their squares.
const fn sum_words(width: usize) -> [usize; 2] {
    [width.div_ceil(8) + 1, width / 4 + 1]
}

#[inline(always)]
fn add_to<const N: usize>(words: &mut [u64], value: Uint<N>) {
    let sum = words.first_chunk_mut().expect("the record has room");
    *sum = Uint(*sum).wrapping_add(value).0;
}

/// A record starts with the count, and the sum comes next.
#[inline(always)]
fn add_row<T: Lane, const N: usize, const WORDS: usize>(record: &mut [u64; WORDS], value: T) {
    record[0] += 1;
    add_to::<N>(&mut record[1..], value.words());
}

#[inline(always)]
fn add_with_square<T: Lane, const N: usize, const M: usize, const WORDS: usize>(
    record: &mut [u64; WORDS],
    value: T,
) {
    add_row::<T, N, WORDS>(record, value);
    add_to::<M>(&mut record[1 + N..], square(value));
}

/// Extends the sign.
fn widened<const N: usize>(words: &[u64]) -> Uint<N> {
    let sign = (words[words.len() - 1] as i64 >> 63) as u64;
    Uint(std::array::from_fn(|index| words.get(index).copied().unwrap_or(sign)))
}

macro_rules! has_groups {
    ($($State:ident),*) => {$(
        impl $State {
            /// The number of groups.
            pub fn len(&self) -> usize {
                self.table.words.len() / self.table.record_words
            }

            /// Whether there are no groups.
            pub fn is_empty(&self) -> bool {
                self.table.words.is_empty()
            }

            /// Changes the number of groups. A new group has no rows.
            pub fn resize(&mut self, groups: usize) {
                self.table.words.resize(groups.saturating_mul(self.table.record_words), 0);
                self.table.had_worst.truncate(groups);
            }

            /// As [`resize`](Self::resize), but it reserves no memory for further groups.
            ///
            /// # Errors
            ///
            /// Those of [`Vec::try_reserve_exact`]. The state is then unchanged.
            pub fn try_resize(&mut self, groups: usize) -> Result<(), TryReserveError> {
                let more = groups.saturating_sub(self.len());
                self.table.words.try_reserve_exact(more.saturating_mul(self.table.record_words))?;
                self.resize(groups);
                Ok(())
            }
        }

        impl fmt::Debug for $State {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                (f.debug_struct(stringify!($State)).field("groups", &self.len()))
                    .field("bits", &(8 * self.table.width))
                    .field("scale", &self.table.scale)
                    .finish_non_exhaustive()
            }
        }
    )*};
}

has_groups!(GroupSums, GroupVariances, GroupExtremes);

/// The count and the exact sum of each of many groups, for columns of one width and scale.
///
/// A group takes 24 bytes for columns of up to 64 bits, 32 bytes for 128 bits, and 48 for 256.
///
/// Needs the feature `column`.
///
/// ```
/// use pagesum::column::{Column, GroupSums};
/// use pagesum::numeric::Typmod;
///
/// let money = Typmod::new(15, 2)?;
/// let mut sums = GroupSums::new::<i64>(money)?;
/// sums.resize(2);
/// sums.add(&[0_u32, 1, 0], Column::new(&[150_i64, 6, 25], money)?)?;
/// assert_eq!(sums.sum(0).unwrap().to_string(), "1.75");
/// assert_eq!(sums.accumulator(0).avg()?.unwrap().to_string(), "0.87500000000000000000");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Panics
///
/// The methods that take the index of one group panic if there is no such group.
#[derive(Clone)]
pub struct GroupSums {
    table: Table,
}

impl GroupSums {
    /// A state with no groups, for columns of this type.
    ///
    /// # Errors
    ///
    /// [`Error::Type`].
    pub fn new<T: Coefficient>(typmod: Typmod) -> Result<Self, Error> {
        Ok(Self { table: Table::new::<T>(typmod, 1 + sum_words(size_of::<T>())[0])? })
    }

    /// Adds each row that is not null to the group `indices[row]`.
    ///
    /// # Errors
    ///
    /// [`Error::Length`] and [`Error::Mismatch`], before any row is added. [`Error::Group`], after
    /// the rows before that one have been added.
    pub fn add<I: Copy + TryInto<usize>>(
        &mut self,
        indices: &[I],
        column: Column<'_>,
    ) -> Result<(), Error> {
        match self.table.width {
            4 => self.table.update(indices, &column, add_row::<i32, 2, 3>),
            8 => self.table.update(indices, &column, add_row::<i64, 2, 3>),
            16 => self.table.update(indices, &column, add_row::<Pair, 3, 4>),
            _ => self.table.update(indices, &column, add_row::<Quad, 5, 6>),
        }
    }

    /// The rows of a group that were not null.
    pub fn count(&self, group: usize) -> u64 {
        self.table.record(group)[0]
    }

    /// The sum of a group. `None` if it has no rows.
    pub fn sum(&self, group: usize) -> Option<Numeric> {
        let record = self.table.record(group);
        let sum = Signed::from_twos_complement(widened::<5>(&record[1..]));
        (record[0] > 0).then(|| Numeric::from_coefficient(sum, self.table.scale))
    }

    /// Adds the rows of a group to an accumulator.
    pub fn merge_into(&self, group: usize, accumulator: &mut Accumulator) {
        if let [rows @ (1..), sum @ ..] = self.table.record(group) {
            accumulator.lanes_for(*rows, self.table.scale).add_sum(widened(sum));
        }
    }

    /// An accumulator with the rows of a group, which gives their average, or a state to store.
    pub fn accumulator(&self, group: usize) -> Accumulator {
        let mut accumulator = Accumulator::new();
        self.merge_into(group, &mut accumulator);
        accumulator
    }
}

/// As [`GroupSums`], with the sum of the squares too.
///
/// A group takes 40, 48, 72 or 120 bytes, for columns of 32, 64, 128 or 256 bits.
///
/// Needs the feature `column`.
#[derive(Clone)]
pub struct GroupVariances {
    table: Table,
}

impl GroupVariances {
    /// As [`GroupSums::new`].
    ///
    /// # Errors
    ///
    /// [`Error::Type`].
    pub fn new<T: Coefficient>(typmod: Typmod) -> Result<Self, Error> {
        let [sum, squares] = sum_words(size_of::<T>());
        Ok(Self { table: Table::new::<T>(typmod, 1 + sum + squares)? })
    }

    /// As [`GroupSums::add`].
    ///
    /// # Errors
    ///
    /// Those of [`GroupSums::add`].
    pub fn add<I: Copy + TryInto<usize>>(
        &mut self,
        indices: &[I],
        column: Column<'_>,
    ) -> Result<(), Error> {
        match self.table.width {
            4 => self.table.update(indices, &column, add_with_square::<i32, 2, 2, 5>),
            8 => self.table.update(indices, &column, add_with_square::<i64, 2, 3, 6>),
            16 => self.table.update(indices, &column, add_with_square::<Pair, 3, 5, 9>),
            _ => self.table.update(indices, &column, add_with_square::<Quad, 5, 9, 15>),
        }
    }

    /// As [`GroupSums::merge_into`].
    pub fn merge_into(&self, group: usize, accumulator: &mut VarianceAccumulator) {
        if let [rows @ (1..), sums @ ..] = self.table.record(group) {
            let (sum, squares) = sums.split_at(sum_words(self.table.width)[0]);
            let lanes = accumulator.lanes_for(*rows, self.table.scale);
            lanes.0.add_sum(widened(sum));
            add_squares(lanes.1, widened(squares));
        }
    }

    /// An accumulator with the rows of a group, which gives their variance and deviation.
    pub fn accumulator(&self, group: usize) -> VarianceAccumulator {
        let mut accumulator = VarianceAccumulator::new();
        self.merge_into(group, &mut accumulator);
        accumulator
    }
}

/// The least or the greatest value of each of many groups, for columns of one width and scale.
///
/// A group takes the column's width, but at least 8 bytes.
///
/// Needs the feature `column`.
#[derive(Clone)]
pub struct GroupExtremes {
    /// A record is the greatest key so far. A key is a value with the bits of `flip` inverted, as
    /// an unsigned integer. So the key of the worst value is zero, as is that of a new group.
    table: Table,
    /// The sign bit for the greatest value, and all other bits for the least.
    flip: Uint<4>,
}

#[inline(always)]
fn flip_for(words: usize, greatest: bool) -> Uint<4> {
    I256::greatest(8 * words).words().xor(u64::from(greatest).wrapping_neg())
}

impl GroupExtremes {
    /// A state for SQL's `min`, with no groups, for columns of this type.
    ///
    /// # Errors
    ///
    /// [`Error::Type`].
    pub fn least<T: Coefficient>(typmod: Typmod) -> Result<Self, Error> {
        let words = size_of::<T>().div_ceil(8);
        Ok(Self { table: Table::new::<T>(typmod, words)?, flip: flip_for(words, false) })
    }

    /// The same for SQL's `max`.
    ///
    /// # Errors
    ///
    /// [`Error::Type`].
    pub fn greatest<T: Coefficient>(typmod: Typmod) -> Result<Self, Error> {
        Self::least::<T>(typmod).map(|least| Self { flip: least.flip.xor(u64::MAX), ..least })
    }

    /// As [`GroupSums::add`].
    ///
    /// # Errors
    ///
    /// Those of [`GroupSums::add`].
    pub fn add<I: Copy + TryInto<usize>>(
        &mut self,
        indices: &[I],
        column: Column<'_>,
    ) -> Result<(), Error> {
        match self.flip.0[3] >> 63 == 1 {
            true => self.add_toward::<I, true>(indices, &column),
            false => self.add_toward::<I, false>(indices, &column),
        }
    }

    fn add_toward<I: Copy + TryInto<usize>, const GREATEST: bool>(
        &mut self,
        indices: &[I],
        column: &Column<'_>,
    ) -> Result<(), Error> {
        match self.table.width {
            4 => self.keep_best::<i32, I, GREATEST, 1, 2>(indices, column),
            8 => self.keep_best::<i64, I, GREATEST, 1, 2>(indices, column),
            16 => self.keep_best::<Pair, I, GREATEST, 2, 2>(indices, column),
            _ => self.keep_best::<Quad, I, GREATEST, 4, 4>(indices, column),
        }
    }

    /// Keys have `WORDS` words, and are compared in `N`.
    #[inline(always)]
    fn keep_best<
        T: Lane,
        I: Copy + TryInto<usize>,
        const GREATEST: bool,
        const WORDS: usize,
        const N: usize,
    >(
        &mut self,
        indices: &[I],
        column: &Column<'_>,
    ) -> Result<(), Error> {
        let saw_worst = Cell::new(false);
        let key_of = move |value: T| -> [u64; WORDS] {
            let flip = flip_for(WORDS, GREATEST);
            std::array::from_fn(|index| value.words::<4>().0[index] ^ flip.0[index])
        };
        let result = self.table.update(
            indices,
            column,
            #[inline(always)]
            |best: &mut [u64; WORDS], value| {
                let key = key_of(value);
                // One test finds both a better key and, by wrapping around, a key of zero.
                let lower = Uint(key).padded::<N>(0).wrapping_sub(Uint::ONE);
                if size_of::<T>() == 4 {
                    best[0] = best[0].max(key[0]);
                } else if lower >= Uint(*best).padded(0) {
                    if Uint(key).is_zero() { saw_worst.set(true) } else { *best = key }
                }
            },
        );
        if saw_worst.get() {
            self.table.had_worst.resize(self.len(), false);
            // This stops at the same row as the pass above.
            _ = column.each_in_group(&mut self.table.had_worst, indices, |had, value| {
                *had |= key_of(value) == [0; WORDS]
            });
        }
        result
    }

    /// The least or the greatest value of a group. `None` if it has no rows.
    ///
    /// # Panics
    ///
    /// If there is no such group.
    pub fn get(&self, group: usize) -> Option<Numeric> {
        let key = self.table.record(group);
        let bits: [u64; 4] =
            std::array::from_fn(|index| key.get(index).map_or(0, |word| word ^ self.flip.0[index]));
        let has_rows =
            key.iter().any(|&word| word != 0) || self.table.had_worst.get(group) == Some(&true);
        has_rows.then(|| {
            exact::to_numeric(I256::from_words(widened(&bits[..key.len()])), self.table.scale)
        })
    }
}
