//! A stretch of machine code, and the two ways to read it.

use super::step::{Outline, Relocations, Step};
use super::{aarch64, x86};
use crate::report::Architecture;

pub struct Code<'a> {
    pub architecture: Architecture,
    pub address: u64,
    pub bytes: &'a [u8],
    pub relocations: &'a Relocations,
}

impl Code<'_> {
    /// A pass that is quick enough for every function of a program.
    pub fn outline(&self, visit: impl FnMut(Outline)) {
        match self.architecture {
            Architecture::X86_64 => x86::outline(self.address, self.bytes, self.relocations, visit),
            Architecture::Aarch64 => {
                aarch64::outline(self.address, self.bytes, self.relocations, visit)
            }
        }
    }

    /// In order of address.
    pub fn steps(&self) -> Vec<Step> {
        match self.architecture {
            Architecture::X86_64 => x86::steps(self.address, self.bytes, self.relocations),
            Architecture::Aarch64 => aarch64::steps(self.address, self.bytes, self.relocations),
        }
    }
}
