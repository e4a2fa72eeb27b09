//! Validity bitmaps, and the walk over a column's blocks.

use std::ops::Range;

use super::error::{Error, MAX_BITMAPS};
use crate::cpu::column::{BLOCK_ROWS, Bits, Block, Kernels, first_word};

/// Says which rows are null, as Arrow does: a bit for each row, the lowest bit of a byte first, and
/// 0 for a null.
///
/// Needs the feature `column`.
#[derive(Clone, Copy, Debug)]
pub struct Bitmap<'a> {
    bytes: &'a [u8],
    offset: usize,
}

impl<'a> Bitmap<'a> {
    /// The first row has bit `offset` of the bytes.
    pub const fn new(bytes: &'a [u8], offset: usize) -> Self {
        Self { bytes, offset }
    }

    /// Combines any number of bitmaps into one, whose bit is set where all of theirs are.
    ///
    /// The result covers `rows` rows, and is written to the start of `out`. The spare bits of its
    /// last byte are cleared.
    ///
    /// ```
    /// # use pagesum::column::{Bitmap, Column};
    /// let filters = [Bitmap::new(&[0b101], 0), Bitmap::new(&[0b0110], 1)];
    /// let mut bits = [0];
    /// let both = Bitmap::intersection(&filters, 3, &mut bits)?;
    /// assert_eq!(Column::integers(&[10, 999, 30]).with_validity(both)?.max(), Some(10.into()));
    /// # Ok::<(), pagesum::column::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Length`], if one of the bitmaps or `out` is too short.
    pub fn intersection(
        bitmaps: &[Bitmap<'_>],
        rows: usize,
        out: &'a mut [u8],
    ) -> Result<Self, Error> {
        Bitmap::new(out, 0).covering(rows)?;
        bitmaps.iter().try_for_each(|bitmap| bitmap.covering(rows).map(drop))?;
        let kernels = Kernels::of(None);
        for rows in block_ranges(rows) {
            let mut block = Block::new(rows);
            apply(kernels, &[bitmaps], &mut block);
            store(&block.valid, &block.rows, out);
        }
        Ok(Self::new(out, 0))
    }

    #[inline]
    pub(super) fn covering(self, rows: usize) -> Result<Self, Error> {
        let bits = self.bytes.len().saturating_mul(8).saturating_sub(self.offset);
        Error::check_room(rows, bits).map(|()| self)
    }

    #[inline]
    pub(super) fn is_set(self, row: usize) -> bool {
        self.bytes[(self.offset + row) / 8] >> ((self.offset + row) % 8) & 1 == 1
    }
}

/// The bitmaps of one input. A row is null if its bit is clear in any of them.
#[derive(Clone, Copy)]
pub(super) struct Validity<'a> {
    bitmaps: [Bitmap<'a>; MAX_BITMAPS],
    count: u8,
}

impl<'a> Validity<'a> {
    pub const NO_NULLS: Self = Self { bitmaps: [Bitmap::new(&[], 0); _], count: 0 };

    /// Adds a bitmap, which must cover `rows` rows.
    #[inline]
    pub fn and(mut self, bitmap: Bitmap<'a>, rows: usize) -> Result<Self, Error> {
        let place = self.bitmaps.get_mut(usize::from(self.count)).ok_or(Error::TooManyBitmaps)?;
        *place = bitmap.covering(rows)?;
        self.count += 1;
        Ok(self)
    }

    pub fn skip(mut self, rows: usize) -> Self {
        self.bitmaps[..self.count.into()].iter_mut().for_each(|bitmap| bitmap.offset += rows);
        self
    }

    #[inline]
    pub fn bitmaps(&self) -> &[Bitmap<'a>] {
        &self.bitmaps[..self.count.into()]
    }

    /// The rows that eight bytes cover at any offset.
    pub const MAX_BITS: usize = 56;

    /// A bit for each of at most [`MAX_BITS`](Self::MAX_BITS) rows, from row `first` on.
    #[inline(always)]
    pub fn bits(&self, first: usize, rows: usize) -> u64 {
        let mut bits = (1 << rows) - 1;
        for Bitmap { bytes, offset } in self.bitmaps() {
            bits &= first_word(&bytes[(offset + first) / 8..]) >> ((offset + first) % 8);
        }
        bits
    }

    pub fn is_valid(&self, row: usize) -> bool {
        self.bitmaps().iter().all(|bitmap| bitmap.is_set(row))
    }
}

/// The ranges of the blocks of a column.
pub(super) fn block_ranges(rows: usize) -> impl Iterator<Item = Range<usize>> {
    (0..rows.div_ceil(BLOCK_ROWS))
        .map(move |block| block * BLOCK_ROWS..rows.min((block + 1) * BLOCK_ROWS))
}

/// Makes null the rows that are so in any of the bitmaps. Returns how many stay valid.
#[inline]
pub(super) fn apply(kernels: Kernels, bitmaps: &[&[Bitmap<'_>]], block: &mut Block) -> usize {
    let mut valid = block.rows.len();
    for of_one_operand in bitmaps {
        for bitmap in *of_one_operand {
            valid = kernels.intersect(block, bitmap.bytes, bitmap.offset + block.rows.start);
        }
    }
    valid
}

/// Copies a block's bits to their place in a bitmap of the whole column.
#[inline]
pub(super) fn store(bits: &Bits, rows: &Range<usize>, bitmap: &mut [u8]) {
    let (words, rest) = bitmap[rows.start / 8..rows.end.div_ceil(8)].as_chunks_mut();
    words.iter_mut().zip(bits).for_each(|(bytes, word)| *bytes = word.to_le_bytes());
    let last = bits[words.len() % bits.len()];
    rest.iter_mut().enumerate().for_each(|(index, byte)| *byte = (last >> (8 * index)) as u8);
}
