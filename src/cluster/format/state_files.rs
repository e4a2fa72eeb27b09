//! The small files with a CRC that a server reads when it starts. It refuses to start if one of
//! them is corrupt.

use super::{crc, word};

const CUT_SHORT: &str = "it is cut short";
const WRONG_MAGIC: &str = "it does not begin with the right magic number";
const WRONG_CRC: &str = "its CRC is wrong";

#[derive(Clone, Copy)]
pub(crate) enum StateFile {
    /// `pg_twophase/XID`
    PreparedTransaction,
    /// `pg_replslot/NAME/state`
    ReplicationSlot,
    /// `pg_logical/replorigin_checkpoint`
    ReplicationOrigins,
}

impl StateFile {
    pub(crate) fn check(self, bytes: &[u8]) -> Result<(), &'static str> {
        let (magic, header_bytes) = match self {
            Self::PreparedTransaction => (0x57F9_4534, 12),
            Self::ReplicationSlot => (0x0105_1CA1, 16),
            Self::ReplicationOrigins => (0x1257_DADE, 8),
        };
        if bytes.len() < header_bytes {
            return Err(CUT_SHORT);
        }
        if word(bytes, 0) != magic {
            return Err(WRONG_MAGIC);
        }
        let (covered, stored) = match self {
            Self::ReplicationSlot => {
                let end = header_bytes.saturating_add(word(bytes, 12) as usize);
                (bytes.get(8..end).ok_or(CUT_SHORT)?, word(bytes, 4))
            }
            _ => (&bytes[..bytes.len() - 4], word(bytes, bytes.len() - 4)),
        };
        if crc::of(covered) == stored { Ok(()) } else { Err(WRONG_CRC) }
    }
}
