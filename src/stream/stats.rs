use std::ops::AddAssign;
use std::time::Duration;

/// What a stream or an engine has done, and where the time went.
///
/// A read is counted when its first page is delivered. In a long row of cached lookups, one by one,
/// only every 64th is timed and tested for a miss, and the others count as that one did.
///
/// Needs the feature `stream`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Reads, however many system calls each took.
    pub reads: u64,
    /// Of those, the ones that a backend made itself.
    pub reads_sync: u64,
    /// Of those, the ones that an I/O thread made.
    pub reads_worker: u64,
    /// Of those, the ones that went through io_uring.
    pub reads_io_uring: u64,
    /// Of those, the ones that seemed to go to the device.
    pub reads_cold: u64,
    /// Of those, the direct reads.
    pub reads_direct: u64,
    /// Reads by size: place `n` counts those of at least 2ⁿ and fewer than 2ⁿ⁺¹ pages, and the last
    /// place all larger ones too.
    pub read_sizes: [u64; 11],
    /// The pages that reads asked for.
    pub pages_read: u64,
    /// The pages handed out. Repeats make this more than `pages_read`.
    pub pages_delivered: u64,
    /// Further system calls after a short, interrupted or failed one, and further reads of pages
    /// that failed verification.
    pub retries: u64,
    /// The most reads that one stream had in flight.
    pub max_depth: usize,
    /// Time that backends waited for the device or for another thread.
    pub io_wait: Duration,
    /// Time that backends spent copying cached pages and submitting reads.
    pub copy_time: Duration,
    /// Verification by backends.
    pub verified_in_backend: Verified,
    /// Verification by I/O threads.
    pub verified_in_worker: Verified,
    /// Verification by the pool.
    pub verified_in_pool: Verified,
    /// Times that a read stayed with its backend, because the workers' queue was full or busy, or
    /// because no worker could be started.
    pub overflows: u64,
    /// Reads and verifications that a backend took back because nobody had started them.
    pub taken_back: u64,
    /// The engine's I/O threads now.
    pub workers: usize,
    /// The most I/O threads that the engine has had.
    pub max_workers: usize,
}

/// The verification done in one place.
///
/// Needs the feature `stream`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verified {
    /// How many pages.
    pub pages: u64,
    /// How long they took.
    pub time: Duration,
}

impl AddAssign for Verified {
    fn add_assign(&mut self, other: Self) {
        self.pages += other.pages;
        self.time += other.time;
    }
}

/// Adds counts and times, and keeps the larger depth and numbers of workers.
impl AddAssign<&Stats> for Stats {
    fn add_assign(&mut self, other: &Self) {
        self.reads += other.reads;
        self.reads_sync += other.reads_sync;
        self.reads_worker += other.reads_worker;
        self.reads_io_uring += other.reads_io_uring;
        self.reads_cold += other.reads_cold;
        self.reads_direct += other.reads_direct;
        for (count, other) in self.read_sizes.iter_mut().zip(other.read_sizes) {
            *count += other;
        }
        self.pages_read += other.pages_read;
        self.pages_delivered += other.pages_delivered;
        self.retries += other.retries;
        self.max_depth = self.max_depth.max(other.max_depth);
        self.io_wait += other.io_wait;
        self.copy_time += other.copy_time;
        self.verified_in_backend += other.verified_in_backend;
        self.verified_in_worker += other.verified_in_worker;
        self.verified_in_pool += other.verified_in_pool;
        self.overflows += other.overflows;
        self.taken_back += other.taken_back;
        self.workers = self.workers.max(other.workers);
        self.max_workers = self.max_workers.max(other.max_workers);
    }
}
