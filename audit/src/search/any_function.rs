//! The widest loop of any function.

use std::collections::HashMap;

use super::calls::Descent;
use super::measure::{Found, Measure};
use crate::code::{Flow, Operand, Operation, REGISTERS, Step, loops};
use crate::elf::Image;

/// How far below a function with no loop its work may lie, as where nothing is inlined.
const MAX_CALLS: usize = 2;

/// A search in any number of one image's functions.
pub struct Search<'a, 'b>(&'a Image<'b>, Descent<'a, 'b>);

impl<'a, 'b> Search<'a, 'b> {
    pub fn new(image: &'a Image<'b>) -> Self {
        Self(image, Descent::new(image, widest_loop))
    }

    /// Of the function, or if it has no loop, of the nearest that it calls.
    pub fn find(&mut self, function: usize) -> Vec<Found> {
        let nearest = self.1.nearest(vec![function], MAX_CALLS);
        if nearest.first().is_some_and(|found| found.function == function) {
            return nearest;
        }
        // Vector work with no loop round it is a loop that was unrolled to the end.
        let unrolled = measure(&self.0.code(&self.0.functions[function]).steps());
        unrolled.map_or(nearest, |measure| vec![measure.in_function(self.0, function)])
    }
}

/// Of the function's own code. `None` if it has neither a loop nor vector work.
pub fn measure(steps: &[Step]) -> Option<Measure> {
    let unrolled =
        || Some(Measure { unroll: None, ..of_body(steps) }).filter(|all| all.vector_bits > 0);
    widest_loop(steps).or_else(unrolled)
}

/// Whether it leaves none of its work to another function.
pub fn is_leaf(steps: &[Step]) -> bool {
    let (Some(first), Some(last)) = (steps.first(), steps.last()) else { return false };
    steps.iter().all(|step| match step.flow {
        Flow::Next | Flow::Return => true,
        Flow::Branch(target) | Flow::Jump(target) => {
            (first.address..=last.address).contains(&target)
        }
        Flow::Call(_) | Flow::JumpToComputed | Flow::Leave => false,
    })
}

fn widest_loop(steps: &[Step]) -> Option<Measure> {
    let bodies = loops::of(steps);
    let measures = bodies.iter().map(|body| (body, of_body(&body.steps)));
    // Beside a scalar inner loop, an outer one may well have a vector or two for its set-up.
    let inner_weight =
        bodies.iter().filter(|body| body.is_innermost).map(|body| body.steps.len()).max()?;
    let counted = measures.filter(|(body, measure)| {
        body.is_innermost || (measure.vector_bits > 0 && measure.weight > inner_weight)
    });
    counted.map(|(_, measure)| measure).max()
}

fn of_body(body: &[Step]) -> Measure {
    let vector_work = vector_work(body);
    let bits = vector_work.iter().map(|step| step.vector_bits).max().unwrap_or(0);
    let touches_memory = |step: &&Step| {
        [step.result, step.inputs[0], step.inputs[1]]
            .iter()
            .any(|it| matches!(it, Operand::Memory(_)))
    };
    let telling: Vec<_> = match bits {
        0 => body.iter().filter(touches_memory).collect(),
        _ => vector_work.into_iter().filter(|step| step.vector_bits == bits).collect(),
    };
    // A body that is repeated has each kind of instruction that many times over.
    let mut counts = HashMap::<u32, u32>::new();
    telling.iter().for_each(|step| *counts.entry(step.mnemonic).or_default() += 1);
    let repeats = counts.into_values().reduce(greatest_common_divisor).unwrap_or(1);
    Measure::of(body, bits, telling.len(), Some(repeats))
}

/// Without the logic on one float's sign, for which there are only vector instructions.
fn vector_work(body: &[Step]) -> Vec<&Step> {
    let has_one_float = body.iter().any(|step| step.operation == Operation::ComputeOneFloat);
    let mut holds_one_lane = [false; REGISTERS];
    let is_work = |step: &&Step| {
        let reads_one_lane = step.inputs.iter().any(|input| {
            matches!(*input, Operand::Register(register) if holds_one_lane[usize::from(register)])
        });
        let keeps_one_lane = reads_one_lane && (step.is_logic || step.operation == Operation::Copy);
        if let Operand::Register(register) = step.result {
            holds_one_lane[usize::from(register)] = step.loads_one_lane || keeps_one_lane;
        }
        step.is_vector_work() && !keeps_one_lane && !(step.is_float_logic && has_one_float)
    };
    body.iter().filter(is_work).collect()
}

fn greatest_common_divisor(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
