//! Texts or binary values that lie in one buffer.

use std::fmt;

use super::bitmap::Validity;
use super::{Bitmap, Error};
use crate::cpu::column::{Plain, Values};

/// The integers that say where fields lie: `i32` and `i64`, as in Arrow.
///
/// Needs the feature `column`.
pub trait Offset: Plain + TryFrom<usize> + Into<i64> {}

impl Offset for i32 {}
impl Offset for i64 {}

/// A borrowed text or binary value for each row, or a null. The offsets of a null may be anything.
///
/// Needs the feature `column`.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    pub(super) starts: Values<'a>,
    pub(super) ends: Values<'a>,
    pub(super) bytes: &'a [u8],
    pub(super) validity: Validity<'a>,
    pub(super) empty_is_null: bool,
}

impl<'a> Fields<'a> {
    /// Fields that lie back to back, as in Arrow: row `i` is `bytes[offsets[i]..offsets[i + 1]]`.
    pub fn new<O: Offset>(offsets: &'a [O], bytes: &'a [u8]) -> Self {
        let ends = offsets.get(1..).unwrap_or_default();
        let starts = Values::new(&offsets[..ends.len()]);
        Self {
            starts,
            ends: Values::new(ends),
            bytes,
            validity: Validity::NO_NULLS,
            empty_is_null: false,
        }
    }

    /// Fields that lie anywhere, as in a CSV file or a COPY stream: row `i` is
    /// `bytes[starts[i]..ends[i]]`.
    ///
    /// # Errors
    ///
    /// [`Error::Length`], unless there are as many ends as starts.
    pub fn between<O: Offset>(
        starts: &'a [O],
        ends: &'a [O],
        bytes: &'a [u8],
    ) -> Result<Self, Error> {
        Error::check_length(starts.len(), ends.len())?;
        Ok(Self {
            starts: Values::new(starts),
            ends: Values::new(ends),
            bytes,
            validity: Validity::NO_NULLS,
            empty_is_null: false,
        })
    }

    /// The same fields, of which those with a clear bit are null.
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

    /// The same fields, of which the empty ones are null, as in a CSV file. A text of nothing but
    /// blanks counts as empty. Any other text that is not a number is still an error.
    ///
    /// ```
    /// # use pagesum::column::{Fields, Output};
    /// let (mut values, mut validity) = ([0_i32; 3], [0]);
    /// let texts = Fields::new(&[0, 1, 1, 2], b"7 ").empty_as_null();
    /// assert_eq!(Output::integers(&mut values).with_validity(&mut validity).parse(texts)?, 2);
    /// # Ok::<(), pagesum::column::Error>(())
    /// ```
    #[must_use]
    pub fn empty_as_null(self) -> Self {
        Self { empty_is_null: true, ..self }
    }

    /// The rows, null or not.
    pub fn len(&self) -> usize {
        self.starts.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes up to the end of a field, and where in them it starts.
    #[inline(always)]
    pub(super) fn get(&self, row: usize) -> Result<(&'a [u8], usize), Error> {
        let offset =
            |offsets: Values<'_>| usize::try_from(offsets.get_i64(row)).unwrap_or(usize::MAX);
        let (start, bytes) = (offset(self.starts), self.bytes.get(..offset(self.ends)));
        Ok((bytes.filter(|bytes| start <= bytes.len()).ok_or(Error::Offsets { row })?, start))
    }
}

impl fmt::Debug for Fields<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fields").field("rows", &self.len()).finish_non_exhaustive()
    }
}
