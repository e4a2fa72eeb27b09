//! Filters and selections, against the rows taken one by one.

use fastrand::Rng;
use pagesum::column::{Bitmap, Coefficient, Column, Error, I256};

use super::samples::{Sample, bit};
use crate::seeded;

fn check<T: Coefficient>(rng: &mut Rng, sample: &Sample) {
    let (rows, offset, column) = (sample.values.len(), rng.usize(..20), sample.column());
    let percent = rng.choice([0, 3, 20, 50, 80, 92, 99, 100]).unwrap();
    let byte = |_| (0..8).map(|place| u8::from(rng.u8(..100) < percent) << place).sum();
    let bits: Vec<u8> = (0..(offset + rows).div_ceil(8)).map(byte).collect();
    let (keep, mut kept) = (
        Bitmap::new(&bits, offset),
        Vec::from_iter((0..rows).filter(|row| bit(&bits, offset + row))),
    );
    assert_eq!(Vec::from_iter(keep.set_rows(rows).unwrap()), kept);

    let assert_has = |found: Column<'_>, rows: &[usize]| {
        assert_eq!(found.len(), rows.len());
        for (index, &row) in rows.iter().enumerate() {
            assert_eq!(found.get(index), sample.values[row], "row {row} of {column:?}");
        }
    };
    let (mut values, mut validity) =
        (vec![T::default(); kept.len()], vec![0xAA; kept.len().div_ceil(8)]);
    assert_has(column.filter(keep, &mut values, &mut validity).unwrap(), &kept);
    if let Some(fewer) = kept.len().checked_sub(1) {
        let short = column.filter(keep, &mut values[..fewer], &mut validity).err();
        assert_eq!(short, Some(Error::Length { expected: kept.len(), found: fewer }));
    }
    kept.iter_mut().for_each(|row| *row = rng.usize(..rows));
    assert_has(column.take(&kept, &mut values, &mut validity).unwrap(), &kept);
}

#[test]
fn the_rows_that_are_kept_keep_their_values_and_nulls() {
    let mut rng = seeded();
    for [sample, _] in Sample::pairs(&mut rng) {
        let checks = [check::<i32>, check::<i64>, check::<i128>, check::<I256>];
        checks[sample.width.ilog2() as usize - 2](&mut rng, &sample);
    }
}

#[test]
fn bad_arguments_are_refused() {
    let column = Column::integers(&[1_i64, 2, 3]);
    let (all, with_nulls) =
        (Bitmap::new(&[0xFF], 0), column.with_validity(Bitmap::new(&[0b101], 0)).unwrap());
    assert_eq!(column.filter(all, &mut [0_i32; 3], &mut []).err(), Some(Error::Mismatch));
    assert_eq!(column.take(&[0, 3], &mut [0_i64; 2], &mut []).err(), Some(Error::Index { row: 1 }));
    assert_eq!(column.take(&[-1], &mut [0_i64], &mut []).err(), Some(Error::Index { row: 0 }));
    for short in [
        column.filter(Bitmap::new(&[0xFF], 6), &mut [0_i64; 3], &mut []).err(),
        with_nulls.filter(all, &mut [0_i64; 3], &mut []).err(),
        with_nulls.take(&[0], &mut [0_i64], &mut []).err(),
        column.take(&[0, 1], &mut [0_i64], &mut []).err(),
    ] {
        assert!(matches!(short, Some(Error::Length { .. })), "{short:?}");
    }
}
