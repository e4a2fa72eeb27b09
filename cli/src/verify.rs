//! `pagesum verify`

use std::io::{self, IsTerminal};
use std::thread;
use std::time::{Duration, Instant};

use pagesum::cluster::{self, Outcome, VerifyOptions};
use pagesum::stream::{EngineOptions, StreamOptions};

use crate::args::{CommonArgs, Format, RECHECK_MS, SizeArgs, VerifyArgs};
use crate::console::{self, Exit};
use crate::findings::Printer;
use crate::progress::Progress;
use crate::{advice, json, paths, signals, summary};

pub fn run(args: &VerifyArgs) -> Result<Exit, String> {
    let paths = paths::to_verify(args.pgdata.as_ref(), &args.paths)?;
    let from_stdin = paths.iter().any(|path| path.as_os_str() == "-");
    if from_stdin && paths.len() > 1 {
        return Err("standard input (-) must be the only path".into());
    }
    if from_stdin && io::stdin().is_terminal() {
        return Err("standard input is a terminal; pipe a tar archive into it".into());
    }

    let (oids, names) = args.databases()?;
    let format = args.common.format(args.json_lines);
    let (max_lines, max_kept) = format.caps(args.max_report);
    let printer = Printer::new(format, max_lines, true, Progress::start(args.common.no_progress));
    printer.set_deep(!args.pages_only);
    let options = options(args).databases(oids).database_names(names);
    let options = options.max_report(max_kept).observer(printer.clone());
    signals::catch();
    let began = Instant::now();
    let report = match from_stdin.then(signals::Stdin::new) {
        Some(Ok(stdin)) => Ok(cluster::verify_archive(stdin, "-", &options)),
        Some(Err(cause)) => Err(format!("cannot read standard input: {cause}")),
        None => cluster::verify(&paths, &options).map_err(|error| error.to_string()),
    };
    let time = began.elapsed();
    printer.finish(report.as_ref().ok());
    let report = report?;

    let exit = match report.outcome() {
        Outcome::Sound => Exit::Success,
        Outcome::NeedsReplay if args.trust_replay => Exit::Success,
        Outcome::Damaged => Exit::Damage,
        _ => Exit::Trouble,
    };
    let plans = advice::plans(&report, &printer.take_evidence(), &lasting_flags(args));
    if format == Format::Text {
        let lines = [summary::of_verify(&report, args, time), advice::as_text(&plans)].concat();
        return Ok(console::print_lines(&lines, exit));
    }
    let advice = serde_json::json!({ "advice": advice::as_json(&plans) });
    let fields = json::merge([json::of_verify(&report, args, time), advice]);
    json::print_summary(fields, &report, format);
    Ok(console::conclude(exit))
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
