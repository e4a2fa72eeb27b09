//! Checks tar archives without unpacking them.

mod entries;
mod guess;
mod input;
mod ledger;
mod reader;
mod scan;

use std::io::Read;
use std::path::{Path, PathBuf};

use super::backup::Manifest;
use super::byte_order;
use super::control::{ControlFile, Sizes};
use super::error::{Context, Error, ErrorKind};
use super::report::{ClusterState, Report, Target, TargetKind};
use super::verify::{PageCheck, Run, VerifyOptions};
use guess::Guess;
use input::Input;
use reader::{stem, tablespace_of};
use scan::{Scanned, scan};

pub(crate) use input::is_archive;

/// Checks a tar archive, plain or compressed with gzip, lz4 or (feature `zstd`) zstd, in one pass.
///
/// The report calls the archive `name`. For an archive in a file, [`verify`](super::verify) is
/// faster, and finds the `backup_manifest` beside it.
///
/// Needs the feature `archive`.
pub fn verify_archive(
    reader: impl Read + Send,
    name: impl AsRef<Path>,
    options: &VerifyOptions,
) -> Report {
    let (run, path) = (Run::new(options), name.as_ref());
    match Input::stream(reader, &run.meter).cannot("read", path) {
        Ok(input) => {
            let mut backup = Backup::default();
            backup.conclude(&run, path, scan(&run, path, input, given(options)));
            backup.skip_tablespaces(&run, path);
        }
        Err(error) => run.tally.error(error),
    }
    run.finish()
}

pub(super) fn verify_file(run: &Run<'_>, path: &Path) {
    let mut backup = Backup::in_folder(run, path.parent().unwrap_or(Path::new("")));
    backup.verify(run, path, true);
    backup.skip_tablespaces(run, path);
}

pub(super) fn verify_folder(run: &Run<'_>, folder: &Path, mut paths: Vec<PathBuf>) {
    // The base archive goes first, for what it tells about the others.
    paths.sort_by_cached_key(|path| (stem(path) != b"base", tablespace_of(path), path.clone()));
    let mut backup = Backup::in_folder(run, folder);
    for path in paths.iter().take_while(|_| !run.meter.is_cancelled()) {
        backup.verify(run, path, false);
    }
    let entries = folder.read_dir().into_iter().flatten().flatten();
    for inner in entries.map(|entry| entry.path()).filter(|inner| inner.is_dir()) {
        run.tally.skip(inner, "a folder beside archives is not searched");
    }
    let incomplete = |message| run.tally.error(Error::at(ErrorKind::BadBackup, folder, message));
    if run.meter.is_cancelled() || backup.has_failed {
        return;
    }
    if !backup.has_base {
        incomplete("no archive here holds pg_control: base.tar is missing".into());
    }
    // An archive that was renamed still counts, but not for a tablespace in particular.
    let is_there = |oid: &&u32| paths.iter().any(|path| tablespace_of(path) == Some(**oid));
    let missing = backup.tablespaces.iter().filter(|oid| !is_there(oid));
    for oid in missing.skip(backup.renamed_tablespaces) {
        incomplete(format!("the archive of tablespace {oid} is missing"));
    }
}

fn given(options: &VerifyOptions) -> Guess {
    Guess::given(options.page_size, options.segment_pages)
}

/// What the archives of one backup share.
#[derive(Default)]
struct Backup {
    manifest: Option<Manifest>,
    control: Option<ControlFile>,
    start_lsn: Option<u64>,
    tablespaces: Vec<u32>,
    renamed_tablespaces: usize,
    has_base: bool,
    has_failed: bool,
    is_foreign: bool,
}

impl Backup {
    fn in_folder(run: &Run<'_>, folder: &Path) -> Self {
        let manifest = Manifest::read_in(folder).map_err(|error| run.tally.error(error));
        Self { manifest: manifest.ok().flatten(), ..Self::default() }
    }

    fn verify(&mut self, run: &Run<'_>, path: &Path, is_alone: bool) {
        let scan_with = |guess| {
            let input = Input::open(path, &run.meter, run.options.direct)?;
            Ok(scan(run, path, input, guess))
        };
        let shared = self.control.as_ref().filter(|_| tablespace_of(path).is_some());
        let guess = shared.map_or(given(run.options), |control| Guess::known(control.sizes()));
        let scanned = scan_with(guess).and_then(|scanned| {
            // The first pages misled the guess, which is rare. A file can be read again.
            match self.control_for(&scanned).filter(|control| run.options.suit(control).is_ok()) {
                Some(control) if !scanned.contents.guess.agrees_with(control.sizes()) => {
                    scan_with(Guess::known(control.sizes()))
                }
                _ => Ok(scanned),
            }
        });
        match scanned {
            Ok(scanned) => {
                let contents = &scanned.contents;
                // An empty tablespace has an archive, and so has the WAL.
                let is_part = contents.is_tablespace || !is_alone || stem(path) == b"pg_wal";
                let is_expected = is_part && !contents.is_base;
                if contents.relations.is_empty() && !is_expected && scanned.reached_end {
                    let message = "the archive holds no relation files";
                    run.tally.error(Error::at(ErrorKind::NothingToCheck, path, message));
                }
                self.conclude(run, path, scanned);
            }
            Err(error) => {
                self.has_failed = true;
                run.tally.error(error);
            }
        }
    }

    fn control_for(&self, scanned: &Scanned) -> Option<ControlFile> {
        if scanned.contents.is_base { &scanned.contents.control } else { &self.control }.clone()
    }

    /// Now that all is known, judges the findings of an archive and adds them to the run's.
    fn conclude(&mut self, run: &Run<'_>, path: &Path, mut scanned: Scanned) {
        let control = self.control_for(&scanned);
        self.tablespaces.append(&mut scanned.contents.tablespaces);
        let Scanned { contents, tally, reached_end } = &scanned;
        self.has_failed |= !reached_end;
        if contents.is_base {
            self.has_base = true;
            (self.control, self.start_lsn) = (control.clone(), contents.start_lsn);
        } else if contents.is_tablespace && tablespace_of(path).is_none() {
            self.renamed_tablespaces += 1;
        }
        if let Some(Err(error)) = control.as_ref().map(|it| confirm(it, contents.guess, run)) {
            // Its findings rest on a false premise. One such error is enough for a backup.
            if contents.is_base || error.kind() != ErrorKind::ChecksumsOff {
                run.tally.error(error.with_path(path));
            }
            return;
        }
        // So do those on another kind of machine's pages.
        if contents.is_base {
            self.is_foreign = contents.foreign.is_some();
        }
        if self.is_foreign {
            return contents.foreign.iter().for_each(|error| run.tally.error(error.clone()));
        }
        if control.is_none() && tally.saw_foreign() {
            run.tally.error(byte_order::of_pages(path));
            if !tally.saw_native() {
                return;
            }
        }
        let sizes = control.as_ref().map_or(contents.guess.sizes(), ControlFile::sizes);
        check_whole(run, path, &scanned, sizes, control.is_some());

        let mut manifests = contents.manifest.iter().chain(&self.manifest);
        let own_manifest = manifests.find(|manifest| Some(manifest.start) == self.start_lsn);
        // A tablespace's archive alone has no label, so the manifest beside it must do.
        let manifest = own_manifest.or(self.manifest.as_ref().filter(|_| !self.has_base));
        let start = self.start_lsn.or(manifest.map(|manifest| manifest.start));
        let part = if contents.is_base { Some(None) } else { tablespace_of(path).map(Some) };
        if let (Some(manifest), Some(part), true) = (own_manifest, part, reached_end)
            && let Err(error) = contents.relations.must_cover(manifest.listed_in(part), path)
        {
            tally.error(error);
        }

        let state = match control.as_ref().map(ControlFile::is_shut_down) {
            _ if start.is_some() => ClusterState::Backup,
            Some(true) => ClusterState::Stopped,
            Some(false) => ClusterState::Crashed,
            None => ClusterState::Unknown,
        };
        let mut target = Target::new(path, TargetKind::Archive, state, control.as_ref(), sizes);
        target.wal_range = tally.settle(path, start, manifest.map(|manifest| manifest.end));
        tally.report().targets.push(target);
        run.tally.absorb(scanned.tally.finish());
    }

    /// Says that the base archive, which alone was asked for, is not the whole backup.
    fn skip_tablespaces(&self, run: &Run<'_>, path: &Path) {
        for oid in &self.tablespaces {
            let link = path.join(format!("pg_tblspc/{oid}"));
            run.tally.skip(link, "this tablespace is in an archive of its own");
        }
    }
}

/// The tests that need the whole archive, or the segment size.
fn check_whole(run: &Run<'_>, path: &Path, scanned: &Scanned, sizes: Sizes, has_control: bool) {
    let Scanned { contents, tally, reached_end } = scanned;
    let knows_segment_size = has_control || contents.guess.segment_is_known;
    let fail = |kind, message| tally.error(Error::at(kind, path, message));
    if let (pages, Some(file)) = &contents.longest_incremental
        && knows_segment_size
        && *pages > sizes.segment_pages
    {
        let flaw = format!("its header claims a segment of {pages} pages");
        PageCheck::new(run.options, sizes, tally).bad_incremental(file, flaw);
    }
    if *reached_end {
        contents.ledger.faults(sizes, knows_segment_size).for_each(|damage| tally.damage(damage));
    }
    if !contents.ledger.is_complete() {
        fail(ErrorKind::Unsupported, "it has too many files to look for missing segments");
    }
    if *reached_end && contents.is_base && !contents.has_control {
        fail(ErrorKind::BadBackup, "the archive lacks global/pg_control, so it is incomplete");
    }
    if *reached_end && contents.has_control && !contents.has_database {
        fail(ErrorKind::BadBackup, "the archive holds no database, so it is incomplete");
    }
}

/// Whether `pg_control` bears out what was assumed while the pages went by.
fn confirm(control: &ControlFile, guess: Guess, run: &Run<'_>) -> Result<(), Error> {
    run.options.suit(control)?;
    if guess.agrees_with(control.sizes()) {
        return Ok(());
    }
    let message = format!(
        "pg_control, which comes last, says segments of {} pages of {} bytes, and the first pages \
         suggested otherwise; check again, and give both sizes",
        control.segment_pages(),
        control.page_size().bytes()
    );
    Err(Error::new(ErrorKind::Options, message))
}
