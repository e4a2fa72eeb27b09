//! Columns must give what the accumulators give for their rows one by one, scales included.

use pagesum::column::{
    Bitmap, Coefficient, Column, Error, GroupExtremes, GroupSums, GroupVariances, I256,
};
use pagesum::numeric::{Accumulator, Numeric, Typmod, VarianceAccumulator};

use super::samples::{Sample, kernels};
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
    for [a, b] in Sample::pairs(&mut rng) {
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
            let sum = valid().cloned().reduce(|sum, value| sum + value);
            let found = format!("{:?}", (a.min(), a.max(), a.sum()));
            assert_eq!(found, format!("{:?}", (valid().min(), valid().max(), sum)), "{kernel}");
        }
    }
}

#[test]
fn groups() {
    let mut rng = seeded();
    for samples in Sample::pairs(&mut rng) {
        let (mut sums, mut squares): ([Accumulator; GROUPS], [VarianceAccumulator; GROUPS]) =
            Default::default();
        let [mut least, mut greatest]: [[Option<Numeric>; GROUPS]; 2] = Default::default();
        let mut members: [Vec<&Numeric>; GROUPS] = Default::default();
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

/// Without a bitmap, a sum takes runs that are longer than a block.
#[test]
fn long_runs_of_the_least_and_greatest_integers() {
    fn check<T: Coefficient>(ends: [T; 2]) {
        for value in ends {
            let values = vec![value; 70_001];
            let column = Column::integers(&values);
            assert_eq!(column.sum(), column.get(0).map(|value| value * 70_001));
            assert_eq!([column.min(), column.max()], [column.get(0), column.get(0)]);
        }
    }
    check([i32::MIN, i32::MAX]);
    check([i64::MIN, i64::MAX]);
    check([i128::MIN, i128::MAX]);
    check([I256::MIN, I256::MAX]);
}

type States = (GroupSums, GroupVariances, GroupExtremes, GroupExtremes);

fn states<T: Coefficient>(typmod: Typmod) -> States {
    let extremes = [GroupExtremes::least::<T>, GroupExtremes::greatest::<T>];
    let [least, greatest] = extremes.map(|new| new(typmod).unwrap());
    (
        GroupSums::new::<T>(typmod).unwrap(),
        GroupVariances::new::<T>(typmod).unwrap(),
        least,
        greatest,
    )
}

#[test]
fn compact_states() {
    let mut rng = seeded();
    for [sample, _] in Sample::pairs(&mut rng) {
        let new = [states::<i32>, states::<i64>, states::<i128>, states::<I256>];
        let (mut sums, mut squares, mut least, mut greatest) =
            new[sample.width.ilog2() as usize - 2](sample.typmod);
        let mut members = Vec::new();
        // The second round has more groups, so that some have one row or none.
        for groups in [2, 12] {
            members.resize(groups, Vec::new());
            _ = (
                sums.resize(groups),
                squares.resize(groups),
                least.resize(groups),
                greatest.resize(groups),
            );
            let index =
                |value: &Option<_>| if value.is_some() { rng.i64(0..groups as i64) } else { -1 };
            let (indices, column) =
                (Vec::from_iter(sample.values.iter().map(index)), sample.column());
            sums.add(&indices, column).and(squares.add(&indices, column)).unwrap();
            least.add(&indices, column).and(greatest.add(&indices, column)).unwrap();
            for (value, index) in sample.values.iter().zip(indices) {
                value.iter().for_each(|value| members[index as usize].push(value));
            }
        }
        for (group, rows) in members.iter().enumerate() {
            assert_eq!(
                shown(&sums.accumulator(group), &squares.accumulator(group)),
                one_by_one(rows)
            );
            let sum = rows.iter().copied().cloned().reduce(|sum, value| sum + value);
            let expected = (rows.len(), sum, rows.iter().min(), rows.iter().max());
            let found = (sums.count(group), sums.sum(group), least.get(group), greatest.get(group));
            assert_eq!(format!("{found:?}"), format!("{expected:?}"));
        }
    }
}

/// A group that has had only the worst value looks, in its record, like one that has had none.
#[test]
fn a_group_of_the_worst_value_is_not_empty() {
    fn check<T: Coefficient>(ends: [T; 2]) {
        let ((.., mut least, mut greatest), column) =
            (states::<T>(Typmod::new(9, 0).unwrap()), Column::integers(&ends));
        for state in [&mut least, &mut greatest] {
            state.resize(3);
            state.add(&[0_u8, 2], column).unwrap();
            assert_eq!(
                [0, 1, 2].map(|group| state.get(group)),
                [column.get(0), None, column.get(1)]
            );
            _ = (state.resize(0), state.resize(3));
            assert_eq!([0, 1, 2].map(|group| state.get(group)), [None, None, None]);
        }
    }
    check([i32::MIN, i32::MAX]);
    check([i64::MIN, i64::MAX]);
    check([i128::MIN, i128::MAX]);
    check([I256::MIN, I256::MAX]);
}

#[test]
fn a_state_refuses_other_columns_and_unknown_groups() {
    let mut sums = GroupSums::new::<i64>(Typmod::new(9, 0).unwrap()).unwrap();
    sums.resize(2);
    let column = Column::integers(&[5_i64, 6, 7]);
    let tenths = Column::new(&[5_i64], Typmod::new(9, 1).unwrap()).unwrap();
    assert_eq!(sums.add(&[0], Column::integers(&[5_i32])), Err(Error::Mismatch));
    assert_eq!(sums.add(&[0], tenths), Err(Error::Mismatch));
    assert!(matches!(sums.add(&[0], column), Err(Error::Length { .. })));
    assert_eq!(sums.count(0), 0);
    assert_eq!(sums.add(&[0, 2, 1], column), Err(Error::Group { row: 1 }));
    assert_eq!([sums.sum(0), sums.sum(1)], [Some(5.into()), None]);
    sums.add(&[0, 2, 1], column.with_validity(Bitmap::new(&[0b101], 0)).unwrap()).unwrap();
    assert_eq!([sums.sum(0), sums.sum(1)], [Some(10.into()), Some(7.into())]);
}

/// So many groups are fetched ahead, from indices that may be out of range under a null.
#[test]
fn groups_beyond_the_cache() {
    let (values, mut groups) = (Vec::from_iter(0..200_i64), vec![Accumulator::new(); 20_000]);
    let indices =
        Vec::from_iter(values.iter().map(|row| if row % 2 == 0 { 100 * row } else { i64::MAX }));
    let column = Column::integers(&values).with_validity(Bitmap::new(&[0x55; 25], 0)).unwrap();
    Accumulator::add_by_group(&mut groups, &indices, column).unwrap();
    for (index, group) in groups.iter().enumerate() {
        assert_eq!(group.sum(), Ok((index % 200 == 0).then(|| (index / 100).into())));
    }
}
