//! A file that is read in order, without a stream, and is not left in the page cache.

use std::fs::File;
use std::io::{self, IoSliceMut, Read};
use std::ops::Range;
use std::path::Path;

use super::file::OpenFile;
use super::source_options::SourceOptions;

/// Where the kernel does not drop pages by itself, they are dropped in steps of this size.
const DROP_BYTES: u64 = 8 << 20;

/// A range of a file as a [`Read`], which leaves the operating system's cache as it was.
///
/// It is the counterpart of [`SourceOptions::read_once`] for input that needs no engine, such as that
/// of a decompressor. It reads through the cache, and then has the kernel drop the pages that were
/// not there before.
///
/// Needs the feature `stream`.
#[derive(Debug)]
pub struct ReadOnce {
    file: OpenFile,
    rest: Range<u64>,
    /// What was not cached, and has not been dropped yet. `None` while the kernel drops it.
    gaps: Option<Vec<Range<u64>>>,
    dropped_until: u64,
}

impl ReadOnce {
    /// Reads these bytes of a regular file, as far as it has them.
    ///
    /// # Errors
    ///
    /// If the file cannot be examined.
    pub fn new(file: File, bytes: Range<u64>) -> io::Result<Self> {
        let (len, options) = (file.metadata()?.len(), SourceOptions::default().read_once(true));
        let file = OpenFile::adopt(file, len, Path::new(""), &options).map_err(io::Error::other)?;
        Ok(Self { file, gaps: None, dropped_until: bytes.start, rest: bytes })
    }

    fn drop_until(&mut self, end: u64) {
        let Some(gaps) = &mut self.gaps else { return };
        let begun = gaps.partition_point(|gap| gap.start < end);
        // An unfinished gap keeps its last step, for a large folio that lies across the boundary.
        let behind = Vec::from_iter(gaps[..begun].iter().map(|gap| gap.start..gap.end.min(end)));
        self.file.drop_from_cache(&behind);
        gaps.drain(..gaps.partition_point(|gap| gap.end <= end));
        gaps.iter_mut().take(1).for_each(|gap| gap.start = gap.start.max(self.dropped_until));
        self.dropped_until = end;
    }
}

impl Read for ReadOnce {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Range { start, end } = self.rest;
        let len = end.saturating_sub(start).min(buffer.len() as u64) as usize;
        if len == 0 {
            return Ok(0);
        }
        let into = &mut [IoSliceMut::new(&mut buffer[..len])];
        let count = match self.file.read_dropping(into, start, true) {
            Some(result) => result?,
            None => {
                // The kernel reads ahead, so all gaps must be known before the first read.
                self.gaps.get_or_insert_with(|| {
                    self.file.gaps(start..end.min(self.file.len_bytes)).ranges
                });
                self.file.read_plainly(into, start, true)?
            }
        };
        self.rest.start += count as u64;
        if self.rest.start - self.dropped_until >= DROP_BYTES {
            self.drop_until(self.rest.start);
        }
        Ok(count)
    }
}

impl Drop for ReadOnce {
    fn drop(&mut self) {
        self.drop_until(u64::MAX);
    }
}
