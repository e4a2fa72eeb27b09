//! The names of segments, and the headers of their pages.

use std::fmt;

use super::ALIGNMENT;
use crate::cluster::format::codec::codec_for_struct;
use crate::cluster::format::{half_word, long_word, word};

pub(super) const SHORT_HEADER_BYTES: usize = 20_usize.next_multiple_of(ALIGNMENT);
pub(super) const LONG_HEADER_BYTES: usize = SHORT_HEADER_BYTES + 16;

pub(super) const NOT_WAL: &str = "it does not begin as WAL of PostgreSQL 13 to 18 does";

const CONTINUES_RECORD: u16 = 1;
const IS_LONG: u16 = 2;
const OVERWRITES_RECORD: u16 = 8;
const ALL_FLAGS: u16 = 0xF;

/// A page's first two bytes, for PostgreSQL 13 to 18.
const MAGICS: [u16; 6] = [0xD106, 0xD10D, 0xD110, 0xD113, 0xD116, 0xD118];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SegmentName {
    /// The upper half of its first LSN, and its number among the segments that share that.
    pub position: (u32, u32),
    pub timeline: u32,
}

impl SegmentName {
    pub(crate) fn parse(name: &[u8]) -> Option<Self> {
        let is_digit = |byte: &u8| matches!(byte, b'0'..=b'9' | b'A'..=b'F');
        let name =
            str::from_utf8(name).ok().filter(|_| name.len() == 24 && name.iter().all(is_digit))?;
        let part = |at: usize| u32::from_str_radix(&name[at..at + 8], 16).ok();
        Some(Self { timeline: part(0)?, position: (part(8)?, part(16)?) })
    }

    pub(crate) fn holding(lsn: u64, timeline: u32, segment_bytes: u32) -> Self {
        Self { position: ((lsn >> 32) as u32, lsn as u32 / segment_bytes), timeline }
    }

    pub(crate) fn first_lsn(self, segment_bytes: u32) -> Option<u64> {
        let (upper, number) = self.position;
        Some(u64::from(upper) << 32 | u64::from(number.checked_mul(segment_bytes)?))
    }
}

impl fmt::Display for SegmentName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08X}{:08X}{:08X}", self.timeline, self.position.0, self.position.1)
    }
}

/// From a name such as `00000002.history`.
pub(crate) fn timeline_of_history(name: &[u8]) -> Option<u32> {
    let digits = name.strip_suffix(b".history").filter(|it| it.len() == 8)?;
    u32::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

/// What all segments of a cluster share. The first page of each has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Identity {
    pub major: u32,
    pub system: u64,
    pub segment_bytes: u32,
    pub page_bytes: u32,
}

codec_for_struct!(Identity { major, system, segment_bytes, page_bytes });

impl Identity {
    /// The LSN after a record that is shorter than a page.
    pub(crate) fn end_of_record(&self, lsn: u64, len: u64) -> u64 {
        let end = lsn + len.next_multiple_of(ALIGNMENT as u64);
        match (lsn + 1).next_multiple_of(self.page_bytes.into()) {
            page if end <= page => end,
            page if page.is_multiple_of(self.segment_bytes.into()) => {
                end + LONG_HEADER_BYTES as u64
            }
            _ => end + SHORT_HEADER_BYTES as u64,
        }
    }

    pub(super) fn parse(start: &[u8; LONG_HEADER_BYTES]) -> Result<Self, &'static str> {
        let version = MAGICS.iter().position(|&magic| magic == half_word(start, 0));
        let identity = Self {
            major: 13 + version.ok_or(NOT_WAL)? as u32,
            system: long_word(start, SHORT_HEADER_BYTES),
            segment_bytes: word(start, SHORT_HEADER_BYTES + 8),
            page_bytes: word(start, SHORT_HEADER_BYTES + 12),
        };
        identity.has_possible_sizes().then_some(identity).ok_or("its header has impossible sizes")
    }

    pub(crate) fn has_possible_sizes(&self) -> bool {
        let is_within =
            |size: u32, least, most| size.is_power_of_two() && (least..=most).contains(&size);
        is_within(self.segment_bytes, 1 << 20, 1 << 30)
            && is_within(self.page_bytes, 1 << 10, 1 << 16)
    }
}

pub(super) struct PageHeader {
    pub len: usize,
    pub timeline: u32,
    /// What is left of a record that began on an earlier page.
    pub continues: Option<u32>,
    /// A crash cut that record short, and the log goes on without it.
    pub overwrites: bool,
}

pub(super) const MISPLACED: &str = "the page is from another place in the WAL";

impl PageHeader {
    pub(super) fn parse(page: &[u8], lsn: u64, identity: &Identity) -> Result<Self, &'static str> {
        let (flags, is_first) =
            (half_word(page, 2), lsn.is_multiple_of(identity.segment_bytes.into()));
        if half_word(page, 0) != MAGICS[identity.major as usize - 13] {
            return Err("the page has no valid header");
        }
        if flags & !ALL_FLAGS != 0 || (flags & IS_LONG != 0) != is_first {
            return Err("the page header has wrong flags");
        }
        if long_word(page, 8) != lsn {
            return Err(MISPLACED);
        }
        Ok(Self {
            len: if is_first { LONG_HEADER_BYTES } else { SHORT_HEADER_BYTES },
            timeline: word(page, 4),
            continues: (flags & CONTINUES_RECORD != 0).then(|| word(page, 16)),
            overwrites: flags & OVERWRITES_RECORD != 0,
        })
    }
}
