//! The parsers, on bytes, for fuzzing. Each panics if its result breaks an invariant.

use super::backup::{self, Head, Manifest};
use super::control::ControlFile;
use super::names::{Place, RelationName};
use crate::checksum::PageSize;

/// Parses `pg_control` as it is, and with a right CRC at each offset where a version keeps one.
pub fn control_file(bytes: &[u8]) {
    let check = |bytes: &[u8]| {
        if let Ok(control) = ControlFile::parse(bytes) {
            assert!((12..=19).contains(&control.major_version()) && control.segment_pages() > 0);
            let changed = ControlFile::parse(&control.with_checksums(true)).expect("a right CRC");
            assert!(changed.checksums_enabled() && changed.sizes() == control.sizes());
        }
    };
    check(bytes);
    for crc_at in [288, 292, 308].into_iter().filter(|&at| at <= bytes.len()) {
        check(&[&bytes[..crc_at], &crc32c::crc32c(&bytes[..crc_at]).to_ne_bytes()].concat());
    }
}

/// Parses a file name, and a folder's path, and makes them printable.
pub fn file_name(bytes: &[u8]) {
    use std::os::unix::ffi::OsStrExt;
    if let Some(name) = RelationName::parse(bytes) {
        assert_eq!(name.to_string().as_bytes(), bytes);
    }
    let _ = Place::of_folder(bytes);
    assert!(!super::printable(std::ffi::OsStr::from_bytes(bytes)).contains(char::is_control));
}

/// Parses an incremental file, with the smallest pages.
pub fn incremental_file(bytes: &[u8]) {
    let (mut reader, page_size) = (bytes, PageSize::new(1024).expect("a page size"));
    let Ok(head) = Head::read(&mut reader, bytes.len() as u64).expect("in memory") else { return };
    if let Ok(header) = head.read_blocks(&mut reader, page_size, 131_072).expect("in memory") {
        assert_eq!(reader.len(), header.blocks.len() * page_size.bytes());
    }
}

/// Parses `backup_label` and `backup_manifest`.
pub fn backup_files(bytes: &[u8]) {
    let _ = backup::parse_tablespace_map(bytes);
    let _ = backup::parse_label(bytes, "backup_label".as_ref());
    if let Some(manifest) = Manifest::parse(bytes).expect("in memory") {
        assert!(manifest.start <= manifest.end);
        let _ = manifest.listed();
    }
}

/// Checks an archive, plain or compressed, on one thread.
#[cfg(feature = "archive")]
pub fn archive(bytes: &[u8]) {
    let options = super::VerifyOptions::default().jobs(std::num::NonZeroUsize::MIN).max_report(4);
    let report = super::verify_archive(bytes, "-", &options);
    assert!(report.new_pages <= report.pages && report.damaged.len() <= 4);
    assert!(report.files > 0 || report.error_count > 0);
}
