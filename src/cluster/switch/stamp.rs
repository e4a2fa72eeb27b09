//! The check that gives each page its checksum.
//!
//! A page changes in two bytes only, which a server without checksums ignores. So a write that is
//! torn, lost or repeated harms nothing, and a run can stop anywhere.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::lock::{Writer, open_for_writing};
use super::options::{OnDamage, SwitchOptions, SyncMethod};
use super::sync::Syncer;
use crate::checksum::{self, Checksummer, Verdict};
use crate::cluster::check::contract::{Check, Extent, FileCheck, Needs};
use crate::cluster::check::record::{FileRecord, RelationFile};
use crate::cluster::error::{Context, Error, ErrorKind};
use crate::cluster::format::names::RelationName;
use crate::cluster::format::sizes::Sizes;
use crate::cluster::report::meter::Meter;
use crate::cluster::sys;

const CHECKSUM_AT: usize = 8;
/// The device starts on each such stretch while the next is being stamped.
const WRITEBACK_BYTES: u64 = 4 << 20;

#[derive(Default)]
pub(super) struct Written {
    pub files: AtomicU64,
    pub pages: AtomicU64,
}

pub(super) struct Stamp<'a> {
    pub options: &'a SwitchOptions,
    pub sizes: Sizes,
    pub meter: &'a Meter<'a>,
    /// A dry run has none.
    pub lock: Option<Writer<'a>>,
    pub syncer: &'a Syncer<'a>,
    pub written: &'a Written,
}

impl Check for Stamp<'_> {
    fn begin<'a>(&'a self, file: &RelationFile<'a>) -> Option<Box<dyn FileCheck + 'a>> {
        let (path, name) = (file.directory.path_of(file.name), file.name);
        let (handle, has_changed) = Default::default();
        Some(Box::new(FileStamp { stamp: self, path, name, handle, has_changed }))
    }
}

struct FileStamp<'a> {
    stamp: &'a Stamp<'a>,
    path: PathBuf,
    name: RelationName,
    /// Opened at the first page, as the stream opens many files ahead.
    handle: OnceLock<File>,
    has_changed: AtomicBool,
}

impl FileStamp<'_> {
    fn handle(&self, owner: u32) -> Result<&File, Error> {
        match self.handle.get() {
            Some(handle) => Ok(handle),
            None => open_for_writing(&self.path, owner).map(|it| self.handle.get_or_init(|| it)),
        }
    }

    /// For each page, the checksum that it is to get, unless it has that or is to stay as it is.
    fn new_checksums(&self, extent: Extent<'_>) -> Result<Vec<Option<u16>>, Error> {
        let Stamp { options, sizes, .. } = self.stamp;
        let first_block = self.needs().and_then(|it| it.first_block).unwrap_or(u32::MAX);
        let block = first_block.saturating_add((extent.offset / sizes.page_bytes()) as u32);
        let verdicts = extent.verdicts.expect("the stream has tested the headers");
        let mut sums = vec![0; verdicts.len()];
        (Checksummer::new(sizes.page_size).with_kernel(options.kernel))
            .compute_batch(extent.bytes, block, &mut sums)
            .map_err(|error| {
                Error::at(ErrorKind::Layout, &self.path, error.to_string()).caused_by(error)
            })?;
        let pages = extent.bytes.chunks_exact(sizes.page_size.bytes()).zip(verdicts).zip(sums);
        let new_checksum = |((page, verdict), sum): ((&[u8], &Verdict), u16)| {
            let is_due = match verdict {
                Verdict::Valid => true,
                Verdict::New => false,
                _ => options.on_damage == OnDamage::Stamp,
            };
            (is_due && checksum::stored(page) != Ok(sum)).then_some(sum)
        };
        Ok(pages.map(new_checksum).collect())
    }

    /// Rewrites neighbouring pages, all of which have a new checksum.
    fn write(&self, offset: u64, pages: &[u8], sums: &[Option<u16>]) -> Result<(), Error> {
        if let Some(lock) = self.stamp.lock {
            let mut pages = pages.to_vec();
            let each = pages.chunks_exact_mut(self.stamp.sizes.page_size.bytes());
            for (page, sum) in each.zip(sums.iter().flatten()) {
                page[CHECKSUM_AT..][..2].copy_from_slice(&sum.to_ne_bytes());
            }
            let handle = self.handle(lock.owner)?;
            lock.ensure_held()?;
            handle.write_all_at(&pages, offset).cannot("write", &self.path)?;
        }
        self.stamp.written.pages.fetch_add(sums.len() as u64, Relaxed);
        self.has_changed.store(true, Relaxed);
        Ok(())
    }
}

impl FileCheck for FileStamp<'_> {
    fn needs(&self) -> Option<Needs> {
        Some(Needs::pages_of(self.name, self.stamp.sizes))
    }

    fn set_len(&self, _: u64) -> Result<(), Error> {
        if self.name.incremental {
            let message = "an incremental backup must be combined first";
            return Err(Error::at(ErrorKind::Layout, &self.path, message));
        }
        Ok(())
    }

    fn take(&self, extent: Extent<'_>) -> Result<(), Error> {
        self.stamp.syncer.failure.check()?;
        let mut start = 0;
        for sums in self.new_checksums(extent)?.chunk_by(|a, b| a.is_some() == b.is_some()) {
            let pages = &extent.bytes[start..][..sums.len() * self.stamp.sizes.page_size.bytes()];
            if sums[0].is_some() {
                self.write(extent.offset + start as u64, pages, sums)?;
            }
            start += pages.len();
        }
        let end = (extent.offset + start as u64) / WRITEBACK_BYTES * WRITEBACK_BYTES;
        let writes_back = self.stamp.options.sync != SyncMethod::None && end > extent.offset;
        if let Some(handle) = self.handle.get().filter(|_| writes_back) {
            sys::start_writeback(handle, end - WRITEBACK_BYTES, WRITEBACK_BYTES);
        }
        Ok(())
    }

    fn end(&mut self, _: &mut FileRecord) -> Result<(), Error> {
        self.stamp.written.files.fetch_add((*self.has_changed.get_mut()).into(), Relaxed);
        let Some(lock) = self.stamp.lock.filter(|_| !self.stamp.meter.is_stopped()) else {
            return Ok(());
        };
        // Also where nothing changed: a run that was killed may have left its writes unsynced.
        let handle =
            self.handle.take().map_or_else(|| open_for_writing(&self.path, lock.owner), Ok)?;
        if self.stamp.options.sync != SyncMethod::None {
            sys::start_writeback(&handle, 0, 0);
        }
        self.stamp.syncer.submit(handle, &self.path)
    }
}
