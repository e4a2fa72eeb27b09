//! What was checked.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use crate::checksum::PageSize;

/// What a path turned out to be.
///
/// Needs the feature `cluster`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TargetKind {
    /// A data directory, or a backup in plain format.
    DataDirectory,
    /// A part of a data directory, such as one database.
    Folder,
    /// One relation file.
    File,
    /// A tar archive.
    Archive,
}

impl TargetKind {
    /// A name in snake case, which never changes.
    pub fn name(self) -> &'static str {
        match self {
            Self::DataDirectory => "data_directory",
            Self::Folder => "folder",
            Self::File => "file",
            Self::Archive => "archive",
        }
    }
}

/// The condition of the cluster that the pages belong to.
///
/// Needs the feature `cluster`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ClusterState {
    /// It was shut down cleanly.
    Stopped,
    /// A server runs on it, so pages that failed were read again.
    Running,
    /// It was not shut down, and no server runs. Recovery may mend torn pages.
    Crashed,
    /// It is a base backup.
    Backup,
    /// There is no `pg_control` to tell.
    Unknown,
}

impl ClusterState {
    /// A name in snake case, which never changes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Stopped => "stopped",
            Self::Running => "running",
            Self::Crashed => "crashed",
            Self::Backup => "backup",
            Self::Unknown => "unknown",
        }
    }
}

/// One thing that was checked.
///
/// Needs the feature `cluster`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Target {
    /// Its path.
    pub path: PathBuf,
    /// What it is.
    pub kind: TargetKind,
    /// The condition of its cluster.
    pub state: ClusterState,
    /// Whether the cluster is a standby or is in archive recovery, so that it cannot be written to.
    /// For a backup, whether it was taken from one.
    pub is_standby: bool,
    /// The major version of PostgreSQL, if there is a `pg_control`.
    pub major_version: Option<u32>,
    /// The page size used.
    pub page_size: PageSize,
    /// The pages per segment used.
    pub segment_pages: u32,
    /// The WAL that a backup needs, if both ends are known.
    pub wal_range: Option<RangeInclusive<u64>>,
    /// The cluster's system identifier, if there is a `pg_control`.
    pub system_identifier: Option<u64>,
    /// The `backup_manifest` that its relation files were matched with, if any.
    pub manifest: Option<PathBuf>,
}
