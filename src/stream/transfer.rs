//! Moves one read's bytes into its memory, through short reads, interruptions and bad sectors.

use std::io::{self, IoSliceMut};
use std::ops::Range;
use std::time::Duration;

use super::device::Device;
use super::error::{Error, duplicate};
use super::memory::Memory;
use super::panics::contain;

/// EINTR and EAGAIN in a row, before a page counts as unreadable.
const MAX_INTERRUPTIONS: u32 = 1000;
/// Direct reads in a row that end at the same unaligned place, before that counts as the end.
const MAX_STALLS: u32 = 8;

pub(super) enum Failure {
    /// The file ends after this many bytes of the page.
    End {
        bytes: usize,
    },
    Io(io::Error),
}

impl Failure {
    pub fn to_error(&self, block: u32) -> Error {
        match self {
            Self::End { .. } => Error::PastEnd { block },
            Self::Io(error) => Error::Read { block, source: duplicate(error) },
        }
    }
}

pub(super) struct Transfer {
    pub offset: u64,
    pub page_bytes: usize,
    pub pages: usize,
    pub memory: Memory,
    pub retries: u64,
    /// The bytes that are read, or belong to a page that has failed.
    settled: usize,
    /// By ascending page.
    failures: Vec<(usize, Failure)>,
    /// Of all pages, however many those come to be.
    total_failure: Option<Failure>,
}

impl Transfer {
    #[inline]
    pub fn new(offset: u64, page_bytes: usize) -> Self {
        Self {
            offset,
            page_bytes,
            pages: 1,
            memory: Memory::None,
            retries: 0,
            settled: 0,
            failures: Vec::new(),
            total_failure: None,
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.pages * self.page_bytes
    }

    pub fn fail(&mut self, cause: &io::Error) {
        self.total_failure = Some(Failure::Io(duplicate(cause)));
    }

    #[inline]
    fn with_range<R>(
        &mut self,
        range: Range<usize>,
        frame_alignment: usize,
        work: impl FnOnce(&mut [IoSliceMut<'_>]) -> io::Result<R>,
    ) -> io::Result<R> {
        let work = || self.memory.with_slices(range, self.page_bytes, frame_alignment, work);
        contain(work).unwrap_or_else(|| Err(io::Error::other("its reader or its frame panicked")))
    }

    #[inline]
    pub fn with_pages(
        &mut self,
        pages: Range<usize>,
        work: impl FnOnce(&mut [IoSliceMut<'_>]) -> io::Result<()>,
    ) -> io::Result<()> {
        let range = pages.start * self.page_bytes..pages.end * self.page_bytes;
        if range.is_empty() { Ok(()) } else { self.with_range(range, 1, work) }
    }

    /// Where the next read starts.
    #[inline]
    fn resume_at(&self, alignment: usize) -> usize {
        // An alignment divides the page size, so it is a power of two.
        self.settled & !(alignment - 1)
    }

    /// Calls `read` with the offset and the memory of all that is still to be read.
    #[inline]
    pub fn with_rest<R>(
        &mut self,
        alignment: usize,
        frame_alignment: usize,
        read: impl FnOnce(u64, &mut [IoSliceMut<'_>]) -> io::Result<R>,
    ) -> io::Result<R> {
        let start = self.resume_at(alignment);
        let offset = self.offset + start as u64;
        self.with_range(start..self.len(), frame_alignment, |slices| read(offset, slices))
    }

    /// True if that has completed it.
    #[cfg_attr(not(has_io_uring), allow(dead_code, reason = "only rings use it"))]
    pub fn note_read_of_rest(&mut self, alignment: usize, result: io::Result<usize>) -> bool {
        // A failed read may have written anything over what it covered.
        self.settled = self.resume_at(alignment) + result.unwrap_or(0);
        self.retries += u64::from(self.settled < self.len());
        self.settled == self.len()
    }

    /// Reads without waiting. What is missing afterwards, the end of a file too, is left to `read`.
    #[inline]
    pub fn read_cached(&mut self, device: &dyn Device, frame_alignment: usize) -> io::Result<()> {
        let alignment = device.alignment();
        self.settled = self.resume_at(alignment);
        let read = |offset, slices: &mut [IoSliceMut<'_>]| device.read(slices, offset, false);
        self.settled += self.with_rest(alignment, frame_alignment, read)?;
        if self.settled == self.len() { Ok(()) } else { Err(io::ErrorKind::WouldBlock.into()) }
    }

    #[inline]
    pub fn read(&mut self, device: &dyn Device, frame_alignment: usize) {
        let (page_bytes, len, alignment) = (self.page_bytes, self.len(), device.alignment());
        let (mut calls, mut interruptions, mut stalls, mut page_by_page) = (0_u64, 0, 0, false);

        while self.settled < len {
            let (page, start) = (self.settled / page_bytes, self.resume_at(alignment));
            let end = if page_by_page { (page + 1) * page_bytes } else { len };
            let offset = self.offset + start as u64;
            calls += 1;
            match self.with_range(start..end, frame_alignment, |to| device.read(to, offset, true)) {
                Ok(count) if start + count > self.settled => {
                    (self.settled, interruptions, stalls) = (start + count, 0, 0);
                }
                Ok(count) if count > 0 && stalls < MAX_STALLS => stalls += 1,
                Ok(count) => {
                    let left = |page: usize| (start + count).saturating_sub(page * page_bytes);
                    let ended = |page| (page, Failure::End { bytes: left(page) });
                    self.failures.extend((page..self.pages).map(ended));
                    self.settled = len;
                }
                Err(error) if is_transient(&error) && interruptions < MAX_INTERRUPTIONS => {
                    std::thread::sleep(Duration::from_micros(interruptions.into()));
                    (self.settled, interruptions) = (start, interruptions + 1);
                }
                // A bad sector, or a bad frame, must cost only its own page.
                Err(_) if end - page * page_bytes > page_bytes => {
                    (self.settled, page_by_page) = (start, true);
                }
                Err(error) => {
                    self.failures.push((page, Failure::Io(error)));
                    self.settled = end;
                }
            }
        }
        self.retries += calls.saturating_sub(1);
    }

    /// The first page from `page` on that could not be read.
    #[inline]
    pub fn next_failure(&self, page: usize) -> Option<usize> {
        self.failure_from(page).map(|(page, _)| page)
    }

    #[inline]
    pub fn failure(&self, page: usize) -> Option<&Failure> {
        self.failure_from(page).filter(|(failed, _)| *failed == page).map(|(_, failure)| failure)
    }

    #[inline]
    fn failure_from(&self, page: usize) -> Option<(usize, &Failure)> {
        if let Some(failure) = &self.total_failure {
            return Some((page, failure));
        }
        let index = self.failures.partition_point(|(failed, _)| *failed < page);
        self.failures.get(index).map(|(page, failure)| (*page, failure))
    }

    #[inline]
    pub fn pages_read(&self) -> usize {
        if self.total_failure.is_some() { 0 } else { self.pages - self.failures.len() }
    }
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock)
}
