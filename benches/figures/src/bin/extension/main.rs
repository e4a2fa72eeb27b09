//! Whole queries through psql, with the extension off and on. It installs the extension in the
//! PostgreSQL 18 of `ci/install`.

mod tpch;

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use pagesum_testkit::{
    Cluster, Contender, ROUNDS, bin_dir, factor, figure, medians, print_table, quick, stdout_of,
    time,
};

const OFF: &str = "-c pagesum.enable=off";
const ON: &str = "-c pagesum.enable=on";
const FLOATS: &str = "-c pagesum.enable=off -c search_path=floats";
const PARALLEL: &str = " -c max_parallel_workers_per_gather=1";

/// One psql that stays open. A new backend would spend much of a query on mapping shared buffers.
struct Psql(Child);

impl Psql {
    fn open(cluster: &Cluster, options: &str) -> Self {
        let mut psql = cluster.command("psql");
        psql.env("PGOPTIONS", options).args(["-XAtq", "-vON_ERROR_STOP=1"]);
        Self(psql.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("psql"))
    }

    fn run(&mut self, sql: &str) -> Vec<String> {
        writeln!(self.0.stdin.as_ref().expect("a pipe"), "{sql};\n\\echo END").expect("psql reads");
        let mut lines = BufReader::new(self.0.stdout.as_mut().expect("a pipe")).lines();
        let next = || Some(lines.next().expect("no error").expect("text")).filter(|it| it != "END");
        std::iter::from_fn(next).collect()
    }
}

impl Drop for Psql {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.0.wait();
    }
}

/// Milliseconds under each of the options. The first two must give the same rows.
fn race(cluster: &Cluster, options: &[&str], sql: &str) -> Vec<f64> {
    let mut sessions: Vec<_> = options.iter().map(|options| Psql::open(cluster, options)).collect();
    assert!(sessions[0].run(sql) == sessions[1].run(sql), "{sql}");
    let contender = |mut session: Psql| -> Contender<'_> {
        Box::new(move || 1e3 * time(|| drop(session.run(sql))))
    };
    medians(ROUNDS, &mut sessions.into_iter().map(contender).collect::<Vec<_>>())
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
    let floats = ["l_quantity", "l_extendedprice", "l_discount", "l_tax"];
    let floats = floats.map(|column| format!("ALTER {column} TYPE float8")).join(", ");
    cluster.sql(&format!(
        "CREATE EXTENSION pagesum; CREATE EXTENSION pg_prewarm; CREATE SCHEMA floats;
         CREATE TABLE floats.lineitem AS TABLE lineitem; ALTER TABLE floats.lineitem {floats};
         CREATE TABLE sales AS SELECT l_extendedprice p, l_discount d, l_tax t FROM lineitem;
         CREATE TABLE floats.sales AS SELECT p::float8, d::float8, t::float8 FROM sales;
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

fn queries(cluster: &Cluster) {
    let q1 = tpch::query(1);
    let work = [
        ("TPC-H Q1", q1.as_str(), true, ""),
        ("TPC-H Q1, on two processes", &q1, true, PARALLEL),
        ("`sum(p * (1 - d) * (1 + t))`", "SELECT sum(p * (1 - d) * (1 + t)) FROM sales", true, ""),
        ("`sum(p)`", "SELECT sum(p) FROM sales", true, ""),
        ("`stddev(p)`", "SELECT stddev(p) FROM sales", true, ""),
        ("`sum(p / (1 + t))`", "SELECT sum(p / (1 + t)) FROM sales", true, ""),
        ("One operator: `count(p * d)`", "SELECT count(p * d) FROM sales", true, ""),
        (
            "`avg(p)` over a moving window",
            "SELECT count(mean) FROM (SELECT avg(p) OVER (ROWS 9 PRECEDING) mean
                                      FROM (TABLE sales LIMIT 300000) some_rows) means",
            false,
            "",
        ),
        ("Products of 1,000 digits", "SELECT sum(a * b) FROM long", false, ""),
        ("Quotients of 1,000 digits", "SELECT sum(twice / b) FROM long", false, ""),
        ("Quotients of two such values", "SELECT sum(a / b) FROM long", false, ""),
    ];
    let rows = work.map(|(name, sql, has_floats, more)| {
        let options = [OFF, ON, FLOATS].map(|options| format!("{options}{more}"));
        let options: Vec<_> = options.iter().map(String::as_str).collect();
        let times = race(cluster, &options[..2 + usize::from(has_floats)], sql);
        let mut row =
            vec![name.into(), figure(times[0]), figure(times[1]), factor(times[0] / times[1])];
        row.push(times.get(2).map_or(String::new(), |&floats| figure(floats)));
        row
    });
    print_table("extension", &["Query", "Off, ms", "On, ms", "Speed", "float8, ms"], &rows);
}

fn other_tpch_queries(cluster: &Cluster) {
    let cells: Vec<_> = (2..=22)
        .map(|number| {
            let times = race(cluster, &[OFF, ON], &tpch::query(number));
            [format!("Q{number}"), factor(times[0] / times[1])]
        })
        .collect();
    let rows: Vec<_> =
        (0..7).map(|row| [0, 7, 14].map(|it| cells[row + it].clone()).concat()).collect();
    print_table("extension-tpch", &["Query", "Speed"].repeat(3), &rows);
}

/// Statements so short that only our cost shows. The stock server has not even loaded the library.
fn short_statements(cluster: &Cluster) {
    let script = cluster.root().join("one-row.sql");
    let one_row = "\\set key random(1, 1000)
        SELECT p_retailprice * 1.19 + 4.90 FROM part WHERE p_partkey = :key;\n";
    std::fs::write(&script, one_row).expect("a temporary file");
    let script = format!("--file={}", script.display());
    cluster.sql("CREATE ROLE stock SUPERUSER LOGIN");
    let transactions = if quick() { "-t100" } else { "-t5000" };
    let work = [
        ("`pgbench -S`", "--select-only", "-Msimple"),
        ("`pgbench -S`, prepared", "--select-only", "-Mprepared"),
        ("Arithmetic on one row", &script, "-Msimple"),
        ("The same, prepared", &script, "-Mprepared"),
    ];
    let rows = work.map(|(name, script, protocol)| {
        let mut contenders = ["stock", "postgres"].map(|user| -> Contender<'_> {
            let mut pgbench = cluster.command("pgbench");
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
    queries(&cluster);
    other_tpch_queries(&cluster);
    short_statements(&cluster);
}
