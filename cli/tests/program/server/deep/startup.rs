//! The files that a server needs in order to start, with the server as the judge.

use std::fs;
use std::path::Path;

use pagesum_testkit::{Cluster, stdout_of};

use super::super::backups::backup;
use super::{
    KEEP_WAL, VERSIONS, assert_finds, copy_of, cutting, flipping, losing, pack, restores, started,
    with_changed,
};
use crate::program::{run, run_on_stdin};

/// The directories of a data directory, apart from the databases.
fn directories(top: &Path) -> Vec<String> {
    let paths =
        ["", "pg_logical", "pg_multixact", "pg_wal"].map(|it| fs::read_dir(top.join(it)).unwrap());
    let paths =
        paths.into_iter().flatten().map(|entry| entry.unwrap().path()).filter(|it| it.is_dir());
    paths.map(|path| path.strip_prefix(top).unwrap().display().to_string()).collect()
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_directory_is_required_exactly_if_the_server_needs_it() {
    for major in [13, 18] {
        let cluster = started(major, &["shared_buffers = 1MB"]);
        let directory = backup(&cluster, "backup", "--no-manifest");
        let (restored, mut required) = (copy_of(&cluster, &directory), 0);
        for name in directories(&directory) {
            let _ = fs::remove_dir_all(restored.data_dir());
            let data = restored.data_dir();
            stdout_of(std::process::Command::new("cp").arg("-a").arg(&directory).arg(&data));
            restored.configure(&[&format!(
                "unix_socket_directories = '{}'",
                restored.root().display()
            )]);
            fs::remove_dir_all(data.join(&name)).unwrap();
            let code = run("verify", &data).code;
            let works = restored.try_start().status.success()
                && restored
                    .command("psql")
                    .args(["-XcCHECKPOINT"])
                    .output()
                    .unwrap()
                    .status
                    .success();
            let _ = restored.command("pg_ctl").args(["stop", "--mode=immediate"]).output();
            assert_eq!(code, i32::from(!works), "{major} {name}: {}", restored.log());
            required += code;
        }
        assert!(required >= 14, "{required}");
        fs::remove_dir(directory.join("pg_notify")).unwrap();
        assert_finds(&pack(&directory, "backup.tar"), "lost_directory");
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_corrupt_state_file_is_what_the_server_refuses() {
    for major in VERSIONS {
        let cluster = started(major, &["max_prepared_transactions = 1"]);
        cluster.sql("SELECT pg_create_physical_replication_slot('slot', true)");
        cluster.sql("SELECT pg_replication_origin_create('o'); SELECT pg_replication_origin_advance('o', '0/1')");
        let mut psql = cluster.command("psql");
        psql.args(["-XAtq", "-cBEGIN; CREATE TABLE t ()", "-cSELECT pg_relation_filepath('t')"]);
        let table =
            cluster.data_dir().join(stdout_of(psql.args(["-c", "PREPARE TRANSACTION 'p'"])).trim());
        cluster.stop();
        let data = cluster.data_dir();
        let prepared = data.join("pg_twophase").read_dir().unwrap().next().unwrap().unwrap().path();
        let (slot, version) = (data.join("pg_replslot/slot/state"), data.join("PG_VERSION"));
        let refused = |kind: &str| {
            assert_finds(&data, kind);
            assert!(!restores(&cluster, &data, "SELECT"), "{kind}");
        };
        assert_finds(&data, "");
        for file in [&prepared, &slot, &data.join("pg_logical/replorigin_checkpoint")] {
            with_changed(file, flipping(20), || refused("bad_server_file"));
            with_changed(file, cutting(10), || drop(assert_finds(&data, "bad_server_file")));
        }
        with_changed(&version, flipping(1), || refused("bad_server_file"));
        with_changed(&version, losing, || refused("lost_file"));
        with_changed(&table, losing, || drop(assert_finds(&data, "missing_file")));
        with_changed(&slot, losing, || refused("lost_file"));
        with_changed(&data.join("pg_multixact/offsets/0000"), losing, || refused("lost_status"));
    }
}

/// Continues a stopped cluster with another option of pg_resetwal.
fn skip_to(cluster: &Cluster, option: &str, value: &str) {
    cluster.stop();
    stdout_of(cluster.command("pg_resetwal").args([option, value]).arg(cluster.data_dir()));
    cluster.start();
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_gap_in_the_status_logs_is_a_loss_exactly_if_a_row_needs_it() {
    for major in [13, 18] {
        let cluster = started(major, &[]);
        cluster.sql("CREATE TABLE t (n int)");
        skip_to(&cluster, "-x", "0x100000");
        cluster.sql("INSERT INTO t VALUES (1)");
        skip_to(&cluster, "-x", "0x300000");
        cluster.sql("CREATE TABLE u (n int); INSERT INTO u VALUES (1)");
        cluster.sql("BEGIN; SELECT FROM u FOR SHARE; SAVEPOINT s; UPDATE u SET n = 2; COMMIT");
        cluster.stop();
        let data = cluster.data_dir();
        // The file 0002 has never existed.
        assert_finds(&data, "");
        assert_finds(&pack(&data, "all.tar"), "");
        run_on_stdin("verify", &pack(&data, "all.tar")).exits(2).says("pipe cannot be read again");
        for (file, query) in [("pg_xact/0001", "TABLE t"), ("pg_multixact/members/0000", "TABLE u")]
        {
            with_changed(&data.join(file), losing, || {
                assert_finds(&data, "lost_status");
                assert_finds(&pack(&data, "all.tar"), "lost_status");
                assert!(!restores(&cluster, &data, query));
            });
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_backup_needs_its_status_log_and_a_label_that_the_server_can_read() {
    let cluster = started(18, &[KEEP_WAL]);
    let directory = backup(&cluster, "backup", "--no-manifest");
    let refused = |kind: &str| {
        assert_finds(&directory, kind);
        assert!(!restores(&cluster, &directory, "SELECT"), "{kind}");
    };
    with_changed(&directory.join("pg_xact/0000"), losing, || refused("lost_status"));
    for len in [0, 30, 70] {
        with_changed(&directory.join("backup_label"), cutting(len), || refused("bad_server_file"));
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_file_that_cannot_be_read_is_neither_sound_nor_damaged() {
    let cluster = started(18, &[]);
    cluster.stop();
    let data = cluster.data_dir();
    for file in [
        "pg_xact/0000",
        "base/5/pg_filenode.map",
        "global/pg_filenode.map",
        "pg_multixact/offsets",
        "pg_wal",
    ] {
        let inject =
            format!("-P {} -e trace=openat -e inject=openat:error=EIO", data.join(file).display());
        let mut command =
            super::super::faults::traced(&cluster.root().join("trace"), &inject, "verify");
        crate::program::ran(command.arg(&data)).exits(2).says(file);
    }
    for file in ["pg_xact/0000", "PG_VERSION", "base/1/pg_filenode.map"] {
        with_changed(&data.join(file), losing, || {
            std::os::unix::fs::symlink("/dev/null", data.join(file)).unwrap();
            run("verify", &data).exits(2).says(file);
            run("verify", pack(&data, "all.tar")).exits(2).says(file);
        });
    }
}
