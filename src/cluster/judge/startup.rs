//! The directories and small files without which a server refuses to start.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::server_files::ServerFiles;
use super::target::Judge;
use crate::cluster::contents::OtherContent;
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::format::catalog::MAP_FILE;
use crate::cluster::format::control::ControlFile;
use crate::cluster::format::names::split_path;
use crate::cluster::format::paths;
use crate::cluster::report::discrepancy::{Discrepancy, DiscrepancyKind};
use crate::cluster::report::warning::WarningKind;

/// Without one of these, a server fails at its start or at its first checkpoint.
const REQUIRED_DIRECTORIES: [&str; 14] = [
    "base",
    "global",
    "pg_commit_ts",
    "pg_logical/mappings",
    "pg_logical/snapshots",
    "pg_multixact/members",
    "pg_multixact/offsets",
    "pg_notify",
    "pg_replslot",
    "pg_subtrans",
    "pg_tblspc",
    "pg_twophase",
    "pg_wal",
    "pg_xact",
];
/// A server starts without these, and fails when it first uses the feature.
const USUAL_DIRECTORIES: [&str; 3] = ["pg_dynshmem", "pg_serial", "pg_snapshots"];
/// The same holds for these, except that recovery before PostgreSQL 15 must be able to empty them.
const STATISTICS_DIRECTORIES: [&str; 2] = ["pg_stat", "pg_stat_tmp"];

/// `has_empty_directories` says whether the storage can hold a directory without files.
pub(crate) fn check(
    judge: &Judge<'_>,
    control: &ControlFile,
    files: &ServerFiles<'_>,
    has_empty_directories: bool,
) {
    if has_empty_directories {
        check_directories(judge, control, files);
    } else {
        let detail = "this storage keeps no empty directories, so create them after a download";
        judge.builder.warn(WarningKind::Hint, judge.path.into(), detail.into());
    }
    check_links(judge, files);
    check_version(judge, control, files);
    check_configuration(judge, files);
    // A running server rewrites these, and is not affected by what they hold until it stops.
    if !judge.is_running() {
        check_state_files(judge, files);
    }
}

fn report(judge: &Judge<'_>, kind: DiscrepancyKind, path: &[u8], what: &str) {
    let detail = format!("{what}, so the server would refuse to start");
    judge.builder.discrepancy(Discrepancy::new(
        kind,
        judge.path.join(OsStr::from_bytes(path)),
        detail,
    ));
}

fn check_directories(judge: &Judge<'_>, control: &ControlFile, files: &ServerFiles<'_>) {
    let is_lost = |path: &&str| files.would_have(path) && !files.has_directory(path);
    let needs_statistics = control.major_version() < 15 && judge.metadata.awaits_replay();
    let (required, usual) = STATISTICS_DIRECTORIES.split_at(if needs_statistics { 2 } else { 0 });
    for path in REQUIRED_DIRECTORIES.iter().chain(required).copied().filter(is_lost) {
        report(judge, DiscrepancyKind::LostDirectory, path.as_bytes(), "the directory is missing");
    }
    for path in USUAL_DIRECTORIES.iter().chain(usual).copied().filter(is_lost) {
        let detail = "the directory is missing; the server starts without it, but create it again";
        judge.builder.warn(WarningKind::Hint, judge.path.join(path), detail.into());
    }
}

/// What a server needs cannot be judged if it is a pipe, a device, or a link that cannot be followed.
fn check_links(judge: &Judge<'_>, files: &ServerFiles<'_>) {
    for path in files.links() {
        let top = path.split(|&byte| byte == b'/').next().unwrap_or_default();
        let is_needed = paths::is_needed_at_start(top)
            || [&b"PG_VERSION"[..], MAP_FILE.as_bytes()].contains(&split_path(path).1)
            || path != b"pg_wal" && REQUIRED_DIRECTORIES.iter().any(|it| it.as_bytes() == path)
            || judge.metadata.lists_file(path);
        if is_needed {
            let message =
                "it is a link that cannot be followed, or is neither a file nor a directory";
            judge.builder.error(Error::at(
                ErrorKind::Layout,
                &judge.path.join(OsStr::from_bytes(path)),
                message,
            ));
        }
    }
}

/// The server reads the number at the start of a `PG_VERSION`.
pub(super) fn names_version(bytes: &[u8], control: &ControlFile) -> bool {
    let text = bytes.trim_ascii_start();
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    str::from_utf8(&text[..digits]).is_ok_and(|it| it.parse() == Ok(control.major_version()))
}

fn check_version(judge: &Judge<'_>, control: &ControlFile, files: &ServerFiles<'_>) {
    const PATH: &str = "PG_VERSION";
    let is_listed = judge.metadata.lists_file(PATH.as_bytes());
    match files.get(PATH).map(|file| file.bytes()) {
        None if files.would_have(PATH) && !is_listed => {
            report(judge, DiscrepancyKind::LostFile, PATH.as_bytes(), "it is missing");
        }
        Some(Some(bytes)) if !names_version(bytes, control) => {
            let what = format!("it does not hold the version {}", control.major_version());
            report(judge, DiscrepancyKind::BadServerFile, PATH.as_bytes(), &what);
        }
        _ => {}
    }
}

/// The configuration may lie in another directory, so a missing file is only worth a hint.
fn check_configuration(judge: &Judge<'_>, files: &ServerFiles<'_>) {
    let (present, missing): (Vec<_>, Vec<_>) =
        ["postgresql.conf", "pg_hba.conf"].into_iter().partition(|name| files.get(name).is_some());
    if let ([_], [name]) = (&present[..], &missing[..])
        && files.would_have(name)
    {
        let detail = "it is missing; the server needs it, unless it is kept in another directory";
        judge.builder.warn(WarningKind::Hint, judge.path.join(name), detail.into());
    }
}

fn check_state_files(judge: &Judge<'_>, files: &ServerFiles<'_>) {
    // The server removes a slot that it was creating or dropping.
    let is_temporary = |directory: &[u8]| directory.ends_with(b".tmp");
    for (path, file) in files.all().filter(|(path, _)| !is_temporary(split_path(path).0)) {
        if let OtherContent::Tested(Err(cause)) = file.facts.content {
            report(judge, DiscrepancyKind::BadServerFile, path, cause);
        }
    }
    let slots = files
        .directories_under("pg_replslot")
        .filter(|it| !it.contains(&b'/') && !is_temporary(it));
    for slot in slots.filter_map(|slot| str::from_utf8(slot).ok()) {
        let path = format!("pg_replslot/{slot}/state");
        if files.would_have(&path) && files.get(&path).is_none() {
            report(judge, DiscrepancyKind::LostFile, path.as_bytes(), "it is missing");
        }
    }
}
