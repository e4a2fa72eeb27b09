//! What replaying the WAL does to a target's files.
//!
//! Moving a database, or creating one by copying files, logs no data. Replay copies whatever the
//! source directory then holds. So a fault in a directory follows it into each of its copies, and
//! stops mattering only when none of them is left.

use std::collections::{BTreeMap, BTreeSet};

use super::recovery::{Recovery, RecoveryKind};
use super::wal_walk::WalWalk;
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
        let end = walk.end.filter(|_| recovery.kind == RecoveryKind::Backup);
        let end = end.map_or(u64::MAX, |end| end.max(newest_page));
        for &(lsn, event) in &follower.events {
            match event {
                // A standby removes a database's files without first moving its recovery point.
                Event::Relation(..) | Event::Commit(_) if lsn >= end => {}
                Event::Relation(relation, change) => {
                    replay.changes.entry(relation.filenode).or_default().push((
                        lsn,
                        relation.place(),
                        change,
                    ));
                }
                Event::Commit(xid) => _ = replay.committed.insert(xid),
                Event::CopyDirectory { from, to } => {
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

    fn is_invalidated(&self, place: Place) -> bool {
        place.database.is_some_and(|oid| self.has(Event::InvalidateDatabase(oid)))
    }

    /// Whether the target's own files are still in this directory when replay ends.
    pub(super) fn keeps(&self, place: Place) -> bool {
        !self.is_invalidated(place)
            && !self.replaced.keys().any(|&replaced| place.contains(replaced))
    }

    /// The directories of the target that replay copies, each with a place where the copy ends up.
    pub(super) fn copies(&self) -> impl Iterator<Item = (Place, Place)> {
        self.surviving_copies().map(|(place, lineage)| (lineage[0].0, place))
    }

    fn surviving_copies(&self) -> impl Iterator<Item = (Place, &Lineage)> {
        let replaced = self.replaced.iter().filter(|(place, _)| !self.is_invalidated(**place));
        replaced.filter_map(|(&place, lineage)| Some((place, lineage.as_ref()?)))
    }

    /// For each place where a file of the target ends up, what replay does to it on the way there.
    pub(super) fn fates(&self, place: Place, filenode: u32) -> Vec<Vec<Change>> {
        let in_place = self.keeps(place).then(|| vec![(place, 0)]);
        let copies = self.surviving_copies().map(|(_, lineage)| lineage);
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
