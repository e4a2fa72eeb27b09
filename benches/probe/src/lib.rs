//! Runs each workload on each kernel, for the scripts in `ci/`. All output is tab-separated.
//!
//! ```text
//! info                   the kernels, best first, and the build's warnings
//! check KERNEL...        only checks the answers
//! count KERNEL...        marks one call of each workload for a tracer
//! time MILLIS KERNEL...  nanoseconds per unit of each workload
//! ```
//!
//! The kernel `default` is whichever the library picks. Nothing is measured before it is checked.

#[path = "../../../tests/checksum/reference.rs"]
mod reference;
mod workloads;

use std::time::{Duration, Instant};

use pagesum::cpu::{self, Kernel};
use workloads::Workload;

/// The program's exit code.
#[unsafe(no_mangle)]
pub extern "C" fn probe_main() -> i32 {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["info"] => {
            info();
            Ok(())
        }
        ["check", kernels @ ..] => measure(kernels, |_| 0.0),
        ["count", kernels @ ..] => measure(kernels, mark_one_call),
        ["time", millis, kernels @ ..] => match millis.parse().map(Duration::from_millis) {
            Ok(length) => measure(kernels, |workload| nanoseconds(workload, length)),
            Err(error) => Err(format!("{millis}: {error}")),
        },
        _ => Err("usage: info | check KERNEL... | count KERNEL... | time MILLIS KERNEL...".into()),
    };
    outcome.inspect_err(|error| eprintln!("{error}")).map_or(1, |()| 0)
}

fn info() {
    println!("chosen\t{}", Kernel::best());
    for info in cpu::kernels() {
        match info.kernel() {
            Ok(kernel) => println!("runs\t{kernel}"),
            Err(error) => println!("refused\t{error}"),
        }
    }
    cpu::build_warnings().iter().for_each(|warning| println!("warning\t{warning}"));
}

fn measure(kernels: &[&str], figure: impl Fn(&mut Workload) -> f64) -> Result<(), String> {
    for &name in kernels {
        let kernel = (name != "default").then(|| Kernel::by_name(name)).transpose();
        for mut workload in workloads::all(kernel.map_err(|error| format!("{name}: {error}"))?) {
            if !workload.right {
                return Err(format!("{name} gives a wrong answer for `{}`", workload.name));
            }
            let figure = figure(&mut workload);
            println!("{name}\t{}\t{figure}", workload.name);
        }
    }
    Ok(())
}

/// Returns the units of work between the marks.
fn mark_one_call(workload: &mut Workload) -> f64 {
    unsafe extern "C" {
        safe fn raise(signal: i32) -> i32;
    }
    /// Ignored unless a tracer is there to see it.
    const SIGWINCH: i32 = 28;

    // Once before, so that the allocator has what the call needs.
    (workload.run)();
    raise(SIGWINCH);
    (workload.run)();
    raise(SIGWINCH);
    workload.units as f64
}

fn nanoseconds(workload: &mut Workload, length: Duration) -> f64 {
    const CALLS_PER_CLOCK_READ: usize = 64;
    let start = Instant::now();
    let mut calls = 0;
    while calls == 0 || start.elapsed() < length {
        (0..CALLS_PER_CLOCK_READ).for_each(|_| (workload.run)());
        calls += CALLS_PER_CLOCK_READ;
    }
    start.elapsed().as_nanos() as f64 / (calls * workload.units) as f64
}
