//! Looks for losses that leave every checksum right: a missing database or file, a page of zeros,
//! and a file that was cut at the end of a page.
//!
//! The catalogs prove the first two. A visibility map proves that a table's page was in use, and an
//! index that a block of its own or of its table existed.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;

use super::conclusion::Concluded;
use super::inventory::{DirectoryFiles, Item};
use super::suspect::{Observation, RelationFault, Repair, Subject, Suspect};
use super::target::Judge;
use super::transactions::Transactions;
use super::{segments, startup};
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::facts::Directory;
use crate::cluster::format::catalog::{CatalogRows, Class, FilenodeMap, MAP_FILE};
use crate::cluster::format::catalog::{PG_CLASS, PG_DATABASE, PG_INDEX};
use crate::cluster::format::control::ControlFile;
use crate::cluster::format::heap::Visibility;
use crate::cluster::format::index::IndexMethod;
use crate::cluster::format::names::{Fork, RelationName};
use crate::cluster::format::paths::{Level, Place, Position};
use crate::cluster::report::coverage::NotCovered;
use crate::cluster::report::damage::{Damage, DamageKind};
use crate::cluster::report::discrepancy::{Discrepancy, DiscrepancyKind};
use crate::cluster::report::warning::WarningKind;

/// Of one file's suspect blocks, this many ranges are followed up.
const MAX_RANGES: usize = 4096;
/// The catalogs that lead to all others, each with an index that can show it to be cut. Their own
/// rows may be in the part that is lost.
const ROOT_CATALOGS: [(u32, u32); 3] = [(PG_CLASS, 2662), (PG_DATABASE, 2672), (PG_INDEX, 2679)];

struct Search<'a> {
    judge: &'a Judge<'a>,
    concluded: &'a Concluded<'a>,
    control: &'a ControlFile,
    transactions: Transactions<'a>,
    catalogs: BTreeMap<(Place, u32, u32), &'a CatalogRows>,
    /// The name of the cluster's directory in a tablespace.
    version: String,
    /// Whether all pages have been written, as they have only where a primary was shut down.
    is_at_rest: bool,
    /// The first reason why something could not be looked for.
    doubt: Option<String>,
    /// The directory that is being checked, and its files.
    home: (Place, DirectoryFiles<'a, 'a>),
    /// The row of `pg_database` that calls for that directory, if it is not known to be alive.
    database_row: Option<Visibility>,
    /// The files in it that are already suspected to be too short.
    cut: BTreeSet<(Place, u32)>,
}

/// A relation with files.
#[derive(Clone, Copy)]
struct Relation {
    oid: u32,
    place: Place,
    filenode: u32,
    /// A catalog in a map may have none.
    class: Option<Class>,
    /// Its row, if that is not known to be alive.
    row: Option<Visibility>,
}

pub(crate) fn check(
    judge: &Judge<'_>,
    concluded: &Concluded<'_>,
    control: &ControlFile,
    transactions: Transactions<'_>,
) {
    // It has only the changed pages of its catalogs. Its manifest stands in for them.
    if judge.metadata.label.is_some_and(|label| label.builds_on.is_some()) {
        judge.builder.leave_out(judge.metadata.manifest.is_none().then_some(NotCovered::LostFiles));
        return judge.builder.leave_out([NotCovered::LostWrites]);
    }
    let mut search = Search {
        judge,
        concluded,
        control,
        transactions,
        catalogs: concluded.inventory.catalogs(&judge.metadata),
        version: control.tablespace_directory(),
        is_at_rest: !judge.is_running() && !judge.metadata.awaits_replay(),
        doubt: None,
        home: (Place::GLOBAL, concluded.inventory.directory(Place::GLOBAL)),
        database_row: None,
        cut: BTreeSet::new(),
    };
    search.check_cluster();
    match search.doubt.filter(|_| !judge.is_running()) {
        None if !judge.is_running() => {
            return judge.builder.leave_out([NotCovered::UnvouchedPages]);
        }
        None => {
            let detail = "a server is running, so the WAL and lost pages were left out, and lost \
                          files were looked for only in part";
            judge.builder.warn(WarningKind::LeftOut, judge.path.into(), detail.into());
        }
        Some(cause) => {
            let detail =
                format!("{cause}, so lost relations and pages were not looked for in full");
            // Only catalogs that are still to be replayed have an excuse.
            match search.is_at_rest {
                true => judge.builder.error(Error::at(ErrorKind::Layout, judge.path, detail)),
                false => judge.builder.warn(WarningKind::LeftOut, judge.path.into(), detail),
            }
        }
    }
    judge.builder.leave_out([NotCovered::LostFiles, NotCovered::LostWrites]);
}

fn ranges(blocks: impl Iterator<Item = u32>) -> Vec<Range<u32>> {
    let mut ranges: Vec<Range<u32>> = Vec::new();
    for block in blocks.filter(|&block| block < u32::MAX) {
        let is_full = ranges.len() == MAX_RANGES;
        match ranges.last_mut() {
            Some(last) if last.end == block => last.end += 1,
            _ if is_full => break,
            _ => ranges.push(block..block + 1),
        }
    }
    ranges
}

/// The databases, and the files that are not relations.
impl<'a> Search<'a> {
    fn check_cluster(&mut self) {
        let Some(shared) = self.check_directory(Place::GLOBAL) else { return };
        self.check_relations(self.mapped(&shared), &[]);
        let replay = self.transactions.replay;
        let rows =
            self.rows("pg_database", shared.filenode_of(PG_DATABASE).map(|it| (Place::GLOBAL, it)));
        let mut homes = BTreeMap::new();
        for (row, database) in rows.iter().flat_map(|rows| &rows.databases) {
            if let Some(row) = self
                .unless_dead(*row)
                .filter(|_| !database.is_half_dropped && replay.keeps(database.home()))
            {
                homes.insert(database.home(), row);
            }
        }
        for (source, copy) in
            replay.copies().filter(|(source, _)| self.has_seen(*source)).collect::<Vec<_>>()
        {
            let has = |name| self.transactions.files.get(&self.path_in(source, name)).is_some();
            if has(MAP_FILE) || has("PG_VERSION") || self.is_listed_home(&rows, source, copy) {
                homes.insert(source, None);
            } else if self.concluded.inventory.directory(source).is_empty()
                && self.judge.filter.is_all()
            {
                let detail = format!(
                    "replay copies it to {}, but its files are gone",
                    copy.path(&self.version)
                );
                self.lack(source, "", DiscrepancyKind::LostDatabase, &detail);
            }
        }
        let mut has_checked_shared = false;
        for (home, row) in homes {
            if self.judge.builder.meter.is_stopped() || !self.judge.filter.takes_place(home) {
                continue;
            }
            self.database_row = row;
            if let Some(local) = self.check_directory(home) {
                self.check_database(&local, &shared, !has_checked_shared);
                has_checked_shared = true;
            }
        }
    }

    /// Whether a directory that replay copies is a database's own, and not its share of a tablespace.
    fn is_listed_home(&self, rows: &[&CatalogRows], source: Place, copy: Place) -> bool {
        let mut homes = rows.iter().flat_map(|rows| &rows.databases).map(|(_, it)| it.home());
        homes.any(|home| home == source || home == copy)
    }

    /// `None` for a dead row. Otherwise the row, unless it is known to be alive.
    fn unless_dead(&self, row: Visibility) -> Option<Option<Visibility>> {
        match self.transactions.is_alive(row) {
            Some(is_alive) => is_alive.then_some(None),
            None => Some(Some(row)),
        }
    }

    fn rows(&mut self, catalog: &str, file: Option<(Place, u32)>) -> Vec<&'a CatalogRows> {
        let segments =
            file.map(|(place, it)| self.catalogs.range((place, it, 0)..=(place, it, u32::MAX)));
        let rows = Vec::from_iter(segments.into_iter().flatten().map(|(_, &rows)| rows));
        if rows.is_empty() || rows.iter().any(|rows| rows.is_incomplete) {
            self.doubt.get_or_insert_with(|| format!("{catalog} is damaged or cannot be read"));
        }
        rows
    }

    /// Whether a file that was not seen there is lost, and has had no other finding.
    fn has_seen(&self, place: Place) -> bool {
        !self.concluded.inventory.is_unseen(place)
            && (self.concluded.has_tablespace_of(place)
                || !self.concluded.knows_of_tablespace(self.judge, place))
    }

    /// From the top of the data directory. An empty name stands for the directory itself.
    fn path_in(&self, place: Place, name: &str) -> String {
        format!("{}/{name}", place.path(&self.version)).trim_end_matches('/').into()
    }

    fn shown(&self, place: Place, name: &str) -> PathBuf {
        self.judge.path.join(self.path_in(place, name))
    }

    fn suspect(&self, mut suspect: Suspect, rows: &[Option<Visibility>]) {
        suspect.rows.extend(rows.iter().chain([&self.database_row]).flatten());
        // Under a running server, only what can be tested again counts.
        if !self.judge.is_running() || suspect.rows.is_empty() && !suspect.observations.is_empty() {
            self.judge.suspect(suspect);
        }
    }

    fn lack(&self, place: Place, name: &str, kind: DiscrepancyKind, detail: &str) {
        let manifest = self.judge.metadata.manifest;
        let is_listed = manifest
            .and_then(|(_, it)| it.find_other(self.path_in(place, name).as_bytes()))
            .is_some();
        if kind != DiscrepancyKind::LostFile || !is_listed {
            let found = Discrepancy::new(kind, self.shown(place, name), detail);
            let observation =
                (kind == DiscrepancyKind::BadMap).then_some(Observation::CorruptMap(place));
            let suspect = Suspect::new(Subject::Directory(place, found));
            self.suspect(suspect.observing(Vec::from_iter(observation)), &[]);
        }
    }

    /// Enters a database's own directory, or `global`. Gives its map, if that can be used.
    fn check_directory(&mut self, place: Place) -> Option<FilenodeMap> {
        if !self.has_seen(place) {
            return None;
        }
        (self.home, self.cut) =
            ((place, self.concluded.inventory.directory(place)), BTreeSet::new());
        let files = self.transactions.files;
        let [map, version] =
            [MAP_FILE, "PG_VERSION"].map(|name| files.get(&self.path_in(place, name)));
        let mut unusable = |cause: &str| {
            self.doubt
                .get_or_insert_with(|| format!("{}/{MAP_FILE} {cause}", place.path(&self.version)));
        };
        let parse = |bytes| FilenodeMap::parse(bytes, self.control.major_version());
        let map = map.map(|file| file.bytes().map(parse));
        match &map {
            Some(None) => unusable("cannot be read"),
            None if !files.is_complete => unusable("was not found"),
            _ => {}
        }
        let is_database = place != Place::GLOBAL && files.is_complete;
        match (&map, version.map(|file| file.bytes())) {
            (None, None) if is_database => {
                let detail = "the database exists, but its files are gone";
                self.lack(place, "", DiscrepancyKind::LostDatabase, detail);
                return None;
            }
            (_, None) if is_database => {
                let detail = "it is lost, and the server will not open the database without it";
                self.lack(place, "PG_VERSION", DiscrepancyKind::LostFile, detail);
            }
            (_, Some(Some(bytes)))
                if is_database && !startup::names_version(bytes, self.control) =>
            {
                let detail =
                    "it does not hold the version, so the server will not open the database";
                self.lack(place, "PG_VERSION", DiscrepancyKind::BadServerFile, detail);
            }
            _ => {}
        }
        match map {
            None if files.is_complete => {
                let detail = "it is lost, and the catalogs cannot be found without it";
                self.lack(place, MAP_FILE, DiscrepancyKind::LostFile, detail);
            }
            Some(Some(Err(cause))) => self.lack(place, MAP_FILE, DiscrepancyKind::BadMap, cause),
            Some(Some(Ok(map))) => return Some(map),
            _ => {}
        }
        None
    }

    /// The catalogs in a map need no row, which may be on the very page that is lost.
    fn mapped(&self, map: &FilenodeMap) -> Vec<Relation> {
        let place = self.home.0;
        let relation = |&(oid, filenode)| Relation { oid, place, filenode, class: None, row: None };
        map.0.iter().map(relation).collect()
    }

    fn check_database(&mut self, local: &FilenodeMap, shared: &FilenodeMap, with_shared: bool) {
        let home = self.home.0;
        let mut relations = self.mapped(local);
        let classes = self.rows("pg_class", local.filenode_of(PG_CLASS).map(|it| (home, it)));
        for &(row, class) in classes.iter().flat_map(|rows| &rows.classes) {
            let is_wanted = class.must_have_file()
                && class.persistence != b't'
                && (with_shared || !class.is_shared);
            if let (true, Some(row), (place, Some(filenode))) =
                (is_wanted, self.unless_dead(row), class.locate(home, local, shared))
            {
                relations.push(Relation {
                    oid: class.oid,
                    place,
                    filenode,
                    class: Some(class),
                    row,
                });
            }
        }
        let pg_index =
            relations.iter().find(|it| it.oid == PG_INDEX).map(|it| (it.place, it.filenode));
        let indexes = self.rows("pg_index", pg_index);
        self.check_relations(relations, &indexes);
    }
}

/// The files of relations.
impl<'a> Search<'a> {
    fn check_relations(&mut self, mut relations: Vec<Relation>, index_rows: &[&CatalogRows]) {
        // Files that were copied at different times can show two versions of a row. The best stays.
        let key = |it: &Relation| (it.oid, it.place, it.filenode);
        relations.sort_unstable_by_key(|it| (key(it), it.row.is_some(), it.class.is_none()));
        relations.dedup_by_key(|it| key(it));
        // Those in `global` are checked through its map, and come here only for their indexes.
        let home = self.home.0;
        for relation in
            relations.iter().filter(|it| it.place != Place::GLOBAL || home == Place::GLOBAL)
        {
            self.check_relation(relation);
        }
        if self.judge.is_running() {
            return;
        }
        let mut indexes = Vec::from_iter(ROOT_CATALOGS.map(|(table, index)| (index, table, None)));
        for (row, index) in
            index_rows.iter().flat_map(|rows| &rows.indexes).filter(|it| it.1.is_valid)
        {
            indexes.extend(self.unless_dead(*row).map(|row| (index.oid, index.table, row)));
        }
        let with_oid = |oid| {
            relations[relations.partition_point(|it| it.oid < oid)..]
                .iter()
                .take_while(move |it| it.oid == oid)
        };
        for (oid, table, row) in indexes {
            for index in with_oid(oid) {
                let table_blocks = self.check_index(index, row);
                for table in with_oid(table).filter(|_| table_blocks > 0) {
                    let witness = Some((index.place, index.filenode));
                    let rows = [row, index.row, table.row];
                    self.require_blocks(table, Fork::Main, table_blocks, witness, &rows);
                }
            }
        }
        relations.iter().for_each(|relation| self.compare_with_statistics(relation));
    }

    fn segments(
        &self,
        relation: &Relation,
        fork: Fork,
    ) -> impl Iterator<Item = Item<'a>> + Clone + use<'a> {
        let (home, files) = self.home;
        let files = if relation.place == home {
            files
        } else {
            self.concluded.inventory.directory(relation.place)
        };
        files.fork(RelationName::of(relation.filenode, fork))
    }

    /// The last segment that holds anything, and the blocks of the fork. `None` if that is not known.
    fn length(&self, relation: &Relation, fork: Fork) -> Option<(Item<'a>, u32)> {
        let (sizes, mut last) = (self.judge.metadata.sizes, None);
        for item in self.segments(relation, fork) {
            let len = item.file.len().filter(|_| !item.file.name.incremental)?;
            if len > 0 || last.is_none() {
                let first = sizes.first_block(item.file.name.segment, len)?;
                last = Some((item, first + len.div_ceil(sizes.page_bytes()) as u32));
            }
        }
        last
    }

    /// An unlogged relation's main fork is left out of a backup, and is made anew by recovery.
    fn forks(&self, relation: &Relation) -> &'static [Fork] {
        match relation.class {
            Some(class) if class.persistence == b'u' && self.is_at_rest => {
                &[Fork::Init, Fork::Main]
            }
            Some(class) if class.persistence == b'u' => &[Fork::Init],
            _ => &[Fork::Main],
        }
    }

    fn check_relation(&mut self, relation: &Relation) {
        let kind = relation.class.map(|class| class.kind);
        // A concurrent build that has failed leaves no init fork, and on a standby no file at all.
        if relation
            .class
            .is_some_and(|it| it.persistence == b'u' && it.kind == b'i' && it.pages == 0)
        {
            return;
        }
        for &fork in self.forks(relation) {
            if self.segments(relation, fork).next().is_none() {
                self.report_missing(relation, fork);
            } else if self.judge.is_running() {
                continue;
            } else if kind == Some(b'S') {
                self.require_blocks(relation, fork, 1, None, &[relation.row]);
            } else if fork == Fork::Main && kind != Some(b'i') {
                self.compare_with_visibility_map(relation);
            }
        }
    }

    fn report_missing(&self, relation: &Relation, fork: Fork) {
        let (Relation { place, filenode, .. }, judge) = (*relation, self.judge);
        let name = RelationName::of(filenode, fork);
        let is_listed =
            judge.metadata.manifest.is_some_and(|(_, it)| !it.find(place, name).is_empty());
        // A running standby removes a file before it writes the catalogs.
        let may_lag = judge.is_running() && self.control.is_in_recovery();
        if is_listed || may_lag || !judge.filter.takes(place, name) || !self.has_seen(place) {
            return;
        }
        let (path, position) = (self.shown(place, ""), Position::new(Level::Relations, place));
        let directory = Directory { number: 0, path, in_volume: Vec::new(), position, ending: "" };
        let witness =
            if relation.class.is_some_and(|it| it.filenode != 0) { "pg_class" } else { MAP_FILE };
        let detail = format!("the file is missing, but {witness} names it");
        let damage = segments::damage(
            &directory,
            name,
            judge.metadata.sizes,
            0,
            DamageKind::MissingFile,
            detail,
        );
        // A running primary removes a main fork only after a checkpoint has written the catalogs.
        let is_testable = fork == Fork::Main && self.home.0 != Place::GLOBAL;
        let named = Observation::Named { home: self.home.0, place, filenode };
        let observations =
            is_testable.then(|| vec![Observation::Absent(damage.path.clone()), named]);
        let fault = RelationFault::new(name, Damage { blocks: 0, ..damage }, Repair::Create);
        self.suspect(
            Suspect::of_relation(fault).observing(observations.unwrap_or_default()),
            &[relation.row],
        );
    }

    /// A finding that begins at a block of the fork, which lies in this file or after its end.
    fn fault_at(
        &self,
        item: Item<'_>,
        block: u32,
        kind: DamageKind,
        detail: String,
        repair: Repair,
    ) -> RelationFault {
        let (sizes, name) = (self.judge.metadata.sizes, item.file.name);
        let block = block - name.segment.saturating_mul(sizes.segment_pages);
        RelationFault::new(
            name,
            segments::damage(item.directory, name, sizes, block, kind, detail),
            repair,
        )
    }

    /// Gives the blocks that its table must have.
    fn check_index(&mut self, index: &Relation, row: Option<Visibility>) -> u32 {
        let Some(method) =
            index.class.map_or(Some(IndexMethod::BTree), |it| IndexMethod::of(it.method))
        else {
            return 0;
        };
        let mut table_blocks = 0;
        for &fork in self.forks(index) {
            let summaries = self.segments(index, fork).filter_map(|item| item.summary());
            let mut blocks = 1;
            for summary in summaries.filter(|summary| summary.method == Some(method)) {
                blocks = blocks.max(summary.index_blocks);
                table_blocks = table_blocks.max(summary.table_blocks);
            }
            self.require_blocks(index, fork, blocks, None, &[row, index.row]);
        }
        table_blocks
    }

    /// `index` is the one that refers to the blocks, if they are a table's.
    fn require_blocks(
        &mut self,
        relation: &Relation,
        fork: Fork,
        needed: u32,
        index: Option<(Place, u32)>,
        rows: &[Option<Visibility>],
    ) {
        let Some((last, blocks)) = self.length(relation, fork).filter(|it| it.1 < needed) else {
            return;
        };
        if !self.cut.insert((relation.place, relation.filenode)) {
            return;
        }
        let detail = match (index, blocks) {
            (Some(_), _) => format!(
                "the table ends after {blocks} blocks, but an index refers to block {}",
                needed - 1
            ),
            (None, 0) => "the file is empty, but such a relation always has a first page".into(),
            (None, _) => format!(
                "the index ends after {blocks} blocks, but it refers to block {}",
                needed - 1
            ),
        };
        let mut fault =
            self.fault_at(last, blocks, DamageKind::LostTail, detail, Repair::Reach(needed - 1));
        (fault.damage.blocks, fault.index) = (needed - blocks, index);
        self.suspect(Suspect::of_relation(fault), rows);
    }

    fn compare_with_visibility_map(&mut self, relation: &Relation) {
        let page_set = |item: Item<'a>| item.volume.contents.page_set_of(item.file.entry);
        let Some(visible) = self.segments(relation, Fork::VisibilityMap).next().and_then(page_set)
        else {
            return;
        };
        let Some((last, blocks)) = self.length(relation, Fork::Main) else { return };
        let suspect = |item, kind, detail: String, ranges: Vec<Range<u32>>| {
            let fault =
                self.fault_at(item, ranges.first()?.start, kind, detail, Repair::Each(ranges));
            self.suspect(Suspect::of_relation(fault), &[relation.row]);
            Some(())
        };
        for (item, zeros) in
            self.segments(relation, Fork::Main).filter_map(|it| Some((it, page_set(it)?)))
        {
            let first =
                item.file.name.segment.saturating_mul(self.judge.metadata.sizes.segment_pages);
            let zeroed = zeros.blocks_from(0).map(|block| first.saturating_add(block));
            let detail = "the page is all zeros, but the visibility map shows that it was in use";
            suspect(
                item,
                DamageKind::ZeroedPage,
                detail.into(),
                ranges(zeroed.filter(|&it| visible.contains(it))),
            );
        }
        let mut lost = ranges(visible.blocks_from(blocks));
        let Some(end) = lost.last().map(|range| range.end) else { return };
        // So that the finding reaches to the last block, however many ranges there are.
        lost.extend(visible.blocks_from(end).last().map(|it| it..it.saturating_add(1)));
        let detail = format!(
            "the relation ends after {blocks} blocks, but the visibility map shows that later ones were in use"
        );
        suspect(last, DamageKind::LostTail, detail, lost);
        self.cut.insert((relation.place, relation.filenode));
    }

    /// `relpages` may be stale, or may have been restored from another cluster, so it proves nothing.
    fn compare_with_statistics(&self, relation: &Relation) {
        let Some(class) =
            relation.class.filter(|it| self.is_at_rest && it.pages > 0 && it.kind != b'S')
        else {
            return;
        };
        if let Some((last, blocks)) =
            self.length(relation, Fork::Main).filter(|it| it.1 < class.pages)
            && relation.row.is_none()
            && !self.cut.contains(&(relation.place, relation.filenode))
        {
            let (name, counted) = (last.file.name, class.pages);
            let names = self.judge.report.suffix(relation.place, name);
            let detail = format!(
                "it has {blocks} blocks, and pg_class has counted {counted}; that count may be stale{names}"
            );
            self.judge.builder.warn(WarningKind::Hint, last.directory.path_of(name), detail);
        }
    }
}
