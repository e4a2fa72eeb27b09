//! Something that looks wrong, and that further evidence may explain.
//!
//! The files of a backup are copied at different times, and a crash leaves them half written, so
//! replay may repair what is wrong in them. A running server may be in the middle of changing them.
//! And a catalog row that calls for a file may turn out to be dead.

use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::cluster::format::heap::Visibility;
use crate::cluster::format::names::RelationName;
use crate::cluster::format::paths::Place;
use crate::cluster::report::damage::{Damage, DamageKind};
use crate::cluster::report::discrepancy::Discrepancy;

pub(crate) struct Suspect {
    pub subject: Subject,
    /// Catalog rows that it rests on, and that are not yet known to be alive.
    pub rows: Vec<Visibility>,
    /// Under a running server, it counts only if all of these stay true.
    pub observations: Vec<Observation>,
}

pub(crate) enum Subject {
    Relation(Box<RelationFault>),
    /// A database's directory, or `global`, lacks something that is not a relation.
    Directory(Place, Discrepancy),
    Tablespace(u32, Discrepancy),
}

pub(crate) struct RelationFault {
    pub name: RelationName,
    /// For zeroed pages and a lost tail, it is about the first of the blocks.
    pub damage: Damage,
    pub repair: Repair,
    /// Whether it is a page that, by its LSN, changed while it was copied or after the checkpoint.
    pub seems_torn: bool,
    /// The index whose entries call for the missing blocks. They prove nothing if it is dropped.
    pub index: Option<(Place, u32)>,
}

/// What replay must do to the blocks of the fork, if it does not drop the relation.
pub(crate) enum Repair {
    /// Create the file.
    Create,
    /// Rewrite or truncate each of these, which are in ascending order.
    Each(Vec<Range<u32>>),
    /// Add these blocks to the end of the file, or truncate it before the last of them. A hash index
    /// reserves blocks that it writes only later.
    Extend { blocks: Range<u32>, allows_holes: bool },
}

/// A fact about the files that can be tested again.
pub(crate) enum Observation {
    Absent(PathBuf),
    Length(PathBuf, u64),
    /// A directory, a link, or a file that is not empty.
    Present(PathBuf),
    CorruptMap(Place),
    /// The last checkpoint of the cluster in this data directory has this LSN.
    LastCheckpoint(PathBuf, u64),
    /// The database with this directory has a living relation with this file.
    Named {
        home: Place,
        place: Place,
        filenode: u32,
    },
}

impl Suspect {
    pub(super) fn new(subject: Subject) -> Self {
        Self { subject, rows: Vec::new(), observations: Vec::new() }
    }

    pub(super) fn of_relation(fault: RelationFault) -> Self {
        Self::new(Subject::Relation(Box::new(fault)))
    }

    pub(super) fn observing(self, observations: impl Into<Vec<Observation>>) -> Self {
        Self { observations: observations.into(), ..self }
    }

    pub(crate) fn is_about_one_page(&self) -> bool {
        matches!(&self.subject, Subject::Relation(fault) if fault.damage.kind.is_page())
    }

    pub(super) fn path(&self) -> &Path {
        match &self.subject {
            Subject::Relation(fault) => &fault.damage.path,
            Subject::Directory(_, found) | Subject::Tablespace(_, found) => &found.path,
        }
    }
}

impl RelationFault {
    pub(super) fn new(name: RelationName, damage: Damage, repair: Repair) -> Self {
        Self { name, damage, repair, seems_torn: false, index: None }
    }

    /// For the blocks that the finding names itself.
    pub(super) fn of_own_blocks(name: RelationName, damage: Damage) -> Self {
        let blocks = damage.relation_block..damage.relation_block.saturating_add(damage.blocks);
        Self::new(name, damage, Repair::Each(vec![blocks]))
    }

    /// Whether data is missing, as opposed to being there and wrong.
    pub(super) fn is_absence(&self) -> bool {
        !matches!(
            self.damage.kind,
            DamageKind::ChecksumMismatch | DamageKind::BadHeader | DamageKind::PartialPage
        )
    }

    /// What is left to report if these blocks are repaired.
    pub(super) fn unrepaired(
        &self,
        is_repaired: impl Fn(u32) -> bool,
        mut each: impl FnMut(Damage),
    ) {
        let (damage, Repair::Each(blocks)) = (&self.damage, &self.repair) else {
            return each(self.damage.clone());
        };
        let mut left = blocks.iter().flat_map(Range::clone).filter(|&block| !is_repaired(block));
        let before_file = damage.relation_block - damage.block;
        let at = |block: u32, blocks| Damage {
            relation_block: block,
            block: block - before_file,
            blocks,
            ..damage.clone()
        };
        match damage.kind {
            DamageKind::ZeroedPage => left.for_each(|block| each(at(block, 1))),
            DamageKind::LostTail => {
                if let Some(first) = left.next() {
                    each(at(first, left.next_back().unwrap_or(first) - first + 1));
                }
            }
            _ if damage.blocks == 0 || left.next().is_some() => each(damage.clone()),
            _ => {}
        }
    }
}
