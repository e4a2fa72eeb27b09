//! COPY streams, with no server.

use std::io::{self, BufReader, Write};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int8Type, Int64Type};
use arrow_array::*;
use arrow_cast::cast;
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef, TimeUnit};
use pagesum::numeric::{Numeric, Typmod};
use pagesum_arrow::copy::{self, ReadOptions, Reader, Rounding, Writer, from_wire};

use crate::generate::{WIDTHS, decimal_type, decimals, seeded};

const BOOL: u32 = 16;
const BYTEA: u32 = 17;
const INT8: u32 = 20;
const INT2: u32 = 21;
const INT4: u32 = 23;
const TEXT: u32 = 25;
const FLOAT4: u32 = 700;
const FLOAT8: u32 = 701;
const MONEY: u32 = 790;
const BPCHAR: u32 = 1042;
const VARCHAR: u32 = 1043;
const DATE: u32 = 1082;
const TIME: u32 = 1083;
const TIMESTAMP: u32 = 1114;
const TIMESTAMPTZ: u32 = 1184;
const NUMERIC: u32 = 1700;

type Answer<T> = Result<T, ArrowError>;

fn column(oid: u32, typmod: i32) -> Field {
    copy::field("c", oid, typmod).unwrap()
}

fn numeric(precision: i32, scale: i32) -> Field {
    column(NUMERIC, Typmod::new(precision, scale).unwrap().to_raw())
}

fn by_hand(data_type: DataType) -> Field {
    Field::new("c", data_type, true)
}

fn schema_of(field: Field) -> SchemaRef {
    Arc::new(Schema::new(vec![field]))
}

fn batch_of(arrays: impl IntoIterator<Item = ArrayRef>) -> RecordBatch {
    RecordBatch::try_from_iter(arrays.into_iter().map(|array| ("c", array))).unwrap()
}

fn written(batch: &RecordBatch, table: SchemaRef) -> Answer<Vec<u8>> {
    let mut writer = Writer::new(Vec::new(), table)?;
    writer.write(batch)?;
    writer.finish()
}

fn write(array: impl Array + 'static, target: Field) -> Answer<Vec<u8>> {
    written(&batch_of([Arc::new(array) as _]), schema_of(target))
}

fn stream_of(fields: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    write(BinaryArray::from_iter_values(fields), by_hand(DataType::Binary)).unwrap()
}

fn numerics(texts: &[&str]) -> Vec<u8> {
    stream_of(texts.iter().map(|text| text.parse::<Numeric>().unwrap().to_wire()))
}

fn reader(stream: &[u8], field: Field) -> Reader<&[u8]> {
    Reader::new(stream, schema_of(field)).unwrap()
}

/// The last batch's values, with a space between them.
fn shown(reader: Reader<&[u8]>) -> Answer<String> {
    let texts = cast(reader.last().unwrap()?.column(0), &DataType::Utf8)?;
    let texts: Vec<_> = texts.as_string::<i32>().iter().map(|it| it.unwrap_or("null")).collect();
    Ok(texts.join(" "))
}

/// Returns the row and the SQLSTATE.
#[track_caller]
fn failure<T: std::fmt::Debug>(answer: Answer<T>) -> (usize, &'static str) {
    let error = answer.unwrap_err();
    let value = copy::Error::of(&error).unwrap_or_else(|| panic!("{error}"));
    assert!(error.to_string().contains(&format!("column \"c\", row {}: ", value.row())), "{error}");
    assert_eq!((value.column(), value.column_name()), (0, "c"));
    (value.row(), value.sqlstate())
}

#[track_caller]
fn assert_refused<T>(answer: Answer<T>, reason: &str) {
    let Err(ArrowError::SchemaError(message)) = answer else { panic!("not refused: {reason}") };
    assert!(message.contains(reason), "{message}");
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
        let stream = written(&batch, batch.schema()).unwrap();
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
    let stream = numerics(&["1.25", "2", "3"]);
    let error = |stream: &[u8]| {
        let batches = Reader::new(stream, schema_of(numeric(9, 2))).and_then(Iterator::collect);
        batches.map(|_: Vec<_>| ()).unwrap_err().to_string()
    };
    for length in 0..stream.len() {
        assert!(error(&stream[..length]).contains("ends early"), "{length}");
    }
    let changed = |at: usize, byte| [&stream[..at], &[byte], &stream[at + 1..]].concat();
    assert!(error(&changed(0, b'1')).contains("FORMAT binary"));
    assert!(error(&changed(12, 1)).contains("unknown flag"));
    assert!(error(&changed(20, 2)).contains("row 0 has 2 fields"));
    assert!(error(&changed(21, 0x80)).contains("column \"c\", row 0 has a negative length"));
    assert!(error(&changed(21, 0x7F)).contains("ends early, at column \"c\", row 0"));
    assert!(error(&[&stream[..], &[0]].concat()).contains("bytes follow"));
}

#[test]
fn a_numeric_gets_a_type_that_holds_its_digits() {
    use DataType::*;
    for (field, expected) in [
        (numeric(38, 10), Decimal128(38, 10)),
        (numeric(39, 10), Decimal256(39, 10)),
        (numeric(3, 5), Decimal128(5, 5)),
        (numeric(36, -3), Decimal256(39, 0)),
        (numeric(77, 0), Utf8),
        (numeric(5, 77), Utf8),
        (numeric(5, -1000), Utf8),
        (column(NUMERIC, -1), Utf8),
    ] {
        assert_eq!(field.data_type(), &expected);
    }
    assert_refused(copy::field("n", NUMERIC, 2), "column \"n\": 2 is not a typmod");
}

#[test]
fn nan_names_its_row_or_becomes_null_or_text() {
    let stream = numerics(&[&["1"; 8193][..], &["NaN", "-Infinity", "1e9"]].concat());
    let decimals = || reader(&stream, numeric(5, 1));
    assert_eq!(failure(shown(decimals())), (8193, "0A000"));
    assert_eq!(shown(decimals().null_on_error()).unwrap(), "1.0 null null null");
    let required = reader(&stream, numeric(5, 1).with_nullable(false)).null_on_error();
    assert_eq!(failure(shown(required)), (8193, "23502"));
    let texts = reader(&stream, column(NUMERIC, -1));
    assert_eq!(shown(texts).unwrap(), "1 NaN -Infinity 1000000000");
}

#[test]
fn from_wire_gives_a_null_only_on_request() {
    let to_type = DataType::Decimal128(5, 2);
    for text in ["NaN", "Infinity", "-Infinity", "1000", "1e100"] {
        let fields = ["1", text].map(|text| text.parse::<Numeric>().unwrap().to_wire());
        let fields = BinaryArray::from_iter_values(fields);
        let rounding = ReadOptions::default().rounding(Rounding::HalfEven);
        for options in [ReadOptions::default(), rounding] {
            let error = from_wire(&fields, &to_type, &options).unwrap_err().to_string();
            assert!(error.contains("row 1: "), "{error}");
            let nulled = from_wire(&fields, &to_type, &options.null_on_error()).unwrap();
            assert!(nulled.is_valid(0) && nulled.is_null(1));
        }
    }
}

#[test]
fn short_fields_with_a_long_text_end_a_batch_early() {
    for (text, rows) in [("1e131071", 600), ("0e-16383", 4200)] {
        let field = text.parse::<Numeric>().unwrap().to_wire();
        let stream = stream_of(vec![field; rows]);
        let batches = reader(&stream, column(NUMERIC, -1)).map(Result::unwrap);
        let sizes = batches.map(|batch| {
            let bytes = batch.column(0).as_string::<i32>().value_data().len();
            assert!(bytes < 65 << 20, "{bytes} bytes of {text}");
            batch.num_rows()
        });
        assert_eq!(sizes.sum::<usize>(), rows);
    }
}

#[test]
fn a_damaged_stream_is_refused_or_written_back_with_the_same_values() {
    let mut rng = seeded();
    let oids = [BOOL, INT2, INT8, FLOAT4, TEXT, BYTEA, DATE, TIMESTAMP, NUMERIC];
    let fields: Vec<_> =
        oids.map(|oid| column(oid, -1)).into_iter().chain([numeric(9, 2)]).collect();
    let ones = fields.iter().map(|field| match field.data_type() {
        DataType::Binary => Arc::new(BinaryArray::from_iter_values([[1]; 2])) as ArrayRef,
        data_type => cast(&Int64Array::from(vec![1; 2]), data_type).unwrap(),
    });
    let (batch, schema) = (batch_of(ones), Arc::new(Schema::new(fields)));
    let sound = written(&batch, schema.clone()).unwrap();
    let read = |stream: &[u8]| Reader::new(stream, schema.clone())?.collect::<Answer<Vec<_>>>();
    let mut compared = 0;
    for _ in 0..2000 {
        let mut stream = sound.clone();
        for _ in 0..rng.u8(1..4) {
            let byte = [0, 1, 0x7F, 0x80, 0xC0, 0xFF, rng.u8(..)][rng.usize(..7)];
            stream[rng.usize(..sound.len())] = byte;
        }
        let Ok([batch]) = read(&stream).map(<[_; 1]>::try_from).map(Result::unwrap) else {
            continue;
        };
        match written(&batch, schema.clone()) {
            Ok(again) => assert_eq!(read(&again).unwrap(), [batch]),
            // Arrow has dates and timestamps that the server lacks.
            Err(error) => assert_eq!(copy::Error::of(&error).unwrap().sqlstate(), "22008"),
        }
        compared += 1;
    }
    assert!(compared > 100, "{compared}");
}

#[test]
fn a_digit_is_lost_only_to_a_rounding_that_was_asked_for() {
    let (stream, to_type) =
        (numerics(&["1.50000000000000", "1e-12"]), DataType::Decimal128(38, 10));
    for field in [by_hand(to_type.clone()), column(NUMERIC, -1).with_data_type(to_type.clone())] {
        let reader = || reader(&stream, field.clone());
        assert_eq!(failure(shown(reader())), (1, "22000"));
        assert_eq!(failure(shown(reader().null_on_error())), (1, "22000"));
        let rounded = shown(reader().rounding(Rounding::Ceiling));
        assert_eq!(rounded.unwrap(), "1.5000000000 0.0000000001");
    }

    let fields = BinaryArray::from_iter_values(["1e-12".parse::<Numeric>().unwrap().to_wire()]);
    let options = ReadOptions::default();
    let error = from_wire(&fields, &to_type, &options).unwrap_err().to_string();
    assert!(error.contains("row 0: exact rounding would lose a digit"), "{error}");
    let rounded = from_wire(&fields, &to_type, &options.rounding(Rounding::Ceiling)).unwrap();
    assert_eq!(&*rounded, &Decimal128Array::from(vec![1]));
    assert!(from_wire(&BinaryArray::from_iter_values([[1; 3]]), &to_type, &options).is_err());

    let prices = || Decimal128Array::from(vec![1250, 1255]).with_precision_and_scale(9, 3).unwrap();
    for target in [numeric(5, 2), numeric(50, 2), numeric(500, 2)] {
        assert_eq!(failure(write(prices(), target.clone())), (1, "22000"));
        assert_eq!(failure(write(StringArray::from(vec!["1.250", "1.255"]), target)), (1, "22000"));
    }
    assert_eq!(failure(write(prices(), numeric(3, 3))), (0, "22003"));
    assert_eq!(failure(write(Int8Array::from(vec![10, 15]), numeric(3, -1))), (1, "22000"));
    assert_eq!(failure(write(StringArray::from(vec!["1", "x"]), numeric(3, 1))), (1, "22P02"));
}

#[test]
fn a_bigint_gives_its_ids_or_an_error() {
    let stream = stream_of([0_i64, 1, 2, 40_000].map(i64::to_be_bytes));
    let ids = "0 1 2 40000";
    assert_eq!(shown(reader(&stream, by_hand(DataType::Int64))).unwrap(), ids);
    let reported = |data_type| reader(&stream, column(INT8, -1).with_data_type(data_type));
    assert_eq!(shown(reported(DataType::Decimal128(20, 0))).unwrap(), ids);
    assert_eq!(failure(shown(reported(DataType::Decimal128(20, -1)))), (1, "22000"));
    assert_eq!(failure(shown(reported(DataType::Int16))), (3, "22003"));
    assert_eq!(shown(reported(DataType::Int16).null_on_error()).unwrap(), "0 1 2 null");

    // Each of these is also a valid numeric zero.
    for id in [1, 5, 16_383, 1 << 30, 1 << 32] {
        let stream = stream_of([0_i64, id].map(i64::to_be_bytes));
        for data_type in [DataType::Decimal128(20, 0), DataType::Decimal128(38, 10)] {
            let reader = reader(&stream, by_hand(data_type)).null_on_error();
            assert_eq!(failure(shown(reader)), (1, "22P03"));
        }
    }
    let decimal = DataType::Decimal64(9, 2);
    for (texts, field) in [
        (["0.00", "0"], by_hand(decimal.clone())),
        (["0.000", "0.5"], by_hand(decimal.clone())),
        (["0.000", "0.0"], column(NUMERIC, -1).with_data_type(decimal)),
    ] {
        assert!(shown(reader(&numerics(&texts), field)).unwrap().starts_with("0.00 0."));
    }
}

#[test]
fn bytes_of_another_type_are_an_error_and_never_null() {
    let cases: [(&[u8], _, _); 8] = [
        (&[0, 0, 0, 1], DataType::Int64, "22P03"),
        (&[0, 0, 0, 1], DataType::Decimal128(10, 0), "08P01"),
        (&[0; 16], DataType::Decimal128(10, 0), "22P03"),
        (&[0; 8], DataType::Date32, "22P03"),
        (&[], DataType::FixedSizeBinary(16), "22P03"),
        (b"t", DataType::Boolean, "22P03"),
        (&[0, 0, 0, 1], DataType::Utf8, "22021"),
        (b"gr\xF6\xDFe", DataType::Utf8View, "22021"),
    ];
    for (field, data_type, sqlstate) in cases {
        let stream = write(BinaryArray::from(vec![None, Some(field)]), column(BYTEA, -1)).unwrap();
        let reader = reader(&stream, by_hand(data_type)).null_on_error();
        assert_eq!(failure(shown(reader)), (1, sqlstate));
    }
    let split_character = stream_of([[0xC3], [0xA9]]);
    assert_eq!(failure(shown(reader(&split_character, column(TEXT, -1)))), (0, "22021"));
}

#[test]
fn types_that_do_not_match_are_refused() {
    use DataType::*;
    let micros = |zone: Option<&str>| Timestamp(TimeUnit::Microsecond, zone.map(Into::into));
    let stream = numerics(&[]);
    for (oid, data_type, name) in [
        (INT4, Float32, "integer"),
        (FLOAT4, Int32, "real"),
        (FLOAT8, Int64, "double precision"),
        (FLOAT4, Decimal128(9, 2), "real"),
        (INT8, micros(None), "bigint"),
        (DATE, Int32, "date"),
        (BOOL, Int16, "boolean"),
        (NUMERIC, Float64, "numeric"),
        (TIMESTAMP, micros(Some("+00:00")), "timestamp without"),
        (TIMESTAMPTZ, micros(None), "timestamp with time"),
        (MONEY, Int64, "a type that is copied as raw bytes"),
    ] {
        let field = column(oid, -1).with_data_type(data_type.clone());
        assert_refused(Reader::new(&stream[..], schema_of(field)), &format!("\"c\": {name}"));
        let batch = batch_of([new_empty_array(&data_type)]);
        assert_refused(written(&batch, schema_of(column(oid, -1))), &format!("written as {name}"));
    }
    assert_refused(write(Float64Array::from(vec![0.1]), column(FLOAT4, -1)), "written as real");

    let fields = BinaryArray::from_iter_values([Numeric::ZERO.to_wire()]);
    for (data_type, cause) in [
        (Decimal128(5, 10), "greater than precision"),
        (Decimal32(20, 2), "greater than max"),
        (UInt64, "UInt64"),
    ] {
        let error = from_wire(&fields, &data_type, &Default::default()).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_refused(Reader::new(&stream[..], schema_of(by_hand(data_type.clone()))), cause);
        assert_refused(Writer::new(Vec::new(), schema_of(by_hand(data_type))), cause);
    }
}

#[test]
fn raw_bytes_go_only_into_their_own_type() {
    let raw = || BinaryArray::from_iter_values([[0; 8]]);
    let copy = |from: Field, to| {
        let from = schema_of(from.with_data_type(DataType::Binary));
        written(&RecordBatch::try_new(from, vec![Arc::new(raw())]).unwrap(), schema_of(to))
    };
    assert_refused(write(raw(), column(INT8, -1)), "raw bytes of unknown type");
    let declared_raw = column(INT8, -1).with_data_type(DataType::Binary);
    assert_eq!(write(raw(), declared_raw).unwrap(), stream_of([[0; 8]]));
    assert_refused(copy(column(TIME, -1), column(MONEY, -1)), "raw bytes of type OID 1083");
    assert_refused(copy(column(16384, -1), column(17000, -1)), "raw bytes of type OID 16384");
    assert_refused(copy(column(TIME, 6), column(TIME, 0)), "typmod 0");
    for (from, to) in
        [((TIME, 3), (TIME, -1)), ((INT8, -1), (INT8, -1)), ((16384, -1), (16384, -1))]
    {
        assert_eq!(copy(column(from.0, from.1), column(to.0, to.1)).unwrap(), stream_of([[0; 8]]));
    }
}

#[test]
fn columns_that_are_out_of_place_are_refused() {
    let table = Arc::new(copy::schema([("a", INT8, -1), ("b", INT8, -1)]).unwrap());
    let write = |names: &[&str]| {
        let columns = names.iter().map(|name| (name, Arc::new(Int64Array::from(vec![1])) as _));
        written(&RecordBatch::try_from_iter(columns).unwrap(), table.clone())
    };
    assert_refused(write(&["b", "a"]), "column \"b\" where the table has \"a\"");
    assert_refused(write(&["B", "A"]), "column \"B\" where the table has \"a\"");
    assert_eq!(write(&["A", "B"]).unwrap(), write(&["a", "b"]).unwrap());
    assert_refused(write(&["a"]), "1 columns, but the table has 2");
    assert_eq!(write(&["x", "y"]).unwrap(), write(&["a", "b"]).unwrap());
}

#[test]
fn times_beyond_the_other_side_are_errors() {
    for days in [i32::MIN, i32::MAX] {
        let stream = stream_of([0, days].map(i32::to_be_bytes));
        assert_eq!(failure(shown(reader(&stream, column(DATE, -1)))), (1, "22008"));
        let nulled = shown(reader(&stream, column(DATE, -1)).null_on_error());
        assert_eq!(nulled.unwrap(), "2000-01-01 null");
    }
    let in_unit = |unit| column(TIMESTAMP, -1).with_data_type(DataType::Timestamp(unit, None));
    for (microseconds, unit, sqlstate) in [
        (i64::MIN, TimeUnit::Microsecond, "22008"),
        (i64::MAX, TimeUnit::Second, "22008"),
        (9_223_371_331_199_999_999, TimeUnit::Microsecond, "22008"),
        (300 * 365 * 86_400_000_000, TimeUnit::Nanosecond, "22008"),
        (1, TimeUnit::Millisecond, "22000"),
    ] {
        let stream = stream_of([0, microseconds].map(i64::to_be_bytes));
        assert_eq!(failure(shown(reader(&stream, in_unit(unit)))), (1, sqlstate));
    }
    let stream = stream_of([-1_i64, 1_999_999].map(i64::to_be_bytes));
    let truncated = reader(&stream, in_unit(TimeUnit::Second)).rounding(Rounding::TowardZero);
    assert_eq!(shown(truncated).unwrap(), "1999-12-31T23:59:59 2000-01-01T00:00:01");

    // After the shift, these two would be the server's -infinity.
    let (days, microseconds) = (i32::MIN + 10_957, i64::MIN + 946_684_800_000_000);
    for (answer, sqlstate) in [
        (write(Date32Array::from(vec![0, days]), column(DATE, -1)), "22008"),
        (
            write(TimestampMicrosecondArray::from(vec![0, microseconds]), column(TIMESTAMP, -1)),
            "22008",
        ),
        (write(TimestampSecondArray::from(vec![0, i64::MAX]), column(TIMESTAMP, -1)), "22008"),
        (write(Date64Array::from(vec![0, 1]), column(DATE, -1)), "22000"),
        (write(TimestampNanosecondArray::from(vec![1000, 1]), column(TIMESTAMP, -1)), "22000"),
        (write(TimestampMillisecondArray::from(vec![10, 1]), column(TIMESTAMP, 2)), "22000"),
    ] {
        assert_eq!(failure(answer), (1, sqlstate));
    }
}

#[test]
fn values_that_a_column_cannot_hold_are_errors() {
    let texts = |second| StringArray::from(vec!["\u{e9}\u{e9}", second]);
    for (answer, sqlstate) in [
        (write(texts("a\0"), column(TEXT, -1)), "22021"),
        (write(texts("ab "), column(VARCHAR, 2 + 4)), "22001"),
        (write(texts("ab c"), column(BPCHAR, 2 + 4)), "22001"),
        (write(Int32Array::from(vec![1, 32_768]), column(INT2, -1)), "22003"),
        (write(UInt64Array::from(vec![1, 1 << 63]), column(INT8, -1)), "22003"),
        (
            write(Int8Array::from(vec![Some(1), None]), column(INT2, -1).with_nullable(false)),
            "23502",
        ),
    ] {
        assert_eq!(failure(answer), (1, sqlstate));
    }
    write(texts("ab "), column(BPCHAR, 2 + 4)).unwrap();
    write(texts("a\0").slice(0, 1), column(TEXT, -1)).unwrap();
}

#[test]
#[cfg(target_pointer_width = "64")]
fn a_field_beyond_a_32_bit_length_is_an_error() {
    // The zeroed memory is never touched, so it costs nothing.
    let offsets = arrow_buffer::OffsetBuffer::from_lengths([0, 1 << 31]);
    let fields = LargeBinaryArray::new(offsets, vec![0_u8; 1 << 31].into(), None);
    assert_eq!(failure(write(fields, column(BYTEA, -1))), (1, "54000"));
}

#[test]
fn every_layout_of_the_same_values_gives_the_same_stream() {
    let texts = vec![Some("a"), None, Some("a")];
    let expected = write(StringArray::from(texts.clone()), column(TEXT, -1)).unwrap();
    let dictionary: DictionaryArray<Int8Type> = texts.iter().copied().collect();
    assert_eq!(write(dictionary, column(TEXT, -1)).unwrap(), expected);
    let runs: RunArray<Int64Type> = texts.into_iter().collect();
    assert_eq!(write(runs, column(TEXT, -1)).unwrap(), expected);
    let longer = [Some("b"), Some("a"), Some("a"), None, Some("a"), Some("a"), Some("\0")];
    let runs: RunArray<Int64Type> = longer.into_iter().collect();
    assert_eq!(write(runs.slice(2, 3), column(TEXT, -1)).unwrap(), expected);
    let values = Arc::new(StringViewArray::from(vec![Some("\0"), None, Some("a")]));
    let dictionary = DictionaryArray::new(Int8Array::from(vec![0, 2, 1, 2]), values);
    assert_eq!(write(dictionary.slice(1, 3), column(TEXT, -1)).unwrap(), expected);
    let nulls = write(Int64Array::new_null(2), column(INT8, -1)).unwrap();
    assert_eq!(write(NullArray::new(2), column(DATE, -1)).unwrap(), nulls);
    let days = write(Date32Array::from(vec![-1]), column(DATE, -1)).unwrap();
    assert_eq!(write(Date64Array::from(vec![-86_400_000]), column(DATE, -1)).unwrap(), days);
}

#[test]
fn a_refused_batch_writes_nothing_and_a_failed_write_is_final() {
    let batch = |id| batch_of([Arc::new(Int64Array::from(vec![1, id])) as _]);
    let mut writer = Writer::new(Vec::new(), schema_of(column(INT2, -1))).unwrap();
    writer.write(&batch(2)).unwrap();
    assert_eq!(failure(writer.write(&batch(1 << 20))), (3, "22003"));
    writer.write(&batch(3)).unwrap();
    assert_eq!(shown(reader(&writer.finish().unwrap(), column(INT2, -1))).unwrap(), "1 2 1 3");

    struct FailsOnce(bool);
    impl Write for FailsOnce {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            if std::mem::take(&mut self.0) {
                Err(io::Error::other("full"))
            } else {
                Ok(bytes.len())
            }
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut writer = Writer::new(FailsOnce(true), schema_of(column(INT2, -1))).unwrap();
    assert!(writer.write(&batch(2)).is_err());
    assert!(writer.write(&batch(2)).is_err());
    assert!(writer.finish().is_err());
}
