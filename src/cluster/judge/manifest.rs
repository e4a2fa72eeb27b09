//! Matches the relation files with the manifest, by name and size. A file that is gone leaves no
//! failing page behind, so nothing else can tell.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::inventory::{Inventory, Item};
use super::target::{Judge, Scope};
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::format::manifest::{ListedFile, Manifest};
use crate::cluster::format::paths::{Level, Place};
use crate::cluster::report::discrepancy::{Discrepancy, DiscrepancyKind};

/// `left_out` are tablespaces that were listed as skipped.
pub(super) fn compare(judge: &Judge<'_>, inventory: &Inventory<'_>, left_out: &[u32]) {
    let Some((manifest_path, manifest)) = judge.metadata.manifest else { return };
    let key = |file: &ListedFile| (manifest.directory_of(file).position.place, file.name);
    let mut listed = (manifest.files.iter())
        .filter(|it| {
            !judge.metadata.is_of_other_version(manifest.directory_of(it).position.catalog)
        })
        .peekable();
    let (mut lost, mut unlisted, mut resized) = (0_u64, 0_u64, 0_u64);
    let mut miss = |file: &ListedFile| {
        let place = manifest.directory_of(file).position.place;
        let is_left_out = place.tablespace.is_some_and(|oid| left_out.contains(&oid));
        if judge.filter.takes(place, file.name)
            && !is_left_out
            && must_hold(judge, inventory, place)
        {
            lost += 1;
            judge.report.discrepancy(place, Some(file.name), lost_file(judge, manifest, file));
        }
    };

    let mut present = None;
    for item in inventory.items() {
        while let Some(file) = listed.next_if(|file| key(file) <= item.key()) {
            if key(file) == item.key() { present = Some(file) } else { miss(file) }
        }
        let listed_bytes = present.filter(|file| key(file) == item.key()).map(|file| file.len);
        if let Some(discrepancy) = difference(item, listed_bytes) {
            *if listed_bytes.is_some() { &mut resized } else { &mut unlisted } += 1;
            judge.report.discrepancy(item.place, Some(item.file.name), discrepancy);
        }
    }
    listed.for_each(miss);

    if lost + unlisted + resized > 0 && !judge.builder.is_deep {
        let message = format!(
            "its relation files are not those that backup_manifest lists: {lost} lost, {unlisted} \
             unlisted, {resized} of another size"
        );
        let path = if matches!(judge.scope, Scope::Files) { manifest_path } else { judge.path };
        judge.builder.error(Error::at(ErrorKind::BadBackup, path, message));
    }
}

/// Whether a file that belongs there, and was not seen, is lost.
pub(super) fn must_hold(judge: &Judge<'_>, inventory: &Inventory<'_>, place: Place) -> bool {
    let is_in_scope = match judge.scope {
        Scope::Files => false,
        Scope::Directory(top) if top.level == Level::Tablespaces => !place.is_built_in(),
        Scope::Directory(top) => top.place.contains(place),
        Scope::Archives { .. } => {
            place.tablespace.is_some_and(|oid| inventory.tablespaces.contains(&oid))
                || inventory.has_control()
        }
    };
    is_in_scope && !inventory.is_unseen(place)
}

fn lost_file(judge: &Judge<'_>, manifest: &Manifest, file: &ListedFile) -> Discrepancy {
    // The path in the cluster, from the directory that was given on.
    let levels_above = match judge.scope {
        Scope::Directory(top) => top.depth(),
        _ => 0,
    };
    let directories =
        manifest.directory_of(file).path.split(|&byte| byte == b'/').skip(levels_above);
    let mut path = judge.path.to_owned();
    path.extend(directories.map(OsStr::from_bytes));
    path.push(file.name.to_string());
    let detail = format!("it is lost: backup_manifest lists it, with {} bytes", file.len);
    let discrepancy = Discrepancy::new(DiscrepancyKind::LostFile, path, detail);
    Discrepancy { listed_bytes: Some(file.len), ..discrepancy }
}

fn difference(item: Item<'_>, listed_bytes: Option<u64>) -> Option<Discrepancy> {
    let found_bytes = item.file.len();
    let (kind, detail) = match (listed_bytes, found_bytes) {
        (None, _) => (DiscrepancyKind::UnlistedFile, "backup_manifest does not list it".into()),
        (Some(listed), Some(found)) if listed != found => (
            DiscrepancyKind::WrongSize,
            format!("it has {found} bytes, but backup_manifest lists {listed}"),
        ),
        _ => return None,
    };
    let discrepancy = Discrepancy::new(kind, item.directory.path_of(item.file.name), detail);
    Some(Discrepancy { listed_bytes, found_bytes, ..discrepancy })
}
