//! The block numbers that a page of an index refers to.
//!
//! An index never shrinks, and VACUUM removes a table's index entries before it truncates the table.
//! So a reference beyond the end of either file proves that the file was cut.

use super::codec::codec_as;
use super::heap::items;
use super::{half_word, word};

const CONTENTS_AT: usize = 24;
const INVALID_BLOCK: u32 = u32::MAX;

/// The built-in access methods, by their OIDs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u16)]
pub(crate) enum IndexMethod {
    BTree = 403,
    Hash = 405,
    Gist = 783,
    Gin = 2742,
    Brin = 3580,
    SpGist = 4000,
}

codec_as!(IndexMethod, u32, |&it| it as u32, Self::of);

impl IndexMethod {
    pub(crate) fn of(oid: u32) -> Option<Self> {
        let all = [Self::BTree, Self::Hash, Self::Gist, Self::Gin, Self::Brin, Self::SpGist];
        all.into_iter().find(|&method| method as u32 == oid)
    }

    /// The blocks that even an empty index has, such as an unlogged one after a crash.
    pub(crate) fn min_blocks(self) -> u32 {
        match self {
            Self::BTree | Self::Gist | Self::Brin => 1,
            Self::Gin => 2,
            Self::Hash | Self::SpGist => 3,
        }
    }
}

/// How long the files must be, in blocks, for the references to be valid.
#[derive(Clone, Copy)]
pub(crate) struct References {
    /// What the page looks like. Only the catalogs can confirm it.
    pub method: IndexMethod,
    pub index_blocks: u32,
    pub table_blocks: u32,
    /// For a B-tree, the pages that this one links to. 0 stands for none.
    pub links: [u32; 3],
}

/// `None` for a page of a table. Unless `reads_all_entries`, only two entries of a B-tree leaf are
/// read, the one with the highest key and the one that was added last, and none of any other leaf.
pub(crate) fn references(page: &[u8], reads_all_entries: bool) -> Option<References> {
    let special = page.get(half_word(page.get(..CONTENTS_AT)?, 16).into()..)?;
    let page_id = half_word(special, special.len().checked_sub(2)?);
    let contents = page.get(CONTENTS_AT..).filter(|it| it.len() > 512)?;
    // Where each entry begins with the block of a row or of a child page, the last of those blocks.
    let last_of_entries = || highest(items(page).flatten().filter_map(block_of));
    let mut links = [0; 3];
    let (method, last_block, last_row_block) = match (special.len(), page_id) {
        (16, 0xFF80) => {
            let has_rows = reads_all_entries && half_word(special, 12) & 3 != 0;
            (
                IndexMethod::Hash,
                last_of_hash(contents, special),
                has_rows.then(last_of_entries).flatten(),
            )
        }
        (16, 0xFF81) => {
            // The flags for a leaf, and for a deleted page.
            let kind = half_word(special, 12) & 3;
            let children = (kind == 0).then(last_of_entries).flatten();
            let rows = (kind == 1 && reads_all_entries).then(last_of_entries).flatten();
            (IndexMethod::Gist, highest(children.into_iter().chain([word(special, 8)])), rows)
        }
        (16, ..0xFF80) => {
            let (flags, right) = (half_word(special, 12), word(special, 4));
            let root = if flags & 8 != 0 { word(contents, 8) } else { 0 };
            // A leaf that is neither deleted nor half dead.
            let rows =
                (flags & 0x15 == 1).then(|| last_of_leaf(page, right != 0, reads_all_entries));
            links = [word(special, 0), right, root];
            (IndexMethod::BTree, highest(links), rows.flatten())
        }
        (8, 0xFF82) => {
            // The flags for the metapage, a deleted page and a leaf.
            let kind = half_word(special, 0) & 7;
            let live =
                || items(page).flatten().filter(|it| spgist_header(it).is_some_and(|it| it.0));
            let children = (kind == 0).then(|| highest(live().filter_map(last_of_spgist_nodes)));
            let rows = (kind == 4 && reads_all_entries)
                .then(|| highest(live().filter_map(|entry| block_of(entry.get(6..)?))));
            (IndexMethod::SpGist, children.flatten(), rows.flatten())
        }
        (8, 0xF091) => (IndexMethod::Brin, Some(word(contents, 12)), None),
        (8, 0xF092) => {
            let ranges = contents[..contents.len() - special.len()].chunks_exact(6);
            let summarized = ranges.filter(|it| half_word(it, 4) != 0).filter_map(block_of);
            (IndexMethod::Brin, highest(summarized), None)
        }
        (8, ..0x100) => (IndexMethod::Gin, last_of_gin(page, contents, special), None),
        _ => return None,
    };
    let count = |last: Option<u32>| last.map_or(0, |block| block.saturating_add(1));
    Some(References {
        method,
        index_blocks: count(last_block),
        table_blocks: count(last_row_block),
        links,
    })
}

fn highest(blocks: impl IntoIterator<Item = u32>) -> Option<u32> {
    blocks.into_iter().filter(|&block| block != INVALID_BLOCK).max()
}

/// The block in an `ItemPointer`, with which every index entry begins.
#[inline]
fn block_of(pointer: &[u8]) -> Option<u32> {
    let pointer = pointer.get(..4)?;
    Some(u32::from(half_word(pointer, 0)) << 16 | u32::from(half_word(pointer, 2)))
}

/// After the metapage come the buckets, with the overflow pages of each split point among them.
fn last_of_hash(contents: &[u8], special: &[u8]) -> Option<u32> {
    const SPLIT_POINTS: usize = 98;
    if half_word(special, 12) & 0xF != 8 {
        return highest([word(special, 4)]);
    }
    let split_point = Some(word(contents, 36) as usize).filter(|&it| it < SPLIT_POINTS)?;
    // The buckets double at each of the first ten split points, and then in four steps.
    let buckets = match split_point.checked_sub(10) {
        None => 1 << split_point,
        Some(later) => (1_u64 << (7 + later / 4)) * (5 + later as u64 % 4),
    };
    u32::try_from(buckets + u64::from(word(contents, 52 + 4 * split_point))).ok()
}

/// The count of pages in the metapage proves nothing, because it includes pages that were added and
/// never logged, and that a standby therefore lacks.
fn last_of_gin(page: &[u8], contents: &[u8], special: &[u8]) -> Option<u32> {
    const HAS_OWN_TREE: u16 = 0xFFFF;
    let entries = items(page).flatten().filter(|entry| entry.len() >= 8);
    // The flags for a tree of rows, a leaf, a deleted page, the metapage and the pending list.
    let below = match half_word(special, 6) & 0x1F {
        0 => highest(entries.filter_map(block_of)),
        1 => {
            let children = contents[8..].chunks_exact(10).take(half_word(special, 4).into());
            highest(children.filter_map(block_of))
        }
        2 => highest(entries.filter(|it| half_word(it, 4) == HAS_OWN_TREE).filter_map(block_of)),
        8 => highest([word(contents, 4)]),
        _ => None,
    };
    below.max(highest([word(special, 0)]))
}

/// Whether an entry of SP-GiST is live, and for an inner one its nodes and its prefix's length.
fn spgist_header(entry: &[u8]) -> Option<(bool, usize, usize)> {
    let bits = word(entry.get(..4)?, 0) as usize;
    // C lays bit fields out from the low end or the high one, as the bytes go.
    Some(match cfg!(target_endian = "big") {
        true => (bits >> 30 == 0, bits >> 16 & 0x1FFF, bits & 0xFFFF),
        false => (bits & 3 == 0, bits >> 3 & 0x1FFF, bits >> 16),
    })
}

/// Each node begins with the place of its child, and then has its own length.
fn last_of_spgist_nodes(entry: &[u8]) -> Option<u32> {
    let (_, nodes, prefix_len) = spgist_header(entry)?;
    let mut rest = entry.get(8 + prefix_len..);
    let nodes = (0..nodes).map_while(|_| {
        let node = rest?;
        rest = node.get(usize::from(half_word(node.get(..8)?, 6) & 0x1FFF)..);
        block_of(node)
    });
    highest(nodes)
}

/// The last block of the table that a leaf's entries point to.
fn last_of_leaf(page: &[u8], has_high_key: bool, reads_all_entries: bool) -> Option<u32> {
    let mut entries = items(page).skip(has_high_key.into());
    if reads_all_entries {
        // Counting from 1 lets 0 stand for no block, which keeps the loop free of an `Option`.
        let count = |entry| last_of_entry(entry).map_or(0, |block| u64::from(block) + 1);
        let blocks = entries.fold(0, |blocks, entry| blocks.max(entry.map_or(0, count)));
        return blocks.checked_sub(1).map(|block| block as u32);
    }
    // Before PostgreSQL 12, a high key kept the pointer of a row that may be long gone.
    let high_key = items(page).next().flatten().filter(|_| has_high_key).map(<[u8]>::as_ptr);
    let newest = page.get(half_word(page, 14).into()..half_word(page, 16).into());
    let newest = newest.filter(|entry| Some(entry.as_ptr()) != high_key);
    entries.next_back().flatten().into_iter().chain(newest).filter_map(last_of_entry).max()
}

/// An entry points to one row, or has a sorted list of rows. A high key points to none.
#[inline]
fn last_of_entry(entry: &[u8]) -> Option<u32> {
    const OTHER_FORMAT: u16 = 0x2000;
    const IS_LIST: u16 = 0x2000;
    let header = entry.get(..8)?;
    if half_word(header, 6) & OTHER_FORMAT == 0 {
        return block_of(header);
    }
    let count = Some(half_word(header, 4)).filter(|it| it & IS_LIST != 0)? & 0x0FFF;
    let list = entry.get(block_of(header)? as usize..)?;
    block_of(list.get(6 * usize::from(count.checked_sub(1)?)..)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_of_garbage_is_no_cause_to_panic() {
        let mut rng = fastrand::Rng::with_seed(3);
        let kinds =
            [(16, 0), (16, 0xFF80), (16, 0xFF81), (8, 0xFF82), (8, 0xF091), (8, 0xF092), (8, 8)];
        for (special, id) in kinds.into_iter().cycle().take(7000) {
            let alphabet = [0, 0, 1, 2, 0x20, 0x80, 0xFF, rng.u8(..)];
            let mut page = Vec::from_iter((0..1024).map(|_| alphabet[rng.usize(..8)]));
            let mut set =
                |at: usize, value: u16| page[at..][..2].copy_from_slice(&value.to_ne_bytes());
            set(12, rng.u16(..1100));
            set(16, 1024 - special);
            set(1022, id);
            assert!(references(&page, rng.bool()).is_some());
        }
    }
}
