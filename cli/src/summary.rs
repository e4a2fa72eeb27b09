//! Reports for people.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use pagesum::cluster::{ClusterState, Damage, DamageKind, Error, ErrorKind, ErrorReason};
use pagesum::cluster::{NotCovered, Outcome, Report, Target, printable};
use pagesum::stream::Stats;

use crate::advice;
use crate::args::VerifyArgs;
use crate::console::{self, count, size};

const MAX_QUERIES: usize = 10;
const MAX_WARNINGS: usize = 20;
const MAX_SOURCES: usize = 10;
const MAX_PATHS_OF_A_SOURCE: usize = 3;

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
        (_, Some(ErrorReason::WalElsewhere)) => {
            "; give pg_wal.tar too, or name the WAL archive with --wal-dir"
        }
        (_, Some(ErrorReason::NeedsMoreWal)) => {
            "; name the WAL archive with --wal-dir, or let the standby catch up and check again"
        }
        (_, Some(ErrorReason::EarlierBackupNotGiven)) => {
            "; give the full backup and every incremental backup since in one command"
        }
        (_, Some(ErrorReason::WalGap)) => {
            "; look for the missing segments, and take a new backup if they are gone"
        }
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
        let role = if target.is_standby { " standby" } else { "" };
        match (target.state, &target.manifest) {
            _ if !names_manifests => format!("{cluster}."),
            (_, Some(manifest)) => {
                format!("{cluster}: a backup, matched with {}.", printable(manifest))
            }
            (ClusterState::Backup, None) => format!("{cluster}: a backup; no manifest was used."),
            (ClusterState::Unknown, None) => format!("{cluster}; no manifest was used."),
            (state, None) => format!("{cluster}: {}{role}; no manifest was used.", state.name()),
        }
    };
    let mut sources = BTreeMap::<_, Vec<_>>::new();
    for target in &report.targets {
        sources.entry(describe(target)).or_default().push(&target.path);
    }
    let line = |(source, paths): (&String, &Vec<_>)| {
        let shown = paths.iter().take(MAX_PATHS_OF_A_SOURCE).map(|it: &&PathBuf| printable(it));
        let paths = Vec::from_iter(shown.chain(more(paths.len(), MAX_PATHS_OF_A_SOURCE)));
        match report.targets.len() {
            1 => source.clone(),
            _ => format!("{}: {source}", paths.join(", ")),
        }
    };
    let began = report.started_at.map(console::time).unwrap_or_default();
    let mut lines = vec![format!("pagesum {}, begun at {began}.", env!("CARGO_PKG_VERSION"))];
    lines
        .extend(sources.iter().take(MAX_SOURCES).map(line).chain(more(sources.len(), MAX_SOURCES)));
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
        lines.push(format!("  {};  -- {place}", advice::identify(tablespace, filenode)));
    }
    if !lines.is_empty() {
        lines.insert(0, "To name the tables and indexes:".into());
        lines.extend(more(relations.len(), MAX_QUERIES).map(|more| format!("  {more}")));
        lines.push("  SELECT oid, datname FROM pg_database;  -- names the databases".into());
    }
    lines
}

/// Any warnings, and then the summary, which opens with the report's verdict or with `overruling`.
pub fn of_verify(
    report: &Report,
    overruling: Option<String>,
    args: &VerifyArgs,
    time: Duration,
) -> Vec<String> {
    if report.targets.is_empty() {
        let own = (report.outcome() == Outcome::Damaged).then(|| verdict(report, args));
        return Vec::from_iter(overruling.or(own));
    }
    let warnings = report.warnings.iter().take(MAX_WARNINGS);
    let mut lines: Vec<_> = warnings.map(|warning| format!("warning: {warning}")).collect();
    lines.extend(
        more(report.warning_count as usize, lines.len()).map(|it| format!("warning: {it}")),
    );
    lines.push(overruling.unwrap_or_else(|| verdict(report, args)));
    lines.extend(origin(report, true));
    let rate = size((report.bytes as f64 / time.as_secs_f64()) as u64);
    lines.push(format!("Checked {} ({rate}/s, {}).", amounts(report, time), args.common.kernel()));
    let not_covered: Vec<_> = report.not_covered.iter().map(ToString::to_string).collect();
    lines.push(format!("Not covered: {}.", not_covered.join("; ")));
    lines.extend(notes(report));
    if args.reading.stats {
        lines.extend(report.stats.iter().flat_map(stats));
        lines.extend(report.fallback_reason.clone());
        lines.extend(report.stats.is_none().then(|| "A pipe is read without the stream.".into()));
    }
    lines
}

fn verdict(report: &Report, args: &VerifyArgs) -> String {
    let errors = count(report.error_count, "error");
    let all = |is: fn(&Target) -> bool| report.targets.iter().all(is);
    let subject = match () {
        () if report.not_covered.contains(&NotCovered::OtherRelations) => "what was checked",
        () if all(|it| it.state == ClusterState::Backup) => "the backup",
        () if report.targets.len() == 1 => "the cluster",
        () => "what was checked",
    };
    match report.outcome() {
        Outcome::Sound if args.headers_only => {
            format!("SOUND: no damage was found in {subject}, but no checksum was tested.")
        }
        Outcome::Sound if args.pages_only => "SOUND: all pages are sound.".into(),
        Outcome::Sound => format!("SOUND: no damage was found in {subject}."),
        Outcome::Damaged if report.error_count > 0 => format!(
            "DAMAGED: damage was found in {}, and {errors} left the check incomplete.",
            damage_counts(report)
        ),
        Outcome::Damaged => format!("DAMAGED: damage was found in {}.", damage_counts(report)),
        Outcome::NeedsReplay if args.trust_replay => {
            "SOUND: no damage was found, except in pages that WAL replay should rewrite.".into()
        }
        Outcome::NeedsReplay => {
            "INCOMPLETE: some pages fail, and only the WAL can tell whether replay rewrites them."
                .into()
        }
        _ if report.discrepancy_count > 0 => format!(
            "INCOMPLETE: no page is damaged, but the backup differs from its records in {}.",
            count(report.discrepancy_count, "place")
        ),
        _ if report.error_count == 0 => format!(
            "INCOMPLETE: no damage was found, but {} kept changing, so check again.",
            count(report.undecided_pages, "page")
        ),
        _ => format!("INCOMPLETE: no damage was found, but {errors} left the check incomplete."),
    }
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
        let note = "The cluster was not shut down cleanly, and no server was found. If one is \
                    running in another container or on another host, give --live.";
        notes.push(note.into());
    }
    if report.replay_pages > 0 {
        let pages = count(report.replay_pages, "page");
        notes.push(format!("{pages} changed while being copied; see --trust-replay."));
    }
    if report.replayed > 0 {
        notes.push(format!(
            "WAL replay rewrites or drops {} that would otherwise count as damage.",
            count(report.replayed, "place")
        ));
    }
    let has_names = damaged.iter().any(|it| it.names.relation.is_some());
    if has_names
        && report.targets.iter().any(|it| it.state != ClusterState::Stopped || it.is_standby)
    {
        notes.push(
            "The names are those in the catalogs' files, which may lack the latest changes.".into(),
        );
    }
    let awaits_replay = |it: &Target| {
        matches!(it.state, ClusterState::Backup | ClusterState::Crashed)
            || it.is_standby && it.state == ClusterState::Stopped
    };
    if !report.deep && !damaged.is_empty() && report.targets.iter().any(awaits_replay) {
        let note = "WAL replay may repair torn pages and files that changed size. To find out, \
                    check again without --pages-only.";
        notes.push(note.into());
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
            "Reads: {} ({}), {} cold, {} direct, {} retried, {:.1} pages each",
            stats.reads,
            methods.join(", "),
            stats.reads_cold,
            stats.reads_direct,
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
