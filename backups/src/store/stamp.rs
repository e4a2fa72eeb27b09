//! What tells, without reading it, whether a stored file has changed.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use crate::key::Key;

#[derive(Clone, Copy)]
pub struct Stamp {
    pub len: u64,
    pub modified: SystemTime,
    /// It changes with the size, and with the time or the ETag.
    pub version: Key,
    /// Hard links to one local file have the same.
    pub inode: Option<u64>,
}

impl Stamp {
    pub(super) fn of_file(file: &Metadata) -> io::Result<Self> {
        if !file.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        let fields = [file.len() as i64, file.mtime(), file.mtime_nsec()].map(i64::to_le_bytes);
        let version = Key::of([fields.as_flattened()]);
        Ok(Self { len: file.len(), modified: file.modified()?, version, inode: Some(file.ino()) })
    }
}
