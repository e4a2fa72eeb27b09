//! The check that a row of the table must pass before its first use.

use super::job::{Block, Encoding, Format, Functions, Job, Operation, READ_AHEAD};
use super::kernels::Kernels;
use super::typed::Tier;
use super::values::{Plain, Values, ValuesMut};
use crate::cpu::table::Runnable;
use crate::words::Rounding;

/// Whole vectors of every width, so that no row is hard.
const ROWS: usize = 16;
const SCALE: u32 = 2;

type Column = [i128; ROWS];

/// Takes every function through rows that all kernels find easy.
pub(super) fn gives_them(row: Runnable<Functions>) -> bool {
    let kernel = Kernels { row, tier: Tier::PORTABLE };
    let a: Column = std::array::from_fn(|row| (-7_i128).pow(row as u32) + 4);
    let b: Column = std::array::from_fn(|row| 1001 - 137 * row as i128);
    let mut block = Block::new(0..ROWS);
    kernel.intersect(&mut block, &[0xF7, 0xFF, 0xFF, 0, 0, 0, 0, 0, 0], 3) == ROWS - 1
        && converts(kernel, &a)
        && (kernel.c_vector_bytes() == 0
            || computes(kernel, &a, &b) && aggregates(kernel, block, &a, &b))
}

/// `None` if a row was hard.
fn run<T: Plain>(
    kernel: Kernels,
    operation: Operation,
    inputs: &[Values<'_>],
    bytes: &[u8],
) -> Option<[T; ROWS]> {
    let (mut block, mut values) = (Block::new(0..ROWS), [T::default(); ROWS]);
    let (out, rounding) = (ValuesMut::new(&mut values), Rounding::TowardZero);
    kernel.run(&mut Job { bytes, out, rounding, ..Job::new(operation, &mut block, inputs) });
    (block.hard[0] == 0).then_some(values)
}

fn computes(kernel: Kernels, a: &Column, b: &Column) -> bool {
    let gives = |operation, expected: fn(i128, i128) -> i128| {
        let inputs = [Values::new(a), Values::new(b), Values::repeating(&[977_i128; _])];
        let expected: Column = std::array::from_fn(|row| expected(a[row], b[row]));
        run(kernel, operation, &inputs, &[]) == Some(expected)
    };
    gives(Operation::Subtract, |a, b| a - b)
        && gives(Operation::Multiply, |a, b| a * b)
        && gives(Operation::Round(3), |a, _| a / 1000)
        && gives(Operation::Divide, |a, b| a * b / 977)
        && run(kernel, Operation::ToF64(SCALE), &[Values::new(a)], &[])
            == Some(a.map(|a| a as f64 / 100.0))
}

/// The first row of the block is null.
fn aggregates(kernel: Kernels, mut block: Block, a: &Column, b: &Column) -> bool {
    let (inputs, mut matches) = ([Values::new(a), Values::new(b)], [0; _]);
    let job = Job::new(Operation::Compare(1), &mut block, &inputs);
    kernel.run(&mut Job { matches: Some(&mut matches), ..job });
    let mut results_of = |operation| {
        let mut job = Job::new(operation, &mut block, &inputs);
        kernel.run(&mut job);
        job.results
    };
    let ([low, next, ..], [least, ..]) = (results_of(Operation::Sum), results_of(Operation::Least));
    matches[0] == (1..ROWS).map(|row| u64::from(a[row] < b[row]) << row).sum()
        && low.wrapping_add(next << 32) == a[1..].iter().sum::<i128>() as u64
        && least == a[ROWS - 1] as u64
}

fn converts(kernel: Kernels, a: &Column) -> bool {
    let floats = a.map(|a| a as f64 / 100.0);
    let mut values = [0; _];
    values[..ROWS].copy_from_slice(&a.map(|a| a as i64));
    let goes_round = |format, back, start: &[u8]| {
        let (mut bytes, mut offsets) = (Vec::new(), [0_i32; ROWS + 1]);
        kernel.encode(&mut Encoding {
            format,
            scale: SCALE,
            values: &values,
            valid: &[u64::MAX; _],
            rows: 0..ROWS,
            bytes: &mut bytes,
            ends: ValuesMut::new(&mut offsets[1..]),
        });
        bytes.extend([0; READ_AHEAD]);
        let fields = [Values::new(&offsets), Values::new(&offsets[1..])];
        bytes.starts_with(start) && run(kernel, back, &fields, &bytes) == Some(*a)
    };
    run(kernel, Operation::FromF64(SCALE), &[Values::new(&floats)], &[]) == Some(*a)
        && goes_round(Format::Text, Operation::Parse(SCALE), b"0.05-0.030.53-3.3924.05")
        && goes_round(
            Format::Wire,
            Operation::FromWire(SCALE),
            &[0, 1, 255, 255, 0, 0, 0, 2, 1, 244],
        )
}
