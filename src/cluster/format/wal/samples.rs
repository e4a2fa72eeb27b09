//! Made-up WAL, for the fuzzer and for what a real server seldom writes.

use super::ALIGNMENT;
use super::event::Interest;
use super::follow::Follower;
use super::page::{Identity, LONG_HEADER_BYTES, SHORT_HEADER_BYTES, SegmentName};
use super::segment::{Parser, Request};
use crate::cluster::format::crc;

const SEGMENT_BYTES: usize = 1 << 20;
const PAGE_BYTES: usize = 1 << 10;
const IDENTITY: Identity = Identity {
    major: 18,
    system: 7,
    segment_bytes: SEGMENT_BYTES as u32,
    page_bytes: PAGE_BYTES as u32,
};

/// The log from LSN 0 on.
#[derive(Default)]
struct Log {
    bytes: Vec<u8>,
    last: u64,
}

impl Log {
    /// Its first record will begin this many bytes before the end of the first segment.
    fn near_end_of_segment(room: usize) -> Self {
        let mut log = Self::default();
        log.begin_page(0, 0);
        log.bytes.resize(SEGMENT_BYTES - room.next_multiple_of(PAGE_BYTES), 0);
        log.begin_page(0, 0);
        log.bytes.resize(log.bytes.len().max(SEGMENT_BYTES - room).next_multiple_of(ALIGNMENT), 0);
        log
    }

    fn begin_page(&mut self, flags: u16, missing: usize) {
        let start = self.bytes.len();
        let is_first = start.is_multiple_of(SEGMENT_BYTES);
        self.bytes.extend(
            [0xD118, flags | (2 * u16::from(is_first))].map(u16::to_ne_bytes).as_flattened(),
        );
        self.bytes.extend(1_u32.to_ne_bytes());
        self.bytes.extend((start as u64).to_ne_bytes());
        self.bytes.extend((missing as u32).to_ne_bytes());
        self.bytes.resize(start + SHORT_HEADER_BYTES, 0);
        if is_first {
            self.bytes.extend(IDENTITY.system.to_ne_bytes());
            self.bytes.extend(
                [IDENTITY.segment_bytes, IDENTITY.page_bytes].map(u32::to_ne_bytes).as_flattened(),
            );
            debug_assert_eq!(self.bytes.len(), start + LONG_HEADER_BYTES);
        }
    }

    /// Gives the record's LSN.
    fn append(&mut self, (manager, kind): (u8, u8), body: &[u8]) -> u64 {
        if self.bytes.len().is_multiple_of(PAGE_BYTES) {
            self.begin_page(0, 0);
        }
        let len = (24 + body.len() as u32).to_ne_bytes();
        let header = [&len[..], &[0; 4], &self.last.to_ne_bytes(), &[kind, manager, 0, 0]].concat();
        let record =
            [&header[..], &crc::append(crc::of(body), &header).to_ne_bytes(), body].concat();
        self.last = self.bytes.len() as u64;
        let mut rest = &record[..];
        loop {
            let piece;
            (piece, rest) =
                rest.split_at(rest.len().min(PAGE_BYTES - self.bytes.len() % PAGE_BYTES));
            self.bytes.extend(piece);
            if rest.is_empty() {
                break;
            }
            self.begin_page(1, rest.len());
        }
        self.bytes.resize(self.bytes.len().next_multiple_of(ALIGNMENT), 0);
        if (manager, kind & 0xF0) == (0, 0x40) {
            self.bytes.resize(self.bytes.len().next_multiple_of(SEGMENT_BYTES), 0);
        }
        self.last
    }

    /// The first fault from `start` to the end of the log. It is read in pieces of `step` bytes.
    fn follow(&self, start: u64, interest: &Interest, step: usize) -> Result<(), String> {
        let request = Request::new(interest.clone(), start, 100);
        let (mut follower, end) =
            (Follower::new(IDENTITY, interest, start), self.bytes.len() as u64);
        for bytes in self.bytes.chunks(SEGMENT_BYTES).skip(start as usize / SEGMENT_BYTES) {
            let name = SegmentName::holding(follower.next_segment, 1, IDENTITY.segment_bytes);
            let mut parser = Parser::new(name, &request);
            bytes.chunks(step).for_each(|piece| parser.push(piece));
            parser.push(&vec![0; SEGMENT_BYTES - bytes.len()]);
            let outcome = follower.take(&parser.finish(), Some(start));
            if follower.reached < end {
                outcome?;
            }
        }
        (follower.reached >= end).then_some(()).ok_or_else(|| "it ends early".into())
    }
}

/// Records of any content must be followed to their end. Any bytes at all must only not panic.
pub(crate) fn follow_garbage(bytes: &[u8]) {
    let Some((&[room, step, changed], rest)) = bytes.split_first_chunk() else { return };
    let mut log = Log::near_end_of_segment(8 + 8 * usize::from(room));
    let start = log.append((0, 0x10), b"");
    // Few of them, since a switch fills a segment.
    for record in rest.split(|&byte| byte == b'|').take(8) {
        if let [manager, kind, body @ ..] = record {
            log.append((*manager, *kind), body);
        }
    }
    let step = 4096 - usize::from(step);
    for interest in [Interest::Nothing, Interest::All] {
        assert_eq!(log.follow(start, &interest, step), Ok(()));
    }
    let at = log.bytes.len().min(start as usize + 8 * usize::from(changed));
    log.bytes[at..].iter_mut().zip(rest).for_each(|(byte, garbage)| *byte ^= garbage);
    let _ = log.follow(start, &Interest::All, step);
}

#[cfg(test)]
mod tests {
    use super::super::record::check_many;
    use super::*;

    #[test]
    fn a_segment_may_end_anywhere_in_a_record() {
        for (room, len) in
            (8..200).step_by(8).flat_map(|room| [0, 100, 3000].map(|len| (room, len)))
        {
            for kind in [(9, 0), (0, 0x40)] {
                let mut log = Log::near_end_of_segment(room);
                let start = log.append(kind, &vec![0xAB; len]);
                log.append((9, 0), b"last");
                assert_eq!(log.follow(start, &Interest::Nothing, 1000), Ok(()), "{room} {len}");
                for at in [start as usize + 4, log.last as usize + 4] {
                    log.bytes[at] ^= 1;
                    assert!(
                        log.follow(start, &Interest::Nothing, 8192).is_err(),
                        "{room} {len} {at}"
                    );
                    log.bytes[at] ^= 1;
                }
            }
        }
    }

    #[test]
    fn short_records_are_checked_in_bulk_as_they_are_alone() {
        let mut log = Log::near_end_of_segment(PAGE_BYTES);
        let start = log.bytes.len();
        let records =
            [0, 1, 3, 4, 90, 600].map(|len| (log.append((9, 0), &vec![7; len]) as usize, 24 + len));
        let checked = |log: &Log| {
            check_many(&log.bytes[start..], start as u64, &mut Default::default()).map(|it| it.last)
        };
        assert_eq!(checked(&log), Some(log.last));
        for at in records.into_iter().flat_map(|(lsn, len)| lsn..lsn + len) {
            log.bytes[at] ^= 0x10;
            assert_ne!(checked(&log), Some(log.last), "{at}");
            log.bytes[at] ^= 0x10;
        }
    }

    #[test]
    fn a_record_must_name_the_one_before_it() {
        for room in [32, 40, 48, 512] {
            let mut log = Log::near_end_of_segment(room);
            let start = log.append((9, 0), b"12345678");
            log.last += 8;
            log.append((9, 0), b"");
            assert!(
                log.follow(start, &Interest::Nothing, 8192)
                    .unwrap_err()
                    .contains("does not follow")
            );
        }
    }

    #[test]
    fn a_record_that_a_crash_cut_short_is_passed_over() {
        for (room, pages) in [(512, 1), (512, 2), (4096, 1)] {
            let mut log = Log::near_end_of_segment(room);
            let start = log.append((9, 0), b"first");
            log.append((9, 0), &[1; 5000]);
            log.bytes.truncate((start as usize / PAGE_BYTES + pages) * PAGE_BYTES);
            log.last = start;
            log.begin_page(8, 0);
            log.append((0, 0xD0), b"");
            assert_eq!(log.follow(start, &Interest::All, 8192), Ok(()), "{room} {pages}");
        }
    }

    #[test]
    fn garbage_is_no_cause_to_panic() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let alphabet = [0, 0, 1, 2, 4, 0x10, 0x20, 0x80, 0xFF, b'|', rng.u8(..)];
            let len = rng.usize(..400);
            follow_garbage(&Vec::from_iter(
                (0..len).map(|_| alphabet[rng.usize(..alphabet.len())]),
            ));
        }
    }
}
