//! Cuts files into pieces that jobs share.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::names::RelationFile;

/// Long enough for read-ahead to get going, short enough to keep all jobs busy to the end.
pub(crate) const CHUNK_BYTES: u64 = 32 << 20;
/// One read, where the pipeline does not choose: it stays in the core's cache.
pub(crate) const READ_BYTES: usize = 256 << 10;

struct SharedFile {
    file: RelationFile,
    chunks_left: AtomicU64,
    marked: AtomicBool,
}

/// A range of bytes in a file. An empty file has one, empty, chunk.
pub(crate) struct Chunk {
    shared: Arc<SharedFile>,
    pub bytes: Range<u64>,
}

impl Chunk {
    pub(crate) fn file(&self) -> &RelationFile {
        &self.shared.file
    }

    pub(crate) fn is_first(&self) -> bool {
        self.bytes.start == 0
    }

    /// True for the first caller among the chunks of a file, so that it is counted once.
    pub(crate) fn mark_file(&self) -> bool {
        !self.shared.marked.swap(true, Ordering::Relaxed)
    }

    /// True if this was the last chunk of its file to finish.
    pub(crate) fn finish(&self) -> bool {
        self.shared.chunks_left.fetch_sub(1, Ordering::AcqRel) == 1
    }
}

pub(crate) fn chunks_of(file: RelationFile) -> impl Iterator<Item = Chunk> + Send {
    let len = file.len;
    let count = len.div_ceil(CHUNK_BYTES).max(1);
    let shared = Arc::new(SharedFile { file, chunks_left: count.into(), marked: false.into() });
    (0..count).map(move |index| Chunk {
        shared: Arc::clone(&shared),
        bytes: index * CHUNK_BYTES..len.min((index + 1) * CHUNK_BYTES),
    })
}

/// Room for one read. Copies and vector loads are faster from the start of a cache line.
pub(crate) struct ReadBuffer(Vec<u8>);

impl ReadBuffer {
    const ALIGNMENT: usize = 64;

    pub(crate) fn new() -> Self {
        Self(vec![0; READ_BYTES + Self::ALIGNMENT])
    }

    pub(crate) fn bytes(&mut self) -> &mut [u8] {
        let start = self.0.as_ptr().addr().wrapping_neg() % Self::ALIGNMENT;
        &mut self.0[start..][..READ_BYTES]
    }
}
