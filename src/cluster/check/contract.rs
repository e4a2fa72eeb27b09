//! What the scan asks of a check, and what it gives it.

use std::sync::Arc;

use crate::checksum::{PageSize, Verdict};
use crate::cluster::error::Error;
use crate::cluster::facts::{Folder, Ledger};
use crate::cluster::format::names::RelationName;

/// A file that is about to be read.
#[derive(Clone)]
pub(crate) struct RelationFile<'a> {
    pub ledger: &'a Ledger<'a>,
    pub folder: Arc<Folder>,
    pub name: RelationName,
    /// Its number in its store.
    pub entry: u32,
}

pub(crate) trait Check: Sync {
    /// `None` if it has no use for this file.
    fn begin<'a>(&'a self, file: &RelationFile<'a>) -> Option<Box<dyn FileCheck + 'a>>;
}

/// How a check wants a file's bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Needs {
    /// Extents begin at multiples of it.
    pub page_size: PageSize,
    /// The relation's block number of the first page, for whole pages in any order and from any
    /// job. `None` for every byte, in order.
    pub first_block: Option<u32>,
}

/// Bytes of a file.
#[derive(Clone, Copy)]
pub(crate) struct Extent<'a> {
    pub offset: u64,
    pub bytes: &'a [u8],
    /// One for each page, if the stream has verified them.
    pub verdicts: Option<&'a [Verdict]>,
    /// Whether they were different at every read.
    pub keeps_changing: bool,
}

/// A check at work on one file. After an error it gets no more bytes.
pub(crate) trait FileCheck: Send + Sync {
    /// For what is still to come. It may change from bytes in order to pages, and not back.
    fn needs(&self) -> Needs;

    /// Called before any bytes; for a compressed file, after all of them.
    fn set_len(&self, len: u64) -> Result<(), Error>;

    fn take(&self, extent: Extent<'_>) -> Result<(), Error>;

    /// No more will come, be it that the file was read or that it could not be.
    fn end(&mut self) -> Result<(), Error>;
}
