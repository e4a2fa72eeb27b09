//! Tells the user which C code is missing or slow, and what runs in place of the missing code.
//!
//! The replacements are those that `Kernel::best` and `Table::best_for` in `src/cpu` choose.

use super::kernel::Job;
use crate::table::{Algorithm, Variant};

/// What became of one algorithm in one variant.
pub struct Verdict<'a> {
    pub job: &'a Job<'a>,
    /// What makes it slow, or else why it was left out.
    pub outcome: Result<Vec<String>, String>,
}

/// One line each.
pub fn of(variants: &[Variant], verdicts: &[Verdict<'_>]) -> Vec<String> {
    let build = Build { variants, verdicts };
    [build.lost_kernels(), build.lost_algorithms(), build.slow_kernels()].concat()
}

struct Build<'a> {
    /// Narrowest first.
    variants: &'a [Variant],
    verdicts: &'a [Verdict<'a>],
}

impl<'a> Build<'a> {
    fn lost_kernels(&self) -> Vec<String> {
        let lost = self.variants.iter().filter_map(|it| Some((self.why_lost(it)?, it)));
        let warning = |(cause, variants): (&str, Vec<&Variant>)| {
            let mut replacements: Vec<_> = variants.iter().map(|it| self.replacement(it)).collect();
            replacements.dedup();
            let run = if replacements.len() == 1 { "runs" } else { "run" };
            let (lost, replacements) = (kernel_names(&variants), replacements.join(", "));
            format!("built without {lost}, so {replacements} {run} instead: {cause}")
        };
        grouped(lost).into_iter().map(warning).collect()
    }

    /// The kernel that is chosen on a CPU whose best kernel would have been this variant's.
    fn replacement(&self, lost: &Variant) -> String {
        let mut usable = self.narrower(lost).filter(|it| self.why_lost(it).is_none());
        // Rust's vector kernels come before the portable C kernel.
        usable.find(|it| !it.portable).map_or(lost.kernel_name("rust"), |it| it.kernel_name("c"))
    }

    fn lost_algorithms(&self) -> Vec<String> {
        let warning = |Verdict { job, outcome }: &Verdict<'_>| {
            let cause = outcome.as_ref().err().filter(|_| self.why_lost(job.variant).is_none())?;
            let other = self.narrower(job.variant).find(|it| self.has(job.algorithm, it));
            let replacement = other.map_or(job.algorithm.fallback.clone(), |other| {
                format!("that of {}", other.kernel_name("c"))
            });
            let (kernel, purpose) = (job.variant.kernel_name("c"), &job.algorithm.purpose);
            Some(format!(
                "kernel {kernel} lacks its code for {purpose}, and uses {replacement} instead: \
                 {cause}"
            ))
        };
        self.verdicts.iter().filter_map(warning).collect()
    }

    fn slow_kernels(&self) -> Vec<String> {
        let mut slow = Vec::new();
        for variant in self.variants.iter().filter(|it| self.why_lost(it).is_none()) {
            let built = self.verdicts_in(variant).filter(|it| it.outcome.is_ok());
            let doubts = built.clone().flat_map(|Verdict { job, outcome }| {
                outcome.iter().flatten().map(|doubt| (doubt, job.algorithm.purpose.as_str()))
            });
            for (doubt, purposes) in grouped(doubts) {
                let extent = match purposes.len() < built.clone().count() {
                    true => format!("; this affects only {}", purposes.join(" and ")),
                    false => String::new(),
                };
                slow.push((format!("{doubt}{extent}"), variant));
            }
        }
        let warning = |(doubt, variants): (String, Vec<&Variant>)| match variants.len() {
            1 => format!("kernel {} is {doubt}", kernel_names(&variants)),
            _ => format!("kernels {} are {doubt}", kernel_names(&variants)),
        };
        grouped(slow).into_iter().map(warning).collect()
    }

    /// `None` if the variant's C kernel can be used.
    fn why_lost(&self, variant: &Variant) -> Option<&'a str> {
        let mut essential = self.verdicts_in(variant).filter(|it| it.job.algorithm.essential);
        essential.find_map(|it| it.outcome.as_ref().err()).map(String::as_str)
    }

    fn has(&self, algorithm: &Algorithm, variant: &Variant) -> bool {
        let mut built = self.verdicts_in(variant).filter(|it| it.outcome.is_ok());
        built.any(|it| it.job.algorithm.name == algorithm.name)
    }

    fn verdicts_in(&self, variant: &Variant) -> impl Iterator<Item = &'a Verdict<'a>> + Clone {
        self.verdicts.iter().filter(|it| it.job.variant.name == variant.name)
    }

    /// Widest first.
    fn narrower(&self, variant: &Variant) -> impl Iterator<Item = &'a Variant> {
        self.variants.iter().rev().skip_while(|it| it.name != variant.name).skip(1)
    }
}

fn kernel_names(variants: &[&Variant]) -> String {
    variants.iter().map(|it| it.kernel_name("c")).collect::<Vec<_>>().join(", ")
}

/// Collects the values of each key, in order, so that one cause gives one warning.
fn grouped<K: PartialEq, V>(pairs: impl IntoIterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let mut groups: Vec<(K, Vec<V>)> = Vec::new();
    for (key, value) in pairs {
        match groups.iter_mut().find(|(known, _)| *known == key) {
            Some((_, values)) => values.push(value),
            None => groups.push((key, vec![value])),
        }
    }
    groups
}
