//! Finds out which way of reading uncached data once is the fastest on this machine.
//!
//! Each way is timed for a short trial, and the best is then kept for a much longer time. All streams
//! of an engine share one record, since they usually share a device. Like the [policy](super::policy)
//! that it serves, it reads no clock and makes no system call.

use std::time::{Duration, Instant};

use super::policy::Way;

/// The reads that end first after a change of way overlapped those of the old way, and are not timed.
const SETTLING_READS: u32 = 4;
/// A trial lasts at least this many reads, and at least this long.
const TRIAL_READS: u32 = 24;
const TRIAL_TIME: Duration = Duration::from_millis(20);
/// Work that is over before this time is not worth an experiment.
const FIRST_TRIAL_TIME: Duration = Duration::from_millis(120);
/// A trial is given up when this many small files have interrupted it.
const MAX_INTERRUPTIONS: u32 = 64;
/// The best way is kept for this many times the length of the trials. The factor grows with each
/// round, as the record becomes more certain.
const KEPT_FACTORS: [u32; 3] = [8, 32, 64];
/// If the speed of a way changes by this factor, the record is uncertain again.
const CHANGE: f64 = 1.4;
/// Direct reads cost the least processor time and no memory, so another way must be faster by this
/// factor.
const MARGIN: f64 = 1.15;

#[derive(Clone, Copy, Debug)]
enum Phase {
    /// The index of the way in [`Way::ALL`].
    Trying(usize),
    Keeping {
        way: Way,
        until: Instant,
    },
}

#[derive(Debug)]
pub(super) struct Trials {
    phase: Phase,
    /// In bytes per second. Each round counts as much as all before it.
    rates: [Option<f64>; Way::ALL.len()],
    rounds: usize,
    round_time: Duration,
    /// Of the present trial: its reads, and the start and the bytes of those that are timed.
    reads: u32,
    interruptions: u32,
    timed: Option<(Instant, u64)>,
}

impl Default for Trials {
    fn default() -> Self {
        let (rates, rounds, round_time, reads, interruptions, timed) = Default::default();
        Self { phase: Phase::Trying(0), rates, rounds, round_time, reads, interruptions, timed }
    }
}

impl Trials {
    /// The way for the next read.
    pub fn way(&self) -> Way {
        match self.phase {
            Phase::Trying(index) => Way::ALL[index],
            Phase::Keeping { way, .. } => way,
        }
    }

    /// A read that was started while `favoured` was [the way](Self::way) has reached its caller. If it
    /// had to be made in another way, that is what the favoured way amounts to on this file system.
    pub fn saw_read(&mut self, favoured: Way, bytes: usize, now: Instant) {
        let index = match self.phase {
            Phase::Trying(index) if Way::ALL[index] == favoured => index,
            Phase::Keeping { until, .. } if now >= until => return self.phase = Phase::Trying(0),
            _ => return,
        };
        self.reads += 1;
        if self.reads < SETTLING_READS {
            return;
        }
        let Some((start, total)) = &mut self.timed else { return self.timed = Some((now, 0)) };
        *total += bytes as u64;
        let time = now.saturating_duration_since(*start);
        let least_time = if self.rates[0].is_none() { FIRST_TRIAL_TIME } else { TRIAL_TIME };
        if self.reads >= SETTLING_READS + TRIAL_READS && time >= least_time {
            let rate = *total as f64 / time.as_secs_f64();
            if self.rates[index].is_some_and(|old| old.max(rate) > CHANGE * old.min(rate)) {
                self.rounds = 0;
            }
            self.rates[index] =
                Some(self.rates[index].map_or(rate, |earlier| earlier.midpoint(rate)));
            self.end_trial(index, time, now);
        }
    }

    /// An uncached file has been read in one piece. Its time is mostly that of finding and opening it,
    /// which would count against the way on trial, so the trial starts again.
    pub fn saw_small_file(&mut self, now: Instant) {
        let Phase::Trying(index) = self.phase else { return };
        (self.reads, self.timed) = (0, None);
        // The first way is the one to keep while nothing is known.
        self.interruptions += u32::from(index > 0);
        if self.interruptions == MAX_INTERRUPTIONS {
            self.end_trial(index, TRIAL_TIME, now);
        }
    }

    fn end_trial(&mut self, index: usize, time: Duration, now: Instant) {
        // A pause of the caller in mid-trial must not put off the next round for hours.
        self.round_time += time.min(Duration::from_secs(1));
        (self.reads, self.interruptions, self.timed) = (0, 0, None);
        if index + 1 < Way::ALL.len() {
            return self.phase = Phase::Trying(index + 1);
        }
        let score = |(way, rate): &(Way, Option<f64>)| {
            rate.unwrap_or(0.0) * if *way == Way::Direct { MARGIN } else { 1.0 }
        };
        let best =
            Way::ALL.into_iter().zip(self.rates).max_by(|a, b| score(a).total_cmp(&score(b)));
        let factor = KEPT_FACTORS[self.rounds.min(KEPT_FACTORS.len() - 1)];
        let until = now + std::mem::take(&mut self.round_time) * factor;
        self.phase = Phase::Keeping { way: best.map_or(Way::Direct, |(way, _)| way), until };
        self.rounds += 1;
    }
}
