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

// build.rs writes three macros from the features in `kernels/variants.txt`:
//   compiled_for!(ALGORITHM, VARIANT, fn ...)  compiles functions for exactly that row's features
//   dispatched!(fn ...)                        has multiversion compile each for every variant, and choose
//   detect_features!()                         pairs each feature with whether this processor has it
include!(concat!(env!("OUT_DIR"), "/features.rs"));

/// The rows of one algorithm that build.rs compiled from C. `$functions!("name")` gives those of
/// one variant, and `$built` is the algorithm's `pagesum_c_NAME`.
macro_rules! c_rows {
    ($built:ident, $functions:ident) => {
        &[
            #[cfg($built = "portable")]
            (crate::cpu::InstructionSet::Portable, $functions!("portable")),
            #[cfg($built = "sse42")]
            (crate::cpu::InstructionSet::Sse42, $functions!("sse42")),
            #[cfg($built = "avx2")]
            (crate::cpu::InstructionSet::Avx2, $functions!("avx2")),
            #[cfg($built = "avx512")]
            (crate::cpu::InstructionSet::Avx512, $functions!("avx512")),
            #[cfg($built = "neon")]
            (crate::cpu::InstructionSet::Neon, $functions!("neon")),
            #[cfg($built = "eor3")]
            (crate::cpu::InstructionSet::Eor3, $functions!("eor3")),
        ]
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
#[cfg(feature = "column")]
pub(crate) mod column;
mod detect;
mod error;
#[cfg(feature = "numeric")]
pub(crate) mod fft;
#[cfg(all(test, unix, feature = "numeric"))]
mod guard_pages;
#[cfg(feature = "numeric")]
pub(crate) mod ifma;
mod info;
mod kernel;
#[cfg(feature = "numeric")]
pub(crate) mod numeric;
#[cfg(feature = "numeric")]
mod residue;
mod table;

pub use build_report::build_warnings;
pub(crate) use checksum::SCATTER_PAGES;
pub use detect::{InstructionSet, features};
pub use error::KernelError;
pub use info::{Family, KernelInfo, kernels};
pub use kernel::Kernel;
