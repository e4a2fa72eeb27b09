//! Text in. A number of usual form and up to 76 digits is read in words, and any other by the grammar.

use std::str::FromStr;

use super::grammar::{Decimal, Text};
use super::radix;
use crate::numeric::scaled::Scaled;
use crate::numeric::scratch::with_zeros;
use crate::numeric::value::Decoded;
use crate::numeric::view::{View, ViewBuffer};
use crate::numeric::{Error, Numeric};
use crate::words::parse::{FEW_BYTES, Parsed, parse, parse_few};

/// A sign, a point, and the digits that always fit 128 bits.
const SMALL_BYTES: usize = 40;

/// Reads what the server reads: `-12.50`, `.5`, `1e-3`, `1_000`, `0x1F`, `0o17`, `0b11`, `NaN`,
/// `inf` and `-Infinity`, in any case and with blanks around.
///
/// It fails with [`Error::InvalidText`] or [`Error::Overflow`]. Text may have any length: what is
/// beyond the format's limits is refused after one pass, and before any allocation.
impl FromStr for Numeric {
    type Err = Error;

    #[inline]
    fn from_str(text: &str) -> Result<Self, Error> {
        Self::from_ascii(text.as_bytes())
    }
}

impl Numeric {
    /// As `parse`, for text in bytes, such as a field of `COPY` or CSV. They need not be UTF-8.
    ///
    /// ```
    /// # use pagesum::numeric::{Error, Numeric};
    /// assert_eq!(Numeric::from_ascii(b"19.90")?.to_string(), "19.90");
    /// assert_eq!(Numeric::from_ascii(b"19\xff"), Err(Error::InvalidText));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidText`] and [`Error::Overflow`].
    #[inline]
    pub fn from_ascii(text: &[u8]) -> Result<Self, Error> {
        if text.len() <= FEW_BYTES
            && let Some(Parsed { coefficient, scale }) = parse_few(text)
        {
            return Ok(Self::from_small(Scaled { coefficient, scale }.into()));
        }
        match small(text) {
            Some(small) => Ok(Self::from_small(small.into())),
            None => Self::try_apart(|| long(text)),
        }
    }
}

#[inline(never)]
fn small(text: &[u8]) -> Option<Scaled<2>> {
    if text.len() <= SMALL_BYTES { scaled(text) } else { None }
}

#[inline(always)]
fn scaled<const N: usize>(text: &[u8]) -> Option<Scaled<N>> {
    let Parsed { coefficient, scale } = parse(text, 0)?;
    Scaled::new(coefficient, scale).ok()
}

#[inline(always)]
fn long(text: &[u8]) -> Result<Numeric, Error> {
    match scaled(text) {
        Some(medium) => Ok(Numeric::from_medium(medium)),
        None => with_decoded(text, Numeric::from_decoded),
    }
}

/// `None` unless the number is of usual form and fits in words.
pub(in crate::numeric) fn in_words(text: &[u8]) -> Option<Numeric> {
    scaled(text).map(Numeric::from_medium)
}

/// Reads any text that the server does, and calls `work`.
pub(crate) fn with_decoded<R>(
    text: &[u8],
    work: impl FnOnce(Decoded<'_>) -> R,
) -> Result<R, Error> {
    with_text(Text::read(text)?, work)
}

/// Drops the digits beyond `places` unseen, so that they cannot exceed the format's scale.
pub(in crate::numeric) fn truncated(text: &[u8], places: i32) -> Result<Numeric, Error> {
    let text = match Text::read(text)? {
        Text::Decimal(decimal) => Text::Decimal(decimal.truncated(places)),
        other => other,
    };
    with_text(text, Numeric::from_decoded)
}

#[inline(always)]
fn with_text<R>(text: Text<'_>, work: impl FnOnce(Decoded<'_>) -> R) -> Result<R, Error> {
    match text {
        Text::Decimal(decimal) => with_decimal(decimal, work),
        Text::Radix(integer) => Ok(work(radix::value(integer)?.view(&mut ViewBuffer::default()))),
        Text::Special(special) => Ok(work(Err(special))),
    }
}

#[inline(always)]
fn with_decimal<R>(decimal: Decimal<'_>, work: impl FnOnce(Decoded<'_>) -> R) -> Result<R, Error> {
    if decimal.overflows() {
        return Err(Error::Overflow);
    }
    Ok(with_zeros(decimal.limb_count(), |limbs| {
        decimal.write(limbs);
        work(Ok(View::new(limbs, decimal.limb_exponent(), decimal.scale(), decimal.negative)))
    }))
}
