//! Handles on the rows of the kernel table.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

use super::InstructionSet;
use super::build_report::{BUILD, CVariant};
use super::table::{Functions, KERNELS, Row};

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
pub struct Kernel {
    row: &'static Row,
    pub(super) functions: &'static Functions,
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
        let mut rows = KERNELS.iter();
        let row = rows.find(|row| row.name == name).ok_or(KernelError::UnknownName)?;
        KernelInfo { row }.kernel()
    }

    /// Every kernel that can be used here, best first.
    pub fn available() -> impl Iterator<Item = Self> {
        kernels().filter_map(|info| info.kernel().ok())
    }

    /// Its name, such as `c-avx2`.
    pub fn name(self) -> &'static str {
        self.row.name
    }

    /// How it was built.
    pub fn info(self) -> KernelInfo {
        KernelInfo { row: self.row }
    }

    fn gives_known_answers(self) -> bool {
        #[cfg(feature = "numeric")]
        if !super::numeric::gives_known_answers(self) {
            return false;
        }
        super::checksum::gives_known_answers(self)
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
    KERNELS.iter().map(|row| KernelInfo { row }).filter(|info| match info.instruction_set() {
        InstructionSet::Portable => true,
        InstructionSet::Neon => std::env::consts::ARCH == "aarch64",
        _ => std::env::consts::ARCH == "x86_64",
    })
}

/// A kernel's description. The kernel itself may be unusable here.
#[derive(Clone, Copy)]
pub struct KernelInfo {
    row: &'static Row,
}

impl KernelInfo {
    /// `c-` or `rust-`, then `portable`, `sse4.2`, `avx2`, `avx512` or `neon`.
    pub fn name(self) -> &'static str {
        self.row.name
    }

    /// Its language.
    pub fn family(self) -> Family {
        self.row.family
    }

    /// The instructions that it uses.
    pub fn instruction_set(self) -> InstructionSet {
        self.row.instruction_set
    }

    /// The compiler that built it, for people to read.
    pub fn compiler(self) -> &'static str {
        match self.family() {
            Family::C => BUILD.c_compiler,
            Family::Rust => BUILD.rust_compiler,
        }
    }

    /// The flags that built it, for people to read.
    pub fn flags(self) -> &'static str {
        match self.family() {
            Family::C => self.c_variant().map_or("", |variant| variant.flags),
            Family::Rust => BUILD.rust_flags,
        }
    }

    /// The kernel itself.
    ///
    /// # Errors
    ///
    /// If the processor or this build lacks it, or it gives wrong answers.
    pub fn kernel(self) -> Result<Kernel, KernelError> {
        let Row { name, instruction_set, .. } = *self.row;
        if !instruction_set.runs_here() {
            return Err(KernelError::Unsupported { name, instruction_set });
        }
        let Some(functions) = &self.row.functions else {
            let failure = self.c_variant().and_then(|variant| variant.failure);
            let reason = failure.unwrap_or("the `c-kernels` feature is off");
            return Err(KernelError::NotBuilt { name, reason });
        };
        let kernel = Kernel { row: self.row, functions };
        if *self.row.passed_known_answers.get_or_init(|| kernel.gives_known_answers()) {
            Ok(kernel)
        } else {
            Err(KernelError::WrongAnswer { name })
        }
    }

    fn c_variant(self) -> Option<&'static CVariant> {
        BUILD.c_variants.iter().find(|variant| variant.name == self.instruction_set().variant())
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::{checksum, table::Functions};

    #[test]
    fn a_kernel_with_wrong_answers_is_refused() {
        for broken in checksum::broken_functions() {
            let row = Box::leak(Box::new(Row {
                name: "broken",
                family: Family::Rust,
                instruction_set: InstructionSet::Portable,
                functions: Some(Functions {
                    checksum: broken,
                    #[cfg(feature = "numeric")]
                    numeric: crate::cpu::numeric::rust::PORTABLE,
                }),
                passed_known_answers: OnceLock::new(),
            }));
            let refusal = KernelInfo { row }.kernel();
            assert_eq!(refusal, Err(KernelError::WrongAnswer { name: "broken" }));
        }
    }
}
