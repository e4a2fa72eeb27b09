//! Notes the files that are not relations, and reads those that a server needs in order to start.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use super::contract::{Check, Extent, FileCheck, InputRequirement};
use super::record::FileRecord;
use crate::cluster::contents::OtherContent;
use crate::cluster::error::Error;
use crate::cluster::format::catalog::MAP_FILE;
use crate::cluster::format::names::split_path;
use crate::cluster::format::paths;
use crate::cluster::format::slru::sample_offsets;
use crate::cluster::format::state_files::StateFile;
use crate::cluster::format::timeline::TargetTimeline;
use crate::cluster::format::wal::page::timeline_of_history;
use crate::cluster::sys::lock;

/// Enough for the status of 67 million transactions. A file beyond that is read again if needed.
const ROOM_BYTES: usize = 16 << 20;
/// Every database has two files of this kind, and they are always kept.
const MAX_TINY_BYTES: usize = 1024;
const MAX_TEXT_BYTES: usize = 1 << 20;
/// The state of a prepared transaction is larger only if it holds millions of locks.
const MAX_STATE_BYTES: usize = 64 << 20;

/// What is wanted of a file.
#[derive(Clone, Copy)]
enum Kind {
    Length,
    Tiny,
    /// All its bytes, while there is room.
    Kept,
    State(StateFile),
    Offsets,
    Configuration,
}

/// It goes by the last parts of the path, because an archive's prefix may not be known yet.
fn kind_of(path: &[u8]) -> Option<Kind> {
    let (directory, name) = split_path(path);
    let (above, directory) = split_path(directory);
    let is_hex = !name.is_empty() && name.iter().all(|it| matches!(it, b'0'..=b'9' | b'A'..=b'F'));
    Some(match (split_path(above).1, directory, name) {
        (_, _, b"PG_VERSION") => Kind::Tiny,
        _ if name == MAP_FILE.as_bytes() => Kind::Tiny,
        (_, b"pg_xact", _) if is_hex => Kind::Kept,
        (b"pg_multixact", b"offsets", _) if is_hex => Kind::Offsets,
        (b"pg_multixact", b"members", _) if is_hex => Kind::Length,
        (_, b"pg_twophase", _) if is_hex => Kind::State(StateFile::PreparedTransaction),
        (b"pg_replslot", _, b"state") => Kind::State(StateFile::ReplicationSlot),
        (_, b"pg_logical", b"replorigin_checkpoint") => Kind::State(StateFile::ReplicationOrigins),
        (_, _, b"postgresql.conf" | b"postgresql.auto.conf") => Kind::Configuration,
        (_, _, b"standby.signal" | b"recovery.signal" | b"postmaster.opts") => Kind::Length,
        (_, _, b"pg_hba.conf") | (_, b"archive_status", _) => Kind::Length,
        _ if timeline_of_history(name).is_some() => Kind::Kept,
        _ => return None,
    })
}

pub(crate) struct OtherFileCheck {
    /// Whether it also notes the files that only a manifest cares about.
    pub notes_all: bool,
    /// For a second pass, the only paths that are wanted. They are kept whatever their size.
    only: Option<BTreeSet<Vec<u8>>>,
    room: AtomicUsize,
}

impl OtherFileCheck {
    pub(crate) fn new(notes_all: bool) -> Self {
        Self { notes_all, only: None, room: ROOM_BYTES.into() }
    }

    pub(crate) fn keeping(paths: BTreeSet<Vec<u8>>) -> Self {
        Self { notes_all: false, only: Some(paths), room: usize::MAX.into() }
    }
}

impl Check for OtherFileCheck {
    fn begin_other(&self, path: &[u8]) -> Option<Box<dyn FileCheck + '_>> {
        let is_listed = self.notes_all && !paths::is_in_wal_directory(path);
        let kind = kind_of(path).or(is_listed.then_some(Kind::Length));
        let kind = kind.filter(|_| self.only.as_ref().is_none_or(|it| it.contains(path)))?;
        let (most, room) = match kind {
            Kind::Length => (0, None),
            Kind::Tiny => (MAX_TINY_BYTES, None),
            // Histories are few and short, and must not lose their room to `pg_xact`.
            Kind::Kept if path.ends_with(b".history") => (MAX_TEXT_BYTES, None),
            Kind::Kept => (MAX_TEXT_BYTES, Some(&self.room)),
            Kind::State(_) => (MAX_STATE_BYTES, None),
            Kind::Offsets | Kind::Configuration => (MAX_TEXT_BYTES, None),
        };
        Some(WholeFile::boxed(most, room, move |len, bytes, record| {
            let content = bytes.and_then(|bytes| match kind {
                Kind::Length => None,
                Kind::Tiny | Kind::Kept => Some(OtherContent::Bytes(bytes.into())),
                Kind::State(state) => Some(OtherContent::Tested(state.check(&bytes))),
                Kind::Offsets => Some(OtherContent::Offsets(sample_offsets(&bytes).into())),
                Kind::Configuration => {
                    TargetTimeline::configured(&bytes).map(OtherContent::Timeline)
                }
            });
            record.is_partial |= matches!(content, Some(OtherContent::Tested(Err(_))));
            record.other = Some((len, content.unwrap_or(OtherContent::Unknown)));
        }))
    }
}

/// Collects a short file, and then calls a function with its length and its bytes. There is no
/// length if the file could not be opened, and there are no bytes if it was not read or not kept.
pub(super) struct WholeFile<'a, F> {
    most: usize,
    /// The bytes that all files of its kind may still take.
    room: Option<&'a AtomicUsize>,
    len: OnceLock<u64>,
    bytes: Mutex<Option<Vec<u8>>>,
    finish: Option<F>,
}

impl<'a, F: FnOnce(Option<u64>, Option<Vec<u8>>, &mut FileRecord) + Send + Sync + 'a>
    WholeFile<'a, F>
{
    pub(super) fn boxed(
        most: usize,
        room: Option<&'a AtomicUsize>,
        finish: F,
    ) -> Box<dyn FileCheck + 'a> {
        let bytes = Mutex::new(Some(Vec::new()));
        Box::new(Self { most, room, len: OnceLock::new(), bytes, finish: Some(finish) })
    }
}

impl<F: FnOnce(Option<u64>, Option<Vec<u8>>, &mut FileRecord) + Send + Sync> FileCheck
    for WholeFile<'_, F>
{
    fn requirement(&self) -> InputRequirement {
        InputRequirement::EveryByteInOrder
    }

    fn wants_more(&self) -> bool {
        lock(&self.bytes).is_some()
    }

    fn set_len(&self, len: u64) -> Result<(), Error> {
        let _ = self.len.set(len);
        let len = usize::try_from(len).unwrap_or(usize::MAX);
        let take =
            |room: &AtomicUsize| room.fetch_update(Relaxed, Relaxed, |it| it.checked_sub(len));
        match &mut *lock(&self.bytes) {
            Some(kept) if len <= self.most && self.room.is_none_or(|it| take(it).is_ok()) => {
                kept.reserve_exact(len.saturating_sub(kept.len()));
            }
            kept => *kept = None,
        }
        Ok(())
    }

    fn take(&self, extent: Extent<'_>) -> Result<(), Error> {
        match &mut *lock(&self.bytes) {
            Some(kept) if kept.len() + extent.bytes.len() <= self.most => kept.extend(extent.bytes),
            kept => *kept = None,
        }
        Ok(())
    }

    fn end(&mut self, record: &mut FileRecord) -> Result<(), Error> {
        let len = self.len.get().copied();
        let bytes = lock(&self.bytes).take().filter(|it| Some(it.len() as u64) == len);
        if let Some(finish) = self.finish.take() {
            finish(len, bytes, record);
        }
        Ok(())
    }
}
