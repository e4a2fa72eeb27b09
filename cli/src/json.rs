//! Reports for programs. A field, once there, stays.

use std::io::Write;
use std::time::Duration;

use pagesum::cluster::{Damage, Discrepancy, Error, ErrorReason, Finding, Report, Skipped};
use pagesum::cluster::{Names, RelationKind, Target, Warning, printable};
use pagesum::stream::{Stats, Verified};
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Value, json};

use crate::args::{Format, VerifyArgs};
use crate::console::{self, lsn};

/// A list whose entries become JSON one at a time, while it is written.
struct List<'a, T>(&'a [T], fn(&T) -> Value);

impl<T> Serialize for List<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(self.1))
    }
}

/// The fields of an object, and then the findings of a report.
struct WithFindings<'a>(&'a Value, &'a Report);

impl Serialize for WithFindings<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (Self(fields, report), mut map) = (self, serializer.serialize_map(None)?);
        fields
            .as_object()
            .into_iter()
            .flatten()
            .try_for_each(|it| map.serialize_entry(it.0, it.1))?;
        map.serialize_entry("damaged", &List(&report.damaged, of_damage))?;
        map.serialize_entry("replay", &List(&report.replay, of_damage))?;
        map.serialize_entry("undecided", &List(&report.undecided, of_damage))?;
        map.serialize_entry("discrepancies", &List(&report.discrepancies, of_discrepancy))?;
        map.serialize_entry("skipped", &List(&report.skipped, of_skipped))?;
        map.serialize_entry("errors", &List(&report.errors, of_error))?;
        map.end()
    }
}

/// Prints the one object of `--json`, or the last line of `--json-lines`.
pub fn print_summary(fields: Value, report: &Report, format: Format) {
    if format == Format::JsonLines {
        return console::write_stdout(&format!("{}\n", with_type("summary", fields)));
    }
    console::write_with(|stdout: &mut dyn Write| {
        serde_json::to_writer_pretty(&mut *stdout, &WithFindings(&fields, report))?;
        stdout.write_all(b"\n")
    });
}

pub fn with_type(name: &str, fields: Value) -> Value {
    merge([json!({ "type": name }), fields])
}

pub fn of_finding(finding: Finding<'_>) -> Value {
    match finding {
        Finding::Damaged(it) => with_type("damaged", of_damage(it)),
        Finding::Replay(it) => with_type("replay", of_damage(it)),
        Finding::Undecided(it) => with_type("undecided", of_damage(it)),
        Finding::Discrepancy(it) => with_type("discrepancy", of_discrepancy(it)),
        Finding::Skipped(it) => with_type("skipped", of_skipped(it)),
        Finding::Error(it) => with_type("error", of_error(it)),
        _ => with_type("unknown", Value::Null),
    }
}

pub fn of_verify(report: &Report, args: &VerifyArgs, time: Duration) -> Value {
    let stats = report.stats.as_ref();
    let methods = stats.into_iter().flat_map(methods).filter(|&(_, reads)| reads > 0);
    let places = stats.into_iter().flat_map(places).filter(|(_, verified)| verified.pages > 0);
    let reading = json!({
        "check": args.check().1,
        "deep": report.deep,
        "replayed": report.replayed,
        "warning_count": report.warning_count,
        "warnings": report.warnings.iter().map(of_warning).collect::<Value>(),
        "kernel": args.common.kernel().name(),
        "io": args.reading.io.name(),
        "io_used": methods.map(|(name, _)| name).collect::<Value>(),
        "io_fallback": report.fallback_reason,
        "placement": args.reading.placement.name(),
        "strict_placement": args.reading.strict_placement,
        "placement_used": places.map(|(name, _)| name).collect::<Value>(),
        "not_covered": report.not_covered.iter().map(|it| it.name()).collect::<Value>(),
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

/// All but the findings.
pub fn of_report(report: &Report, time: Duration) -> Value {
    json!({
        "files": report.files,
        "pages": report.pages,
        "bytes": report.bytes,
        "new_pages": report.new_pages,
        "damaged_pages": report.damaged_pages,
        "damaged_files": report.damaged_files,
        "replay_pages": report.replay_pages,
        "undecided_pages": report.undecided_pages,
        "rewritten_pages": report.rewritten_pages,
        "changed_files": report.changed_files,
        "discrepancy_count": report.discrepancy_count,
        "skipped_count": report.skipped_count,
        "error_count": report.error_count,
        "targets": report.targets.iter().map(of_target).collect::<Value>(),
        "pagesum_version": env!("CARGO_PKG_VERSION"),
        "started_at": report.started_at.map(console::time),
        "seconds": time.as_secs_f64(),
        "jobs": report.jobs,
    })
}

pub fn of_discrepancy(discrepancy: &Discrepancy) -> Value {
    let fields = json!({
        "path": printable(&discrepancy.path),
        "kind": discrepancy.kind.name(),
        "detail": discrepancy.detail,
        "listed_bytes": discrepancy.listed_bytes,
        "found_bytes": discrepancy.found_bytes,
    });
    merge([fields, of_names(&discrepancy.names)])
}

fn of_names(names: &Names) -> Value {
    json!({
        "database_name": names.database,
        "relation": names.relation,
        "owner": names.owner,
        "relation_kind": names.kind.map(RelationKind::name),
    })
}

pub fn of_warning(warning: &Warning) -> Value {
    json!({ "path": printable(&warning.path), "kind": warning.kind.name(), "detail": warning.detail })
}

fn of_skipped(skipped: &Skipped) -> Value {
    json!({ "path": printable(&skipped.path), "reason": skipped.reason })
}

pub fn of_damage(damage: &Damage) -> Value {
    let fields = json!({
        "path": printable(&damage.path),
        "block": damage.block,
        "relation_block": damage.relation_block,
        "blocks": damage.blocks,
        "kind": damage.kind.name(),
        "detail": damage.detail,
        "fork": damage.fork.name(),
        "filenode": damage.filenode,
        "database": damage.database,
        "tablespace": damage.tablespace,
        "stored_checksum": damage.stored_checksum,
        "computed_checksum": damage.computed_checksum,
        "lsn": damage.lsn.map(lsn),
    });
    merge([fields, of_names(&damage.names)])
}

pub fn of_error(error: &Error) -> Value {
    json!({
        "path": error.path().map(printable),
        "kind": error.kind().name(),
        "reason": error.reason().map(ErrorReason::name),
        "message": error.message(),
    })
}

fn of_target(target: &Target) -> Value {
    json!({
        "path": printable(&target.path),
        "kind": target.kind.name(),
        "state": target.state.name(),
        "is_standby": target.is_standby,
        "version": target.major_version,
        "page_size": target.page_size.bytes(),
        "segment_pages": target.segment_pages,
        "wal_start": target.wal_range.as_ref().map(|range| lsn(*range.start())),
        "wal_end": target.wal_range.as_ref().map(|range| lsn(*range.end())),
        // As text, since many readers of JSON would round it.
        "system_identifier": target.system_identifier.map(|it| it.to_string()),
        "manifest": target.manifest.as_ref().map(printable),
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
        "reads_direct": stats.reads_direct,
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
