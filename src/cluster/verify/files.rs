//! Checks relation files on disk: finds out about their cluster, then sets the jobs to work.

use std::path::Path;
use std::sync::Mutex;

use super::Run;
use super::pages::PageCheck;
use super::scan::Scan;
use crate::cluster::backup::{self, Inventory, Manifest};
use crate::cluster::chunks::{CHUNK_BYTES, chunks_of};
use crate::cluster::control::{ControlFile, Sizes};
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::report::{ClusterState, Target, TargetKind};
use crate::cluster::survey::Files;
use crate::cluster::tally::{Tally, lock};
use crate::cluster::walk::Found;
use crate::cluster::{byte_order, jobs, postmaster};
use crate::stream::Engine;

pub(super) fn verify(run: &Run<'_>, engine: &Engine, files: &Files) {
    let tally = Tally::new(run.options.max_report, Some(run.meter.observer));
    if let Err(error) = verify_into(&tally, run, engine, files) {
        tally.error(error);
    }
    run.tally.absorb(tally.finish());
}

fn verify_into(
    tally: &Tally<'_>,
    run: &Run<'_>,
    engine: &Engine,
    files: &Files,
) -> Result<(), Error> {
    let options = run.options;
    let data_dir = files.data_dir.as_deref();
    let control = match data_dir.map(|dir| (dir, ControlFile::read(dir))) {
        Some((dir, Ok(control))) => {
            options.suit(&control).map_err(|error| error.with_path(dir))?;
            Some(control)
        }
        // Whoever gives the page size wants to know about the pages all the same.
        Some((_, Err(error))) if options.page_size.is_some() && !error.is_foreign() => {
            tally.error(error);
            None
        }
        Some((_, Err(error))) => return Err(error),
        None => None,
    };
    let control = control.as_ref();
    let assumed = Sizes::assume(options.page_size, options.segment_pages);
    let sizes = control.map_or(assumed, ControlFile::sizes);
    let state = match data_dir {
        _ if options.assume_running => ClusterState::Running,
        Some(dir) => state_of(dir, control),
        None => ClusterState::Unknown,
    };
    let backup_dir = data_dir.filter(|_| state == ClusterState::Backup);
    let (start, manifest) = backup_dir.map_or((None, None), |dir| read_backup_files(dir, tally));
    if let Some(lsn) = start {
        tally.hold_from(lsn);
    }

    let mut pages = PageCheck::new(options, sizes, tally);
    pages.foreign_is_damage = control.is_some();
    let mut scan = Scan::new(run, engine, pages, state == ClusterState::Running);
    scan.checks_gaps = files.kind != TargetKind::File;
    scan.knows_segment_size = control.is_some() || options.segment_pages.is_some();
    let seen = scan_all(&scan, files, control);
    if control.is_none() && tally.saw_foreign() {
        tally.error(byte_order::of_pages(&files.path));
    }

    let mut target = Target::new(&files.path, files.kind, state, control, sizes);
    target.wal_range = tally.settle(&files.path, start, manifest.as_ref().map(|it| it.end));
    tally.report().targets.push(target);
    if let (Some(dir), ClusterState::Stopped | ClusterState::Crashed) = (data_dir, state)
        && ControlFile::read(dir).ok().as_ref() != control
    {
        let message = "pg_control changed during the check, so a server is at work and findings \
                       may be false; check again, as a running cluster";
        return Err(Error::at(ErrorKind::InUse, dir, message));
    }
    // A running server's files may vanish one by one, but not with the whole cluster.
    if let (Some(dir), Some(_), ClusterState::Running) = (data_dir, control, state) {
        ControlFile::read(dir)?;
    }
    if run.meter.is_cancelled() || !options.filter.is_all() || tally.report().error_count > 0 {
        return Ok(());
    }
    if tally.report().files == 0 {
        return Err(Error::at(ErrorKind::NothingToCheck, &files.path, "no relation files here"));
    }
    if files.kind != TargetKind::DataDirectory || state != ClusterState::Backup {
        return Ok(());
    }
    backup::ensure_tablespaces_are_linked(&files.path)?;
    manifest.map_or(Ok(()), |manifest| seen.must_cover(manifest.listed(), &files.path))
}

fn scan_all(scan: &Scan<'_>, files: &Files, control: Option<&ControlFile>) -> Inventory {
    let (run, tally) = (scan.run, scan.pages.tally);
    let mut seen = Inventory::default();
    let relations = files.walk(control, &run.options.filter).filter_map(|found| {
        match found {
            Found::Relation(file) => {
                seen.add_file(file.len);
                match file.first_block(scan.pages.sizes) {
                    Ok(_) => return Some(file),
                    Err(error) => tally.error(error),
                }
            }
            Found::Skipped(path, reason) => tally.skip(path, reason),
            Found::Vanished(_) if scan.is_live() => tally.report().changed_files += 1,
            Found::Vanished(error) | Found::Failed(error) => tally.error(error),
        }
        None
    });
    // A wildcard may give thousands of small files, which are not worth a thread each.
    let is_small = || files.path.metadata().is_ok_and(|metadata| metadata.len() <= CHUNK_BYTES);
    let jobs = if files.kind == TargetKind::File && is_small() { 1 } else { run.jobs };
    {
        let chunks = Mutex::new(relations.flat_map(chunks_of));
        let next = || if run.meter.is_cancelled() { None } else { lock(&chunks).next() };
        jobs::run(jobs, || {
            while let Some(chunk) = next() {
                scan.check(&chunk);
            }
        });
    }
    seen
}

fn state_of(data_dir: &Path, control: Option<&ControlFile>) -> ClusterState {
    let pid = postmaster::recorded_pid(data_dir);
    let has_pid_file = !matches!(pid, Ok(None));
    if pid.is_ok_and(|pid| pid.is_some_and(|pid| postmaster::is_server(pid, data_dir))) {
        return ClusterState::Running;
    }
    match control.map(ControlFile::is_shut_down) {
        Some(true) => ClusterState::Stopped,
        _ if has_pid_file && postmaster::any_server_in(data_dir) => ClusterState::Running,
        _ if data_dir.join("backup_label").exists() => ClusterState::Backup,
        Some(false) => ClusterState::Crashed,
        None => ClusterState::Unknown,
    }
}

/// The LSN at which a backup began, and its manifest, if that is of the same backup.
fn read_backup_files(dir: &Path, tally: &Tally<'_>) -> (Option<u64>, Option<Manifest>) {
    let start = backup::read_label(dir).map_err(|error| tally.error(error)).ok();
    let manifest = Manifest::read_in(dir).map_err(|error| tally.error(error)).ok().flatten();
    (start, manifest.filter(|manifest| Some(manifest.start) == start))
}
