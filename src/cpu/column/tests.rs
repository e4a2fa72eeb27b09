//! What only shows below the public interface: which code runs, and which bytes it touches.
//! `tests/numeric/column` judges the results.

use super::job::Functions;
use super::*;
use crate::cpu::{Family, InstructionSet};

/// Every kernel of the table that runs here.
fn own_rows() -> impl Iterator<Item = (Kernel, Kernels)> {
    Kernel::available().filter_map(|kernel| Some((kernel, TABLE.exactly(kernel.info()).ok()?)))
}

/// Else a wrong kernel would give way to a narrower one, and every other test would pass.
#[test]
fn each_vector_kernel_in_c_runs_its_own_row() {
    for kernel in Kernel::available() {
        let info = kernel.info();
        if info.family() == Family::C && info.instruction_set() != InstructionSet::Portable {
            let own = TABLE.exactly(info).unwrap();
            assert!(std::ptr::eq(own.functions(), Kernels::of(Some(kernel)).functions()));
        }
    }
}

#[test]
fn the_plain_loops_run_at_the_widest_tier() {
    let expected = match Kernel::available().map(|it| it.info().instruction_set()).next().unwrap() {
        // multiversion takes AVX-512 only from Ice Lake on.
        InstructionSet::Avx512 if rust::tier() == "avx512f" => "avx512f",
        InstructionSet::Avx512 | InstructionSet::Avx2 => "avx2",
        InstructionSet::Sse42 => "sse4.2",
        InstructionSet::Neon => "neon",
        InstructionSet::Portable => "portable",
    };
    assert_eq!(rust::tier(), expected);
}

#[test]
fn wrong_functions_are_refused() {
    let plain = || Functions { ..rust::ROWS[0].1 };
    assert!(TABLE.check_as_portable(plain()).is_some());
    assert!(TABLE.check_as_portable(Functions { run: |_| {}, ..plain() }).is_none());
    assert!(TABLE.check_as_portable(Functions { encode: |_| {}, ..plain() }).is_none());
    assert!(TABLE.check_as_portable(Functions { intersect: |_, _, _| 0, ..plain() }).is_none());
}

/// A kernel that called every row hard would give right answers, slowly.
#[test]
fn usual_values_are_easy() {
    const ROWS: usize = 256;
    let mut random = fastrand::Rng::with_seed(15);
    let mut number = || {
        let magnitude = 10_i128.pow(random.u32(1..=14));
        random.i128(1..magnitude) * if random.bool() { 1 } else { -1 }
    };
    let (a, b) = ([0; ROWS].map(|_| number()), [0; ROWS].map(|_| number()));
    let long = a.map(|a| a * (10_i128.pow(16) + 1));
    let floats = a.map(|a| a as f64 / 100.0);
    let mut staged: Staged = [0; _];
    staged[..ROWS].copy_from_slice(&a.map(|a| a as i64));
    for (name, kernel) in own_rows() {
        let is_easy = |operation, inputs: &[Values<'_>], bytes: &[u8]| {
            let (mut block, mut out) = (Block::new(0..ROWS), [0_i128; ROWS]);
            let (out, direction) = (ValuesMut::new(&mut out), Direction::HalfEven);
            let job = Job::new(operation, &mut block, inputs);
            kernel.run(&mut Job { bytes, out, direction, ..job });
            assert_eq!(set_bits(&block.hard).next(), None, "{name} {operation:?}");
        };
        let numbers = [Values::new(&a), Values::repeating(&[10_000_i128; _]), Values::new(&b)];
        is_easy(Operation::Add, &[numbers[0], numbers[2]], &[]);
        is_easy(Operation::Multiply, &[numbers[0], numbers[2]], &[]);
        is_easy(Operation::Round(4), &numbers, &[]);
        is_easy(Operation::Divide, &numbers, &[]);
        is_easy(Operation::Remainder, &numbers, &[]);
        let long = [Values::new(&long), Values::ONES, numbers[2]];
        is_easy(Operation::Add, &[long[0], long[0]], &[]);
        is_easy(Operation::Multiply, &[long[0], numbers[1]], &[]);
        is_easy(Operation::Round(4), &long, &[]);
        is_easy(Operation::Divide, &long, &[]);
        is_easy(Operation::Remainder, &long, &[]);
        is_easy(Operation::FromF64(2), &[Values::new(&floats)], &[]);
        for (format, back) in
            [(Format::Text, Operation::Parse(2)), (Format::Wire, Operation::FromWire(2))]
        {
            let (mut bytes, mut offsets) = (Vec::new(), [0_i32; ROWS + 1]);
            kernel.encode(&mut Encoding {
                format,
                scale: 2,
                values: &staged,
                valid: &[u64::MAX; _],
                rows: 0..ROWS,
                bytes: &mut bytes,
                ends: ValuesMut::new(&mut offsets[1..]),
            });
            bytes.extend([0; READ_AHEAD]);
            is_easy(back, &[Values::new(&offsets), Values::new(&offsets[1..])], &bytes);
        }
    }
}

#[cfg(unix)]
mod guarded {
    use super::*;
    use crate::cpu::guard_pages::{Edge, Guarded};

    const LENGTHS: [usize; 12] = [0, 1, 2, 3, 4, 7, 8, 9, 63, 64, 65, 72];

    fn each_case(check: impl Fn(Kernels, usize, Edge)) {
        for (_, kernel) in own_rows() {
            for rows in LENGTHS {
                [Edge::Start, Edge::End].into_iter().for_each(|edge| check(kernel, rows, edge));
            }
        }
    }

    /// The first and the last row are null, and so must have become zero.
    fn write<T: Plain + From<i32> + PartialEq>(
        (kernel, rows, edge): (Kernels, usize, Edge),
        operation: Operation,
        inputs: &[Values<'_>],
        bytes: &[u8],
    ) {
        let (mut block, ends) = (Block::new(0..rows), [0, rows.saturating_sub(1)]);
        ends.iter().for_each(|row| block.valid[row / WORD_ROWS] &= !(1 << (row % WORD_ROWS)));
        let mut out = Guarded::new(&vec![T::from(7); rows], edge);
        let job = Job::new(operation, &mut block, inputs);
        kernel.run(&mut Job { bytes, out: ValuesMut::new(&mut out), limit: 1 << 30, ..job });
        assert!(rows == 0 || ends.iter().all(|&row| out[row] == T::from(0)), "{operation:?}");
    }

    fn computes<T: Plain + From<i32> + PartialEq>(kernel: Kernels, rows: usize, edge: Edge) {
        use Operation::*;
        let values = Guarded::read_only(&vec![T::from(120); rows], edge);
        let inputs = [Values::new(&values); 3];
        for operation in [Add, Subtract, Multiply, Round(1), Divide, Remainder] {
            write::<T>((kernel, rows, edge), operation, &inputs, &[]);
        }
        write::<f64>((kernel, rows, edge), ToF64(2), &inputs, &[]);
        let floats = Guarded::read_only(&vec![1.5; rows], edge);
        write::<T>((kernel, rows, edge), FromF64(2), &[Values::new(&floats)], &[]);
        for operation in [Compare(2), Sum, Least, Greatest] {
            let (mut block, mut matches) = (Block::new(0..rows), [0; _]);
            let job = Job::new(operation, &mut block, &inputs);
            kernel.run(&mut Job { matches: Some(&mut matches), ..job });
        }
    }

    #[test]
    fn arithmetic_stays_within_its_columns() {
        each_case(computes::<i32>);
        each_case(computes::<i64>);
        each_case(computes::<i128>);
        each_case(computes::<I256>);
    }

    /// Such values, and a limit this wide, take other loops.
    #[test]
    fn first_and_second_tries_stay_within_their_columns() {
        use Operation::*;
        each_case(|kernel, rows, edge| {
            for value in [120, 1 << 80] {
                let values = Guarded::read_only(&vec![value; rows], edge);
                let ones = Guarded::read_only(&vec![1_i128; rows], edge);
                let inputs = [Values::new::<i128>(&values), Values::new(&ones), Values::new(&ones)];
                let tenth = (value + 5) / 10;
                let cases =
                    [(Add, value + 1), (Multiply, value), (Divide, value), (Round(1), tenth)];
                for (operation, result) in cases {
                    let (mut block, mut out) =
                        (Block::new(0..rows), Guarded::new(&vec![7; rows], edge));
                    let job = Job::new(operation, &mut block, &inputs);
                    let job = Job { direction: Direction::HalfAway, ..job };
                    kernel.run(&mut Job { out: ValuesMut::new::<i128>(&mut out), ..job });
                    let done = out.iter().filter(|&&found| found == result).count();
                    assert!(done + set_bits(&block.hard).count() >= rows, "{operation:?}");
                }
            }
        });
    }

    fn decodes<O: Plain + From<i32>>(kernel: Kernels, rows: usize, edge: Edge) {
        for size in [0, 31, 32, 33, 70] {
            let bytes = Guarded::read_only(&vec![b'1'; size as usize], edge);
            // Fields start at every place, and before and beyond the bytes.
            let offsets = |length: i32| {
                let offsets = (0..rows as i32).map(|row| O::from(size + 1 - row + length));
                Guarded::read_only(&offsets.collect::<Vec<_>>(), edge)
            };
            for length in [-1, 2, 20] {
                let (starts, ends) = (offsets(0), offsets(length));
                let fields = [Values::new(&starts), Values::new(&ends)];
                for operation in [Operation::Parse, Operation::FromWire, Operation::FromDisk] {
                    write::<i128>((kernel, rows, edge), operation(2), &fields, &bytes);
                }
            }
        }
    }

    #[test]
    fn decoders_stay_within_their_bytes() {
        each_case(decodes::<i32>);
        each_case(decodes::<i64>);
    }

    #[test]
    fn encoders_stay_within_their_values_and_offsets() {
        each_case(|kernel, rows, edge| {
            let values = Guarded::read_only(&[[-i64::MAX; _]], edge);
            for (format, length) in [(Format::Text, 34), (Format::Wire, 18)] {
                let (mut bytes, mut ends) = (Vec::new(), Guarded::new(&vec![0_i32; rows], edge));
                kernel.encode(&mut Encoding {
                    format,
                    scale: if format == Format::Text { 31 } else { 0 },
                    values: &values[0],
                    valid: &[u64::MAX; _],
                    rows: BLOCK_ROWS - rows..BLOCK_ROWS,
                    bytes: &mut bytes,
                    ends: ValuesMut::new(&mut ends),
                });
                assert_eq!(bytes.len(), rows * length);
            }
        });
    }

    #[test]
    fn bitmaps_are_read_no_further_than_their_last_row() {
        each_case(|kernel, rows, edge| {
            for first in 0..9 {
                let bits = Guarded::read_only(&vec![0xFF; (first + rows).div_ceil(8)], edge);
                assert_eq!(kernel.intersect(&mut Block::new(0..rows), &bits, first), rows);
            }
        });
    }
}
