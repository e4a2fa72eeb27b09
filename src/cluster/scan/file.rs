//! A file on its way through the checks.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::cluster::check::contract::{Check, Extent, FileCheck, Needs, RelationFile};
use crate::cluster::error::Error;
use crate::cluster::facts::Ledger;
use crate::cluster::store::entry::Location;

/// All who still have a part of it to read share this. When the last lets go, the checks end.
pub(super) struct FileInProgress<'a> {
    pub path: PathBuf,
    pub ledger: &'a Ledger<'a>,
    /// If the store told it.
    pub listed_len: Option<u64>,
    pub location: OnceLock<Box<dyn Location>>,
    checks: Vec<Box<dyn FileCheck + 'a>>,
    has_failed: AtomicBool,
    has_changed: AtomicBool,
}

impl<'a> FileInProgress<'a> {
    pub(super) fn begin(
        checks: &[&'a dyn Check],
        file: &RelationFile<'a>,
        path: PathBuf,
        listed_len: Option<u64>,
    ) -> Self {
        let checks = checks.iter().filter_map(|&check| check.begin(file)).collect();
        let (location, has_failed, has_changed) = Default::default();
        Self { path, ledger: file.ledger, listed_len, location, checks, has_failed, has_changed }
    }

    /// Pages in any order, only if that suits every check.
    pub(super) fn needs(&self) -> Needs {
        let needs = self.checks.iter().map(|check| check.needs());
        let for_both = |a: Needs, b: Needs| Needs {
            page_size: std::cmp::max_by_key(a.page_size, b.page_size, |size| size.bytes()),
            first_block: a.first_block.filter(|_| a == b),
        };
        needs.reduce(for_both).unwrap_or(Needs { page_size: Default::default(), first_block: None })
    }

    pub(super) fn set_len(&self, len: u64) {
        self.tell_checks(|check| check.set_len(len));
    }

    pub(super) fn deliver(&self, extent: Extent<'_>) {
        self.tell_checks(|check| check.take(extent));
    }

    fn tell_checks(&self, tell: impl Fn(&dyn FileCheck) -> Result<(), Error>) {
        if !self.has_failed()
            && let Err(error) = self.checks.iter().try_for_each(|check| tell(&**check))
        {
            self.fail(error);
        }
    }

    pub(super) fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }

    /// Gives the file up, with one error however many jobs meet it.
    pub(super) fn fail(&self, error: Error) {
        if !self.has_failed.swap(true, Relaxed) {
            self.ledger.error(error);
        }
    }

    /// A running server has shortened or removed it.
    pub(super) fn note_change(&self) {
        if !self.has_changed.swap(true, Relaxed) {
            self.ledger.tally.report().changed_files += 1;
        }
    }
}

impl Drop for FileInProgress<'_> {
    fn drop(&mut self) {
        // The observer may be what panicked.
        if std::thread::panicking() {
            return;
        }
        if let Err(error) = self.checks.iter_mut().try_for_each(|check| check.end()) {
            self.ledger.error(error);
        }
        if self.ledger.witness.is_some() {
            self.ledger.tally.meter.observer.file_done(&self.path);
        }
    }
}
