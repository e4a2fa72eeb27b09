//! What the scan and the checks learn about one store, before anything is made of it.
//!
//! A fact claims nothing: whether a failing page is damage depends on `pg_control` and the
//! backup's WAL range, which an archive tells last. Where those are known from the start, a
//! [`Witness`] gets the facts about pages as they arise, and none of them is held.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::error::Error;
use super::format::control::ControlFile;
use super::format::guess::Guess;
use super::format::incremental::Flaw;
use super::format::label::Label;
use super::format::layout::{Place, Position};
use super::format::manifest::Manifest;
use super::format::names::{self, RelationName};
#[cfg(feature = "deep")]
use super::gathered::Gathered;
use super::report::tally::Tally;
use super::sys::lock;

/// A folder of relation files.
pub(crate) struct Folder {
    /// Its index in [`Listing::folders`].
    pub number: u32,
    pub path: PathBuf,
    /// Its path in its store.
    pub in_store: Vec<u8>,
    pub position: Position,
    /// What a compressor has added to its files' names.
    pub ending: &'static str,
}

impl Folder {
    pub(crate) fn path_of(&self, name: RelationName) -> PathBuf {
        self.path.join(format!("{name}{}", self.ending))
    }

    pub(crate) fn path_in_store(&self, name: &[u8]) -> Vec<u8> {
        [&self.in_store[..], if self.in_store.is_empty() { &b""[..] } else { b"/" }, name].concat()
    }
}

/// A relation file. There is one of these for each, so it is kept to 48 bytes.
#[derive(Clone, Copy)]
pub(crate) struct FileFacts {
    pub name: RelationName,
    pub folder: u32,
    /// Counts up in the order of the store.
    pub entry: u32,
    len: u64,
    pub pages: u32,
    pub new_pages: u32,
    pub failing_pages: u32,
    /// For an incremental file, the fewest pages that its header lets a segment have.
    pub segment_pages_needed: u32,
}

impl FileFacts {
    pub(crate) fn new(folder: &Folder, name: RelationName, entry: u32, len: Option<u64>) -> Self {
        let (folder, len) = (folder.number, len.unwrap_or(u64::MAX));
        let [pages, new_pages, failing_pages, segment_pages_needed] = [0; 4];
        Self { name, folder, entry, len, pages, new_pages, failing_pages, segment_pages_needed }
    }

    /// `None` if it is there, but an error has said why it cannot be checked.
    pub(crate) fn len(&self) -> Option<u64> {
        (self.len != u64::MAX).then_some(self.len)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Fault {
    Page(FailingPage),
    Incremental(Flaw),
}

#[derive(Clone, Copy)]
pub(crate) struct FailingPage {
    /// Counted in its segment.
    pub block: u32,
    pub has_sane_header: bool,
    pub stored: u16,
    pub computed: u16,
    pub lsn: u64,
    /// Whether it lies among pages that seem to be in the other byte order.
    pub looks_foreign: bool,
    /// Whether it was different at every read.
    pub keeps_changing: bool,
}

/// One who can judge pages and files at once.
pub(crate) trait Witness: Sync {
    fn fault(&self, folder: &Folder, name: RelationName, fault: Fault);

    /// After all its faults.
    fn file(&self, folder: &Folder, file: &FileFacts);
}

/// A metadata file, and what it says or why it does not.
pub(crate) struct Record<T> {
    pub path: PathBuf,
    pub content: Result<T, Error>,
}

/// What a cluster or a backup says about itself.
#[derive(Default)]
pub(crate) struct Records {
    pub control: Option<Record<ControlFile>>,
    pub label: Option<Record<Label>>,
    pub old_label: Option<Record<Label>>,
    pub tablespace_map: Option<Record<Vec<(u32, PathBuf)>>>,
    pub manifests: Vec<Record<Manifest>>,
}

impl Records {
    pub(crate) fn forget(&mut self, path: &Path) {
        self.control.take_if(|it| it.path == path);
        self.label.take_if(|it| it.path == path);
        self.old_label.take_if(|it| it.path == path);
        self.tablespace_map.take_if(|it| it.path == path);
        self.manifests.retain(|it| it.path != path);
    }
}

/// An entry of `pg_tblspc`.
pub(crate) struct Tablespace {
    pub oid: u32,
    pub path: PathBuf,
    /// Whether it is a link that the store cannot follow.
    pub is_link: bool,
}

/// A file or folder that was passed over.
pub(crate) struct Unknown {
    pub path: PathBuf,
    pub reason: &'static str,
    pub parent: Position,
}

/// What the names in a store tell.
#[derive(Default)]
pub(crate) struct Listing {
    pub records: Records,
    pub folders: Vec<Arc<Folder>>,
    /// Their indexes, by their path in the store.
    pub folder_numbers: BTreeMap<Vec<u8>, usize>,
    /// The prefixes under which it holds a data directory or a tablespace.
    pub roots: Vec<(Vec<u8>, Position)>,
    /// The one that has `pg_control`.
    pub control_root: Option<Vec<u8>>,
    /// By their path in the store.
    pub tablespaces: BTreeMap<Vec<u8>, Tablespace>,
    /// The folders in tablespaces, each for one version of PostgreSQL, by their path in the store.
    pub versions: BTreeMap<Vec<u8>, (PathBuf, Position)>,
    /// By their path in the store.
    pub unknown: BTreeMap<Vec<u8>, Unknown>,
    /// Where files may lie that were not listed, after an error.
    pub unseen: Vec<Place>,
    /// Whether it was listed to its end.
    pub is_whole: bool,
    /// Whether it has a part of a data directory, and not only of a tablespace.
    pub has_data_directory: bool,
    /// Whether `base` holds a database.
    pub has_database: bool,
    /// What ended the listing early.
    pub failure: Option<Error>,
    /// Whether something that is no relation, and may be a folder, could not be listed.
    pub has_unlisted_folder: bool,
}

impl Listing {
    /// Whether it has relation files in the folder of this path.
    pub(crate) fn has_folder_of(&self, path: &[u8]) -> bool {
        self.folder_numbers.contains_key(names::split_path(path).0)
    }
}

/// Where all jobs write down what they learn about the files of one store.
pub(crate) struct Ledger<'a> {
    pub tally: &'a Tally<'a>,
    pub witness: Option<&'a dyn Witness>,
    pub guess: Mutex<Guess>,
    #[cfg(feature = "deep")]
    pub gathered: Mutex<Gathered>,
    /// For a second reading, if the first has told the errors.
    pub is_quiet: bool,
    /// How many more failing pages may be held, by this ledger and others.
    room: &'a AtomicUsize,
    files: Mutex<Vec<FileFacts>>,
    faults: Mutex<Vec<(u32, Fault)>>,
    saw_valid_page: AtomicBool,
    had_error: AtomicBool,
}

impl<'a> Ledger<'a> {
    pub(crate) fn new(tally: &'a Tally<'a>, guess: Guess, room: &'a AtomicUsize) -> Self {
        let (files, faults, saw_valid_page, had_error) = Default::default();
        let (guess, witness, is_quiet) = (Mutex::new(guess), None, false);
        Self {
            tally,
            witness,
            guess,
            #[cfg(feature = "deep")]
            gathered: Mutex::default(),
            is_quiet,
            room,
            files,
            faults,
            saw_valid_page,
            had_error,
        }
    }

    pub(crate) fn error(&self, error: Error) {
        self.had_error.store(true, Relaxed);
        if !self.is_quiet {
            self.tally.error(error);
        }
    }

    pub(crate) fn note_valid_page(&self) {
        if !self.saw_valid_page.load(Relaxed) {
            self.saw_valid_page.store(true, Relaxed);
        }
    }

    pub(crate) fn add_fault(&self, folder: &Folder, name: RelationName, entry: u32, fault: Fault) {
        let has_room = || self.room.fetch_update(Relaxed, Relaxed, |it| it.checked_sub(1)).is_ok();
        match self.witness {
            Some(witness) => witness.fault(folder, name, fault),
            // Any other page is still counted in its file.
            None if matches!(fault, Fault::Incremental(_)) || has_room() => {
                lock(&self.faults).push((entry, fault));
            }
            None => {}
        }
    }

    pub(crate) fn add_file(&self, folder: &Folder, file: FileFacts) {
        if let Some(witness) = self.witness {
            witness.file(folder, &file);
        }
        lock(&self.files).push(file);
    }

    /// Takes the facts out, in an order that does not depend on the jobs.
    pub(crate) fn close(&self, path: PathBuf, listing: Listing) -> Facts {
        let mut files = std::mem::take(&mut *lock(&self.files));
        let mut by_place: Vec<_> = listing.folders.iter().collect();
        by_place.sort_by_key(|folder| folder.position.place);
        let mut ranks = vec![0; by_place.len()];
        (0_u32..).zip(by_place).for_each(|(rank, folder)| ranks[folder.number as usize] = rank);
        files.sort_unstable_by_key(|it| (ranks[it.folder as usize], it.name, Reverse(it.entry)));
        // Of two entries with one name the later counts, as it would on extraction.
        files.dedup_by_key(|file| (file.folder, file.name));
        let mut faults = std::mem::take(&mut *lock(&self.faults));
        faults.sort_unstable_by_key(|&(entry, fault)| match fault {
            Fault::Incremental(_) => (entry, None),
            Fault::Page(page) => (entry, Some(page.block)),
        });
        Facts {
            path,
            listing,
            files,
            faults,
            guess: *lock(&self.guess),
            #[cfg(feature = "deep")]
            gathered: std::mem::take(&mut *lock(&self.gathered)).sorted(),
            saw_valid_page: self.saw_valid_page.load(Relaxed),
            had_error: self.had_error.load(Relaxed),
        }
    }
}

/// All that is known of one store.
pub(crate) struct Facts {
    pub path: PathBuf,
    pub listing: Listing,
    /// Sorted by place, folder and name.
    pub files: Vec<FileFacts>,
    /// By entry. Empty where a witness has had them.
    faults: Vec<(u32, Fault)>,
    /// The sizes that its pages were checked with.
    pub guess: Guess,
    #[cfg(feature = "deep")]
    pub gathered: Gathered,
    pub saw_valid_page: bool,
    pub had_error: bool,
}

impl Facts {
    /// Whether it is `pg_wal.tar`, by whatever name.
    #[cfg(feature = "deep")]
    pub(crate) fn is_wal_archive(&self) -> bool {
        let is_named = names::archive_stem(self.path.as_os_str().as_encoded_bytes()) == b"pg_wal";
        let is_at_top = |file: &super::gathered::WalFile| file.path.parent() == Some(&self.path);
        self.listing.folders.is_empty()
            && !self.listing.has_data_directory
            && (is_named || self.gathered.wal.iter().any(is_at_top))
    }

    pub(crate) fn folder_of(&self, file: &FileFacts) -> &Folder {
        &self.listing.folders[file.folder as usize]
    }

    pub(crate) fn faults_of(&self, file: &FileFacts) -> impl Iterator<Item = Fault> {
        let start = self.faults.partition_point(|&(entry, _)| entry < file.entry);
        self.faults[start..].iter().take_while(|it| it.0 == file.entry).map(|it| it.1)
    }
}
