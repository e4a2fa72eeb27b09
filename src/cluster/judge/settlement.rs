//! Decides about the suspects of a cluster on which no server is running.
//!
//! Usually there are none. So the records about single blocks are read only now, in a second pass,
//! and only for the relations in question.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::conclusion::Concluded;
use super::replay::Replay;
use super::suspect::{RelationFault, Repair, Subject};
use super::target::Judge;
use super::transactions::Transactions;
use crate::cluster::format::catalog::MAP_FILE;
use crate::cluster::format::names::Fork;
use crate::cluster::format::wal::event::{Change, Event, Interest};
use crate::cluster::report::damage::DamageKind;
use crate::cluster::report::discrepancy::DiscrepancyKind;
use crate::cluster::report::target::ClusterState;
use crate::cluster::report::warning::WarningKind;
use crate::cluster::sys::lock;

/// A table is extended by up to 512 empty pages at a time, of which only those in use are logged.
const MAX_UNLOGGED_PAGES: usize = 1024;

/// What must still be read to decide about the suspects.
#[derive(Default)]
pub(crate) struct Questions {
    pub blocks: Option<Interest>,
    /// Files of `pg_xact`, by their path in their volume.
    pub xact_files: BTreeSet<Vec<u8>>,
}

pub(crate) fn questions(
    judge: &Judge<'_>,
    concluded: &Concluded<'_>,
    transactions: Transactions<'_>,
) -> Questions {
    let (mut questions, mut wanted) = (Questions::default(), BTreeMap::new());
    let mut is_open = false;
    let mut want = |filenode, first: u32, last: u32| {
        let blocks = wanted.entry(filenode).or_insert(first..=last);
        *blocks = first.min(*blocks.start())..=last.max(*blocks.end());
    };
    for suspect in lock(&judge.suspects).iter() {
        let unread = suspect.rows.iter().flat_map(|&row| transactions.unread_files(row));
        questions.xact_files.extend(unread.map(|file| file.facts.path.to_vec()));
        let Subject::Relation(fault) = &suspect.subject else { continue };
        match &fault.repair {
            Repair::Create => want(fault.name.filenode, 0, 0),
            Repair::Extend { blocks, .. } => want(fault.name.filenode, blocks.start, u32::MAX),
            Repair::Each(blocks) => {
                blocks.iter().for_each(|it| want(fault.name.filenode, it.start, it.end));
            }
        }
        fault.index.into_iter().for_each(|(_, filenode)| want(filenode, 0, 0));
        let is_about_blocks = !matches!(fault.repair, Repair::Create);
        is_open |= (is_about_blocks || !transactions.replay.is_complete)
            && !is_harmless(concluded, transactions.replay, fault);
    }
    questions.blocks = (is_open && judge.asks_wal()).then_some(Interest::Only(wanted));
    questions
}

/// Reports each suspect that is real, and counts those that replay repairs.
pub(crate) fn settle(judge: &Judge<'_>, concluded: &Concluded<'_>, transactions: Transactions<'_>) {
    let (replay, mut has_unsettled) = (transactions.replay, false);
    // Several witnesses may show the same file to be cut.
    let mut cut = BTreeSet::new();
    for mut suspect in judge.take_suspects() {
        if suspect.rows.iter().any(|&row| transactions.is_alive(row) == Some(false)) {
            continue;
        }
        suspect.rows.retain(|&row| transactions.is_alive(row).is_none());
        if !judge.asks_wal() {
            match suspect.rows.is_empty() {
                true => judge.confirm(suspect),
                false => judge.leave_unsettled(suspect),
            }
            continue;
        }
        let mut left = Vec::new();
        let is_real = match &suspect.subject {
            Subject::Relation(fault) if is_harmless(concluded, replay, fault) => false,
            Subject::Relation(fault) => {
                let fates =
                    replay.fates(fault.damage.place(), fault.name.filenode, fault.is_absence());
                let fates = Vec::from_iter(fates.iter().map(|changes| Fate::of(fault, changes)));
                let open = Vec::from_iter(fates.iter().filter(|fate| !fate.excuses(fault)));
                let is_repaired = |block| open.iter().all(|fate| fate.repairs(block));
                if !open.is_empty() {
                    fault.unrepaired(is_repaired, |damage| left.push(damage));
                }
                !left.is_empty()
            }
            Subject::Directory(place, found) => {
                let is_rewritten = found.path.ends_with(MAP_FILE)
                    && place.database.is_some_and(|oid| replay.has(Event::Remap(oid)));
                let is_absence =
                    matches!(found.kind, DiscrepancyKind::LostFile | DiscrepancyKind::LostDatabase);
                !is_rewritten && !replay.fates(*place, 0, is_absence).is_empty()
            }
            Subject::Tablespace(oid, _) => !replay.has(Event::Tablespace(*oid)),
        };
        let is_certain = replay.is_complete
            && suspect.rows.is_empty()
            && (left.is_empty() || !replay.has_lost_blocks);
        match (is_real, is_certain) {
            (false, _) => judge.builder.lock().replayed += 1,
            (true, true) if left.is_empty() => judge.confirm(suspect),
            (true, true) => {
                left.retain(|it| it.kind != DamageKind::LostTail || cut.insert(it.path.clone()));
                left.into_iter().for_each(|damage| judge.report.damage(damage));
            }
            (true, false) => {
                // The WAL that is still to come may repair it, even if its first half is an old one.
                if let Subject::Relation(fault) = &mut suspect.subject {
                    fault.seems_torn |= fault.damage.kind == DamageKind::ChecksumMismatch
                        && judge.metadata.state != ClusterState::Backup;
                }
                has_unsettled = true;
                judge.leave_unsettled(suspect);
            }
        }
    }
    if has_unsettled {
        let detail = "the WAL could not tell what replay repairs, so some findings stay unsettled";
        judge.builder.warn(WarningKind::LeftOut, judge.path.into(), detail.into());
    }
}

/// Whether it is explained without a look at single blocks.
fn is_harmless(concluded: &Concluded<'_>, replay: &Replay, fault: &RelationFault) -> bool {
    let place = fault.damage.place();
    let is_gone = |(place, filenode)| {
        replay.fates(place, filenode, true).iter().all(|changes| changes.contains(&Change::Drop))
    };
    let fates = replay.fates(place, fault.name.filenode, fault.is_absence());
    concluded.inventory.is_transient(place, fault.name)
        || fault.index.is_some_and(is_gone)
        || fates.iter().all(|changes| Fate::of(fault, changes).is_replaced(fault))
}

/// What replay does to one fork of a relation.
#[derive(Default)]
struct Fate {
    is_created: bool,
    is_dropped: bool,
    truncated_to: Option<u32>,
    /// The first thing that is done to each block.
    blocks: BTreeMap<u32, Change>,
}

impl Fate {
    fn of(fault: &RelationFault, changes: &[Change]) -> Self {
        let mut fate = Self::default();
        for &change in changes {
            match change {
                Change::Create(_) => fate.is_created = true,
                Change::Drop => fate.is_dropped = true,
                Change::Truncate(blocks) if fault.name.fork == Fork::Main => {
                    fate.truncated_to = Some(fate.truncated_to.map_or(blocks, |it| it.min(blocks)));
                }
                Change::Rewrite { fork, block, .. } if fork == fault.name.fork => {
                    fate.blocks.entry(block).or_insert(change);
                }
                // Replay passes over a page that is absent, but stops at one that fails. It meets
                // one only if full_page_writes was off.
                Change::Modify { fork, block }
                    if fork == fault.name.fork && !fault.is_absence() =>
                {
                    fate.blocks.entry(block).or_insert(change);
                }
                _ => {}
            }
        }
        fate
    }

    fn is_replaced(&self, fault: &RelationFault) -> bool {
        self.is_dropped || self.is_created && fault.is_absence()
    }

    /// Whether the whole finding is explained.
    fn excuses(&self, fault: &RelationFault) -> bool {
        let is_gap =
            matches!(fault.damage.kind, DamageKind::MissingSegment | DamageKind::ShortSegment);
        // A relation that grew from the very end of its copy may have left new pages unwritten.
        let has_grown = matches!(
            self.blocks.get(&fault.damage.relation_block),
            Some(Change::Rewrite { is_new: true, .. })
        );
        self.is_replaced(fault)
            || is_gap && has_grown
            || matches!(&fault.repair, Repair::Extend { blocks, allows_holes } if self.extends(blocks, *allows_holes, fault.index.is_some()))
    }

    /// Whether the blocks are missing only because the relation grew after its file was written.
    fn extends(&self, missing: &Range<u32>, allows_holes: bool, is_table: bool) -> bool {
        let last = missing.end - 1;
        if self.truncated_to.is_some_and(|blocks| blocks <= last) {
            return true;
        }
        if allows_holes {
            return self.blocks.range(last..).next().is_some();
        }
        let written = self.blocks.range(missing.clone());
        let holes = missing.len() - written.clone().count();
        // An image of a page that was there before shows that the file once reached so far.
        let begins_with_new =
            matches!(written.clone().next(), Some((_, Change::Rewrite { is_new: true, .. })));
        let may_have_holes = begins_with_new && (missing.start > 0 || is_table);
        self.blocks.contains_key(&last)
            && (holes == 0 || may_have_holes && holes <= MAX_UNLOGGED_PAGES)
    }

    fn repairs(&self, block: u32) -> bool {
        match self.blocks.get(&block) {
            Some(change) => matches!(change, Change::Rewrite { .. }),
            None => self.truncated_to.is_some_and(|blocks| blocks <= block),
        }
    }
}
