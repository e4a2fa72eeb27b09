//! The location of a file on disk, or of a stretch of one.

use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::entry::Location;
use crate::cluster::error::{Context, Error};
use crate::cluster::sys;
use crate::stream::sys::wait_for_writers;
use crate::stream::{Source, SourceOptions};

/// The path must have been seen to be a regular file: opening a named pipe would wait.
pub(super) struct OnDisk {
    pub path: PathBuf,
    /// `None` for all of the file.
    pub bytes: Option<Range<u64>>,
    /// The user that it must belong to, if any.
    pub owner: Option<u32>,
}

impl Location for OnDisk {
    fn open(&self, options: &SourceOptions) -> Result<Source, Error> {
        let path = &self.path;
        let mut file = File::open(path).cannot("open", path)?;
        if let Some(owner) = self.owner
            && file.metadata().cannot("examine", path)?.uid() != owner
        {
            return Err(Error::not_owned(path, owner));
        }
        // For a small file, asking only for the length saves a twentieth of all the work.
        let whole = |file: &mut File| file.seek(SeekFrom::End(0)).map(|len| 0..len);
        let bytes =
            self.bytes.clone().map_or_else(|| whole(&mut file), Ok).cannot("examine", path)?;
        Source::stretch(file, bytes, path, options).map_err(|error| Error::of_stream(path, error))
    }

    fn len(&self) -> Option<u64> {
        match &self.bytes {
            Some(bytes) => Some(bytes.end - bytes.start),
            None => self.path.metadata().ok().map(|metadata| metadata.len()),
        }
    }

    fn wait_for_writers(&self) {
        if let Ok(file) = sys::open_regular(&self.path, false) {
            wait_for_writers(&file, 0);
        }
    }
}
