//! Runs one piece of work on several threads.

use std::num::NonZeroUsize;
use std::thread;

use super::sys;

/// A job holds a file, perhaps a ring, and now and then a second file.
const DESCRIPTORS_PER_JOB: usize = 4;
const MAX_JOBS: usize = 1024;

/// The jobs asked for, or one per core, as far as the limit on open files allows.
pub(crate) fn count(asked: Option<NonZeroUsize>) -> usize {
    let jobs = asked.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    jobs.min(sys::spare_descriptors() / DESCRIPTORS_PER_JOB).clamp(1, MAX_JOBS)
}

/// Calls `job` on this thread and on `count - 1` others, and waits for all of them.
///
/// Jobs pull their work from a shared source, so nothing queues up, and a thread that the system
/// refuses only costs time.
pub(crate) fn run(count: usize, job: impl Fn() + Sync) {
    thread::scope(|scope| {
        for _ in 1..count {
            if thread::Builder::new().name("pagesum-job".into()).spawn_scoped(scope, &job).is_err()
            {
                break;
            }
        }
        job();
    });
}
