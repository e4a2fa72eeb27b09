//! Decides whether a function does packed arithmetic or logic on vectors of a given width.
//!
//! The opcode alone does not tell. Scalar code also uses 128-bit instructions: it clears a register
//! with XOR, takes a float's absolute value with AND, and may find the larger of two integers with
//! a packed maximum. So we read the instructions in order of address, note what each vector
//! register holds, and count an operation only if it works on more than one number.
//!
//! Branches are not followed. That is enough, because a loop loads its data shortly before it uses
//! them. `ci/build-tests` compares the verdicts with a disassembler's.

mod aarch64;
mod step;
pub mod x86;

use step::{Contents, Operand, Operation, Step};

/// False for an architecture unknown to us.
pub fn is_scalar(code: &[u8], architecture: &str, vector_bytes: usize) -> bool {
    match architecture {
        "x86_64" => !has_vector_work(x86::instructions(code).flatten(), vector_bytes),
        "aarch64" => !has_vector_work(aarch64::steps(code), vector_bytes),
        _ => false,
    }
}

fn has_vector_work(mut steps: impl Iterator<Item = Step>, vector_bytes: usize) -> bool {
    // No kernel takes a vector as an argument.
    let mut registers = [Contents::OneNumber; 32];
    steps.any(|step| {
        let [first, second] = step.inputs.map(|input| match input {
            Operand::Register(register) => registers[usize::from(register)],
            Operand::Value(contents) => contents,
        });
        let input = first.max(second);
        let result = match step.operation {
            Operation::Shuffle if input == Contents::OneNumber => Contents::Unknown,
            Operation::Interleave if [first, second] == [Contents::OneNumber; 2] => Contents::Array,
            Operation::Select => input.max(registers[usize::from(step.result)]),
            _ => input,
        };
        registers[usize::from(step.result)] = result;

        let is_work = match (step.operation, result) {
            (Operation::Move | Operation::Shuffle | Operation::Interleave, _) => false,
            (_, Contents::Mask) => false,
            (Operation::Arithmetic, Contents::Unknown) | (_, Contents::Array) => true,
            // Scalar code has no use for the wider registers.
            _ => step.vector_bytes > 16,
        };
        is_work && step.vector_bytes == vector_bytes
    })
}
