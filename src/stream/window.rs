//! The look-ahead window: the reads that will answer the requests taken so far.
//!
//! Adjacent requests gather in an open read. It is sealed, and gets a buffer, before any request
//! that it cannot answer enters. So when the open read is the first in line, no other read holds a
//! buffer, and the stream goes on with any budget.

use std::collections::VecDeque;
use std::mem::replace;

use super::buffer::Arena;
use super::job::{Checks, Job};
use super::memory::Memory;
use super::source::Source;

/// Small reads are sealed up to this many pages whatever the limit, so that near repeats are seen.
pub(super) const MIN_WINDOW_PAGES: usize = 16;

/// One request: which page of which read.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Claim {
    pub read: usize,
    pub page: usize,
}

/// Where a read's job is.
pub(super) enum Place {
    /// Here, and not read yet.
    Unread(Box<Job>),
    /// Here, and announced to the kernel.
    Advised(Box<Job>),
    /// Here and read, but not yet handed to the caller.
    Arrived(Box<Job>),
    /// Its pages are being handed out.
    Reached(Box<Job>),
    Workers,
    OwnRing,
    RingThread,
    Pool,
    /// The read is unused, or its job is being moved.
    Nowhere,
}

pub(super) struct Read {
    pub place: Place,
    /// Whether it does not follow on from the read before.
    pub is_sparse: bool,
    /// Whether any of it may have been read. A later request must then not share it, as it could
    /// get bytes from before it was made.
    pub has_begun: bool,
    source: u64,
    first_block: u32,
    pages: usize,
    claims: usize,
    /// Counts up from read to read.
    serial: u64,
}

pub(super) struct Window {
    pub reads: Vec<Read>,
    /// Sealed reads that are still to be started, oldest first.
    pub unstarted: VecDeque<usize>,
    /// `None` where pages go to the caller's frames.
    pub arena: Option<Arena>,
    checks: Checks,
    combine_bytes: usize,
    unused: Vec<usize>,
    /// The job of the last read that ended, for its allocations.
    spare: Option<Box<Job>>,
    /// The open read, and the most pages that it may have.
    open: Option<(usize, usize)>,
    /// The source and the block that would follow on from the newest read.
    end: (u64, u64),
    serial: u64,
    sealed_reads: usize,
    sealed_pages: usize,
}

impl Window {
    pub fn new(checks: Checks, arena: Option<Arena>, combine_bytes: usize) -> Self {
        // Half the memory at most, so that one read can run while another is consumed.
        let half = arena.as_ref().map_or(usize::MAX, |arena| arena.bytes() / 2);
        Self {
            reads: Vec::new(),
            unstarted: VecDeque::new(),
            arena,
            checks,
            combine_bytes: combine_bytes.min(half),
            unused: Vec::new(),
            spare: None,
            open: None,
            end: (u64::MAX, 0),
            serial: 0,
            sealed_reads: 0,
            sealed_pages: 0,
        }
    }

    /// All its reads, the open one too.
    #[inline]
    pub fn len(&self) -> usize {
        self.sealed_reads + usize::from(self.open.is_some())
    }

    /// Reads that hold a buffer and have begun, or are done.
    pub fn started(&self) -> usize {
        self.sealed_reads - self.unstarted.len()
    }

    /// Takes a request in, unless that needs more than `limit` sealed reads or more memory.
    #[inline]
    pub fn try_add(&mut self, source: &Source, block: u32, limit: usize) -> Option<Claim> {
        let follows = self.end == (source.identity(), block.into());
        match self.open {
            Some((id, most_pages)) if follows && self.reads[id].pages < most_pages => {
                let read = &mut self.reads[id];
                (read.pages, read.claims, self.end.1) =
                    (read.pages + 1, read.claims + 1, self.end.1 + 1);
                Some(Claim { read: id, page: read.pages - 1 })
            }
            _ => self.try_seal(limit).then(|| self.open_read(source, block, follows)),
        }
    }

    /// The same, but a read that has the block and has not begun answers it too.
    pub fn try_share(&mut self, source: &Source, block: u32, limit: usize) -> Option<Claim> {
        let open = self.open.map(|(id, _)| id);
        let shared = open.iter().chain(&self.unstarted).find_map(|&id| {
            let read = &self.reads[id];
            let page = block.checked_sub(read.first_block)? as usize;
            let has_it = page < read.pages && read.source == source.identity() && !read.has_begun;
            has_it.then_some(Claim { read: id, page })
        });
        let Some(claim) = shared else { return self.try_add(source, block, limit) };
        if Some(claim.read) != open && !self.try_seal(limit) {
            return None;
        }
        let read = &mut self.reads[claim.read];
        read.claims += 1;
        if let Place::Unread(job) = &mut read.place {
            job.has_repeats = true;
        }
        Some(claim)
    }

    #[inline]
    fn open_read(&mut self, source: &Source, block: u32, follows: bool) -> Claim {
        let id = self.unused.pop().unwrap_or(self.reads.len());
        self.serial += 1;
        let job = match self.spare.take() {
            Some(spare) => spare.renew(id, source, block),
            None => Box::new(Job::new(id, source.clone(), block, self.checks)),
        };
        let read = Read {
            place: Place::Unread(job),
            is_sparse: !follows,
            has_begun: false,
            source: source.identity(),
            first_block: block,
            pages: 1,
            claims: 1,
            serial: self.serial,
        };
        match self.reads.get_mut(id) {
            Some(unused) => *unused = read,
            None => self.reads.push(read),
        }
        let combine_pages = self.combine_bytes >> source.page_size().bytes().ilog2();
        self.open = Some((id, combine_pages.min(source.adjacent_pages(block) as usize)));
        self.end = (source.identity(), u64::from(block) + 1);
        Claim { read: id, page: 0 }
    }

    /// Seals the open read, if there is one. False if it has to wait.
    #[inline]
    pub fn try_seal(&mut self, limit: usize) -> bool {
        let Some((id, _)) = self.open else { return true };
        let Read { place: Place::Unread(job), pages, .. } = &mut self.reads[id] else {
            unreachable!("the open read is here");
        };
        if self.sealed_reads >= limit && self.sealed_pages + *pages > MIN_WINDOW_PAGES {
            return false;
        }
        job.transfer.pages = *pages;
        if let Some(arena) = &mut self.arena {
            let (bytes, page_bytes) = (job.transfer.len(), job.transfer.page_bytes);
            match arena.allocate(bytes, page_bytes) {
                Some(buffer) => job.transfer.memory = Memory::Buffer(buffer),
                None if self.sealed_reads > 0 => return false,
                // A broken ring has kept some of the memory, or a page is larger than all of it.
                None => match Arena::new(arena.bytes().max(bytes)) {
                    Ok(new) => {
                        *arena = new;
                        return self.try_seal(limit);
                    }
                    Err(error) => job.fail(error),
                },
            }
        }
        self.unstarted.push_back(id);
        self.sealed_reads += 1;
        self.sealed_pages += *pages;
        self.open = None;
        true
    }

    /// Puts a job back among those that are to be started, in its old order.
    pub fn start_again(&mut self, job: Box<Job>) {
        let (id, serial) = (job.id, self.reads[job.id].serial);
        let index = self.unstarted.partition_point(|&other| self.reads[other].serial < serial);
        self.unstarted.insert(index, id);
        self.reads[id].place = Place::Unread(job);
    }

    /// Gives up claims that have been answered. The read ends with its last one.
    #[inline]
    pub fn release(&mut self, id: usize, claims: usize) {
        let read = &mut self.reads[id];
        read.claims -= claims;
        if read.claims > 0 {
            return;
        }
        self.sealed_reads -= 1;
        self.sealed_pages -= read.pages;
        self.unused.push(id);
        let Place::Reached(mut job) = replace(&mut read.place, Place::Nowhere) else { return };
        if let Some(arena) = &mut self.arena
            && let Memory::Buffer(buffer) = replace(&mut job.transfer.memory, Memory::None)
        {
            arena.release(buffer);
        }
        self.spare = Some(job);
    }

    /// Lets go of the last source that was read, once no request is left.
    pub fn rest(&mut self) {
        self.spare = None;
    }
}
