//! Copies some rows of a column: those that a bitmap keeps, or those that a list names.

use super::bitmap::{self, Validity};
use super::by_group::group_of;
use super::{Bitmap, Coefficient, Column, Error};
use crate::cpu::column::{Block, Kernels, Unaligned, Values, WORD_ROWS};

impl<'a> Bitmap<'a> {
    /// The rows whose bit is set, among the first `rows`, in order. This turns the result of a
    /// comparison into a selection vector.
    ///
    /// ```
    /// # use pagesum::column::Bitmap;
    /// let selection: Vec<usize> = Bitmap::new(&[0b1101], 0).set_rows(3)?.collect();
    /// assert_eq!(selection, [0, 2]);
    /// # Ok::<(), pagesum::column::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Length`], if the bitmap is too short.
    pub fn set_rows(self, rows: usize) -> Result<impl Iterator<Item = usize> + use<'a>, Error> {
        let (bitmap, kernels) = (self.covering(rows)?, Kernels::of(None));
        Ok(bitmap::block_ranges(rows).flat_map(move |rows| {
            let (first, mut block) = (rows.start, Block::new(rows));
            bitmap::apply(kernels, &[&[bitmap]], &mut block);
            block.hard = block.valid;
            block.take_hard().map(move |index| first + index)
        }))
    }
}

impl Column<'_> {
    /// Copies the rows whose bit is set in `keep` to the start of `values`, and returns them as a
    /// column. `T` must be the type of this column's integers.
    ///
    /// If this column has a validity bitmap, that of the result is written to the start of
    /// `validity`. Otherwise `validity` may be empty.
    ///
    /// ```
    /// # use pagesum::column::{Bitmap, Column, Comparison};
    /// let (column, mut matches) = (Column::integers(&[5_i64, -1, 7]), [0]);
    /// let mut kept = vec![0_i64; column.compare(Comparison::Greater, 0, &mut matches)?];
    /// column.filter(Bitmap::new(&matches, 0), &mut kept, &mut [])?;
    /// assert_eq!(kept, [5, 7]);
    /// # Ok::<(), pagesum::column::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Mismatch`] for another `T`, and [`Error::Length`] if `keep`, `values` or `validity`
    /// is too short.
    pub fn filter<'o, T: Coefficient>(
        &self,
        keep: Bitmap<'_>,
        values: &'o mut [T],
        validity: &'o mut [u8],
    ) -> Result<Column<'o>, Error> {
        let (source, keep, kernels) =
            (self.rows_of::<T>()?, keep.covering(self.len())?, self.kernels());
        let (mut count, mut bits) = (0, BitWriter::new(validity));
        for rows in bitmap::block_ranges(self.len()) {
            let mut kept = Block::new(rows.clone());
            let end = count + bitmap::apply(kernels, &[&[keep]], &mut kept);
            if end > values.len() || self.has_validity() && end.div_ceil(8) > bits.bytes.len() {
                let room = if self.has_validity() {
                    values.len().min(bits.bytes.len().saturating_mul(8))
                } else {
                    values.len()
                };
                return Err(Error::Length {
                    expected: keep.set_rows(self.len())?.count(),
                    found: room,
                });
            }
            let masks = &kept.valid[..kept.word_count()];
            kernels.copy_kept(&kept, &source[rows.clone()], &mut values[count..end]);
            if self.has_validity() {
                let mut own = Block::new(rows);
                bitmap::apply(kernels, &[self.validity.bitmaps()], &mut own);
                masks.iter().zip(own.valid).for_each(|(&mask, valid)| bits.push_kept(valid, mask));
            }
            count = end;
        }
        self.with_rows(&values[..count], bits.finish())
    }

    /// As [`filter`](Self::filter), for the rows `indices`, in that order and with any repeats.
    ///
    /// # Errors
    ///
    /// As [`filter`](Self::filter), and [`Error::Index`].
    pub fn take<'o, T: Coefficient, I: Copy + TryInto<usize>>(
        &self,
        indices: &[I],
        values: &'o mut [T],
        validity: &'o mut [u8],
    ) -> Result<Column<'o>, Error> {
        let (source, mut bits) = (self.rows_of::<T>()?, BitWriter::new(validity));
        Error::check_room(indices.len(), values.len())?;
        for (row, (value, &index)) in values.iter_mut().zip(indices).enumerate() {
            *value = source.get(group_of(index)).ok_or(Error::Index { row })?.get();
        }
        if self.has_validity() {
            Error::check_room(indices.len(), bits.bytes.len().saturating_mul(8))?;
            for indices in indices.chunks(WORD_ROWS) {
                let of = |bitmap: &Bitmap<'_>| {
                    indices.iter().rev().fold(0, |word, &index| {
                        word << 1 | u64::from(bitmap.is_set(group_of(index)))
                    })
                };
                bits.push(
                    self.validity.bitmaps().iter().map(of).fold(u64::MAX, |all, word| all & word),
                    indices.len() as u32,
                );
            }
        }
        self.with_rows(&values[..indices.len()], bits.finish())
    }

    fn has_validity(&self) -> bool {
        !self.validity.bitmaps().is_empty()
    }

    fn rows_of<T: Coefficient>(&self) -> Result<&[Unaligned<T>], Error> {
        if self.values.width() == size_of::<T>() {
            Ok(self.values.typed())
        } else {
            Err(Error::Mismatch)
        }
    }

    fn with_rows<'o, T: Coefficient>(
        &self,
        values: &'o [T],
        validity: &'o [u8],
    ) -> Result<Column<'o>, Error> {
        let column = Column {
            values: Values::new(values),
            scale: self.scale,
            validity: Validity::NO_NULLS,
            kernel: self.kernel,
        };
        if self.has_validity() {
            column.with_validity(Bitmap::new(validity, 0))
        } else {
            Ok(column)
        }
    }
}

/// Appends bits to a bitmap that is known to have room for them.
struct BitWriter<'a> {
    bytes: &'a mut [u8],
    written: usize,
    pending: u128,
    pending_bits: u32,
}

impl<'a> BitWriter<'a> {
    fn new(bytes: &'a mut [u8]) -> Self {
        Self { bytes, written: 0, pending: 0, pending_bits: 0 }
    }

    /// The bits of `word` above `count` are zero.
    #[inline]
    fn push(&mut self, word: u64, count: u32) {
        self.pending |= u128::from(word) << self.pending_bits;
        self.pending_bits += count;
        if self.pending_bits >= 64 {
            self.bytes[self.written..][..8].copy_from_slice(&(self.pending as u64).to_le_bytes());
            (self.written, self.pending, self.pending_bits) =
                (self.written + 8, self.pending >> 64, self.pending_bits - 64);
        }
    }

    /// Appends the bits of `valid` that are set in `mask`.
    #[inline]
    fn push_kept(&mut self, valid: u64, mut mask: u64) {
        if mask.count_ones() > 32 {
            let (mut word, mut count) = (valid, 64);
            while mask != u64::MAX {
                let below = mask & !mask.wrapping_add(1);
                (word, count) = (word & below | word >> 1 & !below, count - 1);
                mask = below | mask >> 1 & !below | 1 << 63;
            }
            return self.push(word, count);
        }
        let (mut word, mut count) = (0, 0);
        while mask != 0 {
            word |= (valid >> mask.trailing_zeros() & 1) << count;
            (mask, count) = (mask & (mask - 1), count + 1);
        }
        self.push(word, count);
    }

    fn finish(self) -> &'a [u8] {
        let len = self.pending_bits.div_ceil(8) as usize;
        self.bytes[self.written..][..len].copy_from_slice(&self.pending.to_le_bytes()[..len]);
        self.bytes
    }
}
