//! A number's hashes and its sort key.

use std::ffi::{c_int, c_void};

use pagesum::numeric::Numeric;

use crate::boundary::{Out, OutHandle, input, required};
use crate::numeric::{compute, measure, pagesum_numeric, write_out};
use crate::status::code_of;

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_hash(number: Option<&pagesum_numeric>, hash: Out<u32>) -> c_int {
    measure(required(number), hash, |number| Ok(number.hash_numeric() as u32))
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_hash_extended(
    number: Option<&pagesum_numeric>,
    seed: u64,
    hash: Out<u64>,
) -> c_int {
    measure(required(number), hash, |number| Ok(number.hash_numeric_extended(seed as i64) as u64))
}

#[unsafe(no_mangle)]
extern "C" fn pagesum_numeric_partition_hash(
    number: Option<&pagesum_numeric>,
    hash: Out<u64>,
) -> c_int {
    measure(required(number), hash, |number| Ok(number.partition_hash()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_numeric_to_sort_key(
    number: Option<&pagesum_numeric>,
    buffer: *mut c_void,
    capacity: usize,
    length: Out<usize>,
) -> c_int {
    code_of(|| {
        let key = required(number)?.to_sort_key();
        // SAFETY: the header's contract: `capacity` bytes.
        unsafe { write_out(&key, b"", buffer.cast(), capacity, length) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pagesum_numeric_from_sort_key(
    bytes: *const c_void,
    length: usize,
    key_length: Out<usize>,
    out: OutHandle<pagesum_numeric>,
) -> c_int {
    // SAFETY: the header's contract: `length` bytes.
    compute(unsafe { input(bytes, length) }, out, |bytes| {
        let Some(key_length) = key_length else { return Numeric::from_sort_key(bytes) };
        let (number, rest) = Numeric::split_sort_key(bytes)?;
        key_length.write(bytes.len() - rest.len());
        Ok(number)
    })
}
