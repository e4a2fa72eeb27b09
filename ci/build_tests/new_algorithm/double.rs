//! The smallest algorithm that shows how one is added: tuned in C, and a plain loop in Rust.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};

use super::table::{Rows, Runnable, Table};
use super::{InstructionSet, Kernel};

/// Needs its row's features, and `count` words at both pointers.
type Function =
    unsafe extern "C" fn(out: *mut u32, words: *const u32, count: usize) -> *const c_char;

macro_rules! function {
    ($variant:literal) => {{
        unsafe extern "C" {
            #[link_name = c_symbol!($variant, "double_words")]
            fn double_words(out: *mut u32, words: *const u32, count: usize) -> *const c_char;
        }
        double_words
    }};
}

dispatched! {
    fn plain(out: &mut [u32], words: &[u32]) -> &'static CStr {
        out.iter_mut().zip(words).for_each(|(out, word)| *out += 2 * word);
        multiversion::target::match_target! {
            "x86_64+avx512f" => c"rust-avx512",
            "x86_64+avx2" => c"rust-avx2",
            "x86_64+sse4.2" => c"rust-sse4.2",
            _ => c"rust-portable",
        }
    }
}

unsafe extern "C" fn in_rust(out: *mut u32, words: *const u32, count: usize) -> *const c_char {
    use std::slice::{from_raw_parts, from_raw_parts_mut};
    // SAFETY: the contract of `Function`.
    unsafe { plain(from_raw_parts_mut(out, count), from_raw_parts(words, count)).as_ptr() }
}

const C: Rows<Function> = c_rows!(pagesum_c_double, function);
const RUST: Rows<Function> = &[(InstructionSet::Portable, in_rust)];

// SAFETY: build.rs compiles the C rows for the table's features, and multiversion detects its own.
static TABLE: Table<Function> =
    unsafe { Table::new("double", C, RUST, |row| run(row).0 == [14; 99]) };

fn run(row: Runnable<Function>) -> ([u32; 99], &'static CStr) {
    let mut out = [0; 99];
    // SAFETY: a `Runnable` proves the features, both arrays are that long, and the name is static.
    let name = unsafe { CStr::from_ptr(row.functions()(out.as_mut_ptr(), [7; 99].as_ptr(), 99)) };
    (out, name)
}

/// The name of the row that this kernel gets.
pub fn row_that_runs(kernel: Kernel) -> &'static str {
    run(TABLE.best_for(kernel.info())).1.to_str().unwrap()
}
