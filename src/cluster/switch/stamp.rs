//! Gives each page of a chunk its checksum.
//!
//! A page changes in two bytes only, which a server without checksums ignores. So a write that is
//! torn, lost or repeated harms nothing, and a run can stop anywhere.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};

use super::lock::{PidFile, open_for_writing};
use super::sync::Syncer;
use super::{OnDamage, SwitchOptions, SyncMethod};
use crate::checksum::{self, Check, Checksummer, Verdict};
use crate::cluster::chunks::{Chunk, READ_BYTES};
use crate::cluster::control::Sizes;
use crate::cluster::damage::Damage;
use crate::cluster::error::{Context, Error, ErrorKind};
use crate::cluster::names::RelationFile;
use crate::cluster::observer::Meter;
use crate::cluster::tally::Tally;
use crate::cluster::{segments, sys};

const CHECKSUM_AT: usize = 8;
/// The device starts on each such stretch while the next is being stamped.
const WRITEBACK_BYTES: u64 = 4 << 20;

pub(super) struct Stamper<'a> {
    pub options: &'a SwitchOptions,
    pub sizes: Sizes,
    pub meter: &'a Meter<'a>,
    pub tally: &'a Tally<'a>,
    /// The lock and the cluster's owner. A dry run has neither.
    pub writer: Option<(&'a PidFile, u32)>,
    pub files_written: AtomicU64,
    pub pages_written: AtomicU64,
}

impl Stamper<'_> {
    pub(super) fn stamp(
        &self,
        chunk: &Chunk,
        buffer: &mut [u8],
        syncer: &Syncer<'_>,
    ) -> Result<(), Error> {
        let (file, sizes) = (chunk.file(), self.sizes);
        let path = &file.path;
        if file.name.incremental {
            let message = "an incremental backup must be combined first";
            return Err(Error::at(ErrorKind::Layout, path, message));
        }
        let first_block = file.first_block(sizes)?;
        let handle = match self.writer {
            Some((_, owner)) => open_for_writing(path, owner)?,
            None => sys::open_regular(path, false).cannot("open", path)?,
        };
        let end = chunk.bytes.end - chunk.bytes.end % sizes.page_bytes();
        let writes_back = self.writer.is_some() && self.options.sync != SyncMethod::None;
        let mut written_back = chunk.bytes.start;
        for offset in (chunk.bytes.start..end).step_by(READ_BYTES) {
            syncer.failure.check()?;
            if self.meter.is_cancelled() {
                return Err(Error::cancelled());
            }
            let bytes = &mut buffer[..READ_BYTES.min((end - offset) as usize)];
            handle.read_exact_at(bytes, offset).cannot("read", path)?;
            let changed = self.stamp_in_memory(file, first_block, offset, bytes)?;
            self.write(chunk, &handle, offset, bytes, &changed)?;
            self.meter.read(bytes.len() as u64);
            let done = offset + bytes.len() as u64;
            if writes_back && (done == end || done - written_back >= WRITEBACK_BYTES) {
                sys::start_writeback(&handle, written_back, done - written_back);
                written_back = done;
            }
        }
        // Also where nothing changed: a run that was killed may have left its writes unsynced.
        syncer.submit(handle, path)?;

        if chunk.finish() {
            let faults = segments::partial_page(file, sizes).into_iter();
            let faults = faults.chain(segments::long_segment(file, sizes));
            faults.chain(segments::gap_on_disk(file, sizes)).for_each(|it| self.tally.damage(it));
            self.tally.report().files += 1;
            self.meter.observer.file_done(path);
        }
        Ok(())
    }

    /// Returns which pages changed.
    fn stamp_in_memory(
        &self,
        file: &RelationFile,
        first_block: u32,
        offset: u64,
        bytes: &mut [u8],
    ) -> Result<Vec<bool>, Error> {
        let page_size = self.sizes.page_size;
        let checksummer = Checksummer::new(page_size).with_kernel(self.options.kernel);
        let headers = checksummer.with_check(Check::HeaderOnly);
        let block = (offset / self.sizes.page_bytes()) as u32;
        let count = bytes.len() / page_size.bytes();
        let (mut sums, mut verdicts) = (vec![0; count], vec![Verdict::BadHeader; count]);
        checksummer
            .compute_batch(bytes, first_block + block, &mut sums)
            .and_then(|()| headers.verify_batch(bytes, first_block + block, &mut verdicts))
            .map_err(|error| Error::at(ErrorKind::Layout, &file.path, error.to_string()))?;

        let mut changed = vec![false; count];
        for (index, page) in bytes.chunks_exact_mut(page_size.bytes()).enumerate() {
            let is_due = match verdicts[index] {
                Verdict::Valid => true,
                Verdict::New => false,
                verdict => {
                    let block = block + index as u32;
                    self.tally.damage(Damage::of_page(file, self.sizes, block, page, verdict));
                    self.options.on_damage == OnDamage::Stamp
                }
            };
            if is_due && checksum::stored(page) != Ok(sums[index]) {
                page[CHECKSUM_AT..][..2].copy_from_slice(&sums[index].to_ne_bytes());
                changed[index] = true;
            }
        }
        let new_pages = verdicts.iter().filter(|&&verdict| verdict == Verdict::New).count();
        self.tally.count_pages(count as u64, new_pages as u64, self.sizes.page_bytes());
        Ok(changed)
    }

    fn write(
        &self,
        chunk: &Chunk,
        handle: &File,
        offset: u64,
        bytes: &[u8],
        changed: &[bool],
    ) -> Result<(), Error> {
        let mut start = 0;
        for run in changed.chunk_by(|a, b| a == b) {
            let pages = &bytes[start..][..run.len() * self.sizes.page_size.bytes()];
            if run[0] {
                if let Some((pid_file, _)) = self.writer {
                    pid_file.ensure_held()?;
                    let written = handle.write_all_at(pages, offset + start as u64);
                    written.cannot("write", &chunk.file().path)?;
                }
                self.pages_written.fetch_add(run.len() as u64, Ordering::Relaxed);
                self.files_written.fetch_add(chunk.mark_file().into(), Ordering::Relaxed);
            }
            start += pages.len();
        }
        Ok(())
    }
}
