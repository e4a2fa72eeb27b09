//! One combined read and its verification. Whoever holds the job may do its next step, so every
//! method, placement and way in runs this same code.

mod file;
mod once;
mod survey;
mod verify;

use std::io::{self, IoSliceMut};
use std::ops::Range;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::choice::{BadPage, Method, Placement};
use super::descriptors::{BudgetedFile, Descriptors};
use super::error::Error;
use super::file::{FileId, OpenFile};
use super::handoff::Handoff;
use super::memory::Memory;
use super::panics::contain;
use super::policy::{Cache, Way, WayChoice};
use super::source::Source;
use super::stats::{Stats, Verified};
use super::sys;
use super::transfer::{Failure, Transfer};
use crate::checksum::{Check, Verdict};
use crate::cpu::Kernel;

pub(super) type JobHandoff = Handoff<Box<Job>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// For the first time or, after verification, again for the pages that failed it.
    Read,
    Verify,
    Deliver,
}

/// How a stream's pages are judged.
#[derive(Clone, Copy)]
pub(super) struct Checks {
    pub check: Option<Check>,
    pub kernel: Kernel,
    pub bad_page: BadPage,
    pub recheck_time: Duration,
}

/// What a job reads from. It is held only during a read, so that it can be closed otherwise, and
/// so that a read that had to wait checks it again.
enum Held {
    Nothing,
    /// The device that the source itself keeps.
    Own,
    Budgeted(Arc<BudgetedFile>),
}

/// What a job knows of the cache, if its source is read once.
#[derive(Default)]
pub(super) struct Once {
    pub choice: WayChoice,
    /// `None` unless the job is known to need the device.
    pub way: Option<Way>,
    pub is_whole_file: bool,
    has_looked: bool,
    gaps: Vec<Range<u64>>,
    /// The second descriptor, which is held for as long as the file is.
    direct: Option<Arc<BudgetedFile>>,
}

pub(super) struct Job {
    /// The read's place in its stream's window.
    pub id: usize,
    pub next: Step,
    pub first_block: u32,
    pub transfer: Transfer,
    /// One per page once verified; that of a failed page means nothing.
    pub verdicts: Vec<Verdict>,
    pub cache: Cache,
    /// `None` if advice may have hidden the wait.
    pub was_cold: Option<bool>,
    /// Whether a ring has had it, or cannot take it. `pread` then does the rest.
    pub is_past_ring: bool,
    pub verify_in_worker: bool,
    /// Whether its stream saw a core idle, on which a ring's thread may stay awake.
    pub has_idle_core: bool,
    /// Where a ring's thread gives it back.
    pub reply_to: Weak<JobHandoff>,
    /// Whether one of its pages may answer several requests.
    pub has_repeats: bool,
    pub once: Once,
    file: Held,
    /// Of the engine's files, the one that it held last.
    last_file: FileId,
    pub source: Source,
    segment: u32,
    checks: Checks,
    read_by: Method,
    pub verified: Option<(Placement, Duration)>,
}

impl Job {
    #[inline]
    pub fn new(id: usize, source: Source, first_block: u32, checks: Checks) -> Self {
        let (segment, offset) = source.locate(first_block);
        let overflows = source.relation_block(first_block).is_none();
        let mut job = Self {
            id,
            next: Step::Read,
            first_block,
            transfer: Transfer::new(offset, source.page_size().bytes()),
            verdicts: Vec::new(),
            cache: if source.is_direct() { Cache::Bypassed } else { Cache::Untried },
            was_cold: Some(source.is_direct()),
            is_past_ring: false,
            verify_in_worker: false,
            has_idle_core: false,
            reply_to: Weak::new(),
            has_repeats: false,
            once: Once::default(),
            file: Held::Nothing,
            last_file: FileId::default(),
            source,
            segment,
            checks,
            read_by: Method::Sync,
            verified: None,
        };
        if overflows {
            let cause = "its number in the relation overflows";
            job.fail(io::Error::new(io::ErrorKind::InvalidInput, cause));
        }
        job
    }

    /// A new job in the allocations of this one, all of whose pages have been handed out.
    #[inline]
    pub fn renew(mut self: Box<Self>, id: usize, source: &Source, first_block: u32) -> Box<Self> {
        let Self { source: old, mut verdicts, transfer, checks, .. } = *self;
        let source = if old.identity() == source.identity() { old } else { source.clone() };
        verdicts.clear();
        *self = Self { verdicts, ..Self::new(id, source, first_block, checks) };
        self.transfer.memory = transfer.memory;
        self
    }

    /// Makes `cause` the answer for every page.
    pub fn fail(&mut self, cause: io::Error) {
        self.transfer.fail(cause);
        self.release_file();
        self.next = Step::Deliver;
    }

    /// Copies what is in the cache, and notes in `cache` why the rest was not.
    pub fn read_cached(&mut self, descriptors: &Arc<Descriptors>) {
        if !self.open_file(descriptors) {
            self.cache = Cache::Unknown;
            return;
        }
        if self.once.way.is_some() {
            return;
        }
        let (device, transfer, alignment) = self.device();
        match transfer.read_cached(device, alignment) {
            Ok(()) => self.finish_reading(),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                (self.cache, self.was_cold) = (Cache::Missed, Some(true));
            }
            Err(_) => self.cache = Cache::Unknown,
        }
        if self.source.is_read_once() && self.next == Step::Read {
            self.note_failed_try();
        }
    }

    /// Announces the read to the kernel. False if its source takes no advice.
    pub fn advise(&mut self, descriptors: &Arc<Descriptors>) -> bool {
        let spares_cache = self.source.is_read_once() && self.source.is_file();
        if !self.open_file(descriptors) || spares_cache && !self.may_advise_once() {
            return false;
        }
        let (device, transfer, _) = self.device();
        let advise = || device.advise(transfer.offset, transfer.len());
        let taken = contain(advise).unwrap_or(false);
        self.was_cold.take_if(|_| taken && self.cache == Cache::Unknown);
        taken
    }

    /// Reads with `pread`, waiting if it must. Where the source cannot tell a miss, and `watch` is
    /// set, it sees whether the thread slept.
    #[inline]
    pub fn read(&mut self, by: Method, descriptors: &Arc<Descriptors>, watch: bool) {
        if self.is_recheck() {
            return self.recheck(descriptors);
        }
        self.read_by = if self.read_by == Method::IoUring { Method::IoUring } else { by };
        if self.cache == Cache::Untried {
            self.read_cached(descriptors);
        }
        if self.next != Step::Read {
            return;
        }
        if self.once.way == Some(Way::Direct) && self.try_direct(descriptors) {
            return self.finish_reading();
        }
        let sleeps = (watch && self.cache == Cache::Unknown).then(sys::Sleeps::watch);
        self.with_device(descriptors, |device, transfer, frames| transfer.read(device, frames));
        if sleeps.is_some_and(sys::Sleeps::any) {
            self.was_cold = Some(true);
        }
        if self.next == Step::Read {
            self.finish_reading();
        }
    }

    /// Calls `submit` with the file, the offset and the memory for a ring's read.
    #[cfg_attr(not(has_io_uring), allow(dead_code, reason = "only rings use it"))]
    pub fn for_ring<R>(
        &mut self,
        submit: impl FnOnce(Option<&OpenFile>, u64, &mut [IoSliceMut<'_>]) -> io::Result<R>,
    ) -> io::Result<R> {
        let (device, transfer, alignment) = self.device();
        transfer.with_rest(device.alignment(), alignment, |offset, slices| {
            submit(device.as_file(), offset, slices)
        })
    }

    /// Takes a ring's result. After a short or failed read the job is still to be read, and `pread`
    /// decides.
    #[cfg_attr(not(has_io_uring), allow(dead_code, reason = "only rings use it"))]
    pub fn complete_from_ring(&mut self, result: io::Result<usize>) {
        (self.read_by, self.is_past_ring) = (Method::IoUring, true);
        let (device, transfer, _) = self.device();
        if transfer.note_read_of_rest(device.alignment(), result) {
            self.finish_reading();
        } else if self.once.way == Some(Way::Direct) {
            self.give_up_direct();
        }
        self.release_file();
    }

    #[inline]
    fn finish_reading(&mut self) {
        let verifies = self.checks.check.is_some() && !self.source.is_plain();
        if self.once.way.is_some() {
            self.drop_gaps();
        }
        self.release_file();
        self.next = if verifies { Step::Verify } else { Step::Deliver };
    }

    /// How many pages from this one on are delivered whole, and are no errors.
    #[inline]
    pub fn deliverable(&self, page: usize, most: usize) -> usize {
        let end = self.transfer.next_failure(page).unwrap_or(self.transfer.pages);
        let end = end.min(page.saturating_add(most));
        match self.verdicts.get(page..end).filter(|_| self.checks.bad_page == BadPage::Fail) {
            Some(verdicts) => verdicts.iter().take_while(|verdict| verdict.is_sound()).count(),
            None => end - page,
        }
    }

    /// Whether the answer for this page is the page, and not an error.
    #[inline]
    pub fn delivers(&self, page: usize) -> bool {
        self.deliverable(page, 1) == 1 || self.partial_len(page).is_some()
    }

    /// The length of the block in which plain bytes end, if this is that block.
    fn partial_len(&self, page: usize) -> Option<usize> {
        match self.transfer.failure(page)? {
            Failure::End { bytes } if *bytes > 0 && self.source.is_plain() => Some(*bytes),
            _ => None,
        }
    }

    /// The length of a page as it is delivered, or the error that stands in its place. Call it once
    /// for each request, as the error may be moved out.
    #[inline]
    pub fn answer(&self, page: usize) -> Result<usize, Error> {
        let block = self.first_block + page as u32;
        match (self.transfer.failure(page), self.verdicts.get(page)) {
            (Some(failure), _) => self.partial_len(page).ok_or_else(|| {
                failure.to_error(block, self.has_repeats || self.transfer.has_failed())
            }),
            (None, Some(&verdict))
                if !verdict.is_sound() && self.checks.bad_page == BadPage::Fail =>
            {
                Err(Error::BadPage { block, verdict })
            }
            (None, _) => Ok(self.transfer.page_bytes),
        }
    }

    /// Bytes of the stream's own buffer.
    #[inline]
    pub fn bytes(&self, range: Range<usize>) -> &[u8] {
        match &self.transfer.memory {
            Memory::Buffer(buffer) => &buffer[range],
            _ => unreachable!("a page that is lent was read into a buffer"),
        }
    }

    #[inline]
    pub fn count_in(&self, stats: &mut Stats) {
        let pages = self.transfer.pages;
        stats.reads += 1;
        *match self.read_by {
            Method::Worker => &mut stats.reads_worker,
            Method::IoUring => &mut stats.reads_io_uring,
            Method::Sync | Method::Auto => &mut stats.reads_sync,
        } += 1;
        stats.reads_cold += u64::from(self.was_cold == Some(true));
        stats.reads_direct +=
            u64::from(self.once.way == Some(Way::Direct) || self.source.is_direct());
        stats.read_sizes[pages.ilog2() as usize] += 1;
        stats.pages_read += pages as u64;
        stats.retries += self.transfer.retries;
        if let Some((place, time)) = self.verified {
            *match place {
                Placement::Worker => &mut stats.verified_in_worker,
                Placement::Pool => &mut stats.verified_in_pool,
                Placement::Backend | Placement::Auto => &mut stats.verified_in_backend,
            } += Verified { pages: self.transfer.pages_read() as u64, time };
        }
    }
}
