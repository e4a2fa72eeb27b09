//! What both families provide for NUMERIC, and the shape of the operands.

use std::ops::Range;

pub(super) const BASE: u32 = 100_000_000;

/// The most columns that a kernel sums at once, and so the padding around the long factor.
pub(crate) const BLOCK_LIMBS: usize = 32;

/// The columns in one step of a product or a division, and so the padding around a deficit.
pub(crate) const STEP_LIMBS: usize = 16;

/// The longest factor that a kernel pads by itself, on its stack.
pub(crate) const MAX_PADDED_LIMBS: usize = 256;

/// Writes `count` limbs before it reads them, and reads only the factors' own.
pub(in crate::cpu) type ProductFunction = unsafe extern "C" fn(
    limbs: *mut u32,
    count: usize,
    short: *const u32,
    short_len: usize,
    long: *const u32,
    long_len: usize,
) -> bool;

/// Each needs its instruction set, and pointers that are good for the lengths that the method of
/// the same purpose asserts. In `multiply` and `divide` the last pointer is past the padding, which
/// is read too. `product` and `add` write their results before they read them.
pub(crate) struct Functions {
    pub(super) multiply: unsafe extern "C" fn(
        lanes: *mut u32,
        lane_count: usize,
        short: *const u32,
        short_len: usize,
        long: *const u32,
        long_len: usize,
    ),
    pub(super) product: ProductFunction,
    pub(super) divide: unsafe extern "C" fn(
        lanes: *mut u32,
        count: usize,
        deficit: *const u32,
        deficit_len: usize,
    ),
    pub(super) add: unsafe extern "C" fn(
        sum: *mut u32,
        a: *const u32,
        a_len: usize,
        b: *const u32,
        b_len: usize,
        subtract: bool,
    ) -> bool,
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
