//! What replaying the WAL does to a target's files.
//!
//! Moving a database, or creating one by copying files, logs no data. Replay copies whatever the
//! source directory then holds. So a fault in a directory follows it into each of its copies, and
//! stops mattering only when none of them is left.

use std::collections::{BTreeMap, BTreeSet};

use super::recovery::{Recovery, RecoveryKind};
use super::wal_walk::WalWalk;
use crate::cluster::format::names::Fork;
use crate::cluster::format::paths::Place;
use crate::cluster::format::slru::Slru;
use crate::cluster::format::wal::event::{Change, Event};

/// The places that a directory's files pass through, each with the LSN from which they are there.
type Lineage = Vec<(Place, u64)>;

#[derive(Default)]
pub(crate) struct Replay {
    /// Whether all the WAL that is needed was read.
    pub is_whole: bool,
    /// Whether all its events are known too.
    pub(super) is_complete: bool,
    pub(super) has_lost_blocks: bool,
    /// By filenode, in the order of the WAL.
    changes: BTreeMap<u32, Vec<(u64, Place, Change)>>,
    /// The directories that replay replaces. `None` if nothing of the target's files is left there.
    replaced: BTreeMap<Place, Option<Lineage>>,
    /// The directories and databases that are dropped after the files have become consistent. A
    /// standby may have removed their files already, but recovery can also stop before that.
    dropped_later: Vec<Place>,
    committed: BTreeSet<u32>,
    /// The events that name one object and need no order.
    others: BTreeSet<Event>,
}

impl Replay {
    /// A backup's recovery may be told to stop at its end, so later records repair nothing.
    pub(crate) fn new(recovery: &Recovery, walk: &WalWalk<'_>, newest_page: u64) -> Self {
        let follower = &walk.follower;
        let mut replay = Self {
            is_whole: walk.is_whole(),
            is_complete: walk.is_whole() && !follower.has_lost_events,
            has_lost_blocks: follower.has_lost_blocks,
            ..Self::default()
        };
        let consistent = walk.end.filter(|_| recovery.kind != RecoveryKind::Crash);
        let consistent = consistent.map_or(u64::MAX, |end| end.max(newest_page));
        let end = if recovery.kind == RecoveryKind::Backup { consistent } else { u64::MAX };
        for &(lsn, event) in &follower.events {
            match event {
                Event::Relation(..) | Event::Commit(_) if lsn >= end => {}
                // A standby moves its point of consistency before it removes a relation's files.
                Event::Remap(_) | Event::Relation(_, Change::Drop) if lsn >= consistent => {}
                Event::DiscardDirectory(place) if lsn >= consistent => {
                    replay.dropped_later.push(place)
                }
                Event::InvalidateDatabase(oid) if lsn >= consistent => {
                    replay.dropped_later.push(Place { tablespace: None, database: Some(oid) });
                }
                Event::Relation(relation, change) => {
                    replay.changes.entry(relation.filenode).or_default().push((
                        lsn,
                        relation.place(),
                        change,
                    ));
                }
                Event::Commit(xid) => _ = replay.committed.insert(xid),
                Event::CopyDirectory { from, to } => {
                    let is_dropped = replay.dropped_later.iter().any(|it| it.contains(from));
                    replay.dropped_later.retain(|&place| place != to);
                    replay.dropped_later.extend(is_dropped.then_some(to));
                    let source =
                        replay.replaced.get(&from).cloned().unwrap_or(Some(vec![(from, 0)]));
                    let copy = source.map(|lineage| [lineage, vec![(to, lsn)]].concat());
                    replay.replaced.insert(to, copy);
                }
                Event::DiscardDirectory(place) => _ = replay.replaced.insert(place, None),
                _ => _ = replay.others.insert(event),
            }
        }
        replay
    }

    pub(super) fn has(&self, event: Event) -> bool {
        self.others.contains(&event)
    }

    pub(super) fn commits(&self, xid: u32) -> bool {
        self.committed.contains(&xid)
    }

    /// The numbers before which replay discards the entries of a log.
    pub(super) fn truncations(&self, log: Slru) -> impl Iterator<Item = u32> {
        self.others.iter().filter_map(move |event| match *event {
            Event::TruncateLog(truncated, oldest) if truncated == log => Some(oldest),
            _ => None,
        })
    }

    /// `is_absence` says whether the question is about files that are missing.
    fn is_dropped(&self, place: Place, is_absence: bool) -> bool {
        place.database.is_some_and(|oid| self.has(Event::InvalidateDatabase(oid)))
            || is_absence
                && self.dropped_later.iter().any(|it| it.contains(place) || place.contains(*it))
    }

    /// Whether the target's own files are still in this directory when replay ends.
    pub(super) fn keeps(&self, place: Place, is_absence: bool) -> bool {
        !self.is_dropped(place, is_absence)
            && !self.replaced.keys().any(|&replaced| place.contains(replaced))
    }

    /// The directories of the target that replay copies, each with a place where the copy ends up.
    pub(super) fn copies(&self) -> impl Iterator<Item = (Place, Place)> {
        self.surviving_copies(false).map(|(place, lineage)| (lineage[0].0, place))
    }

    fn surviving_copies(&self, is_absence: bool) -> impl Iterator<Item = (Place, &Lineage)> {
        let replaced =
            self.replaced.iter().filter(move |(place, _)| !self.is_dropped(**place, is_absence));
        replaced.filter_map(|(&place, lineage)| Some((place, lineage.as_ref()?)))
    }

    /// The files that replay creates and does not drop, in directories that it keeps.
    pub(super) fn creations(&self, fork: Fork) -> impl Iterator<Item = (Place, u32)> {
        self.changes.iter().flat_map(move |(&filenode, changes)| {
            let is_dropped =
                move |place| changes.iter().any(|it| (it.1, it.2) == (place, Change::Drop));
            let created =
                changes.iter().filter(move |it| it.2 == Change::Create(fork)).map(|it| it.1);
            created
                .filter(move |&it| !is_dropped(it) && self.keeps(it, true))
                .map(move |it| (it, filenode))
        })
    }

    /// For each place where a file of the target ends up, what replay does to it on the way there.
    pub(super) fn fates(&self, place: Place, filenode: u32, is_absence: bool) -> Vec<Vec<Change>> {
        let in_place = self.keeps(place, is_absence).then(|| vec![(place, 0)]);
        let copies = self.surviving_copies(is_absence).map(|(_, lineage)| lineage);
        let lineages = in_place.iter().chain(copies.filter(|lineage| place.contains(lineage[0].0)));
        let changes = self.changes.get(&filenode).map_or(&[][..], Vec::as_slice);
        let fate = |lineage: &Lineage| {
            let applies = |&&(lsn, changed, _): &&(u64, Place, Change)| {
                lineage
                    .iter()
                    .rfind(|(_, since)| *since <= lsn)
                    .is_some_and(|it| it.0.contains(changed))
            };
            changes.iter().filter(applies).map(|it| it.2).collect()
        };
        lineages.map(fate).collect()
    }
}
