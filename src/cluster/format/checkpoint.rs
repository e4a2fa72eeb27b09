//! The contents of a checkpoint record, of which `pg_control` keeps a copy.

use super::{long_word, word};

/// The fields of `CheckPoint` that tell where replay begins, and which transactions exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Checkpoint {
    pub redo: u64,
    pub timeline: u32,
    pub next_xid: u32,
    pub oldest_xid: u32,
    pub next_multixact: u32,
    pub oldest_multixact: u32,
    pub next_member: u32,
}

impl Checkpoint {
    /// The struct is shorter on 32-bit x86, where it has no padding.
    pub(crate) fn parse(bytes: &[u8]) -> Option<Self> {
        let at = match bytes.len() {
            76 => 20,
            80 | 88 => 24,
            _ => return None,
        };
        Some(Self {
            redo: long_word(bytes, 0),
            timeline: word(bytes, 8),
            next_xid: long_word(bytes, at) as u32,
            next_multixact: word(bytes, at + 12),
            next_member: word(bytes, at + 16),
            oldest_xid: word(bytes, at + 20),
            oldest_multixact: word(bytes, at + 28),
        })
    }
}

/// Whether one transaction or multixact comes before another. Their numbers wrap around.
pub(crate) fn precedes(earlier: u32, later: u32) -> bool {
    (earlier.wrapping_sub(later) as i32) < 0
}
