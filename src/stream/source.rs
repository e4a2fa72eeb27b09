//! From a block number to a place in a file.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::{fmt, io};

use super::descriptors::{Descriptors, FileKey};
use super::device::{Device, ReadAt, Reader};
use super::error::Error;
use super::file::OpenFile;
use super::source_options::SourceOptions;
use crate::checksum::PageSize;

/// A file, a segmented relation or any other bytes to read from. Clones are cheap and share the
/// open files. It belongs to no engine, and a forked child may use it with an engine of its own.
///
/// Needs the feature `stream`.
#[derive(Clone)]
pub struct Source {
    shared: Arc<Shared>,
    is_plain: bool,
}

struct Shared {
    number: u64,
    /// The reader, or the first file if that is kept open.
    first: Option<Box<dyn Device>>,
    /// Absolute, so that later opens do not depend on the process's folder. Empty if there are none.
    path: PathBuf,
    segment_pages: Option<u32>,
    options: SourceOptions,
    len_bytes: u64,
    /// Where block 0 lies in the file.
    start: u64,
    /// The engines that may have its files open.
    engines: Mutex<Vec<Weak<Descriptors>>>,
}

impl Drop for Shared {
    fn drop(&mut self) {
        let engines = self.engines.get_mut().unwrap_or_else(PoisonError::into_inner);
        engines.iter().filter_map(Weak::upgrade).for_each(|engine| engine.forget(self.number));
    }
}

impl Shared {
    fn new(first: Box<dyn Device>, len_bytes: u64, options: &SourceOptions) -> Self {
        static SOURCES: AtomicU64 = AtomicU64::new(0);
        Self {
            number: SOURCES.fetch_add(1, Relaxed),
            first: Some(first),
            path: PathBuf::new(),
            segment_pages: None,
            options: *options,
            len_bytes,
            start: 0,
            engines: Mutex::default(),
        }
    }

    fn of_file(path: &Path, options: &SourceOptions, has_segments: bool) -> Result<Self, Error> {
        let file = OpenFile::new(path, options)?;
        let len_bytes = file.len_bytes;
        let mut shared = Self::new(Box::new(file), len_bytes, options);
        shared.first.take_if(|_| options.close_when_idle);
        if has_segments || options.close_when_idle {
            shared.path = std::path::absolute(path)
                .map_err(|source| Error::Open { path: path.into(), source })?;
        }
        Ok(shared)
    }

    fn path_of(&self, segment: u32) -> PathBuf {
        let mut path = self.path.clone().into_os_string();
        if segment > 0 {
            path.push(format!(".{segment}"));
        }
        path.into()
    }

    fn into_source(self) -> Source {
        Source { shared: Arc::new(self), is_plain: false }
    }
}

impl Source {
    /// One file, whose blocks count from 0. For a later segment of a relation, set
    /// [`SourceOptions::first_block`].
    ///
    /// # Errors
    ///
    /// If it cannot be opened, is neither a regular file nor a block device, or refuses direct I/O.
    pub fn file(path: impl AsRef<Path>, options: &SourceOptions) -> Result<Self, Error> {
        Shared::of_file(path.as_ref(), options, false).map(Shared::into_source)
    }

    /// One fork of a relation, by the path of its first segment. Blocks count through `path`,
    /// `path.1`, `path.2` and so on, which an engine opens when it needs them.
    ///
    /// # Errors
    ///
    /// As for [`Source::file`], or if the segment size is 0 or a file exceeds it, or
    /// [`SourceOptions::first_block`] is set.
    pub fn relation(path: impl AsRef<Path>, options: &SourceOptions) -> Result<Self, Error> {
        let page_bytes = options.page_size.bytes() as u64;
        let pages = options.segment_pages.unwrap_or(((1 << 30) / page_bytes) as u32);
        if pages == 0 {
            return Err(Error::options("a segment must have at least one page"));
        }
        if options.first_block != 0 {
            return Err(Error::options(
                "a relation starts at block 0; `first_block` is for one file",
            ));
        }
        // Its last pages would never be read.
        let refuse_if_long = |path: &Path, bytes: u64| match bytes > u64::from(pages) * page_bytes {
            true => {
                Err(Error::options(format!("{path:?} is longer than a segment of {pages} pages")))
            }
            false => Ok(()),
        };
        let mut shared = Shared::of_file(path.as_ref(), options, true)?;
        refuse_if_long(path.as_ref(), shared.len_bytes)?;
        shared.segment_pages = Some(pages);
        for segment in 1..=u32::MAX / pages {
            let path = shared.path_of(segment);
            match path.metadata().map(|metadata| metadata.len()) {
                Ok(0) => {}
                Ok(bytes) => {
                    refuse_if_long(&path, bytes)?;
                    shared.len_bytes = u64::from(segment * pages) * page_bytes + bytes;
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => break,
                Err(source) => return Err(Error::Open { path, source }),
            }
        }
        Ok(shared.into_source())
    }

    /// Any bytes, taken as one file of `len_bytes`. With [`SourceOptions::direct`], every read is
    /// expected to wait. A ring cannot read these, so the workers do in its place.
    ///
    /// # Errors
    ///
    /// If the reader's [alignment](ReadAt::alignment) does not divide the page size.
    pub fn reader(
        reader: impl ReadAt,
        len_bytes: u64,
        options: &SourceOptions,
    ) -> Result<Self, Error> {
        let (alignment, page_bytes) = (reader.alignment(), options.page_size.bytes());
        if !page_bytes.is_multiple_of(alignment) {
            return Err(Error::options(format!(
                "the reader needs blocks of {alignment} bytes, and pages have {page_bytes}"
            )));
        }
        Ok(Shared::new(Box::new(Reader { reader, alignment }), len_bytes, options).into_source())
    }

    /// A stretch of a regular file that is open for blocking reads. The path is for messages. For
    /// direct reads the stretch must start at a multiple of [`alignment`](Self::alignment).
    #[cfg(feature = "cluster")]
    pub(crate) fn stretch(
        file: std::fs::File,
        bytes: std::ops::Range<u64>,
        path: &Path,
        options: &SourceOptions,
    ) -> Result<Self, Error> {
        let file = OpenFile::adopt(file, bytes.end, path, options)?;
        let mut shared = Shared::new(Box::new(file), bytes.end - bytes.start, options);
        shared.start = bytes.start;
        Ok(shared.into_source())
    }

    #[cfg(feature = "archive")]
    pub(crate) fn alignment(&self) -> usize {
        self.shared.first.as_ref().map_or(1, |first| first.alignment())
    }

    /// The same source as plain bytes, in blocks of the page size. They are never verified, and the
    /// block in which a file ends is delivered as short as it is.
    pub fn plain_bytes(&self) -> Self {
        Self { shared: self.shared.clone(), is_plain: true }
    }

    /// Its length when it was opened; for a relation, up to the first segment that is missing.
    /// Streams do not stop there: they can read what has been added since.
    pub fn len_bytes(&self) -> u64 {
        self.shared.len_bytes
    }

    /// The pages in [`len_bytes`](Self::len_bytes). A last page that is cut short counts, so that
    /// reading `0..pages()` reports it.
    pub fn pages(&self) -> u32 {
        let pages = self.len_bytes().div_ceil(self.page_size().bytes() as u64);
        u32::try_from(pages).unwrap_or(u32::MAX)
    }

    /// The size of its pages.
    #[inline]
    pub fn page_size(&self) -> PageSize {
        self.shared.options.page_size
    }

    /// Equal for clones, and larger for a source that was made later.
    #[inline]
    pub(super) fn identity(&self) -> u64 {
        2 * self.shared.number + u64::from(self.is_plain)
    }

    #[inline]
    pub(super) fn is_direct(&self) -> bool {
        self.shared.options.direct
    }

    #[inline]
    pub(super) fn is_plain(&self) -> bool {
        self.is_plain
    }

    pub(super) fn is_file(&self) -> bool {
        self.shared.first.as_ref().is_none_or(|first| first.descriptor().is_some())
    }

    /// How many blocks from this one on can go into one read. At least 1.
    #[inline]
    pub(super) fn adjacent_pages(&self, block: u32) -> u32 {
        let first_block = self.shared.options.first_block;
        let numbered = u32::MAX.saturating_sub(block.saturating_add(first_block));
        let in_segment = self.shared.segment_pages.map_or(u32::MAX, |pages| pages - block % pages);
        numbered.clamp(1, in_segment)
    }

    /// The number that a block's checksum depends on.
    #[inline]
    pub(super) fn relation_block(&self, block: u32) -> Option<u32> {
        block.checked_add(self.shared.options.first_block)
    }

    /// A block's segment, and its offset there.
    #[inline]
    pub(super) fn locate(&self, block: u32) -> (u32, u64) {
        let (segment, in_file) = match self.shared.segment_pages {
            Some(pages) => (block / pages, block % pages),
            None => (0, block),
        };
        (segment, self.shared.start + u64::from(in_file) * self.page_size().bytes() as u64)
    }

    /// The segment's device, if the source itself holds it.
    #[inline]
    pub(super) fn own_device(&self, segment: u32) -> Option<&dyn Device> {
        self.shared.first.as_deref().filter(|_| segment == 0)
    }

    pub(super) fn file_key(&self, segment: u32) -> FileKey {
        (self.shared.number, segment)
    }

    /// Notes that an engine is to keep a file of this source open. False if the list is locked,
    /// which is not waited for: in a forked child it may stay so.
    pub(super) fn remember_engine(&self, descriptors: &Arc<Descriptors>) -> bool {
        let Ok(mut engines) = self.shared.engines.try_lock() else { return false };
        if !engines.iter().any(|engine| engine.as_ptr() == Arc::as_ptr(descriptors)) {
            engines.retain(|engine| engine.strong_count() > 0);
            engines.push(Arc::downgrade(descriptors));
        }
        true
    }

    pub(super) fn open_segment(&self, segment: u32) -> io::Result<OpenFile> {
        let opened = OpenFile::new(&self.shared.path_of(segment), &self.shared.options);
        opened.map_err(|error| match error {
            // The engine acts on these, and the file's name would say nothing.
            Error::Open { source, .. }
                if matches!(source.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) =>
            {
                source
            }
            Error::Open { ref source, .. } => io::Error::new(source.kind(), error),
            _ => io::Error::new(io::ErrorKind::Unsupported, error),
        })
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Source").field("len_bytes", &self.len_bytes()))
            .field("options", &self.shared.options)
            .finish_non_exhaustive()
    }
}
