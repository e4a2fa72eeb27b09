//! COPY in both directions, with a real PostgreSQL 18.

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;
use pagesum_arrow::copy::{Reader, Writer};
use pagesum_testkit::Cluster;
use postgres::{Client, NoTls};

use crate::generate::{decimals, seeded};

#[allow(dead_code, reason = "its `main`")]
#[path = "../../examples/export_table.rs"]
mod export_table;

#[test]
#[ignore = "needs PostgreSQL 18: run ci/numeric-tests"]
fn a_table_goes_to_the_server_and_back() {
    let cluster = Cluster::init(18, false);
    cluster.start();
    let mut client = Client::connect(&cluster.connection_string(), NoTls).unwrap();
    cluster.sql(r#"CREATE TABLE "a b" (a numeric(9,2), "B" numeric(18,-3), c numeric(38,10), d numeric(76,30))"#);
    let mut rng = seeded();
    let types = [
        DataType::Decimal32(9, 2),
        DataType::Decimal64(18, -3),
        DataType::Decimal128(38, 10),
        DataType::Decimal256(76, 30),
    ];
    let arrays = types.map(|data_type| ("column", decimals(&mut rng, &data_type, 3000, false)));
    let batch = RecordBatch::try_from_iter(arrays).unwrap();

    let copy_in = client.copy_in(r#"COPY "a b" FROM STDIN (FORMAT binary)"#).unwrap();
    let mut writer = Writer::new(copy_in).unwrap();
    writer.write(&batch).unwrap();
    assert_eq!(writer.finish().unwrap().finish().unwrap(), 3000);

    let texts =
        batch.columns().iter().map(|array| arrow_cast::cast(array, &DataType::Utf8).unwrap());
    let texts: Vec<_> = texts.collect();
    let rows = client.query(r#"SELECT a::text, "B"::text, c::text, d::text FROM "a b""#, &[]);
    for (index, row) in rows.unwrap().iter().enumerate() {
        for (column, texts) in texts.iter().enumerate() {
            let expected = texts.as_string::<i32>().slice(index, 1);
            assert_eq!(row.get::<_, Option<&str>>(column), expected.iter().next().unwrap());
        }
    }

    let copy_out = client.copy_out(r#"COPY "a b" TO STDOUT (FORMAT binary)"#).unwrap();
    let batches: Result<Vec<_>, _> = Reader::new(copy_out, batch.schema()).unwrap().collect();
    assert_eq!(batches.unwrap(), [batch]);

    let mut shown = Vec::new();
    export_table::export(&mut client, r#""a b""#, &mut shown).unwrap();
    let shown = String::from_utf8(shown).unwrap();
    assert!(shown.contains("3000 rows") && shown.contains(r#""B": Decimal128(18, -3)"#), "{shown}");
}
