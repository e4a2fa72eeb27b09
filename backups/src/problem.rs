//! A finding about a repository itself, as opposed to one about the files of a backup.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use pagesum::cluster::{self, printable};

/// What a [`Problem`] means for the verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Severity {
    /// Something is proved to be lost or corrupt.
    Damage,
    /// Something could not be checked.
    Error,
    /// It does not change the verdict.
    Warning,
}

impl Severity {
    /// A name in snake case, which never changes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Damage => "damage",
            Self::Error => "error",
            Self::Warning => "warning",
        }
    }
}

/// Something that is wrong with a repository, its WAL archive or the check. It prints as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// What it means for the verdict.
    pub severity: Severity,
    /// The file or directory. It is empty if the problem is not about one.
    pub path: PathBuf,
    /// What is wrong, in words, which may change.
    pub detail: String,
}

/// What is wrong with one file is said once, with the greatest severity.
pub(crate) fn remove_repetitions(problems: &mut Vec<Problem>) {
    problems.sort_by_key(|it| (it.path.clone(), it.severity as u8, it.detail.clone()));
    problems
        .dedup_by(|a, b| a.path == b.path && (a.detail == b.detail || a.severity != b.severity));
}

impl Problem {
    pub(crate) fn new(severity: Severity, path: &Path, detail: impl fmt::Display) -> Self {
        // The detail may quote a file.
        let detail = detail.to_string().replace(char::is_control, "\u{FFFD}");
        Self { severity, path: path.into(), detail }
    }

    pub(crate) fn damage(path: &Path, detail: impl fmt::Display) -> Self {
        Self::new(Severity::Damage, path, detail)
    }

    pub(crate) fn error(path: &Path, detail: impl fmt::Display) -> Self {
        Self::new(Severity::Error, path, detail)
    }

    pub(crate) fn warning(path: &Path, detail: impl fmt::Display) -> Self {
        Self::new(Severity::Warning, path, detail)
    }

    /// For a file that must be there.
    pub(crate) fn of_file(path: &Path, cause: &io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::NotFound => Self::damage(path, "it is missing"),
            io::ErrorKind::InvalidData => Self::damage(path, cause),
            io::ErrorKind::Unsupported => Self::error(path, cause),
            _ => Self::error(path, format!("cannot read: {cause}")),
        }
    }

    pub(crate) fn of_listing(path: &Path, cause: &io::Error) -> Self {
        Self::error(path, format!("cannot list: {cause}"))
    }

    pub(crate) fn of_check(path: &Path, error: &cluster::Error) -> Self {
        Self::error(error.path().unwrap_or(path), error.message())
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.as_os_str().is_empty() {
            true => f.write_str(&self.detail),
            false => write!(f, "{}: {}", printable(&self.path), self.detail),
        }
    }
}

impl std::error::Error for Problem {}

/// The bytes break the rules of their format.
pub fn corrupt(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}

/// The bytes may be sound, but are in a form that is not read.
pub fn unsupported(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, message.into())
}
