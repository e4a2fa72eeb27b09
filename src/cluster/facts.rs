//! What the scan and the checks learn about one volume, before anything is made of it.
//!
//! A fact claims nothing: whether a failing page is damage depends on `pg_control` and the
//! backup's WAL range, which an archive tells last. Where those are known from the start, a
//! [`FailureSink`] gets the facts about pages as they arise, and none of them is held.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use super::contents::Contents;
use super::error::Error;
use super::format::codec::codec_for_struct;
use super::format::control::ControlFile;
use super::format::guess::SizeGuess;
use super::format::incremental::Flaw;
use super::format::label::Label;
use super::format::manifest::Manifest;
use super::format::names::{self, RelationName};
use super::format::paths::{Place, Position};
use super::report::builder::ReportBuilder;
use super::report::discrepancy::Discrepancy;
use super::sys::lock;

/// A directory of relation files.
pub(crate) struct Directory {
    /// Its index in [`Listing::directories`].
    pub number: u32,
    pub path: PathBuf,
    /// Its path in its volume.
    pub in_volume: Vec<u8>,
    pub position: Position,
    /// What a compressor has added to its files' names.
    pub ending: &'static str,
}

impl Directory {
    pub(crate) fn path_of(&self, name: RelationName) -> PathBuf {
        self.path.join(format!("{name}{}", self.ending))
    }

    pub(crate) fn path_in_volume(&self, name: &[u8]) -> Vec<u8> {
        [&self.in_volume[..], if self.in_volume.is_empty() { &b""[..] } else { b"/" }, name]
            .concat()
    }
}

/// A relation file. There is one of these for each, so it is kept to 48 bytes.
#[derive(Clone, Copy)]
pub(crate) struct FileFacts {
    pub name: RelationName,
    pub directory: u32,
    /// Counts up in the order of the volume.
    pub entry: u32,
    len: u64,
    pub pages: u32,
    pub new_pages: u32,
    pub failing_pages: u32,
    /// For an incremental file, the fewest pages that its header lets a segment have.
    pub segment_pages_needed: u32,
}

impl FileFacts {
    pub(crate) fn new(
        directory: &Directory,
        name: RelationName,
        entry: u32,
        len: Option<u64>,
    ) -> Self {
        let (directory, len) = (directory.number, len.unwrap_or(u64::MAX));
        let [pages, new_pages, failing_pages, segment_pages_needed] = [0; 4];
        Self { name, directory, entry, len, pages, new_pages, failing_pages, segment_pages_needed }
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

codec_for_struct!(FailingPage {
    block,
    has_sane_header,
    stored,
    computed,
    lsn,
    looks_foreign,
    keeps_changing
});

/// Receives failures as they occur, instead of at the end.
pub(crate) trait FailureSink: Sync {
    fn fault(&self, directory: &Directory, name: RelationName, fault: Fault);

    /// After all its faults.
    fn file(&self, directory: &Directory, file: &FileFacts);

    /// The storage has found a file, which may be a relation's, to be lost or altered.
    fn lost_or_altered(&self, relation: Option<(Place, RelationName)>, found: Discrepancy);
}

/// A metadata file, and what it says or why it does not.
pub(crate) struct MetadataFile<T> {
    pub path: PathBuf,
    pub content: Result<T, Error>,
}

/// What a cluster or a backup says about itself.
#[derive(Default)]
pub(crate) struct MetadataFiles {
    pub control: Option<MetadataFile<ControlFile>>,
    pub label: Option<MetadataFile<Label>>,
    pub old_label: Option<MetadataFile<Label>>,
    pub tablespace_map: Option<MetadataFile<Vec<(u32, PathBuf)>>>,
    pub manifests: Vec<MetadataFile<Manifest>>,
}

impl MetadataFiles {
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
    /// Whether it is a link that the volume cannot follow.
    pub is_link: bool,
    /// For a link whose target does not exist, the error that says so.
    pub dangling: Option<Error>,
}

/// A file or directory that was passed over.
pub(crate) struct Unknown {
    pub path: PathBuf,
    pub reason: &'static str,
    pub parent: Position,
}

/// What the names in a volume tell.
#[derive(Default)]
pub(crate) struct Listing {
    pub metadata: MetadataFiles,
    pub directories: Vec<Arc<Directory>>,
    /// Their indexes, by their path in the volume.
    pub directory_numbers: BTreeMap<Vec<u8>, usize>,
    /// The prefixes under which it holds a data directory or a tablespace.
    pub roots: Vec<(Vec<u8>, Position)>,
    /// The one that has `pg_control`.
    pub control_root: Option<Vec<u8>>,
    /// By their path in the volume.
    pub tablespaces: BTreeMap<Vec<u8>, Tablespace>,
    /// The directories in tablespaces, each for one version of PostgreSQL, by their path in the volume.
    pub versions: BTreeMap<Vec<u8>, (PathBuf, Position)>,
    /// By their path in the volume.
    pub unknown: BTreeMap<Vec<u8>, Unknown>,
    /// Where files may lie that were not listed, after an error.
    pub unseen: Vec<Place>,
    /// Whether it was listed to its end.
    pub is_whole: bool,
    /// Whether it has a part of a data directory, and not only of a tablespace.
    pub has_data_directory: bool,
    /// Whether `base` holds a database.
    pub has_database: bool,
    /// For a full check, the directories outside the databases, by their path in the volume.
    pub server_directories: BTreeSet<Vec<u8>>,
    /// The links among them that the volume cannot follow.
    pub links: BTreeSet<Vec<u8>>,
    /// Whether something that is no relation, and may be a directory, could not be listed.
    pub has_unlisted_directory: bool,
    /// Whether a summary stood in for the archive, so that none of its files was kept.
    pub was_recalled: bool,
}

impl Listing {
    /// Whether it has relation files in the directory of this path.
    pub(crate) fn has_directory_of(&self, path: &[u8]) -> bool {
        self.directory_numbers.contains_key(names::split_path(path).0)
    }
}

const MAX_UNREPORTED: usize = 1024;

/// How many more failing pages may be held. Bad headers are counted apart, because without data
/// checksums every other page fails too.
pub(crate) struct FaultBudget {
    mismatches: AtomicUsize,
    bad_headers: AtomicUsize,
}

impl FaultBudget {
    pub(crate) fn new(pages: usize) -> Self {
        Self { mismatches: pages.into(), bad_headers: pages.into() }
    }

    fn admits(&self, fault: Fault) -> bool {
        let Fault::Page(page) = fault else { return true };
        let left = if page.has_sane_header { &self.mismatches } else { &self.bad_headers };
        left.fetch_update(Relaxed, Relaxed, |it| it.checked_sub(1)).is_ok()
    }
}

/// Where all jobs write down what they learn about the files of one volume.
pub(crate) struct FactCollector<'a> {
    pub builder: &'a ReportBuilder<'a>,
    pub sink: Option<&'a dyn FailureSink>,
    pub guess: Mutex<SizeGuess>,
    pub contents: Mutex<Contents>,
    /// Whether errors are only recorded, because another pass reports them or they may not matter.
    pub is_quiet: bool,
    unreported: Mutex<Vec<Error>>,
    /// How many more failing pages may be held, by this collector and others.
    room: &'a FaultBudget,
    files: Mutex<Vec<FileFacts>>,
    faults: Mutex<Vec<(u32, Fault)>>,
    saw_valid_page: AtomicBool,
    had_error: AtomicBool,
}

impl<'a> FactCollector<'a> {
    pub(crate) fn new(
        builder: &'a ReportBuilder<'a>,
        guess: SizeGuess,
        room: &'a FaultBudget,
    ) -> Self {
        let (files, faults, saw_valid_page, had_error) = Default::default();
        let (guess, sink, is_quiet) = (Mutex::new(guess), None, false);
        Self {
            builder,
            sink,
            guess,
            contents: Mutex::default(),
            is_quiet,
            unreported: Mutex::default(),
            room,
            files,
            faults,
            saw_valid_page,
            had_error,
        }
    }

    pub(crate) fn error(&self, error: Error) {
        self.note_error();
        if !self.is_quiet {
            return self.builder.error(error);
        }
        let unreported = &mut *lock(&self.unreported);
        unreported.extend((unreported.len() < MAX_UNREPORTED).then_some(error));
    }

    /// For a failure that is reported in another way.
    pub(crate) fn note_error(&self) {
        self.had_error.store(true, Relaxed);
    }

    pub(crate) fn has_had_error(&self) -> bool {
        self.had_error.load(Relaxed)
    }

    pub(crate) fn note_valid_page(&self) {
        if !self.saw_valid_page.load(Relaxed) {
            self.saw_valid_page.store(true, Relaxed);
        }
    }

    pub(crate) fn add_fault(
        &self,
        directory: &Directory,
        name: RelationName,
        entry: u32,
        fault: Fault,
    ) {
        match self.sink {
            Some(sink) => sink.fault(directory, name, fault),
            // Any other page is still counted in its file.
            None if self.room.admits(fault) => {
                lock(&self.faults).push((entry, fault));
            }
            None => {}
        }
    }

    pub(crate) fn add_file(&self, directory: &Directory, file: FileFacts) {
        if let Some(sink) = self.sink {
            sink.file(directory, &file);
        }
        lock(&self.files).push(file);
    }

    /// Takes the facts out, in an order that does not depend on the jobs.
    pub(crate) fn close(&self, path: PathBuf, listing: Listing) -> Facts {
        let mut files = std::mem::take(&mut *lock(&self.files));
        let mut by_place: Vec<_> = listing.directories.iter().collect();
        by_place.sort_by_key(|directory| directory.position.place);
        let mut ranks = vec![0; by_place.len()];
        (0_u32..)
            .zip(by_place)
            .for_each(|(rank, directory)| ranks[directory.number as usize] = rank);
        files.sort_unstable_by_key(|it| (ranks[it.directory as usize], it.name, Reverse(it.entry)));
        // Of two entries with one name the later counts, as it would on extraction.
        files.dedup_by_key(|file| (file.directory, file.name));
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
            contents: std::mem::take(&mut *lock(&self.contents)).sorted(),
            saw_valid_page: self.saw_valid_page.load(Relaxed),
            had_error: self.had_error.load(Relaxed),
            unreported: std::mem::take(&mut *lock(&self.unreported)),
            was_judged: self.sink.is_some(),
            second_pass: OnceLock::new(),
        }
    }
}

/// All that is known of one volume.
pub(crate) struct Facts {
    pub path: PathBuf,
    pub listing: Listing,
    /// Sorted by place, directory and name.
    pub files: Vec<FileFacts>,
    /// By entry. Empty where a sink has had them.
    faults: Vec<(u32, Fault)>,
    /// The sizes that its pages were checked with.
    pub guess: SizeGuess,
    pub contents: Contents,
    pub saw_valid_page: bool,
    pub had_error: bool,
    pub unreported: Vec<Error>,
    /// Whether a sink has had its failing pages and its files.
    pub was_judged: bool,
    /// What was learnt by reading it once more, for questions that the first pass raised.
    pub second_pass: OnceLock<Contents>,
}

impl Facts {
    /// Whether it is `pg_wal.tar`, by whatever name.
    pub(crate) fn is_wal_archive(&self) -> bool {
        let is_named = names::archive_stem(self.path.as_os_str().as_encoded_bytes()) == b"pg_wal";
        let is_at_top = |file: &super::contents::WalFile| file.path.parent() == Some(&self.path);
        self.listing.directories.is_empty()
            && !self.listing.has_data_directory
            && (is_named || self.contents.wal.iter().any(is_at_top))
    }

    /// The contents from the second pass, if there was one, and then those from the first.
    pub(crate) fn passes(&self) -> impl Iterator<Item = &Contents> {
        self.second_pass.get().into_iter().chain([&self.contents])
    }

    pub(crate) fn directory_of(&self, file: &FileFacts) -> &Directory {
        &self.listing.directories[file.directory as usize]
    }

    pub(crate) fn faults_of(&self, file: &FileFacts) -> impl Iterator<Item = Fault> {
        let start = self.faults.partition_point(|&(entry, _)| entry < file.entry);
        self.faults[start..].iter().take_while(|it| it.0 == file.entry).map(|it| it.1)
    }
}
