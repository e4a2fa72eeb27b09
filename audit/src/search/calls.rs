//! Walks down from a function to those that it calls.

use std::collections::BTreeSet;

use super::measure::{Found, Measure};
use crate::code::Step;
use crate::elf::Image;

/// What `measure` finds in the roots, or else in the nearest functions below them that have anything.
pub fn nearest(
    image: &Image<'_>,
    roots: Vec<usize>,
    max_calls: usize,
    measure: impl Fn(&[Step]) -> Option<Measure>,
) -> Vec<Found> {
    let mut seen = BTreeSet::from_iter(roots.iter().copied());
    let mut level = roots;
    for _ in 0..=max_calls {
        let (mut found, mut below) = (Vec::new(), Vec::new());
        for function in level {
            let steps = image.code(&image.functions[function]).steps();
            found.extend(measure(&steps).map(|measure| measure.in_function(image, function)));
            let callees = steps.iter().filter_map(|step| image.function_at(step.target()?));
            below.extend(callees.filter(|&callee| seen.insert(callee)));
        }
        if !found.is_empty() {
            return found;
        }
        level = below;
    }
    Vec::new()
}
