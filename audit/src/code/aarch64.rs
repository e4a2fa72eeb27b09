//! aarch64 instructions as steps.

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{
    InstDecoder, Instruction, Opcode, Operand as Raw, SIMDSizeCode, ShiftStyle,
};

use super::step::{
    FIRST_VECTOR, Flow, Memory, Operand, Operation, Outline, Relocations, Step, TEMPORARY,
};
use super::sve;
use crate::report::InstructionSet;

/// x0 to x18, and the link register.
const CALL_CLOBBERS: u32 = 0x4007_FFFF;
const NOP: u32 = 0xD503_201F;

/// Each with its address and its bits. The decoder knows all but SVE.
fn instructions(
    address: u64,
    bytes: &[u8],
) -> impl Iterator<Item = (u64, u32, Option<Instruction>)> {
    bytes.as_chunks::<4>().0.iter().zip((address..u64::MAX).step_by(4)).map(|(word, address)| {
        let decoded = InstDecoder::default().decode(&mut U8Reader::new(word)).ok();
        (address, u32::from_le_bytes(*word), decoded)
    })
}

pub fn outline(
    address: u64,
    bytes: &[u8],
    relocations: &Relocations,
    mut visit: impl FnMut(Outline),
) {
    for (address, word, decoded) in instructions(address, bytes) {
        let (flow, shift) = match decoded {
            Some(instruction) => {
                (flow(address, &instruction, relocations), right_shift(&instruction))
            }
            None => (Flow::Next, sve::right_shift(word)),
        };
        visit(Outline {
            address,
            flow,
            shift,
            is_padding: word == 0 || word == NOP,
            detects: false,
        });
    }
}

fn flow(address: u64, instruction: &Instruction, relocations: &Relocations) -> Flow {
    let target = || match relocations.get(&address) {
        Some(relocation) => relocation.target,
        None => relative(address, instruction),
    };
    match instruction.opcode {
        Opcode::BL => Flow::Call(target()),
        Opcode::BLR => Flow::Call(None),
        Opcode::B => target().map_or(Flow::Leave, Flow::Jump),
        Opcode::Bcc(_) | Opcode::CBZ | Opcode::CBNZ | Opcode::TBZ | Opcode::TBNZ => {
            target().map_or(Flow::Next, Flow::Branch)
        }
        Opcode::RET | Opcode::RETAA | Opcode::RETAB => Flow::Return,
        Opcode::BR => Flow::JumpToComputed,
        Opcode::BRK | Opcode::UDF => Flow::Leave,
        _ => Flow::Next,
    }
}

fn relative(address: u64, instruction: &Instruction) -> Option<u64> {
    let from = if instruction.opcode == Opcode::ADRP { address & !0xFFF } else { address };
    instruction.operands.iter().find_map(|operand| match *operand {
        Raw::PCOffset(offset) => Some(from.wrapping_add_signed(offset)),
        _ => None,
    })
}

/// The count of a logical shift to the right, also where another instruction has it built in.
fn right_shift(instruction: &Instruction) -> Option<u64> {
    match (instruction.opcode, instruction.operands) {
        (Opcode::USHR, [_, _, Raw::Immediate(count), _])
        | (Opcode::UBFM, [_, _, Raw::Immediate(count), Raw::Immediate(31 | 63)]) => {
            Some(count.into())
        }
        (_, [_, _, Raw::RegShift(ShiftStyle::LSR, count, ..), _]) => Some(count.into()),
        _ => None,
    }
}

pub fn steps(address: u64, bytes: &[u8], relocations: &Relocations) -> Vec<Step> {
    let mut lifter = Lifter { steps: Vec::new(), constants: [None; 32] };
    for (address, word, decoded) in instructions(address, bytes) {
        let relocated = relocations.get(&address).and_then(|relocation| relocation.target);
        match decoded {
            Some(instruction) => {
                let flow = flow(address, &instruction, relocations);
                let reference = relocated.or_else(|| relative(address, &instruction));
                lifter.lift(
                    &instruction,
                    Step { address, flow, reference, is_padding: word == NOP, ..Step::default() },
                );
            }
            None => lifter.push(Step { address, ..sve::step(word).unwrap_or_default() }),
        }
    }
    lifter.steps
}

struct Lifter {
    steps: Vec<Step>,
    /// What each general register was last set to. A constant or an address takes two instructions.
    constants: [Option<u64>; 32],
}

impl Lifter {
    fn push(&mut self, mut step: Step) {
        if let Operand::Memory(Memory { base: Some(base), offset, .. }) = step.inputs[0] {
            let known = self.constants[usize::from(base)].map(|base| base.wrapping_add(offset));
            step.reference = step.reference.or(known);
        }
        if let Operand::Register(register @ ..FIRST_VECTOR) = step.result {
            self.constants[usize::from(register)] = match (step.operation, step.inputs[0]) {
                (Operation::Copy, Operand::Constant(constant)) => Some(constant),
                _ => None,
            };
        }
        self.steps.push(step);
    }

    fn lift(&mut self, instruction: &Instruction, mut step: Step) {
        let name = instruction.opcode.to_string();
        step.mnemonic =
            name.bytes().fold(0, |hash: u32, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        step.vector_bits = instruction.operands.iter().map(vector_bits).max().unwrap_or(0);
        if step.vector_bits > 0 {
            step.instruction_set = InstructionSet::Neon;
        }
        if let Flow::Call(_) = step.flow {
            step.clobbers = CALL_CLOBBERS;
        }
        if step.flow != Flow::Next {
            return self.push(step);
        }
        if name.starts_with("ld") || name.starts_with("st") {
            return self.transfer(instruction, &name, step);
        }
        let [result, a, b, c] = instruction.operands.map(|raw| operand(&raw));
        (step.operation, step.result, step.inputs) = (operation(&name), result, [a, b, c]);
        step.is_logic = ["and", "bic", "bif", "bit", "bsl", "eor", "orr"].contains(&name.as_str());
        if let Some(constant) = self.constant(instruction, step.reference) {
            (step.operation, step.inputs) =
                (Operation::Copy, [Operand::Constant(constant), Operand::None, Operand::None]);
        }
        match (instruction.opcode, instruction.operands[2], instruction.operands[3]) {
            (Opcode::UBFM, Raw::Immediate(right), Raw::Immediate(top)) if right > 0 => {
                (step.operation, step.inputs[1]) = match top {
                    31 | 63 if right != top + 1 => {
                        (Operation::ShiftRight, Operand::Constant(right.into()))
                    }
                    _ if right == top + 1 => {
                        (Operation::ShiftLeft, Operand::Constant(u64::from(31 - top % 32)))
                    }
                    _ => (Operation::Compute, Operand::None),
                };
            }
            (_, Raw::RegShift(style @ (ShiftStyle::LSL | ShiftStyle::LSR), count @ 1.., ..), _) => {
                let operation = if style == ShiftStyle::LSL {
                    Operation::ShiftLeft
                } else {
                    Operation::ShiftRight
                };
                let inputs = [b, Operand::Constant(count.into()), Operand::None];
                self.push(Step { operation, result: TEMPORARY, inputs, ..step });
                step.inputs[1] = TEMPORARY;
            }
            (Opcode::ORR, ..) if a == b || a == Operand::None => {
                (step.operation, step.inputs[0]) = (Operation::Copy, b)
            }
            _ => {}
        }
        if step.operation == Operation::MultiplyAdd {
            step.inputs = if step.vector_bits > 0 { [result, a, b] } else { [c, a, b] };
        }
        self.push(step);
    }

    /// The constant or address that the instruction leaves in a general register.
    fn constant(&self, instruction: &Instruction, reference: Option<u64>) -> Option<u64> {
        let known = |raw| match operand(raw) {
            Operand::Register(register) => *self.constants.get(usize::from(register))?,
            Operand::Constant(constant) => Some(constant),
            _ => None,
        };
        let [result, a, b, _] = &instruction.operands;
        match (instruction.opcode, *a) {
            (Opcode::MOVZ, _) => known(a),
            (Opcode::MOVK, Raw::ImmShift(_, shift)) => {
                Some(known(result)? & !0xFFFF_u64.wrapping_shl(shift.into()) | known(a)?)
            }
            (Opcode::ADR | Opcode::ADRP, _) => reference,
            (Opcode::ADD, _) if matches!(operand(b), Operand::Constant(_)) => {
                reference.or_else(|| Some(known(a)?.wrapping_add(known(b)?)))
            }
            _ => None,
        }
    }

    /// A step for each register that is loaded or stored, and one for a base that moves on.
    fn transfer(&mut self, instruction: &Instruction, name: &str, step: Step) {
        let (mut registers, mut memory, mut moves_base) = (Vec::new(), Memory::default(), false);
        for raw in instruction.operands {
            let at = |base: u16, index: Option<u16>, offset: i32| Memory {
                base: Some(base as u8 % 32),
                index: index.map(|index| index as u8 % 32),
                offset: offset as u64,
            };
            match raw {
                Raw::RegPreIndex(base, offset, moves) => {
                    (memory, moves_base) = (at(base, None, offset), moves)
                }
                Raw::RegPostIndex(base, offset) => {
                    (memory, moves_base) = (at(base, None, 0), offset != 0)
                }
                Raw::RegPostIndexReg(base, _) => (memory, moves_base) = (at(base, None, 0), true),
                Raw::RegRegOffset(base, index, ..) => memory = at(base, Some(index), 0),
                Raw::PCOffset(_) => memory.offset = step.reference.unwrap_or(0),
                Raw::SIMDRegisterGroup(_, first, _, count)
                | Raw::SIMDRegisterGroupLane(first, _, count, _) => {
                    registers.extend(
                        (0..count).map(|next| {
                            Operand::Register(FIRST_VECTOR + (first as u8 + next) % 32)
                        }),
                    );
                }
                Raw::Nothing => {}
                _ => registers.push(operand(&raw)),
            }
        }
        let is_plain = ["r", "ur", "p", "np", "1"].contains(&&name[2..]);
        let operation = if is_plain { Operation::Copy } else { Operation::Rearrange };
        let size = match instruction.operands[0] {
            Raw::Register(yaxpeax_arm::armv8::a64::SizeCode::W, _) => 4,
            Raw::Register(..) | Raw::SIMDRegister(SIMDSizeCode::D, _) => 8,
            _ => 16,
        };
        let loads_one_lane = name.starts_with("ld")
            && matches!(instruction.operands[0], Raw::SIMDRegister(size, _) if size != SIMDSizeCode::Q);
        for register in registers {
            let (result, input) = match name.starts_with("ld") {
                true => (register, Operand::Memory(memory)),
                false => (Operand::Memory(memory), register),
            };
            self.push(Step {
                operation,
                result,
                inputs: [input, Operand::None, Operand::None],
                loads_one_lane,
                ..step
            });
            memory.offset = memory.offset.wrapping_add(size);
        }
        if let Some(base) = memory.base.filter(|_| moves_base) {
            self.push(Step {
                address: step.address,
                result: Operand::Register(base),
                ..Step::default()
            });
        }
    }
}

/// `None` for the zero register.
fn operand(raw: &Raw) -> Operand {
    match *raw {
        Raw::Register(_, 31) | Raw::RegShift(_, _, _, 31) => Operand::None,
        Raw::Register(_, number)
        | Raw::RegisterOrSP(_, number)
        | Raw::RegShift(_, _, _, number) => Operand::Register(number as u8 % 32),
        Raw::SIMDRegister(_, number)
        | Raw::SIMDRegisterElements(_, number, _)
        | Raw::SIMDRegisterElementsLane(_, number, ..)
        | Raw::SIMDRegisterElementsMultipleLane(_, number, ..)
        | Raw::SIMDRegisterGroup(_, number, ..) => {
            Operand::Register(FIRST_VECTOR + number as u8 % 32)
        }
        Raw::Immediate(constant) => Operand::Constant(constant.into()),
        Raw::Imm64(constant) => Operand::Constant(constant),
        Raw::ImmShift(constant, shift) => {
            Operand::Constant(u64::from(constant).wrapping_shl(shift.into()))
        }
        _ => Operand::None,
    }
}

/// One float or one lane is no vector.
fn vector_bits(raw: &Raw) -> u32 {
    match raw {
        Raw::SIMDRegisterElements(SIMDSizeCode::Q, ..) => 128,
        Raw::SIMDRegisterElements(SIMDSizeCode::D, _, lane) if *lane != SIMDSizeCode::D => 64,
        _ => 0,
    }
}

fn operation(name: &str) -> Operation {
    // Without the signedness, and the 2 for a vector's upper half.
    let plain = name.strip_suffix('2').unwrap_or(name);
    let either_sign = plain.strip_prefix(['s', 'u']).unwrap_or(plain);
    match (plain, either_sign) {
        ("fmov" | "movi" | "mvni", _) => Operation::Copy,
        ("dup" | "ins" | "ext" | "xtn" | "zip" | "zip1" | "uzp" | "uzp1" | "trn" | "trn1", _)
        | (_, "mov" | "bfm" | "shll") => Operation::Rearrange,
        ("add" | "adds", _) | (_, "addw") => Operation::Add,
        ("sub" | "subs", _) => Operation::Subtract,
        ("mul", _) | (_, "mull") => Operation::Multiply,
        ("madd" | "mla", _) | (_, "maddl" | "mlal") => Operation::MultiplyAdd,
        ("shl", _) => Operation::ShiftLeft,
        ("ushr", _) => Operation::ShiftRight,
        ("eor" | "eor3", _) => Operation::Xor,
        // These count the bits of one word, for which there is no scalar instruction.
        ("cnt" | "addv" | "uaddlv", _) => Operation::Rearrange,
        _ => Operation::Compute,
    }
}
