//! Follows a WAL archive from the ends of backups to its newest segments.
//!
//! What a segment does to the position of a walk is kept as a [`Passage`]. A later walk that arrives
//! at the same position passes over the segment without reading it, in this run or in another.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::verifier::Verifier;
use super::wal_files::WalFiles;
use crate::cluster::check::wal::WalCheck;
use crate::cluster::contents::WalFile;
use crate::cluster::error::Error;
use crate::cluster::format::codec::{Codec, codec_for_struct};
use crate::cluster::format::timeline::History;
use crate::cluster::format::wal::event::Interest;
use crate::cluster::format::wal::follow::Follower;
use crate::cluster::format::wal::page::{Identity, SegmentName};
use crate::cluster::format::wal::record::{TransactionEnd, Transactions};
use crate::cluster::judge::recovery::Recovery;
use crate::cluster::layout::interface::Part;
use crate::cluster::report::recovery::{RecoveryPoint, WalLimit, WalRange};
use crate::cluster::storage::summaries::{Recalled, Summaries};

const FORMAT_VERSION: u8 = 1;
/// The segments that are read together, for each job.
const BATCH_PER_JOB: usize = 8;

#[derive(Clone, Copy)]
struct Passage {
    /// The end of the last whole record before the segment was taken, and after.
    entry: u64,
    exit: u64,
    last_record: Option<u64>,
    transactions: Transactions,
}

codec_for_struct!(Passage { entry, exit, last_record, transactions });

/// The ranges of points that all have one identity.
pub(super) fn follow(
    verifier: &Verifier<'_>,
    archive: &Part,
    points: &[RecoveryPoint],
) -> Vec<Vec<WalRange>> {
    let Some(earliest) = points.iter().min_by_key(|point| point.lsn()) else { return Vec::new() };
    let recovery = Recovery::from_archive(earliest.identity, earliest.lsn());
    let (files, listed) = WalFiles::of_archive(verifier, archive, &recovery);
    let mut walker = Walker {
        verifier,
        identity: earliest.identity,
        summaries: archive.storage.summaries(),
        histories: BTreeMap::new(),
        corrupt: files.corrupt_histories.clone(),
        files: &files,
        passages: BTreeMap::new(),
        is_pg_wal: archive.storage.examine(&archive.path.join("archive_status")).is_ok(),
    };
    for (&timeline, (path, text)) in &files.listing.histories {
        match History::parse(timeline, text) {
            Ok(history) => drop(walker.histories.insert(timeline, history)),
            Err(cause) => drop(walker.corrupt.insert(timeline, (path.clone(), cause.into()))),
        }
    }
    let ranges_of = |point: &RecoveryPoint| {
        let mut ranges = Vec::new();
        for history in walker.histories_from(point) {
            let mut range = walker.walk(point, &history);
            match &listed {
                Err(error) => range.limit = WalLimit::Unchecked(error.clone()),
                Ok(()) if range.limit == WalLimit::Newest && walker.ends_before(point) => {
                    range.limit = WalLimit::Behind;
                }
                Ok(()) if ranges.is_empty() && range.limit == WalLimit::Newest => {
                    range.limit = walker.lost_timeline(&range).unwrap_or(WalLimit::Newest);
                }
                Ok(()) => {}
            }
            ranges.push(range);
        }
        ranges
    };
    points.iter().map(ranges_of).collect()
}

struct Walker<'a> {
    verifier: &'a Verifier<'a>,
    identity: Identity,
    files: &'a WalFiles<'a>,
    summaries: Option<&'a dyn Summaries>,
    histories: BTreeMap<u32, History>,
    /// The history files that cannot be used, and why.
    corrupt: BTreeMap<u32, (PathBuf, String)>,
    passages: BTreeMap<SegmentName, Vec<Passage>>,
    /// Whether the archive is really the WAL directory of a server.
    is_pg_wal: bool,
}

/// One walk along one history.
struct Walk<'a> {
    history: &'a History,
    follower: Follower<'static>,
    transactions: Transactions,
    /// The segments that have been read ahead.
    batch: Vec<WalFile>,
}

impl Walker<'_> {
    fn segment_bytes(&self) -> u64 {
        self.identity.segment_bytes.into()
    }

    fn name_at(&self, lsn: u64, timeline: u32) -> SegmentName {
        SegmentName::holding(lsn, timeline, self.identity.segment_bytes)
    }

    /// The timelines that a backup can be recovered to, newest first. One that only leads to another is
    /// left out, unless it has WAL of its own after the fork.
    fn histories_from(&self, point: &RecoveryPoint) -> Vec<History> {
        let (lsn, own) = (point.lsn() - 1, point.timeline());
        let fitting = self.histories.values().filter(|it| it.timeline_at(lsn) == Some(own));
        let mut all = Vec::from_iter(fitting.rev().cloned());
        if all.last().is_none_or(|it| it.timeline() != own) {
            all.push(History::without_ancestors(own));
        }
        let is_a_goal = |history: &&History| {
            let timeline = history.timeline();
            let spans = all.iter().flat_map(|it| it.within(0..u64::MAX));
            let forks = spans.filter(|(it, span)| *it == timeline && span.end < u64::MAX);
            forks.map(|(_, span)| span.end).max().is_none_or(|fork| {
                let mut later = self.files.listing.segments.range(self.name_at(fork, 0)..);
                later.any(|name| name.timeline == timeline)
            })
        };
        all.iter().filter(is_a_goal).cloned().collect()
    }

    fn ends_before(&self, point: &RecoveryPoint) -> bool {
        self.files.listing.segments.range(self.name_at(point.lsn() - 1, 0)..).next().is_none()
    }

    /// The file that the server would read for the segment that begins at this LSN.
    fn listed_at(&self, history: &History, lsn: u64) -> Option<SegmentName> {
        let timelines = history.within(lsn..lsn + self.segment_bytes());
        let mut names = timelines.map(|(timeline, _)| self.name_at(lsn, timeline));
        names.find(|name| self.files.listing.segments.contains(name))
    }

    fn passages_of(&mut self, name: SegmentName) -> &mut Vec<Passage> {
        let recall = || match self.summaries?.recall(&self.files.path_of(name))? {
            Recalled::Current(bytes) => match Codec::from_bytes(&bytes)? {
                (FORMAT_VERSION, passages) => Some(passages),
                _ => None,
            },
            Recalled::Outdated(_) => None,
        };
        self.passages.entry(name).or_insert_with(|| recall().unwrap_or_default())
    }

    fn remember(&mut self, name: SegmentName, passage: Passage) {
        self.passages_of(name).push(passage);
        if let Some(summaries) = self.summaries {
            let summary = (FORMAT_VERSION, self.passages[&name].clone()).to_bytes();
            summaries.remember(&self.files.path_of(name), summary, true);
        }
    }

    fn walk(&mut self, point: &RecoveryPoint, history: &History) -> WalRange {
        let (reached, timeline) = point.reached;
        let (start, known) = match history.timeline_at(reached - 1) == Some(timeline) {
            true => (reached, point.transaction),
            false => (point.lsn(), None),
        };
        let mut walk = Walk {
            history,
            follower: Follower::new(self.identity, &Interest::Nothing, start),
            transactions: Transactions(known.map(|it| (it, it))),
            batch: Vec::new(),
        };
        let Err(limit) = self.advance(&mut walk);
        let (first, last) = walk.transactions.0.unzip();
        WalRange {
            timeline: history.timeline(),
            start: point.lsn(),
            end: walk.follower.reached,
            first_commit: first.map(TransactionEnd::time),
            last_commit: last.map(TransactionEnd::time),
            limit,
        }
    }

    fn advance(&mut self, walk: &mut Walk<'_>) -> Result<std::convert::Infallible, WalLimit> {
        // Whether a record is open whose beginning no passage vouches for.
        let (mut next, mut must_read) = (walk.follower.next_segment, false);
        loop {
            let (history, entry, end) =
                (walk.history, walk.follower.reached, next + self.segment_bytes());
            let name = self.listed_at(history, next).ok_or_else(|| self.gap_at(history, next))?;
            // The file of an older timeline can go on beyond the point where this history leaves it.
            let span = history.within(next..end).find(|it| it.0 == name.timeline);
            let fork = span.map_or(u64::MAX, |(_, span)| span.end);
            let known = self.passages_of(name).iter().copied().find(|it| it.entry == entry);
            match known.filter(|it| !must_read && fork >= end && (entry..=end).contains(&it.exit)) {
                Some(passage) => {
                    walk.follower = Follower::new(self.identity, &Interest::Nothing, passage.exit);
                    walk.follower.last_record = passage.last_record;
                    walk.transactions.extend(passage.transactions, 0..u64::MAX);
                }
                None => {
                    let taken = self.read_up_to(walk, end);
                    let Follower { reached: exit, last_record, .. } = walk.follower;
                    let transactions = std::mem::take(&mut walk.follower.transactions);
                    walk.transactions.extend(transactions, 0..fork);
                    if fork < end && exit >= fork {
                        walk.follower.reached = fork;
                        return Err(self.gap_at(history, next));
                    }
                    taken?;
                    must_read = known.is_none() && exit < end;
                    if known.is_none() {
                        self.remember(name, Passage { entry, exit, last_record, transactions });
                    }
                }
            }
            next = end;
        }
    }

    /// After a passage, this begins with the segments that hold the start of the open record.
    fn read_up_to(&mut self, walk: &mut Walk<'_>, end: u64) -> Result<(), WalLimit> {
        while walk.follower.next_segment < end {
            let (history, lsn) = (walk.history, walk.follower.next_segment);
            let name = self.listed_at(history, lsn).ok_or_else(|| self.gap_at(history, lsn))?;
            if walk.batch.iter().all(|file| file.name != name) {
                let mut names = vec![name];
                while names.len() < BATCH_PER_JOB * self.verifier.jobs
                    && let at = lsn + names.len() as u64 * self.segment_bytes()
                    && let Some(later) = self.listed_at(history, at)
                    && self.passages_of(later).is_empty()
                {
                    names.push(later);
                }
                let check = WalCheck::new(Interest::Nothing, walk.follower.start).taking_all();
                walk.batch = self.files.read(names.into_iter(), &check, None);
            }
            let file = walk.batch.iter().find(|file| file.name == name);
            let WalFile { path, segment, .. } = file.expect("the batch begins with it");
            let damaged = |detail| WalLimit::Damaged { path: path.clone(), detail };
            let segment = segment.as_ref().map_err(|error| match error {
                Some(error) if error.proves_damage() => damaged(error.message().into()),
                Some(error) if !self.verifier.builder.meter.is_stopped() => {
                    WalLimit::Unchecked(error.clone())
                }
                _ => WalLimit::Unchecked(Error::cancelled()),
            })?;
            let span =
                history.within(lsn..lsn + self.segment_bytes()).find(|it| it.0 == name.timeline);
            let begin = span.map(|(_, span)| span.start).filter(|&it| it > 0);
            if let Err(detail) = walk.follower.take(segment, begin) {
                let may_be_unwritten = self.is_pg_wal
                    || segment.len == self.segment_bytes() && segment.is_partly_written();
                return Err(match may_be_unwritten && !self.has_wal_after(history, lsn) {
                    true if self.is_pg_wal => WalLimit::Newest,
                    true => WalLimit::Unfinished { path: path.clone() },
                    false => damaged(detail),
                });
            }
            walk.follower.events.clear();
        }
        Ok(())
    }

    /// A server's own directory ends with a segment that is partly written, and some that are not yet.
    fn has_wal_after(&self, history: &History, lsn: u64) -> bool {
        let later =
            self.files.listing.segments.range(self.name_at(lsn + self.segment_bytes(), 0)..);
        let check = WalCheck::new(Interest::Nothing, lsn).taking_all();
        later.filter(|name| Some(name.timeline) >= history.timeline_at(lsn)).any(|&name| {
            let files = self.files.read([name].into_iter(), &check, None);
            files.iter().any(|file| file.segment.as_ref().map_or(true, |it| it.is_in_use()))
        })
    }

    /// What it means that the segment at this LSN is not there.
    fn gap_at(&self, history: &History, lsn: u64) -> WalLimit {
        let end = lsn + self.segment_bytes();
        let is_on_the_way = |name: &&SegmentName| {
            let first = name.first_lsn(self.identity.segment_bytes).unwrap_or(0);
            let mut timelines = history.within(first..first.saturating_add(self.segment_bytes()));
            timelines.any(|(timeline, _)| timeline == name.timeline)
        };
        let mut later = self.files.listing.segments.range(self.name_at(end, 0)..);
        let Some(&next) = later.find(is_on_the_way) else { return WalLimit::Newest };
        let missing = self.name_at(lsn, history.timeline_at(end - 1).unwrap_or(history.timeline()));
        self.hole(missing.to_string(), lsn, next)
    }

    fn hole(&self, missing: String, lsn: u64, next: SegmentName) -> WalLimit {
        // A backup on an abandoned timeline is of no use for the WAL that was cut off.
        let is_later =
            |it: &SegmentName| it.position >= next.position && it.timeline >= next.timeline;
        WalLimit::Hole {
            missing: self.files.listing.directory.join(missing),
            lsn,
            next: self.files.path_of(next),
            has_later_backup: self.files.backups.iter().any(is_later),
        }
    }

    /// Without its history, the WAL of a timeline after that of this range cannot be reached.
    fn lost_timeline(&self, range: &WalRange) -> Option<WalLimit> {
        let is_known = |timeline: u32| {
            let mut spans = self.histories.values().flat_map(|it| it.within(0..u64::MAX));
            timeline <= range.timeline || spans.any(|it| it.0 == timeline)
        };
        if let Some((_, (path, detail))) = self.corrupt.iter().find(|it| !is_known(*it.0)) {
            return Some(WalLimit::Damaged { path: path.clone(), detail: detail.clone() });
        }
        let mut later = self.files.listing.segments.range(self.name_at(range.start, 0)..);
        let next = *later.find(|name| !is_known(name.timeline))?;
        Some(self.hole(format!("{:08X}.history", next.timeline), range.end, next))
    }
}
