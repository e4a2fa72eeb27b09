//! A file that `tar -S` has stored without its holes.

use std::io::{self, Read};
use std::ops::Range;

use super::problem::{corrupt, unsupported};

/// One for every other sector of a segment.
const MAX_STRETCHES: usize = 1 << 20;

/// Where the stored bytes belong. Reading fills the holes with zeros.
#[derive(Default)]
pub(super) struct Sparse {
    stretches: Vec<Range<u64>>,
    stored_bytes: u64,
    /// The stretch that the position is in or before.
    next: usize,
    position: u64,
    pub len: u64,
}

pub(super) fn bad_map() -> io::Error {
    corrupt("a sparse entry has a map that is wrong")
}

impl Sparse {
    pub(super) fn add(&mut self, offset: u64, len: u64) -> io::Result<()> {
        let is_in_order = self.stretches.last().is_none_or(|last| last.end <= offset);
        let end = offset.checked_add(len).filter(|_| is_in_order).ok_or_else(bad_map)?;
        if self.stretches.len() == MAX_STRETCHES {
            return Err(unsupported(format!(
                "a tar with a sparse file in more than {MAX_STRETCHES} parts; unpack it first"
            )));
        }
        self.stretches.push(offset..end);
        self.stored_bytes += len;
        Ok(())
    }

    /// Reads the map that pax's format 1.0 puts before the data: lines of numbers, in whole blocks.
    pub(super) fn read_map(&mut self, content: &mut impl Read) -> io::Result<()> {
        let (mut block, mut at) = ([0; 512], 512);
        let mut number = || -> io::Result<u64> {
            let mut value = 0_u64;
            for _ in 0..20 {
                if at == block.len() {
                    content.read_exact(&mut block)?;
                    at = 0;
                }
                at += 1;
                match block[at - 1] {
                    b'\n' => return Ok(value),
                    digit @ b'0'..=b'9' => {
                        value = value.saturating_mul(10).saturating_add((digit - b'0').into());
                    }
                    _ => break,
                }
            }
            Err(bad_map())
        };
        (0..number()?).try_for_each(|_| self.add(number()?, number()?))
    }

    pub(super) fn ensure_fits(&self, stored_bytes: u64) -> io::Result<()> {
        let ends_in_time = self.stretches.last().is_none_or(|last| last.end <= self.len);
        if ends_in_time && stored_bytes == self.stored_bytes { Ok(()) } else { Err(bad_map()) }
    }

    pub(super) fn read(&mut self, stored: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
        while self.stretches.get(self.next).is_some_and(|it| it.end <= self.position) {
            self.next += 1;
        }
        let stretch = self.stretches.get(self.next).cloned().unwrap_or(self.len..self.len);
        let is_hole = self.position < stretch.start;
        let left = if is_hole { stretch.start } else { stretch.end } - self.position;
        let wanted = left.min(buffer.len() as u64) as usize;
        let buffer = &mut buffer[..wanted];
        let count = if is_hole { io::repeat(0).read(buffer) } else { stored.read(buffer) }?;
        self.position += count as u64;
        Ok(count)
    }
}
