//! What the lengths of a relation's files tell: partial pages, and gaps between segments.

use super::suspect::{Observation, RelationFault, Suspect};
use crate::cluster::facts::Directory;
use crate::cluster::format::incremental::HEAD_BYTES;
use crate::cluster::format::names::RelationName;
use crate::cluster::format::sizes::Sizes;
use crate::cluster::report::damage::{Damage, DamageKind};

/// Of a longer gap, only the last files are named.
const MAX_NAMED_SEGMENTS: u32 = 64;

/// A finding in a file, with nothing known of a page.
pub(super) fn damage(
    directory: &Directory,
    name: RelationName,
    sizes: Sizes,
    block: u32,
    kind: DamageKind,
    detail: String,
) -> Damage {
    Damage {
        path: directory.path_of(name),
        block,
        relation_block: name.segment.saturating_mul(sizes.segment_pages).saturating_add(block),
        blocks: match kind {
            DamageKind::MissingSegment | DamageKind::ShortSegment => {
                sizes.segment_pages.saturating_sub(block)
            }
            kind => kind.is_page().into(),
        },
        kind,
        detail,
        filenode: name.filenode,
        fork: name.fork,
        database: directory.position.place.database,
        tablespace: directory.position.place.tablespace,
        stored_checksum: None,
        computed_checksum: None,
        lsn: None,
        names: Default::default(),
    }
}

pub(super) fn partial_page(
    directory: &Directory,
    name: RelationName,
    len: u64,
    sizes: Sizes,
) -> Option<Damage> {
    let (pages, rest) = (len / sizes.page_bytes(), len % sizes.page_bytes());
    (rest > 0).then(|| {
        let detail =
            format!("the file holds only {rest} of this page's {} bytes", sizes.page_bytes());
        damage(directory, name, sizes, pages as u32, DamageKind::PartialPage, detail)
    })
}

pub(super) fn long_segment(
    directory: &Directory,
    name: RelationName,
    len: u64,
    sizes: Sizes,
) -> Option<Damage> {
    let pages = len / sizes.page_bytes();
    (pages > sizes.segment_pages.into()).then(|| {
        let detail = format!("the file has {pages} pages; a segment has {}", sizes.segment_pages);
        damage(directory, name, sizes, sizes.segment_pages, DamageKind::LongSegment, detail)
    })
}

/// A file of a fork.
#[derive(Clone, Copy)]
pub(super) struct Segment<'a> {
    pub directory: &'a Directory,
    pub name: RelationName,
    /// `None` if that is not known.
    pub len: Option<u64>,
}

impl Segment<'_> {
    /// How much of its segment it stands for. An incremental file may stand for all of it.
    fn filled_bytes(&self) -> u64 {
        self.len.filter(|_| !self.name.incremental).unwrap_or(u64::MAX)
    }

    /// Empty files may follow a short one.
    fn needs_earlier_segments(&self, sizes: Sizes) -> bool {
        let empty_bytes = if self.name.incremental { HEAD_BYTES as u64 } else { 0 };
        let has_pages =
            |len| len > empty_bytes && sizes.first_block(self.name.segment, len).is_some();
        self.len.is_some_and(has_pages)
    }
}

/// The missing and short segments among the files of one fork, which are sorted, and the count of
/// those that are not named.
pub(super) fn gaps(files: &[Segment<'_>], sizes: Sizes) -> (Vec<Suspect>, u64) {
    let (mut named, mut unnamed) = (Vec::new(), 0);
    // The last segment that is not empty, and the empty ones since.
    let (mut filled, mut empty) = (None::<Segment<'_>>, Vec::<Segment<'_>>::new());
    for copies in files.chunk_by(|a, b| a.name.segment == b.name.segment) {
        if let Some(later) = copies.iter().find(|it| it.needs_earlier_segments(sizes)) {
            let mut name = |file: Segment<'_>, kind, what| {
                let detail = format!("the file {what}, but the relation goes on in {}", later.name);
                let block = (file.filled_bytes() / sizes.page_bytes()) as u32;
                let damage = damage(file.directory, file.name, sizes, block, kind, detail);
                let observation = match kind {
                    DamageKind::MissingSegment => Observation::Absent(damage.path.clone()),
                    _ => Observation::Length(damage.path.clone(), file.filled_bytes()),
                };
                let goes_on = Observation::Present(later.directory.path_of(later.name));
                let fault = RelationFault::of_own_blocks(file.name, damage);
                named.push(Suspect::of_relation(fault).observing([observation, goes_on]));
            };
            if let Some(short) = filled.filter(|it| it.filled_bytes() < sizes.segment_bytes()) {
                name(short, DamageKind::ShortSegment, "ends here");
            }
            let (first, end) = (filled.map_or(0, |it| it.name.segment + 1), later.name.segment);
            let first_named = first.max(end.saturating_sub(MAX_NAMED_SEGMENTS));
            unnamed += u64::from(first_named - first);
            for segment in first_named..end {
                let lost =
                    Segment { name: later.name.with_segment(segment), len: Some(0), ..*later };
                match empty.binary_search_by_key(&segment, |it| it.name.segment) {
                    Ok(index) => name(empty[index], DamageKind::ShortSegment, "ends here"),
                    Err(_) => name(lost, DamageKind::MissingSegment, "is missing"),
                }
            }
        }
        match copies.iter().max_by_key(|it| it.filled_bytes()) {
            Some(&file) if file.filled_bytes() > 0 => (filled, empty) = (Some(file), Vec::new()),
            file => empty.extend(file),
        }
    }
    (named, unnamed)
}
