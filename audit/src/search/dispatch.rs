//! Tells variants for run-time dispatch from copies that are each always used.
//!
//! A program that asks what the processor can do, and has a copy that only some can run, chooses
//! at run time. A plainer copy is its fallback if it too is reached through a pointer, or from the
//! same caller. Any other copy stands alone, so a scalar one cannot hide behind a wide one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::measure::Found;
use crate::code::Flow;
use crate::elf::Image;
use crate::report::Variant;

/// Each group has its widest variant first.
pub fn group(image: &Image<'_>, mut copies: Vec<Found>) -> Vec<Vec<Variant>> {
    copies.sort_by_key(|Found { variant, function }| {
        (Reverse((variant.vector_bits, variant.instruction_set)), *function)
    });
    copies.dedup_by_key(|copy| copy.function);
    let is_optional = |copy: &Found| copy.variant.instruction_set.is_optional();
    let differ =
        copies.iter().any(|copy| copy.variant.instruction_set != copies[0].variant.instruction_set);
    let mut groups = vec![Vec::new()];
    let callers =
        (differ && copies.iter().any(is_optional)).then(|| callers(image, &copies)).flatten();
    let choosers: BTreeSet<_> = (copies.iter().filter(|copy| is_optional(copy)))
        .flat_map(|copy| callers.iter().flat_map(|callers| &callers[&copy.function]))
        .copied()
        .collect();
    for copy in copies {
        let is_chosen = callers.as_ref().is_some_and(|callers| {
            let own = &callers[&copy.function];
            is_optional(&copy)
                || own.is_empty()
                || own.iter().chain([&copy.function]).any(|it| choosers.contains(it))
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

/// The functions that call each copy by name. `None` if the program never asks about the processor.
fn callers(image: &Image<'_>, copies: &[Found]) -> Option<BTreeMap<usize, BTreeSet<usize>>> {
    let mut callers: BTreeMap<_, _> =
        copies.iter().map(|copy| (copy.function, BTreeSet::new())).collect();
    let mut detects = image.names_a_detector;
    for (index, function) in image.functions.iter().enumerate() {
        image.code(function).outline(|outline| {
            detects |= outline.detects;
            if let Flow::Call(Some(target)) | Flow::Jump(target) | Flow::Branch(target) =
                outline.flow
                && let Some(callee) = image.function_at(target).filter(|&callee| callee != index)
                && let Some(callers) = callers.get_mut(&callee)
            {
                callers.insert(index);
            }
        });
    }
    detects.then_some(callers)
}
