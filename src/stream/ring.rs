//! A submission and completion ring, as the pipeline sees it. Tests put a faulty one in its place.

use std::fmt::Debug;
use std::io;

use super::Error;
use super::job::Job;

pub(super) type Completion = (Box<Job>, io::Result<usize>);

/// It owns each job until its read is complete, and waits for all of them when it is dropped.
pub(super) trait Ring: Send {
    /// The most jobs that it can hold.
    fn capacity(&self) -> usize;

    /// Adds a read to the next batch.
    fn push(&mut self, job: Box<Job>);

    /// Submits the batch, waits for one completion if told to, and hands out all that there are.
    /// After an error the ring is of no more use, and the jobs in it are lost.
    fn exchange(&mut self, wait: bool, completions: &mut Vec<Completion>) -> io::Result<()>;
}

pub(super) trait RingFactory: Debug + Send + Sync {
    fn open(&self, capacity: usize) -> io::Result<Box<dyn Ring>>;
}

#[derive(Debug)]
pub(super) struct KernelRings;

impl RingFactory for KernelRings {
    #[cfg(has_io_uring)]
    fn open(&self, capacity: usize) -> io::Result<Box<dyn Ring>> {
        Ok(Box::new(super::uring::Uring::new(capacity)?))
    }

    #[cfg(not(has_io_uring))]
    fn open(&self, _: usize) -> io::Result<Box<dyn Ring>> {
        let why = match std::env::consts::OS {
            "linux" => format!("the io-uring crate does not support {}", std::env::consts::ARCH),
            _ => "only Linux has it".to_owned(),
        };
        Err(io::Error::new(io::ErrorKind::Unsupported, why))
    }
}

/// Tries io_uring here and now.
///
/// Needs the feature `stream`.
///
/// # Errors
///
/// [`Error::IoUringUnavailable`], with the reason.
pub fn io_uring_support() -> Result<(), Error> {
    KernelRings.open(1).map(drop).map_err(|source| Error::IoUringUnavailable { source })
}
