//! The operators, rescaling and comparison.

use fastrand::Rng;
use pagesum::column::{Column, Comparison, Constant, Error, Operand, Output};
use pagesum::numeric::{self, Numeric, Rounding, Typmod};

use super::samples::{ROUNDINGS, Sample, Target, bit, kernels, most_digits, power_of_ten};
use crate::seeded;

/// A column or, for one in five, the first of its values as a constant.
fn operand<'a>(rng: &mut Rng, sample: &'a Sample) -> (Operand<'a>, Vec<Option<Numeric>>) {
    match sample.values.first() {
        Some(Some(first)) if rng.u8(..5) == 0 => {
            let constant = Constant::try_from(first).unwrap();
            (
                if rng.bool() { constant.into() } else { first.into() },
                vec![Some(first.clone()); sample.values.len()],
            )
        }
        _ => (sample.column().into(), sample.values.clone()),
    }
}

fn assert_operator(
    natural_scale: fn(i32, i32) -> i32,
    exact: fn(&Numeric, &Numeric, i32) -> Result<Numeric, numeric::Error>,
    operation: fn(Output<'_>, Operand<'_>, Operand<'_>) -> Result<usize, Error>,
) {
    let mut rng = seeded();
    for samples in Sample::pairs(&mut rng) {
        let scale = natural_scale(samples[0].typmod.scale(), samples[1].typmod.scale());
        for is_usual in [false, true] {
            let [(a, left), (b, right)] = samples.each_ref().map(|it| operand(&mut rng, it));
            let target = if is_usual {
                Target::usual(&mut rng, &samples[0], scale)
            } else {
                Target::random(&mut rng, scale)
            };
            let results = left.iter().zip(&right).map(|(left, right)| {
                Some(exact(left.as_ref()?, right.as_ref()?, target.typmod.scale()))
            });
            target.assert_gives(
                &results.collect::<Vec<_>>(),
                |output| operation(output, a, b),
                |row| format!("{:?} with {:?}, of {a:?} and {b:?}", left[row], right[row]),
            );
        }
    }
}

#[test]
fn add() {
    assert_operator(i32::max, |a, b, _| a.try_add(b), |out, a, b| out.add(a, b));
}

#[test]
fn sub() {
    assert_operator(i32::max, |a, b, _| a.try_sub(b), |out, a, b| out.sub(a, b));
}

#[test]
fn mul() {
    assert_operator(|a, b| a + b, |a, b, _| a.try_mul(b), |out, a, b| out.mul(a, b));
}

/// Short rows are tested a block at a time, so here the one that is long must be noticed.
#[test]
fn one_long_row_among_short_ones() {
    type Exact = fn(&Numeric, &Numeric) -> Result<Numeric, numeric::Error>;
    type Operation = fn(Output<'_>, Operand<'_>, Operand<'_>) -> Result<usize, Error>;
    let operators: [(Exact, Operation); 6] = [
        (Numeric::try_add, |out, a, b| out.add(a, b)),
        (Numeric::try_sub, |out, a, b| out.sub(a, b)),
        (Numeric::try_mul, |out, a, b| out.mul(a, b)),
        (|a, _| a.try_mul(&10.into()), |out, a, _| out.mul(a, 10)),
        (|a, _| a.try_rem(&1001.into()), |out, a, _| out.rem(a, 1001)),
        (Numeric::try_rem, |out, a, b| out.rem(a, b)),
    ];
    let mut rng = seeded();
    let sizes = [(4, 26..32, 1), (8, 47..64, 1), (16, 47..128, 2), (32, 63..256, 16)];
    let sizes = sizes
        .into_iter()
        .flat_map(|(width, bits, step)| bits.step_by(step).map(move |bits| (width, bits)));
    for (width, bits) in sizes {
        for (index, (exact, operation)) in operators.into_iter().enumerate() {
            let (row, part) = (rng.usize(..264), rng.usize(bits / 2 - 8..=bits / 2 + 8));
            let lengths = if index != 2 { [bits, bits] } else { [part, bits + 1 - part] };
            let [a, b] = lengths.map(|bits| Sample::with_one_long(&mut rng, width, row, bits));
            let has_constant = matches!(index, 3 | 4);
            let b = if has_constant { &a } else { &b };
            let results: Vec<_> = (a.values.iter().zip(&b.values))
                .map(|(a, b)| Some(exact(a.as_ref()?, b.as_ref()?)))
                .collect();
            let digits = (bits * 3 / 10 + rng.usize(..3)).min(most_digits(width) as usize);
            let (typmod, rounding) = (Typmod::new(digits as i32, 0).unwrap(), Rounding::Exact);
            Target { width, typmod, rounding, ignores_precision: rng.u8(..4) == 0 }.assert_gives(
                &results,
                |output| operation(output, a.column().into(), b.column().into()),
                |row| format!("{:?} with {:?}", a.values[row], b.values[row]),
            );
        }
    }
}

/// Vectors multiply 32-bit halves, whose carries go wrong first where a half is at its extreme.
#[test]
fn products_of_factors_with_extreme_halves() {
    let lower = [0, 1, 0x7FFF_FFFF, 0x8000_0000, 0x8000_0001, 0xFFFF_FFFE, 0xFFFF_FFFF, 12_345];
    let upper = [0, 1, 0x7F_FFFF, 0x3FFF_FFFF, 0x4000_0000, 0x7FFF_FFFF].map(|half| [half, !half]);
    let typmod = Typmod::new(38, 0).unwrap();
    for &a_upper in upper.as_flattened() {
        for &b_upper in upper.as_flattened() {
            let a: [i128; 64] = std::array::from_fn(|row| a_upper << 32 | lower[row / 8]);
            let b: [i128; 64] = std::array::from_fn(|row| b_upper << 32 | lower[row % 8]);
            let expected: [i128; 64] = std::array::from_fn(|row| a[row] * b[row]);
            for kernel in kernels() {
                let mut products = [0; 64];
                let [a, b] = [&a, &b].map(|values| Column::new(values, typmod).unwrap());
                Output::new(&mut products, typmod).unwrap().with_kernel(kernel).mul(a, b).unwrap();
                assert_eq!(products, expected, "{kernel}: {a_upper:#x} and {b_upper:#x}");
            }
        }
    }
}

/// One more place than `scale`, and a last 1 if anything is left: it rounds as the true quotient.
fn quotient(a: &Numeric, b: &Numeric, scale: i32) -> Result<Numeric, numeric::Error> {
    let dividend = a * power_of_ten(scale + 1);
    let rest = dividend.try_rem(b)?.sign() * b.sign();
    Ok((dividend.div_trunc(b)? * Numeric::from(10) + rest) * power_of_ten(-scale - 2))
}

#[test]
fn div() {
    assert_operator(|a, _| a + 4, quotient, |out, a, b| out.div(a, b));
}

#[test]
fn rem() {
    assert_operator(i32::max, |a, b, _| a.try_rem(b), |out, a, b| out.rem(a, b));
}

/// The second try takes 128-bit divisors as doubles, and the greatest round up to 2^127.
#[test]
fn long_values_by_the_neighbours_of_each_power_of_two() {
    let mut rng = seeded();
    for bits in (1..=127).step_by(2).chain([62, 64, 126]) {
        let width = [16, 32][rng.usize(..2)];
        let (dividends, sign) =
            (Sample::near_ties(&mut rng, width, 126, 1), 1 - bits as i128 / 2 % 2 * 2);
        let divisor = sign * (i128::MAX >> (127 - bits)).saturating_add(rng.i128(0..3));
        let (typmod, rounding) = (Typmod::new(38, 0).unwrap(), rng.choice(ROUNDINGS).unwrap());
        let target = Target { width, typmod, rounding, ignores_precision: false };
        let each = |exact: fn(&Numeric, &Numeric) -> _| -> Vec<_> {
            dividends.values.iter().map(|a| Some(exact(a.as_ref()?, &divisor.into()))).collect()
        };
        let describe = |row| format!("{:?} by {divisor}", dividends.values[row]);
        let (quotients, rests) = (each(|a, b| quotient(a, b, 0)), each(Numeric::try_rem));
        target.assert_gives(&quotients, |out| out.div(dividends.column(), divisor), describe);
        target.assert_gives(&rests, |out| out.rem(dividends.column(), divisor), describe);
    }
}

#[test]
fn rescale() {
    let mut rng = seeded();
    for [sample, _] in Sample::pairs(&mut rng) {
        let exact: Vec<_> = sample.values.iter().map(|value| value.clone().map(Ok)).collect();
        for _ in 0..3 {
            let (target, column) =
                (Target::random(&mut rng, sample.typmod.scale()), sample.column());
            target.assert_gives(&exact, |out| out.rescale(column), |_| format!("{column:?}"));
        }
    }
}

/// The quick ways estimate in doubles, so they would go wrong next to a tie or a whole unit.
#[test]
fn dropping_places_near_ties() {
    let mut rng = seeded();
    for (width, bits) in [
        (4, 31),
        (8, 49),
        (8, 62),
        (16, 49),
        (16, 53),
        (16, 63),
        (16, 86),
        (16, 126),
        (16, 127),
        (32, 49),
        (32, 126),
        (32, 200),
        (32, 255),
    ] {
        for exponent in (1..=20.min(bits as i32 * 3 / 10 - 1)).skip(bits % 2).step_by(2) {
            let sample = Sample::near_ties(&mut rng, width, bits, exponent);
            let exact: Vec<_> = sample.values.iter().map(|value| value.clone().map(Ok)).collect();
            for rounding in [Rounding::HalfAwayFromZero, rng.choice(ROUNDINGS).unwrap()] {
                let (most, tight) = (most_digits(width), bits as i32 * 3 / 10 - exponent);
                let precision = if rng.u8(..4) > 0 { most } else { tight.clamp(1, most) };
                let typmod = Typmod::new(precision, -exponent).unwrap();
                Target { width, typmod, rounding, ignores_precision: false }.assert_gives(
                    &exact,
                    |out| out.rescale(sample.column()),
                    |row| format!("{:?}", sample.values[row]),
                );
            }
        }
    }
}

#[test]
fn compare() {
    type Holds = fn(&Numeric, &Numeric) -> bool;
    const COMPARISONS: [(Comparison, Holds); 6] = [
        (Comparison::Equal, Numeric::eq),
        (Comparison::NotEqual, Numeric::ne),
        (Comparison::Less, Numeric::lt),
        (Comparison::LessOrEqual, Numeric::le),
        (Comparison::Greater, Numeric::gt),
        (Comparison::GreaterOrEqual, Numeric::ge),
    ];
    let mut rng = seeded();
    for [a, other] in Sample::pairs(&mut rng) {
        let rows = a.values.len();
        let other = if rng.u8(..4) == 0 { &a } else { &other };
        let (b, right) = operand(&mut rng, other);
        for (comparison, holds) in COMPARISONS {
            let pairs = a.values.iter().zip(&right).map(|(a, b)| a.as_ref().zip(b.as_ref()));
            let mut expected: Vec<_> =
                pairs.map(|it| it.is_some_and(|(a, b)| holds(a, b))).collect();
            expected.resize(rows.next_multiple_of(8), false);
            for kernel in kernels() {
                let mut bits = vec![0xAA; rows.div_ceil(8)];
                let count = a.column().with_kernel(kernel).compare(comparison, b, &mut bits);
                let found: Vec<_> = (0..expected.len()).map(|row| bit(&bits, row)).collect();
                assert_eq!(found, expected, "{kernel}: {:?} {comparison:?} {right:?}", a.values);
                assert_eq!(count, Ok(expected.iter().filter(|&&holds| holds).count()));
            }
        }
    }
}

#[test]
fn a_comparison_takes_any_numeric_and_arithmetic_only_a_constant() {
    let column = Column::integers(&[-5_i64, 0, 7]);
    let cases = [
        ("NaN", 3),
        ("inf", 3),
        ("-inf", 0),
        ("1e200", 3),
        ("-1e200", 0),
        ("1e-200", 2),
        ("-1e-200", 1),
    ];
    for (text, less) in cases {
        let value: Numeric = text.parse().unwrap();
        let count = |comparison| column.compare(comparison, &value, &mut [0]).unwrap();
        let counts = [Comparison::Less, Comparison::Equal, Comparison::Greater].map(count);
        assert_eq!(counts, [less, 0, 3 - less], "{text}");
        if !text.ends_with("e200") {
            assert_eq!(Output::integers(&mut [0_i64; 3]).add(column, &value), Err(Error::Constant));
        }
    }
}

#[test]
fn checked_in_width_refuses_an_operand_that_overflows_on_its_way() {
    let tenths = Column::new(&[-2_000_000_000], Typmod::new(9, 1).unwrap()).unwrap();
    let add = |configure: fn(Output<'_>) -> Output<'_>| {
        let mut sum = [0];
        let output = configure(Output::new(&mut sum, Typmod::new(9, 1).unwrap()).unwrap());
        output.add(Column::integers(&[300_000_000]), tenths).map(|_| sum[0])
    };
    assert_eq!(add(|it| it.ignore_precision()), Ok(1_000_000_000));
    assert_eq!(
        add(|it| it.checked_in_width()),
        Err(Error::Row { row: 0, cause: numeric::Error::OutOfRange })
    );
}
