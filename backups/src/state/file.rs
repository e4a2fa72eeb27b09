//! The state file, version 1.
//!
//! It consists of the line `pagesum state 1`, the sections, the header, the header's offset (8 bytes,
//! little-endian) and the header's checksum (16 bytes). A section is read only when it is needed.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::header::{Extent, Header};
use super::section::{self, Section};
use crate::key::Key;

const NAME: &[u8] = b"pagesum state ";
const MAGIC: &[u8] = b"pagesum state 1\n";
const TRAILER_BYTES: u64 = 24;

pub struct StateFile {
    path: PathBuf,
    file: Option<File>,
    _lock: File,
}

fn with_ending(path: &Path, ending: &str) -> PathBuf {
    let mut path = path.to_owned();
    path.as_mut_os_string().push(ending);
    path
}

fn corrupt() -> io::Error {
    io::Error::other("the state file is corrupt; remove it to begin a new round")
}

fn read_at(file: &File, offset: u64, len: u64) -> io::Result<Vec<u8>> {
    if offset.checked_add(len).is_none_or(|end| file.metadata().is_ok_and(|it| end > it.len())) {
        return Err(corrupt());
    }
    let mut bytes = vec![0; usize::try_from(len).map_err(|_| corrupt())?];
    file.read_exact_at(&mut bytes, offset)?;
    Ok(bytes)
}

fn read_checked(file: &File, extent: Extent) -> io::Result<Vec<u8>> {
    let bytes = read_at(file, extent.offset, extent.len)?;
    if Key::of([&bytes[..]]) == extent.checksum { Ok(bytes) } else { Err(corrupt()) }
}

fn read_header(file: &File) -> io::Result<Header> {
    let len = file.metadata()?.len();
    let start = read_at(file, 0, len.min(MAGIC.len() as u64))?;
    match &start[..] {
        [] => return Ok(Header::default()),
        MAGIC => {}
        _ if MAGIC.starts_with(&start) => return Err(corrupt()),
        _ if start.starts_with(NAME) => {
            return Err(io::Error::other(
                "the state file was written by a later release of pagesum",
            ));
        }
        _ => {
            return Err(io::Error::other(
                "it is not a state file of pagesum, and was left as it is",
            ));
        }
    }
    let end = len.checked_sub(TRAILER_BYTES).ok_or_else(corrupt)?;
    let (mut offset, mut checksum) = ([0; 8], Key::default());
    file.read_exact_at(&mut offset, end)?;
    file.read_exact_at(&mut checksum.0, end + 8)?;
    let offset = u64::from_le_bytes(offset);
    let len = end.checked_sub(offset).ok_or_else(corrupt)?;
    serde_json::from_slice(&read_checked(file, Extent { offset, len, checksum })?)
        .map_err(|_| corrupt())
}

impl StateFile {
    /// A file that is absent or empty is a new state.
    pub fn open(path: &Path) -> io::Result<(Self, Header)> {
        // The file is replaced when it is saved, which must not replace a link or a device.
        let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        if path.metadata().is_ok_and(|it| !it.is_file()) {
            return Err(io::Error::other("the state must be kept in a regular file"));
        }
        let lock = OpenOptions::new().append(true).create(true).open(with_ending(&path, ".lock"));
        let lock =
            lock.map_err(|it| io::Error::other(format!("cannot create its lock file: {it}")))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => {
                io::Error::other("another run of pagesum is using this state file")
            }
            TryLockError::Error(cause) => cause,
        })?;
        let file = match File::open(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
            file => Some(file?),
        };
        let header = file.as_ref().map(read_header).transpose()?.unwrap_or_default();
        Ok((Self { path, file, _lock: lock }, header))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The loss of a section only means that its files are read again.
    pub fn read_section(&self, extent: Extent) -> Option<Section> {
        section::decode(&read_checked(self.file.as_ref()?, extent).ok()?)
    }

    pub fn exists(&self) -> bool {
        self.file.is_some()
    }

    /// Shows that a new file can be written, without the work of copying the old one.
    pub fn probe(&self) -> io::Result<()> {
        let (temporary, mut file) = self.create_temporary()?;
        file.write_all(MAGIC).and(fs::remove_file(temporary))
    }

    fn create_temporary(&self) -> io::Result<(PathBuf, File)> {
        let temporary = with_ending(&self.path, ".tmp");
        let _ = fs::remove_file(&temporary);
        // It names tables and may hold their catalogs, so other users must not read it.
        let file = OpenOptions::new()
            .read(true)
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&temporary)?;
        Ok((temporary, file))
    }

    /// Replaces the file atomically. The sections that have not changed are copied from the old one.
    pub fn save(
        &mut self,
        header: &mut Header,
        changed: &HashMap<&str, &Section>,
    ) -> io::Result<()> {
        let (temporary, file) = self.create_temporary()?;
        let old = std::mem::take(&mut header.sections);
        let written = self
            .write(&file, header, &old, changed)
            .and_then(|()| fs::rename(&temporary, &self.path));
        if written.is_err() {
            header.sections = old;
            let _ = fs::remove_file(&temporary);
            return written;
        }
        self.file = Some(file);
        let directory = self.path.parent().filter(|it| !it.as_os_str().is_empty());
        File::open(directory.unwrap_or(".".as_ref()))?.sync_all()
    }

    fn write(
        &self,
        file: &File,
        header: &mut Header,
        old: &BTreeMap<String, Extent>,
        changed: &HashMap<&str, &Section>,
    ) -> io::Result<()> {
        let (mut writer, mut offset) = (BufWriter::new(file), MAGIC.len() as u64);
        writer.write_all(MAGIC)?;
        // A section keeps its checksum, which is tested when the section is needed.
        for (scope, extent) in old.iter().filter(|(scope, _)| !changed.contains_key(&scope[..])) {
            let Some(mut old_file) = self.file.as_ref() else { break };
            old_file.seek(SeekFrom::Start(extent.offset))?;
            let len = io::copy(&mut old_file.take(extent.len), &mut writer)?;
            header.sections.insert(scope.clone(), Extent { offset, len, ..*extent });
            offset += len;
        }
        for (&scope, section) in changed {
            let bytes = section::encode(section);
            let (len, checksum) = (bytes.len() as u64, Key::of([&bytes[..]]));
            writer.write_all(&bytes)?;
            header.sections.insert(scope.into(), Extent { offset, len, checksum });
            offset += len;
        }
        let json = serde_json::to_vec(header)?;
        for part in [&json[..], &offset.to_le_bytes(), &Key::of([&json[..]]).0] {
            writer.write_all(part)?;
        }
        writer.flush()?;
        file.sync_all()
    }
}
