//! How many of an engine's streams are busy, and so whether a core is idle.
//!
//! An open stream that nobody reads keeps no core busy. So each stream signs in once per tick, and
//! the count is that of this tick or the last. It only steers speed, so no ordering is needed.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Instant;

const TICK_MILLIS: u128 = 128;

pub(super) struct Activity {
    cores: usize,
    epoch: Instant,
    open_streams: AtomicUsize,
    /// The tick (32 bits), the streams seen in the tick before (16), and those seen in it (16).
    roll: AtomicU64,
}

impl Activity {
    pub fn new(cores: usize) -> Self {
        Self { cores, epoch: Instant::now(), open_streams: 0.into(), roll: 0.into() }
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

    /// Signs a stream in, unless `signed` says that it has in this tick, and counts the idle cores.
    pub fn idle_cores(&self, now: Instant, signed: &mut Option<u32>) -> usize {
        let tick = (now.duration_since(self.epoch).as_millis() / TICK_MILLIS) as u32;
        if signed.replace(tick) != Some(tick) {
            let mut roll = self.roll.load(Relaxed);
            while let Err(other) =
                self.roll.compare_exchange_weak(roll, sign_in(roll, tick), Relaxed, Relaxed)
            {
                roll = other;
            }
        }
        let roll = self.roll.load(Relaxed);
        let seen = usize::from((roll as u16).max((roll >> 16) as u16));
        self.cores.saturating_sub(seen.min(self.open_streams.load(Relaxed)))
    }
}

fn sign_in(roll: u64, tick: u32) -> u64 {
    let (last_tick, before, seen) = ((roll >> 32) as u32, (roll >> 16) as u16, roll as u16);
    let (tick, before, seen) = match tick.wrapping_sub(last_tick) as i32 {
        ..=0 => (last_tick, before, seen.saturating_add(1)),
        1 => (tick, seen, 1),
        _ => (tick, 0, 1),
    };
    u64::from(tick) << 32 | u64::from(before) << 16 | u64::from(seen)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn only_streams_that_are_being_read_take_a_core() {
        let activity = Activity::new(4);
        let at = |ticks: u64| activity.epoch + Duration::from_millis(ticks * TICK_MILLIS as u64);
        let mut streams = [None; 3];
        for (index, signed) in streams.iter_mut().enumerate() {
            activity.stream_opened();
            assert_eq!(activity.idle_cores(at(0), signed), 3 - index);
        }
        assert_eq!(activity.idle_cores(at(1), &mut streams[0]), 1);
        activity.stream_closed();
        assert_eq!(activity.idle_cores(at(1), &mut streams[0]), 2);
        assert_eq!(activity.idle_cores(at(2), &mut streams[0]), 3);
    }
}
