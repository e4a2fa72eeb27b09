//! A backup's files against its manifest, and the links of a chain.

use std::fs;
use std::path::Path;

use pagesum_testkit::Cluster;

use super::super::backups::backup;
use super::super::populated;
use super::{
    VERSIONS, assert_finds, copy_of, cutting, flipping, kinds, losing, pack, path_in, piped_backup,
    segments, started, unpack, with_changed,
};
use crate::program::{pagesum, ran, run, run_on_stdin};

fn passes_pg_verifybackup(cluster: &Cluster, directory: &Path) -> bool {
    cluster.command("pg_verifybackup").arg(directory).output().unwrap().status.success()
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn we_fail_what_pg_verifybackup_fails() {
    for major in VERSIONS {
        let cluster = populated(major, true);
        let plain = backup(&cluster, "plain", "-R");
        let judge = |expected: &str| {
            assert_eq!(passes_pg_verifybackup(&cluster, &plain), expected.is_empty(), "{expected}");
            assert_finds(&plain, expected);
        };
        judge("");
        let (hba, far) = (plain.join("pg_hba.conf"), path_in(&plain, &cluster, "far"));
        with_changed(&hba, flipping(9), || {
            judge("altered_file");
            run("verify --pages-only", &plain).exits(0);
        });
        with_changed(&hba, cutting(9), || judge("wrong_size"));
        with_changed(&hba, losing, || judge("lost_file"));
        with_changed(&plain.join("pg_xact/0000"), flipping(8000), || judge("altered_file"));
        with_changed(&plain.join("global/pg_control"), flipping(100), || judge("bad_control"));
        with_changed(&plain.join("backup_manifest"), flipping(300), || judge("bad_manifest"));
        with_changed(&plain.join("backup_label"), losing, || judge("lost_label"));
        with_changed(&far, losing, || {
            judge("lost_file");
            run("verify", &plain).says("[public.far in the database postgres]");
        });
        // A page of zeros has no checksum to fail.
        let zeroing = |bytes: &mut Vec<u8>| {
            bytes[8192..16_384].fill(0);
            true
        };
        with_changed(&path_in(&plain, &cluster, "pg_class_oid_index"), zeroing, || {
            judge("altered_file zeroed_page")
        });
        fs::write(plain.join("pg_notify/stray"), "x").unwrap();
        judge("unlisted_file");

        let tars = backup(&cluster, "tars", "-Ft -z");
        let report = assert_finds(&tars, "");
        assert_eq!(report["not_covered"], serde_json::json!(["unvouched_pages", "page_structure"]));
        run("verify", tars.join("base.tar.gz")).exits(2).says("pg_wal.tar was not among");
        with_changed(&tars.join("base.tar.gz"), cutting(100_000), || {
            drop(assert_finds(&tars, "bad_archive"))
        });
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn every_algorithm_in_every_store() {
    let cluster = started(18, &[]);
    // Large enough for jobs to share it.
    cluster.sql("CREATE TABLE big AS SELECT repeat('x', 1000) FROM generate_series(1, 40000)");
    for algorithm in ["CRC32C", "SHA224", "SHA256", "SHA384", "SHA512", "NONE"] {
        let tar = piped_backup(
            &cluster,
            "backup.tar",
            &format!("--manifest-checksums={algorithm}"),
            || (),
        );
        let directory = unpack(&cluster, &tar, algorithm);
        let check = |expected: &str| {
            let tar = pack(&directory, "again.tar");
            let report = assert_finds(&directory, expected);
            assert_finds(&tar, expected);
            let named =
                if algorithm == "NONE" { "" } else { &format!("--manifest-checksums {algorithm}") };
            let flag = if expected.is_empty() { named } else { "" };
            let piped = run_on_stdin(&format!("verify --json {flag}"), &tar);
            assert_eq!(kinds(&piped.exits(i32::from(!expected.is_empty())).json()), expected);
            assert_eq!(report["not_covered"][0] == "other_files", algorithm == "NONE");
        };
        check("");
        let expected = if algorithm == "NONE" { "" } else { "altered_file" };
        with_changed(&directory.join("postgresql.conf"), flipping(9), || check(expected));
        if algorithm == "SHA256" {
            run_on_stdin("verify --manifest-checksums crc32c", &tar).exits(2).says("SHA256");
        }
        fs::remove_dir_all(directory).unwrap();
        cluster.sql("TRUNCATE big");
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_chain_is_checked_link_by_link() {
    let cluster = started(18, &["summarize_wal = on"]);
    cluster.sql("CREATE TABLE t AS SELECT generate_series(1, 9999) n");
    let take = |name: &str, earlier: Option<&Path>, format: &str| {
        cluster.sql("UPDATE t SET n = n WHERE n = 1");
        let mut command = cluster.command("pg_basebackup");
        command.args(["-cfast", "-N", format, "-D", name]);
        command.args(earlier.map(|it| format!("--incremental={}/backup_manifest", it.display())));
        pagesum_testkit::stdout_of(&mut command);
        cluster.root().join(name)
    };
    let full = take("full", None, "-Fp");
    let first = take("first", Some(&full), "-Fp");
    let second = take("second", Some(&first), "-Fp");
    let tars = take("tars", Some(&second), "-Ft");
    let check = |chain: &[&Path]| ran(pagesum("verify --json").args(chain));
    let combines = |chain: &[&Path]| {
        let mut combine = cluster.command("pg_combinebackup");
        combine.args(["--dry-run", "-o", "combined"]).args(chain).output().unwrap().status.success()
    };
    assert!(combines(&[&full, &first, &second]) && !combines(&[&full, &second]));
    let report = check(&[&full, &first, &second, &tars]).exits(0).json();
    assert!(!report["not_covered"].to_string().contains("earlier_backups"));
    check(&[&second, &full, &first]).exits(0);
    assert_eq!(kinds(&check(&[&full, &second]).exits(1).json()), "broken_chain");
    assert!(!combines(&[&first, &second]));
    check(&[&first, &second]).exits(2).says("earlier_backup_not_given");
    with_changed(&path_in(&full, &cluster, "t"), losing, || {
        assert_eq!(kinds(&check(&[&full, &first]).exits(1).json()), "broken_chain lost_file");
    });
    // A restore needs only the WAL of the last backup.
    segments(&first).iter().for_each(|segment| fs::remove_file(segment).unwrap());
    fs::remove_dir_all(first.join("pg_wal/archive_status")).unwrap();
    check(&[&full, &first, &second]).exits(0);
    check(&[&full, &first]).exits(2).says("wal_elsewhere");
    let started = copy_of(&cluster, &full);
    started.start();
    started.stop();
    assert!(!combines(&[&started.data_dir(), &first, &second]));
    assert_eq!(
        kinds(&check(&[&started.data_dir(), &first, &second]).exits(1).json()),
        "broken_chain"
    );
}
