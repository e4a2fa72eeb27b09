//! The system calls that tell what is in the page cache, and that read without adding to it.
//!
//! Only Linux has them. Elsewhere no page is known to be missing, and files are read as usual.
#![allow(unsafe_code)]

use std::ops::Range;

/// The parts of a range of a file that are not in the page cache.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Gaps {
    /// In bytes, ascending, and in whole pages of the system.
    pub ranges: Vec<Range<u64>>,
    /// Whether no page of the range is cached.
    pub is_whole: bool,
    /// Whether a cached page of the range is known to be dirty.
    pub has_dirty_pages: bool,
    /// Whether the kernel does not say. There are then no ranges.
    pub is_hidden: bool,
}

#[cfg(target_os = "linux")]
pub(super) use linux::{RWF_DONTCACHE, gaps, reopen};

#[cfg(not(target_os = "linux"))]
pub(super) const RWF_DONTCACHE: i32 = 0;

#[cfg(not(target_os = "linux"))]
pub(super) fn gaps(_: &std::fs::File, _: Range<u64>) -> Gaps {
    Gaps::default()
}

#[cfg(not(target_os = "linux"))]
pub(super) fn reopen(_: &std::fs::File) -> std::io::Result<std::fs::File> {
    Err(std::io::ErrorKind::Unsupported.into())
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs::File;
    use std::io;
    use std::ops::Range;
    use std::os::fd::AsRawFd;

    #[cfg(not(target_env = "gnu"))]
    use libc::mmap;
    #[cfg(target_env = "gnu")]
    use libc::mmap64 as mmap;

    use super::Gaps;

    /// The kernel drops the pages that such a read has brought into the cache. It needs Linux 6.14.
    pub const RWF_DONTCACHE: i32 = 0x80;
    /// It needs Linux 6.5, and has this number on every processor but MIPS.
    const SYS_CACHESTAT: libc::c_long = 451;
    const PAGES_PER_MAPPING: usize = 4096;
    /// A page at this distance from a read is beyond the end of any file that we expect.
    const FAR_BYTES: u64 = 1 << 42;

    pub fn gaps(file: &File, bytes: Range<u64>) -> Gaps {
        let hidden = Gaps { is_hidden: true, ..Gaps::default() };
        // SAFETY: the call takes only an integer.
        let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
        let pages = bytes.start / page_bytes..bytes.end.div_ceil(page_bytes);
        if bytes.is_empty() {
            return Gaps::default();
        }
        // This is the cheaper call, but on overlayfs it sees nothing. So only "all" is believed.
        let [cached, dirty, ..] = cachestat(file, &bytes).unwrap_or_default();
        if cached >= pages.end - pages.start {
            return Gaps::default();
        }
        let mut ranges: Vec<Range<u64>> = Vec::new();
        let mut resident = [0; PAGES_PER_MAPPING];
        for first in pages.clone().step_by(PAGES_PER_MAPPING) {
            let resident =
                &mut resident[..(pages.end - first).min(PAGES_PER_MAPPING as u64) as usize];
            if !mincore(file, first * page_bytes, page_bytes as usize, resident) {
                return hidden;
            }
            for (page, _) in (first..).zip(resident).filter(|(_, flags)| **flags & 1 == 0) {
                match ranges.last_mut() {
                    Some(last) if last.end == page * page_bytes => last.end += page_bytes,
                    _ => ranges.push(page * page_bytes..(page + 1) * page_bytes),
                }
            }
        }
        // To a user who neither owns a file nor may write to it, Linux reports every page as cached,
        // even one that the file does not have.
        let mut far = [0];
        if ranges.is_empty() {
            mincore(file, pages.end * page_bytes + FAR_BYTES, page_bytes as usize, &mut far);
        }
        if far[0] & 1 == 1 {
            return hidden;
        }
        let is_whole = ranges.first() == Some(&(pages.start * page_bytes..pages.end * page_bytes));
        Gaps { ranges, is_whole, has_dirty_pages: dirty > 0, is_hidden: false }
    }

    /// Counts the pages that are cached, those that are dirty, and three other kinds.
    fn cachestat(file: &File, bytes: &Range<u64>) -> Option<[u64; 5]> {
        let (range, mut counts) = ([bytes.start, bytes.end - bytes.start], [0; 5]);
        let (descriptor, flags) = (libc::c_long::from(file.as_raw_fd()), 0 as libc::c_long);
        // SAFETY: the kernel reads two 64-bit numbers and writes five, which the arrays have.
        let result = unsafe {
            libc::syscall(SYS_CACHESTAT, descriptor, &raw const range, &raw mut counts, flags)
        };
        (result == 0).then_some(counts)
    }

    /// Sets the lowest bit of each byte of `resident` if that page is cached.
    fn mincore(file: &File, offset: u64, page_bytes: usize, resident: &mut [u8]) -> bool {
        let (len, anywhere) = (resident.len() * page_bytes, std::ptr::null_mut());
        // SAFETY: the mapping is new, is never touched, and is removed here. The kernel writes one
        // byte for each of its pages.
        unsafe {
            let (descriptor, offset) = (file.as_raw_fd(), offset as _);
            let mapping =
                mmap(anywhere, len, libc::PROT_READ, libc::MAP_SHARED, descriptor, offset);
            if mapping == libc::MAP_FAILED {
                return false;
            }
            let result = libc::mincore(mapping, len, resident.as_mut_ptr());
            libc::munmap(mapping, len);
            result == 0
        }
    }

    /// Opens the same file again, whatever has become of its path. Unlike a duplicate, the new
    /// descriptor has flags of its own.
    pub fn reopen(file: &File) -> io::Result<File> {
        File::open(format!("/proc/self/fd/{}", file.as_raw_fd()))
    }
}
