//! Turns checksums on and off.

mod lock;
mod options;
mod stamp;
mod sync;

use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Mutex;

use super::chunks::{ReadBuffer, chunks_of};
use super::control::ControlFile;
use super::error::{Context, Error, ErrorKind};
use super::observer::{Meter, Phase};
use super::report::{ClusterState, Report, Target, TargetKind};
use super::tally::{self, Tally};
use super::walk::{Filter, Folder, Found, Walk};
use super::{jobs, survey, sys};
use lock::Lock;
use stamp::Stamper;
use sync::{Syncer, with_syncer};

pub use options::{OnDamage, SwitchOptions, SwitchOutcome, SwitchReport, SyncMethod};

/// Gives every page of a cleanly shut down cluster its checksum, and turns checksums on.
///
/// No server can start meanwhile. The run may be stopped or killed at any moment: the cluster stays
/// usable, and another run finishes the work. It must run as the cluster's owner or as root. Root
/// takes the owner as a spare user ID for the time, which lets the server see the lock.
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
    read_idle_control(data_dir)?;
    let lock = match options.dry_run {
        true => lock::ensure_no_server(data_dir).map(|()| None)?,
        false => Some(Lock::take(data_dir)?),
    };
    let control = read_idle_control(data_dir)?;
    let method = if options.dry_run { SyncMethod::None } else { options.sync };

    let meter = Meter::new(&options.observer, None);
    let tally = Tally::new(options.max_report, Some(meter.observer));
    let (sizes, state) = (control.sizes(), ClusterState::Stopped);
    let target = Target::new(data_dir, TargetKind::DataDirectory, state, Some(&control), sizes);
    tally.report().targets.push(target);
    if control.checksums_enabled() == on {
        // A run that was killed may have written it, and not synced it.
        if let Some(lock) = lock.as_ref().filter(|_| method != SyncMethod::None) {
            lock.control.0.sync_all().cannot("sync", &ControlFile::path_in(data_dir))?;
        }
        let (outcome, scan) = (SwitchOutcome::AlreadySet, tally.finish());
        return Ok(SwitchReport { outcome, scan, files_written: 0, pages_written: 0 });
    }

    let stamper = Stamper {
        options,
        sizes,
        meter: &meter,
        tally: &tally,
        writer: lock.as_ref().map(|lock| (&lock.pid_file, lock.owner)),
        files_written: 0.into(),
        pages_written: 0.into(),
    };
    let walk = || Walk::new(Folder::roots_of(data_dir), Some(&control), Filter::ALL);
    if on && meter.observer.wants_total() {
        meter.observer.total(Found::total_bytes(walk()));
    }
    let is_refused = |scan: &Report| {
        options.on_damage == OnDamage::Refuse && scan.damaged_pages + scan.damaged_files > 0
    };
    let synced = with_syncer(method, |syncer| {
        if on {
            stamp_all(walk(), &stamper, syncer);
        }
        let goes_on = syncer.failure.check().is_ok() && !is_refused(&tally.report());
        if goes_on && method != SyncMethod::None {
            meter.observer.phase(Phase::Syncing);
            syncer.failure.note(syncer.submit_tree(data_dir, !on));
        }
    });
    if on && lock.is_some() && synced.as_ref().is_err_and(|error| error.kind() == ErrorKind::Io) {
        forget_cached_pages(walk());
    }
    synced?;
    if meter.is_cancelled() {
        return Err(Error::cancelled());
    }

    let files_written = stamper.files_written.into_inner();
    let pages_written = stamper.pages_written.into_inner();
    let scan = tally.finish();
    let outcome = match &lock {
        _ if is_refused(&scan) => SwitchOutcome::Refused,
        None => SwitchOutcome::DryRun,
        Some(lock) => {
            meter.observer.phase(Phase::UpdatingControl);
            write_setting(data_dir, lock, &control, on, method)?;
            SwitchOutcome::Changed
        }
    };
    Ok(SwitchReport { outcome, scan, files_written, pages_written })
}

fn read_idle_control(data_dir: &Path) -> Result<ControlFile, Error> {
    let control = ControlFile::read(data_dir).map_err(|error| match error.is_not_found() {
        true => survey::data_directory_below(data_dir).unwrap_or(error),
        false => error,
    })?;
    if !control.is_writable() {
        let message = format!(
            "the pg_control of PostgreSQL {} is read, but never written; use its pg_checksums",
            control.major_version()
        );
        return Err(Error::at(ErrorKind::Unsupported, data_dir, message));
    }
    if !control.is_shut_down() {
        lock::ensure_no_server(data_dir)?;
        let message = "the cluster was not shut down cleanly; start the server, and stop it";
        return Err(Error::at(ErrorKind::InUse, data_dir, message));
    }
    Ok(control)
}

fn stamp_all(walk: Walk<'_>, stamper: &Stamper<'_>, syncer: &Syncer<'_>) {
    let failure = syncer.failure;
    let relations = walk.filter_map(|found| {
        match found {
            Found::Relation(file) => return Some(file),
            Found::Skipped(path, reason) => stamper.tally.skip(path, reason),
            Found::Vanished(error) | Found::Failed(error) => failure.note(Err(error)),
        }
        None
    });
    let chunks = Mutex::new(relations.flat_map(chunks_of));
    let next = || tally::lock(&chunks).next().filter(|_| failure.check().is_ok());
    let jobs = jobs::count(stamper.options.jobs);
    stamper.tally.report().jobs = jobs;
    jobs::run(jobs, || {
        let mut buffer = ReadBuffer::new();
        while let Some(chunk) = next() {
            failure.note(stamper.stamp(&chunk, buffer.bytes(), syncer));
        }
    });
}

/// After a failed write to disk, Linux keeps the new page in its cache and calls it clean. The next
/// run would find its checksum right, and leave the old page on the disk.
fn forget_cached_pages(walk: Walk<'_>) {
    for found in walk {
        if let Found::Relation(file) = found
            && let Ok(handle) = sys::open_regular(&file.path, false)
        {
            // Pages still on their way out cannot be dropped.
            let _ = handle.sync_data();
            sys::drop_cache(&handle, 0, 0);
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
    let path = ControlFile::path_in(data_dir);
    lock.pid_file.ensure_held()?;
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
