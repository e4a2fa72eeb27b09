//! Only LOAD and preloading make the library change queries.

use pagesum_testkit::Cluster;

use crate::session::{PARALLEL, SALES, Session, new_cluster};

const SETTINGS: [&str; 4] = [
    "session_preload_libraries = ''",
    "pagesum.enable = on",
    "parallel_leader_participation = off",
    "track_functions = all",
];

/// Whether the session's own queries are replaced, which must also hold for its parallel workers.
#[track_caller]
fn is_active(cluster: &Cluster, session: &mut Session) -> bool {
    // A worker reports its counts before the leader's query ends.
    let calls =
        || cluster.sql("SELECT coalesce(pg_stat_get_function_calls('pagesum_eval'::regproc), 0)");
    let (query, before) = ("SELECT max(p * 2) FROM sales", calls());
    session.run(&format!("{PARALLEL}; {query}"));
    let plan = session.plan(query);
    assert!(plan.contains("Gather"), "{plan}");
    assert_eq!(calls() != before, plan.contains("pagesum_eval"), "{plan}");
    plan.contains("pagesum_eval")
}

#[test]
#[ignore = "needs a server"]
fn calling_or_creating_a_function_switches_nothing_on() {
    let cluster = new_cluster(&SETTINGS);
    cluster.start();
    cluster.sql(SALES);
    for side_effect in [
        "CREATE EXTENSION pagesum",
        // As pg_restore does it.
        "DROP EXTENSION pagesum; SET check_function_bodies = off; CREATE EXTENSION pagesum",
        "SELECT * FROM pagesum_verify('sales')",
        "SELECT * FROM pagesum_info()",
        "EXPLAIN SELECT * FROM pagesum_info()",
        "DO $$ BEGIN PERFORM pagesum_info(); END $$",
        "SELECT * FROM pagesum_info(); LOAD 'auto_explain'; SET pagesum.enable = on",
        "SELECT * FROM pagesum_info(); SET dynamic_library_path = '/nowhere';
         LOAD '$libdir/auto_explain'; RESET dynamic_library_path",
        // Only the workers load it.
        &format!("{PARALLEL}; SELECT max((SELECT count(*) + id FROM pagesum_info())) FROM sales"),
    ] {
        let mut session = Session::open(&cluster);
        session.run(side_effect);
        assert!(!is_active(&cluster, &mut session), "{side_effect}");
        session.run("LOAD '$libdir/pagesum'");
        assert!(is_active(&cluster, &mut session), "{side_effect}");
    }
}

#[test]
#[ignore = "needs a server"]
fn every_way_to_ask_for_the_library_switches_it_on() {
    let cluster = new_cluster(&SETTINGS);
    cluster.start();
    cluster.sql(&format!("{SALES}; CREATE EXTENSION pagesum"));
    let check = |first: &str| {
        let mut session = Session::open(&cluster);
        session.run(first);
        session.run("SELECT * FROM pagesum_info()");
        session.run("DISCARD ALL");
        assert!(is_active(&cluster, &mut session), "{first}");
        session.run("SET pagesum.enable = off");
        assert!(!is_active(&cluster, &mut session), "{first}");
    };
    check("LOAD 'pagesum'");
    check("BEGIN; LOAD 'pagesum'; SELECT 1; ROLLBACK");
    check("DO $$ BEGIN LOAD 'pagesum'; END $$");
    check("LOAD 'pagesum'; DROP EXTENSION pagesum; CREATE EXTENSION pagesum");
    for kind in ["session", "shared"] {
        cluster.stop();
        cluster.configure(&[SETTINGS[0], &format!("{kind}_preload_libraries = pagesum")]);
        cluster.start();
        check("");
    }
}
