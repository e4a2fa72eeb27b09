//! Sums up the findings by relation, in bounded memory.
//!
//! The report's lists will not do, since they are capped: a repair that is planned without knowing
//! of a gap between segments would discard the sound rows after the gap.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use pagesum::cluster::{Damage, DamageKind, Discrepancy, Fork, Names};

/// With more than this, a restore is the only sensible repair.
const MAX_RELATIONS: usize = 100;
const MAX_DISCREPANCIES_OF_A_KIND: usize = 100;
/// The library names no more files of one gap.
const MAX_GAPS: usize = 64;
const MAX_KEPT_RANGES: usize = 2048;
const MAX_SHOWN_RANGES: usize = 8;
/// The end of a range that includes all later blocks.
pub const OPEN_END: u64 = u64::MAX;

#[derive(Default)]
pub struct Evidence {
    /// By directory, filenode, and whether it is temporary.
    relations: BTreeMap<(PathBuf, u32, bool), Relation>,
    discrepancies: BTreeMap<&'static str, Vec<Discrepancy>>,
    has_overflowed: bool,
}

#[derive(Default)]
pub struct Relation {
    /// One of its files.
    pub path: PathBuf,
    pub database: Option<u32>,
    pub tablespace: Option<u32>,
    pub filenode: u32,
    pub names: Names,
    pub is_temporary: bool,
    /// The files that have damaged pages.
    pub files: BTreeSet<PathBuf>,
    /// The segments of the main fork that are missing or short, although later ones exist.
    pub gaps: BTreeSet<PathBuf>,
    /// The first segment of the main fork, if the whole fork is missing.
    pub missing: Option<PathBuf>,
    /// The damaged maps, by the path of their first segment.
    pub maps: BTreeSet<PathBuf>,
    pub has_bad_init_fork: bool,
    /// Whether the server would read one of its pages if it ignored the checksum.
    pub has_readable_page: bool,
    /// Whether the main fork has lost data in another way than by a page that fails.
    pub has_lost_blocks: bool,
    /// Whether the damage is of a kind for which no safe repair is known.
    pub is_beyond_repair: bool,
    ranges: Vec<Range<u64>>,
    is_approximate: bool,
    /// The files that end within a page, and that page's block.
    cuts: BTreeMap<PathBuf, u64>,
}

/// The blocks of a main fork that cannot be read.
pub struct Blocks {
    pub ranges: Vec<Range<u64>>,
    /// Whether the ranges include sound blocks too.
    pub is_approximate: bool,
}

impl Evidence {
    pub fn add_damage(&mut self, damage: &Damage) {
        let name = damage.path.file_name().unwrap_or_default();
        let is_temporary = name.as_encoded_bytes().starts_with(b"t");
        let directory = damage.path.parent().unwrap_or(Path::new(""));
        let key = (directory.to_owned(), damage.filenode, is_temporary);
        if self.relations.len() == MAX_RELATIONS && !self.relations.contains_key(&key) {
            self.has_overflowed = true;
            return;
        }
        let new = || Relation {
            path: damage.path.clone(),
            database: damage.database,
            tablespace: damage.tablespace,
            filenode: damage.filenode,
            names: damage.names.clone(),
            is_temporary,
            ..Relation::default()
        };
        self.relations.entry(key).or_insert_with(new).add(damage);
    }

    pub fn add_discrepancy(&mut self, discrepancy: &Discrepancy) {
        let list = self.discrepancies.entry(discrepancy.kind.name()).or_default();
        if list.len() < MAX_DISCREPANCIES_OF_A_KIND {
            list.push(discrepancy.clone());
        }
    }

    pub(super) fn relations(&self) -> impl Iterator<Item = &Relation> {
        self.relations.values()
    }

    /// Those of one kind follow each other.
    pub(super) fn discrepancies(&self) -> impl Iterator<Item = &Discrepancy> {
        self.discrepancies.values().flatten()
    }

    /// Whether every damaged relation is here.
    pub(super) fn is_complete(&self) -> bool {
        !self.has_overflowed
    }
}

impl Relation {
    fn add(&mut self, damage: &Damage) {
        let path = &damage.path;
        if damage.kind.is_page() && !self.files.contains(path) {
            self.files.insert(path.clone());
        }
        match damage.fork {
            Fork::Main => self.add_to_main_fork(damage),
            Fork::Init => self.has_bad_init_fork = true,
            _ => _ = self.maps.insert(path.with_extension("")),
        }
    }

    fn add_to_main_fork(&mut self, damage: &Damage) {
        let (path, start) = (&damage.path, u64::from(damage.relation_block));
        let mut end = start + u64::from(damage.blocks.max(1));
        self.has_readable_page |= damage.kind == DamageKind::ChecksumMismatch;
        self.has_lost_blocks |=
            !matches!(damage.kind, DamageKind::ChecksumMismatch | DamageKind::BadHeader);
        match damage.kind {
            DamageKind::ChecksumMismatch | DamageKind::BadHeader | DamageKind::ZeroedPage => {}
            DamageKind::PartialPage => _ = self.cuts.insert(path.clone(), start),
            DamageKind::MissingSegment | DamageKind::ShortSegment => {
                self.is_beyond_repair |= self.gaps.len() + 1 >= MAX_GAPS;
                self.gaps.extend((!self.is_beyond_repair).then(|| path.clone()));
            }
            DamageKind::MissingFile => (self.missing, end) = (Some(path.clone()), OPEN_END),
            DamageKind::LongSegment | DamageKind::BadIncremental => self.is_beyond_repair = true,
            _ => end = OPEN_END,
        }
        self.ranges.push(start..end);
        if self.ranges.len() == 2 * MAX_KEPT_RANGES {
            self.is_approximate |= merge(&mut self.ranges, MAX_KEPT_RANGES);
        }
    }

    /// `None` if the main fork is sound.
    pub fn blocks(&self) -> Option<Blocks> {
        // Nothing tells how long the last segment was before it was cut.
        let tails = self.cuts.iter().filter(|cut| !self.gaps.contains(cut.0));
        let mut ranges = self.ranges.clone();
        ranges.extend(tails.map(|(_, &block)| block..OPEN_END));
        let is_approximate = merge(&mut ranges, MAX_SHOWN_RANGES) || self.is_approximate;
        (!ranges.is_empty()).then_some(Blocks { ranges, is_approximate })
    }
}

/// Joins the ranges that touch. If more than `most` are left, it joins them all and returns true.
fn merge(ranges: &mut Vec<Range<u64>>, most: usize) -> bool {
    ranges.sort_unstable_by_key(|it| it.start);
    ranges.dedup_by(|later, earlier| {
        let touches = later.start <= earlier.end;
        earlier.end = if touches { earlier.end.max(later.end) } else { earlier.end };
        touches
    });
    let has_too_many = ranges.len() > most;
    if has_too_many {
        ranges[0].end = ranges[ranges.len() - 1].end;
        ranges.truncate(1);
    }
    has_too_many
}

impl Blocks {
    /// `block 3, blocks 5-6, block 10 and all after it`
    pub fn describe(&self) -> String {
        let describe = |&Range { start, end }: &Range<u64>| match end {
            OPEN_END if start == 0 => "all blocks".into(),
            OPEN_END => format!("block {start} and all after it"),
            _ if end == start + 1 => format!("block {start}"),
            _ => format!("blocks {start}-{}", end - 1),
        };
        let list = self.ranges.iter().map(describe).collect::<Vec<_>>().join(", ");
        if self.is_approximate { format!("some of {list}") } else { list }
    }
}
