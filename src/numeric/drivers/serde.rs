//! A string in every format, since a number would pass through a float in most.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::numeric::Numeric;

/// Needs the feature `serde`.
impl Serialize for Numeric {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Needs the feature `serde`.
impl<'de> Deserialize<'de> for Numeric {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(TextVisitor)
    }
}

struct TextVisitor;

impl de::Visitor<'_> for TextVisitor {
    type Value = Numeric;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a number in a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Numeric, E> {
        text.parse().map_err(E::custom)
    }
}
