//! Reports for programs. A field, once there, stays.

use std::time::Duration;

use pagesum::cluster::{Damage, Error, Report, Target, printable};
use pagesum::stream::{Stats, Verified};
use serde_json::{Value, json};

use crate::args::VerifyArgs;
use crate::console::lsn;

pub fn of_verify(report: &Report, args: &VerifyArgs, time: Duration) -> Value {
    let stats = report.stats.as_ref();
    let methods = stats.into_iter().flat_map(methods).filter(|&(_, reads)| reads > 0);
    let places = stats.into_iter().flat_map(places).filter(|(_, verified)| verified.pages > 0);
    let reading = json!({
        "check": crate::verify::check(args).1,
        "kernel": args.common.kernel().name(),
        "io": args.reading.io.name(),
        "io_used": methods.map(|(name, _)| name).collect::<Value>(),
        "io_fallback": report.fallback_reason,
        "placement": args.reading.placement.name(),
        "strict_placement": args.reading.strict_placement,
        "placement_used": places.map(|(name, _)| name).collect::<Value>(),
        "direct": args.reading.direct,
        "stats": stats.filter(|_| args.reading.stats).map(of_stats),
    });
    merge([json!({ "outcome": report.outcome().name() }), of_report(report, time), reading])
}

/// The fields of several objects in one.
pub fn merge(objects: impl IntoIterator<Item = Value>) -> Value {
    let fields = |object| if let Value::Object(fields) = object { Some(fields) } else { None };
    Value::Object(objects.into_iter().filter_map(fields).flatten().collect())
}

pub fn of_report(report: &Report, time: Duration) -> Value {
    let list = |findings: &[Damage]| findings.iter().map(of_damage).collect::<Value>();
    let skipped =
        report.skipped.iter().map(|it| json!({ "path": printable(&it.path), "reason": it.reason }));
    json!({
        "files": report.files,
        "pages": report.pages,
        "bytes": report.bytes,
        "new_pages": report.new_pages,
        "damaged_pages": report.damaged_pages,
        "damaged_files": report.damaged_files,
        "damaged": list(&report.damaged),
        "replay_pages": report.replay_pages,
        "replay": list(&report.replay),
        "undecided_pages": report.undecided_pages,
        "undecided": list(&report.undecided),
        "rewritten_pages": report.rewritten_pages,
        "changed_files": report.changed_files,
        "skipped_count": report.skipped_count,
        "skipped": skipped.collect::<Value>(),
        "error_count": report.error_count,
        "errors": report.errors.iter().map(of_error).collect::<Value>(),
        "targets": report.targets.iter().map(of_target).collect::<Value>(),
        "seconds": time.as_secs_f64(),
        "jobs": report.jobs,
    })
}

fn of_damage(damage: &Damage) -> Value {
    json!({
        "path": printable(&damage.path),
        "block": damage.block,
        "relation_block": damage.relation_block,
        "kind": damage.kind.name(),
        "detail": damage.detail,
        "fork": damage.fork.name(),
        "filenode": damage.filenode,
        "database": damage.database,
        "tablespace": damage.tablespace,
        "stored_checksum": damage.stored_checksum,
        "computed_checksum": damage.computed_checksum,
        "lsn": damage.lsn.map(lsn),
    })
}

pub fn of_error(error: &Error) -> Value {
    let path = error.path().map(printable);
    json!({ "path": path, "kind": error.kind().name(), "message": error.message() })
}

fn of_target(target: &Target) -> Value {
    json!({
        "path": printable(&target.path),
        "kind": target.kind.name(),
        "state": target.state.name(),
        "version": target.major_version,
        "page_size": target.page_size.bytes(),
        "segment_pages": target.segment_pages,
        "wal_start": target.wal_range.as_ref().map(|range| lsn(*range.start())),
        "wal_end": target.wal_range.as_ref().map(|range| lsn(*range.end())),
    })
}

pub fn methods(stats: &Stats) -> [(&'static str, u64); 3] {
    [("sync", stats.reads_sync), ("worker", stats.reads_worker), ("io_uring", stats.reads_io_uring)]
}

pub fn places(stats: &Stats) -> [(&'static str, &Verified); 3] {
    [
        ("backend", &stats.verified_in_backend),
        ("worker", &stats.verified_in_worker),
        ("pool", &stats.verified_in_pool),
    ]
}

fn of_stats(stats: &Stats) -> Value {
    let verified = places(stats).map(|(name, verified)| {
        (name, json!({ "pages": verified.pages, "seconds": verified.time.as_secs_f64() }))
    });
    json!({
        "reads": stats.reads,
        "reads_by_method": Value::from_iter(methods(stats)),
        "reads_cold": stats.reads_cold,
        "read_sizes": stats.read_sizes,
        "pages_read": stats.pages_read,
        "retries": stats.retries,
        "max_depth": stats.max_depth,
        "io_wait_seconds": stats.io_wait.as_secs_f64(),
        "copy_seconds": stats.copy_time.as_secs_f64(),
        "verified": Value::from_iter(verified),
        "overflows": stats.overflows,
        "taken_back": stats.taken_back,
        "max_workers": stats.max_workers,
    })
}
