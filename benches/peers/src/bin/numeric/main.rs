//! `Numeric` beside its peers.
//!
//! Arguments pick the parts: `peers`, `sum`, `functions`.
//! `PAGESUM_BENCH_QUICK=1` only checks that everything runs.

mod functions;
mod gmp;
mod mpdecimal;
mod peers;
mod server;
mod sum;
mod workload;

use std::process::ExitCode;

fn main() -> ExitCode {
    let mut modes: Vec<_> = std::env::args().skip(1).collect();
    if modes.is_empty() {
        modes.extend(["peers", "sum", "functions"].map(String::from));
    }
    println!("Kernel: {}", pagesum::cpu::Kernel::best());
    for mode in modes {
        match mode.as_str() {
            "peers" => peers::run(),
            "sum" => sum::run(),
            "functions" => functions::run(),
            _ => {
                eprintln!("unknown mode {mode:?}: the modes are peers, sum and functions");
                return ExitCode::FAILURE;
            }
        }
    }
    ExitCode::SUCCESS
}
