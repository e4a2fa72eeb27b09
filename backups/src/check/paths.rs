//! Checks clusters and backups that are given one by one.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use pagesum::cluster::{self, ControlFile, RecoveryPoint, Storage, WalRange};

use super::tracked::{Scopes, Tracked};
use super::wal::{self, Start};
use super::{Checker, Run};
use crate::decode::read_at_most;
use crate::files::{Form, StoredFiles};
use crate::plain::open_archive;
use crate::problem::{Problem, remove_repetitions};
use crate::report::{PathsReport, Round};
use crate::state::{Subjects, scope, time_of};
use crate::store::is_s3;
use crate::sync::lock;

/// The deepest path in a data directory is a relation file in a tablespace.
const MAX_DEPTH: usize = 6;
const CONTROL_FILE_BYTES: u64 = 8192;

pub fn verify(checker: &Checker, paths: &[&Path]) -> Result<PathsReport, Problem> {
    let (options, first) = (&checker.options, paths.first().copied().unwrap_or("".as_ref()));
    let has_state = options.state.is_some();
    let subject = |path: &&Path| {
        (checker.name_of(path), system_identifier(checker, path).into_iter().collect())
    };
    let subjects: Subjects = paths.iter().filter(|_| has_state).map(subject).collect();
    let [scope, wal_scope] = scope::of_paths(subjects.keys());
    let run = checker.begin(subjects)?;
    lock(&run.state).activate([scope.clone(), wal_scope.clone()]);
    lock(&run.state).keep_only_active_sections();

    let roots = Vec::from_iter(paths.iter().copied().chain(options.wal_dir.as_deref()));
    let files = StoredFiles::of_paths(&checker.store, &roots, Form::Live);
    let files = Arc::new(files.map_err(|cause| Problem::of_listing(first, &cause))?);
    // A cluster changes all the time, so only the checks of this round count.
    let since = lock(&run.state).valid_since(Duration::ZERO);
    let tracked =
        Tracked::new(files.clone(), &run.state, Scopes::without_base(vec![scope.clone()]), since);
    let storage: Arc<dyn Storage> = if has_state { tracked.clone() } else { files };
    let mut watch = checker.watch(true);
    watch.recorder = has_state.then(|| (Arc::clone(&tracked), scope.clone()));
    watch.measures = options.time_limit.is_some();
    let watch = Arc::new(watch);
    let verify =
        options.wal_dir.iter().fold(options.verify.clone(), cluster::VerifyOptions::wal_dir);
    let report = cluster::verify_in(storage, paths, &verify.observer(watch.clone()));
    let report = report.map_err(|error| Problem::error("".as_ref(), error))?;
    let mut is_finished = report.error_count == 0 || !run.is_stopped();

    let mut points = report.recovery_points.clone();
    points.sort_by_key(|(_, point)| point.lsn());
    let (backups, points): (Vec<PathBuf>, Vec<_>) = points.into_iter().unzip();
    let (mut ranges, mut problems) = (Vec::new(), Vec::new());
    if let Some(directory) = options.wal_dir.as_ref().filter(|_| !points.is_empty()) {
        problems = wal::settled(&run, |_| {
            let problems;
            let followed = follow_wal(&run, directory, &wal_scope, &points);
            (ranges, problems) = followed.unwrap_or_else(|it| (Vec::new(), vec![it]));
            problems
        });
        is_finished &= !ranges.iter().any(|it| wal::was_stopped(it));
    }

    let is_complete = run.record_problems(&wal_scope, &problems)
        && report.error_count + report.undecided_pages == 0;
    let was_checked = |path: &_, is_page| {
        is_finished && is_complete || (is_page || is_finished) && tracked.was_read_sound(path)
    };
    let mut earlier = lock(&run.state).settle_findings(&scope, was_checked);
    let was_followed = is_finished && is_complete && !ranges.is_empty();
    earlier.extend(lock(&run.state).settle_findings(&wal_scope, |_, _| was_followed));
    lock(&run.state).prune(&scope, if is_finished { u64::MAX } else { since });
    let (round, unsaved) = run.end(is_finished, is_complete, watch.progress());
    problems.extend(unsaved);
    let round =
        Round { oldest_check: tracked.oldest_check().map(time_of).or(report.started_at), ..round };
    Ok(PathsReport {
        report,
        ranges: backups.into_iter().zip(ranges).collect(),
        problems,
        earlier,
        round,
    })
}

fn follow_wal(
    run: &Run<'_>,
    directory: &Path,
    scope: &str,
    points: &[RecoveryPoint],
) -> Result<(Vec<Vec<WalRange>>, Vec<Problem>), Problem> {
    let archive = open_archive(&run.checker.store, directory)?;
    let ranges = wal::follow(run, &archive, scope.into(), points)?.ranges;
    let starts = points.iter().zip(&ranges).map(|(point, ranges)| Some(Start { point, ranges }));
    let mut problems = wal::judge(&archive, &Vec::from_iter(starts), true);
    remove_repetitions(&mut problems);
    Ok((ranges, problems))
}

fn system_identifier(checker: &Checker, path: &Path) -> Option<String> {
    let (path, depth) = (checker.store.canonical(path), if is_s3(path) { 1 } else { MAX_DEPTH });
    path.ancestors().take(depth).find_map(|directory| {
        let file = checker.store.read_all(&directory.join("global/pg_control")).ok()?;
        let control = ControlFile::parse(&read_at_most(file, CONTROL_FILE_BYTES).ok()??).ok()?;
        Some(control.system_identifier().to_string())
    })
}
