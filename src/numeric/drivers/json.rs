//! Reads JSON numbers exactly, for `#[serde(with = "pagesum::numeric::json")]`.
//!
//! Needs the feature `serde_json`.
//!
//! A field takes a number or a string. The number's own text is parsed, so every digit and the
//! scale are kept. It is written as a string, as without the helper, and the same struct works in
//! bincode, CSV and other formats. [`number`] writes numbers instead.
//!
//! ```
//! use pagesum::numeric::{Numeric, json};
//!
//! #[derive(serde::Serialize, serde::Deserialize)]
//! struct Line {
//!     #[serde(with = "json")]
//!     price: Numeric,
//!     #[serde(with = "json::number::option", default)]
//!     rate: Option<Numeric>,
//! }
//!
//! let line: Line = serde_json::from_str(r#"{"price": 19.90, "rate": "0.10"}"#)?;
//! assert_eq!(serde_json::to_string(&line)?, r#"{"price":"19.90","rate":0.10}"#);
//! # Ok::<(), serde_json::Error>(())
//! ```
//!
//! # Where a number's text is lost
//!
//! Under `#[serde(flatten)]`, and in untagged and internally tagged enums, serde drops a number's
//! text before any helper sees it. There a number is refused, and a string works.
//!
//! A `serde_json::Value` keeps only integers of 64 bits exact, so its other numbers are refused too.

// This file never names the crate serde_json. That would bring its `PartialEq` impls for the
// integers into every program that links us, and break type inference there.

use std::any::type_name;
use std::fmt;

use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::numeric::Numeric;

/// For a type of this name, serde_json hands over and takes a value's text, as the one field of a
/// struct. Other formats pass over the name of a newtype, and go on to the string in it.
const RAW_VALUE: &str = "$serde_json::private::RawValue";

/// Reads a JSON number, or a string in any format. Needs the feature `serde_json`.
///
/// # Errors
///
/// Anything else, and what `parse` refuses.
pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Numeric, D::Error> {
    let from_floats = type_name::<D>().contains("serde_json::value::Value");
    deserializer.deserialize_newtype_struct(RAW_VALUE, ExactVisitor { from_floats })
}

/// Writes a string. Needs the feature `serde_json`.
///
/// # Errors
///
/// The serializer's.
pub fn serialize<S: Serializer>(value: &Numeric, serializer: S) -> Result<S::Ok, S::Error> {
    value.serialize(serializer)
}

/// The same for an `Option`. Add `#[serde(default)]` if the field may be missing.
///
/// Needs the feature `serde_json`.
pub mod option {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::numeric::Numeric;

    /// Reads null, a number or a string.
    ///
    /// # Errors
    ///
    /// Anything else, and what `parse` refuses.
    pub fn deserialize<'de, D>(deserializer: D) -> Result<Option<Numeric>, D::Error>
    where
        D: Deserializer<'de>,
    {
        Ok(Option::deserialize(deserializer)?.map(|super::Exact(value)| value))
    }

    /// Writes null or a string.
    ///
    /// # Errors
    ///
    /// The serializer's.
    pub fn serialize<S>(value: &Option<Numeric>, serializer: S) -> Result<S::Ok, S::Error>
    where
        S: Serializer,
    {
        value.serialize(serializer)
    }
}

/// Reads as its parent, and writes a JSON number with every digit. It is for JSON text alone:
/// `serde_json::to_value` would make a float of it.
///
/// NaN and the infinities, which JSON lacks, are strings, as in the server's `to_json`.
///
/// Needs the feature `serde_json`.
pub mod number {
    use serde::{Serialize, Serializer};

    pub use super::deserialize;
    use crate::numeric::Numeric;

    /// Writes a number.
    ///
    /// # Errors
    ///
    /// The serializer's.
    pub fn serialize<S: Serializer>(value: &Numeric, serializer: S) -> Result<S::Ok, S::Error> {
        super::AsNumber(value).serialize(serializer)
    }

    /// The same for an `Option`.
    ///
    /// Needs the feature `serde_json`.
    pub mod option {
        use serde::{Serialize, Serializer};

        pub use super::super::option::deserialize;
        use crate::numeric::Numeric;

        /// Writes null or a number.
        ///
        /// # Errors
        ///
        /// The serializer's.
        pub fn serialize<S>(value: &Option<Numeric>, serializer: S) -> Result<S::Ok, S::Error>
        where
            S: Serializer,
        {
            value.as_ref().map(super::super::AsNumber).serialize(serializer)
        }
    }
}

struct AsNumber<'a>(&'a Numeric);

impl Serialize for AsNumber<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !self.0.is_finite() {
            return self.0.serialize(serializer);
        }
        let mut raw = serializer.serialize_struct(RAW_VALUE, 1)?;
        raw.serialize_field(RAW_VALUE, &self.0.to_string())?;
        raw.end()
    }
}

struct Exact(Numeric);

impl<'de> Deserialize<'de> for Exact {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserialize(deserializer).map(Self)
    }
}

struct ExactVisitor {
    /// The text is not what was written, but what a float prints.
    from_floats: bool,
}

impl<'de> de::Visitor<'de> for ExactVisitor {
    type Value = Numeric;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a JSON number, or a number in a string")
    }

    fn visit_map<M: de::MapAccess<'de>>(self, mut map: M) -> Result<Numeric, M::Error> {
        let Some((_, raw)) = map.next_entry::<String, String>()?.filter(|it| it.0 == RAW_VALUE)
        else {
            return Err(de::Error::invalid_type(de::Unexpected::Map, &self));
        };
        match raw.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(string) => self.visit_str(&unescaped(string).unwrap_or_default()),
            None if self.from_floats && raw.contains(['.', 'e']) && raw.parse::<f64>().is_ok() => {
                Err(de::Error::custom("a serde_json::Value has made a float of the number"))
            }
            None => self.visit_str(&raw),
        }
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Numeric, D::Error> {
        Numeric::deserialize(inner)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Numeric, E> {
        text.parse().map_err(E::custom)
    }
}

/// The inside of a JSON string. `None` for an escape that cannot be part of a number.
fn unescaped(string: &str) -> Option<String> {
    let mut pieces = string.split('\\');
    let mut text = pieces.next()?.to_owned();
    for piece in pieces {
        let (character, len) = match piece.bytes().next()? {
            b't' | b'n' | b'f' | b'r' => (' ', 1),
            b'u' => (char::from_u32(u32::from_str_radix(piece.get(1..5)?, 16).ok()?)?, 5),
            _ => return None,
        };
        text.push(character);
        text.push_str(&piece[len..]);
    }
    Some(text)
}
