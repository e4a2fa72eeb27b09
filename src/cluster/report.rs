//! What a check found.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::control::{ControlFile, Sizes};
use super::damage::Damage;
use super::error::Error;
use crate::checksum::PageSize;
use crate::stream::Stats;

/// The sum of a [`Report`].
///
/// Needs the feature `cluster`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// Everything was checked, and is sound.
    Sound,
    /// Something is damaged.
    Damaged,
    /// No damage was found, but something could not be checked.
    Incomplete,
    /// Everything was checked, and the only pages that fail are those of a backup that replaying
    /// its WAL should mend.
    NeedsReplay,
}

impl Outcome {
    /// A name in snake case, which never changes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sound => "sound",
            Self::Damaged => "damaged",
            Self::Incomplete => "incomplete",
            Self::NeedsReplay => "needs_replay",
        }
    }
}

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
    /// The major version of PostgreSQL, if there is a `pg_control`.
    pub major_version: Option<u32>,
    /// The page size used.
    pub page_size: PageSize,
    /// The pages per segment used.
    pub segment_pages: u32,
    /// The WAL that a backup needs, if both ends are known.
    pub wal_range: Option<RangeInclusive<u64>>,
}

impl Target {
    pub(crate) fn new(
        path: &Path,
        kind: TargetKind,
        state: ClusterState,
        control: Option<&ControlFile>,
        sizes: Sizes,
    ) -> Self {
        Self {
            path: path.to_owned(),
            kind,
            state,
            major_version: control.map(ControlFile::major_version),
            page_size: sizes.page_size,
            segment_pages: sizes.segment_pages,
            wal_range: None,
        }
    }
}

/// A file or folder that lies among the relations, but is none of them.
///
/// Needs the feature `cluster`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skipped {
    /// Its path.
    pub path: PathBuf,
    /// Why it was skipped, in words, which may change.
    pub reason: String,
}

/// What a check found. Counts are exact. Lists are sorted by path, and capped by `max_report`.
///
/// Needs the feature `cluster`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[must_use = "damage is no error: see `outcome`"]
pub struct Report {
    /// What was checked.
    pub targets: Vec<Target>,
    /// Relation files, empty ones included.
    pub files: u64,
    /// Whole pages read, new and damaged ones included.
    pub pages: u64,
    /// The bytes in those pages.
    pub bytes: u64,
    /// Pages of zeros, which have no checksum yet.
    pub new_pages: u64,
    /// Pages that are damaged, or cut off.
    pub damaged_pages: u64,
    /// Files that are damaged as a whole: missing, of a wrong length, or with a wrong header.
    pub damaged_files: u64,
    /// The damaged pages and files.
    pub damaged: Vec<Damage>,
    /// Pages of a backup that fail, with a sane header and an LSN within the backup's WAL range.
    pub replay_pages: u64,
    /// Those pages.
    pub replay: Vec<Damage>,
    /// Pages of a running cluster that failed, and were sound when read again.
    pub rewritten_pages: u64,
    /// Pages of a running cluster that failed at every read, but never stopped changing.
    pub undecided_pages: u64,
    /// Those pages.
    pub undecided: Vec<Damage>,
    /// Files and folders of a running cluster that shrank or vanished during the check.
    pub changed_files: u64,
    /// Files and folders skipped. PostgreSQL's own files without pages do not count.
    pub skipped_count: u64,
    /// Those files and folders.
    pub skipped: Vec<Skipped>,
    /// Things that could not be checked.
    pub error_count: u64,
    /// Those things. The first is kept even where `max_report` is 0.
    pub errors: Vec<Error>,
    /// How many jobs were allowed.
    pub jobs: usize,
    /// How the files were read, if through the read pipeline. Archives are not.
    pub stats: Option<Stats>,
    /// Why the pipeline did without io_uring, where it was free to choose and could not have it.
    pub fallback_reason: Option<String>,
}

impl Report {
    /// The sum of it all. An undecided page could not be checked. Changed files are a running
    /// server at work, and do not count against it.
    pub fn outcome(&self) -> Outcome {
        if self.damaged_pages > 0 || self.damaged_files > 0 {
            Outcome::Damaged
        } else if self.error_count > 0 || self.undecided_pages > 0 || self.files == 0 {
            Outcome::Incomplete
        } else if self.replay_pages > 0 {
            Outcome::NeedsReplay
        } else {
            Outcome::Sound
        }
    }
}
