//! System V shared memory.

use std::{io, ptr};

pub(crate) type Key = libc::key_t;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Segment(libc::c_int);

pub(crate) struct Status {
    pub bytes: usize,
    /// How many processes are attached to it.
    pub attached: u64,
    pub creator: i32,
}

/// A segment that we have created and are attached to. Dropping this removes it.
pub(crate) struct Attached {
    mapping: Mapping,
}

struct Mapping {
    segment: Segment,
    start: *mut libc::c_void,
}

// SAFETY: a mapping belongs to the process, not to a thread.
unsafe impl Send for Mapping {}

fn checked(result: libc::c_int) -> io::Result<libc::c_int> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

pub(crate) fn find(key: Key) -> io::Result<Segment> {
    // This key would ask for a new segment.
    if key == libc::IPC_PRIVATE {
        return Err(io::Error::from_raw_os_error(libc::ENOENT));
    }
    // SAFETY: the call takes only integers.
    checked(unsafe { libc::shmget(key, 0, 0) }).map(Segment)
}

/// Creates a segment for a user and a group, and writes `start` to it. Fails if the key is taken.
pub(crate) fn create(
    key: Key,
    bytes: usize,
    owner: (u32, u32),
    start: &[u8],
) -> io::Result<Attached> {
    assert!(start.len() <= bytes);
    let flags = libc::IPC_CREAT | libc::IPC_EXCL | 0o600;
    // SAFETY: the call takes only integers.
    let segment = Segment(checked(unsafe { libc::shmget(key, bytes, flags) })?);
    let mapping = segment.give_to(owner).and_then(|()| segment.attach(0));
    let mapping = mapping.inspect_err(|_| drop(segment.remove()))?;
    // SAFETY: the mapping is writable and has at least `bytes` bytes.
    unsafe { ptr::copy_nonoverlapping(start.as_ptr(), mapping.start.cast(), start.len()) };
    Ok(Attached { mapping })
}

impl Segment {
    fn control(self, command: libc::c_int, data: &mut libc::shmid_ds) -> io::Result<()> {
        // SAFETY: the callers' commands read or fill one `shmid_ds`.
        checked(unsafe { libc::shmctl(self.0, command, data) }).map(drop)
    }

    fn stat(self) -> io::Result<libc::shmid_ds> {
        // SAFETY: the struct has only integers and raw pointers, so zeros are a value.
        let mut data = unsafe { std::mem::zeroed() };
        self.control(libc::IPC_STAT, &mut data).map(|()| data)
    }

    pub(crate) fn status(self) -> io::Result<Status> {
        let data = self.stat()?;
        let attached = data.shm_nattch as _;
        Ok(Status { bytes: data.shm_segsz, attached, creator: data.shm_cpid })
    }

    fn give_to(self, (user, group): (u32, u32)) -> io::Result<()> {
        if user == super::effective_uid() {
            return Ok(());
        }
        let mut data = self.stat()?;
        (data.shm_perm.uid, data.shm_perm.gid) = (user, group);
        self.control(libc::IPC_SET, &mut data)
    }

    fn attach(self, flags: libc::c_int) -> io::Result<Mapping> {
        // SAFETY: a new mapping, where the kernel likes.
        match unsafe { libc::shmat(self.0, ptr::null(), flags) } {
            start if start.addr() == usize::MAX => Err(io::Error::last_os_error()),
            start => Ok(Mapping { segment: self, start }),
        }
    }

    /// Its first bytes, or all of them if it is shorter.
    pub(crate) fn read(self, bytes: usize) -> io::Result<Vec<u8>> {
        let mapping = self.attach(libc::SHM_RDONLY)?;
        let offsets = 0..bytes.min(self.status()?.bytes);
        // SAFETY: each byte lies in the mapping. The read is volatile, as others may be writing.
        Ok(offsets
            .map(|at| unsafe { mapping.start.cast::<u8>().add(at).read_volatile() })
            .collect())
    }

    /// Frees its key now, and its memory when the last process has detached.
    pub(crate) fn remove(self) -> io::Result<()> {
        // SAFETY: this command takes no struct.
        checked(unsafe { libc::shmctl(self.0, libc::IPC_RMID, ptr::null_mut()) }).map(drop)
    }
}

impl Attached {
    pub(crate) fn segment(&self) -> Segment {
        self.mapping.segment
    }
}

impl Drop for Attached {
    /// It is still attached here, so its ID cannot have passed to another segment.
    fn drop(&mut self) {
        let _ = self.segment().remove();
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: our own mapping, to which no reference exists.
        unsafe { libc::shmdt(self.start) };
    }
}
