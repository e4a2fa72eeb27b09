//! A column to read.

use std::fmt;
use std::ops::Range;

use super::bitmap::Validity;
use super::{Bitmap, Error, I256, exact};
use crate::cpu::Kernel;
use crate::cpu::column::{Kernels, Plain, Values};
use crate::numeric::{Numeric, Typmod};

/// The integers that a column is made of: `i32`, `i64`, `i128` and [`I256`].
///
/// Needs the feature `column`.
pub trait Coefficient: Plain {
    /// The most digits that always fit: 9, 18, 38 or 76.
    const MAX_PRECISION: i32;
}

impl Coefficient for i32 {
    const MAX_PRECISION: i32 = 9;
}

impl Coefficient for i64 {
    const MAX_PRECISION: i32 = 18;
}

impl Coefficient for i128 {
    const MAX_PRECISION: i32 = 38;
}

impl Coefficient for I256 {
    const MAX_PRECISION: i32 = 76;
}

pub(super) fn check_type<T: Coefficient>(typmod: Typmod) -> Result<(), Error> {
    let fits = typmod.precision() <= T::MAX_PRECISION && i8::try_from(typmod.scale()).is_ok();
    if fits { Ok(()) } else { Err(Error::Type { typmod, bits: 8 * size_of::<T>() as u32 }) }
}

/// Borrowed decimals of one scale: each is `coefficient / 10^scale`, or null.
///
/// Values are taken as they are, even those with more digits than the precision. What lies under a
/// null is never looked at as a number.
///
/// Needs the feature `column`.
///
/// ```
/// use pagesum::column::{Bitmap, Column};
/// use pagesum::numeric::Typmod;
///
/// let prices = Column::new(&[1990_i64, 7, -5], Typmod::new(10, 2)?)?;
/// let prices = prices.with_validity(Bitmap::new(&[0b101], 0))?;
/// assert_eq!(prices.get(1), None);
/// assert_eq!(prices.min().unwrap().to_string(), "-0.05");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy)]
pub struct Column<'a> {
    pub(super) values: Values<'a>,
    pub(super) scale: i32,
    pub(super) validity: Validity<'a>,
    pub(super) kernel: Option<Kernel>,
}

impl<'a> Column<'a> {
    /// A column with no nulls.
    ///
    /// # Errors
    ///
    /// [`Error::Type`].
    pub fn new<T: Coefficient>(values: &'a [T], typmod: Typmod) -> Result<Self, Error> {
        check_type::<T>(typmod)?;
        Ok(Self { scale: typmod.scale(), ..Self::integers(values) })
    }

    /// As [`new`](Self::new), from values of type `T` in this machine's byte order, at any address.
    ///
    /// # Errors
    ///
    /// [`Error::Type`] and [`Error::PartialValue`].
    pub fn from_bytes<T: Coefficient>(bytes: &'a [u8], typmod: Typmod) -> Result<Self, Error> {
        let values = Values::from_bytes::<T>(bytes).ok_or(Error::PartialValue)?;
        Ok(Self { values, ..Self::new::<T>(&[], typmod)? })
    }

    /// Plain integers, as a column of scale 0.
    pub fn integers<T: Coefficient>(values: &'a [T]) -> Self {
        Self { values: Values::new(values), scale: 0, validity: Validity::NO_NULLS, kernel: None }
    }

    /// The same values, of which those with a clear bit are null.
    ///
    /// Rows that are already null stay null, so a filter can be applied on top of the nulls. Up to
    /// three bitmaps can be attached. Combine more with [`Bitmap::intersection`].
    ///
    /// # Errors
    ///
    /// [`Error::Length`], if the bitmap is too short, and [`Error::TooManyBitmaps`].
    #[inline]
    pub fn with_validity(self, validity: Bitmap<'a>) -> Result<Self, Error> {
        Ok(Self { validity: self.validity.and(validity, self.len())?, ..self })
    }

    /// Has this column's own methods, and accumulators that take it, run on a kernel of your
    /// choice. Every kernel gives the same results.
    #[must_use]
    pub fn with_kernel(self, kernel: Kernel) -> Self {
        Self { kernel: Some(kernel), ..self }
    }

    /// The rows, null or not.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The places after the point. Negative ones lie before it.
    pub fn scale(&self) -> i32 {
        self.scale
    }

    /// Some of the rows.
    ///
    /// # Panics
    ///
    /// If they are not all in the column.
    #[must_use]
    pub fn slice(self, rows: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.len(), "no rows {rows:?} in {self:?}");
        let validity = self.validity.skip(rows.start);
        Self { values: self.values.slice(rows), validity, ..self }
    }

    /// One row's value. `None` for a null, and beyond the last row.
    pub fn get(&self, row: usize) -> Option<Numeric> {
        (row < self.len() && self.is_valid(row))
            .then(|| exact::to_numeric(self.values.get(row), self.scale))
    }

    pub(super) fn is_valid(&self, row: usize) -> bool {
        self.validity.is_valid(row)
    }

    #[inline]
    pub(super) fn kernels(&self) -> Kernels {
        Kernels::of(self.kernel)
    }
}

impl fmt::Debug for Column<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Column").field("rows", &self.len()))
            .field("bits", &(8 * self.values.width()))
            .field("scale", &self.scale)
            .finish_non_exhaustive()
    }
}
