//! The heap tuples of a batch, and the columns that hold their attributes.
//!
//! Like the server, this trusts that a tuple matches its table's descriptor. The formats are those
//! of a little-endian machine with 64-bit datums, and the C half uses the batch node on no other.
#![allow(unsafe_code)]

use super::mask::ROWS;

/// The first byte and the size of a pointer to a TOAST table.
pub const EXTERNAL: u8 = 1;
const EXTERNAL_SIZE: usize = 18;

/// `PagesumType`. Dates and timestamps are integers.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
#[expect(dead_code, reason = "the C half makes them")]
pub enum Type {
    /// Such a value is only tested for being null.
    Other,
    Bool,
    Int2,
    Int4,
    Int8,
    Numeric,
    Text,
    /// `char(n)`, whose trailing blanks do not count.
    PaddedText,
}

impl Type {
    pub fn is_varlena(self) -> bool {
        matches!(self, Self::Numeric | Self::Text | Self::PaddedText)
    }

    /// `known` has only its significant part. Most texts differ in their length or their first byte.
    #[inline(always)]
    pub fn equals(self, text: &[u8], known: &[u8]) -> bool {
        let may_be_equal = match self {
            Self::PaddedText => known.is_empty() || text.first() == known.first(),
            _ => (text.len() == known.len()) & (text.first() == known.first()),
        };
        may_be_equal && self.significant(text) == known
    }

    /// The part of a text that equality compares.
    #[inline(always)]
    pub fn significant(self, mut text: &[u8]) -> &[u8] {
        while self == Self::PaddedText
            && let [rest @ .., b' '] = text
        {
            text = rest;
        }
        text
    }
}

/// `NullableDatum`. An integer is sign-extended.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Datum {
    pub word: i64,
    pub is_null: bool,
}

/// `PagesumAttribute`.
#[repr(C)]
pub struct Attribute {
    /// The value in a tuple that was written before the attribute was added.
    pub(super) missing: Datum,
    /// -1 for a varlena.
    pub(super) length: i16,
    pub(super) alignment: u16,
    /// -1 if the attribute is not needed.
    pub(super) column: i16,
}

/// `PagesumColumn`. The C half fills the columns that are not attributes.
#[repr(C)]
pub struct Column {
    pub(super) words: [i64; ROWS],
    pub(super) nulls: [bool; ROWS],
    pub value_type: Type,
    /// Whether it may have a null in this batch.
    pub has_nulls: bool,
    /// Whether a key or an aggregate reads its bytes.
    needs_bytes: bool,
}

impl Column {
    #[inline(always)]
    pub fn is_null(&self, row: u16) -> bool {
        self.has_nulls && self.nulls[usize::from(row) % ROWS]
    }

    #[inline(always)]
    pub fn word(&self, row: u16) -> i64 {
        self.words[usize::from(row) % ROWS]
    }

    /// For a row that has been deformed, and is not null. `None` if it is toasted.
    #[inline(always)]
    pub fn bytes(&self, row: u16) -> Option<&[u8]> {
        assert!(self.value_type.is_varlena());
        // SAFETY: the word points into a pinned page, or to memory that lasts as long as the batch.
        unsafe { varlena_bytes(self.word(row)) }
    }
}

/// The bytes after a varlena's header, unless they are compressed or out of line.
///
/// # Safety
///
/// The word is the address of a varlena that stays as it is for `'a`.
#[inline(always)]
pub unsafe fn varlena_bytes<'a>(word: i64) -> Option<&'a [u8]> {
    let start: *const u8 = std::ptr::with_exposed_provenance(word as usize);
    // SAFETY: the caller's contract.
    unsafe {
        let header = match *start {
            EXTERNAL => return None,
            first if first & 1 == 1 => 1,
            first if first & 2 == 0 => 4,
            _ => return None,
        };
        Some(std::slice::from_raw_parts(start.add(header), varlena_size(start) - header))
    }
}

/// # Safety
///
/// A varlena starts here.
#[inline(always)]
pub unsafe fn varlena_size(start: *const u8) -> usize {
    // SAFETY: the caller's contract.
    match unsafe { *start } {
        EXTERNAL => EXTERNAL_SIZE,
        first if first & 1 == 1 => usize::from(first >> 1),
        // SAFETY: this header has four bytes.
        _ => (unsafe { start.cast::<u32>().read_unaligned() } >> 2) as usize,
    }
}

/// The tuples of a batch, and the values that have been read from them.
pub struct Tuples<'a> {
    pub(super) headers: &'a [*const u8],
    pub(super) attributes: &'a [Attribute],
    pub columns: &'a mut [Column],
}

impl<'a> Tuples<'a> {
    /// # Safety
    ///
    /// There are at most [`ROWS`] headers. Each is that of a tuple with these first attributes, in a
    /// pinned page. They are the same from [`Deformer::start`] until the batch has been added.
    pub unsafe fn new(
        headers: &'a [*const u8],
        attributes: &'a [Attribute],
        columns: &'a mut [Column],
    ) -> Self {
        Self { headers, attributes, columns }
    }

    pub fn len(&self) -> usize {
        self.headers.len()
    }

    pub fn has_toasted_values(&self, rows: &[u16]) -> bool {
        let is_toasted = |column: &Column, row| !column.is_null(row) && column.bytes(row).is_none();
        (self.columns.iter().filter(|column| column.needs_bytes))
            .any(|column| rows.iter().any(|&row| is_toasted(column, row)))
    }
}
