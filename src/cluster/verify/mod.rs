//! Checks every page under some paths: sets up the pipeline for each subject that they make.

#[cfg(feature = "archive")]
mod archives;
#[cfg(feature = "deep")]
mod deep;
pub(super) mod on_disk;
#[cfg(feature = "archive")]
mod parts;
pub(super) mod run;
#[cfg(feature = "deep")]
mod segments;

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use super::error::{Error, ErrorKind};
use super::options::VerifyOptions;
use super::report::builder::ReportBuilder;
use super::report::meter::Meter;
use super::report::result::Report;
use super::scan::driver::count_jobs;
use super::survey::{Subject, survey};
use crate::stream::{self, Engine, Method};
use run::Run;

/// Checks data directories, directories in them, relation files and backups. It only reads.
///
/// What a path is, and whether a server runs on it, is found out. Archives need the `archive`
/// feature; those from one directory are taken for the parts of a backup. A path that cannot be
/// checked is an entry in [`Report::errors`], and work goes on.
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
    let meter = Meter::new(&options.observer, options.max_rate);
    let mut builder = ReportBuilder::new(&meter, options.max_report);
    (builder.is_deep, builder.requires_deep) = (options.deep, options.requires_deep);
    let paths: Vec<PathBuf> = paths.into_iter().map(|path| path.as_ref().to_owned()).collect();
    let subjects = survey(&paths);

    let jobs = count_jobs(options.jobs);
    let wanted = options.engine.clone().cores(jobs);
    let engine = match Engine::new(&wanted) {
        Err(stream::Error::IoUringUnavailable { .. })
            if subjects.iter().all(|it| matches!(it, Ok(Subject::Archives(_)))) =>
        {
            Engine::new(&wanted.method(Method::Auto))
        }
        engine => engine,
    };
    let engine = engine
        .map_err(|error| Error::new(ErrorKind::Options, error.to_string()).caused_by(error))?;
    let run = Run::new(options, &builder, engine, jobs);
    run.has_several_targets.store(subjects.len() > 1, Relaxed);
    if meter.observer.wants_total() {
        let sizes = subjects.iter().flatten().map(|subject| match subject {
            Subject::OnDisk(part) => on_disk::total_bytes(part, &options.filter),
            Subject::Archives(archives) => archives.paths.iter().map(|it| run::len(it)).sum(),
        });
        meter.observer.total(sizes.fold(0, u64::saturating_add));
    }

    let has_files = subjects.iter().any(Result::is_ok);
    for subject in subjects.into_iter().take_while(|_| !meter.is_stopped()) {
        let checked = subject.and_then(|subject| match subject {
            Subject::OnDisk(part) => on_disk::verify(&run, &part),
            #[cfg(feature = "archive")]
            Subject::Archives(archives) => {
                archives::verify(&run, archives);
                Ok(())
            }
            #[cfg(not(feature = "archive"))]
            Subject::Archives(archives) => {
                let message = "archives need pagesum's `archive` feature";
                Err(Error::at(ErrorKind::Unsupported, &archives.directory, message))
            }
        });
        checked.unwrap_or_else(|error| builder.error(error));
    }
    Ok(run.finish(has_files))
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
    let mut builder = ReportBuilder::new(&meter, options.max_report);
    (builder.is_deep, builder.requires_deep) = (options.deep, options.requires_deep);
    // A pipe is not read through it, and with default options it starts no thread.
    let engine = Engine::new(&stream::EngineOptions::default()).expect("the defaults are valid");
    let run = Run::new(options, &builder, engine, count_jobs(options.jobs));
    archives::verify_pipe(&run, reader, name.as_ref());
    run.finish(false)
}
