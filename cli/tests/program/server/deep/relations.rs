//! Damage to a stopped cluster that leaves every checksum right.

use std::fs;

use super::super::populated;
use super::{
    VERSIONS, assert_finds, cutting, flipping, losing, pack, path_in, started, with_changed,
};
use crate::program::run;

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn what_is_lost_is_found_and_named() {
    for major in VERSIONS {
        let cluster = populated(major, true);
        let data = cluster.data_dir();
        cluster.sql("CREATE DATABASE shop");
        cluster.sql("CREATE TABLE fresh AS TABLE kept; ANALYZE fresh");
        let shop = data
            .join("base")
            .join(cluster.sql("SELECT oid FROM pg_database WHERE datname = 'shop'"));
        let [kept, far, fresh, scratch, mapped] =
            ["kept", "far", "fresh", "scratch", "pg_type"].map(|it| path_in(&data, &cluster, it));
        cluster.stop();
        assert_eq!(assert_finds(&data, "")["warning_count"], 0);
        let finds = |kind: &str, text: &str| {
            run("verify", &data).exits(0);
            assert_finds(&data, kind);
            run("verify --deep", &data).says(text);
        };
        let zeroing = |bytes: &mut Vec<u8>| {
            bytes[3 * 8192..5 * 8192].fill(0);
            true
        };
        with_changed(&kept, zeroing, || {
            finds("zeroed_page", "public.kept where ctid >= '(3,0)' AND ctid < '(5,0)'")
        });
        with_changed(&far, cutting(10 * 8192), || {
            finds("lost_tail", "public.far where ctid >= '(10,0)' AND ctid < '(167,0)'")
        });
        with_changed(&far, losing, || finds("missing_file", "all rows of public.far"));
        with_changed(&mapped, losing, || finds("missing_file", "pg_filenode.map names it"));
        with_changed(format!("{}_init", scratch.display()).as_ref(), losing, || {
            finds("missing_file", "public.scratch")
        });
        // Its own row is lost with it.
        with_changed(&shop.join("1259"), cutting(0), || _ = assert_finds(&data, "lost_tail"));
        // No visibility map vouches for this one.
        with_changed(&fresh, zeroing, || finds("", "no visibility map vouches"));
        with_changed(&fresh, cutting(8192), || finds("", "warning: "));
        for map in [shop.join("pg_filenode.map"), data.join("global/pg_filenode.map")] {
            with_changed(&map, flipping(100), || finds("bad_map", "its CRC is wrong"));
            with_changed(&map, losing, || finds("lost_file", "pg_filenode.map"));
        }
        with_changed(&data.join("pg_xact/0000"), cutting(100), || {
            finds("lost_status", "pg_xact/0000")
        });
        let link = data.join("pg_tblspc").read_dir().unwrap().next().unwrap().unwrap().path();
        fs::rename(&link, cluster.root().join("link")).unwrap();
        finds("missing_file", "public.far");
        fs::rename(cluster.root().join("link"), &link).unwrap();
        fs::remove_dir_all(&shop).unwrap();
        finds("lost_database", "[in the database shop]");
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_tar_of_a_cluster_is_judged_as_its_directory() {
    let cluster = started(18, &[]);
    cluster.sql("CREATE TABLE t AS SELECT generate_series(1, 2000) n");
    cluster.sql("VACUUM t");
    cluster.sql("VACUUM FULL pg_class");
    let (data, table) = (cluster.data_dir(), path_in(&cluster.data_dir(), &cluster, "t"));
    cluster.stop();
    assert_finds(&pack(&data, "all.tar"), "");
    with_changed(&table, cutting(8192), || {
        assert_eq!(
            assert_finds(&pack(&data, "all.tar"), "lost_tail")["damaged"][0]["relation"],
            "public.t"
        );
    });
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn what_is_not_safe_is_listed_as_left_out() {
    let cluster = started(18, &[]);
    let (data, map) = (cluster.data_dir(), cluster.data_dir().join("base/1/pg_filenode.map"));
    for state in ["a server is running", "needs recovery"] {
        let report = run("verify --deep --json", &data).exits(0).says(state).json();
        let left = serde_json::json!([
            "lost_files",
            "lost_writes",
            "wal",
            "other_files",
            "page_structure"
        ]);
        assert_eq!(report["not_covered"], left);
        with_changed(&map, flipping(100), || drop(assert_finds(&data, "bad_map")));
        let _ = cluster.command("pg_ctl").args(["stop", "--mode=immediate"]).output();
    }
    let old = started(12, &[]);
    old.stop();
    run("verify --deep", old.data_dir()).exits(2).says("13 to 18");
}
