//! Validity bitmaps, and the walk over a column's blocks.

use std::ops::Range;

use super::Error;
use crate::cpu::column::{BLOCK_ROWS, Bits, Block, Kernels};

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

    pub(super) fn covering(self, rows: usize) -> Result<Self, Error> {
        let bits = self.bytes.len().saturating_mul(8).saturating_sub(self.offset);
        Error::check_room(rows, bits).map(|()| self)
    }

    pub(super) fn skip(self, rows: usize) -> Self {
        Self { offset: self.offset + rows, ..self }
    }

    pub(super) fn is_set(self, row: usize) -> bool {
        self.bytes[(self.offset + row) / 8] >> ((self.offset + row) % 8) & 1 == 1
    }
}

/// The ranges of the blocks of a column.
pub(super) fn block_ranges(rows: usize) -> impl Iterator<Item = Range<usize>> {
    (0..rows.div_ceil(BLOCK_ROWS))
        .map(move |block| block * BLOCK_ROWS..rows.min((block + 1) * BLOCK_ROWS))
}

/// Makes null the rows that are so in any of the bitmaps. Returns how many stay valid.
#[inline]
pub(super) fn apply(kernels: Kernels, bitmaps: &[Option<Bitmap<'_>>], block: &mut Block) -> usize {
    let mut valid = block.rows.len();
    for bitmap in bitmaps.iter().flatten() {
        valid = kernels.intersect(block, bitmap.bytes, bitmap.offset + block.rows.start);
    }
    valid
}

/// Copies a block's bits to their place in a bitmap of the whole column.
pub(super) fn store(bits: &Bits, rows: &Range<usize>, bitmap: &mut [u8]) {
    let bytes = &mut bitmap[rows.start / 8..rows.end.div_ceil(8)];
    bytes.copy_from_slice(&bits.map(u64::to_le_bytes).as_flattened()[..bytes.len()]);
}
