//! The cluster or backup that a finding belongs to.

use std::path::{Path, PathBuf};

use pagesum::cluster::{ClusterState, ErrorKind, NotCovered, Report, Target, TargetKind};
use pagesum_backups::is_s3;

#[derive(Clone, Copy, PartialEq)]
pub enum Situation {
    Running,
    Stopped,
    /// The findings are those that crash recovery will leave.
    Crashed,
    /// It has crashed, and what recovery will do is not known.
    Unrecovered,
    Standby,
    Backup,
    Unknown,
}

impl Situation {
    pub fn is_repairable(self) -> bool {
        matches!(self, Self::Running | Self::Stopped | Self::Crashed)
    }
}

/// Several targets make one subject if they are parts of a cluster, or the archives of a backup.
pub struct Subject {
    /// The data directory if there is one, or else the first target.
    pub root: PathBuf,
    pub situation: Situation,
    /// `None` if no target could be read at all.
    pub first: Option<Target>,
    /// Whether some of the cluster was not checked.
    pub is_partial: bool,
    /// Whether other segments of a damaged relation may not have been checked.
    pub may_lack_segments: bool,
    paths: Vec<PathBuf>,
}

pub fn of_report(report: &Report) -> Vec<Subject> {
    let was_cancelled = report.errors.iter().any(|it| it.kind() == ErrorKind::Cancelled);
    let mut subjects: Vec<Subject> = Vec::new();
    for target in &report.targets {
        let root = root_of(target);
        let is_same = |it: &&mut Subject| {
            it.root == root || it.first.as_ref().is_some_and(|it| are_one_backup(it, target))
        };
        match subjects.iter_mut().find(is_same) {
            Some(subject) => subject.paths.push(target.path.clone()),
            None => subjects.push(Subject {
                root,
                situation: situation_of(target, report),
                first: Some(target.clone()),
                is_partial: was_cancelled
                    || report.not_covered.contains(&NotCovered::OtherRelations),
                may_lack_segments: was_cancelled || target.kind == TargetKind::File,
                paths: vec![target.path.clone()],
            }),
        }
    }
    // A cluster whose pg_control is unusable has a finding, but no target.
    for path in report.discrepancies.iter().map(|it| &it.path) {
        if let Some(root) = path.ancestors().nth(2).filter(|_| path.ends_with("global/pg_control"))
            && !subjects.iter().flat_map(|it| &it.paths).any(|it| path.starts_with(it))
        {
            subjects.push(Subject {
                root: root.into(),
                situation: Situation::Unknown,
                first: None,
                is_partial: true,
                may_lack_segments: true,
                paths: vec![root.into()],
            });
        }
    }
    subjects
}

/// The subject with the target that shares the most of the path. That is a prefix of the path,
/// except for such things as a manifest that lies beside its archives.
pub fn nearest(subjects: &[Subject], path: &Path) -> Option<usize> {
    let closeness = |target: &PathBuf| {
        let shared = target.iter().zip(path).take_while(|(a, b)| a == b).count();
        (path.starts_with(target), shared)
    };
    (0..subjects.len()).max_by_key(|&index| subjects[index].paths.iter().map(closeness).max())
}

fn root_of(target: &Target) -> PathBuf {
    if target.kind == TargetKind::Archive || is_s3(&target.path) {
        return target.path.clone();
    }
    let path = std::path::absolute(&target.path).unwrap_or_else(|_| target.path.clone());
    let data_dir = path.ancestors().find(|it| it.join("global/pg_control").exists());
    data_dir.unwrap_or(&path).to_owned()
}

fn are_one_backup(a: &Target, b: &Target) -> bool {
    [a.kind, b.kind] == [TargetKind::Archive; 2]
        && (a.path.parent(), a.system_identifier) == (b.path.parent(), b.system_identifier)
        && a.wal_range == b.wal_range
}

fn situation_of(target: &Target, report: &Report) -> Situation {
    let has_read_wal = report.deep
        && target.kind == TargetKind::DataDirectory
        && target.major_version.is_some_and(|it| (13..=18).contains(&it));
    match target.state {
        _ if target.kind == TargetKind::Archive => Situation::Backup,
        ClusterState::Backup => Situation::Backup,
        _ if target.is_standby => Situation::Standby,
        ClusterState::Running => Situation::Running,
        ClusterState::Stopped => Situation::Stopped,
        ClusterState::Crashed if has_read_wal => Situation::Crashed,
        ClusterState::Crashed => Situation::Unrecovered,
        _ => Situation::Unknown,
    }
}
