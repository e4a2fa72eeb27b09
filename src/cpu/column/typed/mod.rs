//! Loops that work in a column's own width. They are written once, in Rust, and serve both families.
//!
//! An operation has a few methods, from the fastest to the most general. A vector method computes
//! a whole block as if all its values were short, and checks that afterwards. If they were not, the
//! next method repeats the block, and the later blocks start with that one. The last method is
//! scalar. It tests each row, and marks as hard those that it cannot do.
//!
//! For some work on 128-bit columns, the C kernels take the place of these loops.

mod aggregate;
mod arithmetic;
mod compare;
mod lane;
mod methods;
mod nulls;
mod scalar;
mod select;
mod step;
mod tier;
mod vector;

pub(crate) use aggregate::{MAX_RUN_ROWS, rarely};
pub(crate) use lane::{Lane, Pair, Quad, by_width};
pub(crate) use step::{Formula, Side, Step};
pub(super) use tier::Tier;
