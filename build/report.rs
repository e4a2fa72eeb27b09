//! What the build did, written out for `src/cpu/build_report.rs`.

use crate::table::Table;
use crate::under_miri;

#[derive(Default)]
pub struct Report {
    pub c_compiler: String,
    pub rust_compiler: String,
    pub rust_flags: String,
    /// In the order of [`Table::rows`].
    pub rows: Vec<Row>,
    /// One line each.
    pub warnings: Vec<String>,
}

/// One algorithm in one variant.
pub struct Row {
    pub algorithm: String,
    pub variant: String,
    pub features: Vec<String>,
    /// Whether there is C for it, built or not.
    pub has_c: bool,
    /// Those that were seen to be in force.
    pub c_flags: String,
    pub c_failure: Option<String>,
}

impl Report {
    /// With no C kernel built yet.
    pub fn new(table: &Table) -> Self {
        let unbuilt =
            if under_miri() { "Miri runs no C" } else { "the `c-kernels` feature is off" };
        let rows = table.rows().map(|(algorithm, variant)| Row {
            algorithm: algorithm.name.clone(),
            variant: variant.name.clone(),
            features: algorithm.features(variant).map(|feature| feature.name().into()).collect(),
            has_c: algorithm.has_c_for(variant),
            c_flags: String::new(),
            c_failure: Some(
                if algorithm.has_c_for(variant) { unbuilt } else { "it has no C" }.into(),
            ),
        });
        Self { rows: rows.collect(), ..Self::default() }
    }

    pub fn to_rust(&self) -> String {
        let Self { c_compiler, rust_compiler, rust_flags, rows, warnings } = self;
        let rows: String = rows.iter().map(Row::to_rust).collect();
        format!(
            "BuildReport {{
    c_compiler: {c_compiler:?},
    rust_compiler: {rust_compiler:?},
    rust_flags: {rust_flags:?},
    rows: &[\n{rows}    ],
    warnings: &{warnings:?},
}}
"
        )
    }
}

impl Row {
    fn to_rust(&self) -> String {
        let Self { algorithm, variant, features, c_flags, c_failure, .. } = self;
        format!(
            "        Row {{ algorithm: {algorithm:?}, variant: {variant:?}, \
             features: &{features:?}, c_flags: {c_flags:?}, c_failure: {c_failure:?} }},\n"
        )
    }
}
