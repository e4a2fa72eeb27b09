//! The byte form of a parsed segment, as a part of a file's summary.

use super::event::{Change, Event, Relation};
use super::page::{Identity, SegmentName};
use super::segment::{RecordRun, Segment, Stop};
use crate::cluster::format::checkpoint::Checkpoint;
use crate::cluster::format::codec::{Codec, codec_as, codec_for_struct};
use crate::cluster::format::names::Fork;
use crate::cluster::format::paths::Place;
use crate::cluster::format::slru::Slru;

const FORKS: [Fork; 4] = [Fork::Main, Fork::FreeSpaceMap, Fork::VisibilityMap, Fork::Init];
const LOGS: [Slru; 3] = [Slru::Xact, Slru::Offsets, Slru::Members];

codec_as!(Fork, usize, |&it| it as usize, |it| FORKS.get(it).copied());
codec_as!(Slru, usize, |&it| it as usize, |it| LOGS.get(it).copied());
codec_for_struct!(Place { tablespace, database });
codec_for_struct!(Relation { filenode, database, tablespace });
codec_for_struct!(SegmentName { position, timeline });
codec_for_struct!(Checkpoint {
    redo,
    timeline,
    next_xid,
    oldest_xid,
    next_multixact,
    oldest_multixact,
    next_member
});

// Faults are not stored, so a segment that has one gets no summary.
codec_as!(Stop, bool, |it| matches!(it, Stop::Switch), |is_switch| {
    Some(if is_switch { Stop::Switch } else { Stop::EndOfSegment })
});
codec_as!(Result<Identity, &'static str>, Option<Identity>, |it| it.ok(), |it| it.map(Ok));
codec_for_struct!(RecordRun { first, links, end, stop, transactions });
codec_for_struct!(Segment {
    len, identity, lead, overwrites, runs, open, last_inherited_page, events, has_lost_events,
    has_lost_blocks; ..Segment::new()
});

impl Codec for Change {
    fn put(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Create(fork) => (0_u8, fork).put(out),
            Self::Drop => out.push(1),
            Self::Truncate(blocks) => (2_u8, blocks).put(out),
            Self::Rewrite { fork, block, is_new } => (3_u8, (fork, (block, is_new))).put(out),
            Self::Modify { fork, block } => (4_u8, (fork, block)).put(out),
        }
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some(match u8::take(input)? {
            0 => Self::Create(Codec::take(input)?),
            1 => Self::Drop,
            2 => Self::Truncate(Codec::take(input)?),
            3 => {
                let (fork, (block, is_new)) = Codec::take(input)?;
                Self::Rewrite { fork, block, is_new }
            }
            4 => Self::Modify { fork: Codec::take(input)?, block: Codec::take(input)? },
            _ => return None,
        })
    }
}

impl Codec for Event {
    fn put(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Checkpoint(checkpoint) => (0_u8, checkpoint).put(out),
            Self::BackupEnd(start) => (1_u8, start).put(out),
            Self::Relation(relation, change) => (2_u8, (relation, change)).put(out),
            Self::Commit(xid) => (3_u8, xid).put(out),
            Self::CopyDirectory { from, to } => (4_u8, (from, to)).put(out),
            Self::DiscardDirectory(place) => (5_u8, place).put(out),
            Self::InvalidateDatabase(oid) => (6_u8, oid).put(out),
            Self::Tablespace(oid) => (7_u8, oid).put(out),
            Self::Remap(oid) => (8_u8, oid).put(out),
            Self::TruncateLog(log, first) => (9_u8, (log, first)).put(out),
            Self::Unknown => out.push(10),
        }
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some(match u8::take(input)? {
            0 => Self::Checkpoint(Codec::take(input)?),
            1 => Self::BackupEnd(Codec::take(input)?),
            2 => Self::Relation(Codec::take(input)?, Codec::take(input)?),
            3 => Self::Commit(Codec::take(input)?),
            4 => Self::CopyDirectory { from: Codec::take(input)?, to: Codec::take(input)? },
            5 => Self::DiscardDirectory(Codec::take(input)?),
            6 => Self::InvalidateDatabase(Codec::take(input)?),
            7 => Self::Tablespace(Codec::take(input)?),
            8 => Self::Remap(Codec::take(input)?),
            9 => Self::TruncateLog(Codec::take(input)?, Codec::take(input)?),
            10 => Self::Unknown,
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_event_is_read_as_it_was_written() {
        let (mut random, mut kinds) = (fastrand::Rng::with_seed(1), [false; 11]);
        for _ in 0..20_000 {
            let bytes = Vec::from_iter([11].iter().chain(&[5; 12]).map(|&end| random.u8(..end)));
            let mut rest = &bytes[..];
            if let Some(event) = Event::take(&mut rest) {
                assert_eq!(event.to_bytes(), bytes[..bytes.len() - rest.len()]);
                kinds[usize::from(bytes[0])] = true;
            }
        }
        assert_eq!(kinds, [true; 11]);
    }
}
