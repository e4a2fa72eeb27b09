//! Comparison, to a bitmap.

use super::chain::Conversion;
use super::operand::{Kind, Term};
use super::{Column, Error, I256, Operand, bitmap, exact};
use crate::cpu::column::{Bits, Block, Kernels, Scratch, Side, Values, WORD_ROWS};
use crate::numeric::internals::ViewBuffer;
use crate::numeric::{Numeric, Rounding};

/// A set of orders is a sum of these.
const LESS: u32 = 1;
const EQUAL: u32 = 2;
const GREATER: u32 = 4;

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
    /// The orders that satisfy it.
    fn orders(self) -> u32 {
        match self {
            Self::Less => LESS,
            Self::Equal => EQUAL,
            Self::LessOrEqual => LESS | EQUAL,
            Self::Greater => GREATER,
            Self::NotEqual => LESS | GREATER,
            Self::GreaterOrEqual => GREATER | EQUAL,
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
        self.match_orders(comparison.orders(), &other.into(), matches)
    }

    fn match_orders(
        &self,
        orders: u32,
        other: &Operand<'_>,
        matches: &mut [u8],
    ) -> Result<usize, Error> {
        Error::check_room(self.len(), matches.len().saturating_mul(8))?;
        let (orders, other) = match &other.0 {
            Kind::Column(column) => (orders, Term::of(column, self.len())?),
            Kind::Constant(it) => {
                self.against_constant(orders, it.coefficient.high < 0, |rounding| {
                    exact::rescale(it.coefficient, self.scale - i32::from(it.scale), rounding).ok()
                })
            }
            Kind::Other(value) => {
                self.against_constant(orders, **value < Numeric::ZERO, |rounding| {
                    exact::from_decoded(
                        value.view(&mut ViewBuffer::default()),
                        self.scale,
                        rounding,
                    )
                    .ok()
                })
            }
        };
        let (kernels, mut unlike, mut count) = (self.kernels(), None, 0);
        let is_like = other.is_constant()
            || (other.scale, other.side.width()) == (self.scale, self.values.width());
        for rows in bitmap::block_ranges(self.len()) {
            let mut block = Block::new(rows.clone());
            bitmap::apply(kernels, &[self.validity.bitmaps(), other.validity], &mut block);
            let (a, b) = (self.values.slice(rows.clone()), other.side.slice(&rows));
            let alignment = if is_like { 0 } else { other.scale - self.scale };
            let mut bits = match b {
                Side::Column(b) if !is_like => {
                    compare_unlike(kernels, &mut block, ([a, b], alignment), orders, &mut unlike)
                }
                _ => kernels.compare(&mut block, a, b, orders),
            };
            if block.has_hard_row() {
                for row in block.take_hard() {
                    let order = exact::compare([a.get(row), b.get(row)], alignment);
                    bits[row / WORD_ROWS] |=
                        u64::from(orders >> (order as i8 + 1) & 1) << (row % WORD_ROWS);
                }
            }
            count += kernels.count(&bits[..block.word_count()]);
            bitmap::store(&bits, &rows, matches);
        }
        Ok(count)
    }

    /// An equivalent comparison with a constant of this column's scale and width. `rounded` gives
    /// the constant at that scale, unless it is beyond 256 bits.
    #[inline(always)]
    fn against_constant(
        &self,
        orders: u32,
        is_negative: bool,
        rounded: impl Fn(Rounding) -> Option<I256>,
    ) -> (u32, Term<'static>) {
        let greatest = I256::greatest(self.values.width());
        let with = |value| Term { side: Side::Constant(value), ..Term::ZERO };
        match rounded(Rounding::Floor)
            .filter(|floor| floor.is_within(greatest.complement(), greatest))
        {
            Some(floor) if rounded(Rounding::Ceiling) == Some(floor) => (orders, with(floor)),
            // A row that equals the floor is less than the constant.
            Some(floor) => ((orders & !EQUAL) | ((orders & LESS) * EQUAL), with(floor)),
            None if orders & if is_negative { GREATER } else { LESS } == 0 => (0, Term::ZERO),
            None => (LESS | EQUAL | GREATER, Term::ZERO),
        }
    }
}

/// Brings two columns to one scale and width first. That is the wider one's own width, for as long
/// as most rows fit it.
#[inline(never)]
fn compare_unlike(
    kernels: Kernels,
    block: &mut Block,
    ([a, b], alignment): ([Values<'_>; 2], i32),
    orders: u32,
    conversions: &mut Option<[Conversion; 2]>,
) -> Bits {
    if alignment.abs() > 76 {
        block.hard = block.valid;
        return [0; _];
    }
    let into =
        |width| [alignment, -alignment].map(|zeros| Conversion::new(zeros.max(0) as u32, width));
    let conversions = conversions.get_or_insert_with(|| into(a.width().max(b.width())));
    let (mut left, mut right) = (Scratch::<I256>::new(), Scratch::<I256>::new());
    loop {
        let [for_a, for_b] = conversions;
        let (a, b) =
            (for_a.apply(kernels, block, a, &mut left), for_b.apply(kernels, block, b, &mut right));
        if a.width() == size_of::<I256>() || 16 * block.hard_count() <= block.rows.len() {
            return kernels.compare(block, a, Side::Column(b), orders);
        }
        (*conversions, block.hard) = (into(2 * a.width()), [0; _]);
    }
}
