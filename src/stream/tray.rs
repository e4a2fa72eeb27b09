//! Where a backend offers jobs to other threads, and where they give them back.
//!
//! A job is always owned by exactly one of the backend, the tray and a helping thread. The backend
//! may take back any job that is still on offer, so it waits only for work that has begun.

use std::collections::VecDeque;
use std::sync::PoisonError;

use super::sync::{Condvar, Mutex, MutexGuard};

pub(super) struct Tray<J> {
    state: Mutex<State<J>>,
    job_returned: Condvar,
}

struct State<J> {
    offered: VecDeque<J>,
    returned: Vec<J>,
    backend_waits: bool,
}

impl<J> Tray<J> {
    pub fn new() -> Self {
        let state = State { offered: VecDeque::new(), returned: Vec::new(), backend_waits: false };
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
        struct Loan<'a, J>(&'a Tray<J>, Option<J>);

        impl<J> Drop for Loan<'_, J> {
            fn drop(&mut self) {
                let mut state = self.0.lock();
                state.returned.extend(self.1.take());
                let wake = std::mem::take(&mut state.backend_waits);
                drop(state);
                if wake {
                    self.0.job_returned.notify_one();
                }
            }
        }

        if let Some(job) = self.take(wanted) {
            let mut loan = Loan(self, None);
            work(loan.1.insert(job));
        }
    }

    /// Moves the jobs that were given back to `jobs`.
    pub fn collect(&self, jobs: &mut Vec<J>) {
        jobs.append(&mut self.lock().returned);
    }

    /// Waits until there is a job to collect. Some thread must hold one.
    pub fn wait(&self) {
        let mut state = self.lock();
        while state.returned.is_empty() {
            state.backend_waits = true;
            state = self.job_returned.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
    }

    /// Drops every job that no thread holds.
    pub fn clear(&self) {
        let mut state = self.lock();
        state.offered.clear();
        state.returned.clear();
    }
}
