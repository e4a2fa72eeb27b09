//! The image of a page within a record. It may leave out the page's free space, and be compressed.

use crate::checksum::PageSize;
use crate::cluster::format::{half_word, lz4};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Compression {
    None,
    Pglz,
    Lz4,
    Zstd,
}

#[derive(Clone, Copy)]
pub(super) struct Image {
    /// Its bytes in the record.
    pub len: usize,
    /// Otherwise it is only there to compare with.
    pub is_applied: bool,
    has_hole: bool,
    compression: Compression,
}

impl Image {
    pub fn new(len: usize, flags: u8, major: u32) -> Self {
        let has = |flag| flags & flag != 0;
        let (apply, pglz) = if major < 15 { (4, 2) } else { (2, 4) };
        let compression = match () {
            () if has(pglz) => Compression::Pglz,
            () if major >= 15 && has(0x08) => Compression::Lz4,
            () if major >= 15 && has(0x10) => Compression::Zstd,
            () => Compression::None,
        };
        Self { len, is_applied: has(apply), has_hole: has(1), compression }
    }

    /// Whether the length of the hole follows in the block's header.
    pub fn tells_hole_len(self) -> bool {
        self.has_hole && self.compression != Compression::None
    }

    /// `None` if it is malformed, or if this build cannot decompress it.
    pub fn restore(self, payload: &[u8]) -> Option<Vec<u8>> {
        let stored = payload.get(..self.len)?;
        let mut page = match self.compression {
            Compression::None => stored.to_vec(),
            Compression::Pglz => expand_pglz(stored)?,
            Compression::Lz4 => expand_lz4(stored)?,
            #[cfg(feature = "zstd")]
            Compression::Zstd => zstd::bulk::decompress(stored, PageSize::MAX_BYTES).ok()?,
            #[cfg(not(feature = "zstd"))]
            Compression::Zstd => return None,
        };
        if self.has_hole {
            let header = page.get(..16)?;
            let [lower, upper] = [12, 14].map(|at| usize::from(half_word(header, at)));
            let free = vec![0; upper.checked_sub(lower)?];
            page = [page.get(..lower)?, &free, &page[lower..]].concat();
        }
        Some(page)
    }
}

fn expand_lz4(stored: &[u8]) -> Option<Vec<u8>> {
    let mut page = vec![0; PageSize::MAX_BYTES + lz4::SLACK_BYTES];
    let len = lz4::decode(stored, &mut page, 0).ok()?;
    page.truncate(len);
    Some(page)
}

/// PostgreSQL's own compression. A byte tells, low bit first, which of the next eight items are
/// literal bytes and which repeat earlier output.
fn expand_pglz(stored: &[u8]) -> Option<Vec<u8>> {
    let (mut bytes, mut output) = (stored.iter().copied(), Vec::new());
    while let Some(repeats) = bytes.next().filter(|_| output.len() <= PageSize::MAX_BYTES) {
        for item in 0..8 {
            let Some(first) = bytes.next() else { break };
            if repeats >> item & 1 == 0 {
                output.push(first);
                continue;
            }
            let distance = usize::from(first >> 4) << 8 | usize::from(bytes.next()?);
            let more = if first & 0xF == 0xF { bytes.next()? } else { 0 };
            let start = output.len().checked_sub(distance)?;
            for at in start..start + 3 + usize::from(first & 0xF) + usize::from(more) {
                output.push(*output.get(at)?);
            }
        }
    }
    (output.len() <= PageSize::MAX_BYTES).then_some(output)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pglz_repeats_may_overlap_but_not_reach_outside_or_outgrow_a_page() {
        assert_eq!(expand_pglz(&[0b100, b'a', b'b', 2, 2, b'c']).unwrap(), b"abababac");
        assert_eq!(expand_pglz(&[0b10, 7, 0xF, 1, 200]).unwrap(), [7; 219]);
        let longest_repeats = [&[0xFF][..], &[0xF, 1, 0xFF].repeat(8)].concat();
        let too_long = [&[0; 9][..], &longest_repeats.repeat(16)].concat();
        for stored in [&[0b10, 7, 0, 2][..], &[0b10, 7, 0, 0], &[0b10, 7, 0xF, 1], &too_long] {
            assert_eq!(expand_pglz(stored), None);
        }
    }
}
