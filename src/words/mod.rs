//! Integers of a few machine words: their arithmetic, rounding, digits and nearest floats.
//!
//! This is the one scalar core. A [`Numeric`](crate::numeric::Numeric) of up to 76 digits, the rows
//! of a column that no vector kernel takes, and the binary fixed point of the functions all compute
//! here. Nothing in it allocates, except for the division of slices of any length.
//!
//! [`Uint`] and [`Signed`] have a number of words that is known at compile time, so their loops are
//! unrolled. An operation whose result does not fit says so, and the caller tries more words.

mod carry;
mod divisor;
pub(crate) mod float;
pub(crate) mod parse;
pub(crate) mod print;
mod rounding;
mod signed;
pub(crate) mod slices;
#[cfg(test)]
mod tests;
mod uint;

pub(crate) use divisor::{Divisor, WORD_DIGITS};
pub(crate) use rounding::Dropped;
pub use rounding::Rounding;
pub(crate) use signed::{Failure, Signed};
pub(crate) use uint::{POWERS, Uint};
