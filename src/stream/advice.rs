//! Whether the kernel acts on read-ahead advice. Where it does, advice and `pread` are the cheapest
//! way to sparse buffered reads. Some file systems ignore it, and only the waits show that.

use std::time::Duration;

/// From this depth on, advice that works must at least halve the wait.
const TELLING_DEPTH: usize = 8;
const SAMPLE_READS: u32 = 16;
const MAX_FAILURES: u32 = 3;

pub(super) struct Advice {
    /// Samples in a row in which it did not help. One may be the device's hiccup.
    failures: u32,
    /// The shortest wait for a read with nothing ahead of it.
    lone_wait: Duration,
    sample_reads: u32,
    sample_wait: Duration,
}

impl Advice {
    pub fn new() -> Self {
        Self { failures: 0, lone_wait: Duration::MAX, sample_reads: 0, sample_wait: Duration::ZERO }
    }

    pub fn helps(&self, max_depth: usize) -> bool {
        self.failures < MAX_FAILURES && max_depth >= TELLING_DEPTH
    }

    pub fn record(&mut self, depth: usize, wait: Duration) {
        if depth == 1 && !wait.is_zero() {
            self.lone_wait = self.lone_wait.min(wait);
        } else if self.helps(depth) {
            self.sample_reads += 1;
            self.sample_wait += wait;
            if self.sample_reads == SAMPLE_READS {
                let helped = self.sample_wait / SAMPLE_READS < self.lone_wait / 2;
                self.failures = if helped { 0 } else { self.failures + 1 };
                (self.sample_reads, self.sample_wait) = (0, Duration::ZERO);
            }
        }
    }
}
