//! Verdicts, recovery ranges and rounds, for people.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use pagesum::cluster::{Outcome, WalLimit, WalRange, printable};
use pagesum_backups::{BackupReport, EarlierFinding, PathsReport, RepositoryReport, Round};
use pagesum_backups::{ServerReport, Severity, Verdict};

use crate::console::{count, lsn, size, time};

const MAX_WARNINGS: usize = 5;
const MAX_ORIGINS: usize = 20;

pub fn of_server(server: &ServerReport) -> String {
    format!("Server {} ({}), in {}:", server.name, server.tool.name(), printable(&server.path))
}

fn of_range(range: &WalRange) -> String {
    let commits = match range.first_commit.zip(range.last_commit) {
        Some((first, last)) => format!("with commits from {} to {}", time(first), time(last)),
        None => "with no commits".into(),
    };
    let limit = match range.limit {
        WalLimit::Newest => "which is the newest WAL",
        WalLimit::Behind => "which the WAL archive has not reached",
        WalLimit::Unfinished { .. } => "where the newest segment breaks off",
        WalLimit::Hole { .. } => "after which WAL is missing",
        WalLimit::Damaged { .. } => "after which the WAL is damaged",
        _ => "after which the WAL was not checked",
    };
    let (start, end, timeline) = (lsn(range.start), lsn(range.end), range.timeline);
    format!("timeline {timeline}, from {start} to {end}, {limit}, {commits}")
}

pub fn of_backup(backup: &BackupReport) -> Vec<String> {
    let BackupReport { label, kind, report, .. } = backup;
    let mut first = format!("Backup {label} ({kind}): {}", backup.verdict.name());
    if report.files > 0 {
        let (pages, files) = (count(report.pages, "page"), count(report.files, "file"));
        first += &format!("; {pages} in {files}, {}", size(report.bytes));
    }
    let verb =
        if backup.verdict == Verdict::Sound { "It can be recovered" } else { "Its WAL continues" };
    let ranges = backup.ranges.iter().map(|range| format!("  {verb} on {}.", of_range(range)));
    let warnings = report.warnings.iter().take(MAX_WARNINGS).map(|it| format!("warning: {it}"));
    [first].into_iter().chain(ranges).chain(warnings).collect()
}

/// From which backup on each finding is there, where that is an earlier one.
pub fn origins(backup: &BackupReport) -> Vec<String> {
    let mut files = BTreeMap::<_, Vec<u32>>::new();
    for ((path, block), label) in &backup.bad_since {
        files.entry((path, label)).or_default().extend(*block);
    }
    let line = |((path, label), blocks): (_, Vec<u32>)| {
        let what = match blocks[..] {
            [] => "The file".into(),
            [block] => format!("Block {block} of"),
            [first, ..] => format!("Block {first}, with {} more, of", blocks.len() - 1),
        };
        format!("  {what} {} has been bad since backup {label}.", printable(path))
    };
    files.into_iter().take(MAX_ORIGINS).map(line).collect()
}

pub fn of_earlier(findings: &[EarlierFinding]) -> Vec<String> {
    let line = |it: &EarlierFinding| {
        format!("damaged: {} (found at {}, and not yet checked again)", it.text, time(it.found_at))
    };
    findings.iter().map(line).collect()
}

fn age(moment: SystemTime) -> humantime::FormattedDuration {
    let seconds = moment.elapsed().unwrap_or_default().as_secs();
    humantime::format_duration(Duration::from_secs(if seconds < 60 {
        seconds
    } else {
        seconds / 60 * 60
    }))
}

fn of_round(round: &Round) -> Vec<String> {
    let unfinished = (!round.is_finished).then(|| {
        format!(
            "The round is {:.0}% done. With --state, the next run continues it.",
            (round.progress * 100.0).floor()
        )
    });
    let oldest = round
        .oldest_check
        .map(|it| format!("The oldest check of a file was made {} ago, at {}.", age(it), time(it)));
    unfinished.into_iter().chain(oldest).collect()
}

pub fn summary(report: &RepositoryReport, took: Duration) -> Vec<String> {
    let backups = Vec::from_iter(report.servers.iter().flat_map(|it| &it.backups));
    let counts = Verdict::ALL
        .iter()
        .map(|&verdict| (backups.iter().filter(|it| it.verdict == verdict).count(), verdict));
    let counts = Vec::from_iter(
        counts.filter(|it| it.0 > 0).map(|(number, it)| format!("{number} {}", it.name())),
    );
    let verdict = match report.outcome() {
        Outcome::Sound => "SOUND: no damage was found",
        Outcome::Damaged if backups.iter().any(|it| it.verdict == Verdict::Damaged) => {
            "DAMAGED: damage was found"
        }
        Outcome::Damaged => "DAMAGED: damage was found outside the backups' own files",
        _ if !report.round.is_finished => {
            "INCOMPLETE: no damage was found, but the round is not finished"
        }
        _ => "INCOMPLETE: no damage was found, but something could not be checked",
    };
    let counts = if counts.is_empty() { "none".into() } else { counts.join(", ") };
    let mut lines =
        vec![format!("{verdict}. Backups: {counts}. The run took {:.2} s.", took.as_secs_f64())];
    for server in &report.servers {
        let line = |it| {
            format!("Server {} can be recovered up to the commit at {}.", server.name, time(it))
        };
        lines.extend(server.recoverable_until().map(line));
    }
    [lines, of_round(&report.round)].concat()
}

/// The verdict, where it is not that of the files which this run has checked.
pub fn overruling(report: &PathsReport) -> Option<String> {
    let has_damage = report.problems.iter().any(|it| it.severity == Severity::Damage);
    let line = match report.outcome() {
        Outcome::Incomplete if !report.round.is_finished && report.round.progress > 0.0 => {
            "INCOMPLETE: no damage was found, but the round is not finished."
        }
        outcome if outcome == report.report.outcome() => return None,
        Outcome::Damaged if has_damage => {
            "DAMAGED: damage was found in the WAL archive, after the end of the backup."
        }
        Outcome::Damaged => {
            "DAMAGED: an earlier run found damage, which has not been checked again."
        }
        _ => "INCOMPLETE: no damage was found, but something could not be checked.",
    };
    Some(line.into())
}

pub fn of_paths(report: &PathsReport, has_state: bool) -> Vec<String> {
    let ranges = report.ranges.iter().flat_map(|(path, ranges)| {
        ranges
            .iter()
            .map(move |it| format!("The WAL of {} continues on {}.", printable(path), of_range(it)))
    });
    ranges.chain(of_round(&report.round).into_iter().filter(|_| has_state)).collect()
}
