//! Starts reads, in order, each on the route that the policy gives it.

use std::io;
use std::mem::replace;
use std::sync::Arc;
use std::time::Instant;

use super::{Pipeline, Want};
use crate::stream::choice::Method;
use crate::stream::error::with_context;
use crate::stream::job::{Job, Step};
use crate::stream::policy::{Cache, Read, Route, Way};
use crate::stream::tasks::ReadTask;
use crate::stream::window::{Place, Window};

/// What became of an attempt to start a read.
enum Start {
    /// It is on its way, or done.
    Begun,
    /// It was copied from the cache, which ended at this time.
    Copied(Instant),
    /// The backend is to read it, once the reads after it are on their way.
    Here(Box<Job>),
    /// It must wait, and so must those after it.
    NotYet(Box<Job>),
}

impl Pipeline {
    /// Starts as many as the look-ahead allows. Returns the time, if its last act was to take that.
    pub(super) fn start_reads(
        &mut self,
        refill: &mut dyn FnMut(&mut Window, usize),
    ) -> Option<Instant> {
        let mut look_ahead = self.policy.look_ahead();
        // Cached reads go out in batches: one wake-up or system call for several.
        if self.may_block
            && !self.policy.is_cold()
            && self.window.started() > look_ahead.window / 2
            && self.window.unstarted.front().is_none_or(|&id| !self.is_next(id))
        {
            return None;
        }
        if !self.may_block {
            self.withdraw_advice();
        }

        let (mut here, mut now, mut in_own_batch) = (None, None, 0);
        while let Some(&id) = self.window.unstarted.front() {
            let is_next = here.is_none() && self.is_next(id);
            let in_flight = self.in_flight + usize::from(here.is_some());
            // The read that all others wait for is never held back.
            if in_flight >= look_ahead.depth && self.want != Want::Read(id) {
                break;
            }
            self.window.unstarted.pop_front();
            let Place::Unread(job) = replace(&mut self.window.reads[id].place, Place::Nowhere)
            else {
                unreachable!("an unstarted job is here");
            };
            match self.start(job, is_next) {
                Start::Begun => now = None,
                Start::Copied(end) => now = Some(end),
                Start::Here(job) if is_next => here = Some(job),
                Start::Here(job) => now = Some(self.read_here(job)),
                Start::NotYet(mut job) => {
                    job.release_file();
                    self.window.start_again(job);
                    break;
                }
            }
            self.recent.max_depth = self.recent.max_depth.max(self.in_flight);

            // A device sits idle while a batch is put together, so cold ones are small beside the depth.
            in_own_batch += usize::from(matches!(self.window.reads[id].place, Place::OwnRing));
            if self.policy.is_cold() && in_own_batch >= look_ahead.depth.div_ceil(16) {
                self.submit_batches(std::mem::take(&mut in_own_batch));
            }
            if self.policy.look_ahead() != look_ahead {
                look_ahead = self.policy.look_ahead();
                // The caller's iterator may panic, so every job must be in its place meanwhile.
                here.take().into_iter().for_each(|job| self.window.start_again(job));
                self.submit_batches(std::mem::take(&mut in_own_batch));
                refill(&mut self.window, look_ahead.window);
            }
        }
        self.submit_batches(in_own_batch);
        here.map(|job| self.read_here(job)).or(now)
    }

    /// A caller that may not wait cannot make advised reads itself.
    fn withdraw_advice(&mut self) {
        while let Some(job) = self.take_advised(None) {
            self.window.start_again(job);
        }
    }

    /// This advised job, or the oldest.
    pub(super) fn take_advised(&mut self, id: Option<usize>) -> Option<Box<Job>> {
        let index = self.advised.iter().position(|&advised| id.is_none_or(|id| id == advised))?;
        let id = self.advised.remove(index)?;
        self.in_flight -= 1;
        match replace(&mut self.window.reads[id].place, Place::Nowhere) {
            Place::Advised(job) => Some(job),
            _ => unreachable!("an advised job is here"),
        }
    }

    fn start(&mut self, mut job: Box<Job>, is_next: bool) -> Start {
        let id = job.id;
        let mut read = Read {
            cache: job.cache,
            may_block: self.may_block,
            is_next,
            is_alone: self.in_flight == 0
                && (self.window.len() == 1 || self.policy.settings.depth == 1),
            is_sparse: self.window.reads[id].is_sparse,
            is_open: self.may_block || job.find_file(&self.engine.descriptors),
            has_ring: !job.is_past_ring,
        };
        let is_untried = job.cache == Cache::Untried && !job.is_recheck();
        if job.source.is_read_once() {
            if is_untried && job.next == Step::Read {
                job.once.choice = self.policy.way_choice(self.fastest_way);
                // This finds out what is cached.
                read.is_open =
                    read.is_open && (job.open_file(&self.engine.descriptors) || self.may_block);
            }
            // The kernel does not read ahead in such a file, so advice is as useful as for sparse reads.
            job.once.way.inspect(|&way| read.is_sparse = way == Way::Advice);
        } else if is_untried && self.policy.assumes_miss(read) {
            (job.cache, job.was_cold) = (Cache::Missed, Some(true));
        }
        while job.next == Step::Read {
            read.cache = job.cache;
            if job.is_recheck() {
                // It may sleep, so it goes where a direct read without a ring would go.
                (read.cache, read.has_ring) = (Cache::Bypassed, false);
            } else if matches!(read.cache, Cache::Missed | Cache::Bypassed) {
                self.policy.saw_miss();
            }
            let route = self.policy.route(read);
            self.window.reads[id].has_begun |= route != Route::Later;
            match route {
                Route::Later => return Start::NotYet(job),
                Route::Backend => return Start::Here(job),
                Route::IdleCore => return self.offer_to_workers(job, true, is_next),
                Route::Worker => return self.offer_to_workers(job, false, is_next),
                Route::Cache => {
                    let start = Instant::now();
                    job.read_cached(&self.engine.descriptors);
                    let end = Instant::now();
                    self.recent.copy_time += end - start;
                    if job.next != Step::Read {
                        self.last_copy_time = end - start;
                        self.recent.max_depth = self.recent.max_depth.max(1);
                        self.settle(job);
                        return Start::Copied(end);
                    }
                    if job.cache == Cache::Missed {
                        self.policy.saw_try_miss();
                    }
                }
                Route::Advise if job.advise(&self.engine.descriptors) => {
                    job.release_file();
                    self.window.reads[id].place = Place::Advised(job);
                    self.advised.push_back(id);
                    self.in_flight += 1;
                    return Start::Begun;
                }
                // Where advice is not taken, a sparse read is like any other.
                Route::Advise => read.is_sparse = false,
                Route::Ring => match self.prepare_for_ring(&mut job, read.is_open) {
                    Ok(true) => return self.put_in_ring(job, read.is_open),
                    Err(cause) if self.policy.settings.strict && self.names_io_uring() => {
                        job.fail(with_context("no io_uring", cause));
                    }
                    Ok(false) | Err(_) => read.has_ring = false,
                },
            }
        }
        self.settle(job);
        Start::Begun
    }

    fn names_io_uring(&self) -> bool {
        self.policy.settings.method == Method::IoUring
    }

    /// False if its file cannot be had just now. An error if there is no ring for it.
    fn prepare_for_ring(&mut self, job: &mut Job, is_open: bool) -> io::Result<bool> {
        let rings = &self.engine.rings;
        if !job.source.is_file() && !rings.read_any_source() {
            return Err(io::Error::new(io::ErrorKind::Unsupported, "a ring reads only files"));
        }
        if !(self.own_ring.is_some() && is_open) && self.outgoing.is_empty() {
            rings.thread()?;
        }
        // Otherwise the ring's thread opens it.
        Ok(!is_open || job.open_file(&self.engine.descriptors))
    }

    fn put_in_ring(&mut self, mut job: Box<Job>, is_open: bool) -> Start {
        let place = &mut self.window.reads[job.id].place;
        if let Some(own) = self.own_ring.as_mut().filter(|_| is_open) {
            own.ring.push(job);
            (*place, self.in_own_ring) = (Place::OwnRing, self.in_own_ring + 1);
        } else {
            (job.reply_to, job.was_cold) = (Arc::downgrade(&self.handoff), Some(true));
            job.has_idle_core = self.may_block && self.policy.stays_awake_for_ring();
            self.has_used_ring_thread = true;
            self.outgoing.push(job);
            (*place, self.handed_off) = (Place::RingThread, self.handed_off + 1);
        }
        self.in_flight += 1;
        Start::Begun
    }

    fn submit_batches(&mut self, in_own_batch: usize) {
        if in_own_batch == 0 && self.outgoing.is_empty() {
            return;
        }
        let start = Instant::now();
        if in_own_batch > 0 {
            self.exchange_with_own_ring(None, in_own_batch);
        }
        if !self.outgoing.is_empty() {
            match self.engine.rings.thread() {
                Ok(thread) => thread.submit(&mut self.outgoing),
                // It has just ended. They are started anew, as if it had given them back.
                Err(_) => self.handoff.give_back(self.outgoing.drain(..)),
            }
        }
        self.recent.copy_time += start.elapsed();
    }

    fn offer_to_workers(&mut self, mut job: Box<Job>, is_cached: bool, is_next: bool) -> Start {
        let (id, strict, idle_cores) =
            (job.id, self.policy.settings.strict, self.policy.idle_cores());
        job.verify_in_worker = self.policy.verifies_in_worker();
        job.release_file();
        self.handoff.offer(job);
        let cores = if idle_cores == 0 { self.engine.load.cores() } else { idle_cores };
        let queued_tasks = self.queued_tasks.get_or_insert_default();
        // A job that was taken back has left its task, and any task does for any job.
        let has_tasks_to_spare =
            Arc::strong_count(queued_tasks) > 2 * self.policy.settings.depth + 2;
        let task = ReadTask {
            handoff: Arc::downgrade(&self.handoff),
            descriptors: self.engine.descriptors.clone(),
            queued: queued_tasks.clone(),
            cores: is_cached.then_some(cores),
            has_idle_core: is_cached && idle_cores > 0,
        };
        // What the backend may not do itself, or could not wait for, must not overflow.
        let queued = match strict || !self.may_block || is_next && self.in_flight == 0 {
            _ if has_tasks_to_spare => Ok(true),
            true => self.engine.workers.submit(task).map(|()| true),
            false => Ok(self.engine.workers.try_submit(task)),
        };
        // A worker may have taken it all the same, in place of one that was taken back.
        if !matches!(queued, Ok(true))
            && let Some(mut job) = self.handoff.take(|job| job.id == id)
        {
            return match queued {
                Ok(_) => {
                    self.recent.overflows += 1;
                    Start::NotYet(job)
                }
                Err(_) if self.may_block && !strict => Start::Here(job),
                Err(cause) => {
                    job.fail(with_context("no I/O thread", cause));
                    self.settle(job);
                    Start::Begun
                }
            };
        }
        self.window.reads[id].place = Place::Workers;
        (self.handed_off, self.in_flight) = (self.handed_off + 1, self.in_flight + 1);
        Start::Begun
    }
}
