//! Settles what was held: it is sound exactly if replay rewrites or drops it, and otherwise damage.
//!
//! Nearly always nothing is held. So the WAL is read for its meaning only now, a second time, and
//! only the records about the relations in question are kept.

use std::collections::{BTreeMap, BTreeSet};

use super::relations::Lack;
use super::wal::{Needed, Segments};
use crate::cluster::format::names::{Fork, RelationName};
use crate::cluster::format::wal::event::{Event, Interest, Relation};
use crate::cluster::judge::case::Case;
use crate::cluster::judge::conclusion::Concluded;
use crate::cluster::judge::held::Suspicion;
use crate::cluster::report::damage::{Damage, DamageKind};
use crate::cluster::report::discrepancy::DiscrepancyKind;
use crate::cluster::report::warning::WarningKind;

/// `needed` is `None` unless the WAL is whole.
pub(super) fn settle(
    case: &Case<'_>,
    concluded: &Concluded<'_>,
    needed: Option<&Needed<'_>>,
    segments: &mut dyn Segments,
    lacks: Vec<Lack>,
) {
    let Some(held) = case.take_held() else {
        return lacks.into_iter().for_each(|(_, lack)| case.builder.discrepancy(lack));
    };
    if held.is_empty() && lacks.is_empty() {
        return;
    }
    let events = needed.and_then(|needed| needed.events(case, segments, &interest_in(&held)));
    let Some(events) = events else {
        let detail = "the WAL could not tell what replay mends, so some findings stay unsettled";
        case.builder.warn(WarningKind::LeftOut, case.path.into(), detail.into());
        held.into_iter().for_each(|suspicion| case.leave_unsettled(suspicion));
        return lacks.into_iter().for_each(|(_, lack)| case.leave_unproved(lack.path, lack.detail));
    };

    let replay = Replay::new(events);
    for suspicion in held {
        let damage = &suspicion.damage;
        let fate = replay.fate_of(damage);
        // Recovery removes temporary relations, and resets the unlogged ones.
        let init = RelationName::of(damage.filenode, Fork::Init);
        let is_reset = damage.is_temporary()
            || damage.fork != Fork::Init
                && concluded.inventory.fork(damage.place(), init).next().is_some();
        let database = damage.database.unwrap_or(0);
        let is_absent = !damage.kind.is_page() || damage.kind == DamageKind::ZeroedPage;
        // A copy of a database has the same faults, so only what is absent can be made good by one.
        let is_replaced = replay.has(Event::ReplaceDatabase(database))
            && (is_absent || !replay.has(Event::CopyDatabase(database)));
        // A relation that grew from the very end of its copy may have left new pages unwritten.
        let has_grown =
            matches!(damage.kind, DamageKind::MissingSegment | DamageKind::ShortSegment)
                && fate.is_some_and(|it| {
                    it.rewritten.get(&(damage.fork, damage.relation_block)) == Some(&true)
                });
        let is_excused = is_reset
            || is_replaced
            || has_grown
            || fate.is_some_and(|it| it.is_dropped || is_absent && it.is_created);
        let fork = damage.fork;
        let is_mended = |block| fate.is_some_and(|it| it.mends(fork, block));
        let is_real = !is_excused && case.confirm(suspicion, is_mended);
        case.builder.lock().replayed += u64::from(!is_real);
    }
    for (database, lack) in lacks {
        let is_remapped =
            lack.kind == DiscrepancyKind::BadMap && replay.has(Event::Remap(database));
        match is_remapped || replay.has(Event::ReplaceDatabase(database)) {
            true => case.builder.lock().replayed += 1,
            false => case.builder.discrepancy(lack),
        }
    }
}

fn interest_in(held: &[Suspicion]) -> Interest {
    let mut relations = BTreeMap::new();
    for Suspicion { damage, blocks, .. } in held {
        let (first, end) =
            (blocks.first().map_or(0, |it| it.start), blocks.last().map_or(0, |it| it.end));
        let range =
            relations.entry((damage.database.unwrap_or(0), damage.filenode)).or_insert(first..=end);
        *range = first.min(*range.start())..=end.max(*range.end());
    }
    Interest::Only(relations)
}

/// What replay does to one relation.
#[derive(Default)]
struct Fate {
    is_created: bool,
    is_dropped: bool,
    truncated_to: Option<u32>,
    /// Whether each is begun as a new page.
    rewritten: BTreeMap<(Fork, u32), bool>,
}

impl Fate {
    fn mends(&self, fork: Fork, block: u32) -> bool {
        self.rewritten.contains_key(&(fork, block))
            || fork == Fork::Main && self.truncated_to.is_some_and(|blocks| blocks <= block)
    }
}

#[derive(Default)]
struct Replay {
    relations: BTreeMap<Relation, Fate>,
    of_databases: BTreeSet<Event>,
}

impl Replay {
    fn new(events: BTreeSet<Event>) -> Self {
        let mut replay = Self::default();
        for event in events {
            let relations = &mut replay.relations;
            match event {
                Event::Rewrite { relation, fork, block, is_new } => {
                    *relations
                        .entry(relation)
                        .or_default()
                        .rewritten
                        .entry((fork, block))
                        .or_default() |= is_new;
                }
                // The events are sorted, so the shortest comes first.
                Event::Truncate(it, blocks) => {
                    _ = relations.entry(it).or_default().truncated_to.get_or_insert(blocks)
                }
                Event::Create(it) => relations.entry(it).or_default().is_created = true,
                Event::Drop(it) => relations.entry(it).or_default().is_dropped = true,
                _ => _ = replay.of_databases.insert(event),
            }
        }
        replay
    }

    fn has(&self, event: Event) -> bool {
        self.of_databases.contains(&event)
    }

    fn fate_of(&self, damage: &Damage) -> Option<&Fate> {
        let (database, filenode) = (damage.database?, damage.filenode);
        let at = |default| Relation {
            database,
            filenode,
            tablespace: damage.tablespace.unwrap_or(default),
        };
        self.relations.range(at(0)..=at(u32::MAX)).next().map(|(_, fate)| fate)
    }
}
