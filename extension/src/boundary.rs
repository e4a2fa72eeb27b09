//! What every call from C goes through.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

use pagesum::numeric::{Error, Numeric};

use crate::{heap, host};

/// `PagesumStatus`.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub enum Status {
    Done,
    Overflow,
    /// Any other error of the library's, or a wish to stop.
    Declined,
    OutOfMemory,
    Panicked,
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        if error == Error::Overflow { Self::Overflow } else { Self::Declined }
    }
}

/// `PagesumBytes`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Bytes {
    start: *const u8,
    len: usize,
}

impl Bytes {
    /// # Safety
    ///
    /// The start is not null, and the bytes stay as they are for `'a`.
    #[inline]
    pub unsafe fn get<'a>(self) -> &'a [u8] {
        // SAFETY: the caller's contract.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }
}

impl From<&'static str> for Bytes {
    fn from(text: &'static str) -> Self {
        Self { start: text.as_ptr(), len: text.len() }
    }
}

/// Where a result goes: a varlena in the current context, or null for SQL's NULL.
pub type Output<'a> = &'a mut *mut c_void;

/// Runs `work`, and turns a panic or a shortage of memory into a status.
#[inline(always)]
pub fn guarded(work: impl FnOnce() -> Result<(), Status>) -> Status {
    if !heap::has_reserve() {
        return Status::OutOfMemory;
    }
    let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(Status::Panicked));
    if heap::ran_short() {
        heap::forget_shortage();
        return Status::OutOfMemory;
    }
    outcome.err().unwrap_or(Status::Done)
}

#[inline(always)]
pub fn put_bytes(bytes: &[u8], output: Output<'_>) -> Result<(), Status> {
    *output = host::varlena(bytes);
    if output.is_null() { Err(Status::OutOfMemory) } else { Ok(()) }
}

#[inline(always)]
pub fn put_value(value: Option<&Numeric>, output: Output<'_>) -> Result<(), Status> {
    *output = std::ptr::null_mut();
    let Some(value) = value else { return Ok(()) };
    value.with_disk(|bytes| put_bytes(bytes, output))
}
