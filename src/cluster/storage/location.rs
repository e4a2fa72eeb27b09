//! Where any job can open a file, or a member of an uncompressed archive.

use std::io::{BufRead, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::decoding;
use super::file_bytes::Reader;
use super::interface::{Access, Content, Storage};
use crate::cluster::error::{Context, Error};
use crate::stream::sys::wait_for_writers;
use crate::stream::{ReadAt, Source, SourceOptions};

/// The path must have been seen to be a regular file, because opening a named pipe would wait.
pub(crate) struct Location<'a> {
    pub storage: &'a dyn Storage,
    pub path: PathBuf,
    /// `None` for all of the file.
    pub bytes: Option<Range<u64>>,
    /// Whether the file is decompressed if its first bytes call for that.
    pub may_be_compressed: bool,
}

pub(crate) enum Opened {
    Source(Source),
    /// It can only be read from its start, through [`Location::read_in_order`].
    Sequential(Content),
}

impl<'a> Location<'a> {
    pub(crate) fn open(&self, options: &SourceOptions) -> Result<Opened, Error> {
        let path = &self.path;
        let content = self.storage.open(path).cannot("open", path)?;
        if self.may_be_compressed && content.needs_decoding().cannot("read", path)? {
            return Ok(Opened::Sequential(content));
        }
        let source = match content.0 {
            Access::File(mut file) => {
                // For a small file, asking only for the length saves a twentieth of all the work.
                let whole = || file.seek(SeekFrom::End(0)).map(|len| 0..len);
                let bytes = self.bytes.clone().map_or_else(whole, Ok).cannot("examine", path)?;
                Source::stretch(file, bytes, path, options)
            }
            Access::Positioned(reader, len) => {
                let Range { start, end } = self.bytes.clone().unwrap_or(0..len);
                Source::reader(Shifted(reader, start), end - start, options)
            }
            Access::Sequential(_) => return Ok(Opened::Sequential(content)),
        };
        source.map(Opened::Source).map_err(|error| Error::of_stream(path, error))
    }

    pub(crate) fn read_in_order<'r>(
        &self,
        content: Content,
        reader: &'r Reader<'r>,
    ) -> Result<Box<dyn Read + Send + 'r>, Error> {
        let bytes = reader.adopt(self.storage, &self.path, content)?.with_progress(reader);
        let bytes: Box<dyn BufRead + Send + 'r> = bytes.in_order();
        match self.may_be_compressed {
            true => decoding::decompressed(bytes).map_err(|it| decoding::error(&self.path, it)),
            false => Ok(bytes),
        }
    }

    /// Its length, for when it cannot be opened.
    pub(crate) fn len(&self) -> Option<u64> {
        match &self.bytes {
            Some(bytes) => Some(bytes.end - bytes.start),
            None => self.storage.examine(&self.path).ok().map(|info| info.len),
        }
    }

    /// Waits for a write to it that is half done, if that can be seen.
    pub(crate) fn wait_for_writers(&self) {
        if let Ok(Content(Access::File(file))) = self.storage.open_regular(&self.path) {
            wait_for_writers(&file, 0);
        }
    }
}

impl Content {
    /// Sequential content is examined later, when it is read.
    fn needs_decoding(&self) -> std::io::Result<bool> {
        let mut start = [0; 8];
        let count = match &self.0 {
            Access::File(file) => std::os::unix::fs::FileExt::read_at(file, &mut start, 0)?,
            Access::Positioned(reader, _) => reader.read_at(&mut start, 0)?,
            Access::Sequential(_) => return Ok(true),
        };
        Ok(decoding::is_compressed(&start[..count]))
    }
}

/// The bytes of a reader from an offset on.
struct Shifted(Arc<dyn ReadAt>, u64);

impl ReadAt for Shifted {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> std::io::Result<usize> {
        self.0.read_at(buffer, self.1 + offset)
    }

    fn read_cached_at(&self, buffer: &mut [u8], offset: u64) -> std::io::Result<usize> {
        self.0.read_cached_at(buffer, self.1 + offset)
    }

    fn advise(&self, offset: u64, len: usize) -> bool {
        self.0.advise(self.1 + offset, len)
    }

    fn alignment(&self) -> usize {
        self.0.alignment()
    }
}
