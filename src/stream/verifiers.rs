//! The rayon pool of [`Placement::Pool`](super::Placement::Pool).

use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use rayon::{ThreadPool, ThreadPoolBuilder};

/// Tasks that may wait for the pool. Those of a closed stream stay queued, so a limit for each
/// stream is not enough.
pub(super) const MAX_QUEUED: usize = 8192;

pub(super) struct Verifiers {
    /// Each task holds a clone.
    ticket: Arc<()>,
    // Dropped before the threads, which tells the threads of our own pool to end.
    pool: Arc<ThreadPool>,
    _threads: Joined,
}

/// rayon does not wait for its threads.
struct Joined(Vec<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        for thread in self.0.drain(..) {
            let _ = thread.join();
        }
    }
}

impl Verifiers {
    pub fn borrowed(pool: Arc<ThreadPool>) -> Self {
        Self { ticket: Arc::default(), pool, _threads: Joined(Vec::new()) }
    }

    pub fn start(count: usize) -> io::Result<Self> {
        let mut threads = Joined(Vec::new());
        let builder = ThreadPoolBuilder::new().num_threads(count).spawn_handler(|worker| {
            let name = format!("pagesum-pool-{}", worker.index());
            threads.0.push(thread::Builder::new().name(name).spawn(|| worker.run())?);
            Ok(())
        });
        let pool = Arc::new(builder.build().map_err(io::Error::other)?);
        Ok(Self { ticket: Arc::default(), pool, _threads: threads })
    }

    pub fn has_room(&self) -> bool {
        Arc::strong_count(&self.ticket) <= MAX_QUEUED
    }

    pub fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        let ticket = self.ticket.clone();
        self.pool.spawn_fifo(move || {
            drop(ticket);
            task();
        });
    }
}
