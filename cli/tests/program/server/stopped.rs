//! Stopped and crashed clusters.

use std::collections::BTreeSet;
use std::fs;

use pagesum_testkit::Cluster;

use super::{DIGEST, VERSIONS, file_of, populated};
use crate::fixture::{flip, overwrite, snapshot};
use crate::program::{ran, run};

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn finds_all_that_pg_checksums_finds() {
    for major in VERSIONS {
        let cluster = populated(major, true);
        let files = ["kept", "far", "pg_proc", "pg_database"].map(|name| file_of(&cluster, name));
        cluster.stop();
        run("verify", cluster.data_dir()).exits(0);
        println!("seed {major}");
        let mut random = fastrand::Rng::with_seed(major.into());
        for _ in 0..100 {
            let file = &files[random.usize(..files.len())];
            flip(file, random.u64(..file.metadata().unwrap().len()), random.u8(1..));
        }
        // pg_checksums takes this page for a new one.
        overwrite(&files[0], 14, &[0, 0]);

        let theirs = ran(&mut cluster.command("pg_checksums")).exits(1);
        let report = run("verify --json", cluster.data_dir()).exits(1).json();
        let place = |it: &serde_json::Value| format!("{}, block {}", it["path"], it["block"]);
        let ours: BTreeSet<_> = report["damaged"].as_array().unwrap().iter().map(place).collect();
        let place =
            |line: &str| line.split(" in file ").nth(1)?.split(':').next().map(String::from);
        let mut expected: BTreeSet<_> = theirs.err.lines().filter_map(place).collect();
        assert!(expected.len() > 40 && expected.insert(format!("{:?}, block 0", files[0])));
        assert_eq!(ours, expected);
        theirs
            .says(&format!(" {}\nBlocks", report["files"]))
            .says(&format!(" {}\nBad", report["pages"]));
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn every_version_accepts_what_enable_and_disable_did() {
    for major in 12..=18 {
        let cluster = populated(major, false);
        let (data, digest) = (cluster.data_dir(), cluster.sql(DIGEST));
        run("enable", &data).exits(2).says("is running");
        cluster.stop();
        let before = snapshot(&data);
        run("enable", &data).exits(0);
        let after = snapshot(&data);
        assert!(before.keys().eq(after.keys()));
        for ((path, old), new) in before.iter().zip(after.values()) {
            let inner = path.strip_prefix(&data).unwrap();
            let may_change = ["base", "global", "pg_tblspc"].iter().any(|it| inner.starts_with(it));
            assert!(old == new || may_change, "{path:?}");
            assert_eq!((old.0, old.1, old.2, old.3), (new.0, new.1, new.2, new.3), "{path:?}");
        }
        ran(&mut cluster.command("pg_checksums")).exits(0);
        assert_eq!(run("verify --json", &data).exits(0).json()["targets"][0]["version"], major);
        for setting in ["on", "off"] {
            cluster.start();
            assert_eq!(
                [cluster.sql("SHOW data_checksums"), cluster.sql(DIGEST)],
                [setting, &digest]
            );
            cluster.stop();
            run("disable", &data).exits(0);
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_crash_is_told_from_a_running_server() {
    let cluster = populated(18, true);
    let (data, table) = (cluster.data_dir(), file_of(&cluster, "far"));
    let state = || run("verify --json", &data).exits(0).json()["targets"][0]["state"].clone();
    assert_eq!(state(), "running");
    // After a reboot, the number in it may be any process's.
    let pid_file = fs::read(data.join("postmaster.pid")).unwrap();
    cluster.crash();
    assert_eq!(state(), "crashed");
    fs::write(data.join("postmaster.pid"), format!("{}\n", std::process::id())).unwrap();
    assert_eq!(state(), if cfg!(target_os = "linux") { "crashed" } else { "running" });
    fs::write(data.join("postmaster.pid"), pid_file).unwrap();
    run("disable", &data).exits(2).says("not shut down cleanly");
    fs::remove_file(data.join("postmaster.pid")).unwrap();

    flip(&table, 5000, 1);
    run("verify", &data).exits(1).says("before you start the server").says("public.far");
    // Without the catalogs, it gives a query in place of the name.
    let map = data.join("base/5/pg_filenode.map");
    let saved = fs::read(&map).unwrap();
    fs::write(&map, "").unwrap();
    let report = run("verify", &data).exits(1);
    fs::write(&map, saved).unwrap();
    let query = report.out.lines().find(|line| line.contains("pg_filenode_relation")).unwrap();
    cluster.start();
    assert_eq!(cluster.sql(query), "far");
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_real_second_segment_counts_on_from_the_first() {
    let cluster = Cluster::init(18, true);
    cluster.start();
    cluster.sql("CREATE TABLE long (n int)");
    let first = file_of(&cluster, "long");
    cluster.stop();
    // A hole saves writing a gigabyte. The server appends to it.
    let resize = |len| fs::File::options().write(true).open(&first).unwrap().set_len(len).unwrap();
    resize(1 << 30);
    cluster.start();
    cluster.sql("INSERT INTO long SELECT generate_series(1, 2000)");
    cluster.stop();
    let report = run("verify --json", cluster.data_dir()).exits(0).json();
    assert!(report["new_pages"].as_u64() > Some(131_000), "{report}");
    run("verify", first.with_extension("1")).exits(0);

    flip(&first.with_extension("1"), 8192 + 5000, 1);
    resize((1 << 30) - 8192);
    let found = run("verify --json", cluster.data_dir()).exits(1).json()["damaged"].clone();
    assert_eq!([&found[0]["relation_block"], &found[1]["relation_block"]], [131_071, 131_073]);
}
