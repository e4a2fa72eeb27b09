//! Follows the WAL that a recovery needs along one timeline's history.
//!
//! The caller asks which segment is [next](WalWalk::next_segment), reads it, and
//! [hands it over](WalWalk::take), until there is no next one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::recovery::{Recovery, RecoveryKind};
use crate::cluster::contents::WalFile;
use crate::cluster::error::Error;
use crate::cluster::format::timeline::History;
use crate::cluster::format::wal::event::{Event, Interest};
use crate::cluster::format::wal::follow::Follower;
use crate::cluster::format::wal::page::SegmentName;
use crate::cluster::format::wal::segment::Segment;
use crate::cluster::report::recovery::RecoveryPoint;

/// After this many segments that are missing or faulty, the rest is not looked for.
pub(super) const MAX_FAULTS: usize = 64;

/// The length of the record that ends a backup.
const BACKUP_END_BYTES: u64 = 34;

/// What the names in a target's `pg_wal` and in its WAL archive tell.
#[derive(Default)]
pub(crate) struct WalListing {
    pub segments: BTreeSet<SegmentName>,
    /// The last of them in the target's own `pg_wal`.
    pub last_own: Option<SegmentName>,
    /// The segments that `archive_status` calls complete.
    pub completed: BTreeSet<SegmentName>,
    /// Each timeline's history file, and its content.
    pub histories: BTreeMap<u32, (PathBuf, Vec<u8>)>,
    /// Where a missing segment belongs.
    pub directory: PathBuf,
    pub has_archive: bool,
    /// Whether anything shows that the target was meant to bring its own WAL.
    pub has_own_wal: bool,
    /// Why the WAL may exist although it is not in what was given.
    pub elsewhere: Option<&'static str>,
}

/// Why replay cannot go on.
#[derive(Clone)]
pub(crate) enum WalFault {
    Missing(SegmentName),
    Bad(PathBuf, String),
    /// A segment is created with its full length, so this one cannot merely be unfinished.
    Cut(PathBuf, String),
    /// With the error, unless that has been reported.
    Unreadable(Option<Error>),
}

/// What shows that the WAL of a crashed primary once went on after the point where it now ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Continuation {
    None,
    /// There are later records in the same segment. After a power failure these may be writes that
    /// were never flushed.
    InSegment,
    /// The segment is cut, or the next one is in use, which happens only after this one is flushed.
    Proved,
}

pub(crate) struct WalWalk<'a> {
    recovery: &'a Recovery,
    listing: &'a WalListing,
    pub(super) history: History,
    pub(super) follower: Follower<'a>,
    /// The walk goes on beyond consistency until it has passed this LSN, if it can.
    newest_page: u64,
    /// Where the files become consistent, once that is known.
    pub(super) end: Option<u64>,
    /// The faults before that point.
    pub(super) faults: Vec<WalFault>,
    /// The fault after it, at which replay ends.
    pub(super) end_of_log: Option<WalFault>,
    pub(super) continuation: Continuation,
    /// The segment to look into for a continuation.
    probe: Option<SegmentName>,
    pub(super) last_path: PathBuf,
    is_over: bool,
}

impl<'a> WalWalk<'a> {
    pub(crate) fn new(
        recovery: &'a Recovery,
        listing: &'a WalListing,
        history: History,
        interest: &'a Interest,
        newest_page: u64,
    ) -> Self {
        Self {
            recovery,
            listing,
            history,
            follower: Follower::new(recovery.identity, interest, recovery.start),
            newest_page,
            end: recovery.awaited_backup.is_none().then_some(recovery.consistent_at),
            faults: Vec::new(),
            end_of_log: None,
            continuation: Continuation::None,
            probe: None,
            last_path: listing.directory.clone(),
            is_over: false,
        }
    }

    fn is_consistent(&self) -> bool {
        let (reached, Recovery { checkpoint, start, .. }) = (self.follower.reached, self.recovery);
        self.end.is_some_and(|end| reached >= end) && reached > *checkpoint.max(start)
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.faults.is_empty() && self.is_consistent()
    }

    /// `None` unless this is a backup that has all the WAL that it needs.
    pub(crate) fn recovery_point(&self) -> Option<RecoveryPoint> {
        let is_backup = self.recovery.kind == RecoveryKind::Backup;
        let end = self.end.filter(|_| is_backup && self.is_whole())?;
        // A backup of an idle standby can end before its checkpoint does.
        let end = if end > self.recovery.checkpoint { end } else { self.follower.reached };
        let on_timeline = |lsn: u64| Some((lsn, self.history.timeline_at(lsn.checked_sub(1)?)?));
        Some(RecoveryPoint {
            identity: self.recovery.identity,
            consistent: on_timeline(end)?,
            reached: on_timeline(self.follower.reached)?,
            transaction: self
                .follower
                .transactions
                .0
                .map(|it| it.1)
                .filter(|it| (end..self.follower.reached).contains(&it.lsn)),
        })
    }

    fn goes_on(&self) -> bool {
        !self.is_consistent()
            || self.faults.is_empty()
                && match self.recovery.kind {
                    RecoveryKind::Shutdown => false,
                    RecoveryKind::Backup => self.follower.reached < self.newest_page,
                    RecoveryKind::Crash => true,
                    // What lies only in the archive cannot have changed the files yet.
                    RecoveryKind::Standby => {
                        let next = self.recovery.segment_at(self.follower.next_segment, 0);
                        Some(next) <= self.listing.last_own
                            || self.follower.reached < self.newest_page
                    }
                }
    }

    fn segment_bytes(&self) -> u64 {
        self.recovery.identity.segment_bytes.into()
    }

    /// The names that the segment at this LSN can have, in the order in which the server tries them.
    fn names_at(&self, lsn: u64) -> impl Iterator<Item = SegmentName> {
        let timelines = self.history.within(lsn..lsn.saturating_add(self.segment_bytes()));
        timelines.map(move |(timeline, _)| self.recovery.segment_at(lsn, timeline))
    }

    /// The name of the next segment on the last timeline that is needed in it.
    fn needed_name(&self) -> SegmentName {
        let first = self.follower.next_segment;
        let last = first.saturating_add(self.segment_bytes() - 1);
        let needed = self
            .end
            .filter(|_| !self.is_consistent())
            .map(|end| end.saturating_sub(1).max(self.recovery.checkpoint));
        let timeline = self.history.timeline_at(needed.map_or(last, |lsn| lsn.clamp(first, last)));
        self.recovery.segment_at(first, timeline.unwrap_or(self.history.timeline()))
    }

    pub(crate) fn next_segment(&mut self) -> Option<SegmentName> {
        while !self.is_over && self.goes_on() {
            let is_listed = |name: &SegmentName| self.listing.segments.contains(name);
            let listed = self.names_at(self.follower.next_segment).find(is_listed);
            match listed {
                Some(name) => return Some(name),
                None => self.stop(WalFault::Missing(self.needed_name()), None),
            }
        }
        self.probe
    }

    /// The segments that are likely to follow the next one, so that they can be read together. At
    /// most `guesses` of them may turn out not to be needed.
    pub(crate) fn upcoming(&self, mut guesses: usize) -> impl Iterator<Item = SegmentName> {
        let certain = self.recovery.consistent_at.max(self.recovery.checkpoint + 1);
        let may_go_on = self.recovery.kind != RecoveryKind::Shutdown
            && (self.recovery.kind != RecoveryKind::Backup
                || self.end.is_none()
                || self.newest_page > certain);
        let step = self.segment_bytes();
        let starts = (1..).map_while(move |it| self.follower.next_segment.checked_add(it * step));
        let starts = starts.take_while(move |&lsn| {
            let is_guess = lsn >= certain;
            let is_taken = !self.is_over && (!is_guess || may_go_on && guesses > 0);
            guesses -= usize::from(is_taken && is_guess);
            is_taken
        });
        starts.map_while(|lsn| self.names_at(lsn).find(|name| self.listing.segments.contains(name)))
    }

    pub(crate) fn take(&mut self, file: &WalFile) {
        if self.probe.take().is_some() {
            if file.segment.as_ref().is_ok_and(Segment::is_in_use) {
                self.continuation = Continuation::Proved;
            }
            return;
        }
        let segment = match &file.segment {
            Ok(segment) => segment,
            Err(error) => return self.stop(WalFault::Unreadable(error.clone()), None),
        };
        self.last_path.clone_from(&file.path);
        let (first, known_events) = (self.follower.next_segment, self.follower.events.len());
        let segment_end = first.saturating_add(self.segment_bytes());
        let span = self.history.within(first..segment_end).find(|it| it.0 == file.name.timeline);
        let span = span.map_or(0..u64::MAX, |(_, span)| span);
        let begin = if span.start == 0 { self.recovery.start } else { span.start };
        let outcome = self.follower.take(segment, Some(begin));
        // What follows the fork in the file of the older timeline is not this history's.
        let has_forked = span.end < segment_end && self.follower.reached >= span.end;
        if has_forked {
            (self.follower.next_segment, self.follower.reached) = (first, span.end);
            self.follower.events.retain(|(lsn, _)| *lsn < span.end);
        }
        for (lsn, event) in self.follower.events.iter().skip(known_events) {
            if matches!(event, Event::BackupEnd(start) if Some(*start) == self.recovery.awaited_backup)
            {
                let end = self.recovery.identity.end_of_record(*lsn, BACKUP_END_BYTES);
                self.end.get_or_insert(self.recovery.consistent_at.max(end));
            }
        }
        match outcome {
            _ if has_forked => self.stop(WalFault::Missing(self.needed_name()), None),
            Err(cause) if segment.len != self.segment_bytes() => {
                self.stop(WalFault::Cut(file.path.clone(), cause), None);
            }
            Err(cause) => self.stop(WalFault::Bad(file.path.clone(), cause), Some(segment)),
            Ok(()) => {}
        }
    }

    fn stop(&mut self, fault: WalFault, segment: Option<&Segment>) {
        if !self.is_consistent() {
            self.faults.push(fault);
            // For a backup, every segment that is lacking is worth naming.
            let is_bounded = self.recovery.kind == RecoveryKind::Backup && self.end.is_some();
            self.is_over = !is_bounded || self.faults.len() == MAX_FAULTS;
            if !self.is_over {
                self.follower.skip();
            }
            return;
        }
        if self.recovery.kind == RecoveryKind::Crash {
            self.continuation = match (&fault, segment) {
                (WalFault::Missing(name), _) if self.listing.completed.contains(name) => {
                    Continuation::Proved
                }
                (WalFault::Cut(..), _) => Continuation::Proved,
                (_, Some(it)) if it.has_record_after(self.follower.reached) => {
                    Continuation::InSegment
                }
                _ => Continuation::None,
            };
            let next = self.follower.next_segment.saturating_add(self.segment_bytes());
            let mut later = self.listing.segments.range(self.recovery.segment_at(next, 0)..);
            self.probe = later.find(|name| name.timeline == self.history.timeline()).copied();
        }
        (self.end_of_log, self.is_over) = (Some(fault), true);
    }
}
