//! A record's header and CRC, also where it comes in pieces.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use super::ALIGNMENT;
use crate::cluster::format::codec::codec_for_struct;
use crate::cluster::format::{crc, long_word, word};

pub(super) const HEADER_BYTES: usize = 24;
const CRC_AT: usize = 20;
const MAX_BYTES: usize = 1 << 30;
/// Up to this length, a record is checked together with its neighbours.
const SHORT_BYTES: usize = 512;
/// Most bodies are copied as this many bytes, which takes no call and no branch on their length.
const USUAL_BODY_BYTES: usize = 128;

// The resource managers.
pub(super) const XLOG: u8 = 0;
pub(super) const TRANSACTION: u8 = 1;
pub(super) const STORAGE: u8 = 2;
pub(super) const CLOG: u8 = 3;
pub(super) const DATABASE: u8 = 4;
pub(super) const TABLESPACE: u8 = 5;
pub(super) const MULTIXACT: u8 = 6;
pub(super) const RELATION_MAP: u8 = 7;
pub(super) const HEAP: u8 = 10;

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
}

impl<'a> Record<'a> {
    /// The CRC covers the body, and then the header.
    pub fn check(bytes: &'a [u8]) -> Result<Self, &'static str> {
        let (header, body) = bytes.split_at(HEADER_BYTES);
        let is_right = crc::append(crc::of(body), &header[..CRC_AT]) == word(header, CRC_AT);
        is_right.then_some(Self { bytes }).ok_or(WRONG_CRC)
    }

    /// The LSN of the record before it.
    pub fn previous(self) -> u64 {
        long_word(self.bytes, 8)
    }

    /// The resource manager, and the kind of record among its own.
    pub fn kind(self) -> (u8, u8) {
        (self.bytes[17], self.bytes[16] & 0xF0)
    }

    pub fn transaction(self) -> u32 {
        word(self.bytes, 4)
    }

    /// Whether a record with this header may be about more than single blocks.
    #[inline]
    pub fn has_rare_kind(header: &[u8]) -> bool {
        match (header[17], header[16] & 0xF0) {
            (HEAP, kind) => kind == 0x70,
            (XLOG, kind) => matches!(kind, 0x00 | 0x10 | 0x50),
            (TRANSACTION, kind) => kind >= 0x80,
            (MULTIXACT, kind) => kind == 0x30,
            (manager, _) => manager <= RELATION_MAP,
        }
    }

    /// Whether a record with this header is a commit or an abort, prepared or not.
    #[inline]
    fn ends_transaction(header: &[u8]) -> bool {
        header[17] == TRANSACTION && matches!(header[16] & 0x70, 0x00 | 0x20 | 0x30 | 0x40)
    }

    /// The time is the first field of the main data, which follows the headers of the record's parts.
    #[inline]
    pub fn transaction_end(self, lsn: u64) -> Option<TransactionEnd> {
        let mut rest = Self::ends_transaction(self.bytes).then(|| &self.bytes[HEADER_BYTES..])?;
        loop {
            rest = match rest {
                [253, _, _, rest @ ..] | [252, _, _, _, _, rest @ ..] => rest,
                [255, _, main @ ..] | [254, _, _, _, _, main @ ..] => {
                    return Some(TransactionEnd {
                        lsn,
                        time: i64::from_ne_bytes(*main.first_chunk()?),
                    });
                }
                _ => return None,
            };
        }
    }

    /// The rest of its segment is then unused.
    pub fn is_switch(self) -> bool {
        self.kind() == (XLOG, 0x40)
    }
}

/// The record of a commit or an abort.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TransactionEnd {
    pub lsn: u64,
    /// In microseconds since the year 2000 began.
    time: i64,
}

codec_for_struct!(TransactionEnd { lsn, time });

impl TransactionEnd {
    /// A time outside the years 2000 to 9999 is moved to the nearest one within them.
    pub fn time(self) -> SystemTime {
        const YEAR_2000: Duration = Duration::from_secs(946_684_800);
        const YEAR_9999: i64 = 252_423_993_600_000_000;
        SystemTime::UNIX_EPOCH
            + YEAR_2000
            + Duration::from_micros(self.time.clamp(0, YEAR_9999) as u64)
    }
}

/// The first and the last transaction that end in some stretch of the WAL.
#[derive(Clone, Copy, Default)]
pub(crate) struct Transactions(pub Option<(TransactionEnd, TransactionEnd)>);

codec_for_struct!(Transactions { 0 });

impl Transactions {
    #[inline]
    pub fn add(&mut self, later: Option<TransactionEnd>) {
        if let Some(later) = later {
            self.0.get_or_insert((later, later)).1 = later;
        }
    }

    /// Adds those of a later stretch that lie in the range.
    pub fn extend(&mut self, later: Self, range: Range<u64>) {
        for end in later.0.into_iter().flat_map(<[_; 2]>::from) {
            self.add(Some(end).filter(|it| range.contains(&it.lsn)));
        }
    }
}

/// The buffers of [`check_many`].
#[derive(Default)]
pub(super) struct Scratch {
    message: Vec<u8>,
    /// Where the records of a rare kind lie among those that were last checked.
    pub rare: Vec<Range<usize>>,
}

/// Records in a row whose chain and CRCs hold.
pub(super) struct Stretch {
    /// What the first names as the one before it.
    pub previous: u64,
    pub last: u64,
    /// Their bytes, with padding.
    pub len: usize,
    pub transactions: Transactions,
}

/// Checks the records at the start of `bytes`, up to one that crosses its end or is of the WAL's own
/// resource manager. `None` if there are none, or any is amiss.
///
/// A short record's CRC is bound by latency, so all go through the vector code as one message. Each
/// is followed by its inverted CRC, which leaves the register at zero if it is right. Inverting the
/// next four bytes then stands for the ones that a CRC starts from.
pub(super) fn check_many(bytes: &[u8], lsn: u64, scratch: &mut Scratch) -> Option<Stretch> {
    let Scratch { message, rare } = scratch;
    rare.clear();
    message.resize(message.len().max(bytes.len() + USUAL_BODY_BYTES), 0);
    let previous = long_word(bytes.get(..HEADER_BYTES)?, 8);
    let (mut at, mut filled, mut last) = (0, 0, previous);
    let (mut first_end, mut last_end) = (usize::MAX, usize::MAX);
    while let Some((header, rest)) =
        bytes.get(at..).and_then(<[u8]>::split_first_chunk::<HEADER_BYTES>)
    {
        let body_len = (word(header, 0) as usize).wrapping_sub(HEADER_BYTES);
        if body_len > rest.len() || header[17] == XLOG || long_word(header, 8) != last {
            break;
        }
        if body_len > SHORT_BYTES {
            Record::check(&bytes[at..][..HEADER_BYTES + body_len]).ok()?;
        } else {
            let part = &mut message[filled..];
            match rest.first_chunk::<USUAL_BODY_BYTES>().filter(|_| body_len <= USUAL_BODY_BYTES) {
                Some(body) => part[..USUAL_BODY_BYTES].copy_from_slice(body),
                None => part[..body_len].copy_from_slice(&rest[..body_len]),
            }
            let tail = &mut part[body_len..][..HEADER_BYTES];
            tail[..CRC_AT].copy_from_slice(&header[..CRC_AT]);
            tail[CRC_AT..].copy_from_slice(&(!word(header, CRC_AT)).to_le_bytes());
            if filled > 0 {
                let inverted = !word(if body_len < 4 { part } else { rest }, 0);
                part[..4].copy_from_slice(&inverted.to_ne_bytes());
            }
            filled += body_len + HEADER_BYTES;
        }
        if Record::has_rare_kind(header) {
            rare.push(at..at + HEADER_BYTES + body_len);
        }
        if Record::ends_transaction(header) {
            (first_end, last_end) = (first_end.min(at), at);
        }
        last = lsn + at as u64;
        at += (HEADER_BYTES + body_len).next_multiple_of(ALIGNMENT);
    }
    let mut transactions = Transactions::default();
    for at in [first_end, last_end].into_iter().filter(|&at| at != usize::MAX) {
        transactions.add(Record { bytes: &bytes[at..] }.transaction_end(lsn + at as u64));
    }
    (at > 0 && (filled == 0 || crc::of(&message[..filled]) == !0)).then_some(Stretch {
        previous,
        last,
        len: at,
        transactions,
    })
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

codec_for_struct!(Pieces { kept, room, skipped, crc, len, missing });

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
        let record = Record { bytes: &self.kept };
        is_right.then_some(record).ok_or(WRONG_CRC)
    }
}
