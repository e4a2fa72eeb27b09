//! The work that is waiting for a job.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use super::classifier::Classifier;
use super::file::FileInProgress;
use crate::cluster::storage::volume::Helper;
use crate::cluster::sys::lock;

/// Long enough to make opening the file once more cheap, short enough to keep all jobs busy to the
/// end.
pub(super) const EXTENT_BYTES: u64 = 32 << 20;
/// Less is not worth opening its file once more. In a tar it is read with the headers round it.
pub(super) const MIN_STRETCH_BYTES: u64 = 1 << 20;
/// How many files the listing of an archive may run ahead of their reading.
const MAX_WAITING_FILES: usize = 1024;

/// The most files that a job takes at a time. One by one, jobs would queue for the listing.
const BATCH_FILES: usize = 64;

/// Bytes of a file that has a location.
pub(super) struct Stretch<'a> {
    pub file: Arc<FileInProgress<'a>>,
    pub bytes: Range<u64>,
}

pub(super) enum Task<'b, 'a> {
    /// Read this volume from its start to its end.
    InOrder(&'b mut Classifier<'a>, PendingWork<'b, 'a>),
    /// Read what [`WorkQueue::next_located`] gives.
    Located,
    /// Decompress for the job that reads a volume.
    Help(Helper<'a>),
}

/// Located files that one job has taken, and not yet opened. Until then their lengths are unknown,
/// and any of them may be more work for the others.
#[derive(Default)]
pub(super) struct Batch<'b, 'a> {
    pub files: VecDeque<Arc<FileInProgress<'a>>>,
    pending: Option<PendingWork<'b, 'a>>,
}

pub(super) enum Located<'a> {
    File(Arc<FileInProgress<'a>>),
    Stretch(Stretch<'a>),
}

/// While one of these lives, more work may come, and idle jobs wait for it.
pub(super) struct PendingWork<'b, 'a>(&'b WorkQueue<'b, 'a>);

impl Drop for PendingWork<'_, '_> {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        state.pending -= 1;
        if state.pending == 0 && state.idle_jobs > 0 {
            self.0.changed.notify_all();
        }
    }
}

#[derive(Default)]
struct State<'b, 'a> {
    /// An idle job has been set aside for each.
    helpers: Vec<Helper<'a>>,
    in_order: VecDeque<&'b mut Classifier<'a>>,
    /// Any job takes their next file.
    listed: VecDeque<&'b mut Classifier<'a>>,
    /// Files that have been listed, and that no job has taken.
    waiting: VecDeque<Arc<FileInProgress<'a>>>,
    stretches: VecDeque<Stretch<'a>>,
    files_listed: usize,
    pending: usize,
    idle_jobs: usize,
}

pub(super) struct WorkQueue<'b, 'a> {
    state: Mutex<State<'b, 'a>>,
    changed: Condvar,
}

impl<'b, 'a> WorkQueue<'b, 'a> {
    pub(super) fn new(classifiers: &'b mut [Classifier<'a>]) -> Self {
        let mut state = State::default();
        for classifier in classifiers {
            match classifier.content() {
                Some(_) => state.in_order.push_back(classifier),
                None => state.listed.push_back(classifier),
            }
        }
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    fn lock(&self) -> MutexGuard<'_, State<'b, 'a>> {
        lock(&self.state)
    }

    /// `None` when all is done.
    pub(super) fn wait_for_task(&'b self) -> Option<Task<'b, 'a>> {
        let mut state = self.lock();
        loop {
            if let Some(helper) = state.helpers.pop() {
                return Some(Task::Help(helper));
            }
            if let Some(classifier) = state.in_order.pop_front() {
                state.pending += 1;
                return Some(Task::InOrder(classifier, PendingWork(self)));
            }
            if !(state.stretches.is_empty() && state.listed.is_empty() && state.waiting.is_empty())
            {
                return Some(Task::Located);
            }
            if state.pending == 0 {
                return None;
            }
            state.idle_jobs += 1;
            state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.idle_jobs -= 1;
        }
    }

    /// It does not wait. Files that have been begun come before a new batch, so that they end soon.
    pub(super) fn next_located(&'b self, batch: &mut Batch<'b, 'a>) -> Option<Located<'a>> {
        if let Some(file) = batch.files.pop_front() {
            return Some(Located::File(file));
        }
        batch.pending = None;
        let mut state = self.lock();
        if let Some(Stretch { file, bytes }) = state.stretches.front_mut() {
            if bytes.end - bytes.start <= EXTENT_BYTES || !file.may_be_shared() {
                return state.stretches.pop_front().map(Located::Stretch);
            }
            bytes.start += EXTENT_BYTES;
            let (file, bytes) = (Arc::clone(file), bytes.start - EXTENT_BYTES..bytes.start);
            return Some(Located::Stretch(Stretch { file, bytes }));
        }
        // Batches grow with the count of files, so that a few are still spread over all jobs.
        let wanted = (1 + state.files_listed / (4 * BATCH_FILES)).min(BATCH_FILES);
        let ahead = state.listed.front().map_or(0, |classifier| classifier.prefetch_count());
        // Files that are waiting were prefetched or given back, and are handed out one by one.
        let wanted = if ahead > 0 || !state.waiting.is_empty() { 1 } else { wanted };
        while state.waiting.len() < wanted + ahead
            && let Some(classifier) = state.listed.front_mut()
        {
            let Some(file) = classifier.next_file() else {
                state.listed.pop_front();
                continue;
            };
            if ahead > 0 && file.is_recalled() {
                continue;
            }
            if let Some(location) = classifier.locate() {
                if ahead > 0 {
                    location.storage.prefetch(&location.path);
                }
                let _ = file.location.set(location);
            }
            state.waiting.push_back(Arc::new(file));
        }
        let count = wanted.min(state.waiting.len());
        batch.files.extend(state.waiting.drain(..count));
        state.files_listed += count;
        let file = batch.files.pop_front()?;
        state.pending += 1;
        batch.pending = Some(PendingWork(self));
        Some(Located::File(file))
    }

    /// Lets other jobs take the files of a batch.
    pub(super) fn give_back(&self, batch: &mut Batch<'b, 'a>) {
        if !batch.files.is_empty() {
            self.lock().waiting.append(&mut batch.files);
            self.changed.notify_all();
        }
    }

    /// Asks `split` for work if a job has none. That job is then certain to do it.
    pub(super) fn employ_idle_job(&self, split: impl FnOnce() -> Option<Helper<'a>>) {
        let mut state = self.lock();
        if state.idle_jobs > state.helpers.len()
            && let Some(helper) = split()
        {
            state.helpers.push(helper);
            self.changed.notify_all();
        }
    }

    pub(super) fn has_room_for_stretch(&self) -> bool {
        self.lock().stretches.len() < MAX_WAITING_FILES
    }

    pub(super) fn post_stretch(&self, stretch: Stretch<'a>) {
        self.lock().stretches.push_back(stretch);
        self.changed.notify_all();
    }
}
