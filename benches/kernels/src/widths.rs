//! The column loops that work in a column's own width, on values without nulls.

use pagesum::column::{Coefficient, Column, Comparison, Error, I256, Output};
use pagesum::numeric::{Accumulator, Numeric, Typmod};

use crate::column::{ROWS, rounded, traced};
use crate::workloads::{Choice, Prepared, Workload, noise};

pub const WORKLOADS: &[Workload] = &[
    traced("column-add-32", |on| fill::<i32>(on, 8, |out, [a, b]| out.add(a, b), |a, b| a + b)),
    traced("column-add-64", |on| fill::<i64>(on, 17, |out, [a, b]| out.add(a, b), |a, b| a + b)),
    traced("column-mul-32", |on| fill::<i32>(on, 4, |out, [a, b]| out.mul(a, b), |a, b| a * b)),
    traced("column-mul-64", |on| fill::<i64>(on, 8, |out, [a, b]| out.mul(a, b), |a, b| a * b)),
    traced("column-div-32", |on| fill::<i32>(on, 9, |out, [a, b]| out.div(a, b), rounded)),
    traced("column-times-constant-32", |on| {
        fill::<i32>(on, 6, |out, [a, _]| out.mul(a, 119), |a, _| a * 119)
    }),
    traced("column-by-constant-64", |on| {
        fill::<i64>(on, 18, |out, [a, _]| out.div(a, 119), |a, _| rounded(a, 119))
    }),
    traced("column-by-constant-256", |on| {
        fill::<I256>(on, 14, |out, [a, _]| out.div(a, 119), |a, _| rounded(a, 119))
    }),
    traced("column-unlike-add-64", |on| {
        fill::<i64>(on, 15, |out, [a, _]| out.add(a, hundreds(&HUNDREDS)), |a, _| a + 700)
    }),
    traced("column-compare-64", compare),
    traced("column-sum-32", sum::<i32>),
    traced("column-sum-256", sum::<I256>),
    traced("column-max-32", max),
];

static HUNDREDS: [i64; ROWS] = [7; _];

fn hundreds(values: &[i64]) -> Column<'_> {
    Column::new(values, Typmod::new(18, -2).unwrap()).unwrap()
}

trait Integer: Coefficient + PartialEq {
    fn of(value: i128) -> Self;
}

impl Integer for i32 {
    fn of(value: i128) -> Self {
        value as Self
    }
}

impl Integer for i64 {
    fn of(value: i128) -> Self {
        value as Self
    }
}

impl Integer for I256 {
    fn of(value: i128) -> Self {
        value.into()
    }
}

/// Values of up to this many digits, none of them zero.
fn numbers(seed: u64, digits: u32) -> impl Iterator<Item = i128> {
    let value = move |word: u64| {
        i128::from((word >> 1) % (10_u64.pow(digits) - 1) + 1) * if word & 1 == 1 { -1 } else { 1 }
    };
    noise(seed).map(value).take(ROWS)
}

fn values<T: Integer>(seed: u64, digits: u32) -> Vec<T> {
    numbers(seed, digits).map(T::of).collect()
}

fn column<T: Integer>(choice: Choice, values: &[T]) -> Column<'_> {
    choice.0.into_iter().fold(Column::integers(values), Column::with_kernel)
}

fn fill<T: Integer>(
    choice: Choice,
    digits: u32,
    operation: fn(Output<'_>, [Column<'_>; 2]) -> Result<usize, Error>,
    expected: fn(i128, i128) -> i128,
) -> Prepared {
    Prepared::new(
        ([5, 6].map(|seed| values::<T>(seed, digits)), vec![T::default(); ROWS]),
        move |([a, b], results)| {
            let output = choice.0.into_iter().fold(Output::integers(results), Output::with_kernel);
            operation(output, [Column::integers(a), Column::integers(b)]).unwrap()
        },
        move |(_, results), _| {
            let pairs = numbers(5, digits).zip(numbers(6, digits));
            pairs.map(|(a, b)| T::of(expected(a, b))).eq(results.iter().copied())
        },
    )
}

fn compare(choice: Choice) -> Prepared {
    Prepared::new(
        (values::<i64>(5, 18), [0; ROWS / 8]),
        move |(values, matches)| {
            column(choice, values).compare(Comparison::Less, 7, matches).unwrap()
        },
        |_, count| count == numbers(5, 18).filter(|&value| value < 7).count(),
    )
}

fn sum<T: Integer>(choice: Choice) -> Prepared {
    Prepared::new(
        (values::<T>(5, 9), Accumulator::new(), 0),
        move |(values, total, calls)| {
            total.add_column(column(choice, values));
            *calls += 1;
        },
        |(_, total, calls), ()| {
            total.sum() == Ok(Some((numbers(5, 9).sum::<i128>() * calls).into()))
        },
    )
}

fn max(choice: Choice) -> Prepared {
    Prepared::new(
        values::<i32>(5, 9),
        move |values| column(choice, values).max(),
        |_, greatest| greatest == numbers(5, 9).max().map(Numeric::from),
    )
}
