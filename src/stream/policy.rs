//! Who reads and who verifies each read, and how far a stream looks ahead.
//!
//! This is all of `auto`, and of the adaptive and strict forms of a named choice. It reads no clock
//! and makes no system call: the pipeline tells it what happened, and when. `docs/stream.md` has
//! the same rules as a table.

use std::time::{Duration, Instant};

use super::choice::{Method, Placement};

/// Cached reads in a row after which data counts as cached again. Fewer would give up looking ahead
/// among sparse misses, each of which costs as much as a hundred hits.
const CACHED_AFTER_READS: u64 = 128;
/// A look at the cache costs in proportion to its range, so among large reads it ends after this much.
const CACHED_AFTER_BYTES: u64 = 16 << 20;
/// In order, one late read holds up all answers. A window of several depths keeps the device busy.
const WINDOW_PER_DEPTH: usize = 4;
/// Reads ahead while cached work is handed over: enough to wake a thread once for several, and few
/// enough to stay in the processor's cache.
const CACHED_WINDOW: usize = 8;
/// `auto` hands over a cached scan after this many reads, if they are this large. Shorter work is
/// done before another thread is awake.
const SCAN_READS: u64 = 4;
const SCAN_READ_BYTES: usize = 64 << 10;
/// The same for reads of any size.
const SCAN_SMALL_READS: u64 = 128;
/// After a sparse read has missed, this many more are announced with no try of the cache.
const ASSUMED_MISSES: u32 = 7;
/// Of lone reads of cached data, one in this many shows whether it still is.
const LOOKUPS_PER_CHECK: u64 = 64;
/// Beside a shorter wait, waking two threads costs much of the device's speed.
pub(super) const FAST_DEVICE: Duration = Duration::from_micros(500);
/// How long a count of idle cores holds.
const LOAD_INTERVAL: Duration = Duration::from_millis(4);
/// Where only a try shows what is cached, and may itself bring pages in that stay, this many reads
/// after a miss are direct without a try.
pub(super) const ASSUMED_HIDDEN_MISSES: u32 = 63;
/// One direct read is faster than reads of more gaps than this between cached pages.
const FEW_GAPS: usize = 4;

#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    pub method: Method,
    pub placement: Placement,
    pub strict: bool,
    pub depth: usize,
    /// Pushed requests are all wanted, whereas a caller may never come to those of an iterator.
    pub pushed: bool,
    pub in_order: bool,
}

/// What is known of whether a read's bytes are in the operating system's cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cache {
    Untried,
    Missed,
    /// The source cannot say.
    Unknown,
    /// It is a direct read.
    Bypassed,
}

/// How uncached data that is read once is kept out of the cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Way {
    /// It is read past the cache.
    Direct,
    /// It is read with `RWF_DONTCACHE`, and the kernel drops it.
    #[default]
    DontCache,
    /// It is announced to the kernel, read, and then dropped by further advice.
    Advice,
}

impl Way {
    pub const ALL: [Self; 3] = [Self::Direct, Self::DontCache, Self::Advice];
}

/// What the cache lacks of a read whose source is read once.
#[derive(Clone, Copy, Debug)]
pub(super) struct Uncached {
    pub gaps: usize,
    /// Whether it lacks all of it.
    pub is_whole: bool,
    pub has_dirty_pages: bool,
    pub may_be_direct: bool,
}

/// The part of the policy that travels with a read, since any thread may be the one to open its file.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct WayChoice {
    pub favoured: Way,
    /// Whether another thread or a ring can make a direct read.
    has_helpers: bool,
    expects_cached: bool,
}

impl WayChoice {
    /// The look adds up to a tenth to a cached read. It is left out among cached reads, unless a miss
    /// could then leave much in the cache. `kernel_drops` says that `RWF_DONTCACHE` is known to work.
    pub fn looks_at_cache(self, is_whole_file: bool, kernel_drops: bool) -> bool {
        !(self.expects_cached && (is_whole_file || kernel_drops))
    }

    pub fn way(self, read: Uncached) -> Way {
        // A direct read would make the kernel write the dirty pages first.
        let is_scattered = read.gaps > FEW_GAPS && !read.has_dirty_pages;
        match self.favoured {
            _ if is_scattered && read.may_be_direct && self.has_helpers => Way::Direct,
            Way::Direct if !(read.may_be_direct && read.is_whole) => Way::DontCache,
            way => way,
        }
    }
}

/// One read that is to be started, and its circumstances.
#[derive(Clone, Copy, Debug)]
pub(super) struct Read {
    pub cache: Cache,
    /// Whether the caller is in a call that may wait for the device.
    pub may_block: bool,
    /// Whether the next answer is to come from it.
    pub is_next: bool,
    /// Whether no other read could be in flight beside it.
    pub is_alone: bool,
    /// Whether it does not follow on from the read before.
    pub is_sparse: bool,
    /// Whether its file is open, or the caller may wait while it is opened.
    pub is_open: bool,
    /// Whether a ring could take it.
    pub has_ring: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Route {
    /// The backend copies it from the cache, and asks again if it is not there.
    Cache,
    /// The backend reads it now, and waits if it must.
    Backend,
    /// The backend announces it to the kernel, and reads it in its turn.
    Advise,
    /// Nothing is gained by starting it before its turn.
    Later,
    /// A worker copies it from the cache, on a core that would be idle.
    IdleCore,
    /// A worker reads it.
    Worker,
    Ring,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct LookAhead {
    /// The most reads that hold a buffer.
    pub window: usize,
    /// The most reads in flight.
    pub depth: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Policy {
    pub settings: Settings,
    cold: bool,
    /// The depth while data is cold.
    depth: usize,
    cached_in_a_row: u64,
    assumed_misses_left: u32,
    last_read_bytes: usize,
    last_wait: Duration,
    idle_cores: usize,
    idle_cores_until: Option<Instant>,
}

impl Policy {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            cold: false,
            depth: 1,
            cached_in_a_row: 0,
            assumed_misses_left: 0,
            last_read_bytes: 0,
            last_wait: Duration::ZERO,
            idle_cores: 0,
            idle_cores_until: None,
        }
    }

    /// A read is known to need the device.
    pub fn saw_miss(&mut self) {
        (self.cold, self.cached_in_a_row) = (true, 0);
    }

    /// The cache was tried, and did not have a read.
    pub fn saw_try_miss(&mut self) {
        self.assumed_misses_left = ASSUMED_MISSES;
    }

    /// Whether to take an untried read for a miss. Only where it is then announced, which costs
    /// little if it was cached after all.
    pub fn assumes_miss(&mut self, read: Read) -> bool {
        let assumes = self.assumed_misses_left > 0
            && self.route(Read { cache: Cache::Missed, ..read }) == Route::Advise;
        self.assumed_misses_left -= u32::from(assumes);
        assumes
    }

    /// A read has reached the caller. `was_cold` is `None` if advice may have hidden the wait.
    #[inline]
    pub fn saw_read(&mut self, was_cold: Option<bool>, bytes: usize) {
        self.last_read_bytes = bytes;
        if was_cold == Some(false) {
            self.cached_in_a_row += 1;
            if self.cached_in_a_row == CACHED_AFTER_READS {
                (self.cold, self.depth) = (false, 1);
            }
        } else {
            self.saw_miss();
            self.depth = self.settings.depth.min(2 * self.depth);
        }
    }

    pub fn saw_wait(&mut self, wait: Duration) {
        self.last_wait = wait;
    }

    pub fn needs_idle_cores(&self, now: Instant) -> bool {
        (self.cold || self.has_work_for_idle_cores())
            && self.idle_cores_until.is_none_or(|until| now >= until)
    }

    pub fn saw_idle_cores(&mut self, now: Instant, idle_cores: usize) {
        (self.idle_cores, self.idle_cores_until) = (idle_cores, Some(now + LOAD_INTERVAL));
    }

    pub fn is_cold(&self) -> bool {
        self.cold
    }

    /// Whether the backend may make a lone read with no look at whether it waits. There is nothing
    /// to do meanwhile if it does.
    #[inline]
    pub fn trusts_cache(&self) -> bool {
        let Settings { method, strict, .. } = self.settings;
        self.cached_in_a_row > CACHED_AFTER_READS
            && !self.cached_in_a_row.is_multiple_of(LOOKUPS_PER_CHECK)
            && method != Method::IoUring
            && !(strict && self.names_another_thread())
    }

    /// The idle cores that cached work is to go to.
    #[inline]
    pub fn idle_cores(&self) -> usize {
        if self.has_work_for_idle_cores() { self.idle_cores } else { 0 }
    }

    /// Whether the backend and a ring's thread stay awake for each other. No read starts while
    /// either sleeps.
    pub fn stays_awake_for_ring(&self) -> bool {
        self.cold && self.idle_cores > 0 && self.last_wait < FAST_DEVICE
    }

    fn names_another_thread(&self) -> bool {
        self.settings.method == Method::Worker
            || matches!(self.settings.placement, Placement::Worker | Placement::Pool)
    }

    #[inline]
    fn has_work_for_idle_cores(&self) -> bool {
        let is_large = self.last_read_bytes >= SCAN_READ_BYTES;
        let is_scan = self.cached_in_a_row >= if is_large { SCAN_READS } else { SCAN_SMALL_READS };
        !self.cold
            && (self.names_another_thread() || self.settings.method == Method::Auto && is_scan)
    }

    #[inline]
    pub fn look_ahead(&self) -> LookAhead {
        let Settings { depth, pushed, strict, .. } = self.settings;
        if self.cold {
            let depth = if pushed { depth } else { self.depth };
            return LookAhead { window: WINDOW_PER_DEPTH * depth, depth };
        }
        let hands_over = self.idle_cores() > 0 || strict && self.names_another_thread();
        LookAhead {
            window: if hands_over { CACHED_WINDOW } else { 1 },
            depth: CACHED_WINDOW.min(depth),
        }
    }

    pub fn route(&self, read: Read) -> Route {
        let Settings { method, placement, strict, in_order, .. } = self.settings;
        let must_wait = match read.cache {
            Cache::Missed | Cache::Bypassed => true,
            Cache::Unknown => self.cold || !read.may_block || !in_order && !read.is_alone,
            Cache::Untried => !read.is_open,
        };
        if method == Method::IoUring && read.has_ring {
            return Route::Ring;
        }
        if strict && (method == Method::Worker || placement == Placement::Worker) {
            let may_be_cold = must_wait || self.cold || !read.may_block;
            return if may_be_cold { Route::Worker } else { Route::IdleCore };
        }

        if !must_wait {
            let here = if read.cache == Cache::Untried { Route::Cache } else { Route::Backend };
            return match method {
                _ if read.is_next || !read.may_block || self.cold => here,
                Method::Auto | Method::Worker if self.idle_cores() > 0 => Route::IdleCore,
                _ if self.verifies_in_pool(false) && here == Route::Cache => here,
                _ => Route::Later,
            };
        }
        let can_advise = read.may_block && read.is_sparse && read.cache != Cache::Bypassed;
        let is_free = method == Method::Auto && placement != Placement::Worker;
        let is_scan = !read.is_sparse && self.last_read_bytes >= SCAN_READ_BYTES;
        match method {
            _ if read.may_block && read.is_next && (in_order || read.is_alone) => Route::Backend,
            Method::Sync if read.may_block && read.is_next => Route::Backend,
            Method::Sync if can_advise => Route::Advise,
            Method::Sync if read.may_block => Route::Later,
            // A source that can report a miss goes through the kernel's cache, and so takes advice.
            _ if is_free && can_advise && in_order && read.cache == Cache::Missed => Route::Advise,
            // Filling the cache and copying from it is too much work for the one thread of a ring.
            _ if is_scan && read.may_block && read.cache == Cache::Missed => Route::Worker,
            // Only a worker can tell whether a read from any other source had to wait.
            _ if is_free && read.has_ring && read.is_open && read.cache != Cache::Unknown => {
                Route::Ring
            }
            _ => Route::Worker,
        }
    }

    /// For a read of a source that is read once. `fastest` is what the engine's trials say.
    pub fn way_choice(&self, fastest: Way) -> WayChoice {
        // Without threads or a ring, only advice keeps several reads in flight.
        let has_helpers = self.settings.method != Method::Sync;
        let favoured = if has_helpers { fastest } else { Way::Advice };
        let cached_bytes = self.cached_in_a_row.saturating_mul(self.last_read_bytes as u64);
        let expects_cached =
            self.cached_in_a_row >= CACHED_AFTER_READS || cached_bytes >= CACHED_AFTER_BYTES;
        WayChoice { favoured, has_helpers, expects_cached }
    }

    /// Whether a worker verifies what it has read.
    pub fn verifies_in_worker(&self) -> bool {
        matches!(self.settings.placement, Placement::Auto | Placement::Worker)
    }

    /// Whether a read that is back with the backend goes on to the pool.
    pub fn verifies_in_pool(&self, is_next: bool) -> bool {
        self.settings.placement == Placement::Pool
            && (self.settings.strict || !is_next && (self.cold || self.idle_cores() > 0))
    }
}
