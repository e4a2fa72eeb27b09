//! Lets a storage's summaries stand in for files that have been checked before.
//!
//! The summary of a file in a directory is its [`FileRecord`]. That of an archive is an
//! [`ArchiveSummary`].

use std::path::Path;
use std::sync::Arc;

use super::archive_log::{ArchiveLog, ArchiveSummary, Playback};
use super::selection::Signature;
use super::shelf::{Shelf, Slot};
use crate::cluster::check::record::{FileRecord, PageCounts};
use crate::cluster::contents::OtherContent;
use crate::cluster::error::Error;
use crate::cluster::facts::FactCollector;
use crate::cluster::format::codec::Codec;
use crate::cluster::storage::interface::Storage;
use crate::cluster::storage::volume::{Entry, Volume};
use crate::cluster::sys::lock;

/// A longer file is read again if its bytes turn out to be needed.
const MAX_KEPT_BYTES: usize = 1024;

pub(super) enum Memory<'a> {
    None,
    Files(Shelf<'a>),
    /// With the number of entries so far.
    Recording(Arc<ArchiveLog<'a>>, usize),
    /// The records of the entries that are still to come, and that of the present one.
    Replaying(std::vec::IntoIter<Option<Vec<u8>>>, Option<Vec<u8>>),
}

/// What is to be done with a file.
pub(super) enum Plan<'a> {
    Read(Option<Recorder<'a>>),
    Recall(Box<FileRecord>),
}

/// A question to a storage's summaries, which any job can ask.
#[derive(Clone, Copy)]
pub(super) struct Inquiry<'a> {
    shelf: Shelf<'a>,
    /// Whether an outdated summary may serve.
    is_live_relation: bool,
}

impl<'a> Inquiry<'a> {
    pub fn plan(self, path: &Path) -> Plan<'a> {
        let (slot, recalled) = self.shelf.recall(path);
        let record = recalled.and_then(|(record, is_current)| match is_current {
            true => Some(record),
            false if self.is_live_relation => {
                only_pages(record, self.shelf.storage.examine(path).ok()?.len)
            }
            false => None,
        });
        record.map_or(Plan::Read(Some(Recorder::File(slot))), |it| Plan::Recall(it.into()))
    }
}

impl<'a> Memory<'a> {
    /// An archive that has a whole summary is replaced with it.
    pub fn new(
        (storage, path): (&'a dyn Storage, &Path),
        volume: &mut Box<dyn Volume<'a> + 'a>,
        collector: &'a FactCollector<'a>,
        signature: Signature<'_>,
    ) -> Self {
        let sizes = *lock(&collector.guess);
        let Some(shelf) = Shelf::new(storage, sizes, signature) else { return Self::None };
        if volume.content().is_none() {
            return Self::Files(shelf);
        }
        let (slot, recalled) = shelf.recall::<ArchiveSummary>(path);
        let known = recalled.filter(|(it, is_current)| *is_current && it.is_readable());
        let known = known.map_or(ArchiveSummary::new(sizes), |it| it.0);
        *lock(&collector.guess) = known.sizes;
        if !known.is_whole {
            return Self::Recording(Arc::new(ArchiveLog::new(slot, path, collector, known)), 0);
        }
        collector.builder.meter.observer.advance(storage.len_of(path));
        let (playback, records) = Playback::new(known);
        *volume = Box::new(playback);
        Self::Replaying(records.into_iter(), None)
    }

    /// Takes the place of [`Volume::next_entry`].
    pub fn next_entry(&mut self, volume: &mut dyn Volume<'a>) -> Result<Option<Entry>, Error> {
        if let Self::Recording(log, count) = self
            && let Some((entry, end)) = log.finished_entry(*count)
            && volume.pass_over(end)
        {
            *count += 1;
            return Ok(Some(entry));
        }
        let entry = volume.next_entry()?;
        match (&mut *self, &entry) {
            (Self::Replaying(records, present), _) => *present = records.next().flatten(),
            (Self::Recording(log, count), Some(entry)) => {
                log.note_entry(*count, entry, volume.offset().unwrap_or(0));
                *count += 1;
            }
            (Self::Recording(log, count), None) => {
                log.note_end(*count);
                *self = Self::None;
            }
            _ => {}
        }
        Ok(entry)
    }

    /// Keeps the bytes of the present entry, which is a metadata file.
    pub fn keep_content(&self, bytes: Vec<u8>) {
        if let Self::Recording(log, count) = self {
            log.keep_content(count - 1, bytes);
        }
    }

    /// For a file in a directory. `is_live_relation` says whether an outdated summary may serve.
    pub fn inquiry(&self, is_live_relation: bool) -> Option<Inquiry<'a>> {
        let &Self::Files(shelf) = self else { return None };
        Some(Inquiry { shelf, is_live_relation })
    }

    /// For the present entry of an archive.
    pub fn plan(&mut self) -> Plan<'a> {
        let (record, recorder) = match self {
            Self::None | Self::Files(_) => (None, None),
            Self::Recording(log, count) => {
                (log.record_of(*count - 1), Some(Recorder::Member(Arc::clone(log), *count - 1)))
            }
            Self::Replaying(_, present) => {
                let record = present.take().and_then(|bytes| FileRecord::from_bytes(&bytes));
                (Some(record.unwrap_or_default()), None)
            }
        };
        record.map_or(Plan::Read(recorder), |it| Plan::Recall(it.into()))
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
    File(Slot<'a>),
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
            (Self::File(slot), Some(bytes)) => slot.remember(path, &bytes, is_sound),
            (Self::File(_), None) => {}
            (Self::Member(log, index), bytes) => log.note_record(index, bytes.filter(|_| is_sound)),
        }
    }
}

/// Decodes a summary of each kind.
#[cfg(fuzzing)]
pub(crate) fn decode_garbage(bytes: &[u8]) {
    let _ = ArchiveSummary::from_bytes(bytes);
    if let Some(record) = FileRecord::from_bytes(bytes) {
        let again = record.to_bytes();
        assert_eq!(FileRecord::from_bytes(&again).map(|it| it.to_bytes()), Some(again));
    }
}
