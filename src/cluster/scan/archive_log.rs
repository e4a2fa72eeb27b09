//! The summary of an archive. It lists the entries, each with its record or, for a metadata file, its
//! bytes.
//!
//! A whole summary is played back as a volume of its own. With any other, the archive is opened again,
//! and the members that have a record are passed over.

use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::shelf::Slot;
use crate::cluster::check::keep::is_kept;
use crate::cluster::check::record::FileRecord;
use crate::cluster::error::Error;
use crate::cluster::facts::FactCollector;
use crate::cluster::format::codec::{Codec, codec_for_struct};
use crate::cluster::format::guess::SizeGuess;
use crate::cluster::storage::volume::{Entry, Kind, Volume};
use crate::cluster::sys::lock;

/// An archive with a larger metadata file gets no whole summary.
pub(super) const MAX_METADATA_BYTES: usize = 32 << 20;
/// What has been read is offered this often, in case the process is killed.
const OFFER_INTERVAL: Duration = Duration::from_secs(1);
/// Offering takes at most one part in this many of the time.
const OFFER_SHARE: u32 = 50;
/// The kinds of entry that a summary can hold, by their number in it.
const KINDS: [Kind; 4] = [Kind::File, Kind::Directory, Kind::LinkedDirectory, Kind::Other];

#[derive(Default)]
struct Logged {
    path: Vec<u8>,
    kind: u8,
    len: Option<u64>,
    /// Where it ends in the archive.
    offset: u64,
    /// Whether the scan reads its content.
    is_wanted: bool,
    content: Vec<u8>,
    record: Option<Vec<u8>>,
}

pub(super) struct ArchiveSummary {
    /// Whether it can stand in for the archive.
    pub is_whole: bool,
    pub sizes: SizeGuess,
    entries: Vec<Logged>,
}

codec_for_struct!(Logged { path, kind, len, offset, is_wanted, content, record });
codec_for_struct!(ArchiveSummary { is_whole, sizes, entries });

impl Logged {
    fn entry(&self) -> Entry {
        let kind = KINDS[usize::from(self.kind) % KINDS.len()].clone();
        Entry { path: self.path.clone(), kind, len: self.len }
    }
}

impl ArchiveSummary {
    pub fn new(sizes: SizeGuess) -> Self {
        Self { is_whole: false, sizes, entries: Vec::new() }
    }

    pub fn is_readable(&self) -> bool {
        let mut records = self.entries.iter().filter_map(|it| it.record.as_deref());
        records.all(|bytes| FileRecord::from_bytes(bytes).is_some())
    }
}

/// The summary of an archive while it is being read. It is offered now and then, and when the last
/// member has ended.
pub(super) struct ArchiveLog<'a> {
    slot: Slot<'a>,
    path: PathBuf,
    collector: &'a FactCollector<'a>,
    progress: Mutex<Progress>,
}

struct Progress {
    summary: ArchiveSummary,
    has_ended: bool,
    /// Whether some entry would have to be read again.
    has_gap: bool,
    /// Whether the summary has grown since the last offer.
    has_news: bool,
    next_offer: Instant,
}

impl<'a> ArchiveLog<'a> {
    pub fn new(
        slot: Slot<'a>,
        path: &Path,
        collector: &'a FactCollector<'a>,
        mut summary: ArchiveSummary,
    ) -> Self {
        // The names in findings come from these, which the scan keeps as it passes them.
        summary.entries.iter_mut().filter(|it| is_kept(&it.path)).for_each(|it| it.record = None);
        let (has_ended, has_gap, has_news) = Default::default();
        let next_offer = Instant::now() + OFFER_INTERVAL;
        let progress = Mutex::new(Progress { summary, has_ended, has_gap, has_news, next_offer });
        Self { slot, path: path.into(), collector, progress }
    }

    /// What an earlier run knew is dropped from the first entry on that is not as it was then.
    pub fn note_entry(&self, index: usize, Entry { path, kind, len }: &Entry, offset: u64) {
        let Progress { summary: ArchiveSummary { entries, .. }, has_gap, has_news, .. } =
            &mut *lock(&self.progress);
        let kind =
            KINDS.iter().position(|it| std::mem::discriminant(it) == std::mem::discriminant(kind));
        *has_gap |= kind.is_none();
        let kind = kind.unwrap_or(0) as u8;
        if entries.get(index).is_none_or(|it| (&it.path, it.kind, it.len) != (path, kind, *len)) {
            *has_news = true;
            entries.truncate(index);
            entries.push(Logged {
                path: path.clone(),
                kind,
                len: *len,
                offset,
                ..Logged::default()
            });
        }
    }

    /// An entry that need not be read again, and where it ends.
    pub fn finished_entry(&self, index: usize) -> Option<(Entry, u64)> {
        let entries = &lock(&self.progress).summary.entries;
        // A run may have ended before it knew whether the last one was wanted.
        let is_unwanted = |it: &Logged| !it.is_wanted && index + 1 < entries.len();
        let it = entries.get(index).filter(|it| it.record.is_some() || is_unwanted(it))?;
        Some((it.entry(), it.offset))
    }

    pub fn note_end(&self, count: usize) {
        let progress = &mut *lock(&self.progress);
        progress.summary.entries.truncate(count);
        progress.has_ended = true;
    }

    pub fn keep_content(&self, index: usize, bytes: Vec<u8>) {
        let progress = &mut *lock(&self.progress);
        progress.summary.entries[index].is_wanted = true;
        match bytes.len() <= MAX_METADATA_BYTES {
            true => progress.summary.entries[index].content = bytes,
            false => progress.has_gap = true,
        }
    }

    /// For a member that some check wants.
    pub fn record_of(&self, index: usize) -> Option<FileRecord> {
        let entry = &mut lock(&self.progress).summary.entries[index];
        entry.is_wanted = true;
        FileRecord::from_bytes(entry.record.as_deref()?)
    }

    /// `None` for a member that must be read again.
    pub fn note_record(&self, index: usize, record: Option<Vec<u8>>) {
        let progress = &mut *lock(&self.progress);
        progress.has_gap |= record.is_none();
        progress.has_news |= record.is_some();
        progress.summary.entries[index].record = record;
        let began = Instant::now();
        if began >= progress.next_offer {
            self.offer(progress);
            progress.next_offer = began + OFFER_INTERVAL.max(began.elapsed() * OFFER_SHARE);
        }
    }

    fn offer(&self, Progress { summary, has_news, .. }: &mut Progress) {
        if !self.collector.has_had_error() && (summary.is_whole || std::mem::take(has_news)) {
            summary.sizes = *lock(&self.collector.guess);
            match summary.is_whole {
                true => self.slot.remember(&self.path, &summary.to_bytes(), true),
                false => self.slot.remember_part(&self.path, &summary.to_bytes()),
            }
        }
    }
}

impl Drop for ArchiveLog<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let progress = &mut *lock(&self.progress);
            progress.summary.is_whole = progress.has_ended && !progress.has_gap;
            self.offer(progress);
        }
    }
}

pub(super) struct Playback(std::vec::IntoIter<Logged>, Cursor<Vec<u8>>);

impl Playback {
    /// Also gives the record of each entry.
    pub fn new(ArchiveSummary { mut entries, .. }: ArchiveSummary) -> (Self, Vec<Option<Vec<u8>>>) {
        let records = entries.iter_mut().map(|it| it.record.take()).collect();
        (Self(entries.into_iter(), Cursor::default()), records)
    }
}

impl<'a> Volume<'a> for Playback {
    fn next_entry(&mut self) -> Result<Option<Entry>, Error> {
        let entry = self.0.next();
        self.1 = Cursor::default();
        Ok(entry.map(|mut it| {
            self.1 = Cursor::new(std::mem::take(&mut it.content));
            it.entry()
        }))
    }

    fn content(&mut self) -> Option<&mut (dyn Read + Send)> {
        Some(&mut self.1)
    }
}
