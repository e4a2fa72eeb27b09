//! Decimal columns: many short values at once, with PostgreSQL's exact results.
//!
//! A [`Column`] borrows a slice of scaled integers, as Arrow and Parquet lay them out. An
//! [`Output`] borrows the slice that a result goes to, and says how to round it. [`Fields`] are
//! texts or binary values that lie back to back.
//!
//! Needs the feature `column`.
//!
//! ```
//! use pagesum::column::{Column, Fields, Output};
//! use pagesum::numeric::{Accumulator, Typmod};
//!
//! let money = Typmod::new(15, 2)?;
//! let mut prices = [0_i64; 3];
//! Output::new(&mut prices, money)?.parse(Fields::new(&[0, 5, 8, 13], b"19.90-.51.5e2"))?;
//! assert_eq!(prices, [1990, -50, 15000]);
//!
//! let mut totals = [0_i128; 3];
//! let quantities = Column::integers(&[3, 1, 2]);
//! Output::new(&mut totals, money)?.mul(Column::new(&prices, money)?, quantities)?;
//!
//! let mut all = Accumulator::new();
//! all.add_column(Column::new(&totals, money)?);
//! assert_eq!(all.sum()?.unwrap().to_string(), "359.20");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # How it works
//!
//! The rows are processed in blocks, by loops that work in the column's own width. A loop marks a
//! row as hard if its values are too long for it, or if the row may have no result. Each hard row is
//! then computed alone, in as many words as it needs. Only that step can fail, so the results and
//! the errors are the same on every kernel.

mod aggregate;
mod arithmetic;
mod bitmap;
mod by_group;
mod chain;
mod compare;
mod decode;
mod encode;
mod error;
mod exact;
mod fields;
mod floats;
mod groups;
mod input;
mod operand;
mod output;
mod select;

pub use bitmap::Bitmap;
pub use compare::Comparison;
pub use error::Error;
pub use fields::{Fields, Offset};
pub use groups::{GroupExtremes, GroupSums, GroupVariances};
pub use input::{Coefficient, Column};
pub use operand::{Constant, Operand};
pub use output::Output;

pub use crate::cpu::column::I256;
