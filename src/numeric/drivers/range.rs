//! SQL's `numrange` for the drivers, and its two forms in the protocol.
//!
//! In binary it is a byte of flags, and then each bound that exists, as a length and a value.

use std::hash::{Hash, Hasher};
use std::ops::{Bound, RangeBounds};
use std::{fmt, str::FromStr};

use crate::numeric::codec::wire::HEADER_BYTES;
use crate::numeric::{Error, Numeric};

const EMPTY: u8 = 0x01;
/// The flags of the lower bound. Those of the upper one are the next bit up.
const INCLUDED: u8 = 0x02;
const UNBOUNDED: u8 = 0x08;

/// SQL's `numrange`, as a parameter or a result. It prints and parses as in SQL.
///
/// As in the server, a range with equal bounds is empty unless both are included, all empty ranges
/// are equal, and comparison ignores the scale of the bounds. NaN and the infinities are ordinary
/// bounds, so `[0,Infinity]` differs from `[0,)`, which also contains NaN.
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
#[derive(Clone, Debug)]
pub enum NumRange {
    /// The range that holds no value.
    Empty,
    /// The lower bound and the upper one. Use [`try_new`](Self::try_new) to have them checked: if
    /// they are written here in the wrong order, the server refuses the parameter with 22000.
    Bounds(Bound<Numeric>, Bound<Numeric>),
}

impl NumRange {
    /// SQL's `numrange(lower, upper, bounds)`, from any of Rust's ranges, a pair of [`Bound`]s, or
    /// sqlx's `PgRange`.
    ///
    /// # Errors
    ///
    /// [`Error::ReversedBounds`], if the lower bound is greater than the upper one.
    pub fn try_new(range: impl RangeBounds<Numeric>) -> Result<Self, Error> {
        Self::checked(range.start_bound().cloned(), range.end_bound().cloned())
    }

    /// As [`try_new`](Self::try_new), but the order of the bounds is checked later. If the lower
    /// bound is greater than the upper one, the server refuses the parameter with 22000.
    pub fn new(range: impl RangeBounds<Numeric>) -> Self {
        Self::Bounds(range.start_bound().cloned(), range.end_bound().cloned()).normalized()
    }

    fn normalized(self) -> Self {
        if self.bounds().is_some() { self } else { Self::Empty }
    }

    fn checked(lower: Bound<Numeric>, upper: Bound<Numeric>) -> Result<Self, Error> {
        if value_of(&lower).zip(value_of(&upper)).is_some_and(|(lower, upper)| lower > upper) {
            return Err(Error::ReversedBounds);
        }
        Ok(Self::Bounds(lower, upper).normalized())
    }

    /// Returns `None` for an empty range, including one that a program has written as `Bounds`.
    fn bounds(&self) -> Option<(&Bound<Numeric>, &Bound<Numeric>)> {
        use Bound::{Excluded, Included};
        match self {
            Self::Empty => None,
            Self::Bounds(Excluded(a), Included(b) | Excluded(b))
            | Self::Bounds(Included(a), Excluded(b))
                if a == b =>
            {
                None
            }
            Self::Bounds(lower, upper) => Some((lower, upper)),
        }
    }

    /// SQL's `self @> value`.
    pub fn contains(&self, value: &Numeric) -> bool {
        self.bounds().is_some_and(|(lower, upper)| (lower.as_ref(), upper.as_ref()).contains(value))
    }

    pub(super) fn write_wire(&self, out: &mut impl Extend<u8>) {
        let Some((lower, upper)) = self.bounds() else { return out.extend([EMPTY]) };
        let flags = |bound: &Bound<Numeric>| match bound {
            Bound::Included(_) => INCLUDED,
            Bound::Excluded(_) => 0,
            Bound::Unbounded => UNBOUNDED,
        };
        out.extend([flags(lower) | flags(upper) << 1]);
        for value in [lower, upper].into_iter().filter_map(value_of) {
            let wire = value.to_wire();
            out.extend((wire.len() as u32).to_be_bytes().into_iter().chain(wire));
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
            Ok(bounded(bound_from_wire(wire)?, flags & INCLUDED != 0))
        };
        let bounds = match flags & EMPTY {
            0 => Some((bound(flags)?, bound(flags >> 1)?)),
            _ => None,
        };
        if !rest.is_empty() {
            return Err(Error::TrailingRangeBytes);
        }
        bounds.map_or(Ok(Self::Empty), |(lower, upper)| Self::checked(lower, upper))
    }
}

/// Like the server, this ignores bytes that a bound's length includes after the end of its value.
fn bound_from_wire(wire: &[u8]) -> Result<Numeric, Error> {
    let groups = wire.first_chunk().map_or(0, |count| usize::from(u16::from_be_bytes(*count)));
    Numeric::from_wire(&wire[..wire.len().min(HEADER_BYTES + 2 * groups)])
}

fn value_of(bound: &Bound<Numeric>) -> Option<&Numeric> {
    match bound {
        Bound::Included(value) | Bound::Excluded(value) => Some(value),
        Bound::Unbounded => None,
    }
}

fn bounded(value: Numeric, included: bool) -> Bound<Numeric> {
    if included { Bound::Included(value) } else { Bound::Excluded(value) }
}

impl PartialEq for NumRange {
    fn eq(&self, other: &Self) -> bool {
        self.bounds() == other.bounds()
    }
}

impl Eq for NumRange {}

impl Hash for NumRange {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.bounds().hash(state);
    }
}

impl fmt::Display for NumRange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((lower, upper)) = self.bounds() else { return formatter.write_str("empty") };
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

/// Reads what the server reads, such as `[1.5,10)`, `(,"0"]` or `empty`.
///
/// It fails with [`Error::InvalidText`], [`Error::Overflow`] or [`Error::ReversedBounds`].
impl FromStr for NumRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim_matches(|character| matches!(character, ' ' | '\t'..='\r'));
        if text.eq_ignore_ascii_case("empty") {
            return Ok(Self::Empty);
        }
        // The server checks the whole literal before it reads either number.
        let (lower, rest) = split_bound(text.strip_prefix(['[', '(']).ok_or(Error::InvalidText)?)?;
        let (upper, end) = split_bound(rest.strip_prefix(',').ok_or(Error::InvalidText)?)?;
        if !matches!(end, "]" | ")") {
            return Err(Error::InvalidText);
        }
        let bound = |text: Option<String>, included| match text {
            None => Ok(Bound::Unbounded),
            Some(text) => text.parse().map(|value| bounded(value, included)),
        };
        Self::checked(bound(lower, text.starts_with('['))?, bound(upper, end == "]")?)
    }
}

/// Splits the text before the first unquoted comma or closing bracket. Returns the bound without
/// its quotes and backslashes, or `None` if it is omitted, and the rest of the text.
fn split_bound(text: &str) -> Result<(Option<String>, &str), Error> {
    let (mut bound, mut quoted) = (String::new(), false);
    let mut characters = text.char_indices().peekable();
    while let Some((at, character)) = characters.next() {
        match character {
            ',' | ')' | ']' if !quoted => return Ok(((at > 0).then_some(bound), &text[at..])),
            '\\' => bound.extend(characters.next().map(|(_, escaped)| escaped)),
            '"' if quoted && characters.next_if(|(_, next)| *next == '"').is_some() => {
                bound.push('"');
            }
            '"' => quoted = !quoted,
            _ => bound.push(character),
        }
    }
    Err(Error::InvalidText)
}
