//! What the lengths of a relation's files tell: partial pages, and gaps between segments.

use std::{fs, io};

use super::control::Sizes;
use super::damage::{Damage, DamageKind};
use super::names::{RelationFile, RelationName};

/// A longer gap is reported by its last files only.
const MAX_GAP_SEGMENTS: usize = 64;

/// What is known of an earlier segment.
#[derive(Clone, Copy)]
pub(crate) enum Segment {
    Missing,
    Bytes(u64),
    /// It is there, but its length tells nothing: it is incremental, or reported elsewhere.
    Present,
}

pub(crate) fn partial_page(file: &RelationFile, sizes: Sizes) -> Option<Damage> {
    let (pages, rest) = (file.len / sizes.page_bytes(), file.len % sizes.page_bytes());
    (rest > 0 && !file.name.incremental).then(|| {
        let detail =
            format!("the file holds only {rest} of this page's {} bytes", sizes.page_bytes());
        Damage::new(file, sizes, pages as u32, DamageKind::PartialPage, detail)
    })
}

pub(crate) fn long_segment(file: &RelationFile, sizes: Sizes) -> Option<Damage> {
    let pages = file.len / sizes.page_bytes();
    (pages > sizes.segment_pages.into() && !file.name.incremental).then(|| {
        let detail = format!("the file has {pages} pages; a segment has {}", sizes.segment_pages);
        Damage::new(file, sizes, sizes.segment_pages, DamageKind::LongSegment, detail)
    })
}

/// Whether the segments before this one must be full. Empty files may follow a short one.
pub(crate) fn needs_earlier_segments(file: &RelationFile) -> bool {
    let empty_bytes = if file.name.incremental { super::backup::HEAD_BYTES as u64 } else { 0 };
    file.name.segment > 0 && file.len > empty_bytes
}

/// The missing and short segments between this file and the last one before it that has pages.
pub(crate) fn gap_before(
    file: &RelationFile,
    sizes: Sizes,
    look_up: impl Fn(RelationName) -> Segment,
) -> Vec<Damage> {
    let mut gap = Vec::new();
    if !needs_earlier_segments(file) {
        return gap;
    }
    for segment in (0..file.name.segment).rev().take(MAX_GAP_SEGMENTS) {
        let name = RelationName { segment, incremental: false, ..file.name };
        let (kind, len, what) = match look_up(name) {
            Segment::Missing => (DamageKind::MissingSegment, 0, "is missing"),
            Segment::Bytes(len) if len < sizes.segment_bytes() => {
                (DamageKind::ShortSegment, len, "ends here")
            }
            _ => break,
        };
        let earlier = RelationFile { path: file.sibling(name), name, place: file.place, len };
        let detail = format!("the file {what}, but the relation goes on in {}", file.name);
        gap.push(Damage::new(&earlier, sizes, (len / sizes.page_bytes()) as u32, kind, detail));
        if len > 0 {
            break;
        }
    }
    gap
}

pub(crate) fn gap_on_disk(file: &RelationFile, sizes: Sizes) -> Vec<Damage> {
    gap_before(file, sizes, |name| match fs::metadata(file.sibling(name)) {
        Ok(metadata) if metadata.is_file() => Segment::Bytes(metadata.len()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let incremental = file.sibling(RelationName { incremental: true, ..name });
            if incremental.exists() { Segment::Present } else { Segment::Missing }
        }
        _ => Segment::Present,
    })
}
