//! What leaves every checksum right: a file that is gone, a page of zeros, a tail that is cut off.
//! The catalogs prove the first, and a visibility map the other two.

use std::ops::Range;

use crate::cluster::catalog::files::Within;
use crate::cluster::catalog::tables::{Catalogs, Doubt, MapFault, Relation, place_of};
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::facts::Directory;
use crate::cluster::format::catalog::MAP_FILE;
use crate::cluster::format::names::{Fork, RelationName};
use crate::cluster::format::paths::{Level, Place, Position};
use crate::cluster::judge::case::Case;
use crate::cluster::judge::conclusion::Concluded;
use crate::cluster::judge::held::Suspicion;
use crate::cluster::judge::inventory::Item;
use crate::cluster::judge::segments;
use crate::cluster::report::damage::{Damage, DamageKind};
use crate::cluster::report::discrepancy::{Discrepancy, DiscrepancyKind};
use crate::cluster::report::target::ClusterState;
use crate::cluster::report::warning::WarningKind;

/// Of one file's suspect blocks, this many ranges are followed up.
const MAX_RANGES: usize = 4096;

/// Something that a database's directory lacks, unless replay writes it. 0 stands for `global`.
pub(super) type Lack = (u32, Discrepancy);

struct Search<'a> {
    case: &'a Case<'a>,
    concluded: &'a Concluded<'a>,
    catalogs: &'a Catalogs<'a>,
    /// Whether all pages have been written, as they have only where a primary was shut down.
    is_at_rest: bool,
}

/// True if nothing was in doubt.
pub(super) fn check(
    case: &Case<'_>,
    concluded: &Concluded<'_>,
    catalogs: &Catalogs<'_>,
    lacks: &mut Vec<Lack>,
) -> bool {
    let is_at_rest =
        case.metadata.state == ClusterState::Stopped && !catalogs.control.is_stopped_standby();
    let search = Search { case, concluded, catalogs, is_at_rest };
    let (databases, doubt) = catalogs.databases();
    let mut doubt = doubt.clone();
    search.check_directory(Place::GLOBAL, lacks, &mut doubt);
    let mut has_shared = false;
    for home in databases.iter().filter(|it| !it.is_half_dropped).map(place_of) {
        if case.builder.meter.is_stopped() || !search.check_directory(home, lacks, &mut doubt) {
            continue;
        }
        catalogs.relations(home, &mut doubt, |relation, _| {
            if !(relation.class.is_shared && has_shared) {
                search.check_relation(relation);
            }
        });
        has_shared = true;
    }
    if is_at_rest {
        search.check_xact();
    }
    if let Some(cause) = &doubt.0 {
        let detail = format!("{cause}, so lost relations and pages were not looked for in full");
        // Only catalogs in flux have an excuse.
        match is_at_rest {
            true => case.builder.error(Error::at(ErrorKind::Layout, case.path, detail)),
            false => case.builder.warn(WarningKind::LeftOut, case.path.into(), detail),
        }
    }
    doubt.0.is_none()
}

/// What is safe while the catalogs are in flux. A server may be writing a map, so it gets two looks.
pub(super) fn check_maps(case: &Case<'_>, catalogs: &Catalogs<'_>) {
    let homes = catalogs.databases().0.iter().filter(|it| !it.is_half_dropped).map(place_of);
    for place in [Place::GLOBAL].into_iter().chain(homes).filter(|&it| case.filter.takes_place(it))
    {
        if let Err(MapFault::Corrupt(_)) = catalogs.map(place)
            && let () = case.recheck_policy.iter().for_each(|it| it.meter.sleep(it.time()))
            && let Err(MapFault::Corrupt(cause)) = catalogs.map(place)
        {
            case.builder.discrepancy(in_directory(
                case,
                catalogs,
                place,
                MAP_FILE,
                DiscrepancyKind::BadMap,
                cause,
            ));
        }
    }
}

fn in_directory(
    case: &Case<'_>,
    catalogs: &Catalogs<'_>,
    place: Place,
    name: &str,
    kind: DiscrepancyKind,
    detail: &str,
) -> Discrepancy {
    let path = case
        .path
        .join(Within::Relations(place).path_of(name, catalogs.control).trim_end_matches('/'));
    Discrepancy { names: case.names_of_database(place), ..Discrepancy::new(kind, path, detail) }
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

impl Search<'_> {
    /// Whether a file that was not seen there is lost, and has had no other finding.
    fn has_seen(&self, place: Place) -> bool {
        self.case.filter.takes_place(place)
            && !self.concluded.inventory.is_unseen(place)
            && (self.concluded.has_tablespace_of(place)
                || !self.concluded.knows_of_tablespace(self.case, place))
    }

    /// A database's own directory, or `global`. True if its `pg_class` can be looked for.
    fn check_directory(&self, place: Place, lacks: &mut Vec<Lack>, doubt: &mut Doubt) -> bool {
        if !self.has_seen(place) {
            return false;
        }
        let mut lack = |name, kind, detail| {
            let path = Within::Relations(place).path_of(name, self.catalogs.control);
            let listed =
                self.case.metadata.manifest.and_then(|(_, it)| it.find_other(path.as_bytes()));
            if kind != DiscrepancyKind::LostFile || listed.is_none() {
                let found = in_directory(self.case, self.catalogs, place, name, kind, detail);
                lacks.push((place.database.unwrap_or(0), found));
            }
        };
        let has_version =
            place == Place::GLOBAL || self.catalogs.has_file(place, "PG_VERSION") != Some(false);
        let map = self.catalogs.map(place);
        match &map {
            Err(MapFault::Missing) if !has_version => {
                lack(
                    "",
                    DiscrepancyKind::LostDatabase,
                    "pg_database lists the database, but its files are gone",
                );
                return false;
            }
            Err(MapFault::Missing) => lack(
                MAP_FILE,
                DiscrepancyKind::LostFile,
                "it is lost, and the catalogs cannot be found without it",
            ),
            Err(MapFault::Corrupt(cause)) => lack(MAP_FILE, DiscrepancyKind::BadMap, cause),
            Err(MapFault::Unreadable(error)) => doubt.add(|| error.message().into()),
            // These need no row, which may be on the very page that is lost.
            Ok(map) => map.0.iter().for_each(|&(_, filenode)| {
                self.require(place, filenode, Fork::Main, MAP_FILE);
                self.check_pages(place, filenode, |it| self.case.suspect(it));
            }),
        }
        if !has_version {
            lack(
                "PG_VERSION",
                DiscrepancyKind::LostFile,
                "it is lost, and the server will not open the database without it",
            );
        }
        true
    }

    fn require(&self, place: Place, filenode: u32, fork: Fork, witness: &str) {
        let name = RelationName::of(filenode, fork);
        let is_there = || self.concluded.inventory.fork(place, name).next().is_some();
        let is_listed =
            || self.case.metadata.manifest.is_some_and(|(_, it)| !it.find(place, name).is_empty());
        if !self.case.filter.takes(place, name)
            || !self.has_seen(place)
            || is_there()
            || is_listed()
        {
            return;
        }
        let path = self.case.path.join(Within::Relations(place).path_of("", self.catalogs.control));
        let position = Position::new(Level::Relations, place);
        let directory = Directory { number: 0, path, in_volume: Vec::new(), position, ending: "" };
        let detail = format!("the file is missing, but {witness} names it");
        let damage = segments::damage(
            &directory,
            name,
            self.case.metadata.sizes,
            0,
            DamageKind::MissingFile,
            detail,
        );
        self.case.suspect(Suspicion::of(Damage { blocks: 0, ..damage }, Vec::new()));
    }

    fn check_relation(&self, Relation { class, place, filenode }: Relation) {
        let Some(filenode) = filenode.filter(|_| class.persistence != b't') else { return };
        if class.persistence == b'u' {
            // A concurrent build that has failed leaves no init fork, and on a standby no file at all.
            if class.kind == b'i' && class.pages == 0 {
                return;
            }
            self.require(place, filenode, Fork::Init, "pg_class");
            // A backup leaves the other forks out, and recovery makes them anew.
            if !self.is_at_rest {
                return;
            }
        }
        if class.filenode != 0 {
            self.require(place, filenode, Fork::Main, "pg_class");
        }
        // Those in a map have had their findings.
        let found = |it| {
            if class.filenode != 0 {
                self.case.suspect(it);
            }
        };
        let uncut = self.check_pages(place, filenode, found);
        if let Some((last, blocks)) = uncut
            && self.is_at_rest
            && class.pages > blocks
            && class.kind != b'S'
        {
            let names = self.case.names_of(place, last.file.name).suffix();
            let detail = format!(
                "it has {blocks} blocks, and pg_class has counted {}; that count may be stale{names}",
                class.pages
            );
            self.case.builder.warn(
                WarningKind::Hint,
                last.directory.path_of(last.file.name),
                detail,
            );
        }
    }

    /// Matches a relation with its visibility map. Gives its last segment and its blocks, unless its
    /// tail is lost.
    fn check_pages(
        &self,
        place: Place,
        filenode: u32,
        found: impl Fn(Suspicion),
    ) -> Option<(Item<'_>, u32)> {
        let fork = |fork| self.concluded.inventory.fork(place, RelationName::of(filenode, fork));
        let segments: Vec<_> = fork(Fork::Main).collect();
        let (last, blocks) = self.length_of(&segments)?;
        let map = fork(Fork::VisibilityMap)
            .next()
            .and_then(|it| it.volume.gathered.page_set_of(it.file.entry));
        let sizes = self.case.metadata.sizes;
        let suspect = |item: &Item<'_>, kind, detail: &str, blocks: Vec<Range<u32>>| {
            let first = item.file.name.segment.saturating_mul(sizes.segment_pages);
            let start = blocks.first().map(|it| it.start - first)?;
            let damage =
                segments::damage(item.directory, item.file.name, sizes, start, kind, detail.into());
            found(Suspicion::of(damage, blocks));
            Some(())
        };
        let mut is_cut = false;
        if let Some(visible) = map {
            for item in &segments {
                let first = item.file.name.segment.saturating_mul(sizes.segment_pages);
                let zeros = item
                    .volume
                    .gathered
                    .page_set_of(item.file.entry)
                    .into_iter()
                    .flat_map(|it| it.blocks_from(0));
                let zeroed = zeros
                    .map(|block| first.saturating_add(block))
                    .filter(|&it| visible.contains(it));
                let detail =
                    "the page is all zeros, but the visibility map shows that it was in use";
                suspect(item, DamageKind::ZeroedPage, detail, ranges(zeroed));
            }
            let mut lost = ranges(visible.blocks_from(blocks));
            // So that the finding reaches to the last block, however many ranges there are.
            lost.extend(
                visible
                    .blocks_from(lost.last().map_or(blocks, |it| it.end))
                    .last()
                    .map(|it| it..it.saturating_add(1)),
            );
            let detail = format!(
                "the relation ends after {blocks} blocks, but the visibility map shows that later ones were in use"
            );
            is_cut = suspect(last, DamageKind::LostTail, &detail, lost).is_some();
        }
        (!is_cut).then_some((*last, blocks))
    }

    /// The last segment that holds anything, and the blocks of the fork. `None` if that is not known.
    fn length_of<'i, 'a>(&self, segments: &'i [Item<'a>]) -> Option<(&'i Item<'a>, u32)> {
        if segments.iter().any(|it| it.file.name.incremental || it.file.len().is_none()) {
            return None;
        }
        let last = segments.iter().rfind(|it| it.file.len() != Some(0)).or(segments.first())?;
        let (sizes, len) = (self.case.metadata.sizes, last.file.len()?);
        Some((
            last,
            sizes.first_block(last.file.name.segment, len)?
                + len.div_ceil(sizes.page_bytes()) as u32,
        ))
    }

    /// A server at rest has written the status of every transaction so far.
    fn check_xact(&self) {
        let last = self.catalogs.control.next_xid().checked_sub(1).filter(|&xid| xid >= 3);
        last.into_iter().for_each(|xid| _ = self.catalogs.has_committed(xid));
        if let Some(xid) = self.catalogs.lost_status() {
            let path =
                Within::Xact.path_of(&self.catalogs.xact_file_of(xid), self.catalogs.control);
            let detail =
                format!("it is missing or too short: the status of transaction {xid} is lost");
            self.case.builder.discrepancy(Discrepancy::new(
                DiscrepancyKind::LostStatus,
                self.case.path.join(path),
                detail,
            ));
        }
    }
}
