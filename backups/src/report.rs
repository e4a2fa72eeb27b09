//! What a check found.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use pagesum::cluster::{Outcome, Report, WalRange};

use crate::catalog::{Backup, Tool};
use crate::problem::{Problem, Severity};

/// Whether a backup restores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Verdict {
    /// Its files, and the WAL that makes it consistent, were checked and are sound.
    Sound,
    /// Something in it is damaged.
    Damaged,
    /// No damage was found, but something could not be checked.
    Incomplete,
    /// The run was stopped before it had checked all of the backup.
    Pending,
    /// The backup is being written or removed, or its tool has marked it as failed.
    Skipped,
}

impl Verdict {
    /// All of them.
    pub const ALL: &[Self] =
        &[Self::Sound, Self::Damaged, Self::Incomplete, Self::Pending, Self::Skipped];

    /// A name in snake case, which never changes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sound => "sound",
            Self::Damaged => "damaged",
            Self::Incomplete => "incomplete",
            Self::Pending => "pending",
            Self::Skipped => "skipped",
        }
    }
}

/// Damage that an earlier run found, and that has not been checked again.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EarlierFinding {
    /// When it was last seen.
    pub found_at: SystemTime,
    /// The finding, as one line.
    pub text: String,
}

/// How far the check of everything has come. With a state file, one round can take several runs.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Round {
    /// Whether this run came to the end.
    pub is_finished: bool,
    /// From 0 to 1. In a repository it counts backups, and elsewhere bytes.
    pub progress: f64,
    /// When a round last ended in which everything could be checked.
    pub last_complete: Option<SystemTime>,
    /// When the file that has gone unread for longest was read.
    pub oldest_check: Option<SystemTime>,
}

/// What was found in one backup of a repository.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BackupReport {
    /// The name by which its tool knows it.
    pub label: String,
    /// Its directory.
    pub path: PathBuf,
    /// `full`, `differential` or `incremental`.
    pub kind: &'static str,
    /// Whether it restores.
    pub verdict: Verdict,
    /// The check of its files. Only the counts are there if an earlier run's verdict still holds.
    pub report: Report,
    /// What is wrong with its tool's records of it, or why it was skipped.
    pub problems: Vec<Problem>,
    /// See [`EarlierFinding`].
    pub earlier: Vec<EarlierFinding>,
    /// For each finding that an earlier backup is known to have too, the label of the first such
    /// backup. A finding is given by its path and, if it is about a page, its block.
    pub bad_since: BTreeMap<(PathBuf, Option<u32>), String>,
    /// How far it can be recovered, for each timeline that it leads to. The newest comes first.
    pub ranges: Vec<WalRange>,
    /// When the one of its files that has gone unread for longest was read.
    pub oldest_check: Option<SystemTime>,
}

impl BackupReport {
    pub(crate) fn pending(backup: &Backup) -> Self {
        let (label, path, kind) = (backup.label.clone(), backup.path.clone(), backup.kind);
        let (report, problems, earlier, bad_since, ranges, oldest_check) = Default::default();
        let verdict = Verdict::Pending;
        Self {
            label,
            path,
            kind,
            verdict,
            report,
            problems,
            earlier,
            bad_since,
            ranges,
            oldest_check,
        }
    }

    /// The listed damage, as keys of `bad_since`.
    pub(crate) fn places(&self) -> Vec<(PathBuf, Option<u32>)> {
        let damaged = self
            .report
            .damaged
            .iter()
            .map(|it| (it.path.clone(), it.kind.is_page().then_some(it.block)));
        damaged.chain(self.report.discrepancies.iter().map(|it| (it.path.clone(), None))).collect()
    }
}

/// What was found in one server's part of a repository.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServerReport {
    /// The stanza, Barman's name for the server, or the name of the directory.
    pub name: String,
    /// The tool that wrote it.
    pub tool: Tool,
    /// The directory of its backups.
    pub path: PathBuf,
    /// Oldest first.
    pub backups: Vec<BackupReport>,
    /// What is wrong with its list of backups, or with its WAL archive.
    pub problems: Vec<Problem>,
    /// Damage of that kind that an earlier run found.
    pub earlier: Vec<EarlierFinding>,
}

impl ServerReport {
    /// The last commit to which a sound backup can be recovered.
    pub fn recoverable_until(&self) -> Option<SystemTime> {
        let sound = self.backups.iter().filter(|backup| backup.verdict == Verdict::Sound);
        sound.flat_map(|backup| &backup.ranges).filter_map(|range| range.last_commit).max()
    }

    /// The sum of it all.
    pub fn outcome(&self) -> Outcome {
        let any = |verdict| self.backups.iter().any(|backup| backup.verdict == verdict);
        let own = match () {
            () if any(Verdict::Damaged) => Outcome::Damaged,
            () if any(Verdict::Incomplete) || any(Verdict::Pending) => Outcome::Incomplete,
            () => Outcome::Sound,
        };
        combined(own, &self.problems, &self.earlier)
    }
}

/// What was found in one or more repositories.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "damage is no error: see `outcome`"]
pub struct RepositoryReport {
    /// One for each server.
    pub servers: Vec<ServerReport>,
    /// What went wrong with the state file.
    pub problems: Vec<Problem>,
    /// How far the round has come.
    pub round: Round,
}

impl RepositoryReport {
    /// The sum of it all. An unfinished round is never sound.
    pub fn outcome(&self) -> Outcome {
        let any = |outcome| self.servers.iter().any(|server| server.outcome() == outcome);
        let own = match () {
            () if any(Outcome::Damaged) => Outcome::Damaged,
            () if any(Outcome::Incomplete) || !self.round.is_finished => Outcome::Incomplete,
            () => Outcome::Sound,
        };
        combined(own, &self.problems, &[])
    }
}

/// What was found in clusters and backups that were given one by one.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "damage is no error: see `outcome`"]
pub struct PathsReport {
    /// The check of their files.
    pub report: Report,
    /// For each backup, its path and how far the WAL archive can take it.
    pub ranges: Vec<(PathBuf, Vec<WalRange>)>,
    /// What is wrong with the WAL archive beyond the backups' ends, or with the state file.
    pub problems: Vec<Problem>,
    /// See [`EarlierFinding`].
    pub earlier: Vec<EarlierFinding>,
    /// How far the round has come.
    pub round: Round,
}

impl PathsReport {
    /// The sum of it all. An unfinished round is never sound.
    pub fn outcome(&self) -> Outcome {
        let own = match self.report.outcome() {
            Outcome::Damaged => Outcome::Damaged,
            _ if !self.round.is_finished => Outcome::Incomplete,
            own => own,
        };
        combined(own, &self.problems, &self.earlier)
    }
}

pub(crate) fn combined(own: Outcome, problems: &[Problem], earlier: &[EarlierFinding]) -> Outcome {
    let any = |severity| problems.iter().any(|problem| problem.severity == severity);
    match own {
        _ if any(Severity::Damage) || !earlier.is_empty() => Outcome::Damaged,
        Outcome::Sound | Outcome::NeedsReplay if any(Severity::Error) => Outcome::Incomplete,
        own => own,
    }
}
