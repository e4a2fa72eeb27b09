//! One finding: where it is, and what is wrong.

use std::fmt;
use std::path::PathBuf;

use super::control::Sizes;
use super::names::{Fork, RelationFile};
use super::text::printable;
use crate::checksum::{self, Checksummer, Verdict};

/// What is wrong.
///
/// Needs the feature `cluster`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DamageKind {
    /// The page's header is sane, but its checksum is not the one stored.
    ChecksumMismatch,
    /// The server would refuse the page's header, whatever the checksum.
    BadHeader,
    /// The file ends within this page.
    PartialPage,
    /// The file is not there, although a later segment holds pages.
    MissingSegment,
    /// The file ends before this block, although a later segment holds pages.
    ShortSegment,
    /// The file goes on past the end of a segment, at this block.
    LongSegment,
    /// The header of an incremental file is wrong, so its pages were not checked.
    BadIncremental,
}

impl DamageKind {
    /// A name in snake case, which never changes.
    pub fn name(self) -> &'static str {
        match self {
            Self::ChecksumMismatch => "checksum_mismatch",
            Self::BadHeader => "bad_header",
            Self::PartialPage => "partial_page",
            Self::MissingSegment => "missing_segment",
            Self::ShortSegment => "short_segment",
            Self::LongSegment => "long_segment",
            Self::BadIncremental => "bad_incremental",
        }
    }

    /// Whether the finding is about one page, and not a file as a whole.
    pub fn is_page(self) -> bool {
        matches!(self, Self::ChecksumMismatch | Self::BadHeader | Self::PartialPage)
    }
}

/// A page or file that failed. It prints as one line.
///
/// Needs the feature `cluster`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Damage {
    /// The file. For a member of an archive, the archive's path with the member's appended.
    pub path: PathBuf,
    /// The block, counted in the file. For an incremental file, in the file that it stands for.
    pub block: u32,
    /// The block, counted from the start of the relation's fork, as the server names it.
    pub relation_block: u32,
    /// What is wrong.
    pub kind: DamageKind,
    /// What is wrong, in words, which may change.
    pub detail: String,
    /// The relation's file number.
    pub filenode: u32,
    /// The fork of the relation.
    pub fork: Fork,
    /// The OID of the database, 0 for a shared relation, if the path tells.
    pub database: Option<u32>,
    /// The OID of the tablespace, if the path tells.
    pub tablespace: Option<u32>,
    /// The checksum in the page, for a whole page.
    pub stored_checksum: Option<u16>,
    /// The checksum of the page's content, for a whole page.
    pub computed_checksum: Option<u16>,
    /// The LSN that the page claims, for a whole page.
    pub lsn: Option<u64>,
}

impl Damage {
    pub(crate) fn new(
        file: &RelationFile,
        sizes: Sizes,
        block: u32,
        kind: DamageKind,
        detail: String,
    ) -> Self {
        let first_block = file.name.segment.saturating_mul(sizes.segment_pages);
        Self {
            path: file.path.clone(),
            block,
            relation_block: first_block.saturating_add(block),
            kind,
            detail,
            filenode: file.name.filenode,
            fork: file.name.fork,
            database: file.place.database,
            tablespace: file.place.tablespace,
            stored_checksum: None,
            computed_checksum: None,
            lsn: None,
        }
    }

    /// The finding for a page whose verdict is not sound.
    pub(crate) fn of_page(
        file: &RelationFile,
        sizes: Sizes,
        block: u32,
        page: &[u8],
        verdict: Verdict,
    ) -> Self {
        let mut damage = Self::new(file, sizes, block, DamageKind::BadHeader, String::new());
        if let Verdict::ChecksumMismatch { stored, computed } = verdict {
            damage.kind = DamageKind::ChecksumMismatch;
            damage.detail = format!("checksum is {computed:04X}, but the page holds {stored:04X}");
            damage.computed_checksum = Some(computed);
        } else {
            damage.detail = "the page header is not valid".into();
            let checksummer = Checksummer::new(sizes.page_size);
            damage.computed_checksum = checksummer.compute(page, damage.relation_block).ok();
        }
        damage.stored_checksum = checksum::stored(page).ok();
        damage.lsn = checksum::lsn(page).ok();
        damage
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { path, block, relation_block, fork, detail, .. } = self;
        let path = printable(path);
        write!(f, "{path}: block {block} (block {relation_block} of the {fork} fork): {detail}")
    }
}
