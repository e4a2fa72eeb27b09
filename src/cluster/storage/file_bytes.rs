//! A file as bytes in order, read through the stream: an archive, or a manifest.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::interface::{Access, Content, Storage};
use crate::cluster::error::{Context, Error};
use crate::cluster::report::meter::Meter;
use crate::stream::{self, Engine, Source, SourceOptions, Stream, StreamOptions};

/// What is asked for at the start and after a jump. It doubles for as long as reading goes on in
/// order, so that a tar's headers cost little between large members, and small members get the
/// stream's whole look-ahead.
const FIRST_BLOCKS: u32 = 1;
/// A longer step forward is a jump: reading through it would cost more than starting anew.
const JUMP_BYTES: u64 = 256 << 10;
const SEQUENTIAL_BUFFER_BYTES: usize = 128 << 10;

/// How a run reads, wherever it does.
#[derive(Clone)]
pub(crate) struct Reader<'a> {
    pub engine: Engine,
    pub stream: StreamOptions,
    /// How the cache is used.
    pub source: SourceOptions,
    pub meter: &'a Meter<'a>,
}

pub(crate) struct FileBytes<'a> {
    reader: &'a Reader<'a>,
    path: PathBuf,
    source: Source,
    stream: Option<Stream<Range<u32>>>,
    /// How many blocks the next stream is to ask for.
    next_blocks: u32,
    position: u64,
    /// The bytes that the stream has lent.
    lent: Range<u64>,
    /// How far progress has been reported, if it is.
    reported: Option<u64>,
    /// Whether it is read once, in place of the direct reads that the run asks for.
    is_direct_refused: bool,
}

/// An open file, in the best form that its storage offers.
pub(crate) enum Bytes<'a> {
    Positioned(Box<FileBytes<'a>>),
    Sequential(Sequential<'a>),
}

pub(crate) struct Sequential<'a> {
    input: Box<dyn Read + Send + 'a>,
    path: PathBuf,
    /// It counts, paces and cancels the reads.
    meter: Option<&'a Meter<'a>>,
}

impl<'a> Reader<'a> {
    pub(crate) fn open(&'a self, storage: &dyn Storage, path: &Path) -> Result<Bytes<'a>, Error> {
        self.adopt(storage, path, storage.open_regular(path).cannot("open", path)?)
    }

    /// For content that has just been opened at this path.
    pub(super) fn adopt(
        &'a self,
        storage: &dyn Storage,
        path: &Path,
        content: Content,
    ) -> Result<Bytes<'a>, Error> {
        let of_file = |file: File, options| {
            let len = file.metadata().cannot("examine", path)?.len();
            Ok(Source::stretch(file, 0..len, path, &options))
        };
        let (source, is_direct_refused) = match content.0 {
            Access::Sequential(input) => return Ok(Bytes::sequential(input, path)),
            Access::Positioned(reader, len) => (Source::reader(reader, len, &self.source), false),
            Access::File(file) => match of_file(file, self.source)? {
                Err(refusal @ stream::Error::DirectRefused { .. }) => {
                    let Access::File(file) = storage.open(path).cannot("open", path)?.0 else {
                        return Err(Error::of_stream(path, refusal));
                    };
                    (of_file(file, SourceOptions::default().read_once(true))?, true)
                }
                source => (source, false),
            },
        };
        Ok(Bytes::Positioned(Box::new(FileBytes {
            reader: self,
            path: path.to_owned(),
            source: source.map_err(|error| Error::of_stream(path, error))?.plain_bytes(),
            stream: None,
            next_blocks: FIRST_BLOCKS,
            position: 0,
            lent: 0..0,
            reported: None,
            is_direct_refused,
        })))
    }
}

impl<'a> Bytes<'a> {
    pub(super) fn sequential(input: impl Read + Send + 'a, path: &Path) -> Self {
        Self::Sequential(Sequential { input: Box::new(input), path: path.into(), meter: None })
    }

    /// Counts its bytes as the run's progress.
    pub(super) fn with_progress(mut self, reader: &'a Reader<'a>) -> Self {
        match &mut self {
            Self::Positioned(file) => file.reported = Some(0),
            Self::Sequential(sequential) => sequential.meter = Some(reader.meter),
        }
        self
    }

    /// For reading all of it.
    pub(crate) fn in_order(self) -> Box<dyn BufRead + Send + 'a> {
        match self {
            Self::Positioned(file) => Box::new(file.without_jumps()),
            Self::Sequential(it) => Box::new(BufReader::with_capacity(SEQUENTIAL_BUFFER_BYTES, it)),
        }
    }
}

impl Read for Sequential<'_> {
    /// The storage's errors are wrapped, so that they are not mistaken for a decoder's.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.meter.is_some_and(Meter::is_stopped) {
            match self.input.read(buffer) {
                // Decoders lose their place if they see this error.
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => return Err(io::Error::other(Error::io("read", &self.path, cause))),
                Ok(count) => {
                    self.meter.inspect(|meter| meter.read(count as u64));
                    return Ok(count);
                }
            }
        }
        Err(io::Error::other(Error::cancelled()))
    }
}

impl FileBytes<'_> {
    /// Says that all of it will be read.
    pub(crate) fn without_jumps(self) -> Self {
        Self { next_blocks: u32::MAX, ..self }
    }

    pub(super) fn bytes_left(&self) -> u64 {
        self.source.len_bytes().saturating_sub(self.position)
    }

    fn report_progress(&mut self) {
        if let Some(reported) = self.reported.as_mut().filter(|it| **it < self.position) {
            self.reader.meter.observer.advance(self.position - *reported);
            *reported = self.position;
        }
    }

    /// Has the stream lend its next run, which may still lie before the position.
    fn fetch(&mut self) -> Result<(), stream::Error> {
        let block_bytes = self.source.page_size().bytes() as u64;
        if self.position - self.lent.end > JUMP_BYTES {
            (self.stream, self.next_blocks) = (None, FIRST_BLOCKS);
        }
        // Whatever happens, the last run is no longer lent.
        self.lent.start = self.lent.end;
        let stream = match &mut self.stream {
            Some(stream) => stream,
            None => {
                let first = u32::try_from(self.position / block_bytes).unwrap_or(u32::MAX);
                let blocks = first..first.saturating_add(self.next_blocks).min(self.source.pages());
                if blocks.is_empty() {
                    return Err(stream::Error::PastEnd { block: first });
                }
                self.next_blocks = self.next_blocks.saturating_mul(2);
                let stream =
                    self.reader.engine.stream(&self.source, blocks, &self.reader.stream)?;
                self.stream.insert(stream)
            }
        };
        let Some(run) = stream.next_run()? else {
            self.stream = None;
            return Ok(());
        };
        let (start, len) = (u64::from(run.first_block()) * block_bytes, run.bytes().len() as u64);
        if len % block_bytes != 0 && start + len < self.source.len_bytes() {
            return Err(stream::Error::PastEnd { block: run.first_block() });
        }
        self.lent = start..start + len;
        self.reader.meter.pace(len);
        Ok(())
    }
}

#[cfg(feature = "archive")]
impl FileBytes<'_> {
    pub(super) fn skip(&mut self, bytes: u64) {
        self.position += bytes;
    }

    /// Leaves the rest of a stretch to jobs that read it themselves, unless they could not read it
    /// in the same way. Of its `len` bytes, the first `done` lie behind.
    pub(super) fn hand_over(&mut self, len: u64, done: u64) -> Option<Range<u64>> {
        let start = self.position - done;
        if self.is_direct_refused || !start.is_multiple_of(self.source.alignment() as u64) {
            return None;
        }
        self.report_progress();
        self.position = start + len;
        self.reported = self.reported.map(|_| self.position);
        Some(start..start + len)
    }
}

impl BufRead for FileBytes<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.position >= self.lent.end {
            self.report_progress();
            if self.bytes_left() == 0 {
                return Ok(&[]);
            }
            if self.reader.meter.is_stopped() {
                return Err(io::Error::other(Error::cancelled()));
            }
            self.fetch().map_err(|error| {
                self.stream = None;
                io::Error::other(Error::of_stream(&self.path, error))
            })?;
        }
        let lent = self.stream.as_ref().map_or(&[][..], Stream::lent_bytes);
        Ok(&lent[(self.position - self.lent.start) as usize..])
    }

    fn consume(&mut self, count: usize) {
        self.position += count as u64;
    }
}

impl Read for FileBytes<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}
