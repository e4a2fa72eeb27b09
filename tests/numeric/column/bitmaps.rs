//! Several bitmaps on one input must act as their intersection, in every operation.

use pagesum::column::{Bitmap, Column, Comparison, Error, Fields, Output};
use pagesum::numeric::Accumulator;

use super::samples::{Validity, bit, lengths};
use crate::seeded;

fn sum(column: Column<'_>) -> Option<String> {
    let mut sum = Accumulator::new();
    sum.add_column(column);
    sum.sum().unwrap().map(|sum| sum.to_string())
}

#[test]
fn a_filter_does_not_revive_a_null() -> Result<(), Error> {
    let column = Column::integers(&[10, 999, 30]).with_validity(Bitmap::new(&[0b101], 0))?;
    assert_eq!(sum(column.with_validity(Bitmap::new(&[0b011], 0))?).unwrap(), "10");
    Ok(())
}

/// The results of every operation that reads a column's or fields' validity.
fn results(column: Column<'_>, fields: Fields<'_>) -> String {
    let rows = column.len();
    let filled = |operation: &dyn Fn(Output<'_>) -> Result<usize, Error>| {
        let (mut values, mut validity) = (vec![0_i64; rows], vec![0; rows.div_ceil(8)]);
        let nulls = operation(Output::integers(&mut values).with_validity(&mut validity));
        (nulls.unwrap(), values, validity)
    };
    let outputs = [
        filled(&|out| out.rescale(column)),
        filled(&|out| out.add(column, 1)),
        filled(&|out| out.mul(2, column)),
        filled(&|out| out.parse(fields)),
    ];
    let (mut left, mut right) = (vec![0; rows.div_ceil(8)], vec![0; rows.div_ceil(8)]);
    column.compare(Comparison::NotEqual, 0, &mut left).unwrap();
    Column::integers(&vec![0; rows]).compare(Comparison::NotEqual, column, &mut right).unwrap();
    let (mut floats, mut offsets, mut text) = (vec![0.0; rows], Vec::<i32>::new(), Vec::new());
    column.to_f64(&mut floats).unwrap();
    column.print(&mut offsets, &mut text).unwrap();
    // The group index of a null may be anything.
    let values: Vec<_> = (0..rows).map(|row| column.get(row)).collect();
    let indices: Vec<_> = values.iter().map(|value| if value.is_some() { 0 } else { 9 }).collect();
    let mut least = [None];
    column.min_by_group(&mut least, &indices).unwrap();
    let aggregates = (sum(column), column.max(), least);
    format!("{:?}", (outputs, left, right, floats, offsets, text, values, aggregates))
}

#[test]
fn bitmaps_combine_at_any_offsets_and_between_slices() -> Result<(), Error> {
    let mut rng = seeded();
    for rows in lengths() {
        let values: Vec<_> = (0..rows + 9).map(|_| rng.i64(1..1_000_000)).collect();
        let validities = [(); 3].map(|()| Validity::random(&mut rng, values.len()));
        // Each bitmap is attached to the slice that the one before it has left.
        let (mut column, mut start, mut attached) = (Column::integers(&values), 0, Vec::new());
        for validity in &validities {
            if let Some(bitmap) = validity.bitmap() {
                column = column.with_validity(bitmap)?;
            }
            attached.push((validity, start));
            let skipped = rng.usize(..=3);
            column = column.slice(skipped..column.len());
            start += skipped;
        }
        let (column, values) = (column.slice(0..rows), &values[start..start + rows]);
        let packed = |holds: &dyn Fn(usize) -> bool| {
            let mut bits = vec![0; rows.div_ceil(8)];
            (0..rows).for_each(|row| bits[row / 8] |= u8::from(holds(row)) << (row % 8));
            bits
        };
        let of_column =
            packed(&|row| attached.iter().all(|(validity, at)| validity.holds(start - at + row)));
        let of_fields = packed(&|row| validities.iter().all(|validity| validity.holds(row)));

        let (mut offsets, mut text) = (Vec::<i32>::new(), Vec::new());
        Column::integers(values).print(&mut offsets, &mut text)?;
        let fields = Fields::new(&offsets, &text);
        let mut bitmaps = validities.iter().filter_map(Validity::bitmap);
        let expected = results(
            Column::integers(values).with_validity(Bitmap::new(&of_column, 0))?,
            fields.with_validity(Bitmap::new(&of_fields, 0))?,
        );
        assert_eq!(results(column, bitmaps.try_fold(fields, Fields::with_validity)?), expected);
    }
    Ok(())
}

#[test]
fn any_number_of_bitmaps_intersect() -> Result<(), Error> {
    let mut rng = seeded();
    for rows in lengths() {
        let validities: Vec<_> = (0..rows % 13).map(|_| Validity::random(&mut rng, rows)).collect();
        let bitmaps: Vec<_> = validities.iter().filter_map(Validity::bitmap).collect();
        let mut bits = vec![0xAA; rows.div_ceil(8)];
        Bitmap::intersection(&bitmaps, rows, &mut bits)?;
        for row in 0..8 * bits.len() {
            assert_eq!(bit(&bits, row), row < rows && validities.iter().all(|it| it.holds(row)));
        }
    }
    let short = Some(Error::Length { expected: 9, found: 8 });
    assert_eq!(Bitmap::intersection(&[], 9, &mut [0]).err(), short);
    assert_eq!(Bitmap::intersection(&[Bitmap::new(&[0], 0)], 9, &mut [0; 2]).err(), short);
    Ok(())
}

#[test]
fn a_bitmap_that_cannot_be_honoured_is_refused() {
    let four = [Bitmap::new(&[1], 0); 4];
    let column = four.into_iter().try_fold(Column::integers(&[1]), Column::with_validity);
    assert_eq!(column.err(), Some(Error::TooManyBitmaps));
    let fields = four.into_iter().try_fold(Fields::new(&[0, 1], b"1"), Fields::with_validity);
    assert_eq!(fields.err(), Some(Error::TooManyBitmaps));

    for choice in 0..4 {
        let (mut values, mut first, mut second) = ([0], [0], [0]);
        let setters = [Output::with_validity, Output::null_on_error];
        let output = setters[choice / 2](Output::integers(&mut values), &mut first);
        let result = setters[choice % 2](output, &mut second).add(1, 1);
        assert_eq!(result, Err(Error::SecondOutputBitmap));
    }
}
