//! Creating and dropping, at any moment.

use std::sync::atomic::{AtomicBool, Ordering};

use pagesum_testkit::stdout_of;

use crate::session::{SALES, Session, new_cluster, start};

const REPORT: &str = "SELECT sum(p * (1 - d)), stddev(x) FROM sales WHERE id < 3000";

#[test]
#[ignore = "needs a server"]
fn cached_plans_follow_create_and_drop() {
    let cluster = new_cluster(&["session_preload_libraries = ''"]);
    cluster.start();
    let mut session = Session::open(&cluster);
    session.run(&format!("{SALES}; PREPARE report AS {REPORT}"));
    let stock = session.run("EXECUTE report");
    session.run("LOAD 'pagesum'");
    let mut expect = |change: &str, by_another: bool, replaced: bool| {
        drop(if by_another { cluster.sql(change) } else { session.run(change) });
        assert_eq!(session.run("EXECUTE report"), stock, "{change}");
        assert_eq!(session.plan("EXECUTE report").contains("pagesum"), replaced, "{change}");
    };
    // Another's function of our name is not ours.
    expect(
        "CREATE FUNCTION pagesum_eval(text, numeric, numeric) RETURNS numeric RETURN 0",
        true,
        false,
    );
    expect("CREATE EXTENSION pagesum", true, true);
    expect("CREATE SCHEMA aside; ALTER EXTENSION pagesum SET SCHEMA aside", true, true);
    expect("DROP EXTENSION pagesum", true, false);
    expect("BEGIN; CREATE EXTENSION pagesum", false, true);
    expect("ROLLBACK", false, false);
    expect("CREATE EXTENSION pagesum", false, true);
    expect("BEGIN; DROP EXTENSION pagesum", false, false);
    expect("ROLLBACK", false, true);
    expect("BEGIN", false, true);
    // A transaction that has used the extension does not hold it.
    expect("SET lock_timeout = '20s'; DROP EXTENSION pagesum", true, false);
    assert!(!cluster.log().contains("WARNING"), "{}", cluster.log());
}

#[test]
#[ignore = "needs a server"]
fn a_cursor_outlives_a_drop() {
    let cluster = start(&["work_mem = 64kB", "enable_sort = off", "lock_timeout = 200ms"]);
    let (mut session, mut other) = (Session::open(&cluster), Session::open(&cluster));
    session.run(SALES);
    session.run("BEGIN; DECLARE c CURSOR FOR SELECT sum(p * 2) OVER (ROWS 1 PRECEDING) FROM sales");
    assert_eq!(session.run("FETCH c; DROP EXTENSION pagesum; FETCH c"), "158.38\n475.14");
    session.run("ROLLBACK");

    let spilling = "DECLARE c CURSOR FOR SELECT sum(p * 2) FROM sales GROUP BY id";
    session.run(&format!("BEGIN; SAVEPOINT a; {spilling}; RELEASE a; FETCH c; SAVEPOINT b"));
    other.run("BEGIN; DROP EXTENSION pagesum; ROLLBACK");
    session.run("DROP EXTENSION pagesum");
    assert_eq!(session.run("FETCH ALL c; CLOSE c").lines().count(), 19_999);
    session.run("ROLLBACK");
    other.run("BEGIN; DROP EXTENSION pagesum");
    // Nobody waits for a drop that is under way.
    assert!(!session.plan(REPORT).contains("pagesum"));
    assert!(!cluster.log().contains("WARNING"), "{}", cluster.log());
}

#[test]
#[ignore = "needs a server"]
fn queries_survive_a_storm_of_drops() {
    let cluster = start(&["parallel_setup_cost = 0", "min_parallel_table_scan_size = 0"]);
    cluster.sql(SALES);
    let (stock, is_over) = (cluster.sql(REPORT), AtomicBool::new(false));
    std::thread::scope(|scope| {
        for workers in [0, 2] {
            let (mut session, stock, is_over) = (Session::open(&cluster), &stock, &is_over);
            session.run(&format!("SET max_parallel_workers_per_gather = {workers}"));
            session.run(&format!("PREPARE report AS {REPORT}"));
            scope.spawn(move || {
                while !is_over.load(Ordering::Relaxed) {
                    assert_eq!(&session.run("EXECUTE report"), stock);
                    session.plan(REPORT);
                }
            });
        }
        let mut session = Session::open(&cluster);
        let changes =
            ["DROP EXTENSION pagesum", "CREATE EXTENSION pagesum", "SELECT pg_sleep(0.01)"];
        let outcome = changes.repeat(100).iter().try_for_each(|it| session.attempt(it).map(drop));
        is_over.store(true, Ordering::Relaxed);
        outcome.unwrap();
    });
}

#[test]
#[ignore = "needs a server"]
fn nothing_can_depend_on_a_replacement() {
    let cluster = start(&[]);
    let mut session = Session::open(&cluster);
    session.run(&format!(
        "{SALES}; CREATE VIEW report AS {REPORT}; CREATE MATERIALIZED VIEW kept AS {REPORT};
         CREATE INDEX ON sales ((p * 2)); ALTER TABLE sales ADD CHECK (p + d >= 0),
             ADD net numeric GENERATED ALWAYS AS (p - d) STORED;
         CREATE FUNCTION net() RETURNS numeric RETURN (SELECT sum(p - d) FROM sales);
         TABLE report; SELECT net()"
    ));
    assert_eq!(session.refusal("SELECT pagesum_sum(p) FROM sales"), "42883");
    assert_eq!(session.refusal("SELECT pagesum_eval('#1 + 1'::text, 1.0)"), "42883");
    for function in ["pagesum_eval(NULL)", "pagesum_sums_add(NULL, NULL)"] {
        session.refusal(&format!("SELECT {function}"));
    }
    let dump = stdout_of(cluster.command("pg_dump").arg("--schema-only"));
    assert!(dump.contains("CREATE VIEW") && !dump.contains("pagesum_"), "{dump}");
    session.run("DROP EXTENSION pagesum RESTRICT; TABLE report");
}

#[test]
#[ignore = "needs a server"]
fn privileges_are_those_of_the_built_ins() {
    let cluster = new_cluster(&[]);
    cluster.start();
    let mut session = Session::open(&cluster);
    session.run(&format!(
        "{SALES}; CREATE ROLE clerk; GRANT SELECT ON sales TO clerk; CREATE SCHEMA private;
         ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
         CREATE EXTENSION pagesum SCHEMA private; SET ROLE clerk"
    ));
    session.agrees(REPORT, &["pagesum_sum('#1"]);
    cluster.sql("REVOKE ALL ON FUNCTION private.pagesum_eval FROM PUBLIC");
    session.agrees(REPORT, &[" sum("]);
    cluster.sql("GRANT ALL ON FUNCTION private.pagesum_eval TO PUBLIC");
    cluster.sql("REVOKE ALL ON FUNCTION numeric_mul FROM PUBLIC");
    assert!(session.both_ways(REPORT).unwrap_err().starts_with("42501"));
}
