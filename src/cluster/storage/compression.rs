//! Decompression, told by the content: gzip, lz4, zstd, bzip2 and xz.
//!
//! Every one of these formats is a row of frames that can be joined with `cat`. One loop steps
//! from frame to frame for all of them, so that each must end whole, and only padding may follow.

use std::io::{self, BufRead, Read};

/// Enough for every magic number.
const MAGIC_BYTES: usize = 6;
const LEGACY_LZ4_BLOCK_BYTES: usize = 8 << 20;

pub(super) fn corrupt(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}

#[derive(Clone, Copy)]
enum Format {
    Gzip,
    Lz4,
    /// What `lz4 -l` writes.
    LegacyLz4,
    Zstd,
    /// A frame that lz4 and zstd both pass over. pzstd begins with one.
    Skippable,
    Bzip2,
    Xz,
}

impl Format {
    fn of(start: &[u8]) -> Option<Self> {
        Some(match start {
            [0x1f, 0x8b, 0x08, ..] => Self::Gzip,
            [0x04, 0x22, 0x4d, 0x18, ..] => Self::Lz4,
            [0x02, 0x21, 0x4c, 0x18, ..] => Self::LegacyLz4,
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Self::Zstd,
            [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Skippable,
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Self::Bzip2,
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Self::Xz,
            _ => return None,
        })
    }
}

pub(crate) fn is_compressed(start: &[u8]) -> bool {
    Format::of(start).is_some()
}

/// A reader whose next bytes can be looked at, even across the end of its buffer.
pub(crate) struct Peekable<R> {
    ahead: Vec<u8>,
    inner: R,
}

impl<R: BufRead> Peekable<R> {
    pub(crate) fn new(inner: R) -> Self {
        Self { ahead: Vec::new(), inner }
    }

    /// At least this many bytes, unless the input ends.
    pub(crate) fn peek(&mut self, count: usize) -> io::Result<&[u8]> {
        let missing = count.saturating_sub(self.ahead.len());
        (&mut self.inner).take(missing as u64).read_to_end(&mut self.ahead)?;
        Ok(&self.ahead)
    }
}

impl<R: BufRead> Read for Peekable<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ahead.is_empty() {
            return self.inner.read(buffer);
        }
        self.ahead.as_slice().read(buffer).inspect(|&count| self.consume(count))
    }
}

impl<R: BufRead> BufRead for Peekable<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.ahead.is_empty() { self.inner.fill_buf() } else { Ok(&self.ahead) }
    }

    fn consume(&mut self, count: usize) {
        if self.ahead.is_empty() {
            self.inner.consume(count)
        } else {
            drop(self.ahead.drain(..count))
        }
    }
}

/// Decodes one frame, and then gives the input back.
trait Frame<R>: Read + Send {
    fn finish(self: Box<Self>) -> Peekable<R>;
}

/// Adapts a decoder, given the way to get its input back.
struct Library<D, R>(D, fn(D) -> Peekable<R>);

impl<D: Read, R> Read for Library<D, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl<D: Read + Send, R> Frame<R> for Library<D, R> {
    fn finish(self: Box<Self>) -> Peekable<R> {
        self.1(self.0)
    }
}

/// The content of all frames.
pub(crate) struct Decoder<'a, R>(State<'a, R>);

enum State<'a, R> {
    Between(Peekable<R>),
    Within(Box<dyn Frame<R> + 'a>),
    Failed,
}

impl<'a, R: BufRead + Send + 'a> Decoder<'a, R> {
    pub(crate) fn new(input: Peekable<R>) -> Self {
        Self(State::Between(input))
    }

    fn begin(format: Format, mut input: Peekable<R>) -> io::Result<State<'a, R>> {
        Ok(State::Within(match format {
            Format::Gzip => {
                Box::new(Library(flate2::bufread::GzDecoder::new(input), |it| it.into_inner()))
            }
            #[cfg(feature = "liblz4")]
            Format::Lz4 => {
                Box::new(Library(lz4::Decoder::new(NoEnd(input))?, |it| it.finish().0.0))
            }
            #[cfg(not(feature = "liblz4"))]
            Format::Lz4 => {
                let decoder = lz4_flex::frame::FrameDecoder::new(NoEnd(input));
                Box::new(Library(decoder, |it| it.into_inner().0))
            }
            Format::LegacyLz4 => {
                read_word(&mut input)?;
                let block = vec![0; LEGACY_LZ4_BLOCK_BYTES];
                Box::new(Library(LegacyLz4 { input, block, unread: 0..0 }, |it| it.input))
            }
            Format::Skippable => {
                let len = read_word(&mut input).and_then(|_| read_word(&mut input))?.into();
                if io::copy(&mut (&mut input).take(len), &mut io::sink())? < len {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
                return Ok(State::Between(input));
            }
            #[cfg(feature = "zstd")]
            Format::Zstd => {
                let decoder = zstd::Decoder::with_buffer(input)?.single_frame();
                Box::new(Library(decoder, |it| it.finish()))
            }
            #[cfg(feature = "bzip2")]
            Format::Bzip2 => {
                Box::new(Library(bzip2::bufread::BzDecoder::new(input), |it| it.into_inner()))
            }
            #[cfg(feature = "xz")]
            Format::Xz => {
                // `xz -9` needs 65 MiB.
                const MAX_KIBIBYTES: u32 = 128 << 10;
                let decoder = lzma_rust2::XzReader::new_mem_limit(input, false, MAX_KIBIBYTES);
                Box::new(Library(decoder, |it| it.into_inner()))
            }
            #[cfg(not(feature = "zstd"))]
            Format::Zstd => return Err(lacks("zstd")),
            #[cfg(not(feature = "bzip2"))]
            Format::Bzip2 => return Err(lacks("bzip2")),
            #[cfg(not(feature = "xz"))]
            Format::Xz => return Err(lacks("xz")),
        }))
    }
}

#[cfg(not(all(feature = "zstd", feature = "bzip2", feature = "xz")))]
fn lacks(feature: &str) -> io::Error {
    io::Error::other(format!("this build lacks the `{feature}` feature; decompress it first"))
}

impl<'a, R: BufRead + Send + 'a> Read for Decoder<'a, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !buffer.is_empty() {
            // A decoder that has failed is not asked again.
            match std::mem::replace(&mut self.0, State::Failed) {
                State::Failed => return Err(corrupt("it cannot be decompressed")),
                State::Within(mut frame) => match frame.read(buffer)? {
                    0 => self.0 = State::Between(frame.finish()),
                    count => {
                        self.0 = State::Within(frame);
                        return Ok(count);
                    }
                },
                State::Between(mut input) => match Format::of(input.peek(MAGIC_BYTES)?) {
                    Some(format) => self.0 = Self::begin(format, input)?,
                    None => {
                        skip_padding(&mut input)?;
                        self.0 = State::Between(input);
                        break;
                    }
                },
            }
        }
        Ok(0)
    }
}

/// Tapes and `tar -z` on a pipe fill the last record with zeros.
fn skip_padding(input: &mut impl BufRead) -> io::Result<()> {
    loop {
        match input.fill_buf()? {
            [] => return Ok(()),
            bytes if bytes.iter().any(|&byte| byte != 0) => {
                return Err(corrupt("other data follows what was compressed, or it is cut off"));
            }
            bytes => {
                let count = bytes.len();
                input.consume(count);
            }
        }
    }
}

fn read_word(input: &mut impl Read) -> io::Result<u32> {
    let mut bytes = [0; 4];
    input.read_exact(&mut bytes).map(|()| u32::from_le_bytes(bytes))
}

/// lz4's decoders take the end of their input for the end of a frame, so they must never see one.
struct NoEnd<R>(R);

impl<R: Read> Read for NoEnd<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // The decoder copies each piece. For longer ones glibc uses `rep movsb`, which on Zen 3
        // costs a fifth of the whole run.
        let len = buffer.len().min(2 << 10);
        match self.0.read(&mut buffer[..len])? {
            0 if len > 0 => Err(io::Error::other("it is cut off within an lz4 frame")),
            count => Ok(count),
        }
    }
}

/// Blocks with their lengths, and no mark of the end but what cannot be a length.
struct LegacyLz4<R> {
    input: Peekable<R>,
    block: Vec<u8>,
    unread: std::ops::Range<usize>,
}

impl<R: BufRead> Read for LegacyLz4<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            let len = self.input.peek(4)?.first_chunk().map_or(0, |it| u32::from_le_bytes(*it));
            if len == 0 || len as usize > 2 * LEGACY_LZ4_BLOCK_BYTES {
                return Ok(0);
            }
            let mut packed = vec![0; read_word(&mut self.input)? as usize];
            self.input.read_exact(&mut packed)?;
            let count = lz4_flex::block::decompress_into(&packed, &mut self.block);
            self.unread =
                0..count.map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))?;
        }
        (&self.block[self.unread.clone()]).read(buffer).inspect(|count| self.unread.start += count)
    }
}
