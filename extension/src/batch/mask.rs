//! A set of rows of one batch.

use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Not};

/// `PAGESUM_BATCH_ROWS`.
pub const ROWS: usize = 1024;
const WORDS: usize = ROWS / 64;

/// `PagesumMask`. The bytes are a bitmap as the library's columns take it.
#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
pub struct Mask([[u8; 8]; WORDS]);

impl Mask {
    fn from_words(word: impl Fn(usize) -> u64) -> Self {
        Self(std::array::from_fn(|index| word(index).to_le_bytes()))
    }

    fn word(&self, index: usize) -> u64 {
        u64::from_le_bytes(self.0[index])
    }

    pub fn first(rows: usize) -> Self {
        Self::from_words(|index| !u64::MAX.unbounded_shl(rows.saturating_sub(64 * index) as u32))
    }

    #[inline(always)]
    pub fn from_fn(rows: usize, mut is_set: impl FnMut(usize) -> bool) -> Self {
        let mut mask = Self::default();
        for (word, first) in mask.0.iter_mut().zip((0..rows).step_by(64)) {
            let bits =
                (first..rows.min(first + 64)).map(|row| u64::from(is_set(row)) << (row % 64));
            *word = bits.fold(0, u64::bitor).to_le_bytes();
        }
        mask
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> bool {
        self.word(row / 64) >> (row % 64) & 1 == 1
    }

    #[inline(always)]
    pub fn set(&mut self, row: usize) {
        self.set_if(row, true);
    }

    #[inline(always)]
    pub fn set_if(&mut self, row: usize, condition: bool) {
        self.0[row / 64] = (self.word(row / 64) | u64::from(condition) << (row % 64)).to_le_bytes();
    }

    pub fn is_empty(&self) -> bool {
        (0..WORDS).map(|index| self.word(index)).fold(0, u64::bitor) == 0
    }

    pub fn count(&self) -> usize {
        (0..WORDS).map(|index| self.word(index).count_ones() as usize).sum()
    }

    /// The rows in ascending order.
    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = usize> {
        let (mut index, mut word) = (0, self.word(0));
        std::iter::from_fn(move || {
            while word == 0 {
                index += 1;
                word = u64::from_le_bytes(*self.0.get(index)?);
            }
            let row = 64 * index + word.trailing_zeros() as usize;
            word &= word - 1;
            Some(row)
        })
    }

    pub fn bytes(&self) -> &[u8] {
        self.0.as_flattened()
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        self.0.as_flattened_mut()
    }
}

impl BitAnd for Mask {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self::from_words(|index| self.word(index) & other.word(index))
    }
}

impl BitOr for Mask {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self::from_words(|index| self.word(index) | other.word(index))
    }
}

/// This also sets the bits after the batch's last row.
impl Not for Mask {
    type Output = Self;

    fn not(self) -> Self {
        Self::from_words(|index| !self.word(index))
    }
}

impl BitAndAssign for Mask {
    fn bitand_assign(&mut self, other: Self) {
        *self = *self & other;
    }
}

impl BitOrAssign for Mask {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}
