//! Timing that survives a noisy machine: contenders take turns, and medians are compared.

use std::time::Instant;

/// One round of one contender. It returns its own measurement, so that set-up stays untimed.
pub type Contender<'a> = Box<dyn FnMut() -> f64 + 'a>;

/// The seconds that `work` takes.
pub fn time(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

/// The middle value.
pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Runs every contender once per round, after one round of warm-up, and returns their medians.
pub fn interleave(rounds: usize, contenders: &mut [Contender<'_>]) -> Vec<f64> {
    let mut samples = vec![Vec::new(); contenders.len()];
    let mut order: Vec<_> = (0..contenders.len()).collect();
    for round in 0..=rounds {
        // So that nobody always follows the same neighbour.
        fastrand::shuffle(&mut order);
        for &index in &order {
            let sample = contenders[index]();
            if round > 0 {
                samples[index].push(sample);
            }
        }
    }
    samples.into_iter().map(median).collect()
}

/// Prints a Markdown table between the markers by which `benches/run` finds its place in the docs.
pub fn print_table(figure: &str, header: &[&str], rows: &[Vec<String>]) {
    println!("<!-- figure: {figure} -->");
    println!("| {} |", header.join(" | "));
    println!("|{}", "---|".repeat(header.len()));
    for row in rows {
        println!("| {} |", row.join(" | "));
    }
    println!("<!-- end -->");
}
