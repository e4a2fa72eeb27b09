//! Real backups on another storage and in another layout, and how often an archive is read.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use pagesum::cluster::{Outcome, Part, VerifyOptions, verify_in, verify_layouts};
use pagesum_testkit::stdout_of;

use super::super::backups::backup;
use super::{KEEP_WAL, path_in, piped_backup, started};
use crate::storage::{Bucket, Listed, gist};

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_backup_whose_parts_lie_apart_gets_every_check() {
    let cluster = started(18, &[KEEP_WAL]);
    let space = cluster.make_dir("space");
    cluster.sql(&format!("CREATE TABLESPACE space LOCATION '{}'", space.display()));
    cluster.sql("CREATE TABLE far TABLESPACE space AS SELECT 1");
    let oid: u32 =
        cluster.sql("SELECT oid FROM pg_tablespace WHERE spcname = 'space'").parse().unwrap();
    let options = VerifyOptions::default().all_checks(true).names(true);
    for (name, arguments, kind) in
        [("listed", "-Xnone", "lost_file"), ("bare", "-Xnone --no-manifest", "missing_file")]
    {
        let directory = backup(&cluster, name, arguments);
        let link = directory.join(format!("pg_tblspc/{oid}"));
        let far = path_in(&directory, &cluster, "far").canonicalize().unwrap();
        fs::remove_file(&link).unwrap();
        std::os::unix::fs::symlink("/nowhere", &link).unwrap();
        let bucket = Arc::new(Bucket::new(cluster.root(), true));
        let layout = Listed(vec![
            Part::data_directory(bucket.clone(), format!("bucket://{name}")),
            Part::tablespace(bucket.clone(), format!("bucket://{name}-space"), oid),
            Part::wal_archive(bucket, "bucket://data/pg_wal"),
        ]);
        let report = verify_layouts(&[&layout], &options).unwrap();
        assert_eq!(report.outcome(), Outcome::Sound, "{report:?}");
        fs::remove_file(far).unwrap();
        let report = verify_layouts(&[&layout], &options).unwrap();
        assert!(matches!(&gist(&report).3[..], [found] if found.ends_with(kind)), "{report:?}");
        assert!(format!("{report:?}").contains("public.far"));
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_sound_archive_is_read_at_most_twice() {
    let cluster = started(18, &[KEEP_WAL]);
    for database in ["a", "b", "c"] {
        cluster.sql(&format!("CREATE DATABASE {database} STRATEGY file_copy"));
        stdout_of(
            cluster
                .command("psql")
                .args(["-XcVACUUM FULL pg_class, pg_index, pg_database", database]),
        );
    }
    cluster.sql("CREATE TABLE t (n int PRIMARY KEY)");
    let passes = |name: &str, arguments, work: &str| {
        let tar = piped_backup(&cluster, name, arguments, || _ = cluster.sql(work));
        stdout_of(Command::new("gzip").arg("-1").arg(&tar));
        let (bucket, path) =
            (Arc::new(Bucket::new(cluster.root(), true)), format!("bucket://{name}.gz"));
        let report = verify_in(
            bucket.clone(),
            [&path],
            &VerifyOptions::default().all_checks(true).names(true),
        )
        .unwrap();
        assert!(report.outcome() == Outcome::Sound && report.warnings.is_empty(), "{report:?}");
        // It is opened once more, for its first block.
        bucket.opened.lock().unwrap()[Path::new(&path)] - 1
    };
    assert_eq!(passes("idle.tar", "", "SELECT"), 1);
    let work = "INSERT INTO t SELECT generate_series(1, 9999); CHECKPOINT";
    assert_eq!(passes("busy.tar", "--manifest-checksums=SHA256", work), 2);
}
