//! The interface to a place that holds files.

use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::summaries::Summaries;
use crate::stream::ReadAt;

/// A place that holds files: the local file system, an object store, or a view of a backup tool's
/// repository that presents one backup as a data directory.
///
/// pagesum only appends names to the paths that you give it, and reports show those paths as they
/// are. So a path may have any form, such as `s3://bucket/prefix`. Several threads call the methods
/// at once.
///
/// The kind of an error decides the verdict:
///
/// | [`io::ErrorKind`] | Meaning |
/// |---|---|
/// | `NotFound` | There is no such file or directory. |
/// | `InvalidData` | The stored form of the file is proved to be corrupt. A full check reports damage. |
/// | Any other | The file could not be checked. |
///
/// Needs the feature `cluster`.
pub trait Storage: Send + Sync {
    /// The names in a directory, in any order, without `.` and `..`. Links are not followed.
    ///
    /// # Errors
    /// The directory cannot be listed.
    fn list(&self, directory: &Path) -> io::Result<Entries<'_>>;

    /// What is at a path. Links are followed.
    ///
    /// # Errors
    /// Nothing is there, or it cannot be examined.
    fn examine(&self, path: &Path) -> io::Result<FileInfo>;

    /// Opens a path that was listed or examined as a [`FileKind::File`].
    ///
    /// # Errors
    /// The file cannot be opened.
    fn open(&self, path: &Path) -> io::Result<Content>;

    /// The bytes of a file from an offset on. It lets a check pass over members of an uncompressed
    /// archive whose content is [sequential](Content::sequential). By default, they are read.
    fn open_from(&self, path: &Path, offset: u64) -> Option<io::Result<Box<dyn Read + Send>>> {
        let _ = (path, offset);
        None
    }

    /// The target of a symbolic link. By default, no path is a link.
    fn read_link(&self, path: &Path) -> Option<PathBuf> {
        let _ = path;
        None
    }

    /// The canonical path in this machine's file system, if the file lies there. A server can be
    /// running only on such a data directory. By default, no path has one.
    fn local_path(&self, path: &Path) -> Option<PathBuf> {
        let _ = path;
        None
    }

    /// Whether a directory can exist without any file in it, which is the default. In an object
    /// store it cannot, and a missing directory is then no damage.
    fn has_empty_directories(&self) -> bool {
        true
    }

    /// How many files should be announced through [`prefetch`](Self::prefetch) before they are
    /// opened. By default, none is.
    fn prefetch_count(&self) -> usize {
        0
    }

    /// Says that a file will probably be opened soon. It must not wait.
    fn prefetch(&self, path: &Path) {
        let _ = path;
    }

    /// Where summaries of the checked files are kept. By default, none are.
    fn summaries(&self) -> Option<&dyn Summaries> {
        None
    }
}

/// The answer of [`Storage::list`].
///
/// Needs the feature `cluster`.
pub type Entries<'a> = Box<dyn Iterator<Item = io::Result<DirectoryEntry>> + Send + 'a>;

/// A name in a directory of a [`Storage`].
///
/// Needs the feature `cluster`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DirectoryEntry {
    /// The name, without the directory's path.
    pub name: OsString,
    /// What it stands for.
    pub kind: FileKind,
}

impl DirectoryEntry {
    /// Describes a name.
    pub fn new(name: impl Into<OsString>, kind: FileKind) -> Self {
        Self { name: name.into(), kind }
    }
}

/// What a name in a [`Storage`] stands for.
///
/// Needs the feature `cluster`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FileKind {
    /// A regular file.
    File,
    /// A directory.
    Directory,
    /// A symbolic link, or an entry whose kind only [`Storage::examine`] can tell.
    Link,
    /// Anything else, such as a socket.
    Other,
}

/// The answer of [`Storage::examine`].
///
/// Needs the feature `cluster`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileInfo {
    /// What it is.
    pub kind: FileKind,
    /// For a file, the bytes that [`Storage::open`] gives.
    pub len: u64,
}

impl FileInfo {
    /// Describes a file or a directory.
    pub fn new(kind: FileKind, len: u64) -> Self {
        Self { kind, len }
    }
}

/// The bytes of an open file.
///
/// Needs the feature `cluster`.
pub struct Content(pub(super) Access);

pub(super) enum Access {
    File(File),
    Positioned(Arc<dyn ReadAt>, u64),
    Sequential(Box<dyn Read + Send>),
}

impl Content {
    /// A regular file of this machine, which every read method can use.
    pub fn file(file: File) -> Self {
        Self(Access::File(file))
    }

    /// Bytes that can be read at any offset. Several jobs may share a large file, in which case
    /// each of them opens it.
    pub fn positioned(reader: impl ReadAt, len: u64) -> Self {
        Self(Access::Positioned(Arc::new(reader), len))
    }

    /// Bytes that can only be read from the start, such as the output of a decompressor. One job
    /// reads them. A file that is checked is read to its end, so the reader can verify a checksum
    /// there.
    pub fn sequential(reader: impl Read + Send + 'static) -> Self {
        Self(Access::Sequential(Box::new(reader)))
    }

    /// Reads the bytes in order on the calling thread, which suits the start of a file.
    pub fn into_reader(self) -> Box<dyn Read + Send> {
        struct Cursor(Arc<dyn ReadAt>, u64);

        impl Read for Cursor {
            fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
                self.0.read_at(buffer, self.1).inspect(|&count| self.1 += count as u64)
            }
        }

        match self.0 {
            Access::File(file) => Box::new(file),
            Access::Positioned(reader, len) => Box::new(Cursor(reader, 0).take(len)),
            Access::Sequential(reader) => reader,
        }
    }
}

impl fmt::Debug for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Content").finish_non_exhaustive()
    }
}

impl dyn Storage + '_ {
    pub(crate) fn kind_of(&self, path: &Path) -> Option<FileKind> {
        self.examine(path).ok().map(|info| info.kind)
    }

    pub(crate) fn is_directory(&self, path: &Path) -> bool {
        self.kind_of(path) == Some(FileKind::Directory)
    }

    /// A link counts even if its target does not exist.
    pub(crate) fn exists(&self, path: &Path) -> bool {
        self.examine(path).is_ok() || self.read_link(path).is_some()
    }

    /// 0 if it cannot be told.
    pub(crate) fn len_of(&self, path: &Path) -> u64 {
        self.examine(path).map_or(0, |info| info.len)
    }

    /// The paths in a directory, as far as it can be listed.
    pub(crate) fn paths_in(&self, directory: &Path) -> impl Iterator<Item = PathBuf> + use<'_> {
        let (entries, directory) = (self.list(directory).into_iter(), directory.to_owned());
        entries.flatten().map_while(Result::ok).map(move |entry| directory.join(entry.name))
    }

    /// Opens a path that has not been listed, and so could be a named pipe.
    pub(crate) fn open_regular(&self, path: &Path) -> io::Result<Content> {
        match self.examine(path)?.kind {
            FileKind::File => self.open(path),
            _ => Err(io::Error::other("not a regular file")),
        }
    }

    /// At most `len` bytes from the start of a file.
    pub(crate) fn read_start(&self, path: &Path, len: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open_regular(path)?.into_reader().take(len).read_to_end(&mut bytes).map(|_| bytes)
    }
}
