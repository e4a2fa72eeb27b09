//! A storage whose files can be recognized again, from one backup or run to the next.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pagesum::cluster::{Content, DirectoryEntry, Entries, FileInfo, Storage};

use crate::decode::{Bytes, without_snappy};
use crate::key::{FileKey, Key};
use crate::store::{Snapshot, Store, is_s3};

pub trait Files: Storage {
    /// `None` if the stored bytes cannot be found.
    fn key(&self, path: &Path) -> Option<FileKey>;

    /// The identities of the files in other backups that may be put together from the same stored bytes.
    fn related_identities(&self, _path: &Path) -> Vec<Key> {
        Vec::new()
    }

    /// Whether a server may be changing the files.
    fn is_live(&self) -> bool {
        false
    }

    /// The label of the earlier backup that holds this file, if one does.
    fn stored_in(&self, _path: &Path) -> Option<String> {
        None
    }
}

/// The files under one directory, as they are stored.
pub struct StoredFiles {
    store: Arc<Store>,
    root: PathBuf,
    form: Form,
    _snapshots: Vec<Arc<Snapshot>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// A server may be writing them, so a file is known by its path.
    Live,
    /// Hard links to one file, at the same place in two backups, are the same file.
    Backup,
    /// Barman may have compressed them with Snappy, which the library does not read.
    MaybeSnappy,
}

const SNAPPY_ENDING: &str = ".snappy";

impl StoredFiles {
    pub fn new(store: &Arc<Store>, root: &Path, form: Form) -> io::Result<Self> {
        Self::of_paths(store, &[root], form)
    }

    pub fn of_paths(store: &Arc<Store>, roots: &[&Path], form: Form) -> io::Result<Self> {
        let snapshots = roots.iter().filter_map(|root| store.snapshot(root).transpose());
        let root =
            roots.iter().find(|root| is_s3(root)).or(roots.first()).map(|it| it.to_path_buf());
        let (store, _snapshots) = (Arc::clone(store), snapshots.collect::<io::Result<_>>()?);
        Ok(Self { store, root: root.unwrap_or_default(), form, _snapshots })
    }

    /// Listings leave Snappy's ending out.
    fn stored_path(&self, path: &Path) -> PathBuf {
        let mut stored = path.to_owned();
        if self.form == Form::MaybeSnappy && self.store.examine(path).is_err() {
            stored.as_mut_os_string().push(SNAPPY_ENDING);
        }
        stored
    }
}

impl Storage for StoredFiles {
    fn list(&self, directory: &Path) -> io::Result<Entries<'_>> {
        let entries = self.store.list(directory)?;
        let without_ending = |entry: DirectoryEntry| {
            let name = entry.name.to_str().and_then(|name| name.strip_suffix(SNAPPY_ENDING));
            name.map(|name| DirectoryEntry::new(name, entry.kind)).unwrap_or(entry)
        };
        Ok(match self.form {
            Form::MaybeSnappy => Box::new(entries.map(move |entry| entry.map(without_ending))),
            _ => entries,
        })
    }

    fn examine(&self, path: &Path) -> io::Result<FileInfo> {
        self.store.examine(&self.stored_path(path))
    }

    fn open(&self, path: &Path) -> io::Result<Content> {
        if self.form != Form::MaybeSnappy {
            return self.store.open(path);
        }
        without_snappy(self.store.read_all(&self.stored_path(path))?).map(Content::sequential)
    }

    fn open_from(&self, path: &Path, offset: u64) -> Option<io::Result<Bytes>> {
        (self.form != Form::MaybeSnappy).then(|| self.store.open_from(path, offset))?
    }

    fn read_link(&self, path: &Path) -> Option<PathBuf> {
        self.store.read_link(path)
    }

    fn local_path(&self, path: &Path) -> Option<PathBuf> {
        self.store.local_path(path)
    }

    fn has_empty_directories(&self) -> bool {
        !is_s3(&self.root)
    }

    fn prefetch_count(&self) -> usize {
        Store::prefetch_count_at(&self.root)
    }

    fn prefetch(&self, path: &Path) {
        self.store.prefetch(&self.stored_path(path));
    }
}

impl Files for StoredFiles {
    fn is_live(&self) -> bool {
        self.form == Form::Live
    }

    fn key(&self, path: &Path) -> Option<FileKey> {
        let stamp = self.store.stamp(&self.stored_path(path)).ok()?;
        let inner = path.strip_prefix(&self.root).unwrap_or(path).as_os_str().as_bytes();
        let identity = match (self.form, stamp.inode) {
            (Form::Backup, Some(inode)) => Key::of([inner, &inode.to_le_bytes()]),
            (Form::Live, _) => Key::of([path.as_os_str().as_bytes()]),
            _ => Key::of([self.root.file_name().unwrap_or_default().as_bytes(), inner]),
        };
        Some(FileKey { identity, version: stamp.version })
    }
}
