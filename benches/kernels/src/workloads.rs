//! What a workload is, and the list of them.

use std::fmt;
use std::hint::black_box;

use pagesum::cpu::{Kernel, KernelError};

use crate::{checksum, column, numeric, widths};

/// The gate fails if an algorithm of `kernels/variants.txt` has no traced workload here.
pub fn workloads() -> impl Iterator<Item = &'static Workload> {
    [checksum::WORKLOADS, numeric::WORKLOADS, column::WORKLOADS, widths::WORKLOADS]
        .into_iter()
        .flatten()
}

pub struct Workload {
    pub name: &'static str,
    /// The algorithm's name, if the gate follows this work instruction by instruction. Long work is
    /// only timed.
    pub traced_as: Option<&'static str>,
    /// Pages, products or rows in one call.
    pub units: usize,
    /// The bytes of one unit, where speed is given in bytes.
    pub unit_bytes: Option<usize>,
    pub reach: Reach,
    pub prepare: fn(Choice) -> Prepared,
}

/// The kernels that have code of their own for some work. Plain calls are always measured.
#[derive(Clone, Copy)]
pub enum Reach {
    NoKernel,
    EachKernel,
    /// The C vector kernels. All others run the same plain loops, for which `rust-portable` stands.
    CAndPlainLoops,
}

/// A kernel, or with `None` the library's plain calls, which are named `default`.
#[derive(Clone, Copy)]
pub struct Choice(pub Option<Kernel>);

impl Choice {
    pub fn all() -> impl Iterator<Item = Self> {
        Kernel::available().map(Some).chain([None]).map(Self)
    }

    pub fn by_name(name: &str) -> Result<Self, KernelError> {
        (name != "default").then(|| Kernel::by_name(name)).transpose().map(Self)
    }

    pub fn measures(self, workload: &Workload) -> bool {
        match (self.0.map(Kernel::name), workload.reach) {
            // Only the checksum, whose speed is in bytes, has code for EOR3.
            (Some("c-eor3" | "rust-eor3"), _) => workload.unit_bytes.is_some(),
            (None, _) | (_, Reach::EachKernel) => true,
            (_, Reach::NoKernel) => false,
            (Some(name), Reach::CAndPlainLoops) => {
                name.starts_with("c-") != name.ends_with("-portable")
            }
        }
    }

    pub fn workloads(self) -> impl Iterator<Item = &'static Workload> {
        workloads().filter(move |workload| self.measures(workload))
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0.map_or("default", Kernel::name))
    }
}

/// A workload with its inputs made.
pub struct Prepared(Box<dyn FnMut(Mode) -> bool>);

#[derive(PartialEq)]
enum Mode {
    Run,
    Check,
}

impl Prepared {
    /// `is_right` judges an answer by code that shares nothing with the kernels.
    pub(crate) fn new<S: 'static, T>(
        mut state: S,
        work: impl Fn(&mut S) -> T + 'static,
        is_right: impl Fn(&S, T) -> bool + 'static,
    ) -> Self {
        Self(Box::new(move |mode| {
            let answer = black_box(work(black_box(&mut state)));
            mode == Mode::Check && is_right(&state, answer)
        }))
    }

    pub fn run(&mut self) {
        (self.0)(Mode::Run);
    }

    pub fn gives_right_answer(&mut self) -> bool {
        (self.0)(Mode::Check)
    }
}

pub(crate) fn noise(seed: u64) -> impl Iterator<Item = u64> {
    let next = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    std::iter::successors(Some(seed), next).skip(2).map(|state| state ^ state >> 32)
}
