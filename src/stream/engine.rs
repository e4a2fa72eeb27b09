//! What the backends share: threads, descriptors, spare buffers, and the totals.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, io};

use super::buffer::Arena;
use super::choice::{Method, Placement};
use super::descriptors::Descriptors;
use super::error::Error;
use super::load::Load;
use super::options::EngineOptions;
use super::pool::Pool;
use super::rings::Rings;
use super::stats::Stats;
use super::sys;
use super::tasks::ReadTask;
use super::trials::Trials;
use super::workers::{Limits, Workers};

/// A checksum is some ten times faster than the copy before it, so few threads keep up with many.
const MAX_OWN_POOL_THREADS: usize = 8;

/// The threads, descriptors and buffers behind any number of streams, on any number of threads.
///
/// Clones are cheap and share everything. When the last clone and the last stream are gone, so are
/// the engine's threads and descriptors: that drop waits for the reads that they have begun, unless
/// a future was dropped in mid-read, when they end by themselves.
/// Neither it, its streams nor their lent pages survive a `fork`: the child must not use or drop them.
///
/// Needs the feature `stream`.
#[derive(Clone)]
pub struct Engine {
    pub(super) shared: Arc<Shared>,
}

pub(super) struct Shared {
    pub options: EngineOptions,
    pub load: Load,
    pub workers: Workers<ReadTask>,
    pub rings: Rings,
    pub descriptors: Arc<Descriptors>,
    /// There under [`Placement::Pool`].
    pub pool: Option<Pool>,
    /// Whether an async caller has left reads behind, which no drop on a runtime may wait for.
    pub has_async_leftovers: AtomicBool,
    trials: Mutex<Trials>,
    spare_arenas: Mutex<Vec<Arena>>,
    totals: Mutex<Stats>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Engine {
    /// Counts one more core as busy while `work` runs, so that no read is handed to it.
    #[cfg(feature = "cluster")]
    pub(crate) fn reserving_core(&self, work: impl FnOnce()) {
        self.shared.load.reserved_cores.fetch_add(1, Relaxed);
        work();
        self.shared.load.reserved_cores.fetch_sub(1, Relaxed);
    }

    /// Starts an engine.
    ///
    /// # Errors
    ///
    /// If the options do not go together, or a method or placement that they name cannot be had.
    pub fn new(options: &EngineOptions) -> Result<Self, Error> {
        options.validate()?;
        let no_thread = |source| Error::Resources { source };
        let all_cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let cores = options.cores.unwrap_or_else(all_cores);
        let budget = options.descriptors.unwrap_or((sys::descriptor_limit() / 4).clamp(8, 1024));
        let descriptors = Arc::new(Descriptors::new(budget));
        let pool = (options.placement == Placement::Pool).then(|| match &options.pool {
            Some(pool) => Ok(Pool::borrowed(pool.clone())),
            // Strictly placed, all backends' pages go there, and not only those for an idle core.
            None if options.strict => Pool::start(cores.min(MAX_OWN_POOL_THREADS)),
            None => Pool::start((cores - 1).clamp(1, MAX_OWN_POOL_THREADS)),
        });
        let shared = Shared {
            options: options.clone(),
            load: Load::new(cores, options.machine),
            workers: Workers::new(Limits {
                min: options.min_workers,
                max: options.max_workers,
                queue_size: options.queue_size,
                idle_timeout: options.worker_idle_timeout,
            }),
            rings: Rings::new(options.rings.clone(), descriptors.clone(), cores),
            descriptors,
            pool: pool.transpose().map_err(no_thread)?,
            has_async_leftovers: false.into(),
            trials: Mutex::default(),
            spare_arenas: Mutex::default(),
            totals: Mutex::default(),
        };
        match options.method {
            Method::Worker => shared.workers.start_minimum().map_err(no_thread)?,
            Method::IoUring => {
                shared.rings.check().map_err(|source| Error::IoUringUnavailable { source })?;
            }
            Method::Auto | Method::Sync => {}
        }
        Ok(Self { shared: Arc::new(shared) })
    }

    /// The method that it was given. [`Stats`] shows what `Auto` made of it.
    pub fn method(&self) -> Method {
        self.shared.options.method
    }

    /// The placement that it was given. [`Stats`] shows what `Auto` made of it.
    pub fn placement(&self) -> Placement {
        self.shared.options.placement
    }

    /// Why reads that would go through io_uring take another way at present, if any do or would.
    pub fn fallback_reason(&self) -> Option<Error> {
        let cause = match self.method() {
            Method::Auto | Method::IoUring => self.shared.rings.check().err(),
            Method::Sync | Method::Worker => None,
        };
        cause.map(|source| Error::IoUringUnavailable { source })
    }

    /// The totals of its streams. An open stream reports every few hundred reads.
    pub fn stats(&self) -> Stats {
        let totals = lock(&self.shared.totals).clone();
        self.shared.with_workers(totals)
    }
}

impl Shared {
    pub fn trials(&self) -> MutexGuard<'_, Trials> {
        lock(&self.trials)
    }

    pub fn with_workers(&self, stats: Stats) -> Stats {
        let (workers, max_workers) = self.workers.alive();
        Stats { workers, max_workers, ..stats }
    }

    pub fn add_stats(&self, stats: &Stats) {
        *lock(&self.totals) += stats;
    }

    pub fn arena(&self, bytes: usize) -> io::Result<Arena> {
        let mut spares = lock(&self.spare_arenas);
        let spare = spares.iter().rposition(|arena| arena.bytes() == bytes);
        let spare = spare.map(|index| spares.remove(index));
        drop(spares);
        spare.map_or_else(|| Arena::new(bytes), Ok)
    }

    /// Keeps a stream's memory for a later one, up to two for each core.
    pub fn recycle(&self, arena: Arena) {
        let mut spares = lock(&self.spare_arenas);
        spares.push(arena);
        let oldest = (spares.len() > 2 * self.load.cores()).then(|| spares.remove(0));
        // Unmapping takes a while, so it happens outside the lock.
        drop(spares);
        drop(oldest);
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if self.has_async_leftovers.load(Relaxed) {
            self.workers.detach();
            self.rings.detach();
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
