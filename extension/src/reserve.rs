//! Which parts of the reserve are in use. It is only for when memory has run out, so it is simple.

/// The largest Fourier transform takes 2 MiB, and all its tables as much. The rest is for operands
/// and gaps.
pub const BYTES: usize = 12 << 20;
/// Every block starts at a multiple of this.
const ALIGNMENT: usize = 16;

pub struct Reserve {
    /// The start and end of each block in use, in ascending order.
    blocks: [(usize, usize); 256],
    count: usize,
}

impl Reserve {
    pub const EMPTY: Self = Self { blocks: [(0, 0); _], count: 0 };

    /// The offset of the first gap that holds `size` bytes.
    pub fn take(&mut self, size: usize) -> Option<usize> {
        let size = size.max(1).checked_next_multiple_of(ALIGNMENT)?;
        let used = &self.blocks[..self.count];
        let starts = [0].into_iter().chain(used.iter().map(|&(_, end)| end));
        let ends = used.iter().map(|&(start, _)| start).chain([BYTES]);
        let (index, (start, _)) =
            starts.zip(ends).enumerate().find(|(_, (start, end))| end - start >= size)?;
        let moved = self.blocks.get_mut(index..=self.count)?;
        moved.rotate_right(1);
        moved[0] = (start, start + size);
        self.count += 1;
        Some(start)
    }

    /// Frees the block at this offset.
    pub fn give_back(&mut self, offset: usize) {
        let used = &mut self.blocks[..self.count];
        if let Ok(index) = used.binary_search_by_key(&offset, |&(start, _)| start) {
            used[index..].rotate_left(1);
            self.count -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_never_overlap_and_all_comes_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut reserve, mut held) = (Reserve::EMPTY, Vec::<(usize, usize)>::new());
        for _ in 0..5000 {
            let size = 1 + (rng.usize(..BYTES) >> rng.u32(..24));
            match reserve.take(size) {
                Some(start) => {
                    assert!(start % ALIGNMENT == 0 && start + size <= BYTES);
                    assert!(held.iter().all(|&(from, to)| to <= start || start + size <= from));
                    held.push((start, start + size));
                }
                None => reserve.give_back(held.swap_remove(rng.usize(..held.len())).0),
            }
        }
        held.into_iter().for_each(|(start, _)| reserve.give_back(start));
        assert_eq!(reserve.take(BYTES), Some(0));
    }
}
