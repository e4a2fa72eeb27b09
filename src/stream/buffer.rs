//! Aligned memory: a stream's fixed arena, cut into buffers that each have one owner, and lone pages.
//!
//! A buffer keeps the memory alive, so whoever is reading into it (a worker, or a ring) is safe
//! whatever becomes of the stream.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;
use std::{fmt, io};

use crate::checksum::PageSize;

/// Buffers start at a multiple of this, or of the page size if that is less.
pub(super) const MAX_ALIGNMENT: usize = 4096;

/// A huge page of x86-64, and of Arm with 4 KiB pages.
const HUGE_PAGE: usize = 2 << 20;
/// The start of an arena has small pages. It holds one read of the default size, which is all that a
/// stream without look-ahead touches.
const HEAD: usize = 256 << 10;

/// An anonymous mapping: aligned for direct I/O, zeroed, and free until it is touched.
struct Mapping {
    start: *mut u8,
    bytes: usize,
    /// Up to `HEAD` more than `bytes`, so that the last huge page is whole.
    mapped: usize,
}

// SAFETY: a mapping belongs to no thread, and its bytes are reached only through `Buffer`s.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Asks for huge pages after the head. A direct read into one is a single piece of physical memory,
    /// which costs the kernel and the device much less than a list of small pages.
    fn new(bytes: usize) -> io::Result<Self> {
        let huge_bytes = if cfg!(target_os = "linux") { bytes - bytes % HUGE_PAGE } else { 0 };
        let (mapped, padding) = match huge_bytes {
            0 => (bytes, 0),
            _ => (bytes.next_multiple_of(HEAD).max(HEAD + huge_bytes), HUGE_PAGE),
        };
        let (access, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON);
        // SAFETY: a new mapping, where the kernel likes.
        let mut start =
            unsafe { libc::mmap(std::ptr::null_mut(), mapped + padding, access, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        if padding > 0 {
            let before = (start.addr() + HEAD).wrapping_neg() % HUGE_PAGE;
            // SAFETY: these are the two ends of our own mapping, to which nothing points yet.
            unsafe {
                libc::munmap(start, before);
                start = start.byte_add(before);
                libc::munmap(start.byte_add(mapped), padding - before);
            }
        }
        // Where any advice fails, we are no worse off than without it.
        #[cfg(target_os = "linux")]
        // SAFETY: the ranges lie in our own mapping, whose contents stay as they are.
        unsafe {
            // open(2): a direct read into private memory that a `fork` shares may land in the child's
            // copy, and leave us an old page.
            libc::madvise(start, mapped, libc::MADV_DONTFORK);
            if huge_bytes > 0 {
                // Some systems give huge pages unasked.
                libc::madvise(start, mapped, libc::MADV_NOHUGEPAGE);
                libc::madvise(start.byte_add(HEAD), huge_bytes, libc::MADV_HUGEPAGE);
            }
        }
        Ok(Self { start: start.cast(), bytes, mapped })
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: our own mapping, and no buffer of it is left.
        unsafe { libc::munmap(self.start.cast(), self.mapped) };
    }
}

pub(super) struct Arena {
    memory: Arc<Mapping>,
    /// The free stretches as (offset, bytes): ascending, and never touching.
    free: Vec<(usize, usize)>,
}

impl Arena {
    pub fn new(bytes: usize) -> io::Result<Self> {
        Ok(Self { memory: Arc::new(Mapping::new(bytes)?), free: vec![(0, bytes)] })
    }

    pub fn bytes(&self) -> usize {
        self.memory.bytes
    }

    /// The lowest free stretch, which is the likeliest to be in the processor's cache still.
    #[inline]
    pub fn allocate(&mut self, bytes: usize, page_bytes: usize) -> Option<Buffer> {
        // Only pages of several sizes in one stream leave a gap.
        let gap = |start: usize| start.wrapping_neg() & (page_bytes.min(MAX_ALIGNMENT) - 1);
        let index = self.free.iter().position(|&(start, free)| free >= gap(start) + bytes)?;
        let (start, free) = self.free[index];
        let offset = start + gap(start);
        match start + free - offset - bytes {
            0 => _ = self.free.remove(index),
            rest => self.free[index] = (offset + bytes, rest),
        }
        if offset > start {
            self.free.insert(index, (start, offset - start));
        }
        Some(Buffer { memory: self.memory.clone(), offset, bytes })
    }

    #[inline]
    pub fn release(&mut self, buffer: Buffer) {
        if !Arc::ptr_eq(&buffer.memory, &self.memory) {
            return;
        }
        let Buffer { offset, mut bytes, .. } = buffer;
        let index = self.free.partition_point(|&(start, _)| start < offset);
        if self.free.get(index).is_some_and(|&(start, _)| start == offset + bytes) {
            bytes += self.free.remove(index).1;
        }
        match self.free[..index].last_mut() {
            Some((start, free)) if *start + *free == offset => *free += bytes,
            _ => self.free.insert(index, (offset, bytes)),
        }
    }

    /// The same memory, all free, unless a buffer is still about. This arena then has none to give.
    pub fn recycle(&mut self) -> Option<Self> {
        Arc::get_mut(&mut self.memory)?;
        let mut free = std::mem::take(&mut self.free);
        free.clear();
        free.push((0, self.bytes()));
        Some(Self { memory: self.memory.clone(), free })
    }
}

pub(super) struct Buffer {
    memory: Arc<Mapping>,
    offset: usize,
    bytes: usize,
}

impl Buffer {
    fn start(&self) -> *mut u8 {
        self.memory.start.wrapping_add(self.offset)
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the range is mapped while `memory` lives, starts as zeros, and the arena gives
        // it to no other buffer before this one is released or dropped.
        unsafe { std::slice::from_raw_parts(self.start(), self.bytes) }
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `deref`, and this buffer is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.start(), self.bytes) }
    }
}

/// Memory for one page, aligned for direct reads: a [`Frame`](super::Frame) for callers that have
/// none of their own.
///
/// Needs the feature `stream`.
pub struct PageBuffer {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it owns its bytes as a `Box` would.
unsafe impl Send for PageBuffer {}
// SAFETY: as above.
unsafe impl Sync for PageBuffer {}

impl PageBuffer {
    /// A page of zeros.
    pub fn new(page_size: PageSize) -> Self {
        Self::zeroed(page_size.bytes())
    }

    /// `bytes` are no more than a page.
    pub(super) fn with_bytes(bytes: &[u8]) -> Self {
        let mut buffer = Self::zeroed(bytes.len().next_power_of_two().max(1024));
        buffer[..bytes.len()].copy_from_slice(bytes);
        buffer
    }

    fn zeroed(bytes: usize) -> Self {
        let layout = Layout::from_size_align(bytes, bytes.min(MAX_ALIGNMENT)).expect("a page size");
        // SAFETY: an alignment is never 0, so neither is the size.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) });
        Self { start: start.unwrap_or_else(|| alloc::handle_alloc_error(layout)), layout }
    }
}

impl Drop for PageBuffer {
    fn drop(&mut self) {
        // SAFETY: our own allocation, with its layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
    }
}

impl Deref for PageBuffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: our own allocation, which started as zeros.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.layout.size()) }
    }
}

impl DerefMut for PageBuffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `deref`, and this buffer is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.layout.size()) }
    }
}

impl AsRef<[u8]> for PageBuffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl AsMut<[u8]> for PageBuffer {
    fn as_mut(&mut self) -> &mut [u8] {
        self
    }
}

impl fmt::Debug for PageBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PageBuffer").field("len", &self.len()).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_arena_of_any_size_lies_in_its_mapping_with_its_huge_pages_aligned() {
        let edges = [HEAD, HUGE_PAGE, HUGE_PAGE + HEAD, 4 * HUGE_PAGE];
        for bytes in edges.into_iter().flat_map(|edge| [edge - 1024, edge, edge + 1024]) {
            let mut arena = Arena::new(bytes).unwrap();
            let Mapping { start, mapped, .. } = *arena.memory;
            if cfg!(target_os = "linux") && bytes >= HUGE_PAGE {
                assert_eq!((start.addr() + HEAD) % HUGE_PAGE, 0);
                assert!(mapped >= HEAD + bytes - bytes % HUGE_PAGE);
            }
            assert!((bytes..=bytes + HEAD).contains(&mapped));
            arena.allocate(bytes, 1024).unwrap().fill(1);
        }
    }

    #[test]
    fn buffers_never_overlap_and_all_space_comes_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut arena = Arena::new(40 * 1024).unwrap();
        let mut held: Vec<(u8, Buffer)> = Vec::new();
        for mark in (0..=255).cycle().take(3000) {
            let page_bytes = 1024 << rng.usize(..4);
            if let Some(mut buffer) = arena.allocate(rng.usize(1..4) * page_bytes, page_bytes) {
                assert_eq!(buffer.as_ptr().addr() % page_bytes.min(4096), 0);
                buffer.fill(mark);
                held.push((mark, buffer));
            } else {
                assert!(arena.recycle().is_none());
                let (mark, buffer) = held.swap_remove(rng.usize(..held.len()));
                assert!(buffer.iter().all(|&byte| byte == mark));
                arena.release(buffer);
            }
        }
        held.into_iter().for_each(|(_, buffer)| arena.release(buffer));
        assert!(arena.allocate(40 * 1024, 1024).is_some());
    }
}
