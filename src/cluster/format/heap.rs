//! The rows on a page of a catalog, and whether they are alive.
//!
//! A page holds dead and aborted versions too. Hint bits tell of some; for the others the
//! transaction log decides, as it would in the server.

use super::codec::codec_for_struct;
use super::slru::Slru;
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

/// The fields of a row's header that decide whether it is visible.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Visibility {
    xmin: u32,
    xmax: u32,
    flags: u16,
}

codec_for_struct!(Visibility { xmin, xmax, flags });

pub(crate) struct Row<'a> {
    pub visibility: Visibility,
    pub columns: u16,
    /// The columns. Those that we read come first, have fixed widths, and are never null.
    pub data: &'a [u8],
}

/// The bytes of each item of a page, or `None` if it is unused, dead or redirected. An item that
/// does not fit in the page is empty.
#[inline]
pub(super) fn items(
    page: &[u8],
) -> impl DoubleEndedIterator<Item = Option<&[u8]>> + ExactSizeIterator {
    let lower = page.get(..14).map_or(0, |header| half_word(header, 12));
    let pointers = page.get(PAGE_HEADER_BYTES..lower.into()).unwrap_or_default().as_chunks().0;
    pointers.iter().map(move |&pointer| {
        let pointer = u32::from_ne_bytes(pointer) as usize;
        // C lays bit fields out from the low end or the high one, as the bytes go.
        let (low, state, high) = (pointer & 0x7FFF, pointer >> 15 & 3, pointer >> 17);
        let (start, len) = if cfg!(target_endian = "big") { (high, low) } else { (low, high) };
        (state == 1).then(|| page.get(start..start + len).unwrap_or_default())
    })
}

/// Whether it may be a page of a table. Indexes and sequences have a special space at the end.
pub(crate) fn is_table_page(page: &[u8]) -> bool {
    page.get(..18).is_some_and(|header| usize::from(half_word(header, 16)) == page.len())
}

/// The rows of a page. `None` stands for one that does not fit in it.
pub(crate) fn rows(page: &[u8]) -> impl Iterator<Item = Option<Row<'_>>> {
    items(page).flatten().map(Row::parse)
}

/// A page's items count from 1.
pub(crate) fn row_at(page: &[u8], item: usize) -> Option<Row<'_>> {
    Row::parse(items(page).nth(item.checked_sub(1)?)??)
}

impl<'a> Row<'a> {
    fn parse(bytes: &'a [u8]) -> Option<Self> {
        let header = bytes.get(..ROW_HEADER_BYTES)?;
        let (xmin, xmax, flags) = (word(header, 0), word(header, 4), half_word(header, 20));
        Some(Self {
            visibility: Visibility { xmin, xmax, flags },
            columns: half_word(header, 18) & 0x07FF,
            data: bytes.get(usize::from(header[22]).max(ROW_HEADER_BYTES)..)?,
        })
    }
}

impl Visibility {
    /// The transactions and the multixact that the server may still look up for this row.
    pub(crate) fn references(self) -> impl Iterator<Item = (Slru, u32)> {
        let has = |flags| self.flags & flags != 0;
        // A frozen row has this bit too.
        let xmin = (!has(XMIN_INVALID)).then_some((Slru::Xact, self.xmin));
        let xmax = match () {
            () if has(XMAX_INVALID) => None,
            () if has(XMAX_IS_MULTI) => Some((Slru::Offsets, self.xmax)),
            () => (!has(XMAX_LOCK_ONLY)).then_some((Slru::Xact, self.xmax)),
        };
        let is_normal = |&(log, id): &(Slru, u32)| log != Slru::Xact || id >= FIRST_NORMAL_XID;
        xmin.into_iter().chain(xmax).filter(is_normal)
    }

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
