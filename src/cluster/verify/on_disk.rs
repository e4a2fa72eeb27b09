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
use crate::cluster::facts::{FactCollector, Facts, MetadataFiles};
use crate::cluster::filter::Filter;
use crate::cluster::format::control::ControlFile;
use crate::cluster::format::guess::SizeGuess;
use crate::cluster::format::paths::{Level, Metadata};
use crate::cluster::judge::case::{Case, Held, Scope};
use crate::cluster::judge::metadata::ClusterMetadata;
use crate::cluster::report::target::{ClusterState, TargetKind};
use crate::cluster::scan::classifier::{Classifier, Selection};
use crate::cluster::scan::live::RecheckPolicy;
use crate::cluster::scan::{metadata, total};
use crate::cluster::storage::directory::DirectoryVolume;
use crate::cluster::storage::entry::Volume;
use crate::cluster::survey::{OnDisk, or_here};
use crate::cluster::sys::lock;

const BACKUP_RECORDS: [Metadata; 4] =
    [Metadata::Label, Metadata::OldLabel, Metadata::TablespaceMap, Metadata::Manifest];

pub(super) fn verify(run: &Run<'_>, part: &OnDisk) -> Result<(), Error> {
    let (options, builder, data_dir) = (run.options, run.builder, part.data_dir.as_deref());
    let control = data_dir.map(|dir| read_control(run, dir)).transpose()?.flatten();
    let control = control.as_ref();
    let is_running =
        options.assume_running || data_dir.is_some_and(|dir| data_dir::is_running(dir, control));
    let records = match data_dir.filter(|_| !is_running) {
        Some(dir) => metadata::read_in_directory(&run.reader, dir, &BACKUP_RECORDS, options.deep),
        None => MetadataFiles::default(),
    };
    let metadata = ClusterMetadata::new(control, run.given(), is_running);
    let metadata = metadata.with_records(&[&records], options.end_lsn, builder);
    let path = if let [file] = &part.files[..] { &file.path } else { or_here(&part.directory) };
    #[cfg(feature = "deep")]
    let catalogs = deep::catalogs_on_disk(run, part, &metadata);
    #[cfg(feature = "deep")]
    let (Some(filter), namer) =
        (&deep::select(run, catalogs.as_ref(), path), deep::namer(run, catalogs.as_ref(), path))
    else {
        return Ok(());
    };
    #[cfg(feature = "deep")]
    deep::warn_of_stale_tables(run, &metadata, path);
    #[cfg(feature = "deep")]
    let namer = namer.as_ref().map(|it| it as _);
    #[cfg(not(feature = "deep"))]
    let (filter, namer) = (&options.filter, None);
    let recheck_policy =
        is_running.then(|| RecheckPolicy::new(builder.meter, options.recheck_time));
    let case = Case {
        path,
        scope: if part.files.is_empty() { Scope::Directory(part.position) } else { Scope::Files },
        held: Held::if_replay_follows(&metadata, options.deep),
        metadata,
        filter,
        builder,
        recheck_policy: recheck_policy.as_ref(),
        counts: Default::default(),
        namer,
    };
    match (part.position.level, &part.files[..]) {
        (Level::DataDirectory, _) => case.add_target(&part.directory, TargetKind::DataDirectory),
        (_, []) => case.add_target(&part.directory, TargetKind::Folder),
        (_, files) => files.iter().for_each(|file| case.add_target(&file.path, TargetKind::File)),
    }
    #[cfg(feature = "deep")]
    {
        let checks = deep::Checks::on_disk(run, &case.metadata);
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

    match (data_dir, control, case.metadata.state) {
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

/// Takes a part of a cluster through the pipeline, under metadata that are known.
pub(crate) fn check(
    run: &Run<'_>,
    case: &Case<'_>,
    part: &OnDisk,
    volume: impl Volume,
    checks: &[&dyn Check],
) {
    let facts = scan(run, case, part, volume, checks);
    case.conclude(&Vec::from_iter(&facts), &mut lock(&run.matched));
}

fn scan(
    run: &Run<'_>,
    case: &Case<'_>,
    part: &OnDisk,
    volume: impl Volume,
    checks: &[&dyn Check],
) -> Vec<Facts> {
    let selection = Selection {
        checks,
        filter: case.filter,
        catalog: case.metadata.control.map(ControlFile::catalog_version),
        is_live: case.recheck_policy.is_some(),
        takes_others: false,
    };
    let compressed: Vec<_> = part.files.iter().filter(|file| file.is_compressed).collect();
    let no_room = AtomicUsize::new(0);
    let new_collector = |_| {
        let mut collector =
            FactCollector::new(run.builder, SizeGuess::known(case.metadata.sizes), &no_room);
        collector.sink = Some(case);
        collector
    };
    let collectors: Vec<_> = (0..=compressed.len()).map(new_collector).collect();
    let classifier =
        Classifier::at(part.position, volume, &part.directory, &collectors[0], selection);
    #[cfg(feature = "archive")]
    let others = compressed.iter().zip(&collectors[1..]).map(|(file, collector)| {
        use crate::cluster::{format::names::split_ending, storage::archive::ArchiveVolume};
        let (name, ending) = split_ending(name_of(&file.path).as_bytes());
        let volume = ArchiveVolume::of_compressed(&run.reader, &file.path, name);
        Classifier::at(part.position, volume, &part.directory, collector, selection)
            .with_ending(ending)
    });
    #[cfg(not(feature = "archive"))]
    let others = [];
    let mut classifiers: Vec<_> = [classifier].into_iter().chain(others).collect();

    run.driver(case.recheck_policy).scan(&mut classifiers);
    Classifier::close_all(classifiers)
}

fn read_control(run: &Run<'_>, data_dir: &Path) -> Result<Option<ControlFile>, Error> {
    match ControlFile::read(data_dir).inspect_err(|error| run.note_bad_control(error)) {
        Ok(control) => {
            run.options.suit(&control).map_err(|error| error.with_path(data_dir))?;
            Ok(Some(control))
        }
        // Whoever gives the page size wants to know about the pages all the same.
        Err(error) if run.options.page_size.is_some() && !error.is_foreign() => {
            run.builder.error(error);
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

fn name_of(path: &Path) -> &OsStr {
    path.file_name().unwrap_or_default()
}

pub(crate) fn store_of(part: &OnDisk) -> DirectoryVolume {
    let plain = part.files.iter().filter(|file| !file.is_compressed);
    match (part.position.level, part.files.is_empty()) {
        (Level::DataDirectory, _) => DirectoryVolume::of_data_directory(&part.directory),
        (_, true) => DirectoryVolume::new(&part.directory),
        (_, false) => {
            let mut names: Vec<_> = plain.map(|file| name_of(&file.path).to_owned()).collect();
            names.sort_unstable();
            names.dedup();
            DirectoryVolume::of_names(&part.directory, names)
        }
    }
}

pub(crate) fn total_bytes(part: &OnDisk, filter: &Filter) -> u64 {
    let control = part.data_dir.as_ref().and_then(|dir| ControlFile::read(dir).ok());
    let catalog = control.as_ref().map(ControlFile::catalog_version);
    let compressed = part.files.iter().filter(|file| file.is_compressed);
    let plain = total::relation_files(store_of(part), part.position, filter, catalog);
    let plain = plain.map(|path| run::len(&part.directory.join(OsStr::from_bytes(&path))));
    plain.chain(compressed.map(|file| run::len(&file.path))).fold(0, u64::saturating_add)
}
