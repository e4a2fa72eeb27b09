//! Where functions start and end.
//!
//! Symbols say so, and in a stripped file the unwind table does. Code that neither covers is cut
//! wherever nothing branches across a return or a jump.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use gimli::{BaseAddresses, CieOrFde, EhFrame, LittleEndian, UnwindSection};

use crate::code::{Code, Flow};

/// A jump that goes further is taken for a call of another function.
const LOCAL_JUMP_BYTES: u64 = 4096;

pub struct Symbol<'a> {
    pub address: u64,
    pub size: u64,
    pub name: &'a [u8],
}

pub struct Function<'a> {
    pub address: u64,
    pub bytes: &'a [u8],
    /// Several where the linker merged equal functions, and none in a stripped file.
    pub names: Vec<&'a str>,
}

/// The ranges in `.eh_frame`. What a damaged table leaves out is found by its branches.
pub fn unwound(address: u64, table: &[u8]) -> Vec<Range<u64>> {
    let mut table = EhFrame::new(table, LittleEndian);
    table.set_address_size(8);
    let bases = BaseAddresses::default().set_eh_frame(address);
    let (mut entries, mut ranges) = (table.entries(&bases), Vec::new());
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(frame) = partial.parse(EhFrame::cie_from_offset)
        {
            ranges.push(frame.initial_address()..frame.end_address());
        }
    }
    ranges
}

pub fn find<'a, 'b>(
    sections: &BTreeMap<u64, &'a [u8]>,
    symbols: Vec<Symbol<'a>>,
    unwound: Vec<Range<u64>>,
    decode: impl Fn(u64, &'a [u8]) -> Code<'b>,
) -> Vec<Function<'a>> {
    let mut known = BTreeMap::<u64, (u64, Vec<&str>)>::new();
    for range in unwound {
        known.entry(range.start).or_default().0 = range.end;
    }
    for Symbol { address, size, name } in symbols {
        let (end, names) = known.entry(address).or_default();
        *end = address.saturating_add(size).max(*end);
        names.extend(str::from_utf8(name).ok().filter(|name| !name.is_empty()));
    }

    let (mut functions, mut covered) = (Vec::new(), 0);
    for (&base, &section) in sections {
        let section_end = base + section.len() as u64;
        let slice = |range: Range<u64>| {
            &section[(range.start - base) as usize..(range.end - base) as usize]
        };
        let mut at = base.max(covered);
        while at < section_end {
            let next = known
                .range(at + 1..)
                .next()
                .map_or(section_end, |(&next, _)| next.min(section_end));
            let (end, mut names) = known.remove(&at).unwrap_or_default();
            names.sort_unstable();
            names.dedup();
            // Assembly often gives no size.
            let end = if end > at {
                end.min(next)
            } else if names.is_empty() {
                at
            } else {
                next
            };
            if end > at {
                functions.push(Function { address: at, bytes: slice(at..end), names });
            }
            // Less than this is only padding.
            if next - end >= 32 {
                let pieces = cut(&decode(end, slice(end..next)));
                functions.extend(pieces.into_iter().map(|piece| Function {
                    address: piece.start,
                    bytes: slice(piece),
                    names: Vec::new(),
                }));
            }
            at = next;
        }
        covered = covered.max(section_end);
    }
    functions
}

/// Cuts code that has no known bounds into functions.
fn cut(code: &Code<'_>) -> Vec<Range<u64>> {
    let (mut called, mut flows) = (BTreeSet::new(), Vec::new());
    code.outline(|outline| {
        if let Flow::Call(Some(target)) = outline.flow {
            called.insert(target);
        }
        if !outline.is_padding {
            flows.push((outline.address, outline.flow));
        }
    });
    let end = code.address + code.bytes.len() as u64;
    let (mut starts, mut reach, mut falls_through) = (Vec::<u64>::new(), 0, false);
    for (address, flow) in flows {
        if called.contains(&address) || (!falls_through && reach < address) {
            starts.push(address);
            reach = address;
        }
        falls_through =
            !matches!(flow, Flow::Return | Flow::Leave | Flow::Jump(_) | Flow::JumpToComputed);
        if let Flow::Branch(target) | Flow::Jump(target) = flow
            && !called.contains(&target)
            && target.abs_diff(address)
                < if falls_through { 16 * LOCAL_JUMP_BYTES } else { LOCAL_JUMP_BYTES }
        {
            reach = reach.max(target);
            // A branch back into an earlier piece shows that the two are one.
            while falls_through
                && starts.len() > 1
                && starts.pop_if(|start| *start > target && !called.contains(start)).is_some()
            {
            }
        }
    }
    let ends = starts.iter().skip(1).copied().chain([end]);
    starts.iter().zip(ends).map(|(&start, end)| start..end).collect()
}
