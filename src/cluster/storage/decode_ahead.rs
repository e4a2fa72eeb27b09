//! Lets a second job decompress an archive ahead of the job that checks its files.
//!
//! The two pass a fixed number of batches back and forth, which bounds the memory. Whichever side
//! ends first drops its channels, and that ends the other.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::mpsc::{Receiver, Sender, channel};

use super::chunk::{Chunk, ReadChunk};
use super::volume::Helper;

/// One is being filled, one is being read, and one lies between them.
const BATCHES: usize = 3;
/// Waking a thread costs as much as decompressing tens of kilobytes, so chunks are sent together.
const BATCH_BYTES: usize = 512 << 10;

#[derive(Default)]
struct Batch {
    chunks: VecDeque<Chunk>,
    /// Their content has been read, and their memory can be used again.
    spare: Vec<Chunk>,
    /// What follows the chunks, if the content does not go on.
    end: Option<io::Result<()>>,
}

impl Batch {
    fn fill(&mut self, decoder: &mut dyn ReadChunk) {
        let mut bytes = 0;
        while bytes < BATCH_BYTES && self.end.is_none() {
            let mut chunk = self.spare.pop().unwrap_or_default();
            match decoder.read_chunk(&mut chunk) {
                Ok(()) if !chunk.unread.is_empty() => {
                    // A short chunk may still hold a large buffer.
                    bytes += chunk.buffer.len();
                    self.chunks.push_back(chunk);
                }
                end => self.end = Some(end),
            }
        }
    }
}

/// Reads what the helper has decompressed. A decoder's error comes after the content before it.
pub(super) struct DecodedAhead {
    batch: Batch,
    filled: Receiver<Batch>,
    emptied: Sender<Batch>,
}

/// The reader waits until some thread runs the helper.
pub(super) fn split<'a>(mut decoder: Box<dyn ReadChunk + 'a>) -> (DecodedAhead, Helper<'a>) {
    let ((to_reader, filled), (emptied, from_reader)) = (channel(), channel());
    let helper = move || {
        for mut batch in (1..BATCHES).map(|_| Batch::default()).chain(from_reader) {
            batch.fill(&mut *decoder);
            let is_last = batch.end.is_some();
            if to_reader.send(batch).is_err() || is_last {
                break;
            }
        }
    };
    (DecodedAhead { batch: Batch::default(), filled, emptied }, Box::new(helper))
}

impl Read for DecodedAhead {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let Batch { chunks, spare, end } = &mut self.batch;
            match (chunks.front_mut(), end) {
                (Some(chunk), _) if chunk.unread.is_empty() => spare.extend(chunks.pop_front()),
                (Some(chunk), _) => return Ok(chunk.copy_to(buffer)),
                (None, Some(Ok(()))) => return Ok(0),
                (None, end @ Some(Err(_))) => end.take().transpose().map(drop)?,
                (None, None) => {
                    // The helper may have sent its last batch already.
                    let _ = self.emptied.send(std::mem::take(&mut self.batch));
                    self.batch = self.filled.recv().map_err(io::Error::other)?;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Cursor, Write};
    use std::thread;

    use lz4_flex::frame::{BlockMode, BlockSize, FrameEncoder, FrameInfo};

    use super::super::compression::{Decoder, Peekable};
    use super::*;

    /// Frames of both formats. Their content repeats itself, so that blocks refer to earlier ones.
    fn frames(random: &mut fastrand::Rng) -> Vec<u8> {
        let phrase = Vec::from_iter((0..random.usize(1..9000)).map(|_| random.u8(..)));
        let mut stored = Vec::new();
        for _ in 0..random.usize(1..4) {
            let content = phrase.repeat(random.usize(..900_000) / phrase.len());
            if random.u8(..4) == 0 {
                let mut gzip = flate2::write::GzEncoder::new(&mut stored, Default::default());
                gzip.write_all(&content).and_then(|()| gzip.finish()).unwrap();
                continue;
            }
            let mode = [BlockMode::Linked, BlockMode::Independent][random.usize(..2)];
            let size = [BlockSize::Max64KB, BlockSize::Max1MB][random.usize(..2)];
            let info = FrameInfo::new().block_mode(mode).block_size(size).content_checksum(true);
            let mut lz4 = FrameEncoder::with_frame_info(info, &mut stored);
            for piece in content.chunks(1 << random.u32(12..20)) {
                lz4.write_all(piece).and_then(|()| lz4.flush()).unwrap();
            }
            lz4.finish().unwrap();
        }
        stored
    }

    fn decoder(stored: &[u8]) -> Box<dyn ReadChunk + '_> {
        Box::new(Decoder::new(Peekable::new(Cursor::new(stored))))
    }

    fn read(reader: impl Read, most: u64, into: &mut Vec<u8>) -> Result<(), String> {
        reader.take(most).read_to_end(into).map(drop).map_err(|error| error.to_string())
    }

    #[test]
    fn a_helper_that_starts_at_any_point_changes_neither_content_nor_error() {
        let mut failures = 0;
        for seed in 0..60 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut stored = frames(&mut random);
            if seed % 2 == 1 {
                stored.truncate(random.usize(..stored.len()));
            }
            let (mut expected, mut found) = (Vec::new(), Vec::new());
            let outcome = read(decoder(&stored), u64::MAX, &mut expected);
            failures += u32::from(outcome.is_err());

            let mut decoder = decoder(&stored);
            let start = random.u64(..=expected.len() as u64 / 2);
            read(&mut decoder, start, &mut found).unwrap();
            let (reader, helper) = split(decoder);
            thread::scope(|scope| {
                scope.spawn(helper);
                assert_eq!(read(reader, u64::MAX, &mut found), outcome, "seed {seed}");
            });
            assert!(found == expected, "seed {seed}");
        }
        assert!(failures > 20);
    }

    impl ReadChunk for io::Repeat {}

    #[test]
    fn the_helper_ends_when_the_reader_is_dropped() {
        let (reader, helper) = split(Box::new(io::repeat(7)));
        thread::scope(|scope| {
            scope.spawn(helper);
            let mut bytes = Vec::new();
            read(reader, 3 << 20, &mut bytes).unwrap();
            assert!(bytes == [7].repeat(3 << 20));
        });
    }
}
