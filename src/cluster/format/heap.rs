//! The rows on a page of a catalog, and whether they are alive.
//!
//! A page holds dead and aborted versions too. Hint bits tell of some; for the others the
//! transaction log decides, as it would in the server.

use super::{half_word, word};

const PAGE_HEADER_BYTES: usize = 24;
const ROW_HEADER_BYTES: usize = 23;
/// Smaller ones stand for transactions that have always been committed, or for none.
const FIRST_NORMAL_XID: u32 = 3;

const XMAX_EXCLUSIVE_LOCK: u16 = 0x0040;
const XMAX_LOCK_ONLY: u16 = 0x0080;
const XMAX_ANY_LOCK: u16 = 0x0050;
const XMIN_COMMITTED: u16 = 0x0100;
const XMIN_INVALID: u16 = 0x0200;
const XMAX_COMMITTED: u16 = 0x0400;
const XMAX_INVALID: u16 = 0x0800;
const XMAX_IS_MULTI: u16 = 0x1000;
const MOVED: u16 = 0xC000;

pub(crate) struct Row<'a> {
    xmin: u32,
    xmax: u32,
    flags: u16,
    /// The columns. Those that we read come first, have fixed widths, and are never null.
    pub data: &'a [u8],
}

/// The rows of a page. `None` stands for one that does not fit in it.
pub(crate) fn rows(page: &[u8]) -> impl Iterator<Item = Option<Row<'_>>> {
    items(page).flatten()
}

/// A page's items count from 1.
pub(crate) fn row_at(page: &[u8], item: usize) -> Option<Row<'_>> {
    items(page).nth(item.checked_sub(1)?)??
}

/// `None` for an item that has no row.
fn items(page: &[u8]) -> impl Iterator<Item = Option<Option<Row<'_>>>> {
    let lower = page.get(..14).map_or(0, |header| half_word(header, 12));
    let pointers = page.get(PAGE_HEADER_BYTES..lower.into()).unwrap_or_default().as_chunks().0;
    pointers.iter().map(move |&pointer| {
        let pointer = u32::from_ne_bytes(pointer) as usize;
        // C lays bit fields out from the low end or the high one, as the bytes go.
        let (low, state, high) = (pointer & 0x7FFF, pointer >> 15 & 3, pointer >> 17);
        let (start, len) = if cfg!(target_endian = "big") { (high, low) } else { (low, high) };
        (state == 1).then(|| {
            let bytes = page.get(start..start + len).filter(|_| len >= ROW_HEADER_BYTES)?;
            let data = bytes.get(usize::from(bytes[22]).max(ROW_HEADER_BYTES)..)?;
            Some(Row {
                xmin: word(bytes, 0),
                xmax: word(bytes, 4),
                flags: half_word(bytes, 20),
                data,
            })
        })
    })
}

impl Row<'_> {
    /// `None` if that cannot be told. `has_committed` answers in the same way.
    pub(crate) fn is_alive(
        &self,
        mut has_committed: impl FnMut(u32) -> Option<bool>,
    ) -> Option<bool> {
        let has = |flags| self.flags & flags != 0;
        let mut ask =
            |xid| if xid < FIRST_NORMAL_XID { Some(xid != 0) } else { has_committed(xid) };
        let is_only_locked = has(XMAX_LOCK_ONLY)
            || self.flags & (XMAX_IS_MULTI | XMAX_ANY_LOCK) == XMAX_EXCLUSIVE_LOCK;
        let was_inserted = match () {
            // Both bits together mean frozen.
            () if has(XMIN_COMMITTED) => Some(true),
            () if has(XMIN_INVALID) => return Some(false),
            () if has(MOVED) => None,
            () => ask(self.xmin),
        };
        let was_deleted = match () {
            () if has(XMAX_INVALID) || is_only_locked => Some(false),
            () if has(XMAX_IS_MULTI) => None,
            () if has(XMAX_COMMITTED) => Some(true),
            () => ask(self.xmax),
        };
        match (was_inserted, was_deleted) {
            (Some(false), _) | (_, Some(true)) => Some(false),
            (Some(true), Some(false)) => Some(true),
            _ => None,
        }
    }
}

/// The pages in a file of `pg_xact`.
pub(crate) const XACT_FILE_PAGES: usize = 32;

/// What `pg_xact` says of a transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Committed,
    /// Aborted, prepared, or still running.
    NotCommitted,
    /// A subtransaction whose parent decides, or a page of zeros, which may have lost its bits.
    Unclear,
    /// The file is missing, or ends before the page.
    Lost,
}

/// The number of the file that has a transaction's two bits.
pub(crate) fn xact_file(xid: u32, page_bytes: usize) -> u32 {
    xid / (4 * XACT_FILE_PAGES * page_bytes) as u32
}

pub(crate) fn status(xid: u32, file: &[u8], page_bytes: usize) -> Status {
    let at = xid as usize / 4 % (XACT_FILE_PAGES * page_bytes);
    let Some(page) = file.chunks_exact(page_bytes).nth(at / page_bytes) else {
        return Status::Lost;
    };
    match page[at % page_bytes] >> (2 * (xid % 4)) & 3 {
        1 => Status::Committed,
        2 => Status::NotCommitted,
        0 if page.iter().any(|&byte| byte != 0) => Status::NotCommitted,
        _ => Status::Unclear,
    }
}
