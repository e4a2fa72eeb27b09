//! Moves one read's bytes into its memory, through short reads, interruptions and bad sectors.

use std::cell::RefCell;
use std::io::{self, IoSliceMut};
use std::ops::Range;
use std::time::Duration;

use super::device::Device;
use super::error::{Error, share};
use super::memory::Memory;
use super::panics::contain;

/// EINTR and EAGAIN in a row, before a page counts as unreadable.
const MAX_INTERRUPTIONS: u32 = 1000;
/// Direct reads in a row that end at the same unaligned place, before that counts as the end.
const MAX_STALLS: u32 = 8;

pub(super) enum Failure {
    /// The file ends after this many bytes of the page.
    End { bytes: usize },
    /// It failed verification, and was different when it was read again.
    Changing,
    /// In a cell, so that it can be handed out while other pages of the read are lent.
    Io(RefCell<io::Error>),
}

impl Failure {
    /// The caller gets the original of an I/O error, unless it `is_shared` by several answers.
    pub fn to_error(&self, block: u32, is_shared: bool) -> Error {
        match self {
            Self::End { .. } => Error::PastEnd { block },
            Self::Changing => Error::Changing { block },
            Self::Io(error) if is_shared => {
                Error::Read { block, source: share(&mut error.borrow_mut()) }
            }
            Self::Io(error) => {
                Error::Read { block, source: error.replace(io::ErrorKind::Other.into()) }
            }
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

    pub fn fail(&mut self, cause: io::Error) {
        self.total_failure.get_or_insert(Failure::Io(cause.into()));
    }

    /// Whether one failure is the answer for all pages.
    #[inline]
    pub fn has_failed(&self) -> bool {
        self.total_failure.is_some()
    }

    /// The page must not have failed before.
    pub fn fail_page(&mut self, page: usize, failure: Failure) {
        let index = self.failures.partition_point(|(failed, _)| *failed < page);
        self.failures.insert(index, (page, failure));
    }

    /// Forgets the part that an unfinished read has brought.
    #[inline]
    pub fn restart(&mut self) {
        self.settled = 0;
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

    /// Calls `work` on a page, unless it has failed or its frame fails now.
    pub fn with_page<R>(&mut self, page: usize, work: impl FnOnce(&mut [u8]) -> R) -> Option<R> {
        if self.failure(page).is_some() {
            return None;
        }
        let range = page * self.page_bytes..(page + 1) * self.page_bytes;
        let result = self.with_range(range, 1, |slices| Ok(work(&mut slices[0])));
        result.map_err(|error| self.fail_page(page, Failure::Io(error.into()))).ok()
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
        self.read_up_to(device, frame_alignment, self.pages);
    }

    /// None of these pages may have failed before.
    pub fn read_again(&mut self, device: &dyn Device, frame_alignment: usize, pages: Range<usize>) {
        self.settled = pages.start * self.page_bytes;
        self.retries += 1;
        self.read_up_to(device, frame_alignment, pages.end);
    }

    #[inline]
    fn read_up_to(&mut self, device: &dyn Device, frame_alignment: usize, end_page: usize) {
        let (page_bytes, alignment) = (self.page_bytes, device.alignment());
        let len = end_page * page_bytes;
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
                    for page in page..end_page {
                        self.fail_page(page, Failure::End { bytes: left(page) });
                    }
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
                    self.fail_page(page, Failure::Io(error.into()));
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
