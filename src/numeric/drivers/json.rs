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
//! # Numbers that serde has already rounded
//!
//! The helpers return an error rather than read a number that has passed through a float. A string
//! is accepted everywhere.
//!
//! Under `#[serde(flatten)]`, and in untagged and internally tagged enums, serde discards a number's
//! text before any helper sees it, so every number is refused there. A `serde_json::Value` keeps
//! only 64-bit integers exactly, so its other numbers are refused.

// This file never names the crate serde_json. That would bring its `PartialEq` impls for the
// integers into every program that links us, and break type inference there.

use std::any::type_name;
use std::borrow::Cow;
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
    let is_parser = type_name::<D>().contains("serde_json::de::Deserializer<");
    deserializer.deserialize_newtype_struct(RAW_VALUE, ExactVisitor { is_parser })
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

/// Reads as its parent does, and writes a JSON number with every digit.
///
/// Where a number cannot hold the value, it writes a string, which the helpers read back:
///
/// - NaN and the infinities are strings, as in the server's `to_json`.
/// - In a `serde_json::Value`, as `to_value` and `json!` make it, everything but a 64-bit integer is
///   a string, because a `Value` would round it to a float.
/// - In formats other than JSON, every value is a string.
///
/// If an adapter hides that the destination is a `Value`, serialization fails instead of rounding.
/// serde does that for a struct variant of a flattened enum, and so does erased-serde.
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
        // Adapters keep the error type of the serializer that they wrap, unless they erase it.
        let error = type_name::<S::Error>();
        let may_be_json = error.starts_with("serde_json::") || error.starts_with("erased_serde::");
        if !(self.0.is_finite() && may_be_json && serializer.is_human_readable()) {
            return self.0.serialize(serializer);
        }
        if self.0.scale() == Some(0) {
            if let Ok(integer) = i64::try_from(self.0) {
                return serializer.serialize_i64(integer);
            } else if let Ok(integer) = u64::try_from(self.0) {
                return serializer.serialize_u64(integer);
            }
        }
        if type_name::<S::Ok>() == "serde_json::value::Value" {
            return self.0.serialize(serializer);
        }
        // A writer copies each fragment to its output, so the empty one has no effect there.
        // Anything that parses the fragments, and so would round the number, fails on it.
        let mut raw = serializer.serialize_struct(RAW_VALUE, 2)?;
        raw.serialize_field(RAW_VALUE, "")?;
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
    /// Whether the deserializer is known to be serde_json's parser, or an adapter around that.
    is_parser: bool,
}

/// A value's JSON text. It is borrowed if it is part of the input. An owned text has either been
/// read from a stream, or been printed from a `Value`.
struct RawText<'de>(Cow<'de, str>);

impl<'de> Deserialize<'de> for RawText<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(RawTextVisitor).map(Self)
    }
}

struct RawTextVisitor;

impl<'de> de::Visitor<'de> for RawTextVisitor {
    type Value = Cow<'de, str>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("the text of a JSON value")
    }

    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(text.into())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(text.to_owned().into())
    }
}

impl<'de> de::Visitor<'de> for ExactVisitor {
    type Value = Numeric;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a JSON number, or a number in a string")
    }

    fn visit_map<M: de::MapAccess<'de>>(self, mut map: M) -> Result<Numeric, M::Error> {
        let entry = map.next_entry::<RawText<'de>, RawText<'de>>()?;
        let Some((_, RawText(raw))) = entry.filter(|(key, _)| key.0 == RAW_VALUE) else {
            return Err(de::Error::invalid_type(de::Unexpected::Map, &self));
        };
        let is_original = self.is_parser || matches!(raw, Cow::Borrowed(_));
        match raw.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(string) => self.visit_str(&unescaped(string).unwrap_or_default()),
            None if !is_original && raw.contains(['.', 'e']) && raw.parse::<f64>().is_ok() => {
                Err(de::Error::custom(
                    "a serde_json::Value may have made a float of the number: use a string",
                ))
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
