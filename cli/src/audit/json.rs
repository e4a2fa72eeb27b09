//! An audit for programs to read. docs/audit.md lists the fields.

use pagesum::cluster::printable;
use pagesum_audit::{Loop, Variant};
use serde_json::{Value, json};

use super::outcome::Outcome;

pub fn of(outcome: &Outcome<'_>) -> Value {
    let (mut loops, mut regressions, mut missing) = (Vec::new(), Vec::new(), Vec::new());
    for file in &outcome.files {
        let path = printable(file.path);
        loops.extend(file.loops.iter().map(|found| of_loop(&path, found, outcome.passes(found))));
        if let Some(comparison) = &file.comparison {
            regressions.extend(comparison.regressions.iter().map(|it| {
                json!({ "path": path, "name": printable(&it.name), "old_vector_bits": it.old_vector_bits, "vector_bits": it.vector_bits })
            }));
            missing.extend(
                comparison
                    .missing
                    .iter()
                    .map(|name| json!({ "path": path, "name": printable(name) })),
            );
        }
    }
    let errors = outcome
        .errors
        .iter()
        .map(|(path, cause)| json!({ "path": path.map(printable), "message": printable(cause) }));
    json!({
        "exit_code": outcome.exit() as u8,
        "loops": loops,
        "compared": outcome.comparisons().map(|comparison| comparison.compared).sum::<usize>(),
        "regressions": regressions,
        "not_compared": missing,
        "errors": errors.collect::<Value>(),
    })
}

fn of_loop(path: &str, found: &Loop, passes: bool) -> Value {
    let (widest, advice) = (found.widest(), found.advice());
    json!({
        "path": path,
        "member": found.member.as_ref().map(printable),
        "name": printable(&found.name),
        "vector_bits": widest.vector_bits,
        "passes": passes,
        "architecture": found.architecture.to_string(),
        "instruction_set": widest.instruction_set.to_string(),
        "unroll": widest.unroll,
        "function": widest.function.as_ref().map(printable),
        "address": widest.address,
        "variants": found.variants().iter().map(of_variant).collect::<Value>(),
        "flags": advice.flags,
        "flags_for_this_processor": advice.flags_for_this_processor,
        "estimated_gain": advice.estimated_gain.map(|gain| (gain * 10.0).round() / 10.0),
        "caveat": advice.caveat.as_ref().map(printable),
    })
}

fn of_variant(variant: &Variant) -> Value {
    json!({
        "vector_bits": variant.vector_bits,
        "instruction_set": variant.instruction_set.to_string(),
        "unroll": variant.unroll,
        "function": variant.function.as_ref().map(printable),
        "address": variant.address,
    })
}
