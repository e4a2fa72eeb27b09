//! The relation files of all volumes of a target, as one sorted list.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::metadata::ClusterMetadata;
use super::segments::Segment;
use crate::cluster::facts::{Directory, Facts, FileFacts};
use crate::cluster::format::manifest::Manifest;
use crate::cluster::format::names::RelationName;
use crate::cluster::format::paths::Place;

#[derive(Clone, Copy)]
pub(super) struct Item<'a> {
    pub volume: &'a Facts,
    pub directory: &'a Directory,
    /// The directory's place, with its tablespace where only the manifest tells that.
    pub place: Place,
    pub file: &'a FileFacts,
}

impl<'a> Item<'a> {
    pub(super) fn key(&self) -> (Place, RelationName) {
        (self.place, self.file.name)
    }

    pub(super) fn segment(&self) -> Segment<'a> {
        Segment { directory: self.directory, name: self.file.name, len: self.file.len() }
    }
}

pub(super) struct Inventory<'a> {
    pub volumes: &'a [&'a Facts],
    /// The tablespaces that have a directory of this cluster.
    pub tablespaces: BTreeSet<u32>,
    /// How many more such directories there are, of whose tablespace nothing tells the OID.
    pub unnamed_tablespaces: usize,
    /// For each volume and directory.
    places: Vec<Vec<Place>>,
    /// A volume's index and a file's, sorted by place and name.
    order: Vec<(u32, u32)>,
}

impl<'a> Inventory<'a> {
    pub(super) fn new(volumes: &'a [&'a Facts], metadata: &ClusterMetadata<'_>) -> Self {
        let versions = volumes.iter().flat_map(|volume| volume.listing.versions.values());
        let ours = versions.filter(|(_, position)| !metadata.is_of_other_version(position.catalog));
        let (named, unnamed): (Vec<_>, Vec<_>) =
            ours.map(|(_, position)| position.place.tablespace).partition(Option::is_some);
        let mut tablespaces: BTreeSet<_> = named.into_iter().flatten().collect();
        let renamed = metadata.manifest.map(|(_, it)| find_renamed(volumes, it, &tablespaces));
        let renamed = renamed.unwrap_or_default();
        tablespaces.extend(renamed.values());

        let place_of = |directory: &Directory| {
            let found = || renamed.get(directory.path.parent()?).copied();
            let Place { tablespace, database } = directory.position.place;
            Place { tablespace: tablespace.or_else(found), database }
        };
        let places_in =
            |volume: &&Facts| volume.listing.directories.iter().map(|it| place_of(it)).collect();
        let mut inventory = Self {
            volumes,
            tablespaces,
            unnamed_tablespaces: unnamed.len().saturating_sub(renamed.len()),
            places: volumes.iter().map(places_in).collect(),
            order: Vec::new(),
        };
        let indexes = (0..).zip(volumes).flat_map(|(volume, facts)| {
            let files = (0..).zip(&facts.files);
            files
                .filter(|(_, it)| {
                    !metadata.is_of_other_version(facts.directory_of(it).position.catalog)
                })
                .map(move |(file, _)| (volume, file))
        });
        let mut order = Vec::with_capacity(volumes.iter().map(|it| it.files.len()).sum());
        order.extend(indexes);
        // It takes no memory, and for a single volume it finds them in order.
        order.sort_unstable_by_key(|&index| (inventory.item(index).key(), index));
        inventory.order = order;
        inventory
    }

    fn item(&self, (volume, file): (u32, u32)) -> Item<'a> {
        let (places, volume) = (&self.places[volume as usize], self.volumes[volume as usize]);
        let file = &volume.files[file as usize];
        Item {
            volume,
            directory: volume.directory_of(file),
            place: places[file.directory as usize],
            file,
        }
    }

    pub(super) fn items(&self) -> impl Iterator<Item = Item<'a>> + Clone {
        self.order.iter().map(|&index| self.item(index))
    }

    /// The segments of the fork that begins with this file.
    pub(super) fn fork(&self, place: Place, first: RelationName) -> impl Iterator<Item = Item<'a>> {
        let start = self.order.partition_point(|&index| self.item(index).key() < (place, first));
        let later = self.order[start..].iter().map(|&index| self.item(index));
        later.take_while(move |it| (it.place, it.file.name.with_segment(0)) == (place, first))
    }

    /// The files of each fork that has more than its first segment.
    pub(super) fn segmented_forks(&self) -> impl Iterator<Item = Vec<Item<'a>>> {
        let fork_of = |&index: &(u32, u32)| {
            let item = self.item(index);
            (item.place, item.file.name.with_segment(0))
        };
        (self.order.chunk_by(move |a, b| fork_of(a) == fork_of(b)))
            .filter(|fork| fork.last().is_some_and(|&last| self.item(last).file.name.segment > 0))
            .map(|fork| fork.iter().map(|&index| self.item(index)).collect())
    }

    /// Whether an archive has a `pg_control`, sound or not.
    pub(super) fn has_control(&self) -> bool {
        self.volumes.iter().any(|volume| volume.listing.records.control.is_some())
    }

    /// Whether files may lie there that no volume could list.
    pub(super) fn is_unseen(&self, place: Place) -> bool {
        self.volumes.iter().flat_map(|volume| &volume.listing.unseen).any(|it| it.contains(place))
    }
}

/// The OIDs of tablespaces whose archives were renamed, by the path of the cluster's directory in
/// each: a relation's name is found in one tablespace only.
fn find_renamed<'a>(
    volumes: &[&'a Facts],
    manifest: &Manifest,
    named: &BTreeSet<u32>,
) -> BTreeMap<&'a Path, u32> {
    let listed = manifest.directories.iter().map(|directory| directory.position.place);
    let others = listed.filter(|place| !place.is_built_in()).filter_map(|place| place.tablespace);
    let candidates: BTreeSet<_> = others.filter(|oid| !named.contains(oid)).collect();
    let mut found = BTreeMap::new();
    for (directory, file) in
        volumes.iter().flat_map(|it| it.files.iter().map(|f| (it.directory_of(f), f)))
    {
        let (place, Some(path)) = (directory.position.place, directory.path.parent()) else {
            continue;
        };
        if place.tablespace.is_none() && !found.contains_key(path) {
            let lists_it = |&&oid: &&u32| {
                !manifest.find(Place { tablespace: Some(oid), ..place }, file.name).is_empty()
            };
            found.extend(candidates.iter().find(lists_it).map(|&oid| (path, oid)));
        }
    }
    found
}
