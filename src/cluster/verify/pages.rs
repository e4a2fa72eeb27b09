//! Turns verdicts into counts and findings.

use super::VerifyOptions;
use crate::checksum::{Checksummer, Verdict};
use crate::cluster::control::Sizes;
use crate::cluster::damage::{Damage, DamageKind};
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::names::RelationFile;
use crate::cluster::tally::Tally;

#[derive(Clone, Copy)]
pub(crate) struct PageCheck<'a> {
    pub sizes: Sizes,
    pub tally: &'a Tally<'a>,
    checksummer: Checksummer,
}

impl<'a> PageCheck<'a> {
    pub(crate) fn new(options: &VerifyOptions, sizes: Sizes, tally: &'a Tally<'a>) -> Self {
        Self { sizes, tally, checksummer: options.checksummer(sizes) }
    }

    /// Counts pages that have their verdicts, and hands on those that failed, with their bytes.
    pub(crate) fn count(
        &self,
        file: &RelationFile,
        blocks: impl Iterator<Item = u32>,
        bytes: &[u8],
        verdicts: &[Verdict],
        mut failed: impl FnMut(Damage, &[u8]),
    ) {
        let mut new_pages = 0;
        let pages = bytes.chunks_exact(self.sizes.page_size.bytes());
        for ((page, &verdict), block) in pages.zip(verdicts).zip(blocks) {
            new_pages += u64::from(verdict == Verdict::New);
            if !verdict.is_sound() {
                failed(Damage::of_page(file, self.sizes, block, page, verdict), page);
            }
        }
        self.tally.count_pages(verdicts.len() as u64, new_pages, self.sizes.page_bytes());
    }

    /// Checks whole pages that were not read through the pipeline. `blocks` count in the segment.
    pub(crate) fn check(
        &self,
        file: &RelationFile,
        blocks: impl Iterator<Item = u32> + Clone,
        bytes: &[u8],
    ) -> Result<(), Error> {
        let first = file.first_block(self.sizes)?;
        let numbers = blocks.clone().map(|block| first.saturating_add(block));
        let pages: Vec<_> = bytes.chunks_exact(self.sizes.page_size.bytes()).zip(numbers).collect();
        let mut verdicts = vec![Verdict::BadHeader; pages.len()];
        self.checksummer
            .verify_scattered(&pages, &mut verdicts)
            .map_err(|error| Error::at(ErrorKind::Layout, &file.path, error.to_string()))?;
        self.count(file, blocks, bytes, &verdicts, |damage, _| self.tally.damage(damage));
        Ok(())
    }

    pub(crate) fn bad_incremental(&self, file: &RelationFile, flaw: String) {
        self.tally.damage(Damage::new(file, self.sizes, 0, DamageKind::BadIncremental, flaw));
    }
}
