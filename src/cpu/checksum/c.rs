//! The functions of `kernels/checksum.c`.

use super::functions::Functions;
use crate::cpu::table::Rows;

#[allow(unused_macros, reason = "unused without the C family")]
macro_rules! functions {
    ($variant:literal) => {{
        unsafe extern "C" {
            #[link_name = c_symbol!($variant, "checksum_page")]
            fn page(page: *const u8, page_bytes: usize, block: u32, split: bool) -> u16;
            #[link_name = c_symbol!($variant, "checksum_run")]
            fn run(
                run: *const u8,
                page_bytes: usize,
                count: usize,
                first: u32,
                out: *mut u16,
                split: bool,
            );
            #[link_name = c_symbol!($variant, "checksum_scattered")]
            fn scattered(
                pages: *const *const u8,
                page_bytes: usize,
                count: usize,
                blocks: *const u32,
                out: *mut u16,
                split: bool,
            );
        }
        Functions { page, run, scattered }
    }};
}

pub(super) const ROWS: Rows<Functions> = c_rows!(pagesum_c_checksum, functions);
