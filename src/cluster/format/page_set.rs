//! Sets of a relation's blocks, at a bit each, and the one that a visibility map holds.

use super::codec::codec_for_struct;

const PAGE_HEADER_BYTES: usize = 24;

/// It takes memory up to its last block.
#[derive(Default)]
pub(crate) struct PageSet(Vec<u32>);

codec_for_struct!(PageSet { 0 });

impl PageSet {
    pub(crate) fn insert(&mut self, block: u32) {
        self.insert_word(block as usize / 32, 1 << (block % 32));
    }

    fn insert_word(&mut self, index: usize, bits: u32) {
        if self.0.len() <= index {
            self.0.resize(index + 1, 0);
        }
        self.0[index] |= bits;
    }

    /// Adds the blocks that a page of a visibility map calls all-visible.
    pub(crate) fn insert_visible(&mut self, map_block: u32, page: &[u8]) {
        let words = page.get(PAGE_HEADER_BYTES..).unwrap_or_default().as_chunks::<8>().0;
        let first = u64::from(map_block) * words.len() as u64;
        // The map of a small table is nearly all zeros, and this test is vectorized.
        let is_empty = |words: &[[u8; 8]]| words.as_flattened().iter().fold(0, |a, b| a | b) == 0;
        let unused: usize = words.rchunks(32).take_while(|it| is_empty(it)).map(<[_]>::len).sum();
        for (index, &word) in (first..1 << 27).zip(&words[..words.len() - unused]) {
            // Each block has two bits, and this is the lower.
            let pairs = u64::from_le_bytes(word);
            if pairs != 0 {
                let bits = (0..32).fold(0, |bits, it| bits | (pairs >> (2 * it) & 1) << it);
                self.insert_word(index as usize, bits as u32);
            }
        }
    }

    /// Removes the blocks that the other set lacks.
    pub(crate) fn retain(&mut self, other: &Self) {
        self.0.truncate(other.0.len());
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word &= other);
    }

    pub(crate) fn contains(&self, block: u32) -> bool {
        self.0.get(block as usize / 32).is_some_and(|word| word >> (block % 32) & 1 == 1)
    }

    /// In ascending order, from `first` on.
    pub(crate) fn blocks_from(&self, first: u32) -> impl Iterator<Item = u32> {
        let words = (0..).zip(&self.0).skip(first as usize / 32).filter(|(_, word)| **word != 0);
        let blocks = words.flat_map(|(index, _): (u32, _)| 32 * index..=32 * index + 31);
        blocks.filter(move |&block| block >= first && self.contains(block))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Gives back what it does not use, and tells the bytes that are left.
    pub(crate) fn shrink(&mut self) -> usize {
        self.0.shrink_to_fit();
        4 * self.0.len()
    }
}
