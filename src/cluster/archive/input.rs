//! The bytes of a tar archive: a file that can be read anywhere, or a stream, perhaps compressed.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use lz4_flex::frame::FrameDecoder;
use tar::Header;

use crate::cluster::error::{Context, Error};
use crate::cluster::observer::Meter;
use crate::cluster::sys;

pub(super) const BLOCK_BYTES: usize = 512;
const BUFFER_BYTES: usize = 128 << 10;
/// With `direct`, what has been read leaves the cache in steps of this size.
const DROP_BYTES: u64 = 8 << 20;

type Stream<'a> = Box<dyn Read + Send + 'a>;

pub(super) fn is_header(block: &[u8]) -> bool {
    block.len() == BLOCK_BYTES && {
        // The checksum's own field counts as blanks.
        let sum = |bytes: &[u8]| bytes.iter().map(|&byte| u32::from(byte)).sum::<u32>();
        let expected = sum(&block[..148]) + 8 * u32::from(b' ') + sum(&block[156..]);
        Header::from_byte_slice(block).cksum().is_ok_and(|stored| stored == expected)
    }
}

#[derive(Clone, Copy)]
enum Compression {
    Gzip,
    Lz4,
    Zstd,
}

impl Compression {
    fn of(start: &[u8]) -> Option<Self> {
        match start {
            _ if is_header(start) => None,
            [0x1f, 0x8b, 0x08, ..] => Some(Self::Gzip),
            [0x04, 0x22, 0x4d, 0x18, ..] => Some(Self::Lz4),
            // The second is a skippable frame, with which pzstd begins.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }
}

fn read_start(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    reader.take(BLOCK_BYTES as u64).read_to_end(&mut start)?;
    Ok(start)
}

/// Every decoder reads all frames, and fails if the input ends within one.
fn decode<'a>(mut raw: impl Read + Send + 'a) -> io::Result<(Stream<'a>, bool)> {
    let start = read_start(&mut raw)?;
    let compression = Compression::of(&start);
    let raw = BufReader::with_capacity(BUFFER_BYTES, Cursor::new(start).chain(raw));
    let stream: Stream<'a> = match compression {
        None => Box::new(raw),
        Some(Compression::Gzip) => Box::new(flate2::bufread::MultiGzDecoder::new(raw)),
        Some(Compression::Lz4) => {
            Box::new(Lz4 { decoder: FrameDecoder::new(NoEnd(raw)), in_frame: true })
        }
        #[cfg(feature = "zstd")]
        Some(Compression::Zstd) => Box::new(zstd::Decoder::with_buffer(raw)?),
        #[cfg(not(feature = "zstd"))]
        Some(Compression::Zstd) => {
            return Err(io::Error::other(
                "this build lacks the `zstd` feature; decompress it first",
            ));
        }
    };
    Ok((stream, compression.is_some()))
}

/// Whether a file's content is that of an archive. To be sure, a tar header must come out of it:
/// the first bytes of a page can be anything.
pub(crate) fn is_archive(path: &Path, must_be_sure: bool) -> Result<bool, Error> {
    let file = sys::open_regular(path, false).cannot("open", path)?;
    let (stream, compressed) = decode(file).cannot("read", path)?;
    Ok(compressed && !must_be_sure || read_start(stream).is_ok_and(|start| is_header(&start)))
}

/// lz4_flex takes the end of its input for the end of a frame, so it must never see one.
struct NoEnd<R>(R);

impl<R: Read> Read for NoEnd<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if !buffer.is_empty() => Err(io::Error::other("it is cut off within an lz4 frame")),
            count => Ok(count),
        }
    }
}

struct Lz4<R: Read> {
    decoder: FrameDecoder<NoEnd<R>>,
    in_frame: bool,
}

impl<R: BufRead> Read for Lz4<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !buffer.is_empty()
            && (self.in_frame || !self.decoder.get_mut().0.fill_buf()?.is_empty())
        {
            let count = self.decoder.read(buffer)?;
            self.in_frame = count > 0;
            if self.in_frame {
                return Ok(count);
            }
        }
        Ok(0)
    }
}

/// Counts, paces and cancels the reads of a stream.
struct Metered<'a, R>(R, &'a Meter<'a>);

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.1.is_cancelled() {
            // Decoders lose their place if they see this error.
            match self.0.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result.inspect(|&count| self.1.read(count as u64)),
            }
        }
        Err(io::Error::other("interrupted"))
    }
}

/// A file that is read from its start, and perhaps dropped from the cache behind the reader.
pub(super) struct FileReader {
    file: File,
    offset: u64,
    /// How far the cache has been dropped, if it is to be.
    dropped: Option<u64>,
}

impl Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        let is_due = |dropped: &u64| count == 0 || self.offset - dropped >= DROP_BYTES;
        if let Some(dropped) = self.dropped.filter(is_due) {
            // The overlap catches a large folio that lay across the last boundary.
            let from = dropped.saturating_sub(DROP_BYTES);
            sys::drop_cache(&self.file, from, self.offset - from);
            self.dropped = Some(self.offset);
        }
        Ok(count)
    }
}

pub(super) enum Input<'a> {
    /// Jobs read the pages of an uncompressed file themselves, side by side.
    File {
        reader: FileReader,
        len: u64,
        meter: &'a Meter<'a>,
    },
    Stream(Stream<'a>),
}

impl<'a> Input<'a> {
    pub(super) fn open(path: &Path, meter: &'a Meter<'a>, direct: bool) -> Result<Self, Error> {
        let file = sys::open_regular(path, false).cannot("open", path)?;
        let len = file.metadata().cannot("examine", path)?.len();
        let start = read_start(&file).cannot("read", path)?;
        let reader = FileReader { file, offset: 0, dropped: direct.then_some(0) };
        match Compression::of(&start) {
            None => Ok(Self::File { reader, len, meter }),
            Some(_) => Self::stream(reader, meter).cannot("read", path),
        }
    }

    pub(super) fn stream(raw: impl Read + Send + 'a, meter: &'a Meter<'a>) -> io::Result<Self> {
        Ok(Self::Stream(decode(Metered(raw, meter))?.0))
    }

    /// The bytes still to come, if known.
    pub(super) fn bytes_left(&self) -> Option<u64> {
        match self {
            Self::File { reader, len, .. } => Some(len.saturating_sub(reader.offset)),
            Self::Stream(_) => None,
        }
    }

    /// Moves past bytes that a job will read, and returns their offset. A stream cannot.
    pub(super) fn hand_over(&mut self, bytes: u64) -> Option<u64> {
        let Self::File { reader, .. } = self else { return None };
        reader.offset += bytes;
        Some(reader.offset - bytes)
    }

    pub(super) fn skip(&mut self, bytes: u64) -> io::Result<()> {
        if let Self::File { reader, meter, .. } = self {
            reader.offset += bytes;
            meter.observer.advance(bytes);
            return Ok(());
        }
        let mut scratch = vec![0; bytes.min(BUFFER_BYTES as u64) as usize];
        for done in (0..bytes).step_by(BUFFER_BYTES) {
            self.read_exact(&mut scratch[..(bytes - done).min(BUFFER_BYTES as u64) as usize])?;
        }
        Ok(())
    }
}

impl Read for Input<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::File { reader, meter, .. } => Metered(reader, meter).read(buffer),
            Self::Stream(stream) => stream.read(buffer),
        }
    }
}
