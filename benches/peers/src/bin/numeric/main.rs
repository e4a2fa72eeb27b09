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

use pagesum_bench_figures::run_parts;

fn main() {
    println!("Kernel: {}", pagesum::cpu::Kernel::best());
    run_parts(&[("peers", peers::run), ("sum", sum::run), ("functions", functions::run)]);
}
