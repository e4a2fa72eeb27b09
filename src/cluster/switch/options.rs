//! The options and the report of turning checksums on or off.

use std::num::NonZeroUsize;
use std::sync::Arc;

use crate::cluster::report::observer::{Observer, SharedObserver};
use crate::cluster::report::result::Report;
use crate::cpu::Kernel;

/// How data is made durable before `pg_control` changes.
///
/// Needs the feature `cluster`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SyncMethod {
    /// Each file is synced.
    #[default]
    Fsync,
    /// Each file system that holds a part of the cluster is synced. Linux only, and before 5.8 it
    /// does not report errors.
    Syncfs,
    /// Nothing is synced: a power failure soon after can leave pages that the server refuses.
    None,
}

/// What [`enable`](super::enable) does about damage. It is reported in any case.
///
/// Needs the feature `cluster`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OnDamage {
    /// Leaves damaged pages as they are, and checksums off.
    #[default]
    Refuse,
    /// Leaves damaged pages as they are, and turns checksums on.
    Skip,
    /// Gives a checksum to pages with a bad header too, and turns checksums on.
    Stamp,
}

/// How [`enable`](super::enable) and [`disable`](super::disable) work. The default is the safest.
///
/// Needs the feature `cluster`.
#[derive(Clone, Debug)]
#[must_use]
pub struct SwitchOptions {
    pub(super) jobs: Option<NonZeroUsize>,
    pub(super) kernel: Kernel,
    pub(super) dry_run: bool,
    pub(super) sync: SyncMethod,
    pub(super) on_damage: OnDamage,
    pub(super) max_report: usize,
    pub(super) observer: SharedObserver,
}

impl Default for SwitchOptions {
    fn default() -> Self {
        Self {
            jobs: None,
            kernel: Kernel::best(),
            dry_run: false,
            sync: SyncMethod::default(),
            on_damage: OnDamage::default(),
            max_report: 1000,
            observer: SharedObserver::default(),
        }
    }
}

impl SwitchOptions {
    /// How many cores to use. Default: all. A low limit on open files lowers it.
    pub fn jobs(self, jobs: NonZeroUsize) -> Self {
        Self { jobs: Some(jobs), ..self }
    }

    /// The checksum kernel. Default: the best one.
    pub fn kernel(self, kernel: Kernel) -> Self {
        Self { kernel, ..self }
    }

    /// Reads and counts, but writes nothing, not even a lock.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// How data is made durable.
    pub fn sync(self, sync: SyncMethod) -> Self {
        Self { sync, ..self }
    }

    /// What to do about damage.
    pub fn on_damage(self, on_damage: OnDamage) -> Self {
        Self { on_damage, ..self }
    }

    /// The most entries in each list of the report. Default: 1000.
    pub fn max_report(self, max_report: usize) -> Self {
        Self { max_report, ..self }
    }

    /// Who follows the progress, and may stop the run.
    pub fn observer(self, observer: Arc<dyn Observer>) -> Self {
        Self { observer: SharedObserver(observer), ..self }
    }
}

/// What became of the setting.
///
/// Needs the feature `cluster`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SwitchOutcome {
    /// It was changed.
    Changed,
    /// It already was as asked. No page was read.
    AlreadySet,
    /// It would have been changed, but for the dry run.
    DryRun,
    /// It stays off, because of damage.
    Refused,
}

impl SwitchOutcome {
    /// A name in snake case, which never changes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Changed => "changed",
            Self::AlreadySet => "already_set",
            Self::DryRun => "dry_run",
            Self::Refused => "refused",
        }
    }
}

/// What [`enable`](super::enable) or [`disable`](super::disable) did.
///
/// Needs the feature `cluster`.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "checksums may have stayed off: see `outcome`"]
pub struct SwitchReport {
    /// What became of the setting.
    pub outcome: SwitchOutcome,
    /// The files and pages read, the damage found, and the files skipped.
    pub scan: Report,
    /// Files written to, or that would have been.
    pub files_written: u64,
    /// Pages written, or that would have been.
    pub pages_written: u64,
}
