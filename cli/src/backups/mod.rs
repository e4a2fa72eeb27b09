//! The parts of `pagesum verify` for repositories, WAL archives and unattended runs.

pub mod json;
pub mod prometheus;
pub mod text;

use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use pagesum::cluster::{Finding, Observer, Report, printable};
use pagesum_backups::{Options, Problem, RepositoryReport, Severity};

use crate::args::{Format, VerifyArgs};
use crate::console;
use crate::findings::Printer;
use crate::progress::Progress;

/// The findings of a backup are printed from its report, which must not grow without bound.
pub const MAX_KEPT: usize = 100_000;
const MAX_PASSPHRASE_BYTES: u64 = 4096;

pub fn options(args: &VerifyArgs) -> Result<Options, String> {
    let (place, unattended) = (&args.repository, &args.unattended);
    let mut options = Options::default().trust_replay(args.trust_replay);
    options = place.backup.iter().fold(options, Options::backup);
    options = place.endpoint_url.iter().fold(options, Options::endpoint);
    options = args.wal_dir.iter().fold(options, Options::wal_dir);
    options = unattended.state.iter().fold(options, Options::state);
    options = unattended.time_limit.into_iter().fold(options, Options::time_limit);
    options = unattended.recheck_after.into_iter().fold(options, Options::recheck_after);
    let passphrases = match &place.passphrase_file {
        Some(path) => {
            vec![read_passphrase(path).map_err(|it| format!("{}: {it}", printable(path)))?]
        }
        None => passphrases_in_environment(),
    };
    Ok(passphrases.into_iter().fold(options, Options::passphrase))
}

/// An editor's byte order mark and line ending are not part of the passphrase.
fn read_passphrase(path: &Path) -> std::io::Result<Vec<u8>> {
    let text = std::io::read_to_string(std::io::Read::take(
        std::fs::File::open(path)?,
        MAX_PASSPHRASE_BYTES,
    ))?;
    match text.trim_start_matches('\u{FEFF}').trim_end_matches(['\r', '\n']) {
        line if line.is_empty() || line.contains(['\n', '\0']) => {
            Err(std::io::Error::other("the file must hold the passphrase alone, on one line"))
        }
        line => Ok(line.into()),
    }
}

/// pgBackRest numbers its repositories, and a path does not tell which one it is.
fn passphrases_in_environment() -> Vec<Vec<u8>> {
    let is_passphrase =
        |name: &[u8]| name.starts_with(b"PGBACKREST_REPO") && name.ends_with(b"_CIPHER_PASS");
    std::env::vars_os()
        .filter(|it| is_passphrase(it.0.as_bytes()))
        .map(|it| it.1.into_vec())
        .collect()
}

/// Errors go to standard error in every format, as those of a check do.
pub fn print_problems(problems: &[Problem], format: Format) {
    for problem in problems {
        match problem.severity {
            Severity::Error => console::error(problem),
            Severity::Damage if format == Format::Text => {
                console::write_stdout(&format!("damaged: {problem}\n"))
            }
            _ if format == Format::Text => console::write_stdout(&format!("warning: {problem}\n")),
            _ => {}
        }
    }
}

fn print_findings(report: &Report, format: Format, max_lines: usize) {
    let printer: Arc<Printer> = Printer::new(format, max_lines, true, Progress::start(true));
    printer.set_deep(report.deep);
    let findings = (report.damaged.iter().map(Finding::Damaged))
        .chain(report.replay.iter().map(Finding::Replay))
        .chain(report.discrepancies.iter().map(Finding::Discrepancy))
        .chain(report.skipped.iter().map(Finding::Skipped))
        .chain(report.errors.iter().map(Finding::Error));
    findings.for_each(|finding| printer.finding(finding));
    printer.finish(Some(report));
}

pub fn print_report(report: &RepositoryReport, args: &VerifyArgs, time: Duration) {
    let format = args.common.format(args.json_lines);
    let print = |lines: Vec<String>| {
        lines
            .iter()
            .filter(|_| format == Format::Text)
            .for_each(|it| console::write_stdout(&format!("{it}\n")));
    };
    for server in &report.servers {
        print(vec![text::of_server(server)]);
        for backup in &server.backups {
            print(text::of_backup(backup));
            print_findings(&backup.report, format, format.caps(args.max_report).0);
            print(text::origins(backup));
            print(text::of_earlier(&backup.earlier));
            print_problems(&backup.problems, format);
            if format == Format::JsonLines {
                console::write_stdout(&format!("{}\n", json::backup_line(server, backup)));
            }
        }
        print_problems(&server.problems, format);
        print(text::of_earlier(&server.earlier));
    }
    print_problems(&report.problems, format);
    print(text::summary(report, time));
    match format {
        Format::Text => {}
        Format::Json => {
            console::write_stdout(&format!("{:#}\n", json::of_report(report, time, true)))
        }
        Format::JsonLines => {
            let summary = crate::json::with_type("summary", json::of_report(report, time, false));
            console::write_stdout(&format!("{summary}\n"));
        }
    }
}
