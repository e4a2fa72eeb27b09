//! Follows the records of a range from segment to segment, as recovery would.

use std::collections::BTreeSet;

use super::Fault;
use super::event::{Event, Interest};
use super::page::Identity;
use super::record::Pieces;
use super::segment::{BROKEN_CHAIN, NOT_CONTINUED, RecordRun, Segment, Stop};
use crate::cluster::format::label::show_lsn;

/// Where a range ends.
#[derive(Clone, Copy)]
pub(crate) enum End {
    At(u64),
    /// At the record that says that the backup which began with the range is over.
    AtBackupEnd,
}

pub(crate) struct Follower<'a> {
    identity: Identity,
    interest: &'a Interest,
    start: u64,
    end: End,
    /// A checkpoint's record must lie here.
    checkpoint: u64,
    /// The first LSN of the segment that comes next.
    pub next_segment: u64,
    /// All before it has been found whole, unless there was a fault.
    reached: u64,
    previous: Option<u64>,
    open: Option<(Pieces, u64)>,
    /// After a fault, the next segment is taken up at its first record.
    is_adrift: bool,
    pub events: BTreeSet<Event>,
    pub has_lost_events: bool,
    pub has_checkpoint: bool,
}

impl<'a> Follower<'a> {
    pub(crate) fn new(
        identity: Identity,
        interest: &'a Interest,
        start: u64,
        end: End,
        checkpoint: u64,
    ) -> Self {
        Self {
            identity,
            interest,
            start,
            end,
            checkpoint,
            next_segment: start - start % u64::from(identity.segment_bytes),
            reached: start,
            previous: None,
            open: None,
            is_adrift: false,
            events: BTreeSet::new(),
            has_lost_events: false,
            has_checkpoint: false,
        }
    }

    /// `None` while it has not been found.
    pub(crate) fn end(&self) -> Option<u64> {
        if let End::At(end) = self.end { Some(end) } else { None }
    }

    pub(crate) fn is_done(&self) -> bool {
        self.end().is_some_and(|end| self.reached >= end && self.reached > self.checkpoint)
    }

    /// Passes over the next segment, which is missing or faulty.
    pub(crate) fn skip(&mut self) {
        self.next_segment = self.next_segment.saturating_add(self.identity.segment_bytes.into());
        (self.reached, self.previous, self.open) = (self.next_segment, None, None);
        self.is_adrift = true;
    }

    /// Takes the next segment. Its own timeline begins at `timeline_start`, if that is known.
    pub(crate) fn take(
        &mut self,
        segment: &Segment,
        timeline_start: Option<u64>,
    ) -> Result<(), String> {
        let outcome = self.check_identity(segment).and_then(|()| {
            let inherited = segment
                .last_inherited_page
                .filter(|&lsn| timeline_start.is_some_and(|it| lsn >= it));
            let followed = match inherited {
                Some(lsn) => Err(Fault { lsn, cause: "the page is of an earlier timeline" }),
                None => self.follow(segment),
            };
            followed.map_err(|Fault { lsn, cause }| format!("at {}, {cause}", show_lsn(lsn)))
        });
        match outcome {
            Ok(()) => self.next_segment += u64::from(self.identity.segment_bytes),
            Err(_) => self.skip(),
        }
        outcome
    }

    fn check_identity(&self, segment: &Segment) -> Result<(), String> {
        let ours = self.identity;
        if segment.len != u64::from(ours.segment_bytes) {
            return Err(format!(
                "it has {} bytes, and a segment has {}",
                segment.len, ours.segment_bytes
            ));
        }
        match segment.identity? {
            theirs if theirs == ours => Ok(()),
            Identity { system, .. } if system != ours.system => {
                Err(format!("it is of the cluster {system}, and not of {}", ours.system))
            }
            _ => Err("its header has another version or other sizes than pg_control".into()),
        }
    }

    fn follow(&mut self, segment: &Segment) -> Result<(), Fault> {
        self.has_lost_events |= segment.has_lost_events;
        let run = if self.start >= self.next_segment {
            Some(self.run_with_start(segment)?)
        } else if self.cross_into(segment)? {
            segment.early_fault.map_or(Ok(segment.runs.first()), Err)?
        } else {
            None
        };
        let Some(run) = run else { return Ok(()) };
        if let Some((before_first, last)) = run.links {
            if self.previous.replace(last).is_some_and(|previous| previous != before_first) {
                return Err(Fault { lsn: run.first, cause: BROKEN_CHAIN });
            }
            self.reached = run.end;
            let needed = self.start.max(run.first)..=last;
            for &(lsn, event) in segment.events.iter().filter(|(lsn, _)| needed.contains(lsn)) {
                self.note(lsn, event);
            }
        }
        match run.stop {
            Stop::Fault(fault) if !self.is_done() => return Err(fault),
            Stop::Fault(_) => {}
            Stop::Switch => {
                self.reached = self.next_segment + u64::from(self.identity.segment_bytes)
            }
            Stop::EndOfSegment => self.open.clone_from(&segment.open),
        }
        Ok(())
    }

    fn run_with_start<'s>(&self, segment: &'s Segment) -> Result<&'s RecordRun, Fault> {
        // An LSN at the start of a page stands for the record after the header.
        let slack = if self.start.is_multiple_of(self.identity.page_bytes.into()) { 40 } else { 0 };
        let run = segment.runs.iter().rfind(|run| run.first <= self.start + slack);
        let absent = Fault { lsn: self.start, cause: "no record begins here" };
        match run {
            Some(run) if self.start < run.end || run.links.is_none() => Ok(run),
            Some(run @ RecordRun { stop: Stop::EndOfSegment, .. }) => Ok(run),
            Some(RecordRun { stop: Stop::Fault(fault), .. }) => Err(*fault),
            _ => Err(segment.early_fault.unwrap_or(absent)),
        }
    }

    /// Ends the record that crosses into this segment. False if nothing more of it is needed.
    fn cross_into(&mut self, segment: &Segment) -> Result<bool, Fault> {
        let not_continued = Fault { lsn: self.next_segment, cause: NOT_CONTINUED };
        let (mut pieces, lsn, rest, end) = match (self.open.take(), &segment.lead) {
            (Some((pieces, lsn)), Some((rest, end))) => (pieces, lsn, rest, *end),
            (_, lead) if self.is_adrift => {
                self.reached = lead.as_ref().map_or(self.reached, |(_, end)| *end);
                self.is_adrift = segment.runs.is_empty();
                return Ok(!self.is_done());
            }
            (None, None) => return Ok(true),
            (Some(_), None) if segment.overwrites => return Ok(true),
            _ => return Err(segment.early_fault.unwrap_or(not_continued)),
        };
        if !pieces.join(rest) {
            return Err(not_continued);
        }
        if pieces.missing > 0 {
            self.open = Some((pieces, lsn));
            return segment.early_fault.map_or(Ok(false), Err);
        }
        let record = pieces.check().map_err(|cause| Fault { lsn, cause })?;
        if self.previous.replace(lsn).is_some_and(|previous| previous != record.previous()) {
            return Err(Fault { lsn, cause: BROKEN_CHAIN });
        }
        let whole_segment = self.next_segment + u64::from(self.identity.segment_bytes);
        self.reached = if record.is_switch() { whole_segment } else { end };
        let (interest, major) = (self.interest, self.identity.major);
        interest.collect(record, major, |event| self.note(lsn, event));
        Ok(!record.is_switch() && !self.is_done())
    }

    fn note(&mut self, lsn: u64, event: Event) {
        match (event, self.end) {
            (Event::Checkpoint, _) => self.has_checkpoint |= lsn == self.checkpoint,
            (Event::BackupEnd(start), End::AtBackupEnd) if start == self.start => {
                self.end = End::At(lsn + 1)
            }
            (Event::BackupEnd(_), _) => {}
            (Event::Unknown, _) => self.has_lost_events = true,
            // Recovery may stop at the end. A standby moves that up before it changes a relation.
            (Event::Rewrite { .. } | Event::Truncate(..) | Event::Drop(_), End::At(end))
                if lsn >= end => {}
            _ => self.events.extend(self.interest.takes(&event).then_some(event)),
        }
    }
}
