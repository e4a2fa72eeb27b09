//! The I/O threads, and their bounded queue, on which a submitter never blocks.

use std::collections::VecDeque;
use std::io;
use std::sync::PoisonError;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::sync::{Arc, Condvar, Mutex, MutexGuard, thread};

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub min: usize,
    pub max: usize,
    pub queue_size: usize,
    pub idle_timeout: Duration,
}

/// Serves an item, and says how long to stay awake for the next.
type Serve<T> = fn(T) -> Duration;

/// Dropping it drops what is still queued, and waits for the threads.
pub(super) struct Workers<T> {
    shared: Arc<Shared<T>>,
}

struct Shared<T> {
    state: Mutex<State<T>>,
    /// One per worker, so that a submitter chooses whom to wake.
    alarms: Vec<Condvar>,
    limits: Limits,
    serve: Serve<T>,
    /// Only a hint, for workers that linger. They look at the queue itself before they sleep.
    has_work: AtomicBool,
}

struct State<T> {
    queue: VecDeque<T>,
    seats: Vec<Seat>,
    most_alive: usize,
    stopping: bool,
}

struct Seat {
    status: Status,
    thread: Option<thread::JoinHandle<()>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Vacant,
    Idle,
    Awake,
}

impl<T> State<T> {
    fn lowest(&self, status: Status) -> Option<usize> {
        self.seats.iter().position(|seat| seat.status == status)
    }

    fn count(&self, status: Status) -> usize {
        self.seats.iter().filter(|seat| seat.status == status).count()
    }

    fn alive(&self) -> usize {
        self.seats.len() - self.count(Status::Vacant)
    }
}

impl<T: Send + 'static> Workers<T> {
    pub fn new(limits: Limits, serve: Serve<T>) -> Self {
        let seats =
            (0..limits.max).map(|_| Seat { status: Status::Vacant, thread: None }).collect();
        let queue = VecDeque::with_capacity(limits.queue_size);
        let state = Mutex::new(State { queue, seats, most_alive: 0, stopping: false });
        let alarms = (0..limits.max).map(|_| Condvar::new()).collect();
        Self { shared: Arc::new(Shared { state, alarms, limits, serve, has_work: false.into() }) }
    }

    pub fn start_minimum(&self) -> io::Result<()> {
        let mut state = self.shared.lock();
        (0..self.shared.limits.min).try_for_each(|seat| self.start(&mut state, seat))
    }

    /// Queues an item, unless the queue is full or another thread is at it. If fewer than `useful`
    /// workers are awake, it wakes the lowest idle one or starts another. Keeping to the lowest
    /// keeps their caches warm, and lets the others time out.
    pub fn try_submit(&self, item: T, useful: usize) -> bool {
        let Ok(mut state) = self.shared.state.try_lock() else { return false };
        if state.queue.len() == self.shared.limits.queue_size {
            return false;
        }
        state.queue.push_back(item);
        self.shared.has_work.store(true, Relaxed);
        if state.count(Status::Awake) >= useful {
            return true;
        }
        if let Some(seat) = state.lowest(Status::Idle) {
            state.seats[seat].status = Status::Awake;
            drop(state);
            self.shared.alarms[seat].notify_one();
        } else if let Some(seat) = state.lowest(Status::Vacant) {
            // Without a new thread the work is only slower: backends take it back.
            let _ = self.start(&mut state, seat);
        }
        true
    }

    /// How many there are, and the most there have been.
    pub fn census(&self) -> (usize, usize) {
        let state = self.shared.lock();
        (state.alive(), state.most_alive)
    }

    fn start(&self, state: &mut State<T>, seat: usize) -> io::Result<()> {
        // The seat's last thread has left the lock for good, so this is brief.
        if let Some(retired) = state.seats[seat].thread.take() {
            let _ = retired.join();
        }
        let shared = self.shared.clone();
        let builder = thread::Builder::new().name(format!("pagesum-io-{seat}"));
        let thread = builder.spawn(move || shared.work(seat))?;
        state.seats[seat] = Seat { status: Status::Awake, thread: Some(thread) };
        state.most_alive = state.most_alive.max(state.alive());
        Ok(())
    }
}

impl<T> Shared<T> {
    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self, seat: usize) {
        let mut state = self.lock();
        while !state.stopping {
            if let Some(item) = state.queue.pop_front() {
                state.seats[seat].status = Status::Awake;
                self.has_work.store(!state.queue.is_empty(), Relaxed);
                drop(state);
                let (linger, start) = ((self.serve)(item), Instant::now());
                while !self.has_work.load(Relaxed) && start.elapsed() < linger {
                    thread::yield_now();
                }
                state = self.lock();
                continue;
            }
            state.seats[seat].status = Status::Idle;
            if seat < self.limits.min {
                state = self.alarms[seat].wait(state).unwrap_or_else(PoisonError::into_inner);
                continue;
            }
            let waited = self.alarms[seat].wait_timeout(state, self.limits.idle_timeout);
            let (woken, wait) = waited.unwrap_or_else(PoisonError::into_inner);
            state = woken;
            // A submitter may have chosen this worker just as its time ran out.
            if wait.timed_out() && state.seats[seat].status == Status::Idle {
                state.seats[seat].status = Status::Vacant;
                return;
            }
        }
    }
}

impl<T> Drop for Workers<T> {
    fn drop(&mut self) {
        let mut state = self.shared.lock();
        state.stopping = true;
        let threads: Vec<_> = state.seats.iter_mut().map(|seat| seat.thread.take()).collect();
        drop(state);
        for (alarm, thread) in self.shared.alarms.iter().zip(threads) {
            if let Some(thread) = thread {
                alarm.notify_one();
                let _ = thread.join();
            }
        }
    }
}
