//! A record's header and CRC, also where it comes in pieces.

use crate::cluster::format::{crc, long_word, word};

pub(super) const HEADER_BYTES: usize = 24;
const CRC_AT: usize = 20;
const MAX_BYTES: usize = 1 << 30;
/// The CRC covers the body and then the header. Up to this length, one call on a copy in that order
/// is faster than two.
const COPIED_BYTES: usize = 256;

const WRONG_CRC: &str = "the record has a wrong CRC";

/// From a record's first four bytes.
#[inline]
pub(super) fn total_len(start: &[u8]) -> Result<usize, &'static str> {
    match word(start, 0) as usize {
        len @ HEADER_BYTES..=MAX_BYTES => Ok(len),
        _ => Err("no record begins here"),
    }
}

/// A record whose CRC holds.
#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    /// All of it, or else as much of its start as was kept.
    pub bytes: &'a [u8],
    pub is_whole: bool,
}

impl<'a> Record<'a> {
    #[inline]
    pub fn check(bytes: &'a [u8], scratch: &mut [u8; COPIED_BYTES]) -> Result<Self, &'static str> {
        let (header, body) = bytes.split_at(HEADER_BYTES);
        let computed = match scratch.get_mut(..body.len() + CRC_AT) {
            Some(copy) => {
                copy[..body.len()].copy_from_slice(body);
                copy[body.len()..].copy_from_slice(&header[..CRC_AT]);
                crc::of(copy)
            }
            None => crc::append(crc::of(body), &header[..CRC_AT]),
        };
        (computed == word(header, CRC_AT))
            .then_some(Self { bytes, is_whole: true })
            .ok_or(WRONG_CRC)
    }

    /// The LSN of the record before it.
    pub fn previous(self) -> u64 {
        long_word(self.bytes, 8)
    }

    /// The resource manager, and the kind of record among its own.
    pub fn kind(self) -> (u8, u8) {
        (self.bytes[17], self.bytes[16] & 0xF0)
    }

    /// The rest of its segment is then unused.
    pub fn is_switch(self) -> bool {
        self.kind() == (0, 0x40)
    }
}

/// Bytes of a record, of which only the start is kept, as it may have a gigabyte.
#[derive(Clone)]
pub(super) struct Pieces {
    kept: Vec<u8>,
    room: usize,
    /// The bytes at the start that `crc` leaves out.
    skipped: usize,
    crc: u32,
    len: usize,
    /// The bytes that are still to come.
    pub missing: usize,
}

impl Pieces {
    /// For a record from its start. It keeps `room` bytes, which are more than a header.
    pub fn of_record(total_len: usize, room: usize) -> Self {
        Self { kept: Vec::new(), room, skipped: HEADER_BYTES, crc: 0, len: 0, missing: total_len }
    }

    /// For the rest of one that began in another segment, where even its header may have been cut.
    pub fn of_rest(missing: usize, room: usize) -> Self {
        Self { skipped: room, ..Self::of_record(missing, room) }
    }

    /// Takes as much as is missing, and tells how much that was.
    pub fn push(&mut self, bytes: &[u8]) -> usize {
        let bytes = &bytes[..bytes.len().min(self.missing)];
        self.kept.extend(&bytes[..bytes.len().min(self.room.saturating_sub(self.len))]);
        if let Some(covered) = bytes.get(self.skipped.saturating_sub(self.len)..) {
            self.crc = crc::append(self.crc, covered);
        }
        self.len += bytes.len();
        self.missing -= bytes.len();
        bytes.len()
    }

    /// False if `rest` is not of the length that is missing.
    pub fn join(&mut self, rest: &Self) -> bool {
        if self.missing != rest.len + rest.missing {
            return false;
        }
        self.push(&rest.kept);
        let more = rest.len - rest.kept.len();
        if more > 0 {
            self.crc = crc::join(self.crc, rest.crc, more as u64);
            (self.len, self.missing) = (self.len + more, rest.missing);
            self.room = self.kept.len();
        }
        true
    }

    /// For a record from its start, of which nothing is missing.
    pub fn check(&self) -> Result<Record<'_>, &'static str> {
        let is_right = crc::append(self.crc, &self.kept[..CRC_AT]) == word(&self.kept, CRC_AT);
        let record = Record { bytes: &self.kept, is_whole: self.kept.len() == self.len };
        is_right.then_some(record).ok_or(WRONG_CRC)
    }
}
