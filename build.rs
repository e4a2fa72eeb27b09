//! Compiles `kernels/` once per instruction set, with flags that nothing can take away, and judges
//! the result. `docs/build-flags.md` describes the rules.

#[cfg(feature = "c-kernels")]
#[path = "build/c_family/mod.rs"]
mod c_family;
#[path = "build/report.rs"]
mod report;
#[path = "build/rust_family.rs"]
mod rust_family;
#[cfg_attr(not(feature = "c-kernels"), allow(dead_code))]
#[path = "build/table.rs"]
mod table;

use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::{env, fs};

use report::Report;
use table::Table;

/// The architectures for which `Cargo.toml` takes the io-uring crate.
const IO_URING: [&str; 5] = ["x86_64", "aarch64", "riscv64", "loongarch64", "powerpc64"];

fn main() -> ExitCode {
    println!("cargo::rerun-if-changed=kernels");
    println!("cargo::rerun-if-changed=build/c_family/canary.c");
    let table = Table::read(&cargo_variable("CARGO_CFG_TARGET_ARCH"));
    let prefix = symbol_prefix();
    println!("cargo::rustc-env=PAGESUM_SYMBOL_PREFIX={prefix}");

    println!("cargo::rustc-check-cfg=cfg(has_io_uring)");
    if cargo_variable("CARGO_CFG_TARGET_OS") == "linux" && IO_URING.contains(&&*table.architecture)
    {
        println!("cargo::rustc-cfg=has_io_uring");
    }

    let mut report = Report::new(&table);
    #[cfg(feature = "c-kernels")]
    if !under_miri()
        && let Err(fault) = c_family::build(&table, &prefix, &mut report)
    {
        eprintln!("error: {fault}");
        return ExitCode::FAILURE;
    }

    // The profile is the application's own choice, so strict mode judges only the C family.
    let strict = setting("PAGESUM_STRICT").is_some_and(|value| value != "0");
    if strict && !report.warnings.is_empty() {
        report.warnings.iter().for_each(|warning| eprintln!("error: {warning}"));
        eprintln!("PAGESUM_STRICT is set, so the build stops here.");
        return ExitCode::FAILURE;
    }

    rust_family::describe(&table, &mut report);
    println!("cargo::rustc-check-cfg=cfg(portable_vectors, values(any()))");
    println!("cargo::rustc-cfg=portable_vectors={:?}", rust_family::portable_vectors(&table));
    for algorithm in &table.algorithms {
        println!("cargo::rustc-check-cfg=cfg(pagesum_c_{}, values(any()))", algorithm.name);
    }
    for row in report.rows.iter().filter(|row| row.c_failure.is_none()) {
        println!("cargo::rustc-cfg=pagesum_c_{}={:?}", row.algorithm, row.variant);
    }
    report.warnings.iter().for_each(|warning| println!("cargo::warning={warning}"));
    for (name, text) in
        [("build_report.rs", report.to_rust()), ("features.rs", rust_family::macros(&table))]
    {
        fs::write(out_dir().join(name), text).expect("OUT_DIR is writable");
    }
    ExitCode::SUCCESS
}

/// Keeps apart the C symbols of two copies of this crate in one program. It covers the sources too,
/// since two Git revisions can bear the same version.
fn symbol_prefix() -> String {
    let entries = fs::read_dir("kernels").expect("kernels/ is readable");
    let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    files.retain(|path| path.extension().is_some_and(|suffix| suffix == "c" || suffix == "h"));
    files.sort();
    let hash = (files.iter())
        .flat_map(|path| fs::read(path).unwrap_or_else(|error| panic!("{path:?}: {error}")))
        .fold(0x811C_9DC5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(16_777_619));
    let version = cargo_variable("CARGO_PKG_VERSION").replace(['.', '-', '+'], "_");
    format!("pagesum_{version}_{hash:08x}_")
}

fn cargo_variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name}"))
}

/// Miri runs neither C nor `asm!`, so only the plain Rust kernels are of use.
fn under_miri() -> bool {
    env::var_os("CARGO_CFG_MIRI").is_some()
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
