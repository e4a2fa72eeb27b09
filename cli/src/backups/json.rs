//! Verdicts, recovery ranges and rounds, for programs. A field, once there, stays.

use std::time::{Duration, SystemTime};

use pagesum::cluster::{Damage, WalRange, printable};
use pagesum_backups::{BackupReport, EarlierFinding, PathsReport, Problem, RepositoryReport};
use pagesum_backups::{Round, ServerReport};
use serde_json::{Value, json};

use crate::console::{lsn, time};
use crate::json::{self, merge, with_type};

/// With the microseconds that `recovery_target_time` takes.
fn commit_time(moment: SystemTime) -> String {
    let last = SystemTime::UNIX_EPOCH + Duration::from_secs(253_402_300_799);
    humantime::format_rfc3339_micros(moment.clamp(SystemTime::UNIX_EPOCH, last)).to_string()
}

fn of_range(range: &WalRange) -> Value {
    json!({
        "timeline": range.timeline,
        "start_lsn": lsn(range.start),
        "end_lsn": lsn(range.end),
        "first_commit": range.first_commit.map(commit_time),
        "last_commit": range.last_commit.map(commit_time),
        "limit": range.limit.name(),
    })
}

fn of_problems(problems: &[Problem], earlier: &[EarlierFinding]) -> Value {
    let problem = |it: &Problem| json!({ "severity": it.severity.name(), "path": printable(&it.path), "detail": it.detail });
    let finding = |it: &EarlierFinding| json!({ "found_at": time(it.found_at), "text": it.text });
    json!({
        "problems": problems.iter().map(problem).collect::<Value>(),
        "earlier_findings": earlier.iter().map(finding).collect::<Value>(),
    })
}

fn of_round(round: &Round) -> Value {
    json!({ "round": {
        "finished": round.is_finished,
        "progress": round.progress,
        "last_complete": round.last_complete.map(time),
        "oldest_check": round.oldest_check.map(time),
    }})
}

fn of_backup(backup: &BackupReport) -> Value {
    let report = &backup.report;
    let since = |path: &std::path::Path, block| json!({ "bad_since": backup.bad_since.get(&(path.into(), block)).unwrap_or(&backup.label) });
    let damage = |it: &Damage| {
        merge([json::of_damage(it), since(&it.path, it.kind.is_page().then_some(it.block))])
    };
    let discrepancies = report
        .discrepancies
        .iter()
        .map(|it| merge([json::of_discrepancy(it), since(&it.path, None)]));
    let fields = json!({
        "label": backup.label,
        "path": printable(&backup.path),
        "kind": backup.kind,
        "verdict": backup.verdict.name(),
        "oldest_check": backup.oldest_check.map(time),
        "ranges": backup.ranges.iter().map(of_range).collect::<Value>(),
        "files": report.files,
        "pages": report.pages,
        "bytes": report.bytes,
        "damaged_pages": report.damaged_pages,
        "damaged_files": report.damaged_files,
        "discrepancy_count": report.discrepancy_count,
        "error_count": report.error_count,
        "damaged": report.damaged.iter().map(damage).collect::<Value>(),
        "discrepancies": discrepancies.collect::<Value>(),
        "errors": report.errors.iter().map(json::of_error).collect::<Value>(),
        "warnings": report.warnings.iter().map(json::of_warning).collect::<Value>(),
    });
    merge([fields, of_problems(&backup.problems, &backup.earlier)])
}

pub fn backup_line(server: &ServerReport, backup: &BackupReport) -> Value {
    with_type("backup", merge([json!({ "server": server.name }), of_backup(backup)]))
}

pub fn of_report(report: &RepositoryReport, took: Duration, lists_backups: bool) -> Value {
    let of_server = |server: &ServerReport| {
        let fields = json!({
            "name": server.name,
            "tool": server.tool.name(),
            "path": printable(&server.path),
            "outcome": server.outcome().name(),
            "recoverable_until": server.recoverable_until().map(commit_time),
        });
        let backups = lists_backups
            .then(|| json!({ "backups": server.backups.iter().map(of_backup).collect::<Value>() }));
        merge([fields, of_problems(&server.problems, &server.earlier), backups.into()])
    };
    let fields = json!({
        "outcome": report.outcome().name(),
        "pagesum_version": env!("CARGO_PKG_VERSION"),
        "seconds": took.as_secs_f64(),
        "servers": report.servers.iter().map(of_server).collect::<Value>(),
    });
    merge([fields, of_round(&report.round), of_problems(&report.problems, &[])])
}

/// The fields that are added to the summary of a check of paths.
pub fn of_paths(report: &PathsReport) -> Value {
    let ranges = report.ranges.iter().flat_map(|(path, ranges)| {
        ranges.iter().map(move |it| merge([json!({ "path": printable(path) }), of_range(it)]))
    });
    let fields = json!({ "outcome": report.outcome().name(), "ranges": ranges.collect::<Value>() });
    merge([fields, of_round(&report.round), of_problems(&report.problems, &report.earlier)])
}
