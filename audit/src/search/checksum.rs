//! PostgreSQL's page checksum, in any function.
//!
//! Its step is `t = sum ^ word; sum = t * PRIME ^ t >> 17`. So the loop XORs what it loads, and
//! both multiplies one value and shifts it by 17. SSE2 has no such multiply, and gcc makes one of
//! shifts and sums, so each value is followed as a multiple of an earlier one. The two rounds of
//! zeros at the end XOR nothing that they load, and so are not taken for the loop.

use std::collections::HashSet;

use super::measure::{Found, Measure};
use super::values::{self, Rules};
use crate::code::{Operand, Operation, Step, loops};
use crate::elf::Image;

const PRIME: u32 = 16_777_619;
const SHIFT: u64 = 17;
/// What the first of the 32 sums starts from.
const FIRST_SEED: u32 = 0x5B1F_36E9;

pub fn find(image: &Image<'_>) -> Vec<Found> {
    let in_function = |(index, function)| {
        let (code, mut shifts) = (image.code(function), false);
        code.outline(|outline| shifts |= outline.shift == Some(SHIFT));
        let steps = shifts.then(|| code.steps())?;
        let has_constant = steps.iter().any(|step| names_a_constant(image, step));
        let measures = loops::of(&steps)
            .into_iter()
            .filter_map(|body| Some((body.is_innermost, measure(&body.steps, has_constant)?)));
        // A narrower loop beside the widest takes what is left over.
        measures.max().map(|(_, measure)| measure.in_function(image, index))
    };
    image.functions.iter().enumerate().filter_map(in_function).collect()
}

fn names_a_constant(image: &Image<'_>, step: &Step) -> bool {
    let immediates = step.inputs.iter().filter_map(|input| match input {
        Operand::Constant(constant) => Some(*constant as u32),
        _ => None,
    });
    let mut constants = immediates.chain(step.reference.and_then(|address| image.word_at(address)));
    constants.any(|constant| constant == PRIME || constant == FIRST_SEED)
}

fn measure(body: &[Step], has_constant: bool) -> Option<Measure> {
    let mut turn = Turn { trusts_multiplies: has_constant, ..Turn::default() };
    values::follow(body, &mut turn);
    let rounds = turn.shifted.iter().filter(|(origin, _)| turn.multiplied.contains(origin));
    let widths: Vec<_> = rounds.map(|&(_, bits)| bits).collect();
    Measure::of_repeats(body, &widths).filter(|_| turn.mixes_in_words)
}

/// `factor` times the value with the number `origin`.
#[derive(Clone, Copy)]
struct Multiple {
    origin: u64,
    factor: u32,
    is_loaded: bool,
}

#[derive(Default)]
struct Turn {
    /// Whether a multiply by a register may be taken for one by the prime.
    trusts_multiplies: bool,
    origins: u64,
    /// Each origin that is shifted by 17, with the width of that shift.
    shifted: Vec<(u64, u32)>,
    multiplied: HashSet<u64>,
    mixes_in_words: bool,
}

impl Rules for Turn {
    type Value = Multiple;

    fn unknown(&mut self) -> Multiple {
        self.origins += 1;
        Multiple { origin: self.origins, factor: 1, is_loaded: false }
    }

    fn loaded(&mut self) -> Multiple {
        Multiple { is_loaded: true, ..self.unknown() }
    }

    fn compute(&mut self, step: &Step, inputs @ [a, b, _]: [Multiple; 3]) -> Multiple {
        let factor = match (step.operation, step.inputs[1]) {
            (Operation::Copy, _) => return a,
            (Operation::CopyHalf | Operation::Rearrange, _) => {
                return Multiple { is_loaded: inputs.iter().any(|input| input.is_loaded), ..a };
            }
            (Operation::Add, _) if a.origin == b.origin => Some(a.factor.wrapping_add(b.factor)),
            (Operation::Subtract, _) if a.origin == b.origin => {
                Some(a.factor.wrapping_sub(b.factor))
            }
            (Operation::ShiftLeft, Operand::Constant(count @ ..32)) => Some(a.factor << count),
            (Operation::ShiftRight, Operand::Constant(SHIFT)) if a.factor == 1 => {
                self.shifted.push((a.origin, step.vector_bits));
                None
            }
            (Operation::Multiply | Operation::MultiplyAdd, _) if self.trusts_multiplies => {
                self.multiplied.extend(inputs.map(|input| input.origin));
                None
            }
            (Operation::Xor, _) => {
                self.mixes_in_words |= inputs.iter().any(|input| input.is_loaded);
                None
            }
            _ => None,
        };
        if factor == Some(PRIME) {
            self.multiplied.insert(a.origin);
        }
        factor.map_or_else(
            || self.unknown(),
            |factor| Multiple { origin: a.origin, factor, is_loaded: false },
        )
    }

    fn start_turn(&mut self) {
        self.shifted.clear();
    }
}
