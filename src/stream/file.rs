//! One open file of pages.

use std::fs::{File, Metadata};
use std::io::{self, IoSliceMut, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::buffer::{MAX_ALIGNMENT, PageBuffer};
use super::cache_state::{CacheState, DontCache};
use super::cache_sys::{self, Gaps, RWF_DONTCACHE};
use super::error::Error;
use super::freshness::LastCheck;
use super::source_options::SourceOptions;
use super::sys;
use crate::checksum::PageSize;

/// A device and an inode number. No other file can get them while this one is open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct FileId(u64, u64);

impl FileId {
    pub fn of(metadata: &Metadata) -> Self {
        Self(metadata.dev(), metadata.ino())
    }
}

/// The length of a regular file or a block device.
pub(super) fn len_at(path: &Path) -> io::Result<u64> {
    let metadata = path.metadata()?;
    match metadata.file_type().is_block_device() {
        true => File::open(path)?.seek(SeekFrom::End(0)),
        false if metadata.is_file() => Ok(metadata.len()),
        false => Err(not_regular()),
    }
}

fn not_regular() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, "not a regular file")
}

#[derive(Debug)]
pub(super) struct OpenFile {
    pub file: File,
    pub alignment: usize,
    /// False once its file system has said that it cannot tell a miss.
    tells_misses: AtomicBool,
    /// It matters only if the file is read once.
    pub cache: CacheState,
    pub len_bytes: u64,
    /// The default for a file that was not opened by its path.
    pub id: FileId,
    /// When its path last led to it.
    pub last_check: LastCheck,
}

impl OpenFile {
    pub fn new(path: &Path, options: &SourceOptions) -> Result<Self, Error> {
        let cannot_open = |source| Error::Open { path: path.into(), source };

        // Without O_NONBLOCK, opening a named pipe waits for a writer.
        let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
        let mut file =
            File::options().read(true).custom_flags(flags).open(path).map_err(cannot_open)?;
        let metadata = file.metadata().map_err(cannot_open)?;
        let len_bytes = if metadata.is_file() {
            metadata.len()
        } else if metadata.file_type().is_block_device() {
            file.seek(SeekFrom::End(0)).map_err(cannot_open)?
        } else {
            return Err(cannot_open(not_regular()));
        };

        if !options.direct {
            sys::make_blocking(&file).map_err(cannot_open)?;
        }
        Ok(Self { id: FileId::of(&metadata), ..Self::adopt(file, len_bytes, path, options)? })
    }

    /// Unless reads are to be direct, the file must be open without `O_NONBLOCK`.
    pub fn adopt(
        file: File,
        len_bytes: u64,
        path: &Path,
        options: &SourceOptions,
    ) -> Result<Self, Error> {
        let dont_cache =
            if options.read_once && !options.direct { DontCache::Untried } else { DontCache::Off };
        let with_alignment = |file, alignment| Self {
            file,
            alignment,
            tells_misses: (!options.direct).into(),
            cache: CacheState::new(dont_cache),
            len_bytes,
            id: FileId::default(),
            last_check: LastCheck::default(),
        };
        if !options.direct {
            return Ok(with_alignment(file, 1));
        }
        let refused = |source| Error::DirectRefused { path: path.into(), source };
        let page_bytes = options.page_size.bytes();
        let alignment = sys::make_direct(&file).map_err(refused)?;
        let try_read = || {
            let mut page = PageBuffer::with_bytes(&vec![0; page_bytes]);
            let offset = if len_bytes > page_bytes as u64 { page_bytes as u64 } else { 0 };
            file.read_at(page.as_mut(), offset).is_ok()
        };
        let alignment = usable_alignment(alignment, page_bytes, try_read).map_err(refused)?;
        Ok(with_alignment(file, alignment))
    }
}

/// OpenZFS reports no alignment, or the one for writes, which is its record size. So a page is read
/// on trial before direct reads are refused.
fn usable_alignment(
    reported: Option<usize>,
    page_bytes: usize,
    can_read_page: impl FnOnce() -> bool,
) -> io::Result<usize> {
    match reported {
        None => Ok(page_bytes.min(MAX_ALIGNMENT)),
        Some(alignment) if page_bytes.is_multiple_of(alignment) => Ok(alignment),
        Some(_) if can_read_page() => Ok(page_bytes),
        Some(alignment) => Err(io::Error::other(format!(
            "it needs blocks of {alignment} bytes, and pages have {page_bytes}"
        ))),
    }
}

impl OpenFile {
    /// One `preadv`. Unless it `may_wait`, it reads only what is cached.
    #[inline]
    pub fn read_plainly(
        &self,
        into: &mut [IoSliceMut<'_>],
        offset: u64,
        may_wait: bool,
    ) -> io::Result<usize> {
        match into {
            [buffer] if may_wait => self.file.read_at(buffer, offset),
            _ if may_wait => sys::read_vectored(&self.file, into, offset),
            _ if !self.tells_misses.load(Relaxed) => Err(io::ErrorKind::Unsupported.into()),
            _ => sys::read_with_flags(&self.file, into, offset, sys::RWF_NOWAIT).inspect_err(
                |error| {
                    if refuses_flags(error) {
                        self.tells_misses.store(false, Relaxed);
                    }
                },
            ),
        }
    }

    /// The same with `RWF_DONTCACHE`. `None` if the file is not read in that way.
    #[inline]
    pub fn read_dropping(
        &self,
        into: &mut [IoSliceMut<'_>],
        offset: u64,
        may_wait: bool,
    ) -> Option<io::Result<usize>> {
        if !self.drops_what_it_reads() {
            return None;
        }
        let flags = RWF_DONTCACHE | if may_wait { 0 } else { sys::RWF_NOWAIT };
        let result = sys::read_with_flags(&self.file, into, offset, flags);
        if result.as_ref().is_err_and(refuses_flags) {
            self.cache.refuse_dont_cache();
            return None;
        }
        self.cache.accept_dont_cache();
        Some(result)
    }

    /// Whether its reads have the flag `RWF_DONTCACHE`, and none has been refused.
    #[inline]
    pub fn drops_what_it_reads(&self) -> bool {
        self.cache.dont_cache() != DontCache::Off
    }

    /// The parts of these bytes that the file has, and the cache has not.
    pub fn gaps(&self, bytes: Range<u64>) -> Gaps {
        if self.cache.is_hidden() {
            return Gaps { is_hidden: true, ..Gaps::default() };
        }
        // A read that starts past the known end is of pages that were added since.
        let end =
            if bytes.start < self.len_bytes { bytes.end.min(self.len_bytes) } else { bytes.end };
        let gaps = cache_sys::gaps(&self.file, bytes.start..end);
        self.cache.set_hidden(gaps.is_hidden);
        gaps
    }

    pub fn drop_from_cache(&self, ranges: &[Range<u64>]) {
        for range in ranges.iter().filter(|range| !range.is_empty()) {
            sys::advise(&self.file, range.start, range.end - range.start, sys::Need::NoLonger);
        }
    }

    pub fn stop_read_ahead(&self) {
        if self.cache.claim_stop_of_read_ahead() {
            sys::advise(&self.file, 0, 0, sys::Need::NoReadAhead);
        }
    }

    /// A second descriptor of the same file, for direct reads.
    pub fn reopen_direct(&self, page_size: PageSize) -> io::Result<Self> {
        let options = SourceOptions::default().page_size(page_size).direct(true);
        let opened = cache_sys::reopen(&self.file).and_then(|file| {
            Self::adopt(file, self.len_bytes, Path::new(""), &options).map_err(io::Error::other)
        });
        self.cache.set_refuses_direct(opened.is_err());
        Ok(Self { id: self.id, ..opened? })
    }
}

fn refuses_flags(error: &io::Error) -> bool {
    !matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EINTR | libc::EIO))
}

#[cfg(test)]
mod tests {
    use super::usable_alignment;

    #[test]
    fn a_large_alignment_is_tried_before_it_is_believed() {
        assert_eq!(usable_alignment(Some(512), 8192, || false).unwrap(), 512);
        assert_eq!(usable_alignment(None, 1024, || false).unwrap(), 1024);
        assert_eq!(usable_alignment(Some(128 << 10), 8192, || true).unwrap(), 8192);
        assert!(usable_alignment(Some(4096), 1024, || false).is_err());
    }
}
