//! The system calls that the standard library lacks.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

fn set_control(file: &File, command: libc::c_int, value: libc::c_int) -> io::Result<()> {
    // SAFETY: an open descriptor, and the callers' commands take an integer.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, value) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Clears `O_NONBLOCK`, under which io_uring would not wait for the device.
pub(super) fn make_blocking(file: &File) -> io::Result<()> {
    set_control(file, libc::F_SETFL, 0)
}

/// Makes reads blocking and direct. Returns the alignment that they then need.
#[cfg(target_os = "linux")]
pub(super) fn make_direct(file: &File) -> io::Result<Option<usize>> {
    set_control(file, libc::F_SETFL, libc::O_DIRECT)?;

    // `struct statx` by its offsets, as only some C libraries declare it.
    const DIOALIGN: u32 = 0x2000;
    const MASK: usize = 0;
    const MEMORY_ALIGNMENT: usize = 0x98 / 4;
    const OFFSET_ALIGNMENT: usize = 0x9C / 4;
    #[repr(C, align(8))]
    struct Statx([u32; 64]);
    let mut status = Statx([0; 64]);
    let (descriptor, flags) = (file.as_raw_fd(), libc::AT_EMPTY_PATH);
    // SAFETY: the path is a C string, and the kernel writes 256 bytes, which `status` has.
    let result = unsafe {
        libc::syscall(libc::SYS_statx, descriptor, c"".as_ptr(), flags, DIOALIGN, &raw mut status)
    };
    if result != 0 || status.0[MASK] & DIOALIGN == 0 {
        return Ok(None);
    }
    match status.0[OFFSET_ALIGNMENT] {
        // Emulators leave the field 0 too. Where O_DIRECT is in force, an odd read fails.
        0 => match std::os::unix::fs::FileExt::read_at(file, &mut [0], 1) {
            Ok(1..) => Err(io::Error::other("the file system accepts O_DIRECT but ignores it")),
            _ => Ok(None),
        },
        offset => Ok(Some(offset.max(status.0[MEMORY_ALIGNMENT]) as usize)),
    }
}

#[cfg(target_vendor = "apple")]
pub(super) fn make_direct(file: &File) -> io::Result<Option<usize>> {
    make_blocking(file)?;
    set_control(file, libc::F_NOCACHE, 1).map(|()| Some(1))
}

/// FreeBSD reads through its cache what is not aligned.
#[cfg(target_os = "freebsd")]
pub(super) fn make_direct(file: &File) -> io::Result<Option<usize>> {
    set_control(file, libc::F_SETFL, libc::O_DIRECT).map(|()| Some(1))
}

#[cfg(not(any(target_os = "linux", target_os = "freebsd", target_vendor = "apple")))]
pub(super) fn make_direct(_: &File) -> io::Result<Option<usize>> {
    Err(io::ErrorKind::Unsupported.into())
}

/// What we tell the kernel about a range of a file.
#[derive(Clone, Copy)]
pub(crate) enum Need {
    /// Start to read it.
    Soon,
    /// Drop its clean pages from the cache.
    #[cfg(feature = "cluster")]
    NoLonger,
}

/// Only advice, so a failure means nothing. A length of 0 means up to the end.
#[cfg(any(target_os = "linux", target_os = "freebsd"))]
pub(crate) fn advise(file: &File, offset: u64, bytes: u64, need: Need) {
    // Where glibc's offsets have 32 bits, the plain call does not reach past 2 GiB.
    #[cfg(not(target_env = "gnu"))]
    use libc::posix_fadvise;
    #[cfg(target_env = "gnu")]
    use libc::posix_fadvise64 as posix_fadvise;

    let advice = match need {
        Need::Soon => libc::POSIX_FADV_WILLNEED,
        #[cfg(feature = "cluster")]
        Need::NoLonger => libc::POSIX_FADV_DONTNEED,
    };
    // SAFETY: the call takes only integers.
    unsafe { posix_fadvise(file.as_raw_fd(), offset as _, bytes as _, advice) };
}

#[cfg(not(any(target_os = "linux", target_os = "freebsd")))]
pub(crate) fn advise(_: &File, _offset: u64, _bytes: u64, _: Need) {}

/// Whether this thread has slept since it last asked. That tells a read that waited for the device
/// from one that was slow because the thread lost its core. True where the system cannot say.
pub(super) fn slept_since_last_asked() -> bool {
    #[cfg(target_os = "linux")]
    {
        thread_local!(static SLEEPS: std::cell::Cell<libc::c_long> = const { std::cell::Cell::new(0) });
        // SAFETY: `rusage` is only integers, so zeros are a value, and the call fills it.
        let (result, usage) = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            (libc::getrusage(libc::RUSAGE_THREAD, &raw mut usage), usage)
        };
        result != 0 || SLEEPS.replace(usage.ru_nvcsw) != usage.ru_nvcsw
    }
    #[cfg(not(target_os = "linux"))]
    true
}
