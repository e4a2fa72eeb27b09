//! Reports for people.

use std::collections::BTreeSet;
use std::time::Duration;

use pagesum::cluster::{ClusterState, Damage, DamageKind, Error, ErrorKind, ErrorReason, Fork};
use pagesum::cluster::{Outcome, Report, Target, printable};
use pagesum::stream::Stats;

use crate::advice;
use crate::args::VerifyArgs;
use crate::console::{self, count, size};

const MAX_QUERIES: usize = 10;
const MAX_WARNINGS: usize = 20;
const MAX_SOURCES: usize = 10;

/// The error, and the flag that helps, which the library cannot know.
pub fn with_advice(error: &Error) -> String {
    let advice = match (error.kind(), error.reason()) {
        (ErrorKind::ChecksumsOff, Some(ErrorReason::ReadOnlyVersion)) => {
            "; check the page headers with --headers-only"
        }
        (ErrorKind::ChecksumsOff, _) => {
            "; check the page headers with --headers-only, or turn checksums on with `pagesum enable`"
        }
        (_, Some(ErrorReason::UnknownEnd)) => "; give --end-lsn",
        (_, Some(ErrorReason::WalElsewhere)) => "; give its archive too, or --wal-dir",
        (_, Some(ErrorReason::OtherChecksum)) => "; name them with --manifest-checksums",
        // Not for one in an archive, whose pages were checked.
        (ErrorKind::BadControlFile, _)
        | (_, Some(ErrorReason::WrongCrc | ErrorReason::UnknownVersion))
            if error.path().is_some_and(|path| path.is_file()) =>
        {
            "; to check the pages all the same, give --page-size"
        }
        _ => "",
    };
    format!("{error}{advice}")
}

fn more(total: usize, listed: usize) -> Option<String> {
    (total > listed).then(|| format!("... and {} more", total - listed))
}

/// Which program looked at which clusters, and when.
pub fn origin(report: &Report, names_manifests: bool) -> Vec<String> {
    let describe = |target: &Target| {
        let cluster = target.major_version.zip(target.system_identifier);
        let cluster = cluster.map_or("No pg_control".into(), |(version, identifier)| {
            format!("PostgreSQL {version}, system identifier {identifier}")
        });
        match (target.state, &target.manifest) {
            _ if !names_manifests => format!("{cluster}."),
            (_, Some(manifest)) => {
                format!("{cluster}: a backup, matched with {}.", printable(manifest))
            }
            (ClusterState::Backup, None) => format!("{cluster}: a backup; no manifest was used."),
            (ClusterState::Unknown, None) => format!("{cluster}; no manifest was used."),
            (state, None) => format!("{cluster}: {}; no manifest was used.", state.name()),
        }
    };
    let sources: BTreeSet<_> = report.targets.iter().map(describe).collect();
    let began = report.started_at.map(console::time).unwrap_or_default();
    let mut lines = vec![format!("pagesum {}, begun at {began}.", env!("CARGO_PKG_VERSION"))];
    lines.extend(sources.iter().take(MAX_SOURCES).cloned().chain(more(sources.len(), MAX_SOURCES)));
    lines
}

/// `2,884 pages (3 new) in 950 files, 22.53 MiB in 0.01 s`
pub fn amounts(report: &Report, time: Duration) -> String {
    let (pages, files) = (count(report.pages, "page"), count(report.files, "file"));
    let (new, bytes, seconds) = (report.new_pages, size(report.bytes), time.as_secs_f64());
    format!("{pages} ({new} new) in {files}, {bytes} in {seconds:.2} s")
}

pub fn damage_counts(report: &Report) -> String {
    let others = if report.deep { report.discrepancy_count } else { 0 };
    let counts = [(report.damaged_pages, "page"), (report.damaged_files + others, "file")];
    let parts = counts.iter().filter(|part| part.0 > 0).map(|&(n, noun)| count(n, noun));
    parts.collect::<Vec<_>>().join(" and ")
}

/// How to get from a damaged file to the name of its table.
pub fn name_queries(damaged: &[Damage]) -> Vec<String> {
    let unnamed = damaged.iter().filter(|it| it.names.relation.is_none());
    let relations: BTreeSet<_> =
        unnamed.map(|it| (it.database, it.tablespace, it.filenode)).collect();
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
        lines.extend(more(relations.len(), MAX_QUERIES).map(|more| format!("  {more}")));
        lines.push("  SELECT oid, datname FROM pg_database;  -- names the databases".into());
    }
    lines
}

pub fn of_verify(report: &Report, args: &VerifyArgs, time: Duration) -> Vec<String> {
    if report.targets.is_empty() {
        return Vec::new();
    }
    let warnings = report.warnings.iter().take(MAX_WARNINGS);
    let mut lines: Vec<_> = warnings.map(|warning| format!("warning: {warning}")).collect();
    lines.extend(
        more(report.warning_count as usize, lines.len()).map(|it| format!("warning: {it}")),
    );
    lines.extend(name_queries(&report.damaged));
    lines.extend(advice::next_steps(report));
    lines.extend(notes(report));
    if args.reading.stats {
        lines.extend(report.stats.iter().flat_map(stats));
        lines.extend(report.fallback_reason.clone());
        lines.extend(report.stats.is_none().then(|| "A pipe is read without the stream.".into()));
    }
    let rate = size((report.bytes as f64 / time.as_secs_f64()) as u64);
    let kernel = args.common.kernel();
    let not_covered: Vec<_> = report.not_covered.iter().map(ToString::to_string).collect();
    lines.extend(origin(report, true));
    lines.push(format!("Checked {} ({rate}/s, {kernel}).", amounts(report, time)));
    lines.push(format!("Not covered: {}.", not_covered.join("; ")));
    let errors = count(report.error_count, "error");
    let differences = count(report.discrepancy_count, "place");
    lines.push(match report.outcome() {
        Outcome::Sound if args.headers_only => {
            "All page headers are sound. No checksum was tested.".into()
        }
        Outcome::Sound if report.deep => {
            "All pages are sound, and the deep checks found no damage.".into()
        }
        Outcome::Sound => "All pages are sound.".into(),
        Outcome::Damaged if report.error_count > 0 => {
            format!("DAMAGED: {}. Also {errors}.", damage_counts(report))
        }
        Outcome::Damaged => format!("DAMAGED: {}.", damage_counts(report)),
        Outcome::NeedsReplay if args.trust_replay => "No damage found.".into(),
        Outcome::NeedsReplay => "No damage found, but not all is sound; see --trust-replay.".into(),
        _ if report.discrepancy_count > 0 => {
            format!("INCOMPLETE: no damaged page, but the backup is amiss in {differences}.")
        }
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
    if report.replayed > 0 {
        notes.push(format!(
            "Replaying the WAL mends or drops {} that failed.",
            count(report.replayed, "place")
        ));
    }
    let has_names = damaged.iter().any(|it| it.names.relation.is_some());
    if has_names
        && (any(ClusterState::Running) || any(ClusterState::Crashed) || any(ClusterState::Backup))
    {
        notes.push(
            "The names are those in the catalogs' files, which may lack the latest changes.".into(),
        );
    }
    let cuts = [DamageKind::PartialPage, DamageKind::MissingSegment, DamageKind::ShortSegment];
    if any(ClusterState::Backup)
        && !report.deep
        && damaged.iter().any(|damage| cuts.contains(&damage.kind))
    {
        let note = "A relation that grew, shrank or was dropped during the backup can look cut \
                    off. To tell, check again without --pages-only.";
        notes.push(note.into());
    }
    if all_damage(|damage| damage.fork == Fork::FreeSpaceMap) {
        notes.push("What is listed lies in free space maps, which the server rebuilds.".into());
    }
    // Where a `pg_control` says that they are on, one such page is no reason to doubt it.
    if all_damage(|it| it.kind == DamageKind::ChecksumMismatch && it.stored_checksum == Some(0))
        && (report.damaged_pages > 1 || report.targets.iter().any(|it| it.major_version.is_none()))
    {
        notes.push(
            "What is listed holds no checksum. If checksums are off, use --headers-only.".into(),
        );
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
