//! Removing rows must leave what adding the others would have given.

use std::collections::VecDeque;

use fastrand::Rng;
use pagesum::numeric::{Accumulator, Error, Numeric, VarianceAccumulator};

use super::records;
use crate::allocation::measured;
use crate::{generate, number, seeded};

/// Both kinds of accumulator, one fed with values and the other with wire bytes, in turns.
#[derive(Clone, Default)]
pub struct Both {
    pub sums: Accumulator,
    pub squares: VarianceAccumulator,
    turn: bool,
}

impl Both {
    pub fn of<'a>(rows: impl IntoIterator<Item = &'a Numeric>) -> Self {
        let mut both = Self::default();
        rows.into_iter().for_each(|row| both.add(row));
        both
    }

    pub fn add(&mut self, row: &Numeric) {
        self.turn ^= true;
        if self.turn {
            self.sums.add(row);
            self.squares.add_wire(&row.to_wire()).unwrap();
        } else {
            self.sums.add_wire(&row.to_wire()).unwrap();
            self.squares.add(row);
        }
    }

    pub fn remove(&mut self, row: &Numeric, from_wire: bool) -> [Result<(), Error>; 2] {
        if from_wire {
            [self.sums.remove_wire(&row.to_wire()), self.squares.remove(row)]
        } else {
            [self.sums.remove(row), self.squares.remove_wire(&row.to_wire())]
        }
    }

    /// count, sum, avg, var_samp, var_pop, stddev_samp and stddev_pop, as the server prints them.
    pub fn results(&self) -> String {
        let Self { sums, squares, .. } = self;
        let of_sums = format!("{:?}", (sums.count(), sums.sum(), sums.avg()));
        assert_eq!(format!("{:?}", (squares.count(), squares.sum(), squares.avg())), of_sums);
        let spreads =
            [squares.var_samp(), squares.var_pop(), squares.stddev_samp(), squares.stddev_pop()];
        let shown = [sums.sum(), sums.avg()].into_iter().chain(spreads).map(|it| match it {
            Ok(value) => value.map_or("NULL".to_owned(), |value| value.to_string()),
            Err(error) => error.sqlstate().to_owned(),
        });
        shown.fold(sums.count().to_string(), |line, result| line + " " + &result)
    }
}

/// A value of any kind, with special values and repeated scales among them often enough.
pub fn row(rng: &mut Rng) -> Numeric {
    match rng.u8(..40) {
        kind @ 0..4 => number(["NaN", "Infinity", "-Infinity", "0.000"][usize::from(kind)]),
        4..24 => Numeric::from_scaled_i128(rng.i128(-99_999..99_999), rng.i32(0..4)).unwrap(),
        _ => number(&generate::operand(rng)),
    }
}

/// The results for each row of `ROWS BETWEEN before PRECEDING AND after FOLLOWING`.
pub fn slide(rows: &[Option<Numeric>], before: usize, after: usize) -> Vec<String> {
    let mut window = Both::of(rows[..after].iter().flatten());
    let step = |at: usize| {
        if let Some(Some(row)) = at.checked_sub(before + 1).map(|gone| &rows[gone]) {
            assert_eq!(window.remove(row, !at.is_multiple_of(3)), [Ok(()); 2]);
        }
        rows.get(at + after).into_iter().flatten().for_each(|row| window.add(row));
        window.results()
    };
    (0..rows.len()).map(step).collect()
}

/// Rows, and the server's results over each with the two before it.
pub fn recorded() -> (Vec<Option<Numeric>>, Vec<&'static str>) {
    let read =
        |record: Vec<&'static str>| ((record[0] != "NULL").then(|| number(record[0])), record[1]);
    records(include_str!("windows.txt")).map(read).unzip()
}

#[test]
fn a_window_gives_the_recorded_answers() {
    let (rows, answers) = recorded();
    assert_eq!(slide(&rows, 2, 0), answers);
}

#[test]
fn rows_leave_in_any_order() {
    let mut rng = seeded();
    let (mut window, mut rows) = (Both::default(), VecDeque::new());
    for _ in 0..600 {
        if rng.usize(..8) >= rows.len() {
            rows.push_front(row(&mut rng));
            window.add(&rows[0]);
        } else {
            let gone = rows.remove(rng.usize(..rows.len())).unwrap();
            assert_eq!(window.remove(&gone, rng.bool()), [Ok(()); 2]);
        }
        assert_eq!(window.results(), Both::of(&rows).results(), "{rows:?}");
    }
}

#[test]
fn a_row_that_cannot_be_there_is_refused_and_changes_nothing() {
    for (rows, stranger) in [
        ("", "1"),
        ("", "NaN"),
        ("Infinity 1", "-Infinity"),
        ("1.5", "1.50"),
        ("1.5", "2.5"),
        ("1.5 NaN", "1e131071"),
        ("1 0.25", "0.37"),
        ("1 1e-20", "2e-20"),
    ] {
        let rows: Vec<_> = rows.split_whitespace().map(number).collect();
        let mut window = Both::of(&rows);
        for from_wire in [false, true] {
            assert_eq!(window.remove(&number(stranger), from_wire), [Err(Error::NoSuchRow); 2]);
            assert_eq!(window.results(), Both::of(&rows).results());
        }
    }
    // Only the squares give this one away.
    let mut window = Both::of(&["1", "0.25"].map(number));
    assert_eq!(window.remove(&number("1.25"), true), [Ok(()), Err(Error::NoSuchRow)]);
    assert_eq!(window.squares.var_pop(), Ok(Some(number("0.140625"))));
}

#[test]
fn a_stranger_that_passes_gives_no_negative_variance() {
    let mut window = VarianceAccumulator::from_iter([1, 2, 3].map(Numeric::from));
    window.remove(&Numeric::from(100)).unwrap();
    assert_eq!(window.var_pop(), Ok(Some(Numeric::ZERO)));
}

#[test]
fn bad_wire_bytes_remove_nothing() {
    let rows = ["1", "2", "3"].map(number);
    let mut window = Both::of(&rows);
    let bad_digit = [0, 1, 0, 0, 0, 0, 0, 0, 0x27, 0x10];
    for (bytes, error) in [(&bad_digit[..], Error::InvalidDigit), (&[0, 1], Error::Truncated)] {
        assert_eq!(window.sums.remove_wire(bytes), Err(error));
        assert_eq!(window.squares.remove_wire(bytes), Err(error));
    }
    assert_eq!(window.results(), Both::of(&rows).results());
}

#[test]
fn memory_comes_back_when_a_far_row_leaves() {
    let rows = ["1", "2", "3.5"].map(number);
    for far in ["1e131071", "-1e-16383"].map(number) {
        for from_wire in [false, true] {
            let mut window = Both::of(rows.iter().chain([&far]));
            assert!(measured(|| window.clone()).1 > 30_000);
            assert_eq!(window.remove(&far, from_wire), [Ok(()); 2]);
            assert!(measured(|| window.clone()).1 < 1000);
            assert_eq!(window.results(), Both::of(&rows).results());
        }
    }
}

#[test]
fn an_emptied_window_starts_afresh() {
    let rows = ["1", "1e131071"].map(number);
    let mut window = Accumulator::from_iter(&rows);
    window.add(&-&rows[1]);
    for row in [&rows[0], &rows[1], &-&rows[1]] {
        window.remove(row).unwrap();
    }
    window.add(&rows[1]);
    assert!(measured(|| window.clone()).1 < 1000);
    assert_eq!(window.sum(), Ok(Some(rows[1].clone())));
}

#[cfg(feature = "column")]
#[test]
fn rows_of_columns_leave_too() {
    use pagesum::column::Column;
    use pagesum::numeric::Typmod;

    let (mut window, mut rows) = (Both::default(), Vec::new());
    for scale in [2, -3, 5, 2] {
        let column = Column::new(&[15_i64, -7, 0], Typmod::new(10, scale).unwrap()).unwrap();
        window.sums.add_column(column);
        window.squares.add_column(column);
        rows.extend((0..3).map(|row| column.get(row).unwrap()));
        assert_eq!(window.squares.to_bytes(), Both::of(&rows).squares.to_bytes());
    }
    while let Some(gone) = rows.pop() {
        assert_eq!(window.remove(&gone, rows.len() > 5), [Ok(()); 2]);
        assert_eq!(window.results(), Both::of(&rows).results());
    }
}
