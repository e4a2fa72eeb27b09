//! An engine's budget of file descriptors: for the files that it opens, its rings and its doorbells.
//!
//! A file stays open after a read, until its place is needed and it is the one used longest ago.
//! One descriptor is held back. When all others are in use, readers take turns with that one, so
//! the budget is never exceeded and no read fails or waits for ever on its account.
//!
//! Closing a removed file can take long, so none is closed under the lock.

use std::collections::BTreeMap;
use std::io;
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use super::file::OpenFile;

/// What files and streams' own rings leave for a ring thread and a doorbell. They can do without a
/// descriptor, and an idle stream may hold theirs for any time.
const HELD_FOR_ESSENTIALS: usize = 3;

/// A source's number, and a segment's. Higher bits mark a second descriptor of the segment.
pub(super) type FileKey = (u64, u64);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// One that is being opened or closed.
    File,
    /// These may take a quarter of the budget.
    OwnRing,
    /// Ring threads and doorbells, which may take half of it.
    Essential,
}

pub(super) struct Descriptors {
    budget: usize,
    process: u32,
    state: Mutex<State>,
    spare: Mutex<()>,
}

#[derive(Default)]
struct State {
    /// Each with the `uses` at its last use.
    files: BTreeMap<FileKey, (Arc<BudgetedFile>, u64)>,
    uses: u64,
    /// By purpose.
    reserved: [usize; 3],
}

/// A descriptor that is counted until this is dropped.
pub(super) struct Reservation(Arc<Descriptors>, Purpose);

impl Drop for Reservation {
    fn drop(&mut self) {
        self.0.lock().reserved[self.1 as usize] -= 1;
    }
}

/// An open file that counts against the budget.
pub(super) struct BudgetedFile {
    pub file: OpenFile,
    /// Counts it while it is being read, if it is not in the table.
    room: OnceLock<Reservation>,
}

impl Deref for BudgetedFile {
    type Target = OpenFile;

    fn deref(&self) -> &OpenFile {
        &self.file
    }
}

impl State {
    /// `None` if every file is being read.
    fn take_idlest(&mut self) -> Option<Arc<BudgetedFile>> {
        let idle = self.files.iter().filter(|(_, (file, _))| Arc::strong_count(file) == 1);
        let idlest = *idle.min_by_key(|(_, (_, used))| *used)?.0;
        self.files.remove(&idlest).map(|(file, _)| file)
    }
}

impl Descriptors {
    pub fn new(budget: usize) -> Self {
        Self { budget, process: std::process::id(), state: Mutex::default(), spare: Mutex::new(()) }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Counts one descriptor, and closes an idle file if that makes the room for it.
    pub fn reserve(self: &Arc<Self>, purpose: Purpose) -> io::Result<Reservation> {
        let used_up = || {
            let cause = format!("the engine's budget of {} descriptors is used up", self.budget);
            io::Error::new(io::ErrorKind::QuotaExceeded, cause)
        };
        let mut state = self.lock();
        let [moving, rings, essential] = state.reserved;
        let (has_share, essential) = match purpose {
            Purpose::File => (true, essential.max(HELD_FOR_ESSENTIALS)),
            Purpose::OwnRing => (rings < self.budget / 4, essential.max(HELD_FOR_ESSENTIALS)),
            Purpose::Essential => (essential < self.budget / 2, essential),
        };
        // One is the spare.
        let is_full = state.files.len() + moving + rings + essential + 1 >= self.budget;
        let evicted = (has_share && is_full).then(|| state.take_idlest()).flatten();
        if !has_share || is_full && evicted.is_none() {
            return Err(used_up());
        }
        state.reserved[purpose as usize] += 1;
        drop(state);
        Ok(Reservation(self.clone(), purpose))
    }

    pub fn find(&self, key: FileKey) -> Option<Arc<BudgetedFile>> {
        let state = &mut *self.lock();
        let (file, used) = state.files.get_mut(&key)?;
        state.uses += 1;
        *used = state.uses;
        Some(file.clone())
    }

    /// Opens a file and keeps it. `None` if there is no room.
    pub fn open(
        self: &Arc<Self>,
        key: FileKey,
        open: impl Fn() -> io::Result<OpenFile>,
    ) -> io::Result<Option<Arc<BudgetedFile>>> {
        let Ok(room) = self.reserve(Purpose::File) else { return Ok(None) };
        let file = match self.open_within_process_limit(open) {
            Err(error) if is_out_of_descriptors(&error) => return Ok(None),
            opened => Arc::new(BudgetedFile { file: opened?, room: OnceLock::new() }),
        };
        let mut state = self.lock();
        if state.files.contains_key(&key) {
            // Another thread was quicker, and may have opened the file that this one has replaced.
            file.room.get_or_init(|| room);
        } else {
            let entry = (file.clone(), state.uses);
            state.files.insert(key, entry);
        }
        drop(state);
        Ok(Some(file))
    }

    /// Takes a file out of the table. It is closed when the last read of it has ended.
    pub fn discard(self: &Arc<Self>, key: FileKey, file: Arc<BudgetedFile>) {
        let mut state = self.lock();
        if state.files.get(&key).is_some_and(|(kept, _)| Arc::ptr_eq(kept, &file)) {
            state.files.remove(&key);
            state.reserved[Purpose::File as usize] += 1;
            file.room.get_or_init(|| Reservation(self.clone(), Purpose::File));
        }
        drop(state);
    }

    /// Opens a file for one read, once no other thread has the descriptor that is held back.
    pub fn with_spare<R>(
        &self,
        open: impl Fn() -> io::Result<OpenFile>,
        read: impl FnOnce(&OpenFile) -> R,
    ) -> io::Result<R> {
        let _turn = self.spare.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(read(&self.open_within_process_limit(open)?))
    }

    /// The rest of the process may have taken what the budget counted on.
    fn open_within_process_limit(
        &self,
        open: impl Fn() -> io::Result<OpenFile>,
    ) -> io::Result<OpenFile> {
        loop {
            let result = open();
            let is_refused = result.as_ref().is_err_and(is_out_of_descriptors);
            if is_refused.then(|| self.lock().take_idlest()).flatten().is_none() {
                return result;
            }
        }
    }

    /// Closes the files of a source that is gone.
    pub fn forget(self: &Arc<Self>, source: u64) {
        // After a `fork`, the lock may be held by a thread that the child does not have.
        while self.process == std::process::id() {
            let state = self.lock();
            let mut of_source = state.files.range((source, 0)..=(source, u64::MAX));
            let Some((&key, (file, _))) = of_source.next() else { return };
            let file = file.clone();
            drop(state);
            self.discard(key, file);
        }
    }
}

fn is_out_of_descriptors(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE))
}
