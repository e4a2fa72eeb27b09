//! Compiles, checks and archives the C kernels. A variant that fails is left out, with the reason.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, thread};

use crate::report::{CVariant, Report};
use crate::table::{Source, Table, Variant};
use crate::{cargo_variable, machine_code, out_dir, setting, user_flags, version_of};

/// Replaces the table's required flags.
const OVERRIDE: &str = "PAGESUM_KERNEL_CFLAGS";

/// The dialect of the sources; machine code that can be checked and linked; and no warning for a
/// user's `-Werror` to turn into a lost kernel.
const FIXED_FLAGS: [&str; 3] = ["-std=gnu11", "-fno-lto", "-w"];

pub fn build(table: &Table, prefix: &str, report: &mut Report) {
    let plan = Plan { table, prefix, overriding: setting(OVERRIDE) };
    let mut outcomes = match Compiler::find(table) {
        Ok(compiler) => {
            report.c_compiler.clone_from(&compiler.version);
            plan.compile_all(&compiler)
        }
        Err(cause) => vec![Err(cause); table.variants.len()],
    };
    if let Err(cause) = archive(&outcomes, prefix) {
        outcomes.fill(Err(cause));
    }

    let mut lost: Vec<(String, Vec<String>)> = Vec::new();
    for (variant, outcome) in table.variants.iter().zip(outcomes) {
        let kernel = variant.kernel_name();
        for doubt in outcome.iter().flatten().filter_map(|object| object.doubt.as_ref()) {
            report.warnings.push(format!("kernel {kernel} is slow under {OVERRIDE}: {doubt}"));
        }
        let failure = outcome.err();
        if let Some(cause) = &failure {
            match lost.iter_mut().find(|(known, _)| known == cause) {
                Some((_, kernels)) => kernels.push(kernel),
                None => lost.push((cause.clone(), vec![kernel])),
            }
        }
        let flags = plan.flags(variant).join(" ");
        report.c_variants.push(CVariant { name: variant.name.clone(), flags, failure });
    }
    report.warnings.extend(lost.iter().map(|(cause, kernels)| {
        format!("built without {}, so the next best kernel runs: {cause}", kernels.join(", "))
    }));
}

/// One variant's objects, or why it has none.
type Outcome = Result<Vec<Compiled>, String>;

#[derive(Clone)]
struct Compiled {
    path: PathBuf,
    /// A failed check that the override has waived.
    doubt: Option<String>,
}

struct Compiler {
    /// As `cc` would run it, harmful flags and all.
    original: Command,
    arguments: Vec<OsString>,
    version: String,
}

impl Compiler {
    fn find(table: &Table) -> Result<Self, String> {
        let missing = |cause| format!("there is no C compiler ({cause}); install gcc or clang");
        let tool = (cc::Build::new().cargo_warnings(false).try_get_compiler())
            .map_err(|error| missing(one_line(&error.to_string())))?;
        if tool.is_like_msvc() {
            return Err("the kernels need the options of gcc or clang; set CC=clang".to_owned());
        }
        let original = tool.to_command();
        let arguments = user_flags::harmless(original.get_args(), !table.baseline.is_empty());
        let mut compiler = Self { original, arguments, version: String::new() };
        compiler.version = version_of(compiler.command())
            .map_err(|error| missing(format!("{:?}: {error}", tool.path())))?;
        Ok(compiler)
    }

    fn command(&self) -> Command {
        let mut command = Command::new(self.original.get_program());
        command.envs(self.original.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.args(&self.arguments);
        command
    }
}

struct Plan<'a> {
    table: &'a Table,
    prefix: &'a str,
    overriding: Option<String>,
}

impl Plan<'_> {
    fn flags<'a>(&'a self, variant: &'a Variant) -> Vec<&'a str> {
        let mut flags: Vec<_> =
            self.table.baseline.iter().chain(&variant.flags).map(String::as_str).collect();
        match &self.overriding {
            Some(overriding) => flags.extend(overriding.split_whitespace()),
            None => flags.extend(self.table.required.iter().map(String::as_str)),
        }
        flags
    }

    fn compile_all(&self, compiler: &Compiler) -> Vec<Outcome> {
        let sources: Vec<_> = self.table.sources.iter().filter(|source| source.wanted).collect();
        let jobs: Vec<_> = (self.table.variants.iter())
            .flat_map(|variant| {
                sources.iter().map(move |source| (variant, source, OnceLock::new()))
            })
            .collect();
        let next = AtomicUsize::new(0);
        let work = || {
            while let Some((variant, source, slot)) = jobs.get(next.fetch_add(1, Ordering::Relaxed))
            {
                slot.get_or_init(|| self.compile(compiler, variant, source));
            }
        };
        let threads = cargo_variable("NUM_JOBS").parse().unwrap_or(1).min(jobs.len());
        thread::scope(|scope| {
            for _ in 1..threads {
                scope.spawn(work);
            }
            work();
        });
        (jobs.chunks(sources.len()))
            .map(|jobs| jobs.iter().map(|(_, _, slot)| slot.wait().clone()).collect())
            .collect()
    }

    fn compile(
        &self,
        compiler: &Compiler,
        variant: &Variant,
        Source { name: source, vectorized, .. }: &Source,
    ) -> Result<Compiled, String> {
        let path = out_dir().join(format!("{source}_{}.o", variant.name));
        let mut command = compiler.command();
        command.args(FIXED_FLAGS).args(self.flags(variant));
        command.arg(format!("-DKERNEL_PREFIX={}{}_", self.prefix, variant.name));
        command.arg(format!("-DKERNEL_VECTOR_BYTES={}", variant.vector_bytes));
        command.arg(format!("-DKERNEL_IS_{}", variant.name.to_uppercase()));
        if self.overriding.is_none() {
            command.args(["-include", "build/guard.h"]);
        }
        command.args(["-c", &format!("kernels/{source}.c"), "-o"]).arg(&path);
        run(&mut command).map_err(|cause| format!("{source}.c does not compile: {cause}"))?;

        let file =
            fs::read(&path).map_err(|error| format!("{source}.c gave no object: {error}"))?;
        if variant.portable || user_flags::instruments(&compiler.arguments) {
            return Ok(Compiled { path, doubt: None });
        }
        let (architecture, width) = (&self.table.architecture, variant.vector_bytes);
        let doubt = (vectorized.iter())
            .find(|function| machine_code::is_scalar(&file, function, architecture, width))
            .map(|function| format!("{function} was not vectorized to {} bits", width * 8));
        match doubt {
            Some(cause) if self.overriding.is_none() => Err(cause),
            doubt => Ok(Compiled { path, doubt }),
        }
    }
}

/// Runs the compiler. Its whole output goes to the build log, and its first error to the caller.
fn run(command: &mut Command) -> Result<(), String> {
    let output = command.env("LC_ALL", "C").output().map_err(|error| error.to_string())?;
    let messages = String::from_utf8_lossy(&output.stderr);
    // Not the `Debug` form of the command, which would copy the whole environment into the log.
    let arguments: Vec<_> = command.get_args().collect();
    eprint!("running {:?} with {arguments:?}\n{messages}", command.get_program());
    if output.status.success() {
        return Ok(());
    }
    let first = messages.lines().find_map(|line| Some(line.split_once("error: ")?.1));
    Err(first.or(messages.lines().next()).map_or_else(|| output.status.to_string(), one_line))
}

fn archive(outcomes: &[Outcome], prefix: &str) -> Result<(), String> {
    let objects: Vec<_> = outcomes.iter().flatten().flatten().map(|object| &object.path).collect();
    if objects.is_empty() {
        return Ok(());
    }
    (cc::Build::new().objects(objects).try_compile(&format!("{prefix}kernels")))
        .map_err(|error| format!("the archiver failed: {}", one_line(&error.to_string())))
}

/// A line break would end a directive to Cargo.
fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
