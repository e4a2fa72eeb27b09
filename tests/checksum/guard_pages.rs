//! A read outside the pages, or any write to them, is a segmentation fault here.
#![allow(unsafe_code)]

use crate::{PAGE_SIZES, assert_matches_reference, random_bytes};

/// A multiple of every system's page size.
const GUARD_BYTES: usize = 64 << 10;
const DATA_BYTES: usize = 256 << 10;

fn read_only_between_guards(bytes: &[u8]) -> &'static [u8] {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: a new mapping that is never unmapped, written only while it is writable.
    unsafe {
        let length = bytes.len() + 2 * GUARD_BYTES;
        let mapping = libc::mmap(std::ptr::null_mut(), length, libc::PROT_NONE, flags, -1, 0);
        assert_ne!(mapping, libc::MAP_FAILED);
        let data = mapping.add(GUARD_BYTES);
        assert_eq!(libc::mprotect(data, bytes.len(), libc::PROT_READ | libc::PROT_WRITE), 0);
        data.copy_from(bytes.as_ptr().cast(), bytes.len());
        assert_eq!(libc::mprotect(data, bytes.len(), libc::PROT_READ), 0);
        std::slice::from_raw_parts(data.cast(), bytes.len())
    }
}

#[test]
fn no_kernel_strays_at_either_end_or_writes() {
    let data = read_only_between_guards(&random_bytes(2, DATA_BYTES));
    for page_bytes in PAGE_SIZES {
        for length in (1..=8).map(|count| count * page_bytes) {
            assert_matches_reference(&data[..length], page_bytes, 0, "at the start");
            assert_matches_reference(&data[DATA_BYTES - length..], page_bytes, 0, "at the end");
        }
    }
}
