//! Either end of a split aggregate may be the server's own.

use crate::generate;
use crate::session::{CLOSE_GATE, GATE, PARALLEL, Session, setting, start, while_blocked};

#[test]
#[ignore = "needs a server"]
fn partial_states_pass_between_our_aggregates_and_the_servers() {
    let cluster = start(&[
        "parallel_leader_participation = off",
        "track_functions = all",
        "lock_timeout = 60s",
    ]);
    let mut session = Session::open(&cluster);
    session.run(&generate::table(&mut fastrand::Rng::with_seed(setting("PAGESUM_SEED", 1))));
    // The values of the kind that is left out would overflow.
    session.run(&format!(
        "CREATE TABLE kinds AS SELECT *, id / 25 % 24 AS k FROM v WHERE id / 25 % 12 <> 7;
         ANALYZE kinds; {GATE}; {PARALLEL}"
    ));
    let query = "SELECT md5(row(sum(a), avg(b * p), var_pop(c), stddev(a - p), sum(a - a),
                                avg(a) FILTER (WHERE id % 50 = 0))::text)
                 FROM kinds WHERE (SELECT gate()) GROUP BY k ORDER BY k";
    session.agrees(query, &["Finalize", "PARTIAL public.pagesum_var_pop"]);
    let expected = session.run(query);
    // The leader has started before the change, and the workers start after it.
    for change in ["DROP EXTENSION pagesum", "CREATE EXTENSION pagesum"] {
        let mut session = Session::open(&cluster);
        session.run(PARALLEL);
        let queries = vec![(session, query.to_owned())];
        let outcomes = while_blocked(&cluster, CLOSE_GATE, queries, || drop(cluster.sql(change)));
        assert_eq!(outcomes, [Ok(expected.clone())], "{change}");
    }
    assert_eq!(cluster.sql("SELECT pg_stat_get_function_calls('pagesum_eval'::regproc) > 0"), "t");
}
