//! Other crates' traits and types, each behind the feature of that name.

#[cfg(feature = "bigdecimal")]
mod bigdecimal;
#[cfg(feature = "serde_json")]
pub mod json;
#[cfg(feature = "num-traits")]
mod num_traits;
#[cfg(feature = "postgres-types")]
mod postgres_types;
#[cfg(any(feature = "postgres-types", feature = "sqlx"))]
pub(super) mod range;
#[cfg(feature = "rust_decimal")]
mod rust_decimal;
#[cfg(feature = "serde")]
mod serde;
#[cfg(feature = "sqlx")]
mod sqlx;
