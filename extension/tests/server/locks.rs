//! A running query holds no lock on the extension, and does not mind if it is dropped.

use pagesum_testkit::Cluster;

use crate::session::{
    CLOSE_GATE, GATE, PARALLEL, SALES, Session, catch_up, standby_of, start, while_blocked,
};

const SPILLING: &str = "SET work_mem = '64kB'; SET enable_sort = off";
const LOGGED: &str = "SET auto_explain.log_min_duration = 0; SET auto_explain.log_verbose = on";
const WATCHERS: &str = "shared_preload_libraries = 'pg_stat_statements, auto_explain'";

/// Each of these would look our functions up in the catalog after it has started.
fn late_readers() -> Vec<(&'static str, String)> {
    let rows = "FROM sales WHERE id < 3000 AND (SELECT gate())";
    let total = format!("SELECT sum(p * 2), stddev(x), max(p / 3) {rows}");
    let grouped = |groups| format!("SELECT sum(p * 2), max(p / 3) {rows} GROUP BY {groups}");
    let sorted = |query| format!("SELECT * FROM ({query}) q ORDER BY 1, 2");
    let correlated =
        format!("SELECT (SELECT 1 FROM pg_am WHERE sum(sales.p * 2) > 0 LIMIT 1) {rows}");
    vec![
        ("", total.clone()),
        (PARALLEL, total.clone()),
        ("SET track_functions = 'all'", total.clone()),
        (LOGGED, total.clone()),
        (LOGGED, correlated),
        (SPILLING, sorted(grouped("id"))),
        (SPILLING, sorted(grouped("GROUPING SETS (id, shop, ())"))),
        ("", format!("EXPLAIN (ANALYZE, VERBOSE) {total}")),
    ]
}

/// Drops the extension on `primary` while each of those queries runs on `server`.
fn drop_under_running_queries(primary: &Cluster, server: &Cluster) {
    let mut expected = Vec::new();
    let queries = late_readers().into_iter().map(|(settings, query)| {
        let mut stock = Session::open(server);
        expected.push(stock.run(&format!("SET pagesum.enable = off; {settings}; {query}")));
        let mut session = Session::open(server);
        session.run(settings);
        let plan = session.plan(query.trim_start_matches("EXPLAIN (ANALYZE, VERBOSE)"));
        assert!(plan.contains("pagesum_sum"), "{plan}");
        (session, query)
    });
    let outcomes = while_blocked(server, CLOSE_GATE, queries.collect(), || {
        primary.sql("SET lock_timeout = '20s'; DROP EXTENSION pagesum");
        catch_up(server, primary);
    });
    for (outcome, expected) in outcomes.into_iter().zip(expected) {
        let outcome = outcome.unwrap();
        match expected.contains("Execution Time") {
            true => assert!(outcome.contains("Output: sum(("), "{outcome}"),
            false => assert_eq!(outcome, expected),
        }
    }
    let log = server.log();
    assert!(!log.contains("WARNING") && !log.contains("ERROR"), "{log}");
}

#[test]
#[ignore = "needs a server"]
fn a_drop_does_not_wait_for_running_queries() {
    let cluster = start(&[WATCHERS]);
    cluster.sql(&format!("{SALES}; {GATE}"));
    drop_under_running_queries(&cluster, &cluster);
}

#[test]
#[ignore = "needs a server"]
fn a_drop_cancels_no_query_on_a_standby() {
    let primary = start(&[WATCHERS, "max_standby_streaming_delay = 0"]);
    primary.sql(&format!("{SALES}; {GATE}"));
    // This snapshot keeps the primary from pruning its catalogs, which would cancel any query.
    let mut reader = Session::open(&primary);
    reader.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    drop_under_running_queries(&primary, &standby_of(&primary));
}

#[test]
#[ignore = "needs a server"]
fn a_changed_row_is_rechecked_after_a_drop() {
    let cluster = start(&["lock_timeout = 20s"]);
    cluster.sql(SALES);
    let queries = [
        "UPDATE sales SET p = p * 2 WHERE id = 1 AND p - d > 0 RETURNING p",
        "SELECT p * 3 FROM sales WHERE id = 2 AND p - d > (SELECT min(p * d) FROM sales) FOR UPDATE",
    ];
    let queries = queries.map(|query| (Session::open(&cluster), query.to_owned()));
    let change = "UPDATE sales SET p = 10 WHERE id < 3";
    let outcomes = while_blocked(&cluster, change, queries.into(), || {
        cluster.sql("DROP EXTENSION pagesum");
    });
    assert_eq!(outcomes, [Ok("20.00".into()), Ok("30.00".into())]);
}

#[test]
#[ignore = "needs a server"]
fn a_query_does_not_wait_for_catalogs_that_only_we_read() {
    let cluster = start(&["lock_timeout = 200ms"]);
    cluster.sql(SALES);
    let (query, mut holder) = ("SELECT sum(p * 2) FROM sales", Session::open(&cluster));
    for command in
        ["LOCK pg_depend", "LOCK pg_extension", "REINDEX INDEX pg_depend_reference_index"]
    {
        let mut session = Session::open(&cluster);
        holder.run(&format!("BEGIN; {command}"));
        session.agrees(query, &[" sum("]);
        holder.run("ROLLBACK");
        session.agrees(query, &["pagesum_sum"]);
    }
}
