//! Comparison, to a bitmap.

use super::operand::align;
use super::stages::Stages;
use super::{Column, Error, Operand, bitmap, exact};
use crate::cpu::column::{Block, Job, Operation, WORD_ROWS, set_bits};

/// One of SQL's comparison operators.
///
/// Needs the feature `column`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Comparison {
    /// `=`
    Equal,
    /// `<>`
    NotEqual,
    /// `<`
    Less,
    /// `<=`
    LessOrEqual,
    /// `>`
    Greater,
    /// `>=`
    GreaterOrEqual,
}

impl Comparison {
    /// The orders that satisfy it, as [`Operation::Compare`] takes them.
    fn orders(self) -> u32 {
        match self {
            Self::Less => 0b001,
            Self::Equal => 0b010,
            Self::LessOrEqual => 0b011,
            Self::Greater => 0b100,
            Self::NotEqual => 0b101,
            Self::GreaterOrEqual => 0b110,
        }
    }
}

impl Column<'_> {
    /// Compares by value, whatever the scales, and returns in how many rows the comparison holds.
    ///
    /// `matches` gets a bit for each row, as a [`Bitmap`](super::Bitmap) of offset 0 has. As in
    /// SQL's `WHERE`, the bit is clear where either side is null. So are the last byte's spare bits.
    ///
    /// ```
    /// # use pagesum::column::{Column, Comparison, Constant};
    /// let mut matches = [0];
    /// Column::integers(&[1, 2, 3]).compare(Comparison::Less, Constant::new(25, 1), &mut matches)?;
    /// assert_eq!(matches, [0b011]);
    /// # Ok::<(), pagesum::column::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Length`].
    pub fn compare<'b>(
        &self,
        comparison: Comparison,
        other: impl Into<Operand<'b>>,
        matches: &mut [u8],
    ) -> Result<usize, Error> {
        self.match_orders(comparison.orders(), other.into(), matches)
    }

    fn match_orders(
        &self,
        orders: u32,
        other: Operand<'_>,
        matches: &mut [u8],
    ) -> Result<usize, Error> {
        Error::check_room(self.len(), matches.len().saturating_mul(8))?;
        let (_, other, alignment) = align((*self).into(), other);
        let validities = [self.validity.bitmaps(), other.validity(self.len())?];
        let (mut copies, mut aligned, mut count) = (None, None, 0);
        let (a, b, kernels) = (self.values, other.values(&mut copies), self.kernels());
        for rows in bitmap::block_ranges(self.len()) {
            let (mut block, mut bits) = (Block::new(rows.clone()), [0; _]);
            bitmap::apply(kernels, &validities, &mut block);
            let operands = [a.slice(rows.clone()), b.slice(rows.clone())];
            let operands =
                Stages::new(kernels, &mut block).aligned(operands, alignment, &mut aligned);
            let job = Job::new(Operation::Compare(orders), &mut block, &operands);
            kernels.run(&mut Job { matches: Some(&mut bits), ..job });
            for index in set_bits(&block.hard) {
                let row = rows.start + index;
                let order = exact::compare([a.get(row), b.get(row)], alignment);
                let holds = orders >> (order as i8 + 1) & 1;
                bits[index / WORD_ROWS] |= u64::from(holds) << (index % WORD_ROWS);
            }
            count += bits.iter().map(|word| word.count_ones() as usize).sum::<usize>();
            bitmap::store(&bits, &rows, matches);
        }
        Ok(count)
    }
}
