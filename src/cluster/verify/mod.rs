//! The entry points of a check. [`target`] takes one cluster or backup through the pipeline.

mod archives;
pub(super) mod beforehand;
mod catalogs;
mod full;
pub(super) mod label;
pub(super) mod pass;
mod running;
mod target;
pub(super) mod verifier;
mod wal_files;
mod wal_ranges;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::error::{Error, ErrorKind};
use super::layout::detect::{Detected, detect};
use super::layout::interface::{Layout, Part};
use super::layout::parts::Parts;
use super::options::VerifyOptions;
use super::report::builder::ReportBuilder;
use super::report::meter::Meter;
use super::report::recovery::{RecoveryPoint, WalRange};
use super::report::result::Report;
use super::scan::driver::count_jobs;
use super::storage::interface::Storage;
use super::storage::local::LocalStorage;
use crate::stream::{self, Engine, Method};
use label::BackupLabel;
use target::verify_target;
use verifier::Verifier;

/// Checks data directories, directories in them, relation files and backups. It only reads.
///
/// It finds out what each path is, and whether a server is running on it. Archives need the
/// `archive` feature; those from one directory are taken for the parts of a backup. A path that
/// cannot be checked is an entry in [`Report::errors`], and work goes on.
///
/// Needs the feature `cluster`.
///
/// # Errors
/// Only if the read pipeline cannot be set up as the options ask. For archives alone, another
/// method takes the place of an io_uring that cannot be had.
pub fn verify(
    paths: impl IntoIterator<Item = impl AsRef<Path>>,
    options: &VerifyOptions,
) -> Result<Report, Error> {
    verify_in(Arc::new(LocalStorage::default()), paths, options)
}

/// Does the same as [`verify`] for paths on any storage. The path of a WAL archive in the options
/// is on that storage too.
///
/// Needs the feature `cluster`.
///
/// # Errors
/// As for [`verify`].
pub fn verify_in(
    storage: Arc<dyn Storage>,
    paths: impl IntoIterator<Item = impl AsRef<Path>>,
    options: &VerifyOptions,
) -> Result<Report, Error> {
    let paths: Vec<PathBuf> = paths.into_iter().map(|path| path.as_ref().to_owned()).collect();
    let wal_archive =
        options.wal_dir.as_ref().map(|path| Part::wal_archive(Arc::clone(&storage), path));
    let parts_of = |layout: Result<Detected, Error>| {
        Ok(Parts { wal_archive: wal_archive.clone(), ..Parts::of(&layout?)? })
    };
    verify_all(detect(&storage, &paths).into_iter().map(parts_of).collect(), options)
}

/// Checks clusters or backups whose parts the caller has found. Incremental backups among them are
/// checked as a chain.
///
/// Needs the feature `cluster`.
///
/// # Errors
/// As for [`verify`].
pub fn verify_layouts(layouts: &[&dyn Layout], options: &VerifyOptions) -> Result<Report, Error> {
    verify_all(layouts.iter().map(|&layout| Parts::of(layout)).collect(), options)
}

/// Finds out what one path is, as [`verify_in`] does. The result can be wrapped in a [`Layout`] of
/// your own that adds parts to it.
///
/// Needs the feature `cluster`.
///
/// # Errors
/// The path holds nothing that can be checked.
pub fn detect_layout(storage: Arc<dyn Storage>, path: &Path) -> Result<Box<dyn Layout>, Error> {
    let nothing = || Error::at(ErrorKind::NothingToCheck, path, "it holds no pages");
    Ok(Box::new(detect(&storage, &[path.into()]).pop().ok_or_else(nothing)??))
}

/// Reads the label of a backup, and nothing else. `None` if the label is not valid, or is not among
/// the first members of an archive.
///
/// Needs the feature `cluster`.
///
/// # Errors
/// A file cannot be read.
pub fn read_backup_label(layout: &dyn Layout) -> Result<Option<BackupLabel>, Error> {
    let parts = Parts::of(layout)?;
    with_verifier(&VerifyOptions::default(), |verifier| label::read(&verifier.reader, &parts))?
}

/// Tells how far each backup can be recovered with the WAL in an archive, and checks every record
/// on the way. A segment that several backups need is read once.
///
/// Each point gets one range for each timeline that it leads to. The newest timeline comes first.
/// The archive is laid out as for [`Part::wal_archive`].
///
/// Needs the feature `cluster`.
///
/// # Errors
/// As for [`verify`].
pub fn follow_wal(
    storage: Arc<dyn Storage>,
    archive: &Path,
    points: &[RecoveryPoint],
    options: &VerifyOptions,
) -> Result<Vec<Vec<WalRange>>, Error> {
    let archive = Part::wal_archive(storage, archive);
    with_verifier(options, |verifier| {
        let clusters = points.chunk_by(|a, b| a.identity == b.identity);
        clusters.flat_map(|points| wal_ranges::follow(verifier, &archive, points)).collect()
    })
}

/// For work that reads files in order, and whose result is not a report.
fn with_verifier<R>(
    options: &VerifyOptions,
    work: impl FnOnce(&Verifier<'_>) -> R,
) -> Result<R, Error> {
    let meter = Meter::new(&options.observer, options.max_rate);
    let (builder, jobs) = (ReportBuilder::for_check(&meter, 0, false), count_jobs(options.jobs));
    Ok(work(&Verifier::new(options, &builder, engine_for(options, jobs, true)?, jobs, 1)))
}

/// With `may_fall_back`, another method takes the place of an io_uring that cannot be had.
fn engine_for(options: &VerifyOptions, jobs: usize, may_fall_back: bool) -> Result<Engine, Error> {
    let wanted = options.engine.clone().cores(jobs);
    let engine = match Engine::new(&wanted) {
        Err(stream::Error::IoUringUnavailable { .. }) if may_fall_back => {
            Engine::new(&wanted.method(Method::Auto))
        }
        engine => engine,
    };
    engine.map_err(|error| Error::new(ErrorKind::Options, error.to_string()).caused_by(error))
}

fn verify_all(
    targets: Vec<Result<Parts, Error>>,
    options: &VerifyOptions,
) -> Result<Report, Error> {
    let meter = Meter::new(&options.observer, options.max_rate);
    let builder = ReportBuilder::for_check(&meter, options.max_report, options.deep);
    let jobs = count_jobs(options.jobs);
    let is_archives = |it: &Result<Parts, _>| it.as_ref().is_ok_and(|it| it.directory.is_none());
    let engine = engine_for(options, jobs, targets.iter().all(is_archives))?;
    let verifier = Verifier::new(options, &builder, engine, jobs, targets.len());
    if meter.observer.wants_total() {
        let sizes = targets.iter().flatten().map(|parts| pass::total_bytes(parts, &options.filter));
        meter.observer.total(sizes.fold(0, u64::saturating_add));
    }
    let has_files = targets.iter().any(Result::is_ok);
    for parts in targets.into_iter().take_while(|_| !meter.is_stopped()) {
        let checked = parts.and_then(|parts| verify_target(&verifier, &parts, None));
        checked.unwrap_or_else(|error| builder.error(error));
    }
    Ok(verifier.finish(has_files))
}

/// Checks a tar archive in one pass. It may be plain, or compressed with gzip, lz4 or (with the
/// features of those names) zstd, bzip2 or xz.
///
/// The report calls the archive `name`. For an archive in a file, [`verify`] is faster, and finds
/// the `backup_manifest` beside it.
///
/// A read that fails with `Interrupted` is tried again unless the run is cancelled, so a reader
/// that waits can give that error now and then to let the observer be asked.
///
/// Needs the feature `archive`.
#[cfg(feature = "archive")]
pub fn verify_archive(
    reader: impl std::io::Read + Send,
    name: impl AsRef<Path>,
    options: &VerifyOptions,
) -> Report {
    let meter = Meter::new(&options.observer, options.max_rate);
    let builder = ReportBuilder::for_check(&meter, options.max_report, options.deep);
    // A pipe is not read through it, and with default options it starts no thread.
    let engine = Engine::new(&stream::EngineOptions::default()).expect("the defaults are valid");
    let verifier = Verifier::new(options, &builder, engine, count_jobs(options.jobs), 1);
    let parts = Parts { path: name.as_ref().into(), is_partial: true, ..Parts::default() };
    let checked = verify_target(&verifier, &parts, Some(Box::new(reader)));
    checked.unwrap_or_else(|error| builder.error(error));
    verifier.finish(false)
}
