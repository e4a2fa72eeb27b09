//! The look-ahead window: requests in the caller's order, and the reads that will answer them.
//!
//! Adjacent requests gather in an open read. It is sealed, and gets a buffer, before any request
//! that it cannot answer enters. So when the open read is the first in line, no other read holds a
//! buffer, and the stream goes on with any budget.

use std::alloc::{Layout, handle_alloc_error};
use std::collections::VecDeque;

use super::Source;
use super::buffer::Arena;
use super::job::{Job, Recipe};

/// Small reads are sealed up to this many pages whatever the plan, so that near repeats are seen.
const MIN_WINDOW_PAGES: usize = 16;

/// One request: which page of which read.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Claim {
    pub read: usize,
    pub page: usize,
}

/// Where a sealed read's job is.
pub(super) enum Place {
    Here(Box<Job>),
    /// Here, and announced to the kernel.
    Advised(Box<Job>),
    Workers,
    Ring,
    Pool,
    /// The read is open or unused, or its job is being moved.
    Nowhere,
}

pub(super) struct Read {
    pub first_block: u32,
    /// 0 while unused.
    pub pages: usize,
    pub place: Place,
    /// Whether it has been first in line.
    pub reached: bool,
    claims: usize,
}

pub(super) struct Window {
    pub reads: Vec<Read>,
    pub claims: VecDeque<Claim>,
    /// Sealed reads that have not begun, in order.
    pub unstarted: VecDeque<usize>,
    pub arena: Arena,
    source: Source,
    recipe: Recipe,
    combine_pages: usize,
    max_claims: usize,
    unused: Vec<usize>,
    /// The open read, and the most pages that it may have.
    open: Option<(usize, usize)>,
    sealed_reads: usize,
    sealed_pages: usize,
    /// No block from here on has been asked for, which spares an ascending scan every search.
    unseen_from: u64,
}

impl Window {
    pub fn new(source: Source, recipe: Recipe, arena: Arena, combine_bytes: usize) -> Self {
        // Half the memory at most, so that one read can run while another is consumed.
        let combine_pages = (combine_bytes / arena.page_bytes()).min(arena.pages() / 2).max(1);
        Self {
            reads: Vec::new(),
            claims: VecDeque::new(),
            unstarted: VecDeque::new(),
            max_claims: 2 * arena.pages() + MIN_WINDOW_PAGES,
            arena,
            source,
            recipe,
            combine_pages,
            unused: Vec::new(),
            open: None,
            sealed_reads: 0,
            sealed_pages: 0,
            unseen_from: 0,
        }
    }

    /// Reads that hold a buffer and have begun, or are done.
    pub fn started(&self) -> usize {
        self.sealed_reads - self.unstarted.len()
    }

    /// Takes a request in, unless that needs more than `limit` sealed reads or more memory.
    #[inline]
    pub fn try_request(&mut self, block: u32, limit: usize) -> bool {
        if self.claims.len() == self.max_claims {
            return false;
        }
        let repeat = if u64::from(block) < self.unseen_from { self.find(block) } else { None };
        let claim = match (repeat, self.open) {
            (Some(claim), Some((open, _))) if claim.read == open => claim,
            (None, Some((open, most_pages))) if self.follows(open, block, most_pages) => {
                self.reads[open].pages += 1;
                Claim { read: open, page: self.reads[open].pages - 1 }
            }
            _ => {
                if !self.try_seal(limit) {
                    return false;
                }
                repeat.unwrap_or_else(|| self.open_read(block))
            }
        };
        self.unseen_from = self.unseen_from.max(u64::from(block) + 1);
        self.reads[claim.read].claims += 1;
        self.claims.push_back(claim);
        true
    }

    #[inline]
    fn follows(&self, id: usize, block: u32, most_pages: usize) -> bool {
        let read = &self.reads[id];
        read.pages < most_pages && u64::from(read.first_block) + read.pages as u64 == block.into()
    }

    fn find(&self, block: u32) -> Option<Claim> {
        self.reads.iter().enumerate().find_map(|(id, read)| {
            let page = block.checked_sub(read.first_block)? as usize;
            (page < read.pages).then_some(Claim { read: id, page })
        })
    }

    fn open_read(&mut self, block: u32) -> Claim {
        let read =
            Read { first_block: block, pages: 1, place: Place::Nowhere, reached: false, claims: 0 };
        let id = self.unused.pop().unwrap_or(self.reads.len());
        match self.reads.get_mut(id) {
            Some(unused) => *unused = read,
            None => self.reads.push(read),
        }
        let adjacent = self.source.adjacent_pages(block) as usize;
        self.open = Some((id, self.combine_pages.min(adjacent)));
        Claim { read: id, page: 0 }
    }

    /// Seals the open read, if there is one. False if it has to wait.
    pub fn try_seal(&mut self, limit: usize) -> bool {
        let Some((id, _)) = self.open else { return true };
        let pages = self.reads[id].pages;
        let wanted = self.sealed_reads < limit || self.sealed_pages + pages <= MIN_WINDOW_PAGES;
        if !wanted || !self.make_job(id) {
            return false;
        }
        self.unstarted.push_back(id);
        self.sealed_reads += 1;
        self.sealed_pages += pages;
        self.open = None;
        true
    }

    fn make_job(&mut self, id: usize) -> bool {
        let read = &mut self.reads[id];
        let Some(buffer) = self.arena.allocate(read.pages) else { return false };
        let location = self.source.locate(read.first_block);
        read.place = Place::Here(Job::new(id, location, buffer, self.recipe));
        true
    }

    /// Gives up claims that have left the queue. The read ends with its last one.
    #[inline]
    pub fn release(&mut self, id: usize, claims: usize) {
        let read = &mut self.reads[id];
        read.claims -= claims;
        if read.claims > 0 {
            return;
        }
        if let Place::Here(job) = std::mem::replace(&mut read.place, Place::Nowhere) {
            self.arena.release(job.buffer);
        }
        self.sealed_reads -= 1;
        self.sealed_pages -= std::mem::take(&mut read.pages);
        self.unused.push(id);
    }

    /// Makes the jobs that a broken ring has kept anew, in new memory, as the kernel may yet write
    /// to theirs.
    pub fn replace_jobs_in_ring(&mut self) {
        let arena = Arena::new(self.arena.pages(), self.arena.page_bytes());
        self.arena = arena.unwrap_or_else(|_| handle_alloc_error(Layout::new::<Arena>()));
        for id in 0..self.reads.len() {
            if matches!(self.reads[id].place, Place::Ring) {
                assert!(self.make_job(id), "what fitted the old memory fits the new");
            }
        }
    }
}
