//! The one driver. It lists stores, reads their files on several jobs, and feeds the checks.
//!
//! An [`intake`] turns a store's entries into files to read. Jobs take their work from a shared
//! [`board`]. What can be located is read through one stream for each job, whose look-ahead goes on
//! from one extent and file into the next. A store that can only be read in order belongs to one
//! job: see [`in_order`].

mod board;
pub(super) mod driver;
mod file;
mod in_order;
pub(super) mod intake;
pub(super) mod live;
pub(super) mod metadata;
mod roots;
pub(super) mod total;
