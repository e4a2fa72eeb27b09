//! Lets a storage's summaries stand in for files that have been checked before.
//!
//! The summary of a file in a directory is its [`FileRecord`]. That of an archive lists its entries,
//! each with its record or, for a metadata file, its bytes. It is played back as a volume of its own.
//! Every summary begins with a signature of the format and of the checks that made it.

use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::cluster::check::record::{FileRecord, PageCounts};
use crate::cluster::contents::OtherContent;
use crate::cluster::error::Error;
use crate::cluster::facts::FactCollector;
use crate::cluster::format::codec::{Codec, codec_for_struct};
use crate::cluster::format::crc;
use crate::cluster::format::guess::SizeGuess;
use crate::cluster::storage::interface::Storage;
use crate::cluster::storage::summaries::{Recalled, Summaries};
use crate::cluster::storage::volume::{Entry, Kind, Volume};
use crate::cluster::sys::lock;

const FORMAT_VERSION: u8 = 1;
/// An archive with a larger metadata file gets no summary.
pub(super) const MAX_METADATA_BYTES: usize = 32 << 20;
/// A longer file is read again if its bytes turn out to be needed.
const MAX_KEPT_BYTES: usize = 1024;

/// The summaries of one storage, for one set of checks.
#[derive(Clone, Copy)]
pub(super) struct Shelf<'a> {
    storage: &'a dyn Storage,
    summaries: &'a dyn Summaries,
    signature: [u8; 4],
}

impl Shelf<'_> {
    /// Also tells whether the file is unchanged.
    fn recall<T: Codec>(self, path: &Path) -> Option<(T, bool)> {
        let (bytes, is_current) = match self.summaries.recall(path)? {
            Recalled::Current(bytes) => (bytes, true),
            Recalled::Outdated(bytes) => (bytes, false),
        };
        Some((T::from_bytes(bytes.strip_prefix(&self.signature)?)?, is_current))
    }

    fn remember(self, path: &Path, content: &[u8], is_sound: bool) {
        self.summaries.remember(path, [&self.signature, content].concat(), is_sound);
    }
}

pub(super) enum Memory<'a> {
    None,
    Files(Shelf<'a>),
    Recording(Arc<ArchiveLog<'a>>),
    /// The records of the entries that are still to come, and that of the present one.
    Replaying(std::vec::IntoIter<Option<Vec<u8>>>, Option<Vec<u8>>),
}

/// What is to be done with a file.
pub(super) enum Plan<'a> {
    Read(Option<Recorder<'a>>),
    Recall(Box<FileRecord>),
}

impl<'a> Memory<'a> {
    /// `checks` describes what is asked of each file. An archive that has a summary is replaced.
    pub fn new(
        (storage, path): (&'a dyn Storage, &Path),
        volume: &mut Box<dyn Volume<'a> + 'a>,
        collector: &'a FactCollector<'a>,
        checks: &[u8],
    ) -> Self {
        let Some(summaries) = storage.summaries() else { return Self::None };
        let sizes = lock(&collector.guess).to_bytes();
        let signature = crc::of(&[&[FORMAT_VERSION][..], &sizes, checks].concat()).to_le_bytes();
        let shelf = Shelf { storage, summaries, signature };
        if volume.content().is_none() {
            return Self::Files(shelf);
        }
        let is_readable = |entry: &Logged| {
            entry.record.as_deref().is_none_or(|bytes| FileRecord::from_bytes(bytes).is_some())
        };
        match shelf.recall::<(SizeGuess, Vec<Logged>)>(path) {
            Some(((guess, mut entries), true)) if entries.iter().all(is_readable) => {
                *lock(&collector.guess) = guess;
                collector.builder.meter.observer.advance(storage.len_of(path));
                let records = Vec::from_iter(entries.iter_mut().map(|it| it.record.take()));
                *volume = Box::new(Playback(entries.into_iter(), Cursor::default()));
                Self::Replaying(records.into_iter(), None)
            }
            _ => {
                let (entries, is_whole, is_spoilt) = Default::default();
                let path = path.to_owned();
                let log = ArchiveLog { shelf, path, collector, entries, is_whole, is_spoilt };
                Self::Recording(Arc::new(log))
            }
        }
    }

    /// Must be told of each entry of the volume, and of its proper end.
    pub fn advance(&mut self, entry: Option<&Entry>) {
        match (&mut *self, entry) {
            (Self::Replaying(records, present), _) => *present = records.next().flatten(),
            (Self::Recording(log), Some(Entry { path, kind, len })) => {
                let kind = KINDS.iter().position(|it| is_same_kind(it, kind));
                log.is_spoilt.fetch_or(kind.is_none(), Relaxed);
                let (path, kind) = (path.clone(), kind.unwrap_or(0) as u8);
                lock(&log.entries).push(Logged { path, kind, len: *len, ..Logged::default() });
            }
            (Self::Recording(log), None) => {
                log.is_whole.store(true, Relaxed);
                *self = Self::None;
            }
            _ => {}
        }
    }

    /// Keeps the bytes of the present entry, which is a metadata file.
    pub fn keep_content(&self, bytes: Vec<u8>) {
        if let Self::Recording(log) = self {
            log.is_spoilt.fetch_or(bytes.len() > MAX_METADATA_BYTES, Relaxed);
            lock(&log.entries).last_mut().into_iter().for_each(|it| it.content.clone_from(&bytes));
        }
    }

    /// For the present entry. `is_live_relation` says whether an outdated summary may serve.
    pub fn plan(&mut self, path: &Path, is_live_relation: bool) -> Plan<'a> {
        match self {
            Self::None => Plan::Read(None),
            Self::Recording(log) => {
                let index = lock(&log.entries).len() - 1;
                Plan::Read(Some(Recorder::Member(Arc::clone(log), index)))
            }
            Self::Replaying(_, present) => {
                let record = present.take().and_then(|bytes| FileRecord::from_bytes(&bytes));
                Plan::Recall(record.unwrap_or_default().into())
            }
            Self::Files(shelf) => {
                let record = shelf.recall(path).and_then(|(record, is_current)| match is_current {
                    true => Some(record),
                    false if is_live_relation => {
                        only_pages(record, shelf.storage.examine(path).ok()?.len)
                    }
                    false => None,
                });
                record
                    .map_or(Plan::Read(Some(Recorder::File(*shelf))), |it| Plan::Recall(it.into()))
            }
        }
    }
}

/// What still holds of a file that a server has changed since. A catalog's rows must be current.
fn only_pages(record: FileRecord, len: u64) -> Option<FileRecord> {
    let counts = record.pages.filter(|it| it.failing_pages == 0 && record.catalog.is_none())?;
    Some(FileRecord {
        pages: Some(PageCounts { len: Some(len), ..counts }),
        ..FileRecord::default()
    })
}

/// Where the record of a file that is being read will go.
pub(super) enum Recorder<'a> {
    File(Shelf<'a>),
    Member(Arc<ArchiveLog<'a>>, usize),
}

impl Recorder<'_> {
    /// `was_read` says whether the checks got all that they wanted of the file.
    pub fn finish(self, path: &Path, record: &mut FileRecord, was_read: bool) {
        let is_long_status = |(_, content): &mut (_, OtherContent)| {
            matches!(content, OtherContent::Bytes(bytes) if bytes.len() > MAX_KEPT_BYTES)
                && path.extension().is_none()
        };
        let whole = record.other.take_if(is_long_status);
        record.other =
            record.other.take().or(whole.as_ref().map(|it| (it.0, OtherContent::Unknown)));
        let bytes = (was_read && !record.is_partial).then(|| record.to_bytes());
        record.other = whole.or(record.other.take());

        let is_sound = record.failing.is_empty();
        match (self, bytes) {
            (Self::File(shelf), Some(bytes)) => shelf.remember(path, &bytes, is_sound),
            (Self::File(_), None) => {}
            (Self::Member(log, index), bytes) => {
                log.is_spoilt.fetch_or(bytes.is_none() || !is_sound, Relaxed);
                lock(&log.entries)[index].record = bytes;
            }
        }
    }
}

/// The kinds of entry that a summary can hold, by their number in it.
const KINDS: [Kind; 4] = [Kind::File, Kind::Directory, Kind::LinkedDirectory, Kind::Other];

fn is_same_kind(a: &Kind, b: &Kind) -> bool {
    std::mem::discriminant(a) == std::mem::discriminant(b)
}

#[derive(Default)]
struct Logged {
    path: Vec<u8>,
    kind: u8,
    len: Option<u64>,
    content: Vec<u8>,
    record: Option<Vec<u8>>,
}

codec_for_struct!(Logged { path, kind, len, content, record });

/// The summary of an archive while it is being read. It is offered when its last member has ended.
pub(super) struct ArchiveLog<'a> {
    shelf: Shelf<'a>,
    path: PathBuf,
    collector: &'a FactCollector<'a>,
    entries: Mutex<Vec<Logged>>,
    is_whole: AtomicBool,
    is_spoilt: AtomicBool,
}

impl Drop for ArchiveLog<'_> {
    fn drop(&mut self) {
        let is_usable = *self.is_whole.get_mut() && !*self.is_spoilt.get_mut();
        if is_usable && !self.collector.has_had_error() && !std::thread::panicking() {
            let summary = (*lock(&self.collector.guess), std::mem::take(&mut *lock(&self.entries)));
            self.shelf.remember(&self.path, &summary.to_bytes(), true);
        }
    }
}

struct Playback(std::vec::IntoIter<Logged>, Cursor<Vec<u8>>);

impl<'a> Volume<'a> for Playback {
    fn next_entry(&mut self) -> Result<Option<Entry>, Error> {
        let entry = self.0.next();
        self.1 = Cursor::default();
        Ok(entry.map(|Logged { path, kind, len, content, .. }| {
            self.1 = Cursor::new(content);
            Entry { path, kind: KINDS[usize::from(kind) % KINDS.len()].clone(), len }
        }))
    }

    fn content(&mut self) -> Option<&mut (dyn Read + Send)> {
        Some(&mut self.1)
    }
}

/// Decodes a summary of each kind.
#[cfg(fuzzing)]
pub(crate) fn decode_garbage(bytes: &[u8]) {
    let _ = <(SizeGuess, Vec<Logged>)>::from_bytes(bytes);
    if let Some(record) = FileRecord::from_bytes(bytes) {
        let again = record.to_bytes();
        assert_eq!(FileRecord::from_bytes(&again).map(|it| it.to_bytes()), Some(again));
    }
}
