//! One copy of a loop, as a search reports it.

use crate::code::Step;
use crate::elf::Image;
use crate::names;
use crate::report::{InstructionSet, Variant};

pub struct Found {
    /// Its index in the image.
    pub function: usize,
    /// Of the loop, in the image's own space.
    pub address: u64,
    pub variant: Variant,
}

/// What a search tells of a loop's body.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Measure {
    pub vector_bits: u32,
    /// The instructions of that width that show it. The more, the likelier that it is the main loop.
    pub weight: usize,
    pub unroll: Option<u32>,
    pub instruction_set: InstructionSet,
    pub address: u64,
}

impl Measure {
    pub fn of(body: &[Step], vector_bits: u32, weight: usize, unroll: Option<u32>) -> Self {
        let sets = body.iter().filter(|_| vector_bits > 0).map(|step| step.instruction_set);
        let address = body.iter().map(|step| step.address).min().unwrap_or(0);
        Self {
            vector_bits,
            weight,
            unroll,
            instruction_set: sets.max().unwrap_or_default(),
            address,
        }
    }

    /// From the width of each repeat of a loop's work. Where those differ, the width that does most.
    pub fn of_repeats(body: &[Step], widths: &[u32]) -> Option<Self> {
        let count = |bits: u32| widths.iter().filter(|&&other| other == bits).count();
        let present = [0, 64, 128, 256, 512].into_iter().filter(|&bits| count(bits) > 0);
        let bits = present.max_by_key(|&bits| count(bits) * bits.max(32) as usize)?;
        Some(Self::of(body, bits, count(bits), Some(count(bits) as u32)))
    }

    pub fn in_function(self, image: &Image<'_>, function: usize) -> Found {
        let Self { vector_bits, unroll, instruction_set, address, .. } = self;
        let name = image.functions[function].names.first();
        let name = name.map(|&name| {
            if name.starts_with('_') { names::source_name(name) } else { name.to_owned() }
        });
        let variant = Variant {
            function: name,
            address: image.shown(address),
            vector_bits,
            instruction_set,
            unroll,
        };
        Found { function, address, variant }
    }
}
