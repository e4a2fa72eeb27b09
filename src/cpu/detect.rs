//! What this processor can run.

use std::fmt;

/// The instructions that a kernel uses.
///
/// Each includes what compilers take it to imply, and every such processor has: POPCNT with SSE4.2,
/// FMA and F16C with AVX-512.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum InstructionSet {
    /// Whatever every processor of the target has.
    Portable,
    /// x86-64 with SSE4.2.
    Sse42,
    /// x86-64 with AVX2.
    Avx2,
    /// x86-64 with AVX-512 F, VL, BW and DQ.
    Avx512,
    /// 64-bit Arm with NEON.
    Neon,
    /// 64-bit Arm with the SHA3 extension, whose `EOR3` is an XOR of three vectors. Only the checksum
    /// uses it, and everything else runs as with NEON.
    Eor3,
}

impl InstructionSet {
    /// The name in `kernels/variants.txt`.
    pub(super) fn variant(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            Self::Sse42 => "sse42",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
            Self::Neon => "neon",
            Self::Eor3 => "eor3",
        }
    }
}

impl fmt::Display for InstructionSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Portable => "portable",
            Self::Sse42 => "SSE4.2",
            Self::Avx2 => "AVX2",
            Self::Avx512 => "AVX-512",
            Self::Neon => "NEON",
            Self::Eor3 => "EOR3",
        })
    }
}

/// The features of this processor that a kernel can use, by Rust's names for them.
pub fn features() -> impl Iterator<Item = &'static str> {
    let known: [(&str, bool); _] = detect_features!();
    // Miri may claim a feature, but does not run our code for it.
    known.into_iter().filter_map(|(name, present)| (present && !cfg!(miri)).then_some(name))
}

pub(super) fn has_all(wanted: &[&str]) -> bool {
    wanted.iter().all(|name| features().any(|feature| feature == *name))
}
