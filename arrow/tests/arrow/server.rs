//! COPY in both directions, with a real PostgreSQL 18 as the judge.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, Schema, SchemaRef, TimeUnit};
use fastrand::Rng;
use pagesum::numeric::Numeric;
use pagesum_arrow::copy::{self, Reader, Rounding, Writer};
use pagesum_testkit::Cluster;
use postgres::{Client, NoTls};

use crate::generate::{WIDTHS, decimal_type, decimals, seeded};

pub fn start() -> (Cluster, Client) {
    let cluster = Cluster::init(18, false);
    cluster.configure(&["timezone = 'UTC'", "autovacuum = off"]);
    cluster.start();
    let client = Client::connect(&cluster.connection_string(), NoTls).unwrap();
    (cluster, client)
}

/// The server compares the rows as text, so the scale of a number and the sign of a zero count.
#[track_caller]
pub fn assert_same_rows(client: &mut Client, a: &str, b: &str) {
    let [a, b] = [a, b].map(|table| format!("SELECT ROW(r.*)::text FROM {table} r"));
    let differences = format!("({a} EXCEPT ALL {b}) UNION ALL ({b} EXCEPT ALL {a})");
    assert_eq!(texts(client, &differences), [], "{a}");
}

fn texts(client: &mut Client, query: &str) -> Vec<Option<String>> {
    client.query(query, &[]).unwrap().iter().map(|row| row.get(0)).collect()
}

fn schema_of(client: &mut Client, table: &str) -> SchemaRef {
    let statement = client.prepare(&format!("TABLE {table}")).unwrap();
    let columns = statement.columns().iter();
    let columns = columns.map(|it| (it.name(), it.type_().oid(), it.type_modifier()));
    Arc::new(copy::schema(columns).unwrap())
}

fn read(client: &mut Client, table: &str, schema: SchemaRef) -> Vec<RecordBatch> {
    let stream = client.copy_out(&format!("COPY {table} TO STDOUT (FORMAT binary)")).unwrap();
    Reader::new(stream, schema).unwrap().map(Result::unwrap).collect()
}

fn write(client: &mut Client, table: &str, batches: &[RecordBatch], rounding: Rounding) {
    let schema = schema_of(client, table);
    let stream = client.copy_in(&format!("COPY {table} FROM STDIN (FORMAT binary)")).unwrap();
    let mut writer = Writer::new(stream, schema).unwrap().rounding(rounding);
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.finish().unwrap().finish().unwrap();
}

/// A column's type, a generator of its values as text, and an expression that has the server print
/// the column `c` as `printed` prints the array.
struct Column {
    sql_type: String,
    value: Box<dyn Fn(&mut Rng) -> String>,
    judge: &'static str,
}

fn column(
    sql_type: impl Into<String>,
    judge: &'static str,
    value: impl Fn(&mut Rng) -> String + 'static,
) -> Column {
    Column { sql_type: sql_type.into(), value: Box::new(value), judge }
}

/// Each value is one of `edges`, separated by bars, or else comes from `other`.
fn with_edges(
    edges: &'static str,
    other: impl Fn(&mut Rng) -> String,
) -> impl Fn(&mut Rng) -> String {
    let edges: Vec<_> = edges.split('|').collect();
    move |rng| {
        if rng.u8(..4) == 0 { edges[rng.usize(..edges.len())].to_owned() } else { other(rng) }
    }
}

fn digits(rng: &mut Rng, most: usize) -> String {
    let sign = if rng.bool() { "-" } else { "" };
    sign.chars().chain((0..rng.usize(1..=most)).map(|_| rng.digit(10))).collect()
}

fn text(rng: &mut Rng) -> String {
    let characters = ['a', ' ', '\'', '\\', '\n', '\u{e9}', '\u{1F418}'];
    (0..rng.usize(..=15)).map(|_| rng.choice(characters).unwrap()).collect()
}

fn timestamp(rng: &mut Rng) -> String {
    let (year, day, second) = (rng.u32(1700..2250), rng.u8(1..29), rng.u8(..60));
    format!("{year}-02-{day} 23:59:{second}.{}", digits(rng, 6).replace('-', ""))
}

fn numeric_column(rng: &mut Rng, most: usize) -> Column {
    let (precision, scale) = (rng.usize(1..=most), rng.i32(-(most as i32) / 2..=most as i32));
    let value = move |rng: &mut Rng| format!("{}e{}", digits(rng, precision), -scale);
    column(format!("numeric({precision}, {scale})"), "c", value)
}

fn columns(rng: &mut Rng) -> Vec<Column> {
    const FLOATS: &str = "NaN|Infinity|-Infinity|-0|1e-45|3.4e38";
    const DATES: &str = "4714-11-24 BC|5874897-12-31|1969-12-31|1970-01-01|1999-12-31|2000-01-01";
    const TIMESTAMPS: &str = "4714-11-24 00:00 BC|294247-01-10 04:00:54|1969-12-31 23:59:59.999999";
    const MICROSECONDS: &str =
        "trunc(((c::date - '1970-01-01') * 86400.0 + extract(epoch FROM c::time)) * 1000000)";
    let float = |rng: &mut Rng| format!("{}e{}", digits(rng, 18), rng.i8(-20..20));
    let any_numeric = |rng: &mut Rng| format!("{}e{}", digits(rng, 90), rng.i16(-200..200));
    let hex = |rng: &mut Rng, bytes| (0..2 * bytes).map(|_| rng.digit(16)).collect::<String>();
    vec![
        column("boolean", "c", |rng| rng.bool().to_string()),
        column("smallint", "c", with_edges("-32768|32767", |rng| digits(rng, 4))),
        column("integer", "c", with_edges("-2147483648|2147483647", |rng| digits(rng, 9))),
        column("bigint", "c", with_edges("-9223372036854775808|1", |rng| digits(rng, 18))),
        column("real", "encode(float4send(c), 'hex')", with_edges(FLOATS, float)),
        column("float8", "encode(float8send(c), 'hex')", with_edges(FLOATS, float)),
        column("numeric", "c", with_edges("NaN|Infinity|-Infinity|0.000|1e-12", any_numeric)),
        numeric_column(rng, 20),
        numeric_column(rng, 76),
        numeric_column(rng, 1000),
        column("text", "c", text),
        column("varchar(15)", "c", text),
        column("char(15)", "textin(bpcharout(c))", text),
        column("name", "c", text),
        column("bytea", "encode(c, 'hex')", move |rng| {
            let bytes = rng.usize(..20);
            format!("\\x{}", hex(rng, bytes))
        }),
        column("date", "c - '1970-01-01'", with_edges(DATES, timestamp)),
        column("timestamp", MICROSECONDS, with_edges(TIMESTAMPS, timestamp)),
        column("timestamptz", MICROSECONDS, with_edges(TIMESTAMPS, timestamp)),
        column(format!("timestamptz({})", rng.u8(..=6)), MICROSECONDS, timestamp),
        column("uuid", "replace(c::text, '-', '')", move |rng| hex(rng, 16)),
        column("interval", "encode(interval_send(c), 'hex')", |rng| digits(rng, 9)),
        column("numeric(9,2)[]", "encode(array_send(c), 'hex')", |rng| {
            format!("{{{},NULL}}", digits(rng, 7))
        }),
    ]
}

/// Prints an array by means of Arrow alone.
fn printed(array: &ArrayRef) -> Vec<Option<String>> {
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let array = match array.data_type() {
        DataType::Float32 | DataType::Float64 => {
            let width = array.data_type().primitive_width().unwrap();
            let data = array.to_data();
            let rows = data.buffers()[0].chunks(width).enumerate().map(|(row, bytes)| {
                let mut bytes = bytes.to_vec();
                if cfg!(target_endian = "little") {
                    bytes.reverse();
                }
                array.is_valid(row).then(|| hex(&bytes))
            });
            return rows.collect();
        }
        DataType::Binary | DataType::FixedSizeBinary(_) => {
            let array = cast(array, &DataType::Binary).unwrap();
            return array.as_binary::<i32>().iter().map(|bytes| bytes.map(hex)).collect();
        }
        DataType::Date32 | DataType::Timestamp(..) => cast(array, &DataType::Int64).unwrap(),
        _ => array.clone(),
    };
    let texts = cast(&array, &DataType::Utf8).unwrap();
    texts.as_string::<i32>().iter().map(|text| text.map(str::to_owned)).collect()
}

/// Another Arrow type that holds every value of the field, or the same one.
fn another_type(rng: &mut Rng, field: &Field) -> Field {
    use DataType::*;
    let choices = match field.data_type() {
        _ if rng.u8(..5) == 0 => vec![Binary, LargeBinary, BinaryView],
        Int16 | Int32 => vec![Int32, Int64],
        Utf8 | Decimal128(..) | Decimal256(..) => vec![Utf8, LargeUtf8, Utf8View],
        Timestamp(unit, Some(_)) => vec![Timestamp(*unit, Some("+05:45".into()))],
        same => vec![same.clone()],
    };
    field.clone().with_data_type(rng.choice(choices).unwrap())
}

#[test]
#[ignore = "needs PostgreSQL 18: run ci/numeric-tests"]
fn generated_tables_go_to_arrow_and_back() {
    let ((_cluster, mut client), mut rng) = (start(), seeded());
    let client = &mut client;
    for rows in [0, 1, 2, 63, 64, 65, 100, 100, 100, 100, 100, 100, 1100, 8200] {
        let mut columns = columns(&mut rng);
        rng.shuffle(&mut columns);
        columns.truncate(if rows > 2000 { 3 } else { usize::MAX });
        let mut selected = Vec::new();
        for (index, Column { sql_type, value, .. }) in columns.iter().enumerate() {
            let nulls = rng.choice([0, 0, 1, 1, 5, 10]).unwrap();
            let literals = (0..rows).map(|_| match rng.u8(..10) < nulls {
                true => "NULL".to_owned(),
                false => format!("'{}'", value(&mut rng).replace('\'', "''")),
            });
            let literals = literals.collect::<Vec<_>>().join(",");
            selected.push(format!("unnest(ARRAY[{literals}]::text[])::{sql_type} AS c{index}"));
        }
        let create = format!("CREATE TABLE t AS SELECT {}", selected.join(", "));
        client.batch_execute(&format!("{create}; CREATE TABLE back (LIKE t)")).unwrap();

        let schema = schema_of(client, "t");
        let batches = read(client, "t", schema.clone());
        for (index, Column { sql_type, judge, .. }) in columns.iter().enumerate() {
            let ours: Vec<_> = batches.iter().flat_map(|it| printed(it.column(index))).collect();
            let query = format!("SELECT ({judge})::text FROM (SELECT c{index} c FROM t) t");
            assert_eq!(ours, texts(client, &query), "{sql_type}");
        }

        let others: Vec<_> = schema.fields().iter().map(|it| another_type(&mut rng, it)).collect();
        for batches in [batches, read(client, "t", Arc::new(Schema::new(others)))] {
            let slices = batches.iter().flat_map(|batch| {
                let cut = rng.usize(..=batch.num_rows());
                [batch.slice(0, cut), batch.slice(cut, batch.num_rows() - cut)]
            });
            write(client, "back", &slices.collect::<Vec<_>>(), Rounding::Exact);
            assert_same_rows(client, "t", "back");
            client.batch_execute("TRUNCATE back").unwrap();
        }
        client.batch_execute("DROP TABLE t, back").unwrap();
    }
}

#[test]
#[ignore = "needs PostgreSQL 18: run ci/numeric-tests"]
fn rounding_is_the_servers() {
    let ((_cluster, mut client), mut rng) = (start(), seeded());
    let client = &mut client;
    // The server rounds what is in `exact` by a cast, and the writer rounds the same values.
    let check = |client: &mut Client, batches: &[RecordBatch], sql_type: &str| {
        client.batch_execute(&format!("CREATE TABLE rounded (c {sql_type})")).unwrap();
        write(client, "rounded", batches, Rounding::HalfAwayFromZero);
        assert_same_rows(client, "rounded", &format!("(SELECT c::{sql_type} FROM exact)"));
        client.batch_execute("DROP TABLE rounded").unwrap();
    };
    for width in [WIDTHS; 3].concat() {
        let data_type = decimal_type(&mut rng, width);
        let array = decimals(&mut rng, &data_type, 100, false);
        let batch = |array| [RecordBatch::try_from_iter([("c", array)]).unwrap()];
        client.batch_execute("CREATE TABLE exact (c numeric)").unwrap();
        write(client, "exact", &batch(array.clone()), Rounding::Exact);
        let parsed = |texts: Vec<Option<String>>| -> Vec<Option<Numeric>> {
            texts.into_iter().map(|text| Some(text?.parse().unwrap())).collect()
        };
        assert_eq!(parsed(printed(&array)), parsed(texts(client, "SELECT c::text FROM exact")));
        for precision in [width + 20, 200] {
            let sql_type = format!("numeric({precision}, {})", rng.i8(-3..6));
            check(client, &batch(array.clone()), &sql_type);
            check(client, &batch(cast(&array, &DataType::Utf8).unwrap()), &sql_type);
        }
        client.batch_execute("DROP TABLE exact").unwrap();
    }

    let values: Vec<_> = (0..500).map(|_| timestamp(&mut rng)).collect();
    let create = "CREATE TABLE exact AS SELECT unnest(string_to_array($$@$$, ','))::timestamp c";
    client.batch_execute(&create.replace('@', &values.join(","))).unwrap();
    let in_unit = |client: &mut Client, unit| {
        let field = schema_of(client, "exact").field(0).clone();
        Arc::new(Schema::new(vec![field.with_data_type(DataType::Timestamp(unit, None))]))
    };
    for unit in [TimeUnit::Microsecond, TimeUnit::Nanosecond] {
        let schema = in_unit(client, unit);
        let batches = read(client, "exact", schema);
        (0..=6).for_each(|digits| check(client, &batches, &format!("timestamp({digits})")));
    }
    for (unit, sql_type) in
        [(TimeUnit::Second, "timestamp(0)"), (TimeUnit::Millisecond, "timestamp(3)")]
    {
        let schema = in_unit(client, unit);
        let stream = client.copy_out("COPY exact TO STDOUT (FORMAT binary)").unwrap();
        let reader = Reader::new(stream, schema).unwrap().rounding(Rounding::HalfAwayFromZero);
        let batches: Vec<_> = reader.map(Result::unwrap).collect();
        check(client, &batches, sql_type);
    }
}

#[test]
#[ignore = "needs PostgreSQL 18: run ci/numeric-tests"]
fn a_copy_that_does_not_finish_is_an_error_on_both_sides() {
    let (_cluster, mut client) = start();
    let client = &mut client;
    for selected in ["1", "NULL::text", "''::text", ""] {
        let create = format!("CREATE TABLE t AS SELECT {selected} FROM generate_series(1, 3)");
        client.batch_execute(&create).unwrap();
        let schema = schema_of(client, "t");
        let batches = read(client, "t", schema.clone());
        let mut stream = client.copy_in("COPY t FROM STDIN (FORMAT binary)").unwrap();
        Writer::new(&mut stream, schema).unwrap().write(&batches[0]).unwrap();
        assert_eq!(stream.finish().unwrap_err().code().unwrap().code(), "22P04", "{selected}");
        client.batch_execute("DROP TABLE t").unwrap();
    }

    let query = "(SELECT 1 / (3 - n) FROM generate_series(1, 3) n)";
    let stream = client.copy_out(&format!("COPY {query} TO STDOUT (FORMAT binary)")).unwrap();
    let schema = Arc::new(copy::schema([("quotient", 23, -1)]).unwrap());
    let error = Reader::new(stream, schema).unwrap().next().unwrap().unwrap_err();
    assert!(format!("{error:?}").contains("division by zero"), "{error:?}");
}
