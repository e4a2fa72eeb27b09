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
//! Rows go through a vector kernel in blocks. The kernel does those whose values fit its lanes,
//! whatever the declared precision, and marks the rest as hard. Each hard row is then worked out
//! alone, in integers as wide as it takes. Only that slow path can fail, so errors and results are
//! the same on every kernel.

mod aggregate;
mod arithmetic;
mod bitmap;
mod compare;
mod decode;
mod encode;
mod error;
mod exact;
mod fields;
mod floats;
mod input;
mod long;
mod operand;
mod output;
mod stages;
mod wide;

pub use bitmap::Bitmap;
pub use compare::Comparison;
pub use error::Error;
pub use fields::{Fields, Offset};
pub use input::{Coefficient, Column};
pub use operand::{Constant, Operand};
pub use output::Output;

pub use crate::cpu::column::I256;
