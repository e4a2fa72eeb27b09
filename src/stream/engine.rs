//! What the backends share: threads, spare buffers and rings, and the totals.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::time::Duration;
use std::{fmt, io};

use super::activity::Activity;
use super::buffer::Arena;
use super::error::duplicate;
use super::job::{Job, Step};
use super::ring::Ring;
use super::tray::Tray;
use super::verifiers::Verifiers;
use super::workers::{Limits, Workers};
use super::{EngineOptions, Error, Method, Placement, Stats, sys};

/// A checksum is some ten times faster than the copy before it, so few threads keep up with many.
const MAX_OWN_VERIFIERS: usize = 8;

/// How long a worker stays awake after a cached read. One that sleeps between such short jobs is
/// often woken on its backend's core, above all in a virtual machine, and then helps nobody.
const LINGER: Duration = Duration::from_micros(300);

pub(super) type JobTray = Tray<Box<Job>>;

/// A call to look at a stream's tray. The job that prompted it may be gone by then.
pub(super) struct Errand(Weak<JobTray>);

impl Errand {
    pub fn new(tray: &Arc<JobTray>) -> Self {
        Self(Arc::downgrade(tray))
    }

    /// rayon's queue has no bound, so a pool that never gets to our errands must not be sent more.
    pub fn has_room(tray: &Arc<JobTray>, window: usize) -> bool {
        Arc::weak_count(tray) < 2 * window
    }

    fn read(self) -> Duration {
        let mut linger = Duration::ZERO;
        let Some(tray) = self.0.upgrade() else { return linger };
        tray.help(
            |job| job.next == Step::Read,
            |job| {
                sys::slept_since_last_asked();
                job.read(Method::Worker);
                if job.verify_in_worker && job.next == Step::Verify {
                    job.verify(Placement::Worker);
                }
                if job.expected_cached {
                    linger = LINGER;
                }
            },
        );
        linger
    }

    pub fn verify(self) {
        let Some(tray) = self.0.upgrade() else { return };
        tray.help(|job| job.next == Step::Verify, |job| job.verify(Placement::Pool));
    }
}

/// The threads and buffers behind any number of streams, on any number of threads.
///
/// Clones are cheap and share everything. When the last clone and the last stream are gone, so are
/// the engine's threads and descriptors. Neither it, its streams nor their pages survive a `fork`:
/// the child must not use or drop them.
///
/// Needs the feature `stream`.
#[derive(Clone)]
pub struct Engine {
    shared: Arc<Shared>,
}

struct Shared {
    options: EngineOptions,
    activity: Activity,
    workers: Workers<Errand>,
    verifiers: OnceLock<Option<Verifiers>>,
    spare_arenas: Mutex<Vec<Arena>>,
    spare_rings: Mutex<Vec<Box<dyn Ring>>>,
    ring_failure: Mutex<Option<io::Error>>,
    totals: Mutex<Stats>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn take_spare<T>(spares: &Mutex<Vec<T>>, fits: impl Fn(&T) -> bool) -> Option<T> {
    let mut spares = lock(spares);
    let index = spares.iter().rposition(fits)?;
    Some(spares.remove(index))
}

fn keep_spare<T>(spares: &Mutex<Vec<T>>, spare: T, limit: usize) {
    let mut spares = lock(spares);
    spares.push(spare);
    let oldest = (spares.len() > limit).then(|| spares.remove(0));
    // Unmapping takes a while, so it happens outside the lock.
    drop(spares);
    drop(oldest);
}

impl Engine {
    /// Starts an engine.
    ///
    /// # Errors
    ///
    /// If the options do not go together, or a method or placement that they name cannot be had.
    pub fn new(options: &EngineOptions) -> Result<Self, Error> {
        options.validate()?;
        let all_cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let limits = Limits {
            min: options.min_workers,
            max: options.max_workers,
            queue_size: options.queue_size,
            idle_timeout: options.worker_idle_timeout,
        };
        let shared = Shared {
            options: options.clone(),
            activity: Activity::new(options.cores.unwrap_or_else(all_cores)),
            workers: Workers::new(limits, Errand::read),
            verifiers: OnceLock::new(),
            spare_arenas: Mutex::default(),
            spare_rings: Mutex::default(),
            ring_failure: Mutex::default(),
            totals: Mutex::default(),
        };
        let engine = Self { shared: Arc::new(shared) };

        let no_thread = |source| Error::Resources { source };
        match options.method {
            Method::Worker => engine.shared.workers.start_minimum().map_err(no_thread)?,
            Method::IoUring => {
                drop(engine.ring(1).map_err(|source| Error::IoUringUnavailable { source })?)
            }
            Method::Auto | Method::Sync => {}
        }
        if options.placement == Placement::Pool {
            let verifiers = engine.start_verifiers().map_err(no_thread)?;
            engine.shared.verifiers.get_or_init(|| Some(verifiers));
        }
        Ok(engine)
    }

    /// The method that it was given. [`Stats`] shows what `Auto` made of it.
    pub fn method(&self) -> Method {
        self.shared.options.method
    }

    /// The placement that it was given. [`Stats`] shows what `Auto` made of it.
    pub fn placement(&self) -> Placement {
        self.shared.options.placement
    }

    /// Why reads that would go through io_uring take another way, if any do or would.
    pub fn fallback_reason(&self) -> Option<Error> {
        if self.method() == Method::Auto && lock(&self.shared.ring_failure).is_none() {
            self.recycle(None, self.ring(1).ok());
        }
        let failure = lock(&self.shared.ring_failure);
        failure.as_ref().map(|cause| Error::IoUringUnavailable { source: duplicate(cause) })
    }

    /// The totals of its streams. An open stream reports every few hundred reads.
    pub fn stats(&self) -> Stats {
        let totals = lock(&self.shared.totals).clone();
        self.with_census(totals)
    }

    pub(super) fn with_census(&self, stats: Stats) -> Stats {
        let (workers, max_workers) = self.shared.workers.census();
        Stats { workers, max_workers, ..stats }
    }

    pub(super) fn add_stats(&self, stats: &Stats) {
        *lock(&self.shared.totals) += stats;
    }

    pub(super) fn activity(&self) -> &Activity {
        &self.shared.activity
    }

    pub(super) fn submit(&self, errand: Errand, useful_workers: usize) -> bool {
        self.shared.workers.try_submit(errand, useful_workers)
    }

    pub(super) fn verifiers(&self) -> Option<&Verifiers> {
        self.shared.verifiers.get_or_init(|| self.start_verifiers().ok()).as_ref()
    }

    fn start_verifiers(&self) -> io::Result<Verifiers> {
        match &self.shared.options.pool {
            Some(pool) => Ok(Verifiers::borrowed(pool.clone())),
            None => Verifiers::start((self.activity().cores() - 1).clamp(1, MAX_OWN_VERIFIERS)),
        }
    }

    pub(super) fn arena(&self, pages: usize, page_bytes: usize) -> io::Result<Arena> {
        let fits = |arena: &Arena| (arena.pages(), arena.page_bytes()) == (pages, page_bytes);
        take_spare(&self.shared.spare_arenas, fits)
            .map_or_else(|| Arena::new(pages, page_bytes), Ok)
    }

    pub(super) fn ring(&self, depth: usize) -> io::Result<Box<dyn Ring>> {
        let spare = take_spare(&self.shared.spare_rings, |ring| ring.capacity() >= depth);
        let ring = spare.map_or_else(|| self.shared.options.rings.open(depth), Ok);
        ring.inspect_err(|cause| self.note_ring_failure(cause))
    }

    pub(super) fn note_ring_failure(&self, cause: &io::Error) {
        lock(&self.shared.ring_failure).get_or_insert_with(|| duplicate(cause));
    }

    /// Keeps what a stream leaves for the next, up to two of each per core.
    pub(super) fn recycle(&self, arena: Option<Arena>, ring: Option<Box<dyn Ring>>) {
        let limit = 2 * self.activity().cores();
        if let Some(arena) = arena {
            keep_spare(&self.shared.spare_arenas, arena, limit);
        }
        if let Some(ring) = ring {
            keep_spare(&self.shared.spare_rings, ring, limit);
        }
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Engine").field("method", &self.method()))
            .field("placement", &self.placement())
            .finish_non_exhaustive()
    }
}
