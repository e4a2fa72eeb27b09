//! Exponentials, logarithms, powers and the functions on integers.
//!
//! The server decides the scale of a result and where it overflows; `estimate` has those rules.
//! The digits are those of the true value, rounded half away from zero. They come from Ziv's
//! strategy: approximate with a proven bound on the error, and try again with more precision if
//! the two ends of that interval round differently.
//!
//! | Attempt | Arithmetic | Files |
//! |---|---|---|
//! | First, for short values | 128 bits and small tables, with no allocation | `quick`, `wide` |
//! | Any precision | Binary fixed point, where a product costs least | `ziv`, `series`, `radix`, `fixed`, `product` |
//! | Whole powers, which can be very long | The library's decimal product | `whole`, `bounds`, `natural` |
//!
//! No precision settles a result that lies exactly halfway, so `exact` recognises those. It also
//! settles their close neighbours, which would need as many digits as their operands have.

mod bounds;
mod bucket;
mod estimate;
mod exact;
mod exponential;
mod fixed;
mod integer;
mod lehmer;
mod logarithm;
mod natural;
mod product;
mod quick;
mod radix;
mod series;
#[cfg(test)]
mod tests;
mod whole;
mod wide;
mod ziv;
