//! Scans archives side by side, for the first time or again.

use std::path::Path;
use std::sync::atomic::AtomicUsize;

use super::run::Run;
use crate::cluster::check::contract::Check;
use crate::cluster::facts::{Facts, Ledger};
use crate::cluster::format::guess::Guess;
use crate::cluster::options::Filter;
use crate::cluster::scan::intake::{Intake, Selection};
use crate::cluster::store::archive::ArchiveStore;

/// The failing pages whose details are kept until the end, unless the report is to list more.
const MAX_HELD_PAGES: usize = 1 << 20;

/// An archive that is to be read.
pub(super) struct Part<'a> {
    pub store: ArchiveStore<'a>,
    pub path: &'a Path,
    pub guess: Guess,
    /// Whether another reading tells its errors.
    pub is_quiet: bool,
}

impl<'a> Part<'a> {
    pub fn in_file(run: &'a Run<'a>, path: &'a Path, guess: Guess, is_quiet: bool) -> Self {
        Self { store: ArchiveStore::of_tar(&run.reader, path), path, guess, is_quiet }
    }
}

pub(super) fn scan(
    run: &Run<'_>,
    parts: Vec<Part<'_>>,
    checks: &[&dyn Check],
    filter: &Filter,
    takes_others: bool,
) -> Vec<Facts> {
    let room = AtomicUsize::new(MAX_HELD_PAGES.max(run.tally.cap));
    let new_ledger = |part: &Part<'_>| {
        let mut ledger = Ledger::new(run.tally, part.guess, &room);
        ledger.is_quiet = part.is_quiet;
        ledger
    };
    let ledgers: Vec<_> = parts.iter().map(new_ledger).collect();
    let selection = Selection { checks, filter, catalog: None, is_live: false, takes_others };
    let mut intakes: Vec<_> = (parts.into_iter().zip(&ledgers))
        .map(|(part, ledger)| Intake::of_archive(part.store, part.path, ledger, selection))
        .collect();
    run.driver(None).scan(&mut intakes);
    Intake::close_all(intakes)
}

/// Beside the scan that counts, for something that only `check` wants.
pub(super) fn scan_aside<'p>(
    run: &Run<'_>,
    paths: impl Iterator<Item = &'p Path>,
    check: &dyn Check,
) -> Vec<Facts> {
    let parts = paths.map(|path| Part::in_file(run, path, run.given(), true));
    scan(run, parts.collect(), &[check], &Filter::default(), true)
}
