//! What pg_basebackup writes.

use std::fs;
use std::path::PathBuf;

use pagesum_testkit::{Cluster, stdout_of};

use super::{VERSIONS, file_of, populated};
use crate::fixture::flip;
use crate::program::{findings, run, run_on_stdin};

const QUICKLY: [&str; 3] = ["--checkpoint=fast", "--no-sync", "--no-verify-checksums"];

fn backup(cluster: &Cluster, name: &str, arguments: &str) -> PathBuf {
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
        run("verify", &plain).exits(2).says("backup_manifest lists");

        flip(&kept, 3 * 8192 + 5000, 1);
        flip(&far, 4 * 8192 + 5000, 1);
        let expected =
            findings(&run("verify --json --recheck-ms 1", cluster.data_dir()).json(), "damaged");
        assert_eq!(expected.len(), 2);
        // The older builds that the tests use have gzip alone.
        let formats = ["", "-Ft", "-Ft -Z1", "-Ft -Zlz4", "-Ft -Zzstd", "-Ft -Zserver-lz4"];
        for (index, format) in formats.iter().take(if major < 17 { 3 } else { 6 }).enumerate() {
            let folder = backup(&cluster, &format!("backup{index}"), format);
            let found = run("verify --json", &folder).exits(1).json();
            let mut list = findings(&found, "damaged");
            list.sort();
            assert_eq!((&list, &found["pages"]), (&expected, &report["pages"]), "{major} {format}");
            assert_eq!(found["error_count"], 0, "{found}");
            fs::remove_dir_all(folder).unwrap();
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
        let pages = run("verify --json", &plain).exits(0).json()["pages"].clone();
        assert_eq!(run("verify --json", &tars).exits(0).json()["pages"], pages);

        let name = format!("INCREMENTAL.{}", cluster.sql("SELECT pg_relation_filenode('kept')"));
        flip(&plain.join("base/5").join(&name), 8192 + 5000, 1);
        let report = run("verify --json", &plain).exits(1).json();
        assert_eq!(findings(&report, "damaged"), [format!("{name} 42 checksum_mismatch")]);
    }
}
