//! Builds the report from all jobs' findings, in bounded memory, and tells the observer of each.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};
use std::time::SystemTime;

use super::coverage::NotCovered;
use super::damage::Damage;
use super::discrepancy::{Discrepancy, DiscrepancyKind};
use super::meter::Meter;
use super::observer::Finding;
use super::result::{Report, Skipped};
use super::warning::{Warning, WarningKind};
use crate::cluster::error::{Error, ErrorKind, ErrorReason};
use crate::cluster::sys::lock;

/// Warnings say what was left out, so some are kept whatever the cap.
const MIN_WARNINGS: usize = 100;

pub(crate) struct ReportBuilder<'a> {
    pub meter: &'a Meter<'a>,
    /// The most entries in each list.
    pub cap: usize,
    /// Whether any error ends the run, and not only one that would recur at every file.
    pub halts_at_error: bool,
    /// Whether a discrepancy is damage, and so needs no error beside it.
    pub is_deep: bool,
    report: Mutex<Report>,
}

impl<'a> ReportBuilder<'a> {
    pub(crate) fn new(meter: &'a Meter<'a>, cap: usize) -> Self {
        let report = Report { started_at: Some(SystemTime::now()), ..Report::default() };
        Self { meter, cap, halts_at_error: false, is_deep: false, report: Mutex::new(report) }
    }

    pub(crate) fn for_check(meter: &'a Meter<'a>, cap: usize, is_deep: bool) -> Self {
        Self { is_deep, ..Self::new(meter, cap) }
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, Report> {
        lock(&self.report)
    }

    pub(crate) fn damage(&self, damage: Damage) {
        self.meter.observer.damage(&damage);
        self.meter.observer.finding(Finding::Damaged(&damage));
        let Report { damaged_pages, damaged_files, damaged, .. } = &mut *self.lock();
        let count = if damage.kind.is_page() { damaged_pages } else { damaged_files };
        add(count, damaged, damage, self.cap);
    }

    pub(crate) fn replay(&self, damage: Damage) {
        self.meter.observer.finding(Finding::Replay(&damage));
        let report = &mut *self.lock();
        add(&mut report.replay_pages, &mut report.replay, damage, self.cap);
    }

    pub(crate) fn undecided(&self, damage: Damage) {
        self.meter.observer.finding(Finding::Undecided(&damage));
        let report = &mut *self.lock();
        add(&mut report.undecided_pages, &mut report.undecided, damage, self.cap);
    }

    /// Unless the check is deep, the caller adds an error too, which may stand for many of these.
    pub(crate) fn discrepancy(&self, discrepancy: Discrepancy) {
        self.meter.observer.finding(Finding::Discrepancy(&discrepancy));
        let report = &mut *self.lock();
        add(&mut report.discrepancy_count, &mut report.discrepancies, discrepancy, self.cap);
    }

    /// A discrepancy with an error of its own.
    pub(crate) fn bad_backup(&self, discrepancy: Discrepancy) {
        let error = Error::at(ErrorKind::BadBackup, &discrepancy.path, &discrepancy.detail);
        self.discrepancy(discrepancy);
        if !self.is_deep {
            self.error(error);
        }
    }

    pub(crate) fn warn(&self, kind: WarningKind, path: PathBuf, detail: String) {
        let warning = Warning { path, kind, detail };
        self.meter.observer.finding(Finding::Warning(&warning));
        let report = &mut *self.lock();
        add(&mut report.warning_count, &mut report.warnings, warning, self.cap.max(MIN_WARNINGS));
    }

    pub(crate) fn skip(&self, path: PathBuf, reason: &'static str) {
        let skipped = Skipped { path, reason: reason.into() };
        self.meter.observer.finding(Finding::Skipped(&skipped));
        let report = &mut *self.lock();
        add(&mut report.skipped_count, &mut report.skipped, skipped, self.cap);
    }

    pub(crate) fn leave_out(&self, left: impl IntoIterator<Item = NotCovered>) {
        self.lock().not_covered.extend(left);
    }

    pub(crate) fn error(&self, error: Error) {
        if let Some(path) = error.path().filter(|_| self.is_deep && error.proves_damage()) {
            let kind = DiscrepancyKind::BadArchive;
            self.discrepancy(Discrepancy::new(kind, path.into(), error.message()));
        }
        let would_recur = error.reason() == Some(ErrorReason::OutOfResources)
            || error.kind() == ErrorKind::Options && error.path().is_none();
        if would_recur || self.halts_at_error { self.halt_with(error) } else { self.list(error) }
    }

    /// Ends the run. Of the errors that do so, only the first is told.
    pub(crate) fn halt_with(&self, error: Error) {
        if self.meter.halt() {
            self.list(error);
        }
    }

    fn list(&self, error: Error) {
        self.meter.observer.finding(Finding::Error(&error));
        let report = &mut *self.lock();
        add(&mut report.error_count, &mut report.errors, error, self.cap.max(1));
    }

    /// Takes the report, sorted.
    pub(crate) fn finish(&self) -> Report {
        let mut report = std::mem::take(&mut *self.lock());
        for list in [&mut report.damaged, &mut report.replay, &mut report.undecided] {
            list.sort_unstable_by(|a, b| {
                (&a.path, a.block, a.kind as u8).cmp(&(&b.path, b.block, b.kind as u8))
            });
        }
        report.discrepancies.sort_by(|a, b| a.path.cmp(&b.path));
        report.skipped.sort_by(|a, b| a.path.cmp(&b.path));
        report.errors.sort_by(|a, b| a.path().cmp(&b.path()));
        report.warnings.sort_by(|a, b| a.path.cmp(&b.path));
        report.deep = self.is_deep;
        report.not_covered.sort_unstable();
        report.not_covered.dedup();
        report
    }
}

fn add<T>(count: &mut u64, list: &mut Vec<T>, item: T, cap: usize) {
    *count += 1;
    if list.len() < cap {
        list.push(item);
    }
}
