//! The progress bar, on a terminal only.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use pagesum::cluster::{Observer, Phase};

use crate::signals;

const WITHOUT_TOTAL: &str = "{spinner} {bytes}, {binary_bytes_per_sec} {msg}";
const WITH_TOTAL: &str =
    "{wide_bar} {percent:>3}% of {total_bytes}, {binary_bytes_per_sec}, {eta} left {msg}";

pub struct Progress(Option<ProgressBar>);

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("a valid template")
}

impl Progress {
    pub fn start(hidden: bool) -> Arc<Self> {
        Arc::new(Self((!hidden && io::stderr().is_terminal()).then(|| {
            let bar = ProgressBar::no_length().with_style(style(WITHOUT_TOTAL));
            bar.enable_steady_tick(Duration::from_millis(200));
            bar
        })))
    }

    pub fn clear(&self) {
        self.0.iter().for_each(ProgressBar::finish_and_clear);
    }

    /// Keeps the bar out of the way of other output.
    pub fn suspend(&self, print: impl FnOnce()) {
        match &self.0 {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    pub fn set_steps(&self, done: u64, total: u64) {
        if let Some(bar) = &self.0 {
            bar.set_style(style("{wide_bar} trial {pos} of {len}, {eta} left"));
            bar.set_length(total);
            bar.set_position(done);
        }
    }
}

impl Observer for Progress {
    fn wants_total(&self) -> bool {
        self.0.is_some()
    }

    fn total(&self, bytes: u64) {
        if let Some(bar) = &self.0 {
            bar.set_length(bytes);
            bar.set_style(style(WITH_TOTAL));
            bar.reset();
            bar.force_draw();
        }
    }

    fn advance(&self, bytes: u64) {
        self.0.iter().for_each(|bar| bar.inc(bytes));
    }

    fn phase(&self, _: Phase) {
        self.0.iter().for_each(|bar| bar.set_message("(syncing)"));
    }

    fn is_cancelled(&self) -> bool {
        signals::is_interrupted()
    }
}
