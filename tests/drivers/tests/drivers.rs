//! `Numeric` as a parameter and a result of a real PostgreSQL 18, and in JSON.

use std::ops::Bound::{Excluded, Included};
use std::process::Command;

use pagesum::numeric::{NumRange, Numeric, numeric};
use pagesum_testkit::{Cluster, stdout_of};
use sqlx::postgres::PgConnectOptions;
use sqlx::postgres::types::PgRange;
use sqlx::{ConnectOptions, PgConnection, Postgres, Row, Type};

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

fn with_sqlx(cluster: &Cluster, work: impl AsyncFnOnce(&mut PgConnection)) {
    let options = PgConnectOptions::new_without_pgpass().socket(cluster.root()).port(5432);
    let options = options.username("postgres").database("postgres");
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { work(&mut options.connect().await.unwrap()).await });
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
    with_sqlx(&cluster, async |connection| {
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

const DOMAINS: &str = "CREATE DOMAIN price AS numeric CHECK (VALUE >= 0);
    CREATE DOMAIN small_price AS price CHECK (VALUE < 100);
    CREATE DOMAIN quantity AS int8;
    CREATE TABLE item (a price, b small_price, list price[], small_list small_price[])";
const INSERT_DOMAINS: &str = "INSERT INTO item VALUES ($1, $2, $3, $3::price[])";
const STORED_DOMAINS: &str = r#"(4.50,4.50,"{4.50,NULL}","{4.50,NULL}")"#;

#[test]
fn postgres_types_carries_domains_and_their_arrays() {
    let cluster = running_cluster();
    cluster.sql(DOMAINS);
    let mut client =
        postgres::Client::connect(&cluster.connection_string(), postgres::NoTls).unwrap();
    let (price, list) = (numeric!(4.50), [Some(numeric!(4.50)), None]);
    client.execute(INSERT_DOMAINS, &[&price, &price, &&list[..]]).unwrap();
    let row = client.query_one("SELECT item::text, *, '{1}'::quantity[] FROM item", &[]).unwrap();
    assert_eq!(row.get::<_, &str>(0), STORED_DOMAINS);
    assert_same_array(&[row.get(1), row.get(2)], &[Some(price.clone()), Some(price.clone())]);
    assert_same_array(&row.get::<_, Vec<_>>(3), &list);
    assert_same_array(&row.get::<_, Vec<_>>(4), &list);

    assert!(row.try_get::<_, Vec<Numeric>>(5).is_err());
    assert!(client.query_one("SELECT $1::quantity", &[&price]).unwrap_err().code().is_none());
    let refusal = client.query_one("SELECT $1::price", &[&-price]).unwrap_err();
    assert_eq!(refusal.code().unwrap().code(), "23514");
}

#[test]
fn sqlx_carries_domains_and_their_arrays() {
    let cluster = running_cluster();
    cluster.sql(DOMAINS);
    with_sqlx(&cluster, async |connection| {
        let (price, list) = (numeric!(4.50), [Some(numeric!(4.50)), None]);
        let insert = sqlx::query(INSERT_DOMAINS).bind(&price).bind(&price).bind(&list);
        insert.execute(&mut *connection).await.unwrap();
        let query = sqlx::query("SELECT item::text, *, '{1}'::quantity[] FROM item");
        let row = query.fetch_one(&mut *connection).await.unwrap();
        assert_eq!(row.get::<&str, _>(0), STORED_DOMAINS);
        assert_same_array(&[row.get(1), row.get(2)], &[Some(price.clone()), Some(price)]);
        assert_same_array(&row.get::<Vec<_>, _>(3), &list);
        assert_same_array(&row.get::<Vec<_>, _>(4), &list);
        assert!(row.try_get::<Vec<Numeric>, _>(5).is_err());
    });
}

#[test]
fn sqlx_names_our_types_and_finds_them_by_name() {
    let cluster = running_cluster();
    cluster.sql("CREATE TYPE mood AS ENUM ('1')");
    with_sqlx(&cluster, async |connection| {
        // Here sqlx knows no more of `mood` than its OID.
        let query = sqlx::raw_sql("SELECT 0::int8, '1'::mood");
        let row = query.fetch_one(&mut *connection).await.unwrap();
        for column in 0..2 {
            for (error, name) in [
                (row.try_get::<Numeric, _>(column).unwrap_err(), "NUMERIC"),
                (row.try_get::<Vec<Numeric>, _>(column).unwrap_err(), "NUMERIC[]"),
                (row.try_get::<NumRange, _>(column).unwrap_err(), "NUMRANGE"),
            ] {
                assert!(error.to_string().contains(&format!("(as SQL type `{name}`)")), "{error}");
            }
        }
        // With no value to give an OID, sqlx asks the server.
        let query =
            sqlx::query("SELECT concat_ws(' ', pg_typeof($1), pg_typeof($2), pg_typeof($3))");
        let query = query.bind(None::<Numeric>).bind(Vec::<Numeric>::new()).bind(None::<NumRange>);
        let row = query.fetch_one(&mut *connection).await.unwrap();
        assert_eq!(row.get::<&str, _>(0), "numeric numeric[] numrange");
    });
    assert!(<Numeric as Type<Postgres>>::compatible(&<Numeric as Type<Postgres>>::type_info()));
}

/// Ranges, and the server's text for each.
fn ranges() -> (Vec<NumRange>, [&'static str; 7]) {
    let (low, high) = (|| numeric!(-1.50), || numeric!(1e20));
    let ranges = vec![
        NumRange::Empty,
        NumRange::new(..),
        NumRange::new(low()..high()),
        NumRange::new(low()..),
        NumRange::new(..=low()),
        NumRange::new(PgRange::from(Numeric::NEG_INFINITY..=Numeric::NAN)),
        NumRange::Bounds(Excluded(low()), Included(Numeric::ZERO)),
    ];
    let long = "[-1.50,100000000000000000000)";
    (ranges, ["empty", "(,)", long, "[-1.50,)", "(,-1.50]", "[-Infinity,NaN]", "(-1.50,0]"])
}

const RANGES_BOTH_WAYS: &str = "SELECT $1::numrange::text, $2::text::numrange, $1 @> -1.5";

#[test]
fn both_drivers_carry_ranges() {
    let cluster = running_cluster();
    let (ranges, texts) = ranges();
    let expected = |range: &NumRange, text: &str| {
        assert_eq!(range.to_string(), text);
        format!("{:?}", (text, range, range.contains(&numeric!(-1.5))))
    };
    let mut client =
        postgres::Client::connect(&cluster.connection_string(), postgres::NoTls).unwrap();
    for (range, text) in ranges.iter().zip(texts) {
        let row = client.query_one(RANGES_BOTH_WAYS, &[range, &text]).unwrap();
        let found: (&str, NumRange, bool) = (row.get(0), row.get(1), row.get(2));
        assert_eq!(format!("{found:?}"), expected(range, text));
    }
    let row = client.query_one("SELECT $1::numrange[], int8range(1, 2)", &[&ranges]).unwrap();
    assert_eq!(row.get::<_, Vec<NumRange>>(0), ranges);
    assert!(row.try_get::<_, NumRange>(1).is_err());

    with_sqlx(&cluster, async |connection| {
        for (range, text) in ranges.iter().zip(texts) {
            let query = sqlx::query_as(RANGES_BOTH_WAYS).bind(range).bind(text);
            let found: (String, NumRange, bool) = query.fetch_one(&mut *connection).await.unwrap();
            assert_eq!(format!("{found:?}"), expected(range, text));
            assert_eq!(text.parse().as_ref(), Ok(range));
        }
        let query = sqlx::query("SELECT $1, int8range(1, 2)").bind(&ranges);
        let row = query.fetch_one(&mut *connection).await.unwrap();
        assert_eq!(row.get::<Vec<NumRange>, _>(0), ranges);
        assert!(row.try_get::<NumRange, _>(1).is_err());

        let query = sqlx::raw_sql("SELECT numrange(-1.5, NULL), '{empty,\"(,)\"}'::numrange[]");
        let row = query.fetch_one(&mut *connection).await.unwrap();
        assert_eq!(row.get::<NumRange, _>(0), ranges[3]);
        assert_eq!(row.get::<Vec<NumRange>, _>(1), ranges[..2]);
    });
}

#[test]
fn a_damaged_range_is_an_error() {
    use postgres::types::{FromSql, ToSql, Type, private::BytesMut};

    let mut wire = BytesMut::new();
    ranges().0[2].to_sql(&Type::NUM_RANGE, &mut wire).unwrap();
    let whole = wire.len();
    wire.extend([0]);
    for len in 0..=wire.len() {
        assert_eq!(NumRange::from_sql(&Type::NUM_RANGE, &wire[..len]).is_ok(), len == whole);
    }
    for text in ["", "[", "[]", "[1]", "1,2", "[1,2", "[1,2,3]", "[a,2]", "[1,2é"] {
        assert!(text.parse::<NumRange>().is_err(), "{text}");
    }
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
