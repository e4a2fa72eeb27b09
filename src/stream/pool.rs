//! The rayon pool of [`Placement::Pool`](super::Placement::Pool).

use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::workers::join;

/// Tasks that may wait for the pool. Those of a closed stream stay queued, so a limit for each
/// stream is not enough.
pub(super) const MAX_QUEUED: usize = 8192;

pub(super) struct Pool {
    /// Each waiting task holds a clone, so its count is theirs.
    queued: Arc<()>,
    // Dropped before the threads, which tells the threads of our own pool to end.
    pool: Arc<ThreadPool>,
    _threads: Joined,
}

/// rayon does not wait for its threads.
struct Joined(Vec<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        // The pool ends only after its tasks, so a task that drops it cannot wait for that.
        if self.0.iter().all(|thread| thread.thread().id() != thread::current().id()) {
            self.0.drain(..).for_each(join);
        }
    }
}

impl Pool {
    pub fn borrowed(pool: Arc<ThreadPool>) -> Self {
        Self { queued: Arc::default(), pool, _threads: Joined(Vec::new()) }
    }

    pub fn start(count: usize) -> io::Result<Self> {
        let mut threads = Joined(Vec::new());
        let builder = ThreadPoolBuilder::new().num_threads(count).spawn_handler(|worker| {
            let name = format!("pagesum-pool-{}", worker.index());
            threads.0.push(thread::Builder::new().name(name).spawn(|| worker.run())?);
            Ok(())
        });
        let pool = Arc::new(builder.build().map_err(io::Error::other)?);
        Ok(Self { queued: Arc::default(), pool, _threads: threads })
    }

    pub fn has_room(&self) -> bool {
        Arc::strong_count(&self.queued) <= MAX_QUEUED
    }

    pub fn runs_this_thread(&self) -> bool {
        self.pool.current_thread_index().is_some()
    }

    pub fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        let queued = self.queued.clone();
        self.pool.spawn_fifo(move || {
            drop(queued);
            task();
        });
    }
}
