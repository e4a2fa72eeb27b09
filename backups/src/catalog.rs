//! What every backup tool's part of a repository has to tell: its backups, their files and its WAL.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use pagesum::cluster::{Layout, Part, Storage};

use crate::files::Files;
use crate::key::Key;
use crate::problem::Problem;
use crate::store::{Stamp, Store};

/// The program that wrote a repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Tool {
    /// pgBackRest.
    PgBackRest,
    /// Barman or barman-cloud.
    Barman,
    /// pg_basebackup, or anything else that leaves one directory for each backup.
    PgBaseBackup,
}

impl Tool {
    /// The name of its program, which never changes.
    pub fn name(self) -> &'static str {
        match self {
            Self::PgBackRest => "pgbackrest",
            Self::Barman => "barman",
            Self::PgBaseBackup => "pg_basebackup",
        }
    }
}

/// One server's backups. Each call looks at the repository as it is now.
pub trait Catalog: Send + Sync {
    fn list(&self) -> Result<Listing, Problem>;

    /// For a backup whose status is [`Status::Complete`].
    fn open(&self, backup: &Backup) -> Result<Opened<'_>, Problem>;

    /// The archive of this name, from [`Backup::archive`].
    fn open_archive(&self, name: &str) -> Result<Archive, Problem>;
}

#[derive(Default)]
pub struct Listing {
    /// Oldest first.
    pub backups: Vec<Backup>,
    /// The system identifiers of its clusters, where the tool records them.
    pub clusters: Vec<String>,
    pub problems: Vec<Problem>,
}

#[derive(Clone)]
pub struct Backup {
    pub label: String,
    pub path: PathBuf,
    pub kind: &'static str,
    pub status: Status,
    /// The label of the full backup that it builds on, or its own.
    pub base: String,
    /// The backup that must be checked together with it, because pg_combinebackup needs both.
    pub parent: Option<String>,
    /// The backups with which it is likely to share stored files.
    pub relatives: Vec<String>,
    /// Which of the server's WAL archives continues it.
    pub archive: Option<String>,
}

impl Backup {
    /// A full backup without a WAL archive.
    pub fn new(label: &str, path: PathBuf, status: Status) -> Self {
        let (parent, relatives, archive) = Default::default();
        let (label, base) = (label.into(), label.into());
        Self { label, path, kind: "full", status, base, parent, relatives, archive }
    }
}

#[derive(Clone, PartialEq)]
pub enum Status {
    Complete,
    /// Its tool does not offer it for a restore, for this reason.
    Skipped(&'static str),
    /// Its tool's records of it are corrupt, or tell of a form that is not read.
    Refused(Problem),
}

pub const BEING_WRITTEN: &str = "it is being written, or was never finished";
pub const BEING_REMOVED: &str = "it was removed during the check, or is being removed";

/// Fills in `base`, and the neighbours in time as the relatives, for backups that may be hard links
/// to one another.
pub fn relate(backups: &mut [Backup]) {
    for index in 0..backups.len() {
        let parent =
            backups[..index].iter().find(|it| Some(&it.label) == backups[index].parent.as_ref());
        let base = parent.unwrap_or(&backups[index]).base.clone();
        let neighbours =
            [index.wrapping_sub(1), index + 1].into_iter().filter_map(|it| backups.get(it));
        let relatives = neighbours.map(|it| it.label.clone()).collect();
        (backups[index].base, backups[index].relatives) = (base, relatives);
    }
}

/// The sizes and times of all stored files of a backup.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Fingerprint {
    pub key: Key,
    pub files: u64,
    pub newest: Option<SystemTime>,
}

impl Fingerprint {
    pub fn of_directory(store: &Store, directory: &Path) -> Self {
        let mut all = Self::default();
        store.walk(directory, &mut |name, stamp| all.include(name, stamp));
        all
    }

    /// Adds the file with this path in the directory.
    pub fn include(&mut self, name: &Path, stamp: Stamp) {
        self.key.include(Key::of([name.as_os_str().as_bytes(), &stamp.version.0]));
        (self.files, self.newest) = (self.files + 1, self.newest.max(Some(stamp.modified)));
    }
}

/// Makes the storage through which a backup's files are checked.
pub type Track<'a> = &'a mut dyn FnMut(Arc<dyn Files>) -> Arc<dyn Storage>;

/// Tells the parts of a backup. It is not called if the state knows the backup's fingerprint.
pub type Describe<'a> = Box<dyn FnOnce(Track<'_>) -> Result<Described, Problem> + 'a>;

/// A backup that is ready to be checked.
pub struct Opened<'a> {
    pub fingerprint: Fingerprint,
    /// Whether a file that is written last proves that the backup was finished.
    pub is_finished: bool,
    pub describe: Describe<'a>,
}

#[derive(Default)]
pub struct Described {
    pub path: PathBuf,
    pub parts: Vec<Part>,
    pub end_lsn: Option<u64>,
    pub verifies_files: bool,
    pub warnings: Vec<Problem>,
}

impl Described {
    /// For a directory in one of the forms that pg_basebackup writes.
    pub fn detect(storage: Arc<dyn Storage>, path: &Path) -> Result<Self, Problem> {
        let layout = pagesum::cluster::detect_layout(storage, path);
        let parts = layout.map_err(|error| Problem::of_check(path, &error))?.parts();
        let parts = parts.map_err(|cause| Problem::of_listing(path, &cause))?;
        Ok(Self { path: path.into(), parts, ..Self::default() })
    }
}

impl Layout for Described {
    fn path(&self) -> &Path {
        &self.path
    }

    fn parts(&self) -> io::Result<Vec<Part>> {
        Ok(self.parts.clone())
    }

    fn end_lsn(&self) -> Option<u64> {
        self.end_lsn
    }

    fn verifies_files(&self) -> bool {
        self.verifies_files
    }
}

#[derive(Clone)]
pub struct Archive {
    pub files: Arc<dyn Files>,
    pub path: PathBuf,
    /// Whether a tool fills it, which takes only complete segments.
    pub is_managed: bool,
    pub problems: Vec<Problem>,
}
