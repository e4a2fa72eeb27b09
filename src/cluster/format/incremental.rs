//! The header of an `INCREMENTAL.` file: which blocks of a segment follow it.

use std::fmt;

use super::word;
use crate::checksum::PageSize;

/// The magic number, the count of blocks, and the length to truncate to.
pub(crate) const HEAD_BYTES: usize = 12;
const MAGIC: u32 = 0xd3ae_1f0d;
/// 16 MiB of block numbers, enough for segments of 32 GiB.
const MAX_BLOCKS: u32 = 1 << 22;

/// What is wrong with a header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    TooShort,
    NoMagic,
    OtherByteOrder,
    /// The file's length is not that of this many pages.
    WrongCount(u32),
    /// It needs a segment of this many pages.
    LongSegment(u32),
    OutOfOrder,
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooShort => f.write_str("it is too short for an incremental file"),
            Self::NoMagic => f.write_str("it lacks the magic number of an incremental file"),
            Self::OtherByteOrder => f.write_str("its header is in the other byte order"),
            Self::WrongCount(n) => write!(f, "its header claims {n} pages, but its length differs"),
            Self::LongSegment(n) => write!(f, "its header claims a segment of {n} pages"),
            Self::OutOfOrder => f.write_str("its block numbers are out of order"),
        }
    }
}

/// The fixed part of the header.
#[derive(Clone, Copy)]
pub(crate) struct Head {
    pub count: u32,
    truncation: u32,
}

impl Head {
    pub(crate) fn parse(start: &[u8]) -> Result<Self, Flaw> {
        let bytes = start.get(..HEAD_BYTES).ok_or(Flaw::TooShort)?;
        let head = Self { count: word(bytes, 4), truncation: word(bytes, 8) };
        match word(bytes, 0) {
            MAGIC if head.count > MAX_BLOCKS => Err(Flaw::WrongCount(head.count)),
            MAGIC => Ok(head),
            other if other == MAGIC.swap_bytes() => Err(Flaw::OtherByteOrder),
            _ => Err(Flaw::NoMagic),
        }
    }

    /// Where the first page begins.
    pub(crate) fn header_bytes(self, page_size: PageSize) -> usize {
        let bytes = HEAD_BYTES + 4 * self.count as usize;
        if self.count == 0 { bytes } else { bytes.next_multiple_of(page_size.bytes()) }
    }

    /// The length that the file must have.
    pub(crate) fn file_bytes(self, page_size: PageSize) -> u64 {
        self.header_bytes(page_size) as u64 + u64::from(self.count) * page_size.bytes() as u64
    }

    /// From the whole header: the block within the segment of each page, and the fewest pages that
    /// a segment can then have.
    pub(crate) fn blocks(self, header: &[u8]) -> Result<(Vec<u32>, u32), Flaw> {
        let blocks: Vec<_> =
            (0..self.count as usize).map(|index| word(header, HEAD_BYTES + 4 * index)).collect();
        if !blocks.is_sorted_by(|a, b| a < b) {
            return Err(Flaw::OutOfOrder);
        }
        let needed = self.truncation.max(blocks.last().map_or(0, |last| last.saturating_add(1)));
        Ok((blocks, needed))
    }
}
