//! From a block number to a place in a file.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::device::{Device, OpenFile};
use super::{Error, SourceOptions};
use crate::checksum::PageSize;

/// A relation may have more segments than a process may have descriptors.
const OPEN_SEGMENTS: usize = 64;

/// A file or a segmented relation to read from. Clones are cheap and share the open files.
///
/// Needs the feature `stream`.
#[derive(Clone, Debug)]
pub struct Source {
    first: Arc<dyn Device>,
    later: Option<Arc<Segments>>,
    options: SourceOptions,
    len_bytes: u64,
}

#[derive(Debug)]
struct Segments {
    path: PathBuf,
    pages: u32,
    open: Mutex<VecDeque<(u32, Arc<dyn Device>)>>,
}

/// Where a block lies.
pub(super) struct Location {
    pub device: Arc<dyn Device>,
    pub offset: u64,
    pub relation_block: u32,
}

impl Source {
    /// One file, whose blocks count from 0. For a later segment of a relation, set
    /// [`SourceOptions::first_block`].
    ///
    /// # Errors
    ///
    /// If it cannot be opened, is neither a regular file nor a block device, or refuses direct I/O.
    pub fn file(path: impl AsRef<Path>, options: &SourceOptions) -> Result<Self, Error> {
        let file = OpenFile::new(path.as_ref(), options)?;
        let len_bytes = file.len_bytes;
        Ok(Self::on_device(Arc::new(file), len_bytes, options))
    }

    /// One fork of a relation, by the path of its first segment. Blocks count through `path`,
    /// `path.1`, `path.2` and so on, which are opened when they are needed.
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
        let mut source = Self::file(&path, options)?;
        refuse_if_long(path.as_ref(), source.len_bytes)?;
        // Later segments must come from the same folder even if the process changes its own.
        let path = path.as_ref();
        let path = std::path::absolute(path)
            .map_err(|source| Error::Open { path: path.into(), source })?;
        let segments = Segments { path, pages, open: Mutex::default() };
        for number in 1..=u32::MAX / pages {
            let path = segments.path_of(number);
            match path.metadata().map(|metadata| metadata.len()) {
                Ok(0) => {}
                Ok(bytes) => {
                    refuse_if_long(&path, bytes)?;
                    source.len_bytes = u64::from(number * pages) * page_bytes + bytes;
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => break,
                Err(source) => return Err(Error::Open { path, source }),
            }
        }
        source.later = Some(Arc::new(segments));
        Ok(source)
    }

    pub(super) fn on_device(
        first: Arc<dyn Device>,
        len_bytes: u64,
        options: &SourceOptions,
    ) -> Self {
        Self { first, later: None, options: *options, len_bytes }
    }

    /// Its length when it was opened; for a relation, up to the first segment that is missing.
    /// Streams do not stop there: they can read what has been added since.
    pub fn len_bytes(&self) -> u64 {
        self.len_bytes
    }

    /// The pages in [`len_bytes`](Self::len_bytes). A last page that is cut short counts, so that
    /// reading `0..pages()` reports it.
    pub fn pages(&self) -> u32 {
        let pages = self.len_bytes.div_ceil(self.page_size().bytes() as u64);
        u32::try_from(pages).unwrap_or(u32::MAX)
    }

    /// The size of its pages.
    pub fn page_size(&self) -> PageSize {
        self.options.page_size
    }

    pub(super) fn is_direct(&self) -> bool {
        self.options.direct
    }

    /// How many blocks from this one on can go into one read. At least 1.
    pub(super) fn adjacent_pages(&self, block: u32) -> u32 {
        let numbered = u32::MAX.saturating_sub(block.saturating_add(self.options.first_block));
        let in_segment =
            self.later.as_ref().map_or(u32::MAX, |later| later.pages - block % later.pages);
        numbered.clamp(1, in_segment)
    }

    pub(super) fn locate(&self, block: u32) -> io::Result<Location> {
        let relation_block = block.checked_add(self.options.first_block).ok_or_else(|| {
            io::Error::new(io::ErrorKind::InvalidInput, "its number in the relation overflows")
        })?;
        let (device, in_file) = match &self.later {
            Some(later) if block >= later.pages => {
                (later.device(block / later.pages, &self.options)?, block % later.pages)
            }
            _ => (self.first.clone(), block),
        };
        let offset = u64::from(in_file) * self.page_size().bytes() as u64;
        Ok(Location { device, offset, relation_block })
    }
}

impl Segments {
    fn path_of(&self, number: u32) -> PathBuf {
        let mut path = self.path.clone().into_os_string();
        path.push(format!(".{number}"));
        path.into()
    }

    fn device(&self, number: u32, options: &SourceOptions) -> io::Result<Arc<dyn Device>> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, device)) = open.iter().find(|(open, _)| *open == number) {
            return Ok(device.clone());
        }
        open.truncate(OPEN_SEGMENTS - 1);
        let file = OpenFile::new(&self.path_of(number), options).map_err(|error| {
            let kind = match &error {
                Error::Open { source, .. } => source.kind(),
                _ => io::ErrorKind::Unsupported,
            };
            io::Error::new(kind, error)
        })?;
        let device: Arc<dyn Device> = Arc::new(file);
        open.push_front((number, device.clone()));
        Ok(device)
    }
}
