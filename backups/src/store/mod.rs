//! The local file system and S3 as one storage. A path that begins with `s3://` is in S3.

#[cfg_attr(not(feature = "s3"), path = "no_s3.rs")]
mod s3;
mod stamp;

use std::collections::{BTreeMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pagesum::cluster::{Content, Entries, FileInfo, FileKind, LocalStorage, Storage};
use pagesum::stream::ReadOnce;

use crate::decode::Bytes;
use s3::S3;
pub use s3::Snapshot;
pub use stamp::Stamp;

/// No file of a backup lies deeper.
const MAX_DEPTH: usize = 12;
/// The requests that are kept in flight, so that their latency does not add up.
const PREFETCHED_FILES: usize = 256;

/// Tells whether to stop waiting.
pub type IsStopped = Arc<dyn Fn() -> bool + Send + Sync>;

pub struct Store {
    local: LocalStorage,
    s3: S3,
    /// Whether local files are kept out of the operating system's cache.
    reads_once: bool,
}

/// Whether the path begins with `s3://`.
pub fn is_s3(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().starts_with(b"s3://")
}

/// Cuts an address such as `s3://key:secret@host/bucket` down to `s3://`, so that it can be printed.
/// The name of a bucket has neither `:` nor `@`, and any other path stays as it is.
pub fn without_secret(path: &Path) -> &Path {
    let bucket = path.iter().nth(1).filter(|_| is_s3(path)).unwrap_or_default();
    if bucket.as_encoded_bytes().iter().any(|byte| b":@".contains(byte)) {
        "s3://".as_ref()
    } else {
        path
    }
}

/// The names in a directory, and whether each is a directory.
pub type Names = BTreeMap<OsString, bool>;

impl Store {
    pub fn new(endpoint: Option<String>, is_stopped: IsStopped, reads_once: bool) -> Self {
        Self { local: LocalStorage::default(), s3: S3::new(endpoint, is_stopped), reads_once }
    }

    /// A directory that does not exist is empty, as it is in S3.
    pub fn names(&self, directory: &Path) -> io::Result<Names> {
        let is_absent =
            |kind| matches!(kind, io::ErrorKind::NotFound | io::ErrorKind::NotADirectory);
        let entries = match self.list(directory) {
            Err(cause) if is_absent(cause.kind()) => return Ok(Names::new()),
            entries => entries?,
        };
        let describe = |entry: pagesum::cluster::DirectoryEntry| {
            let is_linked = || entry.kind == FileKind::Link && directory.join(&entry.name).is_dir();
            let is_directory = entry.kind == FileKind::Directory || is_linked();
            (entry.name, is_directory)
        };
        entries.map(|entry| entry.map(describe)).collect()
    }

    /// For a regular file.
    pub fn stamp(&self, path: &Path) -> io::Result<Stamp> {
        if is_s3(path) { self.s3.stamp(path) } else { Stamp::of_file(&fs::metadata(path)?) }
    }

    /// The bytes in the range, as far as the file has them.
    pub fn read(&self, path: &Path, range: Range<u64>) -> io::Result<Bytes> {
        if is_s3(path) {
            return self.s3.read(path, range);
        }
        // Opening a named pipe would wait.
        let len = self.stamp(path)?.len;
        let mut file = File::open(path)?;
        if self.reads_once {
            return Ok(Box::new(ReadOnce::new(file, range)?));
        }
        if range.start > 0 {
            file.seek(SeekFrom::Start(range.start.min(len)))?;
        }
        Ok(Box::new(file.take(range.end.saturating_sub(range.start))))
    }

    pub fn read_all(&self, path: &Path) -> io::Result<Bytes> {
        self.read(path, 0..u64::MAX)
    }

    /// Begins what [`read`](Self::read) would do for the same range, if the file is in a snapshot.
    pub fn prefetch_range(&self, path: &Path, range: Range<u64>) {
        if is_s3(path) {
            self.s3.prefetch(path, range);
        }
    }

    /// Frees what was prefetched and has not been read.
    pub fn forget_prefetched(&self) {
        self.s3.forget_prefetched();
    }

    /// Lists everything under a directory of S3 in a few requests. For as long as the result is kept,
    /// that listing answers all questions about those paths. A local directory needs none.
    pub fn snapshot(&self, directory: &Path) -> io::Result<Option<Arc<Snapshot>>> {
        is_s3(directory).then(|| self.s3.snapshot(directory)).transpose()
    }

    /// Gives `visit` every file under a directory, by its path from there. Whatever cannot be listed
    /// or examined is left out.
    pub fn walk(&self, root: &Path, visit: &mut dyn FnMut(&Path, Stamp)) {
        let (mut waiting, mut seen) = (vec![(PathBuf::new(), 0)], HashSet::new());
        while let Some((mut inner, depth)) = waiting.pop() {
            let directory = &if depth == 0 { root.into() } else { root.join(&inner) };
            let mut found = |name: &OsStr, stamp: Option<Stamp>| {
                inner.push(name);
                match stamp {
                    Some(stamp) => visit(&inner, stamp),
                    None => waiting.extend((depth < MAX_DEPTH).then(|| (inner.clone(), depth + 1))),
                }
                inner.pop();
            };
            if is_s3(root) {
                self.list_stamps_in_s3(directory, &mut found);
            } else if fs::metadata(directory).is_ok_and(|it| seen.insert((it.dev(), it.ino()))) {
                list_local_stamps(directory, &mut found);
            }
        }
    }

    /// As [`list_local_stamps`].
    fn list_stamps_in_s3(&self, directory: &Path, found: &mut dyn FnMut(&OsStr, Option<Stamp>)) {
        for (name, is_directory) in self.names(directory).into_iter().flatten() {
            let stamp = (!is_directory).then(|| self.s3.stamp(&directory.join(&name)));
            stamp.transpose().into_iter().for_each(|stamp| found(&name, stamp));
        }
    }

    /// The same path however it was spelled.
    pub fn canonical(&self, path: &Path) -> PathBuf {
        self.local_path(path).unwrap_or_else(|| path.components().collect())
    }

    /// How many files under this path are worth prefetching.
    pub fn prefetch_count_at(path: &Path) -> usize {
        if is_s3(path) { PREFETCHED_FILES } else { 0 }
    }
}

/// Gives `found` each file with its stamp, and each directory without one. It follows links.
fn list_local_stamps(directory: &Path, found: &mut dyn FnMut(&OsStr, Option<Stamp>)) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        // Asking through the entry spares the kernel the lookup of the whole path.
        let is_link = entry.file_type().is_ok_and(|it| it.is_symlink());
        let metadata = if is_link { fs::metadata(entry.path()) } else { entry.metadata() };
        let stamp = metadata.and_then(|it| (!it.is_dir()).then(|| Stamp::of_file(&it)).transpose());
        stamp.into_iter().for_each(|stamp| found(&entry.file_name(), stamp));
    }
}

impl Storage for Store {
    fn list(&self, directory: &Path) -> io::Result<Entries<'_>> {
        match is_s3(directory) {
            true => Ok(Box::new(self.s3.list(directory)?.into_iter().map(Ok))),
            false => self.local.list(directory),
        }
    }

    fn examine(&self, path: &Path) -> io::Result<FileInfo> {
        if is_s3(path) { self.s3.examine(path) } else { self.local.examine(path) }
    }

    fn open(&self, path: &Path) -> io::Result<Content> {
        if is_s3(path) {
            self.read_all(path).map(Content::sequential)
        } else {
            self.local.open(path)
        }
    }

    fn open_from(&self, path: &Path, offset: u64) -> Option<io::Result<Bytes>> {
        Some(self.read(path, offset..u64::MAX))
    }

    fn read_link(&self, path: &Path) -> Option<PathBuf> {
        self.local.read_link(Some(path).filter(|path| !is_s3(path))?)
    }

    fn local_path(&self, path: &Path) -> Option<PathBuf> {
        self.local.local_path(Some(path).filter(|path| !is_s3(path))?)
    }

    fn prefetch(&self, path: &Path) {
        self.prefetch_range(path, 0..u64::MAX);
    }
}
