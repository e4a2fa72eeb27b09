//! The one driver. It lists volumes, reads their files on several jobs, and feeds the checks.
//!
//! A [`classifier`] turns a volume's entries into files to read. Jobs take their work from a shared
//! [`queue`]. What can be located is read through one stream for each job, whose look-ahead goes on
//! from one extent and file into the next. A volume that can only be read in order belongs to one
//! job: see [`in_order`].

mod archive_log;
pub(super) mod classifier;
pub(super) mod driver;
mod file;
mod in_order;
pub(super) mod live;
pub(super) mod memory;
pub(super) mod metadata;
mod queue;
mod roots;
pub(super) mod selection;
mod shelf;
pub(super) mod total;
