//! What is left of an instruction once all that no search needs is gone.

use std::collections::BTreeMap;

use crate::report::InstructionSet;

/// 32 general registers, then 32 vector ones, then one for values within an instruction.
pub const REGISTERS: usize = 65;
pub(super) const FIRST_VECTOR: u8 = 32;
pub(super) const TEMPORARY: Operand = Operand::Register(64);

/// An address in an object's code that the linker has yet to fill in.
#[derive(Clone, Copy)]
pub struct Relocation {
    /// With its addend. `None` if it lies in another file.
    pub target: Option<u64>,
    pub is_absolute: bool,
}

pub(super) type Relocations = BTreeMap<u64, Relocation>;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Flow {
    #[default]
    Next,
    /// `None` for a target that is computed, or in another file.
    Call(Option<u64>),
    Branch(u64),
    Jump(u64),
    /// Through a table, or to a function by its pointer.
    JumpToComputed,
    Return,
    /// A trap, or a jump to no known place.
    Leave,
}

/// What a quick pass tells of an instruction.
pub struct Outline {
    pub address: u64,
    pub flow: Flow,
    /// The count, if it may shift right by a constant.
    pub shift: Option<u64>,
    pub is_padding: bool,
    /// Whether it asks what the processor can do.
    pub detects: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Memory {
    pub base: Option<u8>,
    pub index: Option<u8>,
    pub offset: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Operand {
    #[default]
    None,
    Register(u8),
    Constant(u64),
    Memory(Memory),
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Operation {
    /// A load, a store or a move.
    Copy,
    /// Loads or stores one half of a vector.
    CopyHalf,
    /// Widens, narrows or shuffles.
    Rearrange,
    Add,
    Subtract,
    Multiply,
    /// The first input plus the product of the other two.
    MultiplyAdd,
    ShiftLeft,
    /// With zeros coming in.
    ShiftRight,
    Xor,
    /// Any other work on its inputs.
    Compute,
    /// Work on one float, which takes a vector register but is not vector work.
    ComputeOneFloat,
    #[default]
    Other,
}

#[derive(Clone, Copy, Default)]
pub struct Step {
    /// Of its instruction, which may take several steps.
    pub address: u64,
    pub flow: Flow,
    pub operation: Operation,
    /// Tells one kind of instruction from another.
    pub mnemonic: u32,
    pub result: Operand,
    pub inputs: [Operand; 3],
    /// A bit for each further general register that it writes.
    pub clobbers: u32,
    /// 0 if it is scalar.
    pub vector_bits: u32,
    pub instruction_set: InstructionSet,
    /// Compilers use such an instruction on whole vectors, but also for the sign of one float.
    pub is_float_logic: bool,
    /// Whether it works bit by bit, on floats or not.
    pub is_logic: bool,
    /// Whether it loads one number of at most 64 bits into a vector register.
    pub loads_one_lane: bool,
    pub is_padding: bool,
    /// An address of data that it names.
    pub reference: Option<u64>,
}

impl Step {
    /// Whether it computes on all lanes of a vector. To move one is no such work.
    pub fn is_vector_work(&self) -> bool {
        use Operation::{ComputeOneFloat, Copy, CopyHalf, Other, Rearrange};
        self.vector_bits > 0
            && !matches!(self.operation, Copy | CopyHalf | Rearrange | ComputeOneFloat | Other)
    }

    /// Where it calls or jumps.
    pub fn target(&self) -> Option<u64> {
        match self.flow {
            Flow::Call(target) => target,
            Flow::Branch(target) | Flow::Jump(target) => Some(target),
            Flow::Next | Flow::JumpToComputed | Flow::Return | Flow::Leave => None,
        }
    }
}
