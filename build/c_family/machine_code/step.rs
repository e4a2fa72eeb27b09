//! An instruction that writes a vector register, in terms that both architectures share.

/// What a vector register holds. A result is the greatest of its inputs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Contents {
    /// Zeros, ones, or another pattern that is made without a load.
    Mask,
    /// A constant from memory, a value from the stack, or one number in every lane.
    Unknown,
    OneNumber,
    /// Several elements of an array, or something computed from them.
    Array,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    Register(u8),
    Value(Contents),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    /// Anything that only passes its input on.
    Move,
    /// Rearranges lanes, and so may spread one number over all of them.
    Shuffle,
    /// Combines the lanes of two different operands.
    Interleave,
    /// Works bit by bit, which scalar code also does with a float's sign.
    Logic,
    /// Logic that has the old value of its result as a third input.
    Select,
    Arithmetic,
}

#[derive(Clone, Copy)]
pub struct Step {
    pub operation: Operation,
    pub vector_bytes: usize,
    pub result: u8,
    /// An instruction with one input has it twice.
    pub inputs: [Operand; 2],
}

impl Step {
    /// An instruction whose result does not depend on what any register holds.
    pub fn setting(result: u8, contents: Contents) -> Self {
        let inputs = [Operand::Value(contents); 2];
        Self { operation: Operation::Move, vector_bytes: 0, result, inputs }
    }
}
