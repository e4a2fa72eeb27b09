//! The batch node in its surroundings: plans, memory, snapshots and interrupts.

use std::sync::atomic::{AtomicBool, Ordering};

use pagesum_testkit::Cluster;

use crate::session::{BATCH_NODE, PARALLEL, SALES, Session, start};

fn with_sales(settings: &[&str], test: impl FnOnce(&Cluster, &mut Session)) {
    let cluster = start(&[settings, &["pagesum.batch = on"]].concat());
    let mut session = Session::open(&cluster);
    session.run(SALES);
    test(&cluster, &mut session);
}

/// The number after a label in the output of `EXPLAIN ANALYZE`.
#[track_caller]
fn measured(session: &mut Session, query: &str, label: &str) -> u64 {
    let plan = session.run(&format!("EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF) {query}"));
    let rest = plan.split_once(label).unwrap_or_else(|| panic!("no `{label}` in:\n{plan}")).1;
    rest.split(|it: char| !it.is_ascii_digit()).next().unwrap().parse().unwrap()
}

#[test]
#[ignore = "needs a server"]
fn explain_shows_the_batch_node_and_its_slow_rows() {
    with_sales(&[], |_, session| {
        let query =
            "SELECT shop, sum(p * (1 - d)) FROM sales WHERE p * 2 > 1 GROUP BY 1 ORDER BY 1";
        let aggregate = "Aggregates: sum((sales.p * ('1'::numeric - sales.d)))";
        let filter = "Filter: ((sales.p * '2'::numeric) > '1'::numeric)";
        session.agrees(query, &[BATCH_NODE, aggregate, filter]);
        assert_eq!(measured(session, query, "Slow Rows: "), 0);
        let kept: u64 = session.run("SELECT count(*) FROM sales WHERE p * 2 > 1").parse().unwrap();
        assert_eq!(measured(session, query, "on sales (actual rows="), kept);
        assert_eq!(measured(session, query, "Rows Removed by Filter: "), 20_000 - kept);

        session.run("UPDATE sales SET p = 'NaN' WHERE id % 1000 = 0");
        assert_eq!(measured(session, query, "Slow Rows: "), 20);
        session.run(&format!("{PARALLEL}; SET parallel_leader_participation = off"));
        assert_eq!(measured(session, query, "Workers Launched: "), 2);
        assert_eq!(measured(session, query, "Slow Rows: "), 20);
        session.run("SET pagesum.batch = off");
        session.agrees(query, &["'#1 * (1 - #2)'"]);
        assert!(!session.plan(query).contains(BATCH_NODE));
    });
}

#[test]
#[ignore = "needs a server"]
fn plans_that_cannot_gain_or_are_in_doubt_get_no_batch_node() {
    with_sales(&[], |_, session| {
        session.run(
            "CREATE TABLE guarded AS TABLE sales; ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
             CREATE TABLE parted (LIKE sales) PARTITION BY LIST (shop);
             CREATE TABLE part PARTITION OF parted DEFAULT; INSERT INTO parted TABLE sales;
             ALTER TABLE parted ENABLE ROW LEVEL SECURITY;
             CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler;
             CREATE TABLE elsewhere USING other AS TABLE sales;
             CREATE TABLE few AS TABLE sales LIMIT 20; ANALYZE",
        );
        for query in [
            "SELECT sum(p) FROM guarded",
            "SELECT sum(p) FROM parted",
            "SELECT sum(p) FROM elsewhere",
            "SELECT sum(p) FROM sales WHERE random() < 2",
            "SELECT sum(p) FROM sales TABLESAMPLE SYSTEM (100)",
            "SELECT sum(DISTINCT p) FROM sales",
            "SELECT sum(p) FROM sales GROUP BY ROLLUP (shop) ORDER BY 1",
            "SELECT sum(p) FROM sales GROUP BY shop::float8 ORDER BY 1",
        ] {
            session.agrees(query, &["pagesum_sum"]);
            assert!(!session.plan(query).contains(BATCH_NODE), "{query}");
        }
        session.run("SET pagesum.min_rows = 1000");
        assert!(!session.plan("SELECT sum(p * 2) FROM few").to_lowercase().contains("pagesum"));
        assert!(session.plan("SELECT sum(p) FROM sales WHERE id = 1").contains(BATCH_NODE));
    });
}

#[test]
#[ignore = "needs a server"]
fn a_nondeterministic_collation_is_left_to_the_server() {
    let cluster = start(&["pagesum.batch = on"]);
    cluster.sql("CREATE DATABASE unicode TEMPLATE template0 ENCODING 'UTF8'");
    let unicode = cluster.connection_string().replace("dbname=postgres", "dbname=unicode");
    let mut session = Session(postgres::Client::connect(&unicode, postgres::NoTls).unwrap());
    session.run(
        "CREATE EXTENSION pagesum;
         CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
         CREATE TABLE names AS SELECT name COLLATE any_case AS loose, name AS strict, 1.5 AS p,
             name::char(5) COLLATE any_case AS padded FROM unnest('{ab,AB,Ab,cd}'::text[]) name",
    );
    for name in ["loose", "padded", "strict COLLATE any_case"] {
        for test in ["= 'aB'", "IN ('aB', 'x')", "<> 'CD'"] {
            let filtered = format!("SELECT sum(p) FROM names WHERE {name} {test}");
            session.agrees(&filtered, &[BATCH_NODE]);
            assert_eq!(session.run(&filtered), "4.5");
        }
        let grouped = format!("SELECT sum(p) FROM names GROUP BY {name} ORDER BY 1");
        assert_eq!(session.both_ways(&grouped).unwrap(), "1.5\n4.5");
        assert!(!session.plan(&grouped).contains(BATCH_NODE));
    }
}

#[test]
#[ignore = "needs a server"]
fn groups_beyond_the_memory_limit_go_to_the_server() {
    with_sales(&["work_mem = 128kB", "hash_mem_multiplier = 1"], |_, session| {
        for disabled in ["sort", "hashagg"] {
            for (key, argument) in
                [("id / 2", "p"), ("md5(id::text)", "x / 3"), ("item", "p + 1e2000")]
            {
                session.run(&format!("RESET ALL; SET enable_{disabled} = off"));
                let query = format!(
                    "SELECT {key}, sum({argument}), count(*) FROM sales GROUP BY 1 ORDER BY 1"
                );
                session.agrees(&query, &[BATCH_NODE]);
                let kilobytes = measured(session, &query, "Group Memory: ");
                assert!((16..=64).contains(&kilobytes), "{kilobytes} kB: {query}");
                session.run(PARALLEL);
                session.both_ways(&query).unwrap();
            }
        }
    });
}

#[test]
#[ignore = "needs a server"]
fn rescans_parameters_and_cursors() {
    with_sales(&["enable_material = off", "plan_cache_mode = force_generic_plan"], |_, session| {
        session.run(
            "CREATE TABLE parted (LIKE sales) PARTITION BY HASH (shop);
             CREATE TABLE even PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
             CREATE TABLE odd PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
             INSERT INTO parted TABLE sales; ANALYZE parted; ALTER TABLE sales ADD PRIMARY KEY (id);
             CREATE FUNCTION has_sales(int) RETURNS boolean LANGUAGE plpgsql STABLE AS $$ BEGIN
                 RETURN (SELECT sum(p / $1) > 0 FROM even);
             EXCEPTION WHEN division_by_zero THEN RETURN false; END $$;
             PREPARE net(numeric, int, int[]) AS
                 SELECT sum(p * $1 - d) FROM parted WHERE shop = $2 AND item <> ALL ($3)",
        );
        let dependent = "SELECT id, x, shop, sum(p) FROM sales GROUP BY id ORDER BY id + 0";
        session.run("SET enable_indexscan = off");
        session.agrees(dependent, &[BATCH_NODE]);
        let each = "FROM generate_series(1, 3) n";
        for memory in ["4MB", "64kB"] {
            for disabled in ["sort", "hashagg"] {
                session.run(&format!(
                    "RESET ALL; SET work_mem = '{memory}'; SET enable_{disabled} = off; SET enable_indexscan = off"
                ));
                for query in [
                    format!("SELECT (SELECT avg(p) FROM parted WHERE shop = n) {each}"),
                    format!("SELECT n, s.* {each}, LATERAL (SELECT sum(p) FROM sales WHERE shop < n GROUP BY item) s ORDER BY 1, 2"),
                    format!("SELECT n, s.* {each}, LATERAL (SELECT sum(p) + n FROM sales GROUP BY item HAVING max(shop) > n) s ORDER BY 1, 2"),
                    format!("SELECT EXISTS (SELECT FROM sales GROUP BY item HAVING sum(p) > n * 6000) {each}"),
                    "SELECT count(*) FROM sales WHERE p > (SELECT avg(p) FROM sales)".into(),
                    "SELECT count(*) FROM sales WHERE id < 0 AND p > (SELECT 1 / (max(d) - 0.1) FROM sales)".into(),
                    "SELECT sum(p) FROM parted WHERE id < 15 AND has_sales(shop)".into(),
                    "SELECT sum(v) FROM (SELECT p * 2 v FROM sales UNION ALL SELECT d + 0 FROM parted) u".into(),
                    "EXECUTE net(1.5, 3, '{3, 10}')".into(),
                    "EXECUTE net(NULL, 4, '{}')".into(),
                    "EXECUTE net('NaN', 4, NULL)".into(),
                ] {
                    session.agrees(&query, &[BATCH_NODE]);
                }
                let cursor = "DECLARE c SCROLL CURSOR FOR SELECT item, sum(p) FROM sales GROUP BY 1 ORDER BY 1;
                              FETCH 3 c; FETCH PRIOR c; FETCH LAST c; FETCH FIRST c";
                assert_eq!(session.both_ways(cursor).unwrap().lines().count(), 6);
            }
        }
    });
}

#[test]
#[ignore = "needs a server"]
fn the_scan_keeps_its_statistics_and_its_ring_of_buffers() {
    with_sales(
        &["shared_buffers = 16MB", "max_parallel_workers_per_gather = 0"],
        |cluster, session| {
            let read = "SELECT seq_scan, seq_tup_read FROM pg_stat_xact_user_tables WHERE relname = 'copied'";
            session.run("CREATE TABLE copied AS SELECT * FROM sales, generate_series(1, 8); CREATE EXTENSION pg_buffercache");
            session.run("VACUUM copied");
            cluster.stop();
            cluster.start();
            let mut session = Session::open(cluster);
            assert!(
                session.run(&format!("SELECT sum(p) FROM copied; {read}")).ends_with("\n1|160000")
            );
            assert!(session.plan("SELECT sum(p) FROM copied").contains(BATCH_NODE));
            let cached = "SELECT count(*) < 400 AND pg_relation_size('copied') > 1000 * 8192
                      FROM pg_buffercache WHERE relfilenode = pg_relation_filenode('copied')";
            assert_eq!(session.run(cached), "t");
        },
    );
}

/// Each transfer keeps the total, so every snapshot has the same sum.
#[test]
#[ignore = "needs a server"]
fn concurrent_writers_under_each_isolation_level() {
    with_sales(&[], |cluster, session| {
        session.run("CREATE INDEX ON sales (id)");
        let total = "SELECT sum(p), count(*) FROM sales";
        session.run("SET enable_indexonlyscan = off");
        session.agrees(total, &[BATCH_NODE]);
        let (expected, is_over) = (session.run(total), AtomicBool::new(false));
        let outcomes = std::thread::scope(|scope| {
            scope.spawn(|| {
                let (mut writer, mut rng) = (Session::open(cluster), fastrand::Rng::with_seed(1));
                while !is_over.load(Ordering::Relaxed) {
                    let (first, end) = (rng.u32(1..19_900), ["COMMIT", "ROLLBACK"][rng.usize(..2)]);
                    writer.run(&format!(
                        "BEGIN; UPDATE sales SET p = p + 1 WHERE id BETWEEN {first} AND {first} + 49;
                         UPDATE sales SET p = p - 50 WHERE id = 20000 - {first}; {end}"
                    ));
                    if first % 50 == 0 {
                        writer.run("VACUUM sales");
                    }
                }
            });
            let levels = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"].repeat(30);
            let read = |level| {
                session.attempt(&format!("BEGIN ISOLATION LEVEL {level}; {total}; {total}; COMMIT"))
            };
            let outcomes: Vec<_> = levels.into_iter().map(read).collect();
            is_over.store(true, Ordering::Relaxed);
            outcomes
        });
        assert!(
            outcomes.iter().all(|it| *it == Ok(format!("{expected}\n{expected}"))),
            "{outcomes:?}"
        );

        // Write skew is noticed only if the scans have taken their predicate locks.
        let mut other = Session::open(cluster);
        for session in [&mut *session, &mut other] {
            session.run(&format!("BEGIN ISOLATION LEVEL SERIALIZABLE; {total}"));
        }
        session.run("INSERT INTO sales (p) VALUES (1); COMMIT");
        assert_eq!(other.refusal("INSERT INTO sales (p) VALUES (1); COMMIT"), "40001");
    });
}

#[test]
#[ignore = "needs a server"]
fn a_cancel_stops_a_batch_and_leaves_nothing_behind() {
    with_sales(&[], |cluster, session| {
        let slow = "SELECT sum(sqrt(p + 1e100000)) FROM sales";
        assert!(session.plan(slow).contains(BATCH_NODE));
        assert_eq!(session.refusal(&format!("SET LOCAL statement_timeout = 100; {slow}")), "57014");
        let mut size_after = |rounds: u32| {
            session.run(&format!(
                "DO $$ BEGIN FOR round IN 1..{rounds} LOOP BEGIN
                     PERFORM sum(p / (id - 2000)) FROM sales GROUP BY item;
                 EXCEPTION WHEN division_by_zero THEN END; END LOOP; END $$"
            ));
            session.memory("RssAnon")
        };
        let (early, late) = (size_after(20), size_after(300));
        assert!(late < early + 2048, "{early} KiB, and then {late}");
        assert!(!cluster.log().contains("WARNING"), "{}", cluster.log());
    });
}

#[test]
#[ignore = "needs a server"]
fn errors_in_unusual_places_are_the_servers() {
    with_sales(&[], |_, session| {
        session.run(
            "CREATE TABLE parted (LIKE sales) PARTITION BY LIST (shop);
             CREATE TABLE first PARTITION OF parted FOR VALUES IN (1);
             CREATE TABLE rest PARTITION OF parted DEFAULT; INSERT INTO parted TABLE sales;
             CREATE FUNCTION recovered() RETURNS int LANGUAGE plpgsql STABLE AS $$ BEGIN
                 RETURN (SELECT sum(p / shop) FROM rest);
             EXCEPTION WHEN division_by_zero THEN RETURN 1; END $$;
             CREATE EXTENSION citext; CREATE TABLE labels AS SELECT ('Ab' || shop)::citext c FROM sales",
        );
        session
            .agrees("SELECT sum(p) FROM parted WHERE shop = (SELECT recovered())", &[BATCH_NODE]);
        session.agrees("SELECT c::text, count(*) FROM labels GROUP BY 1 ORDER BY 1", &[BATCH_NODE]);
        // Row 8 fails in the argument, and row 15 in the filter.
        let both = "SELECT sum(p / (id - 8)) FROM sales WHERE shop = 1 AND ln(abs(id - 15)) > -1";
        for rest in ["", "GROUP BY shop"] {
            assert!(session.both_ways(&format!("{both} {rest}")).unwrap_err().starts_with("22012"));
        }
        // Only the last group fails.
        let limited = "SELECT sum(p / (shop - 6)) FROM sales GROUP BY shop ORDER BY shop LIMIT 1";
        session.run("SET enable_hashagg = off; SET max_parallel_workers = 0");
        session.agrees(limited, &[BATCH_NODE]);
        session.run(PARALLEL);
        session.agrees(limited, &["Partial GroupAggregate"]);
    });
}
