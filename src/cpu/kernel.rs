//! The names under which users choose a family and an instruction set.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

use super::InstructionSet::{self, Avx2, Avx512, Neon, Portable, Sse42};
use super::build_report::BUILD;
use super::checksum;
#[cfg(feature = "numeric")]
use super::numeric;
use super::table::Runnable;

/// Best first. C comes before Rust because it keeps its speed in any profile.
pub(super) const KERNELS: [(&str, Family, InstructionSet); 10] = [
    ("c-avx512", Family::C, Avx512),
    ("c-avx2", Family::C, Avx2),
    ("c-sse4.2", Family::C, Sse42),
    ("c-neon", Family::C, Neon),
    ("rust-avx512", Family::Rust, Avx512),
    ("rust-avx2", Family::Rust, Avx2),
    ("rust-sse4.2", Family::Rust, Sse42),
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

/// A kernel that this processor runs, and that has given the known answers.
#[derive(Clone, Copy)]
pub struct Kernel(&'static OwnRows);

/// A kernel promises its own tier of these algorithms. Any other asks its table for the best row
/// that the kernel allows, and is not named here.
struct OwnRows {
    info: KernelInfo,
    checksum: Runnable<checksum::Functions>,
    #[cfg(feature = "numeric")]
    numeric: Runnable<numeric::Functions>,
}

impl Kernel {
    /// The fastest kernel here, which is what every call uses unless told otherwise.
    ///
    /// # Panics
    ///
    /// If even the portable Rust kernel gives wrong answers, which takes a broken compiler or
    /// processor.
    #[inline]
    pub fn best() -> Self {
        static BEST: OnceLock<Kernel> = OnceLock::new();
        *BEST.get_or_init(|| {
            kernels().find_map(|info| info.kernel().ok()).expect("no kernel gives right answers")
        })
    }

    /// The kernel with this [name](KernelInfo::name).
    ///
    /// # Errors
    ///
    /// If there is none, or it cannot be used here.
    pub fn by_name(name: &str) -> Result<Self, KernelError> {
        let index = KERNELS.iter().position(|kernel| kernel.0 == name);
        KernelInfo { index: index.ok_or(KernelError::UnknownName)? }.kernel()
    }

    /// Every kernel that can be used here, best first.
    pub fn available() -> impl Iterator<Item = Self> {
        kernels().filter_map(|info| info.kernel().ok())
    }

    /// Its name, such as `c-avx2`.
    pub fn name(self) -> &'static str {
        self.info().name()
    }

    /// How it was built.
    pub fn info(self) -> KernelInfo {
        self.0.info
    }

    #[inline(always)]
    pub(crate) fn checksum(self) -> Runnable<checksum::Functions> {
        self.0.checksum
    }

    #[cfg(feature = "numeric")]
    #[inline(always)]
    pub(crate) fn numeric(self) -> Runnable<numeric::Functions> {
        self.0.numeric
    }
}

impl Default for Kernel {
    fn default() -> Self {
        Self::best()
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.name()).finish()
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The kernels of this architecture, best first, whether or not they can be used here.
pub fn kernels() -> impl Iterator<Item = KernelInfo> {
    (0..KERNELS.len()).map(|index| KernelInfo { index }).filter(|info| {
        match info.instruction_set() {
            Portable => true,
            Neon => std::env::consts::ARCH == "aarch64",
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
    /// `c-` or `rust-`, then `portable`, `sse4.2`, `avx2`, `avx512` or `neon`.
    pub fn name(self) -> &'static str {
        KERNELS[self.index].0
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

    /// The kernel itself.
    ///
    /// # Errors
    ///
    /// If the processor or this build lacks it, or it gives wrong answers.
    pub fn kernel(self) -> Result<Kernel, KernelError> {
        static CHECKED: [OnceLock<Result<OwnRows, KernelError>>; KERNELS.len()] =
            [const { OnceLock::new() }; _];
        let rows = CHECKED[self.index].get_or_init(|| {
            Ok(OwnRows {
                info: self,
                checksum: checksum::TABLE.exactly(self)?,
                #[cfg(feature = "numeric")]
                numeric: numeric::TABLE.exactly(self)?,
            })
        });
        rows.as_ref().map(Kernel).map_err(|error| *error)
    }
}

impl fmt::Debug for KernelInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("KernelInfo").field(&self.name()).finish()
    }
}

/// Why a kernel cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum KernelError {
    /// No kernel has that name.
    UnknownName,
    /// The processor lacks its instructions.
    #[non_exhaustive]
    Unsupported {
        /// The kernel.
        name: &'static str,
        /// What it needs.
        instruction_set: InstructionSet,
    },
    /// It was left out of this build.
    #[non_exhaustive]
    NotBuilt {
        /// The kernel.
        name: &'static str,
        /// The cause, for people to read.
        reason: &'static str,
    },
    /// It failed the known-answer check.
    #[non_exhaustive]
    WrongAnswer {
        /// The kernel.
        name: &'static str,
    },
}

impl fmt::Display for KernelError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownName => {
                f.write_str("no kernel has that name; these run here:")?;
                Kernel::available().try_for_each(|kernel| write!(f, " {kernel}"))
            }
            Self::Unsupported { name, instruction_set } => {
                write!(f, "kernel {name} needs {instruction_set}, which this processor lacks")
            }
            Self::NotBuilt { name, reason } => write!(f, "kernel {name} was not built: {reason}"),
            Self::WrongAnswer { name } => {
                write!(f, "kernel {name} gives wrong answers; suspect the compiler that built it")
            }
        }
    }
}

impl std::error::Error for KernelError {}
