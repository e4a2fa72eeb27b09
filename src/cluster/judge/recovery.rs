//! What a server would need in order to start on a target: where replay begins, how far it must
//! get, and on which timelines. The rules are those of the server's `InitWalRecovery`.

use super::metadata::ClusterMetadata;
use super::server_files::ServerFiles;
use crate::cluster::contents::OtherContent;
use crate::cluster::format::control::ControlFile;
use crate::cluster::format::label::show_lsn;
use crate::cluster::format::timeline::{History, TargetTimeline};
use crate::cluster::format::wal::page::{Identity, SegmentName};
use crate::cluster::report::target::ClusterState;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RecoveryKind {
    /// A primary was shut down cleanly. It reads its checkpoint, and replays nothing.
    Shutdown,
    /// A primary replays from its last checkpoint to the end of its own WAL.
    Crash,
    /// A backup must bring all the WAL from its start to its end.
    Backup,
    /// A standby, a rewound cluster, or a recovery that was stopped. It replays what WAL it has, and
    /// can get more from a primary or an archive.
    Standby,
}

pub(crate) struct Recovery {
    pub kind: RecoveryKind,
    pub identity: Identity,
    /// Where reading begins.
    pub start: u64,
    /// A checkpoint record must lie here. It is 0 if a label that should tell is lost or corrupt.
    pub checkpoint: u64,
    /// Replay must reach this point before the files are consistent.
    pub consistent_at: u64,
    /// It must also pass the record that ends the backup which began at this LSN.
    pub awaited_backup: Option<u64>,
    /// Whether a standby has itself replayed all the WAL that it needs, so that it once had it.
    pub was_consistent: bool,
    /// LSNs, each with the timeline that it is known to lie on.
    known_points: Vec<(u64, u32)>,
    /// `None` unless the server would be in archive recovery, where it can change timelines.
    pub target_timeline: Option<TargetTimeline>,
}

impl Recovery {
    /// `None` under a running server, or if a backup does not tell where it began.
    pub(crate) fn of(
        metadata: &ClusterMetadata<'_>,
        control: &ControlFile,
        files: &ServerFiles<'_>,
        has_wal_archive: bool,
    ) -> Option<Self> {
        let (copy, unfinished) = (control.checkpoint_copy(), control.unfinished_backup());
        let kind = match metadata.state {
            ClusterState::Running | ClusterState::Unknown => return None,
            ClusterState::Backup => RecoveryKind::Backup,
            _ if control.is_in_recovery() || unfinished.is_some() => RecoveryKind::Standby,
            ClusterState::Stopped => RecoveryKind::Shutdown,
            _ => RecoveryKind::Crash,
        };
        let (start, checkpoint, timeline) = match (metadata.label, kind) {
            (Some(label), _) => (label.start, label.checkpoint.unwrap_or(0), label.timeline),
            (None, RecoveryKind::Backup) => (metadata.start_lsn?, 0, None),
            (None, _) => (copy.redo, control.checkpoint(), Some(copy.timeline)),
        };
        let mut known_points = Vec::from_iter(timeline.map(|it| (checkpoint.max(start), it)));
        let (min_recovery_point, last_timeline) = control.min_recovery_point();
        let min_recovery_point =
            if kind == RecoveryKind::Shutdown { 0 } else { min_recovery_point };
        known_points
            .extend((min_recovery_point != 0).then(|| (min_recovery_point - 1, last_timeline)));
        let ranges = metadata.manifest.iter().flat_map(|(_, manifest)| &manifest.wal_ranges);
        known_points
            .extend(ranges.filter(|it| it.start < it.end).map(|it| (it.end - 1, it.timeline)));
        if known_points.is_empty() {
            known_points.push((start, copy.timeline));
        }

        // A backup of a standby has no record of its end. Its pg_control, which is copied last, tells.
        let (end, awaited_backup) = match (kind, unfinished) {
            (RecoveryKind::Backup, _) if metadata.label.is_some_and(|it| it.is_from_standby) => {
                (metadata.end_lsn, None)
            }
            (RecoveryKind::Backup, _) => {
                (metadata.end_lsn, metadata.end_lsn.is_none().then_some(start))
            }
            (_, Some(backup)) if metadata.label.is_none() => {
                (backup.end, (backup.end.is_none() && backup.requires_end).then_some(backup.start))
            }
            _ => (None, None),
        };
        let identity = control.wal_identity();
        let is_requested =
            ["standby.signal", "recovery.signal"].iter().any(|it| files.get(it).is_some());
        let is_archive_recovery = is_requested || kind == RecoveryKind::Backup && has_wal_archive;
        identity.has_possible_sizes().then(|| Self {
            kind,
            identity,
            start,
            checkpoint,
            consistent_at: end.unwrap_or(0).max(min_recovery_point),
            awaited_backup,
            was_consistent: metadata.label.is_none() && control.unfinished_backup().is_none(),
            known_points,
            target_timeline: is_archive_recovery.then(|| configured_timeline(files)),
        })
    }

    /// For a backup that is already consistent, and gets all further WAL from an archive.
    pub(crate) fn from_archive(identity: Identity, start: u64) -> Self {
        Self {
            kind: RecoveryKind::Backup,
            identity,
            start,
            checkpoint: 0,
            consistent_at: start,
            awaited_backup: None,
            was_consistent: true,
            known_points: Vec::new(),
            target_timeline: None,
        }
    }

    /// The newest timeline that the target itself has been on.
    pub(super) fn own_timeline(&self) -> u32 {
        self.known_points.iter().map(|point| point.1).max().unwrap_or(1)
    }

    /// The server refuses a timeline whose history does not lead through the target's own past.
    pub(super) fn fits(&self, history: &History) -> bool {
        self.known_points.iter().all(|&(lsn, timeline)| history.timeline_at(lsn) == Some(timeline))
    }

    pub(crate) fn segment_at(&self, lsn: u64, timeline: u32) -> SegmentName {
        SegmentName::holding(lsn, timeline, self.identity.segment_bytes)
    }

    /// Why the WAL is needed, for a message.
    pub(super) fn purpose(&self) -> String {
        let (start, end) =
            (show_lsn(self.start), show_lsn(self.consistent_at.max(self.checkpoint)));
        let who = if self.kind == RecoveryKind::Backup { "the backup" } else { "recovery" };
        match self.kind {
            RecoveryKind::Shutdown => format!("the server starts from the checkpoint at {start}"),
            RecoveryKind::Crash => format!("crash recovery needs the WAL from {start} on"),
            _ if self.awaited_backup.is_some() => {
                format!("{who} needs the WAL from {start} to the record of the backup's end")
            }
            _ => format!("{who} needs the WAL from {start} to {end}"),
        }
    }
}

fn configured_timeline(files: &ServerFiles<'_>) -> TargetTimeline {
    let setting = |name| match files.get(name)?.facts.content {
        OtherContent::Timeline(timeline) => Some(timeline),
        _ => None,
    };
    let configured = ["postgresql.auto.conf", "postgresql.conf"].into_iter().find_map(setting);
    configured.unwrap_or(TargetTimeline::Latest)
}
