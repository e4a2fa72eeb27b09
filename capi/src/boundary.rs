//! From C's pointers to Rust's values.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::status::*;

/// Where the caller wants a result.
pub type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

/// Where the caller wants a new handle.
pub type OutHandle<'a, T> = Out<'a, Option<Box<T>>>;

#[inline]
pub fn required<T>(pointer: Option<T>) -> Result<T, c_int> {
    pointer.ok_or(PAGESUM_ERROR_NULL)
}

/// Gives the caller a handle on what `make` returns, or NULL.
pub fn new_handle<T, E: From<c_int>>(
    out: OutHandle<T>,
    make: impl FnOnce() -> Result<T, E>,
) -> Result<c_int, E> {
    let out = required(out)?.write(None);
    *out = Some(Box::new(make()?));
    Ok(PAGESUM_OK)
}

pub fn free<T>(handle: Option<Box<T>>) {
    let _ = catch_unwind(AssertUnwindSafe(|| drop(handle)));
}

#[inline]
fn check_array<T>(start: *const T, length: usize) -> Result<(), c_int> {
    if start.is_null() {
        return Err(PAGESUM_ERROR_NULL);
    }
    let bytes = length.checked_mul(size_of::<T>()).filter(|bytes| isize::try_from(*bytes).is_ok());
    bytes.and_then(|bytes| start.addr().checked_add(bytes)).map(drop).ok_or(PAGESUM_ERROR_OVERFLOW)
}

/// # Safety
///
/// `start` is NULL, or `length` bytes that nobody writes to during `'a`.
#[inline]
pub unsafe fn input<'a>(start: *const c_void, length: usize) -> Result<&'a [u8], c_int> {
    check_array(start.cast::<u8>(), length)?;
    // SAFETY: not NULL, of a possible length, and the rest is the caller's promise.
    Ok(unsafe { std::slice::from_raw_parts(start.cast(), length) })
}

/// # Safety
///
/// `start` is NULL, or `length` aligned places that nobody else touches during `'a`.
#[inline]
pub unsafe fn output<'a, T>(start: *mut T, length: usize) -> Result<&'a mut [T], c_int> {
    check_array(start, length)?;
    // SAFETY: not NULL, of a possible length, and the rest is the caller's promise.
    Ok(unsafe { std::slice::from_raw_parts_mut(start, length) })
}

/// As [`input`], for any type. An empty array may be NULL, as Arrow's buffers are.
///
/// # Safety
///
/// `start` is NULL, or `length` values that nobody writes to during `'a`.
pub unsafe fn array<'a, T>(start: *const T, length: usize) -> Result<&'a [T], c_int> {
    if length == 0 {
        return Ok(&[]);
    }
    check_aligned_array(start, length)?;
    // SAFETY: not NULL, aligned, of a possible length, and the rest is the caller's promise.
    Ok(unsafe { std::slice::from_raw_parts(start, length) })
}

/// As [`array`], to write to.
///
/// # Safety
///
/// `start` is NULL, or `length` places that nobody else touches during `'a`.
pub unsafe fn array_mut<'a, T>(start: *mut T, length: usize) -> Result<&'a mut [T], c_int> {
    if length == 0 {
        return Ok(&mut []);
    }
    check_aligned_array(start, length)?;
    // SAFETY: not NULL, aligned, of a possible length, and the rest is the caller's promise.
    Ok(unsafe { std::slice::from_raw_parts_mut(start, length) })
}

fn check_aligned_array<T>(start: *const T, length: usize) -> Result<(), c_int> {
    if start.is_aligned() { check_array(start, length) } else { Err(PAGESUM_ERROR_COLUMN) }
}

/// A struct of integers and raw pointers without padding, whose first field is its size as a `u32`.
///
/// # Safety
///
/// Only for such structs: they are read and written as bytes.
pub unsafe trait Growable: Default {}

/// More than any struct will grow to, so that one that was never started is refused.
const MAX_STRUCT_BYTES: usize = 4096;

/// # Safety
///
/// `start` points to a size.
unsafe fn stated_size<T: Growable>(start: *const T) -> Result<usize, c_int> {
    // SAFETY: the caller's promise.
    let size = unsafe { start.cast::<u32>().read() } as usize;
    let plausible = (4..=MAX_STRUCT_BYTES).contains(&size) && size.is_multiple_of(4);
    if plausible { Ok(size) } else { Err(PAGESUM_ERROR_OPTION) }
}

/// Reads a struct from an older or newer header. What an older one lacks is 0. What a newer one
/// adds must be 0, since we could not honour it.
///
/// # Safety
///
/// `start` is NULL, or points to as many bytes as its first field says.
pub unsafe fn read_growable<T: Growable>(start: *const T) -> Result<T, c_int> {
    let mut value = T::default();
    if !start.is_null() {
        // SAFETY: the caller's promise; and any bytes are a `Growable`.
        unsafe {
            let given = input(start.cast(), stated_size(start)?)?;
            let (known, unknown) = given.split_at(given.len().min(size_of::<T>()));
            if unknown.iter().any(|byte| *byte != 0) {
                return Err(PAGESUM_ERROR_OPTION);
            }
            (&raw mut value).cast::<u8>().copy_from(known.as_ptr(), known.len());
        }
    }
    Ok(value)
}

/// Writes the fields after the size that both sides know.
///
/// # Safety
///
/// As for [`read_growable`], and the bytes are writable.
pub unsafe fn write_growable<T: Growable>(value: &T, start: *mut T) -> Result<c_int, c_int> {
    check_array(start, 1)?;
    // SAFETY: the caller's promise; and the copy stays within both structs.
    unsafe {
        let size = stated_size(start)?.min(size_of::<T>());
        start.cast::<u8>().add(4).copy_from((&raw const *value).cast::<u8>().add(4), size - 4);
    }
    Ok(PAGESUM_OK)
}
