//! One algorithm's table of kernels. Each algorithm has its own, and knows nothing of the others.
//!
//! A row is the algorithm's functions in one family, for one instruction set. An algorithm need not
//! have every row, and a row may ask more of the processor than its instruction set does. A
//! [`Kernel`](super::Kernel) whose own row cannot run takes the next one that can.
#![allow(unsafe_code)]

use std::sync::OnceLock;

use super::build_report::{BUILD, Row};
use super::info::KERNELS;
use super::{Family, InstructionSet, KernelError, KernelInfo, detect, kernels};

pub(super) type Rows<F> = &'static [(InstructionSet, F)];

pub(super) struct Table<F: 'static> {
    algorithm: &'static str,
    c: Rows<F>,
    rust: Rows<F>,
    gives_known_answers: fn(Runnable<F>) -> bool,
    chosen: [OnceLock<&'static F>; KERNELS.len()],
}

/// Functions for which this processor has every instruction. Only a table makes one.
pub(crate) struct Runnable<F: 'static>(&'static F);

impl<F> Clone for Runnable<F> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<F> Copy for Runnable<F> {}

impl<F> Runnable<F> {
    #[inline(always)]
    pub(super) fn functions(self) -> &'static F {
        self.0
    }
}

impl<F> Table<F> {
    /// `algorithm` is the name in `kernels/variants.txt`. `rust` has at least the portable row. A
    /// plain loop that is `dispatched!` has only that one, and picks its own instruction set.
    ///
    /// # Safety
    ///
    /// No row's functions need more than the features that `kernels/variants.txt` gives that row.
    pub const unsafe fn new(
        algorithm: &'static str,
        c: Rows<F>,
        rust: Rows<F>,
        gives_known_answers: fn(Runnable<F>) -> bool,
    ) -> Self {
        Self { algorithm, c, rust, gives_known_answers, chosen: [const { OnceLock::new() }; _] }
    }

    /// The kernel's own row, or else the best one that is no wider. Rust never falls back on C.
    ///
    /// # Panics
    ///
    /// If even the portable Rust row gives wrong answers.
    #[inline]
    #[allow(dead_code, reason = "a `Kernel` holds its own row of the checksum and of NUMERIC")]
    pub fn best_for(&self, wanted: KernelInfo) -> Runnable<F> {
        Runnable(self.chosen[wanted.index].get_or_init(move || self.choose(wanted)))
    }

    #[cold]
    fn choose(&self, wanted: KernelInfo) -> &'static F {
        let fits = |other: &KernelInfo| {
            other.instruction_set() as u8 <= wanted.instruction_set() as u8
                && (other.family() == Family::Rust || wanted.family() == Family::C)
        };
        let mut rows = kernels().filter(fits).filter_map(|info| self.exactly(info).ok());
        rows.next().expect("no kernel gives right answers").0
    }

    /// The row of just this family and instruction set. Each call checks its answers anew.
    pub fn exactly(&self, info: KernelInfo) -> Result<Runnable<F>, KernelError> {
        let (name, instruction_set) = (info.name(), info.instruction_set());
        let built = BUILD.row(self.algorithm, instruction_set);
        let Some(Row { c_failure, .. }) = built.filter(|row| detect::has_all(row.features)) else {
            return Err(KernelError::Unsupported { name, instruction_set });
        };
        let (rows, failure) = match info.family() {
            Family::C => (self.c, *c_failure),
            Family::Rust => (self.rust, None),
        };
        let Some((_, functions)) = rows.iter().find(|row| row.0 == instruction_set) else {
            let reason = failure.unwrap_or("there is no such code for this target");
            return Err(KernelError::NotBuilt { name, reason });
        };
        match (self.gives_known_answers)(Runnable(functions)) {
            true => Ok(Runnable(functions)),
            false => Err(KernelError::WrongAnswer { name }),
        }
    }

    /// These functions as a portable row, unless they give wrong answers.
    #[cfg(test)]
    pub fn check_as_portable(&self, functions: F) -> Option<Runnable<F>> {
        let rows = Box::leak(Box::new([(InstructionSet::Portable, functions)]));
        // SAFETY: the tests pass functions that need no feature.
        let table = unsafe { Self::new(self.algorithm, &[], rows, self.gives_known_answers) };
        match table.exactly(super::Kernel::by_name("rust-portable").unwrap().info()) {
            Ok(row) => Some(row),
            Err(KernelError::WrongAnswer { .. }) => None,
            Err(other) => panic!("{other}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::InstructionSet::{Avx2, Avx512, Eor3, Neon, Portable, Sse42};
    use super::*;
    use crate::cpu::Kernel;

    /// Each row's "functions" are its name, and those that start with `!` give wrong answers.
    fn choices(c: Rows<&'static str>, rust: Rows<&'static str>) -> Vec<(Kernel, &'static str)> {
        // SAFETY: a name needs no feature.
        let table = unsafe { Table::new("checksum", c, rust, |row| !row.0.starts_with('!')) };
        Kernel::available().map(|kernel| (kernel, *table.best_for(kernel.info()).0)).collect()
    }

    const C: Rows<&str> = &[
        (Portable, "c-portable"),
        (Sse42, "c-sse4.2"),
        (Avx2, "c-avx2"),
        (Avx512, "c-avx512"),
        (Neon, "c-neon"),
        (Eor3, "c-eor3"),
    ];

    #[test]
    fn a_kernel_runs_its_own_row() {
        let rust = &[
            (Portable, "rust-portable"),
            (Sse42, "rust-sse4.2"),
            (Avx2, "rust-avx2"),
            (Avx512, "rust-avx512"),
            (Neon, "rust-neon"),
            (Eor3, "rust-eor3"),
        ];
        for (kernel, row) in choices(C, rust) {
            assert_eq!(row, kernel.name());
        }
    }

    #[test]
    fn one_dispatched_row_serves_every_rust_kernel() {
        for (kernel, row) in choices(C, &[(Portable, "plain")]) {
            let is_c = kernel.info().family() == Family::C;
            assert_eq!(row, if is_c { kernel.name() } else { "plain" });
        }
    }

    #[test]
    fn a_missing_or_wrong_row_gives_way_to_a_narrower_one() {
        let c = &[(Portable, "!"), (Sse42, "c-sse4.2"), (Avx512, "!"), (Neon, "!")];
        for (kernel, row) in choices(c, &[(Portable, "plain")]) {
            let reaches_sse = ["c-avx512", "c-avx2", "c-sse4.2"].contains(&kernel.name());
            assert_eq!(row, if reaches_sse { "c-sse4.2" } else { "plain" }, "{kernel}");
        }
    }
}
