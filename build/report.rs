//! What the build did, written out for `src/cpu/build_report.rs`.

#[derive(Default)]
pub struct Report {
    pub c_compiler: String,
    pub c_variants: Vec<CVariant>,
    pub rust_compiler: String,
    pub rust_flags: String,
    /// One line each.
    pub warnings: Vec<String>,
}

/// Its `Debug` form is the Rust expression for the library's struct of the same name.
#[derive(Debug)]
#[allow(dead_code, reason = "read through `Debug`")]
pub struct CVariant {
    pub name: String,
    pub flags: String,
    pub failure: Option<String>,
}

impl Report {
    pub fn to_rust(&self) -> String {
        let Self { c_compiler, c_variants, rust_compiler, rust_flags, warnings } = self;
        format!(
            "BuildReport {{
    c_compiler: {c_compiler:?},
    c_variants: &{c_variants:?},
    rust_compiler: {rust_compiler:?},
    rust_flags: {rust_flags:?},
    warnings: &{warnings:?},
}}
"
        )
    }
}
