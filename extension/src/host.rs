//! What the C half does for us. None of these calls can raise an error.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};

/// A `MemoryContext`.
pub type Context = *mut c_void;

unsafe extern "C" {
    /// Aligned to eight bytes, or null. The size must be under a gigabyte.
    pub fn pagesum_host_allocate(context: Context, size: usize) -> *mut u8;
    pub fn pagesum_host_free(memory: *mut u8);
    fn pagesum_host_varlena(bytes: *const u8, len: usize) -> *mut c_void;
    safe static pagesum_host_stop_flags: [*const c_int; 2];
}

/// Whether the query has been cancelled, or the backend told to end.
#[inline(always)]
pub fn is_cancelled() -> bool {
    // SAFETY: they are the server's globals, of type `sig_atomic_t`. Its signal handlers set them.
    pagesum_host_stop_flags.iter().any(|flag| unsafe { flag.read_volatile() } != 0)
}

/// A copy of the bytes behind a varlena header, in the current context. Null if memory is short.
#[inline]
pub fn varlena(bytes: &[u8]) -> *mut c_void {
    // SAFETY: it reads only those bytes. Ours are a value or a state, far under a gigabyte.
    unsafe { pagesum_host_varlena(bytes.as_ptr(), bytes.len()) }
}
