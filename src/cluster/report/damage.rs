//! One finding: where it is, and what is wrong.

use std::fmt;
use std::path::PathBuf;

use super::names::Names;
use crate::cluster::format::names::Fork;
use crate::cluster::format::paths::Place;
use crate::cluster::text::printable;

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
    /// The file is not there, although the catalogs name it. Only a deep check finds these three.
    MissingFile,
    /// The page is all zeros, although a visibility map or an index shows that it was in use.
    ZeroedPage,
    /// The relation ends before this block, although a visibility map or an index shows that it was
    /// in use. An index or a sequence that is empty has lost its block 0.
    LostTail,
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
            Self::MissingFile => "missing_file",
            Self::ZeroedPage => "zeroed_page",
            Self::LostTail => "lost_tail",
        }
    }

    /// Whether the finding is about one page, and not a file as a whole.
    pub fn is_page(self) -> bool {
        matches!(
            self,
            Self::ChecksumMismatch | Self::BadHeader | Self::PartialPage | Self::ZeroedPage
        )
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
    /// How many blocks it is about, from that one on. 0 if that is not known.
    pub blocks: u32,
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
    /// What the catalogs call its relation.
    pub names: Names,
}

impl Damage {
    pub(crate) fn place(&self) -> Place {
        Place { tablespace: self.tablespace, database: self.database }
    }

    pub(crate) fn is_temporary(&self) -> bool {
        self.path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"t"))
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { path, block, relation_block, fork, detail, .. } = self;
        write!(f, "{}: block {block} ", printable(path))?;
        match block == relation_block {
            true => write!(f, "of the {fork} fork: {detail}"),
            false => write!(f, "(block {relation_block} of the {fork} fork): {detail}"),
        }?;
        f.write_str(&self.names.suffix())
    }
}
