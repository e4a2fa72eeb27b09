//! Finds the pages in an incremental file, whose bytes come in order.

use std::sync::Mutex;

use super::contract::Extent;
use crate::checksum::PageSize;
use crate::cluster::format::guess::SizeGuess;
use crate::cluster::format::incremental::{Flaw, HEAD_BYTES, Head};
use crate::cluster::sys::lock;

#[derive(Default)]
pub(super) struct IncrementalFile {
    head: Option<(Head, PageSize)>,
    header: Vec<u8>,
    /// Once the header is whole and sound.
    blocks: Option<Vec<u32>>,
    pub segment_pages_needed: u32,
    pub flaw: Option<Flaw>,
}

impl IncrementalFile {
    /// The whole pages in an extent, with their block numbers in the segment.
    pub(super) fn pages_in<'a>(
        &'a mut self,
        extent: Extent<'a>,
        len: Option<u64>,
        guess: &Mutex<SizeGuess>,
    ) -> Option<(&'a [u8], &'a [u32])> {
        if self.flaw.is_none() && self.blocks.is_none() {
            self.flaw = self.read_header(extent, len, guess).err();
        }
        let (head, page_size) = self.head?;
        let (header_bytes, page_bytes) = (head.header_bytes(page_size) as u64, page_size.bytes());
        let pages = extent.bytes.get(header_bytes.saturating_sub(extent.offset) as usize..)?;
        let index = extent.offset.saturating_sub(header_bytes) / page_bytes as u64;
        let blocks = self.blocks.as_ref()?.get(usize::try_from(index).ok()?..)?;
        let count = blocks.len().min(pages.len() / page_bytes);
        (count > 0).then(|| (&pages[..count * page_bytes], &blocks[..count]))
    }

    fn read_header(
        &mut self,
        extent: Extent<'_>,
        len: Option<u64>,
        guess: &Mutex<SizeGuess>,
    ) -> Result<(), Flaw> {
        if extent.offset == 0 {
            let head = Head::parse(extent.bytes)?;
            let mut guess = lock(guess);
            if head.count > 0 {
                guess.learn_page_size(|size| Some(head.file_bytes(size)) == len);
            }
            self.head = Some((head, guess.sizes().page_size));
            len.map_or(Ok(()), |len| self.ensure_len(len))?;
        }
        // After a failed read, which has had its error, the header cannot be put together.
        let follows = extent.offset == self.header.len() as u64;
        let Some((head, page_size)) = self.head.filter(|_| follows) else { return Ok(()) };
        let missing = head.header_bytes(page_size) - self.header.len();
        self.header.extend(&extent.bytes[..missing.min(extent.bytes.len())]);
        if missing <= extent.bytes.len() {
            let (blocks, needed) = head.blocks(&std::mem::take(&mut self.header))?;
            if lock(guess).segment_pages.is_some_and(|pages| needed > pages) {
                return Err(Flaw::LongSegment(needed));
            }
            (self.blocks, self.segment_pages_needed) = (Some(blocks), needed);
        }
        Ok(())
    }

    pub(super) fn ensure_len(&self, len: u64) -> Result<(), Flaw> {
        match self.head {
            _ if len < HEAD_BYTES as u64 => Err(Flaw::TooShort),
            Some((head, size)) if head.file_bytes(size) != len => Err(Flaw::WrongCount(head.count)),
            _ => Ok(()),
        }
    }
}
