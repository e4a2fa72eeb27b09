//! Lists a volume ahead of its scan, for the total that progress is measured against.

use crate::cluster::filter::Filter;
use crate::cluster::format::paths::{Position, Role};
use crate::cluster::storage::volume::Volume;

/// The paths of the files that a scan would read. Errors are left for the scan to meet.
pub(crate) fn relation_files<'a>(
    mut volume: impl Volume<'a>,
    top: Position,
    filter: &Filter,
    catalog: Option<u32>,
) -> impl Iterator<Item = Vec<u8>> {
    std::iter::from_fn(move || {
        loop {
            let entry = volume.next_entry().ok()??;
            let reached = top.follow(&entry.path);
            match reached.role {
                Role::Relation(name) if filter.takes(reached.parent.place, name) => {
                    return Some(entry.path);
                }
                Role::Directory(it) if catalog.zip(it.catalog).is_none_or(|(a, b)| a == b) => {
                    let _ = volume.enter(&entry);
                }
                _ => {}
            }
        }
    })
}
