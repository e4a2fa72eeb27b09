//! The functions of `kernels/numeric.c`.

use super::functions::Functions;
use crate::cpu::table::Rows;

#[allow(unused_macros, reason = "unused without the C family")]
macro_rules! functions {
    ($variant:literal) => {{
        unsafe extern "C" {
            #[link_name = c_symbol!($variant, "numeric_multiply")]
            fn multiply(
                lanes: *mut u32,
                lane_count: usize,
                short: *const u32,
                short_len: usize,
                long: *const u32,
                long_len: usize,
            );
            #[link_name = c_symbol!($variant, "numeric_product")]
            fn product(
                limbs: *mut u32,
                count: usize,
                short: *const u32,
                short_len: usize,
                long: *const u32,
                long_len: usize,
            ) -> bool;
            #[link_name = c_symbol!($variant, "numeric_divide")]
            fn divide(lanes: *mut u32, count: usize, deficit: *const u32, deficit_len: usize);
            #[link_name = c_symbol!($variant, "numeric_add")]
            fn add(
                sum: *mut u32,
                a: *const u32,
                a_len: usize,
                b: *const u32,
                b_len: usize,
                subtract: bool,
            ) -> bool;
            #[link_name = c_symbol!($variant, "numeric_carry")]
            fn carry(limbs: *mut u32, lanes: *const u32, count: usize) -> bool;
            #[link_name = c_symbol!($variant, "numeric_accumulate")]
            fn accumulate(
                lanes: *mut i64,
                groups: *const [u8; 2],
                count: usize,
                negative: bool,
            ) -> bool;
        }
        Functions { multiply, product, divide, add, carry, accumulate }
    }};
}

pub(super) const ROWS: Rows<Functions> = c_rows!(pagesum_c_numeric, functions);
