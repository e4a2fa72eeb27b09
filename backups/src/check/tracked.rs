//! Connects the files of one scope with the state.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use pagesum::cluster::{Content, Entries, FileInfo, Finding, Recalled, Storage, Summaries};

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
    /// The key from before each file was read, and whether it has been read and found sound since.
    asked: HashMap<PathBuf, (FileKey, bool)>,
    opened: BTreeMap<String, Key>,
    oldest_check: Option<Moment>,
}

impl Tracked {
    /// Without scopes, it keeps no summaries, and records which files are opened.
    pub fn new(
        files: Arc<dyn Files>,
        state: &Arc<Mutex<State>>,
        scopes: Vec<String>,
        since: Moment,
    ) -> Arc<Self> {
        Arc::new(Self { files, state: Arc::clone(state), scopes, since, log: Mutex::default() })
    }

    pub fn oldest_check(&self) -> Option<Moment> {
        lock(&self.log).oldest_check
    }

    pub fn opened(&self) -> BTreeMap<String, Key> {
        lock(&self.log).opened.clone()
    }

    /// For a file or a member of an archive.
    pub fn was_read_sound(&self, path: &Path) -> bool {
        let log = lock(&self.log);
        path.ancestors().find_map(|it| log.asked.get(it)).is_some_and(|it| it.1)
    }

    /// Keeps a finding if it is damage, and has its file read again in the next run.
    pub fn record(&self, scope: &str, finding: Finding<'_>) {
        let (path, kept) = match finding {
            Finding::Damaged(it) => (&it.path, Some((it.kind.is_page(), it.to_string()))),
            Finding::Discrepancy(it) => (&it.path, Some((false, it.to_string()))),
            Finding::Undecided(it) => (&it.path, None),
            _ => return,
        };
        let key = path.ancestors().find_map(|it| lock(&self.log).asked.get(it).map(|it| it.0));
        let state = &mut *lock(&self.state);
        key.into_iter().for_each(|key| state.distrust(key.identity));
        kept.into_iter().for_each(|(is_page, text)| state.add_finding(scope, path, is_page, text));
    }

    fn note_check(&self, checked_at: Moment) {
        let oldest = &mut lock(&self.log).oldest_check;
        *oldest = Some(oldest.map_or(checked_at, |it| it.min(checked_at)));
    }
}

impl Summaries for Tracked {
    fn recall(&self, path: &Path) -> Option<Recalled> {
        let key = self.files.key(path)?;
        lock(&self.log).asked.insert(path.into(), (key, false));
        let (valid, mut state) = (self.since..=now(), lock(&self.state));
        let mut find = |(index, scope): (usize, &String)| {
            let entry =
                state.entry(scope, key.identity).filter(|it| valid.contains(&it.checked_at))?;
            Some((index, entry.clone()))
        };
        let found = self.scopes.iter().enumerate().filter_map(&mut find);
        let (index, entry) =
            found.max_by_key(|(index, it)| (it.version == key.version, it.checked_at, !*index))?;
        let (is_current, summary) = (entry.version == key.version, entry.summary.clone());
        let checked_at = entry.checked_at;
        if is_current && index > 0 {
            state.insert(&self.scopes[0], key.identity, entry);
        }
        drop(state);
        if is_current || self.files.is_live() {
            self.note_check(checked_at);
        }
        Some(if is_current { Recalled::Current(summary) } else { Recalled::Outdated(summary) })
    }

    fn remember(&self, path: &Path, summary: Vec<u8>, is_sound: bool) {
        let asked = lock(&self.log).asked.get_mut(path).map(|asked| {
            asked.1 = is_sound;
            asked.0
        });
        let Some(FileKey { identity, version }) = asked else { return };
        let checked_at = now();
        self.note_check(checked_at);
        let state = &mut *lock(&self.state);
        state.insert(&self.scopes[0], identity, Entry { version, checked_at, summary, is_sound });
        state.save_if_due();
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
        if self.scopes.is_empty()
            && let Some(key) = self.files.key(path)
        {
            lock(&self.log).opened.insert(path.to_string_lossy().into(), key.version);
        }
        self.files.open(path)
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
        (!self.scopes.is_empty()).then_some(self)
    }
}
