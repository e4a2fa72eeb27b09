//! Columns must give what the accumulators give for their rows one by one, scales included.

use pagesum::column::Column;
use pagesum::numeric::{Accumulator, Numeric, VarianceAccumulator};

use super::samples::{Sample, kernels, lengths};
use crate::seeded;

const GROUPS: usize = 3;

fn shown(sums: &Accumulator, squares: &VarianceAccumulator) -> String {
    let of_squares = (squares.count(), squares.sum(), squares.var_samp(), squares.stddev_pop());
    format!("{:?} {of_squares:?}", (sums.count(), sums.sum(), sums.avg()))
}

fn one_by_one(rows: &[&Numeric]) -> String {
    shown(&rows.iter().copied().collect(), &rows.iter().copied().collect())
}

#[test]
fn whole_columns() {
    let mut rng = seeded();
    for rows in lengths() {
        let [a, b] = [(); 2].map(|()| Sample::random(&mut rng, rows));
        let all: Vec<_> = [&a, &b, &a].into_iter().flat_map(|it| &it.values).flatten().collect();
        let (expected, valid) = (one_by_one(&all), || a.values.iter().flatten());
        for kernel in kernels() {
            let [a, b] = [&a, &b].map(|sample| sample.column().with_kernel(kernel));
            let (mut sums, mut squares): ([Accumulator; 2], [VarianceAccumulator; 2]) =
                Default::default();
            for (part, column) in [(0, a), (0, b), (1, a)] {
                sums[part].add_column(column);
                squares[part].add_column(column);
            }
            assert_eq!(
                shown(&sums.into_iter().sum(), &squares.into_iter().sum()),
                expected,
                "{kernel}"
            );
            let extremes = format!("{:?}", (a.min(), a.max()));
            assert_eq!(extremes, format!("{:?}", (valid().min(), valid().max())), "{kernel}");
        }
    }
}

#[test]
fn groups() {
    let mut rng = seeded();
    for rows in lengths() {
        let (mut sums, mut squares): ([Accumulator; GROUPS], [VarianceAccumulator; GROUPS]) =
            Default::default();
        let [mut least, mut greatest]: [[Option<Numeric>; GROUPS]; 2] = Default::default();
        let mut members: [Vec<&Numeric>; GROUPS] = Default::default();
        let samples = [(); 2].map(|()| Sample::random(&mut rng, rows));
        for sample in &samples {
            let index =
                |value: &Option<_>| if value.is_some() { rng.i32(0..GROUPS as i32) } else { -1 };
            let (indices, column) =
                (sample.values.iter().map(index).collect::<Vec<_>>(), sample.column());
            Accumulator::add_by_group(&mut sums, &indices, column).unwrap();
            VarianceAccumulator::add_by_group(&mut squares, &indices, column).unwrap();
            column.min_by_group(&mut least, &indices).unwrap();
            column.max_by_group(&mut greatest, &indices).unwrap();
            for (value, index) in sample.values.iter().zip(indices) {
                value.iter().for_each(|value| members[index as usize].push(value));
            }
        }
        for (group, rows) in members.iter().enumerate() {
            assert_eq!(shown(&sums[group], &squares[group]), one_by_one(rows));
            let expected = (rows.iter().rev().min(), rows.iter().max());
            assert_eq!(format!("{:?}", (&least[group], &greatest[group])), format!("{expected:?}"));
        }
    }
}

#[test]
fn a_sum_passes_128_bits() {
    for value in [i128::MAX, i128::MIN] {
        let (values, mut groups) = ([value; 3000], [Accumulator::new()]);
        groups[0].add_column(Column::integers(&values));
        Accumulator::add_by_group(&mut groups, &[0_u8; 3000], Column::integers(&values)).unwrap();
        assert_eq!(groups[0].sum(), Ok(Some(Numeric::from(value) * Numeric::from(6000))));
    }
}
