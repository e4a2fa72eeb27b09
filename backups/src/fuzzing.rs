//! The parsers, for the fuzzers in `fuzz/`. None may panic, hang or take much memory.

use crate::barman;
use crate::pgbackrest::block_map;
use crate::pgbackrest::info::StanzaInfo;
use crate::pgbackrest::manifest::{Blocks, Manifest};
use crate::state::section;

/// The entries of pgBackRest's records are parsed before their checksum is known, so they are reached.
pub fn records(bytes: &[u8]) {
    let _ =
        (StanzaInfo::parse(bytes), barman::info::Info::parse(bytes), barman::index::parse(bytes));
    for file in Manifest::parse(bytes).into_iter().flat_map(|it| it.files) {
        assert!(file.name.split(|&byte| byte == b'/').all(|part| part != b".."));
    }
}

/// The first two bytes choose the sizes of a block and of its checksum.
pub fn block_map(bytes: &[u8]) {
    if let [blocks, checksum_bytes, map @ ..] = bytes {
        let (block_bytes, map_bytes) = ((u32::from(*blocks) + 1) * 8192, map.len() as u32);
        let _ = block_map::parse(
            map,
            Blocks { block_bytes, checksum_bytes: *checksum_bytes, map_bytes },
        );
    }
}

/// A section of a state file.
pub fn state_section(bytes: &[u8]) {
    if let Some(decoded) = section::decode(bytes) {
        assert_eq!(section::decode(&section::encode(&decoded)), Some(decoded));
    }
}
