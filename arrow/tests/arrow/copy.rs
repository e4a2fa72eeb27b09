//! COPY streams, with no server.

use std::io::BufReader;
use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, RecordBatch};
use arrow_schema::{ArrowError, DataType, Field, Schema};
use pagesum::numeric::Numeric;
use pagesum_arrow::copy::{Reader, Writer, from_wire};

use crate::generate::{WIDTHS, decimal_type, decimals, seeded};

fn written(batch: &RecordBatch) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new()).unwrap();
    writer.write(batch).unwrap();
    writer.finish().unwrap()
}

fn batch_of(arrays: impl IntoIterator<Item = ArrayRef>) -> RecordBatch {
    RecordBatch::try_from_iter(arrays.into_iter().map(|array| ("column", array))).unwrap()
}

#[test]
fn batches_come_back_as_they_were_written() {
    let mut rng = seeded();
    for rows in [1, 70, 8192, 8200] {
        let types = WIDTHS.map(|width| decimal_type(&mut rng, width));
        let raw =
            BinaryArray::from_iter((0..rows).map(|row| (row % 5 > 0).then(|| vec![7; row % 4])));
        let arrays = types.iter().map(|data_type| decimals(&mut rng, data_type, rows, false));
        let batch = batch_of(arrays.chain([Arc::new(raw) as ArrayRef]));
        let stream = written(&batch);
        let mut first = 0;
        for part in Reader::new(BufReader::with_capacity(7, &stream[..]), batch.schema()).unwrap() {
            let part = part.unwrap();
            assert_eq!(part, batch.slice(first, part.num_rows()));
            first += part.num_rows();
        }
        assert_eq!(first, rows);
    }
}

#[test]
fn a_broken_stream_is_an_error() {
    let batch = batch_of([decimals(&mut seeded(), &DataType::Decimal128(9, 2), 3, false)]);
    let stream = written(&batch);
    let error = |stream: &[u8]| {
        let batches = Reader::new(stream, batch.schema()).and_then(Iterator::collect);
        batches.map(|_: Vec<_>| ()).unwrap_err().to_string()
    };
    for length in 0..stream.len() {
        assert!(error(&stream[..length]).contains("ends early"), "{length}");
    }
    let changed = |at: usize, byte| [&stream[..at], &[byte], &stream[at + 1..]].concat();
    assert!(error(&changed(0, b'1')).contains("FORMAT binary"));
    assert!(error(&changed(12, 1)).contains("unknown flag"));
    assert!(error(&changed(20, 2)).contains("row 0 has 2 fields"));
    assert!(error(&changed(21, 0x80)).contains("negative length"));
    assert!(error(&changed(21, 0x7F)).contains("ends early"));
    assert!(error(&[&stream[..], &[0]].concat()).contains("bytes follow"));
}

#[test]
fn nan_names_its_row_or_becomes_null() {
    let value = |row| if row == 8200 { Numeric::NAN } else { Numeric::ONE }.to_wire();
    let stream =
        written(&batch_of([Arc::new(BinaryArray::from_iter_values((0..8201).map(value))) as _]));
    let schema = Arc::new(Schema::new(vec![Field::new("n", DataType::Decimal64(5, 1), true)]));
    let reader = || Reader::new(&stream[..], schema.clone()).unwrap();
    let Some(Err(ArrowError::ExternalError(error))) = reader().last() else { panic!("no error") };
    let error = error.downcast::<pagesum::column::Error>().unwrap();
    assert_eq!((error.row(), error.sqlstate()), (Some(8200), "0A000"));
    assert_eq!(reader().null_on_error().last().unwrap().unwrap().column(0).null_count(), 1);
}

#[test]
fn types_that_arrow_refuses_are_refused() {
    let fields = BinaryArray::from_iter_values([Numeric::ZERO.to_wire()]);
    let stream = written(&batch_of([Arc::new(fields.clone()) as _]));
    for (data_type, cause) in [
        (DataType::Decimal128(5, 10), "greater than precision"),
        (DataType::Decimal32(20, 2), "greater than max"),
        (DataType::Int64, "not a valid decimal type"),
    ] {
        let error = from_wire(&fields, &data_type, &Default::default()).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        let schema = Arc::new(Schema::new(vec![Field::new("n", data_type, true)]));
        let Err(error) = Reader::new(&stream[..], schema) else { panic!("no error") };
        assert!(error.to_string().contains(cause), "{error}");
    }
}
