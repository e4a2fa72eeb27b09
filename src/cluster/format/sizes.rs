//! The sizes that turn a file name and an offset into a block number.

use crate::checksum::PageSize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sizes {
    pub page_size: PageSize,
    pub segment_pages: u32,
}

impl Sizes {
    /// PostgreSQL's segments are 1 GiB unless it was built otherwise.
    pub(crate) fn assume(page_size: Option<PageSize>, segment_pages: Option<u32>) -> Self {
        let page_size = page_size.unwrap_or(PageSize::DEFAULT);
        let segment_pages = segment_pages.unwrap_or((1 << 30) / page_size.bytes() as u32);
        Self { page_size, segment_pages }
    }

    pub(crate) fn page_bytes(self) -> u64 {
        self.page_size.bytes() as u64
    }

    pub(crate) fn segment_bytes(self) -> u64 {
        self.page_bytes() * u64::from(self.segment_pages)
    }

    /// The relation's block number of a segment's first page, if all of `len` bytes get a number.
    pub(crate) fn first_block(self, segment: u32, len: u64) -> Option<u32> {
        let first = u64::from(segment) * u64::from(self.segment_pages);
        (first.saturating_add(len.div_ceil(self.page_bytes())) <= u32::MAX.into())
            .then_some(first as u32)
    }
}
