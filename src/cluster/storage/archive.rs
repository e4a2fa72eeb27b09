//! A tar archive as a volume, which is read from its start to its end.

use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use super::compression::Peekable;
use super::decoding::error;
use super::file_bytes::{Bytes, Reader};
use super::interface::Storage;
use super::location::Location;
use super::tar::Tar;
use super::tar_input::{BLOCK_BYTES, Input, is_header, needs_decoding};
use super::volume::{Entry, Helper, Volume};
use crate::cluster::error::{Context, Error};

/// It is faster to open an archive again than to read this much of it.
const REOPEN_BYTES: u64 = 1 << 20;

/// What the first bytes of a file tell.
pub(crate) struct Start {
    pub is_tar: bool,
    pub is_compressed: bool,
    /// After decompression. `None` if that fails.
    pub bytes: Option<Vec<u8>>,
}

pub(crate) fn read_start(storage: &dyn Storage, path: &Path) -> Result<Start, Error> {
    let file = storage.open_regular(path).cannot("open", path)?.into_reader();
    let mut raw = Peekable::new(BufReader::new(file));
    let is_compressed = needs_decoding(raw.peek(BLOCK_BYTES).cannot("read", path)?);
    let mut bytes = Vec::new();
    let input = Input::in_order(raw).cannot("read", path)?;
    let bytes = input.take(BLOCK_BYTES as u64).read_to_end(&mut bytes).ok().map(|_| bytes);
    Ok(Start { is_tar: bytes.as_deref().is_some_and(is_header), is_compressed, bytes })
}

enum State<'a> {
    /// Not yet open, so that a directory of many archives holds few descriptors and decoders.
    Waiting(Box<dyn FnOnce() -> Result<Bytes<'a>, Error> + Send + 'a>),
    Open(Box<Tar<'a>>),
    Failed(Error),
    Ended,
}

struct TarVolume<'a> {
    /// A pipe has none.
    storage: Option<&'a dyn Storage>,
    reader: &'a Reader<'a>,
    path: PathBuf,
    state: State<'a>,
}

pub(crate) fn tar<'a>(
    reader: &'a Reader<'a>,
    storage: &'a dyn Storage,
    path: &'a Path,
) -> Box<dyn Volume<'a> + 'a> {
    let open = move || reader.open(storage, path).map(|bytes| bytes.with_progress(reader));
    let state = State::Waiting(Box::new(open));
    Box::new(TarVolume { storage: Some(storage), reader, path: path.into(), state })
}

pub(crate) fn piped_tar<'a>(
    reader: &'a Reader<'a>,
    pipe: impl Read + Send + 'a,
    name: &'a Path,
) -> Box<dyn Volume<'a> + 'a> {
    let open = move || Ok(Bytes::sequential(pipe, name).with_progress(reader));
    Box::new(TarVolume {
        storage: None,
        reader,
        path: name.into(),
        state: State::Waiting(Box::new(open)),
    })
}

impl TarVolume<'_> {
    fn advance(&mut self) -> io::Result<Option<Entry>> {
        match &mut self.state {
            State::Open(tar) => {
                let (reader, path, bytes) = (self.reader, &self.path, tar.bytes_in_the_way());
                if let Some(storage) = self.storage.filter(|_| bytes >= REOPEN_BYTES)
                    && let Some(rest) = storage.open_from(path, tar.offset())
                {
                    let rest = rest.cannot("open", path).map_err(io::Error::other)?;
                    let rest = Bytes::sequential(rest, path).with_progress(reader);
                    tar.go_on_with(Input::InOrder(Box::new(rest.in_order())));
                    reader.meter.observer.advance(bytes);
                }
                tar.next_entry()
            }
            State::Failed(error) => Err(io::Error::other(error.clone())),
            State::Ended => Ok(None),
            State::Waiting(_) => {
                if let State::Waiting(open) = std::mem::replace(&mut self.state, State::Ended) {
                    let input = match open().map_err(io::Error::other)? {
                        Bytes::Positioned(file) => Input::of_file(*file)?,
                        bytes => Input::in_order(bytes.in_order())?,
                    };
                    self.state = State::Open(Box::new(Tar::new(input)));
                }
                self.advance()
            }
        }
    }

    fn fail(&mut self, cause: io::Error) -> Error {
        let error = error(&self.path, cause);
        self.state = State::Failed(error.clone());
        error
    }
}

impl<'a> Volume<'a> for TarVolume<'a> {
    fn next_entry(&mut self) -> Result<Option<Entry>, Error> {
        let entry = self.advance().map_err(|cause| self.fail(cause))?;
        if entry.is_none() {
            self.state = State::Ended;
        }
        Ok(entry)
    }

    fn offset(&self) -> Option<u64> {
        if let State::Open(tar) = &self.state { Some(tar.offset()) } else { None }
    }

    fn pass_over(&mut self, offset: u64) -> bool {
        if let State::Open(tar) = &mut self.state { tar.pass_over(offset) } else { false }
    }

    fn content(&mut self) -> Option<&mut (dyn Read + Send)> {
        Some(self)
    }

    fn split_off_decoder(&mut self) -> Option<Helper<'a>> {
        let State::Open(tar) = &mut self.state else { return None };
        tar.split_off_decoder()
    }

    fn close(&mut self) {
        self.state = State::Ended;
    }

    fn locate(&mut self, _: &Entry) -> Option<Location<'a>> {
        let State::Open(tar) = &mut self.state else { return None };
        let (storage, bytes) = (self.storage?, Some(tar.hand_over()?));
        Some(Location { storage, path: self.path.clone(), bytes, may_be_compressed: false })
    }
}

impl Read for TarVolume<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let result = match &mut self.state {
            State::Open(tar) => tar.read(buffer),
            State::Failed(error) => Err(io::Error::other(error.clone())),
            State::Waiting(_) | State::Ended => Ok(0),
        };
        result.map_err(|cause| io::Error::other(self.fail(cause)))
    }
}
