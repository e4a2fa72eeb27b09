//! Runs the workloads for the scripts. All output is tab-separated.
//!
//! ```text
//! info             the kernels, best first, the build's warnings, and the workloads
//! check KERNEL...  checks every workload's answer
//! trace KERNEL...  marks one call of each traced workload for a tracer
//! time             answers each input line `KERNEL WORKLOAD MICROSECONDS` with nanoseconds per unit
//! ```
//!
//! The kernel `default` is whichever the library picks. `time` checks what it measures; `trace`
//! leaves that to `check`, since an emulator would log it too.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::error::Error;
use std::time::{Duration, Instant};

use pagesum::cpu::{self, Kernel};

use crate::{Choice, Prepared, Workload};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// The program's exit code.
#[unsafe(no_mangle)]
pub extern "C" fn probe_main() -> i32 {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["info"] => {
            info();
            Ok(())
        }
        ["check", kernels @ ..] => kernels.iter().copied().try_for_each(check),
        ["trace", kernels @ ..] => kernels.iter().copied().try_for_each(trace),
        ["time"] => time(),
        _ => Err("usage: info | check KERNEL... | trace KERNEL... | time".into()),
    };
    outcome.inspect_err(|error| eprintln!("{error}")).map_or(1, |()| 0)
}

fn info() {
    println!("chosen\t{}", Kernel::best());
    for info in cpu::kernels() {
        match info.kernel() {
            Ok(kernel) => println!("runs\t{kernel}\nflags\t{kernel}: {}", info.flags()),
            Err(error) => println!("refused\t{error}"),
        }
    }
    cpu::build_warnings().iter().for_each(|warning| println!("warning\t{warning}"));
    for choice in Choice::all() {
        choice.workloads().for_each(|workload| println!("case\t{}/{choice}", workload.name));
    }
    let algorithms = crate::workloads().filter_map(|workload| workload.traced_as);
    algorithms.for_each(|algorithm| println!("traced\t{algorithm}"));
}

fn checked(workload: &Workload, choice: Choice) -> Outcome<Prepared> {
    let mut prepared = (workload.prepare)(choice);
    match prepared.gives_right_answer() {
        true => Ok(prepared),
        false => Err(format!("{choice} gives a wrong answer for `{}`", workload.name).into()),
    }
}

fn check(kernel: &str) -> Outcome {
    let choice = Choice::by_name(kernel)?;
    // What comes from memory runs the same code as one page, and takes long under an emulator.
    for workload in choice.workloads().filter(|workload| workload.name != "dram") {
        checked(workload, choice)?;
        println!("{choice}\t{}", workload.name);
    }
    Ok(())
}

/// Prints the units of work between each pair of marks, and where this program was loaded.
fn trace(kernel: &str) -> Outcome {
    unsafe extern "C" {
        safe fn raise(signal: i32) -> i32;
    }
    /// Ignored unless a tracer is there to see it.
    const SIGWINCH: i32 = 28;

    let choice = Choice::by_name(kernel)?;
    for workload in choice.workloads().filter(|workload| workload.traced_as.is_some()) {
        let mut prepared = (workload.prepare)(choice);
        // Once before, so that the allocator has what the call needs.
        prepared.run();
        raise(SIGWINCH);
        prepared.run();
        raise(SIGWINCH);
        println!("{choice}\t{}\t{}\t{:p}", workload.name, workload.units, probe_main as *const ());
    }
    Ok(())
}

fn time() -> Outcome {
    let mut ready = HashMap::new();
    for line in std::io::stdin().lines() {
        let line = line?;
        let [kernel, name, micros] = line.split(' ').collect::<Vec<_>>()[..] else {
            return Err(format!("cannot read `{line}`").into());
        };
        let choice = Choice::by_name(kernel)?;
        let workload = (choice.workloads().find(|workload| workload.name == name))
            .ok_or_else(|| format!("no workload is called {name}"))?;
        let prepared = match ready.entry((kernel.to_owned(), workload.name)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(checked(workload, choice)?),
        };
        let length = Duration::from_micros(micros.parse()?);
        println!("{}", nanoseconds_per_call(prepared, length) / workload.units as f64);
    }
    Ok(())
}

/// The quickest of several stretches, since whatever else runs can only add time.
fn nanoseconds_per_call(prepared: &mut Prepared, length: Duration) -> f64 {
    /// Long enough to hide the reading of the clock.
    const STRETCH: Duration = Duration::from_micros(50);

    let (start, mut calls, mut best) = (Instant::now(), 1, f64::INFINITY);
    while best.is_infinite() || start.elapsed() < length {
        let stretch = Instant::now();
        (0..calls).for_each(|_| prepared.run());
        match stretch.elapsed() {
            elapsed if elapsed < STRETCH => calls *= 2,
            elapsed => best = best.min(elapsed.as_nanos() as f64 / f64::from(calls)),
        }
    }
    best
}
