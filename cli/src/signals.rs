//! Ctrl-C, `kill` and a hang-up stop the work in order. A second Ctrl-C or `kill` ends it at once.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::{flag, low_level};

/// How long a wait for input goes without looking for a signal that another thread took.
const POLL_MILLISECONDS: i32 = 100;

static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// Where this fails the signal kills, which is safe too.
pub fn catch() {
    let note = |signal: i32| flag::register_usize(signal, Arc::clone(&RECEIVED), signal as usize);
    let seen = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        let _ = flag::register_conditional_default(signal, Arc::clone(&seen))
            .and_then(|_| flag::register(signal, Arc::clone(&seen)))
            .and_then(|_| note(signal));
    }
    // One hang-up comes twice, from the terminal and from the shell. `nohup` must keep working.
    if !is_ignored(SIGHUP) {
        let _ = note(SIGHUP);
    }
    // The write that passed the limit then fails as any other.
    let _ = flag::register(SIGXFSZ, Arc::default());
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros are a valid `sigaction`. The call only writes to it, and changes nothing.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

pub fn is_interrupted() -> bool {
    RECEIVED.load(Ordering::Relaxed) != 0
}

/// Dies of the signal that was caught, so that a calling script stops as well.
pub fn die_if_interrupted() {
    if is_interrupted() {
        let _ = low_level::emulate_default_handler(RECEIVED.load(Ordering::Relaxed) as i32);
    }
}

/// Standard input, whose reads come back with `Interrupted` while nothing arrives.
pub struct Stdin(File);

impl Stdin {
    pub fn new() -> io::Result<Self> {
        io::stdin().as_fd().try_clone_to_owned().map(|descriptor| Self(descriptor.into()))
    }
}

impl Read for Stdin {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut wanted = libc::pollfd { fd: self.0.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: the pointer is to one live `pollfd`.
        match unsafe { libc::poll(&mut wanted, 1, POLL_MILLISECONDS) } {
            0 => Err(io::ErrorKind::Interrupted.into()),
            ..0 => Err(io::Error::last_os_error()),
            _ => self.0.read(buffer),
        }
    }
}
