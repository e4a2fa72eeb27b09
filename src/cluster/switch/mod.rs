//! Turns checksums on and off.

mod lock;
mod options;
mod ports;
mod shmem;
mod stamp;
mod sync;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use super::data_dir::control_file;
use super::error::{Context, Error, ErrorKind, ErrorReason};
use super::filter::Filter;
use super::format::control::ControlFile;
use super::format::guess::SizeGuess;
use super::format::paths::Position;
use super::judge::metadata::ClusterMetadata;
use super::judge::target::{Judge, Scope};
use super::layout::detect::data_directory_below;
use super::layout::interface::Part;
use super::layout::parts::Parts;
use super::options::VerifyOptions;
use super::report::builder::ReportBuilder;
use super::report::meter::Meter;
use super::report::named::NamedReport;
use super::report::observer::Phase;
use super::report::result::Report;
use super::report::target::TargetKind;
use super::scan::driver::count_jobs;
use super::scan::selection::Selection;
use super::scan::total;
use super::storage::directory::DirectoryVolume;
use super::storage::local::LocalStorage;
use super::sys;
use super::verify::beforehand::ensure_directories_remain;
use super::verify::pass::{self, Pass, Source};
use super::verify::verifier::Verifier;
use crate::checksum::Check;
use crate::stream::{Engine, EngineOptions, StreamOptions};
use lock::Lock;
use stamp::{Stamp, Written};
use sync::with_syncer;

pub use options::{OnDamage, SwitchOptions, SwitchOutcome, SwitchReport, SyncMethod};

/// Gives every page of a cleanly shut down cluster its checksum, and turns checksums on.
///
/// A server refuses to start meanwhile, even if `postmaster.pid` is removed, because the run also
/// holds a small System V shared memory segment. The run may be stopped or killed at any moment: the
/// cluster stays usable, and another run finishes the work. It must run as the cluster's owner or as
/// root. Root takes the owner as a spare user ID for the time, which lets the server see the lock.
///
/// Needs the feature `cluster`.
///
/// # Errors
/// The cluster is in use or of a version that we do not write, or a read, write or sync failed.
/// The setting is then as before. Damage is no error, but [`SwitchOutcome::Refused`].
pub fn enable(data_dir: impl AsRef<Path>, options: &SwitchOptions) -> Result<SwitchReport, Error> {
    switch(data_dir.as_ref(), options, true)
}

/// Turns checksums off in a cleanly shut down cluster. It writes `pg_control` alone.
///
/// Needs the feature `cluster`.
///
/// # Errors
/// As for [`enable`].
pub fn disable(data_dir: impl AsRef<Path>, options: &SwitchOptions) -> Result<SwitchReport, Error> {
    switch(data_dir.as_ref(), options, false)
}

fn switch(data_dir: &Path, options: &SwitchOptions, on: bool) -> Result<SwitchReport, Error> {
    // A crashed cluster must keep its postmaster.pid, so look first; then again, under the lock.
    let major_version = read_idle_control(data_dir)?.major_version();
    let lock = match options.dry_run {
        true => lock::ensure_no_server(data_dir, major_version).map(|()| None)?,
        false => Some(Lock::take(data_dir, major_version)?),
    };
    let control = read_idle_control(data_dir)?;
    let method = if options.dry_run { SyncMethod::None } else { options.sync };

    let meter = Meter::new(&options.observer, None);
    let mut builder = ReportBuilder::new(&meter, options.max_report);
    builder.halts_at_error = true;
    let (all, metadata) =
        (Filter::default(), ClusterMetadata::new(Some(&control), SizeGuess::default(), false));
    let (scope, report) = (
        Scope::Directory(Position::DATA_DIRECTORY),
        NamedReport { builder: &builder, names: None },
    );
    let judge = Judge::new(data_dir, scope, metadata, &all, report);
    judge.add_target(data_dir, TargetKind::DataDirectory);
    if control.checksums_enabled() == on {
        // A run that was killed may have written it, and not synced it.
        if let Some(lock) = lock.as_ref().filter(|_| method != SyncMethod::None) {
            lock.control.0.sync_all().cannot("sync", &control_file(data_dir))?;
        }
        let (outcome, scan) = (SwitchOutcome::AlreadySet, builder.finish());
        return Ok(SwitchReport { outcome, scan, files_written: 0, pages_written: 0 });
    }
    if on && data_dir.join("pg_tde").symlink_metadata().is_ok() {
        let message = "it has a pg_tde directory, so its pages may be encrypted, and a checksum \
                       written into those would corrupt them; use the tools that came with pg_tde";
        return Err(Error::at(ErrorKind::Unsupported, data_dir, message));
    }

    let is_refused = |scan: &Report| {
        options.on_damage == OnDamage::Refuse && scan.damaged_pages + scan.damaged_files > 0
    };
    let written = Written::default();
    let synced = with_syncer(method, |syncer| {
        if on {
            let (sizes, lock) = (control.sizes(), lock.as_ref().map(Lock::writer));
            let stamp = Stamp { options, sizes, meter: &meter, lock, syncer, written: &written };
            syncer.failure.note(stamp_all(&judge, &stamp));
        }
        let goes_on = syncer.failure.check().is_ok() && !is_refused(&builder.lock());
        if goes_on && method != SyncMethod::None {
            meter.observer.phase(Phase::Syncing);
            syncer.failure.note(syncer.submit_tree(data_dir, !on));
        }
    });
    if on && lock.is_some() && synced.as_ref().is_err_and(|error| error.kind() == ErrorKind::Io) {
        forget_cached_pages(data_dir, &control);
    }
    synced?;
    if meter.is_cancelled() {
        return Err(Error::cancelled());
    }

    let scan = builder.finish();
    let outcome = match &lock {
        _ if is_refused(&scan) => SwitchOutcome::Refused,
        None => SwitchOutcome::DryRun,
        Some(lock) => {
            meter.observer.phase(Phase::UpdatingControl);
            write_setting(data_dir, lock, &control, on, method)?;
            SwitchOutcome::Changed
        }
    };
    let (files_written, pages_written) = (written.files.into_inner(), written.pages.into_inner());
    Ok(SwitchReport { outcome, scan, files_written, pages_written })
}

fn read_idle_control(data_dir: &Path) -> Result<ControlFile, Error> {
    let control = ControlFile::read(data_dir).map_err(|error| match error.is_not_found() {
        true => data_directory_below(&LocalStorage::default(), data_dir).unwrap_or(error),
        false => error,
    })?;
    if !control.is_writable() {
        let message = format!(
            "the pg_control of PostgreSQL {} is read, but never written; use its pg_checksums",
            control.major_version()
        );
        let error = Error::at(ErrorKind::Unsupported, data_dir, message);
        return Err(error.because(ErrorReason::ReadOnlyVersion));
    }
    if !control.is_shut_down() {
        lock::ensure_no_server(data_dir, control.major_version())?;
        let message = "the cluster was not shut down cleanly; start the server, and stop it";
        return Err(Error::at(ErrorKind::InUse, data_dir, message));
    }
    Ok(control)
}

/// Takes the cluster through the pipeline as a check of the headers would, with one check more.
fn stamp_all(judge: &Judge<'_>, stamp: &Stamp<'_>) -> Result<(), Error> {
    let (builder, meter, jobs) = (judge.builder, stamp.meter, count_jobs(stamp.options.jobs));
    let owner = stamp.lock.map(|lock| lock.owner).filter(|&owner| owner != sys::effective_uid());
    let data_dir = Part::data_directory(Arc::new(LocalStorage::owned_by(owner)), judge.path);
    let parts = Parts::sort(judge.path, vec![data_dir])?;
    if meter.observer.wants_total() {
        meter.observer.total(pass::total_bytes(&parts, judge.filter));
    }
    // Short reads stay in the core's cache from the read to the write.
    // The writes need the pages in the operating system's cache.
    let options = VerifyOptions::default().stream(StreamOptions::default()).read_once(false);
    let options = options.check(Check::HeaderOnly).kernel(stamp.options.kernel);
    let engine = Engine::new(&EngineOptions::default().cores(jobs));
    let engine = engine.map_err(|error| Error::of_stream(judge.path, error))?;
    let verifier = Verifier::new(&options, builder, engine, jobs, 1);
    let checks = [&verifier.page_check(Check::HeaderOnly, false) as _, stamp as _];
    let catalog = judge.metadata.control.map(ControlFile::catalog_version);
    let selection = Selection { catalog, ..Selection::new(&checks, judge.filter) };
    let sizes = SizeGuess::known(judge.metadata.sizes);
    let volumes = Pass { sizes, sink: Some(judge), ..Pass::new(&verifier, selection) }
        .run(Source::all_of(&parts));
    ensure_directories_remain(&verifier, &parts, &volumes, false);
    judge.conclude(&volumes, &[], &mut Default::default());
    let mut report = builder.lock();
    (report.jobs, report.not_covered) = (jobs, Vec::new());
    let error = report.errors.first().cloned();
    drop(report);
    error.or_else(|| meter.is_cancelled().then(Error::cancelled)).map_or(Ok(()), Err)
}

/// After a failed write to disk, Linux keeps the new page in its cache and calls it clean. The next
/// run would find its checksum right, and leave the old page on the disk.
fn forget_cached_pages(data_dir: &Path, control: &ControlFile) {
    let storage = LocalStorage::default();
    let (volume, all) = (DirectoryVolume::of_data_directory(&storage, data_dir), Filter::default());
    let catalog = Some(control.catalog_version());
    for path in total::relation_files(volume, Position::DATA_DIRECTORY, &all, catalog) {
        if let Ok(handle) = sys::open_regular(&data_dir.join(OsStr::from_bytes(&path)), false) {
            // Pages still on their way out cannot be dropped.
            let _ = handle.sync_data();
            sys::drop_cache(&handle);
        }
    }
}

/// One write within one sector, in place, as the server does it.
fn write_setting(
    data_dir: &Path,
    lock: &Lock,
    before: &ControlFile,
    on: bool,
    method: SyncMethod,
) -> Result<(), Error> {
    let path = control_file(data_dir);
    lock.writer().ensure_held()?;
    if ControlFile::read(data_dir)? != *before {
        return Err(Error::at(
            ErrorKind::InUse,
            &path,
            "another program changed it during the run",
        ));
    }
    let write = |bytes: &[u8]| {
        lock.control.0.write_all_at(bytes, 0).cannot("write", &path)?;
        match method {
            SyncMethod::None => Ok(()),
            _ => lock.control.0.sync_all().cannot("sync", &path),
        }
    };
    // Either content is safe on the disk by now, but a failure must leave the setting as it was.
    write(&before.with_checksums(on)).inspect_err(|_| drop(write(before.bytes())))
}
