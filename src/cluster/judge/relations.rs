//! Looks for losses that leave every checksum right: a missing file, a page of zeros, and a file
//! that was cut at the end of a page.
//!
//! The catalogs prove the first. A visibility map proves that a table's page was in use, and an
//! index that a block of its own or of its table existed.

use std::collections::BTreeSet;
use std::ops::Range;

use super::conclusion::Concluded;
use super::inventory::{DirectoryFiles, Item};
use super::segments;
use super::suspect::{Observation, RelationFault, Repair, Suspect};
use super::target::Judge;
use super::transactions::Transactions;
use super::wal::EndOfWal;
use crate::cluster::facts::Directory;
use crate::cluster::format::catalog::{
    CatalogRows, Class, MAP_FILE, PG_CLASS, PG_DATABASE, PG_INDEX,
};
use crate::cluster::format::control::ControlFile;
use crate::cluster::format::heap::Visibility;
use crate::cluster::format::index::IndexMethod;
use crate::cluster::format::names::{Fork, RelationName};
use crate::cluster::format::paths::{Level, Place, Position};
use crate::cluster::report::damage::{Damage, DamageKind};
use crate::cluster::report::target::ClusterState;
use crate::cluster::report::warning::WarningKind;

/// Of one file's suspect blocks, this many ranges are followed up.
const MAX_RANGES: usize = 4096;
/// The catalogs that lead to all others, each with an index that can show it to be cut. Their own
/// rows may be in the part that is lost.
const ROOT_CATALOGS: [(u32, u32); 3] = [(PG_CLASS, 2662), (PG_DATABASE, 2672), (PG_INDEX, 2679)];

/// What the checks of all databases share.
pub(super) struct Cluster<'a> {
    pub judge: &'a Judge<'a>,
    pub concluded: &'a Concluded<'a>,
    pub control: &'a ControlFile,
    pub transactions: Transactions<'a>,
    /// There if any page is newer than that.
    end_of_wal: Option<EndOfWal>,
    /// The name of the cluster's directory in a tablespace.
    version: String,
    /// Whether all pages have been written, as they have only where a primary was shut down.
    pub is_at_rest: bool,
}

/// A database, or the shared catalogs.
pub(super) struct Database<'a> {
    cluster: &'a Cluster<'a>,
    /// Its own directory, and the files there.
    pub home: Place,
    files: DirectoryFiles<'a, 'a>,
    /// Its row in `pg_database`, if that is not known to be alive.
    row: Option<Visibility>,
    /// The files that have been found to be too short.
    cut: BTreeSet<(Place, u32)>,
}

/// A relation with files.
#[derive(Clone, Copy)]
pub(super) struct Relation {
    pub oid: u32,
    pub place: Place,
    pub filenode: u32,
    /// A catalog in a map may have none.
    pub class: Option<Class>,
    /// Its row, if that is not known to be alive.
    pub row: Option<Visibility>,
}

impl Relation {
    fn is_of_kind(&self, kind: u8) -> bool {
        self.class.is_some_and(|class| class.kind == kind)
    }

    fn is_unlogged(&self) -> bool {
        self.class.is_some_and(|class| class.persistence == b'u')
    }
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

impl<'a> Cluster<'a> {
    pub fn new(
        judge: &'a Judge<'a>,
        concluded: &'a Concluded<'a>,
        control: &'a ControlFile,
        transactions: Transactions<'a>,
        end_of_wal: Option<EndOfWal>,
    ) -> Self {
        let is_at_rest = !judge.is_running() && !judge.metadata.awaits_replay();
        let version = control.tablespace_directory();
        Self { judge, concluded, control, transactions, end_of_wal, version, is_at_rest }
    }

    pub fn database(&'a self, home: Place, row: Option<Visibility>) -> Database<'a> {
        let files = self.concluded.inventory.directory(home);
        Database { cluster: self, home, files, row, cut: BTreeSet::new() }
    }

    /// `None` for a dead row. Otherwise the row, unless it is known to be alive.
    pub fn unless_dead(&self, row: Visibility) -> Option<Option<Visibility>> {
        match self.transactions.is_alive(row) {
            Some(is_alive) => is_alive.then_some(None),
            None => Some(Some(row)),
        }
    }

    /// Whether a file that was not seen there is lost, and has had no other finding.
    pub fn has_seen(&self, place: Place) -> bool {
        let concluded = self.concluded;
        !concluded.inventory.is_unseen(place)
            && (place.is_built_in() || concluded.inventory.unnamed_tablespaces == 0)
            && (concluded.has_tablespace_of(place)
                || !concluded.knows_of_tablespace(self.judge, place))
    }

    /// From the top of the data directory. An empty name stands for the directory itself.
    pub fn path_in(&self, place: Place, name: &str) -> String {
        format!("{}/{name}", place.path(&self.version)).trim_end_matches('/').into()
    }
}

impl<'a> Database<'a> {
    pub fn suspect(&self, mut suspect: Suspect, rows: &[Option<Visibility>]) {
        let judge = self.cluster.judge;
        suspect.rows.extend(rows.iter().chain([&self.row]).flatten());
        // Under a running server, only what can be tested again counts.
        if !judge.is_running() || suspect.rows.is_empty() && !suspect.observations.is_empty() {
            judge.suspect(suspect);
        }
    }

    pub fn check_relations(&mut self, mut relations: Vec<Relation>, index_rows: &[&CatalogRows]) {
        // Files that were copied at different times can show two versions of a row. The best stays.
        let key = |it: &Relation| (it.oid, it.place, it.filenode);
        relations.sort_unstable_by_key(|it| (key(it), it.row.is_some(), it.class.is_none()));
        relations.dedup_by_key(|it| key(it));
        // Those in `global` are checked through its map, and come here only for their indexes.
        let home = self.home;
        let own = relations.iter().filter(|it| it.place != Place::GLOBAL || home == Place::GLOBAL);
        own.clone().for_each(|relation| self.require_files(relation));
        if self.cluster.judge.is_running() {
            return;
        }
        own.filter(|it| !it.is_of_kind(b'i')).for_each(|relation| self.check_pages(relation));

        let mut indexes = Vec::from_iter(ROOT_CATALOGS.map(|(table, index)| (index, table, None)));
        for (row, index) in
            index_rows.iter().flat_map(|rows| &rows.indexes).filter(|it| it.1.is_valid)
        {
            let is_root = ROOT_CATALOGS.contains(&(index.table, index.oid));
            indexes.extend(
                self.cluster
                    .unless_dead(*row)
                    .filter(|_| !is_root)
                    .map(|row| (index.oid, index.table, row)),
            );
        }
        let with_oid = |oid| {
            let later = relations[relations.partition_point(|it| it.oid < oid)..].iter();
            later.take_while(move |it| it.oid == oid)
        };
        for (oid, table, row) in indexes {
            let is_checked_in_global = table == PG_DATABASE
                && home != Place::GLOBAL
                && ROOT_CATALOGS.contains(&(table, oid));
            for index in with_oid(oid).filter(|_| !is_checked_in_global) {
                let table_blocks = self.check_index(index, row);
                for table in with_oid(table).filter(|_| table_blocks > 0) {
                    let rows = [row, index.row, table.row];
                    self.require_blocks(table, Fork::Main, table_blocks, Some(index), &rows);
                }
            }
        }
        relations.iter().for_each(|relation| self.compare_with_statistics(relation));
    }

    fn segments(
        &self,
        relation: &Relation,
        fork: Fork,
    ) -> impl Iterator<Item = Item<'a>> + use<'a> {
        let inventory = &self.cluster.concluded.inventory;
        let files = if relation.place == self.home {
            self.files
        } else {
            inventory.directory(relation.place)
        };
        files.fork(RelationName::of(relation.filenode, fork))
    }

    /// The last segment that holds anything, and the blocks of the fork. `None` if that is not known.
    fn length(&self, relation: &Relation, fork: Fork) -> Option<(Item<'a>, u32)> {
        let (sizes, mut last) = (self.cluster.judge.metadata.sizes, None);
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
        match (relation.is_unlogged(), self.cluster.is_at_rest) {
            (true, true) => &[Fork::Init, Fork::Main],
            (true, false) => &[Fork::Init],
            (false, _) => &[Fork::Main],
        }
    }

    /// An unlogged index gets its files only when it is built, so it is left to `check_index`.
    pub fn require_files(&self, relation: &Relation) {
        if !(relation.is_unlogged() && relation.is_of_kind(b'i')) {
            self.forks(relation).iter().for_each(|&fork| self.require_file(relation, fork, None));
        }
    }

    fn require_file(&self, relation: &Relation, fork: Fork, index_row: Option<Visibility>) {
        if self.segments(relation, fork).next().is_some() {
            return;
        }
        let (Relation { place, filenode, .. }, cluster) = (*relation, self.cluster);
        let (judge, name) = (cluster.judge, RelationName::of(filenode, fork));
        let is_listed = judge.metadata.lists_relation(place, name);
        // A running standby removes a file before it writes the catalogs.
        let may_lag = judge.is_running() && cluster.control.is_in_recovery();
        if is_listed || may_lag || !judge.filter.takes(place, name) || !cluster.has_seen(place) {
            return;
        }
        let (path, position) =
            (judge.path.join(cluster.path_in(place, "")), Position::new(Level::Relations, place));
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
        let is_testable = fork == Fork::Main && self.home != Place::GLOBAL;
        let named = Observation::Named { home: self.home, place, filenode };
        let observations =
            is_testable.then(|| vec![Observation::Absent(damage.path.clone()), named]);
        let fault = RelationFault::new(name, Damage { blocks: 0, ..damage }, Repair::Create);
        let suspect = Suspect::of_relation(fault).observing(observations.unwrap_or_default());
        self.suspect(suspect, &[relation.row, index_row]);
    }

    /// For a table or a sequence.
    fn check_pages(&mut self, relation: &Relation) {
        if relation.is_of_kind(b'S') {
            for &fork in self.forks(relation) {
                self.require_blocks(relation, fork, 1, None, &[relation.row]);
            }
            self.report_zeros(relation, &[relation.row], "it is the first page", |block| {
                block == 0
            });
        } else if self.forks(relation).contains(&Fork::Main) {
            self.compare_with_visibility_map(relation);
        }
        self.compare_with_wal(relation, &[relation.row]);
    }

    /// For a valid index. Gives the blocks that its table must have.
    fn check_index(&mut self, index: &Relation, row: Option<Visibility>) -> u32 {
        let rows = &[row, index.row];
        for &fork in self.forks(index).iter().filter(|_| index.is_unlogged()) {
            self.require_file(index, fork, row);
        }
        let method = index.class.map_or(Some(IndexMethod::BTree), |it| IndexMethod::of(it.method));
        // A shared index has been compared with the WAL through its map.
        // A hash index writes new buckets without waiting for their WAL, which a crash can lose.
        let may_be_ahead = method == Some(IndexMethod::Hash)
            && self.cluster.judge.metadata.state != ClusterState::Backup;
        if index.class.is_some() && index.place != Place::GLOBAL && !may_be_ahead {
            self.compare_with_wal(index, rows);
        }
        let (Some(method), mut table_blocks) = (method, 0) else { return 0 };
        for &fork in self.forks(index) {
            let summaries = self.segments(index, fork).filter_map(|item| item.summary());
            let (mut blocks, mut has_links) =
                (if fork == Fork::Main { method.min_blocks() } else { 1 }, false);
            for summary in summaries.filter(|summary| summary.method == Some(method)) {
                blocks = blocks.max(summary.index_blocks);
                table_blocks = table_blocks.max(summary.table_blocks);
                has_links = method == IndexMethod::BTree;
            }
            self.require_blocks(index, fork, blocks, None, rows);
            // Of a B-tree's pages of zeros, only those that another page links to have been noted.
            if fork == Fork::Main {
                self.report_zeros(index, rows, "the index needs it", |block| {
                    has_links || block == 0
                });
            }
        }
        table_blocks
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
        let (sizes, name) = (self.cluster.judge.metadata.sizes, item.file.name);
        let block = block - name.segment.saturating_mul(sizes.segment_pages);
        RelationFault::new(
            name,
            segments::damage(item.directory, name, sizes, block, kind, detail),
            repair,
        )
    }

    /// `index` is the one that refers to the blocks, if they are a table's.
    fn require_blocks(
        &mut self,
        relation: &Relation,
        fork: Fork,
        needed: u32,
        index: Option<&Relation>,
        rows: &[Option<Visibility>],
    ) {
        let Some((last, blocks)) = self.length(relation, fork).filter(|it| it.1 < needed) else {
            return;
        };
        // Where replay is still to come, it may explain one piece of evidence and not another.
        if !self.cut.insert((relation.place, relation.filenode)) && self.cluster.is_at_rest {
            return;
        }
        let detail = match (index, blocks) {
            (Some(_), _) => format!(
                "the table ends after {blocks} blocks, but an index refers to block {}",
                needed - 1
            ),
            (None, 0) => "the file is empty, but such a relation always has a first page".into(),
            (None, _) => {
                format!("the index ends after {blocks} blocks, but it needs block {}", needed - 1)
            }
        };
        let method =
            relation.class.filter(|it| it.kind == b'i').and_then(|it| IndexMethod::of(it.method));
        let repair = Repair::Extend {
            blocks: blocks..needed,
            allows_holes: method == Some(IndexMethod::Hash) && blocks > 0,
        };
        let mut fault = self.fault_at(last, blocks, DamageKind::LostTail, detail, repair);
        (fault.damage.blocks, fault.index) =
            (needed - blocks, index.map(|it| (it.place, it.filenode)));
        self.suspect(Suspect::of_relation(fault), rows);
    }

    /// Suspects the pages of zeros in the main fork that were in use.
    fn report_zeros(
        &self,
        relation: &Relation,
        rows: &[Option<Visibility>],
        why: &str,
        was_in_use: impl Fn(u32) -> bool,
    ) {
        for item in self.segments(relation, Fork::Main).filter(|item| item.file.new_pages > 0) {
            let first = item
                .file
                .name
                .segment
                .saturating_mul(self.cluster.judge.metadata.sizes.segment_pages);
            let zeros = item.page_set().into_iter().flat_map(|zeros| zeros.blocks_from(0));
            let zeroed =
                ranges(zeros.map(|block| first.saturating_add(block)).filter(|&it| was_in_use(it)));
            if let Some(start) = zeroed.first().map(|range| range.start) {
                let detail = format!("the page is all zeros, but {why}");
                let fault = self.fault_at(
                    item,
                    start,
                    DamageKind::ZeroedPage,
                    detail,
                    Repair::Each(zeroed),
                );
                self.suspect(Suspect::of_relation(fault), rows);
            }
        }
    }

    fn compare_with_visibility_map(&mut self, relation: &Relation) {
        let Some(visible) =
            self.segments(relation, Fork::VisibilityMap).next().and_then(|it| it.page_set())
        else {
            return;
        };
        let Some((last, blocks)) = self.length(relation, Fork::Main) else { return };
        let why = "the visibility map shows that it was in use";
        self.report_zeros(relation, &[relation.row], why, |block| visible.contains(block));
        let mut lost = ranges(visible.blocks_from(blocks));
        let (Some(start), Some(end)) =
            (lost.first().map(|it| it.start), lost.last().map(|it| it.end))
        else {
            return;
        };
        // So that the finding reaches to the last block, however many ranges there are.
        lost.extend(visible.blocks_from(end).last().map(|it| it..it.saturating_add(1)));
        let detail = format!(
            "the relation ends after {blocks} blocks, but the visibility map shows that later ones were in use"
        );
        let fault = self.fault_at(last, start, DamageKind::LostTail, detail, Repair::Each(lost));
        self.suspect(Suspect::of_relation(fault), &[relation.row]);
        self.cut.insert((relation.place, relation.filenode));
    }

    /// A page is written only after its WAL. That does not hold for a relation that is still being
    /// built, so only those count that are certainly alive.
    fn compare_with_wal(&self, relation: &Relation, rows: &[Option<Visibility>]) {
        let is_certain =
            || rows.iter().chain([&self.row]).all(Option::is_none) && !relation.is_unlogged();
        let Some(end) = self.cluster.end_of_wal.filter(|_| is_certain()) else { return };
        for item in [Fork::Main, Fork::VisibilityMap]
            .into_iter()
            .flat_map(|fork| self.segments(relation, fork))
        {
            if let Some(summary) = item.summary().filter(|summary| summary.newest_lsn > end.lsn) {
                end.report_newer_page(self.cluster.judge, item, summary.newest_lsn);
            }
        }
    }

    /// `relpages` may be stale, or may have been restored from another cluster, so it proves nothing.
    fn compare_with_statistics(&self, relation: &Relation) {
        let Some(class) =
            relation.class.filter(|it| self.cluster.is_at_rest && it.pages > 0 && it.kind != b'S')
        else {
            return;
        };
        if let Some((last, blocks)) =
            self.length(relation, Fork::Main).filter(|it| it.1 < class.pages)
            && relation.row.is_none()
            && !self.cut.contains(&(relation.place, relation.filenode))
        {
            let (name, counted) = (last.file.name, class.pages);
            let names = self.cluster.judge.report.suffix(relation.place, name);
            let detail = format!(
                "it has {blocks} blocks, and pg_class has counted {counted}; that count may be stale{names}"
            );
            self.cluster.judge.builder.warn(
                WarningKind::Hint,
                last.directory.path_of(name),
                detail,
            );
        }
    }
}
