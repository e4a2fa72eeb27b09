//! What this processor can run.

use std::fmt;

/// The instructions that a kernel uses.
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
        }
    }

    pub(super) fn runs_here(self) -> bool {
        let needed: &[&str] = match self {
            Self::Portable => &[],
            Self::Sse42 => &["sse4.2"],
            Self::Avx2 => &["sse4.2", "avx2"],
            Self::Avx512 => &["avx2", "avx512f", "avx512vl", "avx512bw", "avx512dq"],
            Self::Neon => &["neon"],
        };
        needed.iter().all(|name| features().any(|feature| feature == *name))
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
        })
    }
}

/// The features of this processor that a kernel can use, by Rust's names for them.
pub fn features() -> impl Iterator<Item = &'static str> {
    #[cfg(target_arch = "x86_64")]
    let known = {
        macro_rules! detect {
            ($($name:tt),*) => { [$(($name, std::arch::is_x86_feature_detected!($name))),*] };
        }
        detect!("sse2", "sse4.2", "avx2", "avx512f", "avx512vl", "avx512bw", "avx512dq")
    };
    #[cfg(target_arch = "aarch64")]
    let known = [("neon", std::arch::is_aarch64_feature_detected!("neon"))];
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let known: [(&str, bool); 0] = [];

    known.into_iter().filter_map(|(name, present)| present.then_some(name))
}
