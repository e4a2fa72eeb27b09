//! Products by AVX-512's 52-bit multiply-add. Only `c-avx512` has them, and only on a processor
//! with IFMA. Everywhere else the product of [`numeric`](super::numeric) does the work.
#![allow(unsafe_code)]

#[cfg(test)]
mod tests;

use super::numeric::{Product, ProductFunction};
use super::table::{Rows, Runnable, Table};
use super::{InstructionSet, Kernel};

#[allow(unused_macros, reason = "unused without the C family")]
macro_rules! function {
    ($variant:literal) => {{
        unsafe extern "C" {
            #[link_name = c_symbol!($variant, "ifma_product")]
            fn product(
                limbs: *mut u32,
                count: usize,
                short: *const u32,
                short_len: usize,
                long: *const u32,
                long_len: usize,
            ) -> bool;
        }
        Some(product)
    }};
}

type Row = Option<ProductFunction>;

const C_ROWS: Rows<Row> = c_rows!(pagesum_c_ifma, function);

// SAFETY: build.rs compiles the C row for the table's features, and the other has no code.
static TABLE: Table<Row> =
    unsafe { Table::new("ifma", C_ROWS, &[(InstructionSet::Portable, None)], gives_known_answers) };

/// This kernel's product by IFMA, if it has one here.
#[inline]
pub(crate) fn product_of(kernel: Kernel) -> Option<Product> {
    product_in(TABLE.best_for(kernel.info()))
}

#[inline]
fn product_in(row: Runnable<Row>) -> Option<Product> {
    // SAFETY: a `Runnable` proves the instruction set, and `kernels/ifma.c` keeps the contract.
    row.functions().map(|function| unsafe { Product::new(function) })
}

fn gives_known_answers(row: Runnable<Row>) -> bool {
    product_in(row).is_none_or(|product| {
        super::residue::confirms_products(&[(200, 170), (51, 200)], |a, b| product.boxed(a, b))
    })
}
