//! Decompression, told by the content: gzip, lz4, zstd, bzip2 and xz.
//!
//! Every one of these formats is a row of frames that can be joined with `cat`. One loop steps
//! from frame to frame for all of them, so that each must end whole, and only padding may follow.

use std::io::{self, BufRead, Read};

use super::chunk::{Chunk, ReadChunk};
use super::lz4_frame::Lz4Frame;
pub(crate) use super::peekable::Peekable;
use super::peekable::read_array;
use super::problem::{corrupt, unsupported};
#[cfg(feature = "zstd")]
use super::zstd_frame::ZstdFrame;

/// Enough for every magic number.
const MAGIC_BYTES: usize = 6;
/// The largest window that is read: 2 GiB, or 1 GiB on a 32-bit machine. Neither `zstd` nor `xz`
/// writes a larger one. A decoder only touches as much of it as the content fills.
#[cfg(any(feature = "zstd", feature = "xz"))]
const MAX_WINDOW_LOG: u32 = if usize::BITS < 64 { 30 } else { 31 };

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Gzip,
    Lz4,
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
            [0x04, 0x22, 0x4d, 0x18, ..] | [0x02, 0x21, 0x4c, 0x18, ..] => Self::Lz4,
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Self::Zstd,
            [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Skippable,
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Self::Bzip2,
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Self::Xz,
            _ => return None,
        })
    }

    /// Tells a decoder's own limits from damage. Errors of the input pass through.
    fn classify(self, error: io::Error) -> io::Error {
        use io::ErrorKind::{InvalidInput, OutOfMemory, Unsupported};
        // These crates have no other way to tell the two cases from malformed data.
        let says = |words| error.kind() == InvalidInput && error.to_string().contains(words);
        match self {
            _ if error.raw_os_error().is_some() => error,
            _ if error.kind() == OutOfMemory => window_too_large(),
            Self::Xz if error.kind() == Unsupported || says("unsupported filter") => {
                unsupported(format!("compressed with an unknown feature of xz ({error})"))
            }
            Self::Gzip if says("field too long") => unsupported(
                "a gzip file with a name or comment of over 64 KiB; decompress it first",
            ),
            #[cfg(feature = "zstd")]
            Self::Zstd => zstd_limit(&error).unwrap_or(error),
            _ => error,
        }
    }
}

fn window_too_large() -> io::Error {
    unsupported("compressed with a window that needs too much memory; decompress it first")
}

#[cfg(feature = "zstd")]
fn zstd_limit(error: &io::Error) -> Option<io::Error> {
    use zstd::zstd_safe::zstd_sys::ZSTD_ErrorCode as Code;
    let error = error.get_ref()?.downcast_ref::<zstd::Error>()?;
    if error.is(Code::ZSTD_error_frameParameter_windowTooLarge) {
        Some(window_too_large())
    } else if error.is(Code::ZSTD_error_dictionary_wrong) {
        Some(super::problem::needs_dictionary("zstd"))
    } else if error.is(Code::ZSTD_error_frameParameter_unsupported) {
        Some(unsupported("compressed with an unknown feature of zstd"))
    } else {
        None
    }
}

pub(crate) fn is_compressed(start: &[u8]) -> bool {
    Format::of(start).is_some()
}

/// Decodes one frame, and then gives the input back.
trait Frame<R>: ReadChunk {
    fn finish(self: Box<Self>) -> Peekable<R>;
}

/// Adapts a decoder, given the way to get its input back.
struct Library<D, R>(D, fn(D) -> Peekable<R>);

impl<D: Read, R> Read for Library<D, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl<D: Read + Send, R> ReadChunk for Library<D, R> {}

impl<R: BufRead + Send> Frame<R> for Lz4Frame<R> {
    fn finish(self: Box<Self>) -> Peekable<R> {
        self.into_inner()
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
    Within(Format, Box<dyn Frame<R> + 'a>),
    Failed,
}

impl<'a, R: BufRead + Send + 'a> Decoder<'a, R> {
    pub(crate) fn new(input: Peekable<R>) -> Self {
        Self(State::Between(input))
    }

    fn begin(format: Format, mut input: Peekable<R>) -> io::Result<State<'a, R>> {
        let frame: Box<dyn Frame<R> + 'a> = match format {
            Format::Gzip => {
                Box::new(Library(flate2::bufread::GzDecoder::new(input), |it| it.into_inner()))
            }
            Format::Lz4 => Box::new(Lz4Frame::new(input)?),
            Format::Skippable => {
                let [_, _, _, _, len @ ..] = read_array::<8>(&mut input)?;
                let len = u32::from_le_bytes(len).into();
                if io::copy(&mut (&mut input).take(len), &mut io::sink())? < len {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
                return Ok(State::Between(input));
            }
            #[cfg(feature = "zstd")]
            Format::Zstd => {
                Box::new(Library(ZstdFrame::new(input, MAX_WINDOW_LOG)?, ZstdFrame::into_inner))
            }
            #[cfg(feature = "bzip2")]
            Format::Bzip2 => {
                Box::new(Library(bzip2::bufread::BzDecoder::new(input), |it| it.into_inner()))
            }
            #[cfg(feature = "xz")]
            Format::Xz => {
                // The decoder needs less than 1 MiB besides its window.
                const MAX_KIBIBYTES: u32 = (1 << (MAX_WINDOW_LOG - 10)) + 1024;
                let decoder = lzma_rust2::XzReader::new_mem_limit(input, false, MAX_KIBIBYTES);
                Box::new(Library(decoder, |it| it.into_inner()))
            }
            #[cfg(not(feature = "zstd"))]
            Format::Zstd => return Err(lacks("zstd")),
            #[cfg(not(feature = "bzip2"))]
            Format::Bzip2 => return Err(lacks("bzip2")),
            #[cfg(not(feature = "xz"))]
            Format::Xz => return Err(lacks("xz")),
        };
        Ok(State::Within(format, frame))
    }
}

#[cfg(not(all(feature = "zstd", feature = "bzip2", feature = "xz")))]
fn lacks(feature: &str) -> io::Error {
    unsupported(format!(
        "compressed with {feature}, and this build lacks the `{feature}` feature; decompress it first"
    ))
}

impl<'a, R: BufRead + Send + 'a> Read for Decoder<'a, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() { Ok(0) } else { self.read_frames(|frame| frame.read(buffer)) }
    }
}

impl<'a, R: BufRead + Send + 'a> ReadChunk for Decoder<'a, R> {
    fn read_chunk(&mut self, chunk: &mut Chunk) -> io::Result<()> {
        chunk.unread = 0..0;
        self.read_frames(|frame| frame.read_chunk(chunk).map(|()| chunk.unread.len())).map(drop)
    }
}

impl<'a, R: BufRead + Send + 'a> Decoder<'a, R> {
    /// Calls `read` on one frame after another, until it gives some bytes or the input ends.
    fn read_frames(
        &mut self,
        mut read: impl FnMut(&mut dyn Frame<R>) -> io::Result<usize>,
    ) -> io::Result<usize> {
        loop {
            // A decoder that has failed is not asked again.
            match std::mem::replace(&mut self.0, State::Failed) {
                State::Failed => return Err(corrupt("it cannot be decompressed")),
                State::Within(format, mut frame) => {
                    let count = read(&mut *frame).map_err(|error| format.classify(error))?;
                    if count > 0 {
                        self.0 = State::Within(format, frame);
                        return Ok(count);
                    }
                    let mut input = frame.finish();
                    // Only xz allows padding between two frames.
                    if format == Format::Xz {
                        skip_zeros(&mut input)?;
                    }
                    self.0 = State::Between(input);
                }
                State::Between(mut input) => match Format::of(input.peek(MAGIC_BYTES)?) {
                    Some(format) => self.0 = Self::begin(format, input)?,
                    None => {
                        // Tapes and `tar -z` on a pipe fill the last record with zeros.
                        skip_zeros(&mut input)?;
                        if !input.fill_buf()?.is_empty() {
                            return Err(corrupt(
                                "other data follows what was compressed, or it is cut off",
                            ));
                        }
                        self.0 = State::Between(input);
                        return Ok(0);
                    }
                },
            }
        }
    }
}

fn skip_zeros(input: &mut impl BufRead) -> io::Result<()> {
    loop {
        match input.fill_buf()?.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Ok(()),
            count => input.consume(count),
        }
    }
}
