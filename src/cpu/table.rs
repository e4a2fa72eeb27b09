//! The one table of kernels. Dispatch, tests, benchmarks and `pagesum info` all read it.

use std::sync::OnceLock;

use super::{Family, InstructionSet};

/// The leaf functions of one family, built for one instruction set.
pub(super) struct Functions {
    pub checksum: super::checksum::Functions,
    #[cfg(feature = "numeric")]
    pub numeric: super::numeric::Functions,
}

pub(super) struct Row {
    pub name: &'static str,
    pub family: Family,
    pub instruction_set: InstructionSet,
    /// `None` where this build lacks the kernel.
    pub functions: Option<Functions>,
    pub passed_known_answers: OnceLock<bool>,
}

macro_rules! row {
    ($name:literal, $family:ident, $set:ident, $module:ident::$constant:ident, $built:meta) => {
        Row {
            name: $name,
            family: Family::$family,
            instruction_set: InstructionSet::$set,
            #[cfg($built)]
            functions: Some(Functions {
                checksum: super::checksum::$module::$constant,
                #[cfg(feature = "numeric")]
                numeric: super::numeric::$module::$constant,
            }),
            #[cfg(not($built))]
            functions: None,
            passed_known_answers: OnceLock::new(),
        }
    };
}

/// Best first. C comes before Rust because it keeps its speed in any profile.
pub(super) static KERNELS: [Row; 10] = [
    row!("c-avx512", C, Avx512, c::AVX512, pagesum_c = "avx512"),
    row!("c-avx2", C, Avx2, c::AVX2, pagesum_c = "avx2"),
    row!("c-sse4.2", C, Sse42, c::SSE42, pagesum_c = "sse42"),
    row!("c-neon", C, Neon, c::NEON, pagesum_c = "neon"),
    row!("rust-avx512", Rust, Avx512, rust::AVX512, target_arch = "x86_64"),
    row!("rust-avx2", Rust, Avx2, rust::AVX2, target_arch = "x86_64"),
    row!("rust-sse4.2", Rust, Sse42, rust::SSE42, target_arch = "x86_64"),
    row!("rust-neon", Rust, Neon, rust::NEON, target_arch = "aarch64"),
    row!("c-portable", C, Portable, c::PORTABLE, pagesum_c = "portable"),
    row!("rust-portable", Rust, Portable, rust::PORTABLE, all()),
];
