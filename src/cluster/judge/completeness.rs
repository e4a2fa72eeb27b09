//! What a whole cluster or backup must hold, and what it holds beyond that.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::inventory::Inventory;
use super::suspect::{Observation, Subject, Suspect};
use super::target::{Judge, Scope};
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::facts::{Facts, Listing, Tablespace};
use crate::cluster::format::paths::{Level, Place};
use crate::cluster::format::{names, signature};
use crate::cluster::report::discrepancy::{Discrepancy, DiscrepancyKind};
use crate::cluster::report::target::ClusterState;
use crate::cluster::text::printable;

fn listings<'a>(inventory: &Inventory<'a>) -> impl Iterator<Item = &'a Listing> {
    inventory.volumes.iter().map(|volume| &volume.listing)
}

fn links<'a>(inventory: &Inventory<'a>) -> BTreeMap<u32, &'a Tablespace> {
    listings(inventory).flat_map(|it| it.tablespaces.values()).map(|it| (it.oid, it)).collect()
}

/// A path that lies in several parts of a tar is listed once.
pub(super) fn list_skipped(judge: &Judge<'_>, inventory: &Inventory<'_>) {
    let is_ours = |catalog| !judge.metadata.is_of_other_version(catalog);
    let mut skipped = BTreeMap::new();
    for listing in listings(inventory) {
        let unknown = listing.unknown.iter().filter(|(_, it)| is_ours(it.parent.catalog));
        skipped.extend(unknown.map(|(key, it)| ((key, it.parent.place), (&it.path, it.reason))));
        let others = listing.versions.iter().filter(|(_, (_, it))| !is_ours(it.catalog));
        let reason = "belongs to another version of PostgreSQL";
        skipped.extend(others.map(|(key, (path, it))| ((key, it.place), (path, reason))));
    }
    skipped.into_values().for_each(|(path, reason)| judge.builder.skip(path.clone(), reason));
}

/// The directories of a cluster that is not in archives.
pub(super) fn check_directory(judge: &Judge<'_>, inventory: &Inventory<'_>) {
    let Scope::Directory(top) = judge.scope else { return };
    let has_base = top.level == Level::DataDirectory
        || top.level == Level::Databases && top.place == Place::BASE;
    let fail = |kind, path: &Path, message| judge.builder.error(Error::at(kind, path, message));
    if has_base
        && !inventory.is_unseen(Place::BASE)
        && !listings(inventory).any(|it| it.has_database)
    {
        let base =
            if top.place == Place::BASE { judge.path.into() } else { judge.path.join("base") };
        if !inventory.volumes.iter().any(|volume| volume.had_error) {
            fail(ErrorKind::Layout, &base, "it holds no database");
        }
    } else if judge.filter.is_all()
        && inventory.volumes.iter().all(|volume| volume.files.is_empty() && !volume.had_error)
    {
        fail(ErrorKind::NothingToCheck, judge.path, "no relation files here");
    }
}

/// Where the link of a tablespace in `tablespace_map` leads.
pub(crate) struct TablespaceLink {
    pub oid: u32,
    pub path: PathBuf,
    /// The tablespace's place on the server that the backup was taken from.
    pub original: PathBuf,
    pub leads_to_original: bool,
    pub original_exists: bool,
    /// A directory beside the data directory that has the tablespace's OID for a name, unless the
    /// link leads to it. Barman keeps its copies there.
    pub unlinked_copy: Option<PathBuf>,
}

/// An empty mount point must not pass for a tablespace without tables.
pub(super) fn check_linked_tablespaces(
    judge: &Judge<'_>,
    inventory: &Inventory<'_>,
    mapped: &[TablespaceLink],
) {
    let (metadata, builder) = (&judge.metadata, judge.builder);
    let links = links(inventory);
    let is_unseen = |oid| inventory.is_unseen(Place::in_tablespace(Some(oid)));
    for (&oid, Tablespace { path, dangling, .. }) in &links {
        if inventory.tablespaces.contains(&oid) || is_unseen(oid) {
            continue;
        }
        let empty = "the tablespace has no directory of this cluster; is it mounted?";
        let message = dangling.as_ref().map_or(empty, Error::message);
        if !builder.is_deep && !judge.is_running() && metadata.state != ClusterState::Backup {
            builder.error(Error::at(ErrorKind::Layout, path, message));
            continue;
        }
        // `DROP TABLESPACE` removes the cluster's directory in it a moment before the link to it.
        let version = metadata.control.map(|control| path.join(control.tablespace_directory()));
        let observations = version.map(Observation::Absent).into_iter();
        let observations = Vec::from_iter(observations.chain([Observation::Present(path.clone())]));
        judge.suspect(lost_tablespace(oid, path.clone(), message).observing(observations));
    }
    for link in mapped.iter().filter(|link| !is_unseen(link.oid)) {
        let original = printable(&link.original);
        // What may lie elsewhere is not proved to be lost.
        let message = match &link.unlinked_copy {
            Some(copy) => format!(
                "tablespace_map lists it, and its copy seems to be {}; link it to that",
                printable(copy)
            ),
            // `rsync -a` copies the link, and not what is behind it.
            None if link.leads_to_original => format!(
                "it leads to {original}, where tablespace_map has the server's own tablespace; link \
                 it to the backup's copy, or if that was restored there, start the server and check \
                 again"
            ),
            None if links.contains_key(&link.oid) => continue,
            // An unpacked `base.tar` has no links until a server starts on it.
            None => {
                "tablespace_map lists it, but it is not there; link it to the unpacked tablespace"
                    .into()
            }
        };
        if builder.is_deep && (link.unlinked_copy.is_some() || link.original_exists) {
            builder.error(Error::at(ErrorKind::Layout, &link.path, message));
        } else {
            judge.suspect(lost_tablespace(link.oid, link.path.clone(), &message));
        }
    }
}

fn lost_tablespace(oid: u32, path: PathBuf, detail: &str) -> Suspect {
    let found = Discrepancy::new(DiscrepancyKind::LostTablespace, path, detail);
    Suspect::new(Subject::Tablespace(oid, found))
}

/// Archives, which must make up one data directory, or else be those of tablespaces or the WAL.
pub(super) fn check_archives(
    judge: &Judge<'_>,
    inventory: &Inventory<'_>,
    are_all: bool,
    has_neighbours: bool,
) {
    let fail = |path: &Path, message: &str| {
        judge.builder.error(Error::at(ErrorKind::BadBackup, path, message))
    };
    let mut pairs = inventory.items().zip(inventory.items().skip(1));
    let twice = pairs.find(|(a, b)| a.key() == b.key() && a.place.is_built_in());
    if let Some((one, other)) = twice.filter(|(a, b)| a.volume.path != b.volume.path) {
        let other = printable(other.directory.path_of(other.file.name));
        let message = format!("there is {other} too, so these are not the parts of one backup");
        fail(&one.directory.path_of(one.file.name), &message);
    }
    if !listings(inventory).all(|listing| listing.is_whole) {
        return;
    }
    let base = inventory.volumes.iter().find(|volume| volume.listing.has_data_directory);
    let path = base.filter(|_| inventory.volumes.len() == 1).map_or(judge.path, |it| &it.path);
    let is_backup = judge.metadata.state == ClusterState::Backup
        || inventory.volumes.iter().any(Facts::is_wal_archive);
    let has_cluster = !inventory.directory(Place::GLOBAL).is_empty()
        && listings(inventory).any(|it| it.has_database);
    let is_meant_to_be_whole = are_all && is_backup || !has_neighbours && has_cluster;
    if judge.builder.is_deep && is_meant_to_be_whole && !inventory.has_control() {
        let (path, detail) = (path.join("global/pg_control"), "it is missing");
        judge.builder.discrepancy(Discrepancy::new(DiscrepancyKind::BadControl, path, detail));
    }
    match base {
        Some(_) if !inventory.has_control() => {
            fail(path, "it lacks global/pg_control, so it is incomplete")
        }
        Some(_) if !listings(inventory).any(|listing| listing.has_database) => {
            fail(path, "it holds no database, so it is incomplete");
        }
        Some(_) => {}
        None if are_all => fail(path, "no archive here holds pg_control: base.tar is missing"),
        // An empty tablespace has an archive, and so has the WAL.
        None => (inventory.volumes.iter())
            .filter(|volume| names::archive_stem(volume.path.as_os_str().as_bytes()) != b"pg_wal")
            .filter(|volume| {
                volume.listing.directories.is_empty() && volume.listing.versions.is_empty()
            })
            .for_each(|volume| judge.builder.error(no_relations(&volume.path, &volume.listing))),
    }
}

fn no_relations(path: &Path, listing: &Listing) -> Error {
    match listing.unknown.keys().find_map(|it| signature::of_name(names::split_path(it).1)) {
        Some(what) => Error::other_format(path, what),
        None => Error::at(ErrorKind::NothingToCheck, path, "the archive holds no relation files"),
    }
}

/// Returns the tablespaces that were not asked for, and have been listed as skipped.
pub(super) fn check_archived_tablespaces(
    judge: &Judge<'_>,
    inventory: &Inventory<'_>,
    beside: &[u32],
    is_base_alone: bool,
) -> Vec<u32> {
    let Some(base) = inventory.volumes.iter().find(|it| it.listing.has_data_directory) else {
        return Vec::new();
    };
    let links = links(inventory);
    let mapped: BTreeSet<_> = judge.metadata.mapped_tablespaces.iter().map(|it| it.0).collect();
    let listed = judge.metadata.manifest.iter().flat_map(|(_, manifest)| &manifest.directories);
    let listed =
        listed.map(|directory| directory.position.place).filter(|place| !place.is_built_in());
    let mut wanted: BTreeSet<_> = listed.filter_map(|place| place.tablespace).collect();
    wanted.extend(mapped.iter().chain(links.keys()));

    // An archive that was renamed still counts, but not for a tablespace in particular.
    let (mut unnamed, mut left_out) = (inventory.unnamed_tablespaces, Vec::new());
    for oid in wanted.difference(&inventory.tablespaces) {
        let link = links.get(oid);
        let path =
            link.map_or_else(|| base.path.join(format!("pg_tblspc/{oid}")), |it| it.path.clone());
        if beside.contains(oid) || is_base_alone && mapped.contains(oid) {
            judge.builder.skip(path, "this tablespace is in an archive of its own");
            left_out.push(*oid);
        } else if unnamed > 0 {
            unnamed -= 1;
        } else if !inventory.is_unseen(Place::in_tablespace(Some(*oid))) {
            if link.is_some_and(|link| link.is_link) && !mapped.contains(oid) {
                let detail = "it is a link, so the relations behind it are not in the archive";
                judge.suspect(lost_tablespace(*oid, path, detail));
            } else {
                let detail = format!("the archive of tablespace {oid} is missing");
                judge.suspect(lost_tablespace(*oid, path, &detail));
            }
        }
    }
    left_out
}
