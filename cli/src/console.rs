//! Printing that never panics, and amounts in words.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::sync::OnceLock;
use std::time::SystemTime;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    /// Also every failure of the pg_checksums drop-in.
    Damage = 1,
    Trouble = 2,
}

/// Why some of the report is lost, once it is.
static LOSS: OnceLock<io::ErrorKind> = OnceLock::new();

/// Writes to standard output, and flushes. After a failure nothing more is written.
pub fn write_with(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
    let mut stdout = BufWriter::new(io::stdout().lock());
    if LOSS.get().is_none()
        && let Err(cause) = write(&mut stdout).and_then(|()| stdout.flush())
        && *LOSS.get_or_init(|| cause.kind()) != io::ErrorKind::BrokenPipe
    {
        error(format!("cannot write the report: {cause}"));
    }
}

pub fn write_stdout(text: &str) {
    write_with(|stdout| stdout.write_all(text.as_bytes()));
}

/// A closed pipe loses nothing, since the reader has seen enough.
pub fn is_report_lost() -> bool {
    LOSS.get().is_some_and(|&kind| kind != io::ErrorKind::BrokenPipe)
}

/// The exit code, once all is printed: a report that was lost is no success.
pub fn conclude(exit: Exit) -> Exit {
    if exit == Exit::Success && is_report_lost() { Exit::Trouble } else { exit }
}

/// Prints the result and returns the exit code.
pub fn print(text: &str, exit: Exit) -> Exit {
    write_stdout(text);
    conclude(exit)
}

pub fn print_lines(lines: &[String], exit: Exit) -> Exit {
    print(&lines.iter().flat_map(|line| [line, "\n"]).collect::<String>(), exit)
}

pub fn print_json(value: &serde_json::Value, exit: Exit) -> Exit {
    print(&format!("{value:#}\n"), exit)
}

/// Writes to standard error in one piece, so that the lines of several jobs do not mix.
pub fn write_stderr(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

pub fn error(message: impl Display) {
    write_stderr(&format!("pagesum: {message}\n"));
}

/// `1 page`, `12,345 pages`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(number), if number == 1 { "" } else { "s" })
}

pub fn size(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string()
}

/// In UTC, as RFC 3339 has it.
pub fn time(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time.max(SystemTime::UNIX_EPOCH)).to_string()
}

pub fn lsn(lsn: u64) -> String {
    format!("{:X}/{:X}", lsn >> 32, lsn as u32)
}
