//! `Numeric` beside its peers.
//!
//! `cargo run --release -- [peers] [sum] [thresholds]`; the first two are the default.
//! `PAGESUM_BENCH_QUICK=1` only checks that everything runs.

mod gmp;
mod measure;
mod peers;
mod server;
mod sum;
mod thresholds;
mod workload;

use std::process::ExitCode;

fn main() -> ExitCode {
    let mut modes: Vec<_> = std::env::args().skip(1).collect();
    if modes.is_empty() {
        modes.extend(["peers", "sum"].map(String::from));
    }
    println!("Kernel: {}", pagesum::cpu::Kernel::best());
    for mode in modes {
        match mode.as_str() {
            "peers" => peers::run(),
            "sum" => sum::run(),
            "thresholds" => thresholds::run(),
            _ => {
                eprintln!("unknown mode {mode:?}: the modes are peers, sum and thresholds");
                return ExitCode::FAILURE;
            }
        }
    }
    ExitCode::SUCCESS
}
