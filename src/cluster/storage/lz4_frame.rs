//! Reads one lz4 frame: a header, blocks with their lengths, and optional checksums.

use std::io::{self, BufRead, Read};

use twox_hash::XxHash32;

use super::chunk::{COPY_BYTES, Chunk, ReadChunk};
use super::peekable::{Peekable, read_array};
use super::problem::{corrupt, needs_dictionary, unsupported};
use crate::cluster::format::lz4::{self, BadBlock, SLACK_BYTES};

/// How far a match can reach back, also into earlier blocks if they are linked.
const WINDOW_BYTES: usize = 64 << 10;
const LEGACY_BLOCK_BYTES: usize = 8 << 20;
/// A legacy block is never stored uncompressed, so it can be longer than its content.
const MAX_LEGACY_STORED_BYTES: usize = LEGACY_BLOCK_BYTES + LEGACY_BLOCK_BYTES / 255 + 16;

#[derive(Default)]
struct Header {
    /// The format of `lz4 -l`, which has no checksums and no end mark.
    is_legacy: bool,
    has_linked_blocks: bool,
    has_block_checksums: bool,
    has_content_checksum: bool,
    content_len: Option<u64>,
    block_bytes: usize,
}

impl Header {
    fn read(input: &mut impl Read) -> io::Result<Self> {
        if let [0x02, ..] = read_array::<4>(input)? {
            return Ok(Self {
                is_legacy: true,
                block_bytes: LEGACY_BLOCK_BYTES,
                ..Self::default()
            });
        }
        let [flags, sizes] = read_array(input)?;
        let has = |bit: u8| flags >> bit & 1 == 1;
        let content_len = has(3).then(|| read_array::<8>(input)).transpose()?;
        let dictionary = has(0).then(|| read_array::<4>(input)).transpose()?;
        let mut covered = vec![flags, sizes];
        covered.extend(content_len.iter().flatten().chain(dictionary.iter().flatten()));
        if read_array(input)? != [(XxHash32::oneshot(0, &covered) >> 8) as u8] {
            return Err(corrupt("the header of an lz4 frame has a wrong checksum"));
        }
        if flags & 0xC2 != 0x40 || sizes & 0xCF != 0x40 {
            return Err(unsupported("compressed with an unknown version of the lz4 format"));
        }
        if dictionary.is_some() {
            return Err(needs_dictionary("lz4"));
        }
        Ok(Self {
            is_legacy: false,
            has_linked_blocks: !has(5),
            has_block_checksums: has(4),
            has_content_checksum: has(2),
            content_len: content_len.map(u64::from_le_bytes),
            block_bytes: 1 << (8 + 2 * (sizes >> 4)),
        })
    }
}

pub(super) struct Lz4Frame<R> {
    input: Peekable<R>,
    header: Header,
    /// A block that does not lie within one buffer of the input.
    gathered: Vec<u8>,
    /// The end of the earlier content if blocks are linked, and then the current block's content.
    output: Chunk,
    content_len: u64,
    content_hash: XxHash32,
    has_ended: bool,
}

impl<R: BufRead> Lz4Frame<R> {
    /// `input` must be at the magic number.
    pub(super) fn new(mut input: Peekable<R>) -> io::Result<Self> {
        let header = Header::read(&mut input)?;
        Ok(Self {
            input,
            gathered: Vec::new(),
            output: Chunk::default(),
            header,
            content_len: 0,
            content_hash: XxHash32::with_seed(0),
            has_ended: false,
        })
    }

    pub(super) fn into_inner(self) -> Peekable<R> {
        self.input
    }

    /// The stored length of the next block, and whether it is compressed.
    fn next_block(&mut self) -> io::Result<Option<(usize, bool)>> {
        if self.header.is_legacy {
            // The frame ends at anything that cannot be a length, such as another magic number.
            let len = self.input.peek(4)?.first_chunk().map_or(0, |it| u32::from_le_bytes(*it));
            if !(1..=MAX_LEGACY_STORED_BYTES).contains(&(len as usize)) {
                return Ok(None);
            }
            self.input.consume(4);
            return Ok(Some((len as usize, true)));
        }
        let word = u32::from_le_bytes(read_array(&mut self.input)?);
        let len = (word & (u32::MAX >> 1)) as usize;
        if len > self.header.block_bytes {
            return Err(corrupt("an lz4 block is longer than its frame allows"));
        }
        Ok((word != 0).then_some((len, word >> 31 == 0)))
    }

    /// How much of the end of the output the next block can refer to.
    fn window_bytes(&self) -> usize {
        if self.header.has_linked_blocks { self.output.unread.end.min(WINDOW_BYTES) } else { 0 }
    }

    /// Leaves unread content in the output, unless the frame has ended.
    fn fill(&mut self) -> io::Result<()> {
        while self.output.unread.is_empty() && !self.has_ended {
            match self.next_block()? {
                Some((len, is_compressed)) => self.decode_block(len, is_compressed)?,
                None => self.end()?,
            }
        }
        Ok(())
    }

    fn decode_block(&mut self, len: usize, is_compressed: bool) -> io::Result<()> {
        let start = self.window_bytes();
        let Self { input, header, gathered, output: Chunk { buffer: output, unread }, .. } = self;
        if unread.end > start {
            output.copy_within(unread.end - start..unread.end, 0);
        }
        output.resize(WINDOW_BYTES + header.block_bytes + SLACK_BYTES, 0);
        let output = &mut output[..start + header.block_bytes + SLACK_BYTES];

        let stored_len = len + 4 * usize::from(header.has_block_checksums);
        let is_in_buffer = input.fill_buf()?.len() >= stored_len;
        let stored = if is_in_buffer {
            &input.fill_buf()?[..stored_len]
        } else {
            gathered.resize(stored_len.max(gathered.len()), 0);
            let stored = &mut gathered[..stored_len];
            stored.chunks_mut(COPY_BYTES).try_for_each(|piece| input.read_exact(piece))?;
            stored
        };
        let (block, checksum) = stored.split_at(len);
        if header.has_block_checksums && checksum != XxHash32::oneshot(0, block).to_le_bytes() {
            return Err(corrupt("an lz4 block has a wrong checksum"));
        }
        let end = if is_compressed {
            lz4::decode(block, output, start).map_err(|problem| match problem {
                // `lz4 -D` does not say in the header that it used a dictionary.
                BadBlock::MatchBeforeStart if self.content_len == 0 => unsupported(
                    "either compressed with an lz4 dictionary or damaged; try to decompress it",
                ),
                _ => corrupt("an lz4 block is malformed"),
            })?
        } else {
            output[start..start + len].copy_from_slice(block);
            start + len
        };
        if is_in_buffer {
            input.consume(stored_len);
        }
        if header.has_content_checksum {
            std::hash::Hasher::write(&mut self.content_hash, &output[start..end]);
        }
        self.content_len += (end - start) as u64;
        *unread = start..end;
        Ok(())
    }

    fn end(&mut self) -> io::Result<()> {
        if self.header.content_len.is_some_and(|len| len != self.content_len) {
            return Err(corrupt("an lz4 frame does not have the length that its header gives"));
        }
        if self.header.has_content_checksum
            && read_array(&mut self.input)? != self.content_hash.finish_32().to_le_bytes()
        {
            return Err(corrupt("an lz4 frame has a wrong checksum"));
        }
        self.has_ended = true;
        Ok(())
    }
}

impl<R: BufRead> Read for Lz4Frame<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill().map(|()| self.output.copy_to(buffer))
    }
}

impl<R: BufRead + Send> ReadChunk for Lz4Frame<R> {
    fn read_chunk(&mut self, chunk: &mut Chunk) -> io::Result<()> {
        self.fill()?;
        let (window, end) = (self.window_bytes(), self.output.unread.end);
        std::mem::swap(&mut self.output, chunk);
        let Chunk { buffer, unread } = &mut self.output;
        buffer.resize(chunk.buffer.len(), 0);
        buffer[..window].copy_from_slice(&chunk.buffer[end - window..end]);
        *unread = window..window;
        Ok(())
    }
}
