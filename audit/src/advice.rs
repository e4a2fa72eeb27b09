//! The flags that would make a loop faster, and a guess at how much.
//!
//! `ci/audit-tests` rebuilds PostgreSQL's loops with the advice, and checks that it works.

use crate::build_record::Compiler;
use crate::report::{Architecture, InstructionSet, Loop, NUMERIC_MULTIPLY, PAGE_CHECKSUM, Variant};

/// The bits of a row of the page, all of whose sums stay in registers only if one turn covers it.
const ROW_BITS: u32 = 1024;

/// Until this version, the product's loop ran backward with two indexes.
const PRODUCT_REWRITTEN: u32 = 14;

const VECTORIZE: [&str; 2] = ["-O2", "-ftree-vectorize"];
/// At `-O3`, gcc 12 merges two rows instead of unrolling one, and `-funroll-loops` does not help.
const FOR_CHECKSUM: [&str; 3] = ["-O2", "-funroll-loops", "-ftree-vectorize"];

/// How a loop could be made faster.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Advice {
    /// The flags that it lacks, and that every processor of its architecture can take.
    pub flags: Vec<&'static str>,
    /// Those for this processor's widest vectors. The program then needs such a processor.
    pub flags_for_this_processor: Vec<&'static str>,
    /// An estimate of how many times as fast this loop alone would be here with both. `None` if the
    /// loop is for another architecture, or if it is scalar and no flags are known to help.
    pub estimated_gain: Option<f64>,
    /// Why no flags are given for a scalar loop, or why those that are given may not help. `None`
    /// if they are known to help, or if the loop needs none.
    pub caveat: Option<String>,
}

impl Loop {
    /// What would make it faster on the processor that runs this.
    pub fn advice(&self) -> Advice {
        self.advice_for(this_processor(self.architecture))
    }

    fn advice_for(&self, processor: Option<InstructionSet>) -> Advice {
        let mut advice = Advice {
            flags: Vec::new(),
            flags_for_this_processor: Vec::new(),
            estimated_gain: None,
            caveat: self.why_no_flags_help(),
        };
        if advice.caveat.is_some() {
            return advice;
        }
        advice.flags = self.missing_flags(self.widest());
        if let Some(processor) = processor {
            let runs = self.variants.iter().find(|variant| variant.instruction_set <= processor);
            let (flags, gain) = self.widening(runs.unwrap_or(self.widest()), processor);
            (advice.flags_for_this_processor, advice.estimated_gain) = (flags, Some(gain));
        }
        if !advice.flags.is_empty() || !advice.flags_for_this_processor.is_empty() {
            advice.caveat = self.why_flags_may_not_help();
        }
        if advice.caveat.is_some() && self.vector_bits() == 0 {
            advice.estimated_gain = None;
        }
        advice
    }

    fn why_no_flags_help(&self) -> Option<String> {
        if self.vector_bits() > 0 {
            return None;
        }
        if self.name == NUMERIC_MULTIPLY
            && let Some(major @ ..PRODUCT_REWRITTEN) = self.build.postgres
            && let Some(Compiler::Gcc(_)) = self.build.compiler
        {
            return Some(format!(
                "gcc does not vectorize this loop in PostgreSQL {major}; it was rewritten for \
                 that in PostgreSQL {PRODUCT_REWRITTEN}"
            ));
        }
        if let Some(flag) = self.build.hindrance() {
            return Some(format!(
                "the build has {flag}, which can prevent vectorization; build without it, and \
                 audit again"
            ));
        }
        let has_all = VECTORIZE.iter().all(|flag| self.build.has(flag));
        has_all.then(|| format!("the build's CFLAGS already turn on {}", VECTORIZE.join(" ")))
    }

    fn why_flags_may_not_help(&self) -> Option<String> {
        let may_be_old_product = self.name == NUMERIC_MULTIPLY
            && self.vector_bits() == 0
            && self.build.postgres.is_none();
        match self.build.compiler {
            Some(Compiler::Other) => {
                Some("they are for gcc and clang, and another compiler built this file".to_owned())
            }
            _ if ![PAGE_CHECKSUM, NUMERIC_MULTIPLY].contains(&self.name.as_str()) => {
                Some("that depends on how the loop is written".to_owned())
            }
            Some(Compiler::Gcc(_)) | None if may_be_old_product => Some(format!(
                "gcc vectorizes this loop only in PostgreSQL {PRODUCT_REWRITTEN} and later, and \
                 the file does not record its version"
            )),
            _ => None,
        }
    }

    fn missing_flags(&self, variant: &Variant) -> Vec<&'static str> {
        let is_checksum = self.name == PAGE_CHECKSUM;
        let is_rolled = variant.instruction_set != InstructionSet::Sve
            && variant.unroll.is_some_and(|it| it.saturating_mul(variant.vector_bits) < ROW_BITS);
        let needed: &[_] = match variant.vector_bits == 0 {
            is_scalar if is_checksum && (is_scalar || is_rolled) => &FOR_CHECKSUM,
            true => &VECTORIZE,
            false => &[],
        };
        let must_leave_o3 = is_checksum && self.build.is_above_o2();
        needed.iter().copied().filter(|flag| must_leave_o3 || !self.build.has(flag)).collect()
    }

    /// The flags for the widest vectors that both the processor and the compiler have, and the gain
    /// from those and the missing flags together.
    fn widening(&self, runs: &Variant, processor: InstructionSet) -> (Vec<&'static str>, f64) {
        // These versions brought `-march=x86-64-v4` and `-mprefer-vector-width`.
        let (knows_v4, knows_width) = (!self.build.predates(11, 12), !self.build.predates(8, 7));
        let (best_bits, wider): (_, &[_]) = match processor {
            InstructionSet::Avx512 if knows_v4 => {
                (512, &["-march=x86-64-v4", "-mprefer-vector-width=512"])
            }
            InstructionSet::Avx512 | InstructionSet::Avx2 => {
                // Such a build may have AVX2 already, and be tuned for narrow vectors.
                match runs.instruction_set >= InstructionSet::Avx && knows_width {
                    true => (256, &["-mavx2", "-mprefer-vector-width=256"]),
                    false => (256, &["-mavx2"]),
                }
            }
            InstructionSet::Sse4 => (128, &["-msse4.2"]),
            _ => (128, &[]),
        };
        let now = self.speed(runs.vector_bits, runs.instruction_set);
        let best = self.speed(best_bits, processor);
        let would_unroll = runs.vector_bits > 0 && !self.missing_flags(runs).is_empty();
        let gain = best / now * if would_unroll { 1.1 } else { 1.0 };
        (if now < best { wider.to_vec() } else { Vec::new() }, gain.max(1.0))
    }

    /// Against scalar code, with the data in the cache. docs/audit.md says where these come from.
    fn speed(&self, vector_bits: u32, instruction_set: InstructionSet) -> f64 {
        // Only SSE4.1 brought a multiply of 32-bit lanes.
        let lacks_multiply = instruction_set < InstructionSet::Sse4;
        let by_width = match self.name.as_str() {
            PAGE_CHECKSUM if self.architecture == Architecture::Aarch64 => [2.0, 3.5, 3.5, 3.5],
            PAGE_CHECKSUM => [1.5, if lacks_multiply { 2.2 } else { 6.0 }, 8.3, 9.7],
            NUMERIC_MULTIPLY => [1.2, 2.0, 3.0, 3.5],
            _ => [1.5, 2.5, 4.0, 5.0],
        };
        let index = (vector_bits / 64).checked_ilog2();
        index.map_or(1.0, |index| by_width[(index as usize).min(3)])
    }
}

/// Its newest vector instructions, if it is of this architecture.
fn this_processor(architecture: Architecture) -> Option<InstructionSet> {
    #[cfg(target_arch = "x86_64")]
    if architecture == Architecture::X86_64 {
        let tiers = [
            (is_x86_feature_detected!("avx512bw"), InstructionSet::Avx512),
            (is_x86_feature_detected!("avx2"), InstructionSet::Avx2),
            (is_x86_feature_detected!("sse4.2"), InstructionSet::Sse4),
        ];
        return Some(tiers.iter().find(|tier| tier.0).map_or(InstructionSet::Sse2, |tier| tier.1));
    }
    (cfg!(target_arch = "aarch64") && architecture == Architecture::Aarch64)
        .then_some(InstructionSet::Neon)
}
