//! Decompressed bytes in a buffer that can be passed to another thread.

use std::io::{self, Read};
use std::ops::Range;

const BUFFER_BYTES: usize = 256 << 10;
/// For longer copies glibc uses `rep movsb`, which is slow on Zen 3.
pub(super) const COPY_BYTES: usize = 2 << 10;

#[derive(Default)]
pub(super) struct Chunk {
    pub buffer: Vec<u8>,
    pub unread: Range<usize>,
}

impl Chunk {
    /// Reads from the chunk, and returns the number of bytes.
    pub(super) fn copy_to(&mut self, buffer: &mut [u8]) -> usize {
        let count = self.unread.len().min(buffer.len());
        let content = self.buffer[self.unread.start..][..count].chunks(COPY_BYTES);
        for (to, from) in buffer[..count].chunks_mut(COPY_BYTES).zip(content) {
            to.copy_from_slice(from);
        }
        self.unread.start += count;
        count
    }
}

pub(super) trait ReadChunk: Read + Send {
    /// Puts the next bytes into `chunk`, which is left with none only at the end. A decoder that
    /// has them in a buffer of its own can exchange the buffers instead of copying.
    fn read_chunk(&mut self, chunk: &mut Chunk) -> io::Result<()> {
        chunk.buffer.resize(BUFFER_BYTES, 0);
        chunk.unread = 0..self.read(&mut chunk.buffer)?;
        Ok(())
    }
}
