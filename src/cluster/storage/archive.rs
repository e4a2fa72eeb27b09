//! The volumes that are read from their start to their end: a tar in a file or a pipe, and one
//! compressed file.

use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use super::compression::{Decoder, Peekable};
use super::entry::{Entry, Kind, Location, Volume};
use super::file_bytes::{FileBytes, Reader};
use super::tar::Tar;
use super::tar_input::{BLOCK_BYTES, Input, is_header, needs_decoding};
use crate::cluster::error::{Context, Error, ErrorKind};
use crate::cluster::report::meter::Meter;
use crate::cluster::sys;

const PIPE_BUFFER_BYTES: usize = 128 << 10;

/// What the first bytes of a file tell.
pub(crate) struct Start {
    pub is_tar: bool,
    pub is_compressed: bool,
    /// After decompression. `None` if that fails.
    pub bytes: Option<Vec<u8>>,
}

pub(crate) fn read_start(path: &Path) -> Result<Start, Error> {
    let file = sys::open_regular(path, false).cannot("open", path)?;
    let mut raw = Peekable::new(BufReader::new(file));
    let is_compressed = needs_decoding(raw.peek(BLOCK_BYTES).cannot("read", path)?);
    let mut bytes = Vec::new();
    let input = Input::in_order(raw).cannot("read", path)?;
    let bytes = input.take(BLOCK_BYTES as u64).read_to_end(&mut bytes).ok().map(|_| bytes);
    Ok(Start { is_tar: bytes.as_deref().is_some_and(is_header), is_compressed, bytes })
}

enum State<'a> {
    /// Not yet open, so that a directory of many archives holds few descriptors and decoders.
    Waiting(Box<dyn FnOnce() -> io::Result<State<'a>> + Send + 'a>),
    Tar(Box<Tar<'a>>),
    /// The entry, until it has been given, and its content.
    OneFile(Option<Entry>, Box<dyn Read + Send + 'a>),
    Failed(Error),
    Ended,
}

pub(crate) struct ArchiveVolume<'a> {
    path: PathBuf,
    state: State<'a>,
}

impl<'a> ArchiveVolume<'a> {
    fn new(path: &Path, open: impl FnOnce() -> io::Result<State<'a>> + Send + 'a) -> Self {
        Self { path: path.to_owned(), state: State::Waiting(Box::new(open)) }
    }

    pub(crate) fn of_tar(reader: &'a Reader<'a>, path: &'a Path) -> Self {
        Self::new(path, move || Ok(tar_on(Input::of_file(open(reader, path)?)?)))
    }

    pub(crate) fn of_pipe(pipe: impl Read + Send + 'a, name: &Path, meter: &'a Meter<'a>) -> Self {
        let pipe = BufReader::with_capacity(PIPE_BUFFER_BYTES, Metered(pipe, meter));
        Self::new(name, move || Ok(tar_on(Input::in_order(pipe)?)))
    }

    /// Its one entry gets this name.
    pub(crate) fn of_compressed(reader: &'a Reader<'a>, path: &'a Path, name: &[u8]) -> Self {
        let entry = Entry { path: name.to_vec(), kind: Kind::File, len: None };
        Self::new(path, move || {
            let content = Decoder::new(Peekable::new(open(reader, path)?.without_jumps()));
            Ok(State::OneFile(Some(entry), Box::new(content)))
        })
    }

    fn advance(&mut self) -> io::Result<Option<Entry>> {
        match &mut self.state {
            State::Tar(tar) => tar.next_entry(),
            State::OneFile(entry, _) => Ok(entry.take()),
            State::Failed(error) => Err(io::Error::other(error.clone())),
            State::Ended => Ok(None),
            State::Waiting(_) => {
                if let State::Waiting(open) = std::mem::replace(&mut self.state, State::Ended) {
                    self.state = open()?;
                }
                self.advance()
            }
        }
    }

    fn fail(&mut self, cause: io::Error) -> Error {
        let path = &self.path;
        let error = match cause.kind() {
            _ if cause.raw_os_error().is_some() || Error::within(&cause).is_some() => {
                Error::io("read", path, cause)
            }
            io::ErrorKind::Unsupported => {
                Error::other_format(path, &cause.to_string()).caused_by(cause)
            }
            io::ErrorKind::UnexpectedEof => {
                Error::at(ErrorKind::BadBackup, path, "the archive is cut off").caused_by(cause)
            }
            _ => Error::at(ErrorKind::BadBackup, path, format!("bad archive: {cause}"))
                .caused_by(cause),
        };
        self.state = State::Failed(error.clone());
        error
    }
}

fn open<'a>(reader: &'a Reader<'a>, path: &Path) -> io::Result<FileBytes<'a>> {
    FileBytes::open(reader, path).map(FileBytes::with_progress).map_err(io::Error::other)
}

fn tar_on(input: Input<'_>) -> State<'_> {
    State::Tar(Box::new(Tar::new(input)))
}

impl Volume for ArchiveVolume<'_> {
    fn next_entry(&mut self) -> Result<Option<Entry>, Error> {
        let entry = self.advance().map_err(|cause| self.fail(cause))?;
        if entry.is_none() {
            self.state = State::Ended;
        }
        Ok(entry)
    }

    fn content(&mut self) -> Option<&mut (dyn Read + Send)> {
        Some(self)
    }

    fn locate(&mut self, _: &Entry) -> Option<Box<dyn Location>> {
        let State::Tar(tar) = &mut self.state else { return None };
        Some(Box::new(tar.hand_over()?))
    }
}

impl Read for ArchiveVolume<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let result = match &mut self.state {
            State::Tar(tar) => tar.read(buffer),
            State::OneFile(_, content) => content.read(buffer),
            State::Failed(error) => Err(io::Error::other(error.clone())),
            State::Waiting(_) | State::Ended => Ok(0),
        };
        result.map_err(|cause| io::Error::other(self.fail(cause)))
    }
}

/// Counts, paces and cancels the reads of a pipe.
struct Metered<'a, R>(R, &'a Meter<'a>);

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.1.is_stopped() {
            // Decoders lose their place if they see this error.
            match self.0.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result.inspect(|&count| self.1.read(count as u64)),
            }
        }
        Err(io::Error::other(Error::cancelled()))
    }
}
