//! Checks relation files on disk. Their records can be read first, so each finding is final at once.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::AtomicUsize;

#[cfg(feature = "deep")]
use super::deep;
use super::run::{self, Run};
use crate::cluster::check::contract::Check;
use crate::cluster::data_dir;
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::facts::{Facts, Ledger, Records};
use crate::cluster::format::control::ControlFile;
use crate::cluster::format::guess::Guess;
use crate::cluster::format::layout::{Level, Metadata};
use crate::cluster::judge::case::{Case, Held, Scope};
use crate::cluster::judge::premises::Premises;
use crate::cluster::options::Filter;
use crate::cluster::report::target::{ClusterState, TargetKind};
use crate::cluster::scan::intake::{Intake, Selection};
use crate::cluster::scan::live::Patience;
use crate::cluster::scan::{metadata, total};
use crate::cluster::store::entry::Store;
use crate::cluster::store::folder::FolderStore;
use crate::cluster::survey::{OnDisk, or_here};
use crate::cluster::sys::lock;

const BACKUP_RECORDS: [Metadata; 4] =
    [Metadata::Label, Metadata::OldLabel, Metadata::TablespaceMap, Metadata::Manifest];

pub(super) fn verify(run: &Run<'_>, part: &OnDisk) -> Result<(), Error> {
    let (options, tally, data_dir) = (run.options, run.tally, part.data_dir.as_deref());
    let control = data_dir.map(|dir| read_control(run, dir)).transpose()?.flatten();
    let control = control.as_ref();
    let is_running =
        options.assume_running || data_dir.is_some_and(|dir| data_dir::is_running(dir, control));
    let records = match data_dir.filter(|_| !is_running) {
        Some(dir) => metadata::read_in_folder(&run.reader, dir, &BACKUP_RECORDS, options.deep),
        None => Records::default(),
    };
    let premises = Premises::new(control, run.given(), is_running);
    let premises = premises.with_records(&[&records], options.end_lsn, tally);
    let path = if let [file] = &part.files[..] { &file.path } else { or_here(&part.folder) };
    #[cfg(feature = "deep")]
    let catalogs = deep::catalogs_on_disk(run, part, &premises);
    #[cfg(feature = "deep")]
    let (Some(filter), namer) =
        (&deep::select(run, catalogs.as_ref(), path), deep::namer(run, catalogs.as_ref(), path))
    else {
        return Ok(());
    };
    #[cfg(feature = "deep")]
    deep::warn_of_stale_tables(run, &premises, path);
    #[cfg(feature = "deep")]
    let namer = namer.as_ref().map(|it| it as _);
    #[cfg(not(feature = "deep"))]
    let (filter, namer) = (&options.filter, None);
    let patience = is_running.then(|| Patience::new(tally.meter, options.recheck_time));
    let case = Case {
        path,
        scope: if part.files.is_empty() { Scope::Folder(part.position) } else { Scope::Files },
        held: Held::if_replay_follows(&premises, options.deep),
        premises,
        filter,
        tally,
        patience: patience.as_ref(),
        counts: Default::default(),
        namer,
    };
    match (part.position.level, &part.files[..]) {
        (Level::DataDirectory, _) => case.add_target(&part.folder, TargetKind::DataDirectory),
        (_, []) => case.add_target(&part.folder, TargetKind::Folder),
        (_, files) => files.iter().for_each(|file| case.add_target(&file.path, TargetKind::File)),
    }
    #[cfg(feature = "deep")]
    {
        let checks = deep::Checks::on_disk(run, &case.premises);
        let facts = scan(run, &case, part, store_of(part), &checks.beside_pages(run));
        let facts = Vec::from_iter(&facts);
        let concluded = case.conclude(&facts, &mut lock(&run.matched));
        if let Some(concluded) = concluded.filter(|_| options.deep) {
            deep::conclude_on_disk(run, &case, &concluded, part, catalogs.as_ref(), &checks);
        }
        case.release_held();
    }
    #[cfg(not(feature = "deep"))]
    check(run, &case, part, store_of(part), &[&run.pages]);

    match (data_dir, control, case.premises.state) {
        (Some(dir), _, ClusterState::Stopped | ClusterState::Crashed)
            if ControlFile::read(dir).ok().as_ref() != control =>
        {
            let message = "pg_control changed during the check, so a server is at work and \
                           findings may be false; check again, as a running cluster";
            Err(Error::at(ErrorKind::InUse, dir, message))
        }
        // A running server's files may vanish one by one, but not with the whole cluster.
        (Some(dir), Some(_), ClusterState::Running) => ControlFile::read(dir).map(drop),
        _ => Ok(()),
    }
}

/// Takes a part of a cluster through the pipeline, under premises that are known.
pub(crate) fn check(
    run: &Run<'_>,
    case: &Case<'_>,
    part: &OnDisk,
    store: impl Store,
    checks: &[&dyn Check],
) {
    let facts = scan(run, case, part, store, checks);
    case.conclude(&Vec::from_iter(&facts), &mut lock(&run.matched));
}

fn scan(
    run: &Run<'_>,
    case: &Case<'_>,
    part: &OnDisk,
    store: impl Store,
    checks: &[&dyn Check],
) -> Vec<Facts> {
    let selection = Selection {
        checks,
        filter: case.filter,
        catalog: case.premises.control.map(ControlFile::catalog_version),
        is_live: case.patience.is_some(),
        takes_others: false,
    };
    let compressed: Vec<_> = part.files.iter().filter(|file| file.is_compressed).collect();
    let no_room = AtomicUsize::new(0);
    let new_ledger = |_| {
        let mut ledger = Ledger::new(run.tally, Guess::known(case.premises.sizes), &no_room);
        ledger.witness = Some(case);
        ledger
    };
    let ledgers: Vec<_> = (0..=compressed.len()).map(new_ledger).collect();
    let intake = Intake::at(part.position, store, &part.folder, &ledgers[0], selection);
    #[cfg(feature = "archive")]
    let others = compressed.iter().zip(&ledgers[1..]).map(|(file, ledger)| {
        use crate::cluster::{format::names::split_ending, store::archive::ArchiveStore};
        let (name, ending) = split_ending(name_of(&file.path).as_bytes());
        let store = ArchiveStore::of_compressed(&run.reader, &file.path, name);
        Intake::at(part.position, store, &part.folder, ledger, selection).with_ending(ending)
    });
    #[cfg(not(feature = "archive"))]
    let others = [];
    let mut intakes: Vec<_> = [intake].into_iter().chain(others).collect();

    run.driver(case.patience).scan(&mut intakes);
    Intake::close_all(intakes)
}

fn read_control(run: &Run<'_>, data_dir: &Path) -> Result<Option<ControlFile>, Error> {
    match ControlFile::read(data_dir).inspect_err(|error| run.note_bad_control(error)) {
        Ok(control) => {
            run.options.suit(&control).map_err(|error| error.with_path(data_dir))?;
            Ok(Some(control))
        }
        // Whoever gives the page size wants to know about the pages all the same.
        Err(error) if run.options.page_size.is_some() && !error.is_foreign() => {
            run.tally.error(error);
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

fn name_of(path: &Path) -> &OsStr {
    path.file_name().unwrap_or_default()
}

pub(crate) fn store_of(part: &OnDisk) -> FolderStore {
    let plain = part.files.iter().filter(|file| !file.is_compressed);
    match (part.position.level, part.files.is_empty()) {
        (Level::DataDirectory, _) => FolderStore::of_data_directory(&part.folder),
        (_, true) => FolderStore::new(&part.folder),
        (_, false) => {
            let mut names: Vec<_> = plain.map(|file| name_of(&file.path).to_owned()).collect();
            names.sort_unstable();
            names.dedup();
            FolderStore::of_names(&part.folder, names)
        }
    }
}

pub(crate) fn total_bytes(part: &OnDisk, filter: &Filter) -> u64 {
    let control = part.data_dir.as_ref().and_then(|dir| ControlFile::read(dir).ok());
    let catalog = control.as_ref().map(ControlFile::catalog_version);
    let compressed = part.files.iter().filter(|file| file.is_compressed);
    let plain = total::relation_files(store_of(part), part.position, filter, catalog);
    let plain = plain.map(|path| run::len(&part.folder.join(OsStr::from_bytes(&path))));
    plain.chain(compressed.map(|file| run::len(&file.path))).fold(0, u64::saturating_add)
}
