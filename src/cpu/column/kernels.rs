//! The safe methods through which a row of the table is called.

use super::job::{
    Block, Encoding, Functions, Job, MAX_EXPONENT, Operation, READ_AHEAD, first_word, give_up,
};
use super::typed::{Side, Step, Tier};
use super::values::{BLOCK_ROWS, Plain, Scratch, Values, WORD_ROWS};
use crate::cpu::table::Runnable;

/// The column functions of one kernel.
#[derive(Clone, Copy)]
pub(crate) struct Kernels {
    pub(super) row: Runnable<Functions>,
    pub(super) tier: Tier,
}

impl Kernels {
    #[inline(always)]
    pub(super) fn functions(self) -> &'static Functions {
        self.row.functions()
    }

    /// 0 for the Rust family.
    #[inline(always)]
    pub(crate) fn c_vector_bytes(self) -> usize {
        self.functions().vector_bytes
    }

    /// Whether the C kernels come first for all that they can do. With AVX-512 they are faster than
    /// the loops in Rust, and so they are if Rust was compiled without optimization.
    #[inline(always)]
    pub(super) fn prefers_c(self) -> bool {
        self.c_vector_bytes() >= if cfg!(pagesum_unoptimized) { 16 } else { 64 }
    }

    /// Whether there are C kernels that compare, add up and convert 128-bit values faster than the loops
    /// in Rust. NEON's two lanes are slower at that than Arm's scalar pipes.
    #[inline(always)]
    pub(super) fn scans_in_c(self) -> bool {
        if cfg!(target_arch = "aarch64") { self.prefers_c() } else { self.c_vector_bytes() > 0 }
    }

    /// As [`compute`](Self::compute), into integers of `width` bytes for a later step.
    #[inline]
    pub(crate) fn compute_into<'s, T: Plain>(
        self,
        step: &mut Step,
        block: &mut Block,
        sides: [Side<'_>; 2],
        (scratch, width): (&'s mut Scratch<T>, usize),
    ) -> Values<'s> {
        let mut out = scratch.room(block.rows.len(), width);
        self.compute(step, block, sides, out.again());
        // SAFETY: `compute` writes every row.
        unsafe { out.into_written() }
    }

    /// Every row is hard if the job has a scale that no kernel takes.
    #[inline(always)]
    pub(crate) fn run(self, job: &mut Job<'_>) {
        use Operation::{
            Compare, FromDisk, FromF64, FromWire, Greatest, Least, Parse, Round, Sum, ToF64,
        };
        let (rows, [a, b, c]) = (job.block.rows.len(), job.inputs);
        assert!(rows <= BLOCK_ROWS && rows <= a.len() && rows <= b.len() && rows <= c.len());
        let out_width = job.out.width();
        let reads_numbers =
            !matches!(job.operation, FromF64(_) | Parse(_) | FromWire(_) | FromDisk(_));
        assert!(!reads_numbers || a.width() == 16 && b.width() == 16 && c.width() == 16);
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
            unsafe { (self.functions().run)(job) };
            job.block.is_zeroed = true;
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
            *word &= first_word(&bits[8 * whole..]) >> shift;
            valid += word.count_ones() as usize;
        }
        block.null_count = block.rows.len() - valid;
        valid
    }
}

/// Asks the processor to load some bytes into its cache. The address need not be valid.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub(crate) fn prefetch(start: *const i8, bytes: usize) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..bytes).step_by(64).chain([bytes - 1]) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: a prefetch cannot fault, and every x86-64 processor has the instruction.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(start.wrapping_add(offset)) };
    }
}
