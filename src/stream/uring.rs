//! The kernel's io_uring. The only file that names the `io-uring` crate.
//!
//! The ring is not tied to one thread (`SINGLE_ISSUER`), so that a stream can move between threads.
//! A read whose thread has ended fails with ECANCELED, and `pread` then makes it again.
//! Registered buffers, `COOP_TASKRUN` and `DEFER_TASKRUN` measured no faster, and the first would pin
//! the whole buffer against the user's limit on locked memory.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::AsRawFd;
use std::time::Duration;

use io_uring::{IoUring, Probe, opcode, types};

use super::job::Job;
use super::ring::{Completion, Ring};

/// EAGAIN and EBUSY in a row, before the ring counts as broken.
const MAX_REFUSALS: u64 = 1000;

pub(super) struct Uring {
    ring: IoUring,
    /// Indexed by `user_data`. The kernel may write to these jobs' buffers, so nobody else sees them.
    in_flight: Vec<Option<Box<Job>>>,
    vacant: Vec<usize>,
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
        let in_flight = (0..entries).map(|_| None).collect();
        Ok(Self { ring, in_flight, vacant: (0..entries).collect() })
    }

    fn is_empty(&self) -> bool {
        self.vacant.len() == self.in_flight.len()
    }
}

impl Ring for Uring {
    fn capacity(&self) -> usize {
        self.in_flight.len()
    }

    fn push(&mut self, job: Box<Job>) {
        let slot = self.vacant.pop().expect("the depth fits the ring");
        let location = job.location.as_ref().expect("an unread job has a place");
        let file = types::Fd(location.device.descriptor().map_or(-1, |file| file.as_raw_fd()));
        let read = opcode::Read::new(file, job.buffer.start(), job.buffer.len() as u32);
        let entry = read.offset(location.offset).build().user_data(slot as u64);
        self.in_flight[slot] = Some(job);
        // SAFETY: the job owns the buffer and keeps the file open. It stays in `in_flight` until
        // its completion is seen, and is leaked if that never comes.
        unsafe { self.ring.submission().push(&entry) }.expect("there is an entry for each slot");
    }

    fn exchange(&mut self, wait: bool, completions: &mut Vec<Completion>) -> io::Result<()> {
        let mut refusals = 0;
        loop {
            let must_wait = wait && !self.is_empty() && self.ring.completion().is_empty();
            if !must_wait && self.ring.submission().is_empty() {
                break;
            }
            match self.ring.submit_and_wait(usize::from(must_wait)) {
                Ok(_) => {}
                Err(error) => match error.raw_os_error() {
                    Some(libc::EINTR) => {}
                    Some(libc::EAGAIN | libc::EBUSY) if refusals < MAX_REFUSALS => {
                        refusals += 1;
                        std::thread::sleep(Duration::from_micros(refusals));
                    }
                    _ => return Err(error),
                },
            }
        }
        for completion in self.ring.completion() {
            let slot = completion.user_data() as usize;
            let job = self.in_flight[slot].take().expect("one completion for each read");
            self.vacant.push(slot);
            let result = completion.result();
            let result = usize::try_from(result).map_err(|_| io::Error::from_raw_os_error(-result));
            completions.push((job, result));
        }
        Ok(())
    }
}

impl Drop for Uring {
    /// Closing a ring does not wait for its reads, so this does.
    fn drop(&mut self) {
        while !self.is_empty() {
            if self.exchange(true, &mut Vec::new()).is_err() {
                std::mem::forget(std::mem::take(&mut self.in_flight));
                return;
            }
        }
    }
}
