//! PostgreSQL's NUMERIC: every value that the server can hold, and its result to the last digit,
//! with the same scale and the same SQLSTATE. PostgreSQL 18 is the model.
//!
//! Needs the feature `numeric`.
//!
//! ```
//! use pagesum::numeric::{Error, Numeric, numeric};
//!
//! let price: Numeric = "19.90".parse()?;
//! let total = &price * 3;
//! assert_eq!(total.to_string(), "59.70");
//! assert_eq!((&total * numeric!(0.0825)).round(2)?.to_string(), "4.93");
//! assert_eq!((&total / 7).to_string(), "8.5285714285714286");
//! assert_eq!(total.try_div(&Numeric::ZERO).unwrap_err().sqlstate(), "22012");
//! assert_eq!(Numeric::from_wire(&price.to_wire())?, price);
//! # Ok::<(), Error>(())
//! ```
//!
//! [`Numeric`] is the value, [`Accumulator`] and [`VarianceAccumulator`] are the aggregates, and
//! [`Typmod`] is a column's precision and scale. [`numeric!`] writes a constant.
//!
//! An integer may stand on either side of an operator: `price * 3`, `&price * 3`, `3 * price` and
//! `price *= 3`. `3 * &price` and `price == 3` do not compile, since they would break type inference
//! in other code: write `&price * 3` and `price == 3.into()`.
//!
//! # Features
//!
//! | Feature | What it adds |
//! |---|---|
//! | `postgres-types` | `ToSql` and `FromSql`, for `postgres` and `tokio-postgres`, and `NumRange` |
//! | `sqlx` | The same for sqlx 0.9, which needs Rust 1.94 |
//! | `serde` | `Serialize` and `Deserialize`, as a string |
//! | `serde_json` | The module `json`, which reads JSON numbers exactly |
//! | `num-traits` | `Num`, `Signed`, `Pow`, the checked operations and the primitive conversions |
//! | `rust_decimal`, `bigdecimal` | Exact conversions both ways, by `From` and `TryFrom` |

mod add;
mod aggregate;
mod codec;
mod compare;
mod convert;
mod drivers;
mod engine;
mod error;
mod floats;
mod limbs;
mod literal;
mod long;
mod math;
mod operators;
mod round;
mod scale;
mod scaled;
mod scratch;
mod server_hash;
mod short;
mod small;
mod sort_key;
mod thresholds;
mod typmod;
mod value;
mod view;

pub use aggregate::{Accumulator, VarianceAccumulator};
#[cfg(feature = "serde_json")]
pub use drivers::json;
#[cfg(any(feature = "postgres-types", feature = "sqlx"))]
pub use drivers::range::NumRange;
pub use engine::Engine;
pub use error::Error;
#[doc(hidden)]
pub use literal::Literal as __Literal;
#[doc(inline)]
pub use literal::numeric;
pub use short::SmallNumeric;
pub use typmod::Typmod;
pub use value::Numeric;

pub use crate::words::Rounding;

/// What the columns build their slow path on.
#[cfg(feature = "column")]
pub(crate) mod internals {
    pub(crate) use super::aggregate::Lanes;
    pub(crate) use super::codec::{disk, parse, print, wire};
    pub(crate) use super::floats::{ShortText, with_float};
    pub(crate) use super::value::{Decoded, Special};
    pub(crate) use super::view::{View, ViewBuffer};
}
