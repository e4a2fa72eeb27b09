//! The precision and scale that a column declares.

use std::fmt;

use super::codec::parse;
use super::view::ViewBuffer;
use super::{Error, Numeric, Rounding};

/// The catalogs store a typmod this much too high, for the length of a varlena header.
const RAW_OFFSET: i32 = 4;
const SCALE_BITS: u32 = 11;

/// The `(precision, scale)` of `numeric(precision, scale)`.
///
/// Needs the feature `numeric`.
///
/// ```
/// use pagesum::numeric::{Error, Numeric, Typmod};
///
/// let money = Typmod::new(5, 2)?;
/// assert_eq!("12.345".parse::<Numeric>()?.apply_typmod(money)?.to_string(), "12.35");
/// assert_eq!("999.995".parse::<Numeric>()?.apply_typmod(money), Err(Error::FieldOverflow));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Typmod {
    precision: i16,
    scale: i16,
}

impl Typmod {
    /// The typmod of `numeric(precision, scale)`.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidTypmod`], unless the precision is 1 to 1000 and the scale -1000 to 1000.
    pub const fn new(precision: i32, scale: i32) -> Result<Self, Error> {
        match (precision, scale) {
            (1..=1000, -1000..=1000) => {
                Ok(Self { precision: precision as i16, scale: scale as i16 })
            }
            _ => Err(Error::InvalidTypmod),
        }
    }

    /// Reads `pg_attribute.atttypmod`, or the modifier of a result column. -1, which stands for a
    /// plain `numeric`, gives `None`.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidTypmod`], for a number that no declaration gives.
    pub fn from_raw(raw: i32) -> Result<Option<Self>, Error> {
        if raw == -1 {
            return Ok(None);
        }
        let packed = raw.wrapping_sub(RAW_OFFSET);
        let typmod = Self::new(packed >> 16, packed << (32 - SCALE_BITS) >> (32 - SCALE_BITS))?;
        if typmod.to_raw() == raw { Ok(Some(typmod)) } else { Err(Error::InvalidTypmod) }
    }

    /// The number that the catalogs and the protocol use.
    pub const fn to_raw(self) -> i32 {
        (self.precision() << 16 | self.scale() & ((1 << SCALE_BITS) - 1)) + RAW_OFFSET
    }

    /// The most significant digits.
    pub const fn precision(self) -> i32 {
        self.precision as i32
    }

    /// The places to which values are rounded. Negative ones lie before the point.
    pub const fn scale(self) -> i32 {
        self.scale as i32
    }

    /// Reads text or bytes into a column of this type, as `COPY` does. Unlike `parse` followed by
    /// [`apply_typmod`](Numeric::apply_typmod), it takes any number of digits after the point.
    ///
    /// ```
    /// # use pagesum::numeric::{Error, Numeric, Typmod};
    /// let money = Typmod::new(5, 2)?;
    /// assert_eq!(money.parse("12.345")?.to_string(), "12.35");
    /// assert_eq!(money.parse("1e-20000")?.to_string(), "0.00");
    /// assert_eq!("1e-20000".parse::<Numeric>(), Err(Error::Overflow));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidText`] and [`Error::FieldOverflow`]. [`Error::Overflow`], if no column could
    /// hold the digits before the point, or the exponent is beyond ±1,073,741,823.
    pub fn parse(self, text: impl AsRef<[u8]>) -> Result<Numeric, Error> {
        if let Some(value) = parse::in_words(text.as_ref()) {
            return value.apply_typmod(self);
        }
        // Ties go away from zero, so the first digit beyond the scale decides alone.
        parse::truncated(text.as_ref(), self.scale() + 1)?.apply_typmod(self)
    }
}

impl fmt::Display for Typmod {
    /// As the server's `format_type`: `numeric(5,2)`.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "numeric({},{})", self.precision, self.scale)
    }
}

impl Numeric {
    /// The value as a column of that type would store it. NaN fits every typmod.
    ///
    /// # Errors
    ///
    /// [`Error::FieldOverflow`], if the rounded value has too many digits or is infinite.
    pub fn apply_typmod(&self, typmod: Typmod) -> Result<Self, Error> {
        if let Some(small) = self.small()
            && let Ok(rounded) =
                small.in_words::<2>().coefficient_at(typmod.scale(), Rounding::default())
            && rounded.magnitude.digit_count() as i32 <= typmod.precision()
        {
            return Ok(Self::from_coefficient(rounded, typmod.scale()));
        }
        if let Some(medium) = self.medium()
            && let Ok(rounded) = medium.coefficient_at(typmod.scale(), Rounding::default())
        {
            let fits = rounded.magnitude.digit_count() as i32 <= typmod.precision();
            return if fits {
                Ok(Self::from_coefficient(rounded, typmod.scale()))
            } else {
                Err(Error::FieldOverflow)
            };
        }
        let rounded = self.round(typmod.scale()).map_err(|_| Error::FieldOverflow)?;
        let room = typmod.precision() - typmod.scale();
        let fits = match rounded.view(&mut ViewBuffer::default()) {
            Ok(view) => view.is_zero() || view.integer_digits() <= room,
            Err(_) => rounded.is_nan(),
        };
        if fits { Ok(rounded) } else { Err(Error::FieldOverflow) }
    }
}
