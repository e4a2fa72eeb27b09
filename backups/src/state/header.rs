//! What a state holds besides the summaries of files. It is stored as JSON, and the names of these
//! fields are part of the format.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::section::Moment;
use crate::key::Key;

/// The paths that are checked, each with the system identifiers of its clusters.
pub type Subjects = BTreeMap<String, BTreeSet<String>>;

/// The maps are keyed by scope, which is the name of a backup, a WAL archive or a list of paths.
#[derive(Default, Serialize, Deserialize)]
pub struct Header {
    pub subjects: Subjects,
    /// Absent between rounds.
    pub round_started: Option<Moment>,
    pub last_complete_round: Option<Moment>,
    pub verdicts: BTreeMap<String, SoundBackup>,
    pub findings: BTreeMap<String, BTreeMap<String, StoredFinding>>,
    pub sections: BTreeMap<String, Extent>,
}

/// Where a section lies in the file.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Extent {
    pub offset: u64,
    pub len: u64,
    pub checksum: Key,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SoundBackup {
    /// Covers the stored files, the options and the version of pagesum.
    pub fingerprint: Key,
    pub oldest_check: Moment,
    pub files: u64,
    pub pages: u64,
    pub bytes: u64,
    pub new_pages: u64,
    /// Empty if the check gave none.
    #[serde(with = "hex")]
    pub recovery_point: Vec<u8>,
    /// The archived files that the verdict rests on, with their versions.
    pub wal: BTreeMap<String, Key>,
}

/// Its key is its text.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredFinding {
    pub path: String,
    pub is_page: bool,
    /// Whether it was made with all checks, and so needs all checks to be cleared.
    pub needs_all_checks: bool,
    pub found_at: Moment,
}
