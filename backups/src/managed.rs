//! The WAL archive of a backup tool, with only those files that the tool would give to a server.
//!
//! Both tools look for a history file at the top, and for a segment in the directory that is named by
//! its first 16 digits.

use std::io;
use std::path::{Path, PathBuf};

use pagesum::cluster::{Content, DirectoryEntry, Entries, FileInfo, FileKind, Storage};

use crate::files::{Files, StoredFiles};
use crate::key::FileKey;

/// What is particular to one tool.
pub trait Rules: Send + Sync {
    /// Whether the archive's directory is certain to be the right one, and is made only with its first
    /// file. Without it, the archive is then empty.
    const MAY_BE_ABSENT: bool = false;

    fn is_served(&self, _name: &str) -> bool {
        true
    }

    /// An error says why the tool would fail when it is asked for this file.
    fn check(&self, _path: &Path) -> io::Result<()> {
        Ok(())
    }

    fn decode(&self, _path: &Path, stored: Content) -> Content {
        stored
    }
}

pub struct ManagedArchive<R> {
    stored: StoredFiles,
    root: PathBuf,
    rules: R,
}

impl<R: Rules> ManagedArchive<R> {
    pub fn new(stored: StoredFiles, root: &Path, rules: R) -> Self {
        Self { stored, root: root.into(), rules }
    }

    fn is_served(&self, path: &Path) -> bool {
        let inner = path.strip_prefix(&self.root).ok().and_then(Path::to_str).unwrap_or_default();
        let (directory, name) = inner.rsplit_once('/').unwrap_or(("", inner));
        let home = if name.contains(".history") { Some("") } else { name.get(..16) };
        home == Some(directory) && self.rules.is_served(name)
    }
}

impl<R: Rules> Storage for ManagedArchive<R> {
    fn list(&self, directory: &Path) -> io::Result<Entries<'_>> {
        let is_empty = |cause: &io::Error| {
            R::MAY_BE_ABSENT && cause.kind() == io::ErrorKind::NotFound && directory == self.root
        };
        let entries = match self.stored.list(directory) {
            Err(cause) if is_empty(&cause) => Box::new(std::iter::empty()),
            entries => entries?,
        };
        let directory = directory.to_owned();
        let is_shown = move |it: &DirectoryEntry| {
            let path = directory.join(&it.name);
            let is_directory =
                || self.examine(&path).is_ok_and(|it| it.kind == FileKind::Directory);
            self.is_served(&path) || it.kind != FileKind::File && is_directory()
        };
        Ok(Box::new(entries.filter(move |it| it.as_ref().map_or(true, &is_shown))))
    }

    fn examine(&self, path: &Path) -> io::Result<FileInfo> {
        self.stored.examine(path)
    }

    fn open(&self, path: &Path) -> io::Result<Content> {
        self.rules.check(path)?;
        Ok(self.rules.decode(path, self.stored.open(path)?))
    }

    fn prefetch_count(&self) -> usize {
        self.stored.prefetch_count()
    }

    fn prefetch(&self, path: &Path) {
        self.stored.prefetch(path);
    }
}

impl<R: Rules> Files for ManagedArchive<R> {
    fn key(&self, path: &Path) -> Option<FileKey> {
        (self.is_served(path) && self.rules.check(path).is_ok()).then(|| self.stored.key(path))?
    }
}
