//! A column of 18-digit values, summed from wire bytes.

use pagesum::numeric::{Accumulator, Numeric};
use pagesum_testkit::{Contender, ROUNDS, factor, figure, medians, print_table, quick, time};
use postgres::types::{FromSql, Type};
use rust_decimal::Decimal;

/// Rows one after the other, as in a network buffer.
struct Column {
    bytes: Vec<u8>,
    lengths: Vec<u8>,
    sum: String,
}

impl Column {
    /// Values of `numeric(18,2)`, a quarter of them negative.
    fn new(rows: usize) -> Self {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut bytes, mut lengths, mut cents) = (Vec::new(), Vec::new(), 0);
        for _ in 0..rows {
            let sign = if rng.u8(..4) == 0 { -1 } else { 1 };
            let value = sign * rng.i128(10_i128.pow(17)..10_i128.pow(18));
            let start = bytes.len();
            Numeric::from_scaled_i128(value, 2).unwrap().write_wire(&mut bytes);
            lengths.push((bytes.len() - start) as u8);
            cents += value;
        }
        Self { bytes, lengths, sum: format!("{}.{:02}", cents / 100, cents % 100) }
    }

    #[inline]
    fn for_each(&self, mut add: impl FnMut(&[u8])) {
        let mut rest = &self.bytes[..];
        for &len in &self.lengths {
            let row;
            (row, rest) = rest.split_at(len.into());
            add(row);
        }
    }

    fn contender(&self, sum: fn(&Self) -> String) -> Contender<'_> {
        Box::new(move || time(|| assert_eq!(sum(self), self.sum)) * 1e9 / self.lengths.len() as f64)
    }
}

pub fn run() {
    let column = Column::new(if quick() { 10_000 } else { 10_000_000 });
    let mut contenders = [
        column.contender(|column| {
            let mut sum = Accumulator::new();
            column.for_each(|row| sum.add_wire(row).unwrap());
            sum.sum().unwrap().unwrap().to_string()
        }),
        column.contender(|column| {
            let mut sum = Numeric::ZERO;
            column.for_each(|row| sum += Numeric::from_wire(row).unwrap());
            sum.to_string()
        }),
        column.contender(|column| {
            let mut sum = Decimal::ZERO;
            column.for_each(|row| sum += Decimal::from_sql(&Type::NUMERIC, row).unwrap());
            sum.to_string()
        }),
    ];
    let times = medians(ROUNDS, &mut contenders);
    let names = ["`Accumulator::add_wire`", "`Numeric::from_wire` and `+=`", "rust_decimal"];
    let row = |(name, &ns): (&str, &f64)| vec![name.to_owned(), figure(ns), factor(times[2] / ns)];
    let rows: Vec<_> = names.into_iter().zip(&times).map(row).collect();
    print_table("numeric-sum", &["Way", "ns per row", "Speed against rust_decimal"], &rows);
}
