//! What a worker or the pool does for a stream.
//!
//! A task only points to the stream's hand-off. The job that prompted it may have been taken back
//! by the time it runs, and the stream may be gone.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::choice::{Method, Placement};
use super::descriptors::Descriptors;
use super::job::{Job, JobHandoff, Step};
use super::panics::contain;
use super::workers::Task;

/// How long a worker on an idle core stays awake after a cached read. One that sleeps between such
/// short jobs is often woken on its backend's core, above all in a virtual machine, and then helps
/// nobody.
const STAY_AWAKE: Duration = Duration::from_micros(300);

pub(super) struct ReadTask {
    pub handoff: Weak<JobHandoff>,
    pub descriptors: Arc<Descriptors>,
    /// Its count is that of the stream's tasks that have not begun.
    pub queued: Arc<()>,
    /// See [`Task::cores`].
    pub cores: Option<usize>,
    pub has_idle_core: bool,
}

impl Task for ReadTask {
    fn cores(&self) -> Option<usize> {
        self.cores
    }

    fn is_abandoned(&self) -> bool {
        self.handoff.strong_count() == 0
    }

    fn run(self) -> Duration {
        drop(self.queued);
        help(&self.handoff, Step::Read, |job| {
            job.read(Method::Worker, &self.descriptors, true);
            if job.verify_in_worker && job.next == Step::Verify {
                job.verify(Placement::Worker, Instant::now());
            }
        });
        if self.has_idle_core { STAY_AWAKE } else { Duration::ZERO }
    }
}

pub(super) fn verify_in_pool(handoff: &Weak<JobHandoff>) {
    help(handoff, Step::Verify, |job| _ = job.verify(Placement::Pool, Instant::now()));
}

fn help(handoff: &Weak<JobHandoff>, step: Step, work: impl FnOnce(&mut Box<Job>)) {
    contain(|| handoff.upgrade().map(|handoff| handoff.help(|job| job.next == step, work)));
}
