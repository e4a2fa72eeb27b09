//! Chooses the timeline that a recovery follows, and reports what its WAL lacks.

use std::path::Path;

use super::conclusion::Concluded;
use super::inventory::Item;
use super::recovery::{Recovery, RecoveryKind};
use super::server_files::ServerFiles;
use super::target::{Deferred, Judge};
use super::wal_walk::{Continuation, MAX_FAULTS, WalFault, WalListing, WalWalk};
use crate::cluster::error::{Error, ErrorKind, ErrorReason};
use crate::cluster::format::checkpoint::Checkpoint;
use crate::cluster::format::label::show_lsn;
use crate::cluster::format::timeline::{History, TargetTimeline};
use crate::cluster::format::wal::event::Event;
use crate::cluster::report::discrepancy::{Discrepancy, DiscrepancyKind};
use crate::cluster::report::warning::WarningKind;
use crate::cluster::text::printable;

pub(crate) struct WalJudge<'a> {
    pub judge: &'a Judge<'a>,
    pub concluded: &'a Concluded<'a>,
    pub files: &'a ServerFiles<'a>,
    pub recovery: &'a Recovery,
    pub listing: &'a WalListing,
}

/// The histories along which the WAL may lie.
pub(crate) struct Timelines {
    pub own: History,
    /// That of the newer timeline which recovery would aim for, if there is one.
    pub newer: Option<History>,
}

impl Timelines {
    /// The history to follow first. A newer timeline's first segment may be the only copy of the
    /// last records before its fork.
    pub(crate) fn preferred(&self, recovery: &Recovery) -> &History {
        self.newer.as_ref().filter(|newer| recovery.fits(newer)).unwrap_or(&self.own)
    }
}

/// Where replay ends.
#[derive(Clone, Copy)]
pub(crate) struct EndOfWal {
    pub(super) lsn: u64,
    /// Whether the cluster can get more WAL.
    may_go_on: bool,
}

impl EndOfWal {
    pub(super) fn report_newer_page(self, judge: &Judge<'_>, item: Item<'_>, lsn: u64) {
        let path = item.directory.path_of(item.file.name);
        let (lsn, end) = (show_lsn(lsn), show_lsn(self.lsn));
        let detail = format!("it has a page with the LSN {lsn}, but the WAL ends at {end}");
        if self.may_go_on {
            let message = format!("{detail}; more must come from the primary or an archive");
            let error = Error::at(ErrorKind::BadBackup, &path, message);
            return judge.builder.error(error.because(ErrorReason::NeedsMoreWal));
        }
        let found = Discrepancy::new(DiscrepancyKind::PageAfterWal, path, detail);
        judge.report.discrepancy(item.place, Some(item.file.name), found);
    }
}

impl WalJudge<'_> {
    fn discrepancy(&self, kind: DiscrepancyKind, path: &Path, detail: String) {
        self.judge.builder.discrepancy(Discrepancy::new(kind, path.into(), detail));
    }

    fn error(&self, reason: ErrorReason, message: String) -> Error {
        Error::at(ErrorKind::BadBackup, self.judge.path, message).because(reason)
    }

    /// `None`, after a finding, if the file is corrupt.
    fn history(&self, timeline: u32) -> Option<History> {
        let Some((path, text)) = self.listing.histories.get(&timeline).filter(|_| timeline > 1)
        else {
            return Some(History::without_ancestors(timeline));
        };
        let refuse = |cause| {
            let detail = format!("{cause}, so the server would refuse to start");
            self.discrepancy(DiscrepancyKind::BadServerFile, path, detail);
        };
        History::parse(timeline, text).map_err(refuse).ok()
    }

    /// `None`, after a finding, if the WAL cannot be followed at all.
    pub(crate) fn timelines(&self) -> Option<Timelines> {
        let (recovery, histories) = (self.recovery, &self.listing.histories);
        let timeline = recovery.own_timeline();
        let own = self.history(timeline)?;
        if !recovery.fits(&own) {
            let Some((path, _)) = histories.get(&timeline) else {
                let path = self.listing.directory.join(format!("{timeline:08X}.history"));
                let detail = format!(
                    "it is missing; recovery begins before timeline {timeline}, and must reach it"
                );
                let found = Discrepancy::new(DiscrepancyKind::LostWal, path, detail);
                self.report_shortfall(vec![found], true);
                return None;
            };
            let detail = "it does not lead through the checkpoint that recovery starts from";
            self.discrepancy(DiscrepancyKind::BadServerFile, path, detail.into());
            return None;
        }
        let may_change = matches!(recovery.kind, RecoveryKind::Backup | RecoveryKind::Standby);
        let newest = match recovery.target_timeline.or(may_change.then_some(TargetTimeline::Latest))
        {
            Some(TargetTimeline::Number(number)) => Some(number),
            // The server tries each next number, until one has no history file.
            Some(TargetTimeline::Latest) => {
                let later = (timeline..u32::MAX).map(|it| it + 1);
                later.take_while(|it| histories.contains_key(it)).last()
            }
            Some(TargetTimeline::Current) | None => None,
        };
        let newest = newest.filter(|it| *it > timeline && histories.contains_key(it));
        let newer = match recovery.target_timeline {
            Some(_) => newest.and_then(|newest| self.history(newest)),
            None => newest.and_then(|it| History::parse(it, &histories[&it].1).ok()),
        };
        Some(Timelines { own, newer })
    }

    /// Whether a walk along the target's own timeline has shown that the newer one forks too early.
    pub(crate) fn has_passed_fork(walk: &WalWalk<'_>, newer: &History) -> bool {
        let last = walk.end.filter(|_| walk.is_whole()).map(|end| end.saturating_sub(1));
        last.is_some_and(|lsn| newer.timeline_at(lsn) != walk.history.timeline_at(lsn))
    }

    /// A page is written only after its WAL, so the WAL probably once reached this far.
    pub(crate) fn newest_page(&self) -> u64 {
        let summaries =
            self.concluded.inventory.volumes.iter().flat_map(|it| &it.contents.summaries);
        summaries.map(|summary| summary.newest_lsn).max().unwrap_or(0)
    }

    /// `None` if it is not known, or if no page is newer.
    pub(crate) fn end_of_wal(&self, walk: &WalWalk<'_>, newest_page: u64) -> Option<EndOfWal> {
        let kind = self.recovery.kind;
        let lsn = if kind == RecoveryKind::Shutdown {
            self.recovery.checkpoint
        } else {
            walk.follower.reached
        };
        let is_known = walk.is_whole()
            && walk.continuation != Continuation::Proved
            && !matches!(walk.end_of_log, Some(WalFault::Unreadable(_)));
        (is_known && newest_page > lsn)
            .then_some(EndOfWal { lsn, may_go_on: kind == RecoveryKind::Standby })
    }

    /// The record of the checkpoint that recovery starts from.
    pub(crate) fn checkpoint(&self, walk: &WalWalk<'_>) -> Option<Checkpoint> {
        walk.follower.events.iter().find_map(|&(lsn, event)| match event {
            Event::Checkpoint(checkpoint) if lsn == self.recovery.checkpoint => Some(checkpoint),
            _ => None,
        })
    }

    pub(crate) fn report(&self, walk: &WalWalk<'_>, timelines: &Timelines) {
        let purpose = self.recovery.purpose();
        let (cut, others): (Vec<_>, Vec<_>) =
            walk.faults.iter().partition(|it| matches!(it, WalFault::Cut(..)));
        let finding = |fault| self.finding(fault, &purpose);
        cut.into_iter().filter_map(finding).for_each(|it| self.judge.builder.discrepancy(it));
        let findings = Vec::from_iter(others.into_iter().filter_map(finding));
        if walk.faults.len() == MAX_FAULTS {
            let detail = format!(
                "after {MAX_FAULTS} missing or faulty segments of WAL, the rest was left out"
            );
            self.judge.builder.warn(WarningKind::LeftOut, self.judge.path.into(), detail);
        }
        if let Some(newer) =
            timelines.newer.as_ref().filter(|it| it.timeline() != walk.history.timeline())
        {
            self.report_wrong_timeline(newer, &timelines.own);
        }
        if !walk.is_whole() {
            let is_own_tail = self.judge.metadata.manifest.is_none()
                && self.judge.metadata.label.is_some_and(|label| !label.is_from_basebackup);
            return self.report_shortfall(findings, !is_own_tail);
        }
        self.check_checkpoint(walk, &purpose);
        self.check_end_of_log(walk, &purpose);
        self.check_label(walk);
    }

    fn finding(&self, fault: &WalFault, purpose: &str) -> Option<Discrepancy> {
        let (kind, path, cause) = match fault {
            WalFault::Missing(name) => (
                DiscrepancyKind::LostWal,
                self.listing.directory.join(name.to_string()),
                "it is missing",
            ),
            WalFault::Bad(path, cause) | WalFault::Cut(path, cause) => {
                (DiscrepancyKind::BadWal, path.clone(), &cause[..])
            }
            WalFault::Unreadable(error) => {
                error.iter().for_each(|error| self.judge.builder.error(error.clone()));
                return None;
            }
        };
        Some(Discrepancy::new(kind, path, format!("{cause}; {purpose}")))
    }

    /// WAL is proved to be lost only where it cannot lie anywhere else. `must_be_whole` says whether
    /// a backup's own WAL is known to be more than a copy of `pg_wal` from before its end.
    fn report_shortfall(&self, findings: Vec<Discrepancy>, must_be_whole: bool) {
        let (Self { judge, listing, recovery, .. }, Some(first)) = (self, findings.first()) else {
            return;
        };
        let is_backup = recovery.kind == RecoveryKind::Backup;
        if recovery.kind == RecoveryKind::Standby
            && !(recovery.was_consistent && listing.has_own_wal)
        {
            let name = printable(first.path.file_name().unwrap_or_default());
            let message =
                format!("{name}: {}; it must come from the primary or an archive", first.detail);
            return judge.builder.error(self.error(ErrorReason::NeedsMoreWal, message));
        }
        if is_backup && !(listing.has_own_wal && must_be_whole) {
            judge.defer_until_chain();
        }
        let elsewhere = listing.elsewhere.or(match () {
            () if !is_backup || listing.has_archive => None,
            () if !listing.has_own_wal => Some("it holds no WAL"),
            () => (!must_be_whole).then_some("its copy of pg_wal does not reach that far"),
        });
        let is_proved = |it: &Discrepancy| {
            elsewhere.is_none()
                || it.kind == DiscrepancyKind::BadWal && (must_be_whole || !is_backup)
        };
        let (proved, unproved): (Vec<_>, Vec<_>) = findings.into_iter().partition(is_proved);
        proved
            .into_iter()
            .for_each(|finding| judge.report_or_defer(Deferred::Discrepancy(finding)));
        if let Some(reason) = elsewhere.filter(|_| !unproved.is_empty()) {
            let message = format!("{}, and {reason}", recovery.purpose());
            judge.report_or_defer(Deferred::Error(self.error(ErrorReason::WalElsewhere, message)));
        }
    }

    fn report_wrong_timeline(&self, newer: &History, own: &History) {
        let (newer, own) = (newer.timeline(), own.timeline());
        let Some((path, _)) = self.listing.histories.get(&newer) else { return };
        let is_known = own == 1 || self.listing.histories.contains_key(&own);
        let setting = if is_known { own.to_string() } else { "current".into() };
        let detail = format!(
            "timeline {newer} forked before the end of the WAL that is needed, so a recovery to it \
             fails; set recovery_target_timeline = '{setting}'"
        );
        match self.recovery.target_timeline {
            Some(_) => self.discrepancy(DiscrepancyKind::WrongTimeline, path, detail),
            None => self.judge.builder.warn(WarningKind::Hint, path.clone(), detail),
        }
    }

    fn check_checkpoint(&self, walk: &WalWalk<'_>, purpose: &str) {
        let Recovery { checkpoint, start, .. } = *self.recovery;
        let what = match self.checkpoint(walk) {
            _ if checkpoint == 0 => return,
            Some(record) if record.redo == start => return,
            Some(_) => "the checkpoint has another redo point",
            None if walk.follower.has_lost_events => return,
            None => "there is no checkpoint",
        };
        let detail = format!("at {}, {what}; {purpose}", show_lsn(checkpoint));
        self.discrepancy(DiscrepancyKind::BadWal, &walk.last_path, detail);
    }

    /// The server takes the first record that it cannot read for the end of the WAL.
    fn check_end_of_log(&self, walk: &WalWalk<'_>, purpose: &str) {
        let (kind, builder) = (self.recovery.kind, self.judge.builder);
        let (end, newest) = (walk.follower.reached, self.newest_page());
        match (&walk.end_of_log, walk.continuation) {
            (Some(fault @ WalFault::Unreadable(_)), _)
                if newest > end || kind == RecoveryKind::Crash =>
            {
                self.finding(fault, purpose);
            }
            (Some(fault), Continuation::Proved) => {
                let purpose =
                    format!("{purpose}, and would lose the transactions after {}", show_lsn(end));
                self.finding(fault, &purpose).into_iter().for_each(|it| builder.discrepancy(it));
            }
            (Some(WalFault::Bad(path, cause)), Continuation::InSegment) => {
                let message = format!(
                    "{cause}, but later records are intact. Recovery will discard them. After a \
                     power failure they may never have been committed; otherwise this is damage"
                );
                builder.error(
                    Error::at(ErrorKind::Layout, path, message).because(ErrorReason::WalGap),
                );
            }
            _ => {}
        }
        if kind == RecoveryKind::Backup && walk.end.is_some_and(|it| it < newest) && newest <= end {
            let detail = format!(
                "some files were copied after the backup had ended, so recovery must not stop before {}",
                show_lsn(newest)
            );
            builder.warn(WarningKind::Hint, self.judge.path.into(), detail);
        }
    }

    /// A backup without its label looks like a crashed cluster. But no server has run in it, and its
    /// WAL has the end of a backup that began before the checkpoint in `pg_control`.
    fn check_label(&self, walk: &WalWalk<'_>) {
        let began_earlier = |(_, event): &(u64, Event)| matches!(event, Event::BackupEnd(start) if *start < self.recovery.start);
        if self.recovery.kind == RecoveryKind::Crash
            && self.files.would_have("postmaster.opts")
            && self.files.get("postmaster.opts").is_none()
            && walk.follower.events.iter().any(began_earlier)
        {
            let detail = "it is missing from what is evidently a backup: a server would start \
                          without replaying all its WAL";
            self.discrepancy(
                DiscrepancyKind::LostLabel,
                &self.judge.path.join("backup_label"),
                detail.into(),
            );
        }
    }
}
