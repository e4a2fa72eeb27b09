//! The flags that would make a loop faster, and a guess at how much.

use crate::report::{Architecture, InstructionSet, Loop, NUMERIC_MULTIPLY, PAGE_CHECKSUM, Variant};

/// The bits of a row of the page, all of whose sums stay in registers only if one turn covers it.
const ROW_BITS: u32 = 1024;

/// How a loop could be made faster.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Advice {
    /// The flags that it lacks, and that every processor of its architecture can take.
    pub flags: Vec<&'static str>,
    /// Those for this processor's widest vectors. The program then needs such a processor.
    pub flags_for_this_processor: Vec<&'static str>,
    /// An estimate of how many times as fast it would be here with both. `None` if the loop is for
    /// another architecture.
    pub estimated_gain: Option<f64>,
}

impl Loop {
    /// What would make it faster on the processor that runs this.
    pub fn advice(&self) -> Advice {
        self.advice_for(this_processor(self.architecture))
    }

    fn advice_for(&self, processor: Option<InstructionSet>) -> Advice {
        let (widest, is_checksum) = (self.widest(), self.name == PAGE_CHECKSUM);
        let is_rolled = |variant: &Variant| {
            let bits_per_turn =
                variant.unroll.map(|unroll| unroll.saturating_mul(variant.vector_bits.max(32)));
            is_checksum
                && variant.instruction_set != InstructionSet::Sve
                && bits_per_turn.is_some_and(|bits| bits < ROW_BITS)
        };
        let flags = match widest.vector_bits {
            0 if is_checksum => vec!["-O2", "-funroll-loops", "-ftree-vectorize"],
            0 => vec!["-O2", "-ftree-vectorize"],
            _ if is_rolled(widest) => vec!["-funroll-loops"],
            _ => Vec::new(),
        };
        let Some(processor) = processor else {
            return Advice { flags, flags_for_this_processor: Vec::new(), estimated_gain: None };
        };
        let (best_bits, wider): (_, &[_]) = match processor {
            InstructionSet::Avx512 => (512, &["-march=x86-64-v4", "-mprefer-vector-width=512"]),
            InstructionSet::Avx2 => (256, &["-mavx2"]),
            InstructionSet::Sse4 => (128, &["-msse4.2"]),
            _ => (128, &[]),
        };
        let runs = self
            .variants
            .iter()
            .find(|variant| variant.instruction_set <= processor)
            .unwrap_or(widest);
        let now = self.speed(runs.vector_bits, runs.instruction_set);
        let best = self.speed(best_bits, processor);
        let flags_for_this_processor = if now < best { wider.to_vec() } else { Vec::new() };
        let gain = best / now * if runs.vector_bits > 0 && is_rolled(runs) { 1.1 } else { 1.0 };
        Advice { flags, flags_for_this_processor, estimated_gain: Some(gain.max(1.0)) }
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
