use std::fmt;

/// A call whose arguments do not fit. A damaged page is no error: it gets a
/// [`Verdict`](super::Verdict).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Error {
    /// PostgreSQL has no such page size.
    #[non_exhaustive]
    PageSize {
        /// The size given.
        bytes: usize,
    },
    /// A page has the wrong length, or a batch ends in mid-page.
    #[non_exhaustive]
    Length {
        /// The length given.
        bytes: usize,
        /// The page size.
        page_bytes: usize,
    },
    /// The slice for the results does not have one place per page.
    #[non_exhaustive]
    OutputLength {
        /// The number of pages.
        pages: usize,
        /// The number of places.
        outputs: usize,
    },
    /// The last page's block number would not fit 32 bits.
    #[non_exhaustive]
    BlockOverflow {
        /// The first page's block number.
        first_block: u32,
        /// The number of pages.
        pages: usize,
    },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PageSize { bytes } => {
                write!(f, "a page has 1024, 2048, 4096, 8192, 16384 or 32768 bytes, not {bytes}")
            }
            Self::Length { bytes, page_bytes } => {
                write!(f, "a length of {bytes} bytes does not fit the page size of {page_bytes}")
            }
            Self::OutputLength { pages, outputs } => {
                write!(f, "{pages} pages need as many places for results, not {outputs}")
            }
            Self::BlockOverflow { first_block, pages } => {
                write!(f, "{pages} pages from block {first_block} pass the last block number")
            }
        }
    }
}

impl std::error::Error for Error {}
