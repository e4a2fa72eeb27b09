//! Other crates' traits, each behind the feature of that name.

#[cfg(feature = "postgres-types")]
mod postgres_types;
#[cfg(feature = "serde")]
mod serde;
#[cfg(feature = "sqlx")]
mod sqlx;
