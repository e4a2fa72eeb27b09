//! How far a backup can be recovered.

use std::path::PathBuf;
use std::time::SystemTime;

use crate::cluster::error::Error;
use crate::cluster::format::codec::{Codec, codec_for_struct};
use crate::cluster::format::wal::page::Identity;
use crate::cluster::format::wal::record::TransactionEnd;

/// Where a backup becomes consistent. A full check gives one for each backup that has all the WAL
/// that it needs, and [`follow_wal`](crate::cluster::follow_wal) goes on from there.
///
/// Needs the feature `cluster`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecoveryPoint {
    pub(crate) identity: Identity,
    /// Each is the end of a record, with its timeline. The check has read the WAL up to the second.
    pub(crate) consistent: (u64, u32),
    pub(crate) reached: (u64, u32),
    /// The last one between those two points.
    pub(crate) transaction: Option<TransactionEnd>,
}

codec_for_struct!(RecoveryPoint { identity, consistent, reached, transaction });

impl RecoveryPoint {
    /// The first LSN at which recovery can stop.
    pub fn lsn(&self) -> u64 {
        self.consistent.0
    }

    /// The timeline on which the backup ended.
    pub fn timeline(&self) -> u32 {
        self.consistent.1
    }

    /// The size of the cluster's WAL segments, in bytes.
    pub fn segment_bytes(&self) -> u32 {
        self.identity.segment_bytes
    }

    /// A few dozen bytes, from which every later release can restore the point.
    pub fn to_bytes(&self) -> Vec<u8> {
        Codec::to_bytes(self)
    }

    /// `None` if the bytes are not from [`to_bytes`](Self::to_bytes).
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let is_possible = |it: &Self| {
            it.identity.has_possible_sizes()
                && (1..=it.reached.0).contains(&it.consistent.0)
                && it.reached.0 < 1 << 63
        };
        Codec::from_bytes(bytes).filter(is_possible)
    }
}

/// The WAL that can be replayed on a backup, on the way to one timeline.
///
/// Needs the feature `cluster`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WalRange {
    /// The `recovery_target_timeline` that leads through it.
    pub timeline: u32,
    /// The LSN at which the backup becomes consistent.
    pub start: u64,
    /// The end of the last record that can be replayed.
    pub end: u64,
    /// When the first transaction in the range committed or aborted, if any did.
    pub first_commit: Option<SystemTime>,
    /// When the last one did. The server logs this as its last completed transaction.
    pub last_commit: Option<SystemTime>,
    /// Why the range goes no further.
    pub limit: WalLimit,
}

/// What ends a [`WalRange`].
///
/// Needs the feature `cluster`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WalLimit {
    /// The archive has no later segment on the way to this timeline.
    Newest,
    /// The archive has no WAL from the backup's end on, so the range is that of the backup's own WAL.
    Behind,
    /// The newest segment is not written to its end. That is normal in a copy of `pg_wal`, but a server
    /// never archives such a file.
    #[non_exhaustive]
    Unfinished {
        /// The segment.
        path: PathBuf,
    },
    /// A file is missing, although later WAL is there.
    #[non_exhaustive]
    Hole {
        /// The missing segment, or the missing history of a later timeline.
        missing: PathBuf,
        /// The first LSN of the segment that comes next in the range.
        lsn: u64,
        /// The first file after the hole.
        next: PathBuf,
        /// Whether a backup history file shows that another backup began after the hole.
        has_later_backup: bool,
    },
    /// A file is corrupt.
    #[non_exhaustive]
    Damaged {
        /// The segment or the timeline history.
        path: PathBuf,
        /// What is wrong, in words, which may change.
        detail: String,
    },
    /// The rest could not be checked, so the range may really be longer.
    Unchecked(Error),
}

impl WalLimit {
    /// A name in snake case, which never changes.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Newest => "newest",
            Self::Behind => "behind",
            Self::Unfinished { .. } => "unfinished",
            Self::Hole { .. } => "hole",
            Self::Damaged { .. } => "damaged",
            Self::Unchecked(_) => "unchecked",
        }
    }
}
