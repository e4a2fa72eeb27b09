//! Copies of the sample cluster, which a little-endian server wrote, in either byte order.

use std::fs;
use std::path::Path;

#[path = "../../tests/checksum/reference.rs"]
mod reference;

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../sample/cluster");
const PAGE_BYTES: usize = 8192;
const CRC_AT: usize = 292;

/// A copy that is sound on this machine.
pub fn copy_sample(to: &Path) {
    copy(Path::new(SAMPLE), to, cfg!(target_endian = "big"));
}

/// A copy whose headers are in the other byte order. Its checksums may be right in neither.
pub fn copy_foreign_sample(to: &Path) {
    copy(Path::new(SAMPLE), to, cfg!(target_endian = "little"));
}

fn copy(from: &Path, to: &Path, swap: bool) {
    if from.is_dir() {
        fs::create_dir_all(to).unwrap();
        for name in fs::read_dir(from).unwrap().map(|entry| entry.unwrap().file_name()) {
            copy(&from.join(&name), &to.join(&name), swap);
        }
        return;
    }
    let mut bytes = fs::read(from).unwrap();
    if swap && from.ends_with("pg_control") {
        // Every field that we read has 32 bits.
        bytes[..CRC_AT].chunks_mut(4).for_each(<[u8]>::reverse);
        let crc = crc32c::crc32c(&bytes[..CRC_AT]);
        bytes[CRC_AT..][..4].copy_from_slice(&crc.to_be_bytes());
    } else if swap {
        let pages = bytes.chunks_exact_mut(PAGE_BYTES).zip(0..);
        for (page, block) in pages.filter(|(page, _)| **page != [0; PAGE_BYTES]) {
            page[..8].chunks_mut(4).for_each(<[u8]>::reverse);
            page[8..20].chunks_mut(2).for_each(<[u8]>::reverse);
            let checksum = reference::checksum(page, block);
            page[8..10].copy_from_slice(&checksum.to_be_bytes());
        }
    }
    fs::write(to, bytes).unwrap();
}
