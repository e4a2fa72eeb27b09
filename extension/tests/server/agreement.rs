//! On and off must agree, in text and in errors.

use std::collections::BTreeMap;

use crate::generate;
use crate::session::{Session, setting, start};

#[test]
#[ignore = "needs a server"]
fn seeded_queries_agree() {
    let (seed, queries) = (setting("PAGESUM_SEED", 1), setting("PAGESUM_QUERIES", 20_000));
    let mut rng = fastrand::Rng::with_seed(seed);
    let cluster = start(&[]);
    let mut session = Session::open(&cluster);
    session.run(&generate::table(&mut rng));
    let toasted = "SELECT count(pg_column_compression(a)) > 0, pg_relation_size(reltoastrelid) > 0
                   FROM v, pg_class WHERE relname = 'v' GROUP BY reltoastrelid";
    assert_eq!(session.run(toasted), "t|t");

    let mut outcomes = BTreeMap::<String, u64>::new();
    for _ in 0..queries {
        let query = generate::query(&mut rng);
        let outcome = session.both_ways(&query).map_or_else(|it| it[..5].into(), |_| "rows".into());
        *outcomes.entry(outcome).or_default() += 1;
        assert!(session.plan(&query).contains("pagesum_"), "not replaced: {query}");
    }
    println!("PAGESUM_SEED={seed}: {outcomes:?}");
    assert_eq!(outcomes.keys().collect::<Vec<_>>(), ["22003", "22012", "2201F", "rows"]);
    assert!(outcomes["rows"] > queries * 7 / 10);
}

#[test]
#[ignore = "needs a server"]
fn the_edges_of_the_format_agree() {
    let cluster = start(&[]);
    let mut session = Session::open(&cluster);
    session.run(
        "CREATE TABLE edges AS SELECT row_number() OVER () AS n, x FROM unnest('{0, 0.00, 1, -1, 0.5,
         9e131071, -9e131071, 1e-16383, 5e-16383, 1e65536, 1e-1000, 7e-1001, NaN, inf, -inf, NULL}'::numeric[]) x",
    );
    for (i, j) in (1..=16).flat_map(|i| (1..=16).map(move |j| (i, j))) {
        let pair = format!("FROM edges a, edges b WHERE a.n = {i} AND b.n = {j}");
        for tree in
            ["a.x + b.x", "a.x - b.x", "a.x * b.x", "a.x / b.x", "a.x % b.x", "div(a.x, b.x)"]
        {
            let _ = session.both_ways(&format!("SELECT md5(({tree})::text) {pair}"));
        }
        for name in ["sum", "avg", "var_pop"].into_iter().filter(|_| i <= j) {
            let rows = format!("FROM edges, generate_series(1, 2) WHERE n IN ({i}, {j})");
            let _ = session.both_ways(&format!("SELECT md5({name}(x)::text) {rows}"));
        }
    }
}

#[test]
#[ignore = "needs a server"]
fn errors_and_effects_come_in_the_servers_order() {
    let cluster = start(&[]);
    let mut session = Session::open(&cluster);
    session.run(
        "CREATE TABLE t AS SELECT 1.5 AS a, 0.0 AS zero, NULL::numeric AS nothing, 'x' AS word;
         CREATE SEQUENCE calls",
    );
    for (tree, code) in [
        ("a / zero + word::numeric", "22012"),
        ("word::numeric + a / zero", "22P02"),
        ("sqrt(-a) * (a / zero)", "2201F"),
        ("nothing * (a / zero)", "22012"),
        ("(a + a / zero) * (a - nextval('calls'))", "22012"),
        ("(a * 100)::numeric(3,1) + (SELECT 1 / zero FROM t)", "22003"),
    ] {
        let error = session.both_ways(&format!("SELECT {tree} FROM t")).unwrap_err();
        assert!(error.starts_with(code), "{tree}: {error}");
    }
    assert_eq!(session.run("SELECT nextval('calls')"), "1");
    session
        .agrees("SELECT CASE WHEN zero <> 0 THEN a / zero END, nothing / zero FROM t", &["eval"]);
}

#[test]
#[ignore = "needs a server"]
fn stored_bytes_and_column_types_are_the_servers() {
    let cluster = start(&[]);
    let mut session = Session::open(&cluster);
    session.run(&generate::table(&mut fastrand::Rng::with_seed(2)));
    session.run("CREATE EXTENSION pageinspect");
    let stored = session.both_ways(
        "DROP TABLE IF EXISTS made;
         CREATE TABLE made AS SELECT (p * 1.1)::numeric(20,3) AS typed, a * b AS product, p / 7 AS part,
             sum(a) OVER (ORDER BY id ROWS 1 PRECEDING) FROM v WHERE id / 25 % 12 NOT IN (3, 7);
         SELECT format_type(atttypid, atttypmod) FROM pg_attribute
         WHERE attrelid = 'made'::regclass AND attnum > 0 ORDER BY attnum;
         SELECT t_data FROM generate_series(0, pg_relation_size('made')::int / 8192 - 1) page,
             heap_page_items(get_raw_page('made', page))",
    );
    assert!(stored.unwrap().starts_with("numeric(20,3)\nnumeric\nnumeric\nnumeric\n\\x"));
}

#[test]
#[ignore = "needs a server"]
fn values_that_the_server_did_not_write_are_left_to_it() {
    let cluster = start(&[]);
    let mut session = Session::open(&cluster);
    let forged = |fields: [u16; 3]| -> String {
        fields.iter().flat_map(|it| it.to_ne_bytes()).map(|byte| format!("{byte:02x}")).collect()
    };
    // 7 with a group of zeros after it, and 7.55 with a scale of 1.
    let (padded, hidden) = (forged([0x8000, 7, 0]), forged([0x8080, 7, 5500]));
    session.run(&format!(
        "CREATE CAST (bytea AS numeric) WITHOUT FUNCTION;
         CREATE TABLE odd AS SELECT '\\x{padded}'::bytea::numeric a, '\\x{hidden}'::bytea::numeric b"
    ));
    session.agrees("SELECT a * 2 + b, sum(a), stddev_pop(a) FROM odd GROUP BY 1", &["pagesum_sum"]);
    assert_eq!(session.refusal("SELECT sum(b) FROM odd"), "XX001");
}
