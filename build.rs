//! Compiles `kernels/` once per instruction set, with flags that nothing can take away, and checks
//! the result. `docs/build-flags.md` describes the rules.

#[cfg(feature = "c-kernels")]
#[path = "build/c_family.rs"]
mod c_family;
#[cfg(feature = "c-kernels")]
#[path = "build/machine_code.rs"]
mod machine_code;
#[path = "build/report.rs"]
mod report;
#[path = "build/rust_family.rs"]
mod rust_family;
#[cfg_attr(not(feature = "c-kernels"), allow(dead_code))]
#[path = "build/table.rs"]
mod table;
#[cfg(feature = "c-kernels")]
#[path = "build/user_flags.rs"]
mod user_flags;

use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::{env, fs};

use report::Report;
use table::Table;

fn main() -> ExitCode {
    println!("cargo::rerun-if-changed=kernels");
    println!("cargo::rerun-if-changed=build/guard.h");
    let table = Table::read(&cargo_variable("CARGO_CFG_TARGET_ARCH"));
    println!("cargo::rustc-check-cfg=cfg(pagesum_c, values({}))", table.quoted_names.join(", "));
    let prefix = symbol_prefix(&table);
    println!("cargo::rustc-env=PAGESUM_SYMBOL_PREFIX={prefix}");

    let mut report = Report::default();
    #[cfg(feature = "c-kernels")]
    c_family::build(&table, &prefix, &mut report);

    // The profile is the application's own choice, so strict mode judges only the C family.
    let strict = setting("PAGESUM_STRICT").is_some_and(|value| value != "0");
    if strict && !report.warnings.is_empty() {
        report.warnings.iter().for_each(|warning| eprintln!("error: {warning}"));
        eprintln!("PAGESUM_STRICT is set, so the build stops here.");
        return ExitCode::FAILURE;
    }

    rust_family::describe(&table, &mut report);
    for variant in report.c_variants.iter().filter(|variant| variant.failure.is_none()) {
        println!("cargo::rustc-cfg=pagesum_c={:?}", variant.name);
    }
    report.warnings.iter().for_each(|warning| println!("cargo::warning={warning}"));
    fs::write(out_dir().join("build_report.rs"), report.to_rust()).expect("OUT_DIR is writable");
    ExitCode::SUCCESS
}

/// Keeps apart the C symbols of two copies of this crate in one program. It covers the sources too,
/// since two Git revisions can bear the same version.
fn symbol_prefix(table: &Table) -> String {
    let files = table.sources.iter().map(|source| format!("kernels/{}.c", source.name));
    let hash = (files.chain(["kernels/kernel.h".to_owned()]))
        .flat_map(|path| fs::read(&path).unwrap_or_else(|error| panic!("{path}: {error}")))
        .fold(0x811C_9DC5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(16_777_619));
    let version = cargo_variable("CARGO_PKG_VERSION").replace(['.', '-', '+'], "_");
    format!("pagesum_{version}_{hash:08x}_")
}

fn cargo_variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name}"))
}

fn out_dir() -> PathBuf {
    env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR").into()
}

/// A variable that the user may set. A blank one counts as unset.
fn setting(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    let value = env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

/// The first line that a compiler prints about itself.
fn version_of(mut compiler: Command) -> std::io::Result<String> {
    let output = compiler.arg("--version").output()?;
    let text = String::from_utf8_lossy(&output.stdout);
    Ok(text.lines().next().unwrap_or("unknown compiler").to_owned())
}
