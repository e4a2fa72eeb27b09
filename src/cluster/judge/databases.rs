//! Works out which databases a server would open, and which relations each of them has.
//!
//! The catalogs of a backup or a crashed cluster are themselves still to be replayed. They show what
//! existed at the checkpoint, and perhaps more. Whatever they call for is a suspect if it is missing.

use std::collections::BTreeMap;

use super::conclusion::Concluded;
use super::relations::{self, Relation};
use super::startup;
use super::suspect::{Observation, Subject, Suspect};
use super::target::Judge;
use super::transactions::Transactions;
use super::wal::EndOfWal;
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::format::catalog::{CatalogRows, FilenodeMap, MAP_FILE};
use crate::cluster::format::catalog::{PG_CLASS, PG_DATABASE, PG_INDEX};
use crate::cluster::format::control::ControlFile;
use crate::cluster::format::names::{Fork, RelationName};
use crate::cluster::format::paths::Place;
use crate::cluster::report::coverage::NotCovered;
use crate::cluster::report::discrepancy::{Discrepancy, DiscrepancyKind};
use crate::cluster::report::warning::WarningKind;

const VERSION_FILE: &str = "PG_VERSION";

pub(crate) fn check(
    judge: &Judge<'_>,
    concluded: &Concluded<'_>,
    control: &ControlFile,
    transactions: Transactions<'_>,
    end_of_wal: Option<EndOfWal>,
) {
    let cluster = relations::Cluster::new(judge, concluded, control, transactions, end_of_wal);
    // It has only the changed pages of its catalogs, so its manifest must stand in for them.
    let is_incremental = judge.metadata.label.is_some_and(|label| label.builds_on.is_some());
    let catalogs = if is_incremental {
        BTreeMap::new()
    } else {
        concluded.inventory.catalogs(&judge.metadata)
    };
    let unplaced = "an archive does not tell which tablespace it holds";
    let doubt = (concluded.inventory.unnamed_tablespaces > 0).then(|| unplaced.into());
    let mut search = Search { cluster: &cluster, catalogs, doubt };
    search.check_cluster();
    search.check_minimal_creations();
    search.check_init_forks();
    let builder = judge.builder;
    match search.doubt {
        _ if is_incremental => {
            builder.leave_out(judge.metadata.manifest.is_none().then_some(NotCovered::LostFiles));
            return builder.leave_out([NotCovered::LostWrites]);
        }
        _ if judge.is_running() => {
            let detail = "a server is running, so the WAL and lost pages were left out, and lost \
                          files were looked for only in part";
            builder.warn(WarningKind::LeftOut, judge.path.into(), detail.into());
        }
        None => return builder.leave_out([NotCovered::UnvouchedPages]),
        Some(cause) => {
            let detail =
                format!("{cause}, so lost relations and pages were not looked for in full");
            // Only catalogs that are still to be replayed have an excuse.
            match cluster.is_at_rest {
                true => builder.error(Error::at(ErrorKind::Layout, judge.path, detail)),
                false => builder.warn(WarningKind::LeftOut, judge.path.into(), detail),
            }
        }
    }
    builder.leave_out([NotCovered::LostFiles, NotCovered::LostWrites]);
}

struct Search<'a> {
    cluster: &'a relations::Cluster<'a>,
    catalogs: BTreeMap<(Place, u32, u32), &'a CatalogRows>,
    /// The first reason why something could not be looked for.
    doubt: Option<String>,
}

impl<'a> Search<'a> {
    fn check_cluster(&mut self) {
        let cluster = self.cluster;
        let (replay, filter) = (cluster.transactions.replay, cluster.judge.filter);
        let mut global = cluster.database(Place::GLOBAL, None);
        let Some(shared) = self.check_directory(&global) else { return };
        global.check_relations(mapped(Place::GLOBAL, &shared), &[]);
        let rows =
            self.rows("pg_database", shared.filenode_of(PG_DATABASE).map(|it| (Place::GLOBAL, it)));
        let listed = Vec::from_iter(rows.iter().flat_map(|rows| &rows.databases));

        let mut homes = BTreeMap::new();
        if rows.is_empty() || rows.iter().any(|rows| rows.is_incomplete) {
            // The catalog may have been rewritten, so that its rows are only in the WAL.
            let found = cluster
                .concluded
                .inventory
                .places()
                .filter(|&it| it != Place::GLOBAL && self.looks_like_home(it));
            homes.extend(found.filter(|_| !cluster.judge.is_running()).map(|home| (home, None)));
        }
        for (row, database) in &listed {
            match cluster.unless_dead(*row) {
                Some(_) if database.is_half_dropped => _ = homes.remove(&database.home()),
                Some(row) => _ = homes.insert(database.home(), row),
                None => {}
            }
        }
        homes.retain(|&home, _| replay.keeps(home, false));
        for (source, copy) in replay.copies().filter(|(source, _)| cluster.has_seen(*source)) {
            let is_listed = listed.iter().any(|(_, it)| it.home() == source || it.home() == copy);
            let is_moved = source.database == copy.database;
            if is_listed || is_moved || self.looks_like_home(source) {
                homes.insert(source, None);
            } else if filter.is_all() && cluster.concluded.inventory.directory(source).is_empty() {
                let detail = format!(
                    "replay copies it to {}, but its files are gone",
                    cluster.path_in(copy, "")
                );
                self.lack(
                    &cluster.database(source, None),
                    "",
                    DiscrepancyKind::LostDatabase,
                    &detail,
                );
            }
        }

        let mut has_checked_shared = false;
        for (home, row) in homes.into_iter().filter(|(home, _)| filter.takes_place(*home)) {
            let mut database = cluster.database(home, row);
            if let Some(local) = self
                .check_directory(&database)
                .filter(|_| !cluster.judge.builder.meter.is_stopped())
            {
                self.check_database(&mut database, &local, &shared, !has_checked_shared);
                has_checked_shared = true;
            }
        }
    }

    /// Whether a directory is a database's own, and not its share of another tablespace.
    fn looks_like_home(&self, place: Place) -> bool {
        let has = |name| self.cluster.transactions.files.get(&self.cluster.path_in(place, name));
        has(MAP_FILE).or_else(|| has(VERSION_FILE)).is_some()
    }

    fn rows(&mut self, catalog: &str, file: Option<(Place, u32)>) -> Vec<&'a CatalogRows> {
        let segments =
            file.map(|(place, it)| self.catalogs.range((place, it, 0)..=(place, it, u32::MAX)));
        let rows = Vec::from_iter(segments.into_iter().flatten().map(|(_, &rows)| rows));
        if rows.is_empty() || rows.iter().any(|rows| rows.is_incomplete) {
            self.doubt.get_or_insert_with(|| format!("{catalog} cannot be read from its file"));
        }
        rows
    }

    /// Something that is not a relation is missing from a directory, or is corrupt.
    fn lack(
        &self,
        database: &relations::Database<'_>,
        name: &str,
        kind: DiscrepancyKind,
        detail: &str,
    ) {
        let relations::Cluster { judge, control, .. } = *self.cluster;
        let inner = self.cluster.path_in(database.home, name);
        let is_listed = judge.metadata.lists_file(inner.as_bytes());
        if kind == DiscrepancyKind::LostFile && is_listed {
            return;
        }
        let path = judge.path.join(inner);
        let observations = match kind {
            DiscrepancyKind::BadMap => vec![Observation::CorruptMap(database.home)],
            DiscrepancyKind::BadServerFile => Vec::new(),
            _ if control.is_in_recovery() => Vec::new(),
            // A primary writes pg_database in a checkpoint before it removes a database's files.
            _ => vec![
                Observation::Absent(path.clone()),
                Observation::LastCheckpoint(judge.path.into(), control.checkpoint()),
            ],
        };
        let subject = Subject::Directory(database.home, Discrepancy::new(kind, path, detail));
        database.suspect(Suspect::new(subject).observing(observations), &[]);
    }

    /// Checks the small files in a database's own directory, or in `global`. Gives the map.
    fn check_directory(&mut self, database: &relations::Database<'_>) -> Option<FilenodeMap> {
        let (cluster, place) = (self.cluster, database.home);
        if !cluster.has_seen(place) {
            return None;
        }
        let files = cluster.transactions.files;
        let [map_path, version_path] =
            [MAP_FILE, VERSION_FILE].map(|name| cluster.path_in(place, name));
        let is_lost = |path: &str| files.get(path).is_none() && files.would_have(path);
        let bytes = |path: &str| files.get(path)?.bytes();
        if place != Place::GLOBAL {
            if is_lost(&version_path) && is_lost(&map_path) {
                self.lack(
                    database,
                    "",
                    DiscrepancyKind::LostDatabase,
                    "the database exists, but its files are gone",
                );
                return None;
            } else if is_lost(&version_path) {
                let detail = "it is lost, and the server will not open the database without it";
                self.lack(database, VERSION_FILE, DiscrepancyKind::LostFile, detail);
            } else if bytes(&version_path)
                .is_some_and(|it| !startup::names_version(it, cluster.control))
            {
                let detail =
                    "it does not hold the version, so the server will not open the database";
                self.lack(database, VERSION_FILE, DiscrepancyKind::BadServerFile, detail);
            }
        }
        match bytes(&map_path).map(|it| FilenodeMap::parse(it, cluster.control.major_version())) {
            Some(Ok(map)) => return Some(map),
            Some(Err(cause)) => self.lack(database, MAP_FILE, DiscrepancyKind::BadMap, cause),
            None if is_lost(&map_path) => {
                let detail = "it is lost, and the catalogs cannot be found without it";
                self.lack(database, MAP_FILE, DiscrepancyKind::LostFile, detail);
            }
            None => _ = self.doubt.get_or_insert_with(|| format!("{map_path} cannot be read")),
        }
        None
    }

    fn check_database(
        &mut self,
        database: &mut relations::Database<'_>,
        local: &FilenodeMap,
        shared: &FilenodeMap,
        with_shared: bool,
    ) {
        let (cluster, home) = (self.cluster, database.home);
        let mut relations = mapped(home, local);
        let classes = self.rows("pg_class", local.filenode_of(PG_CLASS).map(|it| (home, it)));
        for &(row, class) in classes.iter().flat_map(|rows| &rows.classes) {
            let is_wanted = class.must_have_file()
                && class.persistence != b't'
                && (with_shared || !class.is_shared);
            let (true, (place, Some(filenode))) = (is_wanted, class.locate(home, local, shared))
            else {
                continue;
            };
            let relation =
                Relation { oid: class.oid, place, filenode, class: Some(class), row: None };
            match cluster.unless_dead(row) {
                Some(row) => relations.push(Relation { row, ..relation }),
                None if cluster.transactions.is_alive_if_prepared_commit(row) => {
                    database.require_files(&relation)
                }
                None => {}
            }
        }
        let pg_index =
            relations.iter().find(|it| it.oid == PG_INDEX).map(|it| (it.place, it.filenode));
        let indexes = self.rows("pg_index", pg_index);
        database.check_relations(relations, &indexes);
    }

    fn has_fork(&self, place: Place, filenode: u32, fork: Fork) -> bool {
        let files = self.cluster.concluded.inventory.directory(place);
        files.fork(RelationName::of(filenode, fork)).next().is_some()
    }

    /// With `wal_level = minimal`, a new table is flushed at its commit instead of being logged. The
    /// WAL then does not even tell whether that commit happened.
    fn check_minimal_creations(&self) {
        let relations::Cluster { judge, control, transactions, .. } = *self.cluster;
        let created = transactions.replay.creations(Fork::Main);
        for (place, filenode) in created.filter(|_| control.has_minimal_wal()) {
            let name = RelationName::of(filenode, Fork::Main);
            if judge.filter.takes(place, name) && !self.has_fork(place, filenode, Fork::Main) {
                let path = judge.path.join(self.cluster.path_in(place, &name.to_string()));
                let message = "it is missing, and with wal_level = minimal the WAL may create it \
                               without its contents";
                judge.builder.error(Error::at(ErrorKind::Layout, &path, message));
            }
        }
    }

    /// Before replay, the server removes each main fork that has an init fork. Afterwards it copies
    /// each init fork, and fails if the main fork is still there.
    fn check_init_forks(&self) {
        let relations::Cluster { judge, transactions, .. } = *self.cluster;
        let replay = transactions.replay;
        for (place, filenode) in replay.creations(Fork::Init).filter(|_| replay.is_complete) {
            let name = RelationName::of(filenode, Fork::Init);
            let is_listed = judge.metadata.lists_relation(place, name);
            if judge.filter.takes(place, name)
                && self.cluster.has_seen(place)
                && self.has_fork(place, filenode, Fork::Main)
                && !self.has_fork(place, filenode, Fork::Init)
                && !is_listed
            {
                let path = judge.path.join(self.cluster.path_in(place, &name.to_string()));
                let detail = format!(
                    "it is missing, so recovery will fail to reset this unlogged relation unless the file {filenode} is removed"
                );
                judge.builder.discrepancy(Discrepancy::new(
                    DiscrepancyKind::LostFile,
                    path,
                    detail,
                ));
            }
        }
    }
}

/// The catalogs in a map need no row, which may be on the very page that is lost.
fn mapped(place: Place, map: &FilenodeMap) -> Vec<Relation> {
    let relation = |&(oid, filenode)| Relation { oid, place, filenode, class: None, row: None };
    map.0.iter().map(relation).collect()
}
