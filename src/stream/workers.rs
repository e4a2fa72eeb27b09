//! The I/O threads and their queue.

use std::collections::VecDeque;
use std::io;
use std::sync::PoisonError;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::sync::{Arc, Condvar, Mutex, MutexGuard, thread};

/// After the system has refused a thread, how long work that can do without one starts no other.
const RETRY_START: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub min: usize,
    pub max: usize,
    pub queue_size: usize,
    pub idle_timeout: Duration,
}

pub(super) trait Task: Send + 'static {
    /// For work on cached data, which keeps a core busy: how many workers can usefully be at it.
    /// `None` for work that waits for the device.
    fn cores(&self) -> Option<usize>;

    /// Whether nobody wants it any more.
    fn is_abandoned(&self) -> bool;

    /// Returns how long to stay awake for the next task.
    fn run(self) -> Duration;
}

/// Dropping it drops what is still queued, and waits for the threads.
pub(super) struct Workers<T> {
    shared: Arc<Shared<T>>,
}

struct Shared<T> {
    state: Mutex<State<T>>,
    /// One per worker, so that a submitter chooses whom to wake.
    wake_ups: Vec<Condvar>,
    limits: Limits,
    /// Only a hint, for workers that stay awake. They look at the queue itself before they sleep.
    has_work: AtomicBool,
}

struct State<T> {
    queue: VecDeque<T>,
    workers: Vec<Worker>,
    most_alive: usize,
    refused_at: Option<Instant>,
    stopping: bool,
}

struct Worker {
    status: Status,
    thread: Option<thread::JoinHandle<()>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Absent,
    Idle,
    OnCore,
    OnDevice,
}

impl Status {
    fn at(task: &impl Task) -> Self {
        if task.cores().is_some() { Self::OnCore } else { Self::OnDevice }
    }
}

impl<T> State<T> {
    fn lowest(&self, status: Status) -> Option<usize> {
        self.workers.iter().position(|worker| worker.status == status)
    }

    fn count(&self, status: Status) -> usize {
        self.workers.iter().filter(|worker| worker.status == status).count()
    }

    fn alive(&self) -> usize {
        self.workers.len() - self.count(Status::Absent)
    }

    fn was_just_refused(&self) -> bool {
        self.refused_at.is_some_and(|at| at.elapsed() < RETRY_START)
    }
}

impl<T: Task> Workers<T> {
    pub fn new(limits: Limits) -> Self {
        let absent = |_| Worker { status: Status::Absent, thread: None };
        let workers = (0..limits.max).map(absent).collect();
        let queue = VecDeque::with_capacity(limits.queue_size);
        let state =
            Mutex::new(State { queue, workers, most_alive: 0, refused_at: None, stopping: false });
        let wake_ups = (0..limits.max).map(|_| Condvar::new()).collect();
        Self { shared: Arc::new(Shared { state, wake_ups, limits, has_work: false.into() }) }
    }

    pub fn start_minimum(&self) -> io::Result<()> {
        let mut state = self.shared.lock();
        let start = |index| self.start(&mut state, index, Status::OnDevice);
        (0..self.shared.limits.min).try_for_each(start)
    }

    /// Queues a task, unless the queue is full, another thread is at it, or there can be no worker.
    /// It never blocks.
    pub fn try_submit(&self, task: T) -> bool {
        self.shared.state.try_lock().is_ok_and(|state| {
            state.queue.len() < self.shared.limits.queue_size
                && !(state.was_just_refused() && state.alive() == 0)
                && self.enqueue(state, task).is_ok()
        })
    }

    /// Queues a task beyond the queue's size, for a backend that may not do the work itself. The
    /// streams' depths bound these.
    pub fn submit(&self, task: T) -> io::Result<()> {
        let mut state = self.shared.lock();
        if state.queue.len() == state.queue.capacity() {
            state.queue.retain(|task| !task.is_abandoned());
            let queued = state.queue.len();
            state.queue.reserve(queued);
        }
        self.enqueue(state, task)
    }

    /// Wakes the lowest idle worker or starts another, if one more is of use. Keeping to the lowest
    /// keeps their caches warm, and lets the others time out.
    fn enqueue(&self, mut state: MutexGuard<'_, State<T>>, task: T) -> io::Result<()> {
        let status = Status::at(&task);
        let enough = task.cores().is_some_and(|cores| state.count(Status::OnCore) >= cores.max(1));
        let idle = state.lowest(Status::Idle).filter(|_| !enough);
        if let Some(index) = idle {
            state.workers[index].status = status;
        } else if let Some(index) = state.lowest(Status::Absent).filter(|_| !enough)
            && !(state.was_just_refused() && state.alive() > 0)
            && let Err(error) = self.start(&mut state, index, status)
            && state.alive() == 0
        {
            return Err(error);
        }
        state.queue.push_back(task);
        self.shared.has_work.store(true, Relaxed);
        drop(state);
        idle.into_iter().for_each(|index| self.shared.wake_ups[index].notify_one());
        Ok(())
    }

    /// How many there are, and the most there have been.
    pub fn alive(&self) -> (usize, usize) {
        let state = self.shared.lock();
        (state.alive(), state.most_alive)
    }

    /// Lets the threads end in their own time, once this is dropped.
    pub fn detach(&self) {
        self.shared.lock().workers.iter_mut().for_each(|worker| worker.thread = None);
    }

    /// How many keep a core busy.
    pub fn on_cores(&self) -> usize {
        self.shared.lock().count(Status::OnCore)
    }

    fn start(&self, state: &mut State<T>, index: usize, status: Status) -> io::Result<()> {
        // The last thread in this place has left the lock for good, so this is brief.
        if let Some(retired) = state.workers[index].thread.take() {
            let _ = retired.join();
        }
        let shared = self.shared.clone();
        let builder = thread::Builder::new().name(format!("pagesum-io-{index}"));
        let spawned = builder.spawn(move || shared.work(index));
        let thread = spawned.inspect_err(|_| state.refused_at = Some(Instant::now()))?;
        state.workers[index] = Worker { status, thread: Some(thread) };
        state.most_alive = state.most_alive.max(state.alive());
        Ok(())
    }
}

impl<T> Shared<T> {
    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T: Task> Shared<T> {
    fn work(&self, index: usize) {
        let mut state = self.lock();
        while !state.stopping {
            if let Some(task) = state.queue.pop_front() {
                state.workers[index].status = Status::at(&task);
                self.has_work.store(!state.queue.is_empty(), Relaxed);
                drop(state);
                let (awake, start) = (task.run(), Instant::now());
                while !self.has_work.load(Relaxed) && start.elapsed() < awake {
                    thread::yield_now();
                }
                state = self.lock();
                continue;
            }
            state.workers[index].status = Status::Idle;
            if index < self.limits.min {
                state = self.wake_ups[index].wait(state).unwrap_or_else(PoisonError::into_inner);
                continue;
            }
            let waited = self.wake_ups[index].wait_timeout(state, self.limits.idle_timeout);
            let (woken, wait) = waited.unwrap_or_else(PoisonError::into_inner);
            state = woken;
            // A submitter may have chosen this worker just as its time ran out.
            if wait.timed_out() && state.workers[index].status == Status::Idle {
                state.workers[index].status = Status::Absent;
                return;
            }
        }
    }
}

impl<T> Drop for Workers<T> {
    fn drop(&mut self) {
        let mut state = self.shared.lock();
        state.stopping = true;
        let threads: Vec<_> = state.workers.iter_mut().map(|worker| worker.thread.take()).collect();
        drop(state);
        for (wake_up, thread) in self.shared.wake_ups.iter().zip(threads) {
            wake_up.notify_one();
            thread.into_iter().for_each(join);
        }
    }
}

/// Waits for a thread of the engine, unless this is that thread: it may have dropped the last hold
/// on the engine, with a caller's frame, source or waker.
pub(super) fn join(thread: thread::JoinHandle<()>) {
    if thread.thread().id() != thread::current().id() {
        let _ = thread.join();
    }
}
