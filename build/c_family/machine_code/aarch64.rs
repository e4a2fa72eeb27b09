//! Classifies the AArch64 instructions that write a vector register. The groups are those of the
//! encoding index in Arm's architecture manual.

use super::step::Contents::{self, Array, Mask, OneNumber, Unknown};
use super::step::Operation::{Arithmetic, Interleave, Logic, Move, Select, Shuffle};
use super::step::{Operand, Step};

pub fn steps(code: &[u8]) -> impl Iterator<Item = Step> {
    code.as_chunks().0.iter().flat_map(|&bytes| {
        let word = Word(u32::from_le_bytes(bytes));
        match word.bits(27, 25) {
            0b110 => word.loads(),
            0b111 => Vec::from_iter(word.computation()),
            _ => Vec::new(),
        }
    })
}

#[derive(Clone, Copy)]
struct Word(u32);

impl Word {
    /// At most eight of them.
    fn bits(self, high: u32, low: u32) -> u8 {
        (self.0 >> low & ((2 << (high - low)) - 1)) as u8
    }

    fn bit(self, place: u32) -> bool {
        self.bits(place, place) == 1
    }

    /// A step for each register that it loads.
    fn loads(self) -> Vec<Step> {
        const SP: u8 = 31;
        let (first, size) = (self.bits(4, 0), self.bits(31, 30));
        let contents = |is_vector| match is_vector {
            true if self.bits(9, 5) == SP => Unknown,
            true => Array,
            false => OneNumber,
        };
        let consecutive = |count, contents: Contents| {
            (0..count).map(|index| Step::setting((first + index) % 32, contents)).collect()
        };
        match self.bits(29, 28) {
            // From a literal pool.
            0b01 => consecutive(1, Unknown),
            // A store.
            _ if !self.bit(22) => Vec::new(),
            // ld1r to ld4r repeat one element, and the others of this group insert one.
            0b00 if self.bit(24) => {
                let count = 1 + 2 * self.bits(13, 13) + self.bits(21, 21);
                consecutive(count, if self.bits(15, 14) == 0b11 { Unknown } else { Array })
            }
            // ld1 to ld4, of whole registers.
            0b00 => match self.bits(15, 12) {
                0b0111 => consecutive(1, contents(true)),
                opcode => consecutive(4 - opcode / 4, contents(true)),
            },
            // ldp
            0b10 => [first, self.bits(14, 10)]
                .map(|register| Step::setting(register, contents(size == 0b10)))
                .into(),
            // ldr and ldur
            _ => consecutive(1, contents(self.bit(23))),
        }
    }

    fn computation(self) -> Option<Step> {
        if self.bit(28) {
            return self.scalar();
        }
        let result = self.bits(4, 0);
        let [own, left, right] =
            [result, self.bits(9, 5), self.bits(20, 16)].map(Operand::Register);
        let vector_bytes = if self.bit(30) { 16 } else { 8 };
        let step = |operation, inputs| Step { operation, vector_bytes, result, inputs };
        let unary = |operation| step(operation, [left; 2]);
        let binary = |operation| step(operation, [left, right]);
        let setting = |contents| Step::setting(result, contents);
        // One side of these has 128 bits whatever bit 30 says, and scalar code has no use for them.
        let resizing = Step { vector_bytes: 16, ..step(Arithmetic, [Operand::Value(Array); 2]) };
        let opcode = self.bits(15, 11);

        Some(match (self.bit(24), self.bit(21), self.bits(11, 10)) {
            // eor3, bcax and their kin.
            _ if self.bit(31) => binary(Logic),
            // Modified immediate: orr and bic, or else movi, mvni and fmov.
            (true, _, 0b01 | 0b11) if self.bits(22, 19) == 0 => match self.bits(15, 12) {
                1 | 3 | 5 | 7 | 9 | 11 => step(Logic, [own; 2]),
                _ => setting(Mask),
            },
            // Shift by immediate. A widening shift by zero is sxtl or uxtl.
            (true, _, 0b01 | 0b11) => match opcode {
                0b10100 if self.bits(22, 16).is_power_of_two() => setting(Array),
                0b10000..=0b10100 => resizing,
                _ => unary(Arithmetic),
            },
            // By element.
            (true, ..) if matches!(self.bits(15, 12), 2 | 3 | 6 | 7 | 10 | 11) => resizing,
            (true, ..) => unary(Arithmetic),
            // Three same. An orr of a register with itself is mov.
            (false, true, 0b01 | 0b11) => match (opcode, self.bit(29), self.bits(23, 22)) {
                (0b00011, false, 0b10) if left == right => unary(Move),
                (0b00011, true, 0b00) if left == right => setting(Mask),
                (0b00011, true, 1..) => binary(Select),
                (0b00011, ..) => binary(Logic),
                _ => binary(Arithmetic),
            },
            // Three different.
            (false, true, 0b00) => resizing,
            // Across lanes.
            (false, true, _) if self.bits(20, 17) != 0 => unary(Arithmetic),
            // Two-register miscellaneous: rev and xtn, those that change the width, and the rest.
            (false, true, _) => match self.bits(16, 12) {
                0b00000 | 0b00001 => unary(Shuffle),
                0b10010 if !self.bit(29) => unary(Shuffle),
                0b10010..=0b10111 => resizing,
                _ => unary(Arithmetic),
            },
            // Dot products and the other extensions.
            (false, false, 0b01 | 0b11) if self.bits(23, 22) != 0 || self.bit(15) => {
                binary(Arithmetic)
            }
            // Copy: ins, dup, and moves to a general register.
            (false, false, 0b01 | 0b11) => match (self.bit(29), opcode) {
                (true, _) | (_, 0b00011) => setting(Array),
                (_, 0b00000 | 0b00001) => setting(Unknown),
                _ => return None,
            },
            // zip, uzp, trn, ext and tbl.
            (false, false, _) => binary(if left == right { Shuffle } else { Interleave }),
        })
    }

    /// Comparisons and conversions to an integer write no vector register.
    fn scalar(self) -> Option<Step> {
        let writes_none = match self.0 & 0x5F20_FC00 {
            0x1E20_2000 => true,
            0x1E20_0000 => !matches!(self.bits(18, 16), 2 | 3 | 7),
            _ => false,
        };
        (!writes_none).then(|| Step::setting(self.bits(4, 0), OneNumber))
    }
}
