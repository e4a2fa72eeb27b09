//! What both families provide for columns, and what they are given.

use std::cmp::Ordering;
use std::ops::Range;

use super::values::{Values, ValuesMut, WORD_ROWS};

/// Rows in one call of a kernel. Two blocks of intermediate values still fit the first cache.
pub(crate) const BLOCK_ROWS: usize = 1024;
/// The parsers read this much from the start of a field, whatever its length.
pub(crate) const READ_AHEAD: usize = 32;
/// The greatest power of ten in 63 bits.
pub(crate) const MAX_EXPONENT: u32 = 18;

/// A bit for each row of a block, the first row in the lowest bit.
pub(crate) type Bits = [u64; BLOCK_ROWS / WORD_ROWS];
/// Values on their way to an encoder, which may read a vector beyond the last.
pub(crate) type Staged = [i64; BLOCK_ROWS + 8];

/// The rows that go through one or more kernels together.
pub(crate) struct Block {
    /// Its place in the column.
    pub rows: Range<usize>,
    /// Clear for a null, and beyond the last row.
    pub valid: Bits,
    /// The valid rows that some kernel gave up on. Later kernels leave them out.
    pub hard: Bits,
}

impl Block {
    /// With no null.
    #[inline]
    pub fn new(rows: Range<usize>) -> Self {
        let (mut valid, count) = ([u64::MAX; _], rows.len());
        if count < BLOCK_ROWS {
            valid[count / WORD_ROWS..].fill(0);
            valid[count / WORD_ROWS] = (1 << (count % WORD_ROWS)) - 1;
        }
        Self { rows, valid, hard: [0; _] }
    }

    /// A bit for each row that is null.
    pub fn nulls(&self) -> Bits {
        let present = Self::new(self.rows.clone()).valid;
        std::array::from_fn(|word| present[word] & !self.valid[word])
    }
}

/// The indices of the bits that are set, in order.
#[inline(always)]
pub(crate) fn set_bits(words: &[u64]) -> SetBits<'_> {
    SetBits { words, word: 0, end: 0 }
}

pub(crate) struct SetBits<'a> {
    words: &'a [u64],
    word: u64,
    /// The index just beyond the bits of `word`.
    end: usize,
}

impl Iterator for SetBits<'_> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.word == 0 {
            (self.word, self.end) = (*self.words.split_off_first()?, self.end + WORD_ROWS);
        }
        let index = self.end - WORD_ROWS + self.word.trailing_zeros() as usize;
        self.word &= self.word - 1;
        Some(index)
    }
}

/// `enum rounding` of `kernels/column_rows.h`. It has the cases of `numeric::Rounding`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Direction {
    HalfAway,
    HalfEven,
    TowardZero,
    AwayFromZero,
    Floor,
    Ceiling,
    Exact,
}

impl Direction {
    /// Whether a magnitude grows by one, given what was dropped from it. `None` if that is refused.
    #[inline(always)]
    pub fn rounds_up(
        self,
        inexact: bool,
        against_half: Ordering,
        odd: bool,
        negative: bool,
    ) -> Option<bool> {
        Some(match self {
            Self::HalfAway => against_half.is_ge(),
            Self::HalfEven => against_half.is_gt() | (against_half.is_eq() & odd),
            Self::TowardZero => false,
            Self::AwayFromZero => inexact,
            Self::Floor => inexact & negative,
            Self::Ceiling => inexact & !negative,
            Self::Exact if inexact => return None,
            Self::Exact => false,
        })
    }
}

/// What a job does with its inputs `a`, `b` and `c`. A number is a scale, unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Add,
    Subtract,
    Multiply,
    /// `a / 10^exponent`, rounded.
    Round(u32),
    /// `a * b / c`, rounded.
    Divide,
    /// `a * b % c`.
    Remainder,
    /// Sets [`Job::matches`] where the order of `a` to `b` is among these: 1 for less, 2 for equal
    /// and 4 for greater.
    Compare(u32),
    /// [`Job::results`] count 1, 2^32, 2^64 and 2^96 of the sum of `a`. The last is signed.
    Sum,
    /// [`Job::results`] start with the two words of the least `a`, or of `i128::MAX` if none.
    Least,
    Greatest,
    ToF64(u32),
    FromF64(u32),
    /// From the fields of [`Job::bytes`] that start at `a` and end at `b`, as are the next two.
    Parse(u32),
    FromWire(u32),
    FromDisk(u32),
}

/// One kernel's pass over a block.
///
/// It writes a zero for each null row, and either writes each other row's result or marks the row
/// as hard. Aggregates and comparisons leave out the hard rows.
pub(crate) struct Job<'a> {
    pub operation: Operation,
    pub block: &'a mut Block,
    pub inputs: [Values<'a>; 3],
    pub bytes: &'a [u8],
    pub out: ValuesMut<'a>,
    /// A result of a greater magnitude is hard. It is at most what `out` holds, and `i128::MAX`.
    pub limit: u128,
    pub direction: Direction,
    pub results: [u64; 4],
    pub matches: Option<&'a mut Bits>,
}

impl<'a> Job<'a> {
    /// With no output, and zeros for the inputs that are not given.
    #[inline]
    pub fn new(operation: Operation, block: &'a mut Block, given: &[Values<'a>]) -> Self {
        let mut inputs = [Values::ZEROS; 3];
        inputs[..given.len()].copy_from_slice(given);
        Self {
            operation,
            block,
            inputs,
            bytes: &[],
            out: ValuesMut::default(),
            limit: i128::MAX as u128,
            direction: Direction::Exact,
            results: [0; 4],
            matches: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Text,
    Wire,
}

impl Format {
    /// The greatest scale that the kernels write.
    pub fn max_scale(self) -> u32 {
        match self {
            Self::Text => 31,
            Self::Wire => 127,
        }
    }
}

/// Appends some rows of a block to `bytes`, and nothing for a null. No value is `i64::MIN`.
pub(crate) struct Encoding<'a> {
    pub format: Format,
    pub scale: u32,
    pub values: &'a Staged,
    pub valid: &'a Bits,
    pub rows: Range<usize>,
    pub bytes: &'a mut Vec<u8>,
    /// Gets the length of `bytes` after each of the rows.
    pub ends: ValuesMut<'a>,
}

/// Each needs its instruction set, and arguments that the method of the same name has checked.
pub(crate) struct Functions {
    pub(super) run: unsafe fn(&mut Job<'_>),
    pub(super) encode: unsafe fn(&mut Encoding<'_>),
    /// `bits` has a byte more than `words`.
    pub(super) intersect: unsafe fn(words: &mut [u64], bits: &[u8], shift: u32) -> usize,
}
