//! A job's part in reading a source once, so that the page cache stays as it was.
//!
//! The job first finds the gaps in the cached part of its range. If there are any, the policy chooses
//! a way to fill them. A direct read gets one attempt, and whatever it leaves is read through the
//! cache. So a file system that fails direct reads cannot cause an error.

use std::sync::Arc;

use super::{Held, Job, Step};
use crate::stream::buffer::MAX_ALIGNMENT;
use crate::stream::cache_state::DontCache;
use crate::stream::descriptors::{BudgetedFile, Descriptors};
use crate::stream::file::OpenFile;
use crate::stream::memory::Memory;
use crate::stream::policy::{ASSUMED_HIDDEN_MISSES, Cache, Uncached, Way};

/// Sets the key of a file that is open for direct reads apart from that of the file itself.
const DIRECT_KEY: u64 = 1 << 32;

impl Job {
    /// The file that it holds, unless that is a reader.
    fn held_file(&self) -> Option<&OpenFile> {
        match &self.file {
            Held::Budgeted(file) => Some(file),
            Held::Own => self.source.own_device().as_file(),
            Held::Nothing => None,
        }
    }

    /// Call it whenever the job has got hold of its file, and may make system calls.
    pub(super) fn prepare_to_read_once(&mut self, descriptors: &Arc<Descriptors>) {
        if !std::mem::replace(&mut self.once.has_looked, true) {
            self.look_at_cache();
        }
        // Pages that have failed verification are read again through the cache.
        let is_first_read = self.next == Step::Read && !self.is_recheck();
        if self.once.way == Some(Way::Direct) && is_first_read && self.once.direct.is_none() {
            self.once.direct = self.open_direct(descriptors);
            if self.once.direct.is_none() {
                self.give_up_direct();
            }
        }
    }

    fn look_at_cache(&mut self) {
        let Some(file) = self.held_file() else { return };
        let range = self.transfer.offset..self.transfer.offset + self.transfer.len() as u64;
        let is_whole_file = range.start == 0 && range.end >= file.len_bytes;
        let kernel_drops = file.cache.dont_cache() == DontCache::Accepted;
        if !self.once.choice.looks_at_cache(is_whole_file, kernel_drops) {
            return;
        }
        let gaps = file.gaps(range);
        // The kernel would read past the gaps, and later reads would take that for cached data.
        if !is_whole_file && (gaps.is_hidden || !gaps.ranges.is_empty()) {
            file.stop_read_ahead();
        }
        if gaps.ranges.is_empty() {
            if gaps.is_hidden && self.may_be_direct(file) && file.cache.take_assumed_miss() {
                self.take_way(Way::Direct);
            }
            return;
        }
        let way = self.once.choice.way(Uncached {
            gaps: gaps.ranges.len(),
            is_whole: gaps.is_whole,
            has_dirty_pages: gaps.has_dirty_pages,
            may_be_direct: !is_whole_file && self.may_be_direct(file),
        });
        (self.once.gaps, self.once.is_whole_file) = (gaps.ranges, is_whole_file);
        self.take_way(way);
    }

    /// The caller's own frames need not be aligned.
    fn may_be_direct(&self, file: &OpenFile) -> bool {
        matches!(self.transfer.memory, Memory::Buffer(_)) && !file.cache.refuses_direct()
    }

    fn take_way(&mut self, way: Way) {
        self.cache = if way == Way::Direct { Cache::Bypassed } else { Cache::Missed };
        (self.once.way, self.was_cold) = (Some(way), Some(true));
    }

    /// Where the kernel hides what is cached and lacks `RWF_DONTCACHE`, only a direct read is sure to
    /// leave nothing behind. So one is made unless a try has found the data in the cache.
    pub(super) fn note_failed_try(&mut self) {
        let has_missed = self.cache == Cache::Missed;
        let is_direct = |file: &OpenFile| {
            (has_missed || file.cache.is_hidden())
                && !file.drops_what_it_reads()
                && self.may_be_direct(file)
        };
        if let Some(file) = self.held_file().filter(|file| is_direct(file)) {
            file.cache.assume_misses(ASSUMED_HIDDEN_MISSES);
            self.take_way(Way::Direct);
        }
    }

    fn open_direct(&self, descriptors: &Arc<Descriptors>) -> Option<Arc<BudgetedFile>> {
        let file = self.held_file()?;
        let (source, segment) = self.source.file_key(self.segment);
        let key = (source, segment | DIRECT_KEY);
        let direct = match descriptors.find(key) {
            Some(direct) if direct.id == file.id => direct,
            other => {
                other.into_iter().for_each(|replaced| descriptors.discard(key, replaced));
                self.source.remember_engine(descriptors).then_some(())?;
                descriptors.open(key, || file.reopen_direct(self.source.page_size())).ok()??
            }
        };
        // A member of an archive may start anywhere.
        let alignment = direct.alignment;
        (alignment <= MAX_ALIGNMENT && self.transfer.offset.is_multiple_of(alignment as u64))
            .then_some(direct)
    }

    pub(super) fn give_up_direct(&mut self) {
        self.once.direct = None;
        self.take_way(Way::DontCache);
    }

    /// Makes the one attempt at a direct read, unless a ring has made it. True if that is all.
    pub(super) fn try_direct(&mut self, descriptors: &Arc<Descriptors>) -> bool {
        if self.open_file(descriptors) && self.once.direct.is_some() {
            let (device, transfer, _) = self.device();
            let result =
                transfer.with_rest(device.alignment(), 1, |at, to| device.read(to, at, true));
            if transfer.note_read_of_rest(device.alignment(), result) {
                return true;
            }
        }
        self.give_up_direct();
        false
    }

    /// Whether what advice would bring into the cache is known, and will be dropped again.
    pub(super) fn may_advise_once(&self) -> bool {
        self.once.way == Some(Way::Advice)
    }

    /// Takes out of the cache what the read has brought in, unless the kernel has done so.
    pub(super) fn drop_gaps(&mut self) {
        let gaps = std::mem::take(&mut self.once.gaps);
        let is_left = |file: &&OpenFile| match self.once.way {
            Some(Way::Advice) => true,
            Some(Way::DontCache) => !file.drops_what_it_reads(),
            Some(Way::Direct) | None => false,
        };
        self.held_file().filter(is_left).inspect(|file| file.drop_from_cache(&gaps));
    }
}
