//! The map of a file that is stored as blocks.
//!
//! Each backup stores the blocks that changed in *super blocks*, which are compressed and encrypted one
//! by one. The map lists, in the order of the file, which blocks of which super block come next. It
//! consists of variable-length integers, whose low bits are flags. It first names a backup, and then
//! one or more super blocks that follow each other in that backup's stored file. What it has said
//! about a backup before is not repeated.

use std::collections::BTreeMap;
use std::ops::Range;

use super::manifest::Blocks;

/// Blocks that follow each other both in the file and in one super block.
#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    /// The index of the backup among the manifest's labels.
    pub holder: u64,
    /// 0 if the super block is not in a bundle.
    pub bundle: u64,
    /// Where the super block lies in its stored file.
    pub stored: Range<u64>,
    /// Counted in the super block.
    pub blocks: Range<u64>,
}

/// The last run that came from a backup, and the blocks that its super blocks have.
struct Holder {
    last: Run,
    blocks_per_super_block: u64,
}

struct Parser<'a> {
    rest: &'a [u8],
    shape: Blocks,
    /// Each stored length but the first is given as a difference from the one before it.
    last_len: u64,
}

/// An integer without its lowest `COUNT` bits, and those bits.
type Flagged<const COUNT: usize> = (u64, [bool; COUNT]);

impl Parser<'_> {
    fn integer(&mut self) -> Option<u64> {
        let len = self.rest.iter().take(10).position(|&byte| byte < 0x80)? + 1;
        Some(
            self.rest
                .split_off(..len)?
                .iter()
                .rev()
                .fold(0, |value, &byte| value << 7 | u64::from(byte & 0x7F)),
        )
    }

    fn integer_if(&mut self, is_there: bool) -> Option<u64> {
        if is_there { self.integer() } else { Some(0) }
    }

    fn flagged<const COUNT: usize>(&mut self) -> Option<Flagged<COUNT>> {
        self.integer().map(|it| (it >> COUNT, std::array::from_fn(|bit| it >> bit & 1 == 1)))
    }

    /// Reads a super block that begins at `start`, and returns whether it is the last of its group.
    fn super_block(&mut self, holder: &mut Holder, start: u64) -> Option<bool> {
        let (number, [is_last, has_new_size, is_partial]) = self.flagged()?;
        let difference = (number >> 1) as i64 ^ -((number & 1) as i64);
        let len = if self.last_len == 0 {
            number
        } else {
            self.last_len.checked_add_signed(difference)?
        };
        if has_new_size {
            let (blocks, [has_remainder]) = self.flagged()?;
            let more = self.integer_if(has_remainder)?.div_ceil(self.shape.block_bytes.into());
            holder.blocks_per_super_block = blocks.checked_add(more)?;
        }
        (holder.last.stored, holder.last.blocks) = (start..start.checked_add(len)?, 0..0);
        self.blocks(holder, is_partial).map(|()| is_last)
    }

    /// Reads which blocks of the holder's last super block come next, and passes over their checksums.
    fn blocks(&mut self, holder: &mut Holder, is_partial: bool) -> Option<()> {
        let (mut first, mut count) = (holder.last.blocks.end, holder.blocks_per_super_block);
        if is_partial {
            let (more, [skips_some]) = self.flagged()?;
            (first, count) = (first.checked_add(self.integer_if(skips_some)?)?, more + 1);
        }
        holder.last.blocks = first..first.checked_add(count)?;
        self.last_len = holder.last.stored.end - holder.last.stored.start;
        let checksums = count.checked_mul(self.shape.checksum_bytes.into()).filter(|&it| it > 0)?;
        self.rest.split_off(..usize::try_from(checksums).ok()?).map(drop)
    }
}

/// `None` if it is not a map of the one known version.
pub fn parse(bytes: &[u8], shape: Blocks) -> Option<Vec<Run>> {
    let (mut parser, mut holders) = (Parser { rest: bytes, shape, last_len: 0 }, BTreeMap::new());
    let (_, [false]) = parser.flagged()? else { return None };
    let mut runs = Vec::new();
    loop {
        // The meaning of the two other flags depends on whether the backup has been named before.
        let (index, [is_last_group, second, third]) = parser.flagged()?;
        let is_new = !holders.contains_key(&index);
        let holder = holders.entry(index).or_insert(Holder {
            last: Run { holder: index, bundle: 0, stored: 0..0, blocks: 0..0 },
            blocks_per_super_block: 1,
        });
        let mut is_done = if !is_new && second {
            parser.blocks(holder, true).map(|()| third)?
        } else {
            if is_new {
                holder.last.bundle = parser.integer_if(second)?;
            }
            let start = holder.last.stored.end.checked_add(parser.integer_if(third)?)?;
            parser.super_block(holder, start)?
        };
        runs.push(holder.last.clone());
        while !is_done {
            is_done = parser.super_block(holder, holder.last.stored.end)?;
            runs.push(holder.last.clone());
        }
        if is_last_group {
            return Some(runs);
        }
    }
}
