//! Gives the Rust kernels their features. A build script cannot set the rest of Rust's code
//! generation: it can only say when that is too weak.

use std::env;
use std::process::Command;

use crate::report::Report;
use crate::table::{Feature, Table};
use crate::{cargo_variable, under_miri, version_of};

/// The `-C` options that bear on a kernel's speed.
const REPORTED: [&str; 6] = [
    "target-cpu",
    "target-feature",
    "no-vectorize-loops",
    "no-vectorize-slp",
    "no-prepopulate-passes",
    "llvm-args",
];

/// The table's features as macros, since attributes and detection take only literals.
/// `src/cpu/mod.rs` describes them.
pub fn macros(table: &Table) -> String {
    let (mut arms, mut all) = (String::new(), Vec::new());
    for (algorithm, variant) in table.rows() {
        let names: Vec<_> = algorithm.features(variant).map(Feature::name).collect();
        let attribute = match variant.portable {
            true => String::new(),
            false => format!("#[target_feature(enable = {:?})]", names.join(",")),
        };
        let (algorithm, variant) = (&algorithm.name, &variant.name);
        arms +=
            &format!("    ({algorithm}, {variant}, $($f:item)*) => {{ $({attribute} $f)* }};\n");
        all.extend(names.into_iter().filter(|name| !all.contains(name)).collect::<Vec<_>>());
    }

    let family = if table.architecture == "x86_64" { "x86" } else { &table.architecture };
    let detected: String = (all.iter())
        .map(|name| format!("({name:?}, std::arch::is_{family}_feature_detected!({name:?})), "))
        .collect();

    let widest_first = table.variants.iter().rev().filter(|it| !it.portable && it.only.is_none());
    let targets: String = widest_first
        .map(|variant| {
            let names: Vec<_> = variant.features.iter().map(Feature::name).collect();
            format!("\"{}+{}\", ", table.architecture, names.join("+"))
        })
        .collect();
    let dispatcher = match targets.is_empty() {
        true => String::new(),
        false => format!("#[multiversion::multiversion(targets({targets}))]"),
    };

    format!(
        "macro_rules! compiled_for {{\n{arms}}}
macro_rules! detect_features {{ () => {{ [{detected}] }}; }}
#[allow(unused_macros)]
macro_rules! dispatched {{ ($($f:item)*) => {{ $({dispatcher} $f)* }}; }}
"
    )
}

/// The intrinsics that the portable kernels may use, since every processor of the target has them.
pub fn portable_vectors(table: &Table) -> &'static str {
    let features = env::var("CARGO_CFG_TARGET_FEATURE").unwrap_or_default();
    let has = |wanted| features.split(',').any(|feature| feature == wanted);
    match &*table.architecture {
        _ if under_miri() => "none",
        "x86_64" if has("sse2") => "sse2",
        "aarch64" if has("neon") && cargo_variable("CARGO_CFG_TARGET_ENDIAN") == "little" => "neon",
        _ => "none",
    }
}

pub fn describe(table: &Table, report: &mut Report) {
    let rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    report.rust_compiler = version_of(rustc).unwrap_or("rustc".to_owned());

    let options = codegen_options(&env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default());
    let from_flags = options.iter().rev().find_map(|option| option.strip_prefix("opt-level="));
    let origin = if from_flags.is_some() { "RUSTFLAGS" } else { "the profile" };
    let level = from_flags.map_or_else(|| cargo_variable("OPT_LEVEL"), str::to_owned);

    let reported = |option: &&String| REPORTED.iter().any(|name| option.starts_with(name));
    let listed: String =
        options.iter().filter(reported).map(|option| format!(" -C {option}")).collect();
    report.rust_flags = format!("-C opt-level={level}{listed}");
    println!("cargo::rustc-check-cfg=cfg(pagesum_unoptimized)");
    if level == "0" {
        println!("cargo::rustc-cfg=pagesum_unoptimized");
    }

    if under_miri() || !can_be_chosen(table, report) {
        return;
    }
    const LEAD: &str = "the Rust kernels are in use, and are not fully vectorized";
    if !["2", "3"].contains(&level.as_str()) {
        let remedy = match from_flags {
            Some(_) => "use opt-level=3",
            None => "set opt-level = 3 under [profile.<name>.package.pagesum]",
        };
        report.warnings.push(format!("{LEAD}, because of opt-level={level} in {origin}; {remedy}"));
    }
    for option in options.iter().filter(|option| stops_vectorizing(option)) {
        report.warnings.push(format!("{LEAD}, because of `-C {option}` in RUSTFLAGS; remove it"));
    }
}

/// Dispatch prefers any C vector kernel, so Rust runs only where the narrowest of them is missing.
fn can_be_chosen(table: &Table, report: &Report) -> bool {
    let narrowest = table.variants.iter().find(|variant| !variant.portable);
    let name = narrowest.map_or("portable", |variant| &variant.name);
    report.rows.iter().any(|row| row.variant == name && row.has_c && row.c_failure.is_some())
}

/// Every `-C` option, however it was spelled, as `name` or `name=value`.
fn codegen_options(encoded: &str) -> Vec<String> {
    let mut options = Vec::new();
    let mut flags = encoded.split('\x1f');
    while let Some(flag) = flags.next() {
        let option = match flag {
            "-O" => Some("opt-level=3"),
            "-C" | "--codegen" => flags.next(),
            _ => flag.strip_prefix("-C").or(flag.strip_prefix("--codegen=")),
        };
        options.extend(option.map(|option| {
            let (name, value) = option.split_at(option.find('=').unwrap_or(option.len()));
            name.replace('_', "-") + value
        }));
    }
    options
}

fn stops_vectorizing(option: &str) -> bool {
    match option.split_once('=') {
        None => option.starts_with("no-"),
        Some(("llvm-args", arguments)) => arguments.split_whitespace().any(|argument| {
            let (name, value) =
                argument.trim_start_matches('-').split_once('=').unwrap_or_default();
            matches!(
                (name, value),
                ("vectorize-loops" | "vectorize-slp", "false" | "0") | ("force-vector-width", "1")
            )
        }),
        Some(("target-feature", features)) => {
            features.split(',').any(|feature| ["-sse", "-sse2", "-neon"].contains(&feature))
        }
        Some(_) => false,
    }
}
