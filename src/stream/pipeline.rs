//! Moves a stream's reads through the methods and placements, until the first in line is ready.

use std::io;
use std::mem::{replace, take};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::engine::{Engine, Errand, JobTray};
use super::job::{Job, Recipe, Step};
use super::pacer::{Observation, Pacer, Plan};
use super::ring::{Completion, Ring};
use super::window::{Place, Window};
use super::{BadPage, Error, Method, Placement, Source, Stats, StreamOptions, sys};
use crate::checksum::Checksummer;

/// Another thread finishes cached work sooner than this one could sleep and wake.
const SPIN_TIME: Duration = Duration::from_micros(100);
/// Reads between reports to the engine, whose totals are behind a lock.
const REPORT_READS: u64 = 256;

pub(super) struct Pipeline {
    pub window: Window,
    pub plan: Plan,
    /// What the engine has not been told yet.
    pub recent: Stats,
    reported: Stats,
    engine: Engine,
    pacer: Pacer,
    signed_tick: Option<u32>,
    direct: bool,
    max_depth: usize,
    /// Reads that are advised, with the workers, or in the ring.
    in_flight: usize,
    in_ring: usize,
    in_tray: usize,
    /// The block after the last read that began.
    next_adjacent: Option<u64>,
    /// The block after the last read that was reached.
    reached_end: Option<u64>,
    tray: Arc<JobTray>,
    ring: Option<Box<dyn Ring>>,
    ring_failed: bool,
    #[allow(clippy::vec_box, reason = "jobs travel boxed")]
    returned: Vec<Box<Job>>,
    completions: Vec<Completion>,
}

impl Pipeline {
    pub fn new(engine: &Engine, source: &Source, options: &StreamOptions) -> Result<Self, Error> {
        let page_size = source.page_size();
        options.validate(page_size)?;
        let checksummer = Checksummer::new(page_size).with_kernel(options.kernel);
        let recipe = Recipe {
            checksummer: checksummer.with_check(options.check.unwrap_or_default()),
            verify: options.check.is_some(),
            zero_bad_pages: options.bad_page == BadPage::Zero,
        };
        let arena = engine.arena(options.memory_bytes / page_size.bytes(), page_size.bytes());
        let arena = arena.map_err(|source| Error::Resources { source })?;
        let ring =
            (engine.method() == Method::IoUring).then(|| engine.ring(options.depth)).transpose();
        let ring = ring.map_err(|source| Error::IoUringUnavailable { source })?;
        let pacer =
            Pacer::new(engine.method(), engine.placement(), options.depth, source.is_direct());

        sys::slept_since_last_asked();
        engine.activity().stream_opened();
        let mut pipeline = Self {
            window: Window::new(source.clone(), recipe, arena, options.combine_bytes),
            plan: pacer.plan(),
            recent: Stats::default(),
            reported: Stats::default(),
            engine: engine.clone(),
            pacer,
            signed_tick: None,
            direct: source.is_direct(),
            max_depth: options.depth,
            in_flight: 0,
            in_ring: 0,
            in_tray: 0,
            next_adjacent: None,
            reached_end: None,
            tray: Arc::new(JobTray::new()),
            ring,
            ring_failed: false,
            returned: Vec::new(),
            completions: Vec::new(),
        };
        pipeline.replan();
        Ok(pipeline)
    }

    pub fn stats(&self) -> Stats {
        let mut stats = self.reported.clone();
        stats += &self.recent;
        self.engine.with_census(stats)
    }

    /// Brings the read that is first in line to where it can be delivered.
    pub fn reach(&mut self, front: usize) {
        if self.window.reads[front].reached {
            return;
        }
        let wait_before = self.recent.io_wait;
        let mut job = loop {
            self.collect(front);
            self.start_reads(front);
            match self.take(front) {
                Some(job) => break job,
                None => self.wait_for(front),
            }
        };
        if job.next == Step::Read {
            self.read_here(&mut job);
        }
        if job.next == Step::Verify {
            job.verify(Placement::Backend);
        }

        let (first_block, pages) = (u64::from(self.window.reads[front].first_block), job.pages());
        let last_end = self.reached_end.replace(first_block + pages as u64);
        job.was_cold |= self.direct;
        let seen = Observation {
            pages,
            cold: job.was_cold,
            sparse: last_end.is_some_and(|end| end != first_block),
            wait: self.recent.io_wait - wait_before,
        };
        job.count_in(&mut self.recent);
        if self.recent.reads >= REPORT_READS {
            self.report();
        }
        let now = Instant::now();
        let idle_cores = self.engine.activity().idle_cores(now, &mut self.signed_tick);
        self.pacer.observe(now, seen, idle_cores);
        self.replan();

        let read = &mut self.window.reads[front];
        (read.place, read.reached) = (Place::Here(job), true);
    }

    fn replan(&mut self) {
        self.plan = self.pacer.plan();
        if self.plan.method == Method::IoUring && self.ring.is_none() {
            if !self.ring_failed {
                self.ring = self.engine.ring(self.max_depth).ok();
                self.ring_failed = self.ring.is_none();
            }
            if self.ring_failed {
                self.plan = self.pacer.without_ring(self.plan);
            }
        }
    }

    /// Starts reads in order, as far as the plan allows.
    fn start_reads(&mut self, front: usize) {
        let mut limit = self.plan.depth;
        let front_is_unstarted = self.window.unstarted.front() == Some(&front);
        if front_is_unstarted && (self.plan.method != Method::IoUring || self.in_flight >= limit) {
            // Nobody can make it sooner than this thread, which is about to.
            self.window.unstarted.pop_front();
            limit -= 1;
        } else if !self.plan.cold
            && !front_is_unstarted
            && self.window.started() > self.plan.window / 2
        {
            // Cached reads go out in batches: one wake-up or system call for several.
            return;
        }
        if self.plan.method == Method::Sync
            && !self.plan.cold
            && self.plan.placement != Placement::Pool
        {
            return;
        }

        // A device sits idle while a batch is put together, so cold ones are small beside the depth.
        let batch = if self.plan.cold { self.plan.depth.div_ceil(16) } else { usize::MAX };
        let mut unsubmitted = 0;
        while self.in_flight < limit
            && let Some(id) = self.window.unstarted.pop_front()
        {
            if !self.start(id, front) {
                self.window.unstarted.push_front(id);
                break;
            }
            self.recent.max_depth = self.recent.max_depth.max(self.in_flight);
            unsubmitted += usize::from(matches!(self.window.reads[id].place, Place::Ring));
            if unsubmitted == batch {
                self.submit_to_ring(front, take(&mut unsubmitted));
            }
        }
        if unsubmitted > 0 {
            self.submit_to_ring(front, unsubmitted);
        }
    }

    fn submit_to_ring(&mut self, front: usize, reads: usize) {
        let start = Instant::now();
        self.exchange_with_ring(false, front, reads);
        self.recent.copy_time += start.elapsed();
    }

    /// False if the workers' queue overflows.
    fn start(&mut self, id: usize, front: usize) -> bool {
        let read = &mut self.window.reads[id];
        let first_block = u64::from(read.first_block);
        let sparse =
            self.next_adjacent.replace(first_block + read.pages as u64) != Some(first_block);
        let Place::Here(mut job) = replace(&mut read.place, Place::Nowhere) else {
            unreachable!("an unstarted job is here");
        };
        let Some(location) = &job.location else {
            read.place = Place::Here(job);
            return true;
        };

        match (self.plan.method, &mut self.ring) {
            (Method::IoUring, Some(ring)) => {
                ring.push(job);
                read.place = Place::Ring;
                self.in_ring += 1;
            }
            (Method::Worker, _) => {
                job.verify_in_worker = self.plan.placement == Placement::Worker;
                job.expected_cached = !self.plan.cold;
                self.tray.offer(job);
                if !self.engine.submit(Errand::new(&self.tray), self.plan.workers)
                    && let Some(job) = self.tray.take(|job| job.id == id)
                {
                    read.place = Place::Here(job);
                    self.recent.overflows += 1;
                    return false;
                }
                read.place = Place::Workers;
                self.in_tray += 1;
            }
            // The kernel reads ahead of adjacent reads by itself, and advice would disturb that.
            _ if self.plan.cold && sparse && !self.direct => {
                location.device.advise(location.offset, job.buffer.len());
                read.place = Place::Advised(job);
            }
            _ => {
                if self.plan.placement == Placement::Pool {
                    self.read_here(&mut job);
                }
                self.settle(job, front);
                return true;
            }
        }
        self.in_flight += 1;
        true
    }

    /// Finds a place for a job that has come home: the pool if it may verify it, else here.
    fn settle(&mut self, job: Box<Job>, front: usize) {
        let id = job.id;
        let for_pool =
            job.next == Step::Verify && self.plan.placement == Placement::Pool && id != front;
        self.window.reads[id].place = match for_pool.then(|| self.engine.verifiers()).flatten() {
            Some(verifiers)
                if verifiers.has_room() && Errand::has_room(&self.tray, self.plan.window) =>
            {
                self.tray.offer(job);
                let errand = Errand::new(&self.tray);
                verifiers.spawn(move || errand.verify());
                self.in_tray += 1;
                Place::Pool
            }
            _ => Place::Here(job),
        };
    }

    /// Takes in whatever other threads and the kernel have finished. True if there was any.
    fn collect(&mut self, front: usize) -> bool {
        if self.in_ring > 0 {
            self.exchange_with_ring(false, front, 0);
        }
        if self.in_tray == 0 {
            return false;
        }
        let mut returned = take(&mut self.returned);
        self.tray.collect(&mut returned);
        let any = !returned.is_empty();
        for job in returned.drain(..) {
            self.left_tray(job.id);
            self.settle(job, front);
        }
        self.returned = returned;
        any
    }

    fn left_tray(&mut self, id: usize) {
        self.in_tray -= 1;
        if let Place::Workers = replace(&mut self.window.reads[id].place, Place::Nowhere) {
            self.in_flight -= 1;
        }
    }

    /// `submitted` reads are new. If all complete within the call, they were cached.
    fn exchange_with_ring(&mut self, wait: bool, front: usize, submitted: usize) {
        let mut completions = take(&mut self.completions);
        let result = match &mut self.ring {
            Some(ring) => ring.exchange(wait, &mut completions),
            None => Err(io::ErrorKind::BrokenPipe.into()),
        };
        let cached = submitted > 0 && completions.len() == self.in_ring;
        for (mut job, result) in completions.drain(..) {
            (self.in_ring, self.in_flight) = (self.in_ring - 1, self.in_flight - 1);
            job.was_cold = !cached;
            job.complete_from_ring(result);
            self.settle(job, front);
        }
        self.completions = completions;

        if let Err(cause) = result {
            self.engine.note_ring_failure(&cause);
            (self.ring, self.ring_failed) = (None, true);
            self.replan();
            self.window.replace_jobs_in_ring();
            self.in_flight -= take(&mut self.in_ring);
        }
    }

    /// The job, unless the kernel or another thread is at work on it.
    fn take(&mut self, id: usize) -> Option<Box<Job>> {
        match replace(&mut self.window.reads[id].place, Place::Nowhere) {
            Place::Here(job) => Some(job),
            Place::Advised(job) => {
                self.in_flight -= 1;
                Some(job)
            }
            place => {
                let in_ring = matches!(place, Place::Ring);
                self.window.reads[id].place = place;
                if in_ring { None } else { self.take_back(|job| job.id == id) }
            }
        }
    }

    fn take_back(&mut self, wanted: impl Fn(&Job) -> bool) -> Option<Box<Job>> {
        let job = self.tray.take(|job| wanted(job))?;
        self.left_tray(job.id);
        self.recent.taken_back += 1;
        Some(job)
    }

    fn read_here(&mut self, job: &mut Job) {
        self.recent.max_depth = self.recent.max_depth.max(1);
        let took = job.read(Method::Sync);
        let waited = job.was_cold || self.direct;
        *if waited { &mut self.recent.io_wait } else { &mut self.recent.copy_time } += took;
    }

    /// Waits until some job comes home, or does one.
    fn wait_for(&mut self, front: usize) {
        if !self.plan.cold
            && let Some(mut job) = self.take_back(|_| true)
        {
            if job.next == Step::Read {
                self.read_here(&mut job);
            }
            if job.next == Step::Verify {
                job.verify(Placement::Backend);
            }
            self.settle(job, front);
            return;
        }
        let start = Instant::now();
        if let Place::Ring = self.window.reads[front].place {
            self.exchange_with_ring(true, front, 0);
        } else {
            while !self.collect(front) {
                if self.plan.cold || start.elapsed() > SPIN_TIME {
                    self.tray.wait();
                } else {
                    std::thread::yield_now();
                }
            }
        }
        self.recent.io_wait += start.elapsed();
    }

    fn report(&mut self) {
        let recent = take(&mut self.recent);
        self.engine.add_stats(&recent);
        self.reported += &recent;
    }
}

impl Drop for Pipeline {
    /// A job that a worker holds keeps its own buffer, so only the ring is waited for.
    fn drop(&mut self) {
        self.report();
        self.engine.activity().stream_closed();
        self.tray.clear();
        self.window.reads.clear();
        let ring = self.ring.take().filter(|_| self.in_ring == 0);
        self.engine.recycle(self.window.arena.recycle(), ring);
    }
}
