//! What lies under a source: a file, or a reader of the caller's.

use std::io::{self, IoSliceMut};

use super::file::OpenFile;
use super::reader::ReadAt;
use super::sys;

/// A file or a reader, as the reading code sees it.
pub(super) trait Device: Send + Sync {
    /// One `preadv`, with all its liberties. Unless it `may_wait`, its errors are those of
    /// [`ReadAt::read_cached_at`].
    fn read(&self, into: &mut [IoSliceMut<'_>], offset: u64, may_wait: bool) -> io::Result<usize>;

    fn advise(&self, offset: u64, len: usize) -> bool;

    /// Waits for a write that is in progress at `offset`, where that is possible.
    fn wait_for_writers(&self, _offset: u64) {}

    /// What a read's offset must be a multiple of. It divides the page size.
    fn alignment(&self) -> usize;

    fn as_file(&self) -> Option<&OpenFile> {
        None
    }
}

pub(super) struct Reader<R> {
    pub reader: R,
    /// Asked once, so that it cannot change after it was checked.
    pub alignment: usize,
}

impl<R: ReadAt> Device for Reader<R> {
    fn read(&self, into: &mut [IoSliceMut<'_>], offset: u64, may_wait: bool) -> io::Result<usize> {
        let read = if may_wait { R::read_at } else { R::read_cached_at };
        let mut total = 0;
        for buffer in into {
            match read(&self.reader, buffer, offset + total as u64) {
                Ok(count) if count == buffer.len() => total += count,
                Ok(count) if count < buffer.len() => return Ok(total + count),
                // The next call meets it again.
                _ if total > 0 => break,
                Ok(_) => return Err(io::Error::other("the reader claims more bytes than fit")),
                Err(error) => return Err(error),
            }
        }
        Ok(total)
    }

    fn advise(&self, offset: u64, len: usize) -> bool {
        self.reader.advise(offset, len)
    }

    fn alignment(&self) -> usize {
        self.alignment
    }
}

impl Device for OpenFile {
    fn read(&self, into: &mut [IoSliceMut<'_>], offset: u64, may_wait: bool) -> io::Result<usize> {
        self.read_dropping(into, offset, may_wait)
            .unwrap_or_else(|| self.read_plainly(into, offset, may_wait))
    }

    fn advise(&self, offset: u64, len: usize) -> bool {
        sys::advise(&self.file, offset, len as u64, sys::Need::Soon)
    }

    fn wait_for_writers(&self, offset: u64) {
        sys::wait_for_writers(&self.file, offset);
    }

    fn alignment(&self) -> usize {
        self.alignment
    }

    fn as_file(&self) -> Option<&OpenFile> {
        Some(self)
    }
}
