//! Why a kernel is refused.

use super::InstructionSet;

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
