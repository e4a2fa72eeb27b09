//! Takes the place of `archive.rs` in a build without the feature `archive`, which has neither a
//! tar reader nor decompressors.

use std::io::{self, BufRead, Read};
use std::path::Path;

use super::file_bytes::Reader;
use super::interface::Storage;
use super::volume::{Entry, Volume};
use crate::cluster::error::{Error, ErrorKind};

pub(crate) struct Start {
    pub is_tar: bool,
    pub is_compressed: bool,
    pub bytes: Option<Vec<u8>>,
}

pub(crate) fn read_start(_: &dyn Storage, _: &Path) -> Result<Start, Error> {
    Ok(Start { is_tar: false, is_compressed: false, bytes: None })
}

pub(super) fn is_compressed(_: &[u8]) -> bool {
    false
}

pub(crate) fn decompressed<'a>(
    bytes: impl BufRead + Send + 'a,
) -> io::Result<Box<dyn Read + Send + 'a>> {
    Ok(Box::new(bytes))
}

pub(crate) fn error(path: &Path, cause: io::Error) -> Error {
    Error::io("read", path, cause)
}

struct Unreadable<'a>(&'a Path);

impl<'a> Volume<'a> for Unreadable<'a> {
    fn next_entry(&mut self) -> Result<Option<Entry>, Error> {
        Err(Error::at(ErrorKind::Unsupported, self.0, "archives need pagesum's `archive` feature"))
    }
}

pub(crate) fn piped_tar<'a>(
    _: &Reader<'_>,
    _: impl Read,
    name: &'a Path,
) -> Box<dyn Volume<'a> + 'a> {
    Box::new(Unreadable(name))
}

pub(crate) fn tar<'a>(_: &Reader<'_>, _: &dyn Storage, path: &'a Path) -> Box<dyn Volume<'a> + 'a> {
    Box::new(Unreadable(path))
}
