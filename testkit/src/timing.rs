//! The timing harness of every benchmark in Rust. `ci/lib/timing.py` is the one for Python.
//!
//! A shared machine changes speed from one second to the next. So the contenders take turns, in a
//! new random order in each round, and a change in speed affects all of them alike.

use std::hint::black_box;
use std::time::Instant;

/// The usual number of rounds.
pub const ROUNDS: usize = 11;

/// One round of one contender. It returns its own measurement, so that set-up stays untimed.
pub type Contender<'a, T = f64> = Box<dyn FnMut() -> T + 'a>;

/// Whether `PAGESUM_BENCH_QUICK` asks for a tiny run, which only shows that a benchmark works.
pub fn quick() -> bool {
    std::env::var_os("PAGESUM_BENCH_QUICK").is_some_and(|value| !value.is_empty() && value != "0")
}

/// The seconds that `work` takes.
pub fn time(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

/// A contender that gives nanoseconds per operation, and repeats short work until it can be timed.
///
/// `run` takes a number of passes, of `operations` each, and returns the seconds that they took.
pub fn calibrated<'a>(operations: usize, mut run: impl FnMut(usize) -> f64 + 'a) -> Contender<'a> {
    let least_seconds = if quick() { 0.0001 } else { 0.01 };
    let mut passes = 1;
    while run(passes) < least_seconds {
        passes *= 2;
    }
    Box::new(move || run(passes) * 1e9 / (passes * operations) as f64)
}

/// A contender that gives nanoseconds per call of `operation`, which gets each input in turn. The
/// time includes dropping the result.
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

/// Runs every contender once per round, after one round of warm-up, and returns the measurements
/// by contender and round. A [`quick`] run has only one round after the warm-up.
pub fn interleave<T>(rounds: usize, contenders: &mut [Contender<'_, T>]) -> Vec<Vec<T>> {
    let mut samples: Vec<_> = contenders.iter().map(|_| Vec::new()).collect();
    let mut order: Vec<_> = (0..contenders.len()).collect();
    for round in 0..=if quick() { 1 } else { rounds } {
        fastrand::shuffle(&mut order);
        for &index in &order {
            let sample = contenders[index]();
            if round > 0 {
                samples[index].push(sample);
            }
        }
    }
    samples
}

/// The median of each contender's measurements in [`interleave`].
pub fn medians(rounds: usize, contenders: &mut [Contender<'_>]) -> Vec<f64> {
    interleave(rounds, contenders).into_iter().map(median).collect()
}

/// The middle value, or the mean of the two in the middle.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let values = sorted(values);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// The mean of the shortest third of some times. Use it for a disk that is throttled in bursts,
/// where most rounds may be slow.
pub fn best_third(times: impl IntoIterator<Item = f64>) -> f64 {
    let times = sorted(times);
    let count = times.len().div_ceil(3);
    times[..count].iter().sum::<f64>() / count as f64
}

/// The median of the ratios between two contenders' measurements, taken round by round.
pub fn median_ratio(dividends: &[f64], divisors: &[f64]) -> f64 {
    assert_eq!(dividends.len(), divisors.len());
    median(dividends.iter().zip(divisors).map(|(dividend, divisor)| dividend / divisor))
}

fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values = Vec::from_iter(values);
    assert!(!values.is_empty(), "there are no measurements");
    values.sort_by(f64::total_cmp);
    values
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn each_round_runs_everyone_in_a_new_order_and_the_warm_up_is_dropped() {
        fastrand::seed(1);
        let calls = &RefCell::new(Vec::new());
        let mut contenders = [0, 1, 2].map(|id| -> Contender<'_, _> {
            Box::new(move || {
                let round = calls.borrow().len() / 3;
                calls.borrow_mut().push(id);
                (id, round)
            })
        });
        let rounds = if quick() { 1 } else { 60 };
        let expected = [0, 1, 2].map(|id| Vec::from_iter((1..=rounds).map(|round| (id, round))));
        assert_eq!(interleave(60, &mut contenders), expected);
        assert!(quick() || BTreeSet::from_iter(calls.borrow().chunks(3)).len() == 6);
    }

    #[test]
    fn the_statistics_ignore_slow_rounds() {
        assert_eq!((median([90.0, 1.0, 2.0]), median([90.0, 1.0, 4.0, 2.0])), (2.0, 3.0));
        assert_eq!((best_third([5.0]), best_third([90.0, 3.0, 80.0, 1.0, 70.0])), (5.0, 2.0));
        // The ratio of the medians would be 4.
        assert_eq!(median_ratio(&[2.0, 20.0, 40.0], &[1.0, 10.0, 5.0]), 2.0);
    }
}
