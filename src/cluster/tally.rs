//! Collects the findings of all jobs in bounded memory.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::damage::{Damage, DamageKind};
use super::error::{Error, ErrorKind};
use super::observer::Observer;
use super::report::{Report, Skipped};

/// More pages than this are not torn by a backup: the rest count as damage at once.
const MAX_HELD_PAGES: usize = 1 << 20;
/// Held findings beyond `max_report`, so that those of one class leave room for the other.
const SPARE_HELD_FINDINGS: usize = 4096;

pub(crate) struct Tally<'a> {
    report: Mutex<Report>,
    held: Mutex<Held>,
    /// Whether a page or an incremental file was in the other byte order.
    foreign: AtomicBool,
    /// Whether a page was valid in ours.
    native: AtomicBool,
    cap: usize,
    observer: Option<&'a dyn Observer>,
}

/// Failing pages of a backup that wait for its WAL range, which a stream tells last.
#[derive(Default)]
struct Held {
    from_lsn: Option<u64>,
    findings: Vec<Damage>,
    unlisted_lsns: Vec<u64>,
}

impl<'a> Tally<'a> {
    pub(crate) fn new(cap: usize, observer: Option<&'a dyn Observer>) -> Self {
        Self {
            report: Mutex::default(),
            held: Mutex::default(),
            foreign: false.into(),
            native: false.into(),
            cap,
            observer,
        }
    }

    pub(crate) fn report(&self) -> MutexGuard<'_, Report> {
        lock(&self.report)
    }

    pub(crate) fn count_pages(&self, pages: u64, new_pages: u64, page_bytes: u64) {
        let mut report = self.report();
        report.pages += pages;
        report.new_pages += new_pages;
        report.bytes += pages * page_bytes;
    }

    pub(crate) fn note_foreign(&self) {
        self.foreign.store(true, Ordering::Relaxed);
    }

    pub(crate) fn saw_foreign(&self) -> bool {
        self.foreign.load(Ordering::Relaxed)
    }

    pub(crate) fn note_native(&self) {
        if !self.saw_native() {
            self.native.store(true, Ordering::Relaxed);
        }
    }

    pub(crate) fn saw_native(&self) -> bool {
        self.native.load(Ordering::Relaxed)
    }

    pub(crate) fn damage(&self, damage: Damage) {
        if let Some(damage) = self.try_hold(damage) {
            self.confirm(damage);
        }
    }

    fn confirm(&self, damage: Damage) {
        if let Some(observer) = self.observer {
            observer.damage(&damage);
        }
        let mut report = self.report();
        if damage.kind.is_page() {
            report.damaged_pages += 1;
        } else {
            report.damaged_files += 1;
        }
        append(&mut report.damaged, [damage], self.cap);
    }

    pub(crate) fn undecided(&self, damage: Damage) {
        let mut report = self.report();
        report.undecided_pages += 1;
        append(&mut report.undecided, [damage], self.cap);
    }

    pub(crate) fn skip(&self, path: PathBuf, reason: &'static str) {
        let mut report = self.report();
        report.skipped_count += 1;
        append(&mut report.skipped, [Skipped { path, reason: reason.into() }], self.cap);
    }

    pub(crate) fn error(&self, error: Error) {
        let mut report = self.report();
        report.error_count += 1;
        append(&mut report.errors, [error], self.cap.max(1));
    }

    /// From now on, holds back mismatches at or after this LSN until [`Self::settle`].
    pub(crate) fn hold_from(&self, lsn: u64) {
        lock(&self.held).from_lsn = Some(lsn);
    }

    fn try_hold(&self, damage: Damage) -> Option<Damage> {
        let mut held = lock(&self.held);
        let lsn = damage.lsn.filter(|&lsn| held.from_lsn.is_some_and(|from| lsn >= from));
        match lsn.filter(|_| damage.kind == DamageKind::ChecksumMismatch) {
            Some(_) if held.findings.len() < self.cap.saturating_add(SPARE_HELD_FINDINGS) => {
                held.findings.push(damage);
            }
            Some(lsn) if held.unlisted_lsns.len() < MAX_HELD_PAGES => held.unlisted_lsns.push(lsn),
            _ => return Some(damage),
        }
        None
    }

    /// Sorts the held pages into damage and what replay should mend. Returns the range if whole.
    pub(crate) fn settle(
        &self,
        backup: &Path,
        start: Option<u64>,
        end: Option<u64>,
    ) -> Option<RangeInclusive<u64>> {
        let range = start.map(|start| start..=end.unwrap_or(u64::MAX));
        let in_range = |lsn: &u64| range.as_ref().is_some_and(|range| range.contains(lsn));
        let held = std::mem::take(&mut *lock(&self.held));
        let (replay, damaged): (Vec<_>, Vec<_>) =
            held.findings.into_iter().partition(|damage| damage.lsn.as_ref().is_some_and(in_range));
        damaged.into_iter().for_each(|damage| self.confirm(damage));

        let unlisted = held.unlisted_lsns.iter().filter(|lsn| in_range(lsn)).count();
        let replay_pages = (replay.len() + unlisted) as u64;
        let mut report = self.report();
        report.damaged_pages += (held.unlisted_lsns.len() - unlisted) as u64;
        report.replay_pages += replay_pages;
        append(&mut report.replay, replay, self.cap);
        drop(report);

        if replay_pages > 0 && end.is_none() {
            let message = "failing pages claim to have changed after the backup began, and no \
                           backup_manifest says when it ended";
            self.error(Error::at(ErrorKind::BadBackup, backup, message));
        }
        range.filter(|_| end.is_some())
    }

    /// Adds the findings of another tally.
    pub(crate) fn absorb(&self, other: Report) {
        let mut report = self.report();
        report.targets.extend(other.targets);
        report.files += other.files;
        report.pages += other.pages;
        report.bytes += other.bytes;
        report.new_pages += other.new_pages;
        report.damaged_pages += other.damaged_pages;
        report.damaged_files += other.damaged_files;
        report.replay_pages += other.replay_pages;
        report.rewritten_pages += other.rewritten_pages;
        report.undecided_pages += other.undecided_pages;
        report.changed_files += other.changed_files;
        report.skipped_count += other.skipped_count;
        report.error_count += other.error_count;
        append(&mut report.damaged, other.damaged, self.cap);
        append(&mut report.replay, other.replay, self.cap);
        append(&mut report.undecided, other.undecided, self.cap);
        append(&mut report.skipped, other.skipped, self.cap);
        append(&mut report.errors, other.errors, self.cap.max(1));
    }

    pub(crate) fn finish(self) -> Report {
        let mut report = self.report.into_inner().unwrap_or_else(PoisonError::into_inner);
        for list in [&mut report.damaged, &mut report.replay, &mut report.undecided] {
            list.sort_by(|a, b| (&a.path, a.block).cmp(&(&b.path, b.block)));
        }
        report.skipped.sort_by(|a, b| a.path.cmp(&b.path));
        report.errors.sort_by(|a, b| a.path().cmp(&b.path()));
        report
    }
}

fn append<T>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>, cap: usize) {
    list.extend(items.into_iter().take(cap.saturating_sub(list.len())));
}

/// A panic in one job surfaces when the jobs are joined, so poison tells nothing new.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
