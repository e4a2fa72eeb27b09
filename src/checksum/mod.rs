//! PostgreSQL's page checksum, bit for bit.
//!
//! Pages are `&[u8]` of any alignment, in this machine's byte order. Nothing here allocates,
//! copies a page, starts a thread, or writes to a page that it was not asked to stamp.
//!
//! The block number is part of the checksum. It counts from the start of the relation's fork, so
//! the first page of segment `16384.1` is block 131072 with the usual sizes, not block 0.
//!
//! ```
//! use pagesum::checksum::{self, Verdict};
//!
//! let mut page = vec![0; 8192];
//! assert_eq!(checksum::verify(&page, 7)?, Verdict::New);
//!
//! // An empty heap page: pd_lower, pd_upper and pd_special.
//! for (offset, value) in [(12, 24u16), (14, 8192), (16, 8192)] {
//!     page[offset..offset + 2].copy_from_slice(&value.to_ne_bytes());
//! }
//! checksum::stamp(&mut page, 7)?;
//! assert_eq!(checksum::verify(&page, 7)?, Verdict::Valid);
//! assert!(!checksum::verify(&page, 8)?.is_sound());
//! # Ok::<(), checksum::Error>(())
//! ```
//!
//! [`Checksummer`] adds batches, which are faster, and the choice of kernel and [`Check`].

mod checksummer;
mod error;
mod header;
mod page_size;
mod verdict;

pub use checksummer::Checksummer;
pub use error::Error;
pub use header::{lsn, stored};
pub use page_size::PageSize;
pub use verdict::{Check, Verdict};

use crate::cpu::Kernel;

/// The checksum of one page. It is never 0, and does not depend on the one stored in the page.
///
/// # Errors
///
/// If the length is not a [`PageSize`].
#[inline]
pub fn compute(page: &[u8], block: u32) -> Result<u16, Error> {
    PageSize::new(page.len())?;
    Ok(Kernel::best().checksum().page(page, block))
}

/// Judges one page as a server with checksums on would. A damaged page is `Ok` too: ask the verdict
/// whether it [is sound](Verdict::is_sound).
///
/// # Errors
///
/// If the length is not a [`PageSize`].
#[inline]
pub fn verify(page: &[u8], block: u32) -> Result<Verdict, Error> {
    Checksummer::new(PageSize::new(page.len())?).verify(page, block)
}

/// Stores the checksum in one page; see [`Checksummer::stamp`].
///
/// # Errors
///
/// If the length is not a [`PageSize`].
#[inline]
pub fn stamp(page: &mut [u8], block: u32) -> Result<Option<u16>, Error> {
    Checksummer::new(PageSize::new(page.len())?).stamp(page, block)
}
