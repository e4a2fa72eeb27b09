//! A stream's fixed memory, cut into buffers that each have one owner.
//!
//! A buffer keeps the memory alive, so whoever is reading into it (a worker, or a ring) is safe
//! whatever becomes of the stream.
#![allow(unsafe_code)]

use std::io;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

/// An anonymous mapping: aligned for direct I/O, zeroed, and free until it is touched.
struct Memory {
    start: *mut u8,
    bytes: usize,
}

// SAFETY: a mapping belongs to no thread, and its bytes are reached only through `Buffer`s.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: our own mapping, and no buffer of it is left.
        unsafe { libc::munmap(self.start.cast(), self.bytes) };
    }
}

pub(super) struct Arena {
    memory: Arc<Memory>,
    page_bytes: usize,
    /// The free stretches as (first page, pages): ascending, and never touching.
    free: Vec<(usize, usize)>,
}

impl Arena {
    pub fn new(pages: usize, page_bytes: usize) -> io::Result<Self> {
        let bytes = pages.checked_mul(page_bytes).ok_or(io::ErrorKind::OutOfMemory)?;
        let (access, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON);
        // SAFETY: a new mapping, where the kernel likes.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // open(2): a direct read into private memory that a `fork` shares may land in the child's
        // copy, and leave us an old page. Where this fails, we are no worse off than without it.
        #[cfg(target_os = "linux")]
        // SAFETY: our own mapping, whose contents stay as they are.
        unsafe {
            libc::madvise(start, bytes, libc::MADV_DONTFORK);
        }
        let memory = Arc::new(Memory { start: start.cast(), bytes });
        Ok(Self { memory, page_bytes, free: vec![(0, pages)] })
    }

    pub fn pages(&self) -> usize {
        self.memory.bytes / self.page_bytes
    }

    pub fn page_bytes(&self) -> usize {
        self.page_bytes
    }

    /// The lowest free stretch, which is the likeliest to be in the processor's cache still.
    pub fn allocate(&mut self, pages: usize) -> Option<Buffer> {
        let index = self.free.iter().position(|&(_, free)| free >= pages)?;
        let (first, free) = self.free[index];
        if free == pages {
            self.free.remove(index);
        } else {
            self.free[index] = (first + pages, free - pages);
        }
        let (offset, bytes) = (first * self.page_bytes, pages * self.page_bytes);
        Some(Buffer { memory: self.memory.clone(), offset, bytes })
    }

    pub fn release(&mut self, buffer: Buffer) {
        if !Arc::ptr_eq(&buffer.memory, &self.memory) {
            return;
        }
        let (first, mut pages) = (buffer.offset / self.page_bytes, buffer.bytes / self.page_bytes);
        let index = self.free.partition_point(|&(start, _)| start < first);
        if self.free.get(index).is_some_and(|&(start, _)| start == first + pages) {
            pages += self.free.remove(index).1;
        }
        match self.free[..index].last_mut() {
            Some((start, free)) if *start + *free == first => *free += pages,
            _ => self.free.insert(index, (first, pages)),
        }
    }

    /// The same memory, all free, unless a buffer is still about. This arena then has none to give.
    pub fn recycle(&mut self) -> Option<Self> {
        Arc::get_mut(&mut self.memory)?;
        let mut free = std::mem::take(&mut self.free);
        free.clear();
        free.push((0, self.pages()));
        Some(Self { memory: self.memory.clone(), page_bytes: self.page_bytes, free })
    }
}

pub(super) struct Buffer {
    memory: Arc<Memory>,
    offset: usize,
    bytes: usize,
}

impl Buffer {
    /// The first byte, by way of no reference, so that the kernel may write there.
    pub fn start(&self) -> *mut u8 {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffers_never_overlap_and_all_space_comes_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut arena = Arena::new(40, 1024).unwrap();
        let mut held: Vec<(u8, Buffer)> = Vec::new();
        for mark in (0..=255).cycle().take(3000) {
            if let Some(mut buffer) = arena.allocate(rng.usize(1..8)) {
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
        assert!(arena.allocate(40).is_some());
    }
}
