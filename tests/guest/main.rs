//! The stream as a guest in the caller's process: what it takes, and what it leaves behind. These
//! tests count and limit the process's threads and descriptors, so they run one at a time.
#![cfg(all(feature = "stream", target_os = "linux"))]
#![allow(unsafe_code)]

mod descriptors;
mod leaks;
mod neighbours;

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use pagesum::stream::{
    Engine, EngineOptions, Method, Order, Placement, Source, SourceOptions, StreamOptions,
};

const PAGE: usize = 8192;

fn alone() -> MutexGuard<'static, ()> {
    static ALONE: Mutex<()> = Mutex::new(());
    ALONE.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

/// Of new pages, beside the build, since the system's temporary folder may lack direct I/O.
fn scratch_file(pages: usize) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    std::fs::write(&file, vec![0; pages * PAGE]).unwrap();
    file
}

fn direct(file: &tempfile::NamedTempFile) -> Source {
    Source::file(file, &SourceOptions::default().direct(true)).unwrap()
}

fn descriptors() -> usize {
    std::fs::read_dir("/proc/self/fd").unwrap().count()
}
