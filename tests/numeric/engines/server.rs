//! Hashes, partitions, order and windows against a real PostgreSQL 18.

use pagesum::numeric::Numeric;
use pagesum_testkit::Cluster;
use postgres::{Client, NoTls};

use super::{hash, records, sort_key, window};
use crate::case::expand;
use crate::{number, seeded};

fn connect() -> (Cluster, Client) {
    let cluster = Cluster::init(18, false);
    cluster.configure(&["jit = off"]);
    cluster.start();
    let client = Client::connect(&cluster.connection_string(), NoTls).unwrap();
    (cluster, client)
}

fn texts(values: &[Numeric]) -> Vec<String> {
    values.iter().map(Numeric::to_string).collect()
}

/// Makes a table with a partition for each modulus and remainder, which its name repeats.
fn partition(client: &mut Client, columns: &str, key: &str, parts: &[(u64, u64)]) {
    let mut sql =
        format!("DROP TABLE IF EXISTS t; CREATE TABLE t ({columns}) PARTITION BY HASH ({key});");
    for (modulus, remainder) in parts {
        sql += &format!(
            "CREATE TABLE t_{modulus}_{remainder} PARTITION OF t
            FOR VALUES WITH (MODULUS {modulus}, REMAINDER {remainder});"
        );
    }
    client.batch_execute(&sql).unwrap();
}

fn partition_for(hash: u64, parts: &[(u64, u64)]) -> String {
    let (modulus, remainder) = parts.iter().find(|part| hash % part.0 == part.1).unwrap();
    format!("t_{modulus}_{remainder}")
}

#[test]
#[ignore = "needs PostgreSQL: run ci/numeric-tests"]
fn hashes_are_the_servers() {
    let (_cluster, mut client) = connect();
    let mut rng = seeded();
    let mut values = sort_key::values(20_000);
    values.push(number("{r1*131072}.{r2*16383}"));
    let seed = |_| [0, 1, -1, i64::MIN, 1 << 32, rng.i64(..), rng.i64(..)][rng.usize(..7)];
    let seeds: Vec<_> = (0..values.len()).map(seed).collect();
    let query = "SELECT hash_numeric(x::numeric), hash_numeric_extended(x::numeric, seed)
        FROM unnest($1::text[], $2::int8[]) u(x, seed)";
    let answers = client.query(query, &[&texts(&values), &seeds]).unwrap();
    assert_eq!(answers.len(), values.len());
    for ((value, seed), answer) in values.iter().zip(seeds).zip(answers) {
        let ours = (value.hash_numeric(), value.hash_numeric_extended(seed));
        assert_eq!(ours, (answer.get(0), answer.get(1)), "{value} with the seed {seed}");
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/numeric-tests"]
fn rows_go_to_the_servers_partitions() {
    let (_cluster, mut client) = connect();
    let values = sort_key::values(3000);
    let mut column: Vec<_> = texts(&values).into_iter().map(Some).collect();
    column.push(None);
    let uneven = vec![(2, 0), (6, 1), (6, 3), (12, 5), (12, 11)];
    for parts in [(0..97).map(|remainder| (97, remainder)).collect(), uneven] {
        partition(&mut client, "x numeric", "x", &parts);
        let insert = "INSERT INTO t SELECT unnest($1::text[])::numeric
            RETURNING x::text, tableoid::regclass::text";
        let rows = client.query(insert, &[&column]).unwrap();
        assert_eq!(rows.len(), column.len());
        for row in rows {
            let value = row.get::<_, Option<&str>>(0).map(number);
            let hash = value.as_ref().map_or(0, Numeric::partition_hash);
            assert_eq!(partition_for(hash, &parts), row.get::<_, &str>(1), "{value:?}");
        }
    }
}

/// The recipe in docs/numeric-engines.md.
#[test]
#[ignore = "needs PostgreSQL: run ci/numeric-tests"]
fn keys_of_several_columns_go_to_the_servers_partitions() {
    let (_cluster, mut client) = connect();
    let mut rng = seeded();
    let parts: Vec<_> = (0..13).map(|remainder| (13, remainder)).collect();
    partition(&mut client, "a numeric, b numeric, c numeric", "a, b, c", &parts);
    let mut field = |_| (rng.u8(..5) > 0).then(|| window::row(&mut rng).to_string());
    let [a, b, c] = [(); 3].map(|()| (0..3000).map(&mut field).collect::<Vec<_>>());
    let insert = "INSERT INTO t SELECT a::numeric, b::numeric, c::numeric
        FROM unnest($1::text[], $2::text[], $3::text[]) u(a, b, c)
        RETURNING a::text, b::text, c::text, tableoid::regclass::text";
    let rows = client.query(insert, &[&a, &b, &c]).unwrap();
    assert_eq!(rows.len(), 3000);
    for row in rows {
        let key = [0, 1, 2].map(|column| row.get::<_, Option<&str>>(column).map(number));
        let hash = key.iter().flatten().fold(0_u64, |hash, column| {
            hash ^ column.partition_hash().wrapping_add(hash << 54).wrapping_add(hash >> 7)
        });
        assert_eq!(partition_for(hash, &parts), row.get::<_, &str>(3), "{key:?}");
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/numeric-tests"]
fn keys_sort_in_the_servers_order() {
    let (_cluster, mut client) = connect();
    let values = sort_key::values(10_000);
    let keys: Vec<_> = values.iter().map(Numeric::to_sort_key).collect();
    let query = "SELECT count(*) FILTER (WHERE by_value = by_key) FROM (
        SELECT rank() OVER (ORDER BY x::numeric) by_value, rank() OVER (ORDER BY key) by_key
        FROM unnest($1::text[], $2::bytea[]) u(x, key))";
    let agree: i64 = client.query_one(query, &[&texts(&values), &keys]).unwrap().get(0);
    assert_eq!(agree as usize, values.len());
}

fn slide(
    client: &mut Client,
    rows: &[Option<Numeric>],
    before: usize,
    after: usize,
) -> Vec<String> {
    let results = ["count", "sum", "avg", "var_samp", "var_pop", "stddev_samp", "stddev_pop"]
        .map(|name| format!("coalesce(({name}(x::numeric) OVER w)::text, 'NULL')"));
    let query = format!(
        "SELECT concat_ws(' ', {}) FROM unnest($1::text[]) WITH ORDINALITY u(x, n)
        WINDOW w AS (ORDER BY n ROWS BETWEEN {before} PRECEDING AND {after} FOLLOWING) ORDER BY n",
        results.join(", ")
    );
    let rows: Vec<_> = rows.iter().map(|row| row.as_ref().map(Numeric::to_string)).collect();
    client.query(&query, &[&rows]).unwrap().iter().map(|row| row.get(0)).collect()
}

#[test]
#[ignore = "needs PostgreSQL: run ci/numeric-tests"]
fn windows_are_the_servers() {
    let (_cluster, mut client) = connect();
    let mut rng = seeded();
    for (before, after) in [(0, 0), (1, 0), (2, 1), (0, 5), (12, 0)] {
        let row = |_| (rng.u8(..10) > 0).then(|| window::row(&mut rng));
        let rows: Vec<_> = (0..3000).map(row).collect();
        let theirs = slide(&mut client, &rows, before, after);
        for (at, ours) in window::slide(&rows, before, after).iter().enumerate() {
            assert_eq!(*ours, theirs[at], "row {at}, {before} preceding, {after} following");
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/numeric-tests"]
fn the_recorded_hashes_and_windows_are_the_servers() {
    let (_cluster, mut client) = connect();
    let (rows, answers) = window::recorded();
    assert_eq!(slide(&mut client, &rows, 2, 0), answers);

    client.batch_execute("CREATE TABLE t (x numeric) PARTITION BY HASH (x)").unwrap();
    let query = "SELECT concat_ws('|', hash_numeric(x), hash_numeric_extended(x, $2), remainder)
        FROM CAST($1::text AS numeric) x, generate_series(0, 96) remainder
        WHERE satisfies_hash_partition('t'::regclass, 97, remainder, x)";
    for record in records(hash::RECORDED) {
        let seed: i64 = record[1].parse().unwrap();
        let answer = client.query_one(query, &[&expand(record[0]), &seed]).unwrap();
        assert_eq!(answer.get::<_, &str>(0), record[2..].join("|"), "{}", record[0]);
    }
}
