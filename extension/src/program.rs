//! A tree of NUMERIC operators, and its evaluation.

use std::mem::ManuallyDrop;

use pagesum::numeric::{Error, Numeric, SmallNumeric, Typmod};

/// `PAGESUM_MAX_NODES`.
pub const MAX_NODES: usize = 49;

/// `PagesumOperation`.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
#[repr(u8)]
pub enum Operation {
    Argument,
    Integer,
    Constant,
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
    DivTrunc,
    Sqrt,
    Negate,
    Abs,
    Ceil,
    Floor,
    Round,
    Trunc,
    ApplyTypmod,
}

impl Operation {
    pub fn is_leaf(self) -> bool {
        self <= Self::Constant
    }

    pub fn is_binary(self) -> bool {
        (Self::Add..=Self::DivTrunc).contains(&self)
    }
}

/// `PagesumNode`. The C half reads these, to run the same tree on the server's own functions.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Node {
    pub operation: Operation,
    /// The nodes of the operands. For a constant, `right` is its length in the text.
    pub left: u8,
    pub right: u8,
    /// The argument's index, the constant's place in the text, the places, or the typmod.
    pub parameter: i32,
    /// A bit for each argument in the tree below.
    pub arguments: u32,
}

/// It owns no memory, so the server may free it without telling us.
#[repr(C)]
pub struct Program {
    /// This and the count are `PagesumProgram`. Operands come first, and the root last.
    pub nodes: [Node; MAX_NODES],
    pub count: u32,
    /// Each node's value in machine integers. Those of constants stay from run to run.
    pub values: [SmallNumeric; MAX_NODES],
    /// For how many more rows machine integers are not tried, because they have failed twice running.
    pub rows_to_skip: u8,
    pub has_just_failed: bool,
    /// A result that waits for its aggregate. Any limbs are in the memory context of its row.
    pub kept: ManuallyDrop<Numeric>,
}

/// What a program is run on.
pub trait Inputs {
    /// A bit for each argument that is NULL. Those are never asked for.
    fn nulls(&self) -> u32;
    fn numeric(&self, index: usize) -> &[u8];
    fn integer(&self, index: usize) -> i64;
    /// Asked between operations.
    fn must_stop(&self) -> bool;
}

/// Any error has the C half take over, so a stop needs none of its own.
const STOPPED: Error = Error::OutOfRange;

impl Program {
    /// Lends `finish` the result. `None` is SQL's NULL.
    #[inline(always)]
    pub fn evaluate<R>(
        &mut self,
        inputs: &impl Inputs,
        finish: impl FnOnce(Option<&Numeric>) -> R,
    ) -> Result<R, Error> {
        let (short, long);
        let result = match self.run_in_machine_integers(inputs) {
            Some(root) => {
                short = root.to_numeric();
                (inputs.nulls() == 0).then_some(&short)
            }
            None => {
                long = self.run_on_limbs(inputs)?;
                long.as_ref()
            }
        };
        Ok(finish(result))
    }

    /// Takes values of any length. `None` is SQL's NULL.
    #[inline(always)]
    pub fn run_on_limbs(&mut self, inputs: &impl Inputs) -> Result<Option<Numeric>, Error> {
        if self.is_decided_by_nan(inputs) {
            return Ok((inputs.nulls() == 0).then_some(Numeric::NAN));
        }
        let mut value = Numeric::ZERO;
        Ok(self.compute(self.count as u8 - 1, inputs, &mut value)?.then_some(value))
    }

    /// Like NULL, NaN passes through every operation without an error. So only the parts of the tree
    /// that have neither need to be computed, to see that they do not fail.
    #[inline(never)]
    fn is_decided_by_nan(&mut self, inputs: &impl Inputs) -> bool {
        let is_nan = |node: &&Node| {
            node.operation == Operation::Argument
                && node.arguments & inputs.nulls() == 0
                && is_stored_nan(inputs.numeric(node.parameter as usize))
        };
        let leaves = self.nodes[..self.count as usize].iter().filter(is_nan);
        let nans = leaves.fold(0, |all, node| all | node.arguments);
        nans != 0 && self.try_machine_integers(inputs, nans | inputs.nulls()).is_some()
    }

    /// `None` if a value does not fit, or an operation fails. Under a NULL the result means nothing.
    #[inline(always)]
    pub fn run_in_machine_integers(&mut self, inputs: &impl Inputs) -> Option<SmallNumeric> {
        if self.rows_to_skip > 0 {
            self.rows_to_skip -= 1;
            return None;
        }
        let result = self.try_machine_integers(inputs, inputs.nulls());
        if result.is_none() && self.has_just_failed {
            self.rows_to_skip = 15;
        }
        self.has_just_failed = result.is_none();
        result
    }

    /// Leaves out the nodes that depend on one of the `skipped` arguments.
    #[inline(always)]
    fn try_machine_integers(&mut self, inputs: &impl Inputs, skipped: u32) -> Option<SmallNumeric> {
        let count = self.count as usize;
        for (index, node) in self.nodes[..count].iter().enumerate() {
            if node.arguments & skipped != 0 {
                continue;
            }
            let a = || self.values[usize::from(node.left)];
            let b = || self.values[usize::from(node.right)];
            self.values[index] = match node.operation {
                Operation::Constant => continue,
                Operation::Argument => {
                    SmallNumeric::from_disk(inputs.numeric(node.parameter as usize))?
                }
                Operation::Integer => SmallNumeric::from(inputs.integer(node.parameter as usize)),
                Operation::Add => a().checked_add(b())?,
                Operation::Subtract => a().checked_sub(b())?,
                Operation::Multiply => a().checked_mul(b())?,
                other => apply_short(other, node.parameter, a(), b())?,
            };
        }
        Some(self.values[count - 1])
    }

    /// Writes a node's value, and returns false if it is NULL. Like the server, it works out both
    /// operands before it looks for a NULL, because either may fail. A value that was returned would
    /// be copied just after it was written, which stalls the processor.
    #[inline(always)]
    fn compute(&self, index: u8, inputs: &impl Inputs, value: &mut Numeric) -> Result<bool, Error> {
        let node = &self.nodes[usize::from(index)];
        let argument = node.parameter as usize;
        *value = match node.operation {
            Operation::Constant => self.values[usize::from(index)].to_numeric(),
            leaf if leaf.is_leaf() && node.arguments & inputs.nulls() != 0 => return Ok(false),
            Operation::Argument => Numeric::from_disk(inputs.numeric(argument))?,
            Operation::Integer => inputs.integer(argument).into(),
            _ => return self.operate(node, inputs, value),
        };
        Ok(true)
    }

    #[inline(never)]
    fn operate(
        &self,
        node: &Node,
        inputs: &impl Inputs,
        value: &mut Numeric,
    ) -> Result<bool, Error> {
        let (mut a, mut b) = (Numeric::ZERO, Numeric::ZERO);
        let has_both = self.compute(node.left, inputs, &mut a)?
            & (!node.operation.is_binary() || self.compute(node.right, inputs, &mut b)?);
        if inputs.must_stop() {
            return Err(STOPPED);
        }
        if has_both {
            *value = apply(node.operation, node.parameter, &a, &b)?;
        }
        Ok(has_both)
    }
}

/// Whether these are the bytes that the server writes for NaN.
#[inline(always)]
pub fn is_stored_nan(bytes: &[u8]) -> bool {
    bytes == 0xC000_u16.to_ne_bytes()
}

/// `None` if the result is long, or is an error.
#[inline(never)]
pub fn apply_short(
    operation: Operation,
    parameter: i32,
    a: SmallNumeric,
    b: SmallNumeric,
) -> Option<SmallNumeric> {
    if operation == Operation::Divide {
        return a.checked_div(b);
    }
    let result = apply(operation, parameter, &a.to_numeric(), &b.to_numeric());
    SmallNumeric::from_numeric(result.as_ref().ok()?)
}

/// An operation with one operand ignores the second.
#[inline]
pub fn apply(
    operation: Operation,
    parameter: i32,
    a: &Numeric,
    b: &Numeric,
) -> Result<Numeric, Error> {
    match operation {
        Operation::Add => a.try_add(b),
        Operation::Subtract => a.try_sub(b),
        Operation::Multiply => a.try_mul(b),
        Operation::Divide => a.try_div(b),
        Operation::Modulo => a.try_rem(b),
        Operation::DivTrunc => a.div_trunc(b),
        Operation::Sqrt => a.sqrt(),
        Operation::Negate => Ok(-a),
        Operation::Abs => Ok(a.abs()),
        Operation::Ceil => a.ceil(),
        Operation::Floor => a.floor(),
        Operation::Round => a.round(parameter),
        Operation::Trunc => Ok(a.trunc(parameter)),
        Operation::ApplyTypmod => {
            a.apply_typmod(Typmod::from_raw(parameter)?.ok_or(Error::InvalidTypmod)?)
        }
        leaf => unreachable!("{leaf:?} has no operands"),
    }
}
