//! As much of SVE as the searches need, since the decoder has none of it.
//!
//! The registers lie in the same bits of nearly every instruction, and the top byte tells loads,
//! stores, shuffles and arithmetic apart.

use super::step::{FIRST_VECTOR, Memory, Operand, Operation, Step};
use crate::report::InstructionSet;

/// The count of an `lsr` on 32-bit lanes.
pub fn right_shift(word: u32) -> Option<u64> {
    let field = match word {
        _ if word & 0xFFE0_FC00 == 0x0460_9400 => word >> 16,
        _ if word & 0xFFFF_E000 == 0x0441_8000 => word >> 5,
        _ => return None,
    };
    Some(u64::from(32 - field % 32))
}

/// `None` unless it is SVE.
pub fn step(word: u32) -> Option<Step> {
    if word >> 25 & 0xF != 0b0010 {
        return None;
    }
    let field = |at: u32| (word >> at & 31) as u8;
    let [d, n, m] = [0, 5, 16].map(|at| Operand::Register(FIRST_VECTOR + field(at)));
    let is = |mask: u32, bits: u32| word & mask == bits;
    let none = Operand::None;
    let has_index = matches!(word >> 13 & 7, 0b010 | 0b011);
    let memory = Operand::Memory(Memory {
        base: Some(field(5)),
        index: has_index.then(|| field(16)),
        offset: field(16).into(),
    });
    let (operation, result, inputs) = match word >> 24 {
        // The sizes in memory and in the register are the same, or the load widens.
        0xA4 | 0xA5 if word >> 23 & 3 == word >> 21 & 3 => {
            (Operation::Copy, d, [memory, none, none])
        }
        0xA4 | 0xA5 | 0x84 | 0x85 | 0xC4 | 0xC5 => (Operation::Rearrange, d, [memory, none, none]),
        0xE4 | 0xE5 => (Operation::Copy, memory, [d, none, none]),
        // One general register in every lane.
        0x05 if is(0xFF3F_FC00, 0x0520_3800) => {
            (Operation::Rearrange, d, [Operand::Register(field(5)), none, none])
        }
        0x05 => (Operation::Rearrange, d, [n, none, none]),
        // Predicates, and constants.
        0x25 => (Operation::Other, none, [none; 3]),
        0x24 => (Operation::Compute, none, [n, m, none]),
        // The length of a vector, into a general register.
        0x04 if is(0xFF20_F000, 0x0420_E000) || is(0xFF20_F000, 0x0420_5000) => {
            (Operation::Other, Operand::Register(field(0)), [none; 3])
        }
        // movprfx and mov.
        0x04 if is(0xFFFF_FC00, 0x0420_BC00)
            || is(0xFF3E_E000, 0x0410_2000)
            || (is(0xFFE0_FC00, 0x0460_3000) && n == m) =>
        {
            (Operation::Copy, d, [n, none, none])
        }
        _ if right_shift(word).is_some() => {
            let source = if word & 1 << 21 != 0 { n } else { d };
            (Operation::ShiftRight, d, [source, Operand::Constant(right_shift(word)?), none])
        }
        _ if is(0xFF20_FC00, 0x0420_0000) => (Operation::Add, d, [n, m, none]),
        _ if is(0xFF3F_E000, 0x0400_0000) => (Operation::Add, d, [d, n, none]),
        _ if is(0xFF20_FC00, 0x0420_6000) => (Operation::Multiply, d, [n, m, none]),
        _ if is(0xFF3F_E000, 0x0410_0000) => (Operation::Multiply, d, [d, n, none]),
        _ if is(0xFF20_E000, 0x0400_4000) => (Operation::MultiplyAdd, d, [d, n, m]),
        _ if is(0xFF20_E000, 0x0400_C000) => (Operation::MultiplyAdd, d, [n, d, m]),
        _ if is(0xFFE0_FC00, 0x04A0_3000) => (Operation::Xor, d, [n, m, none]),
        _ if is(0xFF3F_E000, 0x0419_0000) => (Operation::Xor, d, [d, n, none]),
        _ if is(0xFFE0_FC00, 0x0420_3800) => (Operation::Xor, d, [d, n, m]),
        // Unpacking and extending.
        _ if is(0xFF38_E000, 0x0410_A000) => (Operation::Rearrange, d, [n, none, none]),
        _ => (Operation::Compute, d, [n, m, none]),
    };
    let mnemonic = word & 0xFF20_E000;
    Some(Step {
        operation,
        mnemonic,
        result,
        inputs,
        vector_bits: 128,
        instruction_set: InstructionSet::Sve,
        ..Step::default()
    })
}
