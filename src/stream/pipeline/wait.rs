//! Takes jobs back in, and waits for them.

use std::mem::{replace, take};
use std::time::{Duration, Instant};

use super::{Patience, Pipeline, Want};
use crate::stream::choice::Placement;
use crate::stream::job::{Job, Step};
use crate::stream::policy::{Cache, FAST_DEVICE};
use crate::stream::ring::Wait;
use crate::stream::window::Place;

/// A thread on an idle core finishes cached work sooner than this one could sleep and wake.
const SPIN_TIME: Duration = Duration::from_micros(100);

/// How long a caller that takes any answer waits for the workers, before it makes a read that they
/// have not begun. At once would keep it from the answers that complete meanwhile.
const STALL_TIME: Duration = Duration::from_millis(10);

impl Pipeline {
    /// Takes in whatever other threads and the kernel have finished. True if a thread had any.
    pub(super) fn collect(&mut self) -> bool {
        if self.in_own_ring > 0 {
            self.exchange_with_own_ring(None, 0);
        }
        if self.handed_off == 0 {
            return false;
        }
        let mut jobs = take(&mut self.incoming);
        self.handoff.collect(&mut jobs);
        let any = !jobs.is_empty();
        for job in jobs.drain(..) {
            self.note_return(job.id);
            self.settle(job);
        }
        self.incoming = jobs;
        any
    }

    fn note_return(&mut self, id: usize) {
        self.handed_off -= 1;
        let place = replace(&mut self.window.reads[id].place, Place::Nowhere);
        self.in_flight -= usize::from(!matches!(place, Place::Pool));
    }

    /// `submitted` reads are new. If all complete within the call, they were cached.
    pub(super) fn exchange_with_own_ring(&mut self, wait: Option<Wait<'_>>, submitted: usize) {
        let Some(own) = &mut self.own_ring else { return };
        let mut jobs = take(&mut self.incoming);
        if let Err(cause) = own.ring.exchange(wait, &mut jobs) {
            self.engine.rings.note_break(cause);
            self.own_ring = None;
        }
        let were_cached = submitted > 0 && jobs.len() == self.in_own_ring;
        for mut job in jobs.drain(..) {
            (self.in_own_ring, self.in_flight) = (self.in_own_ring - 1, self.in_flight - 1);
            job.was_cold = Some(!were_cached || job.cache == Cache::Bypassed);
            self.settle(job);
        }
        self.incoming = jobs;
    }

    /// Does a job that nobody has begun, or waits for one to come back. False if it may do neither.
    pub(super) fn work_or_wait(&mut self, patience: Patience) -> bool {
        let wanted = match self.want {
            Want::Read(id) => Some(id),
            Want::Any | Want::Nothing => None,
        };
        if let Some(job) = self.take_advised(wanted).or_else(|| self.take_back(wanted)) {
            self.do_here(job);
            return true;
        }
        // A read that came back unfinished is to be started again.
        let is_unstarted = |id: &usize| wanted.map_or(self.in_flight == 0, |wanted| wanted == *id);
        if self.window.unstarted.front().is_some_and(is_unstarted) {
            return true;
        }

        let deadline = match patience {
            Patience::None => return false,
            Patience::Until(deadline) => Some(deadline),
            Patience::Forever => None,
        };
        let start = Instant::now();
        if deadline.is_some_and(|deadline| start >= deadline) {
            return false;
        }
        let in_own_ring = |id: usize| matches!(self.window.reads[id].place, Place::OwnRing);
        if wanted.map_or(self.in_own_ring > 0, in_own_ring) {
            // Another thread's job may be the first to complete, and cannot end this wait.
            let glance = (wanted.is_none() && self.handed_off > 0).then_some(SPIN_TIME);
            let timeout = deadline.map(|deadline| deadline - start).into_iter().chain(glance).min();
            self.exchange_with_own_ring(Some(Wait { timeout, doorbell: None }), 0);
        } else if wanted.is_none() && self.may_block && self.may_have_reads_to_take_back() {
            if !self.spin(start) && !self.handoff.wait(Some(start + STALL_TIME)) {
                self.recent.io_wait += start.elapsed();
                self.take_back_if(|_| true).into_iter().for_each(|job| self.do_here(job));
                return true;
            }
        } else if !self.spin(start) {
            self.handoff.wait(deadline);
        }
        let waited = start.elapsed();
        self.policy.saw_wait(waited);
        self.recent.io_wait += waited;
        true
    }

    fn may_have_reads_to_take_back(&self) -> bool {
        !self.policy.settings.strict && self.queued_tasks.is_some()
    }

    /// True if a job came back meanwhile.
    fn spin(&mut self, start: Instant) -> bool {
        let limit = match self.policy.idle_cores() {
            _ if self.may_block
                && self.has_used_ring_thread
                && self.policy.stays_awake_for_ring() =>
            {
                FAST_DEVICE
            }
            0 => return false,
            _ => SPIN_TIME,
        };
        while start.elapsed() < limit {
            if self.collect() {
                return true;
            }
            std::thread::yield_now();
        }
        false
    }

    /// The wanted job, if it is still on offer. Otherwise any that takes no waiting for the device.
    fn take_back(&mut self, wanted: Option<usize>) -> Option<Box<Job>> {
        if self.handed_off == 0 || self.policy.settings.strict {
            return None;
        }
        let may_block = self.may_block;
        let is_cached = may_block && !self.policy.is_cold();
        // Out of order, a read that only seems to be cached could hold up all the others.
        let is_quick = |job: &Job| match job.next {
            Step::Read if job.is_recheck() => false,
            Step::Read => is_cached && (wanted.is_some() || job.cache == Cache::Untried),
            Step::Verify | Step::Deliver => true,
        };
        self.take_back_if(|job| may_block && Some(job.id) == wanted)
            .or_else(|| self.take_back_if(is_quick))
    }

    fn take_back_if(&mut self, wanted: impl Fn(&Job) -> bool) -> Option<Box<Job>> {
        let job = self.handoff.take(|job| wanted(job))?;
        self.note_return(job.id);
        self.recent.taken_back += 1;
        Some(job)
    }

    fn do_here(&mut self, mut job: Box<Job>) {
        if job.next == Step::Read {
            self.read_here(job);
        } else {
            job.verify(Placement::Backend, Instant::now());
            self.arrive(job);
        }
    }

    /// Gives up the stream's own ring, whose completions could wake nobody.
    pub fn leave_own_ring(&mut self) {
        while self.in_own_ring > 0 {
            self.exchange_with_own_ring(Some(Wait::default()), 0);
        }
        self.own_ring.take().into_iter().for_each(|ring| self.engine.rings.recycle(ring));
    }

    /// Drops the jobs that are away, each once its thread has done with it. Nothing may follow but
    /// the pipeline's own drop.
    pub fn wait_for_other_threads(&mut self) {
        loop {
            self.handed_off -= self.handoff.clear();
            if self.handed_off == 0 {
                return;
            }
            self.handoff.wait(None);
        }
    }
}
