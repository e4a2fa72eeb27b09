//! Whole queries through psql, with the extension off and on. It installs the extension in the
//! PostgreSQL 18 of `ci/install`. `PAGESUM_SEED` draws other generated reports. An argument keeps
//! only the queries of the first table whose name contains it.

mod tpch;

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use pagesum_testkit::reports::Table;
use pagesum_testkit::{
    Cluster, Contender, ROUNDS, bin_dir, factor, figure, interleave, median, median_ratio, medians,
    print_table, quick, stdout_of, time,
};

const OFF: &str = "SET pagesum.enable = off";
const ON: &str = "SET pagesum.enable = on";
const ROWS: &str = "SET pagesum.batch = off";
const PARALLEL: &str = "; SET max_parallel_workers_per_gather = 1";

/// One psql that stays open. A new backend would spend much of a query on mapping shared buffers.
struct Psql(Child);

impl Psql {
    fn open(cluster: &Cluster) -> Self {
        let mut psql = cluster.command("psql");
        psql.args(["-XAtq", "-vON_ERROR_STOP=1"]);
        Self(psql.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("psql"))
    }

    fn run(&mut self, sql: &str) -> Vec<String> {
        writeln!(self.0.stdin.as_ref().expect("a pipe"), "{sql};\n\\echo END").expect("psql reads");
        let mut lines = BufReader::new(self.0.stdout.as_mut().expect("a pipe")).lines();
        let next = || Some(lines.next().expect("no error").expect("text")).filter(|it| it != "END");
        std::iter::from_fn(next).collect()
    }

    fn elapsed_milliseconds(&mut self, sql: &str) -> f64 {
        1e3 * time(|| drop(self.run(sql)))
    }

    /// The CPU time of the backend, which leaves out the time that it waited for a core.
    fn cpu_milliseconds(&mut self, sql: &str) -> f64 {
        let path = format!("/proc/{}/schedstat", self.run("SELECT pg_backend_pid()")[0]);
        let nanoseconds = || -> f64 {
            let statistics = std::fs::read_to_string(&path).expect("the kernel has schedstat");
            statistics.split(' ').next().and_then(|it| it.parse().ok()).expect("a number")
        };
        let before = nanoseconds();
        self.run(sql);
        (nanoseconds() - before) / 1e6
    }
}

impl Drop for Psql {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.0.wait();
    }
}

type Clock = fn(&mut Psql, &str) -> f64;

/// The times of each round under each of the settings. The first two must give the same rows. All run
/// in one backend, because two backends can differ by a tenth on the same query.
fn race(cluster: &Cluster, settings: &[&str], sql: &str, clock: Clock) -> Vec<Vec<f64>> {
    let session = &RefCell::new(Psql::open(cluster));
    let apply = |settings: &str| session.borrow_mut().run(&format!("RESET ALL; {settings}"));
    let [stock, ours] = [0, 1].map(|index| {
        apply(settings[index]);
        let mut rows = session.borrow_mut().run(sql);
        rows.sort();
        rows
    });
    assert!(stock == ours, "{sql}");
    let mut contenders = Vec::from_iter(settings.iter().map(|settings| -> Contender<'_> {
        Box::new(move || {
            apply(settings);
            clock(&mut session.borrow_mut(), sql)
        })
    }));
    interleave(ROUNDS, &mut contenders)
}

fn cpu_ratio(cluster: &Cluster, sql: &str) -> f64 {
    let times = race(cluster, &[OFF, ON], sql, Psql::cpu_milliseconds);
    median_ratio(&times[0], &times[1])
}

fn prepare() -> Cluster {
    let install = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../extension/install");
    stdout_of(Command::new(install).arg(bin_dir(18).join("pg_config")));
    let cluster = Cluster::init(18, true);
    cluster.configure(&[
        "shared_buffers = 2GB",
        "work_mem = 64MB",
        "max_wal_size = 4GB",
        "max_parallel_workers_per_gather = 0",
        "jit = off",
        "autovacuum = off",
    ]);
    cluster.start();
    cluster.sql("ALTER ROLE postgres SET session_preload_libraries = pagesum");
    let (scale, long_rows) = if quick() { (0.01, 100) } else { (0.3, 30_000) };
    tpch::load(&cluster, scale);
    cluster.sql(&format!(
        "CREATE EXTENSION pagesum; CREATE EXTENSION pg_prewarm;
         CREATE TABLE sales AS SELECT l_extendedprice p, l_discount d, l_tax t FROM lineitem;
         CREATE TABLE tokens AS SELECT random(0, 9999.999999999999999999)::numeric(38,18) x,
             random(0, 999.999999999999999999)::numeric(38,18) y, n % 3 a, n % 5 b, n % 7 c, n % 100000 k,
             n + 1e300 huge, 'NaN'::numeric nan FROM generate_series(1, {long_rows} * 10) n;
         CREATE TABLE hundred AS SELECT random(1e99, 9e99) a, random(1e99, 9e99) b
         FROM generate_series(1, {long_rows} * 10);
         CREATE TABLE long (a numeric, b numeric, twice numeric) WITH (toast_tuple_target = 8000);
         INSERT INTO long SELECT random(1e999, 9e999), random(1e999, 9e999), random(1e1999, 9e1999)
         FROM generate_series(1, {long_rows})"
    ));
    stdout_of(cluster.command("pgbench").args(["--initialize", "--quiet", "--scale=5"]));
    cluster.sql("VACUUM (FREEZE, ANALYZE)");
    cluster
        .sql("CHECKPOINT; SELECT count(pg_prewarm(oid)) FROM pg_class WHERE relkind IN ('r', 'i')");
    cluster
}

fn queries(cluster: &Cluster, wanted: &str) {
    let (q1, q6) = (tpch::query(1), tpch::query(6));
    let work = [
        ("TPC-H Q1", q1.as_str(), ""),
        ("TPC-H Q1, on two processes", &q1, PARALLEL),
        ("TPC-H Q6", &q6, ""),
        ("`sum(p)` over `lineitem`", "SELECT sum(l_extendedprice) FROM lineitem", ""),
        ("`sum(p * (1 - d) * (1 + t))`", "SELECT sum(p * (1 - d) * (1 + t)) FROM sales", ""),
        ("`stddev(p)`", "SELECT stddev(p) FROM sales", ""),
        ("`sum(p / (1 + t))`", "SELECT sum(p / (1 + t)) FROM sales", ""),
        ("`sum(x * y)`", "SELECT sum(x * y) FROM tokens", ""),
        ("`sum(round(x * y, 18))`", "SELECT sum(round(x * y, 18)) FROM tokens", ""),
        (
            "`sum(x * y)` by `CUBE` of three",
            "SELECT sum(x * y) FROM tokens GROUP BY CUBE (a, b, c)",
            "",
        ),
        (
            "`sum(x * y)` in 100,000 groups",
            "SELECT max(s) FROM (SELECT sum(x * y) s FROM tokens GROUP BY k)",
            "",
        ),
        ("Values near 1e300, times 2", "SELECT count(huge * 2) FROM tokens", ""),
        ("A sum of values of 100 digits", "SELECT count(a + b) FROM hundred", ""),
        ("Arithmetic on NaN", "SELECT count(nan * 2 + 1) FROM tokens", ""),
        (
            "`avg(p)` over a moving window",
            "SELECT count(mean) FROM (SELECT avg(p) OVER (ROWS 9 PRECEDING) mean
                                      FROM (TABLE sales LIMIT 300000) some_rows) means",
            "",
        ),
        ("Products of 1,000 digits", "SELECT sum(a * b) FROM long", ""),
        ("Quotients of 1,000 digits", "SELECT sum(twice / b) FROM long", ""),
    ];
    let rows = work.into_iter().filter(|it| it.0.contains(wanted)).map(|(name, sql, more)| {
        let options = [OFF, ON, ROWS].map(|options| format!("{options}{more}"));
        let options = options.each_ref().map(String::as_str);
        let times = race(cluster, &options, sql, Psql::elapsed_milliseconds);
        let [off, on] = [0, 1].map(|index| figure(median(times[index].clone())));
        let [speed, without] = [1, 2].map(|index| factor(median_ratio(&times[0], &times[index])));
        vec![name.into(), off, on, speed, without]
    });
    let header = ["Query", "Off, ms", "On, ms", "Speed", "Speed without the batch node"];
    print_table("extension", &header, &Vec::from_iter(rows));
}

/// Prints the slowest reports to the standard error.
fn generated_reports(cluster: &Cluster) {
    let seed = std::env::var("PAGESUM_SEED").map_or(1, |it| it.parse().expect("a number"));
    let (mut rng, mut speeds) = (fastrand::Rng::with_seed(seed), Vec::new());
    let (tables, rows) = if quick() { (1, 3000) } else { (8, 100_000) };
    for number in 0..tables {
        let table = Table::draw(&mut rng, &format!("generated{number}"), rows, false);
        table.statements.iter().for_each(|statement| drop(cluster.sql(statement)));
        for _ in 0..10 {
            let sql = table.report(&mut rng).sql;
            let has_node = cluster.sql(&format!("EXPLAIN {sql}")).contains("PagesumBatch");
            speeds.push((cpu_ratio(cluster, &sql), has_node, sql));
        }
    }
    speeds.sort_by(|a, b| a.0.total_cmp(&b.0));
    speeds.iter().take(10).for_each(|(speed, _, sql)| eprintln!("{speed:.2} {sql}"));
    let rows = [("With the batch node", true), ("All", false)].map(|(name, needs_node)| {
        let speeds: Vec<_> =
            speeds.iter().filter(|it| it.1 || !needs_node).map(|it| it.0).collect();
        let mean = (speeds.iter().map(|it| it.ln()).sum::<f64>() / speeds.len() as f64).exp();
        vec![name.into(), speeds.len().to_string(), factor(mean), factor(speeds[0])]
    });
    print_table("extension-reports", &["Reports", "Number", "Geometric mean", "Worst"], &rows);
}

fn other_tpch_queries(cluster: &Cluster) {
    let cells: Vec<_> = (2..=22)
        .filter(|&number| number != 6)
        .map(|number| [format!("Q{number}"), factor(cpu_ratio(cluster, &tpch::query(number)))])
        .collect();
    let rows: Vec<_> =
        (0..5).map(|row| [0, 5, 10, 15].map(|it| cells[row + it].clone()).concat()).collect();
    print_table("extension-tpch", &["Query", "Speed"].repeat(4), &rows);
}

/// Statements so short that only our cost shows. The stock server has not even loaded the library.
fn short_statements(cluster: &Cluster) {
    let script = cluster.root().join("one-row.sql");
    let one_row = "\\set key random(1, 1000)
        SELECT p_retailprice * 1.19 + 4.90 FROM part WHERE p_partkey = :key;\n";
    std::fs::write(&script, one_row).expect("a temporary file");
    let script = format!("--file={}", script.display());
    let partitions = cluster.root().join("partitions.sql");
    let lookup = "\\set key random(0, 999)\nSELECT * FROM parted WHERE key = :key;\n";
    std::fs::write(&partitions, lookup).expect("a temporary file");
    let partitions = format!("--file={}", partitions.display());
    cluster.sql(
        "CREATE ROLE stock SUPERUSER LOGIN; CREATE TABLE parted (key int) PARTITION BY LIST (key);
         DO $$ BEGIN FOR key IN 0..999 LOOP
             EXECUTE format('CREATE TABLE parted_%s PARTITION OF parted FOR VALUES IN (%1$s)', key);
         END LOOP; END $$;
         ALTER ROLE ALL SET plan_cache_mode = force_generic_plan",
    );
    let work = [
        ("`pgbench -S`", "--select-only", "-Msimple"),
        ("`pgbench -S`, prepared", "--select-only", "-Mprepared"),
        ("Arithmetic on one row", &script, "-Msimple"),
        ("The same, prepared", &script, "-Mprepared"),
        ("A generic plan over 1,000 partitions", &partitions, "-Mprepared"),
    ];
    let rows = work.map(|(name, script, protocol)| {
        let mut contenders = ["stock", "postgres"].map(|user| -> Contender<'_> {
            let mut pgbench = cluster.command("pgbench");
            let transactions = if quick() || script == partitions { "-t200" } else { "-t3000" };
            pgbench.env("PGUSER", user).args(["--no-vacuum", transactions, script, protocol]);
            Box::new(move || time(|| drop(stdout_of(&mut pgbench))))
        });
        let times = medians(3 * ROUNDS, &mut contenders);
        vec![name.to_owned(), factor(times[0] / times[1])]
    });
    print_table("extension-short", &["Statement", "Speed"], &rows);
}

fn main() {
    let cluster = prepare();
    if let Some(wanted) = std::env::args().nth(1) {
        return queries(&cluster, &wanted);
    }
    queries(&cluster, "");
    generated_reports(&cluster);
    other_tpch_queries(&cluster);
    short_statements(&cluster);
}
