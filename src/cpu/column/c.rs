//! The functions of `kernels/column.c`.
#![allow(dead_code, reason = "unused without the C family")]

use super::job::{Encoding, Format, Functions, Job, Operation};
use super::values::RawValues;
use crate::cpu::table::Rows;

/// The most that an encoder writes for a row, and beyond the last.
const ROW_BYTES: usize = 34;
const EXCESS_BYTES: usize = 96;

/// `struct job` of `kernels/column_rows.h`.
#[repr(C)]
struct RawJob {
    rows: usize,
    valid: *const u64,
    hard: *mut u64,
    a: RawValues,
    b: RawValues,
    c: RawValues,
    out: RawValues,
    bytes: *const u8,
    byte_count: usize,
    limit: [u64; 2],
    results: [u64; 4],
    rounding: u32,
    scale: u32,
    mode: u32,
}

/// `struct encoding` of `kernels/column_encode.h`.
#[repr(C)]
struct RawEncoding {
    values: *const i64,
    valid: *const u64,
    first: usize,
    end: usize,
    bytes: *mut u8,
    length: usize,
    offsets: *mut u8,
    offset_width: usize,
    scale: u32,
}

type Kernel = unsafe extern "C" fn(*mut RawJob);
type Encoder = unsafe extern "C" fn(*mut RawEncoding);

struct Symbols {
    add: Kernel,
    multiply: Kernel,
    round: Kernel,
    divide: Kernel,
    compare: Kernel,
    sum: Kernel,
    extreme: Kernel,
    to_f64: Kernel,
    from_f64: Kernel,
    parse: Kernel,
    decode: Kernel,
    print: Encoder,
    encode: Encoder,
}

impl Symbols {
    /// # Safety
    ///
    /// The contract of [`Functions`].
    unsafe fn run(&self, job: &mut Job<'_>) {
        let (kernel, scale, mode) = match job.operation {
            Operation::Add => (self.add, 0, 0),
            Operation::Subtract => (self.add, 0, 1),
            Operation::Multiply => (self.multiply, 0, 0),
            Operation::Round(exponent) => (self.round, exponent, 0),
            Operation::Divide => (self.divide, 0, 0),
            Operation::Remainder => (self.divide, 0, 1),
            Operation::Compare(orders) => (self.compare, 0, orders),
            Operation::Sum => (self.sum, 0, 0),
            Operation::Least => (self.extreme, 0, 0),
            Operation::Greatest => (self.extreme, 0, 1),
            Operation::ToF64(scale) => (self.to_f64, scale, 0),
            Operation::FromF64(scale) => (self.from_f64, scale, 0),
            Operation::Parse(scale) => (self.parse, scale, 0),
            Operation::FromWire(scale) => (self.decode, scale, 0),
            Operation::FromDisk(scale) => (self.decode, scale, 1),
        };
        let out = match (job.operation, &mut job.matches) {
            (Operation::Compare(_), Some(words)) => {
                RawValues { start: words.as_mut_ptr().cast(), width: 0, step: 0 }
            }
            _ => job.out.raw(),
        };
        let mut raw = RawJob {
            rows: job.block.rows.len(),
            valid: job.block.valid.as_ptr(),
            hard: job.block.hard.as_mut_ptr(),
            a: job.inputs[0].raw(),
            b: job.inputs[1].raw(),
            c: job.inputs[2].raw(),
            out,
            bytes: job.bytes.as_ptr(),
            byte_count: job.bytes.len(),
            limit: [job.limit as u64, (job.limit >> 64) as u64],
            results: [0; 4],
            rounding: job.rounding as u32,
            scale,
            mode,
        };
        // SAFETY: the caller has checked the lengths, the widths and the scale. A kernel tests each
        // field's offset itself, and writes only to `hard` and `out`.
        unsafe { kernel(&mut raw) };
        job.results = raw.results;
    }

    /// # Safety
    ///
    /// The contract of [`Functions`].
    unsafe fn encode(&self, job: &mut Encoding<'_>) {
        job.bytes.reserve(job.rows.len() * ROW_BYTES + EXCESS_BYTES);
        let ends = job.ends.raw();
        let mut raw = RawEncoding {
            values: job.values.as_ptr(),
            valid: job.valid.as_ptr(),
            first: job.rows.start,
            end: job.rows.end,
            bytes: job.bytes.as_mut_ptr(),
            length: job.bytes.len(),
            offsets: ends.start,
            offset_width: ends.width,
            scale: job.scale,
        };
        let encoder = if job.format == Format::Text { self.print } else { self.encode };
        // SAFETY: the caller has checked the rows and the scale, and there is room for the longest
        // values. The encoder has written every byte up to the length that it gives.
        unsafe {
            encoder(&mut raw);
            job.bytes.set_len(raw.length);
        }
    }
}

#[allow(unused_macros, reason = "unused without the C family")]
macro_rules! functions {
    ($variant:literal) => {{
        unsafe extern "C" {
            #[link_name = c_symbol!($variant, "column_add")]
            fn add(job: *mut RawJob);
            #[link_name = c_symbol!($variant, "column_multiply")]
            fn multiply(job: *mut RawJob);
            #[link_name = c_symbol!($variant, "column_round")]
            fn round(job: *mut RawJob);
            #[link_name = c_symbol!($variant, "column_divide")]
            fn divide(job: *mut RawJob);
            #[link_name = c_symbol!($variant, "column_compare")]
            fn compare(job: *mut RawJob);
            #[link_name = c_symbol!($variant, "column_sum")]
            fn sum(job: *mut RawJob);
            #[link_name = c_symbol!($variant, "column_extreme")]
            fn extreme(job: *mut RawJob);
            #[link_name = c_symbol!($variant, "column_to_f64")]
            fn to_f64(job: *mut RawJob);
            #[link_name = c_symbol!($variant, "column_from_f64")]
            fn from_f64(job: *mut RawJob);
            #[link_name = c_symbol!($variant, "column_parse")]
            fn parse(job: *mut RawJob);
            #[link_name = c_symbol!($variant, "column_decode")]
            fn decode(job: *mut RawJob);
            #[link_name = c_symbol!($variant, "column_print")]
            fn print(job: *mut RawEncoding);
            #[link_name = c_symbol!($variant, "column_encode")]
            fn encode(job: *mut RawEncoding);
            #[link_name = c_symbol!($variant, "column_intersect")]
            fn intersect(words: *mut u64, count: usize, bits: *const u8, shift: u32) -> usize;
        }
        static SYMBOLS: Symbols = Symbols {
            add,
            multiply,
            round,
            divide,
            compare,
            sum,
            extreme,
            to_f64,
            from_f64,
            parse,
            decode,
            print,
            encode,
        };
        Functions {
            vector_bytes: match $variant.as_bytes() {
                b"avx512" => 64,
                b"avx2" => 32,
                _ => 16,
            },
            // SAFETY: the contract of `Functions`.
            run: |job| unsafe { SYMBOLS.run(job) },
            // SAFETY: the contract of `Functions`.
            encode: |job| unsafe { SYMBOLS.encode(job) },
            // SAFETY: the contract of `Functions`.
            intersect: |words, bits, shift| unsafe {
                intersect(words.as_mut_ptr(), words.len(), bits.as_ptr(), shift)
            },
        }
    }};
}

pub(super) const ROWS: Rows<Functions> = c_rows!(pagesum_c_column, functions);
