//! Chains kernels over one block. A row that is hard for any of them is hard for the chain.

use super::exact::{Alignment, direction};
use crate::cpu::column::{
    BLOCK_ROWS, Block, Direction, Job, Kernels, MAX_EXPONENT, Operation, Values, ValuesMut,
    WORD_ROWS, give_up,
};
use crate::numeric::Rounding;

/// Exact values between two kernels. Most chains need none, so it is cleared at its first use.
pub(super) type Scratch = Option<[i128; BLOCK_ROWS]>;

pub(super) struct Stages<'a> {
    kernels: Kernels,
    pub block: &'a mut Block,
    /// The greatest magnitude of a final result, and how it is rounded.
    limit: u128,
    direction: Direction,
}

impl<'a> Stages<'a> {
    pub fn new(kernels: Kernels, block: &'a mut Block) -> Self {
        Self { kernels, block, limit: i128::MAX as u128, direction: Direction::Exact }
    }

    pub fn ending_in(self, limit: u128, rounding: Rounding) -> Self {
        Self { limit, direction: direction(rounding), ..self }
    }

    /// This block's part of a whole column.
    pub fn part<'v>(&self, column: Values<'v>) -> Values<'v> {
        column.slice(self.block.rows.clone())
    }

    /// Writes final results.
    pub fn finish(&mut self, operation: Operation, inputs: &[Values<'_>], out: ValuesMut<'_>) {
        self.decode(operation, inputs, &[], out);
    }

    /// The same, from fields of `bytes`.
    pub fn decode(
        &mut self,
        operation: Operation,
        inputs: &[Values<'_>],
        bytes: &[u8],
        out: ValuesMut<'_>,
    ) {
        let (limit, direction) = (self.limit, self.direction);
        let job = Job::new(operation, self.block, inputs);
        self.kernels.run(&mut Job { bytes, out, limit, direction, ..job });
    }

    /// Gives exact results for the next kernel.
    pub fn step<'s>(
        &mut self,
        operation: Operation,
        inputs: &[Values<'_>],
        scratch: &'s mut Scratch,
    ) -> Values<'s> {
        let values = scratch.get_or_insert_with(|| [0; _]);
        let out = ValuesMut::new(values);
        self.kernels.run(&mut Job { out, ..Job::new(operation, self.block, inputs) });
        Values::new(values)
    }

    /// Gives the kernel's `results`.
    pub fn aggregate(&mut self, operation: Operation, values: Values<'_>) -> [u64; 4] {
        let mut job = Job::new(operation, self.block, &[values]);
        self.kernels.run(&mut job);
        job.results
    }

    /// Both operands at one scale, for the next kernel.
    pub fn aligned<'s>(
        &mut self,
        mut operands: [Values<'s>; 2],
        Alignment(zeros): Alignment,
        scratch: &'s mut Scratch,
    ) -> [Values<'s>; 2] {
        let raised = &mut operands[usize::from(zeros < 0)];
        match power_of_ten(zeros.abs()) {
            _ if zeros == 0 => {}
            Some(power) => *raised = self.step(Operation::Multiply, &[*raised, power], scratch),
            None => self.block.hard = self.block.valid,
        }
        operands
    }

    /// Writes `values * 10^zeros` as final results.
    pub fn rescale(&mut self, values: Values<'_>, zeros: i32, mut out: ValuesMut<'_>) {
        match (zeros, power_of_ten(zeros)) {
            // Unlike a product, a sum takes all 128 bits.
            (0, _) => self.finish(Operation::Add, &[values], out),
            (..0, _) => self.finish(Operation::Round(zeros.unsigned_abs()), &[values], out),
            (_, Some(power)) => self.finish(Operation::Multiply, &[values, power], out),
            (_, None) => give_up(self.block, &mut out),
        }
    }

    /// Writes the operation's exact results times `10^zeros` as final ones.
    pub fn finish_rescaled(
        &mut self,
        (operation, inputs): (Operation, &[Values<'_>]),
        zeros: i32,
        scratch: &mut Scratch,
        out: ValuesMut<'_>,
    ) {
        if zeros == 0 {
            return self.finish(operation, inputs, out);
        }
        let exact = self.step(operation, inputs, scratch);
        self.rescale(exact, zeros, out);
    }
}

/// As a constant, if it fits a kernel's 64 bits.
pub(super) fn power_of_ten(exponent: i32) -> Option<Values<'static>> {
    static POWERS: [[i128; WORD_ROWS]; MAX_EXPONENT as usize + 1] = {
        let (mut powers, mut exponent) = ([[1; _]; _], 1);
        while exponent <= MAX_EXPONENT {
            powers[exponent as usize] = [10_i128.pow(exponent); _];
            exponent += 1;
        }
        powers
    };
    POWERS.get(usize::try_from(exponent).ok()?).map(Values::repeating)
}
