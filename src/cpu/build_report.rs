//! What build.rs did, for programs that want to show it.

use super::InstructionSet;

pub(super) struct BuildReport {
    pub c_compiler: &'static str,
    pub rust_compiler: &'static str,
    pub rust_flags: &'static str,
    rows: &'static [Row],
    warnings: &'static [&'static str],
}

/// One algorithm in one variant of `kernels/variants.txt`.
pub(super) struct Row {
    algorithm: &'static str,
    variant: &'static str,
    /// All that its code may use, in either family.
    pub features: &'static [&'static str],
    /// Those that were seen to be in force.
    pub c_flags: &'static str,
    /// Why its C code was left out.
    pub c_failure: Option<&'static str>,
}

impl BuildReport {
    /// `None` for an instruction set of another architecture.
    pub fn row(&self, algorithm: &str, instruction_set: InstructionSet) -> Option<&'static Row> {
        let wanted = (algorithm, instruction_set.variant());
        self.rows.iter().find(|row| (row.algorithm, row.variant) == wanted)
    }
}

pub(super) static BUILD: BuildReport = include!(concat!(env!("OUT_DIR"), "/build_report.rs"));

/// What made this build slower than it should be. Cargo hides the build warnings of a dependency,
/// so they are repeated here.
///
/// If C code was left out, the warning names the kernel or the one algorithm that was lost, what
/// runs instead, and the cause. The wording is for people to read, and may change.
pub fn build_warnings() -> &'static [&'static str] {
    BUILD.warnings
}
