//! Every kind of plan keeps working, and the planner sees only the built-ins.

use crate::session::{BATCH_NODE, PARALLEL, SALES, Session, start};

const ALL_AGGREGATES: &str = "sum(p * (1 - d)), avg(x), sum(x), var_pop(x), stddev(p), count(*)";

fn with_sales(settings: &[&str], test: impl FnOnce(&mut Session)) {
    let cluster = start(settings);
    let mut session = Session::open(&cluster);
    session.run(SALES);
    test(&mut session);
}

#[test]
#[ignore = "needs a server"]
fn explain_shows_what_is_replaced() {
    with_sales(&[], |session| {
        let query =
            "SELECT sum(round(p * (1 - d) / id, 2)), avg(exp(d) + ln(p + 1) * p ^ 2) FROM sales";
        let plan = session.plan(query);
        let fused = "pagesum_sum('round((#1 * (1 - #2)) / #3::numeric, 2)'::text, p, d, id)";
        for part in [
            fused,
            "pagesum_eval('#1 + 1'::text, p)",
            "pagesum_avg(",
            "exp(d)",
            "ln(",
            "(p ^ '2'::numeric)",
        ] {
            assert!(plan.contains(part), "{plan}");
        }
        session.run("SET pagesum.enable = off");
        assert!(!session.plan(query).contains("pagesum"));
        assert_eq!(session.refusal("SET pagesum.enabled = off"), "42602");
        let chosen = "SELECT count(*), bool_and(available) FROM pagesum_info() WHERE chosen";
        assert_eq!(session.run(chosen), "1|t");
    });
}

#[test]
#[ignore = "needs a server"]
fn parallel_and_partial_aggregates() {
    with_sales(&[], |session| {
        session.run(PARALLEL);
        let parts = ["Finalize", "PARTIAL public.pagesum_sum", "PARTIAL public.pagesum_var_pop"];
        for leader in ["on", "off"] {
            session.run(&format!("SET parallel_leader_participation = {leader}"));
            for rest in ["", "WHERE id + 0 < 0", "WHERE x IS NULL", "GROUP BY item ORDER BY item"] {
                session.agrees(&format!("SELECT {ALL_AGGREGATES} FROM sales {rest}"), &parts);
            }
        }
        let analysed = session.run("EXPLAIN ANALYZE SELECT sum(p) FROM sales");
        assert!(analysed.contains("Workers Launched: 2"), "{analysed}");
        session.run(
            "UPDATE sales SET x = (ARRAY['NaN', 'inf', '-inf', '1e5000', '1e-900'])[id]::numeric WHERE id < 6;
             CREATE TABLE parted (LIKE sales) PARTITION BY HASH (id);
             CREATE TABLE even PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
             CREATE TABLE odd PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
             INSERT INTO parted TABLE sales; ANALYZE parted; SET enable_partitionwise_aggregate = on",
        );
        for workers in [2, 0] {
            session.run(&format!("SET max_parallel_workers_per_gather = {workers}"));
            let query = format!("SELECT {ALL_AGGREGATES} FROM parted GROUP BY shop ORDER BY shop");
            session.agrees(&query, &parts);
        }
    });
}

#[test]
#[ignore = "needs a server"]
fn hash_aggregates_spill() {
    with_sales(&["work_mem = 256kB", "enable_sort = off"], |session| {
        // With no statistics the planner expects few groups, and hashes every set.
        session.run("DELETE FROM pg_statistic WHERE starelid = 'sales'::regclass");
        for groups in ["id / 2", "GROUPING SETS (id / 2, shop)"] {
            let query = format!("SELECT {ALL_AGGREGATES} FROM sales GROUP BY {groups}");
            session.agrees(&format!("{query} ORDER BY 1, 2, 3, 4, 5"), &["pagesum_avg"]);
            assert!(session.run(&format!("EXPLAIN ANALYZE {query}")).contains("Disk Usage"));
        }
        // 1,000 states of 40 kB. Only if the server counts them does it spill.
        session.run("SET work_mem = '8MB'");
        let wide =
            "EXPLAIN ANALYZE SELECT sum(p + 1e20000) FROM sales WHERE id < 3000 GROUP BY item";
        assert!(session.run(wide).contains("Disk Usage"));
    });
}

#[test]
#[ignore = "needs a server"]
fn joins_subqueries_and_changes() {
    with_sales(&[], |session| {
        let join = "SELECT count(*), min(a.id) FROM sales a JOIN sales b
                    ON a.p * 2 = b.p + 1 AND a.x + b.d > 0 WHERE a.id < 700 AND b.id < 700";
        for (disabled, kind) in [
            (["mergejoin", "nestloop"], "Hash Join"),
            (["hashjoin", "nestloop"], "Merge Join"),
            (["hashjoin", "mergejoin"], "Nested Loop"),
        ] {
            session.run("RESET ALL");
            disabled.iter().for_each(|it| drop(session.run(&format!("SET enable_{it} = off"))));
            session.agrees(join, &[kind, "pagesum_eval"]);
        }
        session.run("RESET ALL");
        for query in [
            "SELECT (SELECT avg(p + a.d) FROM sales WHERE item = a.id) FROM sales a WHERE id < 9",
            "SELECT count(*) FROM sales WHERE p * 2 NOT IN (SELECT p - d FROM sales)",
            "SELECT generate_series(d * 2, d + 2) FROM sales WHERE id < 9",
            "WITH RECURSIVE r(n) AS (SELECT 1.5 UNION SELECT n * n FROM r WHERE n < 1e90) TABLE r",
            "SELECT p / 3 FROM sales WHERE id < 3 UNION ALL SELECT sum(x) FROM sales",
            "SELECT shop + 0.5, grouping(shop + 0.5), sum(p ORDER BY x) FROM sales
             GROUP BY ROLLUP (1) HAVING sum(p) / 2 > avg(x) ORDER BY 1",
            "SELECT p * 2 FROM sales WHERE p - d < 1 FOR UPDATE",
        ] {
            session.agrees(query, &["'::text, "]);
        }
        let update = "UPDATE sales SET p = p * 1.075 WHERE id < 99 RETURNING p / 3";
        assert!(session.plan(update).contains("pagesum_eval"));
        session.both_ways(&format!("BEGIN; {update}; ROLLBACK")).unwrap();
    });
}

#[test]
#[ignore = "needs a server"]
fn indexes_partitions_and_estimates_see_the_built_ins() {
    with_sales(&[], |session| {
        session.run(
            "CREATE INDEX net ON sales ((p * (1 - d))); CREATE INDEX cheap ON sales (id) WHERE p * 2 < 1;
             CREATE TABLE parted (x numeric) PARTITION BY RANGE ((x * 2));
             CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (10);
             CREATE TABLE high PARTITION OF parted FOR VALUES FROM (10) TO (20);
             INSERT INTO parted VALUES (1), (7); ANALYZE sales;
             SET plan_cache_mode = force_generic_plan;
             PREPARE pruned(numeric) AS SELECT x + 1 FROM parted WHERE x * 2 = $1 * 2",
        );
        session.agrees("SELECT sum(x) FROM sales WHERE p * (1 - d) < 2", &["net", "pagesum_sum"]);
        session.agrees("SELECT sum(x) FROM sales WHERE p * 2 < 1", &["cheap", "pagesum_sum"]);
        session.agrees("EXECUTE pruned(7)", &["Subplans Removed: 1", "pagesum_eval"]);
        let estimates =
            "EXPLAIN SELECT sum(p * d) FROM sales WHERE p * (1 - d) > 100 GROUP BY shop";
        let mut costs = |setting| {
            let plan = session.run(&format!("SET pagesum.enable = {setting}; {estimates}"));
            plan.lines().filter(|line| line.contains("cost=")).collect::<String>()
        };
        assert_eq!(costs("on"), costs("off"));
    });
}

#[test]
#[ignore = "needs a server"]
fn foreign_tables_get_the_built_ins() {
    with_sales(&[], |session| {
        let socket = session.run("SHOW unix_socket_directories");
        session.run(&format!(
            "CREATE EXTENSION postgres_fdw;
             CREATE SERVER home FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '{socket}');
             CREATE USER MAPPING FOR postgres SERVER home;
             CREATE FOREIGN TABLE far (shop int, p numeric, d numeric) SERVER home OPTIONS (table_name 'sales')"
        ));
        let pushed = "SELECT sum((p * d)) FROM public.sales WHERE (((p + d) > 5::numeric))";
        session.agrees("SELECT sum(p * d) FROM far WHERE p + d > 5", &[pushed]);
        session.agrees("SELECT sum(p * d) FROM far WHERE random() < 2", &["pagesum_sum"]);
    });
}

#[test]
#[ignore = "needs a server"]
fn a_state_shared_with_a_users_aggregate_stays_built_in() {
    with_sales(&[], |session| {
        session.run(
            "CREATE AGGREGATE mean(numeric) (stype = internal, sfunc = numeric_avg_accum,
                 finalfunc = numeric_avg, combinefunc = numeric_avg_combine, parallel = safe,
                 serialfunc = numeric_avg_serialize, deserialfunc = numeric_avg_deserialize)",
        );
        for setting in ["RESET ALL", PARALLEL] {
            session.run(setting);
            session.agrees("SELECT sum(p * 2), mean(p * 2) FROM sales", &[" sum(", "pagesum_eval"]);
            session.agrees("SELECT sum(p), mean(x) FROM sales", &["pagesum_sum"]);
        }
        // Each level of a query numbers its states from zero.
        let nested = "SELECT sum(p), (SELECT array_agg(d) FROM sales WHERE id = 1) FROM sales";
        session.agrees(nested, &["pagesum_sum"]);
    });
}

#[test]
#[ignore = "needs a server"]
fn prepared_statements_functions_and_cursors() {
    with_sales(&["track_functions = all"], |session| {
        session.run(
            "PREPARE net(numeric) AS SELECT sum(p * $1 - d) / 2 FROM sales WHERE id < 50;
             CREATE FUNCTION in_sql(n int) RETURNS numeric VOLATILE
                 RETURN (SELECT avg(p / n) * 2 FROM sales WHERE id <= n);
             CREATE FUNCTION in_plpgsql(rate numeric) RETURNS numeric LANGUAGE plpgsql AS $$
             DECLARE total numeric := 0; part numeric;
             BEGIN
                 FOR part IN SELECT sum(p * rate) FROM sales WHERE id < 99 GROUP BY shop LOOP
                     BEGIN
                         SELECT total + part / (shop - 1) INTO total FROM sales WHERE id = part::int % 7 + 1;
                     EXCEPTION WHEN division_by_zero THEN total := total * 2;
                     END;
                 END LOOP;
                 RETURN total;
             END $$",
        );
        session.run("SET plan_cache_mode = force_generic_plan");
        session.agrees("EXECUTE net(2)", &["pagesum_sum('(#1 * #2) - #3'::text, p, $1, d)"]);
        session.run("RESET plan_cache_mode");
        let calls = "SELECT pg_stat_get_xact_function_calls('pagesum_eval'::regproc) > 0";
        for round in 1..9 {
            for sql in [
                format!("EXECUTE net(1.{round})"),
                format!("SELECT in_sql(n) FROM generate_series(1, {round}) n"),
                format!("SELECT in_plpgsql(0.{round})"),
                "DECLARE c SCROLL CURSOR FOR SELECT p / 3 FROM sales; FETCH 5 c; FETCH PRIOR c"
                    .into(),
            ] {
                session.both_ways(&sql).unwrap();
                assert!(session.run(&format!("{sql}; {calls}")).ends_with("\nt"), "{sql}");
            }
        }
        session.run("DECLARE held CURSOR WITH HOLD FOR SELECT p * 2 FROM sales WHERE id = 1");
        assert_eq!(session.run("FETCH held"), "158.38");
    });
}

#[test]
#[ignore = "needs a server"]
fn other_hooks_keep_working_in_either_order() {
    for libraries in
        ["pagesum,pg_stat_statements,auto_explain", "auto_explain,pg_stat_statements,pagesum"]
    {
        with_sales(&[&format!("shared_preload_libraries = '{libraries}'")], |session| {
            session
                .run("CREATE EXTENSION pg_stat_statements; SET auto_explain.log_min_duration = 0");
            session.agrees("SELECT avg(p * 2) FROM sales", &["pagesum_avg"]);
            let calls = "SELECT calls FROM pg_stat_statements WHERE query LIKE 'SELECT avg%'";
            assert_eq!(session.run(calls), "2");
        });
    }
}

/// `ci/extension-tests` runs this only on a server that has the compiler.
#[test]
#[ignore = "needs a server with JIT"]
fn compiled_by_jit() {
    let costs = ["jit_above_cost = 0", "jit_inline_above_cost = 0", "jit_optimize_above_cost = 0"];
    with_sales(&costs, |session| {
        session.run("SET jit = on");
        assert_eq!(session.run("SELECT pg_jit_available()"), "t");
        for setting in ["SET work_mem = '64kB'; SET enable_sort = off", PARALLEL] {
            session.run(setting);
            let query = format!("SELECT {ALL_AGGREGATES} FROM sales GROUP BY item ORDER BY item");
            session.agrees(&query, &["pagesum_sum(", "'#1 * (1 - #2)'"]);
            assert!(session.run(&format!("EXPLAIN ANALYZE {query}")).contains("Inlining true"));
        }
        for setting in ["RESET ALL", PARALLEL] {
            session.run(&format!(
                "{setting}; SET jit = on; SET pagesum.batch = on; SET work_mem = '64kB'"
            ));
            let query = format!(
                "SELECT {ALL_AGGREGATES} FROM sales WHERE sign(p) > 0 GROUP BY item ORDER BY item"
            );
            session.agrees(&query, &[BATCH_NODE]);
        }
        session.run("SET pagesum.batch = off");
        // It is compiled, and spills, only after the drop.
        let query = format!("SELECT {ALL_AGGREGATES} FROM sales GROUP BY item ORDER BY item");
        let expected = session.run(&query);
        let fetched = format!("DECLARE c CURSOR FOR {query}; DROP EXTENSION pagesum; FETCH ALL c");
        assert_eq!(session.run(&fetched), expected);
    });
}
