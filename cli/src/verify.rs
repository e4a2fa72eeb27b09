//! `pagesum verify`

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use pagesum::cluster::{self, Outcome, Report, VerifyOptions, printable};
use pagesum::stream::{EngineOptions, StreamOptions};
use pagesum_backups::{Checker, PathsReport};

use crate::args::{CommonArgs, Format, RECHECK_MS, SizeArgs, VerifyArgs};
use crate::backups::{self, prometheus::Metrics};
use crate::console::{self, Exit};
use crate::findings::Printer;
use crate::progress::Progress;
use crate::{advice, json, paths, signals, summary};

pub fn run(args: &VerifyArgs) -> Result<Exit, String> {
    let files = [&args.unattended.state, &args.unattended.prometheus];
    if let [Some(state), Some(metrics)] = files.map(|it| std::path::absolute(it.as_ref()?).ok())
        && state == metrics
    {
        return Err("--state and --prometheus must name different files".into());
    }
    let paths = paths::to_verify(args.pgdata.as_ref(), &args.paths);
    let shown =
        paths.as_ref().unwrap_or(&args.paths).iter().map(|it| pagesum_backups::without_secret(it));
    let mut metrics = Metrics::new(Vec::from_iter(shown.map(printable)).join(" "));
    let result = paths.and_then(|paths| check(args, &paths, &mut metrics));
    // A run that failed must not leave the last run's "sound" behind.
    let exit = *result.as_ref().unwrap_or(&Exit::Trouble);
    if let Some(path) = &args.unattended.prometheus
        && let Err(cause) = metrics.write(path, exit)
    {
        console::error(format!("{}: cannot write the metrics: {cause}", printable(path)));
        return result.map(|exit| if exit == Exit::Damage { exit } else { Exit::Trouble });
    }
    result
}

fn check(args: &VerifyArgs, paths: &[PathBuf], metrics: &mut Metrics) -> Result<Exit, String> {
    let (oids, names) = args.databases()?;
    let format = args.common.format(args.json_lines);
    let (max_lines, max_kept) = format.caps(args.max_report);
    let options = options(args).databases(oids).database_names(names).max_report(max_kept);
    let from_stdin = paths.iter().any(|path| path.as_os_str() == "-");
    if from_stdin {
        refuse_for_stdin(args, paths)?;
    }
    let nightly = backups::options(args)?;
    let printer = Printer::new(format, max_lines, true, Progress::start(args.common.no_progress));
    printer.set_deep(!args.pages_only);
    let nightly = nightly.observer(printer.clone());
    signals::catch();
    let began = Instant::now();
    let fail = |error: &dyn std::fmt::Display| {
        printer.finish(None);
        error.to_string()
    };
    if from_stdin {
        let stdin = signals::Stdin::new()
            .map_err(|it| fail(&format!("cannot read standard input: {it}")))?;
        let report = cluster::verify_archive(stdin, "-", &options.observer(printer.clone()));
        return Ok(conclude(&report, None, &printer, args, began.elapsed()));
    }

    let nightly = nightly.max_report_per_backup(max_lines.min(backups::MAX_KEPT));
    let checker = Checker::new(nightly.verify(options));
    let found = paths.iter().map_while(|path| checker.find_repository(path).transpose());
    let repositories = found.collect::<Result<Vec<_>, _>>().map_err(|it| fail(&it))?;
    if repositories.len() == paths.len() {
        let report = checker.verify_repositories(&repositories).map_err(|it| fail(&it))?;
        printer.finish(None);
        metrics.add_repositories(&report);
        backups::print_report(&report, args, began.elapsed());
        return Ok(console::conclude(exit_for(report.outcome(), args)));
    }
    if args.repository.backup.is_some() {
        return Err(fail(&"--backup needs a repository, or a directory of backups"));
    }
    let whole = checker.verify_paths(paths).map_err(|it| fail(&it))?;
    metrics.add_paths(&whole);
    Ok(conclude(&whole.report, Some(&whole), &printer, args, began.elapsed()))
}

fn refuse_for_stdin(args: &VerifyArgs, paths: &[PathBuf]) -> Result<(), &'static str> {
    match () {
        () if paths.len() > 1 => Err("standard input (-) must be the only path"),
        () if io::stdin().is_terminal() => {
            Err("standard input is a terminal; pipe a tar archive into it")
        }
        () if args.unattended.state.is_some() || args.repository.backup.is_some() => {
            Err("--state and --backup cannot be used with standard input")
        }
        () => Ok(()),
    }
}

fn exit_for(outcome: Outcome, args: &VerifyArgs) -> Exit {
    match outcome {
        Outcome::Sound => Exit::Success,
        Outcome::NeedsReplay if args.trust_replay => Exit::Success,
        Outcome::Damaged => Exit::Damage,
        _ => Exit::Trouble,
    }
}

/// Prints the summary of a check of paths, or of standard input if there is no `whole`.
fn conclude(
    report: &Report,
    whole: Option<&PathsReport>,
    printer: &Arc<Printer>,
    args: &VerifyArgs,
    time: Duration,
) -> Exit {
    let format = args.common.format(args.json_lines);
    printer.finish(Some(report));
    whole.iter().for_each(|it| backups::print_problems(&it.problems, format));
    let exit = exit_for(whole.map_or(report.outcome(), PathsReport::outcome), args);
    let plans = advice::plans(report, &printer.take_evidence(), &lasting_flags(args));
    if format == Format::Text {
        let lines = [
            whole.map(|it| backups::text::of_earlier(&it.earlier)).unwrap_or_default(),
            summary::of_verify(report, whole.and_then(backups::text::overruling), args, time),
            whole
                .map(|it| backups::text::of_paths(it, args.unattended.state.is_some()))
                .unwrap_or_default(),
            advice::as_text(&plans),
        ];
        return console::print_lines(&lines.concat(), exit);
    }
    let advice = serde_json::json!({ "advice": advice::as_json(&plans) });
    let fields =
        [json::of_verify(report, args, time), whole.map(backups::json::of_paths).into(), advice];
    json::print_summary(json::merge(fields), report, format);
    console::conclude(exit)
}

/// The options that describe a cluster or spare its disks, which the next check of it needs too.
fn lasting_flags(args: &VerifyArgs) -> Vec<String> {
    let flags = [
        args.headers_only.then(|| "--headers-only".into()),
        args.checksums_only.then(|| "--checksums-only".into()),
        args.wal_dir.as_ref().map(|it| format!("--wal-dir {}", advice::quote_path(it))),
        args.live.then(|| "--live".into()),
        (args.recheck_ms != RECHECK_MS).then(|| format!("--recheck-ms {}", args.recheck_ms)),
        args.sizes.page_size.map(|it| format!("--page-size {}", it.bytes())),
        args.sizes.segment_pages.map(|it| format!("--segment-pages {it}")),
        args.reading.max_rate.map(|it| format!("--max-rate {it}")),
    ];
    flags.into_iter().flatten().collect()
}

/// What `verify` and `bench` have in common.
pub fn basic_options(common: &CommonArgs, sizes: &SizeArgs) -> VerifyOptions {
    let mut options = VerifyOptions::default().kernel(common.kernel());
    options = common.jobs.into_iter().fold(options, VerifyOptions::jobs);
    options = sizes.page_size.into_iter().fold(options, VerifyOptions::page_size);
    sizes.segment_pages.into_iter().fold(options, VerifyOptions::segment_pages)
}

fn options(args: &VerifyArgs) -> VerifyOptions {
    let reading = &args.reading;
    let mut engine = EngineOptions::default().method(reading.io).placement(reading.placement);
    engine = engine.strict(reading.strict_placement);
    if let Some(workers) = reading.io_workers {
        engine = engine.workers(workers.into(), workers.into());
    }
    let stream = StreamOptions::default().memory_bytes(look_ahead_bytes(args));
    let stream = match reading.depth {
        Some(depth) => stream.depth(depth.into()),
        // Whole files copy fastest in the largest reads.
        None => stream.combine_bytes(1 << 20),
    };
    let options = basic_options(&args.common, &args.sizes);
    let options = reading.max_rate.into_iter().fold(options, VerifyOptions::max_rate);
    let options = args.end_lsn.into_iter().fold(options, VerifyOptions::end_lsn);
    let options = args.wal_dir.iter().fold(options, VerifyOptions::wal_dir);
    let options =
        args.manifest_checksums.into_iter().fold(options, VerifyOptions::manifest_checksum);
    let options = if args.deep { options.deep(true) } else { options.all_checks(!args.pages_only) };
    options
        .check(args.check().0)
        .filenodes(args.filenode.iter().copied())
        .tables(&args.table)
        .names(true)
        .assume_running(args.live)
        .recheck_time(Duration::from_millis(args.recheck_ms))
        .direct(reading.direct)
        .read_once(!reading.buffered)
        .engine(engine)
        .stream(stream)
}

/// The buffer of one job. Together they stay small, however many cores there are.
fn look_ahead_bytes(args: &VerifyArgs) -> usize {
    let jobs = args.common.jobs.or_else(|| thread::available_parallelism().ok());
    let jobs = jobs.map_or(1, usize::from);
    let bytes = match args.reading.depth {
        // Room for that many full reads in flight, and as many that wait to be verified.
        Some(depth) => usize::from(depth) * (512 << 10),
        None => ((64 << 20) / jobs).clamp(256 << 10, 8 << 20),
    };
    // Look-ahead is not paced, so it may hold a tenth of a second's worth at most.
    let paced = args.reading.max_rate.map_or(u64::MAX, |rate| rate.get() / 10 / jobs as u64);
    (bytes as u64).min(paced.max(32 << 10)) as usize
}
