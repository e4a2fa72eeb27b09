//! One combined read and its verification. Whoever holds the job may do its next step, so every
//! method, placement and way in runs this same code.

use std::io::{self, IoSliceMut};
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::buffer::MAX_ALIGNMENT;
use super::choice::{BadPage, Method, Placement};
use super::descriptors::Descriptors;
use super::device::Device;
use super::error::Error;
use super::file::OpenFile;
use super::handoff::Handoff;
use super::memory::Memory;
use super::panics::contain;
use super::policy::Cache;
use super::source::Source;
use super::stats::{Stats, Verified};
use super::sys;
use super::transfer::{Failure, Transfer};
use crate::checksum::{Check, Checksummer, Verdict};
use crate::cpu::Kernel;

pub(super) type JobHandoff = Handoff<Box<Job>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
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
    /// A file of the engine's, held only while it is being read, so that it can be closed otherwise.
    file: Option<Arc<OpenFile>>,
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
            file: None,
            source,
            segment,
            checks,
            read_by: Method::Sync,
            verified: None,
        };
        if overflows {
            let cause = "its number in the relation overflows";
            job.fail(&io::Error::new(io::ErrorKind::InvalidInput, cause));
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
    pub fn fail(&mut self, cause: &io::Error) {
        self.transfer.fail(cause);
        (self.file, self.next) = (None, Step::Deliver);
    }

    /// Gets hold of its file, if that is open.
    #[inline]
    pub fn find_file(&mut self, descriptors: &Descriptors) -> bool {
        if self.source.own_device(self.segment).is_some() {
            return true;
        }
        self.file =
            self.file.take().or_else(|| descriptors.find(self.source.file_key(self.segment)));
        self.file.is_some()
    }

    /// Gets hold of its file. False if the budget has no room for it, or the job has failed.
    #[inline]
    pub fn open_file(&mut self, descriptors: &Arc<Descriptors>) -> bool {
        if self.find_file(descriptors) {
            return true;
        }
        if self.source.remember_engine(descriptors) {
            let key = self.source.file_key(self.segment);
            match descriptors.open(key, || self.source.open_segment(self.segment)) {
                Ok(file) => self.file = file,
                Err(error) => self.fail(&error),
            }
        }
        self.file.is_some()
    }

    pub fn release_file(&mut self) {
        self.file = None;
    }

    #[inline]
    fn device(&mut self) -> (&dyn Device, &mut Transfer, usize) {
        let file = self.file.as_deref().map(|file| file as &dyn Device);
        let device = file.or(self.source.own_device(self.segment)).expect("its file is open");
        (device, &mut self.transfer, frame_alignment(&self.source, device))
    }

    /// Copies what is in the cache, and notes in `cache` why the rest was not.
    pub fn read_cached(&mut self, descriptors: &Arc<Descriptors>) {
        if !self.open_file(descriptors) {
            self.cache = Cache::Unknown;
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
    }

    /// Announces the read to the kernel. False if its source takes no advice.
    pub fn advise(&mut self, descriptors: &Arc<Descriptors>) -> bool {
        if !self.open_file(descriptors) {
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
        self.read_by = if self.read_by == Method::IoUring { Method::IoUring } else { by };
        if self.cache == Cache::Untried {
            self.read_cached(descriptors);
        }
        if self.next != Step::Read {
            return;
        }
        let sleeps = (watch && self.cache == Cache::Unknown).then(sys::Sleeps::watch);
        if self.open_file(descriptors) {
            let (device, transfer, alignment) = self.device();
            transfer.read(device, alignment);
        } else if self.next == Step::Read {
            let open = || self.source.open_segment(self.segment);
            let read =
                |file: &OpenFile| self.transfer.read(file, frame_alignment(&self.source, file));
            if let Err(error) = descriptors.with_spare(open, read) {
                self.fail(&error);
            }
        }
        if sleeps.is_some_and(sys::Sleeps::any) {
            self.was_cold = Some(true);
        }
        if self.next == Step::Read {
            self.finish_reading();
        }
    }

    /// Calls `submit` with the descriptor, the offset and the memory for a ring's read.
    #[cfg_attr(not(has_io_uring), allow(dead_code, reason = "only rings use it"))]
    pub fn for_ring<R>(
        &mut self,
        submit: impl FnOnce(Option<BorrowedFd<'_>>, u64, &mut [IoSliceMut<'_>]) -> io::Result<R>,
    ) -> io::Result<R> {
        let (device, transfer, alignment) = self.device();
        transfer.with_rest(device.alignment(), alignment, |offset, slices| {
            submit(device.descriptor(), offset, slices)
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
        }
        self.file = None;
    }

    #[inline]
    fn finish_reading(&mut self) {
        let verifies = self.checks.check.is_some() && !self.source.is_plain();
        (self.file, self.next) = (None, if verifies { Step::Verify } else { Step::Deliver });
    }

    /// Returns the time at which it ended.
    pub fn verify(&mut self, place: Placement, start: Instant) -> Instant {
        self.verify_untimed();
        let end = Instant::now();
        self.verified = Some((place, end - start));
        end
    }

    #[inline]
    pub fn verify_untimed(&mut self) {
        let checksummer = (Checksummer::new(self.source.page_size()))
            .with_kernel(self.checks.kernel)
            .with_check(self.checks.check.unwrap_or_default());
        let first_block = self.source.relation_block(self.first_block).expect("it was read");
        let Transfer { pages, page_bytes, .. } = self.transfer;
        // Whatever goes wrong below, a page that was not judged does not pass as sound.
        self.verdicts.resize(pages, Verdict::BadHeader);
        let mut first = 0;
        while first < pages {
            let end = self.transfer.next_failure(first).unwrap_or(pages);
            let (block, verdicts) = (first_block + first as u32, &mut self.verdicts[first..end]);
            let zero = self.checks.bad_page == BadPage::Zero;
            let judged = self.transfer.with_pages(first..end, |slices| {
                judge(checksummer, slices, block, verdicts)?;
                if zero {
                    let pages = slices.iter_mut().flat_map(|slice| slice.chunks_mut(page_bytes));
                    let bad = pages.zip(&*verdicts).filter(|(_, verdict)| !verdict.is_sound());
                    bad.for_each(|(page, _)| page.fill(0));
                }
                Ok(())
            });
            if let Err(error) = judged {
                self.transfer.fail(&error);
            }
            first = end + 1;
        }
        self.next = Step::Deliver;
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

    /// The length of a page as it is delivered, or the error that stands in its place.
    #[inline]
    pub fn answer(&self, page: usize) -> Result<usize, Error> {
        let block = self.first_block + page as u32;
        match (self.transfer.failure(page), self.verdicts.get(page)) {
            (Some(Failure::End { bytes }), _) if *bytes > 0 && self.source.is_plain() => Ok(*bytes),
            (Some(failure), _) => Err(failure.to_error(block)),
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

#[inline]
fn frame_alignment(source: &Source, device: &dyn Device) -> usize {
    if source.is_direct() { device.alignment().min(MAX_ALIGNMENT) } else { 1 }
}

/// `slices` are one run of pages, or one page each.
#[inline]
fn judge(
    checksummer: Checksummer,
    slices: &[IoSliceMut<'_>],
    first_block: u32,
    verdicts: &mut [Verdict],
) -> io::Result<()> {
    let judged = match (slices, &mut *verdicts) {
        ([page], [verdict]) => checksummer.verify(page, first_block).map(|found| *verdict = found),
        ([run], _) => checksummer.verify_batch(run, first_block, verdicts),
        (frames, _) => {
            let pages = frames.iter().zip(first_block..=u32::MAX);
            let pages: Vec<_> = pages.map(|(page, block)| (&**page, block)).collect();
            checksummer.verify_scattered(&pages, verdicts)
        }
    };
    judged.map_err(io::Error::other)
}
