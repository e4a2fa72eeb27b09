//! Opens a target's catalogs, for the names in findings and for selecting relations by name.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::OnceLock;

use super::archives::{control_of, label_of, sort_into_backups};
use super::pass::{Pass, Source};
use super::verifier::Verifier;
use crate::cluster::catalog::files::{InArchives, InDirectory, Kept, Nowhere, PASSED_IN_PIPE};
use crate::cluster::catalog::select;
use crate::cluster::catalog::tables::{Catalogs, Doubt};
use crate::cluster::check::contract::Check;
use crate::cluster::check::keep::KeepCheck;
use crate::cluster::check::other_files::OtherFileCheck;
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::facts::Facts;
use crate::cluster::filter::Filter;
use crate::cluster::format::catalog::{PG_CLASS, PG_DATABASE, PG_INDEX};
use crate::cluster::format::control::ControlFile;
use crate::cluster::format::label::Label;
use crate::cluster::format::paths::{Level, Place};
use crate::cluster::judge::copies;
use crate::cluster::layout::detect::or_here;
use crate::cluster::layout::parts::Parts;
use crate::cluster::scan::selection::Selection;

/// Why a target's catalogs cannot be read, wherever they lie.
fn obstacle(control: &ControlFile, label: Option<&Label>) -> Option<&'static str> {
    if control.major_version() > 18 {
        return Some("the catalogs of this version of PostgreSQL are not known");
    }
    label?.builds_on.map(|_| "an incremental backup has only the changed pages of its catalogs")
}

/// `None` if the target is not a directory of the cluster with this `pg_control`.
pub(super) fn in_directory<'a>(
    verifier: &'a Verifier<'a>,
    parts: &'a Parts,
    control: Option<&'a ControlFile>,
    label: Option<&Label>,
) -> Option<Catalogs<'a>> {
    let (data_dir, control, (part, selected)) =
        (parts.data_dir()?, control?, parts.directory.as_ref()?);
    let is_in_tablespace = !selected.position.place.is_built_in()
        && matches!(selected.position.level, Level::Databases | Level::Relations);
    if is_in_tablespace {
        let real =
            part.storage.local_path(or_here(&part.path)).unwrap_or_else(|| part.path.clone());
        real.iter().find(|name| **name == *control.tablespace_directory())?;
    }
    let (reader, tablespaces) = (&verifier.reader, &parts.tablespaces[..]);
    Some(match obstacle(control, label) {
        Some(cause) => Catalogs::new(Nowhere(data_dir.1, cause), control),
        None => Catalogs::new(InDirectory { reader, data_dir, tablespaces, control }, control),
    })
}

/// A pass for nothing but the small files that the catalogs are likely to need.
fn keep_catalogs(verifier: &Verifier<'_>, sources: Vec<Source<'_>>) -> Vec<Facts> {
    let (all, checks) =
        (Filter::default(), [&KeepCheck::new() as &dyn Check, &OtherFileCheck::new(false)]);
    let selection = Selection { takes_others: true, ..Selection::new(&checks, &all) };
    let mut volumes = Pass { is_quiet: true, ..Pass::new(verifier, selection) }.run(sources);
    copies::set_aside(&mut volumes);
    volumes
}

/// `have_kept` says whether the pass that gave the facts has kept the catalogs.
pub(super) fn in_archives<'a>(
    verifier: &'a Verifier<'a>,
    parts: &'a Parts,
    backup: &'a [Facts],
    have_kept: bool,
) -> Option<Catalogs<'a>> {
    let control = control_of(backup)?.1.as_ref().ok()?;
    let has_passed = parts.tars.is_empty() && !have_kept;
    if let Some(cause) =
        obstacle(control, label_of(backup)).or(has_passed.then_some(PASSED_IN_PIPE))
    {
        return Some(Catalogs::new(Nowhere(&backup.first()?.path, cause), control));
    }
    let read_again = move || {
        let tars =
            backup.iter().filter(|it| !it.is_wal_archive()).filter_map(|it| parts.tar_at(&it.path));
        keep_catalogs(verifier, tars.map(Source::Tar).collect())
    };
    let kept = match have_kept {
        true => Kept::Scanned(backup),
        false => Kept::Later(Box::new(read_again), OnceLock::new()),
    };
    Some(Catalogs::new(InArchives { reader: &verifier.reader, parts, kept, control }, control))
}

/// The filter with its names turned into numbers. `None`, after an error, if it selects nothing.
pub(super) fn select(
    verifier: &Verifier<'_>,
    parts: &Parts,
    of_directory: Option<&Catalogs<'_>>,
    path: &Path,
) -> Option<Filter> {
    let filter = &verifier.options.filter;
    if !filter.has_names() {
        return Some(filter.clone());
    }
    // What a name stands for must be known before an archive's files pass by.
    let tars = parts.tars.iter().filter(|_| parts.directory.is_none());
    let backups = sort_into_backups(keep_catalogs(verifier, tars.map(Source::Tar).collect()));
    let only = backups.first().filter(|_| backups.len() == 1);
    let of_archives = only.and_then(|backup| in_archives(verifier, parts, backup, true));
    let message = "names can be looked up only in one whole cluster or backup, and not in a pipe";
    let without = || (None, vec![Error::new(ErrorKind::Options, message)]);
    let catalogs = of_directory.or(of_archives.as_ref());
    let (filter, errors) =
        catalogs.map_or_else(without, |catalogs| select::resolve(filter, catalogs));
    errors.into_iter().for_each(|error| verifier.builder.error(error.with_path(path)));
    filter
}

/// The files that tell what the databases of a filter must hold, by database and filenode.
pub(super) fn root_files(catalogs: &Catalogs<'_>, filter: &Filter) -> BTreeSet<(Option<u32>, u32)> {
    let pg_database = catalogs.map(Place::GLOBAL).ok().and_then(|map| map.filenode_of(PG_DATABASE));
    let mut files =
        BTreeSet::from_iter(pg_database.map(|filenode| (Place::GLOBAL.database, filenode)));
    for home in
        catalogs.databases().0.iter().map(|it| it.home()).filter(|&it| filter.takes_place(it))
    {
        catalogs.relations(home, &mut Doubt::default(), |relation, _| {
            let filenode =
                relation.filenode.filter(|_| [PG_CLASS, PG_INDEX].contains(&relation.class.oid));
            files.extend(filenode.map(|filenode| (home.database, filenode)));
        });
    }
    files
}
