//! Files from a machine of the other byte order. Every page of them fails here, though none need be
//! damaged.

use crate::checksum::PageSize;
use crate::cluster::error::{Error, ErrorKind, ErrorReason};

/// `pd_pagesize_version` holds the page size plus the layout version.
pub(crate) const SIZE_AND_VERSION_AT: usize = 18;
pub(crate) const LAYOUT_VERSION: usize = 4;
const LOWER_AT: usize = 12;

/// Whether the header makes sense with its bytes swapped, and only so. It may be that of a page of
/// another size, which nobody could have known.
pub(crate) fn is_foreign(page: &[u8]) -> bool {
    let makes_sense = |in_order: fn(u16) -> u16| {
        let field = |at: usize| usize::from(in_order(u16::from_ne_bytes([page[at], page[at + 1]])));
        let [lower, upper, special] = [0, 2, 4].map(|offset| field(LOWER_AT + offset));
        let size = field(SIZE_AND_VERSION_AT).wrapping_sub(LAYOUT_VERSION);
        PageSize::new(size).is_ok() && [24, lower, upper, special, size].is_sorted()
    };
    makes_sense(u16::swap_bytes) && !makes_sense(|field| field)
}

pub(crate) fn error(what: &str) -> Error {
    let other = if cfg!(target_endian = "little") { "big" } else { "little" };
    let message =
        format!("{what} from a machine of the other byte order ({other}-endian); check it on one");
    Error::new(ErrorKind::Unsupported, message).because(ErrorReason::OtherMachine)
}
