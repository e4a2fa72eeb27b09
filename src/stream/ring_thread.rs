//! A ring on a thread of the engine's, which any stream may send reads to.
//!
//! A completion interrupts the thread that submitted the read as a signal would, and so does
//! closing a ring. That must not be a thread of the caller's, whose timed system calls would fail
//! with EINTR. This thread also wakes callers that poll or await, which a ring by itself cannot.

use std::collections::VecDeque;
use std::io;
use std::mem::take;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use super::descriptors::{Descriptors, Purpose};
use super::doorbell::Doorbell;
use super::job::Job;
use super::panics::contain;
use super::policy::FAST_DEVICE;
use super::ring::{Ring, RingFactory, Wait};
use super::workers::join;

/// The reads in flight, tried in turn. Before Linux 5.12, a ring counts as locked memory.
const CAPACITIES: [usize; 2] = [1024, 128];

/// Dropping it waits for the thread, and so for the reads in flight.
#[derive(Default)]
pub(super) struct RingThread {
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    inbox: VecDeque<Box<Job>>,
    /// There while the thread takes reads.
    running: Option<(Arc<Doorbell>, JoinHandle<()>)>,
    is_asleep: bool,
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

impl RingThread {
    pub fn is_running(&self) -> bool {
        lock(&self.state).running.is_some()
    }

    /// Starts the thread, unless it runs. It calls `on_break` if its ring breaks, and ends.
    pub fn start(
        &self,
        factory: &Arc<dyn RingFactory>,
        descriptors: &Arc<Descriptors>,
        on_break: impl FnOnce(io::Error) + Send + 'static,
    ) -> io::Result<()> {
        let mut state = lock(&self.state);
        if state.running.is_some() {
            return Ok(());
        }
        let reservation = descriptors.reserve(Purpose::Essential)?;
        let doorbell = Arc::new(Doorbell::new(descriptors)?);
        let (report, outcome) = mpsc::sync_channel(1);
        let (factory, shared) = (factory.clone(), self.state.clone());
        let (descriptors, bell) = (descriptors.clone(), doorbell.clone());
        let thread = thread::Builder::new().name("pagesum-ring".into()).spawn(move || {
            let _reservation = reservation;
            match factory.open(CAPACITIES[0]).or_else(|_| factory.open(CAPACITIES[1])) {
                Ok(ring) => {
                    let _ = report.send(Ok(()));
                    serve(ring, &shared, &bell, &descriptors, on_break);
                }
                Err(error) => drop(report.send(Err(error))),
            }
        })?;
        match outcome.recv().map_err(io::Error::other).and_then(|opened| opened) {
            Ok(()) => state.running = Some((doorbell, thread)),
            Err(error) => {
                join(thread);
                return Err(error);
            }
        }
        Ok(())
    }

    /// Each job goes back to its `reply_to`: at once and unread, if the thread has just ended.
    #[allow(clippy::vec_box, reason = "jobs travel boxed")]
    pub fn submit(&self, jobs: &mut Vec<Box<Job>>) {
        let mut state = lock(&self.state);
        let Some(doorbell) = state.running.as_ref().map(|(doorbell, _)| doorbell.clone()) else {
            drop(state);
            return give_back(jobs);
        };
        // Streams that are closed faster than the device reads must not fill the memory.
        let mut abandoned = VecDeque::new();
        if state.inbox.len() == state.inbox.capacity() && state.inbox.len() >= CAPACITIES[0] {
            (abandoned, state.inbox) = state.inbox.drain(..).partition(|job| is_abandoned(job));
            let queued = state.inbox.len();
            state.inbox.reserve(queued);
        }
        state.inbox.extend(jobs.drain(..));
        let was_asleep = take(&mut state.is_asleep);
        drop(state);
        if was_asleep {
            doorbell.ring();
        }
        contain(|| drop(abandoned));
    }

    /// Tells the thread to end, once its reads have.
    pub fn stop(&self) -> Option<JoinHandle<()>> {
        let (doorbell, thread) = lock(&self.state).running.take()?;
        doorbell.ring();
        Some(thread)
    }
}

impl Drop for RingThread {
    fn drop(&mut self) {
        self.stop().into_iter().for_each(join);
    }
}

fn is_abandoned(job: &Job) -> bool {
    job.reply_to.strong_count() == 0
}

/// Jobs of one stream that lie together go back in one step.
#[allow(clippy::vec_box, reason = "jobs travel boxed")]
fn give_back(jobs: &mut Vec<Box<Job>>) {
    jobs.iter_mut().for_each(|job| job.is_past_ring = true);
    let mut jobs = jobs.drain(..).peekable();
    while let Some(reply_to) = jobs.peek().map(|job| job.reply_to.clone()) {
        let same: Vec<_> =
            std::iter::from_fn(|| jobs.next_if(|job| Weak::ptr_eq(&job.reply_to, &reply_to)))
                .collect();
        contain(|| reply_to.upgrade().map(|handoff| handoff.give_back(same)));
    }
}

fn serve(
    mut ring: Box<dyn Ring>,
    state: &Mutex<State>,
    doorbell: &Doorbell,
    descriptors: &Arc<Descriptors>,
    on_break: impl FnOnce(io::Error),
) {
    let (mut batch, mut done, mut in_ring) = (Vec::new(), Vec::new(), 0);
    let mut awake_until = None;
    loop {
        let mut shared = lock(state);
        if shared.running.is_none() {
            return;
        }
        let count = shared.inbox.len().min(ring.capacity() - in_ring);
        // The device sits idle while a batch is put together, so it is small beside those in flight.
        let count = count.min(2 + in_ring / 8);
        let sleeps = count == 0 && awake_until.is_none_or(|until| Instant::now() >= until);
        batch.extend(shared.inbox.drain(..count));
        shared.is_asleep = sleeps;
        drop(shared);
        if count == 0 && !sleeps {
            thread::yield_now();
        }

        for mut job in batch.drain(..) {
            if !is_abandoned(&job) && job.open_file(descriptors) {
                ring.push(job)
            } else {
                done.push(job)
            }
            in_ring += 1;
        }
        let wait = sleeps.then_some(Wait { timeout: None, doorbell: Some(doorbell) });
        let result = ring.exchange(wait, &mut done);
        in_ring -= done.len();
        // The answer brings the next request.
        if done.iter().any(|job| job.has_idle_core) {
            awake_until = Some(Instant::now() + FAST_DEVICE);
        }
        if let Err(cause) = result {
            on_break(cause);
            let mut shared = lock(state);
            shared.running = None;
            done.extend(shared.inbox.drain(..));
            drop(shared);
            return give_back(&mut done);
        }
        give_back(&mut done);
    }
}
