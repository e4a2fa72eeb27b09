//! What a check leaves open, so that "sound" is not taken for more than it says.

use std::fmt;

/// Something that a check did not look at. It prints as a few words.
///
/// Needs the feature `cluster`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum NotCovered {
    /// Only page headers were tested.
    Checksums,
    /// Only checksums were tested.
    Headers,
    /// A filter, or the path, left relations out.
    OtherRelations,
    /// A relation that is gone as a whole, or cut at the end of a page, shows only where a whole
    /// directory is matched with a manifest.
    LostFiles,
    /// A page of zeros passes as new, and an old page has a right checksum too.
    LostWrites,
    /// The write-ahead log.
    Wal,
    /// Files that hold no pages of relations, such as `pg_xact` and the configuration.
    OtherFiles,
    /// What a deep check leaves of [`LostWrites`](Self::LostWrites): an old page, and a zeroed page
    /// or a lost tail that neither a manifest nor a visibility map reveals.
    UnvouchedPages,
    /// The structure within heap and index pages, which is pg_amcheck's job.
    PageStructure,
    /// The backups that an incremental one builds on.
    EarlierBackups,
}

impl NotCovered {
    /// A name in snake case, which never changes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Checksums => "checksums",
            Self::Headers => "headers",
            Self::OtherRelations => "other_relations",
            Self::LostFiles => "lost_files",
            Self::LostWrites => "lost_writes",
            Self::Wal => "wal",
            Self::OtherFiles => "other_files",
            Self::UnvouchedPages => "unvouched_pages",
            Self::PageStructure => "page_structure",
            Self::EarlierBackups => "earlier_backups",
        }
    }
}

impl fmt::Display for NotCovered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Checksums => "page checksums",
            Self::Headers => "page headers",
            Self::OtherRelations => "the rest of the cluster",
            Self::LostFiles => "missing or truncated files",
            Self::LostWrites => "zeroed or outdated pages",
            Self::Wal => "the WAL",
            Self::OtherFiles => "the contents of files other than tables and indexes",
            Self::UnvouchedPages => {
                "outdated pages, and zeroed or truncated pages that are not marked in a visibility map"
            }
            Self::PageStructure => "the rows and index entries inside a page (use pg_amcheck)",
            Self::EarlierBackups => "the backups that this incremental backup depends on",
        })
    }
}
