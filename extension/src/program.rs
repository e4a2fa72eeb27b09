//! A tree of NUMERIC operators, and its evaluation.

use pagesum::numeric::{Error, Numeric, Typmod};

/// `PAGESUM_MAX_NODES`.
pub const MAX_NODES: usize = 49;

/// `PagesumOperation`.
#[derive(Clone, Copy, Debug, PartialEq)]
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

/// `PagesumNode`. The C half reads these, to run the same tree on the server's own functions.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Node {
    pub operation: Operation,
    /// The nodes of the operands. For a constant, `left` is its index and `right` its length.
    pub left: u8,
    pub right: u8,
    /// The argument's index, the constant's place in the text, the places, or the typmod.
    pub parameter: i32,
}

/// It owns no memory, so the server may free it without telling us.
#[repr(C)]
pub struct Program {
    /// This and the count are `PagesumProgram`. Operands come first, and the root last.
    pub nodes: [Node; MAX_NODES],
    pub count: u32,
    pub constants: [Numeric; MAX_NODES.div_ceil(2)],
}

/// What a program is run on. `None` is SQL's NULL.
pub trait Inputs {
    fn numeric(&self, index: usize) -> Option<&[u8]>;
    fn integer(&self, index: usize) -> Option<i64>;
    /// Asked between operations.
    fn must_stop(&self) -> bool;
}

/// There is no result: the library has refused, or the inputs have asked for a stop.
#[derive(Debug, PartialEq)]
pub struct Declined;

impl From<Error> for Declined {
    fn from(_: Error) -> Self {
        Self
    }
}

impl Program {
    #[inline(always)]
    pub fn evaluate(&self, inputs: &impl Inputs) -> Result<Option<Numeric>, Declined> {
        self.operate(self.nodes[self.count as usize - 1], inputs)
    }

    #[inline(always)]
    fn operand(&self, index: u8, inputs: &impl Inputs) -> Result<Option<Numeric>, Declined> {
        let node = self.nodes[usize::from(index)];
        match node.operation {
            Operation::Argument => match inputs.numeric(node.parameter as usize) {
                Some(bytes) => Ok(Some(Numeric::from_disk(bytes)?)),
                None => Ok(None),
            },
            Operation::Integer => Ok(inputs.integer(node.parameter as usize).map(Numeric::from)),
            Operation::Constant => Ok(Some(self.constants[usize::from(node.left)].clone())),
            _ => {
                let result = self.operate(node, inputs);
                if inputs.must_stop() { Err(Declined) } else { result }
            }
        }
    }

    /// Like the server, it works out both operands before it looks for a NULL: either may fail.
    fn operate(&self, node: Node, inputs: &impl Inputs) -> Result<Option<Numeric>, Declined> {
        use Operation::*;

        let left = self.operand(node.left, inputs)?;
        if let Add | Subtract | Multiply | Divide | Modulo | DivTrunc = node.operation {
            let right = self.operand(node.right, inputs)?;
            let (Some(a), Some(b)) = (&left, &right) else { return Ok(None) };
            return Ok(Some(match node.operation {
                Add => a.try_add(b)?,
                Subtract => a.try_sub(b)?,
                Multiply => a.try_mul(b)?,
                Divide => a.try_div(b)?,
                Modulo => a.try_rem(b)?,
                _ => a.div_trunc(b)?,
            }));
        }
        let Some(value) = left else { return Ok(None) };
        Ok(Some(match node.operation {
            Sqrt => value.sqrt()?,
            Negate => -value,
            Abs => value.abs(),
            Ceil => value.ceil()?,
            Floor => value.floor()?,
            Round => value.round(node.parameter)?,
            Trunc => value.trunc(node.parameter),
            ApplyTypmod => {
                value.apply_typmod(Typmod::from_raw(node.parameter)?.ok_or(Declined)?)?
            }
            _ => return Err(Declined),
        }))
    }
}
