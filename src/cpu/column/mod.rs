//! The column kernels of both families, behind safe methods.
//!
//! A kernel passes over a block of rows and never fails. It gives the results that it finds easy,
//! and marks the other rows as hard, for `crate::column` to work out one by one. Which rows are
//! hard differs between kernels; no result does. The C family is tuned, and the Rust one is the
//! plain loops.
#![allow(unsafe_code)]

mod c;
mod i256;
mod job;
mod known_answers;
mod rust;
#[cfg(test)]
mod tests;
mod values;

pub use i256::I256;
pub(crate) use job::{
    BLOCK_ROWS, Bits, Block, Direction, Encoding, Format, Job, MAX_EXPONENT, Operation, Staged,
    set_bits,
};
pub(crate) use values::{Plain, Values, ValuesMut, WORD_ROWS};

use super::Kernel;
use super::table::{Runnable, Table};
use job::{Functions, READ_AHEAD};

// SAFETY: build.rs compiles the C rows for the table's features, and the Rust row needs none.
static TABLE: Table<Functions> =
    unsafe { Table::new("column", c::ROWS, rust::ROWS, known_answers::gives_them) };

/// The column functions of one kernel.
pub(crate) type Kernels = Runnable<Functions>;

impl Kernels {
    #[inline]
    pub(crate) fn of(kernel: Option<Kernel>) -> Self {
        TABLE.best_for(kernel.unwrap_or_else(Kernel::best).info())
    }

    /// Every row is hard if the job has a scale that no kernel takes.
    #[inline]
    pub(crate) fn run(self, job: &mut Job<'_>) {
        use Operation::{
            Compare, FromDisk, FromF64, FromWire, Greatest, Least, Parse, Round, Sum, ToF64,
        };
        let (rows, [a, b, c]) = (job.block.rows.len(), job.inputs);
        assert!(rows <= BLOCK_ROWS && rows <= a.len() && rows <= b.len() && rows <= c.len());
        let out_width = job.out.width();
        assert!(match job.operation {
            Compare(_) => out_width == 0 && job.matches.is_some(),
            Sum | Least | Greatest => out_width == 0,
            _ if out_width == 0 || job.out.len() < rows => false,
            ToF64(_) => out_width == 8,
            FromF64(_) => a.width() == 8 && !a.is_constant(),
            Parse(_) | FromWire(_) | FromDisk(_) => {
                a.width() == b.width() && a.width() <= 8 && !a.is_constant() && !b.is_constant()
            }
            _ => true,
        });
        let taken = match job.operation {
            Round(exponent) => (1..=MAX_EXPONENT).contains(&exponent),
            ToF64(scale) | FromF64(scale) => scale <= MAX_EXPONENT,
            Parse(scale) => scale <= 32 && job.bytes.len() >= READ_AHEAD,
            FromWire(scale) | FromDisk(scale) => scale <= 127 && job.bytes.len() >= READ_AHEAD,
            _ => true,
        };
        if taken {
            // SAFETY: a `Runnable` proves the instruction set, and the job is as checked above.
            unsafe { (self.functions().run)(job) }
        } else {
            give_up(job.block, &mut job.out);
        }
    }

    #[inline]
    pub(crate) fn encode(self, job: &mut Encoding<'_>) {
        assert!(job.rows.end <= BLOCK_ROWS && job.rows.len() <= job.ends.len());
        assert!(job.scale <= job.format.max_scale() && matches!(job.ends.width(), 4 | 8));
        // SAFETY: a `Runnable` proves the instruction set, and the job is as checked above.
        unsafe { (self.functions().encode)(job) }
    }

    /// Makes null the rows of the block whose bit is clear, counting from bit `first` of `bits`.
    /// Returns how many rows stay valid.
    pub(crate) fn intersect(self, block: &mut Block, bits: &[u8], first: usize) -> usize {
        let (bits, shift) = (&bits[first / 8..], (first % 8) as u32);
        let words = &mut block.valid[..block.rows.len().div_ceil(WORD_ROWS)];
        let whole = words.len().min(bits.len().saturating_sub(1) / 8);
        let (words, last) = words.split_at_mut(whole);
        // SAFETY: a `Runnable` proves the instruction set, and `bits` has a byte more than `words`.
        let mut valid = unsafe { (self.functions().intersect)(words, bits, shift) };
        if let [word] = last {
            let (rest, mut padded) = (&bits[8 * whole..], [0; 8]);
            padded[..rest.len()].copy_from_slice(rest);
            *word &= u64::from_le_bytes(padded) >> shift;
            valid += word.count_ones() as usize;
        }
        valid
    }
}

/// Stands in for a kernel where none applies: every valid row is hard.
pub(crate) fn give_up(block: &mut Block, out: &mut ValuesMut<'_>) {
    block.hard = block.valid;
    if out.width() > 0 {
        set_bits(&block.nulls()).for_each(|row| out.set(row, I256::default()));
    }
}
