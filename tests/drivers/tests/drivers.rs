//! `Numeric` as a parameter and a result of a real PostgreSQL 18, and in JSON.

use std::process::Command;

use pagesum::numeric::Numeric;
use pagesum_testkit::{Cluster, stdout_of};
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Row};

/// Values as the server prints them.
fn texts() -> Vec<String> {
    let short = ["0", "0.00", "3389.5", "-1.00000001", "NaN", "Infinity", "-Infinity"];
    let long = [
        format!("1{}", "0".repeat(29)),
        format!("-{}.{}", "9".repeat(131_072), "7".repeat(16_383)),
    ];
    short.map(str::to_owned).into_iter().chain(long).collect()
}

/// The values and a NULL, and the server's text for that array.
fn array() -> (Vec<Option<Numeric>>, String) {
    let values = texts().into_iter().map(|text| Some(text.parse().unwrap())).chain([None]);
    (values.collect(), format!("{{{},NULL}}", texts().join(",")))
}

/// Equality would overlook a lost scale.
fn assert_same_array(found: &[Option<Numeric>], expected: &[Option<Numeric>]) {
    assert!(format!("{found:?}") == format!("{expected:?}"));
}

fn running_cluster() -> Cluster {
    let cluster = Cluster::init(18, false);
    cluster.start();
    cluster
}

const BOTH_WAYS: &str = "SELECT $1::numeric::text, $2::text::numeric";
const ARRAYS_BOTH_WAYS: &str = "SELECT $1::numeric[]::text, $2::text::numeric[]";

#[test]
fn postgres_types_carries_values_and_arrays() {
    let cluster = running_cluster();
    let mut client =
        postgres::Client::connect(&cluster.connection_string(), postgres::NoTls).unwrap();
    for text in texts() {
        let row = client.query_one(BOTH_WAYS, &[&text.parse::<Numeric>().unwrap(), &text]).unwrap();
        assert!(row.get::<_, &str>(0) == text && row.get::<_, Numeric>(1).to_string() == text);
    }
    let (values, text) = array();
    let row = client.query_one(ARRAYS_BOTH_WAYS, &[&values, &text]).unwrap();
    assert!(row.get::<_, &str>(0) == text);
    assert_same_array(&row.get::<_, Vec<_>>(1), &values);
    assert!(client.query_one("SELECT 0::int8", &[]).unwrap().try_get::<_, Numeric>(0).is_err());
}

#[test]
fn sqlx_carries_values_and_arrays_in_both_formats() {
    let cluster = running_cluster();
    let options = PgConnectOptions::new_without_pgpass().socket(cluster.root()).port(5432);
    let options = options.username("postgres").database("postgres");
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let connection = &mut options.connect().await.unwrap();
        for text in texts() {
            let query = sqlx::query(BOTH_WAYS).bind(text.parse::<Numeric>().unwrap()).bind(&text);
            let row = query.fetch_one(&mut *connection).await.unwrap();
            assert!(row.get::<&str, _>(0) == text && row.get::<Numeric, _>(1).to_string() == text);
        }
        let (values, text) = array();
        let query = sqlx::query(ARRAYS_BOTH_WAYS).bind(&values).bind(&text);
        let row = query.fetch_one(&mut *connection).await.unwrap();
        assert!(row.get::<&str, _>(0) == text);
        assert_same_array(&row.get::<Vec<_>, _>(1), &values);

        // The simple protocol answers in text.
        let query = sqlx::raw_sql("SELECT 1.50, '{NaN,NULL}'::numeric[], 0::int8");
        let row = query.fetch_one(&mut *connection).await.unwrap();
        assert_eq!(row.get::<Numeric, _>(0).to_string(), "1.50");
        assert_same_array(&row.get::<Vec<_>, _>(1), &[Some(Numeric::NAN), None]);
        assert!(row.try_get::<Numeric, _>(2).is_err());
    });
}

#[test]
fn serde_carries_strings() {
    let (values, _) = array();
    let json = serde_json::to_string(&values).unwrap();
    assert!(json.starts_with(r#"["0","0.00","3389.5","-1.00000001","NaN","Infinity""#));
    assert_same_array(&serde_json::from_reader::<_, Vec<_>>(json.as_bytes()).unwrap(), &values);
    let refusal = |json| serde_json::from_str::<Numeric>(json).unwrap_err().to_string();
    assert!(refusal("1.5").contains("a number in a string"));
    assert!(refusal(r#""1,5""#).contains("not a number"));
}

#[test]
fn the_example_sums_a_column() {
    let cluster = running_cluster();
    let tests = std::env::current_exe().unwrap();
    let example = tests.parent().unwrap().with_file_name("examples").join("sum_column");
    let query = "SELECT nullif(n, 1000) * 0.25 FROM generate_series(1, 1000) n";
    let printed = stdout_of(Command::new(example).args([&cluster.connection_string(), query]));
    let expected =
        "count 999\nsum 124875.00\navg 125.0000000000000000\nthe server's sum 124875.00\n";
    assert_eq!(printed, expected);
}
