//! Checks tar archives without unpacking them.
//!
//! `pg_control` and the manifest come last, or in another archive. So all archives are read first,
//! side by side, with sizes guessed from their pages, and only then judged.

use std::cmp::Reverse;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;

use super::run::{self, Run};
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::facts::{Facts, Ledger, Records};
use crate::cluster::format::control::ControlFile;
use crate::cluster::format::guess::Guess;
use crate::cluster::format::layout::Metadata;
use crate::cluster::format::names;
use crate::cluster::judge::case::{Case, Scope};
use crate::cluster::judge::copies;
use crate::cluster::judge::premises::Premises;
use crate::cluster::report::target::TargetKind;
use crate::cluster::scan::intake::{Intake, Selection};
use crate::cluster::scan::metadata;
use crate::cluster::store::archive::ArchiveStore;
use crate::cluster::survey::{Archives, or_here};
use crate::cluster::sys::lock;

/// The failing pages whose details are kept until the end, unless the report is to list more.
const MAX_HELD_PAGES: usize = 1 << 20;

/// An archive that is to be read.
struct Part<'a> {
    store: ArchiveStore<'a>,
    path: &'a Path,
    guess: Guess,
    /// Whether an earlier reading has told its errors.
    is_quiet: bool,
}

fn stem(path: &Path) -> &[u8] {
    names::archive_stem(path.as_os_str().as_bytes())
}

pub(super) fn verify_pipe(run: &Run<'_>, pipe: impl Read + Send, name: &Path) {
    let store = ArchiveStore::of_pipe(pipe, name, run.tally.meter);
    let part = Part { store, path: name, guess: run.given(), is_quiet: false };
    let mut facts = scan(run, vec![part]);
    copies::set_aside(&mut facts);
    let scope = Scope::Archives { are_all: false, beside: &[], is_base_alone: true };
    judge(run, name, &facts, None, scope);
}

pub(super) fn verify(run: &Run<'_>, archives: Archives) {
    let Archives { folder, mut paths, are_all, others } = archives;
    others.into_iter().for_each(|(path, reason)| run.tally.skip(path, reason));
    let outside = metadata::read_in_folder(&run.reader, &folder, &[Metadata::Manifest]);
    // The largest begin first, so that the jobs end together.
    paths.sort_by_cached_key(|path| Reverse(run::len(path)));
    let parts = paths.iter().map(|path| in_file(run, path, run.given(), false));
    let backups = sort_into_backups(scan(run, parts.collect()));

    let is_its_manifest = |backup: &Vec<Facts>| {
        let start =
            backup.iter().find_map(|it| it.listing.records.label.as_ref()?.content.clone().ok());
        let ranges =
            outside.manifests.iter().filter_map(|it| it.content.as_ref().ok()?.wal_range.clone());
        ranges.map(|range| *range.start()).any(|it| Some(it) == start)
    };
    let has_owner = backups.iter().any(is_its_manifest);
    let in_folder = or_here(&folder).read_dir().into_iter().flatten().flatten();
    let in_folder: Vec<PathBuf> = in_folder.map(|entry| entry.path()).collect();
    for (index, mut backup) in backups.into_iter().enumerate() {
        read_again_if_misled(run, &mut backup);
        copies::set_aside(&mut backup);
        let is_among = |path: &&PathBuf| backup.iter().any(|it| stem(&it.path) == stem(path));
        let beside = in_folder.iter().filter(|path| !is_among(path) && is_named_tar(path));
        let beside: Vec<_> = beside.filter_map(|path| names::oid(stem(path))).collect();
        let is_base_alone = !are_all && paths.len() == 1;
        let scope = Scope::Archives { are_all, beside: &beside, is_base_alone };
        let path = match &backup[..] {
            [alone] if !are_all || paths.len() > 1 => &alone.path,
            _ => or_here(&folder),
        };
        let takes_manifest = if has_owner { is_its_manifest(&backup) } else { index == 0 };
        judge(run, path, &backup, takes_manifest.then_some(&outside), scope);
    }
}

fn is_named_tar(path: &Path) -> bool {
    let name = names::split_ending(path.as_os_str().as_bytes()).0;
    name.ends_with(b".tar") || name.ends_with(b".tgz")
}

fn in_file<'a>(run: &'a Run<'a>, path: &'a Path, guess: Guess, is_quiet: bool) -> Part<'a> {
    Part { store: ArchiveStore::of_tar(&run.reader, path), path, guess, is_quiet }
}

fn scan(run: &Run<'_>, parts: Vec<Part<'_>>) -> Vec<Facts> {
    let room = AtomicUsize::new(MAX_HELD_PAGES.max(run.tally.cap));
    let new_ledger = |part: &Part<'_>| {
        let mut ledger = Ledger::new(run.tally, part.guess, &room);
        ledger.is_quiet = part.is_quiet;
        ledger
    };
    let ledgers: Vec<_> = parts.iter().map(new_ledger).collect();
    let filter = &run.options.filter;
    let selection = Selection { checks: &[&run.pages], filter, catalog: None, is_live: false };
    let mut intakes: Vec<_> = (parts.into_iter().zip(&ledgers))
        .map(|(part, ledger)| Intake::of_archive(part.store, part.path, ledger, selection))
        .collect();
    run.driver(None).scan(&mut intakes);
    Intake::close_all(intakes)
}

/// Archives are the parts of one backup, unless several have a `pg_control`. Then each with a data
/// directory stands alone, and those of tablespaces go with the first.
fn sort_into_backups(mut parts: Vec<Facts>) -> Vec<Vec<Facts>> {
    parts.sort_by_cached_key(|part| {
        let (stem, lacks_control) = (stem(&part.path), part.listing.records.control.is_none());
        (lacks_control, stem != b"base", names::oid(stem), part.path.clone())
    });
    if parts.iter().filter(|part| part.listing.records.control.is_some()).count() < 2 {
        return vec![parts];
    }
    let (bases, others): (Vec<_>, _) =
        parts.into_iter().partition(|it| it.listing.has_data_directory);
    let mut backups: Vec<_> = bases.into_iter().map(|base| vec![base]).collect();
    backups[0].extend(others);
    backups
}

fn control_of(backup: &[Facts]) -> Option<(&Facts, &Result<ControlFile, Error>)> {
    backup.iter().find_map(|part| Some((part, &part.listing.records.control.as_ref()?.content)))
}

/// What `pg_control` says, or else what the pages of all parts suggest.
fn best_guess(backup: &[Facts]) -> Guess {
    if let Some((_, Ok(control))) = control_of(backup) {
        return Guess::known(control.sizes());
    }
    let rank =
        |it: &Guess| (it.segment_is_known, it.segment_pages.is_some(), it.page_size.is_some());
    backup.iter().map(|part| part.guess).max_by_key(rank).unwrap_or_default()
}

/// It is rare that the first pages mislead the guess.
fn read_again_if_misled(run: &Run<'_>, backup: &mut [Facts]) {
    if let Some((_, Ok(control))) = control_of(backup)
        && run.options.suit(control).is_err()
    {
        return;
    }
    let guess = best_guess(backup);
    let misled = |part: &&mut Facts| !part.guess.agrees_with(guess.sizes());
    for part in backup.iter_mut().filter(misled).take_while(|_| !run.tally.meter.is_stopped()) {
        let again = scan(run, vec![in_file(run, &part.path, guess, part.had_error)]);
        again.into_iter().for_each(|facts| *part = facts);
    }
}

/// The `pg_control` to judge by. An error means that all that was found rests on a false premise.
fn admit<'a>(run: &Run<'_>, backup: &'a [Facts]) -> Result<Option<&'a ControlFile>, Error> {
    let control = match control_of(backup) {
        None => return Ok(None),
        Some((_, Err(error))) if error.is_foreign() => return Err(error.clone()),
        Some((_, Err(error))) => {
            run.tally.error(error.clone());
            return Ok(None);
        }
        Some((part, Ok(control))) => {
            run.options.suit(control).map(|()| control).map_err(|it| it.with_path(&part.path))?
        }
    };
    let Some(misled) = backup.iter().find(|part| !part.guess.agrees_with(control.sizes())) else {
        return Ok(Some(control));
    };
    let message = format!(
        "pg_control, which comes last, says segments of {} pages of {} bytes, and the first pages \
         suggested otherwise; check again, and give both sizes",
        control.segment_pages(),
        control.page_size().bytes()
    );
    Err(Error::at(ErrorKind::Options, &misled.path, message))
}

fn judge(
    run: &Run<'_>,
    path: &Path,
    backup: &[Facts],
    outside: Option<&Records>,
    scope: Scope<'_>,
) {
    let (options, tally) = (run.options, run.tally);
    let control = match admit(run, backup) {
        Ok(control) => control,
        Err(error) => return tally.error(error),
    };
    let records: Vec<_> = backup.iter().map(|part| &part.listing.records).chain(outside).collect();
    let premises = Premises::new(control, best_guess(backup), false);
    let premises = premises.with_records(&records, options.end_lsn, tally);
    let (filter, counts) = (&options.filter, Default::default());
    let case = Case { path, scope, premises, filter, tally, patience: None, counts };
    backup.iter().for_each(|part| case.add_target(&part.path, TargetKind::Archive));
    case.conclude(&Vec::from_iter(backup), &mut lock(&run.matched));
}
