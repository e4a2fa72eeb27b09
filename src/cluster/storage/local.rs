//! This machine's file system as a storage.

use std::fs::{self, File, FileType};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::interface::{Content, DirectoryEntry, Entries, FileInfo, FileKind, Storage};
use crate::cluster::error::Error;

/// This machine's file system.
///
/// Needs the feature `cluster`.
#[derive(Clone, Copy, Debug, Default)]
pub struct LocalStorage {
    owner: Option<u32>,
}

impl LocalStorage {
    /// It refuses to open the files of any other user.
    pub(crate) fn owned_by(owner: Option<u32>) -> Self {
        Self { owner }
    }
}

fn kind_of(file_type: FileType) -> FileKind {
    match () {
        () if file_type.is_file() => FileKind::File,
        () if file_type.is_dir() => FileKind::Directory,
        () if file_type.is_symlink() => FileKind::Link,
        () => FileKind::Other,
    }
}

impl Storage for LocalStorage {
    /// Most file systems tell the kind with the name, which saves a system call for each file.
    fn list(&self, directory: &Path) -> io::Result<Entries<'_>> {
        let describe = |entry: fs::DirEntry| {
            DirectoryEntry::new(
                entry.file_name(),
                entry.file_type().map_or(FileKind::Link, kind_of),
            )
        };
        Ok(Box::new(fs::read_dir(directory)?.map(move |entry| entry.map(describe))))
    }

    fn examine(&self, path: &Path) -> io::Result<FileInfo> {
        fs::metadata(path).map(|it| FileInfo::new(kind_of(it.file_type()), it.len()))
    }

    fn open(&self, path: &Path) -> io::Result<Content> {
        let file = File::open(path)?;
        match self.owner {
            Some(owner) if file.metadata()?.uid() != owner => {
                Err(io::Error::other(Error::not_owned(path, owner)))
            }
            _ => Ok(Content::file(file)),
        }
    }

    fn read_link(&self, path: &Path) -> Option<PathBuf> {
        fs::read_link(path).ok()
    }

    fn local_path(&self, path: &Path) -> Option<PathBuf> {
        fs::canonicalize(path).ok()
    }
}
