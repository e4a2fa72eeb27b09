//! Something to know that is neither damage nor an error, and does not change the outcome.

use std::fmt;
use std::path::PathBuf;

use crate::cluster::text::printable;

/// What a [`Warning`] is about.
///
/// Needs the feature `cluster`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WarningKind {
    /// The catalogs could not be used, so findings may lack their names.
    NoNames,
    /// A deep check was left out, or done only in part.
    LeftOut,
    /// A sign of damage that has harmless causes too.
    Hint,
}

impl WarningKind {
    /// A name in snake case, which never changes.
    pub fn name(self) -> &'static str {
        match self {
            Self::NoNames => "no_names",
            Self::LeftOut => "left_out",
            Self::Hint => "hint",
        }
    }
}

/// It prints as one line.
///
/// Needs the feature `cluster`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Warning {
    /// The file, or the target as a whole.
    pub path: PathBuf,
    /// What it is about.
    pub kind: WarningKind,
    /// In words, which may change.
    pub detail: String,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", printable(&self.path), self.detail)
    }
}
