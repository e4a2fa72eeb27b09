//! Printing that never panics, and amounts in words.

use std::fmt::Display;
use std::io::{self, Write};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    /// Also every failure of the pg_checksums drop-in.
    Damage = 1,
    Trouble = 2,
}

/// Prints the result and returns the exit code. A closed pipe changes nothing, since the reader
/// has seen enough; a report lost in any other way is no success.
pub fn print(text: &str, exit: Exit) -> Exit {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            error(format!("cannot write the report: {cause}"));
            if exit == Exit::Success { Exit::Trouble } else { exit }
        }
        _ => exit,
    }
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

pub fn lsn(lsn: u64) -> String {
    format!("{:X}/{:X}", lsn >> 32, lsn as u32)
}
