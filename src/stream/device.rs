//! What lies under a source: a file, or anything of the caller's that can be read at an offset.

use std::io::{self, IoSliceMut};
use std::os::fd::BorrowedFd;
use std::sync::Arc;

/// Bytes that can be read at any offset, for [`Source::reader`](super::Source::reader): memory, an
/// encrypted file, or a stretch of an archive.
///
/// Several threads may read at once. A panic becomes an error for the pages that were being read.
///
/// ```
/// use std::os::unix::fs::FileExt;
/// use std::{fs::File, io};
///
/// /// One entry of a tar file.
/// struct Entry { tar: File, start: u64, len: u64 }
///
/// impl pagesum::stream::ReadAt for Entry {
///     fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
///         let count = self.len.saturating_sub(offset).min(buffer.len() as u64);
///         self.tar.read_at(&mut buffer[..count as usize], self.start + offset)
///     }
/// }
/// ```
///
/// Needs the feature `stream`.
pub trait ReadAt: Send + Sync + 'static {
    /// Reads as `pread` does: it may give fewer bytes than fit, and gives 0 only at the end.
    ///
    /// # Errors
    ///
    /// `Interrupted` and `WouldBlock` are retried. Any other is the answer for that page, and
    /// the [source](std::error::Error::source) of that answer is the error that you put inside.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;

    /// The same, if that needs no waiting. With it, polling and async callers read what is at hand
    /// themselves, and leave only the rest to the engine's threads.
    ///
    /// # Errors
    ///
    /// `WouldBlock` if it would have to wait. `Unsupported`, the default, if it cannot tell.
    fn read_cached_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let _ = (buffer, offset);
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Starts to fetch bytes that will soon be read, and does not wait for them. Returns whether it
    /// does such a thing; the default does not.
    fn advise(&self, offset: u64, len: usize) -> bool {
        let _ = (offset, len);
        false
    }

    /// What each read's offset and length must be a multiple of, such as a cipher's sector. It must
    /// divide the page size. The default is 1.
    fn alignment(&self) -> usize {
        1
    }
}

impl ReadAt for Vec<u8> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let rest = usize::try_from(offset).ok().and_then(|offset| self.get(offset..));
        io::Read::read(&mut rest.unwrap_or_default(), buffer)
    }

    fn read_cached_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.read_at(buffer, offset)
    }
}

impl<R: ReadAt + ?Sized> ReadAt for Arc<R> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        R::read_at(self, buffer, offset)
    }

    fn read_cached_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        R::read_cached_at(self, buffer, offset)
    }

    fn advise(&self, offset: u64, len: usize) -> bool {
        R::advise(self, offset, len)
    }

    fn alignment(&self) -> usize {
        R::alignment(self)
    }
}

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

    fn descriptor(&self) -> Option<BorrowedFd<'_>>;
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

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}
