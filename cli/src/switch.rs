//! `pagesum enable` and `pagesum disable`

use std::time::{Duration, Instant};

use pagesum::cluster::{self, OnDamage, SwitchOptions, SwitchOutcome, SwitchReport, SyncMethod};
use serde_json::json;

use crate::args::{self, EnableArgs, Format, SwitchArgs};
use crate::console::{self, Exit, count};
use crate::findings::Printer;
use crate::progress::Progress;
use crate::{data_dir, json, signals, summary};

pub fn enable(args: &EnableArgs) -> Result<Exit, String> {
    let on_damage = match args.on_damage {
        args::OnDamage::Refuse => OnDamage::Refuse,
        args::OnDamage::Skip => OnDamage::Skip,
        args::OnDamage::Stamp => OnDamage::Stamp,
    };
    run(&args.switch, SwitchOptions::default().on_damage(on_damage), args.max_report, true)
}

pub fn disable(args: &SwitchArgs) -> Result<Exit, String> {
    run(args, SwitchOptions::default(), None, false)
}

fn run(
    args: &SwitchArgs,
    options: SwitchOptions,
    max_report: Option<usize>,
    on: bool,
) -> Result<Exit, String> {
    let data_dir = data_dir::choose(args.data_dir.as_ref().or(args.pgdata.as_ref()))?;
    let sync = match args.sync_method {
        _ if args.no_sync => SyncMethod::None,
        args::SyncMethod::Fsync => SyncMethod::Fsync,
        args::SyncMethod::Syncfs => SyncMethod::Syncfs,
    };
    let format = args.common.format(args.json_lines);
    let (max_lines, max_kept) = format.caps(max_report);
    let progress = Progress::start(args.common.no_progress || !on);
    let printer = Printer::new(format, max_lines, false, progress);
    let options = args.common.jobs.into_iter().fold(options, SwitchOptions::jobs);
    let options = options.kernel(args.common.kernel()).dry_run(args.dry_run).sync(sync);
    let options = options.max_report(max_kept).observer(printer.clone());

    signals::catch();
    let began = Instant::now();
    let result = if on {
        cluster::enable(&data_dir, &options)
    } else {
        cluster::disable(&data_dir, &options)
    };
    let time = began.elapsed();
    printer.finish(result.as_ref().ok().map(|report| &report.scan));

    let report = result.map_err(|error| {
        let failure = json!({ "outcome": "failed", "errors": [json::of_error(&error)] });
        match format {
            Format::Text => {}
            Format::Json => console::write_stdout(&format!("{failure:#}\n")),
            Format::JsonLines => {
                console::write_stdout(&format!("{}\n", json::with_type("summary", failure)));
            }
        }
        format!("{error}\npagesum: the checksum setting is unchanged")
    })?;
    let exit = if report.outcome == SwitchOutcome::Refused { Exit::Damage } else { Exit::Success };
    if format == Format::Text {
        console::print_lines(&describe(&report, args.dry_run, on, time), exit);
    } else {
        let own = json!({
            "outcome": report.outcome.name(),
            "files_written": report.files_written,
            "pages_written": report.pages_written,
            "kernel": args.common.kernel().name(),
        });
        let fields = json::merge([own, json::of_report(&report.scan, time)]);
        json::print_summary(fields, &report.scan, format);
    }
    if console::is_report_lost() && report.outcome == SwitchOutcome::Changed {
        console::error(did_change(on));
    }
    Ok(console::conclude(exit))
}

/// An exit that is not 0 would otherwise be read as "unchanged".
pub fn did_change(on: bool) -> String {
    format!("the setting did change: checksums are now {}", if on { "on" } else { "off" })
}

fn describe(report: &SwitchReport, dry_run: bool, on: bool, time: Duration) -> Vec<String> {
    let scan = &report.scan;
    let mut lines = summary::name_queries(&scan.damaged);
    lines.extend(summary::origin(scan, false));
    if scan.files > 0 {
        lines.push(format!(
            "Read {}. {} {} in {}.",
            summary::amounts(scan, time),
            if dry_run { "Would write" } else { "Wrote" },
            count(report.pages_written, "page"),
            count(report.files_written, "file")
        ));
    }
    let (setting, damage) = (if on { "on" } else { "off" }, summary::damage_counts(scan));
    lines.push(match report.outcome {
        SwitchOutcome::AlreadySet => format!("Checksums are already {setting}."),
        SwitchOutcome::DryRun => {
            format!("Checksums would be turned {setting}. Nothing was written.")
        }
        SwitchOutcome::Refused => {
            format!("DAMAGED: {damage}. Checksums stay off; mend that, or see --on-damage.")
        }
        _ if damage.is_empty() => format!("Checksums are {setting}."),
        _ => format!("Checksums are {setting}, in spite of damage to {damage}."),
    });
    lines
}
