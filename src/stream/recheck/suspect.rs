//! Compares the reads of one failing page.

use std::hash::{DefaultHasher, Hasher};
use std::time::{Duration, Instant};

/// A page that has failed verification, and what later reads have shown.
pub(crate) struct Suspect {
    pub block: u32,
    pub(super) fingerprint: u64,
    same_since: Instant,
    pub(super) has_changed: bool,
    pub(super) was_sound: bool,
}

impl Suspect {
    pub(crate) fn new(block: u32, page: &[u8]) -> Self {
        let (fingerprint, same_since) = (fingerprint(block, page), Instant::now());
        Self { block, fingerprint, same_since, has_changed: false, was_sound: false }
    }

    /// Records another read, which began at `began`. Returns for how long the page has been the
    /// same, or `None` if it differs from the read before.
    pub(crate) fn compare(&mut self, page: &[u8], began: Instant) -> Option<Duration> {
        let fingerprint = fingerprint(self.block, page);
        if fingerprint == self.fingerprint {
            return Some(began.saturating_duration_since(self.same_since));
        }
        (self.fingerprint, self.same_since, self.has_changed) = (fingerprint, Instant::now(), true);
        None
    }

    pub(crate) fn has_changed(&self) -> bool {
        self.has_changed
    }
}

fn fingerprint(block: u32, page: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write_u32(block);
    hasher.write(page);
    hasher.finish()
}
