//! Finds out which required flags are in force, from what the compiler does with `canary.c`.
//!
//! The command line cannot tell: a wrapper script may drop a flag or undo it, and clang does at
//! `-O2` what gcc needs two more flags for. The kernels cannot tell either, since nobody knows what
//! their code would have been.

use std::fs;

use super::compiler::Compiler;
use super::object_file::ObjectFile;
use crate::out_dir;

const SOURCE: &str = "build/c_family/canary.c";

/// More than alignment and the order of instructions can make of two equal functions.
const LEAST_DIFFERENCE_BYTES: usize = 32;

/// They are judged even if the table has lost them.
pub const JUDGED_FLAGS: [&str; 3] = ["-O2", "-ftree-vectorize", "-funroll-loops"];

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    InForce,
    /// With what was seen.
    Lost(String),
    /// The target has nothing for it to do.
    Idle,
    /// We cannot read what this compiler writes.
    Unknown,
}

/// The effect of each of [`JUDGED_FLAGS`].
pub fn effects(compiler: &Compiler, flags: &[&str], variant: &str) -> Result<[Effect; 3], String> {
    let path = out_dir().join(format!("canary_{variant}.obj"));
    let arguments = [flags, &["-DKERNEL_VECTOR_BYTES=16"]].concat();
    compiler.compile(&arguments, SOURCE, &path)?;
    let level = match compiler.optimisation_level(&arguments, SOURCE, &path) {
        Some(level) if level == "-O2" => Effect::InForce,
        Some(level) => Effect::Lost(format!("it runs at {level}")),
        None => Effect::Unknown,
    };

    let bytes = fs::read(&path).map_err(|error| format!("{SOURCE} gave no object: {error}"))?;
    let Some(object) = ObjectFile::parse(&bytes)? else {
        return Ok([level, Effect::Unknown, Effect::Unknown]);
    };
    let effect = |pairs: [&str; 2], seen: &str| {
        let size = |pair: &str, kind: &str| Some(object.code_of(&format!("{pair}_{kind}"))?.len());
        let differences = pairs.map(|pair| Some(size(pair, "free")?.abs_diff(size(pair, "held")?)));
        match differences.into_iter().flatten().min() {
            None => Effect::Idle,
            Some(LEAST_DIFFERENCE_BYTES..) => Effect::InForce,
            Some(_) => Effect::Lost(seen.to_owned()),
        }
    };
    let vectorized = effect(["vector_loop", "vector_block"], "it leaves plain code scalar");
    Ok([level, vectorized, effect(["short_loop", "long_loop"], "it does not unroll loops")])
}
