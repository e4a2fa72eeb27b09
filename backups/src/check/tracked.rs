//! Connects the files of one scope with the state.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use pagesum::cluster::{Content, Entries, FileInfo, Finding, Recalled, Storage, Summaries};

use crate::decode::Bytes;
use crate::files::Files;
use crate::key::{FileKey, Key};
use crate::state::{Entry, Moment, State, now};
use crate::sync::lock;

pub struct Tracked {
    pub files: Arc<dyn Files>,
    state: Arc<Mutex<State>>,
    /// Its own scope, and then those that may have summaries of the same stored files.
    scopes: Vec<String>,
    since: Moment,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    asked: HashMap<PathBuf, Asked>,
    /// The files that were opened or asked about, with their versions, if that is recorded.
    used: Option<BTreeMap<String, Key>>,
    oldest_check: Option<Moment>,
}

/// A file whose summary was asked for.
#[derive(Clone, Copy)]
struct Asked {
    /// It is from before the file was read.
    key: FileKey,
    /// The time of the summary that was given, on which a new one may rest.
    recalled_from: Option<Moment>,
    was_read_sound: bool,
}

impl Tracked {
    pub fn new(
        files: Arc<dyn Files>,
        state: &Arc<Mutex<State>>,
        scopes: Vec<String>,
        since: Moment,
    ) -> Arc<Self> {
        Arc::new(Self { files, state: Arc::clone(state), scopes, since, log: Mutex::default() })
    }

    /// Begins the list that [`used`](Self::used) gives.
    pub fn record_uses(&self) {
        lock(&self.log).used = Some(BTreeMap::new());
    }

    pub fn oldest_check(&self) -> Option<Moment> {
        lock(&self.log).oldest_check
    }

    pub fn used(&self) -> BTreeMap<String, Key> {
        lock(&self.log).used.clone().unwrap_or_default()
    }

    /// For a file or a member of an archive.
    pub fn was_read_sound(&self, path: &Path) -> bool {
        let log = lock(&self.log);
        path.ancestors().find_map(|it| log.asked.get(it)).is_some_and(|it| it.was_read_sound)
    }

    /// Keeps a finding if it is damage, and has its file read again in the next run.
    pub fn record(&self, scope: &str, finding: Finding<'_>) {
        let (path, kept) = match finding {
            Finding::Damaged(it) => (&it.path, Some((it.kind.is_page(), it.to_string()))),
            Finding::Discrepancy(it) => (&it.path, Some((false, it.to_string()))),
            Finding::Undecided(it) => (&it.path, None),
            _ => return,
        };
        // The summary of an archive never covers a member with a failing page, so it can stay.
        let is_page = kept.as_ref().is_some_and(|it| it.0);
        let mut holders = path.ancestors().take(if is_page { 1 } else { usize::MAX });
        let key = holders.find_map(|it| lock(&self.log).asked.get(it).map(|it| it.key));
        let state = &mut *lock(&self.state);
        key.into_iter().for_each(|key| state.distrust(key.identity));
        kept.into_iter().for_each(|(is_page, text)| state.add_finding(scope, path, is_page, text));
    }

    fn note_use(&self, path: &Path) {
        if let Some(used) = &mut lock(&self.log).used {
            used.extend(self.files.key(path).map(|it| (path.to_string_lossy().into(), it.version)));
        }
    }

    fn keep(&self, path: &Path, summary: Vec<u8>, is_sound: bool) {
        let Some(asked) = lock(&self.log).asked.get(path).copied() else { return };
        let FileKey { identity, version } = asked.key;
        let checked_at = asked.recalled_from.unwrap_or_else(now);
        self.note_check(checked_at);
        let entry = Entry { version, checked_at, summary, is_sound };
        lock(&self.state).insert_new(&self.scopes[0], identity, entry);
    }

    /// The best entry for the file in any of the scopes. It is copied to the first if it is current.
    fn find(&self, key: FileKey) -> Option<Entry> {
        let (valid, mut state) = (self.since..=now(), lock(&self.state));
        let mut find = |(index, scope): (usize, &String)| {
            let entry =
                state.entry(scope, key.identity).filter(|it| valid.contains(&it.checked_at))?;
            Some((index, entry.clone()))
        };
        let found = self.scopes.iter().enumerate().filter_map(&mut find);
        let (index, entry) =
            found.max_by_key(|(index, it)| (it.version == key.version, it.checked_at, !*index))?;
        if entry.version == key.version && index > 0 {
            state.insert(&self.scopes[0], key.identity, entry.clone());
        }
        Some(entry)
    }

    fn note_check(&self, checked_at: Moment) {
        let oldest = &mut lock(&self.log).oldest_check;
        *oldest = Some(oldest.map_or(checked_at, |it| it.min(checked_at)));
    }
}

impl Summaries for Tracked {
    fn recall(&self, path: &Path) -> Option<Recalled> {
        self.note_use(path);
        let key = self.files.key(path)?;
        let entry = self.find(key);
        let recalled_from =
            entry.as_ref().filter(|it| it.version == key.version).map(|it| it.checked_at);
        let was_read_sound = recalled_from.is_some() && self.was_read_sound(path);
        lock(&self.log).asked.insert(path.into(), Asked { key, recalled_from, was_read_sound });
        let (Entry { checked_at, summary, .. }, is_current) = (entry?, recalled_from.is_some());
        if is_current || self.files.is_live() {
            self.note_check(checked_at);
        }
        Some(if is_current { Recalled::Current(summary) } else { Recalled::Outdated(summary) })
    }

    fn remember(&self, path: &Path, summary: Vec<u8>, is_sound: bool) {
        lock(&self.log).asked.get_mut(path).into_iter().for_each(|it| it.was_read_sound = is_sound);
        self.keep(path, summary, is_sound);
    }

    fn remember_part(&self, path: &Path, summary: Vec<u8>) {
        self.keep(path, summary, true);
    }
}

impl Storage for Tracked {
    fn list(&self, directory: &Path) -> io::Result<Entries<'_>> {
        self.files.list(directory)
    }

    fn examine(&self, path: &Path) -> io::Result<FileInfo> {
        self.files.examine(path)
    }

    fn open(&self, path: &Path) -> io::Result<Content> {
        self.note_use(path);
        self.files.open(path)
    }

    fn open_from(&self, path: &Path, offset: u64) -> Option<io::Result<Bytes>> {
        self.files.open_from(path, offset)
    }

    fn read_link(&self, path: &Path) -> Option<PathBuf> {
        self.files.read_link(path)
    }

    fn local_path(&self, path: &Path) -> Option<PathBuf> {
        self.files.local_path(path)
    }

    fn has_empty_directories(&self) -> bool {
        self.files.has_empty_directories()
    }

    fn prefetch_count(&self) -> usize {
        self.files.prefetch_count()
    }

    fn prefetch(&self, path: &Path) {
        self.files.prefetch(path);
    }

    fn summaries(&self) -> Option<&dyn Summaries> {
        Some(self)
    }
}
