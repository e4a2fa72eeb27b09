//! One open file, as the reading code sees it. Tests put a faulty one in its place.

use std::fmt::Debug;
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{FileExt, FileTypeExt, OpenOptionsExt};
use std::path::Path;

use super::{Error, SourceOptions, sys};

/// Buffers start at a multiple of this, or of the page size if that is less.
const BUFFER_ALIGNMENT: usize = 4096;

pub(super) trait Device: Debug + Send + Sync {
    /// One `pread`, with all its liberties.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;

    fn advise(&self, offset: u64, bytes: usize);

    /// What a read's offset must be a multiple of. It divides the page size.
    fn alignment(&self) -> usize;

    #[cfg_attr(not(has_io_uring), allow(dead_code))]
    fn descriptor(&self) -> Option<BorrowedFd<'_>>;
}

#[derive(Debug)]
pub(super) struct OpenFile {
    file: File,
    alignment: usize,
    pub len_bytes: u64,
}

impl OpenFile {
    pub fn new(path: &Path, options: &SourceOptions) -> Result<Self, Error> {
        let cannot_open = |source| Error::Open { path: path.into(), source };
        let refused = |source| Error::DirectRefused { path: path.into(), source };

        // Without O_NONBLOCK, opening a named pipe waits for a writer.
        let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
        let mut file =
            File::options().read(true).custom_flags(flags).open(path).map_err(cannot_open)?;
        let metadata = file.metadata().map_err(cannot_open)?;
        let len_bytes = if metadata.is_file() {
            metadata.len()
        } else if metadata.file_type().is_block_device() {
            file.seek(SeekFrom::End(0)).map_err(cannot_open)?
        } else {
            return Err(cannot_open(io::Error::new(
                io::ErrorKind::InvalidInput,
                "not a regular file",
            )));
        };

        if !options.direct {
            sys::make_blocking(&file).map_err(cannot_open)?;
            return Ok(Self { file, alignment: 1, len_bytes });
        }
        let page_bytes = options.page_size.bytes();
        let alignment = sys::make_direct(&file).map_err(refused)?;
        let alignment = alignment.unwrap_or(page_bytes.min(BUFFER_ALIGNMENT));
        if !page_bytes.is_multiple_of(alignment) {
            let cause =
                format!("it needs blocks of {alignment} bytes, and pages have {page_bytes}");
            return Err(refused(io::Error::other(cause)));
        }
        Ok(Self { file, alignment, len_bytes })
    }
}

impl Device for OpenFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.file.read_at(buffer, offset)
    }

    fn advise(&self, offset: u64, bytes: usize) {
        sys::advise(&self.file, offset, bytes as u64, sys::Need::Soon);
    }

    fn alignment(&self) -> usize {
        self.alignment
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.file.as_fd())
    }
}
