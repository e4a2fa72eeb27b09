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

    /// A refusal is final, even if another thread's read was accepted at the same time.
    #[inline]
    pub fn accept_dont_cache(&self) {
        // Only the first answer is written, so that threads go on sharing the cache line.
        if self.dont_cache() == DontCache::Untried {
            let (untried, accepted) = (DontCache::Untried as u8, DontCache::Accepted as u8);
            let _ = self.dont_cache.compare_exchange(untried, accepted, Relaxed, Relaxed);
        }
    }

    pub fn refuse_dont_cache(&self) {
        self.dont_cache.store(DontCache::Off as u8, Relaxed);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_accepted_read_does_not_undo_a_refusal() {
        let state = CacheState::new(DontCache::Untried);
        state.accept_dont_cache();
        assert_eq!(state.dont_cache(), DontCache::Accepted);
        state.refuse_dont_cache();
        state.accept_dont_cache();
        assert_eq!(state.dont_cache(), DontCache::Off);
    }
}
