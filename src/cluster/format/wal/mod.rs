//! The write-ahead log of PostgreSQL 13 to 18.
//!
//! The log is a series of segment files, each a series of pages with a header. Records follow each
//! other across pages and segments. Each has a CRC, and names the one before it.
//!
//! So that jobs can read segments side by side, each is parsed alone into a small [`segment`]
//! summary: the stretches of records that hold, and the pieces of those that cross its ends.
//! [`follow`] then joins the summaries along the range that is needed.

pub(crate) mod event;
pub(crate) mod follow;
mod image;
pub(crate) mod page;
pub(crate) mod record;
#[cfg(any(test, fuzzing))]
pub(crate) mod samples;
pub(crate) mod segment;
mod stored;

/// Records and page headers are padded to it, as the server's `MAXALIGN` does.
const ALIGNMENT: usize = align_of::<f64>();

/// Where the log stops making sense, and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fault {
    pub lsn: u64,
    pub cause: &'static str,
}
