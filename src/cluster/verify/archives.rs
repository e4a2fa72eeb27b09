//! Checks tar archives without unpacking them.
//!
//! `pg_control` and the manifest come last, or in another archive. So all archives are read first,
//! side by side, with sizes guessed from their pages, and only then judged.

use std::cmp::Reverse;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

#[cfg(feature = "deep")]
use super::deep;
use super::parts::{self, Part};
use super::run::{self, Run};
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::facts::{Facts, MetadataFiles};
use crate::cluster::filter::Filter;
use crate::cluster::format::control::ControlFile;
use crate::cluster::format::guess::SizeGuess;
use crate::cluster::format::names;
use crate::cluster::format::paths::Metadata;
use crate::cluster::judge::case::{Case, Held, Scope};
use crate::cluster::judge::copies;
use crate::cluster::judge::metadata::ClusterMetadata;
use crate::cluster::report::target::TargetKind;
use crate::cluster::scan::metadata;
use crate::cluster::storage::archive::ArchiveVolume;
use crate::cluster::survey::{Archives, or_here};
use crate::cluster::sys::lock;

/// How the archives of a subject are read.
struct Reading<'a> {
    run: &'a Run<'a>,
    filter: Filter,
    is_pipe: bool,
    #[cfg(feature = "deep")]
    checks: deep::Checks,
}

impl<'a> Reading<'a> {
    /// `None`, after an error, if the names that were asked for select nothing.
    #[cfg(feature = "deep")]
    fn new(
        run: &'a Run<'a>,
        path: &Path,
        files: &[PathBuf],
        outside: &MetadataFiles,
    ) -> Option<Self> {
        // What a name stands for must be known before the files pass by.
        let first_look = files.iter().take_while(|_| run.options.filter.has_names());
        let backups = sort_into_backups(deep::keep_catalogs(run, first_look.map(|it| &**it)));
        let only = backups.first().filter(|_| backups.len() == 1);
        let catalogs = only.and_then(|parts| {
            let mut metadata =
                ClusterMetadata::new(control_of(parts)?.1.as_ref().ok(), run.given(), false);
            metadata.label = parts
                .iter()
                .find_map(|it| it.listing.records.label.as_ref()?.content.as_ref().ok());
            deep::catalogs_in_archives(run, parts, &metadata, false, true)
        });
        let (filter, is_pipe) = (deep::select(run, catalogs.as_ref(), path)?, files.is_empty());
        let checks = deep::Checks::in_archives(run, [outside].into_iter(), is_pipe);
        Some(Self { run, filter, is_pipe, checks })
    }

    #[cfg(not(feature = "deep"))]
    fn new(run: &'a Run<'a>, _: &Path, files: &[PathBuf], _: &MetadataFiles) -> Option<Self> {
        Some(Self { run, filter: run.options.filter.clone(), is_pipe: files.is_empty() })
    }

    fn scan(&self, parts: Vec<Part<'_>>) -> Vec<Facts> {
        #[cfg(feature = "deep")]
        let checks = &self.checks.beside_pages(self.run);
        #[cfg(not(feature = "deep"))]
        let checks = &[&self.run.pages as _];
        parts::scan(self.run, parts, checks, &self.filter, self.run.options.deep)
    }

    /// True if the backup's own manifest has checksums that were not worked out, and now would be.
    #[cfg(feature = "deep")]
    fn learn_checksums(&mut self, backup: &[Facts]) -> bool {
        let records = || backup.iter().map(|part| &part.listing.records);
        let checks = deep::Checks::in_archives(self.run, records(), false);
        let is_new =
            records().any(|it| !it.manifests.is_empty()) && checks.goes_beyond(&self.checks);
        if is_new {
            self.checks = checks;
        }
        is_new
    }

    #[cfg(not(feature = "deep"))]
    fn learn_checksums(&mut self, _: &[Facts]) -> bool {
        false
    }
}

fn stem(path: &Path) -> &[u8] {
    names::archive_stem(path.as_os_str().as_bytes())
}

pub(super) fn verify_pipe(run: &Run<'_>, pipe: impl Read + Send, name: &Path) {
    let Some(reading) = Reading::new(run, name, &[], &MetadataFiles::default()) else { return };
    let volume = ArchiveVolume::of_pipe(pipe, name, run.builder.meter);
    let part = Part { volume, path: name, guess: run.given(), is_quiet: false };
    let mut facts = reading.scan(vec![part]);
    copies::set_aside(&mut facts);
    let scope = Scope::Archives { are_all: false, beside: &[], is_base_alone: true };
    judge(&reading, name, &facts, None, scope, false);
}

pub(super) fn verify(run: &Run<'_>, archives: Archives) {
    let Archives { directory, mut paths, are_all, others } = archives;
    others.into_iter().for_each(|(path, reason)| run.builder.skip(path, reason));
    let outside = metadata::read_in_directory(
        &run.reader,
        &directory,
        &[Metadata::Manifest],
        run.options.deep,
    );
    // The largest begin first, so that the jobs end together.
    paths.sort_by_cached_key(|path| Reverse(run::len(path)));
    let Some(mut reading) = Reading::new(run, or_here(&directory), &paths, &outside) else {
        return;
    };
    let parts = paths.iter().map(|path| Part::in_file(run, path, run.given(), false));
    let backups = sort_into_backups(reading.scan(parts.collect()));
    run.has_several_targets.fetch_or(backups.len() > 1, Relaxed);

    let is_its_manifest = |backup: &Vec<Facts>| {
        let start = backup
            .iter()
            .find_map(|it| Some(it.listing.records.label.as_ref()?.content.as_ref().ok()?.start));
        let ranges =
            outside.manifests.iter().filter_map(|it| it.content.as_ref().ok()?.wal_range.clone());
        ranges.map(|range| *range.start()).any(|it| Some(it) == start)
    };
    let has_owner = backups.iter().any(is_its_manifest);
    let in_directory = or_here(&directory).read_dir().into_iter().flatten().flatten();
    let in_directory: Vec<PathBuf> = in_directory.map(|entry| entry.path()).collect();
    let mut has_other_checksums = false;
    for (index, mut backup) in backups.into_iter().enumerate() {
        has_other_checksums |= reading.learn_checksums(&backup);
        read_again_if_misled(&reading, &mut backup, has_other_checksums);
        copies::set_aside(&mut backup);
        let is_among = |path: &&PathBuf| backup.iter().any(|it| stem(&it.path) == stem(path));
        let beside = in_directory.iter().filter(|path| !is_among(path) && is_named_tar(path));
        let wal_beside = beside.clone().any(|path| stem(path) == b"pg_wal");
        let beside: Vec<_> = beside.filter_map(|path| names::oid(stem(path))).collect();
        let is_base_alone = !are_all && paths.len() == 1;
        let scope = Scope::Archives { are_all, beside: &beside, is_base_alone };
        let path = match &backup[..] {
            [alone] if !are_all || paths.len() > 1 => &alone.path,
            _ => or_here(&directory),
        };
        let takes_manifest = if has_owner { is_its_manifest(&backup) } else { index == 0 };
        judge(&reading, path, &backup, takes_manifest.then_some(&outside), scope, wal_beside);
    }
}

fn is_named_tar(path: &Path) -> bool {
    let name = names::split_ending(path.as_os_str().as_bytes()).0;
    name.ends_with(b".tar") || name.ends_with(b".tgz")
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
fn best_guess(backup: &[Facts]) -> SizeGuess {
    if let Some((_, Ok(control))) = control_of(backup) {
        return SizeGuess::known(control.sizes());
    }
    let rank =
        |it: &SizeGuess| (it.segment_is_known, it.segment_pages.is_some(), it.page_size.is_some());
    backup.iter().map(|part| part.guess).max_by_key(rank).unwrap_or_default()
}

/// It is rare that the first pages mislead the guess, or that a manifest comes last with a SHA.
fn read_again_if_misled(reading: &Reading<'_>, backup: &mut [Facts], has_other_checksums: bool) {
    let run = reading.run;
    if let Some((_, Ok(control))) = control_of(backup)
        && run.options.suit(control).is_err()
    {
        return;
    }
    let guess = best_guess(backup);
    let misled = |part: &&mut Facts| has_other_checksums || !part.guess.agrees_with(guess.sizes());
    for part in backup.iter_mut().filter(misled).take_while(|_| !run.builder.meter.is_stopped()) {
        let again = reading.scan(vec![Part::in_file(run, &part.path, guess, part.had_error)]);
        again.into_iter().for_each(|facts| *part = facts);
    }
}

/// The `pg_control` to judge by. An error means that all that was found rests on a false premise.
fn admit<'a>(run: &Run<'_>, backup: &'a [Facts]) -> Result<Option<&'a ControlFile>, Error> {
    let control = match control_of(backup) {
        None => return Ok(None),
        Some((_, Err(error))) if error.is_foreign() => return Err(error.clone()),
        Some((_, Err(error))) => {
            run.note_bad_control(error);
            run.builder.error(error.clone());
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

#[cfg_attr(not(feature = "deep"), allow(unused_variables))]
fn judge(
    reading: &Reading<'_>,
    path: &Path,
    backup: &[Facts],
    outside: Option<&MetadataFiles>,
    scope: Scope<'_>,
    wal_beside: bool,
) {
    let Reading { run, ref filter, is_pipe, .. } = *reading;
    let (options, builder) = (run.options, run.builder);
    let control = match admit(run, backup) {
        Ok(control) => control,
        Err(error) => return builder.error(error),
    };
    let records: Vec<_> = backup.iter().map(|part| &part.listing.records).chain(outside).collect();
    let metadata = ClusterMetadata::new(control, best_guess(backup), false);
    let metadata = metadata.with_records(&records, options.end_lsn, builder);
    // A filter keeps the catalogs from the scan too.
    #[cfg(feature = "deep")]
    let have_kept = options.deep && filter.is_all();
    #[cfg(feature = "deep")]
    let catalogs = deep::catalogs_in_archives(run, backup, &metadata, is_pipe, have_kept);
    #[cfg(feature = "deep")]
    let namer = deep::namer(run, catalogs.as_ref(), path);
    #[cfg(feature = "deep")]
    let namer = namer.as_ref().map(|it| it as _);
    #[cfg(not(feature = "deep"))]
    let namer = None;
    let (held, counts) = (Held::if_replay_follows(&metadata, options.deep), Default::default());
    let case =
        Case { path, scope, metadata, filter, builder, recheck_policy: None, counts, namer, held };
    backup.iter().for_each(|part| case.add_target(&part.path, TargetKind::Archive));
    let parts = Vec::from_iter(backup);
    let concluded = case.conclude(&parts, &mut lock(&run.matched));
    #[cfg(feature = "deep")]
    if let Some(concluded) = concluded.filter(|_| options.deep) {
        deep::conclude_archives(
            run,
            &case,
            &concluded,
            backup,
            catalogs.as_ref(),
            (is_pipe, wal_beside),
        );
    }
    case.release_held();
}
