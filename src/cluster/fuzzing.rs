//! The entry points of the fuzzers in `fuzz/`. Each panics if a result breaks an invariant.

use std::os::unix::ffi::OsStrExt;

use super::format::control::ControlFile;
use super::format::incremental::Head;
use super::format::manifest::Manifest;
use super::format::paths::{self, Position};
use super::format::state_files::StateFile;
use super::format::timeline::{History, TargetTimeline};
use super::format::{label, names::RelationName};
use super::text::printable;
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
        check(
            &[&bytes[..crc_at], &super::format::crc::of(&bytes[..crc_at]).to_ne_bytes()].concat(),
        );
    }
}

/// Parses a file name, and a path, and makes them printable.
pub fn file_name(bytes: &[u8]) {
    if let Some(name) = RelationName::parse(bytes) {
        assert_eq!(name.to_string().as_bytes(), bytes);
    }
    let (start, root) = paths::find_root(bytes).unwrap_or((0, Position::DATA_DIRECTORY));
    assert!(start + root.follow(&bytes[start..]).len <= bytes.len());
    assert!(!printable(std::ffi::OsStr::from_bytes(bytes)).contains(char::is_control));
}

/// Parses an incremental file, with the smallest pages.
pub fn incremental_file(bytes: &[u8]) {
    let page_size = PageSize::new(1024).expect("a page size");
    let fits = |head: &Head| head.file_bytes(page_size) == bytes.len() as u64;
    if let Some(head) = Head::parse(bytes).ok().filter(fits)
        && let Ok((blocks, _)) = head.blocks(bytes)
    {
        assert_eq!(bytes.len() - head.header_bytes(page_size), blocks.len() * page_size.bytes());
    }
}

/// Parses `backup_label`, `tablespace_map`, `backup_manifest`, a timeline history, a configuration
/// file and the state files.
pub fn backup_files(bytes: &[u8]) {
    let _ = (label::parse_tablespace_map(bytes), label::parse_label(bytes));
    let _ = TargetTimeline::configured(bytes);
    if let Ok(history) = History::parse(9, bytes) {
        assert!(history.within(0..u64::MAX).map(|it| it.0).is_sorted_by(|a, b| a > b));
    }
    for file in
        [StateFile::PreparedTransaction, StateFile::ReplicationSlot, StateFile::ReplicationOrigins]
    {
        let _ = file.check(bytes);
    }
    if let Ok(manifest) = Manifest::parse(bytes, true) {
        let place = |file| manifest.directory_of(file).position.place;
        assert!(
            manifest.files.iter().all(|file| !manifest.find(place(file), file.name).is_empty())
        );
    }
}

/// Reads the bytes as a page of each catalog and of an index, as a map of filenodes, as a page of a visibility map
/// and of `pg_xact`, and as a name.
pub fn catalog_page(bytes: &[u8]) {
    use super::format::{catalog, heap, identifier, index, page_set::PageSet};

    // A page of an index ends in its special space, so the bytes are tried at both ends.
    let page = [bytes, &[0; 1024][bytes.len().min(1024)..], bytes].concat();
    let _ = (index::references(&page, true), index::references(&page, false));
    for is_shared in [false, true] {
        catalog::CatalogRows::default().add_page(bytes, is_shared);
    }
    for row in heap::rows(bytes).flatten() {
        row.visibility
            .is_alive(|xid| Some(heap::status(xid, bytes, 1024) == heap::Status::Committed));
        let _ = (catalog::namespace(row.data), catalog::pair(row.data));
        for major in [13, 18] {
            let _ = catalog::Database::parse(row.data, major);
            assert!(catalog::Class::parse(row.data, major).is_none_or(|(_, name)| name.len() < 64));
        }
    }
    for (major, crc_at) in [(15, 504), (16, 520)].into_iter().filter(|it| it.1 <= bytes.len()) {
        let crc = super::format::crc::of(&bytes[..crc_at]).to_ne_bytes();
        let _ = catalog::FilenodeMap::parse(&[&bytes[..crc_at], &crc, &[0; 4]].concat(), major);
    }
    let mut visible = PageSet::default();
    visible.insert_visible(1, bytes);
    assert!(visible.blocks_from(0).is_sorted());
    let name = &bytes[..bytes.len().min(64)];
    let _ = identifier::split(name, true);
    assert!(
        name.is_empty()
            || identifier::split(&identifier::quoted(name), true) == Some(vec![name.into()])
    );
}

/// Follows WAL of the smallest sizes that is made of these bytes, as they are and as the bodies of
/// records whose CRCs are right.
pub fn wal(bytes: &[u8]) {
    super::format::wal::samples::follow_garbage(bytes);
}

/// Decodes the summary of a file or an archive, and a recovery point.
pub fn summary(bytes: &[u8]) {
    super::scan::memory::decode_garbage(bytes);
    let _ = super::report::recovery::RecoveryPoint::from_bytes(bytes);
}

/// Checks an archive, plain or compressed, on one thread.
#[cfg(feature = "archive")]
pub fn archive(bytes: &[u8]) {
    use super::options::VerifyOptions;

    let options = VerifyOptions::default().jobs(std::num::NonZeroUsize::MIN).max_report(4);
    let report = super::verify::verify_archive(bytes, "-", &options);
    assert!(report.new_pages <= report.pages && report.damaged.len() <= 4);
    assert!(report.files > 0 || report.error_count > 0);
    #[cfg(feature = "deep")]
    {
        let deep = super::verify::verify_archive(bytes, "-", &options.deep(true).names(true));
        assert_eq!(deep.pages, report.pages);
    }
}
