//! The interface that tells where the parts of one cluster or backup lie.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use crate::cluster::format::paths::Position;
use crate::cluster::storage::interface::Storage;

/// One cluster or backup, as the parts that a restore would put together.
///
/// Implement it to check backups that are arranged in another way than `pg_basebackup` arranges
/// them, and pass it to [`verify_layouts`](crate::cluster::verify_layouts). If the files are also
/// stored in a form of their own, implement a [`Storage`] that presents them as PostgreSQL wrote
/// them.
///
/// ```no_run
/// use std::path::{Path, PathBuf};
/// use std::sync::Arc;
///
/// use pagesum::cluster::{Layout, LocalStorage, Part, VerifyOptions, verify_layouts};
///
/// /// A directory with `data`, the copy of tablespace 16384 and `wals`, side by side.
/// struct SideBySide(PathBuf);
///
/// impl Layout for SideBySide {
///     fn path(&self) -> &Path {
///         &self.0
///     }
///
///     fn parts(&self) -> std::io::Result<Vec<Part>> {
///         let local = Arc::new(LocalStorage::default());
///         Ok(vec![
///             Part::data_directory(local.clone(), self.0.join("data")),
///             Part::tablespace(local.clone(), self.0.join("16384"), 16384),
///             Part::wal_archive(local, self.0.join("wals")),
///         ])
///     }
/// }
///
/// let report = verify_layouts(&[&SideBySide("/backups/monday".into())], &VerifyOptions::default())?;
/// # Ok::<(), pagesum::cluster::Error>(())
/// ```
///
/// Needs the feature `cluster`.
pub trait Layout: Send + Sync {
    /// What reports call the backup as a whole.
    fn path(&self) -> &Path;

    /// Its parts. There is one data directory, or else tar archives that together hold one.
    ///
    /// # Errors
    /// They cannot be told. The kind of the error has the same meaning as for a [`Storage`].
    fn parts(&self) -> io::Result<Vec<Part>>;

    /// The LSN at which the backup ended, if the tool that took it has recorded that. Otherwise it
    /// is taken from `backup_manifest`, or is found in the WAL.
    fn end_lsn(&self) -> Option<u64> {
        None
    }

    /// Whether the storage of the data directory lists the files from the tool's own manifest, and
    /// compares each with its checksum when it has been read to its end. A full check then reads
    /// every file, needs no `backup_manifest`, and reports a file that is listed but `NotFound` as
    /// lost. By default, it does not.
    fn verifies_files(&self) -> bool {
        false
    }
}

/// A directory or an archive that holds a part of a cluster or a backup.
///
/// Needs the feature `cluster`.
#[derive(Clone)]
pub struct Part {
    pub(crate) storage: Arc<dyn Storage>,
    pub(crate) path: PathBuf,
    pub(crate) role: Role,
}

#[derive(Clone, Debug)]
pub(crate) enum Role {
    /// A data directory, or a directory within one.
    Directory(Selected),
    Tablespace(u32),
    Tar,
    WalArchive,
    ManifestDirectory,
    /// An archive that lies beside the ones that were given, and is not to be read.
    Omitted,
    /// It is only listed in the report, with this reason.
    Skipped(&'static str),
    /// Marks a backup whose archives were given one by one, so that some may be left out.
    Partial,
}

/// What is to be checked in a directory.
#[derive(Clone, Debug)]
pub(crate) struct Selected {
    pub position: Position,
    /// The data directory that it lies in, if any.
    pub data_dir: Option<PathBuf>,
    /// The names of files, and whether each is compressed. Empty if all of the directory is meant.
    pub files: Vec<(OsString, bool)>,
}

impl Part {
    pub(crate) fn new(storage: Arc<dyn Storage>, path: impl Into<PathBuf>, role: Role) -> Self {
        Self { storage, path: path.into(), role }
    }

    /// A data directory. Its links to tablespaces are followed, except for those tablespaces that
    /// are parts of their own.
    pub fn data_directory(storage: Arc<dyn Storage>, path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        let (position, data_dir) = (Position::DATA_DIRECTORY, Some(path.clone()));
        Self::new(
            storage,
            path,
            Role::Directory(Selected { position, data_dir, files: Vec::new() }),
        )
    }

    /// The directory that `pg_tblspc/OID` would link to after a restore.
    pub fn tablespace(storage: Arc<dyn Storage>, path: impl Into<PathBuf>, oid: u32) -> Self {
        Self::new(storage, path, Role::Tablespace(oid))
    }

    /// A tar archive, which may be compressed, with some or all of the files. As with
    /// `pg_basebackup`, a tablespace's archive is named `OID.tar`, or `OID_0001.tar` for a part of it,
    /// and an archive of WAL is named `pg_wal.tar`. Reading it needs the feature `archive`.
    pub fn tar(storage: Arc<dyn Storage>, path: impl Into<PathBuf>) -> Self {
        Self::new(storage, path, Role::Tar)
    }

    /// A directory of archived WAL, which takes the place of `VerifyOptions::wal_dir`.
    pub fn wal_archive(storage: Arc<dyn Storage>, path: impl Into<PathBuf>) -> Self {
        Self::new(storage, path, Role::WalArchive)
    }

    /// A directory outside the other parts that may hold the backup's `backup_manifest`.
    pub fn manifest_directory(storage: Arc<dyn Storage>, path: impl Into<PathBuf>) -> Self {
        Self::new(storage, path, Role::ManifestDirectory)
    }
}

impl fmt::Debug for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Part").field("path", &self.path).field("role", &self.role).finish()
    }
}
