//! What only shows below the public interface: which code runs, and which bytes it touches.
//! `tests/numeric/column` judges the results.

use super::job::{Functions, READ_AHEAD};
use super::*;
use crate::cpu::{Family, InstructionSet};
use crate::words::{Rounding, Uint};

/// Every kernel of the table that runs here.
fn own_rows() -> impl Iterator<Item = (Kernel, Kernels)> {
    let own = |kernel: Kernel| {
        Some(Kernels { row: TABLE.exactly(kernel.info()).ok()?, tier: Tier::of(kernel) })
    };
    Kernel::available().filter_map(move |kernel| Some((kernel, own(kernel)?)))
}

/// Else a wrong kernel would give way to a narrower one, and every other test would pass.
#[test]
fn each_vector_kernel_in_c_runs_its_own_row() {
    for kernel in Kernel::available() {
        let info = kernel.info();
        if info.family() == Family::C && info.instruction_set() != InstructionSet::Portable {
            let own = TABLE.exactly(info.for_numeric()).unwrap();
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
        InstructionSet::Neon | InstructionSet::Eor3 => "neon",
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

/// Every formula, with and without zeros, for two columns and for a constant on either side.
fn steps<'a>([a, b]: [Values<'a>; 2]) -> Vec<(Formula, [Side<'a>; 2])> {
    let (columns, constant) = ([Side::Column(a), Side::Column(b)], Side::Constant(1000.into()));
    let mut steps = vec![(Formula::Product, columns), (Formula::Product, [columns[0], constant])];
    for sides in [columns, [columns[0], constant], [constant, columns[1]]] {
        for zeros in [0, 2] {
            steps.extend(
                [Formula::Quotient { zeros }, Formula::Remainder { zeros }].map(|it| (it, sides)),
            );
            for negated in [[false, false], [false, true], [true, false]] {
                let sum = Formula::Sum { zeros: zeros as u32, negated };
                steps.extend(matches!(sides[0], Side::Column(_)).then_some((sum, sides)));
            }
        }
    }
    steps
}

/// The lengths in bits of the operands that each method is for. The products fit the width.
fn operand_bits(width: usize) -> impl Iterator<Item = [u32; 2]> {
    let all = [[12, 10], [19, 10], [40, 20], [51, 11], [80, 40], [60, 60], [110, 12], [150, 100]];
    all.into_iter().filter(move |[a, b]| a + b < 8 * width as u32)
}

fn numbers<T: Lane>(bits: u32, rows: usize) -> Vec<T> {
    let mut random = fastrand::Rng::with_seed(bits.into());
    let number = |_| {
        let magnitude = Uint::<4>::from_u128(random.u128(512..1024)).times_power_of_two(bits - 10);
        T::from_words(magnitude.unwrap().negated_if(random.u64(..2).wrapping_neg()))
    };
    (0..rows).map(number).collect()
}

/// A kernel that called every row hard would give right answers, slowly.
#[test]
fn arithmetic_that_fits_the_width_is_easy() {
    fn check<T: Lane>((name, kernel): (Kernel, Kernels)) {
        const ROWS: usize = 320;
        for bits in operand_bits(size_of::<T>()) {
            let [a, b] = bits.map(|bits| numbers::<T>(bits, ROWS));
            for (formula, sides) in steps([Values::new(&a), Values::new(&b)]) {
                let (mut block, mut out) = (Block::new(0..ROWS), vec![T::default(); ROWS]);
                let mut step =
                    Step::new(formula, I256::greatest(size_of::<T>()), Rounding::default());
                kernel.compute(&mut step, &mut block, sides, ValuesMut::new(&mut out));
                assert_eq!(
                    block.hard_count(),
                    0,
                    "{name} {formula:?} {bits:?} in {}",
                    size_of::<T>()
                );
            }
        }
    }
    own_rows().for_each(|row| {
        [4, 8, 16, 32].into_iter().for_each(|width| by_width!(width, T => check::<T>(row)))
    });
}

#[test]
fn usual_values_are_easy_to_convert() {
    const ROWS: usize = 256;
    let mut random = fastrand::Rng::with_seed(15);
    let mut number = || {
        let magnitude = 10_i128.pow(random.u32(1..=14));
        random.i128(1..magnitude) * if random.bool() { 1 } else { -1 }
    };
    let a = [0; ROWS].map(|_| number());
    let floats = a.map(|a| a as f64 / 100.0);
    let mut staged: Staged = [0; _];
    staged[..ROWS].copy_from_slice(&a.map(|a| a as i64));
    for (name, kernel) in own_rows() {
        let is_easy = |operation, inputs: &[Values<'_>], bytes: &[u8]| {
            let (mut block, mut out) = (Block::new(0..ROWS), [0_i128; ROWS]);
            let (out, rounding) = (ValuesMut::new(&mut out), Rounding::HalfEven);
            let job = Job::new(operation, &mut block, inputs);
            kernel.run(&mut Job { bytes, out, rounding, ..job });
            assert_eq!(set_bits(&block.hard).next(), None, "{name} {operation:?}");
        };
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
        ends.iter().take(rows).for_each(|&row| block.make_null(row));
        let mut out = Guarded::new(&vec![T::from(7); rows], edge);
        let job = Job::new(operation, &mut block, inputs);
        kernel.run(&mut Job { bytes, out: ValuesMut::new(&mut out), limit: 1 << 30, ..job });
        assert!(rows == 0 || ends.iter().all(|&row| out[row] == T::from(0)), "{operation:?}");
    }

    /// The operands take each method in turn. With `has_nulls`, every other row is null.
    fn computes<T: Lane>(kernel: Kernels, rows: usize, edge: Edge) {
        let new_block = |has_nulls: bool| {
            let mut block = Block::new(0..rows);
            (0..rows).step_by(2).filter(|_| has_nulls).for_each(|row| block.make_null(row));
            block
        };
        for (bits, has_nulls) in
            operand_bits(size_of::<T>()).flat_map(|it| [(it, false), (it, true)])
        {
            let [a, b] = bits.map(|bits| Guarded::read_only(&numbers::<T>(bits, rows), edge));
            let (values, other) = (Values::new(&a), Values::new(&b));
            let mut out = Guarded::new(&vec![T::from_word(7); rows], edge);
            for (formula, sides) in steps([values, other]) {
                let (mut block, limit) = (new_block(has_nulls), I256::greatest(size_of::<T>()));
                let mut step = Step::new(formula, limit, Rounding::default());
                kernel.compute(&mut step, &mut block, sides, ValuesMut::new(&mut out));
                kernel.zero_nulls(&block, ValuesMut::new(&mut out));
                assert!(
                    set_bits(&block.nulls()).all(|row| out[row].words::<4>().is_zero()),
                    "{formula:?}"
                );
            }
            let mut floats = Guarded::new(&vec![7.0; rows], edge);
            kernel.to_f64((2, &mut false), &mut new_block(has_nulls), values, &mut floats);
            for side in [Side::Column(other), Side::Constant(7.into())] {
                (1..7).for_each(|orders| {
                    _ = kernel.compare(&mut new_block(has_nulls), values, side, orders)
                });
            }
            kernel.add_to::<5>(&mut Default::default(), Some(&mut new_block(has_nulls)), values);
            kernel.add_to::<5>(&mut Default::default(), None, values);
            if rows > 1 {
                kernel.extreme(Some(&mut new_block(has_nulls)), values, true);
                kernel.extreme(None, values, false);
            }
        }
    }

    #[test]
    fn arithmetic_stays_within_its_columns() {
        each_case(computes::<i32>);
        each_case(computes::<i64>);
        each_case(computes::<Pair>);
        each_case(computes::<Quad>);
    }

    /// The loops in Rust come first for some of this work, so it is given to the kernels directly.
    #[test]
    fn the_kernels_for_128_bits_stay_within_their_columns() {
        use Operation::*;
        each_case(|kernel, rows, edge| {
            for value in [120, 1 << 80] {
                let values = Guarded::read_only(&vec![value; rows], edge);
                let ones = Guarded::read_only(&vec![1_i128; rows], edge);
                let inputs = [Values::new::<i128>(&values), Values::new(&ones), Values::new(&ones)];
                let tenth = (value + 5) / 10;
                let cases = [
                    (Add, value + 1),
                    (Subtract, value - 1),
                    (Multiply, value),
                    (Divide, value),
                    (Remainder, 0),
                    (Round(1), tenth),
                ];
                for (operation, result) in cases {
                    let (mut block, mut out) =
                        (Block::new(0..rows), Guarded::new(&vec![7; rows], edge));
                    let job = Job::new(operation, &mut block, &inputs);
                    let job = Job { rounding: Rounding::HalfAwayFromZero, ..job };
                    kernel.run(&mut Job { out: ValuesMut::new::<i128>(&mut out), ..job });
                    let done = out.iter().filter(|&&found| found == result).count();
                    assert!(done + set_bits(&block.hard).count() >= rows, "{operation:?}");
                    write::<i128>((kernel, rows, edge), operation, &inputs, &[]);
                }
                write::<f64>((kernel, rows, edge), ToF64(2), &inputs, &[]);
                for operation in [Compare(2), Sum, Least, Greatest] {
                    let (mut block, mut matches) = (Block::new(0..rows), [0; _]);
                    let job = Job::new(operation, &mut block, &inputs);
                    kernel.run(&mut Job { matches: Some(&mut matches), ..job });
                }
            }
        });
    }

    #[test]
    fn floats_are_converted_within_their_columns() {
        each_case(|kernel, rows, edge| {
            let floats = Guarded::read_only(&vec![1.5; rows], edge);
            let (case, inputs) = ((kernel, rows, edge), [Values::new(&floats)]);
            write::<i32>(case, Operation::FromF64(2), &inputs, &[]);
            write::<i64>(case, Operation::FromF64(2), &inputs, &[]);
            write::<i128>(case, Operation::FromF64(2), &inputs, &[]);
            write::<I256>(case, Operation::FromF64(2), &inputs, &[]);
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
