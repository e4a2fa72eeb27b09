//! The nodes of filters and arguments. `c/translate.c` makes them from the plan's expressions.

use std::cmp::Ordering;

use hashbrown::HashSet;
use pagesum::numeric::Numeric;

use super::tuples::Type;
use crate::program::Operation;

/// `PagesumKind`.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
#[expect(dead_code, reason = "the C half makes them")]
pub enum Kind {
    /// The parameter is the index of the column.
    Column,
    Constant,
    /// The result of a subquery that has not yet run. Only the server may evaluate it.
    Unknown,
    Arithmetic,
    /// A date as a timestamp.
    Midnight,
    /// The parameter has a bit for each order that satisfies it: see [`order_bit`].
    Compare,
    /// Whether the operand is among the constants.
    In,
    IsNull,
    Not,
    And,
    Or,
    /// A condition, and the results if it is true and if it is not.
    Case,
    Coalesce,
}

pub struct Expression {
    pub kind: Kind,
    pub operation: Operation,
    pub value_type: Type,
    /// These precede the expression. Those that it does not have are 0.
    pub operands: [u16; 3],
    pub parameter: i32,
    pub constants: Constants,
    /// How many of a tuple's attributes must have been read to evaluate it.
    pub attributes: usize,
}

impl Expression {
    pub fn operands(&self) -> &[u16] {
        &self.operands[..match self.kind {
            Kind::Column | Kind::Constant | Kind::Unknown => 0,
            Kind::Arithmetic => 1 + usize::from(self.operation.is_binary()),
            Kind::Midnight | Kind::In | Kind::IsNull | Kind::Not => 1,
            Kind::Compare | Kind::And | Kind::Or | Kind::Coalesce => 2,
            Kind::Case => 3,
        }]
    }
}

/// The value of a constant, or the sorted values of a list. A boolean is 0 or 1.
#[derive(Default)]
pub struct Constants {
    pub numbers: Vec<Numeric>,
    /// Those numbers of a list that are integers of 64 bits.
    pub integers: HashSet<i64>,
    /// Only their significant parts.
    pub texts: Vec<&'static [u8]>,
    pub has_null: bool,
}

pub const LESS: i32 = 1;
pub const EQUAL: i32 = 2;
pub const GREATER: i32 = 4;

pub fn order_bit(order: Ordering) -> i32 {
    match order {
        Ordering::Less => LESS,
        Ordering::Equal => EQUAL,
        Ordering::Greater => GREATER,
    }
}

/// The timestamp that a date equals in a comparison. A date beyond the last timestamp is greater
/// than every finite one, and the extremes of both types are the infinities.
#[inline(always)]
pub fn midnight(date: i64) -> i64 {
    const MICROSECONDS_PER_DAY: i64 = 86_400_000_000;
    match date as i32 {
        i32::MAX => i64::MAX,
        _ => date.saturating_mul(MICROSECONDS_PER_DAY).min(i64::MAX - 1),
    }
}

/// Whether an integer type can hold a result.
#[inline(always)]
pub fn is_in_range(value: i64, integer: Type) -> bool {
    match integer {
        Type::Int2 => i16::try_from(value).is_ok(),
        Type::Int4 => i32::try_from(value).is_ok(),
        _ => true,
    }
}
