//! Verified pages off a disk, read ahead of their use.
//!
//! One [`Engine`] serves many threads, called backends. Each opens [`Stream`]s on it. A stream takes
//! block numbers lazily, in any order, and hands back their pages in that order, each with its
//! verdict, from the buffer that it was read into.
//!
//! Needs the feature `stream`, and Unix.
//!
//! ```
//! use pagesum::stream::{Engine, EngineOptions, Source, SourceOptions, StreamOptions};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("16384");
//! # std::fs::write(&path, vec![0; 10 * 8192])?;
//! let engine = Engine::new(&EngineOptions::default())?;
//! let table = Source::relation(&path, &SourceOptions::default())?;
//! let wanted = [(7, "first"), (2, "second"), (7, "again")];
//! let mut stream = engine.stream(&table, wanted, &StreamOptions::default())?;
//! while let Some(page) = stream.next_page()? {
//!     println!("{}: block {} is {:?}", page.value(), page.block(), page.verdict());
//! }
//! assert_eq!(stream.stats().pages_read, 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Method`] says who reads and [`Placement`] who verifies. Both default to `Auto`, which follows
//! what it observes. Under every choice, work goes to another thread only while that can help:
//! when reads wait for the device, or a core is idle.

mod activity;
mod advice;
mod buffer;
mod choice;
mod device;
mod engine;
mod error;
#[cfg(any(test, feature = "_internals"))]
#[doc(hidden)]
pub mod fake;
mod job;
mod options;
mod pacer;
mod page;
mod pipeline;
mod reader;
mod ring;
mod source;
mod stats;
pub(crate) mod sys;
#[cfg(test)]
mod tests;
mod tray;
mod trial;
#[cfg(has_io_uring)]
mod uring;
mod verifiers;
mod window;
mod workers;

/// All that `tray` and `workers` synchronise with. The model checks put loom's in its place.
mod sync {
    pub(super) use std::sync::{Arc, Condvar, Mutex, MutexGuard};
    pub(super) use std::thread;
}

pub use choice::{BadPage, Method, Placement};
pub use engine::Engine;
pub use error::Error;
pub use options::{EngineOptions, SourceOptions, StreamOptions};
pub use page::{Page, Pages, Request, Run};
pub use reader::Stream;
pub use ring::io_uring_support;
pub use source::Source;
pub use stats::{Stats, Verified};
