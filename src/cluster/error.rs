//! Why something could not be checked or changed.

use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use super::text::{one_line, printable};
use crate::stream;

/// The class of an [`Error`].
///
/// Needs the feature `cluster`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The system refused to open, read, write or sync something.
    Io,
    /// The options cannot work, or contradict `pg_control`.
    Options,
    /// The path holds nothing that can be checked.
    NothingToCheck,
    /// A file or directory is missing, or is not what its name pending.
    Layout,
    /// `pg_control` is cut short or corrupt.
    BadControlFile,
    /// The format is one that this version does not read, or does not write.
    Unsupported,
    /// The cluster has no checksums to check.
    ChecksumsOff,
    /// A server or another program uses the cluster, or it was not shut down cleanly.
    InUse,
    /// An archive or a backup is cut off, corrupt or incomplete.
    BadBackup,
    /// The [`Observer`](super::Observer) asked for a stop.
    Cancelled,
}

impl ErrorKind {
    /// A name in snake case, which never changes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Io => "io",
            Self::Options => "options",
            Self::NothingToCheck => "nothing_to_check",
            Self::Layout => "layout",
            Self::BadControlFile => "bad_control_file",
            Self::Unsupported => "unsupported",
            Self::ChecksumsOff => "checksums_off",
            Self::InUse => "in_use",
            Self::BadBackup => "bad_backup",
            Self::Cancelled => "cancelled",
        }
    }
}

/// What a program may want to know of an [`Error`] beyond its kind.
///
/// Needs the feature `cluster`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorReason {
    /// The CRC of `pg_control` is wrong.
    WrongCrc,
    /// `pg_control` is sound, but from a PostgreSQL that this version does not know.
    UnknownVersion,
    /// This version reads the cluster's `pg_control`, but cannot switch its checksums.
    ReadOnlyVersion,
    /// The data is from a kind of machine whose pages this one cannot judge.
    OtherMachine,
    /// The path is known for something that is not read, such as another tool's repository.
    OtherFormat,
    /// Nothing tells at which LSN the backup ended.
    UnknownEnd,
    /// The system refused memory, a thread or a descriptor, so the run ended early.
    OutOfResources,
    /// The WAL that a backup needs is not in what was given, and may lie elsewhere.
    WalElsewhere,
    /// A manifest has checksums of another algorithm than the one that was named.
    OtherChecksum,
    /// A standby, or a cluster in recovery, lacks WAL that it must replay to become consistent. It
    /// may yet get that WAL from its primary or an archive.
    NeedsMoreWal,
    /// An incremental backup was given without a backup that it builds on.
    EarlierBackupNotGiven,
    /// The WAL of a crashed cluster breaks off within its last segment, and goes on later. Both a
    /// power failure and damage can cause that.
    WalGap,
}

impl ErrorReason {
    /// A name in snake case, which never changes.
    pub fn name(self) -> &'static str {
        match self {
            Self::WrongCrc => "wrong_crc",
            Self::UnknownVersion => "unknown_version",
            Self::ReadOnlyVersion => "read_only_version",
            Self::OtherMachine => "other_machine",
            Self::OtherFormat => "other_format",
            Self::UnknownEnd => "unknown_end",
            Self::OutOfResources => "out_of_resources",
            Self::WalElsewhere => "wal_elsewhere",
            Self::OtherChecksum => "other_checksum",
            Self::NeedsMoreWal => "needs_more_wal",
            Self::EarlierBackupNotGiven => "earlier_backup_not_given",
            Self::WalGap => "wal_gap",
        }
    }
}

/// Something that could not be checked or changed. It prints as one line: path, then cause.
///
/// [`source`](std::error::Error::source) returns the error that led to it, if there was one. That is
/// usually an [`io::Error`], or the error that your reader put inside one.
///
/// Needs the feature `cluster`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    path: Option<PathBuf>,
    message: String,
    os_error: Option<i32>,
    reason: Option<ErrorReason>,
    is_not_found: bool,
    /// Whether stored bytes are known to be corrupt.
    proves_damage: bool,
    cause: Cause,
}

/// It is only ever read, so a panic cannot leave it half changed.
#[derive(Debug, Default)]
struct Cause(AssertUnwindSafe<Option<Arc<dyn std::error::Error + Send + Sync>>>);

impl Clone for Cause {
    fn clone(&self) -> Self {
        Self(AssertUnwindSafe(self.0.clone()))
    }
}

/// Errors are compared by their other fields, among which the message describes the cause.
impl PartialEq for Cause {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Cause {}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        // Messages of other crates may quote the input.
        let message = one_line(&message.into());
        let (path, os_error, reason, is_not_found, proves_damage, cause) = Default::default();
        Self { kind, path, message, os_error, reason, is_not_found, proves_damage, cause }
    }

    pub(crate) fn caused_by(self, cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { cause: Cause(AssertUnwindSafe(Some(Arc::new(cause)))), ..self }
    }

    pub(crate) fn because(self, reason: ErrorReason) -> Self {
        Self { reason: Some(reason), ..self }
    }

    pub(crate) fn proving_damage(self) -> Self {
        Self { proves_damage: true, ..self }
    }

    pub(crate) fn proves_damage(&self) -> bool {
        self.proves_damage
    }

    /// Root must not be led by a link to a file that the cluster's owner could not read or write.
    pub(crate) fn not_owned(path: &Path, owner: u32) -> Self {
        let message = format!("it does not belong to the cluster's owner (user {owner})");
        Self::at(ErrorKind::Layout, path, message)
    }

    pub(crate) fn other_format(path: &Path, what: &str) -> Self {
        Self::at(ErrorKind::Unsupported, path, format!("it is {what}"))
            .because(ErrorReason::OtherFormat)
    }

    pub(crate) fn at(kind: ErrorKind, path: &Path, message: impl Into<String>) -> Self {
        Self::new(kind, message).with_path(path)
    }

    pub(crate) fn io(action: &str, path: &Path, cause: io::Error) -> Self {
        if let Some(ours) = Self::within(&cause) {
            return ours.clone();
        }
        let os_error = cause.raw_os_error();
        let advice = match os_error {
            Some(libc::EMFILE) => "; raise the limit with `ulimit -n`",
            _ => "",
        };
        let message = format!("cannot {action}: {cause}{advice}");
        let is_not_found = cause.kind() == io::ErrorKind::NotFound;
        // This is how a storage says that it has found its own data to be corrupt.
        let proves_damage = cause.kind() == io::ErrorKind::InvalidData;
        let kind = if proves_damage { ErrorKind::BadBackup } else { ErrorKind::Io };
        let error = Self::at(kind, path, message).caused_by(cause);
        Self { os_error, is_not_found, proves_damage, ..error }
    }

    /// The error that a reader of ours has passed on, perhaps through a decoder.
    pub(crate) fn within(cause: &io::Error) -> Option<&Self> {
        cause.get_ref()?.downcast_ref()
    }

    pub(crate) fn of_stream(path: &Path, error: stream::Error) -> Self {
        let ours = match error {
            stream::Error::Open { source, .. } => return Self::io("open", path, source),
            stream::Error::Read { block, source } => {
                return Self::io(&format!("read block {block}"), path, source);
            }
            stream::Error::PastEnd { block } => {
                let message = format!("it shrank during the check, and now lacks block {block}");
                Self::at(ErrorKind::Io, path, message)
            }
            stream::Error::Resources { .. } => {
                Self::new(ErrorKind::Io, error.to_string()).because(ErrorReason::OutOfResources)
            }
            stream::Error::Options { .. } => Self::new(ErrorKind::Options, error.to_string()),
            _ => Self::at(ErrorKind::Io, path, error.to_string()),
        };
        ours.caused_by(error)
    }

    pub(crate) fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "interrupted before the end")
    }

    pub(crate) fn with_path(self, path: &Path) -> Self {
        Self { path: Some(path.to_owned()), ..self }
    }

    pub(crate) fn is_not_found(&self) -> bool {
        self.is_not_found
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What more there is to tell it by, for some errors.
    pub fn reason(&self) -> Option<ErrorReason> {
        self.reason
    }

    /// The file or directory concerned, if there is one.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The cause, without the path. Its wording may change.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Whether the data is from a kind of machine whose pages this one cannot judge.
    pub fn is_foreign(&self) -> bool {
        self.reason == Some(ErrorReason::OtherMachine)
    }

    /// The system's error number, where it is known.
    pub fn raw_os_error(&self) -> Option<i32> {
        self.os_error
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.path {
            Some(path) => write!(f, "{}: {}", printable(path), self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        let cause = self.cause.0.as_deref()?;
        Some(cause.downcast_ref().map_or(cause, stream::original))
    }
}

/// Names the action and the path in an I/O error.
pub(crate) trait Context<T> {
    fn cannot(self, action: &str, path: &Path) -> Result<T, Error>;
}

impl<T> Context<T> for io::Result<T> {
    fn cannot(self, action: &str, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::io(action, path, cause))
    }
}
