//! All that one audit found, and its verdict.

use std::path::Path;

use pagesum_audit::{Comparison, Loop};

use crate::console::Exit;

pub struct Audited<'a> {
    pub path: &'a Path,
    pub loops: Vec<Loop>,
    pub comparison: Option<Comparison>,
}

#[derive(Default)]
pub struct Outcome<'a> {
    pub files: Vec<Audited<'a>>,
    /// What could not be judged, with the file that it concerns.
    pub errors: Vec<(Option<&'a Path>, String)>,
    pub required_bits: Option<u32>,
}

impl Outcome<'_> {
    pub fn loops(&self) -> impl Iterator<Item = &Loop> {
        self.files.iter().flat_map(|file| &file.loops)
    }

    pub fn comparisons(&self) -> impl Iterator<Item = &Comparison> {
        self.files.iter().filter_map(|file| file.comparison.as_ref())
    }

    pub fn passes(&self, found: &Loop) -> bool {
        found.vector_bits() >= self.required_bits.unwrap_or(1)
    }

    /// What was asked for and is in no file was not checked.
    pub fn note_what_is_missing(&mut self, symbols: &[String]) {
        if self.files.is_empty() {
            return;
        }
        let is_missing = |name: &&String| self.loops().all(|found| found.name != **name);
        let mut missing: Vec<_> = (symbols.iter().filter(is_missing))
            .map(|name| format!("no loop was found for {name}; if it has one, the file may be stripped, or the function inlined"))
            .collect();
        let compared = self.comparisons().map(|comparison| comparison.compared).reduce(usize::max);
        if compared == Some(0) {
            missing.push("the builds have no loop or named function in common".to_owned());
        } else if symbols.is_empty()
            && self.loops().next().is_none()
            && (compared.is_none() || self.required_bits.is_some())
        {
            missing.push(
                "neither of PostgreSQL's loops was found; for any other, give --symbol".to_owned(),
            );
        }
        self.errors.extend(missing.into_iter().map(|cause| (None, cause)));
    }

    pub fn exit(&self) -> Exit {
        let has_regressed = self.comparisons().any(|comparison| !comparison.regressions.is_empty());
        if has_regressed || self.loops().any(|found| !self.passes(found)) {
            Exit::Damage
        } else if self.errors.is_empty() {
            Exit::Success
        } else {
            Exit::Trouble
        }
    }
}
