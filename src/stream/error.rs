use std::path::PathBuf;
use std::{fmt, io};

use crate::checksum::Verdict;

/// What went wrong. The message includes the cause.
///
/// An error from a running stream concerns one [block](Self::block), and the stream goes on with
/// the next.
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
    /// A page is not sound, and the policy is [`BadPage::Fail`](super::BadPage::Fail).
    #[non_exhaustive]
    BadPage {
        /// The block that was asked for.
        block: u32,
        /// What is wrong with it.
        verdict: Verdict,
    },
}

impl Error {
    pub(super) fn options(message: impl Into<String>) -> Self {
        Self::Options { message: message.into() }
    }

    /// The block that this error stands in place of, if it came from a running stream.
    pub fn block(&self) -> Option<u32> {
        match *self {
            Self::Read { block, .. } | Self::PastEnd { block } | Self::BadPage { block, .. } => {
                Some(block)
            }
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
        }
    }
}

impl std::error::Error for Error {}

/// One failure may have to be reported for several pages, and `io::Error` is not `Clone`.
pub(super) fn duplicate(error: &io::Error) -> io::Error {
    match error.raw_os_error() {
        Some(code) => io::Error::from_raw_os_error(code),
        None => io::Error::new(error.kind(), error.to_string()),
    }
}
