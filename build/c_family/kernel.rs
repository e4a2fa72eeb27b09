//! Compiles one algorithm for one variant, and judges the object.

use std::fs;
use std::path::PathBuf;

use super::canary::{self, Effect, JUDGED_FLAGS};
use super::compiler::Compiler;
use super::object_file::ObjectFile;
use super::{OVERRIDE, calls, guard, machine_code};
use crate::out_dir;
use crate::table::{self, Algorithm, Feature, Table, Variant};

pub struct Job<'a> {
    pub table: &'a Table,
    pub algorithm: &'a Algorithm,
    pub variant: &'a Variant,
    pub prefix: &'a str,
    /// The user's flags in place of the required ones. They also waive the checks on speed.
    pub overriding: Option<&'a str>,
}

pub struct Compiled {
    pub object: PathBuf,
    pub flags_in_force: String,
    /// What makes it slower than it should be. Each completes "the kernel is ...".
    pub doubts: Vec<String>,
}

#[derive(Clone)]
pub enum Failure {
    /// This compiler cannot build the kernel, so another takes its place.
    LeftOut(String),
    /// The source and the table disagree, which no compiler can mend.
    Inconsistent(String),
}

impl From<String> for Failure {
    fn from(cause: String) -> Self {
        Self::LeftOut(cause)
    }
}

impl Job<'_> {
    pub fn run(&self, compiler: &Compiler) -> Result<Compiled, Failure> {
        let (algorithm, variant) = (&self.algorithm.name, &self.variant.name);
        let features: Vec<_> = self.algorithm.features(self.variant).collect();
        let feature_flags = Feature::c_flags(&features, &compiler.baseline);
        let feature_flags = Vec::from_iter(feature_flags.iter().map(String::as_str));
        let tuning = self.variant.flags.iter().map(String::as_str);
        let flags = [feature_flags.clone(), tuning.collect(), self.optimising_flags()].concat();

        let object = out_dir().join(format!("{algorithm}_{variant}.o"));
        let mut definitions = vec![
            format!("-DKERNEL_PREFIX={}", self.symbol("")),
            format!("-DKERNEL_VECTOR_BYTES={}", self.variant.vector_bytes),
            format!("-DKERNEL_IS_{}", variant.to_uppercase()),
        ];
        if self.overriding.is_none() {
            let header = object.with_extension("h");
            let text = guard::header(&self.table.architecture, &features);
            fs::write(&header, text).expect("OUT_DIR is writable");
            definitions.extend(["-include".to_owned(), header.to_string_lossy().into_owned()]);
        }
        let arguments = [flags.clone(), definitions.iter().map(String::as_str).collect()].concat();
        (compiler.compile(&arguments, &format!("kernels/{algorithm}.c"), &object))
            .map_err(|cause| format!("{algorithm}.c does not compile: {cause}"))?;

        let bytes =
            fs::read(&object).map_err(|error| format!("{algorithm}.c gave no object: {error}"))?;
        let uninstrumented = compiler.without_instrumentation();
        let mut doubts = Vec::new();
        if let Some(object) = ObjectFile::parse(&bytes)? {
            self.check_exports(&object)?;
            if let Some(cause) = self.slowness(&object, uninstrumented.is_some()) {
                self.overriding.ok_or(cause.clone())?;
                doubts.push(format!("slow under {OVERRIDE}: {cause}"));
            }
        }

        let effects_under = |compiler| -> Result<Vec<_>, String> {
            let effects = canary::effects(compiler, &flags, &format!("{algorithm}_{variant}"))?;
            Ok(JUDGED_FLAGS.into_iter().zip(effects).collect())
        };
        let effects = effects_under(compiler)?;
        doubts.extend(match (self.lost_flags(&effects), &uninstrumented) {
            // What instrumentation alone undoes is the user's choice.
            (lost, Some(plain)) if !lost.is_empty() => self.lost_flags(&effects_under(plain)?),
            (lost, _) => lost,
        });
        Ok(Compiled { object, flags_in_force: self.in_force(feature_flags, &effects), doubts })
    }

    fn optimising_flags(&self) -> Vec<&str> {
        match self.overriding {
            Some(overriding) => overriding.split_whitespace().collect(),
            None => self.table.required.iter().map(String::as_str).collect(),
        }
    }

    fn symbol(&self, function: &str) -> String {
        format!("{}{}_{function}", self.prefix, self.variant.name)
    }

    fn check_exports(&self, object: &ObjectFile<'_>) -> Result<(), Failure> {
        let (source, named, prefix) =
            (&self.algorithm.name, &self.algorithm.functions, self.symbol(""));
        let exported: Vec<_> =
            object.exported().filter_map(|name| name.strip_prefix(&prefix)).collect();
        if exported.is_empty() {
            return Err(format!("the compiler wrote no machine code for {source}.c").into());
        }
        let disagree = |what| Err(Failure::Inconsistent(format!("kernels/{source}.c {what}")));
        if let Some(lacking) = named.iter().find(|name| !exported.contains(&name.as_str())) {
            return disagree(format!("lacks {lacking}, which {} names", table::PATH));
        }
        match exported.iter().find(|name| !named.iter().any(|known| known == *name)) {
            Some(unnamed) => {
                disagree(format!("has {unnamed}, which {} does not name", table::PATH))
            }
            None => Ok(()),
        }
    }

    fn slowness(&self, object: &ObjectFile<'_>, instrumented: bool) -> Option<String> {
        if let Some(call) = object.undefined().find(|name| !calls::is_allowed(name, instrumented)) {
            return Some(format!("{}.c calls {call}, which is outside it", self.algorithm.name));
        }
        if self.variant.portable || instrumented {
            return None;
        }
        let width = self.variant.vector_bytes;
        let is_scalar = |function: &&String| {
            let code = object.code_of(&self.symbol(function)).unwrap_or_default();
            machine_code::is_scalar(code, &self.table.architecture, width)
        };
        let scalar = self.algorithm.vectorized.iter().find(is_scalar)?;
        Some(format!("{scalar} was not vectorized to {} bits", width * 8))
    }

    fn lost_flags(&self, effects: &[(&str, Effect)]) -> Vec<String> {
        let matters = |flag: &str| {
            let wanted = self.overriding.is_none() || self.optimising_flags().contains(&flag);
            wanted && !self.algorithm.ignored_flags.iter().any(|ignored| ignored == flag)
        };
        let lost = effects.iter().filter_map(|(flag, effect)| match effect {
            Effect::Lost(seen) if matters(flag) => Some(format!(
                "built without {flag}, which the compiler did not get, or something undid: {seen}"
            )),
            _ => None,
        });
        lost.collect()
    }

    /// The features, which the guard has seen, then the flags that the canary has.
    fn in_force(&self, features: Vec<&str>, effects: &[(&str, Effect)]) -> String {
        let (mut seen, mut unseen) = match self.overriding {
            None => (features, Vec::new()),
            Some(_) => (Vec::new(), features),
        };
        for flag in self.optimising_flags() {
            match effects.iter().find(|(judged, _)| *judged == flag).map(|(_, effect)| effect) {
                Some(Effect::InForce) => seen.push(flag),
                Some(Effect::Lost(_) | Effect::Idle) => {}
                Some(Effect::Unknown) | None => unseen.push(flag),
            }
        }
        let unseen = (!unseen.is_empty()).then(|| format!("(not checked: {})", unseen.join(" ")));
        seen.extend(unseen.as_deref());
        seen.join(" ")
    }
}
