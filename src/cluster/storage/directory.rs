//! A directory on disk, listed one entry at a time in constant memory. Like the server, it follows
//! links.

use std::ffi::OsString;
use std::fs::{self, FileType, ReadDir};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use super::entry::{Entry, Kind, Location, Volume, path_under};
use super::on_disk::OnDisk;
use crate::cluster::error::{Context, Error, ErrorKind};
use crate::cluster::text::printable;

pub(crate) struct DirectoryVolume {
    root: PathBuf,
    /// They come first, and are an error if they are not there.
    required: Vec<OsString>,
    required_given: usize,
    /// Whether the other entries of the root are still to be listed.
    lists_root: bool,
    /// The directories being listed, the innermost last, each with its path in the volume.
    open: Vec<(Vec<u8>, ReadDir)>,
    owner: Option<u32>,
}

impl DirectoryVolume {
    pub(crate) fn new(root: &Path) -> Self {
        Self { lists_root: true, ..Self::of_names(root, Vec::new()) }
    }

    pub(crate) fn of_data_directory(root: &Path) -> Self {
        Self { required: ["global", "base", "pg_tblspc"].map(Into::into).into(), ..Self::new(root) }
    }

    /// Some entries of a directory, and no others.
    pub(crate) fn of_names(root: &Path, required: Vec<OsString>) -> Self {
        let (root, open) = (root.to_owned(), Vec::new());
        Self { root, required, required_given: 0, lists_root: false, open, owner: None }
    }

    /// Refuses the files of any other user.
    pub(crate) fn owned_by(self, owner: Option<u32>) -> Self {
        Self { owner, ..self }
    }

    fn on_disk(&self, path: &[u8]) -> PathBuf {
        path_under(&self.root, path)
    }

    fn list(&mut self, path: &[u8]) -> Result<(), Error> {
        let directory = self.on_disk(path);
        self.open.push((path.to_vec(), fs::read_dir(&directory).cannot("list", &directory)?));
        Ok(())
    }

    /// Most file systems tell the type with the name, which saves a system call for each file.
    fn entry(&self, path: Vec<u8>, listed: Option<FileType>) -> Entry {
        let kind = match listed.filter(|it| !it.is_symlink()) {
            Some(file_type) => kind_of(file_type),
            None => examine(&self.on_disk(&path)),
        };
        Entry { path, kind, len: None }
    }
}

fn kind_of(file_type: FileType) -> Kind {
    match (file_type.is_file(), file_type.is_dir()) {
        (true, _) => Kind::File,
        (_, true) => Kind::Directory,
        _ => Kind::Other,
    }
}

fn examine(path: &Path) -> Kind {
    match fs::metadata(path).cannot("examine", path) {
        Ok(metadata) => kind_of(metadata.file_type()),
        Err(error) if !error.is_not_found() => Kind::Broken(error),
        Err(error) => fs::read_link(path).map_or(Kind::Gone(error), |target| {
            let message = format!("it links to {}, which does not exist", printable(target));
            Kind::Broken(Error::at(ErrorKind::Layout, path, message))
        }),
    }
}

impl Volume for DirectoryVolume {
    fn next_entry(&mut self) -> Result<Option<Entry>, Error> {
        loop {
            let Some((directory, entries)) = self.open.last_mut() else {
                if let Some(name) = self.required.get(self.required_given) {
                    self.required_given += 1;
                    let mut entry = self.entry(name.clone().into_vec(), None);
                    if let Kind::Gone(error) = entry.kind {
                        entry.kind = Kind::Broken(error);
                    }
                    return Ok(Some(entry));
                }
                if !std::mem::take(&mut self.lists_root) {
                    return Ok(None);
                }
                self.list(b"")?;
                continue;
            };
            match entries.next() {
                Some(Ok(entry)) => {
                    let name = entry.file_name();
                    let path = match directory.is_empty() {
                        true if self.required.contains(&name) => continue,
                        true => name.into_vec(),
                        false => [directory, &b"/"[..], name.as_bytes()].concat(),
                    };
                    return Ok(Some(self.entry(path, entry.file_type().ok())));
                }
                Some(Err(cause)) => {
                    let path = std::mem::take(directory);
                    self.open.pop();
                    let error = Error::io("list", &self.on_disk(&path), cause);
                    if path.is_empty() {
                        return Err(error);
                    }
                    let kind = if error.is_not_found() { Kind::Gone } else { Kind::Broken };
                    return Ok(Some(Entry { path, kind: kind(error), len: None }));
                }
                None => drop(self.open.pop()),
            }
        }
    }

    fn enter(&mut self, directory: &Entry) -> Result<(), Error> {
        self.list(&directory.path)
    }

    fn locate(&mut self, file: &Entry) -> Option<Box<dyn Location>> {
        Some(Box::new(OnDisk { path: self.on_disk(&file.path), bytes: None, owner: self.owner }))
    }
}
