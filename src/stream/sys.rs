//! The system calls that the standard library lacks.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, IoSliceMut};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::time::Duration;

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

    let mut status = Statx([0; 64]);
    let (descriptor, flags) = (file.as_raw_fd(), libc::AT_EMPTY_PATH);
    let mask = Statx::DIOALIGN | Statx::DIO_READ_ALIGN;
    // SAFETY: the path is a C string, and the kernel writes 256 bytes, which `status` has.
    let result = unsafe {
        libc::syscall(libc::SYS_statx, descriptor, c"".as_ptr(), flags, mask, &raw mut status)
    };
    match status.read_alignment().filter(|_| result == 0) {
        // Emulators leave the field 0 too. Where O_DIRECT is in force, an odd read fails.
        Some(0) => match std::os::unix::fs::FileExt::read_at(file, &mut [0], 1) {
            Ok(1..) => Err(io::Error::other("the file system accepts O_DIRECT but ignores it")),
            _ => Ok(None),
        },
        alignment => Ok(alignment),
    }
}

/// `struct statx` by its offsets, as only some C libraries declare it.
#[cfg(target_os = "linux")]
#[repr(C, align(8))]
struct Statx([u32; 64]);

#[cfg(target_os = "linux")]
impl Statx {
    const DIOALIGN: u32 = 0x2000;
    const DIO_READ_ALIGN: u32 = 0x2_0000;

    /// What direct reads need, if the kernel says. 0 if there are none.
    fn read_alignment(&self) -> Option<usize> {
        let [mask, memory, offset, read_offset] = [0, 0x98, 0x9C, 0xB4].map(|at| self.0[at / 4]);
        // Writes to a reflinked file need whole blocks, and reads do not.
        let for_reads = mask & Self::DIO_READ_ALIGN != 0 && read_offset != 0;
        let offset = if for_reads { read_offset } else { offset };
        let alignment = if offset == 0 { 0 } else { offset.max(memory) };
        (mask & Self::DIOALIGN != 0).then_some(alignment as usize)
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
    NoLonger,
    /// Read only what is asked for. This holds for the whole file.
    NoReadAhead,
}

/// Returns whether it was accepted. A length of 0 means up to the end.
#[cfg(any(target_os = "linux", target_os = "freebsd"))]
pub(crate) fn advise(file: &File, offset: u64, bytes: u64, need: Need) -> bool {
    // Where glibc's offsets have 32 bits, the plain call does not reach past 2 GiB.
    #[cfg(not(target_env = "gnu"))]
    use libc::posix_fadvise;
    #[cfg(target_env = "gnu")]
    use libc::posix_fadvise64 as posix_fadvise;

    let advice = match need {
        Need::Soon => libc::POSIX_FADV_WILLNEED,
        Need::NoLonger => libc::POSIX_FADV_DONTNEED,
        Need::NoReadAhead => libc::POSIX_FADV_RANDOM,
    };
    // SAFETY: the call takes only integers.
    unsafe { posix_fadvise(file.as_raw_fd(), offset as _, bytes as _, advice) == 0 }
}

#[cfg(not(any(target_os = "linux", target_os = "freebsd")))]
pub(crate) fn advise(_: &File, _offset: u64, _bytes: u64, _: Need) -> bool {
    false
}

/// Waits for a write that is half done, where the file system lets us: on ext4, btrfs and tmpfs
/// `SEEK_DATA` needs the lock that a buffered write holds, while a read does not.
#[cfg(target_os = "linux")]
pub(crate) fn wait_for_writers(file: &File, offset: u64) {
    #[cfg(not(target_env = "gnu"))]
    use libc::lseek;
    #[cfg(target_env = "gnu")]
    use libc::lseek64 as lseek;

    // SAFETY: the call takes only integers.
    unsafe { lseek(file.as_raw_fd(), offset as _, libc::SEEK_DATA) };
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn wait_for_writers(_: &File, _offset: u64) {}

/// The monotonic clock as of the last timer tick, which is much cheaper to read than `Instant`.
#[inline]
pub(super) fn coarse_milliseconds() -> u64 {
    #[cfg(not(any(target_os = "linux", target_os = "freebsd")))]
    use libc::CLOCK_MONOTONIC as CLOCK;
    #[cfg(target_os = "linux")]
    use libc::CLOCK_MONOTONIC_COARSE as CLOCK;
    #[cfg(target_os = "freebsd")]
    use libc::CLOCK_MONOTONIC_FAST as CLOCK;

    let time = read_clock(CLOCK);
    time.tv_sec as u64 * 1000 + time.tv_nsec as u64 / 1_000_000
}

#[inline]
fn read_clock(clock: libc::clockid_t) -> libc::timespec {
    // SAFETY: `timespec` is only integers, so zeros are a value, and the call fills it.
    unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(clock, &raw mut time);
        time
    }
}

fn count_or_error(result: isize) -> io::Result<usize> {
    usize::try_from(result).map_err(|_| io::Error::last_os_error())
}

pub(super) fn read_vectored(
    file: &File,
    into: &mut [IoSliceMut<'_>],
    offset: u64,
) -> io::Result<usize> {
    #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
    use libc::preadv;
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    use libc::preadv64 as preadv;

    let (vectors, count) = (into.as_mut_ptr().cast(), into.len() as libc::c_int);
    // SAFETY: an `IoSliceMut` is an `iovec` of memory that may be written.
    count_or_error(unsafe { preadv(file.as_raw_fd(), vectors, count, offset as _) })
}

/// Reads what is in the cache, and fails with EAGAIN if that is nothing.
pub(super) const RWF_NOWAIT: i32 = 8;

/// `preadv2`.
#[cfg(target_os = "linux")]
pub(super) fn read_with_flags(
    file: &File,
    into: &mut [IoSliceMut<'_>],
    offset: u64,
    flags: i32,
) -> io::Result<usize> {
    // By its number, as older C libraries lack it. A 64-bit kernel ignores the high half.
    let (low, high) = (offset as libc::c_ulong, (offset >> 32) as libc::c_ulong);
    let (descriptor, vectors, count) = (file.as_raw_fd(), into.as_mut_ptr(), into.len());
    // SAFETY: an `IoSliceMut` is an `iovec` of memory that may be written.
    let result = unsafe {
        libc::syscall(
            libc::SYS_preadv2,
            descriptor as libc::c_long,
            vectors,
            count,
            low,
            high,
            libc::c_long::from(flags),
        )
    };
    count_or_error(result as isize)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn read_with_flags(
    _: &File,
    _: &mut [IoSliceMut<'_>],
    _: u64,
    _: i32,
) -> io::Result<usize> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Tells whether this thread sleeps from now on, as it does when a read waits for the device.
#[cfg(any(target_os = "linux", target_os = "freebsd"))]
pub(super) struct Sleeps(libc::c_long);

#[cfg(any(target_os = "linux", target_os = "freebsd"))]
impl Sleeps {
    pub fn watch() -> Self {
        // SAFETY: `rusage` is only integers, so zeros are a value, and the call fills it.
        unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_THREAD, &raw mut usage);
            Self(usage.ru_nvcsw)
        }
    }

    pub fn any(self) -> bool {
        Self::watch().0 != self.0
    }
}

/// Where sleeps are not counted: whether the thread is off its core for most of the time.
#[cfg(not(any(target_os = "linux", target_os = "freebsd")))]
pub(super) struct Sleeps(Duration, std::time::Instant);

#[cfg(not(any(target_os = "linux", target_os = "freebsd")))]
impl Sleeps {
    pub fn watch() -> Self {
        let time = read_clock(libc::CLOCK_THREAD_CPUTIME_ID);
        Self(Duration::new(time.tv_sec as u64, time.tv_nsec as u32), std::time::Instant::now())
    }

    pub fn any(self) -> bool {
        let passed = self.1.elapsed();
        // The thread's clock may count whole microseconds.
        passed > 2 * (Self::watch().0.saturating_sub(self.0) + Duration::from_micros(1))
    }
}

/// The cores that this thread may run on, and the threads of the whole system that want one now.
#[cfg(target_os = "linux")]
pub(super) fn cores_and_runnable_threads() -> Option<(usize, usize)> {
    // SAFETY: a set is only integers, so zeros are a value, and the call is told its size.
    let cores = unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        let result = libc::sched_getaffinity(0, size_of_val(&set), &raw mut set);
        (result == 0).then(|| libc::CPU_COUNT(&set) as usize)?
    };
    let mut text = [0; 128];
    let len = io::Read::read(&mut File::open("/proc/loadavg").ok()?, &mut text).ok()?;
    // As in "0.10 0.20 0.30 2/345 6789".
    let runnable = str::from_utf8(&text[..len]).ok()?.split([' ', '/']).nth(3)?;
    Some((cores, runnable.parse().ok()?))
}

#[cfg(not(target_os = "linux"))]
pub(super) fn cores_and_runnable_threads() -> Option<(usize, usize)> {
    None
}

pub(crate) fn descriptor_limit() -> usize {
    let mut limit = libc::rlimit { rlim_cur: 1024, rlim_max: 1024 };
    // SAFETY: the call fills the struct, or leaves it.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit) };
    usize::try_from(limit.rlim_cur).unwrap_or(usize::MAX)
}

pub(super) const DOORBELL_DESCRIPTORS: usize = if cfg!(target_os = "linux") { 1 } else { 2 };

/// An end to read and, unless that is the same, one to write. Neither blocks.
#[cfg(target_os = "linux")]
pub(super) fn doorbell() -> io::Result<(File, Option<File>)> {
    // SAFETY: the call takes only integers.
    let descriptor = unsafe { libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK) };
    count_or_error(descriptor as isize)?;
    // SAFETY: it is open, and nothing else has it.
    Ok((unsafe { <OwnedFd as std::os::fd::FromRawFd>::from_raw_fd(descriptor) }.into(), None))
}

#[cfg(not(target_os = "linux"))]
pub(super) fn doorbell() -> io::Result<(File, Option<File>)> {
    let (reader, writer) = std::os::unix::net::UnixStream::pair()?;
    reader.set_nonblocking(true).and(writer.set_nonblocking(true))?;
    Ok((OwnedFd::from(reader).into(), Some(OwnedFd::from(writer).into())))
}

/// Which descriptors are readable, once one is, the time is up or a signal comes.
#[cfg_attr(not(has_io_uring), allow(dead_code))]
pub(super) fn wait_readable<const N: usize>(
    descriptors: [Option<BorrowedFd<'_>>; N],
    timeout: Option<Duration>,
) -> io::Result<[bool; N]> {
    let mut watched = descriptors.map(|descriptor| libc::pollfd {
        fd: descriptor.map_or(-1, |descriptor| descriptor.as_raw_fd()),
        events: libc::POLLIN,
        revents: 0,
    });
    let timeout = timeout.map(|timeout| timeout.min(Duration::from_secs(3600)));
    #[cfg(target_os = "linux")]
    // SAFETY: `timespec` is only integers, and the array has `N` entries.
    let result = unsafe {
        let time = timeout.map(|timeout| {
            let mut time: libc::timespec = std::mem::zeroed();
            (time.tv_sec, time.tv_nsec) = (timeout.as_secs() as _, timeout.subsec_nanos() as _);
            time
        });
        let time = time.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
        libc::ppoll(watched.as_mut_ptr(), N as _, time, std::ptr::null())
    };
    #[cfg(not(target_os = "linux"))]
    // SAFETY: the array has `N` entries.
    let result = unsafe {
        let millis = timeout.map_or(-1, |timeout| timeout.as_micros().div_ceil(1000) as _);
        libc::poll(watched.as_mut_ptr(), N as _, millis)
    };
    match count_or_error(result as isize) {
        Err(error) if error.kind() != io::ErrorKind::Interrupted => Err(error),
        _ => Ok(watched.map(|watched| watched.revents != 0)),
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn direct_reads_are_judged_by_the_alignment_for_reads() {
        let both = Statx::DIOALIGN | Statx::DIO_READ_ALIGN;
        for (mask, memory, offset, read_offset, expected) in [
            (both, 4, 65536, 512, Some(512)),
            (both, 4, 4096, 0, Some(4096)),
            (Statx::DIOALIGN, 4, 4096, 512, Some(4096)),
            (Statx::DIOALIGN, 1024, 512, 0, Some(1024)),
            (Statx::DIOALIGN, 4, 0, 0, Some(0)),
            (0, 4, 512, 512, None),
        ] {
            let mut status = Statx([0; 64]);
            (status.0[0], status.0[38], status.0[39], status.0[45]) =
                (mask, memory, offset, read_offset);
            assert_eq!(status.read_alignment(), expected);
        }
    }
}
