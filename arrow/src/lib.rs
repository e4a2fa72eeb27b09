//! Faster decimal arithmetic and casts for arrow-rs, and PostgreSQL tables to and from Arrow.
//!
//! [`add`], [`sub`], [`mul`], [`div`], [`rem`], [`cast`] and [`cast_with_options`] have the
//! signatures, result types, values and failures of those in `arrow_arith::numeric` and
//! `arrow_cast`. So adopting them is one changed `use`:
//!
//! ```
//! use arrow_array::{StringArray, cast::AsArray};
//! use arrow_schema::DataType;
//! use pagesum_arrow::{cast, mul};
//!
//! let prices = cast(&StringArray::from(vec!["19.90", "-.5"]), &DataType::Decimal128(10, 2))?;
//! let squares = cast(&mul(&prices, &prices)?, &DataType::Utf8)?;
//! assert_eq!(squares.as_string::<i32>().value(0), "396.0100");
//! # Ok::<(), arrow_schema::ArrowError>(())
//! ```
//!
//! Where Arrow's rule differs from PostgreSQL's, these functions follow Arrow. They pass arrays of
//! other types on to Arrow.
//!
//! The module [`copy`] reads and writes PostgreSQL's binary `COPY` format.

mod arithmetic;
mod arrays;
mod casts;
pub mod copy;
mod floats;
mod text;

pub use arithmetic::{add, div, mul, rem, sub};
pub use arrow_cast::CastOptions;
pub use casts::{cast, cast_with_options};

/// Runs the manual's examples. The page has another path in the package, which Cargo supplies.
#[cfg(doctest)]
#[doc = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", env!("CARGO_PKG_README")))]
struct Manual;
