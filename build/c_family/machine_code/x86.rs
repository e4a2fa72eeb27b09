//! Splits x86-64 code into instructions, and classifies those that write a vector register.

use super::step::Contents::{Array, Mask, OneNumber, Unknown};
use super::step::Operation::{Arithmetic, Interleave, Logic, Move, Shuffle};
use super::step::{Operand, Step};

// The opcode maps, numbered as in VEX and EVEX.
const ONE_BYTE: u8 = 0;
const MAP_0F: u8 = 1;
const MAP_0F38: u8 = 2;
const MAP_0F3A: u8 = 3;

// The prefixes that select an instruction, numbered likewise.
const NO_PREFIX: u8 = 0;
const P66: u8 = 1;
const PF3: u8 = 2;
const PF2: u8 = 3;

/// One item for each instruction, which is `None` if it writes no vector register.
pub fn instructions(code: &[u8]) -> impl Iterator<Item = Option<Step>> {
    let mut bytes = code.iter().copied();
    std::iter::from_fn(move || Some(Instruction::read(&mut bytes)?.step()))
}

#[derive(Default)]
struct Instruction {
    map: u8,
    prefix: u8,
    opcode: u8,
    vector_bytes: usize,
    has_64_bit_operands: bool,
    /// The register fields of the ModRM byte, each with the high bits that a prefix supplies.
    reg: u8,
    rm: u8,
    /// The extra source register of VEX and EVEX.
    vvvv: Option<u8>,
    /// Set if `rm` is not a register.
    memory: Option<Operand>,
    /// The last byte of the immediate operand.
    immediate: Option<u8>,
}

impl Instruction {
    fn read(bytes: &mut impl Iterator<Item = u8>) -> Option<Self> {
        let mut it = Self::read_through_opcode(bytes)?;
        if it.has_modrm() {
            it.read_modrm(bytes)?;
        }
        it.immediate = bytes.take(it.immediate_bytes()).last();
        Some(it)
    }

    fn read_through_opcode(bytes: &mut impl Iterator<Item = u8>) -> Option<Self> {
        let mut it = Self { vector_bytes: 16, ..Self::default() };
        loop {
            match (it.map, bytes.next()?) {
                (ONE_BYTE, 0x26 | 0x2E | 0x36 | 0x3E | 0x64 | 0x65 | 0x67 | 0xF0) => {}
                (ONE_BYTE, 0x66) => it.prefix = it.prefix.max(P66),
                (ONE_BYTE, 0xF3) => it.prefix = PF3,
                (ONE_BYTE, 0xF2) => it.prefix = PF2,
                (ONE_BYTE, rex @ 0x40..=0x4F) => {
                    (it.reg, it.rm) = ((rex & 4) << 1, (rex & 1) << 3);
                    it.has_64_bit_operands = rex & 8 != 0;
                }
                (ONE_BYTE, escape @ (0x62 | 0xC4 | 0xC5)) => {
                    it.read_vex_or_evex(escape, bytes)?;
                    return Some(Self { opcode: bytes.next()?, ..it });
                }
                (ONE_BYTE, 0x0F) => it.map = MAP_0F,
                (MAP_0F, 0x38) => it.map = MAP_0F38,
                (MAP_0F, 0x3A) => it.map = MAP_0F3A,
                (_, opcode) => return Some(Self { opcode, ..it }),
            }
        }
    }

    /// These prefixes store the bits of register numbers inverted.
    fn read_vex_or_evex(&mut self, escape: u8, bytes: &mut impl Iterator<Item = u8>) -> Option<()> {
        let first = bytes.next()?;
        let (first, second) = match escape {
            0xC5 => (first & 0x80 | 0x60 | MAP_0F, first),
            _ => (first, bytes.next()?),
        };
        (self.map, self.prefix) = (first & 7, second & 3);
        (self.reg, self.rm) = (!first >> 4 & 8, !first >> 2 & 8);
        let mut vvvv = !second >> 3 & 15;
        self.vector_bytes = 16 << (second >> 2 & 1);
        if escape == 0x62 {
            let third = bytes.next()?;
            self.reg |= !first & 16;
            self.rm |= !first >> 2 & 16;
            vvvv |= !third << 1 & 16;
            self.vector_bytes = 16 << (third >> 5 & 3).min(2);
        }
        self.vvvv = Some(vvvv);
        Some(())
    }

    fn has_modrm(&self) -> bool {
        match (self.map, self.opcode) {
            (ONE_BYTE, ..=0x3F) => self.opcode & 7 < 4,
            (ONE_BYTE, 0x63 | 0x69 | 0x6B | 0x80..=0x8F | 0xC0 | 0xC1 | 0xC6 | 0xC7) => true,
            (ONE_BYTE, 0xD0..=0xD3 | 0xD8..=0xDF | 0xF6 | 0xF7 | 0xFE | 0xFF) => true,
            (ONE_BYTE, _) => false,
            (MAP_0F, 0x05..=0x0B | 0x30..=0x37 | 0x77 | 0x80..=0x8F) => false,
            (MAP_0F, 0xA0..=0xA2 | 0xA8..=0xAA | 0xC8..=0xCF) => false,
            _ => true,
        }
    }

    fn read_modrm(&mut self, bytes: &mut impl Iterator<Item = u8>) -> Option<()> {
        const RSP: u8 = 4;
        const NO_BASE: u8 = 5;
        let modrm = bytes.next()?;
        let mode = modrm >> 6;
        self.reg |= modrm >> 3 & 7;
        self.rm |= modrm & 7;
        if mode == 3 {
            return Some(());
        }
        let base = if modrm & 7 == RSP { bytes.next()? & 7 } else { modrm & 7 };
        let is_absolute = mode == 0 && base == NO_BASE;
        let displacement_bytes = if is_absolute { 4 } else { [0, 1, 4][usize::from(mode)] };
        bytes.take(displacement_bytes).for_each(drop);
        let is_constant = is_absolute && modrm & 7 != RSP;
        let is_on_stack = self.rm & 8 | base == RSP;
        self.memory =
            Some(Operand::Value(if is_constant || is_on_stack { Unknown } else { Array }));
        Some(())
    }

    fn immediate_bytes(&self) -> usize {
        let word = if self.prefix == P66 && !self.has_64_bit_operands { 2 } else { 4 };
        let is_test = self.reg & 7 < 2;
        match (self.map, self.opcode) {
            (ONE_BYTE, ..=0x3F) => [0, 0, 0, 0, 1, word, 0, 0][usize::from(self.opcode & 7)],
            (ONE_BYTE, 0xB8..=0xBF) if self.has_64_bit_operands => 8,
            (ONE_BYTE, 0xA0..=0xA3) => 8,
            (ONE_BYTE, 0x68 | 0x69 | 0x81 | 0xA9 | 0xB8..=0xBF | 0xC7) => word,
            (ONE_BYTE, 0xF7) if is_test => word,
            (ONE_BYTE, 0xE8 | 0xE9) | (MAP_0F, 0x80..=0x8F) => 4,
            (ONE_BYTE, 0xC8) => 3,
            (ONE_BYTE, 0xC2 | 0xCA) => 2,
            (ONE_BYTE, 0xF6) if is_test => 1,
            (ONE_BYTE, 0x6A | 0x6B | 0x70..=0x80 | 0x83 | 0xA8 | 0xB0..=0xB7) => 1,
            (ONE_BYTE, 0xC0 | 0xC1 | 0xC6 | 0xCD | 0xE0..=0xE7 | 0xEB) => 1,
            (MAP_0F, 0x70..=0x73 | 0xA4 | 0xAC | 0xBA | 0xC2 | 0xC4..=0xC6) | (MAP_0F3A, _) => 1,
            _ => 0,
        }
    }

    fn step(&self) -> Option<Step> {
        let Self { reg, rm, vector_bytes, .. } = *self;
        let left = Operand::Register(self.vvvv.unwrap_or(reg));
        let right = self.memory.unwrap_or(Operand::Register(rm));
        let step = |operation, result, inputs| Step { operation, vector_bytes, result, inputs };
        let unary = |operation| step(operation, reg, [right; 2]);
        let binary = |operation| step(operation, reg, [left, right]);
        let setting = |contents| Step::setting(reg, contents);
        let same = left == right;

        Some(match (self.map, self.prefix, self.opcode) {
            // Loads, conversions and arithmetic of one number.
            (MAP_0F, PF3 | PF2, 0x10 | 0x2A | 0x51..=0x53 | 0x58..=0x5A | 0x5C..=0x5F | 0xC2)
            | (MAP_0F, PF3 | PF2, 0x7B)
            | (MAP_0F, P66, 0x6E)
            | (MAP_0F, PF3, 0x7E)
            | (MAP_0F3A, P66, 0x0A | 0x0B) => setting(OneNumber),
            (MAP_0F, NO_PREFIX | P66, 0x10 | 0x28) | (MAP_0F, P66..=PF2, 0x6F) => unary(Move),
            (MAP_0F, _, 0x11 | 0x29 | 0x7F) if self.memory.is_none() => {
                step(Move, rm, [Operand::Register(reg); 2])
            }
            // Widening, inserting a lane, masked loads and gathers.
            (MAP_0F38, P66, 0x20..=0x25 | 0x30..=0x35 | 0x2C | 0x2D | 0x8C | 0x90..=0x93)
            | (MAP_0F, P66, 0xC4)
            | (MAP_0F3A, P66, 0x20..=0x22) => setting(Array),
            (MAP_0F38, P66, 0x18..=0x1B | 0x58..=0x5B | 0x78..=0x7C) => setting(Unknown),
            (MAP_0F, PF3 | PF2, 0x12 | 0x16) | (MAP_0F, P66..=PF2, 0x70) => unary(Shuffle),
            (MAP_0F, _, 0x12 | 0x14..=0x16 | 0x60..=0x63 | 0x67..=0x6D | 0xC6) => {
                binary(if same { Shuffle } else { Interleave })
            }
            (MAP_0F38, P66, 0x00 | 0x2B) | (MAP_0F3A, P66, 0x0C..=0x0F) => binary(Shuffle),

            // The idioms for zeros and ones: XOR, subtract or compare a register with itself.
            (MAP_0F, _, 0x55 | 0x57 | 0xDF | 0xEF | 0x64..=0x66 | 0x74..=0x76 | 0xF8..=0xFB)
            | (MAP_0F38, P66, 0x29)
                if same =>
            {
                setting(Mask)
            }
            // vpternlog, with the truth table that gives ones whatever the inputs are.
            (MAP_0F3A, P66, 0x25) if self.immediate == Some(0xFF) => setting(Mask),
            (MAP_0F, NO_PREFIX | P66, 0x54..=0x57)
            | (MAP_0F, P66, 0xDB | 0xDF | 0xEB | 0xEF)
            | (MAP_0F38, P66, 0x17)
            | (MAP_0F3A, P66, 0x25 | 0x4A..=0x4C) => binary(Logic),
            (MAP_0F38, P66, 0x10 | 0x14 | 0x15) if self.vvvv.is_none() => binary(Logic),

            // Shifts by a constant have part of their opcode in `reg`. Two move whole bytes.
            (MAP_0F, P66, 0x71..=0x73) => {
                let operation = if reg & 3 == 3 { Shuffle } else { Arithmetic };
                step(operation, self.vvvv.unwrap_or(rm), [right; 2])
            }
            // Roots, conversions, absolute values, counts of bits and rounding.
            (MAP_0F, _, 0x51..=0x53 | 0x5A | 0x5B | 0x7A | 0x7B | 0xE6)
            | (MAP_0F, NO_PREFIX | P66, 0x78 | 0x79)
            | (MAP_0F38, P66, 0x13 | 0x1C..=0x1F | 0x42 | 0x44 | 0x4C | 0x4E | 0x54 | 0x55)
            | (MAP_0F3A, P66, 0x08 | 0x09 | 0x26 | 0x56) => unary(Arithmetic),
            // Fused multiply-add. The odd opcodes from 9 on work on one number.
            (MAP_0F38, P66, 0x96..=0x9F | 0xA6..=0xAF | 0xB6..=0xBF) => match self.opcode & 9 {
                9 => setting(OneNumber),
                _ => binary(Arithmetic),
            },
            // Floats, then integers.
            (MAP_0F, NO_PREFIX | P66, 0x58 | 0x59 | 0x5C..=0x5F | 0xC2)
            | (MAP_0F, P66 | PF2, 0x7C | 0x7D | 0xD0)
            | (MAP_0F, P66, 0x64..=0x66 | 0x74..=0x76 | 0xD1..=0xD5 | 0xD8..=0xE5)
            | (MAP_0F, P66, 0xE8..=0xEE | 0xF1..=0xF6 | 0xF8..=0xFE)
            | (
                MAP_0F38,
                P66,
                0x01..=0x0B | 0x10..=0x12 | 0x14 | 0x15 | 0x26..=0x29 | 0x37..=0x41,
            )
            | (MAP_0F38, P66, 0x45..=0x47 | 0x50..=0x53 | 0x70..=0x73 | 0xB4 | 0xB5 | 0xCF)
            | (MAP_0F38, P66, 0xDC..=0xDF)
            | (MAP_0F38, PF3, 0x26 | 0x27)
            | (MAP_0F3A, P66, 0x1E | 0x1F | 0x3E..=0x42 | 0x44 | 0x50)
            | (MAP_0F3A, P66, 0x70..=0x73 | 0xCE | 0xCF) => binary(Arithmetic),
            _ => return None,
        })
    }
}
