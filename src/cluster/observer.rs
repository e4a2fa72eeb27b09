//! Progress, cancellation and the limit on the rate of reads.

use std::fmt;
use std::num::NonZeroU64;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::damage::Damage;
use super::tally::lock;

/// A step of [`enable`](super::enable) or [`disable`](super::disable) after the pages.
///
/// Needs the feature `cluster`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Phase {
    /// Waiting for all files to be on disk.
    Syncing,
    /// Writing `pg_control`.
    UpdatingControl,
}

/// Follows a run, and may stop it. Any job calls the methods, so they should be quick.
///
/// Needs the feature `cluster`.
#[allow(unused_variables)]
pub trait Observer: Send + Sync {
    /// Whether to list all files first, for [`total`](Self::total).
    fn wants_total(&self) -> bool {
        false
    }

    /// The bytes to be read, if wanted and known. Compressed archives count as they are stored.
    fn total(&self, bytes: u64) {}

    /// That many more bytes have been read.
    fn advance(&self, bytes: u64) {}

    /// A finding, however many there are. Those in a backup may be in the report alone.
    fn damage(&self, damage: &Damage) {}

    /// A relation file outside an archive has been dealt with.
    fn file_done(&self, path: &Path) {}

    /// A later step begins.
    fn phase(&self, phase: Phase) {}

    /// Whether to stop as soon as possible, with [`ErrorKind::Cancelled`](super::ErrorKind).
    fn is_cancelled(&self) -> bool {
        false
    }
}

/// An observer as options hold it.
#[derive(Clone)]
pub(crate) struct SharedObserver(pub Arc<dyn Observer>);

impl Default for SharedObserver {
    fn default() -> Self {
        struct Nobody;
        impl Observer for Nobody {}
        Self(Arc::new(Nobody))
    }
}

impl fmt::Debug for SharedObserver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Observer")
    }
}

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
}

impl<'a> Meter<'a> {
    pub(crate) fn new(observer: &'a SharedObserver, bytes_per_second: Option<NonZeroU64>) -> Self {
        let paid_at = Mutex::new(Instant::now());
        Self { observer: &*observer.0, bytes_per_second, paid_at, cancelled: false.into() }
    }

    /// Once true, it stays true: work that was dropped must not pass for done.
    pub(crate) fn is_cancelled(&self) -> bool {
        if self.observer.is_cancelled() {
            self.cancelled.store(true, Ordering::Relaxed);
        }
        self.cancelled.load(Ordering::Relaxed)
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
        while let Some(left) = time.checked_sub(start.elapsed()).filter(|_| !self.is_cancelled()) {
            std::thread::sleep(left.min(NAP));
        }
    }
}
