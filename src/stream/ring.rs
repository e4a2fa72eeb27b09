//! A submission and completion ring, as its users see it. Tests put a faulty one in its place.

use std::fmt::Debug;
use std::io;
use std::time::Duration;

use super::doorbell::Doorbell;
use super::job::Job;

/// A wait for one completion, which the time-out or the doorbell ends too.
#[derive(Clone, Copy, Default)]
#[cfg_attr(not(has_io_uring), allow(dead_code, reason = "only rings use it"))]
pub(super) struct Wait<'a> {
    pub timeout: Option<Duration>,
    pub doorbell: Option<&'a Doorbell>,
}

/// It owns each job until its read is complete, and waits for all of them when it is dropped.
#[allow(clippy::vec_box, reason = "jobs travel boxed")]
pub(super) trait Ring: Send {
    /// The most jobs that it can hold.
    fn capacity(&self) -> usize;

    /// Adds a read, whose file is open, to the next batch.
    fn push(&mut self, job: Box<Job>);

    /// Submits the batch, waits if told to, and hands out the jobs that are complete.
    ///
    /// After an error the ring is of no more use, and has handed out all of its jobs: read, unread,
    /// or failed and without their memory.
    fn exchange(&mut self, wait: Option<Wait<'_>>, done: &mut Vec<Box<Job>>) -> io::Result<()>;
}

pub(super) trait RingFactory: Debug + Send + Sync {
    fn open(&self, capacity: usize) -> io::Result<Box<dyn Ring>>;

    /// Whether its rings need no descriptor to read from.
    fn reads_any_source(&self) -> bool {
        false
    }
}
