//! Moves a stream's reads through the methods and placements, until one can be delivered.
//!
//! Every way in is a loop round [`Pipeline::advance`]. That collects the jobs that have come back,
//! lets the caller fill the window, starts reads where the [policy](super::policy) says, and waits.
//! Nothing happens between calls, except to the jobs that are away.

mod start;
mod wait;

use std::collections::VecDeque;
use std::mem::{replace, take};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::choice::{Method, Order, Placement};
use super::engine::{Engine, Shared};
use super::error::Error;
use super::job::{Checks, Job, JobHandoff, Step};
use super::options::StreamOptions;
use super::policy::{Cache, Policy, Settings, Way};
use super::rings::OwnRing;
use super::stats::Stats;
use super::tasks;
use super::window::{Place, Window};

/// Reads between reports to the engine, whose totals are behind a lock.
const REPORT_READS: u64 = 256;

/// How a pipeline is used.
#[derive(Clone, Copy)]
pub(super) struct Usage {
    /// `None` if requests are pulled from an iterator.
    pub pushed: Option<Order>,
    /// Whether pages go to the stream's own memory, and not to the caller's frames.
    pub lends: bool,
    pub is_async: bool,
}

/// The read that the next answer is to come from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Want {
    Read(usize),
    Any,
    /// Reads are only to be started.
    Nothing,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Patience {
    None,
    Until(Instant),
    Forever,
}

#[allow(clippy::vec_box, reason = "jobs travel boxed")]
pub(super) struct Pipeline {
    pub window: Window,
    /// What the engine has not been told yet.
    pub recent: Stats,
    reported: Stats,
    policy: Policy,
    /// What the engine's trials said when this stream last read uncached data once.
    fastest_way: Way,
    /// Of the call in progress.
    want: Want,
    may_block: bool,
    /// When to tell the engine again that this stream is busy.
    busy_report_due: Option<Instant>,
    /// Of the last read that was timed, which stand for those of lookups that are not.
    last_copy_time: Duration,
    last_verify_time: Duration,
    /// Reads that are advised, with the workers, or in a ring.
    in_flight: usize,
    in_own_ring: usize,
    /// Jobs that will come back through the hand-off.
    handed_off: usize,
    /// Oldest first.
    advised: VecDeque<usize>,
    /// Kept only where answers come as they complete.
    arrived: VecDeque<usize>,
    handoff: Arc<JobHandoff>,
    /// See `ReadTask::queued`. Made at first need.
    queued_tasks: Option<Arc<()>>,
    has_used_ring_thread: bool,
    is_async: bool,
    own_ring: Option<OwnRing>,
    /// Scratch space for jobs on their way out and in.
    outgoing: Vec<Box<Job>>,
    incoming: Vec<Box<Job>>,
    // Last, so that its threads end after all else is let go.
    pub engine: Arc<Shared>,
}

impl Pipeline {
    pub fn new(engine: &Engine, options: &StreamOptions, usage: Usage) -> Result<Self, Error> {
        options.validate()?;
        let engine = engine.shared.clone();
        let settings = Settings {
            method: engine.options.method,
            placement: engine.options.placement,
            strict: engine.options.strict,
            depth: options.depth,
            pushed: usage.pushed.is_some(),
            in_order: usage.pushed != Some(Order::Completed),
        };
        let arena = usage.lends.then(|| engine.arena(options.memory_bytes)).transpose();
        let arena = arena.map_err(|source| Error::Resources { source })?;
        let own_ring = match settings.method == Method::IoUring && !usage.is_async {
            true => engine.rings.own(options.depth),
            false => Ok(None),
        };
        let own_ring = own_ring.map_err(|source| Error::IoUringUnavailable { source })?;
        let StreamOptions { check, kernel, bad_page, recheck_time, combine_bytes, .. } = *options;

        let fastest_way = engine.trials().way();
        engine.load.stream_opened();
        Ok(Self {
            window: Window::new(
                Checks { check, kernel, bad_page, recheck_time },
                arena,
                combine_bytes,
            ),
            recent: Stats::default(),
            reported: Stats::default(),
            policy: Policy::new(settings),
            fastest_way,
            want: Want::Nothing,
            may_block: false,
            busy_report_due: None,
            last_copy_time: Duration::ZERO,
            last_verify_time: Duration::ZERO,
            in_flight: 0,
            in_own_ring: 0,
            handed_off: 0,
            advised: VecDeque::new(),
            arrived: VecDeque::new(),
            handoff: Arc::new(JobHandoff::new()),
            queued_tasks: None,
            has_used_ring_thread: false,
            is_async: usage.is_async,
            own_ring,
            outgoing: Vec::new(),
            incoming: Vec::new(),
            engine,
        })
    }

    pub fn stats(&self) -> Stats {
        let mut stats = self.reported.clone();
        stats += &self.recent;
        self.engine.with_workers(stats)
    }

    /// The most reads that the window may hold now.
    #[inline]
    pub fn window_limit(&self) -> usize {
        self.policy.look_ahead().window
    }

    /// Whether even a call that should not wait reads in place, as nobody else may.
    pub fn always_blocks(&self) -> bool {
        self.policy.settings.strict && self.policy.settings.method == Method::Sync
    }

    /// Works until the wanted read has been reached, and returns it, or until patience runs out.
    /// The caller has filled the window. `refill` does so again, up to a limit of reads, when the
    /// look-ahead grows.
    pub fn advance(
        &mut self,
        want: Want,
        patience: Patience,
        refill: &mut dyn FnMut(&mut Window, usize),
    ) -> Option<usize> {
        if patience == Patience::Forever
            && self.window.len() == 1
            && let Some(id) = self.look_up()
        {
            return Some(id);
        }
        (self.want, self.may_block) = (want, patience == Patience::Forever || self.always_blocks());
        loop {
            self.collect();
            let read_until = self.start_reads(refill);
            if let Some(job) = self.take_wanted() {
                match self.reach(job, read_until) {
                    Some(id) => return Some(id),
                    None => continue,
                }
            }
            if want == Want::Nothing || !self.work_or_wait(patience) {
                return None;
            }
        }
    }

    /// Reads and verifies a lone request with the least work, if the policy takes it for cached.
    /// Trying the cache and reading the clock would each add a tenth to so short a read.
    #[inline]
    fn look_up(&mut self) -> Option<usize> {
        let id = *self.window.unstarted.front()?;
        let place = &mut self.window.reads[id].place;
        let is_routine = |job: &Job| {
            job.next == Step::Read
                && job.cache == Cache::Untried
                && !job.is_recheck()
                && !job.source.is_read_once()
        };
        if !matches!(place, Place::Unread(job) if is_routine(job)) || !self.policy.trusts_cache() {
            return None;
        }
        let Place::Unread(mut job) = replace(place, Place::Nowhere) else { return None };
        self.window.unstarted.pop_front();
        job.cache = Cache::Unknown;
        job.read(Method::Sync, &self.engine.descriptors, false);
        self.recent.copy_time += self.last_copy_time;
        if job.next == Step::Verify {
            job.verify_untimed();
            job.verified = Some((Placement::Backend, self.last_verify_time));
            if job.next == Step::Read {
                self.window.reads[id].has_begun = true;
                self.window.start_again(job);
                return None;
            }
        }
        Some(self.hand_out(job))
    }

    /// Has the next job that comes back wake `waker`. False if one is back already.
    pub fn wake_on_return(&self, waker: &Waker) -> bool {
        self.handoff.wake_on_return(waker)
    }

    /// Whether the next answer is to come from this read.
    fn is_next(&self, id: usize) -> bool {
        match self.want {
            Want::Read(wanted) => id == wanted,
            Want::Any => self.arrived.is_empty() && self.advised.is_empty(),
            Want::Nothing => false,
        }
    }

    /// The wanted job, if it is read and, unless that is the backend's to do, verified.
    fn take_wanted(&mut self) -> Option<Box<Job>> {
        let id = match self.want {
            Want::Read(id) => id,
            Want::Any => self.arrived.pop_front()?,
            Want::Nothing => return None,
        };
        match replace(&mut self.window.reads[id].place, Place::Nowhere) {
            Place::Arrived(job) => Some(job),
            place => {
                self.window.reads[id].place = place;
                None
            }
        }
    }

    /// `now` is the time, if that was just taken: a cached lookup is short enough to notice.
    /// Returns `None` if a page has failed verification, and is to be read again first.
    fn reach(&mut self, mut job: Box<Job>, now: Option<Instant>) -> Option<usize> {
        let mut now = now.unwrap_or_else(Instant::now);
        if job.next == Step::Verify {
            let start = now;
            now = job.verify(Placement::Backend, start);
            self.last_verify_time = now - start;
            if job.next == Step::Read {
                self.window.start_again(job);
                return None;
            }
        }
        if job.once.way.is_some() {
            let mut trials = self.engine.trials();
            match job.once.is_whole_file {
                true => trials.saw_small_file(now),
                false => trials.saw_read(job.once.choice.favoured, job.transfer.len(), now),
            }
            self.fastest_way = trials.way();
        }
        let kept_ring_awake = job.has_idle_core;
        let id = self.hand_out(job);
        if self.may_block {
            self.observe_load(now, kept_ring_awake);
        }
        Some(id)
    }

    #[inline]
    fn hand_out(&mut self, job: Box<Job>) -> usize {
        job.count_in(&mut self.recent);
        if self.recent.reads >= REPORT_READS {
            self.report();
        }
        self.policy.saw_read(job.was_cold, job.transfer.len());
        let id = job.id;
        self.window.reads[id].place = Place::Reached(job);
        id
    }

    fn observe_load(&mut self, now: Instant, kept_ring_awake: bool) {
        let Shared { load, workers, pool, .. } = &*self.engine;
        if self.busy_report_due.is_none_or(|due| now >= due) {
            self.busy_report_due = Some(load.stream_is_busy(now));
        }
        if self.window.len() > 1 && self.policy.needs_idle_cores(now) {
            // A thread of the pool, or of a ring, is awake for as long as it gets work.
            let in_pool = pool.is_some() && self.policy.idle_cores() > 0;
            let awake = usize::from(in_pool || kept_ring_awake);
            self.policy.saw_idle_cores(now, load.idle_cores(|| workers.on_cores() + awake));
        }
    }

    /// Finds the next place for a job that is with the backend: to be started again, the pool, or here.
    fn settle(&mut self, mut job: Box<Job>) {
        let id = job.id;
        job.release_file();
        if job.next == Step::Read {
            return self.window.start_again(job);
        }
        if job.next == Step::Verify
            && self.policy.verifies_in_pool(self.is_next(id))
            && let Some(pool) = &self.engine.pool
        {
            // rayon's queue has no bound, so a pool that never gets to our tasks is not sent more.
            let has_room =
                || pool.has_room() && Arc::weak_count(&self.handoff) < 2 * self.window.len() + 16;
            if self.policy.settings.strict && pool.runs_this_thread() {
                // It could be the pool's only thread, and then must not wait for the pool.
                job.verify(Placement::Pool, Instant::now());
            } else if self.policy.settings.strict || has_room() {
                self.handoff.offer(job);
                let handoff = Arc::downgrade(&self.handoff);
                pool.spawn(move || tasks::verify_in_pool(&handoff));
                self.handed_off += 1;
                self.window.reads[id].place = Place::Pool;
                return;
            }
        }
        self.arrive(job);
    }

    fn arrive(&mut self, job: Box<Job>) {
        if job.next == Step::Read {
            return self.window.start_again(job);
        }
        let id = job.id;
        self.window.reads[id].place = Place::Arrived(job);
        if !self.policy.settings.in_order {
            self.arrived.push_back(id);
        }
    }

    /// Reads with `pread`, waiting if it must. Returns the time at which it ended.
    fn read_here(&mut self, mut job: Box<Job>) -> Instant {
        let start = Instant::now();
        self.recent.max_depth = self.recent.max_depth.max(1);
        // With nothing to look ahead to, it is not worth two system calls to see whether it waits.
        job.read(Method::Sync, &self.engine.descriptors, self.window.len() > 1);
        let end = Instant::now();
        let waited = job.was_cold != Some(false) || job.is_recheck();
        *if waited { &mut self.recent.io_wait } else { &mut self.recent.copy_time } += end - start;
        self.settle(job);
        end
    }

    fn report(&mut self) {
        let recent = take(&mut self.recent);
        self.engine.add_stats(&recent);
        self.reported += &recent;
    }
}

impl Drop for Pipeline {
    /// A job that another thread holds keeps its own memory, so only the stream's own ring is
    /// waited for.
    fn drop(&mut self) {
        self.report();
        self.engine.load.stream_closed();
        if self.handoff.clear() < self.handed_off && self.is_async {
            self.engine.has_async_leftovers.store(true, Relaxed);
        }
        self.window.reads.clear();
        self.window.rest();
        if let Some(ring) = self.own_ring.take().filter(|_| self.in_own_ring == 0) {
            self.engine.rings.recycle(ring);
        }
        if let Some(arena) = self.window.arena.as_mut().and_then(|arena| arena.recycle()) {
            self.engine.recycle(arena);
        }
    }
}
