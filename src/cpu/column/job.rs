//! What both families provide for columns, and what they are given.

use std::ops::Range;

use super::values::{BLOCK_ROWS, Values, ValuesMut, WORD_ROWS};
use crate::words::Rounding;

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
    pub null_count: usize,
    /// Whether the last kernel has left a zero in each null row of its output.
    pub is_zeroed: bool,
}

impl Block {
    /// With no null.
    #[inline]
    pub fn new(rows: Range<usize>) -> Self {
        Self { valid: first_bits(rows.len()), rows, hard: [0; _], null_count: 0, is_zeroed: true }
    }

    /// The words of its bitmaps that stand for rows.
    #[inline(always)]
    pub fn word_count(&self) -> usize {
        self.rows.len().div_ceil(WORD_ROWS)
    }

    /// A bit for each row that is null.
    #[inline]
    pub fn nulls(&self) -> Bits {
        let present = first_bits(self.rows.len());
        std::array::from_fn(|word| present[word] & !self.valid[word])
    }

    #[inline(always)]
    pub fn has_hard_row(&self) -> bool {
        self.hard.iter().fold(0, |any, word| any | word) != 0
    }

    pub fn hard_count(&self) -> usize {
        let words = if self.has_hard_row() { self.word_count() } else { 0 };
        self.hard[..words].iter().map(|word| word.count_ones() as usize).sum()
    }

    /// The row must be valid.
    #[inline(always)]
    pub fn make_null(&mut self, row: usize) {
        self.valid[row / WORD_ROWS] &= !(1 << (row % WORD_ROWS));
        self.null_count += 1;
    }

    /// Marks those of these rows that are valid.
    pub fn mark_hard(&mut self, rows: &Bits) {
        self.hard = std::array::from_fn(|word| self.hard[word] | rows[word] & self.valid[word]);
    }

    #[cold]
    pub fn mark_row_hard(&mut self, row: usize) {
        self.hard[row / WORD_ROWS] |= self.valid[row / WORD_ROWS] & 1 << (row % WORD_ROWS);
    }

    /// Gives the hard rows, which are then no longer marked.
    #[inline(always)]
    pub fn take_hard(&mut self) -> impl Iterator<Item = usize> + use<> {
        let words = if self.has_hard_row() { self.word_count() } else { 0 };
        let rows = std::mem::take(&mut self.hard).into_iter().take(words).enumerate();
        rows.flat_map(|(index, mut word)| {
            std::iter::from_fn(move || {
                let row = (word != 0).then(|| index * WORD_ROWS + word.trailing_zeros() as usize);
                word &= word.wrapping_sub(1);
                row
            })
        })
    }
}

/// Stands in for a kernel where none applies: every valid row is hard.
pub(crate) fn give_up(block: &mut Block, out: &mut ValuesMut<'_>) {
    block.hard = block.valid;
    out.clear();
    block.is_zeroed = true;
}

/// Copies the bitmap out of a table. Changing one word afterwards would cost a second copy.
#[inline(always)]
fn first_bits(count: usize) -> Bits {
    const BYTES: usize = BLOCK_ROWS / 8;
    /// For each number of bits in the last byte: full bytes, that byte, and zeros.
    static PATTERNS: [[u8; 2 * BYTES]; 8] = {
        let (mut patterns, mut index) = ([[0; _]; _], 0);
        while index < 8 * (BYTES + 1) {
            let (odd, byte) = (index % 8, index / 8);
            patterns[odd][byte] = if byte < BYTES { u8::MAX } else { (1 << odd) - 1 };
            index += 1;
        }
        patterns
    };
    let words = PATTERNS[count % 8][BYTES - count / 8..][..BYTES].as_chunks().0;
    std::array::from_fn(|word| u64::from_le_bytes(words[word]))
}

/// The first 64 bits of a bitmap, with zeros for those that it lacks.
#[inline(always)]
pub(crate) fn first_word(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(eight) => u64::from_le_bytes(*eight),
        None => bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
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

/// What a job does with its inputs `a`, `b` and `c`. A number is a scale, unless it says otherwise.
///
/// The operations up to [`ToF64`](Self::ToF64) take 128-bit inputs, and exist only in C.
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
    pub rounding: Rounding,
    pub results: [u64; 4],
    pub matches: Option<&'a mut Bits>,
}

impl<'a> Job<'a> {
    /// With no output, and zeros for the inputs that are not given.
    #[inline]
    pub fn new(operation: Operation, block: &'a mut Block, given: &[Values<'a>]) -> Self {
        let input = |index: usize| given.get(index).copied().unwrap_or(Values::ZEROS);
        Self {
            operation,
            block,
            inputs: [input(0), input(1), input(2)],
            bytes: &[],
            out: ValuesMut::default(),
            limit: i128::MAX as u128,
            rounding: Rounding::Exact,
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
    /// The width of the C kernels' vectors, or 0 for the Rust family.
    pub(super) vector_bytes: usize,
    pub(super) run: unsafe fn(&mut Job<'_>),
    pub(super) encode: unsafe fn(&mut Encoding<'_>),
    /// `bits` has a byte more than `words`.
    pub(super) intersect: unsafe fn(words: &mut [u64], bits: &[u8], shift: u32) -> usize,
}
