//! Checks every page under some paths.

mod files;
mod live;
mod options;
mod pages;
mod scan;

use std::path::Path;

use super::control::ControlFile;
use super::error::{Error, ErrorKind};
use super::jobs;
use super::observer::Meter;
use super::report::Report;
use super::survey::{Subject, survey};
use super::tally::Tally;
use super::walk::Found;
use crate::stream::Engine;

pub use options::VerifyOptions;
#[cfg(feature = "archive")]
pub(crate) use pages::PageCheck;

/// Checks data directories, folders in them, relation files and backups. It only reads.
///
/// What a path is, and whether a server runs on it, is found out. Archives need the `archive`
/// feature. A path that cannot be checked is an entry in [`Report::errors`], and work goes on.
///
/// Needs the feature `cluster`.
///
/// # Errors
/// Only if the read pipeline cannot be set up as the options ask.
pub fn verify(
    paths: impl IntoIterator<Item = impl AsRef<Path>>,
    options: &VerifyOptions,
) -> Result<Report, Error> {
    let run = Run::new(options);
    let engine = Engine::new(&options.engine.clone().cores(run.jobs))
        .map_err(|error| Error::new(ErrorKind::Options, error.to_string()))?;
    let subjects: Vec<_> = paths.into_iter().map(|path| survey(path.as_ref())).collect();
    if run.meter.observer.wants_total() {
        let sizes = subjects.iter().flatten().map(|subject| total_bytes(subject, options));
        run.meter.observer.total(sizes.fold(0, u64::saturating_add));
    }

    let mut used_engine = false;
    for subject in subjects.into_iter().take_while(|_| !run.meter.is_cancelled()) {
        match subject {
            Ok(Subject::Files(files)) => {
                files::verify(&run, &engine, &files);
                used_engine = true;
            }
            #[cfg(feature = "archive")]
            Ok(Subject::Archive(path)) => super::archive::verify_file(&run, &path),
            #[cfg(feature = "archive")]
            Ok(Subject::Archives(folder, paths)) => {
                super::archive::verify_folder(&run, &folder, paths);
            }
            #[cfg(not(feature = "archive"))]
            Ok(Subject::Archive(path) | Subject::Archives(path, _)) => {
                let message = "archives need pagesum's `archive` feature";
                run.tally.error(Error::at(ErrorKind::Unsupported, &path, message));
            }
            Ok(Subject::ServerFile) => {}
            Err(error) => run.tally.error(error),
        }
    }
    let mut report = run.finish();
    if used_engine {
        report.stats = Some(engine.stats());
        report.fallback_reason = engine.fallback_reason().map(|reason| reason.to_string());
    }
    Ok(report)
}

/// What all targets of one call share.
pub(crate) struct Run<'a> {
    pub options: &'a VerifyOptions,
    pub meter: Meter<'a>,
    pub tally: Tally<'a>,
    pub jobs: usize,
}

impl<'a> Run<'a> {
    pub(crate) fn new(options: &'a VerifyOptions) -> Self {
        let meter = Meter::new(&options.observer, options.max_rate);
        let tally = Tally::new(options.max_report, None);
        Self { options, meter, tally, jobs: jobs::count(options.jobs) }
    }

    pub(crate) fn finish(self) -> Report {
        let did_nothing = {
            let report = self.tally.report();
            report.files == 0 && report.error_count == 0
        };
        if self.meter.is_cancelled() {
            self.tally.error(Error::cancelled());
        } else if did_nothing {
            let message = match self.options.filter.is_all() {
                true => "no relation file was found",
                false => "no relation file has the given filenode and database",
            };
            self.tally.error(Error::new(ErrorKind::NothingToCheck, message));
        }
        Report { jobs: self.jobs, ..self.tally.finish() }
    }
}

fn total_bytes(subject: &Subject, options: &VerifyOptions) -> u64 {
    let len = |path: &Path| path.metadata().map_or(0, |metadata| metadata.len());
    match subject {
        Subject::Files(files) => {
            let control = files.data_dir.as_ref().and_then(|dir| ControlFile::read(dir).ok());
            Found::total_bytes(files.walk(control.as_ref(), &options.filter))
        }
        Subject::Archive(path) => len(path),
        Subject::Archives(_, paths) => paths.iter().map(|path| len(path)).sum(),
        Subject::ServerFile => 0,
    }
}
