//! The Rust family: a plain loop for each conversion, which multiversion compiles for each tier.

mod codecs;
mod floats;
mod rows;

use super::job::{Encoding, Format, Functions, Job, Operation};
use crate::cpu::InstructionSet;
use crate::cpu::table::Rows;

pub(super) const ROWS: Rows<Functions> =
    &[(InstructionSet::Portable, Functions { vector_bytes: 0, run, encode, intersect })];

fn run(job: &mut Job<'_>) {
    match job.operation {
        Operation::FromF64(scale) => floats::from_f64(job, scale),
        Operation::Parse(scale) => codecs::parse(job, scale),
        Operation::FromWire(scale) => codecs::from_wire(job, scale),
        Operation::FromDisk(scale) => codecs::from_disk(job, scale),
        _ => super::give_up(job.block, &mut job.out),
    }
}

fn encode(job: &mut Encoding<'_>) {
    match job.format {
        Format::Text => codecs::print(job),
        Format::Wire => codecs::to_wire(job),
    }
}

dispatched! {
    fn intersect(words: &mut [u64], bits: &[u8], shift: u32) -> usize {
        let mut set = 0;
        for (word, bytes) in words.iter_mut().zip(bits.windows(9).step_by(8)) {
            let low = u64::from_le_bytes(*bytes.first_chunk().expect("a window has nine bytes"));
            *word &= low >> shift | u64::from(bytes[8]) << 1 << (63 - shift);
            set += word.count_ones() as usize;
        }
        set
    }

    /// The widest tier that multiversion found, for the tests.
    #[cfg(test)]
    pub(super) fn tier() -> &'static str {
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        return multiversion::target::match_target! {
            "x86_64+avx512f" => "avx512f",
            "x86_64+avx2" => "avx2",
            "x86_64+sse4.2" => "sse4.2",
            "aarch64+neon" => "neon",
            _ => "portable",
        };
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        "portable"
    }
}
