//! SQL's aggregates over NUMERIC.

mod lanes;
mod sum;
mod variance;

pub use sum::Accumulator;
pub use variance::VarianceAccumulator;
