//! What a whole cluster or backup must hold, and what it holds beyond that.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::case::{Case, Scope};
use super::inventory::Inventory;
use super::second_look;
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::facts::{Listing, Tablespace};
use crate::cluster::format::control::ControlFile;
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
pub(super) fn list_skipped(case: &Case<'_>, inventory: &Inventory<'_>) {
    let is_ours = |catalog| !case.metadata.is_of_other_version(catalog);
    let mut skipped = BTreeMap::new();
    for listing in listings(inventory) {
        let unknown = listing.unknown.iter().filter(|(_, it)| is_ours(it.parent.catalog));
        skipped.extend(unknown.map(|(key, it)| ((key, it.parent.place), (&it.path, it.reason))));
        let others = listing.versions.iter().filter(|(_, (_, it))| !is_ours(it.catalog));
        let reason = "belongs to another version of PostgreSQL";
        skipped.extend(others.map(|(key, (path, it))| ((key, it.place), (path, reason))));
    }
    skipped.into_values().for_each(|(path, reason)| case.builder.skip(path.clone(), reason));
}

/// The directories of a cluster that is on disk.
pub(super) fn check_directory(case: &Case<'_>, inventory: &Inventory<'_>) {
    // Files are opened ahead of their reading, and one that is open outlives its directory.
    for directory in listings(inventory).flat_map(|listing| &listing.directories) {
        match directory.path.join(".").metadata() {
            Ok(_) => {}
            Err(_) if case.recheck_policy.is_some() => case.builder.lock().changed_files += 1,
            Err(cause) => case.builder.error(Error::io("examine", &directory.path, cause)),
        }
    }
    let Scope::Directory(top) = case.scope else { return };
    let has_base = top.level == Level::DataDirectory
        || top.level == Level::Databases && top.place == Place::BASE;
    let fail = |kind, path: &Path, message| case.builder.error(Error::at(kind, path, message));
    if has_base
        && !inventory.is_unseen(Place::BASE)
        && !listings(inventory).any(|it| it.has_database)
    {
        let base = if top.place == Place::BASE { case.path.into() } else { case.path.join("base") };
        if !inventory.volumes.iter().any(|volume| volume.had_error) {
            fail(ErrorKind::Layout, &base, "it holds no database");
        }
    } else if case.filter.is_all()
        && inventory.volumes.iter().all(|volume| volume.files.is_empty() && !volume.had_error)
    {
        fail(ErrorKind::NothingToCheck, case.path, "no relation files here");
    }
}

/// An empty mount point must not pass for a tablespace without tables.
pub(super) fn check_linked_tablespaces(case: &Case<'_>, inventory: &Inventory<'_>) {
    let (metadata, builder) = (&case.metadata, case.builder);
    let catalog = metadata.control.map(ControlFile::catalog_version);
    let links = links(inventory);
    for (&oid, Tablespace { path, .. }) in &links {
        if inventory.tablespaces.contains(&oid)
            || inventory.is_unseen(Place::in_tablespace(Some(oid)))
        {
            continue;
        }
        if case.recheck_policy.is_some_and(|it| !second_look::stays_empty(path, catalog, it)) {
            builder.lock().changed_files += 1;
            continue;
        }
        let message = "the tablespace has no directory of this cluster; is it mounted?";
        if metadata.state == ClusterState::Backup {
            builder.discrepancy(Discrepancy::new(
                DiscrepancyKind::LostTablespace,
                path.clone(),
                message,
            ));
        }
        builder.error(Error::at(ErrorKind::Layout, path, message));
    }

    let links_directory = match case.scope {
        Scope::Directory(top) if top.level == Level::DataDirectory => case.path.join("pg_tblspc"),
        Scope::Directory(top) if top.level == Level::Tablespaces => case.path.to_owned(),
        _ => return,
    };
    for (oid, original) in metadata.mapped_tablespaces {
        let link = links_directory.join(oid.to_string());
        let linked = link.canonicalize().ok();
        // Barman keeps a tablespace beside the data directory, under its OID.
        let copy = links_directory.join(format!("../../{oid}")).canonicalize();
        let detail = match copy.ok().filter(|copy| copy.is_dir()) {
            _ if inventory.is_unseen(Place::in_tablespace(Some(*oid))) => continue,
            Some(copy) if linked.as_ref() != Some(&copy) => format!(
                "tablespace_map lists it, and its copy seems to be {}; link it to that",
                printable(copy)
            ),
            // `rsync -a` copies the link, and not what is behind it.
            _ if linked.is_some() && linked == original.canonicalize().ok() => format!(
                "it leads to {}, where tablespace_map has the server's own tablespace; link it to \
                 the backup's copy, or if that was restored there, start the server and check again",
                printable(original)
            ),
            _ if links.contains_key(oid) => continue,
            // An unpacked `base.tar` has no links until a server starts on it.
            _ => "tablespace_map lists it, but it is not there; link it to the unpacked tablespace"
                .into(),
        };
        builder.bad_backup(Discrepancy::new(DiscrepancyKind::LostTablespace, link, detail));
    }
}

/// Archives, which must make up one data directory, or else be those of tablespaces or the WAL.
pub(super) fn check_archives(case: &Case<'_>, inventory: &Inventory<'_>, are_all: bool) {
    let fail = |path: &Path, message: &str| {
        case.builder.error(Error::at(ErrorKind::BadBackup, path, message))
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
    let path = base.filter(|_| inventory.volumes.len() == 1).map_or(case.path, |it| &it.path);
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
            .for_each(|volume| case.builder.error(no_relations(&volume.path, &volume.listing))),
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
    case: &Case<'_>,
    inventory: &Inventory<'_>,
    beside: &[u32],
    is_base_alone: bool,
) -> Vec<u32> {
    let Some(base) = inventory.volumes.iter().find(|it| it.listing.has_data_directory) else {
        return Vec::new();
    };
    let links = links(inventory);
    let mapped: BTreeSet<_> = case.metadata.mapped_tablespaces.iter().map(|it| it.0).collect();
    let listed = case.metadata.manifest.iter().flat_map(|(_, manifest)| &manifest.directories);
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
            case.builder.skip(path, "this tablespace is in an archive of its own");
            left_out.push(*oid);
        } else if unnamed > 0 {
            unnamed -= 1;
        } else if !inventory.is_unseen(Place::in_tablespace(Some(*oid))) {
            let detail = match link.is_some_and(|link| link.is_link) && !mapped.contains(oid) {
                true => "it is a link, so the relations behind it are not in the archive".into(),
                false => format!("the archive of tablespace {oid} is missing"),
            };
            case.builder.bad_backup(Discrepancy::new(
                DiscrepancyKind::LostTablespace,
                path,
                detail,
            ));
        }
    }
    left_out
}
