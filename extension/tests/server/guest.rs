//! Memory, interrupts and threads.

use std::process::Command;

use pagesum_testkit::stdout_of;

use crate::session::{SALES, Session, new_cluster, start};

/// Values as long as the format allows, and their halves.
const GIANTS: &str = "
    CREATE TABLE giants AS SELECT (repeat('8723', 32768) || '.' || repeat('617', 5461))::numeric AS whole,
        (repeat('3571', 16383) || '.' || repeat('941', 5461))::numeric AS half,
        generate_series(1, 3) AS n";

#[test]
#[ignore = "needs a server"]
fn a_failed_malloc_is_an_ordinary_error() {
    let shim = std::env::var("PAGESUM_FAILING_MALLOC").expect("run ci/extension-tests");
    let cluster = new_cluster(&["parallel_setup_cost = 0", "max_parallel_workers = 0"]);
    let arguments = ["start", "--wait", "--log=server.log"];
    stdout_of(cluster.command("pg_ctl").args(arguments).env("LD_PRELOAD", &shim));
    cluster.sql(&format!(
        "CREATE EXTENSION pagesum; {GIANTS}; {SALES}; ALTER TABLE sales SET (parallel_workers = 2);
         CREATE FUNCTION fail_malloc_after(int) RETURNS void AS '{shim}' LANGUAGE C"
    ));
    for query in [
        "SELECT sum(whole * 0.1 + half * n) FROM giants",
        "SELECT sum(whole * 0.1 + half * n) FROM giants GROUP BY ROLLUP (n) ORDER BY n",
        "SELECT half * (half + 1) FROM giants WHERE n = 1",
        "SELECT whole / half, whole % half, sqrt(whole) FROM giants WHERE n = 1",
        "SELECT stddev(whole - half * n), avg(half) FROM giants",
        "SELECT sum(x) OVER w, var_pop(x) OVER w FROM sales WHERE id < 9 WINDOW w AS (ROWS 2 PRECEDING)",
        "SELECT var_pop(x), sum(x) FROM sales",
        "SET pagesum.batch = on; SELECT sum(whole * 0.1 + half * n) FROM giants",
        "SET pagesum.batch = on;
         SELECT max(x), sum(p * d) FROM sales WHERE shop IN (1, 2) GROUP BY item::text ORDER BY 1, 2",
    ] {
        let expected = Session::open(&cluster).run(query);
        // Each try lets more calls succeed. A new backend has yet to make the library's tables.
        let mut successes = 0;
        loop {
            let mut session = Session::open(&cluster);
            session.run(&format!("SELECT fail_malloc_after({successes})"));
            let Err(error) = session.attempt(query) else { break };
            assert!(error.starts_with("53200 out of memory"), "{query}: {error}");
            // The reserve has come back whole, however often it serves.
            for _ in 0..if successes < 8 { 4 } else { 0 } {
                assert_eq!(session.refusal(query), "53200");
            }
            session.run("SELECT fail_malloc_after(-1)");
            assert!(session.run(query) == expected, "{query}");
            successes += 1 + successes / 4;
        }
        assert!(successes > 2, "{query}");
    }
    assert!(!cluster.log().contains("terminated"), "{}", cluster.log());
}

#[test]
#[ignore = "needs a server"]
fn a_full_address_space_is_an_ordinary_error() {
    let cluster = start(&["work_mem = 8GB", "enable_sort = off"]);
    let mut session = Session::open(&cluster);
    session.run(SALES);
    let (backend, total) =
        (session.run("SELECT pg_backend_pid()"), session.run("SELECT sum(p) FROM sales"));
    let limit = format!("--as={}", (session.memory("VmSize") << 10) + (30 << 20));
    let mut prlimit = Command::new("prlimit");
    prlimit.args(["--pid", &backend, &limit]);
    stdout_of(cluster.as_owner(&mut prlimit));
    let mut ours = 0;
    for digits in [2000, 5000, 20_000, 60_000, 130_000] {
        let error = session.attempt(&format!("SELECT sum(p + 1e{digits}) FROM sales GROUP BY id"));
        let error = error.unwrap_err();
        assert!(error.starts_with("53200"), "{error}");
        ours += u32::from(error.contains("pagesum"));
        assert_eq!(session.run("SELECT sum(p) FROM sales"), total);
    }
    assert!(ours > 0);
}

#[test]
#[ignore = "needs a server"]
fn memory_stays_flat_over_100_million_rows() {
    let cluster = start(&[]);
    let mut session = Session::open(&cluster);
    session.run(SALES);
    let mut peak_after = |copies: u32| {
        let query = format!(
            "SELECT sum(p * (1 - d)), var_pop(x), avg(p * 1e40 + 1) FILTER (WHERE shop = 0), count(*)
             FROM sales, generate_series(1, {copies})"
        );
        assert!(session.plan(&query).contains("pagesum_var_pop"));
        assert!(session.run(&query).ends_with(&format!("|{}", copies * 20_000)));
        session.memory("VmHWM")
    };
    let (early, late) = (peak_after(50), peak_after(5000));
    assert!(late < early + 2048, "{early} KiB, and then {late}");
    assert_eq!(session.memory("Threads"), 1);
}

#[test]
#[ignore = "needs a server"]
fn errors_and_repeated_runs_leave_nothing_behind() {
    let cluster = start(&[]);
    let mut session = Session::open(&cluster);
    session.run(
        "CREATE TABLE t AS SELECT n, n + 1e9000 AS x FROM generate_series(1, 4) n;
         CREATE FUNCTION in_sql(int) RETURNS numeric VOLATILE RETURN (SELECT sum(x * $1) FROM t)",
    );
    let mut size_after = |rounds: u32| {
        session.run(&format!(
            "DO $$ BEGIN FOR round IN 1..{rounds} LOOP
                 EXECUTE 'SELECT avg(x - n) FROM t';
                 PERFORM in_sql(round);
                 PERFORM sum(x * n) FROM t GROUP BY ROLLUP (n);
                 BEGIN
                     PERFORM sum(x / (4 - n)) FROM t GROUP BY n;
                 EXCEPTION WHEN division_by_zero THEN END;
             END LOOP; END $$"
        ));
        session.memory("RssAnon")
    };
    let (early, late) = (size_after(200), size_after(5000));
    assert!(late < early + 2048, "{early} KiB, and then {late}");
}

#[test]
#[ignore = "needs a server"]
fn a_cancel_stops_long_arithmetic() {
    let cluster = start(&[]);
    let mut session = Session::open(&cluster);
    session.run(GIANTS);
    // The server looks for a cancel between rows, so the sequence shows that we stopped within one.
    let tree = (0..12).fold("whole".to_owned(), |tree, _| format!("({tree} % half + whole)"));
    let trees = vec![tree; 1000].join(", ");
    session.run(&format!(
        "CREATE SEQUENCE reached;
         PREPARE slow AS SELECT nextval('reached'), greatest({trees}), nextval('reached') FROM giants"
    ));
    assert!(session.plan("EXECUTE slow").contains("pagesum_eval"));
    let (mut other, backend) = (Session::open(&cluster), session.run("SELECT pg_backend_pid()"));
    let running = std::thread::spawn(move || session.refusal("EXECUTE slow"));
    while !running.is_finished() && other.run("SELECT is_called FROM reached") == "f" {}
    other.run(&format!("SELECT pg_cancel_backend({backend})"));
    assert_eq!(running.join().unwrap(), "57014");
    assert_eq!(other.run("SELECT last_value FROM reached"), "1");
}
