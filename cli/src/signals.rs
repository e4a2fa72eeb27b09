//! Ctrl-C and `kill`: the first signal stops the work in order, the second at once.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// Where this fails the signal kills, which is safe too.
pub fn catch() {
    let seen = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        let _ = flag::register_conditional_default(signal, Arc::clone(&seen))
            .and_then(|_| flag::register(signal, Arc::clone(&seen)))
            .and_then(|_| flag::register_usize(signal, Arc::clone(&RECEIVED), signal as usize));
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
