//! The fields of the page header that the server looks at when it reads a page.

use super::{Error, PageSize};

const CHECKSUM: usize = 8;
const FLAGS: usize = 10;
const LOWER: usize = 12;
const UPPER: usize = 14;
const SPECIAL: usize = 16;
const VALID_FLAGS: u16 = 0x0007;
/// The server's MAXALIGN: 4 on 32-bit x86, where a sequence's special space has 4 bytes, and else 8.
const ALIGNMENT: u16 = align_of::<f64>() as u16;

#[inline(always)]
fn field(page: &[u8], offset: usize) -> u16 {
    u16::from_ne_bytes([page[offset], page[offset + 1]])
}

/// The checksum stored in a page.
///
/// # Errors
///
/// If the length is not a [`PageSize`].
#[inline]
pub fn stored(page: &[u8]) -> Result<u16, Error> {
    PageSize::new(page.len()).map(|_| stored_checksum(page))
}

/// The WAL position of the page's last logged change, as the page claims it.
///
/// # Errors
///
/// If the length is not a [`PageSize`].
#[inline]
pub fn lsn(page: &[u8]) -> Result<u64, Error> {
    PageSize::new(page.len())?;
    let (halves, _) = page.as_chunks();
    Ok(u64::from(u32::from_ne_bytes(halves[0])) << 32 | u64::from(u32::from_ne_bytes(halves[1])))
}

#[inline(always)]
pub(super) fn stored_checksum(page: &[u8]) -> u16 {
    field(page, CHECKSUM)
}

/// Stores the checksum, except in a new page, which would stop being one.
#[inline]
pub(super) fn stamp(page: &mut [u8], checksum: u16) -> Option<u16> {
    if is_new(page) {
        return None;
    }
    page[CHECKSUM..CHECKSUM + 2].copy_from_slice(&checksum.to_ne_bytes());
    Some(checksum)
}

#[inline(always)]
pub(super) fn is_new(page: &[u8]) -> bool {
    // A comparison goes to the C library's memcmp, which is fast in any profile.
    static ZEROS: [u8; 1024] = [0; _];
    field(page, UPPER) == 0 && page.chunks(ZEROS.len()).all(|chunk| chunk == ZEROS)
}

/// Exactly the server's tests. One more, and we would reject pages that it accepts.
#[inline(always)]
pub(super) fn is_sane(page: &[u8]) -> bool {
    let (lower, upper, special) = (field(page, LOWER), field(page, UPPER), field(page, SPECIAL));
    field(page, FLAGS) & !VALID_FLAGS == 0
        && upper != 0
        && lower <= upper
        && upper <= special
        && usize::from(special) <= page.len()
        && special.is_multiple_of(ALIGNMENT)
}
