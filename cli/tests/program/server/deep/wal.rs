//! The WAL that a target needs, and what it settles.

use std::fs;
use std::process::{Command, Stdio};

use pagesum_testkit::stdout_of;

use super::{
    KEEP_WAL, VERSIONS, assert_finds, copy_of, cutting, flipping, kinds, losing, pack, path_in,
    piped_backup, restores, segments, started, unpack, with_changed,
};
use crate::fixture::flip;
use crate::program::{pagesum, ran, run, run_on_stdin};
use crate::server::backups::backup;

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn damage_to_the_wal_is_what_pg_waldump_sees() {
    for major in VERSIONS {
        let cluster = started(major, &[KEEP_WAL, "wal_compression = on"]);
        let tar = piped_backup(&cluster, "backup.tar", "", || {
            cluster
                .sql("CREATE TABLE t AS SELECT generate_series(1, 30000) n; CREATE INDEX ON t (n)");
            cluster.sql("SELECT pg_switch_wal()");
            // One record over several segments.
            cluster.sql("SELECT pg_logical_emit_message(false, 'p', repeat('x', 2500000))");
        });
        let directory = unpack(&cluster, &tar, "backup");
        let target = &assert_finds(&directory, "")["targets"][0];
        let dumps = || {
            let mut pg_waldump = cluster.command("pg_waldump");
            pg_waldump.args([
                "-q",
                "-s",
                target["wal_start"].as_str().unwrap(),
                "-e",
                target["wal_end"].as_str().unwrap(),
            ]);
            pg_waldump.arg("-p").arg(directory.join("pg_wal")).output().unwrap().status.success()
        };
        let all = segments(&directory);
        assert!(dumps() && all.len() > 4);
        let (mut rng, mut found) = (fastrand::Rng::with_seed(major.into()), 0);
        for _ in 0..40 {
            let (segment, page) =
                (&all[rng.usize(..all.len())], 8192 * (rng.usize(..128) >> rng.u8(..8)));
            // Not the timeline or the system, which pg_waldump does not compare.
            let at = page
                + [rng.usize(..4), rng.usize(8..20), rng.usize(40..8192), 8191][rng.usize(..4)];
            with_changed(segment, flipping(at), || {
                let is_damaged = run("verify -f 1259", &directory).code == 1;
                assert_eq!(is_damaged, !dumps(), "{segment:?} at {at}");
                found += usize::from(is_damaged);
            });
        }
        assert!((15..40).contains(&found), "{found}");
        let finds = |kind| {
            assert_finds(&directory, kind);
            assert_eq!(
                kinds(
                    &run_on_stdin(
                        "verify --json --manifest-checksums crc32c",
                        &pack(&directory, "again.tar")
                    )
                    .json()
                ),
                kind
            );
        };
        for at in [4, 24, 8192 + 4] {
            with_changed(&all[1], flipping(at), || finds("bad_wal"));
        }
        with_changed(&all[1], cutting(8192), || finds("bad_wal"));
        let swapping = |bytes: &mut Vec<u8>| {
            *bytes = fs::read(&all[0]).unwrap();
            true
        };
        with_changed(&all[1], swapping, || finds("bad_wal"));
        with_changed(&all[1], losing, || {
            finds("lost_wal");
            assert!(!restores(&cluster, &directory, "TABLE t"));
        });
        assert!(restores(&cluster, &directory, "TABLE t"));

        // Without a manifest, only the WAL tells where it ends.
        with_changed(&directory.join("backup_manifest"), losing, || {
            finds("");
            with_changed(all.last().unwrap(), losing, || finds("lost_wal"));
        });
        let archive = cluster.make_dir("archive");
        all.iter().for_each(|it| fs::rename(it, archive.join(it.file_name().unwrap())).unwrap());
        stdout_of(Command::new("gzip").arg(archive.join(all[1].file_name().unwrap())));
        assert_finds(&directory, "lost_wal");
        for path in [&directory, &pack(&directory, "again.tar")] {
            ran(pagesum("verify --wal-dir").arg(&archive).arg(path)).exits(0);
        }
        // An unfinished copy gives way to the archive's, and a directory is no segment.
        fs::write(&all[0], []).unwrap();
        for path in [&directory, &pack(&directory, "again.tar")] {
            ran(pagesum("verify --wal-dir").arg(&archive).arg(path)).exits(0);
        }
        fs::remove_file(&all[0]).unwrap();
        all.iter().for_each(|it| fs::create_dir(it).unwrap());
        assert_finds(&directory, "lost_wal");
        ran(pagesum("verify --wal-dir nowhere").arg(&directory)).exits(2).says("nowhere");
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_stopped_cluster_needs_its_checkpoint() {
    for major in VERSIONS {
        let cluster = started(major, &[]);
        cluster.stop();
        let (data, control) =
            (cluster.data_dir(), stdout_of(&mut cluster.command("pg_controldata")));
        let field =
            |name: &str| control.lines().find_map(|it| it.strip_prefix(name)).unwrap().trim();
        let segment = data.join("pg_wal").join(field("Latest checkpoint's REDO WAL file:"));
        let at = usize::from_str_radix(
            field("Latest checkpoint location:").split_once('/').unwrap().1,
            16,
        )
        .unwrap()
            % (1 << 20);
        assert_finds(&data, "");
        with_changed(&segment, flipping(at + 4), || {
            assert_finds(&data, "bad_wal");
            assert!(!restores(&cluster, &data, "SELECT"));
        });
        with_changed(&segment, losing, || drop(assert_finds(&data, "lost_wal")));
        if at % 8192 > 64 {
            with_changed(&segment, flipping(at - 16), || drop(assert_finds(&data, "")));
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_torn_page_is_sound_exactly_if_replay_mends_it() {
    for major in VERSIONS {
        let cluster = started(
            major,
            &[KEEP_WAL, if major == 15 { "wal_compression = off" } else { "wal_compression = on" }],
        );
        let tables = ["changed", "dropped", "cut", "idle"];
        for table in tables {
            cluster.sql(&format!("CREATE TABLE {table} AS SELECT generate_series(1, 2000) n"));
        }
        cluster.sql("VACUUM FREEZE");
        let paths = tables.map(|it| path_in("".as_ref(), &cluster, it));
        let before = tables.map(|it| {
            (
                cluster.sql("CHECKPOINT"),
                fs::read(path_in(&cluster.data_dir(), &cluster, it)).unwrap(),
            )
                .1
        });
        let tar = piped_backup(&cluster, "backup.tar", "--no-manifest", || {
            cluster.sql("DELETE FROM changed WHERE ctid = '(2,1)'; DROP TABLE dropped; DELETE FROM cut WHERE n > 300");
            cluster.sql("VACUUM cut");
        });
        let directory = unpack(&cluster, &tar, "backup");
        let [changed, dropped, cut, idle] = paths.map(|it| directory.join(it));
        // As if these had been copied first.
        fs::write(&dropped, &before[1]).and(fs::write(&cut, &before[2])).unwrap();
        stdout_of(Command::new("chown").arg("--reference").args([&idle, &dropped, &cut]));
        let query =
            "SELECT count(*) FROM (TABLE changed UNION ALL TABLE cut UNION ALL TABLE idle) t";
        let is_sound = |expected: &str| {
            let report = assert_finds(&directory, expected);
            let tar = pack(&directory, "again.tar");
            assert_eq!(assert_finds(&tar, expected)["replayed"], report["replayed"]);
            assert_eq!(
                kinds(&run_on_stdin("verify --json --manifest-checksums crc32c", &tar).json()),
                expected
            );
            report["replayed"].as_u64().unwrap()
        };
        for (file, block) in [(&changed, 2), (&dropped, 1), (&cut, 7)] {
            flip(file, 8192 * block + 5000, 1);
        }
        assert_ne!(run("verify --pages-only", &directory).code, 0);
        assert_eq!(is_sound(""), 3);
        assert!(restores(&cluster, &directory, query));
        for (file, block) in [(&changed, 3), (&idle, 2)] {
            with_changed(file, flipping(8192 * block + 5000), || {
                is_sound("checksum_mismatch");
                assert!(!restores(&cluster, &directory, query));
            });
        }
        // A later segment makes a gap, which only a drop or a truncation takes away.
        for (file, expected) in [(&dropped, ""), (&cut, ""), (&idle, "short_segment")] {
            fs::write(file.with_extension("1"), [0; 8192]).unwrap();
            is_sound(expected);
            fs::remove_file(file.with_extension("1")).unwrap();
        }
        with_changed(&idle, losing, || _ = is_sound("missing_file"));
        with_changed(&idle, cutting(8192), || _ = is_sound("lost_tail"));
        with_changed(&segments(&directory)[0], losing, || {
            run("verify", &directory).exits(1).says("stay unsettled");
        });
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_drop_after_the_end_excuses_nothing() {
    let cluster = started(18, &[KEEP_WAL]);
    cluster.sql("CREATE TABLE t AS SELECT 1 n");
    let standby = copy_of(&cluster, &backup(&cluster, "standby", "-R"));
    standby.start();
    // So that the backup ends within the segment that the drop goes into.
    cluster.sql("CHECKPOINT");
    let is_replayed = format!(
        "SELECT pg_last_wal_replay_lsn() >= '{}'",
        cluster.sql("SELECT pg_current_wal_lsn()")
    );
    while standby.sql(&is_replayed) != "t" {}
    let directory = backup(&standby, "backup", "-Xnone --no-manifest");
    flip(&path_in(&directory, &cluster, "t"), 5000, 1);
    cluster.sql("DROP TABLE t");
    let wal = cluster.data_dir().join("pg_wal");
    ran(pagesum("verify --wal-dir").arg(wal).arg(&directory)).exits(1).says("public.t");
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_backup_may_end_within_the_drop_of_a_database() {
    // From 15 on, the drop first waits for the stalled backup.
    const CANCEL_ONCE_STOPPED: &str = "SELECT pg_cancel_backend(pid) FROM pg_stat_get_activity(NULL) \
        WHERE query LIKE 'DROP%' AND wait_event IN ('relation', 'ProcSignalBarrier')";
    // The mark of the drop comes in an image of its page, unless an earlier change has brought one.
    let settings = [(13, "off"), (13, "on"), (15, "on"), (18, "lz4"), (18, "zstd")];
    let with_image = settings.map(|(major, method)| (major, method, ""));
    let earlier_change = "ALTER DATABASE kept CONNECTION LIMIT 9";
    for (major, method, first) in with_image.into_iter().chain([(18, "off", earlier_change)]) {
        let compression = format!("wal_compression = {method}");
        let cluster = started(major, &[KEEP_WAL, &compression, "max_prepared_transactions = 1"]);
        let [doomed, kept] = ["doomed", "kept"].map(|name| {
            cluster.sql(&format!("CREATE DATABASE {name}"));
            cluster.sql(&format!("SELECT 'base/' || oid FROM pg_database WHERE datname = '{name}'"))
        });
        cluster.sql("VACUUM FREEZE pg_database");
        cluster.sql("CHECKPOINT");
        let catalog = path_in("".as_ref(), &cluster, "pg_database");
        let before = fs::read(cluster.data_dir().join(&catalog)).unwrap();
        let tar = piped_backup(&cluster, "backup.tar", "--no-manifest", || {
            cluster.sql(first);
            // The lock stops the drop before it removes the files.
            cluster.sql("BEGIN; LOCK pg_tablespace; PREPARE TRANSACTION 'hold'");
            let mut psql = cluster.command("psql");
            let psql = psql.args(["-Xc", "DROP DATABASE doomed"]).stderr(Stdio::null());
            let mut dropping = psql.spawn().unwrap();
            while dropping.try_wait().unwrap().is_none() {
                cluster.sql(CANCEL_ONCE_STOPPED);
            }
            cluster.sql("ROLLBACK PREPARED 'hold'");
        });
        let directory = unpack(&cluster, &tar, "backup");
        // As if the catalog had been copied first, and the database while its files went.
        fs::write(directory.join(catalog), before).unwrap();
        fs::remove_file(directory.join(&doomed).join("1255")).unwrap();
        assert_finds(&directory, "");
        fs::remove_dir_all(directory.join(&doomed)).unwrap();
        assert_finds(&directory, "");
        let is_invalid = "SELECT 1 / count(*) FROM pg_database WHERE datconnlimit = -2";
        assert!(restores(&cluster, &directory, is_invalid));
        fs::remove_dir_all(directory.join(kept)).unwrap();
        assert_finds(&directory, "lost_database");
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_filter_leaves_the_catalogs_of_an_archive_readable() {
    let cluster = started(18, &[]);
    let tar = backup(&cluster, "backup", "-Ft");
    assert_eq!(run("verify --json -d postgres", &tar).exits(0).json()["warning_count"], 0);
}
