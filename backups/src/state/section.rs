//! The summaries of the files of one backup, one WAL archive or one list of paths.
//!
//! In the state file, each entry is its identity and its version (16 bytes each), the time of its check
//! (8 bytes), and its summary with the length before it (4 bytes). Numbers are little-endian.

use std::collections::HashMap;

use crate::key::Key;

/// Nanoseconds since 1970.
pub type Moment = u64;

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub version: Key,
    pub checked_at: Moment,
    pub summary: Vec<u8>,
    /// A file with a finding is read again in every run, so its entry is not saved.
    pub is_sound: bool,
}

pub type Section = HashMap<Key, Entry>;

pub fn encode(section: &Section) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (identity, entry) in section.iter().filter(|(_, entry)| entry.is_sound) {
        let Ok(len) = u32::try_from(entry.summary.len()) else { continue };
        let (time, len) = (entry.checked_at.to_le_bytes(), len.to_le_bytes());
        for part in [&identity.0[..], &entry.version.0, &time, &len, &entry.summary] {
            bytes.extend_from_slice(part);
        }
    }
    bytes
}

pub fn decode(mut bytes: &[u8]) -> Option<Section> {
    let mut section = Section::new();
    while !bytes.is_empty() {
        let (identity, rest) = bytes.split_first_chunk()?;
        let (version, rest) = rest.split_first_chunk()?;
        let (time, rest) = rest.split_first_chunk()?;
        let (len, rest) = rest.split_first_chunk()?;
        let (summary, rest) = rest.split_at_checked(u32::from_le_bytes(*len) as usize)?;
        let (version, checked_at) = (Key(*version), u64::from_le_bytes(*time));
        section.insert(
            Key(*identity),
            Entry { version, checked_at, summary: summary.into(), is_sound: true },
        );
        bytes = rest;
    }
    Some(section)
}
