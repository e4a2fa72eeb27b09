//! Takes the place of `archive.rs` in a build without the feature `archive`.

use std::io::Read;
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
