//! An archive may hold more than its cluster: an old copy of some tables, say, under another prefix.
//! Only `pg_control` tells which prefix is the cluster's, so until then all were checked. A copy must
//! neither stand in for a lost file nor raise an alarm, and is skipped as it would be in a directory.

use crate::cluster::facts::{Facts, Listing, Unknown};
use crate::cluster::format::paths::{self, Level, Place, Position, Role};
use crate::cluster::storage::volume::path_under;

pub(crate) fn set_aside(backup: &mut [Facts]) {
    if let Some(root) = backup.iter().find_map(|part| part.listing.control_root.clone()) {
        backup.iter_mut().for_each(|part| keep_only(&root, part));
    }
}

fn keep_only(root: &[u8], part: &mut Facts) {
    let Listing { roots, directories, directory_numbers, tablespaces, versions, unknown, .. } =
        &mut part.listing;
    let is_other = |(prefix, position): &(Vec<u8>, Position)| {
        position.level == Level::DataDirectory && prefix != root
    };
    if !roots.iter().any(is_other) {
        return;
    }
    let mut copies = Vec::new();
    let mut stays = |path: &[u8]| {
        let above = roots.iter().filter(|(prefix, _)| path.starts_with(prefix));
        let nearest = above.max_by_key(|(prefix, _)| prefix.len());
        // This part need not have seen the cluster's own root.
        let is_copy = nearest
            .is_some_and(|it| is_other(it) && !(path.starts_with(root) && root.len() > it.0.len()));
        copies.extend(is_copy.then(|| path.to_vec()));
        !is_copy
    };
    tablespaces.retain(|path, _| stays(path));
    versions.retain(|path, _| stays(path));
    unknown.retain(|path, _| stays(path));
    directory_numbers.retain(|path, _| stays(path));

    for path in copies {
        let start = paths::shared_directories(root, &path);
        let reached = Position::DATA_DIRECTORY.follow(&path[start..]);
        let (reason, len) = match reached.role {
            Role::NoPages => continue,
            Role::Unknown(reason) => (reason, reached.len),
            _ => ("not in the data directory that holds pg_control", path.len() - start),
        };
        let (key, parent) = (&path[..start + len], reached.parent);
        unknown.insert(key.to_vec(), Unknown { path: path_under(&part.path, key), reason, parent });
    }
    let mut is_kept = vec![false; directories.len()];
    directory_numbers.values().for_each(|&number| is_kept[number] = true);
    part.files.retain(|file| is_kept[file.directory as usize]);
    let mut kept = directories.iter().filter(|directory| is_kept[directory.number as usize]);
    part.listing.has_database =
        kept.any(|directory| Place::BASE.contains(directory.position.place));
}
