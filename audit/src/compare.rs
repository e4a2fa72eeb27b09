//! What one build has lost against another.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::binary::{Binary, Member};
use crate::error::Error;
use crate::names;
use crate::report::{Comparison, NUMERIC_MULTIPLY, PAGE_CHECKSUM, Regression};
use crate::search::any_function;

impl Binary<'_> {
    /// Compares PostgreSQL's loops, and every function that both builds name. With `only`, just the
    /// functions of those names.
    ///
    /// # Errors
    ///
    /// [`Error::DifferentArchitectures`].
    pub fn compare(&self, old: &Binary<'_>, only: &[String]) -> Result<Comparison, Error> {
        let architecture =
            |binary: &Binary<'_>| binary.members.first().map(|member| member.image.architecture);
        if architecture(self).zip(architecture(old)).is_some_and(|(new, old)| new != old) {
            return Err(Error::DifferentArchitectures);
        }
        let (widths, mut comparison) = (self.widths(only), Comparison::default());
        comparison
            .unchecked
            .extend(old.unread.iter().map(|cause| format!("in the old build, {cause}")));
        let mut losses = Vec::new();
        for (key, (old_vector_bits, weight)) in old.widths(only) {
            match widths.get(&key) {
                Some(&(vector_bits, _)) if vector_bits < old_vector_bits => {
                    let severity = (old_vector_bits / vector_bits.max(32), weight);
                    losses.push((
                        Reverse(severity),
                        Regression { name: key.0, old_vector_bits, vector_bits },
                    ));
                }
                Some(_) => {}
                None if old_vector_bits > 0 => {
                    if key.1 == 0 && [PAGE_CHECKSUM, NUMERIC_MULTIPLY].contains(&key.0.as_str()) {
                        comparison.unchecked.push(format!(
                            "the old build has the loop {}, but none was found here",
                            key.0
                        ));
                    }
                    comparison.missing.push(key.0);
                    continue;
                }
                None => continue,
            }
            comparison.compared += 1;
        }
        losses.sort_by_key(|(severity, _)| *severity);
        comparison.regressions = losses.into_iter().map(|(_, regression)| regression).collect();
        Ok(comparison)
    }

    /// By name and rank among those of that name, the widest first: the bits, and how much work has them.
    fn widths(&self, only: &[String]) -> BTreeMap<(String, usize), (u32, usize)> {
        let mut by_name = BTreeMap::<String, Vec<(u32, usize)>>::new();
        let searches = only
            .iter()
            .map(|name| self.loops_of(name))
            .chain(only.is_empty().then(|| self.postgres_loops()));
        for found in searches.flat_map(|findings| findings.loops) {
            let bits = found.vector_bits();
            by_name.entry(found.name).or_default().push((bits, usize::MAX));
        }
        for Member { image, .. } in self.members.iter().filter(|_| only.is_empty()) {
            // A function's clones and parts come and go between builds, so the widest stands for all.
            let mut widest = BTreeMap::<String, (u32, usize)>::new();
            for function in &image.functions {
                let symbols: Vec<_> =
                    function.names.iter().filter(|symbol| !names::is_cold(symbol)).collect();
                if symbols.is_empty() {
                    continue;
                }
                let steps = image.code(function).steps();
                // A short loop that lost its vectors may be unrolled to the end.
                let width = any_function::measure(&steps)
                    .map(|measure| (measure.vector_bits, measure.weight))
                    .or_else(|| any_function::is_leaf(&steps).then_some((0, 0)));
                for (symbol, width) in symbols.into_iter().zip(width.into_iter().cycle()) {
                    let known = widest.entry(names::source_name(symbol)).or_default();
                    *known = width.max(*known);
                }
            }
            widest
                .into_iter()
                .for_each(|(name, width)| by_name.entry(name).or_default().push(width));
        }
        let ranked = by_name.into_iter().flat_map(|(name, mut widths)| {
            widths.sort_unstable_by_key(|&width| Reverse(width));
            widths.into_iter().enumerate().map(move |(rank, width)| ((name.clone(), rank), width))
        });
        ranked.collect()
    }
}
