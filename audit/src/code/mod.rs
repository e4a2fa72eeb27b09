//! Machine code as steps that both architectures share.

mod aarch64;
pub mod blocks;
mod listing;
pub mod loops;
mod step;
mod sve;
mod x86;

pub use listing::Code;
pub use step::{Flow, Memory, Operand, Operation, REGISTERS, Relocation, Step};
