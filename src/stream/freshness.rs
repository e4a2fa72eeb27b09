//! How long a source relies on what it has learned from the file system.
//!
//! An open file may be deleted or replaced at any time, and reading it gives no sign of that. So
//! an open file is compared with its path again before a read, if the last comparison is older
//! than [`PERIOD_MS`]. Every other read pays only for one look at a coarse clock.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use super::sys;

/// The manual promises one second, which leaves room for the coarseness of the clock.
const PERIOD_MS: u64 = 500;

/// A time on one source's [`Clock`]. The default is older than any period.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Time(u64);

/// The monotonic clock, plus the periods that were skipped.
#[derive(Default)]
pub(super) struct Clock {
    skipped_ms: AtomicU64,
}

impl Clock {
    #[inline]
    pub fn now(&self) -> Time {
        Time(PERIOD_MS + sys::coarse_milliseconds() + self.skipped_ms.load(SeqCst))
    }

    /// Makes every earlier check out of date, in all engines at once.
    pub fn skip_period(&self) {
        self.skipped_ms.fetch_add(PERIOD_MS, SeqCst);
    }
}

/// When something was last known to be current.
#[derive(Debug, Default)]
pub(super) struct LastCheck(AtomicU64);

impl LastCheck {
    #[inline]
    pub fn is_recent(&self, now: Time) -> bool {
        now.0 < self.0.load(SeqCst) + PERIOD_MS
    }

    /// `began` must have been taken before the check, so that a change during it is not missed.
    pub fn record(&self, began: Time) {
        self.0.fetch_max(began.0, SeqCst);
    }
}
