//! Keeps a server out with a System V shared memory segment, which works without `postmaster.pid`.
//!
//! A starting server looks for the segment of an earlier server on the same data directory. It
//! tries consecutive keys, and passes over each segment that it may not open or whose header does
//! not name the directory's device and inode. If the segment is for this directory, the server
//! refuses to start while any process is attached to it, and otherwise removes it.
//!
//! We follow the same rules. That finds a server which is running without `postmaster.pid`, and
//! ends with a segment of our own where the next server will look. When our process dies, nothing
//! is attached any more, and the next server or the next run removes the segment.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::ports;
use crate::cluster::error::{Context, Error, ErrorKind};
use crate::cluster::sys::shm::{self, Attached, Key, Segment};
use crate::cluster::sys::{self, lock};

/// `PGShmemMagic`.
const MAGIC: i32 = 679_834_894;
/// The size of our segments. It marks one as ours even if we were killed before writing the header.
const OUR_BYTES: usize = 1987;
/// How many keys are searched for a running server. It may have passed over some that are free now.
const SEARCHED_KEYS: Key = 16;
/// Only bounds the loop; no system has this many segments with consecutive keys.
const MAX_ATTEMPTS: usize = 4096;

#[cfg(any(target_vendor = "apple", target_os = "openbsd"))]
type DeviceNumber = u32;
#[cfg(not(any(target_vendor = "apple", target_os = "openbsd")))]
type DeviceNumber = u64;

/// The layout of `PGShmemHeader` in PostgreSQL 12 to 18. The server is built with large file
/// support, so an inode number has 64 bits everywhere.
#[repr(C)]
struct Header {
    magic: i32,
    creator_pid: i32,
    total_size: usize,
    free_offset: usize,
    dsm_control: u32,
    index: usize,
    device: DeviceNumber,
    inode: u64,
}

/// What a starting server would make of the segment at a key.
enum Occupant {
    None,
    /// It belongs to another directory or another program.
    Foreign,
    /// We may not look at it.
    Hidden,
    /// It is left over, and nothing is attached to it.
    Abandoned(Segment),
    Server,
}

/// A data directory, as the server's search sees it.
pub(super) struct Search {
    data_dir: PathBuf,
    owner: (u32, u32),
    /// The parts of the header that the server compares, each with its offset.
    identity: [(usize, Vec<u8>); 3],
    /// Where a server's search may begin.
    first_keys: Vec<Key>,
}

impl Search {
    pub(super) fn new(data_dir: &Path, directory: &Metadata, major_version: u32) -> Self {
        use std::mem::offset_of;
        let first_keys = match major_version {
            ..=12 => ports::candidates(data_dir).map(|port| Key::from(port) * 1000 + 1).collect(),
            // The server drops the upper bits too.
            _ => vec![directory.ino() as Key],
        };
        let identity = [
            (offset_of!(Header, magic), MAGIC.to_ne_bytes().into()),
            (offset_of!(Header, device), (directory.dev() as DeviceNumber).to_ne_bytes().into()),
            (offset_of!(Header, inode), directory.ino().to_ne_bytes().into()),
        ];
        let owner = (directory.uid(), directory.gid());
        Self { data_dir: data_dir.to_owned(), owner, identity, first_keys }
    }

    /// Fails if any process of a server is attached to the directory's segment. It changes nothing.
    pub(super) fn ensure_no_server(&self) -> Result<(), Error> {
        self.ensure_none_but(&[])
    }

    fn ensure_none_but(&self, ours: &[Attached]) -> Result<(), Error> {
        for key in self.searched_keys() {
            if !is_among(key, ours) && matches!(self.occupant(key), Occupant::Server) {
                return Err(self.in_use(key));
            }
        }
        Ok(())
    }

    /// Removes what killed runs have left at later keys. Such a run found the first key taken, so a
    /// search that finds it free would never come to its segment.
    fn remove_abandoned(&self) {
        for key in self.searched_keys() {
            if let Occupant::Abandoned(segment) = self.occupant(key)
                && segment.status().is_ok_and(|status| status.bytes == OUR_BYTES)
                && self.is_for_directory(segment).unwrap_or(false)
            {
                let _ = segment.remove();
            }
        }
    }

    fn searched_keys(&self) -> impl Iterator<Item = Key> {
        let keys = self.first_keys.iter();
        keys.flat_map(|first| (0..SEARCHED_KEYS).map(|step| first.wrapping_add(step)))
    }

    fn is_for_directory(&self, segment: Segment) -> io::Result<bool> {
        let header = segment.read(size_of::<Header>())?;
        let matches = |(at, bytes): &(usize, Vec<u8>)| {
            header.get(*at..).is_some_and(|field| field.starts_with(bytes))
        };
        Ok(self.identity.iter().all(matches))
    }

    fn in_use(&self, key: Key) -> Error {
        let message = format!(
            "a server is running, or some of its processes are still alive (they use the shared \
             memory segment with key {key:#010x}); shut it down first"
        );
        Error::at(ErrorKind::InUse, &self.data_dir, message)
    }

    fn occupant(&self, key: Key) -> Occupant {
        let examine = |segment: Segment| {
            let status = segment.status()?;
            let is_unused = status.attached == 0;
            if status.bytes == OUR_BYTES && is_unused && !sys::process_exists(status.creator) {
                return Ok(Occupant::Abandoned(segment));
            }
            Ok(match self.is_for_directory(segment)? {
                false => Occupant::Foreign,
                true if is_unused => Occupant::Abandoned(segment),
                true => Occupant::Server,
            })
        };
        shm::find(key).and_then(examine).unwrap_or_else(|error| match error.raw_os_error() {
            Some(libc::EACCES) => Occupant::Hidden,
            // It was never there, or has just been removed.
            Some(libc::ENOENT | libc::EINVAL | libc::EIDRM | libc::ENOSYS) => Occupant::None,
            _ => Occupant::Foreign,
        })
    }

    /// Makes sure that a search which begins at `key` ends at one of `ours`.
    fn claim(&self, mut key: Key, ours: &mut Vec<Attached>) -> Result<(), Error> {
        let fail = |cause| {
            Err(cause).cannot("create the shared memory that keeps a server out", &self.data_dir)
        };
        for _ in 0..MAX_ATTEMPTS {
            // At `IPC_PRIVATE` the server's search ends with a segment that has no key.
            if key == libc::IPC_PRIVATE || is_among(key, ours) {
                return Ok(());
            }
            match shm::create(key, OUR_BYTES, self.owner, &self.header()) {
                Ok(segment) => {
                    ours.push(segment);
                    return Ok(());
                }
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                // No server can start on a system without such memory.
                Err(error) if error.raw_os_error() == Some(libc::ENOSYS) => return Ok(()),
                Err(error) => return fail(error),
            }
            match self.occupant(key) {
                Occupant::Server => return Err(self.in_use(key)),
                // Root lacks this permission in a container, where the owner may have it.
                Occupant::Hidden if self.owner.0 != sys::effective_uid() => {
                    let message = format!(
                        "the shared memory segment with key {key:#010x} may be a server's, and \
                         cannot be examined; run this as the cluster's owner (user {})",
                        self.owner.0
                    );
                    return Err(Error::at(ErrorKind::InUse, &self.data_dir, message));
                }
                Occupant::None => {}
                Occupant::Abandoned(segment) if segment.remove().is_ok() => {}
                _ => key = key.wrapping_add(1),
            }
        }
        fail(io::Error::other("every key is taken"))
    }

    fn header(&self) -> Vec<u8> {
        let mut header = vec![0; size_of::<Header>()];
        for (at, bytes) in &self.identity {
            header[*at..][..bytes.len()].copy_from_slice(bytes);
        }
        header
    }
}

fn is_among(key: Key, ours: &[Attached]) -> bool {
    shm::find(key).is_ok_and(|segment| ours.iter().any(|our| our.segment() == segment))
}

/// Our segments. They are removed when this is dropped.
pub(super) struct Interlock {
    search: Search,
    segments: Mutex<Vec<Attached>>,
}

impl Interlock {
    pub(super) fn take(search: Search) -> Result<Self, Error> {
        search.remove_abandoned();
        let interlock = Self { search, segments: Mutex::default() };
        interlock.ensure_held().map(|()| interlock)
    }

    /// Claims a key again if our segment was removed, or a foreign one before it has gone. It costs
    /// one system call for each first key otherwise.
    pub(super) fn ensure_held(&self) -> Result<(), Error> {
        let segments = &mut *lock(&self.segments);
        let before = segments.len();
        self.search.first_keys.iter().try_for_each(|&key| self.search.claim(key, segments))?;
        if segments.len() > before { self.search.ensure_none_but(segments) } else { Ok(()) }
    }
}
