//! What a check found, in all.

use std::path::PathBuf;
use std::time::SystemTime;

use super::coverage::NotCovered;
use super::damage::Damage;
use super::discrepancy::Discrepancy;
use super::recovery::RecoveryPoint;
use super::target::Target;
use super::warning::Warning;
use crate::cluster::error::Error;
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

/// A file or directory that was not checked, and is not known to be without pages.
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
    /// Ways in which a backup is not what its manifest and its other records say. In a deep check
    /// each is damage. In any other, each brings an error with it.
    pub discrepancy_count: u64,
    /// Those ways.
    pub discrepancies: Vec<Discrepancy>,
    /// Pages of a backup that fail, with a sane header and an LSN within the backup's WAL range.
    pub replay_pages: u64,
    /// Those pages.
    pub replay: Vec<Damage>,
    /// What seemed wrong in a backup, and is sound: a deep check has seen replay rewrite or drop it.
    pub replayed: u64,
    /// Pages of a running cluster that failed, and were sound when read again.
    pub rewritten_pages: u64,
    /// Pages of a running cluster that failed at every read, but never stopped changing.
    pub undecided_pages: u64,
    /// Those pages.
    pub undecided: Vec<Damage>,
    /// Files and directories of a running cluster that shrank or vanished during the check.
    pub changed_files: u64,
    /// Files and directories skipped. PostgreSQL's own files without pages do not count.
    pub skipped_count: u64,
    /// Those files and directories.
    pub skipped: Vec<Skipped>,
    /// Things that could not be checked.
    pub error_count: u64,
    /// Those things. The first is kept even where `max_report` is 0.
    pub errors: Vec<Error>,
    /// Things to know that do not change the outcome.
    pub warning_count: u64,
    /// Those things. The first hundred are kept whatever `max_report` is.
    pub warnings: Vec<Warning>,
    /// For each backup that a deep check has found all its WAL for: its path, and where it ends.
    pub recovery_points: Vec<(PathBuf, RecoveryPoint)>,
    /// Whether the check was a deep one.
    pub deep: bool,
    /// What this check says nothing about, however it came out.
    pub not_covered: Vec<NotCovered>,
    /// When the check began.
    pub started_at: Option<SystemTime>,
    /// How many jobs were allowed.
    pub jobs: usize,
    /// How the files were read, if there were any: a pipe is none.
    pub stats: Option<Stats>,
    /// Why reads took another way than through io_uring, where that could not be had.
    pub fallback_reason: Option<String>,
}

impl Report {
    /// The sum of it all. An undecided page could not be checked. Changed files are a running
    /// server at work, and do not count against it.
    pub fn outcome(&self) -> Outcome {
        if self.damaged_pages > 0
            || self.damaged_files > 0
            || self.deep && self.discrepancy_count > 0
        {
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
