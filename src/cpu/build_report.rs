//! What build.rs did, for programs that want to show it.

pub(super) struct BuildReport {
    pub c_compiler: &'static str,
    pub c_variants: &'static [CVariant],
    pub rust_compiler: &'static str,
    pub rust_flags: &'static str,
    pub warnings: &'static [&'static str],
}

pub(super) struct CVariant {
    pub name: &'static str,
    pub flags: &'static str,
    /// Why the variant was left out.
    pub failure: Option<&'static str>,
}

pub(super) static BUILD: BuildReport = include!(concat!(env!("OUT_DIR"), "/build_report.rs"));

/// What made this build slower than it should be. Cargo hides the build warnings of a dependency,
/// so they are repeated here.
pub fn build_warnings() -> &'static [&'static str] {
    BUILD.warnings
}
