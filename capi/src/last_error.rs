//! The message of the last call that failed on this thread.
//!
//! The message is kept in a buffer of fixed size, so that the checksum functions can report a
//! failure without allocating. The static library has two members (see `capi/build`), which must
//! share one buffer. The small member defines it, and the large one, which is compiled with
//! `cfg(large_member)`, finds it by calling `pagesum_last_error`.

use std::ffi::c_char;

/// The size of the buffer, including the terminating NUL.
const CAPACITY: usize = 1024;
const ELLIPSIS: &[u8] = b"...";

#[cfg(not(large_member))]
#[unsafe(no_mangle)]
extern "C" fn pagesum_last_error() -> *const c_char {
    use std::cell::UnsafeCell;
    // It has no destructor, so it can also be used while the thread exits.
    thread_local!(static MESSAGE: UnsafeCell<[u8; CAPACITY]> = const { UnsafeCell::new([0; CAPACITY]) });
    MESSAGE.with(|message| message.get().cast_const().cast())
}

#[cfg(large_member)]
unsafe extern "C" {
    safe fn pagesum_last_error() -> *const c_char;
}

/// Replaces this thread's message, which is UTF-8.
#[cold]
pub fn record(message: &[u8]) {
    // SAFETY: the pointer is to this thread's own writable buffer of `CAPACITY` bytes, and no other
    // reference to that buffer exists.
    let buffer = unsafe { &mut *pagesum_last_error().cast_mut().cast::<[u8; CAPACITY]>() };
    let mut places = buffer.iter_mut();
    for part in shortened(message) {
        part.iter().zip(&mut places).for_each(|(byte, place)| *place = *byte);
    }
    places.take(1).for_each(|place| *place = 0);
}

/// Omits the middle of a message that does not fit. Such a message holds a long path, and the cause
/// of the failure comes after that.
fn shortened(message: &[u8]) -> [&[u8]; 3] {
    const KEPT: usize = (CAPACITY - 1 - ELLIPSIS.len()) / 2;
    if message.len() < CAPACITY {
        return [message, b"", b""];
    }
    let starts_character = |index: &usize| message[*index] & 0xC0 != 0x80;
    let head = (0..=KEPT).rev().find(starts_character).unwrap_or(0);
    let tail = (message.len() - KEPT..message.len()).find(starts_character);
    [&message[..head], ELLIPSIS, tail.map_or(b"", |tail| &message[tail..])]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_message_keeps_both_ends_and_whole_characters() {
        for length in (0..8).chain(330..350).chain([5000]) {
            for start in ["", "a", "ab"] {
                let message = format!("{start}{}: the cause", "€".repeat(length));
                record(message.as_bytes());
                // SAFETY: `record` has terminated the buffer.
                let kept = unsafe { std::ffi::CStr::from_ptr(pagesum_last_error()) };
                let kept = kept.to_str().unwrap();
                assert!(kept.starts_with(start) && kept.ends_with(": the cause"));
                assert_eq!(kept == message, message.len() < CAPACITY);
            }
        }
    }
}
