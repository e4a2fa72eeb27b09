//! Sets up what the feature `deep` adds to a target: its catalogs, further checks, and their judge.

use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use super::parts;
use super::run::Run;
use super::segments::WalFiles;
use crate::cluster::catalog::files::{InArchives, InDirectory, Nowhere, PASSED_IN_PIPE, Parts};
use crate::cluster::catalog::names::CatalogNames;
use crate::cluster::catalog::select;
use crate::cluster::catalog::tables::Catalogs;
use crate::cluster::check::contract::Check;
use crate::cluster::check::digests::DigestCheck;
use crate::cluster::check::keep::KeepCheck;
use crate::cluster::check::page_sets::PageSetCheck;
use crate::cluster::check::wal::WalCheck;
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::facts::{Facts, MetadataFiles};
use crate::cluster::filter::Filter;
use crate::cluster::format::control::ControlFile;
use crate::cluster::format::digest::ManifestChecksum;
use crate::cluster::format::paths::Level;
use crate::cluster::format::wal::event::Interest;
use crate::cluster::judge::case::Case;
use crate::cluster::judge::conclusion::Concluded;
use crate::cluster::judge::copies;
use crate::cluster::judge::deep::{self, Evidence, chain::Link};
use crate::cluster::judge::metadata::ClusterMetadata;
use crate::cluster::report::target::ClusterState;
use crate::cluster::report::warning::WarningKind;
use crate::cluster::storage::entry::path_under;
use crate::cluster::storage::other_files::OtherFiles;
use crate::cluster::survey::{OnDisk, or_here};
use crate::cluster::sys::lock;

/// The checks that go beside that of the pages.
pub(super) struct Checks {
    digests: DigestCheck,
    page_sets: Option<PageSetCheck>,
    /// What cannot be read later from an archive.
    in_passing: Option<(KeepCheck, WalCheck)>,
}

impl Checks {
    pub fn on_disk(run: &Run<'_>, metadata: &ClusterMetadata<'_>) -> Self {
        let algorithms = metadata.manifest.iter().flat_map(|(_, manifest)| &manifest.algorithms);
        let is_settled = matches!(metadata.state, ClusterState::Stopped | ClusterState::Backup);
        Self {
            digests: DigestCheck(algorithms.copied().collect()),
            page_sets: is_settled.then_some(PageSetCheck(run.options.check)),
            in_passing: None,
        }
    }

    /// `records` are those that are known so far. Where they have no manifest, one may come last.
    pub fn in_archives<'r>(
        run: &Run<'_>,
        records: impl Iterator<Item = &'r MetadataFiles>,
        is_pipe: bool,
    ) -> Self {
        let manifests =
            records.flat_map(|it| &it.manifests).filter_map(|it| it.content.as_ref().ok());
        let listed = manifests.map(|it| it.algorithms.clone()).reduce(|a, b| &a | &b);
        let algorithms = match (listed, run.options.manifest_checksum) {
            (Some(listed), _) => listed.into_iter().collect(),
            (None, Some(given)) => vec![given],
            (None, None) if is_pipe => ManifestChecksum::ALL.into(),
            (None, None) => vec![ManifestChecksum::Crc32c],
        };
        // A file can be read again, once it is known what replay has to be asked.
        let interest = if is_pipe { Interest::All } else { Interest::Nothing };
        Self {
            digests: DigestCheck(algorithms),
            page_sets: Some(PageSetCheck(run.options.check)),
            in_passing: Some((KeepCheck::new(), WalCheck::new(interest, 0))),
        }
    }

    /// Whether this works out a checksum that the other did not.
    pub fn goes_beyond(&self, other: &Self) -> bool {
        self.digests.0.iter().any(|it| !other.digests.0.contains(it))
    }

    /// Without a deep check, that of the pages alone.
    pub fn beside_pages<'a>(&'a self, run: &'a Run<'_>) -> Vec<&'a dyn Check> {
        let mut checks: Vec<&dyn Check> = vec![&run.pages];
        if run.options.deep {
            checks.push(&self.digests);
            checks.extend(self.page_sets.iter().map(|it| it as &dyn Check));
            checks.extend(self.in_passing.iter().flat_map(|(keep, wal)| [keep as &dyn Check, wal]));
        }
        checks
    }
}

/// Why a target's catalogs cannot be read, wherever they lie.
fn obstacle(metadata: &ClusterMetadata<'_>, control: &ControlFile) -> Option<&'static str> {
    if control.major_version() > 18 {
        return Some("the catalogs of this version of PostgreSQL are not known");
    }
    metadata
        .label?
        .builds_on
        .map(|_| "an incremental backup has only the changed pages of its catalogs")
}

pub(super) fn catalogs_on_disk<'a>(
    run: &'a Run<'a>,
    part: &'a OnDisk,
    metadata: &ClusterMetadata<'a>,
) -> Option<Catalogs<'a>> {
    let (data_dir, control) = (part.data_dir.as_deref()?, metadata.control?);
    let is_in_tablespace = !part.position.place.is_built_in()
        && matches!(part.position.level, Level::Databases | Level::Relations);
    let is_ours =
        |directory: &Path| directory.iter().any(|name| *name == *control.tablespace_directory());
    if is_in_tablespace && !or_here(&part.directory).canonicalize().is_ok_and(|it| is_ours(&it)) {
        return None;
    }
    Some(match obstacle(metadata, control) {
        Some(cause) => Catalogs::new(Nowhere(data_dir, cause), control),
        None => Catalogs::new(InDirectory { reader: &run.reader, data_dir, control }, control),
    })
}

pub(super) fn keep_catalogs<'p>(
    run: &Run<'_>,
    paths: impl Iterator<Item = &'p Path>,
) -> Vec<Facts> {
    let mut parts = parts::scan_aside(run, paths, &KeepCheck::new());
    copies::set_aside(&mut parts);
    parts
}

/// `have_kept` says whether the scan of the parts has kept the catalogs.
pub(super) fn catalogs_in_archives<'a>(
    run: &'a Run<'a>,
    parts: &'a [Facts],
    metadata: &ClusterMetadata<'a>,
    is_pipe: bool,
    have_kept: bool,
) -> Option<Catalogs<'a>> {
    let control = metadata.control?;
    if let Some(cause) =
        obstacle(metadata, control).or((is_pipe && !have_kept).then_some(PASSED_IN_PIPE))
    {
        return Some(Catalogs::new(Nowhere(&parts.first()?.path, cause), control));
    }
    let scan = move || {
        keep_catalogs(run, parts.iter().filter(|it| !it.is_wal_archive()).map(|it| &*it.path))
    };
    let parts = if have_kept {
        Parts::Scanned(parts)
    } else {
        Parts::Later(Box::new(scan), OnceLock::new())
    };
    Some(Catalogs::new(
        InArchives { reader: (!is_pipe).then_some(&run.reader), parts, control },
        control,
    ))
}

pub(super) fn namer<'a>(
    run: &'a Run<'a>,
    catalogs: Option<&'a Catalogs<'a>>,
    path: &'a Path,
) -> Option<CatalogNames<'a>> {
    catalogs.filter(|_| run.options.names).map(|it| CatalogNames::new(it, path, run.builder))
}

/// The filter with its names turned into numbers. `None`, after an error, if it selects nothing.
pub(super) fn select(
    run: &Run<'_>,
    catalogs: Option<&Catalogs<'_>>,
    path: &Path,
) -> Option<Filter> {
    let filter = &run.options.filter;
    if !filter.has_names() {
        return Some(filter.clone());
    }
    let message = "names can be looked up only in one whole cluster or backup, and not in a pipe";
    let without = || (None, vec![Error::new(ErrorKind::Options, message)]);
    let (filter, errors) =
        catalogs.map_or_else(without, |catalogs| select::resolve(filter, catalogs));
    errors.into_iter().for_each(|error| run.builder.error(error.with_path(path)));
    filter
}

/// The catalogs on disk may still name the file that a table had before it was rewritten.
pub(super) fn warn_of_stale_tables(run: &Run<'_>, metadata: &ClusterMetadata<'_>, path: &Path) {
    let is_unsettled = matches!(metadata.state, ClusterState::Running | ClusterState::Crashed);
    if is_unsettled && !run.options.filter.tables.is_empty() {
        let detail = "the catalogs on disk may be as old as the last checkpoint, so files that \
                      the tables have got since then may be left out";
        run.builder.warn(WarningKind::LeftOut, path.into(), detail.into());
    }
}

pub(super) fn conclude_on_disk(
    run: &Run<'_>,
    case: &Case<'_>,
    concluded: &Concluded<'_>,
    part: &OnDisk,
    catalogs: Option<&Catalogs<'_>>,
    checks: &Checks,
) {
    let manifest = case.metadata.manifest.filter(|_| part.position.level == Level::DataDirectory);
    let others = manifest.map_or_else(Vec::new, |(_, manifest)| {
        let catalog = case.metadata.control.map(ControlFile::catalog_version);
        let volume = Box::new(OtherFiles::new(&part.directory, manifest, catalog));
        run.scan_other_files(vec![(&part.directory, volume)], &[&checks.digests])
    });
    let wal = &mut WalFiles::in_directory(run, part.directory.join("pg_wal"), case.metadata.state);
    conclude(run, case, concluded, Evidence { others: &Vec::from_iter(&others), catalogs, wal });
}

/// `wal_beside` says whether an archive of WAL lies beside the parts, and is not among them.
pub(super) fn conclude_archives(
    run: &Run<'_>,
    case: &Case<'_>,
    concluded: &Concluded<'_>,
    parts: &[Facts],
    catalogs: Option<&Catalogs<'_>>,
    (is_pipe, wal_beside): (bool, bool),
) {
    let in_base = |part: &Facts| {
        Some(path_under(&part.path, part.listing.control_root.as_ref()?).join("pg_wal"))
    };
    let own = parts.iter().find(|it| it.is_wal_archive()).map(|it| it.path.clone());
    let own = own.or_else(|| parts.iter().find_map(in_base)).unwrap_or_default();
    let wal = &mut WalFiles::in_archives(run, own, parts, !is_pipe, case.metadata.state);
    let has_none =
        run.options.wal_dir.is_none() && parts.iter().all(|it| it.gathered.wal.is_empty());
    wal.elsewhere = match () {
        () if parts.iter().any(|it| !it.listing.is_whole) => {
            Some("an archive could not be read to its end")
        }
        () if has_none && is_pipe => Some("none came through the pipe"),
        () if has_none && wal_beside => Some("pg_wal.tar was not among the paths"),
        () => None,
    };
    conclude(run, case, concluded, Evidence { others: &Vec::from_iter(parts), catalogs, wal });
}

fn conclude(run: &Run<'_>, case: &Case<'_>, concluded: &Concluded<'_>, evidence: Evidence<'_>) {
    let is_whole = evidence.catalogs.is_some() && case.is_whole();
    deep::conclude(case, concluded, evidence);
    let has_company = run.has_several_targets.load(Relaxed);
    lock(&run.links).extend(Link::of(case, concluded, has_company).filter(|_| is_whole));
}
