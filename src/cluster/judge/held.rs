//! A finding that replay may mend, and that a deep check holds back until it has read the WAL.

use std::ops::Range;

use crate::cluster::report::damage::{Damage, DamageKind};

/// No backup has so many torn pages. Any more are judged without the WAL.
pub(super) const MAX_HELD: usize = 20_000;

pub(super) struct Suspicion {
    /// For zeroed pages and a lost tail, about the first of the blocks.
    pub damage: Damage,
    /// Counted in the fork, and ascending. Replay must mend them all. None for a missing file.
    pub blocks: Vec<Range<u32>>,
    /// Whether it is a page that, by its LSN, changed while it was copied.
    pub seems_torn: bool,
}

impl Suspicion {
    pub fn of(damage: Damage, blocks: Vec<Range<u32>>) -> Self {
        Self { damage, blocks, seems_torn: false }
    }

    /// For the blocks that the finding names itself.
    pub fn of_own_blocks(damage: Damage, seems_torn: bool) -> Self {
        let blocks = damage.relation_block..damage.relation_block.saturating_add(damage.blocks);
        Self { damage, blocks: vec![blocks], seems_torn }
    }

    /// Whether it rests on the catalogs, and so proves nothing in a backup whose WAL is not known.
    pub fn needs_wal(&self) -> bool {
        use DamageKind::*;
        matches!(self.damage.kind, MissingFile | ZeroedPage | LostTail)
    }

    /// Calls `each` with what is left if these blocks are mended.
    pub fn unmended(self, is_mended: impl Fn(u32) -> bool, mut each: impl FnMut(Damage)) {
        let Self { damage, blocks, .. } = self;
        let mut left = blocks.iter().flat_map(Range::clone).filter(|&block| !is_mended(block));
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
            _ if blocks.is_empty() || left.next().is_some() => each(damage),
            _ => {}
        }
    }
}
