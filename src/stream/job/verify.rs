//! Verifies a job's pages, and reads those that fail [again](crate::stream::recheck).

use std::io::{self, IoSliceMut};
use std::mem::take;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Job, Step};
use crate::checksum::{Checksummer, Verdict};
use crate::stream::choice::{BadPage, Placement};
use crate::stream::descriptors::Descriptors;
use crate::stream::recheck::{Recheck, Suspect};
use crate::stream::transfer::Failure;

impl Job {
    /// Returns the time at which it ended. If a page has failed, the next step is to read again.
    pub fn verify(&mut self, place: Placement, start: Instant) -> Instant {
        self.verify_untimed();
        let end = Instant::now();
        self.verified = Some((place, end - start));
        end
    }

    #[inline]
    pub fn verify_untimed(&mut self) {
        // Whatever goes wrong below, a page that was not judged does not pass as sound.
        self.verdicts.resize(self.transfer.pages, Verdict::BadHeader);
        self.judge(0..self.transfer.pages);
        self.next = Step::Deliver;
        if !self.verdicts.iter().all(|verdict| verdict.is_sound()) {
            self.plan_recheck();
        }
    }

    /// Whether its next read is that of pages that have failed verification.
    #[inline]
    pub fn is_recheck(&self) -> bool {
        !self.verdicts.is_empty()
    }

    #[cold]
    fn plan_recheck(&mut self) {
        if self.checks.recheck_time == Duration::ZERO {
            self.zero_damaged_pages();
        } else if !self.failing_pages().is_empty() {
            self.next = Step::Read;
        }
    }

    /// The pages that were read, and are not sound.
    pub(super) fn failing_pages(&self) -> Vec<usize> {
        let fails = |&page: &usize| {
            !self.verdicts[page].is_sound() && self.transfer.failure(page).is_none()
        };
        (0..self.transfer.pages).filter(fails).collect()
    }

    /// Reads the failing pages until each is sound, unreadable, damaged or changing. It may sleep.
    #[cold]
    pub(super) fn recheck(&mut self, descriptors: &Arc<Descriptors>) {
        let (source, first_block) = (self.source.clone(), self.first_block);
        let page_of = |suspect: &Suspect| (suspect.block - first_block) as usize;
        let suspects = self.failing_pages().into_iter().filter_map(|page| {
            self.transfer.with_page(page, |bytes| Suspect::new(first_block + page as u32, bytes))
        });
        let mut recheck =
            Recheck::new(suspects.collect(), source.rechecks(), self.checks.recheck_time);
        while recheck.next_round() {
            let mut suspects = take(&mut recheck.suspects);
            let runs = suspects.chunk_by(|a, b| a.block + 1 == b.block);
            let runs: Vec<_> =
                runs.map(|run| page_of(&run[0])..page_of(&run[0]) + run.len()).collect();
            self.with_device(descriptors, |device, transfer, alignment| {
                device.wait_for_writers(transfer.offset);
                runs.iter().for_each(|run| transfer.read_again(device, alignment, run.clone()));
            });
            self.release_file();
            runs.into_iter().for_each(|run| self.judge(run));
            suspects.retain_mut(|suspect| {
                let page = page_of(suspect);
                let is_sound = self.verdicts[page].is_sound();
                let accept = |bytes: &mut [u8]| recheck.accepts(suspect, bytes, is_sound);
                self.transfer.with_page(page, accept) == Some(false)
            });
            recheck.suspects = suspects;
        }
        for suspect in recheck.suspects.iter().filter(|suspect| suspect.has_changed()) {
            self.transfer.fail_page(page_of(suspect), Failure::Changing);
        }
        self.zero_damaged_pages();
        self.next = Step::Deliver;
        if recheck.has_found_damage {
            source.rechecks().survey_if_due(|| self.survey(descriptors));
        }
    }

    fn zero_damaged_pages(&mut self) {
        if self.checks.bad_page == BadPage::Zero {
            for page in self.failing_pages() {
                self.transfer.with_page(page, |bytes| bytes.fill(0));
            }
        }
    }

    /// Gives a verdict to each of these pages that was read.
    #[inline]
    fn judge(&mut self, pages: Range<usize>) {
        let checksummer = (Checksummer::new(self.source.page_size()))
            .with_kernel(self.checks.kernel)
            .with_check(self.checks.check.unwrap_or_default());
        let first_block = self.source.relation_block(self.first_block).expect("it was read");
        let mut first = pages.start;
        while first < pages.end {
            let end = self.transfer.next_failure(first).map_or(pages.end, |end| end.min(pages.end));
            let (block, verdicts) = (first_block + first as u32, &mut self.verdicts[first..end]);
            let judge = |slices: &mut [IoSliceMut<'_>]| judge(checksummer, slices, block, verdicts);
            if let Err(error) = self.transfer.with_pages(first..end, judge) {
                self.transfer.fail(error);
            }
            first = end + 1;
        }
    }
}

/// `slices` are one run of pages, or one page each.
#[inline]
fn judge(
    checksummer: Checksummer,
    slices: &[IoSliceMut<'_>],
    first_block: u32,
    verdicts: &mut [Verdict],
) -> io::Result<()> {
    let judged = match (slices, &mut *verdicts) {
        ([page], [verdict]) => checksummer.verify(page, first_block).map(|found| *verdict = found),
        ([run], _) => checksummer.verify_batch(run, first_block, verdicts),
        (frames, _) => {
            let pages = frames.iter().zip(first_block..=u32::MAX);
            let pages: Vec<_> = pages.map(|(page, block)| (&**page, block)).collect();
            checksummer.verify_scattered(&pages, verdicts)
        }
    };
    judged.map_err(io::Error::other)
}
