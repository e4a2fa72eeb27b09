//! From a block number to a place in a file.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::{fmt, io};

use super::descriptors::{Descriptors, FileKey};
use super::device::{Device, Reader};
use super::error::Error;
use super::file::{FileId, OpenFile, len_at};
use super::freshness::{Clock, LastCheck};
use super::reader::ReadAt;
use super::recheck::History;
use super::source_options::SourceOptions;
use crate::checksum::PageSize;

/// A file, a segmented relation or any other bytes to read from. Clones are cheap and share the
/// open files. It belongs to no engine, and a forked child may use it with an engine of its own.
///
/// A source follows its path. If a file is replaced, requests get the pages of the new file within
/// one second, and immediately after [`refresh`](Self::refresh).
///
/// Needs the feature `stream`.
#[derive(Clone)]
pub struct Source {
    shared: Arc<Shared>,
    is_plain: bool,
}

struct Shared {
    number: u64,
    first: First,
    /// Absolute, so that later opens do not depend on the working directory. Empty if the source
    /// follows no path.
    path: PathBuf,
    segment_pages: Option<u32>,
    options: SourceOptions,
    clock: Clock,
    len_bytes: AtomicU64,
    len_check: LastCheck,
    /// Held by the one thread that may store a new length.
    measuring: Mutex<()>,
    /// Where block 0 lies in the file.
    start: u64,
    rechecks: History,
    /// The engines that may have its files open.
    engines: Mutex<Vec<Weak<Descriptors>>>,
}

/// Where the first segment is read from.
enum First {
    /// A reader, or a file whose path is not followed.
    Fixed(Box<dyn Device>),
    /// A file that the source keeps open. Reads take no lock on it, so it cannot be exchanged: once
    /// it is stale, engines open the path as they do for later segments.
    Kept { file: OpenFile, is_stale: AtomicBool },
    /// Engines open it when they need it.
    OnDemand,
}

/// Whether a segment can be read from a device that the source itself holds.
pub(super) enum OwnDevice {
    Current,
    /// It must be compared with its path first.
    Unchecked,
    Absent,
}

impl Drop for Shared {
    fn drop(&mut self) {
        let engines = self.engines.get_mut().unwrap_or_else(PoisonError::into_inner);
        engines.iter().filter_map(Weak::upgrade).for_each(|engine| engine.forget(self.number));
    }
}

impl Shared {
    fn new(first: First, len_bytes: u64, options: &SourceOptions) -> Self {
        static SOURCES: AtomicU64 = AtomicU64::new(0);
        Self {
            number: SOURCES.fetch_add(1, Relaxed),
            first,
            path: PathBuf::new(),
            segment_pages: None,
            options: *options,
            clock: Clock::default(),
            len_bytes: len_bytes.into(),
            len_check: LastCheck::default(),
            measuring: Mutex::default(),
            start: 0,
            rechecks: History::default(),
            engines: Mutex::default(),
        }
    }

    fn of_file(
        path: &Path,
        options: &SourceOptions,
        segment_pages: Option<u32>,
    ) -> Result<Self, Error> {
        let mut shared = Self::new(First::OnDemand, 0, options);
        let began = shared.clock.now();
        let file = OpenFile::new(path, options)?;
        let absolute = std::path::absolute(path)
            .map_err(|source| Error::Open { path: path.into(), source })?;
        // The number of a descriptor may come to mean an unrelated file.
        if segment_pages.is_none() && !options.close_when_idle && names_descriptor(&absolute) {
            let len_bytes = file.len_bytes;
            return Ok(Self::new(First::Fixed(Box::new(file)), len_bytes, options));
        }
        (shared.path, shared.segment_pages) = (absolute, segment_pages);
        shared.len_bytes = shared.measure(file.len_bytes)?.into();
        shared.len_check.record(began);
        if !options.close_when_idle {
            file.last_check.record(began);
            shared.first = First::Kept { file, is_stale: false.into() };
        }
        Ok(shared)
    }

    /// The length of all segments, given that of the first.
    fn measure(&self, first_bytes: u64) -> Result<u64, Error> {
        let Some(pages) = self.segment_pages else { return Ok(first_bytes) };
        let segment_bytes = u64::from(pages) * self.options.page_size.bytes() as u64;
        let mut len_bytes = 0;
        for segment in 0..=u32::MAX / pages {
            let path = self.path_of(segment);
            match if segment == 0 { Ok(first_bytes) } else { path.metadata().map(|it| it.len()) } {
                Ok(0) => {}
                // Its last pages would never be read.
                Ok(bytes) if bytes > segment_bytes => {
                    let message = format!("{path:?} is longer than a segment of {pages} pages");
                    return Err(Error::options(message));
                }
                Ok(bytes) => len_bytes = u64::from(segment) * segment_bytes + bytes,
                Err(error) if error.kind() == io::ErrorKind::NotFound => break,
                Err(source) => return Err(Error::Open { path, source }),
            }
        }
        Ok(len_bytes)
    }

    fn measure_again(&self) -> Result<u64, Error> {
        // The lock is not waited for: in a forked child it may stay locked.
        let (turn, began) = (self.measuring.try_lock(), self.clock.now());
        let first_bytes =
            len_at(&self.path).map_err(|source| Error::Open { path: self.path.clone(), source });
        let measured = first_bytes.and_then(|bytes| self.measure(bytes));
        if turn.is_ok() {
            measured.iter().for_each(|&bytes| self.len_bytes.store(bytes, SeqCst));
            self.len_check.record(began);
        }
        measured
    }

    /// Whether a segment's path still leads to this file. It asks the system once per period.
    fn is_current(&self, file: &OpenFile, segment: u32, may_be_deleted: bool) -> bool {
        let began = self.clock.now();
        if file.last_check.is_recent(began) {
            return true;
        }
        let is_current = match self.path_of(segment).metadata() {
            Ok(metadata) => FileId::of(&metadata) == file.id,
            Err(error) if is_missing(&error) => may_be_deleted,
            // A process that has dropped its privileges may still read what it opened before.
            Err(error) => error.kind() == io::ErrorKind::PermissionDenied,
        };
        if is_current {
            file.last_check.record(began);
        }
        is_current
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

fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// Whether it is a path such as `/dev/fd/5` or `/proc/self/fd/5`.
fn names_descriptor(path: &Path) -> bool {
    let is_in_fd = path.parent().is_some_and(|parent| parent.ends_with("fd"));
    is_in_fd && (path.starts_with("/dev") || path.starts_with("/proc"))
}

impl Source {
    /// One file, whose blocks count from 0. For a later segment of a relation, set
    /// [`SourceOptions::first_block`].
    ///
    /// A file that is deleted and not replaced, such as a temporary file, can still be read until
    /// [`refresh`](Self::refresh) is called, unless the source is
    /// [`close_when_idle`](SourceOptions::close_when_idle).
    ///
    /// # Errors
    ///
    /// If it cannot be opened, is neither a regular file nor a block device, or refuses direct I/O.
    pub fn file(path: impl AsRef<Path>, options: &SourceOptions) -> Result<Self, Error> {
        Shared::of_file(path.as_ref(), options, None).map(Shared::into_source)
    }

    /// One fork of a relation, by the path of its first segment. Blocks count through `path`,
    /// `path.1`, `path.2` and so on, which an engine opens when it needs them. Within one second
    /// after a segment is deleted, requests for its pages fail.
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
        Shared::of_file(path.as_ref(), options, Some(pages)).map(Shared::into_source)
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
        let first = First::Fixed(Box::new(Reader { reader, alignment }));
        Ok(Shared::new(first, len_bytes, options).into_source())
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
        let mut shared =
            Shared::new(First::Fixed(Box::new(file)), bytes.end - bytes.start, options);
        shared.start = bytes.start;
        Ok(shared.into_source())
    }

    #[cfg(feature = "archive")]
    pub(crate) fn alignment(&self) -> usize {
        if let First::Fixed(device) = &self.shared.first { device.alignment() } else { 1 }
    }

    /// The same source as plain bytes, in blocks of the page size. They are never verified, and the
    /// block in which a file ends is delivered as short as it is.
    pub fn plain_bytes(&self) -> Self {
        Self { shared: self.shared.clone(), is_plain: true }
    }

    /// Makes the source and its clones notice at once that files were replaced, deleted or resized,
    /// which otherwise takes up to a second. It applies to all later requests, on every engine. For
    /// a [`reader`](Self::reader) it does nothing.
    ///
    /// # Errors
    ///
    /// If the first file is missing, or a segment cannot be examined or is too long. The length
    /// then stays as it was, and requests for the pages of a missing file fail.
    pub fn refresh(&self) -> Result<(), Error> {
        let shared = &*self.shared;
        shared.clock.skip_period();
        if matches!(shared.first, First::Fixed(_)) {
            return Ok(());
        }
        let measured = shared.measure_again();
        if let (Err(Error::Open { source, .. }), First::Kept { is_stale, .. }) =
            (&measured, &shared.first)
        {
            is_stale.fetch_or(is_missing(source), SeqCst);
        }
        measured.map(drop)
    }

    /// Its length; for a relation, up to the first segment that is missing. The value is at most one
    /// second old, so this call sometimes examines the files. If that fails, it returns the last
    /// known length. Streams do not stop there: they can read what has been added since.
    pub fn len_bytes(&self) -> u64 {
        let shared = &*self.shared;
        let is_known = matches!(shared.first, First::Fixed(_))
            || shared.len_check.is_recent(shared.clock.now());
        let measured = if is_known { None } else { shared.measure_again().ok() };
        measured.unwrap_or_else(|| shared.len_bytes.load(SeqCst))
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
    pub(super) fn is_read_once(&self) -> bool {
        self.shared.options.read_once && !self.is_direct()
    }

    #[inline]
    pub(super) fn is_plain(&self) -> bool {
        self.is_plain
    }

    pub(super) fn is_file(&self) -> bool {
        !matches!(&self.shared.first, First::Fixed(device) if device.as_file().is_none())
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

    /// It makes no system call.
    #[inline]
    pub(super) fn own_device_state(&self, segment: u32) -> OwnDevice {
        match &self.shared.first {
            First::Fixed(_) => OwnDevice::Current,
            First::Kept { file, is_stale } if segment == 0 && !is_stale.load(SeqCst) => {
                match self.was_checked_recently(file) {
                    true => OwnDevice::Current,
                    false => OwnDevice::Unchecked,
                }
            }
            First::Kept { .. } | First::OnDemand => OwnDevice::Absent,
        }
    }

    /// Whether the segment is to be read from [`own_device`](Self::own_device). It may wait.
    pub(super) fn check_own_device(&self, segment: u32) -> bool {
        let shared = &*self.shared;
        match (self.own_device_state(segment), &shared.first) {
            (OwnDevice::Unchecked, First::Kept { file, is_stale }) => {
                let is_current = shared.is_current(file, 0, shared.segment_pages.is_none());
                !is_stale.fetch_or(!is_current, SeqCst) && is_current
            }
            (state, _) => matches!(state, OwnDevice::Current),
        }
    }

    #[inline]
    pub(super) fn own_device(&self) -> &dyn Device {
        match &self.shared.first {
            First::Fixed(device) => &**device,
            First::Kept { file, .. } => file,
            First::OnDemand => unreachable!("the source holds a device"),
        }
    }

    #[inline]
    pub(super) fn was_checked_recently(&self, file: &OpenFile) -> bool {
        file.last_check.is_recent(self.shared.clock.now())
    }

    /// Whether a file that an engine has opened is still this segment. It may wait.
    pub(super) fn is_current(&self, file: &OpenFile, segment: u32) -> bool {
        self.shared.is_current(file, segment, false)
    }

    pub(super) fn rechecks(&self) -> &History {
        &self.shared.rechecks
    }

    pub(super) fn file_key(&self, segment: u32) -> FileKey {
        (self.shared.number, segment.into())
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
        let began = self.shared.clock.now();
        let opened = OpenFile::new(&self.shared.path_of(segment), &self.shared.options);
        opened.iter().for_each(|file| file.last_check.record(began));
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
        (f.debug_struct("Source").field("len_bytes", &self.shared.len_bytes))
            .field("options", &self.shared.options)
            .finish_non_exhaustive()
    }
}
