//! The names under which users choose a family and an instruction set.

use std::fmt;

use super::InstructionSet::{self, Avx2, Avx512, Eor3, Neon, Portable, Sse42};
use super::build_report::BUILD;

/// Best first. C comes before Rust because it keeps its speed in any profile.
pub(super) const KERNELS: [(&str, Family, InstructionSet); 12] = [
    ("c-avx512", Family::C, Avx512),
    ("c-avx2", Family::C, Avx2),
    ("c-sse4.2", Family::C, Sse42),
    ("c-eor3", Family::C, Eor3),
    ("c-neon", Family::C, Neon),
    ("rust-avx512", Family::Rust, Avx512),
    ("rust-avx2", Family::Rust, Avx2),
    ("rust-sse4.2", Family::Rust, Sse42),
    ("rust-eor3", Family::Rust, Eor3),
    ("rust-neon", Family::Rust, Neon),
    ("c-portable", Family::C, Portable),
    ("rust-portable", Family::Rust, Portable),
];

/// The language that a kernel is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Family {
    /// Built with enforced flags, so it is as fast in a debug profile as in a release.
    C,
    /// Needs no C compiler, but is only as optimised as the profile that builds it.
    Rust,
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::C => "C",
            Self::Rust => "Rust",
        })
    }
}

/// The kernels of this architecture, best first, whether or not they can be used here.
pub fn kernels() -> impl Iterator<Item = KernelInfo> {
    (0..KERNELS.len()).map(|index| KernelInfo { index }).filter(|info| {
        match info.instruction_set() {
            Portable => true,
            Neon | Eor3 => std::env::consts::ARCH == "aarch64",
            _ => std::env::consts::ARCH == "x86_64",
        }
    })
}

/// A kernel's description. The kernel itself may be unusable here.
#[derive(Clone, Copy)]
pub struct KernelInfo {
    pub(super) index: usize,
}

impl KernelInfo {
    /// `c-` or `rust-`, then `portable`, `sse4.2`, `avx2`, `avx512`, `neon` or `eor3`.
    pub fn name(self) -> &'static str {
        KERNELS[self.index].0
    }

    /// The kernel that has its code for NUMERIC. See the row `only` in `kernels/variants.txt`.
    #[cfg(feature = "numeric")]
    pub(super) fn for_numeric(self) -> Self {
        // The NEON kernel of the same family comes next.
        Self { index: self.index + usize::from(self.instruction_set() == Eor3) }
    }

    /// Its language.
    pub fn family(self) -> Family {
        KERNELS[self.index].1
    }

    /// The instructions that it uses.
    pub fn instruction_set(self) -> InstructionSet {
        KERNELS[self.index].2
    }

    /// The compiler that built it, for people to read.
    pub fn compiler(self) -> &'static str {
        match self.family() {
            Family::C => BUILD.c_compiler,
            Family::Rust => BUILD.rust_compiler,
        }
    }

    /// The flags that built it, for people to read. For C, those that were seen to be in force.
    pub fn flags(self) -> &'static str {
        match self.family() {
            Family::C => {
                // Each algorithm is built with the same flags, and this one is always there.
                BUILD.row("checksum", self.instruction_set()).map_or("", |row| row.c_flags)
            }
            Family::Rust => BUILD.rust_flags,
        }
    }
}

impl fmt::Debug for KernelInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("KernelInfo").field(&self.name()).finish()
    }
}
