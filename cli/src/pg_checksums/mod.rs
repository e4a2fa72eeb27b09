//! A stand-in for pg_checksums: its flags, its standard output, its failure lines, its exit codes.

mod args;
mod log;

use std::ffi::OsString;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use pagesum::cluster::{self, ControlFile, Error, ErrorKind, ErrorReason, Report, printable};
use pagesum::cluster::{SwitchOptions, SwitchOutcome, VerifyOptions};

use crate::console::{self, Exit};
use crate::{data_dir, signals};
use args::{Args, Mode};
use log::{Log, log};

const FAILURE: Exit = Exit::Damage;
const HELP: &str = "\
pg_checksums, as pagesum provides it: checks the page checksums of a stopped cluster of
PostgreSQL 12 or later, or turns them on or off.

Usage:
  pg_checksums [OPTION]... [DATADIR]

Options:
 [-D, --pgdata=]DATADIR    the cluster; PGDATA if not given
  -c, --check              test every page (the default)
  -d, --disable            turn checksums off
  -e, --enable             write checksums, and turn them on
  -f, --filenode=FILENODE  test one relation alone
  -N, --no-sync            return before the changes are on disk
  -P, --progress           report progress on standard error
      --sync-method=METHOD fsync (the default) or syncfs
  -v, --verbose            name each file
  -V, --version            print the version
  -?, --help               print this text

`pagesum verify` also checks running clusters and backups.
";

pub fn run(arguments: &[OsString]) -> Exit {
    let output = match arguments.first().and_then(|first| first.to_str()) {
        Some("-?" | "--help") => Ok((HELP.into(), Exit::Success)),
        Some("-V" | "--version") => {
            let version = env!("CARGO_PKG_VERSION");
            Ok((format!("pg_checksums (PostgreSQL) 18.0 (pagesum {version})\n"), Exit::Success))
        }
        _ => args::parse(arguments)
            .and_then(|args| work(args).map_err(|message| format!("error: {message}"))),
    };
    let printed = output.map(|(text, exit)| console::print(&text, exit));
    match printed.inspect_err(|message| log(message)) {
        Ok(Exit::Success) => Exit::Success,
        _ => FAILURE,
    }
}

fn work(args: Args) -> Result<(String, Exit), String> {
    let args = &Args { data_dir: data_dir::resolve(args.data_dir)?, ..args };
    let control = ControlFile::read(&args.data_dir).map_err(|error| bad_control(args, &error))?;
    if !control.is_shut_down() {
        return Err("cluster must be shut down".into());
    }
    let already = |state| Err(format!("data checksums are {state} in cluster"));
    match (args.mode, control.checksums_enabled()) {
        (Mode::Check, false) => return already("not enabled"),
        (Mode::Enable, true) => return already("already enabled"),
        (Mode::Disable, false) => return already("already disabled"),
        _ => {}
    }
    let observer = Arc::new(Log::new(args, control.page_size().bytes()));
    signals::catch();
    match args.mode {
        Mode::Check => check(args, &control, &observer),
        mode => {
            console::write_stdout(&switch(args, &control, observer)?);
            if console::is_report_lost() {
                log(&crate::switch::did_change(mode == Mode::Enable));
            }
            Ok((String::new(), Exit::Success))
        }
    }
}

fn bad_control(args: &Args, error: &Error) -> String {
    match (error.reason(), error.raw_os_error()) {
        (Some(ErrorReason::WrongCrc), _) => "pg_control CRC value is incorrect".into(),
        (_, Some(code)) => {
            let cause = io::Error::from_raw_os_error(code).to_string();
            let cause = cause.split(" (os error").next().unwrap_or_default();
            let directory = printable(&args.data_dir);
            format!("could not open file \"{directory}/global/pg_control\" for reading: {cause}")
        }
        _ => error.to_string(),
    }
}

/// PostgreSQL 15 widened these lines, and added those about writes.
fn counts(report: &Report, control: &ControlFile) -> String {
    let pad = if control.major_version() >= 15 { " " } else { "" };
    let Report { files, pages, .. } = report;
    format!(
        "Checksum operation completed\nFiles scanned:  {pad}{files}\nBlocks scanned: {pad}{pages}\n"
    )
}

fn check(
    args: &Args,
    control: &ControlFile,
    observer: &Arc<Log>,
) -> Result<(String, Exit), String> {
    let options = VerifyOptions::default().filenodes(args.filenode).observer(observer.clone());
    let report = cluster::verify([&args.data_dir], &options).map_err(|error| error.to_string())?;
    observer.finish_progress();
    // pg_checksums takes a filenode that matches nothing for a success, and reads no manifest.
    let is_excused = |error: &&Error| match error.kind() {
        ErrorKind::NothingToCheck => args.filenode.is_some(),
        kind => kind == ErrorKind::BadBackup,
    };
    let errors = report.errors.iter().filter(|error| !is_excused(error));
    if errors.inspect(|error| log(&format!("error: {error}"))).count() > 0
        || observer.saw_partial_page.load(Ordering::Relaxed)
    {
        return Ok((String::new(), FAILURE));
    }
    let bad =
        report.damaged_pages + report.damaged_files + report.replay_pages + report.undecided_pages;
    let text = counts(&report, control);
    let text = format!("{text}Bad checksums:  {bad}\nData checksum version: 1\n");
    Ok((text, if bad > 0 { FAILURE } else { Exit::Success }))
}

fn switch(args: &Args, control: &ControlFile, observer: Arc<Log>) -> Result<String, String> {
    let on = args.mode == Mode::Enable;
    let options = SwitchOptions::default().sync(args.sync).observer(observer.clone());
    let result = match on {
        true => cluster::enable(&args.data_dir, &options),
        false => cluster::disable(&args.data_dir, &options),
    };
    observer.finish_progress();
    let report = result.map_err(|error| error.to_string())?;
    if report.outcome == SwitchOutcome::Refused {
        return Err("checksums stay off because of damage; see `pagesum enable --on-damage`".into());
    }
    let mut text = if on { counts(&report.scan, control) } else { String::new() };
    if on && control.major_version() >= 15 {
        let (files, pages) = (report.files_written, report.pages_written);
        text += &format!("Files written:  {files}\nBlocks written: {pages}\n");
    }
    if args.verbose {
        text += &format!("Data checksum version: {}\n", u8::from(on));
    }
    Ok(format!("{text}Checksums {} in cluster\n", if on { "enabled" } else { "disabled" }))
}
