//! `pagesum enable` and `pagesum disable`

use std::time::{Duration, Instant};

use pagesum::cluster::{self, OnDamage, SwitchOptions, SwitchOutcome, SwitchReport, SyncMethod};
use serde_json::json;

use crate::args::{self, EnableArgs, SwitchArgs};
use crate::console::{self, Exit, count};
use crate::progress::Progress;
use crate::{json, signals, summary};

pub fn enable(args: &EnableArgs) -> Result<Exit, String> {
    let on_damage = match args.on_damage {
        args::OnDamage::Refuse => OnDamage::Refuse,
        args::OnDamage::Skip => OnDamage::Skip,
        args::OnDamage::Stamp => OnDamage::Stamp,
    };
    let options = SwitchOptions::default().on_damage(on_damage).max_report(args.max_report);
    run(&args.switch, options, true)
}

pub fn disable(args: &SwitchArgs) -> Result<Exit, String> {
    run(args, SwitchOptions::default(), false)
}

fn run(args: &SwitchArgs, options: SwitchOptions, on: bool) -> Result<Exit, String> {
    let data_dir = args.data_dir.clone().map_or_else(args::default_data_dir, Ok)?;
    let sync = match args.sync_method {
        _ if args.no_sync => SyncMethod::None,
        args::SyncMethod::Fsync => SyncMethod::Fsync,
        args::SyncMethod::Syncfs => SyncMethod::Syncfs,
    };
    let progress = Progress::start(args.common.no_progress || !on);
    let options = args.common.jobs.into_iter().fold(options, SwitchOptions::jobs);
    let options = options.kernel(args.common.kernel()).dry_run(args.dry_run).sync(sync);
    let options = options.observer(progress.clone());

    signals::catch();
    let began = Instant::now();
    let result = if on {
        cluster::enable(&data_dir, &options)
    } else {
        cluster::disable(&data_dir, &options)
    };
    let time = began.elapsed();
    progress.clear();

    let report = result.map_err(|error| {
        if args.common.json {
            let failure = json!({ "outcome": "failed", "errors": [json::of_error(&error)] });
            console::print_json(&failure, Exit::Trouble);
        }
        format!("{error}\npagesum: the checksum setting is unchanged")
    })?;
    let exit = if report.outcome == SwitchOutcome::Refused { Exit::Damage } else { Exit::Success };
    if !args.common.json {
        return Ok(console::print_lines(&describe(&report, args.dry_run, on, time), exit));
    }
    let own = json!({
        "outcome": report.outcome.name(),
        "files_written": report.files_written,
        "pages_written": report.pages_written,
        "kernel": args.common.kernel().name(),
    });
    Ok(console::print_json(&json::merge([own, json::of_report(&report.scan, time)]), exit))
}

fn describe(report: &SwitchReport, dry_run: bool, on: bool, time: Duration) -> Vec<String> {
    let scan = &report.scan;
    let mut lines = summary::findings(scan);
    lines.extend(summary::name_queries(&scan.damaged));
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
