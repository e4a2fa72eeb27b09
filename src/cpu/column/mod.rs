//! The column kernels of both families, behind safe methods.
//!
//! A kernel passes over a block of rows and never fails. It gives the results that it finds easy,
//! and marks the other rows as hard, for `crate::column` to work out one by one. Which rows are
//! hard differs between kernels; no result does.
//!
//! Arithmetic, comparisons and aggregates are the loops in [`typed`], which both families share.
//! The C family adds kernels for some of that work on 128-bit columns. It also has the tuned
//! parsers and printers, for which the Rust family has plain loops.
#![allow(unsafe_code)]

mod c;
mod i256;
mod job;
mod kernels;
mod known_answers;
mod rust;
#[cfg(test)]
mod tests;
mod typed;
mod values;

pub use i256::I256;
pub(crate) use job::{
    Bits, Block, Encoding, Format, Job, Operation, Staged, first_word, give_up, set_bits,
};
pub(crate) use kernels::{Kernels, prefetch};
pub(crate) use typed::{Formula, Lane, MAX_RUN_ROWS, Pair, Quad, Side, Step, by_width, rarely};
pub(crate) use values::{
    BLOCK_ROWS, Plain, Scratch, Slot, Unaligned, Values, ValuesMut, WORD_ROWS,
};

use super::Kernel;
use super::table::Table;
use job::Functions;
use typed::Tier;

// SAFETY: build.rs compiles the C rows for the table's features, and the Rust row needs none.
static TABLE: Table<Functions> =
    unsafe { Table::new("column", c::ROWS, rust::ROWS, known_answers::gives_them) };

impl Kernels {
    #[inline(always)]
    pub(crate) fn of(kernel: Option<Kernel>) -> Self {
        let kernel = kernel.unwrap_or_else(Kernel::best);
        Self { row: TABLE.best_for(kernel.info()), tier: Tier::of(kernel) }
    }
}
