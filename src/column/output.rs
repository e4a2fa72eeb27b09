//! A column to write, and the loop that fills it: a kernel for each block, then its hard rows.

use std::fmt;
use std::mem::MaybeUninit;

use super::input::check_type;
use super::{Bitmap, Coefficient, Error, I256, bitmap, exact};
use crate::cpu::Kernel;
use crate::cpu::column::{Block, Kernels, ValuesMut, set_bits};
use crate::numeric::{self, Rounding, Typmod};

/// Where a result goes, and what it must be like. One operation uses it up.
///
/// The operation has as many rows as the output. Each row's true value is rounded once, to the
/// output's scale, and must then fit its precision. A row is null, with the value 0, if an input is
/// null there. Every operation returns the number of nulls.
///
/// Needs the feature `column`.
///
/// ```
/// use pagesum::column::{Column, Output};
/// use pagesum::numeric::{Rounding, Typmod};
///
/// let (mut shares, mut validity) = ([0_i64; 3], [0]);
/// let nulls = Output::new(&mut shares, Typmod::new(10, 2)?)?
///     .rounding(Rounding::Floor)
///     .null_on_error(&mut validity)
///     .div(100, Column::integers(&[6, 0, -3]))?;
/// assert_eq!((shares, validity, nulls), ([1666, 0, -3334], [0b101], 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// Every operation fails with [`Error::Length`] if an input has another length, or the bitmap is
/// too short, and with [`Error::Null`] for a null where there is no bitmap. [`Error::Row`] has
/// [`FieldOverflow`](numeric::Error::FieldOverflow) for a result that does not fit, and
/// [`Inexact`](numeric::Error::Inexact) where [`Rounding::Exact`] would lose a digit. After a
/// failure, some of the output is written and some is not.
#[must_use = "an output does nothing until it is given an operation"]
pub struct Output<'a> {
    values: ValuesMut<'a>,
    pub(super) scale: i32,
    /// `None` if the integers' own range is the limit.
    precision: Option<i32>,
    pub(super) rounding: Rounding,
    validity: Option<&'a mut [u8]>,
    /// Whether a second bitmap was given, which would leave the first unwritten.
    has_second_bitmap: bool,
    null_on_error: bool,
    checks_operands: bool,
    kernel: Option<Kernel>,
}

impl<'a> Output<'a> {
    /// An output of this precision and scale, which rounds half away from zero and takes no nulls.
    ///
    /// # Errors
    ///
    /// [`Error::Type`].
    pub fn new<T: Coefficient>(values: &'a mut [T], typmod: Typmod) -> Result<Self, Error> {
        check_type::<T>(typmod).map(|()| Self::over(ValuesMut::new(values), Some(typmod)))
    }

    /// As [`new`](Self::new), over memory that is not initialised. If the operation succeeds, all
    /// of it is.
    ///
    /// # Errors
    ///
    /// [`Error::Type`].
    pub fn uninit<T: Coefficient>(
        values: &'a mut [MaybeUninit<T>],
        typmod: Typmod,
    ) -> Result<Self, Error> {
        check_type::<T>(typmod).map(|()| Self::over(ValuesMut::uninit(values), Some(typmod)))
    }

    /// As [`new`](Self::new), for values of type `T` in this machine's byte order, at any address.
    ///
    /// # Errors
    ///
    /// [`Error::Type`] and [`Error::PartialValue`].
    pub fn from_bytes<T: Coefficient>(bytes: &'a mut [u8], typmod: Typmod) -> Result<Self, Error> {
        check_type::<T>(typmod)?;
        Ok(Self::over(ValuesMut::from_bytes::<T>(bytes).ok_or(Error::PartialValue)?, Some(typmod)))
    }

    /// Plain integers: an output of scale 0 that [ignores precision](Self::ignore_precision).
    pub fn integers<T: Coefficient>(values: &'a mut [T]) -> Self {
        Self::over(ValuesMut::new(values), None)
    }

    fn over(values: ValuesMut<'a>, typmod: Option<Typmod>) -> Self {
        Self {
            values,
            scale: typmod.map_or(0, Typmod::scale),
            precision: typmod.map(Typmod::precision),
            rounding: Rounding::default(),
            validity: None,
            has_second_bitmap: false,
            null_on_error: false,
            checks_operands: false,
            kernel: None,
        }
    }

    /// Rounds in this direction.
    pub fn rounding(self, rounding: Rounding) -> Self {
        Self { rounding, ..self }
    }

    /// Takes any result that the integers hold, as Arrow's arithmetic does. One that they do not is
    /// [`OutOfRange`](numeric::Error::OutOfRange).
    pub fn ignore_precision(self) -> Self {
        Self { precision: None, ..self }
    }

    /// Fails wherever checked arithmetic in the output's own integers may fail, as Arrow's does.
    ///
    /// This [ignores precision](Self::ignore_precision), and refuses three more cases: an operand
    /// that overflows when zeros are appended to it, other than a dividend of `div`; the least
    /// integer as an operand of `div` or `rem`; and the least integer as a result.
    pub fn checked_in_width(self) -> Self {
        Self { checks_operands: true, ..self.ignore_precision() }
    }

    /// Takes nulls, and writes which rows they are as a [`Bitmap`] of offset 0. The spare bits of
    /// the last row's byte are cleared.
    ///
    /// An output has one bitmap. If it is given a second, here or by
    /// [`null_on_error`](Self::null_on_error), its operation fails with [`Error::SecondOutputBitmap`].
    pub fn with_validity(self, validity: &'a mut [u8]) -> Self {
        Self { has_second_bitmap: self.validity.is_some(), validity: Some(validity), ..self }
    }

    /// As [`with_validity`](Self::with_validity), and a row that has no result is null too.
    pub fn null_on_error(self, validity: &'a mut [u8]) -> Self {
        Self { null_on_error: true, ..self.with_validity(validity) }
    }

    /// Runs on a kernel of your choice. Every kernel gives the same results.
    pub fn with_kernel(self, kernel: Kernel) -> Self {
        Self { kernel: Some(kernel), ..self }
    }

    pub(super) fn len(&self) -> usize {
        self.values.len()
    }

    pub(super) fn width(&self) -> usize {
        self.values.width()
    }

    #[inline(always)]
    pub(super) fn greatest(&self) -> I256 {
        self.precision.map_or(I256::greatest(self.width()), exact::nines)
    }

    /// The greatest result as the conversion kernels take it.
    #[inline(always)]
    pub(super) fn kernel_limit(&self) -> u128 {
        self.greatest().to_i128().unwrap_or(i128::MAX) as u128
    }

    /// The greatest magnitude of an operand, if [`checked_in_width`](Self::checked_in_width) sets one.
    #[inline(always)]
    pub(super) fn operand_bound(&self) -> Option<I256> {
        self.checks_operands.then(|| I256::greatest(self.width()))
    }

    /// `easy` takes a block through the kernels, and `hard` computes a row that they left. An
    /// [`Overflow`](numeric::Error::Overflow) from it means a result beyond 256 bits.
    #[inline(always)]
    pub(super) fn fill(
        &mut self,
        validities: &[&[Bitmap<'_>]],
        mut easy: impl FnMut(Kernels, &mut Block, ValuesMut<'_>),
        hard: impl Fn(usize) -> Result<Result<I256, numeric::Error>, Error>,
    ) -> Result<usize, Error> {
        if let Some(validity) = &self.validity {
            if self.has_second_bitmap {
                return Err(Error::SecondOutputBitmap);
            }
            Error::check_room(self.len(), validity.len().saturating_mul(8))?;
        }
        let (kernels, mut nulls) = (Kernels::of(self.kernel), 0);
        for rows in bitmap::block_ranges(self.len()) {
            let mut block = Block::new(rows.clone());
            bitmap::apply(kernels, validities, &mut block);
            let mut out = self.values.slice(rows.clone());
            easy(kernels, &mut block, out.again());
            kernels.zero_nulls(&block, out);

            let refused_null =
                (block.null_count > 0 && self.validity.is_none()).then(|| first_null(&block));
            if block.has_hard_row() {
                self.fill_hard_rows(&mut block, refused_null.unwrap_or(rows.end), &hard)?;
            }
            match (&mut self.validity, refused_null) {
                (Some(validity), _) => bitmap::store(&block.valid, &rows, validity),
                (None, Some(row)) => return Err(Error::Null { row }),
                (None, None) => {}
            }
            nulls += block.null_count;
        }
        Ok(nulls)
    }

    /// Computes the hard rows before row `end` of the column.
    #[inline(never)]
    fn fill_hard_rows(
        &mut self,
        block: &mut Block,
        end: usize,
        hard: &impl Fn(usize) -> Result<Result<I256, numeric::Error>, Error>,
    ) -> Result<(), Error> {
        let (greatest, first, marked) = (self.greatest(), block.rows.start, block.hard);
        let least = if self.precision.is_some() || self.checks_operands {
            greatest.negated()
        } else {
            greatest.complement()
        };
        for row in set_bits(&marked[..block.word_count()])
            .map(|index| first + index)
            .take_while(|&row| row < end)
        {
            let cause = match hard(row)? {
                Ok(value) if value.is_within(least, greatest) => {
                    self.values.set(row, value);
                    continue;
                }
                Ok(_) | Err(numeric::Error::Overflow) => match self.precision {
                    Some(_) => numeric::Error::FieldOverflow,
                    None => numeric::Error::OutOfRange,
                },
                Err(cause) => cause,
            };
            if !self.null_on_error {
                return Err(Error::Row { row, cause });
            }
            self.values.set(row, I256::default());
            block.make_null(row - first);
        }
        Ok(())
    }
}

#[cold]
fn first_null(block: &Block) -> usize {
    block.rows.start + set_bits(&block.nulls()).next().expect("a row is null")
}

impl fmt::Debug for Output<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Output").field("rows", &self.len()))
            .field("bits", &(8 * self.values.width()))
            .field("precision", &self.precision)
            .field("scale", &self.scale)
            .field("rounding", &self.rounding)
            .finish_non_exhaustive()
    }
}
