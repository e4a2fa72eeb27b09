//! What one step of an operation computes, and from which operands.

use std::ops::Range;

use super::lane::Lane;
use crate::cpu::column::I256;
use crate::cpu::column::job::Block;
use crate::cpu::column::values::{Unaligned, Values};
use crate::words::{Rounding, Signed};

/// An operand, as far as it lies in one block.
#[derive(Clone, Copy)]
pub(crate) enum Side<'a> {
    Column(Values<'a>),
    Constant(I256),
}

/// The same, with its type. A constant fits that type.
#[derive(Clone, Copy)]
pub(super) enum Typed<'a, T: Lane> {
    Column(&'a [Unaligned<T>]),
    Constant(T),
}

impl<'a> Side<'a> {
    /// 0 for a constant.
    #[inline(always)]
    pub fn width(self) -> usize {
        match self {
            Self::Column(values) => values.width(),
            Self::Constant(_) => 0,
        }
    }

    #[inline(always)]
    pub fn slice(self, rows: &Range<usize>) -> Self {
        match self {
            Self::Column(values) => Self::Column(values.slice(rows.clone())),
            Self::Constant(_) => self,
        }
    }

    #[inline(always)]
    pub fn get(self, row: usize) -> I256 {
        match self {
            Self::Column(values) => values.get(row),
            Self::Constant(value) => value,
        }
    }

    pub(super) fn typed<T: Lane>(self) -> Option<Typed<'a, T>> {
        match self {
            Self::Column(values) => Some(Typed::Column(values.typed())),
            Self::Constant(value) => T::checked_from(value).map(Typed::Constant),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Formula {
    /// `a * 10^zeros + b`, with at most one of the terms negated. `a` is a column.
    Sum { zeros: u32, negated: [bool; 2] },
    /// `a * b`. `a` is a column, and may have any width if `b` is a constant.
    Product,
    /// `a / b`, rounded. The zeros are appended to `a` or, if they are negative, to `b`.
    Quotient { zeros: i32 },
    /// `a % b`, with the zeros as for a quotient. Both must still fit the width.
    Remainder { zeros: i32 },
}

/// One step of an operation. It lives from the first block to the last.
pub(crate) struct Step {
    pub formula: Formula,
    /// A result of a greater magnitude is hard. The output's integers hold it.
    pub limit: I256,
    pub rounding: Rounding,
    /// The number of methods that have failed on an earlier block.
    failed: u8,
}

/// The C kernels leave the rows after their last whole vector as hard. With fewer rows than this,
/// that costs more than they save, unless Rust was compiled without optimization.
pub(super) const LEAST_C_ROWS: usize = if cfg!(pagesum_unoptimized) { 16 } else { 256 };

/// How many rows of the first block show whether a method is worth trying on the rest.
const PROBE_ROWS: usize = 32;

impl Step {
    #[inline(always)]
    pub fn new(formula: Formula, limit: I256, rounding: Rounding) -> Self {
        Self { formula, limit, rounding, failed: 0 }
    }

    /// Whether the method with this number does the block. `method` gets a number of rows from the
    /// block's start, and says whether it was right for them all.
    #[inline(always)]
    pub(super) fn succeeds(
        &mut self,
        number: u8,
        block: &Block,
        mut method: impl FnMut(usize) -> bool,
    ) -> bool {
        if self.failed > number {
            return false;
        }
        let all = block.rows.len();
        let mut rows = if block.rows.start == 0 && all > 8 * PROBE_ROWS { PROBE_ROWS } else { all };
        while method(rows) {
            if rows == all {
                return true;
            }
            rows = all;
        }
        self.failed = number + 1;
        false
    }
}

/// The zeros to append to the first term, and which term is negated.
pub(super) type Terms = (u32, [bool; 2]);

/// What the methods of a division need to know.
pub(super) struct Division {
    /// The zeros to append to the dividend, and those to append to the divisor.
    pub zeros: [u32; 2],
    pub wants_remainder: bool,
    pub limit: I256,
    /// The greatest magnitude of an operand once its zeros are appended.
    pub operand_limit: I256,
    pub rounding: Rounding,
}

impl Division {
    #[inline(always)]
    pub fn new<T: Lane>(zeros: i32, formula: Formula, limit: I256, rounding: Rounding) -> Self {
        let wants_remainder = matches!(formula, Formula::Remainder { .. });
        Self {
            zeros: [zeros.max(0) as u32, (-zeros).max(0) as u32],
            wants_remainder,
            limit,
            operand_limit: I256::greatest(size_of::<T>()),
            rounding: if wants_remainder { Rounding::TowardZero } else { rounding },
        }
    }

    /// The greatest operands that fit both their width and 62 bits once their zeros are appended.
    #[inline(always)]
    pub fn word_limits(&self) -> Option<[i64; 2]> {
        let in_width = i64::checked_from(self.operand_limit).unwrap_or(i64::MAX).min(i64::MAX / 2);
        let room = if self.wants_remainder { in_width } else { i64::MAX / 2 };
        let [a_factor, b_factor] = self.zeros.map(|zeros| 10_i64.checked_pow(zeros));
        Some([(room / a_factor?).min(in_width), in_width / b_factor?])
    }

    /// Rounding is truncation once one of these is added to the dividend's magnitude. The first is for
    /// a positive quotient, and the second for a negative one.
    #[inline(always)]
    pub fn biases(&self, divisor: u128) -> Option<[u128; 2]> {
        match self.rounding {
            Rounding::HalfAwayFromZero => Some([divisor / 2; 2]),
            Rounding::TowardZero => Some([0; 2]),
            Rounding::AwayFromZero => Some([divisor - 1; 2]),
            Rounding::Floor => Some([0, divisor - 1]),
            Rounding::Ceiling => Some([divisor - 1, 0]),
            Rounding::HalfEven | Rounding::Exact => None,
        }
    }

    /// The divisor with its zeros, unless it is zero or too long.
    #[inline(always)]
    pub fn constant<T: Lane, const N: usize>(&self, divisor: T) -> Option<Signed<N>> {
        let divisor =
            Signed::from_twos_complement(divisor.words()).times_power(self.zeros[1]).ok()?;
        let fits = divisor.magnitude <= self.operand_limit.words();
        (fits && !divisor.magnitude.is_zero()).then_some(divisor)
    }
}
