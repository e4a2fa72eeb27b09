//! No false alarm, and no check left out, on clusters and backups made while all kinds of work go on.
//! `ci/deep-campaign` runs many more seeds.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use fastrand::Rng;
use pagesum_testkit::{Cluster, bin_dir, stdout_of};

use super::super::backups::QUICKLY;
use super::{copy_of, piped_backup, started};
use crate::program::{Ran, pagesum, ran, run, run_on_stdin};

/// `#` stands for a table's number. Many of these fail at times, which is work too.
/// No database is moved, because a backup can really lose one that way. `ci/histories` covers that.
const STATEMENTS: &[&str] = &[
    "CREATE TABLE t# (n int, note text, spot point, tags int[])",
    "CREATE TABLE t# AS SELECT n, md5(n::text) note, point(n, n) spot, ARRAY[n % 9] tags FROM generate_series(1, 3000) n",
    "CREATE UNLOGGED TABLE t# AS SELECT n, '' note, point(n, n) spot, ARRAY[n] tags FROM generate_series(1, 2000) n",
    "CREATE TEMP TABLE mine# AS SELECT generate_series(1, 2000) n; VACUUM mine#",
    "INSERT INTO t# SELECT n, md5(n::text), point(n, 0), ARRAY[n] FROM generate_series(1, 3000) n",
    "INSERT INTO t# (note) SELECT string_agg(md5(n::text), '') FROM generate_series(1, 2000) n",
    "COPY t# (n) FROM PROGRAM 'seq 20000'",
    "BEGIN; TRUNCATE t#; COPY t# (n) FROM PROGRAM 'seq 9000' (FREEZE); COMMIT",
    "BEGIN; COPY t# (n) FROM PROGRAM 'seq 9000'; ROLLBACK",
    "UPDATE t# SET n = n + 1 WHERE n % 50 = 0",
    "DELETE FROM t# WHERE n > 500; VACUUM t#",
    "VACUUM t#",
    "VACUUM (FREEZE, ANALYZE) t#",
    "VACUUM FULL t#",
    "TRUNCATE t#",
    "DROP TABLE t#",
    "ALTER TABLE t# SET LOGGED",
    "ALTER TABLE t# SET UNLOGGED",
    "ALTER TABLE t# SET TABLESPACE space",
    "ALTER TABLE t# SET TABLESPACE pg_default",
    "CREATE INDEX b# ON t# (n)",
    "CREATE INDEX CONCURRENTLY h# ON t# USING hash (n)",
    "CREATE INDEX g# ON t# USING gist (spot)",
    "CREATE INDEX s# ON t# USING spgist (spot)",
    "CREATE INDEX i# ON t# USING gin (tags)",
    "CREATE INDEX r# ON t# USING brin (n)",
    "REINDEX TABLE CONCURRENTLY t#",
    "BEGIN; DROP TABLE t#; CREATE TABLE t# AS SELECT 1 n; ROLLBACK",
    "BEGIN; SAVEPOINT s; CREATE TABLE never# AS SELECT 1 n; ROLLBACK TO s; CREATE SEQUENCE q#; COMMIT",
    "BEGIN; CREATE TABLE p# AS SELECT generate_series(1, 999) n; PREPARE TRANSACTION 'p#'",
    "BEGIN; DROP TABLE p#; PREPARE TRANSACTION 'p#'",
    "COMMIT PREPARED 'p#'",
    "ROLLBACK PREPARED 'p#'",
    "CREATE MATERIALIZED VIEW m# AS SELECT generate_series(1, 999); REFRESH MATERIALIZED VIEW m#",
    "VACUUM FULL pg_class",
    "VACUUM FULL pg_database",
    "VACUUM FULL pg_index, pg_namespace",
    "VACUUM pg_class, pg_type",
    "CREATE DATABASE other",
    "DROP DATABASE other",
    "CHECKPOINT",
    "SELECT pg_switch_wal()",
];

static TARGETS: AtomicUsize = AtomicUsize::new(0);
static REPLAYED: AtomicUsize = AtomicUsize::new(0);

fn work(cluster: &Cluster, rng: &mut Rng, statements: usize) {
    let mut script = "SET lock_timeout = 50; SET deadlock_timeout = 20;\n".to_owned();
    for _ in 0..statements {
        script += &STATEMENTS[rng.usize(..STATEMENTS.len())].replace('#', &rng.u8(..4).to_string());
        script += ";\n";
    }
    let mut psql = cluster.command("psql");
    let mut psql = psql
        .arg("-Xq")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    // A crash may end it first.
    let _ = psql.stdin.take().unwrap().write_all(script.as_bytes());
    psql.wait().unwrap();
}

fn under_churn<R>(cluster: &Cluster, rng: &mut Rng, task: impl FnOnce() -> R) -> R {
    struct Over<'a>(&'a AtomicBool);
    impl Drop for Over<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let is_over = &AtomicBool::new(false);
    std::thread::scope(|scope| {
        for mut rng in [rng.fork(), rng.fork()] {
            scope.spawn(move || {
                while !is_over.load(Relaxed) {
                    work(cluster, &mut rng, 6);
                }
            });
        }
        let _over = Over(is_over);
        task()
    })
}

#[track_caller]
fn assert_sound(ran: Ran, what: &str, must_cover: &[&str]) {
    assert_eq!(ran.code, 0, "{what}: {}{}", ran.out, ran.err);
    let report = ran.json();
    let is_left_out =
        |name: &&str| report["not_covered"].as_array().unwrap().iter().any(|it| it == name);
    assert!(!must_cover.iter().any(is_left_out), "{what}: {report:#}");
    TARGETS.fetch_add(1, Relaxed);
    REPLAYED.fetch_add(report["replayed"].as_u64().unwrap() as usize, Relaxed);
}

/// A backup that copies an unlogged index while it is being built really cannot be restored.
fn has_missed_an_init_fork(ran: &Ran) -> bool {
    let report = ran.json();
    let found = report["discrepancies"].as_array().unwrap();
    report["damaged_files"] == 0
        && !found.is_empty()
        && found.iter().all(|it| it["detail"].as_str().unwrap().contains("unlogged relation"))
}

fn check(path: &Path, what: &str, must_cover: &[&str]) {
    assert_sound(run("verify --deep --json", path), what, must_cover);
}

/// A server may refuse a backup, as when a database vanishes under it. That makes no target.
fn try_backup(
    cluster: &Cluster,
    origin: &Cluster,
    name: &str,
    arguments: &str,
) -> Option<std::path::PathBuf> {
    let directory = origin.root().join(name);
    let mut command = cluster.command("pg_basebackup");
    command.args(QUICKLY).arg("-D").arg(&directory).args(arguments.split_whitespace());
    for link in cluster
        .data_dir()
        .join("pg_tblspc")
        .read_dir()
        .unwrap()
        .filter(|_| !arguments.contains("-Ft"))
    {
        let space = link.unwrap().path().read_link().unwrap();
        command.arg(format!("-T{}={}-space", space.display(), directory.display()));
    }
    command.output().unwrap().status.success().then_some(directory)
}

fn run_seed(seed: u64) {
    const ALL: &[&str] = &["wal", "lost_files", "lost_writes"];
    let (mut rng, major) = (Rng::with_seed(seed), 13 + (seed % 6) as u32);
    let what = |name: &str| format!("PAGESUM_SEED={seed}, PostgreSQL {major}, {name}");
    let cluster = started(
        major,
        &[
            "max_prepared_transactions = 8",
            "wal_keep_size = 2GB",
            if rng.bool() { "shared_buffers = 1MB" } else { "shared_buffers = 64MB" },
            if rng.bool() { "wal_compression = on" } else { "" },
            if major >= 17 { "summarize_wal = on" } else { "" },
        ],
    );
    let has_tablespace = rng.u8(..3) > 0;
    if has_tablespace {
        cluster.sql(&format!(
            "CREATE TABLESPACE space LOCATION '{}'",
            cluster.make_dir("space").display()
        ));
    }
    let seed_copy = try_backup(&cluster, &cluster, "seed", "-R").unwrap();
    let standby = copy_of(&cluster, &seed_copy);
    standby.start();
    work(&cluster, &mut rng, 60);

    let algorithm = ["CRC32C", "SHA256", "NONE"][rng.usize(..3)];
    let formats = [
        (&cluster, "plain", format!("--manifest-checksums={algorithm}")),
        (&cluster, "tars", "-Ft".into()),
        (&cluster, "bare", "--no-manifest -Xfetch --max-rate=60M".into()),
        (&standby, "of-standby", if rng.bool() { "--no-manifest" } else { "-Ft" }.into()),
        (
            &cluster,
            "increment",
            format!("--incremental={}/backup_manifest", cluster.root().join("plain").display()),
        ),
    ];
    let backups = under_churn(&cluster, &mut rng, || {
        check(&cluster.data_dir(), &what("running"), &[]);
        if !has_tablespace {
            let tar = piped_backup(&cluster, "piped", "", || {
                std::thread::sleep(Duration::from_millis(300))
            });
            let ran = run_on_stdin("verify --deep --json --manifest-checksums crc32c", &tar);
            assert_sound(ran, &what("piped"), &["wal", "other_files"]);
        }
        let wanted = formats.iter().take(if major >= 17 { 5 } else { 4 });
        let backups: Vec<_> = wanted
            .filter_map(|(from, name, flags)| {
                Some((*name, try_backup(from, &cluster, name, flags)?))
            })
            .collect();
        standby.stop();
        cluster.crash();
        backups
    });
    assert!(backups.len() >= 3, "{}", what("few backups"));
    for (name, directory) in &backups {
        let earlier = (*name == "increment").then(|| cluster.root().join("plain"));
        let ran = ran(pagesum("verify --deep --json").args(earlier).arg(directory));
        if !has_missed_an_init_fork(&ran) {
            assert_sound(ran, &what(name), &["wal", "earlier_backups"]);
        }
    }
    check(&standby.data_dir(), &what("stopped standby"), &["wal"]);
    check(&cluster.data_dir(), &what("crashed"), &[]);
    cluster.start();
    cluster.stop();
    check(&cluster.data_dir(), &what("recovered"), ALL);

    standby.start();
    // No session can start while the standby holds the lock of an unfinished `VACUUM FULL`.
    stdout_of(standby.command("pg_ctl").args(["promote", "--wait"]));
    if let Some(directory) =
        under_churn(&standby, &mut rng, || try_backup(&standby, &cluster, "promoted", "-Ft -z"))
    {
        let ran = run("verify --deep --json", &directory);
        if !has_missed_an_init_fork(&ran) {
            assert_sound(ran, &what("backup after a promotion"), &["wal", "other_files"]);
        }
    }
    standby.stop();
    check(&standby.data_dir(), &what("promoted"), ALL);
    if major < 18 && seed.is_multiple_of(5) {
        check(&upgrade(&cluster, major).data_dir(), &what("upgraded"), ALL);
    }
}

fn upgrade(old: &Cluster, major: u32) -> Cluster {
    old.start();
    for name in old.sql("SELECT gid FROM pg_prepared_xacts").lines() {
        old.sql(&format!("ROLLBACK PREPARED '{name}'"));
    }
    old.sql("DROP DATABASE IF EXISTS other");
    old.stop();
    let new = Cluster::init_with(bin_dir(18), ["--wal-segsize=1"]);
    let mut pg_upgrade = new.command("pg_upgrade");
    pg_upgrade.arg("--no-sync").arg("-b").arg(bin_dir(major)).arg("-d").arg(old.data_dir());
    stdout_of(pg_upgrade.arg("-D").arg(new.data_dir()));
    fs::remove_dir_all(old.data_dir()).unwrap();
    new
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn no_false_alarm() {
    let setting =
        |name: &str, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let first = setting("PAGESUM_SEED", 4);
    (first..first + setting("PAGESUM_TEST_SEEDS", 2)).for_each(run_seed);
    println!(
        "{} targets; replay explained {} places",
        TARGETS.load(Relaxed),
        REPLAYED.load(Relaxed)
    );
}
