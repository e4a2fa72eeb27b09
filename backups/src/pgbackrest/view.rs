//! Presents one backup as the data directory that a restore would make of it.

use std::cmp::Reverse;
use std::ffi::OsStr;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pagesum::cluster::{Content, DirectoryEntry, Entries, FileInfo, FileKind, Storage, printable};
use sha1::{Digest, Sha1};

use super::blocks::{self, BlockReader, Locate};
use super::directory::Directory;
use super::manifest::{File, Manifest};
use crate::decode::Bytes;
use crate::files::Files;
use crate::key::{FileKey, Key};
use crate::problem::corrupt;
use crate::store::Store;

pub struct BackupView {
    store: Arc<Store>,
    /// The directory of the stanza's backups.
    backups: PathBuf,
    /// The path of the data directory.
    pub root: PathBuf,
    manifest: Arc<Manifest>,
    /// One for each of its labels.
    directories: Vec<Arc<Directory>>,
    /// Those of all backups with the same full backup, the later ones included.
    labels_of_set: Vec<String>,
}

/// Of the version of this file that the backup with this label stores.
fn identity(label: &str, file: &File) -> Key {
    Key::of([label.as_bytes(), &file.name])
}

/// The path in the directory of the backup that holds it.
fn stored_name(manifest: &Manifest, file: &File, bundle: u64) -> Vec<u8> {
    match file.blocks.map(|_| "pgbi").or(manifest.encoding.compression) {
        _ if bundle != 0 => format!("bundle/{bundle}").into(),
        Some(ending) => [&file.name, &b"."[..], ending.as_bytes()].concat(),
        None => file.name.to_vec(),
    }
}

fn stored_path(
    backups: &Path,
    manifest: &Manifest,
    file: &File,
    holder: u64,
    bundle: u64,
) -> Option<PathBuf> {
    let directory = backups.join(manifest.labels.get(usize::try_from(holder).ok()?)?);
    Some(directory.join(OsStr::from_bytes(&stored_name(manifest, file, bundle))))
}

/// The names in a sorted list that lie directly in a directory, each with its item.
fn children<'a, T>(
    items: &'a [T],
    name_of: fn(&T) -> &[u8],
    directory: &[u8],
) -> impl Iterator<Item = (&'a OsStr, &'a T)> {
    let prefix = [directory, b"/"].concat();
    let later = items[items.partition_point(|it| name_of(it) < &prefix[..])..].iter();
    let under = later.map_while(move |item| Some((name_of(item).strip_prefix(&prefix[..])?, item)));
    under
        .filter(|(name, _)| !name.contains(&b'/'))
        .map(|(name, item)| (OsStr::from_bytes(name), item))
}

impl BackupView {
    pub fn new(
        store: &Arc<Store>,
        backups: &Path,
        manifest: Manifest,
        directories: Vec<Arc<Directory>>,
        labels_of_set: Vec<String>,
    ) -> Self {
        Self {
            store: Arc::clone(store),
            backups: backups.into(),
            root: backups.join(&manifest.label).join("pg_data"),
            manifest: Arc::new(manifest),
            directories,
            labels_of_set,
        }
    }

    /// The manifest has the tablespaces beside the data directory, and not behind its links.
    fn name_of(&self, path: &Path) -> io::Result<Vec<u8>> {
        let inner = path.strip_prefix(&self.root).or(Err(io::ErrorKind::NotFound))?;
        Ok(match inner.as_os_str().as_bytes() {
            b"" => b"pg_data".into(),
            inner if inner.starts_with(b"pg_tblspc/") => inner.into(),
            inner => [b"pg_data/", inner].concat(),
        })
    }

    fn index_at(&self, path: &Path) -> io::Result<usize> {
        let name = self.name_of(path)?;
        let absent = |_| io::Error::new(io::ErrorKind::NotFound, "the manifest does not list it");
        self.manifest.files.binary_search_by(|file| (*file.name).cmp(&name)).map_err(absent)
    }

    fn file_at(&self, path: &Path) -> io::Result<&File> {
        Ok(&self.manifest.files[self.index_at(path)?])
    }

    fn has_directory(&self, name: &[u8]) -> bool {
        self.manifest.directories.binary_search_by(|it| (**it).cmp(name)).is_ok()
    }

    /// The stored file, and the bytes of it that are read first. An empty file has none.
    fn source(&self, file: &File) -> Option<(PathBuf, Range<u64>)> {
        let path =
            stored_path(&self.backups, &self.manifest, file, file.holder.into(), file.bundle);
        let range = match file.blocks {
            _ if file.len == 0 => return None,
            Some(shape) => blocks::first_range(file, shape),
            None if file.bundle == 0 => 0..u64::MAX,
            None => file.stored.clone(),
        };
        Some((path?, range))
    }

    /// It changes with any stored file that may hold a part of this one.
    fn version(&self, file: &File) -> Option<Key> {
        if file.len == 0 {
            return Some(Key::default());
        }
        let name = |bundle| stored_name(&self.manifest, file, bundle);
        let (earlier, own) = self.directories.split_at(file.holder as usize);
        let mut version = own[0].version_of(&name(file.bundle))?;
        for directory in earlier.iter().filter(|_| file.blocks.is_some()) {
            version.include(directory.bundles.key);
            directory.version_of(&name(0)).into_iter().for_each(|it| version.include(it));
        }
        Some(version)
    }

    fn key_of(&self, file: &File) -> Option<FileKey> {
        let label = &self.manifest.labels[file.holder as usize];
        let place =
            [file.len, file.bundle, file.stored.start, file.stored.end].map(u64::to_le_bytes);
        let version = Key::of([&self.version(file)?.0[..], place.as_flattened(), &file.checksum]);
        Some(FileKey { identity: identity(label, file), version })
    }

    fn read(&self, index: usize) -> io::Result<Bytes> {
        let (file, encoding) = (&self.manifest.files[index], &self.manifest.encoding);
        let Some((path, range)) = self.source(file) else { return Ok(Box::new(io::empty())) };
        let name = printable(path.strip_prefix(&self.backups).unwrap_or(&path));
        let about = |cause: io::Error| match cause.kind() {
            io::ErrorKind::NotFound => {
                io::Error::new(cause.kind(), format!("the stored file {name} is missing"))
            }
            _ => cause,
        };
        let bytes: Bytes = match file.blocks {
            Some(shape) => {
                self.store.stamp(&path).map_err(about)?;
                let (backups, manifest) = (self.backups.clone(), Arc::clone(&self.manifest));
                let locate: Locate = Box::new(move |holder, bundle| {
                    stored_path(&backups, &manifest, &manifest.files[index], holder, bundle)
                });
                Box::new(BlockReader::open(&self.store, encoding, (file, shape), &locate)?)
            }
            None => {
                let stored = self.store.read(&path, range).map_err(about)?;
                encoding.decode(stored, file.bundle != 0 && self.manifest.has_raw_bundles)
            }
        };
        Ok(Box::new(Verified {
            bytes,
            hash: Sha1::new(),
            left: file.len,
            checksum: file.checksum,
            name,
        }))
    }
}

/// Fails at the end of a file unless it has its length and its checksum, as a restore does.
struct Verified {
    bytes: Bytes,
    hash: Sha1,
    left: u64,
    checksum: [u8; 20],
    /// Of the stored file.
    name: String,
}

impl Read for Verified {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let name = &self.name;
        let count = self
            .bytes
            .read(buffer)
            .map_err(|it| io::Error::new(it.kind(), format!("{it}, in {name}")))?;
        self.hash.update(&buffer[..count]);
        let differs = |what| {
            corrupt(format!("its {what} is not the one in the manifest; it is stored in {name}"))
        };
        self.left = self.left.checked_sub(count as u64).ok_or_else(|| differs("size"))?;
        match (count, buffer.len()) {
            (0, 1..) if self.left > 0 => Err(differs("size")),
            (0, 1..) if self.hash.clone().finalize() != self.checksum => Err(differs("SHA-1")),
            _ => Ok(count),
        }
    }
}

impl Storage for BackupView {
    /// The largest files come first, so that the jobs end together.
    fn list(&self, directory: &Path) -> io::Result<Entries<'_>> {
        let name = self.name_of(directory)?;
        if !self.has_directory(&name) {
            return Err(io::ErrorKind::NotFound.into());
        }
        let name = if name == b"pg_data/pg_tblspc" { b"pg_tblspc".into() } else { name };
        let mut files = Vec::from_iter(children(&self.manifest.files, |it| &it.name, &name));
        files.sort_by_key(|(_, file)| Reverse(file.len));
        let files = files.into_iter().map(|(name, _)| DirectoryEntry::new(name, FileKind::File));
        let directories = Vec::from_iter(children(&self.manifest.directories, |it| it, &name));
        let directories = directories
            .into_iter()
            .rev()
            .map(|(name, _)| DirectoryEntry::new(name, FileKind::Directory));
        Ok(Box::new(files.chain(directories).map(Ok)))
    }

    fn examine(&self, path: &Path) -> io::Result<FileInfo> {
        match self.has_directory(&self.name_of(path)?) {
            true => Ok(FileInfo::new(FileKind::Directory, 0)),
            false => Ok(FileInfo::new(FileKind::File, self.file_at(path)?.len)),
        }
    }

    fn open(&self, path: &Path) -> io::Result<Content> {
        self.read(self.index_at(path)?).map(Content::sequential)
    }

    fn prefetch_count(&self) -> usize {
        Store::prefetch_count_at(&self.root)
    }

    fn prefetch(&self, path: &Path) {
        if let Some((path, range)) = self.file_at(path).ok().and_then(|file| self.source(file)) {
            self.store.prefetch_range(&path, range);
        }
    }
}

impl Files for BackupView {
    fn key(&self, path: &Path) -> Option<FileKey> {
        self.key_of(self.file_at(path).ok()?)
    }

    fn related_identities(&self, path: &Path) -> Vec<Key> {
        let Some(file) = self.file_at(path).ok().filter(|it| it.blocks.is_some()) else {
            return Vec::new();
        };
        self.labels_of_set.iter().map(|label| identity(label, file)).collect()
    }

    fn stored_in(&self, path: &Path) -> Option<String> {
        let label = &self.manifest.labels[self.file_at(path).ok()?.holder as usize];
        (*label != self.manifest.label).then(|| label.clone())
    }
}
