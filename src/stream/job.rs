//! One combined read and its verification. Whoever holds the job may do its next step, so every
//! method and placement runs this same code.

use std::io;
use std::time::{Duration, Instant};

use super::buffer::Buffer;
use super::error::duplicate;
use super::source::Location;
use super::{Error, Method, Placement, Stats, Verified, sys};
use crate::checksum::{Checksummer, Verdict};

/// EINTR and EAGAIN in a row, before a page counts as unreadable.
const MAX_INTERRUPTIONS: u32 = 1000;
/// Direct reads in a row that end at the same unaligned place, before that counts as the end.
const MAX_STALLS: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Read,
    Verify,
    Deliver,
}

/// The same for all jobs of a stream.
#[derive(Clone, Copy)]
pub(super) struct Recipe {
    pub checksummer: Checksummer,
    pub verify: bool,
    pub zero_bad_pages: bool,
}

enum Failure {
    PastEnd,
    Io(io::Error),
}

pub(super) struct Job {
    /// The read's place in its stream's window.
    pub id: usize,
    pub next: Step,
    pub location: Option<Location>,
    pub buffer: Buffer,
    /// One per page once verified; that of a failed page means nothing.
    pub verdicts: Vec<Verdict>,
    /// Whether an I/O thread should verify it too.
    pub verify_in_worker: bool,
    /// Whether it was handed over for an idle core's sake, and not to wait for the device.
    pub expected_cached: bool,
    pub was_cold: bool,
    recipe: Recipe,
    /// The bytes that are read, or belong to a page that has failed.
    settled: usize,
    failures: Vec<(usize, Failure)>,
    system_calls: u64,
    read_by: Method,
    verified: Option<(Placement, Duration)>,
}

impl Job {
    pub fn new(
        id: usize,
        location: io::Result<Location>,
        buffer: Buffer,
        recipe: Recipe,
    ) -> Box<Self> {
        let mut job = Box::new(Self {
            id,
            next: Step::Read,
            location: None,
            buffer,
            verdicts: Vec::new(),
            verify_in_worker: false,
            expected_cached: false,
            was_cold: false,
            recipe,
            settled: 0,
            failures: Vec::new(),
            system_calls: 0,
            read_by: Method::Sync,
            verified: None,
        });
        match location {
            Ok(location) => job.location = Some(location),
            Err(error) => {
                job.failures =
                    (0..job.pages()).map(|page| (page, Failure::Io(duplicate(&error)))).collect();
                job.next = Step::Deliver;
            }
        }
        job
    }

    pub fn page_bytes(&self) -> usize {
        self.recipe.checksummer.page_size().bytes()
    }

    pub fn pages(&self) -> usize {
        self.buffer.len() / self.page_bytes()
    }

    /// Reads with `pread`, and returns how long that took.
    pub fn read(&mut self, by: Method) -> Duration {
        let start = Instant::now();
        self.read_by = by;
        self.read_the_rest();
        let took = start.elapsed();
        // Far more than copying from the cache takes, at 2 GB/s, and less than a device does.
        let slow = Duration::from_nanos(15_000 + self.buffer.len() as u64 / 2);
        self.was_cold = took > slow && sys::slept_since_last_asked();
        took
    }

    /// Takes a ring's result. After a short or failed read, `pread` finishes the job and decides.
    pub fn complete_from_ring(&mut self, result: io::Result<usize>) {
        self.read_by = Method::IoUring;
        self.system_calls = 1;
        self.settled = result.unwrap_or(0);
        self.read_the_rest();
    }

    fn read_the_rest(&mut self) {
        let (page_bytes, bytes) = (self.page_bytes(), self.buffer.len());
        let Location { device, offset, .. } =
            self.location.as_ref().expect("an unread job has a place");
        let (mut interruptions, mut stalls, mut page_by_page) = (0, 0, false);

        while self.settled < bytes {
            let page = self.settled / page_bytes;
            let start = self.settled - self.settled % device.alignment();
            let end = if page_by_page { (page + 1) * page_bytes } else { bytes };
            self.system_calls += 1;
            match device.read_at(&mut self.buffer[start..end], offset + start as u64) {
                Ok(count) if start + count > self.settled => {
                    (self.settled, interruptions, stalls) = (start + count, 0, 0);
                }
                Ok(count) if count > 0 && stalls < MAX_STALLS => stalls += 1,
                Ok(_) => {
                    self.failures
                        .extend((page..bytes / page_bytes).map(|page| (page, Failure::PastEnd)));
                    self.settled = bytes;
                }
                Err(error) if is_transient(&error) && interruptions < MAX_INTERRUPTIONS => {
                    std::thread::sleep(Duration::from_micros(interruptions.into()));
                    interruptions += 1;
                }
                // A bad sector must cost only its own page.
                Err(_) if end - page * page_bytes > page_bytes => page_by_page = true,
                Err(error) => {
                    self.failures.push((page, Failure::Io(error)));
                    self.settled = end;
                }
            }
        }
        self.next = if self.recipe.verify { Step::Verify } else { Step::Deliver };
    }

    pub fn verify(&mut self, place: Placement) {
        let start = Instant::now();
        let first_block = self.location.as_ref().expect("a read job has a place").relation_block;
        self.verdicts = vec![Verdict::BadHeader; self.pages()];
        (self.recipe.checksummer.verify_batch(&self.buffer, first_block, &mut self.verdicts))
            .expect("a read is whole pages whose numbers fit");
        if self.recipe.zero_bad_pages {
            let page_bytes = self.page_bytes();
            let pages = self.buffer.chunks_mut(page_bytes).zip(&self.verdicts);
            pages.filter(|(_, verdict)| !verdict.is_sound()).for_each(|(page, _)| page.fill(0));
        }
        self.verified = Some((place, start.elapsed()));
        self.next = Step::Deliver;
    }

    /// The first page from `page` on that could not be read.
    pub fn next_failure(&self, page: usize) -> Option<usize> {
        self.failure_from(page).map(|(page, _)| *page)
    }

    /// The error that stands in place of a page that could not be read.
    pub fn error(&self, page: usize, block: u32) -> Option<Error> {
        self.failure_from(page).filter(|(failed, _)| *failed == page).map(|(_, failure)| {
            match failure {
                Failure::PastEnd => Error::PastEnd { block },
                Failure::Io(error) => Error::Read { block, source: duplicate(error) },
            }
        })
    }

    fn failure_from(&self, page: usize) -> Option<&(usize, Failure)> {
        self.failures.get(self.failures.partition_point(|(failed, _)| *failed < page))
    }

    pub fn count_in(&self, stats: &mut Stats) {
        stats.reads += 1;
        *match self.read_by {
            Method::Worker => &mut stats.reads_worker,
            Method::IoUring => &mut stats.reads_io_uring,
            Method::Sync | Method::Auto => &mut stats.reads_sync,
        } += 1;
        stats.reads_cold += u64::from(self.was_cold);
        stats.read_sizes[self.pages().ilog2() as usize] += 1;
        stats.pages_read += self.pages() as u64;
        stats.retries += self.system_calls.saturating_sub(1);
        if let Some((place, time)) = self.verified {
            *match place {
                Placement::Worker => &mut stats.verified_in_worker,
                Placement::Pool => &mut stats.verified_in_pool,
                Placement::Backend | Placement::Auto => &mut stats.verified_in_backend,
            } += Verified { pages: (self.pages() - self.failures.len()) as u64, time };
        }
    }
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock)
}
