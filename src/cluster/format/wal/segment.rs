//! Parses one segment, without knowing its neighbours or which part of it is needed.
//!
//! Every segment ends in something that is not a record, and a recycled one in old pages. So a
//! fault here only ends a run of records, and the next valid page may begin another.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::event::{Event, Interest};
use super::page::{Identity, LONG_HEADER_BYTES, MISPLACED, NOT_WAL, PageHeader, SegmentName};
use super::record::{self, Pieces, Record, Scratch, Transactions};
use super::{ALIGNMENT, Fault};

/// A segment with more is not read on.
const MAX_RUNS: usize = 64;
/// The events that a segment keeps outside the shared budgets, such as checkpoints.
const MAX_RARE_EVENTS: usize = 4096;
/// Of the end of a record that began in the previous segment, no more than this is kept.
const MAX_LEAD_BYTES: usize = 128 << 10;

pub(super) const BROKEN_CHAIN: &str = "the record does not follow the one before it";
pub(super) const NOT_CONTINUED: &str = "the page does not go on from the one before it";

/// Records that follow each other.
pub(super) struct RecordRun {
    pub first: u64,
    /// Once a record is whole: what the first names as the one before it, and the LSN of the last.
    pub links: Option<(u64, u64)>,
    /// Just after the last whole record.
    pub end: u64,
    pub stop: Stop,
    pub transactions: Transactions,
}

#[derive(Clone, Copy)]
pub(super) enum Stop {
    /// Perhaps within a record.
    EndOfSegment,
    Switch,
    Fault(Fault),
}

/// All that is needed of a segment. It has a few hundred bytes, and its events.
pub(crate) struct Segment {
    pub len: u64,
    pub(super) identity: Result<Identity, &'static str>,
    /// The rest of a record from the segment before, and the LSN after it.
    pub(super) lead: Option<(Pieces, u64)>,
    pub(super) overwrites: bool,
    /// A fault before the first run.
    pub(super) early_fault: Option<Fault>,
    pub(super) runs: Vec<RecordRun>,
    /// The start of a record that goes on in the next segment, and its LSN.
    pub(super) open: Option<(Pieces, u64)>,
    /// The last page that was written on an earlier timeline than that of the file.
    pub(super) last_inherited_page: Option<u64>,
    pub(super) events: Vec<(u64, Event)>,
    /// Whether events that are not about single blocks did not fit in memory.
    pub(super) has_lost_events: bool,
    pub(super) has_lost_blocks: bool,
    pub(super) is_all_zeros: bool,
    /// Whether a fault lies in anything but zeros or an old page.
    pub(super) has_garbage: bool,
}

impl Segment {
    pub(super) fn new() -> Self {
        Self {
            len: 0,
            identity: Err("it is too short for a WAL segment"),
            lead: None,
            overwrites: false,
            early_fault: None,
            runs: Vec::new(),
            open: None,
            last_inherited_page: None,
            events: Vec::new(),
            has_lost_events: false,
            has_lost_blocks: false,
            is_all_zeros: true,
            has_garbage: false,
        }
    }

    pub(crate) fn has_fault(&self) -> bool {
        let stops_early = |run: &RecordRun| matches!(run.stop, Stop::Fault(_));
        self.identity.is_err() || self.early_fault.is_some() || self.runs.iter().any(stops_early)
    }

    /// Whether its records, if it has any, are followed only by what a server has yet to overwrite.
    /// That is zeros, or the pages of an old segment that it has renamed for later use.
    pub(crate) fn is_partly_written(&self) -> bool {
        let faults_and_runs = usize::from(self.early_fault.is_some()) + self.runs.len();
        match self.identity {
            Ok(_) => self.has_fault() && !self.has_garbage && faults_and_runs == 1,
            Err(cause) => self.is_all_zeros || cause == MISPLACED,
        }
    }

    /// Whether it begins with the header that its name calls for. A recycled segment does not.
    pub(crate) fn is_in_use(&self) -> bool {
        self.identity.is_ok()
    }

    /// Whether it has neither the start nor the length of a segment, as when it is encrypted.
    pub(crate) fn is_of_other_format(&self, identity: Identity) -> bool {
        self.identity == Err(NOT_WAL) && self.len != u64::from(identity.segment_bytes)
    }

    /// Whether it has a whole record that begins after this LSN.
    pub(crate) fn has_record_after(&self, lsn: u64) -> bool {
        self.runs.iter().any(|run| run.first > lsn && run.links.is_some())
    }
}

fn is_zeros(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}

/// What the parsers of all segments share.
pub(crate) struct Request {
    pub interest: Interest,
    /// A record is known to begin here, and nothing before it matters.
    pub start: u64,
    /// How many more events may be kept: those about single blocks, and the others.
    block_budget: AtomicUsize,
    budget: AtomicUsize,
}

impl Request {
    pub(crate) fn new(interest: Interest, start: u64, max_events: usize) -> Self {
        Self { interest, start, block_budget: max_events.into(), budget: max_events.into() }
    }
}

pub(crate) struct Parser<'a> {
    request: &'a Request,
    name: SegmentName,
    segment: Segment,
    /// Less than a page, until the rest comes.
    held: Vec<u8>,
    next_page: u64,
    timeline: u32,
    run: Option<RecordRun>,
    is_done: bool,
    scratch: Scratch,
    rare_events: usize,
    /// Only the first of equal events about a block is kept.
    block_events: BTreeSet<Event>,
}

impl<'a> Parser<'a> {
    pub(crate) fn new(name: SegmentName, request: &'a Request) -> Self {
        let (held, scratch) = (Vec::new(), Scratch::default());
        Self {
            request,
            name,
            segment: Segment::new(),
            held,
            next_page: 0,
            timeline: 0,
            run: None,
            is_done: false,
            scratch,
            rare_events: 0,
            block_events: BTreeSet::new(),
        }
    }

    /// The bytes so far.
    pub(crate) fn len(&self) -> u64 {
        self.segment.len
    }

    pub(crate) fn push(&mut self, mut bytes: &[u8]) {
        self.segment.len += bytes.len() as u64;
        self.segment.is_all_zeros = self.segment.is_all_zeros && is_zeros(bytes);
        while !self.is_done && !bytes.is_empty() {
            let Ok(identity) = self.segment.identity else {
                if self.hold(&mut bytes, LONG_HEADER_BYTES) {
                    self.identify();
                }
                continue;
            };
            let page_bytes = identity.page_bytes as usize;
            if self.held.is_empty() && bytes.len() >= page_bytes {
                self.page(&bytes[..page_bytes], &identity);
                bytes = &bytes[page_bytes..];
            } else if self.hold(&mut bytes, page_bytes) {
                let page = std::mem::take(&mut self.held);
                self.page(&page, &identity);
            }
        }
    }

    pub(crate) fn finish(mut self) -> Segment {
        self.segment.runs.extend(self.run);
        self.segment.runs.shrink_to_fit();
        self.segment.events.shrink_to_fit();
        self.segment
    }

    /// True once `len` bytes are held.
    fn hold(&mut self, bytes: &mut &[u8], len: usize) -> bool {
        let taken;
        (taken, *bytes) = bytes.split_at(bytes.len().min(len - self.held.len()));
        self.held.extend(taken);
        self.held.len() == len
    }

    fn identify(&mut self) {
        let Some(start) = self.held.first_chunk() else { return };
        self.segment.identity = Identity::parse(start).and_then(|identity| {
            let first = self.name.first_lsn(identity.segment_bytes).filter(|&lsn| lsn < 1 << 63);
            self.next_page = first.ok_or("its name does not fit its size")?;
            PageHeader::parse(start, self.next_page, &identity).map(|_| identity)
        });
        self.is_done = self.segment.identity.is_err();
    }

    fn page(&mut self, page: &[u8], identity: &Identity) {
        let lsn = self.next_page;
        self.next_page += page.len() as u64;
        self.is_done = self.next_page.is_multiple_of(identity.segment_bytes.into());
        if self.next_page > self.request.start
            && let Err(fault) = self.read_page(page, lsn, identity)
        {
            let rest = fault.lsn.checked_sub(lsn).and_then(|at| page.get(at as usize..));
            self.segment.has_garbage |= fault.cause != MISPLACED && !rest.is_some_and(is_zeros);
            self.segment.open = None;
            match self.run.take() {
                Some(run) => self.segment.runs.push(RecordRun { stop: Stop::Fault(fault), ..run }),
                None if self.segment.runs.is_empty() => {
                    _ = self.segment.early_fault.get_or_insert(fault)
                }
                None => {}
            }
            self.is_done |= self.segment.runs.len() == MAX_RUNS;
        }
    }

    fn read_page(&mut self, page: &[u8], lsn: u64, identity: &Identity) -> Result<(), Fault> {
        let header =
            PageHeader::parse(page, lsn, identity).map_err(|cause| Fault { lsn, cause })?;
        if !(self.timeline..=self.name.timeline).contains(&header.timeline) {
            return Err(Fault { lsn, cause: "the page is of another timeline" });
        }
        self.timeline = header.timeline;
        if header.timeline < self.name.timeline {
            self.segment.last_inherited_page = Some(lsn);
        }
        let mut at = match self.request.start.checked_sub(lsn) {
            Some(offset) => (offset as usize).max(header.len).next_multiple_of(ALIGNMENT),
            None => self.go_on(page, lsn, &header, identity)?,
        };
        // One by one, records tell their events, and which of them is at fault.
        let mut in_bulk = matches!(self.request.interest, Interest::Nothing);
        while at < page.len() && !matches!(self.run, Some(RecordRun { stop: Stop::Switch, .. })) {
            let (lsn, rest) = (lsn + at as u64, &page[at..]);
            let fault = |cause| Fault { lsn, cause };
            let run = self.run.get_or_insert(RecordRun {
                first: lsn,
                links: None,
                end: lsn,
                stop: Stop::EndOfSegment,
                transactions: Transactions::default(),
            });
            if std::mem::take(&mut in_bulk)
                && let Some(stretch) = record::check_many(rest, lsn, &mut self.scratch)
                && run.links.is_none_or(|(_, last)| last == stretch.previous)
            {
                run.links = Some((run.links.map_or(stretch.previous, |it| it.0), stretch.last));
                run.transactions.extend(stretch.transactions, 0..u64::MAX);
                (run.end, at) = (lsn + stretch.len as u64, at + stretch.len);
                for index in 0..self.scratch.rare.len() {
                    let range = self.scratch.rare[index].clone();
                    let lsn = lsn + range.start as u64;
                    self.collect(Record { bytes: &rest[range] }, lsn, identity.major);
                }
                continue;
            }
            let len = record::total_len(rest).map_err(fault)?;
            let Some(bytes) = rest.get(..len) else {
                let mut pieces = Pieces::of_record(len, self.request.interest.record_room(rest));
                pieces.push(rest);
                self.segment.open = Some((pieces, lsn));
                break;
            };
            let (record, len) = (Record::check(bytes), len.next_multiple_of(ALIGNMENT));
            self.accept(record.map_err(fault)?, lsn, lsn + len as u64, identity.major)?;
            at += len;
        }
        Ok(())
    }

    /// Deals with the rest of an earlier record, and gives the offset of the next one.
    fn go_on(
        &mut self,
        page: &[u8],
        lsn: u64,
        header: &PageHeader,
        identity: &Identity,
    ) -> Result<usize, Fault> {
        let (body, is_first) = (&page[header.len..], header.len == LONG_HEADER_BYTES);
        let continues = header.continues.map(|missing| missing as usize);
        let after = |taken: usize| (header.len + taken).next_multiple_of(ALIGNMENT);
        if is_first {
            self.segment.lead =
                continues.map(|missing| (Pieces::of_rest(missing, MAX_LEAD_BYTES), lsn));
        }
        let is_at_start = self.run.is_none()
            && self.segment.runs.is_empty()
            && self.segment.early_fault.is_none();
        let lead = self.segment.lead.as_mut().filter(|(lead, _)| is_at_start && lead.missing > 0);
        if header.overwrites && continues.is_none() {
            if is_first || lead.is_some() {
                (self.segment.lead, self.segment.overwrites) = (None, true);
            }
            self.segment.open = None;
            return Ok(header.len);
        }
        let not_continued = Err(Fault { lsn, cause: NOT_CONTINUED });
        if let Some((lead, end)) = lead {
            if continues != Some(lead.missing) {
                return not_continued;
            }
            let at = after(lead.push(body));
            *end = lsn + at as u64;
            return Ok(at);
        }
        let Some((mut pieces, start)) = self.segment.open.take() else {
            let is_unexpected = continues.is_some() && self.run.is_some();
            return if is_unexpected {
                not_continued
            } else {
                Ok(after(continues.unwrap_or(0).min(body.len())))
            };
        };
        if continues != Some(pieces.missing) {
            return not_continued;
        }
        let at = after(pieces.push(body));
        if pieces.missing > 0 {
            self.segment.open = Some((pieces, start));
        } else {
            let record = pieces.check().map_err(|cause| Fault { lsn: start, cause })?;
            self.accept(record, start, lsn + at as u64, identity.major)?;
        }
        Ok(at)
    }

    #[inline(always)]
    fn accept(&mut self, record: Record<'_>, lsn: u64, end: u64, major: u32) -> Result<(), Fault> {
        let Some(run) = &mut self.run else { return Ok(()) };
        match &mut run.links {
            Some((_, last)) if *last == record.previous() => *last = lsn,
            Some(_) => return Err(Fault { lsn, cause: BROKEN_CHAIN }),
            None => run.links = Some((record.previous(), lsn)),
        }
        run.end = end;
        run.transactions.add(record.transaction_end(lsn));
        if record.is_switch() {
            (run.stop, self.is_done) = (Stop::Switch, true);
        }
        self.collect(record, lsn, major);
        Ok(())
    }

    #[inline]
    fn collect(&mut self, record: Record<'_>, lsn: u64, major: u32) {
        let Self { request, segment, rare_events, block_events, .. } = self;
        let spend = |budget: &AtomicUsize| {
            budget.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
        };
        request.interest.collect(record, major, |event| {
            if event.is_about_block() {
                if block_events.contains(&event) {
                    return;
                } else if !spend(&request.block_budget) {
                    return segment.has_lost_blocks = true;
                }
                // Where the start is not known, the first may come before it, and not count.
                block_events.extend((request.start != 0).then_some(event));
            } else if !event.is_frequent() && *rare_events < MAX_RARE_EVENTS {
                *rare_events += 1;
            } else if !spend(&request.budget) {
                return segment.has_lost_events = true;
            }
            segment.events.push((lsn, event));
        });
    }
}
