use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, io};

use crate::checksum::Verdict;

/// What went wrong. The message includes the cause.
///
/// An error from a running stream concerns one [block](Self::block), and the stream goes on with
/// the next.
///
/// [`source`](std::error::Error::source) returns the cause, which is usually an [`io::Error`]. If a
/// [`ReadAt`](super::ReadAt) has failed with an error type of its own, it returns that error, which
/// you can downcast.
///
/// Needs the feature `stream`.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// A setting is out of range, or does not go with another.
    #[non_exhaustive]
    Options {
        /// What is wrong, and what would be right.
        message: String,
    },
    /// A file could not be opened, or is not one that holds pages.
    #[non_exhaustive]
    Open {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
    /// Direct I/O was asked for, and the file system does not give it.
    #[non_exhaustive]
    DirectRefused {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
    /// io_uring does not work here.
    #[non_exhaustive]
    IoUringUnavailable {
        /// The cause.
        source: io::Error,
    },
    /// The system refused memory, a thread or a descriptor.
    #[non_exhaustive]
    Resources {
        /// The cause.
        source: io::Error,
    },
    /// A page could not be read.
    #[non_exhaustive]
    Read {
        /// The block that was asked for.
        block: u32,
        /// The cause.
        source: io::Error,
    },
    /// The file ends before this page does.
    #[non_exhaustive]
    PastEnd {
        /// The block that was asked for.
        block: u32,
    },
    /// A page is damaged, and the policy is [`BadPage::Fail`](super::BadPage::Fail).
    #[non_exhaustive]
    BadPage {
        /// The block that was asked for.
        block: u32,
        /// What is wrong with it.
        verdict: Verdict,
    },
    /// A page failed verification and changed while it was
    /// [read again](super::StreamOptions::recheck_time), so something is probably writing to it.
    /// Whether it is sound is unknown. You can request it again.
    #[non_exhaustive]
    Changing {
        /// The block that was asked for.
        block: u32,
    },
}

impl Error {
    pub(super) fn options(message: impl Into<String>) -> Self {
        Self::Options { message: message.into() }
    }

    /// The block that this error stands in place of, if it came from a running stream.
    pub fn block(&self) -> Option<u32> {
        match *self {
            Self::Read { block, .. }
            | Self::PastEnd { block }
            | Self::BadPage { block, .. }
            | Self::Changing { block } => Some(block),
            _ => None,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Options { message } => f.write_str(message),
            Self::Open { path, source } => write!(f, "cannot open {path:?}: {source}"),
            Self::DirectRefused { path, source } => {
                write!(f, "direct I/O is refused for {path:?}: {source}; read it buffered")
            }
            Self::IoUringUnavailable { source } => {
                let hint = match source.raw_os_error() {
                    Some(libc::EPERM | libc::EACCES) => {
                        "; a seccomp filter, as in Docker, or kernel.io_uring_disabled forbids it"
                    }
                    Some(libc::ENOSYS) => "; this kernel or emulator lacks it",
                    Some(libc::ENOMEM) => "; the limit on locked memory (ulimit -l) may be too low",
                    _ => "",
                };
                write!(f, "io_uring is unavailable: {source}{hint}")
            }
            Self::Resources { source } => {
                write!(f, "cannot get memory, a thread or a descriptor: {source}")
            }
            Self::Read { block, source } => write!(f, "cannot read block {block}: {source}"),
            Self::PastEnd { block } => write!(f, "the file ends before the end of block {block}"),
            Self::BadPage { block, verdict } => write!(f, "block {block} is damaged: {verdict}"),
            Self::Changing { block } => {
                write!(f, "block {block} keeps changing, so it could not be verified")
            }
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Open { source, .. }
            | Self::DirectRefused { source, .. }
            | Self::IoUringUnavailable { source }
            | Self::Resources { source } => Some(source),
            Self::Read { source, .. } => Some(original(source)),
            Self::Options { .. }
            | Self::PastEnd { .. }
            | Self::BadPage { .. }
            | Self::Changing { .. } => None,
        }
    }
}

/// The error that was put into an `io::Error`, or else the `io::Error` itself. Its own `source`
/// would skip the former, so a caller that follows the chain of sources would never see it.
pub(crate) fn original(error: &io::Error) -> &(dyn std::error::Error + 'static) {
    match error.get_ref() {
        Some(inner) => inner.downcast_ref().map_or(inner, |Shared(shared)| original(shared)),
        None => error,
    }
}

/// One error that stands in several places, since `io::Error` is not `Clone`.
#[derive(Clone, Debug)]
struct Shared(Arc<io::Error>);

impl fmt::Display for Shared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Shared {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(original(&self.0))
    }
}

/// Returns a second error of the same kind, message and [`original`].
pub(super) fn share(error: &mut io::Error) -> io::Error {
    if let Some(code) = error.raw_os_error() {
        return io::Error::from_raw_os_error(code);
    }
    let kind = error.kind();
    let shared = match error.get_ref().map(|inner| inner.downcast_ref::<Shared>()) {
        Some(Some(shared)) => shared.clone(),
        _ => Shared(Arc::new(std::mem::replace(error, kind.into()))),
    };
    *error = io::Error::new(kind, shared.clone());
    io::Error::new(kind, shared)
}

/// A cause, and what it has prevented.
#[derive(Debug)]
struct Context(&'static str, io::Error);

impl fmt::Display for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.0, self.1)
    }
}

impl std::error::Error for Context {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(original(&self.1))
    }
}

/// Puts `context` before the message, and keeps `cause` as the source.
pub(super) fn with_context(context: &'static str, cause: io::Error) -> io::Error {
    io::Error::new(cause.kind(), Context(context, cause))
}
