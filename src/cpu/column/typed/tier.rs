//! Compiles a loop for each width of vectors, and runs the copy that a kernel allows.
#![allow(unsafe_code)]

use crate::cpu::{InstructionSet, Kernel};

/// An instruction set that this processor has. SSE4.2 and NEON run the portable copy.
#[derive(Clone, Copy)]
pub(in crate::cpu::column) struct Tier(InstructionSet);

#[cfg(target_arch = "x86_64")]
compiled_for! { column, avx2,
    fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
}

#[cfg(target_arch = "x86_64")]
compiled_for! { column, avx512,
    fn with_avx512<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
}

#[inline(never)]
fn portable<R>(work: impl FnOnce() -> R) -> R {
    work()
}

impl Tier {
    pub const PORTABLE: Self = Self(InstructionSet::Portable);

    /// Like the other plain loops, those of a portable kernel take the best instruction set.
    #[inline]
    pub fn of(kernel: Kernel) -> Self {
        match kernel.info().instruction_set() {
            InstructionSet::Portable => Self(Kernel::best().info().instruction_set()),
            own => Self(own),
        }
    }

    /// Whether a vector has at least 32 bytes.
    #[inline(always)]
    pub(super) fn has_wide_vectors(self) -> bool {
        matches!(self.0, InstructionSet::Avx2 | InstructionSet::Avx512)
    }

    #[inline(always)]
    pub(super) fn is_avx2(self) -> bool {
        cfg!(target_arch = "x86_64") && matches!(self.0, InstructionSet::Avx2)
    }

    /// `work`, and all that it calls, must be `#[inline(always)]` to get the instruction set. It must
    /// be written in the argument itself, since any other closure is called through a shim.
    #[inline(always)]
    pub(super) fn run<R>(self, work: impl FnOnce() -> R) -> R {
        match self.0 {
            // SAFETY: a `Kernel` exists only if the processor has all features of its row.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => unsafe { with_avx2(work) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => unsafe { with_avx512(work) },
            _ => portable(work),
        }
    }
}
