//! The system calls that the standard library lacks, and its locks as we use them.
#![allow(unsafe_code)]

pub(crate) mod shm;

use std::fs::{File, OpenOptions};
use std::io;
use std::marker::PhantomData;
#[cfg(target_os = "linux")]
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::stream::sys::{Need, advise, descriptor_limit};

/// A panic in one job surfaces when the jobs are joined, so poison tells nothing new.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Opens a regular file. Unlike a plain open, it does not wait for the writer of a named pipe.
pub(crate) fn open_regular(path: &Path, write: bool) -> io::Result<File> {
    let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
    let file = OpenOptions::new().read(true).write(write).custom_flags(flags).open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("not a regular file")) }
}

/// Drops the file's clean pages from the cache.
pub(crate) fn drop_cache(file: &File) {
    advise(file, 0, 0, Need::NoLonger);
}

pub(crate) fn effective_uid() -> u32 {
    // SAFETY: takes no argument and cannot fail.
    unsafe { libc::geteuid() }
}

/// Whether a process has this number, whoever owns it.
pub(crate) fn process_exists(pid: i32) -> bool {
    // SAFETY: takes no pointer. Signal 0 is never delivered.
    let exists = pid > 0 && unsafe { libc::kill(pid, 0) } == 0;
    exists || pid > 0 && io::Error::last_os_error().raw_os_error() == Some(libc::EPERM)
}

/// How many descriptors are left for jobs, after those of the caller and of a directory walk.
pub(crate) fn spare_descriptors() -> usize {
    const RESERVED: usize = 16;
    descriptor_limit().saturating_sub(RESERVED)
}

#[cfg(target_os = "linux")]
mod linux {
    use super::{AsRawFd, File, io};

    /// Starts to write a range out. Without a flag that waits, this leaves errors to `fsync`.
    pub(crate) fn start_writeback(file: &File, offset: u64, len: u64) {
        let flags = libc::SYNC_FILE_RANGE_WRITE;
        // SAFETY: takes no pointer, and the descriptor is open.
        unsafe { libc::sync_file_range(file.as_raw_fd(), offset as _, len as _, flags) };
    }

    pub(crate) fn sync_file_system(file: &File) -> io::Result<()> {
        // SAFETY: takes no pointer, and the descriptor is open.
        let result = unsafe { libc::syncfs(file.as_raw_fd()) };
        if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}
#[cfg(target_os = "linux")]
pub(crate) use linux::{start_writeback, sync_file_system};

#[cfg(not(target_os = "linux"))]
mod other {
    use super::{File, io};

    pub(crate) fn start_writeback(_: &File, _offset: u64, _len: u64) {}

    pub(crate) fn sync_file_system(_: &File) -> io::Result<()> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "this system has no syncfs"))
    }
}
#[cfg(not(target_os = "linux"))]
pub(crate) use other::{start_writeback, sync_file_system};

/// While this lives, a given user may send signals to [`Signalable::pid`]. No privilege is lost.
pub(crate) struct Signalable {
    previous: Option<u32>,
    /// On Linux it is the calling thread that changes.
    same_thread: PhantomData<*const ()>,
}

impl Signalable {
    pub(crate) fn by(user: u32) -> io::Result<Self> {
        let previous = if user == effective_uid() { None } else { Some(swap_spare_uid(user)?) };
        Ok(Self { previous, same_thread: PhantomData })
    }

    pub(crate) fn pid(&self) -> i64 {
        #[cfg(all(target_os = "linux", target_pointer_width = "64"))]
        if self.previous.is_some() {
            // SAFETY: takes no argument and cannot fail.
            return unsafe { libc::syscall(libc::SYS_gettid) };
        }
        std::process::id().into()
    }
}

impl Drop for Signalable {
    fn drop(&mut self) {
        if let Some(previous) = self.previous {
            let _ = swap_spare_uid(previous);
        }
    }
}

const UNCHANGED: libc::uid_t = libc::uid_t::MAX;

/// Sets the saved user ID, which `kill` honours and file access ignores. The raw call changes
/// this thread alone, so that several clusters of several owners can be locked at once.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
fn swap_spare_uid(user: u32) -> io::Result<u32> {
    let (mut real, mut effective, mut saved) = (0, 0, 0);
    let keep = libc::c_long::from(UNCHANGED);
    // SAFETY: the pointers are to live integers, and `setresuid` takes three numbers.
    let changed = unsafe {
        libc::getresuid(&mut real, &mut effective, &mut saved) == 0
            && libc::syscall(libc::SYS_setresuid, keep, keep, libc::c_long::from(user)) == 0
    };
    if changed { Ok(saved) } else { Err(io::Error::last_os_error()) }
}

/// Sets the real user ID, which `kill` honours and file access ignores.
#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
fn swap_spare_uid(user: u32) -> io::Result<u32> {
    // SAFETY: neither call takes a pointer.
    let (real, result) = unsafe { (libc::getuid(), libc::setreuid(user, UNCHANGED)) };
    if result == 0 { Ok(real) } else { Err(io::Error::last_os_error()) }
}
