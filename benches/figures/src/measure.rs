//! How long and how often to time.

use std::hint::black_box;

use pagesum_testkit::{Contender, time};

/// Whether to run at a tiny size, only to see that the benchmark works.
pub fn quick() -> bool {
    std::env::var_os("PAGESUM_BENCH_QUICK").is_some_and(|value| value != "0")
}

pub fn rounds() -> usize {
    if quick() { 1 } else { 11 }
}

/// A contender that gives nanoseconds per operation. `run` does that many passes of `operations`
/// each, and returns the seconds.
pub fn calibrated<'a>(operations: usize, mut run: impl FnMut(usize) -> f64 + 'a) -> Contender<'a> {
    let least_seconds = if quick() { 0.0001 } else { 0.01 };
    let mut passes = 1;
    while run(passes) < least_seconds {
        passes *= 2;
    }
    Box::new(move || run(passes) * 1e9 / (passes * operations) as f64)
}

/// Times `operation` on each input in turn, with the making and dropping of its result.
pub fn over<'a, I: 'a, R>(
    inputs: Vec<I>,
    mut operation: impl FnMut(&I) -> R + 'a,
) -> Contender<'a> {
    calibrated(inputs.len(), move |passes| {
        time(|| {
            for _ in 0..passes {
                for input in black_box(&inputs) {
                    black_box(&operation(input));
                }
            }
        })
    })
}

/// Three significant digits, or all before the point.
pub fn figure(value: f64) -> String {
    let places = (2 - value.abs().log10().floor() as i32).clamp(0, 2) as usize;
    format!("{value:.places$}")
}
