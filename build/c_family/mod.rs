//! Compiles, judges and archives the C kernels. One that fails is left out, with the reason.

mod calls;
mod canary;
mod compiler;
mod guard;
mod kernel;
mod machine_code;
mod object_file;
mod user_flags;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::report::Report;
use crate::table::Table;
use crate::{cargo_variable, setting};
use compiler::{Compiler, one_line};
use kernel::{Compiled, Failure, Job};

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

    let (mut lost, mut slow) = (KernelsByCause::default(), KernelsByCause::default());
    let rows = report.rows.iter_mut().filter(|row| row.has_c);
    for ((job, outcome), row) in jobs.iter().zip(outcomes).zip(rows) {
        match outcome {
            Ok(compiled) => {
                compiled.doubts.iter().for_each(|doubt| slow.add(doubt, job));
                (row.c_flags, row.c_failure) = (compiled.flags_in_force, None);
            }
            Err(Failure::LeftOut(cause)) => {
                lost.add(&cause, job);
                row.c_failure = Some(cause);
            }
            Err(Failure::Inconsistent(fault)) => return Err(fault),
        }
    }
    report.warnings.extend(lost.0.iter().map(|(cause, kernels)| {
        format!("built without {}, so the next best kernel runs: {cause}", kernels.join(", "))
    }));
    report.warnings.extend(slow.0.iter().map(|(doubt, kernels)| match kernels.as_slice() {
        [kernel] => format!("kernel {kernel} is {doubt}"),
        _ => format!("kernels {} are {doubt}", kernels.join(", ")),
    }));
    Ok(())
}

/// So that one cause gives one warning.
#[derive(Default)]
struct KernelsByCause(Vec<(String, Vec<String>)>);

impl KernelsByCause {
    fn add(&mut self, cause: &str, job: &Job<'_>) {
        let kernel = job.variant.kernel_name();
        match self.0.iter_mut().find(|(known, _)| known == cause) {
            Some((_, kernels)) if kernels.contains(&kernel) => {}
            Some((_, kernels)) => kernels.push(kernel),
            None => self.0.push((cause.to_owned(), vec![kernel])),
        }
    }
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
