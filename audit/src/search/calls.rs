//! Walks down from a function to those that it calls.

use std::collections::{BTreeSet, HashMap};

use super::measure::{Found, Measure};
use crate::code::Step;
use crate::elf::Image;

pub struct Descent<'a, 'b> {
    image: &'a Image<'b>,
    measure: fn(&[Step]) -> Option<Measure>,
    /// Each function that was read, with those that it calls.
    known: HashMap<usize, (Option<Measure>, BTreeSet<usize>)>,
}

impl<'a, 'b> Descent<'a, 'b> {
    pub fn new(image: &'a Image<'b>, measure: fn(&[Step]) -> Option<Measure>) -> Self {
        Self { image, measure, known: HashMap::new() }
    }

    /// What is found in the roots, or else in the nearest functions below them that have anything.
    pub fn nearest(&mut self, roots: Vec<usize>, max_calls: usize) -> Vec<Found> {
        let (image, mut seen, mut level) =
            (self.image, BTreeSet::from_iter(roots.iter().copied()), roots);
        for _ in 0..=max_calls {
            let (mut found, mut below) = (Vec::new(), Vec::new());
            for function in level {
                let (measure, callees) = self.known.entry(function).or_insert_with(|| {
                    let steps = image.code(&image.functions[function]).steps();
                    let callees = steps.iter().filter_map(|step| image.function_at(step.target()?));
                    ((self.measure)(&steps), callees.collect())
                });
                found.extend(measure.map(|measure| measure.in_function(image, function)));
                below.extend(callees.iter().filter(|&&callee| seen.insert(callee)));
            }
            if !found.is_empty() {
                return found;
            }
            level = below;
        }
        Vec::new()
    }
}
