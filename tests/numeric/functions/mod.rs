//! Exponentials, logarithms, powers and the functions on integers.

#[cfg(all(unix, not(pagesum_lean)))]
mod differential;
#[cfg(all(unix, not(pagesum_lean)))]
mod generate;
mod known;

use crate::case::{Case, abridge};
use crate::{ours, recorded};

/// The server's answers, where they are correctly rounded.
fn recorded_cases() -> impl Iterator<Item = (Case, &'static str)> {
    recorded::read(include_str!("recorded.txt"))
}

#[test]
fn the_functions_give_the_recorded_answers() {
    assert!(recorded_cases().count() > 1000);
    for (case, recorded) in recorded_cases() {
        assert_eq!(abridge(&ours::answer(&case)), recorded, "{case}");
    }
}
