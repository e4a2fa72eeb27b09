//! Prints findings while the work goes on, so that a run that is killed has not kept them to itself.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use pagesum::cluster::{Damage, DamageKind, DiscrepancyKind, Finding, Observer, Phase};
use pagesum::cluster::{Report, printable};

use crate::advice::Evidence;
use crate::args::Format;
use crate::console::{self, count};
use crate::progress::Progress;
use crate::{json, summary};

/// Skipped files are no alarm, and must not bury what is.
const MAX_SKIPPED_LINES: usize = 20;
/// A range of blocks is printed at the end of its file, or when it has not grown for this long.
const RANGE_WAIT: Duration = Duration::from_millis(200);
const MAX_OPEN_RANGES: usize = 64;

/// The report's lists, in the order of [`Printer::finish`].
#[derive(Clone, Copy, PartialEq)]
enum Class {
    Damaged,
    Replay,
    Undecided,
    Discrepancy,
    Skipped,
    Error,
}

impl Class {
    fn label(self) -> &'static str {
        ["damaged", "needs replay", "undecided", "differs", "skipped", "pagesum"][self as usize]
    }
}

/// Neighbouring blocks of one file, with one kind of fault.
struct Range {
    class: Class,
    first: Damage,
    last_block: u32,
    grown_at: Instant,
}

impl Range {
    fn is_followed_by(&self, later: &Self) -> bool {
        self.last_block.checked_add(1) == Some(later.first.block)
            && (self.class, self.first.kind) == (later.class, later.first.kind)
            && self.first.path == later.first.path
    }

    fn line(&self) -> String {
        let (label, Damage { path, block, relation_block, fork, .. }) =
            (self.class.label(), &self.first);
        let more = self.last_block - block;
        if more == 0 {
            return format!("{label}: {}\n", self.first);
        }
        let in_fork = match block == relation_block {
            true => format!("of the {fork} fork"),
            false => {
                let last = relation_block.saturating_add(more);
                format!("(blocks {relation_block}-{last} of the {fork} fork)")
            }
        };
        let pages = count(u64::from(more) + 1, "page");
        let what = match self.first.kind {
            DamageKind::BadHeader => "a header that is not valid",
            DamageKind::ZeroedPage => "only zeros, where the visibility map shows them in use",
            _ => "a wrong checksum",
        };
        let (path, last, names) = (printable(path), self.last_block, self.first.names.suffix());
        format!("{label}: {path}: blocks {block}-{last} {in_fork}: {pages} with {what}{names}\n")
    }
}

#[derive(Default)]
struct State {
    open: Vec<Range>,
    /// For each class, the lines that were begun and the findings in them.
    lines: [usize; 6],
    shown: [u64; 6],
    evidence: Evidence,
}

pub struct Printer {
    format: Format,
    /// For each class.
    max_lines: usize,
    /// Not where an error is the result of the run, and printed as that.
    prints_errors: bool,
    progress: Arc<Progress>,
    state: Mutex<State>,
    /// Whether a range has ever been begun, and with it the thread that prints those that are due.
    has_timer: AtomicBool,
    /// Whether a discrepancy is damage.
    is_deep: AtomicBool,
    this: Weak<Self>,
}

impl Printer {
    pub fn new(
        format: Format,
        max_lines: usize,
        prints_errors: bool,
        progress: Arc<Progress>,
    ) -> Arc<Self> {
        let state = Mutex::default();
        Arc::new_cyclic(|this| Self {
            format,
            max_lines,
            prints_errors,
            progress,
            state,
            has_timer: false.into(),
            is_deep: false.into(),
            this: this.clone(),
        })
    }

    pub fn set_deep(&self, is_deep: bool) {
        self.is_deep.store(is_deep, Relaxed);
    }

    /// Takes what the advice needs to know of all findings, whether they were printed or not.
    pub fn take_evidence(&self) -> Evidence {
        std::mem::take(&mut self.lock().evidence)
    }

    fn label(&self, class: Class) -> &'static str {
        let is_damage = class == Class::Discrepancy && self.is_deep.load(Relaxed);
        if is_damage { Class::Damaged } else { class }.label()
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn print(&self, text: &str) {
        self.progress.suspend(|| console::write_stdout(text));
    }

    /// Counts a new line, if the cap allows one.
    fn may_begin(&self, state: &mut State, class: Class) -> bool {
        let most = match (class, self.format) {
            (Class::Error, _) => self.max_lines.max(1),
            (Class::Skipped, Format::Text) => self.max_lines.min(MAX_SKIPPED_LINES),
            _ => self.max_lines,
        };
        let may = state.lines[class as usize] < most;
        state.lines[class as usize] += usize::from(may);
        state.shown[class as usize] += u64::from(may);
        may
    }

    fn print_ranges(&self, state: &mut State, is_due: impl Fn(&Range) -> bool) {
        let mut due: Vec<_> = state.open.extract_if(.., |range| is_due(range)).collect();
        if !due.is_empty() {
            due.sort_by(|a, b| (&a.first.path, a.first.block).cmp(&(&b.first.path, b.first.block)));
            self.print(&due.iter().map(Range::line).collect::<String>());
        }
    }

    fn add_page(&self, state: &mut State, class: Class, damage: &Damage) {
        let mut new = Range {
            class,
            first: damage.clone(),
            last_block: damage.block,
            grown_at: Instant::now(),
        };
        // Jobs share a large file, so a block may also end a range or join two.
        let before = state.open.iter().position(|range| range.is_followed_by(&new));
        let before = before.map(|index| state.open.swap_remove(index));
        let after = state.open.iter().position(|range| new.is_followed_by(range));
        let after = after.map(|index| state.open.swap_remove(index));
        if before.is_some() || after.is_some() {
            state.shown[class as usize] += 1;
        } else if !self.may_begin(state, class) {
            return;
        }
        new.first = before.map_or(new.first, |before| before.first);
        new.last_block = after.map_or(new.last_block, |after| after.last_block);
        if state.open.len() == MAX_OPEN_RANGES {
            self.print_ranges(state, |_| true);
        }
        state.open.push(new);
        if !self.has_timer.swap(true, Relaxed) {
            let this = self.this.clone();
            // Without it, ranges wait for the end of their file.
            let _ = thread::Builder::new().spawn(move || {
                while let Some(printer) = this.upgrade() {
                    printer.print_ranges(&mut printer.lock(), |it| {
                        it.grown_at.elapsed() >= RANGE_WAIT
                    });
                    thread::sleep(RANGE_WAIT / 2);
                }
            });
        }
    }

    fn add_text(&self, state: &mut State, class: Class, finding: Finding<'_>) {
        let text = match finding {
            Finding::Damaged(it) | Finding::Replay(it) | Finding::Undecided(it) => {
                if it.kind.is_page() && it.kind != DamageKind::PartialPage {
                    return self.add_page(state, class, it);
                }
                self.print_ranges(state, |range| range.first.path == it.path);
                it.to_string()
            }
            Finding::Discrepancy(it) => match it.kind {
                // An error says the same.
                DiscrepancyKind::BadManifest
                | DiscrepancyKind::LostLabel
                | DiscrepancyKind::LostTablespace
                    if !self.is_deep.load(Relaxed) =>
                {
                    return state.shown[class as usize] += 1;
                }
                _ => it.to_string(),
            },
            Finding::Skipped(it) => format!("{}: {}", printable(&it.path), it.reason),
            _ => return,
        };
        if self.may_begin(state, class) {
            self.print(&format!("{}: {text}\n", self.label(class)));
        }
    }

    /// Prints what is still held, and how much the cap has left out.
    pub fn finish(&self, report: Option<&Report>) {
        self.progress.clear();
        let state = &mut *self.lock();
        self.print_ranges(state, |_| true);
        let Some(report) = report else { return };
        let totals = [
            (Class::Damaged, report.damaged_pages + report.damaged_files),
            (Class::Replay, report.replay_pages),
            (Class::Undecided, report.undecided_pages),
            (Class::Discrepancy, report.discrepancy_count),
            (Class::Skipped, report.skipped_count),
            (Class::Error, report.error_count),
        ];
        for (class, total) in totals {
            let (label, left_out) =
                (self.label(class), total.saturating_sub(state.shown[class as usize]));
            match class {
                _ if left_out == 0 => {}
                Class::Error => console::error(format!("... and {left_out} more")),
                _ if self.format != Format::Text => {}
                Class::Skipped => self.print(&format!("{label}: ... and {left_out} more\n")),
                _ => self.print(&format!("{label}: ... and {left_out} more (--max-report)\n")),
            }
        }
    }
}

impl Observer for Printer {
    fn finding(&self, finding: Finding<'_>) {
        let class = match finding {
            Finding::Damaged(_) => Class::Damaged,
            Finding::Replay(_) => Class::Replay,
            Finding::Undecided(_) => Class::Undecided,
            Finding::Discrepancy(_) => Class::Discrepancy,
            Finding::Skipped(_) => Class::Skipped,
            Finding::Error(_) if self.prints_errors => Class::Error,
            _ => return,
        };
        let state = &mut *self.lock();
        match finding {
            Finding::Damaged(it) => state.evidence.add_damage(it),
            Finding::Discrepancy(it) => state.evidence.add_discrepancy(it),
            _ => {}
        }
        if self.format == Format::Text && class != Class::Error {
            return self.add_text(state, class, finding);
        }
        if !self.may_begin(state, class) {
            return;
        }
        if let Finding::Error(error) = finding {
            self.progress.suspend(|| console::error(summary::with_advice(error)));
        }
        if self.format == Format::JsonLines {
            self.print(&format!("{}\n", json::of_finding(finding)));
        }
    }

    fn file_done(&self, path: &Path) {
        if self.has_timer.load(Relaxed) {
            self.print_ranges(&mut self.lock(), |range| range.first.path == path);
        }
    }

    fn wants_total(&self) -> bool {
        self.progress.wants_total()
    }

    fn total(&self, bytes: u64) {
        self.progress.total(bytes);
    }

    fn advance(&self, bytes: u64) {
        self.progress.advance(bytes);
    }

    fn phase(&self, phase: Phase) {
        self.progress.phase(phase);
    }

    fn is_cancelled(&self) -> bool {
        self.progress.is_cancelled()
    }
}
