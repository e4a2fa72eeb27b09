//! Crashes, standbys, timelines and databases that move, with a real recovery as the judge.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use pagesum_testkit::{Cluster, stdout_of};

use super::super::backups::backup;
use super::low_level::{copy, low_level_backup};
use super::{
    KEEP_WAL, assert_finds, copy_of, cutting, flipping, kinds, losing, pack, path_in, restores,
    segments, started, with_changed,
};
use crate::fixture::flip;
use crate::program::{Ran, pagesum, ran, run};

const FILL: &str = "CREATE TABLE t AS SELECT generate_series(1, 2000) n; CREATE INDEX ON t (n)";

fn wait_until(cluster: &Cluster, condition: &str) {
    while cluster.sql(&format!("SELECT {condition}")) != "t" {}
}

fn catch_up(standby: &Cluster, primary: &Cluster) {
    let end = primary.sql("SELECT pg_current_wal_lsn()");
    wait_until(standby, &format!("pg_last_wal_replay_lsn() >= '{end}'"));
}

fn standby_of(primary: &Cluster) -> Cluster {
    let standby = copy_of(primary, &backup(primary, "standby", "-R"));
    standby.start();
    standby
}

/// The segments in a backup from the one in which it begins.
fn needed_segments(backup: &Path) -> Vec<PathBuf> {
    let label = fs::read_to_string(backup.join("backup_label")).unwrap();
    let first = backup.join("pg_wal").join(&label.split_once("(file ").unwrap().1[..24]);
    segments(backup).into_iter().filter(|segment| *segment >= first).collect()
}

fn with_archive(archive: &Path, target: &Path) -> Ran {
    ran(pagesum("verify --json --wal-dir").arg(archive).arg(target))
}

fn restore_from(cluster: &Cluster, backup: &Path, archive: &Path, signal: &str) -> Cluster {
    let restored = copy_of(cluster, backup);
    restored.configure(&[&format!("restore_command = 'cp {}/%f %p'", archive.display())]);
    fs::write(restored.data_dir().join(signal), "").unwrap();
    restored
}

/// The directory of a database, from the top of the data directory.
fn home_of(cluster: &Cluster, database: &str) -> PathBuf {
    let mut psql = cluster.command("psql");
    let file = stdout_of(psql.args(["-XAtcSELECT pg_relation_filepath('pg_class')", database]));
    Path::new(file.trim()).parent().unwrap().into()
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn replay_does_not_make_up_for_a_lost_init_fork() {
    let cluster = started(18, &[]);
    cluster.sql("CREATE UNLOGGED TABLE t AS SELECT 1 n; CREATE INDEX ON t USING brin (n)");
    let (data, table) = (cluster.data_dir(), path_in(&cluster.data_dir(), &cluster, "t"));
    cluster.crash();
    assert_finds(&data, "");
    with_changed(format!("{}_init", table.display()).as_ref(), losing, || {
        assert_finds(&data, "lost_file");
        assert!(!restores(&cluster, &data, "TABLE t"));
    });
    // The index now has only its metapage.
    cluster.start();
    cluster.stop();
    assert_finds(&data, "");
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_crashed_cluster_needs_its_wal_from_the_redo_point_on() {
    for major in [13, 18] {
        let cluster = started(major, &[KEEP_WAL]);
        cluster.sql(FILL);
        cluster.sql("VACUUM t");
        cluster.sql("CHECKPOINT");
        let (data, table) = (cluster.data_dir(), path_in(&cluster.data_dir(), &cluster, "t"));
        let current = || {
            data.join("pg_wal").join(cluster.sql("SELECT pg_walfile_name(pg_current_wal_lsn())"))
        };
        let first = current();
        cluster.sql("UPDATE t SET n = 0 WHERE n = 1");
        cluster.sql("CREATE TABLE more AS SELECT generate_series(1, 40000) n");
        let last = current();
        cluster.crash();
        let middle = segments(&data).into_iter().find(|it| first < *it && *it < last).unwrap();
        assert_finds(&data, "");
        for file in [&first, &middle] {
            with_changed(file, losing, || {
                assert_finds(&data, "lost_wal");
                assert!(!restores(&cluster, &data, "TABLE more"));
            });
        }
        with_changed(&middle, flipping(8192 + 8), || drop(assert_finds(&data, "bad_wal")));
        // Replay has an image of the first page, and the server resets a page of a map.
        for fork in ["", "_fsm", "_vm"] {
            flip(format!("{}{fork}", table.display()).as_ref(), 5000, 1);
        }
        assert_eq!(assert_finds(&data, "")["replayed"], 3);
        assert!(restores(&cluster, &data, "INSERT INTO t TABLE t"));
        flip(&table, 3 * 8192 + 5000, 1);
        assert_finds(&data, "checksum_mismatch");
        assert!(!restores(&cluster, &data, "TABLE t"));
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_rewound_cluster_is_sound() {
    for major in [13, 18] {
        let primary = started(major, &[KEEP_WAL]);
        primary.sql(FILL);
        let standby = standby_of(&primary);
        catch_up(&standby, &primary);
        standby.sql("SELECT pg_promote()");
        standby.sql("DELETE FROM t WHERE n < 100; CREATE TABLE ahead ()");
        primary.sql("CREATE TABLE lost AS TABLE t");
        primary.stop();
        standby.stop();
        let mut rewind = primary.command("pg_rewind");
        stdout_of(
            rewind
                .arg("-ND")
                .arg(primary.data_dir())
                .arg("--source-pgdata")
                .arg(standby.data_dir()),
        );
        assert_finds(&primary.data_dir(), "");
        assert!(restores(&primary, &primary.data_dir(), "TABLE ahead"));
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_backup_without_wal_needs_the_archive_in_any_layout() {
    let cluster = started(18, &[KEEP_WAL]);
    let directory = low_level_backup(&cluster, "backup", |backup| {
        copy(&cluster, "", backup);
        cluster.sql("CREATE TABLE t AS SELECT generate_series(1, 40000) n");
    });
    let (archive, wal) = (cluster.make_dir("wals"), segments(&directory));
    let needed = &needed_segments(&directory)[1];
    for segment in &wal {
        // Barman's form: a subdirectory, and gzip without a suffix.
        let name = segment.file_name().unwrap().to_str().unwrap();
        fs::create_dir_all(archive.join(&name[..16])).unwrap();
        let packed = Command::new("gzip").arg("-1c").arg(segment).output().unwrap().stdout;
        fs::write(archive.join(&name[..16]).join(name), packed).unwrap();
        fs::remove_file(segment).unwrap();
    }
    run("verify", &directory).exits(2).says("--wal-dir");
    run("verify", backup(&cluster, "bare", "-Xnone -Ft")).exits(2).says("--wal-dir");
    with_archive(&archive, &directory).exits(0);
    with_archive(&cluster.make_dir("unknown"), &directory).exits(2);
    let name = needed.file_name().unwrap().to_str().unwrap();
    let file = archive.join(&name[..16]).join(name);
    with_changed(&file, cutting(1000), || drop(with_archive(&archive, &directory).exits(1)));
    fs::rename(&file, file.with_extension("gpg")).unwrap();
    with_archive(&archive, &directory).exits(2).says("form that is not read");
    fs::remove_file(file.with_extension("gpg")).unwrap();
    assert_eq!(kinds(&with_archive(&archive, &directory).exits(1).json()), "lost_wal");
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_standby_that_was_stopped_before_consistency_needs_more_wal() {
    let cluster = started(18, &[KEEP_WAL]);
    let directory = low_level_backup(&cluster, "backup", |backup| {
        copy(&cluster, "", backup);
        cluster.sql("CREATE TABLE t AS SELECT generate_series(1, 40000) n");
    });
    needed_segments(&directory)[1..].iter().for_each(|it| fs::remove_file(it).unwrap());
    let standby = restore_from(&cluster, &directory, &cluster.make_dir("empty"), "standby.signal");
    stdout_of(standby.command("pg_ctl").args(["start", "--no-wait", "--log=server.log"]));
    while !standby.log().contains("waiting for WAL") {
        assert!(!standby.log().contains("shut down"), "{}", standby.log());
    }
    standby.stop();
    let report = run("verify --json", standby.data_dir()).exits(2).json();
    assert_eq!(report["errors"][0]["reason"], "needs_more_wal");
    with_archive(&cluster.data_dir().join("pg_wal"), &standby.data_dir()).exits(0);
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn recovery_follows_the_timelines_as_the_server_does() {
    let primary = started(18, &[KEEP_WAL]);
    let early = backup(&primary, "early", "");
    let standby = standby_of(&primary);
    primary.sql(FILL);
    primary.sql("SELECT pg_create_restore_point('before'); CREATE TABLE later ()");
    catch_up(&standby, &primary);
    standby.sql("SELECT pg_promote()");
    standby.sql("SELECT pg_switch_wal()");
    standby.stop();
    let archive = standby.data_dir().join("pg_wal");
    let fork = segments(&standby.data_dir())
        .into_iter()
        .find(|it| it.file_name().unwrap().as_encoded_bytes()[7] == b'2')
        .unwrap();
    let on_old_timeline = format!("00000001{}", &fork.file_name().unwrap().to_str().unwrap()[8..]);
    fs::remove_file(archive.join(on_old_timeline)).unwrap();

    // It stops before the fork, in a segment that exists only under the new timeline.
    let stopped = restore_from(&primary, &early, &archive, "recovery.signal");
    stopped.configure(&["recovery_target_name = 'before'"]);
    stopped.start();
    wait_until(&stopped, "pg_get_wal_replay_pause_state() = 'paused'");
    stopped.sql("CHECKPOINT");
    stopped.stop();
    assert_finds(&stopped.data_dir(), "");
    with_archive(&archive, &early).exits(0);

    // The old primary goes on, so its next backup lies after the fork.
    for (name, arguments) in [("late", ""), ("unlisted", "--no-manifest")] {
        let late = backup(&primary, name, arguments);
        let report =
            with_archive(&archive, &late).exits(1).says("recovery_target_timeline = '1'").json();
        assert_eq!(kinds(&report), "wrong_timeline");
        assert_finds(&late, "");
        let restored = restore_from(&primary, &late, &archive, "recovery.signal");
        assert!(!restored.try_start().status.success());
        restored.configure(&["recovery_target_timeline = '1'"]);
        let _ = fs::remove_file(restored.data_dir().join("backup_manifest"));
        with_archive(&archive, &restored.data_dir()).exits(0);
        restored.start();
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_file_that_was_copied_after_the_end_is_found() {
    let cluster = started(18, &[KEEP_WAL]);
    cluster.sql(FILL);
    let directory = low_level_backup(&cluster, "backup", |backup| copy(&cluster, "", backup));
    assert!(restores(&cluster, &directory, "TABLE t"));
    cluster.sql("INSERT INTO t VALUES (0)");
    cluster.sql("CHECKPOINT");
    copy(&cluster, path_in("".as_ref(), &cluster, "t"), &directory);
    let agree = "SET enable_seqscan = off; SELECT 1 / count(*) FROM t WHERE n = 0";
    assert_eq!(
        assert_finds(&directory, "page_after_wal")["discrepancies"][0]["relation"],
        "public.t"
    );
    assert!(!restores(&cluster, &directory, agree));
    with_archive(&cluster.data_dir().join("pg_wal"), &directory)
        .exits(0)
        .says("must not stop before");
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_new_standby_is_not_held_to_the_manifest_that_it_was_made_from() {
    let primary = started(18, &[KEEP_WAL]);
    let standby = standby_of(&primary);
    let directory = low_level_backup(&standby, "backup", |backup| copy(&standby, "", backup));
    assert!(directory.join("backup_manifest").exists());
    assert!(assert_finds(&directory, "")["targets"][0]["manifest"].is_null());
    assert!(assert_finds(&backup(&standby, "again", ""), "")["targets"][0]["manifest"].is_string());
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_database_that_moves_during_a_backup_is_only_as_good_as_its_first_place() {
    for major in [15, 18] {
        let cluster = started(major, &[KEEP_WAL, "allow_in_place_tablespaces = on"]);
        cluster.sql("CREATE TABLESPACE space LOCATION ''");
        cluster.sql("CREATE DATABASE shop");
        let table = stdout_of(cluster.command("psql").args([
            "-XAtq",
            "-c",
            FILL,
            "-cSELECT pg_relation_filenode('t')",
            "shop",
        ]));
        let read = "\\connect shop";
        let move_to = |to: &str| cluster.sql(&format!("ALTER DATABASE shop SET TABLESPACE {to}"));
        let home = home_of(&cluster, "shop");
        let before = low_level_backup(&cluster, "before", |backup| {
            copy(&cluster, "", backup);
            move_to("space");
        });
        assert_finds(&before, "");
        assert!(restores(&cluster, &before, read));
        with_changed(&before.join(home).join(table.trim()), cutting(8192), || {
            assert_finds(&before, "lost_tail");
            assert_finds(&pack(&before, "before.tar"), "lost_tail");
        });
        // All its files are in the backup, and replay replaces them with a copy of nothing.
        let after = low_level_backup(&cluster, "after", |backup| {
            move_to("pg_default");
            copy(&cluster, "", backup);
        });
        assert_finds(&after, "lost_database");
        assert!(!restores(&cluster, &after, read));
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_lost_archive_of_a_tablespace_is_found_without_a_manifest() {
    let cluster = started(18, &["allow_in_place_tablespaces = on"]);
    cluster.sql("CREATE TABLESPACE inside LOCATION ''");
    cluster.sql("CREATE TABLE t TABLESPACE inside AS SELECT 1");
    let tars = backup(&cluster, "tars", "-Ft --no-manifest");
    assert_finds(&tars, "");
    let oid = cluster.sql("SELECT oid FROM pg_tablespace WHERE spcname = 'inside'");
    with_changed(&tars.join(format!("{oid}.tar")), losing, || {
        drop(assert_finds(&tars, "missing_file"))
    });
    with_changed(&tars.join("base.tar"), losing, || drop(assert_finds(&tars, "bad_control")));
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_write_to_the_last_page_does_not_excuse_the_loss_of_the_others() {
    let cluster = started(16, &[]);
    cluster
        .sql("CREATE TABLE t (n int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 10000)");
    let files = ["t", "t_pkey"].map(|name| path_in(&cluster.data_dir(), &cluster, name));
    cluster.sql("CHECKPOINT");
    cluster.sql("INSERT INTO t VALUES (10001)");
    cluster.crash();
    assert_finds(&cluster.data_dir(), "");
    for (file, len) in files.iter().zip([0, 10 * 8192]) {
        with_changed(file, cutting(len), || drop(assert_finds(&cluster.data_dir(), "lost_tail")));
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_file_that_minimal_wal_cannot_restore_is_not_sound() {
    let cluster = started(14, &["wal_level = minimal", "max_wal_senders = 0"]);
    cluster.sql("CREATE TABLE t AS SELECT generate_series(1, 100000) n");
    let file = path_in(&cluster.data_dir(), &cluster, "t");
    cluster.crash();
    assert_finds(&cluster.data_dir(), "");
    fs::remove_file(file).unwrap();
    run("verify", cluster.data_dir()).exits(2).says("wal_level = minimal");
}
