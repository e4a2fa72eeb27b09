//! How far a stream looks ahead, and what `auto` means at this moment.

use std::time::{Duration, Instant};

use super::advice::Advice;
use super::trial::Trial;
use super::{Method, Placement};

/// Reads ahead while cached work is handed over: enough to wake a thread once for several, and few
/// enough to stay in cache.
const OFFLOAD_READS: usize = 8;
/// Pages are delivered in order, so one late read holds up the window. A window of several times
/// the depth keeps the device busy meanwhile.
const WINDOW_PER_DEPTH: usize = 4;
/// Cached reads in a row after which data counts as cached again. They double each time that was
/// wrong, since good look-ahead makes cold reads look cached too.
const MIN_PATIENCE: usize = 32;
const MAX_PATIENCE: usize = 4096;
/// A thread also sleeps for locks and page faults, so it takes two slow reads this close together.
const CONFIRM_READS: usize = 16;

/// A read that has reached the consumer.
#[derive(Clone, Copy)]
pub(super) struct Observation {
    pub pages: usize,
    /// Whether it seemed to go to the device.
    pub cold: bool,
    /// Whether it left a gap after the read before.
    pub sparse: bool,
    /// How long the consumer waited for it.
    pub wait: Duration,
}

/// How the next reads are to be made. Neither choice is `Auto`.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub method: Method,
    pub placement: Placement,
    pub cold: bool,
    /// The most reads that hold a buffer.
    pub window: usize,
    /// The most reads in flight.
    pub depth: usize,
    /// The most workers that it helps to wake.
    pub workers: usize,
}

pub(super) struct Pacer {
    method: Method,
    placement: Placement,
    max_depth: usize,
    direct: bool,
    cold: bool,
    depth: usize,
    cached_streak: usize,
    patience: usize,
    idle_cores: usize,
    trial: Trial,
    /// Cached reads since the data last counted as cold.
    cached_spell: usize,
    sparse: bool,
    advice: Advice,
}

impl Pacer {
    pub fn new(method: Method, placement: Placement, max_depth: usize, direct: bool) -> Self {
        Self {
            method,
            placement,
            max_depth,
            direct,
            cold: direct,
            depth: 1,
            cached_streak: usize::MAX,
            cached_spell: 0,
            sparse: false,
            advice: Advice::new(),
            patience: MIN_PATIENCE / 2,
            idle_cores: 0,
            trial: Trial::new(),
        }
    }

    pub fn observe(&mut self, now: Instant, read: Observation, idle_cores: usize) {
        (self.idle_cores, self.sparse) = (idle_cores, read.sparse);
        if read.sparse && (read.cold || self.cold) {
            self.advice.record(self.depth, read.wait);
        }
        if read.cold {
            if !self.cold && self.cached_streak < CONFIRM_READS {
                let relapsed = self.cached_spell < self.patience;
                self.patience =
                    if relapsed { MAX_PATIENCE.min(2 * self.patience) } else { MIN_PATIENCE };
                (self.cold, self.cached_spell) = (true, 0);
            }
            self.cached_streak = 0;
            if self.cold && !read.wait.is_zero() {
                self.depth = self.max_depth.min(2 * self.depth);
            }
        } else {
            self.cached_streak = self.cached_streak.saturating_add(1);
            if self.cached_streak >= self.patience + self.depth {
                (self.cold, self.depth) = (false, 1);
            }
            self.cached_spell = self.cached_spell.saturating_add(usize::from(!self.cold));
        }
        if self.cold || idle_cores == 0 {
            self.trial.pause();
        } else {
            self.trial.record(now, read.pages);
        }
    }

    pub fn plan(&self) -> Plan {
        let asked_to_offload = self.method == Method::Worker
            || matches!(self.placement, Placement::Worker | Placement::Pool);
        let free_to_offload = self.method == Method::Auto || self.placement == Placement::Auto;
        let offload = !self.cold
            && self.idle_cores > 0
            && (asked_to_offload || free_to_offload && self.trial.offloading());

        let advise = self.sparse && !self.direct && self.advice.helps(self.max_depth);
        let method = match (self.method, self.placement) {
            (Method::Auto, Placement::Worker) if self.cold => Method::Worker,
            (Method::Auto, _) if self.cold && advise => Method::Sync,
            (Method::Auto, _) if self.cold => Method::IoUring,
            (Method::Auto | Method::Worker, _) if offload => Method::Worker,
            (Method::Auto | Method::Worker, _) if !self.cold => Method::Sync,
            (method, _) => method,
        };
        let placement = match self.placement {
            _ if !self.cold && !offload => Placement::Backend,
            Placement::Auto if method == Method::Worker => Placement::Worker,
            Placement::Auto if offload => Placement::Pool,
            Placement::Auto => Placement::Backend,
            placement => placement,
        };
        let (window, depth, workers) = if self.cold {
            (WINDOW_PER_DEPTH * self.depth, self.depth, usize::MAX)
        } else if offload {
            (OFFLOAD_READS, OFFLOAD_READS.min(self.max_depth), self.idle_cores)
        } else {
            (1, OFFLOAD_READS.min(self.max_depth), 0)
        };
        Plan { method, placement, cold: self.cold, window, depth, workers }
    }

    /// Goes on without io_uring: `Auto` turns to the workers, and the named method to `pread`.
    pub fn without_ring(&self, plan: Plan) -> Plan {
        match (self.method, self.placement) {
            (Method::Auto, Placement::Auto) => {
                Plan { method: Method::Worker, placement: Placement::Worker, ..plan }
            }
            (Method::Auto, _) => Plan { method: Method::Worker, ..plan },
            _ => Plan { method: Method::Sync, ..plan },
        }
    }
}
