//! The kernels, and the choice between them. The only code that asks what the processor can do.
//!
//! Every algorithm exists in two [families](Family), each built for several
//! [instruction sets](InstructionSet). All give the same answers. [`Kernel::best`] is chosen once,
//! at first use, so nothing needs `target-cpu`.
//!
//! ```
//! use pagesum::cpu::{self, Kernel};
//!
//! for info in cpu::kernels() {
//!     match info.kernel() {
//!         Ok(kernel) => println!("{kernel} runs here"),
//!         Err(why) => println!("{why}"),
//!     }
//! }
//! assert_eq!(Kernel::by_name("rust-portable")?.name(), "rust-portable");
//! # Ok::<(), cpu::KernelError>(())
//! ```

/// Calls `$declare!(CONSTANT, "name")` for each C variant that build.rs compiled.
macro_rules! for_each_c_variant {
    ($declare:ident) => {
        #[cfg(pagesum_c = "portable")]
        $declare!(PORTABLE, "portable");
        #[cfg(pagesum_c = "sse42")]
        $declare!(SSE42, "sse42");
        #[cfg(pagesum_c = "avx2")]
        $declare!(AVX2, "avx2");
        #[cfg(pagesum_c = "avx512")]
        $declare!(AVX512, "avx512");
        #[cfg(pagesum_c = "neon")]
        $declare!(NEON, "neon");
    };
}

/// The linker's name for one function of one C variant.
#[allow(unused_macros, reason = "unused without the C family")]
macro_rules! c_symbol {
    ($variant:literal, $function:literal) => {
        concat!(env!("PAGESUM_SYMBOL_PREFIX"), $variant, "_", $function)
    };
}

mod build_report;
mod checksum;
mod detect;
mod kernel;
#[cfg(feature = "numeric")]
pub(crate) mod numeric;
mod table;

pub use build_report::build_warnings;
pub(crate) use checksum::SCATTER_PAGES;
pub use detect::{InstructionSet, features};
pub use kernel::{Family, Kernel, KernelError, KernelInfo, kernels};
