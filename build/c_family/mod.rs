//! Compiles, judges and archives the C kernels. One that fails is left out, with the reason.

mod calls;
mod canary;
mod compiler;
mod guard;
mod kernel;
mod machine_code;
mod object_file;
mod user_flags;
mod warnings;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::report::Report;
use crate::table::Table;
use crate::{cargo_variable, setting};
use compiler::{Compiler, one_line};
use kernel::{Compiled, Failure, Job};
use warnings::Verdict;

/// Replaces the table's required flags.
const OVERRIDE: &str = "PAGESUM_KERNEL_CFLAGS";

type Outcome = Result<Compiled, Failure>;

/// Fails only for a fault in our own sources.
pub fn build(table: &Table, prefix: &str, report: &mut Report) -> Result<(), String> {
    let overriding = setting(OVERRIDE);
    let overriding = overriding.as_deref();
    let jobs: Vec<_> = (table.rows())
        .filter(|(algorithm, variant)| algorithm.has_c_for(variant))
        .map(|(algorithm, variant)| Job { table, algorithm, variant, prefix, overriding })
        .collect();
    let all_fail = |cause: String| jobs.iter().map(|_| Err(cause.clone().into())).collect();
    let mut outcomes = Compiler::find(table).map_or_else(all_fail, |compiler| {
        report.c_compiler.clone_from(&compiler.version);
        run_all(&jobs, &compiler)
    });
    if let Err(cause) = archive(&outcomes, prefix) {
        outcomes = all_fail(cause);
    }

    let mut verdicts = Vec::new();
    let rows = report.rows.iter_mut().filter(|row| row.has_c);
    for ((job, outcome), row) in jobs.iter().zip(outcomes).zip(rows) {
        let outcome = match outcome {
            Ok(compiled) => {
                row.c_flags = compiled.flags_in_force;
                Ok(compiled.doubts)
            }
            Err(Failure::LeftOut(cause)) => Err(cause),
            Err(Failure::Inconsistent(fault)) => return Err(fault),
        };
        row.c_failure = outcome.clone().err();
        verdicts.push(Verdict { job, outcome });
    }
    report.warnings.extend(warnings::of(&table.variants, &verdicts));
    Ok(())
}

fn run_all(jobs: &[Job<'_>], compiler: &Compiler) -> Vec<Outcome> {
    let outcomes: Vec<_> = jobs.iter().map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    let work = || {
        while let Some(index) =
            Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&n| n < jobs.len())
        {
            outcomes[index].get_or_init(|| jobs[index].run(compiler));
        }
    };
    let threads = cargo_variable("NUM_JOBS").parse().unwrap_or(1).min(jobs.len());
    thread::scope(|scope| {
        for _ in 1..threads {
            scope.spawn(work);
        }
        work();
    });
    outcomes.into_iter().map(|outcome| outcome.into_inner().expect("every job ran")).collect()
}

fn archive(outcomes: &[Outcome], prefix: &str) -> Result<(), String> {
    let objects: Vec<_> = outcomes.iter().flatten().map(|compiled| &compiled.object).collect();
    if objects.is_empty() {
        return Ok(());
    }
    (cc::Build::new().objects(objects).try_compile(&format!("{prefix}kernels")))
        .map_err(|error| format!("the archiver failed: {}", one_line(&error.to_string())))
}
