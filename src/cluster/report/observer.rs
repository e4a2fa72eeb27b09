//! Following a run while it goes on.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::damage::Damage;
use super::discrepancy::Discrepancy;
use super::result::Skipped;
use super::warning::Warning;
use crate::cluster::error::Error;

/// An entry for one of the lists of a [`Report`](crate::cluster::Report).
///
/// Needs the feature `cluster`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Finding<'a> {
    /// For `damaged`.
    Damaged(&'a Damage),
    /// For `replay`.
    Replay(&'a Damage),
    /// For `undecided`.
    Undecided(&'a Damage),
    /// For `discrepancies`.
    Discrepancy(&'a Discrepancy),
    /// For `skipped`.
    Skipped(&'a Skipped),
    /// For `errors`.
    Error(&'a Error),
    /// For `warnings`.
    Warning(&'a Warning),
}

/// A step of [`enable`](crate::cluster::enable) or [`disable`](crate::cluster::disable) after the pages.
///
/// Needs the feature `cluster`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Phase {
    /// Waiting for all files to be on disk.
    Syncing,
    /// Writing `pg_control`.
    UpdatingControl,
}

/// Follows a run, and may stop it. Any job calls the methods, so they should be quick.
///
/// Needs the feature `cluster`.
#[allow(unused_variables)]
pub trait Observer: Send + Sync {
    /// Whether to list all files first, for [`total`](Self::total).
    fn wants_total(&self) -> bool {
        false
    }

    /// The bytes to be read, if wanted and known. Compressed archives count as they are stored.
    fn total(&self, bytes: u64) {}

    /// That many more bytes have been read.
    fn advance(&self, bytes: u64) {}

    /// Something was found, and nothing that is still to be read can change it. For a page in an
    /// archive, that is at the end of its backup.
    ///
    /// The cap on the report's lists does not apply. But of a backup's archives only a million
    /// failing pages are remembered, or as many as that cap; any more are only counted.
    fn finding(&self, finding: Finding<'_>) {}

    /// As [`finding`](Self::finding), for damage alone.
    fn damage(&self, damage: &Damage) {}

    /// A relation file outside an archive has been dealt with.
    fn file_done(&self, path: &Path) {}

    /// A later step begins.
    fn phase(&self, phase: Phase) {}

    /// Whether to stop as soon as possible, with [`ErrorKind::Cancelled`](crate::cluster::ErrorKind).
    fn is_cancelled(&self) -> bool {
        false
    }
}

/// An observer as options hold it.
#[derive(Clone)]
pub(crate) struct SharedObserver(pub Arc<dyn Observer>);

impl Default for SharedObserver {
    fn default() -> Self {
        struct Nobody;
        impl Observer for Nobody {}
        Self(Arc::new(Nobody))
    }
}

impl fmt::Debug for SharedObserver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Observer")
    }
}
