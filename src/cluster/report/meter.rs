//! Progress, the limit on the rate of reads, and stopping early.

use std::num::NonZeroU64;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::observer::{Observer, SharedObserver};
use crate::cluster::sys::lock;

/// How much unused time may be made up for in a burst.
const BURST: Duration = Duration::from_millis(100);
/// How long a sleep goes without looking for a cancellation.
const NAP: Duration = Duration::from_millis(50);

/// Counts what the jobs read, and holds them to a rate.
pub(crate) struct Meter<'a> {
    pub observer: &'a dyn Observer,
    bytes_per_second: Option<NonZeroU64>,
    /// When all that was read so far will have been paid for.
    paid_at: Mutex<Instant>,
    cancelled: AtomicBool,
    halted: AtomicBool,
}

impl<'a> Meter<'a> {
    pub(crate) fn new(observer: &'a SharedObserver, bytes_per_second: Option<NonZeroU64>) -> Self {
        let paid_at = Mutex::new(Instant::now());
        let (cancelled, halted) = Default::default();
        Self { observer: &*observer.0, bytes_per_second, paid_at, cancelled, halted }
    }

    /// Once true, it stays true: work that was dropped must not pass for done.
    pub(crate) fn is_cancelled(&self) -> bool {
        if self.observer.is_cancelled() {
            self.cancelled.store(true, Ordering::Relaxed);
        }
        self.cancelled.load(Ordering::Relaxed)
    }

    /// Ends the run after an error that is final. False if another has done so already.
    pub(crate) fn halt(&self) -> bool {
        !self.halted.swap(true, Ordering::Relaxed)
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.is_cancelled() || self.halted.load(Ordering::Relaxed)
    }

    pub(crate) fn read(&self, bytes: u64) {
        self.observer.advance(bytes);
        self.pace(bytes);
    }

    pub(crate) fn pace(&self, bytes: u64) {
        let Some(rate) = self.bytes_per_second else { return };
        let now = Instant::now();
        let mut paid_at = lock(&self.paid_at);
        let cost = Duration::from_secs_f64(bytes as f64 / rate.get() as f64);
        *paid_at = (*paid_at).max(now.checked_sub(BURST).unwrap_or(now)) + cost;
        let wait = paid_at.saturating_duration_since(now);
        drop(paid_at);
        self.sleep(wait);
    }

    pub(crate) fn sleep(&self, time: Duration) {
        let start = Instant::now();
        while let Some(left) = time.checked_sub(start.elapsed()).filter(|_| !self.is_stopped()) {
            std::thread::sleep(left.min(NAP));
        }
    }
}
