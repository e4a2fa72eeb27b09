//! A finding about a file or a backup, which has no block to point to.

use std::fmt;
use std::path::PathBuf;

use super::names::Names;
use crate::cluster::text::printable;

/// How a backup or a cluster differs from its records.
///
/// Needs the feature `cluster`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DiscrepancyKind {
    /// The manifest lists a file that is not there. A deep check looks beyond relation files, here
    /// and in the next two.
    LostFile,
    /// The manifest does not list a file that is there.
    UnlistedFile,
    /// The manifest lists a file with another size.
    WrongSize,
    /// The backup refers to a tablespace that it does not hold.
    LostTablespace,
    /// There is a manifest, but no `backup_label`.
    LostLabel,
    /// The manifest cannot be read, is damaged, or is another backup's.
    BadManifest,
    /// The manifest lists a file with another checksum. Only a deep check finds this and all below.
    AlteredFile,
    /// An archive is cut off or corrupt.
    BadArchive,
    /// `pg_control` is missing or corrupt.
    BadControl,
    /// A segment of WAL that is needed is not there.
    LostWal,
    /// A segment of WAL is not what it must be, where it is needed.
    BadWal,
    /// `pg_database` lists a database whose files are gone.
    LostDatabase,
    /// A `pg_filenode.map` is corrupt.
    BadMap,
    /// A file of `pg_xact` or `pg_multixact` is missing or too short.
    LostStatus,
    /// An incremental backup does not build on any of the others, or on all the files that it needs.
    BrokenChain,
    /// A directory that the server needs is missing.
    LostDirectory,
    /// A file that the server reads when it starts is corrupt: `PG_VERSION`, `backup_label`, a
    /// timeline history, or the state of a prepared transaction, a slot or the replication origins.
    BadServerFile,
    /// A file has a page that was written after the end of the available WAL.
    PageAfterWal,
    /// Recovery would follow a timeline that forked before the target became consistent.
    WrongTimeline,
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
            Self::AlteredFile => "altered_file",
            Self::BadArchive => "bad_archive",
            Self::BadControl => "bad_control",
            Self::LostWal => "lost_wal",
            Self::BadWal => "bad_wal",
            Self::LostDatabase => "lost_database",
            Self::BadMap => "bad_map",
            Self::LostStatus => "lost_status",
            Self::BrokenChain => "broken_chain",
            Self::LostDirectory => "lost_directory",
            Self::BadServerFile => "bad_server_file",
            Self::PageAfterWal => "page_after_wal",
            Self::WrongTimeline => "wrong_timeline",
        }
    }
}

/// A way in which a backup is not what its records say. It prints as one line.
///
/// Needs the feature `cluster`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Discrepancy {
    /// The file or directory. For one that is lost, the backup's path with the path in the cluster
    /// appended.
    pub path: PathBuf,
    /// What is wrong.
    pub kind: DiscrepancyKind,
    /// What is wrong, in words, which may change.
    pub detail: String,
    /// The size that the manifest lists for the file.
    pub listed_bytes: Option<u64>,
    /// The size that the file has.
    pub found_bytes: Option<u64>,
    /// What the catalogs call its relation or its database.
    pub names: Names,
}

impl Discrepancy {
    pub(crate) fn new(kind: DiscrepancyKind, path: PathBuf, detail: impl Into<String>) -> Self {
        Self {
            path,
            kind,
            detail: detail.into(),
            listed_bytes: None,
            found_bytes: None,
            names: Names::default(),
        }
    }
}

impl fmt::Display for Discrepancy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}{}", printable(&self.path), self.detail, self.names.suffix())
    }
}
