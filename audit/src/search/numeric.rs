//! The inner loop of PostgreSQL's NUMERIC product.
//!
//! It is in `mul_var`, which a stripped server does not name. But the server exports the functions
//! that call it, and below them only this loop adds products of one array to another:
//! `sums[i] += digit * digits[i]`. The loops that pack digits and carry do multiply, but what they
//! add has been widened or computed first.

use super::calls::Descent;
use super::measure::{Found, Measure};
use super::values::{self, Rules};
use crate::code::{Operand, Operation, Step, loops};
use crate::elf::Image;
use crate::names;

const CALLERS: [&str; 3] = ["numeric_mul", "numeric_mul_opt_error", "numeric_mul_safe"];
const MAX_CALLS: usize = 3;

/// `None` if the file has no such product.
pub fn find(image: &Image<'_>) -> Option<Vec<Found>> {
    let is_root = |name: &&str| {
        CALLERS.contains(name) || (name.starts_with("mul_var") && names::is_called(name, "mul_var"))
    };
    let functions = image.functions.iter().enumerate();
    let roots: Vec<_> = functions
        .filter(|(_, function)| function.names.iter().any(is_root))
        .map(|(index, _)| index)
        .collect();
    let has_caller =
        |&index: &usize| image.functions[index].names.iter().any(|name| CALLERS.contains(name));
    let is_server = roots.iter().any(has_caller);
    let found = Descent::new(image, widest).nearest(roots, MAX_CALLS);
    // Other code has a `mul_var` too: ecpg's sums each column in a register.
    (is_server || !found.is_empty()).then_some(found)
}

/// A narrower loop beside it takes what is left over.
fn widest(steps: &[Step]) -> Option<Measure> {
    loops::of(steps).iter().filter_map(|body| measure(&body.steps)).max()
}

fn measure(body: &[Step]) -> Option<Measure> {
    let mut turn = Turn::default();
    values::follow(body, &mut turn);
    Measure::of_repeats(body, &turn.stored_sums)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Unknown,
    /// As it lies in its array.
    Loaded,
    /// Loaded, then widened or shuffled.
    Digit,
    Product,
    /// Loaded, plus a product, with the width of that sum.
    Sum(u32),
}

#[derive(Default)]
struct Turn {
    stored_sums: Vec<u32>,
}

impl Rules for Turn {
    type Value = Kind;

    fn unknown(&mut self) -> Kind {
        Kind::Unknown
    }

    fn loaded(&mut self) -> Kind {
        Kind::Loaded
    }

    fn compute(&mut self, step: &Step, [a, b, c]: [Kind; 3]) -> Kind {
        let product = |a: Kind, b: Kind| match (a.min(b), a.max(b)) {
            (Kind::Unknown, Kind::Loaded | Kind::Digit) => Kind::Product,
            _ => Kind::Unknown,
        };
        let sum = |a: Kind, b: Kind| match (a.min(b), a.max(b)) {
            (Kind::Loaded, Kind::Product) | (Kind::Product, Kind::Sum(_)) => {
                Kind::Sum(step.vector_bits)
            }
            (Kind::Product, Kind::Product) => Kind::Product,
            _ => Kind::Unknown,
        };
        match (step.operation, a.max(b).max(c)) {
            (Operation::Copy, _) => a,
            (Operation::CopyHalf, kind) => kind,
            (Operation::Multiply, _) => product(a, b),
            // With no addend, this is aarch64's plain multiply.
            (Operation::MultiplyAdd, _) if step.inputs[0] == Operand::None => product(b, c),
            (Operation::MultiplyAdd, _) => sum(a, product(b, c)),
            (Operation::Add, _) => sum(a, b),
            (Operation::Subtract | Operation::Other, _) => Kind::Unknown,
            // Vectors are widened and multiplied in parts, by shuffles, shifts, masks and comparisons.
            (Operation::Rearrange, kind) => {
                if kind == Kind::Loaded {
                    Kind::Digit
                } else {
                    kind
                }
            }
            (_, Kind::Loaded | Kind::Digit) if step.vector_bits > 0 => Kind::Digit,
            (_, Kind::Product) if step.vector_bits > 0 => Kind::Product,
            _ => Kind::Unknown,
        }
    }

    fn stored(&mut self, value: Kind) {
        if let Kind::Sum(bits) = value {
            self.stored_sums.push(bits);
        }
    }

    fn start_turn(&mut self) {
        self.stored_sums.clear();
    }
}
