//! Errors and side effects in and around an aggregate come when the server's do.

use std::collections::BTreeSet;

use crate::generate;
use crate::session::{Session, setting, start};

/// Runs the statements with the extension off and on. Returns the outcome and how many numbers
/// were drawn from the sequence `drawn`, which must both agree.
#[track_caller]
fn outcome_and_draws(session: &mut Session, sql: &str) -> (Result<String, String>, String) {
    let [stock, ours] = ["off", "on"].map(|setting| {
        session.run(&format!("SET pagesum.enable = {setting}; SELECT setval('drawn', 1, false)"));
        (session.attempt(sql), session.run("SELECT nextval('drawn') - 1"))
    });
    assert_eq!(ours, stock, "{sql}");
    ours
}

#[test]
#[ignore = "needs a server"]
fn a_spilled_row_fails_before_any_group_is_returned() {
    let cluster = start(&["enable_sort = off", "max_parallel_workers_per_gather = 0"]);
    let mut session = Session::open(&cluster);
    session.run(
        "CREATE TABLE t AS SELECT n % 50000 AS k, 1.5 AS a, (n <> 99999)::int::numeric AS b
         FROM generate_series(1, 100000) n; ANALYZE t;
         CREATE SEQUENCE drawn; CREATE TABLE sums (id int DEFAULT nextval('drawn'), total numeric)",
    );
    for sql in [
        "SELECT k, sum(a / b) FROM t GROUP BY k LIMIT 1",
        "INSERT INTO sums (total) SELECT sum(a / b) FROM t GROUP BY k",
    ] {
        let (outcome, draws) = outcome_and_draws(&mut session, sql);
        assert_eq!((&outcome.unwrap_err()[..5], &*draws), ("22012", "0"));
        assert!(session.plan(sql).contains("pagesum_sum(public.pagesum_eval('#1 / #2'"));
    }
}

#[test]
#[ignore = "needs a server"]
fn seeded_failures_come_when_the_servers_do() {
    let mut rng = fastrand::Rng::with_seed(setting("PAGESUM_SEED", 1));
    let cluster = start(&["work_mem = 64kB", "max_parallel_workers_per_gather = 0"]);
    let mut session = Session::open(&cluster);
    session.run(generate::GROUPS);
    let spilling = "SET LOCAL enable_sort = off; EXPLAIN ANALYZE SELECT sum(a) FROM w GROUP BY k";
    assert!(session.run(spilling).contains("Disk Usage"));

    let (mut outcomes, mut replaced) = (BTreeSet::new(), 0);
    let queries = (setting("PAGESUM_QUERIES", 20_000) / 20).max(300);
    for _ in 0..queries {
        let (settings, statement) = generate::statement_that_may_fail(&mut rng);
        let (outcome, _) = outcome_and_draws(&mut session, &format!("{settings}; {statement}"));
        outcomes.insert(outcome.map_or_else(|it| it[..5].to_owned(), |_| "rows".into()));
        let plan = session.run(&format!("{settings}; EXPLAIN VERBOSE {statement}"));
        replaced += u64::from(plan.contains("pagesum_"));
    }
    assert_eq!(Vec::from_iter(outcomes), ["22003", "22012", "2201F", "rows"]);
    assert!(replaced > queries * 7 / 10, "{replaced} of {queries}");
}
