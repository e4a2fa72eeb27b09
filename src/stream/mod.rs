//! Verified pages off a disk, read ahead of their use.
//!
//! One [`Engine`] serves many threads, called backends. A backend reads pages of any [`Source`]s,
//! each with its verdict, in one of these ways:
//!
//! | Requests are | Pages are | Take |
//! |---|---|---|
//! | known ahead, as in a scan | lent | a [`Stream`] |
//! | submitted as they arise | lent | a [`Queue`] |
//! | submitted as they arise | read into the caller's frames | a [`FrameQueue`] |
//! | awaited, with the feature `async` | the same | an `AsyncQueue`, or `Engine::read` |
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
//! when reads wait for the device, or a core is idle. [`EngineOptions::strict`] turns that off.

mod buffer;
mod cache_state;
mod cache_sys;
mod choice;
mod descriptors;
mod device;
mod doorbell;
mod engine;
mod error;
#[cfg(any(test, pagesum_bench))]
#[doc(hidden)]
pub mod fake;
mod file;
mod frame;
mod freshness;
#[cfg(feature = "async")]
mod future;
mod handoff;
mod job;
mod load;
mod memory;
mod options;
mod page;
mod panics;
mod pipeline;
mod policy;
mod pool;
mod pull;
mod push;
mod queue;
mod read_once;
mod reader;
pub(crate) mod recheck;
mod ring;
mod ring_thread;
mod rings;
mod source;
mod source_options;
mod stats;
pub(crate) mod sys;
mod tasks;
#[cfg(test)]
mod tests;
mod transfer;
mod trials;
#[cfg(has_io_uring)]
mod uring;
mod window;
mod workers;

/// All that `handoff` and `workers` synchronise with. The model checks put loom's in its place.
mod sync {
    pub(super) use std::sync::{Arc, Condvar, Mutex, MutexGuard};
    pub(super) use std::thread;
}

pub use buffer::PageBuffer;
pub use choice::{BadPage, Method, Order, Placement};
pub use engine::Engine;
pub use error::Error;
#[cfg(feature = "cluster")]
pub(crate) use error::original;
pub use frame::{Frame, FrameError, OwnedPage};
#[cfg(feature = "async")]
pub use future::AsyncQueue;
pub use options::{EngineOptions, StreamOptions};
pub use page::{Page, Pages, Request, Run};
pub use pull::Stream;
pub use queue::{FrameQueue, Queue};
pub use read_once::ReadOnce;
pub use reader::ReadAt;
pub use rings::io_uring_support;
pub use source::Source;
pub use source_options::SourceOptions;
pub use stats::{Stats, Verified};
