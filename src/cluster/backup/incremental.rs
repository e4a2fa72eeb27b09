//! The header of an `INCREMENTAL.` file: which blocks of a segment follow it.

use std::io::{self, Read};

use crate::checksum::PageSize;
use crate::cluster::control::word;

/// The magic number, the count of blocks, and the length to truncate to.
pub(crate) const HEAD_BYTES: usize = 12;
const MAGIC: u32 = 0xd3ae_1f0d;
/// 16 MiB of block numbers, enough for segments of 32 GiB.
const MAX_BLOCKS: u32 = 1 << 22;

/// What is wrong with a header, in words.
pub(crate) type Flaw = String;

pub(crate) const FOREIGN_INCREMENTAL: &str = "its header is in the other byte order";

/// The fixed part of the header.
pub(crate) struct Head {
    count: u32,
    truncation: u32,
    file_bytes: u64,
}

pub(crate) struct Incremental {
    /// The block within the segment of each page, ascending.
    pub blocks: Vec<u32>,
    /// Where the first page begins.
    pub header_bytes: u64,
    /// For a reader that learns the segment size later.
    #[cfg_attr(not(feature = "archive"), allow(dead_code))]
    pub segment_pages_needed: u32,
}

impl Head {
    pub(crate) fn read(reader: &mut impl Read, file_bytes: u64) -> io::Result<Result<Self, Flaw>> {
        if file_bytes < HEAD_BYTES as u64 {
            return Ok(Err(format!("{file_bytes} bytes are too few for an incremental file")));
        }
        let mut bytes = [0; HEAD_BYTES];
        reader.read_exact(&mut bytes)?;
        Ok(match word(&bytes, 0) {
            MAGIC => Ok(Self { count: word(&bytes, 4), truncation: word(&bytes, 8), file_bytes }),
            other if other == MAGIC.swap_bytes() => Err(FOREIGN_INCREMENTAL.into()),
            _ => Err("it lacks the magic number of an incremental file".into()),
        })
    }

    fn header_bytes(&self, page_size: PageSize) -> u64 {
        let bytes = HEAD_BYTES as u64 + 4 * u64::from(self.count);
        if self.count == 0 { bytes } else { bytes.next_multiple_of(page_size.bytes() as u64) }
    }

    /// Whether the file has the length that its header implies, with pages of this size.
    pub(crate) fn fits(&self, page_size: PageSize) -> bool {
        let page_bytes = u64::from(self.count) * page_size.bytes() as u64;
        self.file_bytes == self.header_bytes(page_size) + page_bytes
    }

    /// Reads the rest of the header. It allocates nothing for a count that the length belies.
    pub(crate) fn read_blocks(
        &self,
        reader: &mut impl Read,
        page_size: PageSize,
        segment_pages: u32,
    ) -> io::Result<Result<Incremental, Flaw>> {
        let Self { count, truncation, file_bytes } = *self;
        if !self.fits(page_size) || count > segment_pages.min(MAX_BLOCKS) {
            return Ok(Err(format!("its header claims {count} pages in {file_bytes} bytes")));
        }
        if truncation > segment_pages {
            return Ok(Err(format!("its header claims a segment of {truncation} pages")));
        }
        let header_bytes = self.header_bytes(page_size);
        let mut bytes = vec![0; header_bytes as usize - HEAD_BYTES];
        reader.read_exact(&mut bytes)?;
        let blocks: Vec<_> = (0..count as usize).map(|index| word(&bytes, 4 * index)).collect();
        if !blocks.is_sorted_by(|a, b| a < b) || blocks.last() >= Some(&segment_pages) {
            return Ok(Err("its block numbers are out of order, or outside the segment".into()));
        }
        let segment_pages_needed = truncation.max(blocks.last().map_or(0, |last| last + 1));
        Ok(Ok(Incremental { blocks, header_bytes, segment_pages_needed }))
    }
}
