//! Follows a WAL archive, and judges what ends each backup's range.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use pagesum::cluster::{self, ErrorKind, RecoveryPoint, WalLimit, WalRange, printable};

use super::Run;
use super::tracked::{Scopes, Tracked};
use crate::catalog::Archive;
use crate::problem::{Problem, Severity};
use crate::state::time_of;
use crate::sync::lock;

/// Segments may arrive out of order, be half copied or be expired, so trouble is looked at again after
/// this long.
const SETTLING_TIME: Duration = Duration::from_millis(500);

pub struct Followed {
    /// One list for each point.
    pub ranges: Vec<Vec<WalRange>>,
    pub oldest_check: Option<SystemTime>,
}

pub fn follow(
    run: &Run<'_>,
    archive: &Archive,
    scope: String,
    points: &[RecoveryPoint],
) -> Result<Followed, Problem> {
    let tracked = Tracked::new(
        Arc::clone(&archive.files),
        &run.state,
        Scopes::without_base(vec![scope.clone()]),
        run.since,
    );
    let ranges =
        cluster::follow_wal(tracked.clone(), &archive.path, points, &run.checker.quiet_options());
    run.checker.store.forget_prefetched();
    lock(&run.state).prune(&scope, run.since);
    let ranges = ranges.map_err(|error| Problem::of_check(&archive.path, &error))?;
    Ok(Followed { ranges, oldest_check: tracked.oldest_check().map(time_of) })
}

/// Makes a second attempt after a while if the first one finds trouble. Each is told whether it is the
/// second.
pub fn settled(run: &Run<'_>, mut attempt: impl FnMut(bool) -> Vec<Problem>) -> Vec<Problem> {
    let problems = attempt(false);
    if problems.iter().all(|it| it.severity == Severity::Warning) || run.is_stopped() {
        return problems;
    }
    std::thread::sleep(SETTLING_TIME);
    attempt(true)
}

fn is_stopped(limit: &WalLimit) -> bool {
    matches!(limit, WalLimit::Unchecked(error) if error.kind() == ErrorKind::Cancelled)
}

pub fn was_stopped(ranges: &[WalRange]) -> bool {
    ranges.iter().any(|range| is_stopped(&range.limit))
}

pub struct Start<'a> {
    pub point: &'a RecoveryPoint,
    pub ranges: &'a [WalRange],
}

/// `starts` has the backups of one archive, oldest first, with `None` for one whose range is unknown.
/// `may_lack_backups` says that there may be later backups elsewhere.
pub fn judge(
    archive: &Archive,
    starts: &[Option<Start<'_>>],
    may_lack_backups: bool,
) -> Vec<Problem> {
    // Retention keeps the WAL that makes an old backup consistent, and removes what follows.
    let segment_after =
        |start: &Start<'_>| start.point.lsn().next_multiple_of(start.point.segment_bytes().into());
    let older = starts.iter().rev().skip(1).flatten();
    let retention_holes: HashSet<_> = older.map(segment_after).collect();
    let (mut problems, mut reached, mut knows_later) = (Vec::new(), HashSet::new(), true);
    for (age, start) in starts.iter().rev().enumerate() {
        let ranges = start.as_ref().map_or(&[][..], |it| it.ranges);
        for (index, range) in ranges.iter().enumerate() {
            // After a recovery to an earlier time, only an older backup may lead to the newest timeline.
            let is_best =
                index == 0 && knows_later && reached.iter().all(|&it| it < range.timeline);
            problems.extend(match &range.limit {
                WalLimit::Behind if age == 0 => Some(Problem::new(
                    if may_lack_backups { Severity::Warning } else { Severity::Error },
                    &archive.path,
                    "it has no WAL from the end of the newest backup on; check that it is mounted, \
                     and that archiving works",
                )),
                WalLimit::Unfinished { path, .. } => Some(Problem::new(
                    if archive.is_managed { Severity::Damage } else { Severity::Warning },
                    path,
                    "this segment is not written to its end",
                )),
                WalLimit::Damaged { path, detail, .. } => Some(Problem::damage(path, detail)),
                WalLimit::Unchecked(error) if !is_stopped(&range.limit) => {
                    Some(Problem::of_check("".as_ref(), error))
                }
                WalLimit::Hole { lsn, .. } if age > 0 && retention_holes.contains(lsn) => None,
                WalLimit::Hole { missing, next, has_later_backup, .. } => {
                    let next = printable(next.file_name().unwrap_or_default());
                    let problem = |whose| {
                        format!(
                            "it is missing, which cuts {whose} off from {next} and all later WAL"
                        )
                    };
                    Some(match is_best && !(may_lack_backups && *has_later_backup) {
                        true => Problem::damage(missing, problem("the newest backup")),
                        false => Problem::warning(missing, problem("an older backup or timeline")),
                    })
                }
                _ => None,
            });
        }
        knows_later &= !ranges.is_empty();
        reached.extend(ranges.first().map(|it| it.timeline));
    }
    problems
}
