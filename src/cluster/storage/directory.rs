//! A directory on a storage, listed one entry at a time in constant memory. Like the server, it
//! follows links.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use super::interface::{DirectoryEntry, Entries, FileKind, Storage};
use super::location::Location;
use super::volume::{Entry, Kind, Volume, path_under};
use crate::cluster::error::{Context, Error, ErrorKind};
use crate::cluster::text::printable;

pub(crate) struct DirectoryVolume<'a> {
    storage: &'a dyn Storage,
    root: PathBuf,
    /// They come first, and are an error if they are not there.
    required: Vec<OsString>,
    required_given: usize,
    /// Whether the other entries of the root are still to be listed.
    lists_root: bool,
    /// The directories being listed, the innermost last, each with its path in the volume.
    open: Vec<(Vec<u8>, Entries<'a>)>,
    may_be_compressed: bool,
    /// What a compressor has added to the names of the files, and their entries leave out.
    ending: &'static str,
}

impl<'a> DirectoryVolume<'a> {
    pub(crate) fn new(storage: &'a dyn Storage, root: &Path) -> Self {
        Self { lists_root: true, ..Self::of_names(storage, root, Vec::new()) }
    }

    pub(crate) fn of_data_directory(storage: &'a dyn Storage, root: &Path) -> Self {
        let count = if storage.has_empty_directories() { 3 } else { 2 };
        let required = ["global", "base", "pg_tblspc"][..count].iter().map(Into::into).collect();
        Self { required, ..Self::new(storage, root) }
    }

    /// Some paths in a directory, and no others.
    pub(crate) fn of_names(storage: &'a dyn Storage, root: &Path, required: Vec<OsString>) -> Self {
        Self {
            storage,
            root: root.to_owned(),
            required,
            required_given: 0,
            lists_root: false,
            open: Vec::new(),
            may_be_compressed: false,
            ending: "",
        }
    }

    /// Decompresses the files that are compressed. Their names have this ending, which may be empty.
    pub(crate) fn decompressing(self, ending: &'static str) -> Self {
        Self { may_be_compressed: true, ending, ..self }
    }

    fn on_storage(&self, path: &[u8]) -> PathBuf {
        let mut path = path_under(&self.root, path);
        path.as_mut_os_string().push(self.ending);
        path
    }

    fn list(&mut self, path: &[u8]) -> Result<(), Error> {
        let directory = self.on_storage(path);
        self.open.push((path.to_vec(), self.storage.list(&directory).cannot("list", &directory)?));
        Ok(())
    }

    fn entry(&self, path: Vec<u8>, listed: FileKind) -> Entry {
        let kind = match listed {
            FileKind::File => Kind::File,
            FileKind::Directory => Kind::Directory,
            FileKind::Link => self.examine(&self.on_storage(&path)),
            FileKind::Other => Kind::Other,
        };
        Entry { path, kind, len: None }
    }

    fn examine(&self, path: &Path) -> Kind {
        match self.storage.examine(path).map(|info| info.kind).cannot("examine", path) {
            Ok(FileKind::File) => Kind::File,
            Ok(FileKind::Directory) if self.storage.read_link(path).is_some() => {
                Kind::LinkedDirectory
            }
            Ok(FileKind::Directory) => Kind::Directory,
            Ok(_) => Kind::Other,
            Err(error) if !error.is_not_found() => Kind::Broken(error),
            Err(error) => self.storage.read_link(path).map_or(Kind::Gone(error), |target| {
                let message = format!("it links to {}, which does not exist", printable(target));
                Kind::Dangling(Error::at(ErrorKind::Layout, path, message))
            }),
        }
    }

    fn next_required(&mut self) -> Option<Entry> {
        let name = self.required.get(self.required_given)?;
        self.required_given += 1;
        let mut entry = self.entry(name.clone().into_vec(), FileKind::Link);
        if let Kind::Gone(error) = entry.kind {
            entry.kind = Kind::Broken(error);
        }
        Some(entry)
    }

    /// The listing of the innermost directory has failed.
    fn give_up(&mut self, cause: io::Error) -> Result<Entry, Error> {
        let path = self.open.pop().map(|(path, _)| path).unwrap_or_default();
        let error = Error::io("list", &self.on_storage(&path), cause);
        if path.is_empty() {
            return Err(error);
        }
        let kind = if error.is_not_found() { Kind::Gone } else { Kind::Broken };
        Ok(Entry { path, kind: kind(error), len: None })
    }
}

impl<'a> Volume<'a> for DirectoryVolume<'a> {
    fn next_entry(&mut self) -> Result<Option<Entry>, Error> {
        loop {
            let Some((directory, entries)) = self.open.last_mut() else {
                if let Some(entry) = self.next_required() {
                    return Ok(Some(entry));
                }
                if !std::mem::take(&mut self.lists_root) {
                    return Ok(None);
                }
                self.list(b"")?;
                continue;
            };
            match entries.next() {
                Some(Ok(DirectoryEntry { name, kind })) => {
                    let path = match directory.is_empty() {
                        true if self.required.contains(&name) => continue,
                        true => name.into_vec(),
                        false => [directory, &b"/"[..], name.as_bytes()].concat(),
                    };
                    return Ok(Some(self.entry(path, kind)));
                }
                Some(Err(cause)) => return self.give_up(cause).map(Some),
                None => drop(self.open.pop()),
            }
        }
    }

    fn enter(&mut self, directory: &Entry) -> Result<(), Error> {
        self.list(&directory.path)
    }

    fn locate(&mut self, file: &Entry) -> Option<Location<'a>> {
        let (storage, may_be_compressed) = (self.storage, self.may_be_compressed);
        Some(Location {
            storage,
            path: self.on_storage(&file.path),
            bytes: None,
            may_be_compressed,
        })
    }
}
