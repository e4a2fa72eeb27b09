//! What the scan asks of a check, and what it gives it.

use super::record::{FileRecord, RelationFile};
use crate::checksum::{PageSize, Verdict};
use crate::cluster::error::Error;
use crate::cluster::format::names::RelationName;
use crate::cluster::format::sizes::Sizes;

/// Each gives `None` if the check has no use for the file.
pub(crate) trait Check: Sync {
    fn begin<'a>(&'a self, _: &RelationFile<'a>) -> Option<Box<dyn FileCheck + 'a>> {
        None
    }

    /// For a file that is not a relation's, with its path in its volume. Only a deep check is offered these.
    fn begin_other(&self, _path: &[u8]) -> Option<Box<dyn FileCheck + '_>> {
        None
    }
}

/// What a check must get, whatever another [`Needs`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum InputRequirement {
    WholePages,
    /// Also the part of a page at the end.
    EveryByte,
    /// So jobs cannot share the file.
    EveryByteInOrder,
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

impl Needs {
    /// The whole pages of a relation's file, in any order.
    pub(crate) fn pages_of(name: RelationName, sizes: Sizes) -> Self {
        Self { page_size: sizes.page_size, first_block: sizes.first_block(name.segment, 0) }
    }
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
    /// `None` if the check does not care about pages.
    fn needs(&self) -> Option<Needs> {
        None
    }

    fn requirement(&self) -> InputRequirement {
        InputRequirement::WholePages
    }

    /// Whether it has a use for any more bytes. It still gets them if another check has.
    fn wants_more(&self) -> bool {
        true
    }

    /// Called before any bytes; for a compressed file, after all of them.
    fn set_len(&self, _len: u64) -> Result<(), Error> {
        Ok(())
    }

    fn take(&self, extent: Extent<'_>) -> Result<(), Error>;

    /// No more will come, be it that the file was read or that it could not be.
    fn end(&mut self, _: &mut FileRecord) -> Result<(), Error> {
        Ok(())
    }
}
