//! Who reads, who verifies, and what becomes of a bad page.

use std::fmt;
use std::str::FromStr;

use super::error::Error;

/// Who reads.
///
/// Needs the feature `stream`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// The backend for cached data, helped by workers where a core is idle. For cold data a ring
    /// on a thread of the engine's, or workers where there is none; or advice, for sparse reads.
    #[default]
    Auto,
    /// The backend calls `pread`, and announces sparse reads to the kernel beforehand.
    Sync,
    /// The engine's I/O threads call `pread`.
    Worker,
    /// The kernel reads, through a ring that the backend drives. Its completions interrupt that
    /// thread as signals would, so a timed system call there may fail with EINTR. Linux 5.6 or later.
    IoUring,
}

/// Who verifies.
///
/// Needs the feature `stream`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Placement {
    /// The worker that read the page, and otherwise the backend.
    #[default]
    Auto,
    /// The thread that consumes the stream.
    Backend,
    /// The I/O thread that read the page. Only [`Method::Worker`] has such threads.
    Worker,
    /// A rayon pool: the engine's own, or [the caller's](super::EngineOptions::pool).
    Pool,
}

/// What a stream does with a damaged page. A page that could not be read, or that
/// [keeps changing](Error::Changing), is always an error.
///
/// Needs the feature `stream`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BadPage {
    /// Returns [`Error::BadPage`] in its place.
    #[default]
    Fail,
    /// Delivers it as it is, with its verdict.
    Report,
    /// Delivers zeros, with the verdict of the page that was read.
    Zero,
}

/// The order of a queue's answers.
///
/// Needs the feature `stream`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Order {
    /// That of the requests.
    Submitted,
    /// As they complete, so that a slow read holds up no other.
    Completed,
}

impl Method {
    /// Every method, `Auto` first.
    pub const ALL: &[Self] = &[Self::Auto, Self::Sync, Self::Worker, Self::IoUring];

    /// The name that `Display` prints and `FromStr` takes.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Sync => "sync",
            Self::Worker => "worker",
            Self::IoUring => "io_uring",
        }
    }

    /// Whether an engine can have this method with that placement.
    pub const fn allows(self, placement: Placement) -> bool {
        !matches!((self, placement), (Self::Sync | Self::IoUring, Placement::Worker))
    }
}

impl Placement {
    /// Every placement, `Auto` first.
    pub const ALL: &[Self] = &[Self::Auto, Self::Backend, Self::Worker, Self::Pool];

    /// The name that `Display` prints and `FromStr` takes.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Backend => "backend",
            Self::Worker => "worker",
            Self::Pool => "pool",
        }
    }
}

macro_rules! by_name {
    ($choice:ty, $what:literal) => {
        impl fmt::Display for $choice {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }

        impl FromStr for $choice {
            type Err = Error;

            fn from_str(name: &str) -> Result<Self, Error> {
                Self::ALL.iter().copied().find(|choice| choice.name() == name).ok_or_else(|| {
                    let names: Vec<_> = Self::ALL.iter().map(|choice| choice.name()).collect();
                    Error::options(format!("the {} is one of {}", $what, names.join(", ")))
                })
            }
        }
    };
}

by_name!(Method, "method");
by_name!(Placement, "placement");
