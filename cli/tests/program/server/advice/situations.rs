//! Advice for each state of a target, and for damage that the generator does not make.

use std::fs;
use std::path::PathBuf;

use pagesum_testkit::{Cluster, stdout_of};

use super::{actions, follow_advice, new_cluster, resize, steps};
use crate::fixture::flip;
use crate::program::{pagesum, ran, run};
use crate::server::file_of;

/// A running cluster with a table `t` of 222 blocks, and its file.
fn with_table(major: u32) -> (Cluster, PathBuf) {
    let cluster = new_cluster(major, "UTF8");
    cluster.start();
    cluster.sql(
        "CREATE TABLE t AS SELECT generate_series(1, 50000) n;
         CREATE TABLE child () INHERITS (t); INSERT INTO child SELECT -n FROM t",
    );
    cluster.sql("SELECT count(*) FROM t; CHECKPOINT");
    let file = file_of(&cluster, "t");
    (cluster, file)
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn rows_that_are_good_only_in_memory_are_rescued_first() {
    let (cluster, file) = with_table(13);
    // After a restart, only block 3 is read into memory.
    cluster.stop();
    cluster.start();
    cluster.sql("SELECT n FROM ONLY t WHERE ctid = '(3,1)'");
    [3, 5].into_iter().for_each(|block| flip(&file, block * 8192 + 8, 1));
    let report =
        run("verify --json --recheck-ms 1", cluster.data_dir()).exits(1).says("Do not restart");
    assert_eq!(actions(&report.json())[..2], ["preserve", "rescue"]);

    let results = follow_advice(&cluster, "");
    let salvaged = &results.iter().find(|it| it.0 == "salvage").unwrap().1.out;
    assert!(salvaged.lines().count() == 2 * 226 && !salvaged.contains('-'), "{salvaged}");
    let oid = cluster.sql("SELECT 't'::regclass::oid");
    let rescued = format!("SELECT min(n), count(*) FROM pagesum_rescue.rows_{oid}_{oid}");
    assert_eq!(cluster.sql(&rescued), "679|226");
    assert_eq!(cluster.sql("SELECT count(*) FROM ONLY t"), (50000 - 226).to_string());
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_cut_loses_every_later_block() {
    let (cluster, file) = with_table(18);
    cluster.stop();
    resize(&file, 10 * 8192 + 4000);
    for flags in ["", "--pages-only", "--json-lines"] {
        run(&format!("verify {flags}"), cluster.data_dir())
            .exits(1)
            .says("block 10 and all after it");
    }
    // Later segments would not be seen, so a file alone gets no rewrite.
    let alone = run("verify --json", &file).exits(1).json();
    assert_eq!(actions(&alone), ["save_files", "check_all", "assess"]);
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn the_rows_after_a_gap_are_kept_however_short_the_report() {
    let cluster = new_cluster(18, "UTF8");
    cluster.start();
    cluster.sql("CREATE TABLE long (n int)");
    let first = file_of(&cluster, "long");
    cluster.stop();
    // A hole saves writing a gigabyte. The server appends to it.
    resize(&first, 1 << 30);
    cluster.start();
    cluster.sql("INSERT INTO long SELECT generate_series(1, 2000)");
    let later = cluster.sql("SELECT count(*) FROM long WHERE ctid >= '(131072,0)'");
    cluster.stop();
    resize(&first, 8192);
    follow_advice(&cluster, "--max-report 0");
    assert!(later != "0" && cluster.sql("SELECT count(*) FROM long") == later);
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn only_a_primary_is_told_to_repair_itself() {
    let (primary, file) = with_table(18);
    let inner = file.strip_prefix(primary.data_dir()).unwrap();
    let copy = |flags: &[&str]| {
        primary.sibling(|data| {
            let mut command = primary.command("pg_basebackup");
            stdout_of(command.args(["-cfast", "--no-sync", "-D"]).arg(data).args(flags));
        })
    };
    let (backup, standby) = (copy(&[]), copy(&["-R"]));
    standby.start();
    primary.crash();
    [&primary, &backup, &standby].iter().for_each(|it| flip(&it.data_dir().join(inner), 8, 1));
    let advice = |flags: &str, cluster: &Cluster| {
        let report = run(&format!("verify --json --recheck-ms 1 {flags}"), cluster.data_dir());
        actions(&report.exits(1).json()).join(" ")
    };
    assert_eq!(advice("", &backup), "assess replace_backup");
    assert_eq!(advice("", &standby), "preserve assess rebuild_standby");
    standby.stop();
    assert_eq!(advice("", &standby), "preserve assess rebuild_standby");
    assert_eq!(advice("--pages-only", &primary), "preserve assess recover");

    let both = ran(pagesum("verify --json").arg(backup.data_dir()).arg(standby.data_dir())).json();
    for (action, cluster) in [("replace_backup", &backup), ("rebuild_standby", &standby)] {
        let step = steps(&both).iter().find(|it| it["action"] == action).unwrap();
        assert_eq!(step["target"], cluster.data_dir().to_str().unwrap());
    }
    assert_eq!(
        [&both["targets"][0]["is_standby"], &both["targets"][1]["is_standby"]],
        [false, true]
    );
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_catalog_is_never_zeroed() {
    let (cluster, file) = with_table(18);
    let catalog = file_of(&cluster, "pg_proc");
    cluster.stop();
    [&file, &catalog].iter().for_each(|it| flip(it, 8, 1));
    let report = run("verify --json", cluster.data_dir()).exits(1).json();
    assert_eq!(actions(&report), ["save_files", "restore", "assess"]);
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn version_12_gets_new_statistics_and_a_sequence_without_a_column_repeats_no_number() {
    let (cluster, _) = with_table(12);
    cluster.sql("CREATE SEQUENCE tickets; SELECT nextval('tickets')");
    let files = ["pg_statistic", "tickets"].map(|name| file_of(&cluster, name));
    cluster.stop();
    files.iter().for_each(|it| flip(it, 8, 1));
    follow_advice(&cluster, "");
    ran(cluster.command("psql").args(["-c", "SELECT nextval('tickets')"]))
        .exits(1)
        .says("maximum value");
    assert_eq!(cluster.sql("SELECT count(*) FROM pg_stats WHERE tablename = 't'"), "2");
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn the_servers_own_files_are_made_again() {
    let (cluster, file) = with_table(18);
    cluster.sql("SELECT pg_create_physical_replication_slot('standby')");
    cluster.stop();
    let data = cluster.data_dir();
    fs::remove_file(file.with_file_name("PG_VERSION")).unwrap();
    fs::write(data.join("PG_VERSION"), "").unwrap();
    fs::remove_dir(data.join("pg_notify")).unwrap();
    fs::remove_dir_all(data.join("pg_logical/mappings")).unwrap();
    flip(&data.join("pg_replslot/standby/state"), 30, 1);
    follow_advice(&cluster, "");
    run("verify", cluster.data_dir()).exits(0);
    cluster.start();
    assert_eq!(cluster.sql("SELECT count(*) FROM ONLY t"), "50000");
}
