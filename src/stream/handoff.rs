//! Where a backend offers jobs to other threads, and where they give them back.
//!
//! A job is always owned by exactly one of the backend, the hand-off and a helping thread. The
//! backend may take back any job that is still on offer, so it need only wait for work that has
//! begun.

use std::collections::VecDeque;
use std::mem::take;
use std::sync::PoisonError;
use std::task::Waker;
use std::time::Instant;

use super::sync::{Condvar, Mutex, MutexGuard};

pub(super) struct Handoff<J> {
    state: Mutex<State<J>>,
    job_returned: Condvar,
}

struct State<J> {
    offered: VecDeque<J>,
    returned: Vec<J>,
    backend_waits: bool,
    /// Of a backend that waits elsewhere: in a runtime, or on a descriptor.
    waker: Option<Waker>,
}

impl<J> Handoff<J> {
    pub fn new() -> Self {
        let (offered, returned) = (VecDeque::new(), Vec::new());
        let state = State { offered, returned, backend_waits: false, waker: None };
        Self { state: Mutex::new(state), job_returned: Condvar::new() }
    }

    fn lock(&self) -> MutexGuard<'_, State<J>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn offer(&self, job: J) {
        self.lock().offered.push_back(job);
    }

    /// Takes the oldest job on offer that is wanted.
    pub fn take(&self, wanted: impl Fn(&J) -> bool) -> Option<J> {
        let mut state = self.lock();
        let index = state.offered.iter().position(wanted)?;
        state.offered.remove(index)
    }

    /// Works on the oldest job on offer that is wanted, if there is one, and gives it back. It
    /// does so even on a panic, as the backend would otherwise wait for ever.
    pub fn help(&self, wanted: impl Fn(&J) -> bool, work: impl FnOnce(&mut J)) {
        struct Borrowed<'a, J>(&'a Handoff<J>, Option<J>);

        impl<J> Drop for Borrowed<'_, J> {
            fn drop(&mut self) {
                self.0.give_back(self.1.take());
            }
        }

        if let Some(job) = self.take(wanted) {
            let mut borrowed = Borrowed(self, None);
            work(borrowed.1.insert(job));
        }
    }

    pub fn give_back(&self, jobs: impl IntoIterator<Item = J>) {
        let mut state = self.lock();
        state.returned.extend(jobs);
        let (backend_waits, waker) = (take(&mut state.backend_waits), state.waker.take());
        drop(state);
        if backend_waits {
            self.job_returned.notify_one();
        }
        waker.into_iter().for_each(Waker::wake);
    }

    /// Moves the jobs that were given back to `jobs`.
    pub fn collect(&self, jobs: &mut Vec<J>) {
        jobs.append(&mut self.lock().returned);
    }

    /// Waits until there is a job to collect, or until the deadline. False if there is none.
    pub fn wait(&self, deadline: Option<Instant>) -> bool {
        let mut state = self.lock();
        while state.returned.is_empty() {
            state.backend_waits = true;
            state = match deadline.map(|deadline| deadline.checked_duration_since(Instant::now())) {
                None => self.job_returned.wait(state).unwrap_or_else(PoisonError::into_inner),
                Some(None) => return false,
                Some(Some(left)) => {
                    let woken = self.job_returned.wait_timeout(state, left);
                    woken.unwrap_or_else(PoisonError::into_inner).0
                }
            };
        }
        true
    }

    /// Has the next job that comes back wake `waker`. False if there is one to collect already.
    pub fn wake_on_return(&self, waker: &Waker) -> bool {
        // A waker's own code runs outside the lock.
        let mut waker = Some(waker.clone());
        let mut state = self.lock();
        let must_wait = state.returned.is_empty();
        if must_wait {
            std::mem::swap(&mut state.waker, &mut waker);
        }
        drop(state);
        must_wait
    }

    /// Drops every job that no thread holds, and returns how many those were.
    pub fn clear(&self) -> usize {
        let mut state = self.lock();
        let (offered, returned) = (take(&mut state.offered), take(&mut state.returned));
        let _waker = state.waker.take();
        drop(state);
        offered.len() + returned.len()
    }
}
