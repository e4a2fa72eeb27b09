//! Follows the records from segment to segment, as recovery would.

use super::Fault;
use super::event::{Event, Interest};
use super::page::Identity;
use super::record::{Pieces, Transactions};
use super::segment::{BROKEN_CHAIN, NOT_CONTINUED, RecordRun, Segment, Stop};
use crate::cluster::format::label::show_lsn;

/// It goes on until it meets a fault. The end of the log is one, so the caller decides whether a
/// fault matters, by how far the records have [`reached`](Self::reached).
pub(crate) struct Follower<'a> {
    identity: Identity,
    interest: &'a Interest,
    pub start: u64,
    /// The first LSN of the segment that comes next.
    pub next_segment: u64,
    /// The end of the last whole record.
    pub reached: u64,
    /// Where that record begins, if it is known.
    pub last_record: Option<u64>,
    pub transactions: Transactions,
    open: Option<(Pieces, u64)>,
    /// After a fault, the next segment is taken up at its first record.
    is_adrift: bool,
    /// With the LSN of each one's record, in the order of the WAL.
    pub events: Vec<(u64, Event)>,
    pub has_lost_events: bool,
    pub has_lost_blocks: bool,
}

impl<'a> Follower<'a> {
    pub(crate) fn new(identity: Identity, interest: &'a Interest, start: u64) -> Self {
        Self {
            identity,
            interest,
            start,
            next_segment: start - start % u64::from(identity.segment_bytes),
            reached: start,
            last_record: None,
            transactions: Transactions::default(),
            open: None,
            is_adrift: false,
            events: Vec::new(),
            has_lost_events: false,
            has_lost_blocks: false,
        }
    }

    /// Passes over the next segment, which is missing or faulty.
    pub(crate) fn skip(&mut self) {
        self.next_segment = self.next_segment.saturating_add(self.identity.segment_bytes.into());
        (self.reached, self.last_record, self.open) = (self.next_segment, None, None);
        self.is_adrift = true;
    }

    /// Takes the next segment. Its own timeline begins at `timeline_start`, if that is known. After
    /// an error, the caller stops or [skips](Self::skip) the rest of the segment.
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
        if outcome.is_ok() {
            self.next_segment += u64::from(self.identity.segment_bytes);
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
        self.has_lost_blocks |= segment.has_lost_blocks;
        let run = if self.start >= self.next_segment {
            Some(self.run_with_start(segment)?)
        } else if self.cross_into(segment)? {
            segment.early_fault.map_or(Ok(segment.runs.first()), Err)?
        } else {
            None
        };
        let Some(run) = run else { return Ok(()) };
        if let Some((before_first, last)) = run.links {
            // A run that began before the start has been followed through it.
            let previous = self.last_record.replace(last).filter(|_| run.first >= self.start);
            if previous.is_some_and(|previous| previous != before_first) {
                return Err(Fault { lsn: run.first, cause: BROKEN_CHAIN });
            }
            self.reached = run.end;
            self.transactions.extend(run.transactions, self.start..u64::MAX);
            let needed = self.start.max(run.first)..=last;
            for &(lsn, event) in segment.events.iter().filter(|(lsn, _)| needed.contains(lsn)) {
                self.note(lsn, event);
            }
        }
        match run.stop {
            Stop::Fault(fault) => return Err(fault),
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
                return Ok(true);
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
        if self.last_record.replace(lsn).is_some_and(|previous| previous != record.previous()) {
            return Err(Fault { lsn, cause: BROKEN_CHAIN });
        }
        let whole_segment = self.next_segment + u64::from(self.identity.segment_bytes);
        self.reached = if record.is_switch() { whole_segment } else { end };
        self.transactions.add(record.transaction_end(lsn));
        let (interest, major) = (self.interest, self.identity.major);
        interest.collect(record, major, |event| self.note(lsn, event));
        Ok(!record.is_switch())
    }

    fn note(&mut self, lsn: u64, event: Event) {
        match event {
            Event::Unknown => self.has_lost_events = true,
            _ => self.events.push((lsn, event)),
        }
    }
}
