//! Damage to a stopped cluster that leaves every checksum right.

use std::fs;
use std::path::Path;

use super::super::populated;
use super::{
    VERSIONS, assert_finds, cutting, flipping, kinds, losing, pack, path_in, started, with_changed,
};
use crate::program::{run, run_on_stdin};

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
            run("verify --pages-only", &data).exits(0);
            assert_finds(&data, kind);
            run("verify", &data).says(text);
        };
        let zeroing = |bytes: &mut Vec<u8>| {
            bytes[3 * 8192..5 * 8192].fill(0);
            true
        };
        with_changed(&kept, zeroing, || {
            finds(
                "zeroed_page",
                "public.kept in the database postgres have lost the rows in blocks 3-4",
            )
        });
        with_changed(&far, cutting(10 * 8192), || {
            assert_eq!(assert_finds(&data, "lost_tail")["damaged"][0]["blocks"], 157);
            finds("lost_tail", "public.far in the database postgres have lost the rows in block")
        });
        with_changed(&far, losing, || {
            finds("missing_file", "[public.far in the database postgres]")
        });
        with_changed(&mapped, losing, || finds("missing_file", "pg_filenode.map names it"));
        with_changed(format!("{}_init", scratch.display()).as_ref(), losing, || {
            finds("missing_file", "public.scratch")
        });
        // Its own row is lost with it.
        with_changed(&shop.join("1259"), cutting(0), || _ = assert_finds(&data, "lost_tail"));
        // No visibility map vouches for this one.
        with_changed(&fresh, zeroing, || finds("", "not marked in a visibility map"));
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
    let report = run("verify --json", &data).exits(0).says("a server is running").json();
    let left =
        serde_json::json!(["lost_files", "lost_writes", "wal", "other_files", "page_structure"]);
    assert_eq!(report["not_covered"], left);
    let finds = |expected: &str| {
        assert_eq!(kinds(&run("verify --json --recheck-ms 1", &data).exits(1).json()), expected);
    };
    with_changed(&map, flipping(100), || finds("bad_map"));
    cluster.sql("CREATE TABLE t AS SELECT 1");
    cluster.sql("CHECKPOINT");
    with_changed(&path_in(&data, &cluster, "t"), losing, || finds("missing_file"));
    let (home, aside) = (data.join("base/1"), cluster.root().join("aside"));
    fs::rename(&home, &aside).unwrap();
    finds("lost_database");
    let old = started(12, &[]);
    old.stop();
    run("verify --deep", old.data_dir()).exits(2).says("13 to 18");
    run("verify", old.data_dir()).exits(0).says("13 to 18");
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn an_index_shows_that_it_or_its_table_was_cut() {
    let methods = [
        ("btree", "n"),
        ("hash", "n"),
        ("gist", "p"),
        ("spgist", "p"),
        ("gin", "a"),
        ("brin", "n"),
    ];
    for major in [13, 18] {
        let cluster = started(major, &[]);
        let data = cluster.data_dir();
        for (method, column) in methods {
            cluster.sql(&format!(
                "CREATE TABLE {method} (n int, p point, a int[]);
                 CREATE INDEX {method}_index ON {method} USING {method} ({column});
                 INSERT INTO {method} SELECT n % 500, point(n, -n), ARRAY[n] FROM generate_series(1, 3000) n"
            ));
        }
        cluster.sql("CREATE SEQUENCE s; SELECT brin_summarize_new_values('brin_index')");
        let file = |name: &str| path_in(&data, &cluster, name);
        let files =
            methods.map(|(method, _)| (method, file(method), file(&format!("{method}_index"))));
        let sequence = file("s");
        cluster.stop();
        assert_eq!(assert_finds(&data, "")["warning_count"], 0);
        let is_cut = |file: &Path, len: u64| {
            with_changed(file, cutting(len as usize), || drop(assert_finds(&data, "lost_tail")));
        };
        is_cut(&sequence, 0);
        for (file, block) in [(&sequence, 0), (&files[0].2, 0), (&files[0].2, 2), (&files[2].2, 0)]
        {
            let zeroing = |bytes: &mut Vec<u8>| {
                bytes[8192 * block..][..8192].fill(0);
                true
            };
            with_changed(file, zeroing, || drop(assert_finds(&data, "zeroed_page")));
        }
        for (method, table, index) in files {
            println!("{major} {method}");
            is_cut(&index, 0);
            is_cut(&index, index.metadata().unwrap().len() - 8192);
            if !matches!(method, "gin" | "brin") {
                is_cut(&table, table.metadata().unwrap().len() - 8192);
            }
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn another_access_method_need_not_keep_a_file() {
    let cluster = started(18, &[]);
    cluster.sql("CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler");
    cluster.sql("CREATE TABLE t (n int) USING other");
    let file = path_in(&cluster.data_dir(), &cluster, "t");
    cluster.stop();
    fs::remove_file(file).unwrap();
    assert_finds(&cluster.data_dir(), "");
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_cluster_without_checksums_gets_all_the_other_checks() {
    let cluster = populated(18, false);
    let (data, table) = (cluster.data_dir(), path_in(&cluster.data_dir(), &cluster, "kept"));
    cluster.sql("DROP TABLE far");
    cluster.sql("DROP TABLESPACE space");
    cluster.stop();
    let check = |expected: &str| {
        let tar = pack(&data, "all.tar");
        let code = if expected.is_empty() { 2 } else { 1 };
        for ran in [
            run("verify --json", &data),
            run("verify --json", &tar),
            run_on_stdin("verify --json --manifest-checksums crc32c", &tar),
        ] {
            assert_eq!(kinds(&ran.exits(code).says("checksums_off").json()), expected);
        }
        run("verify --headers-only", &data).exits(code % 2);
    };
    check("");
    with_changed(&table, cutting(8192), || check("lost_tail"));
    with_changed(&table, flipping(11), || check("bad_header"));
}
