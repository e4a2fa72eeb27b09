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
use crate::cluster::format::layout::{Level, Place};
use crate::cluster::format::{names, signature};
use crate::cluster::report::discrepancy::{Discrepancy, DiscrepancyKind};
use crate::cluster::report::target::ClusterState;
use crate::cluster::text::printable;

fn listings<'a>(inventory: &Inventory<'a>) -> impl Iterator<Item = &'a Listing> {
    inventory.stores.iter().map(|store| &store.listing)
}

fn links<'a>(inventory: &Inventory<'a>) -> BTreeMap<u32, &'a Tablespace> {
    listings(inventory).flat_map(|it| it.tablespaces.values()).map(|it| (it.oid, it)).collect()
}

/// A path that lies in several parts of a tar is listed once.
pub(super) fn list_skipped(case: &Case<'_>, inventory: &Inventory<'_>) {
    let is_ours = |catalog| !case.premises.is_of_other_version(catalog);
    let mut skipped = BTreeMap::new();
    for listing in listings(inventory) {
        let unknown = listing.unknown.iter().filter(|(_, it)| is_ours(it.parent.catalog));
        skipped.extend(unknown.map(|(key, it)| ((key, it.parent.place), (&it.path, it.reason))));
        let others = listing.versions.iter().filter(|(_, (_, it))| !is_ours(it.catalog));
        let reason = "belongs to another version of PostgreSQL";
        skipped.extend(others.map(|(key, (path, it))| ((key, it.place), (path, reason))));
    }
    skipped.into_values().for_each(|(path, reason)| case.tally.skip(path.clone(), reason));
}

/// The folders of a cluster that is on disk.
pub(super) fn check_folder(case: &Case<'_>, inventory: &Inventory<'_>) {
    // Files are opened ahead of their reading, and one that is open outlives its folder.
    for folder in listings(inventory).flat_map(|listing| &listing.folders) {
        match folder.path.join(".").metadata() {
            Ok(_) => {}
            Err(_) if case.patience.is_some() => case.tally.report().changed_files += 1,
            Err(cause) => case.tally.error(Error::io("examine", &folder.path, cause)),
        }
    }
    let Scope::Folder(top) = case.scope else { return };
    let has_base = top.level == Level::DataDirectory
        || top.level == Level::Databases && top.place == Place::BASE;
    let fail = |kind, path: &Path, message| case.tally.error(Error::at(kind, path, message));
    if has_base
        && !inventory.is_unseen(Place::BASE)
        && !listings(inventory).any(|it| it.has_database)
    {
        let base = if top.place == Place::BASE { case.path.into() } else { case.path.join("base") };
        if !inventory.stores.iter().any(|store| store.had_error) {
            fail(ErrorKind::Layout, &base, "it holds no database");
        }
    } else if case.filter.is_all()
        && inventory.stores.iter().all(|store| store.files.is_empty() && !store.had_error)
    {
        fail(ErrorKind::NothingToCheck, case.path, "no relation files here");
    }
}

/// An empty mount point must not pass for a tablespace without tables.
pub(super) fn check_linked_tablespaces(case: &Case<'_>, inventory: &Inventory<'_>) {
    let (premises, tally) = (&case.premises, case.tally);
    let catalog = premises.control.map(ControlFile::catalog_version);
    let links = links(inventory);
    for (&oid, Tablespace { path, .. }) in &links {
        if inventory.tablespaces.contains(&oid)
            || inventory.is_unseen(Place::in_tablespace(Some(oid)))
        {
            continue;
        }
        if case.patience.is_some_and(|it| !second_look::stays_empty(path, catalog, it)) {
            tally.report().changed_files += 1;
            continue;
        }
        let message = "the tablespace has no folder of this cluster; is it mounted?";
        if premises.state == ClusterState::Backup {
            tally.discrepancy(Discrepancy::new(
                DiscrepancyKind::LostTablespace,
                path.clone(),
                message,
            ));
        }
        tally.error(Error::at(ErrorKind::Layout, path, message));
    }

    let links_folder = match case.scope {
        Scope::Folder(top) if top.level == Level::DataDirectory => case.path.join("pg_tblspc"),
        Scope::Folder(top) if top.level == Level::Tablespaces => case.path.to_owned(),
        _ => return,
    };
    for (oid, original) in premises.mapped_tablespaces {
        let link = links_folder.join(oid.to_string());
        let linked = link.canonicalize().ok();
        // Barman keeps a tablespace beside the data directory, under its OID.
        let copy = links_folder.join(format!("../../{oid}")).canonicalize();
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
        tally.bad_backup(Discrepancy::new(DiscrepancyKind::LostTablespace, link, detail));
    }
}

/// Archives, which must make up one data directory, or else be those of tablespaces or the WAL.
pub(super) fn check_archives(case: &Case<'_>, inventory: &Inventory<'_>, are_all: bool) {
    let fail = |path: &Path, message: &str| {
        case.tally.error(Error::at(ErrorKind::BadBackup, path, message))
    };
    let mut pairs = inventory.items().zip(inventory.items().skip(1));
    let twice = pairs.find(|(a, b)| a.key() == b.key() && a.place.is_built_in());
    if let Some((one, other)) = twice.filter(|(a, b)| a.store.path != b.store.path) {
        let other = printable(other.folder.path_of(other.file.name));
        let message = format!("there is {other} too, so these are not the parts of one backup");
        fail(&one.folder.path_of(one.file.name), &message);
    }
    if !listings(inventory).all(|listing| listing.is_whole) {
        return;
    }
    let base = inventory.stores.iter().find(|store| store.listing.has_data_directory);
    let path = base.filter(|_| inventory.stores.len() == 1).map_or(case.path, |it| &it.path);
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
        None => (inventory.stores.iter())
            .filter(|store| names::archive_stem(store.path.as_os_str().as_bytes()) != b"pg_wal")
            .filter(|store| store.listing.folders.is_empty() && store.listing.versions.is_empty())
            .for_each(|store| case.tally.error(no_relations(&store.path, &store.listing))),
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
    let Some(base) = inventory.stores.iter().find(|it| it.listing.has_data_directory) else {
        return Vec::new();
    };
    let links = links(inventory);
    let mapped: BTreeSet<_> = case.premises.mapped_tablespaces.iter().map(|it| it.0).collect();
    let listed = case.premises.manifest.iter().flat_map(|(_, manifest)| &manifest.folders);
    let listed = listed.map(|folder| folder.position.place).filter(|place| !place.is_built_in());
    let mut wanted: BTreeSet<_> = listed.filter_map(|place| place.tablespace).collect();
    wanted.extend(mapped.iter().chain(links.keys()));

    // An archive that was renamed still counts, but not for a tablespace in particular.
    let (mut unnamed, mut left_out) = (inventory.unnamed_tablespaces, Vec::new());
    for oid in wanted.difference(&inventory.tablespaces) {
        let link = links.get(oid);
        let path =
            link.map_or_else(|| base.path.join(format!("pg_tblspc/{oid}")), |it| it.path.clone());
        if beside.contains(oid) || is_base_alone && mapped.contains(oid) {
            case.tally.skip(path, "this tablespace is in an archive of its own");
            left_out.push(*oid);
        } else if unnamed > 0 {
            unnamed -= 1;
        } else if !inventory.is_unseen(Place::in_tablespace(Some(*oid))) {
            let detail = match link.is_some_and(|link| link.is_link) && !mapped.contains(oid) {
                true => "it is a link, so the relations behind it are not in the archive".into(),
                false => format!("the archive of tablespace {oid} is missing"),
            };
            case.tally.bad_backup(Discrepancy::new(DiscrepancyKind::LostTablespace, path, detail));
        }
    }
    left_out
}
