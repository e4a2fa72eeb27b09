//! The operands, which every contender gets as text.

use pagesum_bench_figures::random_digits;

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Add,
    Mul,
    Div,
    Sqrt,
    Parse,
    Print,
}

pub const OPERATIONS: [(Operation, &str); 6] = [
    (Operation::Add, "add"),
    (Operation::Mul, "mul"),
    (Operation::Div, "div"),
    (Operation::Sqrt, "sqrt"),
    (Operation::Parse, "parse"),
    (Operation::Print, "print"),
];

/// The size that rust_decimal can hold too.
pub const SHORT: usize = 18;

pub struct Workload {
    pub operation: Operation,
    pub digits: usize,
    pub pairs: Vec<[String; 2]>,
}

impl Workload {
    /// Short operands have nine digits on each side of the point. Longer ones are integers, and a
    /// dividend or a square has twice the digits, so that the result has the stated number.
    pub fn new(operation: Operation, digits: usize) -> Self {
        let mut rng = fastrand::Rng::with_seed(digits as u64);
        let doubled = digits > SHORT && matches!(operation, Operation::Div | Operation::Sqrt);
        let mut operand = |len| {
            let mut text = random_digits(&mut rng, len);
            if digits == SHORT {
                text.insert(SHORT / 2, '.');
            }
            text
        };
        let pair = |_| [operand(digits << u8::from(doubled)), operand(digits)];
        Self { operation, digits, pairs: (0..(4608 / digits).max(1)).map(pair).collect() }
    }

    pub fn parsed<T>(&self, parse: impl Fn(&str) -> T) -> Vec<[T; 2]> {
        self.pairs.iter().map(|pair| pair.each_ref().map(|text| parse(text))).collect()
    }
}
