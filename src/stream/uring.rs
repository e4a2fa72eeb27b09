//! The kernel's io_uring. The only file that names the `io-uring` crate.
//!
//! The ring is not tied to one thread (`SINGLE_ISSUER`), so that a stream can move between threads.
//! A read whose thread has ended fails with ECANCELED, and `pread` then makes it again.
//! Registered buffers, `COOP_TASKRUN` and `DEFER_TASKRUN` measured no faster, and the first would pin
//! the whole buffer against the user's limit on locked memory.
#![allow(unsafe_code)]
#![allow(clippy::vec_box, reason = "jobs travel boxed")]

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::time::{Duration, Instant};

use io_uring::{IoUring, Probe, opcode, types};

use super::cache_sys::RWF_DONTCACHE;
use super::error::{share, with_context};
use super::job::Job;
use super::memory::Memory;
use super::ring::{Ring, Wait};
use super::sys;

/// EAGAIN and EBUSY in a row, before the ring counts as broken.
const MAX_REFUSALS: u64 = 1000;
/// How long the reads in a broken ring may take to complete by themselves.
const GRACE: Duration = Duration::from_secs(5);

/// A job that the kernel may be writing to, so nobody else sees it.
struct InFlight {
    job: Box<Job>,
    /// Empty for a read into one piece of memory.
    vectors: Vec<libc::iovec>,
}

// SAFETY: the vectors point into the job's memory, and only the kernel follows them.
unsafe impl Send for InFlight {}

pub(super) struct Uring {
    ring: IoUring,
    /// Indexed by `user_data`.
    slots: Vec<Option<InFlight>>,
    vacant: Vec<usize>,
    /// The slots that the kernel has not seen yet, oldest first.
    unsubmitted: VecDeque<usize>,
    /// Jobs whose frames are not fit to be read into.
    refused: Vec<Box<Job>>,
}

impl Uring {
    pub fn new(capacity: usize) -> io::Result<Self> {
        // The completion queue has twice the entries, so it cannot overflow.
        let entries = capacity.next_power_of_two();
        let ring = IoUring::new(entries as u32)?;
        let mut probe = Probe::new();
        let probed = ring.submitter().register_probe(&mut probe);
        if probed.is_err() || !probe.is_supported(opcode::Read::CODE) {
            return Err(io::Error::new(io::ErrorKind::Unsupported, "its reads need Linux 5.6"));
        }
        // A filter may allow a ring and forbid its use.
        ring.submit()?;
        Ok(Self {
            ring,
            slots: (0..entries).map(|_| None).collect(),
            vacant: (0..entries).collect(),
            unsubmitted: VecDeque::new(),
            refused: Vec::new(),
        })
    }

    fn is_empty(&self) -> bool {
        self.vacant.len() == self.slots.len()
    }

    /// Submits the batch and, if told to, waits for a completion.
    fn enter(&mut self, wait: bool) -> io::Result<()> {
        let mut refusals = 0;
        loop {
            let must_wait = wait && !self.is_empty() && self.ring.completion().is_empty();
            if !must_wait && self.unsubmitted.is_empty() {
                return Ok(());
            }
            let result = self.ring.submit_and_wait(usize::from(must_wait));
            let submitted = self.unsubmitted.len() - self.ring.submission().len();
            self.unsubmitted.drain(..submitted);
            match result.as_ref().map_err(io::Error::raw_os_error) {
                Ok(_) | Err(Some(libc::EINTR)) => {}
                Err(Some(libc::EAGAIN | libc::EBUSY)) if refusals < MAX_REFUSALS => {
                    refusals += 1;
                    std::thread::sleep(Duration::from_micros(refusals));
                }
                Err(_) => return result.map(drop),
            }
        }
    }

    fn submit_and_wait(&mut self, wait: Option<Wait<'_>>) -> io::Result<()> {
        let wait = wait.filter(|_| self.refused.is_empty());
        let is_plain = |wait: &Wait<'_>| wait.timeout.is_none() && wait.doorbell.is_none();
        self.enter(wait.as_ref().is_some_and(is_plain))?;
        if let Some(wait) = wait.filter(|wait| !is_plain(wait))
            && self.ring.completion().is_empty()
        {
            // SAFETY: the ring's descriptor is open while `self` is borrowed.
            let ring = unsafe { BorrowedFd::borrow_raw(self.ring.as_raw_fd()) };
            let doorbell = wait.doorbell.map(AsFd::as_fd);
            let [_, has_rung] = sys::wait_readable([Some(ring), doorbell], wait.timeout)?;
            wait.doorbell.filter(|_| has_rung).into_iter().for_each(|doorbell| doorbell.clear());
        }
        Ok(())
    }

    fn reap(&mut self, done: &mut Vec<Box<Job>>) {
        done.append(&mut self.refused);
        for completion in self.ring.completion() {
            let slot = completion.user_data() as usize;
            let mut job = self.slots[slot].take().expect("one completion for each read").job;
            self.vacant.push(slot);
            let result = completion.result();
            let result = usize::try_from(result).map_err(|_| io::Error::from_raw_os_error(-result));
            job.complete_from_ring(result);
            done.push(job);
        }
    }

    /// Hands out every job of a ring that can no longer be entered.
    fn salvage(&mut self, cause: &mut io::Error, done: &mut Vec<Box<Job>>) {
        // The kernel never sees these, since nothing enters the ring again.
        for slot in self.unsubmitted.drain(..) {
            let mut job = self.slots[slot].take().expect("a read in each used slot").job;
            self.vacant.push(slot);
            job.is_past_ring = true;
            done.push(job);
        }
        let start = Instant::now();
        self.reap(done);
        while !self.is_empty() && start.elapsed() < GRACE {
            std::thread::sleep(Duration::from_millis(1));
            self.reap(done);
        }
        for InFlight { mut job, vectors } in self.slots.drain(..).flatten() {
            // The kernel may yet write there.
            std::mem::forget((std::mem::replace(&mut job.transfer.memory, Memory::None), vectors));
            job.fail(with_context("its io_uring broke", share(cause)));
            done.push(job);
        }
        self.vacant.clear();
    }
}

impl Ring for Uring {
    fn capacity(&self) -> usize {
        self.slots.len()
    }

    fn push(&mut self, mut job: Box<Job>) {
        let prepared = job.for_ring(|file, offset, slices| {
            let drops = file.is_some_and(|file| file.drops_what_it_reads());
            let flags = if drops { RWF_DONTCACHE } else { 0 };
            let file = types::Fd(file.map_or(-1, |file| file.file.as_raw_fd()));
            if let [slice] = slices {
                let read = opcode::Read::new(file, slice.as_mut_ptr(), slice.len() as u32);
                return Ok((read.offset(offset).rw_flags(flags).build(), Vec::new()));
            }
            let vector = |slice: &mut io::IoSliceMut<'_>| libc::iovec {
                iov_base: slice.as_mut_ptr().cast(),
                iov_len: slice.len(),
            };
            let vectors: Vec<_> = slices.iter_mut().map(vector).collect();
            let read = opcode::Readv::new(file, vectors.as_ptr(), vectors.len() as u32);
            Ok((read.offset(offset).rw_flags(flags).build(), vectors))
        });
        let Ok((entry, vectors)) = prepared else {
            job.is_past_ring = true;
            return self.refused.push(job);
        };
        let slot = self.vacant.pop().expect("the depth fits the ring");
        self.slots[slot] = Some(InFlight { job, vectors });
        self.unsubmitted.push_back(slot);
        // SAFETY: the job owns the memory and keeps the file open. Frames lie in an allocation of
        // their own, so they do not move, and the borrows that gave their addresses hold as long as
        // nothing touches them. Nothing does until the completion is seen, and they are leaked if
        // that never comes. The vectors are kept in the same way.
        unsafe { self.ring.submission().push(&entry.user_data(slot as u64)) }
            .expect("there is an entry for each slot");
    }

    fn exchange(&mut self, wait: Option<Wait<'_>>, done: &mut Vec<Box<Job>>) -> io::Result<()> {
        let mut result = self.submit_and_wait(wait);
        match &mut result {
            Ok(()) => self.reap(done),
            Err(cause) => self.salvage(cause, done),
        }
        result
    }
}

impl Drop for Uring {
    /// Closing a ring does not wait for its reads, so this does.
    fn drop(&mut self) {
        // Dropped only after the last read, in case a frame's destructor panics.
        let mut done = Vec::new();
        while !self.is_empty() {
            let _ = self.exchange(Some(Wait::default()), &mut done);
        }
    }
}
