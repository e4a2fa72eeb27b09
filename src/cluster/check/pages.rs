//! Counts a file's pages, and notes those that fail.
//!
//! Most come with the stream's verdicts. Those that were decompressed, or lie in an incremental
//! file, are verified here.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use super::contract::{Check, Extent, FileCheck, Needs};
use super::incremental::IncrementalFile;
use super::inspection::Inspection;
use super::record::{FileRecord, PageCounts, RelationFile};
use crate::checksum::{self, Checksummer, Verdict};
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::facts::{FailingPage, Fault};
use crate::cluster::format::byte_order;
use crate::cluster::format::sizes::Sizes;
use crate::cluster::sys::lock;
use crate::cpu::Kernel;
use crate::stream::Verified;

/// A file with more failing pages gets no summary.
const MAX_RECORDED_PAGES: u32 = 1000;

pub(crate) struct PageCheck<'a> {
    pub check: checksum::Check,
    pub kernel: Kernel,
    /// Whether it also makes an [`Inspection`] of each file.
    pub inspects: bool,
    /// What was verified here, and not by the stream.
    pub verified: &'a Mutex<Verified>,
}

impl Check for PageCheck<'_> {
    fn begin<'a>(&'a self, file: &RelationFile<'a>) -> Option<Box<dyn FileCheck + 'a>> {
        let settled = lock(&file.collector.guess).settled_for(file.name.segment);
        Some(Box::new(FilePages {
            check: self,
            file: file.clone(),
            sizes: settled.map_or_else(OnceLock::new, OnceLock::from),
            len: OnceLock::new(),
            incremental: file.name.incremental.then(Box::default),
            inspection: self.inspects.then(Box::default),
            pages: 0.into(),
            new_pages: 0.into(),
            failing_pages: 0.into(),
            failing: Mutex::default(),
        }))
    }
}

struct FilePages<'a> {
    check: &'a PageCheck<'a>,
    file: RelationFile<'a>,
    /// Once they are known, or guessed for good.
    sizes: OnceLock<Sizes>,
    len: OnceLock<u64>,
    incremental: Option<Box<Mutex<IncrementalFile>>>,
    inspection: Option<Box<Mutex<Inspection>>>,
    pages: AtomicU32,
    new_pages: AtomicU32,
    failing_pages: AtomicU32,
    failing: Mutex<Vec<FailingPage>>,
}

impl FilePages<'_> {
    fn first_block(&self, sizes: Sizes, len: u64) -> Result<u32, Error> {
        let RelationFile { directory, name, .. } = &self.file;
        let message = "its pages would lie beyond the last block that a relation can have";
        let error = || Error::at(ErrorKind::Layout, &directory.path_of(*name), message);
        sizes.first_block(name.segment, len).ok_or_else(error)
    }

    /// The sizes for these pages, which teach them if need be. `None` if they are all zeros in a
    /// later segment, and so tell nothing.
    fn learn_sizes(&self, bytes: &[u8], blocks: impl Iterator<Item = u32>) -> Option<Sizes> {
        self.sizes.get().copied().or_else(|| {
            let (mut guess, segment) = (lock(&self.file.collector.guess), self.file.name.segment);
            guess.learn(segment, bytes, blocks);
            guess.settled_for(segment).map(|sizes| *self.sizes.get_or_init(|| sizes))
        })
    }

    /// `blocks` count in the segment.
    fn check(
        &self,
        extent: Extent<'_>,
        blocks: impl Iterator<Item = u32> + Clone,
    ) -> Result<(), Error> {
        let learnt = self.learn_sizes(extent.bytes, blocks.clone());
        let sizes = learnt.unwrap_or_else(|| lock(&self.file.collector.guess).sizes());
        let end = extent.offset + extent.bytes.len() as u64;
        let first_block = learnt.map_or(Ok(0), |sizes| self.first_block(sizes, end))?;
        let checksummer = Checksummer::new(sizes.page_size).with_kernel(self.check.kernel);
        let numbers = blocks.clone().map(|block| first_block.saturating_add(block));
        let pages = extent.bytes.chunks_exact(sizes.page_size.bytes());
        let own_verdicts;
        let verdicts = match extent.verdicts {
            Some(verdicts) => verdicts,
            None => {
                own_verdicts = self.verify(checksummer, pages.clone().zip(numbers.clone()))?;
                &own_verdicts
            }
        };

        let RelationFile { collector, directory, name, entry, is_selected } = &self.file;
        if let Some(mut inspection) = self.inspection.as_deref().map(lock) {
            for ((page, &verdict), block) in pages.clone().zip(verdicts).zip(blocks.clone()) {
                inspection.add(&self.file, (first_block, block), page, verdict);
            }
        }
        if !is_selected {
            return Ok(());
        }
        let count = |wanted| verdicts.iter().filter(|&&verdict| verdict == wanted).count();
        let (valid, new) = (count(Verdict::Valid), count(Verdict::New));
        if valid > 0 {
            collector.note_valid_page();
        }
        self.pages.fetch_add(verdicts.len() as u32, Relaxed);
        self.new_pages.fetch_add(new as u32, Relaxed);
        if valid + new == verdicts.len() {
            return Ok(());
        }
        // Beside a page that is valid here, a swapped header is damage.
        let looks_foreign = valid == 0 && pages.clone().any(byte_order::is_foreign);
        let judged = pages.zip(verdicts).zip(blocks.zip(numbers));
        for ((page, verdict), (block, number)) in judged.filter(|it| !it.0.1.is_sound()) {
            let computed = match *verdict {
                Verdict::ChecksumMismatch { computed, .. } => Some(computed),
                _ => None,
            };
            let failing = FailingPage {
                block,
                has_sane_header: computed.is_some(),
                stored: checksum::stored(page).unwrap_or_default(),
                computed: computed.or_else(|| checksummer.compute(page, number).ok()).unwrap_or(0),
                lsn: checksum::lsn(page).unwrap_or_default(),
                looks_foreign,
                keeps_changing: extent.keeps_changing,
            };
            if self.failing_pages.fetch_add(1, Relaxed) < MAX_RECORDED_PAGES {
                lock(&self.failing).push(failing);
            }
            collector.add_fault(directory, *name, *entry, Fault::Page(failing));
        }
        Ok(())
    }

    fn verify<'p>(
        &self,
        checksummer: Checksummer,
        pages: impl Iterator<Item = (&'p [u8], u32)>,
    ) -> Result<Vec<Verdict>, Error> {
        let (began, pages) = (Instant::now(), Vec::from_iter(pages));
        let mut verdicts = vec![Verdict::BadHeader; pages.len()];
        let checksummer = checksummer.with_check(self.check.check);
        checksummer.verify_scattered(&pages, &mut verdicts).map_err(|error| {
            let path = self.file.directory.path_of(self.file.name);
            Error::at(ErrorKind::Layout, &path, error.to_string()).caused_by(error)
        })?;
        *lock(self.check.verified) += Verified { pages: pages.len() as u64, time: began.elapsed() };
        Ok(verdicts)
    }
}

impl FileCheck for FilePages<'_> {
    fn needs(&self) -> Option<Needs> {
        let sizes = self.sizes.get();
        let first_block = sizes.and_then(|sizes| sizes.first_block(self.file.name.segment, 0));
        Some(Needs {
            page_size: sizes.map(|sizes| sizes.page_size).unwrap_or_default(),
            first_block: first_block.filter(|_| self.incremental.is_none()),
        })
    }

    fn wants_more(&self) -> bool {
        self.file.is_selected
            || self.inspection.as_ref().is_some_and(|it| lock(it).may_be_catalog())
    }

    fn set_len(&self, len: u64) -> Result<(), Error> {
        self.sizes.get().map(|&sizes| self.first_block(sizes, len)).transpose()?;
        let _ = self.len.set(len);
        Ok(())
    }

    fn take(&self, extent: Extent<'_>) -> Result<(), Error> {
        let Some(incremental) = &self.incremental else {
            // Past the first extent, the page size has been guessed.
            let known = self.sizes.get().copied();
            let sizes = known.unwrap_or_else(|| lock(&self.file.collector.guess).sizes());
            return self.check(extent, (extent.offset / sizes.page_bytes()) as u32..u32::MAX);
        };
        let (mut incremental, len) = (lock(incremental), self.len.get().copied());
        incremental.pages_in(extent, len, &self.file.collector.guess).map_or(
            Ok(()),
            |(bytes, blocks)| {
                self.check(Extent { offset: 0, bytes, ..extent }, blocks.iter().copied())
            },
        )
    }

    fn end(&mut self, record: &mut FileRecord) -> Result<(), Error> {
        let RelationFile { collector, directory, name, entry, is_selected } = &self.file;
        if let Some(inspection) = self.inspection.take() {
            std::mem::take(&mut *lock(&inspection)).finish(*is_selected, record);
        }
        if !is_selected {
            return Ok(());
        }
        let counts = record.pages.insert(PageCounts {
            len: self.len.get().copied(),
            pages: *self.pages.get_mut(),
            new_pages: *self.new_pages.get_mut(),
            failing_pages: *self.failing_pages.get_mut(),
            segment_pages_needed: 0,
        });
        record.failing = std::mem::take(&mut lock(&self.failing));
        record.is_partial |= record.failing.len() < counts.failing_pages as usize;
        if let Some(incremental) = self.incremental.as_deref().map(lock) {
            counts.segment_pages_needed = incremental.segment_pages_needed;
            let flaw = incremental.flaw.or_else(|| incremental.ensure_len(counts.len?).err());
            if let Some(flaw) = flaw {
                record.is_partial = true;
                collector.add_fault(directory, *name, *entry, Fault::Incremental(flaw));
            }
        }
        Ok(())
    }
}
