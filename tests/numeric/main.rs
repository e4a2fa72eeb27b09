//! NUMERIC against a real PostgreSQL 18, against its recorded answers, and against plain arithmetic.
#![cfg(feature = "numeric")]

mod aggregates;
mod allocation;
mod case;
#[cfg(feature = "column")]
mod column;
#[cfg(all(unix, not(pagesum_lean)))]
mod differential;
mod engines;
mod everyday;
mod formats;
mod functions;
#[cfg_attr(any(not(unix), pagesum_lean), allow(dead_code, reason = "for the server"))]
mod generate;
mod identities;
mod interface;
mod ours;
mod recorded;
mod stored;
#[allow(dead_code)]
#[path = "../../src/numeric/thresholds.rs"]
mod thresholds;

use pagesum::numeric::Numeric;

/// The seed of the property tests: `PAGESUM_SEED`, or a fixed one. A failing test shows it.
fn seeded() -> fastrand::Rng {
    let seed = std::env::var("PAGESUM_SEED").map_or(1, |seed| seed.parse().expect("PAGESUM_SEED"));
    println!("PAGESUM_SEED={seed}");
    fastrand::Rng::with_seed(seed)
}

/// A number in the shorthand of [`case::expand`].
#[track_caller]
fn number(shorthand: &str) -> Numeric {
    case::expand(shorthand).parse().unwrap()
}
