//! The functions of `kernels/fft.c`.

use super::functions::Functions;
use crate::cpu::table::Rows;

#[allow(unused_macros, reason = "unused without the C family")]
macro_rules! functions {
    ($variant:literal) => {{
        unsafe extern "C" {
            #[link_name = c_symbol!($variant, "fft_split")]
            fn split(groups: *mut f64, group_count: usize, limbs: *const u32, len: usize);
            #[link_name = c_symbol!($variant, "fft_convolve")]
            fn convolve(
                a: *mut f64,
                b: *mut f64,
                im_offset: usize,
                points: usize,
                roots: *const super::roots::Root,
                node: usize,
            );
            #[link_name = c_symbol!($variant, "fft_join")]
            fn join(limbs: *mut u32, count: usize, sums: *const f64, factor: f64) -> bool;
        }
        // A leaf is one vector.
        let leaf_points = match $variant.as_bytes() {
            b"avx512" => 8,
            b"avx2" => 4,
            _ => 2,
        };
        Functions { split, convolve, join, leaf_points, tuned: true }
    }};
}

pub(super) const ROWS: Rows<Functions> = c_rows!(pagesum_c_fft, functions);
