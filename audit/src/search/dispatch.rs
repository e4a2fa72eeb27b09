//! Tells variants for run-time dispatch from copies that are each always used.
//!
//! A program that asks what the processor can do, and has a copy that only some can run, chooses
//! at run time. A plainer copy is its fallback if both are reached through pointers, or if each
//! function that uses the plainer one can take a way through the other instead. Any other copy
//! stands alone.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::measure::Found;
use crate::code::{Flow, Step, blocks};
use crate::elf::Image;
use crate::report::Variant;

/// Takes the copies of each function of the source. Each group has its widest variant first.
pub fn group(
    image: &Image<'_>,
    sources: impl IntoIterator<Item = Vec<Found>>,
) -> Vec<Vec<Variant>> {
    let callers = OnceCell::new();
    sources.into_iter().flat_map(|copies| group_copies(image, copies, &callers)).collect()
}

fn group_copies(
    image: &Image<'_>,
    mut copies: Vec<Found>,
    callers: &OnceCell<Option<Callers>>,
) -> Vec<Vec<Variant>> {
    copies.sort_by_key(|Found { variant, function, .. }| {
        (Reverse((variant.vector_bits, variant.instruction_set)), *function)
    });
    copies.dedup_by_key(|copy| copy.function);
    let is_optional = |copy: &&Found| copy.variant.instruction_set.is_optional();
    let optional: Vec<_> = copies.iter().filter(is_optional).map(|copy| copy.function).collect();
    let differ =
        copies.iter().any(|copy| copy.variant.instruction_set != copies[0].variant.instruction_set);
    let callers = (differ && !optional.is_empty())
        .then(|| callers.get_or_init(|| Callers::of(image)).as_ref())
        .flatten();
    let mut groups = vec![Vec::new()];
    for copy in copies {
        let is_chosen = callers.is_some_and(|callers| {
            is_optional(&&copy) || is_fallback(image, callers, &copy, &optional)
        });
        if is_chosen {
            groups[0].push(copy.variant);
        } else {
            groups.push(vec![copy.variant]);
        }
    }
    groups.retain(|group| !group.is_empty());
    groups
}

/// `optional` is the functions with a copy that only some processors can run.
fn is_fallback(image: &Image<'_>, callers: &Callers, copy: &Found, optional: &[usize]) -> bool {
    let calls_optional = |caller: &usize| optional.iter().any(|&it| callers.0[it].contains(caller));
    let chooses = |caller: usize| {
        let callee = |step: &Step| image.function_at(step.target()?);
        blocks::can_run_without(
            &image.code(&image.functions[caller]).steps(),
            |step| callee(step).is_some_and(|callee| optional.contains(&callee)),
            |step| step.address == copy.address || callee(step) == Some(copy.function),
        )
    };
    let own = &callers.0[copy.function];
    if calls_optional(&copy.function) {
        chooses(copy.function)
    } else if own.iter().any(calls_optional) {
        own.iter().all(|&caller| chooses(caller))
    } else if own.is_empty() {
        let is_main = image.functions[copy.function].names.contains(&"main");
        !is_main && optional.iter().any(|&it| callers.0[it].is_empty() || callers.is_helper(it))
    } else {
        callers.is_helper(copy.function) && optional.iter().any(|&it| callers.is_helper(it))
    }
}

/// For each function, those that call it by name.
struct Callers(Vec<BTreeSet<usize>>);

impl Callers {
    /// `None` if the program never asks about the processor.
    fn of(image: &Image<'_>) -> Option<Self> {
        let mut callers = vec![BTreeSet::new(); image.functions.len()];
        let mut detects = image.names_a_detector;
        for (index, function) in image.functions.iter().enumerate() {
            image.code(function).outline(|outline| {
                detects |= outline.detects;
                if let Flow::Call(Some(target)) | Flow::Jump(target) | Flow::Branch(target) =
                    outline.flow
                    && let Some(callee) =
                        image.function_at(target).filter(|&callee| callee != index)
                {
                    callers[callee].insert(index);
                }
            });
        }
        detects.then_some(Self(callers))
    }

    /// Whether it is called, but only by functions that are reached through pointers.
    fn is_helper(&self, function: usize) -> bool {
        !self.0[function].is_empty()
            && self.0[function].iter().all(|&caller| self.0[caller].is_empty())
    }
}
