//! What both families provide for NUMERIC, and the shape of the operands.

use std::ops::Range;

pub(super) const BASE: u32 = 100_000_000;

/// The most columns that a kernel sums at once, and so the padding around the long factor.
pub(crate) const BLOCK_LIMBS: usize = 32;

/// Each needs its instruction set, and pointers that are good for the lengths that the method of
/// the same purpose asserts. `long` points past the padding, which is read too.
pub(crate) struct Functions {
    pub(super) multiply: unsafe extern "C" fn(
        lanes: *mut u32,
        lane_count: usize,
        short: *const u32,
        short_len: usize,
        long: *const u32,
        long_len: usize,
    ),
    pub(super) carry:
        unsafe extern "C" fn(limbs: *mut u32, lanes: *const u32, count: usize) -> bool,
    pub(super) accumulate: unsafe extern "C" fn(
        lanes: *mut i64,
        groups: *const [u8; 2],
        count: usize,
        negative: bool,
    ) -> bool,
}

/// The rows of the short factor that reach `width` columns from `column` on.
#[inline(always)]
pub(super) fn rows(column: usize, width: usize, short: &[u32], padded: &[u32]) -> Range<usize> {
    let long_len = padded.len() - 2 * BLOCK_LIMBS;
    (column + 1).saturating_sub(long_len)..short.len().min(column + width)
}
