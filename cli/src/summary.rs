//! Reports for people.

use std::collections::BTreeSet;
use std::time::Duration;

use pagesum::cluster::{ClusterState, Damage, DamageKind, Error, ErrorKind, Fork};
use pagesum::cluster::{Outcome, Report, printable};
use pagesum::stream::Stats;

use crate::args::VerifyArgs;
use crate::console::{self, count, size};

/// Skipped files are no alarm, and must not bury what is.
const MAX_SKIPPED_LINES: usize = 20;
const MAX_QUERIES: usize = 10;

/// The error, and the flag that helps, which the library cannot know.
pub fn with_advice(error: &Error) -> String {
    let advice = match error.kind() {
        ErrorKind::ChecksumsOff => {
            "; check the page headers with --headers-only, or turn checksums on with `pagesum enable`"
        }
        _ if error.is_foreign() => "",
        _ if error.path().is_some_and(|path| path.ends_with("pg_control") && path.is_file()) => {
            "; to check the pages all the same, give --page-size"
        }
        _ => "",
    };
    format!("{error}{advice}")
}

pub fn print_errors(report: &Report) {
    report.errors.iter().for_each(|error| console::error(with_advice(error)));
    more(report.error_count, report.errors.len()).into_iter().for_each(console::error);
}

fn more(total: u64, listed: usize) -> Option<String> {
    (total > listed as u64).then(|| format!("... and {} more", total - listed as u64))
}

/// One line for each finding.
pub fn findings(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    let classes = [
        ("damaged", &report.damaged, report.damaged_pages + report.damaged_files),
        ("needs replay", &report.replay, report.replay_pages),
        ("undecided", &report.undecided, report.undecided_pages),
    ];
    for (class, list, total) in classes {
        lines.extend(list.iter().map(|damage| format!("{class}: {damage}")));
        lines.extend(more(total, list.len()).map(|more| format!("{class}: {more} (--max-report)")));
    }
    let skipped = &report.skipped[..report.skipped.len().min(MAX_SKIPPED_LINES)];
    lines.extend(
        skipped.iter().map(|it| format!("skipped: {}: {}", printable(&it.path), it.reason)),
    );
    lines.extend(more(report.skipped_count, skipped.len()).map(|more| format!("skipped: {more}")));
    lines
}

/// `2,884 pages (3 new) in 950 files, 22.53 MiB in 0.01 s`
pub fn amounts(report: &Report, time: Duration) -> String {
    let (pages, files) = (count(report.pages, "page"), count(report.files, "file"));
    let (new, bytes, seconds) = (report.new_pages, size(report.bytes), time.as_secs_f64());
    format!("{pages} ({new} new) in {files}, {bytes} in {seconds:.2} s")
}

pub fn damage_counts(report: &Report) -> String {
    let counts = [(report.damaged_pages, "page"), (report.damaged_files, "file")];
    let parts = counts.iter().filter(|part| part.0 > 0).map(|&(n, noun)| count(n, noun));
    parts.collect::<Vec<_>>().join(" and ")
}

/// How to get from a damaged file to the name of its table.
pub fn name_queries(damaged: &[Damage]) -> Vec<String> {
    let relations: BTreeSet<_> =
        damaged.iter().map(|it| (it.database, it.tablespace, it.filenode)).collect();
    let mut lines = Vec::new();
    for &(database, tablespace, filenode) in relations.iter().take(MAX_QUERIES) {
        let place = match database {
            Some(0) => "in any database".into(),
            Some(oid) => format!("in the database with OID {oid}"),
            None => "in the file's database".into(),
        };
        let tablespace = tablespace.unwrap_or(0);
        lines.push(format!("  SELECT pg_filenode_relation({tablespace}, {filenode});  -- {place}"));
    }
    if !lines.is_empty() {
        lines.insert(0, "To name the tables and indexes:".into());
        lines.extend(more(relations.len() as u64, MAX_QUERIES).map(|more| format!("  {more}")));
        lines.push("  SELECT oid, datname FROM pg_database;  -- names the databases".into());
    }
    lines
}

pub fn of_verify(report: &Report, args: &VerifyArgs, time: Duration) -> Vec<String> {
    let mut lines = findings(report);
    if report.targets.is_empty() {
        return lines;
    }
    lines.extend(name_queries(&report.damaged));
    lines.extend(notes(report));
    if args.reading.stats {
        lines.extend(report.stats.iter().flat_map(stats));
        lines.extend(report.fallback_reason.clone());
        lines.extend(report.stats.is_none().then(|| "Archives bypass the read pipeline.".into()));
    }
    let rate = size((report.bytes as f64 / time.as_secs_f64()) as u64);
    let kernel = args.common.kernel();
    lines.push(format!("Checked {} ({rate}/s, {kernel}).", amounts(report, time)));
    let errors = count(report.error_count, "error");
    lines.push(match report.outcome() {
        Outcome::Sound if args.headers_only => {
            "All page headers are sound. No checksum was tested.".into()
        }
        Outcome::Sound => "All pages are sound.".into(),
        Outcome::Damaged if report.error_count > 0 => {
            format!("DAMAGED: {}. Also {errors}.", damage_counts(report))
        }
        Outcome::Damaged => format!("DAMAGED: {}.", damage_counts(report)),
        Outcome::NeedsReplay if args.trust_replay => "No damage found.".into(),
        Outcome::NeedsReplay => "No damage found, but not all is sound; see --trust-replay.".into(),
        _ if report.error_count == 0 => {
            let pages = count(report.undecided_pages, "page");
            format!("INCOMPLETE: no damage found, but {pages} stayed undecided; check again.")
        }
        _ => format!("INCOMPLETE: no damage found, but {errors}."),
    });
    lines
}

fn notes(report: &Report) -> Vec<String> {
    let any = |state| report.targets.iter().any(|target| target.state == state);
    let damaged = &report.damaged;
    let all_damage = |is: fn(&Damage) -> bool| !damaged.is_empty() && damaged.iter().all(is);
    let mut notes = Vec::new();
    if any(ClusterState::Running) {
        notes.push(format!(
            "The server is running: {} sound when read again, {} undecided, {} shrank or vanished.",
            count(report.rewritten_pages, "page"),
            count(report.undecided_pages, "page"),
            count(report.changed_files, "file"),
        ));
    }
    if any(ClusterState::Crashed) {
        let note = "The cluster was not shut down cleanly, and no server was seen: recovery may \
                    mend torn pages. If one runs out of sight, give --live.";
        notes.push(note.into());
    }
    if report.replay_pages > 0 {
        let pages = count(report.replay_pages, "page");
        notes.push(format!(
            "{pages} changed while being copied; replaying the WAL should mend that."
        ));
    }
    let cuts = [DamageKind::PartialPage, DamageKind::MissingSegment, DamageKind::ShortSegment];
    if any(ClusterState::Backup) && damaged.iter().any(|damage| cuts.contains(&damage.kind)) {
        let note = "A relation that grew, shrank or was dropped during the backup can look cut \
                    off. To tell, restore the backup, let it recover, and check that cluster.";
        notes.push(note.into());
    }
    if all_damage(|damage| damage.fork == Fork::FreeSpaceMap) {
        notes.push("What is listed lies in free space maps, which the server rebuilds.".into());
    }
    if all_damage(|damage| damage.stored_checksum == Some(0)) && report.damaged_pages > 1 {
        notes
            .push("These pages hold no checksum. If checksums are off, use --headers-only.".into());
    }
    notes
}

fn stats(stats: &Stats) -> [String; 4] {
    let seconds = |time: Duration| format!("{:.3} s", time.as_secs_f64());
    let places = crate::json::places(stats).map(|(name, verified)| {
        format!("{name} {} in {}", count(verified.pages, "page"), seconds(verified.time))
    });
    let methods = crate::json::methods(stats).map(|(name, reads)| format!("{name} {reads}"));
    [
        format!(
            "Reads: {} ({}), {} cold, {} retried, {:.1} pages each",
            stats.reads,
            methods.join(", "),
            stats.reads_cold,
            stats.retries,
            stats.pages_read as f64 / stats.reads.max(1) as f64
        ),
        format!(
            "Depth reached: {}; waiting for I/O: {}; copying: {}",
            stats.max_depth,
            seconds(stats.io_wait),
            seconds(stats.copy_time)
        ),
        format!("Verified: {}", places.join(", ")),
        format!(
            "Workers: {} at most; overflows: {}; taken back: {}",
            stats.max_workers, stats.overflows, stats.taken_back
        ),
    ]
}
