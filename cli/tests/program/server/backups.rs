//! What pg_basebackup writes.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use pagesum_testkit::{Cluster, stdout_of};

use super::{VERSIONS, file_of, populated};
use crate::fixture::flip;
use crate::program::{findings, run, run_on_stdin};

pub const QUICKLY: [&str; 3] = ["--checkpoint=fast", "--no-sync", "--no-verify-checksums"];

pub fn backup(cluster: &Cluster, name: &str, arguments: &str) -> PathBuf {
    let root = cluster.root().display();
    let mut command = cluster.command("pg_basebackup");
    command.args(QUICKLY).args(["-D", name]).args(arguments.split_whitespace());
    if !arguments.contains("-Ft") {
        command.arg(format!("-T{root}/space={root}/{name}-space"));
    }
    stdout_of(&mut command);
    cluster.root().join(name)
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn every_format_shows_the_same_damage() {
    for major in VERSIONS {
        let cluster = populated(major, true);
        let plain = backup(&cluster, "sound", "");
        let report = run("verify --json", &plain).exits(0).json();
        assert!(report["targets"][0]["wal_end"].is_string(), "{report}");
        run("verify", backup(&cluster, "sound-tars", "-Ft")).exits(0);
        let (kept, far) = (file_of(&cluster, "kept"), file_of(&cluster, "far"));
        fs::remove_file(plain.join(kept.strip_prefix(cluster.data_dir()).unwrap())).unwrap();
        run("verify --pages-only", &plain).exits(2).says("backup_manifest lists");

        flip(&kept, 3 * 8192 + 5000, 1);
        flip(&far, 4 * 8192 + 5000, 1);
        let expected =
            findings(&run("verify --json --recheck-ms 1", cluster.data_dir()).json(), "damaged");
        assert_eq!(expected.len(), 2);
        // The older builds that the tests use have gzip alone.
        let formats = ["", "-Ft", "-Ft -Z1", "-Ft -Zlz4", "-Ft -Zzstd", "-Ft -Zserver-lz4"];
        for (index, format) in formats.iter().take(if major < 17 { 3 } else { 6 }).enumerate() {
            let directory = backup(&cluster, &format!("backup{index}"), format);
            let found = run("verify --json", &directory).exits(1).json();
            let mut list = findings(&found, "damaged");
            list.sort();
            assert_eq!((&list, &found["pages"]), (&expected, &report["pages"]), "{major} {format}");
            assert_eq!(found["error_count"], 0, "{found}");
            fs::remove_dir_all(directory).unwrap();
        }

        cluster.sql("DROP TABLE far");
        cluster.sql("DROP TABLESPACE space");
        let piped = cluster.root().join("piped");
        let mut command = cluster.command("pg_basebackup");
        command.args(QUICKLY).args(["-Ft", "-D-", "-Xfetch"]);
        stdout_of(command.stdout(fs::File::create(&piped).unwrap()));
        let found = run_on_stdin("verify --json", &piped).exits(1).json();
        assert_eq!(findings(&found, "damaged"), expected[..1]);
        assert!(found["error_count"] == 0 && found["targets"][0]["wal_end"].is_string(), "{found}");
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn incremental_backups_are_checked() {
    for major in [17, 18] {
        let cluster = populated(major, true);
        cluster.stop();
        cluster.configure(&["summarize_wal = on"]);
        cluster.start();
        backup(&cluster, "full", "");
        cluster.sql("DELETE FROM kept WHERE ctid = '(42,1)'; DELETE FROM far WHERE n = 9000");
        let plain = backup(&cluster, "plain", "-ifull/backup_manifest");
        let tars = backup(&cluster, "tars", "-ifull/backup_manifest -Ft -Zzstd");
        let pages = run("verify --pages-only --json", &plain).exits(0).json()["pages"].clone();
        assert_eq!(run("verify --pages-only --json", &tars).exits(0).json()["pages"], pages);

        let mut combine = cluster.command("pg_combinebackup");
        let root = cluster.root().display();
        combine.arg(format!("-T{root}/plain-space={root}/combined-space"));
        stdout_of(combine.args(["-N", "-ocombined", "full", "plain"]));
        run("verify", cluster.root().join("combined")).exits(0).says("matched with");

        let name = format!("INCREMENTAL.{}", cluster.sql("SELECT pg_relation_filenode('kept')"));
        flip(&plain.join("base/5").join(&name), 8192 + 5000, 1);
        let report = run("verify --json", &plain).exits(1).json();
        assert_eq!(findings(&report, "damaged"), [format!("{name} 42 checksum_mismatch")]);
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn every_manifest_names_a_lost_table() {
    for major in [15, 18] {
        let cluster = populated(major, true);
        cluster.sql("ALTER SYSTEM SET allow_in_place_tablespaces = on");
        cluster.sql("SELECT pg_reload_conf()");
        cluster.sql("CREATE TABLESPACE inside LOCATION ''");
        cluster.sql("CREATE TABLE near TABLESPACE inside AS TABLE kept");
        let table = cluster.sql("SELECT pg_relation_filepath('kept')");
        let flavours = ["--manifest-force-encode", "--manifest-checksums=none", "-Xnone"];
        for (index, flavour) in flavours.iter().enumerate() {
            let plain = backup(&cluster, &format!("plain{index}"), flavour);
            assert_eq!(
                run("verify --pages-only --json", &plain).exits(0).json()["skipped_count"],
                0
            );
            fs::remove_file(plain.join(&table)).unwrap();
            run("verify -d 5", &plain).exits(1).says(&format!("{table}: it is lost"));
        }
        run("verify", backup(&cluster, "bare", "--no-manifest")).exits(0).says("no manifest");

        let tars = backup(&cluster, "tars", "-Ft -Zserver-gzip");
        if major == 15 {
            // It leaves an in-place tablespace out of a tar backup, and out of the manifest.
            let names = stdout_of(Command::new("tar").arg("-tf").arg(tars.join("base.tar.gz")));
            assert!(!names.contains("PG_15_"));
            run("verify", &tars).exits(1).says("[public.near in the database postgres]");
            continue;
        }
        assert_eq!(run("verify --json", &tars).exits(0).json()["skipped_count"], 0);
        let inside = cluster.sql("SELECT oid FROM pg_tablespace WHERE spcname = 'inside'");
        fs::remove_file(tars.join(format!("{inside}.tar.gz"))).unwrap();
        run("verify", &tars).exits(1).says(&format!("tablespace {inside} is missing"));
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_restored_cluster_is_not_held_to_its_old_manifest() {
    let cluster = populated(18, true);
    let restored = backup(&cluster, "restored", "");
    cluster.stop();
    fs::remove_dir_all(cluster.data_dir()).unwrap();
    fs::rename(restored, cluster.data_dir()).unwrap();
    cluster.start();
    cluster.sql("VACUUM FULL kept");
    run("verify", cluster.data_dir()).exits(0).says("running");
    let mut command = cluster.command("pg_basebackup");
    stdout_of(command.args(QUICKLY).args(["-Ft", "-Dagain"]));
    run("verify", cluster.root().join("again")).exits(0).says("matched with");
    cluster.crash();
    run("verify", cluster.data_dir()).exits(0).says("no manifest was used");
    cluster.start();
    cluster.stop();
    fs::remove_file(cluster.data_dir().join("backup_label.old")).unwrap();
    run("verify", cluster.data_dir()).exits(0).says("stopped");
}
