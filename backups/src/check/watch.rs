//! Stands between a check and the caller's observer, and stops the check when its time is up.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pagesum::cluster::{Damage, Finding, Observer, Phase};

use super::tracked::Tracked;
use crate::store::IsStopped;

pub struct Watch {
    inner: Option<Arc<dyn Observer>>,
    is_stopped: IsStopped,
    /// Whether the caller hears of findings and of the total, or only of the bytes that are read.
    tells_all: bool,
    /// Where findings are recorded as they are made, and under which scope.
    pub recorder: Option<(Arc<Tracked>, String)>,
    pub measures: bool,
    total: AtomicU64,
    done: AtomicU64,
}

impl Watch {
    pub fn new(inner: Option<Arc<dyn Observer>>, is_stopped: IsStopped, tells_all: bool) -> Self {
        let (recorder, measures, total, done) = Default::default();
        Self { inner, is_stopped, tells_all, recorder, measures, total, done }
    }

    pub fn progress(&self) -> f64 {
        (self.done.load(Relaxed) as f64 / self.total.load(Relaxed).max(1) as f64).min(1.0)
    }

    fn told(&self) -> impl Iterator<Item = &Arc<dyn Observer>> {
        self.inner.iter().filter(|_| self.tells_all)
    }
}

impl Observer for Watch {
    fn wants_total(&self) -> bool {
        self.measures || self.told().any(|it| it.wants_total())
    }

    fn total(&self, bytes: u64) {
        self.total.store(bytes, Relaxed);
        self.told().for_each(|it| it.total(bytes));
    }

    fn advance(&self, bytes: u64) {
        self.done.fetch_add(bytes, Relaxed);
        self.inner.iter().for_each(|it| it.advance(bytes));
    }

    fn finding(&self, finding: Finding<'_>) {
        self.recorder.iter().for_each(|(tracked, scope)| tracked.record(scope, finding));
        self.told().for_each(|it| it.finding(finding));
    }

    fn damage(&self, damage: &Damage) {
        self.told().for_each(|it| it.damage(damage));
    }

    fn file_done(&self, path: &Path) {
        self.told().for_each(|it| it.file_done(path));
    }

    fn phase(&self, phase: Phase) {
        self.told().for_each(|it| it.phase(phase));
    }

    fn is_cancelled(&self) -> bool {
        (self.is_stopped)()
    }
}
