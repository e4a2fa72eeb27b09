//! A finding about a file or a backup, which has no block to point to.

use std::fmt;
use std::path::PathBuf;

use crate::cluster::text::printable;

/// How a backup differs from its records.
///
/// Needs the feature `cluster`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DiscrepancyKind {
    /// The manifest lists a relation file that is not there.
    LostFile,
    /// The manifest does not list a relation file that is there.
    UnlistedFile,
    /// The manifest lists a relation file with another size.
    WrongSize,
    /// The backup refers to a tablespace that it does not hold.
    LostTablespace,
    /// There is a manifest, but no `backup_label`.
    LostLabel,
    /// The manifest cannot be read, is damaged, or is another backup's.
    BadManifest,
}

impl DiscrepancyKind {
    /// A name in snake case, which never changes.
    pub fn name(self) -> &'static str {
        match self {
            Self::LostFile => "lost_file",
            Self::UnlistedFile => "unlisted_file",
            Self::WrongSize => "wrong_size",
            Self::LostTablespace => "lost_tablespace",
            Self::LostLabel => "lost_label",
            Self::BadManifest => "bad_manifest",
        }
    }
}

/// A way in which a backup is not what its records say. It prints as one line.
///
/// Needs the feature `cluster`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Discrepancy {
    /// The file or folder. For one that is lost, the backup's path with the path in the cluster
    /// appended.
    pub path: PathBuf,
    /// What is wrong.
    pub kind: DiscrepancyKind,
    /// What is wrong, in words, which may change.
    pub detail: String,
    /// The size that the manifest lists for a relation file.
    pub listed_bytes: Option<u64>,
    /// The size that a relation file has.
    pub found_bytes: Option<u64>,
}

impl Discrepancy {
    pub(crate) fn new(kind: DiscrepancyKind, path: PathBuf, detail: impl Into<String>) -> Self {
        Self { path, kind, detail: detail.into(), listed_bytes: None, found_bytes: None }
    }
}

impl fmt::Display for Discrepancy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", printable(&self.path), self.detail)
    }
}
