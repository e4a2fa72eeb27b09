//! Follows values through a loop's body, in registers and in memory that the loop does not move on from.

use std::collections::HashMap;

use crate::code::{Memory, Operand, REGISTERS, Step};

/// What a search knows of a value.
pub trait Rules {
    type Value: Copy;

    /// A value from before the loop, or of which nothing is known.
    fn unknown(&mut self) -> Self::Value;
    /// A value from an array that the loop walks over.
    fn loaded(&mut self) -> Self::Value;
    fn compute(&mut self, step: &Step, inputs: [Self::Value; 3]) -> Self::Value;
    /// The value goes to an array that the loop walks over.
    fn stored(&mut self, _value: Self::Value) {}
    /// Forgets what was counted so far.
    fn start_turn(&mut self);
}

/// Runs two turns, so that the second sees what the first hands on.
pub fn follow<R: Rules>(body: &[Step], rules: &mut R) {
    let mut is_written = [false; REGISTERS];
    for step in body {
        if let Operand::Register(register) = step.result {
            is_written[usize::from(register)] = true;
        }
        clobbered(step).for_each(|register| is_written[register] = true);
    }
    // Memory whose address never changes is a variable, as is all of them in code built with -O0.
    let walks = |memory: Memory| {
        [memory.base, memory.index]
            .into_iter()
            .flatten()
            .any(|register| is_written[usize::from(register)])
    };
    let mut registers: [_; REGISTERS] = std::array::from_fn(|_| rules.unknown());
    let mut variables = HashMap::new();
    for _ in 0..2 {
        rules.start_turn();
        for step in body {
            let inputs = step.inputs.map(|input| match input {
                Operand::Register(register) => registers[usize::from(register)],
                Operand::Memory(memory) if walks(memory) => rules.loaded(),
                Operand::Memory(memory) => {
                    *variables.entry(memory).or_insert_with(|| rules.unknown())
                }
                Operand::Constant(_) | Operand::None => rules.unknown(),
            });
            let value = rules.compute(step, inputs);
            clobbered(step).for_each(|register| registers[register] = rules.unknown());
            match step.result {
                Operand::Register(register) => registers[usize::from(register)] = value,
                Operand::Memory(memory) if walks(memory) => rules.stored(value),
                Operand::Memory(memory) => _ = variables.insert(memory, value),
                Operand::Constant(_) | Operand::None => {}
            }
        }
    }
}

fn clobbered(step: &Step) -> impl Iterator<Item = usize> {
    (0..32).filter(|register| step.clobbers >> register & 1 == 1)
}
