//! Turns verdicts into counts and findings.

use super::VerifyOptions;
use crate::checksum::{Checksummer, Verdict};
use crate::cluster::backup::FOREIGN_INCREMENTAL;
use crate::cluster::byte_order;
use crate::cluster::control::Sizes;
use crate::cluster::damage::{Damage, DamageKind};
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::names::RelationFile;
use crate::cluster::tally::Tally;

#[derive(Clone, Copy)]
pub(crate) struct PageCheck<'a> {
    pub sizes: Sizes,
    pub tally: &'a Tally<'a>,
    /// Whether what is in the other byte order is damage: it is, under a `pg_control` in ours.
    pub foreign_is_damage: bool,
    checksummer: Checksummer,
}

impl<'a> PageCheck<'a> {
    pub(crate) fn new(options: &VerifyOptions, sizes: Sizes, tally: &'a Tally<'a>) -> Self {
        Self { sizes, tally, foreign_is_damage: true, checksummer: options.checksummer(sizes) }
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
        let pages = bytes.chunks_exact(self.sizes.page_size.bytes());
        // Beside a page that is valid here, a swapped header is damage.
        let is_ours = verdicts.contains(&Verdict::Valid);
        if is_ours {
            self.tally.note_native();
        }
        let is_excused =
            !is_ours && pages.clone().any(byte_order::is_foreign) && self.excuses_foreign();
        let (mut new_pages, mut judged) = (0, verdicts.len() as u64);
        for ((page, &verdict), block) in pages.zip(verdicts).zip(blocks) {
            new_pages += u64::from(verdict == Verdict::New);
            match verdict.is_sound() {
                true => {}
                false if is_excused => judged -= 1,
                false => failed(Damage::of_page(file, self.sizes, block, page, verdict), page),
            }
        }
        self.tally.count_pages(judged, new_pages, self.sizes.page_bytes());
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

    fn excuses_foreign(&self) -> bool {
        self.tally.note_foreign();
        !self.foreign_is_damage
    }

    pub(crate) fn bad_incremental(&self, file: &RelationFile, flaw: String) {
        if flaw == FOREIGN_INCREMENTAL && self.excuses_foreign() {
            return;
        }
        self.tally.damage(Damage::new(file, self.sizes, 0, DamageKind::BadIncremental, flaw));
    }
}
