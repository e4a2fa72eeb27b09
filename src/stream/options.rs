//! The settings of an engine and of a stream. Each is checked where it is used.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use super::choice::{BadPage, Method, Placement};
use super::error::Error;
use super::load::Machine;
use super::ring::RingFactory;
use super::rings::KernelRings;
use super::sys;
use crate::checksum::Check;
use crate::cpu::Kernel;

pub(super) fn in_range(
    what: &str,
    value: usize,
    range: RangeInclusive<usize>,
) -> Result<(), Error> {
    if range.contains(&value) {
        return Ok(());
    }
    let (least, most) = range.into_inner();
    Err(Error::options(format!("{what} must be from {least} to {most}, not {value}")))
}

/// Settings for [`Engine::new`](super::Engine::new).
///
/// Needs the feature `stream`.
#[derive(Clone, Debug)]
#[must_use]
pub struct EngineOptions {
    pub(super) method: Method,
    pub(super) placement: Placement,
    pub(super) strict: bool,
    pub(super) min_workers: usize,
    pub(super) max_workers: usize,
    pub(super) worker_idle_timeout: Duration,
    pub(super) queue_size: usize,
    pub(super) cores: Option<usize>,
    pub(super) pool: Option<Arc<rayon::ThreadPool>>,
    pub(super) descriptors: Option<usize>,
    pub(super) rings: Arc<dyn RingFactory>,
    pub(super) machine: Machine,
}

impl Default for EngineOptions {
    fn default() -> Self {
        Self {
            method: Method::Auto,
            placement: Placement::Auto,
            strict: false,
            min_workers: 1,
            max_workers: 32,
            worker_idle_timeout: Duration::from_secs(2),
            queue_size: 64,
            cores: None,
            pool: None,
            descriptors: None,
            rings: Arc::new(KernelRings),
            machine: sys::cores_and_runnable_threads,
        }
    }
}

impl EngineOptions {
    /// Who reads. A method that is named here and does not work is an error, never a fallback.
    pub fn method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// Who verifies.
    pub fn placement(self, placement: Placement) -> Self {
        Self { placement, ..self }
    }

    /// Whether reading and verifying happen where the method and the placement say, always.
    ///
    /// Unless set, work leaves the backend only while that can help: when reads wait for the
    /// device, or a core is idle. A backend also takes back what nobody has begun.
    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    /// The range in which the number of I/O threads grows and shrinks: 1 to 32 unless set, 1024 at
    /// most. [`Method::Auto`] starts none before it needs one.
    pub fn workers(self, min: usize, max: usize) -> Self {
        Self { min_workers: min, max_workers: max, ..self }
    }

    /// How long an I/O thread above the minimum may be idle before it ends: 2 seconds unless set.
    pub fn worker_idle_timeout(self, worker_idle_timeout: Duration) -> Self {
        Self { worker_idle_timeout, ..self }
    }

    /// How many reads may wait for an I/O thread: 64 unless set, 65536 at most. Further ones stay
    /// with their backend, unless that may not make them: it is strict, polls, or is async.
    pub fn queue_size(self, queue_size: usize) -> Self {
        Self { queue_size, ..self }
    }

    /// How many cores the engine and its backends may keep busy: all that the process may use,
    /// unless set. Work on cached data is handed over only while fewer streams than this are busy
    /// and, on Linux, while other programs leave a core idle.
    pub fn cores(self, cores: usize) -> Self {
        Self { cores: Some(cores), ..self }
    }

    /// The most descriptors that the engine has open: for files, rings and queues together, and at
    /// least 8. Unless set, a quarter of the process's limit, up to 1024. Idle files are closed to
    /// stay within it. The first file of a source counts only under
    /// [`close_when_idle`](super::SourceOptions::close_when_idle); otherwise it is the caller's.
    pub fn descriptors(self, descriptors: usize) -> Self {
        Self { descriptors: Some(descriptors), ..self }
    }

    /// The pool for [`Placement::Pool`]. Backends may run inside it. Without one, the engine starts
    /// its own.
    pub fn pool(self, pool: Arc<rayon::ThreadPool>) -> Self {
        Self { pool: Some(pool), ..self }
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        if !self.method.allows(self.placement) {
            return Err(Error::options(format!(
                "method {} has no I/O threads to verify in: take placement backend, pool or auto, \
                 or method worker",
                self.method
            )));
        }
        in_range("the most workers", self.max_workers, 1..=1024)?;
        in_range("the fewest workers", self.min_workers, 0..=self.max_workers)?;
        in_range("the queue size", self.queue_size, 1..=65536)?;
        in_range("the number of descriptors", self.descriptors.unwrap_or(8), 8..=1 << 20)?;
        in_range("the number of cores", self.cores.unwrap_or(1), 1..=65535)
    }
}

/// Settings for [`Engine::stream`](super::Engine::stream), and for every other way to read.
///
/// Needs the feature `stream`.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct StreamOptions {
    pub(super) check: Option<Check>,
    pub(super) kernel: Kernel,
    pub(super) bad_page: BadPage,
    pub(super) recheck_time: Duration,
    pub(super) depth: usize,
    pub(super) combine_bytes: usize,
    pub(super) memory_bytes: usize,
}

impl Default for StreamOptions {
    fn default() -> Self {
        Self {
            check: Some(Check::Full),
            kernel: Kernel::best(),
            bad_page: BadPage::Fail,
            recheck_time: Duration::from_millis(200),
            depth: 16,
            combine_bytes: 256 << 10,
            memory_bytes: 8 << 20,
        }
    }
}

impl StreamOptions {
    /// What to test in each page: [`Check::Full`] unless set. With `None`, pages have no verdict.
    pub fn verify(self, check: Option<Check>) -> Self {
        Self { check, ..self }
    }

    /// The kernel to verify with: the best unless set.
    pub fn kernel(self, kernel: Kernel) -> Self {
        Self { kernel, ..self }
    }

    /// What to do with a damaged page: [`BadPage::Fail`] unless set.
    pub fn on_bad_page(self, bad_page: BadPage) -> Self {
        Self { bad_page, ..self }
    }

    /// How long a page that fails verification is read again before it counts as damaged: 200 ms
    /// unless set, and an hour at most.
    ///
    /// A read that overlaps a write can return a torn page. If the page turns out to be sound, it
    /// is delivered. If it changes without becoming sound, the answer is [`Error::Changing`]. A
    /// source does not wait again for damage that it knows. If it finds much damage, it also reads
    /// nearby pages that were not requested, so that one wait serves for all of them.
    ///
    /// With zero, no page is read again. Use that only for data that nothing can write to.
    pub fn recheck_time(self, time: Duration) -> Self {
        Self { recheck_time: time.min(Duration::from_secs(3600)), ..self }
    }

    /// The most reads in flight: 16 unless set, 1024 at most.
    pub fn depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }

    /// The largest read that adjacent blocks are combined into: 256 KiB unless set, 1 MiB at most.
    /// A read is never less than a page.
    pub fn combine_bytes(self, combine_bytes: usize) -> Self {
        Self { combine_bytes, ..self }
    }

    /// The fixed size of the stream's buffer: 8 MiB unless set, from one page to 1 GiB. Only the
    /// part that look-ahead reaches uses memory. On Linux, a buffer of 2 MiB or more asks for huge
    /// pages after its first 256 KiB, so its memory grows in steps of 2 MiB, and may exceed this
    /// size by 256 KiB.
    pub fn memory_bytes(self, memory_bytes: usize) -> Self {
        Self { memory_bytes, ..self }
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        in_range("the depth", self.depth, 1..=1024)?;
        in_range("the bytes of a combined read", self.combine_bytes, 1..=1 << 20)?;
        in_range("the bytes of memory", self.memory_bytes, 1024..=1 << 30)
    }
}
