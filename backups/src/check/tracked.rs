//! Connects the files of one scope with the state.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use pagesum::cluster::{Content, Entries, FileInfo, Finding, Recalled, Storage, Summaries};

use crate::decode::Bytes;
use crate::files::Files;
use crate::key::{FileKey, Key};
use crate::state::{Entry, Moment, State, now};
use crate::sync::lock;

pub struct Tracked {
    pub files: Arc<dyn Files>,
    state: Arc<Mutex<State>>,
    scopes: Scopes,
    since: Moment,
    log: Mutex<Log>,
    /// The files that were opened or asked about, with their versions, if that is recorded.
    used: OnceLock<Mutex<BTreeMap<String, Key>>>,
}

pub struct Scopes {
    /// Its own scope, and then those that may have summaries of the same stored files.
    pub names: Vec<String>,
    /// That of the full backup. Every backup that builds on it looks there, and none outlives it, so
    /// its entries are not copied.
    pub base: Option<String>,
}

impl Scopes {
    pub fn without_base(names: Vec<String>) -> Self {
        Self { names, base: None }
    }
}

#[derive(Default)]
struct Log {
    /// By their paths, which are much quicker to hash as strings.
    asked: HashMap<OsString, Asked>,
    oldest_check: Option<Moment>,
}

impl Log {
    fn note_check(&mut self, checked_at: Moment) {
        self.oldest_check = Some(self.oldest_check.map_or(checked_at, |it| it.min(checked_at)));
    }
}

/// A file whose summary was asked for.
#[derive(Clone, Copy)]
struct Asked {
    /// It is from before the file was read.
    key: FileKey,
    /// The time of the summary that was given, on which a new one may rest.
    recalled_from: Option<Moment>,
    was_read_sound: bool,
    has_finding: bool,
}

impl Tracked {
    pub fn new(
        files: Arc<dyn Files>,
        state: &Arc<Mutex<State>>,
        scopes: Scopes,
        since: Moment,
    ) -> Arc<Self> {
        let (log, used) = Default::default();
        Arc::new(Self { files, state: Arc::clone(state), scopes, since, log, used })
    }

    /// Begins the list that [`used`](Self::used) gives.
    pub fn record_uses(&self) {
        self.used.get_or_init(Mutex::default);
    }

    pub fn oldest_check(&self) -> Option<Moment> {
        lock(&self.log).oldest_check
    }

    pub fn used(&self) -> BTreeMap<String, Key> {
        self.used.get().map(|it| lock(it).clone()).unwrap_or_default()
    }

    /// For a file or a member of an archive.
    pub fn was_read_sound(&self, path: &Path) -> bool {
        let log = lock(&self.log);
        path.ancestors()
            .find_map(|it| log.asked.get(it.as_os_str()))
            .is_some_and(|it| it.was_read_sound)
    }

    /// The identities of the files that are not known to be sound, and of those that may share their bytes.
    pub fn suspects(&self) -> Vec<Key> {
        let log = lock(&self.log);
        let is_suspect =
            |it: &Asked| it.has_finding || it.recalled_from.is_none() && !it.was_read_sound;
        let with_related = |(path, asked): (&OsString, &Asked)| {
            self.files.related_identities(path.as_ref()).into_iter().chain([asked.key.identity])
        };
        log.asked.iter().filter(|it| is_suspect(it.1)).flat_map(with_related).collect()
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
        let key = holders.find_map(|path| {
            let mut log = lock(&self.log);
            let asked = log.asked.get_mut(path.as_os_str())?;
            asked.has_finding = true;
            Some(asked.key)
        });
        let state = &mut *lock(&self.state);
        key.into_iter().for_each(|key| state.distrust(key.identity));
        kept.into_iter().for_each(|(is_page, text)| state.add_finding(scope, path, is_page, text));
    }

    fn note_use(&self, path: &Path) {
        if let Some(used) = self.used.get() {
            let version =
                self.files.key(path).map(|it| (path.to_string_lossy().into(), it.version));
            lock(used).extend(version);
        }
    }

    fn keep(&self, path: &Path, summary: Vec<u8>, is_sound: bool) {
        let Some(asked) = lock(&self.log).asked.get(path.as_os_str()).copied() else { return };
        let FileKey { identity, version } = asked.key;
        let checked_at = asked.recalled_from.unwrap_or_else(now);
        lock(&self.log).note_check(checked_at);
        let entry = Entry { version, checked_at, summary, is_sound };
        lock(&self.state).insert_new(&self.scopes.names[0], identity, entry);
    }

    /// The best entry for the file in any of the scopes. A current one is copied to the first scope,
    /// unless it is in that of the full backup.
    fn find(&self, key: FileKey) -> Option<Entry> {
        let Scopes { names, base } = &self.scopes;
        let (valid, mut state) = (self.since..=now(), lock(&self.state));
        let mut rank = |(index, scope): (usize, &String)| {
            let entry =
                state.entry(scope, key.identity).filter(|it| valid.contains(&it.checked_at))?;
            Some((entry.version == key.version, entry.checked_at, Reverse(index)))
        };
        let (.., Reverse(index)) = names.iter().enumerate().filter_map(&mut rank).max()?;
        let entry = state.entry(&names[index], key.identity)?.clone();
        let is_lasting = index == 0 || base.as_ref() == Some(&names[index]);
        if entry.version == key.version && !is_lasting {
            state.insert(&names[0], key.identity, entry.clone());
        }
        Some(entry)
    }
}

impl Summaries for Tracked {
    fn recall(&self, path: &Path) -> Option<Recalled> {
        self.note_use(path);
        let key = self.files.key(path)?;
        let entry = self.find(key);
        let recalled_from =
            entry.as_ref().filter(|it| it.version == key.version).map(|it| it.checked_at);
        let (name, new) =
            (path.into(), Asked { key, recalled_from, was_read_sound: false, has_finding: false });
        let log = &mut *lock(&self.log);
        let asked = log.asked.entry(name).or_insert(new);
        *asked = Asked { was_read_sound: asked.was_read_sound && recalled_from.is_some(), ..new };
        let (Entry { checked_at, summary, .. }, is_current) = (entry?, recalled_from.is_some());
        if is_current || self.files.is_live() {
            log.note_check(checked_at);
        }
        Some(if is_current { Recalled::Current(summary) } else { Recalled::Outdated(summary) })
    }

    fn remember(&self, path: &Path, summary: Vec<u8>, is_sound: bool) {
        if let Some(asked) = lock(&self.log).asked.get_mut(path.as_os_str()) {
            asked.was_read_sound = is_sound;
        }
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
