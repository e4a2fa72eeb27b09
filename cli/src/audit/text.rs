//! An audit for people to read.

use pagesum::cluster::printable;
use pagesum_audit::{Comparison, Loop, Variant};

use super::outcome::Outcome;
use crate::console::count;

/// So many of the names that a comparison could not find are shown.
const MAX_MISSING: usize = 10;

pub fn of(outcome: &Outcome<'_>) -> Vec<String> {
    let mut lines = Vec::new();
    for file in &outcome.files {
        let is_empty = file.loops.is_empty() && file.comparison.is_none();
        lines.push(format!(
            "{}{}",
            printable(file.path),
            if is_empty { ": no loop found" } else { "" }
        ));
        for found in &file.loops {
            lines.extend(of_loop(found, outcome));
        }
        lines.extend(file.comparison.iter().flat_map(of_comparison));
    }
    let (all, failing) =
        (outcome.loops().count(), outcome.loops().filter(|found| !outcome.passes(found)).count());
    let goal = outcome
        .required_bits
        .map_or("vectorized".to_owned(), |bits| format!("vectorized to {bits} bits or more"));
    if all > 0 {
        lines.push(format!("{} found, {} {goal}", count(all as u64, "loop"), all - failing));
    }
    lines
}

fn of_loop(found: &Loop, outcome: &Outcome<'_>) -> Vec<String> {
    let member =
        found.member.as_ref().map_or(String::new(), |member| format!(" of {}", printable(member)));
    let verdict = if outcome.passes(found) { "" } else { "FAILS: " };
    let mut lines = vec![format!(
        "  {}{member}: {verdict}{}",
        printable(&found.name),
        of_variant(found.widest())
    )];
    let others = &found.variants()[1..];
    lines.extend(
        others
            .iter()
            .map(|variant| format!("    or, as chosen at run time: {}", of_variant(variant))),
    );
    lines.extend(of_advice(found).iter().map(|line| format!("    {line}")));
    lines
}

fn of_advice(found: &Loop) -> Vec<String> {
    let (advice, mut lines) = (found.advice(), Vec::new());
    if !advice.flags.is_empty() {
        let lead = if advice.caveat.is_some() { "try building" } else { "build" };
        lines.push(format!("{lead} it with: {}", advice.flags.join(" ")));
    }
    if !advice.flags_for_this_processor.is_empty() {
        let flags = advice.flags_for_this_processor.join(" ");
        let verb = if advice.caveat.is_some() { "try adding" } else { "add" };
        lines.push(format!("if it runs only on CPUs like this one, {verb}: {flags}"));
    }
    match advice.estimated_gain {
        Some(gain) if gain >= 1.1 => lines.push(format!(
            "estimate: this loop alone, not the program, would then run {gain:.1} times as fast here"
        )),
        None if !advice.flags.is_empty() && advice.caveat.is_none() => {
            lines.push(format!("no estimate: this CPU does not run {}", found.architecture))
        }
        _ => {}
    }
    if let Some(caveat) = advice.caveat {
        let lead = if lines.is_empty() { "no flags to add" } else { "these flags may not help" };
        lines.push(format!("{lead}: {}", printable(&caveat)));
    }
    lines
}

fn of_variant(variant: &Variant) -> String {
    let vectors = match variant.vector_bits {
        0 => width(0),
        bits => format!("{}, {}", width(bits), variant.instruction_set),
    };
    let unrolling = match variant.unroll {
        None => "unrolled to the end".to_owned(),
        Some(1) => "not unrolled".to_owned(),
        Some(times) => format!("unrolled {times} times"),
    };
    let function =
        variant.function.as_ref().map_or(String::new(), |name| format!("in {} ", printable(name)));
    format!("{vectors}, {unrolling}, {function}at {:#x}", variant.address)
}

fn of_comparison(comparison: &Comparison) -> Vec<String> {
    let Comparison { regressions, compared, missing, .. } = comparison;
    let compared = count(*compared as u64, "function");
    let mut lines =
        vec![format!("  {compared} compared with the old build, {} narrower", regressions.len())];
    lines.extend(regressions.iter().map(|it| {
        format!(
            "    {}: from {} to {}",
            printable(&it.name),
            width(it.old_vector_bits),
            width(it.vector_bits)
        )
    }));
    if !missing.is_empty() {
        let names: Vec<_> = missing.iter().take(MAX_MISSING).map(printable).collect();
        let more = if missing.len() > MAX_MISSING { ", ..." } else { "" };
        let missing = count(missing.len() as u64, "vectorized function");
        lines.push(format!(
            "  not compared, as this build has no such loop: {missing}: {}{more}",
            names.join(", ")
        ));
    }
    lines
}

fn width(bits: u32) -> String {
    if bits == 0 { "scalar".to_owned() } else { format!("{bits} bits") }
}
