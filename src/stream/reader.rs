//! Anything of the caller's that can be read at an offset.

use std::io;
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
