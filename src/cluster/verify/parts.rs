//! Scans archives side by side, for the first time or again.

use std::path::Path;
use std::sync::atomic::AtomicUsize;

use super::run::Run;
use crate::cluster::check::contract::Check;
use crate::cluster::facts::{FactCollector, Facts};
use crate::cluster::filter::Filter;
use crate::cluster::format::guess::SizeGuess;
use crate::cluster::scan::classifier::{Classifier, Selection};
use crate::cluster::storage::archive::ArchiveVolume;

/// The failing pages whose details are kept until the end, unless the report is to list more.
const MAX_HELD_PAGES: usize = 1 << 20;

/// An archive that is to be read.
pub(super) struct Part<'a> {
    pub volume: ArchiveVolume<'a>,
    pub path: &'a Path,
    pub guess: SizeGuess,
    /// Whether another reading tells its errors.
    pub is_quiet: bool,
}

impl<'a> Part<'a> {
    pub fn in_file(run: &'a Run<'a>, path: &'a Path, guess: SizeGuess, is_quiet: bool) -> Self {
        Self { volume: ArchiveVolume::of_tar(&run.reader, path), path, guess, is_quiet }
    }
}

pub(super) fn scan(
    run: &Run<'_>,
    parts: Vec<Part<'_>>,
    checks: &[&dyn Check],
    filter: &Filter,
    takes_others: bool,
) -> Vec<Facts> {
    let room = AtomicUsize::new(MAX_HELD_PAGES.max(run.builder.cap));
    let new_collector = |part: &Part<'_>| {
        let mut collector = FactCollector::new(run.builder, part.guess, &room);
        collector.is_quiet = part.is_quiet;
        collector
    };
    let collectors: Vec<_> = parts.iter().map(new_collector).collect();
    let selection = Selection { checks, filter, catalog: None, is_live: false, takes_others };
    let mut classifiers: Vec<_> = (parts.into_iter().zip(&collectors))
        .map(|(part, collector)| {
            Classifier::of_archive(part.volume, part.path, collector, selection)
        })
        .collect();
    run.driver(None).scan(&mut classifiers);
    Classifier::close_all(classifiers)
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
