//! Checks a made-up database on a device of the caller's, for the benchmark of the look-ahead.

use std::sync::Arc;

use super::error::Error;
use super::format::guess::SizeGuess;
use super::format::paths::{Level, Place, Position};
use super::judge::case::{Case, Scope};
use super::judge::metadata::ClusterMetadata;
use super::options::VerifyOptions;
use super::report::{builder::ReportBuilder, meter::Meter, result::Report};
use super::scan::driver::count_jobs;
use super::storage::entry::{Entry, Kind, Location, Volume};
use super::survey::OnDisk;
use super::verify::{on_disk, run::Run};
use crate::stream::{Engine, ReadAt, Source, SourceOptions};

/// A volume of equal files, which all lie on one device of the caller's.
#[derive(Clone)]
struct Device {
    reader: Arc<dyn ReadAt>,
    files_left: u32,
    file_bytes: u64,
}

impl Volume for Device {
    fn next_entry(&mut self) -> Result<Option<Entry>, Error> {
        let entry = Entry { path: self.files_left.to_string().into(), kind: Kind::File, len: None };
        Ok(self.files_left.checked_sub(1).inspect(|&left| self.files_left = left).map(|_| entry))
    }

    fn locate(&mut self, _: &Entry) -> Option<Box<dyn Location>> {
        Some(Box::new(self.clone()))
    }
}

impl Location for Device {
    fn open(&self, options: &SourceOptions) -> Result<Source, Error> {
        let source = Source::reader(Arc::clone(&self.reader), self.file_bytes, options);
        source.map_err(|error| Error::of_stream("device".as_ref(), error))
    }
}

/// Checks a database of this many files, each of which is the start of `reader`.
pub fn verify_device(
    reader: Arc<dyn ReadAt>,
    files: u32,
    file_bytes: u64,
    options: &VerifyOptions,
) -> Report {
    let meter = Meter::new(&options.observer, options.max_rate);
    let (builder, jobs) =
        (ReportBuilder::new(&meter, options.max_report), count_jobs(options.jobs));
    let engine = Engine::new(&options.engine.clone().cores(jobs)).expect("valid options");
    let run = Run::new(options, &builder, engine, jobs);
    let position = Position::new(Level::Relations, Place::default());
    let part = OnDisk { directory: ".".into(), position, data_dir: None, files: Vec::new() };
    let case = Case {
        path: &part.directory,
        scope: Scope::Directory(position),
        metadata: ClusterMetadata::new(None, SizeGuess::default(), false),
        filter: &options.filter,
        builder: &builder,
        recheck_policy: None,
        counts: Default::default(),
        namer: None,
        held: Default::default(),
    };
    let volume = Device { reader, files_left: files, file_bytes };
    on_disk::check(&run, &case, &part, volume, &[&run.pages]);
    run.finish(true)
}
