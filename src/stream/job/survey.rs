//! Proves the damage around a damaged page in one wait, so that later requests need none.
//!
//! A survey reads the pages near a job's own, and reads those that fail twice more in the course of
//! the recheck time. It answers no request. It only adds to what the source remembers, so a page
//! that it passes over or cannot read is [rechecked](crate::stream::recheck) like any other.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use super::{Checks, Job, Step};
use crate::stream::buffer::Arena;
use crate::stream::choice::{BadPage, Method};
use crate::stream::descriptors::Descriptors;
use crate::stream::memory::Memory;
use crate::stream::recheck::Suspect;
use crate::stream::transfer::Failure;

/// A survey keeps to one aligned region of this many pages.
const REGION_PAGES: u32 = 16384;
const READ_PAGES: u32 = 32;

impl Job {
    /// Returns whether it has found damage. It takes two to three recheck times if so, and one at
    /// most if not.
    #[cold]
    pub(super) fn survey(&self, descriptors: &Arc<Descriptors>) -> bool {
        let (history, time) = (self.source.rechecks(), self.checks.recheck_time);
        let mut suspects = Vec::new();
        let began = Instant::now();
        // On a slow device one survey does not finish its region, and the next continues from there.
        let unproved = self.nearby_blocks().filter(|blocks| !history.covers(blocks, time));
        for blocks in unproved.take_while(|_| began.elapsed() < time) {
            let is_readable = self.visit_failing(blocks, descriptors, |block, page| {
                let suspect = Suspect::new(block, page);
                suspects.extend((!history.is_known_damage(&suspect, time)).then_some(suspect));
            });
            // A failing device is not burdened with reads that nobody has asked for.
            if !is_readable {
                break;
            }
        }
        suspects.sort_unstable_by_key(|suspect| suspect.block);

        let first_pass_ended = Instant::now();
        for due in [time / 2, time] {
            if suspects.is_empty() {
                return false;
            }
            std::thread::sleep(due.saturating_sub(first_pass_ended.elapsed()));
            suspects = self.keep_unchanged(suspects, descriptors);
        }
        history.remember_damage(&suspects, time);
        !suspects.is_empty()
    }

    /// The reads that cover its region, nearest first: a scan may go in either direction.
    fn nearby_blocks(&self) -> impl Iterator<Item = Range<u32>> {
        let start = self.first_block / REGION_PAGES * REGION_PAGES;
        let end = start.saturating_add(REGION_PAGES).min(self.source.pages());
        let mut firsts: Vec<_> = (start..end).step_by(READ_PAGES as usize).collect();
        firsts.sort_by_key(|first| first.abs_diff(self.first_block));
        firsts.into_iter().map(move |first| first..first.saturating_add(READ_PAGES).min(end))
    }

    /// Reads the suspects again, which must be in the order of their blocks.
    fn keep_unchanged(
        &self,
        mut suspects: Vec<Suspect>,
        descriptors: &Arc<Descriptors>,
    ) -> Vec<Suspect> {
        let mut unchanged = Vec::new();
        for near in suspects.chunk_by_mut(|a, b| a.block / READ_PAGES == b.block / READ_PAGES) {
            let blocks = near[0].block..near[near.len() - 1].block + 1;
            self.visit_failing(blocks, descriptors, |block, page| {
                let suspect = near.iter_mut().find(|suspect| suspect.block == block);
                if suspect.and_then(|suspect| suspect.compare(page, Instant::now())).is_some() {
                    unchanged.push(block);
                }
            });
        }
        suspects.retain(|suspect| unchanged.binary_search(&suspect.block).is_ok());
        suspects
    }

    /// Reads blocks once, into memory of its own, and calls `visit` for each page that is not sound.
    /// False if a page could not be read.
    fn visit_failing(
        &self,
        mut blocks: Range<u32>,
        descriptors: &Arc<Descriptors>,
        mut visit: impl FnMut(u32, &[u8]),
    ) -> bool {
        let checks = Checks { bad_page: BadPage::Report, ..self.checks };
        while !blocks.is_empty() {
            let pages = blocks.len().min(self.source.adjacent_pages(blocks.start) as usize);
            let mut job = Self::new(0, self.source.clone(), blocks.start, checks);
            job.transfer.pages = pages;
            let (bytes, page_bytes) = (job.transfer.len(), job.transfer.page_bytes);
            let buffer = Arena::new(bytes).ok().and_then(|mut it| it.allocate(bytes, page_bytes));
            job.transfer.memory = buffer.map_or(Memory::None, Memory::Buffer);
            if job.next == Step::Read {
                job.read(Method::Sync, descriptors, false);
            }
            if job.next != Step::Verify {
                return false;
            }
            job.verify_untimed();
            for page in job.failing_pages() {
                job.transfer.with_page(page, |bytes| visit(blocks.start + page as u32, bytes));
            }
            let is_unreadable = |page| matches!(job.transfer.failure(page), Some(Failure::Io(_)));
            if (0..pages).any(is_unreadable) {
                return false;
            }
            blocks.start += pages as u32;
        }
        true
    }
}
