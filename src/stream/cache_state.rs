//! What has been learnt about how one file can be read without leaving it in the page cache.
//!
//! Any thread that reads the file may add to it. It only steers the way of later reads, so no ordering
//! is needed.

use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, Ordering::Relaxed};

/// Whether the kernel takes the flag `RWF_DONTCACHE` for a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DontCache {
    /// It was refused, or the file is not read once.
    Off,
    Untried,
    Accepted,
}

#[derive(Debug)]
pub(super) struct CacheState {
    dont_cache: AtomicU8,
    has_stopped_read_ahead: AtomicBool,
    refuses_direct: AtomicBool,
    is_hidden: AtomicBool,
    assumed_misses: AtomicU32,
}

impl CacheState {
    pub fn new(dont_cache: DontCache) -> Self {
        let (has_stopped_read_ahead, refuses_direct, is_hidden, assumed_misses) =
            Default::default();
        let dont_cache = (dont_cache as u8).into();
        Self { dont_cache, has_stopped_read_ahead, refuses_direct, is_hidden, assumed_misses }
    }

    #[inline]
    pub fn dont_cache(&self) -> DontCache {
        match self.dont_cache.load(Relaxed) {
            0 => DontCache::Off,
            1 => DontCache::Untried,
            _ => DontCache::Accepted,
        }
    }

    /// An unchanged answer is not written, so that threads go on sharing the cache line.
    #[inline]
    pub fn set_dont_cache(&self, answer: DontCache) {
        if self.dont_cache() != answer {
            self.dont_cache.store(answer as u8, Relaxed);
        }
    }

    /// True only for the first caller.
    pub fn claim_stop_of_read_ahead(&self) -> bool {
        !self.has_stopped_read_ahead.swap(true, Relaxed)
    }

    pub fn refuses_direct(&self) -> bool {
        self.refuses_direct.load(Relaxed)
    }

    pub fn set_refuses_direct(&self, refuses: bool) {
        self.refuses_direct.store(refuses, Relaxed);
    }

    /// Whether the kernel does not say which pages are cached.
    pub fn is_hidden(&self) -> bool {
        self.is_hidden.load(Relaxed)
    }

    pub fn set_hidden(&self, is_hidden: bool) {
        self.is_hidden.store(is_hidden, Relaxed);
    }

    /// Has this many of the next reads taken for misses.
    pub fn assume_misses(&self, reads: u32) {
        self.assumed_misses.store(reads, Relaxed);
    }

    pub fn take_assumed_miss(&self) -> bool {
        self.assumed_misses.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
    }
}
