//! SQL's aggregates over NUMERIC.

mod counts;
mod lanes;
mod pending;
mod state;
mod sum;
mod variance;

#[cfg(feature = "column")]
pub(crate) use lanes::Lanes;
pub use sum::Accumulator;
pub use variance::VarianceAccumulator;
