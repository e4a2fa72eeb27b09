//! One pass over the files of a directory or an archive.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::location::Location;
use crate::cluster::error::Error;

#[derive(Clone)]
pub(crate) enum Kind {
    File,
    Directory,
    /// A link to a directory.
    LinkedDirectory,
    /// A link whose target does not exist.
    Dangling(Error),
    /// A link that the volume cannot follow, or a device.
    Other,
    /// It was listed and then was gone, or it was asked for by name and is not there.
    Gone(Error),
    /// What it is cannot be told.
    Broken(Error),
}

#[derive(Clone)]
pub(crate) struct Entry {
    /// In the volume, without a leading `/` or `./`, or a trailing `/`.
    pub path: Vec<u8>,
    pub kind: Kind,
    /// If the volume knows it without opening the file.
    pub len: Option<u64>,
}

/// The path of an entry, appended to that of its volume.
pub(crate) fn path_under(volume: &Path, entry: &[u8]) -> PathBuf {
    let mut path = PathBuf::with_capacity(volume.as_os_str().len() + 1 + entry.len());
    path.push(volume);
    if !entry.is_empty() {
        path.push(OsStr::from_bytes(entry));
    }
    path
}

/// Work that another job does for a volume. It ends when the volume ends or is closed.
pub(crate) type Helper<'a> = Box<dyn FnOnce() + Send + 'a>;

pub(crate) trait Volume<'a>: Send {
    /// The next entry. `None` comes only after a proper end. An error is final, and one in reading
    /// the last entry's content is given again here.
    fn next_entry(&mut self) -> Result<Option<Entry>, Error>;

    /// Where the last entry ends, in an archive.
    fn offset(&self) -> Option<u64> {
        None
    }

    /// Passes over the entries up to an [`offset`](Self::offset) of an earlier pass, if it can.
    fn pass_over(&mut self, _offset: u64) -> bool {
        false
    }

    /// Asks for the entries of the directory that came last. An archive gives them unasked.
    fn enter(&mut self, _directory: &Entry) -> Result<(), Error> {
        Ok(())
    }

    /// What is unread of the last entry, in a volume that is read from its start to its end. Any
    /// other volume always gives `None`, and can locate every file.
    fn content(&mut self) -> Option<&mut (dyn Read + Send)> {
        None
    }

    /// The decompression of the rest of the volume, as work for another job. Once it has been given
    /// out, reading waits until it is run.
    fn split_off_decoder(&mut self) -> Option<Helper<'a>> {
        None
    }

    /// Says that no more will be read.
    fn close(&mut self) {}

    /// Where any job can read the last entry, at any offset and again. The volume then passes over
    /// what is unread of it.
    fn locate(&mut self, _file: &Entry) -> Option<Location<'a>> {
        None
    }
}
