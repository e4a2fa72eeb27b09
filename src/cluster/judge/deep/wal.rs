//! Which WAL a target needs, and whether it is all there.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use crate::cluster::error::{Error, ErrorKind, ErrorReason};
use crate::cluster::format::control::ControlFile;
use crate::cluster::format::label::show_lsn;
use crate::cluster::format::manifest::WalRange;
use crate::cluster::format::wal::event::{Event, Interest};
use crate::cluster::format::wal::follow::{End, Follower};
use crate::cluster::format::wal::page::{Identity, SegmentName};
use crate::cluster::gathered::WalFile;
use crate::cluster::judge::case::Case;
use crate::cluster::judge::metadata::ClusterMetadata;
use crate::cluster::report::discrepancy::{Discrepancy, DiscrepancyKind};
use crate::cluster::report::target::ClusterState;
use crate::cluster::report::warning::WarningKind;

/// After this many segments that are missing or faulty, the rest is not looked for.
const MAX_FAULTS: usize = 64;

pub(crate) trait Segments {
    /// Starts over, for records from `start` on that lie in these segments.
    fn begin(&mut self, interest: &Interest, start: u64, names: RangeInclusive<SegmentName>);

    /// Of the files at this place in the WAL, that of the latest timeline.
    fn get(&mut self, position: (u32, u32), timelines: &RangeInclusive<u32>) -> Option<&WalFile>;

    /// Whether the timeline's `.history` file is there. It is known after `begin`.
    fn has_history(&self, timeline: u32) -> bool;

    /// Where a segment that is missing belongs, or else why its absence proves nothing.
    fn directory(&self) -> Result<PathBuf, &'static str>;
}

#[derive(Clone)]
pub(super) struct Needed<'a> {
    identity: Identity,
    start: u64,
    end: End,
    /// 0 if it is not known.
    checkpoint: u64,
    timelines: RangeInclusive<u32>,
    /// From the manifest.
    ranges: &'a [WalRange],
    /// For a stopped standby: where replay would begin, and how far it must go. It may not have
    /// written its pages, and can fetch that WAL again, so only its checkpoint must be here.
    pending: Option<(u64, u64)>,
}

struct Followed {
    events: BTreeSet<Event>,
    has_lost_events: bool,
    findings: Vec<Discrepancy>,
    /// Some of it could not be read, or may lie elsewhere.
    is_unseen: bool,
    elsewhere: Option<&'static str>,
}

impl<'a> Needed<'a> {
    /// `None` under a running server, or if a backup does not tell where it began.
    pub(super) fn of(metadata: &ClusterMetadata<'a>, control: &ControlFile) -> Option<Self> {
        let (identity, (consistent_at, last_timeline)) =
            (control.wal_identity(), control.min_recovery_point());
        let (checkpoint, timeline) = (control.checkpoint(), control.timeline());
        let of_checkpoint = Self {
            identity,
            start: checkpoint,
            end: End::At(checkpoint.saturating_add(1)),
            checkpoint,
            timelines: timeline..=timeline.max(last_timeline),
            ranges: &[],
            pending: control.is_stopped_standby().then(|| (control.redo(), consistent_at)),
        };
        let needed = match metadata.state {
            ClusterState::Stopped | ClusterState::Crashed => of_checkpoint,
            ClusterState::Backup => {
                let label = metadata.label.cloned().unwrap_or_default();
                let timeline = label.timeline.unwrap_or(timeline);
                let of_standby = label.is_from_standby.then_some(consistent_at);
                Self {
                    identity,
                    start: metadata.start_lsn?,
                    end: metadata.end_lsn.or(of_standby).map_or(End::AtBackupEnd, End::At),
                    checkpoint: label.checkpoint.unwrap_or(0),
                    timelines: timeline..=timeline.max(of_standby.map_or(0, |_| last_timeline)),
                    ranges: metadata.manifest.map_or(&[], |(_, manifest)| &manifest.wal_ranges),
                    pending: None,
                }
            }
            _ => return None,
        };
        identity.has_possible_sizes().then_some(needed)
    }

    /// The timelines that a segment may be on, and where the last of them begins if that is known.
    fn timelines_at(&self, first_lsn: u64) -> (RangeInclusive<u32>, Option<u64>) {
        let end = first_lsn.saturating_add(self.identity.segment_bytes.into());
        let within = self.ranges.iter().filter(|it| it.start < end && it.end > first_lsn);
        match within.max_by_key(|it| it.timeline) {
            Some(range) => (range.timeline..=range.timeline, Some(range.start)),
            None => (
                self.timelines.clone(),
                (self.timelines.start() == self.timelines.end()).then_some(self.start),
            ),
        }
    }

    fn follow(
        &self,
        case: &Case<'_>,
        segments: &mut dyn Segments,
        interest: &Interest,
    ) -> Followed {
        let name = |lsn, timeline| SegmentName::holding(lsn, timeline, self.identity.segment_bytes);
        let mut follower =
            Follower::new(self.identity, interest, self.start, self.end, self.checkpoint);
        let last = follower.end().map_or(u64::MAX, |end| end.max(self.checkpoint).max(self.start));
        // A record that begins before the end may reach into the next segment.
        segments.begin(interest, self.start, name(self.start, 0)..=name(last, u32::MAX));
        let (mut findings, mut faults, mut is_unseen, mut elsewhere) = (Vec::new(), 0, false, None);
        let mut last_path = case.path.to_owned();
        while !follower.is_done() && faults < if follower.end().is_some() { MAX_FAULTS } else { 1 }
        {
            let (lsn, (timelines, timeline_start)) =
                (follower.next_segment, self.timelines_at(follower.next_segment));
            let wanted = name(lsn, *timelines.end());
            match segments.get(wanted.position, &timelines) {
                _ if case.builder.meter.is_stopped() => is_unseen = true,
                Some(WalFile { path, segment: Some(segment), .. }) => {
                    last_path.clone_from(path);
                    let Err(cause) = follower.take(segment, timeline_start) else { continue };
                    let detail = format!("{cause}; {}", self.purpose(case));
                    findings.push(Discrepancy::new(DiscrepancyKind::BadWal, path.clone(), detail));
                    faults += 1;
                    continue;
                }
                Some(_) => is_unseen = true,
                None => match segments.directory() {
                    Ok(directory) => {
                        let detail = format!("it is missing; {}", self.purpose(case));
                        findings.push(Discrepancy::new(
                            DiscrepancyKind::LostWal,
                            directory.join(wanted.to_string()),
                            detail,
                        ));
                    }
                    Err(reason) => (is_unseen, elsewhere) = (true, Some(reason)),
                },
            }
            follower.skip();
            faults += 1;
        }
        if faults == 0 && self.checkpoint != 0 && !follower.has_checkpoint {
            let detail = format!(
                "there is no checkpoint at {}; {}",
                show_lsn(self.checkpoint),
                self.purpose(case)
            );
            findings.push(Discrepancy::new(DiscrepancyKind::BadWal, last_path, detail));
        }
        Followed {
            events: follower.events,
            has_lost_events: follower.has_lost_events,
            findings,
            is_unseen,
            elsewhere,
        }
    }

    /// Recovery follows a backup onto a later timeline only by that one's history.
    fn lost_history(&self, case: &Case<'_>, segments: &dyn Segments) -> Option<Discrepancy> {
        let last = self.ranges.iter().map(|it| it.timeline).fold(*self.timelines.end(), u32::max);
        let is_needed =
            case.metadata.state == ClusterState::Backup && last > *self.timelines.start();
        let directory =
            segments.directory().ok().filter(|_| is_needed && !segments.has_history(last))?;
        let detail =
            format!("it is missing; the backup ends on timeline {last}, and began before it");
        Some(Discrepancy::new(
            DiscrepancyKind::LostWal,
            directory.join(format!("{last:08X}.history")),
            detail,
        ))
    }

    fn purpose(&self, case: &Case<'_>) -> String {
        let start = show_lsn(self.start);
        match (case.metadata.state, self.end) {
            (ClusterState::Backup, End::At(end)) => {
                format!("the backup needs the WAL from {start} to {}", show_lsn(end))
            }
            (ClusterState::Backup, _) => {
                format!("the backup needs the WAL from {start} to the record of its end")
            }
            _ => format!("the server starts from the checkpoint at {start}"),
        }
    }

    /// What replay would do, of what is asked. `None` if that cannot be told for certain.
    pub(super) fn events(
        &self,
        case: &Case<'_>,
        segments: &mut dyn Segments,
        interest: &Interest,
    ) -> Option<BTreeSet<Event>> {
        let replayed = match self.pending {
            Some((start, end)) => Self { start, end: End::At(end), ..self.clone() },
            None => self.clone(),
        };
        let followed = replayed.follow(case, segments, interest);
        (followed.findings.is_empty() && !followed.is_unseen && !followed.has_lost_events)
            .then_some(followed.events)
    }
}

/// Reports what is amiss. True if nothing is.
pub(super) fn check(case: &Case<'_>, needed: &Needed<'_>, segments: &mut dyn Segments) -> bool {
    let Followed { findings, is_unseen, elsewhere, .. } =
        needed.follow(case, segments, &Interest::Nothing);
    if let Some(reason) = elsewhere {
        let message = format!("{}, and {reason}", needed.purpose(case));
        case.builder.error(
            Error::at(ErrorKind::BadBackup, case.path, message).because(ErrorReason::WalElsewhere),
        );
    }
    if findings.len() == MAX_FAULTS {
        let detail =
            format!("after {MAX_FAULTS} segments of WAL that are amiss, the rest was left out");
        case.builder.warn(WarningKind::LeftOut, case.path.into(), detail);
    }
    let is_whole = findings.is_empty() && !is_unseen;
    needed.lost_history(case, segments).into_iter().for_each(|it| case.builder.discrepancy(it));
    findings.into_iter().for_each(|finding| case.builder.discrepancy(finding));
    if is_whole
        && needed.pending.is_some()
        && needed.events(case, segments, &Interest::Nothing).is_none()
    {
        let detail =
            "the standby lacks WAL that it needs to become consistent, and must fetch it again";
        case.builder.warn(WarningKind::Hint, case.path.into(), detail.into());
        return false;
    }
    is_whole
}
