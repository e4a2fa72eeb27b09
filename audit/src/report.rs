//! What an audit finds.

use std::fmt;
use std::sync::Arc;

use crate::build_record::BuildRecord;

/// The name of PostgreSQL's loop over a page.
pub(crate) const PAGE_CHECKSUM: &str = "page_checksum";
/// The name of the inner loop of its NUMERIC product.
pub(crate) const NUMERIC_MULTIPLY: &str = "numeric_multiply";

/// The processors that a file is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Architecture {
    /// 64-bit x86.
    X86_64,
    /// Little-endian 64-bit Arm.
    Aarch64,
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::X86_64 => "x86_64",
            Self::Aarch64 => "aarch64",
        })
    }
}

/// The newest vector instructions in a loop. Within an architecture, later ones compare greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum InstructionSet {
    /// None.
    #[default]
    Scalar,
    /// What every x86-64 processor has.
    Sse2,
    /// SSE3 or SSSE3.
    Ssse3,
    /// SSE4.1 or SSE4.2.
    Sse4,
    /// AVX, whose integer vectors have 128 bits.
    Avx,
    /// AVX2 or FMA.
    Avx2,
    /// Any part of AVX-512.
    Avx512,
    /// What every aarch64 processor has.
    Neon,
    /// SVE or SVE2. The processor chooses their width, which counts here as its least: 128 bits.
    Sve,
}

impl InstructionSet {
    /// Whether some processors of the architecture lack it.
    pub(crate) fn is_optional(self) -> bool {
        !matches!(self, Self::Scalar | Self::Sse2 | Self::Neon)
    }
}

impl fmt::Display for InstructionSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Scalar => "scalar",
            Self::Sse2 => "SSE2",
            Self::Ssse3 => "SSSE3",
            Self::Sse4 => "SSE4",
            Self::Avx => "AVX",
            Self::Avx2 => "AVX2",
            Self::Avx512 => "AVX-512",
            Self::Neon => "NEON",
            Self::Sve => "SVE",
        })
    }
}

/// One compiled copy of a loop.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Variant {
    /// The function that holds it, if the file names it.
    pub function: Option<String>,
    /// Where it starts. In an object, that is from the start of its section.
    pub address: u64,
    /// The width of its arithmetic, or 0 if that is scalar.
    pub vector_bits: u32,
    /// What a processor needs to run it.
    pub instruction_set: InstructionSet,
    /// How many times one turn repeats its work: 1 if it is not unrolled. `None` where it is
    /// unrolled so far that no loop is left.
    pub unroll: Option<u32>,
}

/// A loop of the source.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loop {
    /// `page_checksum`, `numeric_multiply`, or the name that was asked for.
    pub name: String,
    /// The member of the archive that holds it.
    pub member: Option<String>,
    /// The processors that it is for.
    pub architecture: Architecture,
    pub(crate) variants: Vec<Variant>,
    pub(crate) build: Arc<BuildRecord>,
}

impl Loop {
    /// Its copies, the widest first. There are several where the program chooses one at run time.
    pub fn variants(&self) -> &[Variant] {
        &self.variants
    }

    /// The first of its [`variants`](Self::variants).
    pub fn widest(&self) -> &Variant {
        &self.variants[0]
    }

    /// That of its widest variant.
    pub fn vector_bits(&self) -> u32 {
        self.widest().vector_bits
    }
}

/// The outcome of a search.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Findings {
    /// What was found.
    pub loops: Vec<Loop>,
    /// What should be there, but could not be judged: a sentence for each.
    pub unchecked: Vec<String>,
}

/// A loop or function that is narrower than it was.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Regression {
    /// That of the [`Loop`] or function.
    pub name: String,
    /// Its width in the old build.
    pub old_vector_bits: u32,
    /// Its width now, or 0 if it is scalar.
    pub vector_bits: u32,
}

/// The outcome of comparing two builds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Comparison {
    /// The worst first.
    pub regressions: Vec<Regression>,
    /// The loops and functions that both builds have.
    pub compared: usize,
    /// The vectorized ones of the old build that the new one lacks, perhaps as they were inlined.
    pub missing: Vec<String>,
    /// What should have been compared, but could not be: a sentence for each.
    pub unchecked: Vec<String>,
}
