//! How many cores are idle: those that neither the engine's streams nor anything else keeps busy.
//!
//! An open stream that nobody reads keeps no core busy. So each stream reports once per tick, and
//! the count is that of this tick or the last. It only steers speed, so no ordering is needed.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

const TICK_MILLIS: u64 = 128;

/// The cores that the process may run on, and the threads in the whole system that want one now.
pub(super) type Machine = fn() -> Option<(usize, usize)>;

pub(super) struct Load {
    cores: usize,
    machine: Machine,
    epoch: Instant,
    open_streams: AtomicUsize,
    /// Cores that the caller keeps busy without a stream.
    pub reserved_cores: AtomicUsize,
    /// The tick (32 bits), the streams seen in the tick before (16), and those seen in it (16).
    busy_streams: AtomicU64,
}

impl Load {
    pub fn new(cores: usize, machine: Machine) -> Self {
        let epoch = Instant::now();
        let (open_streams, reserved_cores, busy_streams) = Default::default();
        Self { cores, machine, epoch, open_streams, reserved_cores, busy_streams }
    }

    pub fn cores(&self) -> usize {
        self.cores
    }

    pub fn stream_opened(&self) {
        self.open_streams.fetch_add(1, Relaxed);
    }

    pub fn stream_closed(&self) {
        self.open_streams.fetch_sub(1, Relaxed);
    }

    /// Counts a stream as busy. Returns when its next report is due.
    pub fn stream_is_busy(&self, now: Instant) -> Instant {
        let tick = now.duration_since(self.epoch).as_millis() as u64 / TICK_MILLIS;
        let mut old = self.busy_streams.load(Relaxed);
        while let Err(other) =
            self.busy_streams.compare_exchange_weak(old, count(old, tick as u32), Relaxed, Relaxed)
        {
            old = other;
        }
        self.epoch + Duration::from_millis((tick + 1) * TICK_MILLIS)
    }

    /// The cores that `helpers`, the engine's threads at work on cached data, are on count as idle.
    pub fn idle_cores(&self, helpers: impl FnOnce() -> usize) -> usize {
        let counts = self.busy_streams.load(Relaxed);
        let busy = usize::from((counts as u16).max((counts >> 16) as u16));
        let busy = busy.min(self.open_streams.load(Relaxed)) + self.reserved_cores.load(Relaxed);
        let ours = self.cores.saturating_sub(busy);
        match (ours > 0).then(self.machine).flatten() {
            Some((cores, runnable)) => ours.min((cores + helpers()).saturating_sub(runnable)),
            None => ours,
        }
    }
}

fn count(counts: u64, tick: u32) -> u64 {
    let (last_tick, before, seen) = ((counts >> 32) as u32, (counts >> 16) as u16, counts as u16);
    let (tick, before, seen) = match tick.wrapping_sub(last_tick) as i32 {
        ..=0 => (last_tick, before, seen.saturating_add(1)),
        1 => (tick, seen, 1),
        _ => (tick, 0, 1),
    };
    u64::from(tick) << 32 | u64::from(before) << 16 | u64::from(seen)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_streams_that_are_being_read_take_a_core() {
        let load = Load::new(4, || None);
        let at = |ticks: u64| load.epoch + Duration::from_millis(ticks * TICK_MILLIS);
        for idle in [3, 2, 1] {
            load.stream_opened();
            assert_eq!(load.stream_is_busy(at(0)), at(1));
            assert_eq!(load.idle_cores(|| 0), idle);
        }
        load.stream_is_busy(at(1));
        assert_eq!(load.idle_cores(|| 0), 1);
        load.stream_closed();
        assert_eq!(load.idle_cores(|| 0), 2);
        load.stream_is_busy(at(2));
        assert_eq!(load.idle_cores(|| 0), 3);
    }

    #[test]
    fn other_processes_take_cores_and_our_own_helpers_do_not() {
        let cases: [(Machine, usize, usize); 5] = [
            (|| Some((4, 1)), 0, 3),
            (|| Some((4, 4)), 0, 0),
            (|| Some((4, 4)), 2, 2),
            (|| Some((4, 9)), 2, 0),
            (|| Some((64, 9)), 0, 3),
        ];
        for (machine, helpers, idle) in cases {
            let load = Load::new(4, machine);
            load.stream_opened();
            load.stream_is_busy(load.epoch);
            assert_eq!(load.idle_cores(|| helpers), idle, "{:?}, {helpers}", machine());
        }
    }
}
