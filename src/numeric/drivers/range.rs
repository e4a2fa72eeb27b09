//! SQL's `numrange` for the drivers, and its two forms in the protocol.
//!
//! In binary it is a byte of flags, and then each bound that exists, as a length and a value.

use std::ops::{Bound, RangeBounds};
use std::{fmt, str::FromStr};

use crate::numeric::{Error, Numeric};

const EMPTY: u8 = 0x01;
/// The flags of the lower bound. Those of the upper one are the next bit up.
const INCLUDED: u8 = 0x02;
const UNBOUNDED: u8 = 0x08;

/// SQL's `numrange`, as a parameter or a result. It prints and parses as in SQL.
///
/// Rust lets only sqlx name the SQL type of a `PgRange<Numeric>`, and that has no empty range.
///
/// Needs the feature `sqlx` or `postgres-types`.
///
/// ```
/// use pagesum::numeric::{NumRange, numeric};
///
/// let band = NumRange::new(numeric!(1.50)..numeric!(10));
/// assert_eq!(band.to_string(), "[1.50,10)");
/// assert!(band.contains(&numeric!(1.5)) && !band.contains(&numeric!(10)));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum NumRange {
    /// The range that holds no value.
    Empty,
    /// The lower bound and the upper one. The server refuses them in the wrong order, and makes
    /// [`Empty`](Self::Empty) of equal ones unless both are included.
    Bounds(Bound<Numeric>, Bound<Numeric>),
}

impl NumRange {
    /// From any of Rust's ranges, a pair of [`Bound`]s, or sqlx's `PgRange`.
    pub fn new(range: impl RangeBounds<Numeric>) -> Self {
        Self::Bounds(range.start_bound().cloned(), range.end_bound().cloned())
    }

    /// SQL's `self @> value`.
    pub fn contains(&self, value: &Numeric) -> bool {
        match self {
            Self::Empty => false,
            Self::Bounds(lower, upper) => (lower.as_ref(), upper.as_ref()).contains(value),
        }
    }

    pub(super) fn write_wire(&self, out: &mut impl Extend<u8>) {
        let Self::Bounds(lower, upper) = self else { return out.extend([EMPTY]) };
        let flags = |bound: &Bound<Numeric>| match bound {
            Bound::Included(_) => INCLUDED,
            Bound::Excluded(_) => 0,
            Bound::Unbounded => UNBOUNDED,
        };
        out.extend([flags(lower) | flags(upper) << 1]);
        for bound in [lower, upper] {
            if let Bound::Included(value) | Bound::Excluded(value) = bound {
                let wire = value.to_wire();
                out.extend((wire.len() as u32).to_be_bytes().into_iter().chain(wire));
            }
        }
    }

    pub(super) fn from_wire(bytes: &[u8]) -> Result<Self, Error> {
        let (&flags, mut rest) = bytes.split_first().ok_or(Error::Truncated)?;
        let mut bound = |flags: u8| {
            if flags & UNBOUNDED != 0 {
                return Ok(Bound::Unbounded);
            }
            let (len, tail) = rest.split_first_chunk().ok_or(Error::Truncated)?;
            let len = u32::from_be_bytes(*len) as usize;
            let wire;
            (wire, rest) = tail.split_at_checked(len).ok_or(Error::Truncated)?;
            Ok(bounded(Numeric::from_wire(wire)?, flags & INCLUDED != 0))
        };
        let range = match flags & EMPTY {
            0 => Self::Bounds(bound(flags)?, bound(flags >> 1)?),
            _ => Self::Empty,
        };
        if rest.is_empty() { Ok(range) } else { Err(Error::TrailingBytes) }
    }
}

fn bounded(value: Numeric, included: bool) -> Bound<Numeric> {
    if included { Bound::Included(value) } else { Bound::Excluded(value) }
}

impl fmt::Display for NumRange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Bounds(lower, upper) = self else { return formatter.write_str("empty") };
        match lower {
            Bound::Included(value) => write!(formatter, "[{value},"),
            Bound::Excluded(value) => write!(formatter, "({value},"),
            Bound::Unbounded => formatter.write_str("(,"),
        }?;
        match upper {
            Bound::Included(value) => write!(formatter, "{value}]"),
            Bound::Excluded(value) => write!(formatter, "{value})"),
            Bound::Unbounded => formatter.write_str(")"),
        }
    }
}

/// Reads what the server prints: `[1.5,10)`, `(,0]` or `empty`.
impl FromStr for NumRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim_ascii();
        if text.eq_ignore_ascii_case("empty") {
            return Ok(Self::Empty);
        }
        let inner = text.strip_prefix(['[', '(']).and_then(|text| text.strip_suffix([']', ')']));
        let (lower, upper) = inner.and_then(|it| it.split_once(',')).ok_or(Error::InvalidText)?;
        let bound = |text: &str, included| match text {
            "" => Ok(Bound::Unbounded),
            _ => text.parse().map(|value| bounded(value, included)),
        };
        Ok(Self::Bounds(bound(lower, text.starts_with('['))?, bound(upper, text.ends_with(']'))?))
    }
}
