//! A server at work.

use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use pagesum_testkit::stdout_of;

use super::{VERSIONS, file_of, populated};
use crate::fixture::{flip, overwrite};
use crate::program::{findings, run};

const CHECKERS: usize = 5;
/// With four versions and five checkers, 200 passes.
const PASSES: usize = 10;
const CHURN: [&str; 7] = [
    "CREATE TABLE churn AS SELECT generate_series(1, 30000) n",
    "VACUUM FULL churn, pgbench_tellers",
    "DELETE FROM churn WHERE n > 100",
    "VACUUM churn",
    "CHECKPOINT",
    "TRUNCATE churn, pgbench_history",
    "DROP TABLE churn",
];

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn load_raises_no_alarm_and_hides_no_damage() {
    for major in VERSIONS {
        let cluster = populated(major, true);
        let (data, table) = (cluster.data_dir(), file_of(&cluster, "kept"));
        stdout_of(cluster.command("pgbench").arg("-iq"));
        cluster.stop();
        cluster.configure(&["shared_buffers = 512kB", "bgwriter_delay = 10ms"]);
        flip(&table, 5000, 1);
        // This one claims to be from the far future, as if it had just been written.
        overwrite(&table, 8192, &[0x7f; 8]);
        let name = table.file_name().unwrap().to_str().unwrap();
        let planted = [0, 1].map(|block| format!("{name} {block} checksum_mismatch"));
        cluster.start();

        let mut pgbench = cluster.command("pgbench");
        pgbench.args(["-nN", "-c2", "-T600"]).stdout(Stdio::null()).stderr(Stdio::null());
        let mut pgbench = pgbench.spawn().unwrap();
        let done = AtomicBool::new(false);
        let check = |checker: usize| {
            let setting = ["", "--io worker", "-j1", "--io sync", "--direct"][checker];
            for _ in 0..PASSES {
                let report = run(&format!("verify --json {setting}"), &data).exits(1).json();
                assert_eq!(findings(&report, "damaged"), planted);
                assert_eq!(
                    [&report["error_count"], &report["undecided_pages"]],
                    [0, 0],
                    "{report}"
                );
                assert_eq!(report["targets"][0]["state"], "running");
            }
        };
        let results = thread::scope(|scope| {
            let statements = CHURN.iter().cycle().take_while(|_| !done.load(Ordering::Relaxed));
            scope.spawn(|| statements.for_each(|sql| drop(cluster.sql(sql))));
            let checkers: Vec<_> = (0..CHECKERS).map(|it| scope.spawn(move || check(it))).collect();
            let results: Vec<_> = checkers.into_iter().map(|checker| checker.join()).collect();
            done.store(true, Ordering::Relaxed);
            results
        });
        let kept_running = pgbench.try_wait().unwrap().is_none();
        pgbench.kill().and_then(|()| pgbench.wait()).unwrap();
        assert!(kept_running && results.iter().all(Result::is_ok));
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn tablespaces_may_come_and_go() {
    let cluster = pagesum_testkit::Cluster::init(18, true);
    cluster.start();
    let round = format!(
        "CREATE TABLESPACE brief LOCATION '{}';\n\
         CREATE TABLE t TABLESPACE brief AS SELECT 1;\nDROP TABLE t;\nDROP TABLESPACE brief;\n",
        cluster.make_dir("brief").display()
    );
    std::fs::write(cluster.root().join("churn.sql"), round.repeat(150)).unwrap();
    let mut psql = cluster.command("psql");
    let mut psql = psql.args(["-Xq", "-vON_ERROR_STOP=1", "-fchurn.sql"]).spawn().unwrap();
    while psql.try_wait().unwrap().is_none() {
        // The fewer files a check has to read, the more often it meets a change.
        run("verify -d 0", cluster.data_dir()).exits(0);
        run("verify", cluster.data_dir()).exits(0);
    }
    assert!(psql.wait().unwrap().success());
}
