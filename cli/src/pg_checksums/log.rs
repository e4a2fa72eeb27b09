//! What pg_checksums writes to standard error while it works. Scripts match these lines.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use pagesum::cluster::{DamageKind, Finding, Observer, Phase, printable};

use super::args::{Args, Mode};
use crate::{console, signals};

pub fn log(message: &str) {
    console::write_stderr(&format!("pg_checksums: {message}\n"));
}

pub struct Log {
    data_dir: PathBuf,
    page_bytes: u64,
    is_check: bool,
    verbose: bool,
    shows_progress: AtomicBool,
    done: AtomicU64,
    total: AtomicU64,
    last_shown: Mutex<Instant>,
    /// pg_checksums gives up at a partial page, and prints no summary.
    pub saw_partial_page: AtomicBool,
}

impl Log {
    pub fn new(args: &Args, page_bytes: usize) -> Self {
        Self {
            data_dir: args.data_dir.clone(),
            page_bytes: page_bytes as u64,
            is_check: args.mode == Mode::Check,
            verbose: args.verbose,
            shows_progress: (args.progress && args.mode != Mode::Disable).into(),
            done: 0.into(),
            total: 0.into(),
            last_shown: Instant::now().into(),
            saw_partial_page: false.into(),
        }
    }

    /// The directory as it was given, even with a slash at its end, and then one more.
    pub fn spell(&self, path: &Path) -> String {
        match path.strip_prefix(&self.data_dir) {
            Ok(inner) => format!("{}/{}", printable(&self.data_dir), printable(inner)),
            Err(_) => printable(path),
        }
    }

    fn show_progress(&self, is_last: bool) {
        let done = self.done.load(Ordering::Relaxed);
        let total = self.total.load(Ordering::Relaxed).max(done);
        let percent = (done * 100).checked_div(total).unwrap_or(0);
        let end = if !is_last && io::stderr().is_terminal() { '\r' } else { '\n' };
        let (done, total) = (done >> 20, total >> 20);
        console::write_stderr(&format!("{done}/{total} MB ({percent}%) computed{end}"));
    }

    pub fn finish_progress(&self) {
        if self.shows_progress.swap(false, Ordering::Relaxed) {
            self.show_progress(true);
        }
    }
}

impl Observer for Log {
    fn wants_total(&self) -> bool {
        self.shows_progress.load(Ordering::Relaxed)
    }

    fn total(&self, bytes: u64) {
        self.total.store(bytes, Ordering::Relaxed);
        self.show_progress(false);
    }

    fn advance(&self, bytes: u64) {
        if self.wants_total() {
            self.done.fetch_add(bytes, Ordering::Relaxed);
            if let Ok(mut last_shown) = self.last_shown.try_lock()
                && last_shown.elapsed() >= Duration::from_secs(1)
            {
                *last_shown = Instant::now();
                self.show_progress(false);
            }
        }
    }

    fn finding(&self, finding: Finding<'_>) {
        let (Finding::Damaged(damage) | Finding::Replay(damage) | Finding::Undecided(damage)) =
            finding
        else {
            return;
        };
        let (path, block) = (self.spell(&damage.path), damage.block);
        log(&match (damage.computed_checksum, damage.stored_checksum) {
            (Some(computed), Some(stored)) if computed != stored && self.is_check => format!(
                "error: checksum verification failed in file \"{path}\", block {block}: \
                 calculated checksum {computed:X} but block contains {stored:X}"
            ),
            _ if damage.kind == DamageKind::PartialPage => {
                self.saw_partial_page.store(true, Ordering::Relaxed);
                let size = self.page_bytes;
                let rest = damage.path.metadata().map_or(0, |metadata| metadata.len() % size);
                format!(
                    "error: could not read block {block} in file \"{path}\": read {rest} of {size}"
                )
            }
            _ => format!("error: damage in file \"{path}\", block {block}: {}", damage.detail),
        });
    }

    fn file_done(&self, path: &Path) {
        if self.verbose {
            let verb = if self.is_check { "verified" } else { "enabled" };
            log(&format!("checksums {verb} in file \"{}\"", self.spell(path)));
        }
    }

    fn phase(&self, phase: Phase) {
        self.finish_progress();
        match phase {
            Phase::Syncing => log("syncing data directory"),
            Phase::UpdatingControl => log("updating control file"),
            _ => {}
        }
    }

    fn is_cancelled(&self) -> bool {
        signals::is_interrupted()
    }
}
