//! The relation files of all volumes of a target, as one sorted list.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::metadata::ClusterMetadata;
use super::segments::Segment;
use crate::cluster::contents::PageSummary;
use crate::cluster::facts::{Directory, Facts, FileFacts};
use crate::cluster::format::catalog::CatalogRows;
use crate::cluster::format::manifest::Manifest;
use crate::cluster::format::names::{Fork, RelationName};
use crate::cluster::format::page_set::PageSet;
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

    pub(super) fn summary(&self) -> Option<&'a PageSummary> {
        self.volume.contents.summary_of(self.file.entry)
    }

    pub(super) fn page_set(&self) -> Option<&'a PageSet> {
        self.volume.contents.page_set_of(self.file.entry)
    }

    pub(super) fn segment(&self) -> Segment<'a> {
        Segment { directory: self.directory, name: self.file.name, len: self.file.len() }
    }
}

pub(super) struct Inventory<'a> {
    pub volumes: &'a [Facts],
    /// The tablespaces that have a directory of this cluster.
    pub tablespaces: BTreeSet<u32>,
    /// How many more such directories there are, of whose tablespace nothing tells the OID.
    pub unnamed_tablespaces: usize,
    /// For each volume and directory.
    places: Vec<Vec<Place>>,
    /// Sorted by place and name.
    order: Vec<Index>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Index {
    volume: u32,
    file: u32,
    /// A copy, so that a search need not follow the indexes.
    filenode: u32,
}

#[derive(Clone, Copy)]
pub(super) struct DirectoryFiles<'i, 'a> {
    inventory: &'i Inventory<'a>,
    order: &'i [Index],
}

impl<'a> DirectoryFiles<'_, 'a> {
    pub(super) fn is_empty(self) -> bool {
        self.order.is_empty()
    }

    /// The segments of the fork that begins with this file.
    pub(super) fn fork(self, first: RelationName) -> impl Iterator<Item = Item<'a>> {
        let Self { inventory, order } = self;
        let later = order[order.partition_point(|index| index.filenode < first.filenode)..].iter();
        let later = later.map(|&index| inventory.item(index));
        let later = later.skip_while(move |item| item.file.name < first);
        later.take_while(move |item| item.file.name.with_segment(0) == first)
    }
}

impl<'a> Inventory<'a> {
    pub(super) fn new(volumes: &'a [Facts], metadata: &ClusterMetadata<'_>) -> Self {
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
            |volume: &Facts| volume.listing.directories.iter().map(|it| place_of(it)).collect();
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
                .map(move |(file, it)| Index { volume, file, filenode: it.name.filenode })
        });
        let mut order = Vec::with_capacity(volumes.iter().map(|it| it.files.len()).sum());
        order.extend(indexes);
        // It takes no memory, and for a single volume it finds them in order.
        order.sort_unstable_by_key(|&index| (inventory.item(index).key(), index));
        inventory.order = order;
        inventory
    }

    fn item(&self, Index { volume, file, .. }: Index) -> Item<'a> {
        let (places, volume) = (&self.places[volume as usize], &self.volumes[volume as usize]);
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

    /// The directories that hold relation files. One may come more than once.
    pub(super) fn places(&self) -> impl Iterator<Item = Place> {
        self.places.iter().flatten().copied()
    }

    /// The files of one database's directory, or of `global`.
    pub(super) fn directory(&self, place: Place) -> DirectoryFiles<'_, 'a> {
        let start = self.order.partition_point(|&index| self.item(index).place < place);
        let len = self.order[start..].partition_point(|&index| self.item(index).place == place);
        DirectoryFiles { inventory: self, order: &self.order[start..][..len] }
    }

    /// The rows of each file that looks like a catalog, by its place, filenode and segment.
    pub(super) fn catalogs(
        &self,
        metadata: &ClusterMetadata<'_>,
    ) -> BTreeMap<(Place, u32, u32), &'a CatalogRows> {
        let mut catalogs = BTreeMap::new();
        for (volume, places) in self.volumes.iter().zip(&self.places) {
            for file in volume.contents.catalogs.iter().filter(|it| !it.name.is_temporary()) {
                let directory = &volume.listing.directories[file.directory as usize];
                if volume.listing.directory_numbers.contains_key(&directory.in_volume)
                    && !metadata.is_of_other_version(directory.position.catalog)
                {
                    let place = places[file.directory as usize];
                    catalogs.insert((place, file.name.filenode, file.name.segment), &file.rows);
                }
            }
        }
        catalogs
    }

    /// Whether replay resets or removes the file, because its relation is unlogged or temporary.
    pub(super) fn is_transient(&self, place: Place, name: RelationName) -> bool {
        let init = RelationName::of(name.filenode, Fork::Init);
        name.is_temporary()
            || name.fork != Fork::Init && self.directory(place).fork(init).next().is_some()
    }

    /// The files of each fork that has more than its first segment.
    pub(super) fn segmented_forks(&self) -> impl Iterator<Item = Vec<Item<'a>>> {
        let fork_of = |&index: &Index| {
            let item = self.item(index);
            (item.place, item.file.name.with_segment(0))
        };
        (self.order.chunk_by(move |a, b| fork_of(a) == fork_of(b)))
            .filter(|fork| fork.last().is_some_and(|&last| self.item(last).file.name.segment > 0))
            .map(|fork| fork.iter().map(|&index| self.item(index)).collect())
    }

    /// Whether an archive has a `pg_control`, sound or not.
    pub(super) fn has_control(&self) -> bool {
        self.volumes.iter().any(|volume| volume.listing.metadata.control.is_some())
    }

    /// Whether files may lie there that no volume could list.
    pub(super) fn is_unseen(&self, place: Place) -> bool {
        self.volumes.iter().flat_map(|volume| &volume.listing.unseen).any(|it| it.contains(place))
    }
}

/// The OIDs of tablespaces whose archives were renamed, by the path of the cluster's directory in
/// each: a relation's name is found in one tablespace only.
fn find_renamed<'a>(
    volumes: &'a [Facts],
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
