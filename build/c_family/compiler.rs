//! Finds the C compiler, and runs it.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use super::user_flags;
use crate::table::Table;
use crate::{out_dir, version_of};

/// The dialect of the sources; no C library; IEEE arithmetic; machine code that can be checked and
/// linked; and no warning for a user's `-Werror` to turn into a lost kernel.
const FIXED_FLAGS: [&str; 5] = ["-std=gnu11", "-ffreestanding", "-fno-fast-math", "-fno-lto", "-w"];

#[derive(Clone)]
pub struct Compiler {
    /// As `cc` would run it, harmful flags and all.
    original: Arc<Command>,
    arguments: Vec<OsString>,
    pub version: String,
    /// The flag that names the oldest processor, in this compiler's spelling.
    pub baseline: String,
}

impl Compiler {
    pub fn find(table: &Table) -> Result<Self, String> {
        let missing = |cause| format!("there is no C compiler ({cause}); install gcc or clang");
        let tool = (cc::Build::new().cargo_warnings(false).try_get_compiler())
            .map_err(|error| missing(one_line(&error.to_string())))?;
        if tool.is_like_msvc() {
            return Err("the kernels need the options of gcc or clang; set CC=clang".to_owned());
        }
        let original = Arc::new(tool.to_command());
        let mut arguments = user_flags::harmless(original.get_args(), !table.baselines.is_empty());
        arguments.extend(FIXED_FLAGS.map(OsString::from));
        let mut compiler =
            Self { original, arguments, version: String::new(), baseline: String::new() };
        compiler.version = version_of(compiler.command())
            .map_err(|error| missing(format!("{:?}: {error}", tool.path())))?;

        compiler.add_target_and_baseline(table);
        Ok(compiler)
    }

    /// Takes the first spelling that the compiler does. If it takes none, the usual one stays, and
    /// gives the kernels their error message.
    fn add_target_and_baseline(&mut self, table: &Table) {
        // zig refuses the triple that `cc` passes: its own have no vendor. They name no processor
        // either, so without a baseline zig might pick a newer one than Rust's target has.
        let parts = ["ARCH", "OS", "ENV"].map(|part| format!("CARGO_CFG_TARGET_{part}"));
        let parts = parts.map(|name| std::env::var(name).unwrap_or_default());
        let zig_target = format!("--target={}", parts.join("-").trim_end_matches('-'));
        let is_target = |flag: &OsString| flag.to_string_lossy().starts_with("--target=");
        let mut spellings = vec![self.arguments.clone()];
        if let Some(place) = self.arguments.iter().position(is_target)
            && !table.baselines.is_empty()
        {
            spellings.push(self.arguments.clone());
            spellings[1][place] = zig_target.into();
        }

        let none = [Vec::new()];
        let baselines = if table.baselines.is_empty() { &none[..] } else { &table.baselines };
        let candidates: Vec<_> = (spellings.iter())
            .flat_map(|start| baselines.iter().map(move |baseline| (start, baseline)))
            .collect();
        let empty = out_dir().join("empty.c");
        std::fs::write(&empty, "").expect("OUT_DIR is writable");
        for &(start, baseline) in &candidates {
            self.take_spelling(start, baseline);
            if self.compile(&[], &empty.to_string_lossy(), &empty.with_extension("obj")).is_ok() {
                return;
            }
        }
        self.take_spelling(candidates[0].0, candidates[0].1);
    }

    fn take_spelling(&mut self, start: &[OsString], baseline: &[String]) {
        self.arguments = start.iter().cloned().chain(baseline.iter().map(Into::into)).collect();
        self.baseline = baseline.first().cloned().unwrap_or_default();
    }

    /// This compiler without the checks that matter more to the user than speed, if it has any.
    pub fn without_instrumentation(&self) -> Option<Self> {
        let mut plain = self.clone();
        plain.arguments.retain(|flag| !user_flags::instruments(flag));
        (plain.arguments.len() < self.arguments.len()).then_some(plain)
    }

    /// The compiler's whole output goes to the build log, and its first error to the caller.
    pub fn compile(&self, flags: &[&str], source: &str, object: &Path) -> Result<(), String> {
        let mut command = self.command();
        command.args(flags).args(["-c", source, "-o"]).arg(object);
        // An earlier build's object must not pass for this one's.
        _ = std::fs::remove_file(object);
        let output = command.output().map_err(|error| error.to_string())?;
        let messages = String::from_utf8_lossy(&output.stderr);
        // Not the `Debug` form of the command, which would copy the whole environment into the log.
        let arguments: Vec<_> = command.get_args().collect();
        eprint!("running {:?} with {arguments:?}\n{messages}", command.get_program());
        if output.status.success() {
            return Ok(());
        }
        // The GNU assembler writes "Error", after a heading that says nothing.
        let first = messages
            .lines()
            .find_map(|line| Some(line.split_once("error: ").or(line.split_once("Error: "))?.1));
        Err(first.or(messages.lines().next()).map_or_else(|| output.status.to_string(), one_line))
    }

    /// The `-O` flag that reaches the compiler proper. `-###` shows what its driver would run.
    pub fn optimisation_level(
        &self,
        flags: &[&str],
        source: &str,
        object: &Path,
    ) -> Option<String> {
        let mut command = self.command();
        command.args(flags).args(["-###", "-c", source, "-o"]).arg(object.with_extension("none"));
        let commands = command.output().ok()?.stderr;
        let commands = String::from_utf8_lossy(&commands);
        let is_proper = |line: &&str| line.contains("cc1") && line.contains(source);
        let words =
            commands.lines().rfind(is_proper)?.split(' ').map(|word| word.trim_matches('"'));
        Some(words.rev().find(|word| word.starts_with("-O")).unwrap_or("-O0").to_owned())
    }

    fn command(&self) -> Command {
        let mut command = Command::new(self.original.get_program());
        command.envs(self.original.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.env("LC_ALL", "C").args(&self.arguments);
        command
    }
}

/// A line break would end a directive to Cargo.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
