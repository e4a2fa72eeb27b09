//! Notes what the pages of a relation file tell beyond their own soundness: the newest LSN, the
//! pages of zeros, the bits of a visibility map, the references of an index, and a catalog's rows.

use super::record::{FileRecord, MAX_BYTES, RelationFile};
use crate::checksum::{self, Verdict};
use crate::cluster::contents::PageSummary;
use crate::cluster::format::catalog::CatalogRows;
use crate::cluster::format::index::{self, IndexMethod};
use crate::cluster::format::names::Fork;
use crate::cluster::format::page_set::PageSet;
use crate::cluster::format::paths::Place;

/// Reading every entry of an index costs as much as its checksum, so only its start is read in full.
const BLOCKS_READ_IN_FULL: u32 = 64;

/// No usual segment is longer.
const MAX_LINKED_BLOCK: u32 = 1 << 20;

#[derive(Default)]
pub(super) struct Inspection {
    summary: PageSummary,
    blocks: PageSet,
    /// The pages of this file that pages of a B-tree in it link to.
    linked: PageSet,
    rows: CatalogRows,
    /// It is not known until a page with rows has come.
    is_catalog: Option<bool>,
}

impl Inspection {
    pub(super) fn may_be_catalog(&self) -> bool {
        self.is_catalog != Some(false)
    }

    /// `block` counts in the segment, and `first_block` is where that begins in the fork.
    pub(super) fn add(
        &mut self,
        file: &RelationFile<'_>,
        (first_block, block): (u32, u32),
        page: &[u8],
        verdict: Verdict,
    ) {
        let name = file.name;
        let is_whole_main_fork = name.fork == Fork::Main && !name.incremental;
        match verdict {
            Verdict::New if is_whole_main_fork => return self.blocks.insert(block),
            Verdict::New => return,
            // An archive tells only at its end whether the cluster has checksums at all.
            Verdict::Valid | Verdict::ChecksumMismatch { stored: 0, .. } => {}
            _ => return self.rows.is_incomplete = true,
        }
        let summary = &mut self.summary;
        summary.newest_lsn = summary.newest_lsn.max(checksum::lsn(page).unwrap_or(0));
        if name.fork == Fork::VisibilityMap && name.segment == 0 && !name.incremental {
            self.blocks.insert_visible(block, page);
        }
        if !is_whole_main_fork {
            return;
        }
        if let Some(references) =
            index::references(page, name.segment == 0 && block < BLOCKS_READ_IN_FULL)
        {
            summary.method = Some(references.method);
            summary.index_blocks = summary.index_blocks.max(references.index_blocks);
            summary.table_blocks = summary.table_blocks.max(references.table_blocks);
            let links =
                references.links.into_iter().filter_map(|link| link.checked_sub(first_block));
            links.filter(|&link| link < MAX_LINKED_BLOCK).for_each(|link| self.linked.insert(link));
        }
        if self.may_be_catalog() && self.rows.bytes() < MAX_BYTES {
            let is_shared = file.directory.position.place == Place::GLOBAL;
            let has_catalog_rows = self.rows.add_page(page, is_shared);
            self.is_catalog = self.is_catalog.or(has_catalog_rows);
            self.rows.is_incomplete |= has_catalog_rows == Some(false);
        }
    }

    pub(super) fn finish(mut self, is_selected: bool, record: &mut FileRecord) {
        // A crash can leave pages of zeros in any index, but none that is linked to.
        if self.summary.method == Some(IndexMethod::BTree) {
            self.blocks.retain(&self.linked);
        }
        let has_summary = self.summary.newest_lsn != 0 || self.summary.method.is_some();
        record.summary = Some(self.summary).filter(|_| is_selected && has_summary);
        record.page_set = Some(self.blocks).filter(|blocks| is_selected && !blocks.is_empty());
        record.catalog = Some(self.rows).filter(|_| self.is_catalog == Some(true));
    }
}
