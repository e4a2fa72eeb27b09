//! Settings and states in which a plain repair would fail.

use std::fs;

use pagesum_testkit::Cluster;

use super::{follow_advice, new_cluster, shell, started_copy, steps};
use crate::fixture::overwrite;
use crate::program::{pagesum, ran, run};
use crate::server::file_of;

fn spoil_header(file: &std::path::Path, block: u64) {
    overwrite(file, block * 8192 + 10, &[0xff; 100]);
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn published_tables_and_closed_databases_are_repaired_and_keep_their_settings() {
    let cluster = new_cluster(17, "UTF8");
    cluster.configure(&["wal_level = logical"]);
    cluster.start();
    let mut files = Vec::from(["nothing", "full"].map(|identity| {
        let toast = cluster.sql(&format!(
            "CREATE TABLE t_{identity} (body text STORAGE EXTERNAL);
             ALTER TABLE t_{identity} REPLICA IDENTITY {identity};
             INSERT INTO t_{identity} VALUES (repeat('x', 90000)), ('short');
             SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 't_{identity}'"
        ));
        file_of(&cluster, toast.lines().last().unwrap())
    }));
    cluster.sql("CREATE PUBLICATION p FOR ALL TABLES");
    let index = cluster.sql("SELECT pg_relation_filenode('pg_description_o_c_o_index')");
    files.extend([1, 4].map(|oid| cluster.data_dir().join(format!("base/{oid}/{index}"))));
    let settings = "SELECT ARRAY(SELECT datallowconn FROM pg_database ORDER BY oid), pubdelete,
        ARRAY(SELECT relreplident FROM pg_class WHERE relname ~ '^t_' ORDER BY 1),
        (SELECT count(*) FROM pg_db_role_setting) FROM pg_publication";
    let before = cluster.sql(settings);
    cluster.stop();
    files.iter().for_each(|it| spoil_header(it, 1));
    follow_advice(&cluster, "");
    assert_eq!(cluster.sql("TABLE t_nothing UNION ALL TABLE t_full"), "short\nshort");
    assert_eq!(cluster.sql(settings), before);
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_crash_without_page_images_or_checksums_is_recovered() {
    let cluster = Cluster::init(17, false);
    cluster.configure(&["full_page_writes = off", "autovacuum = off"]);
    cluster.start();
    cluster.sql("CREATE TABLE t AS SELECT generate_series(1, 2000) n");
    cluster.sql("CHECKPOINT");
    cluster.sql("DELETE FROM t WHERE n IN (300, 2000)");
    let file = file_of(&cluster, "t");
    cluster.crash();
    spoil_header(&file, 1);
    let flags = format!("--headers-only --wal-dir {}", cluster.make_dir("archive").display());
    run(&format!("verify {flags}"), cluster.data_dir())
        .says(&format!("$ pagesum verify {flags} "))
        .says("left dangling");
    let results = follow_advice(&cluster, &flags);
    assert!(results.iter().any(|it| it.0 == "recover" && it.1.err.contains("could not start")));
    assert_eq!(cluster.sql("SELECT count(*) FROM t"), (2000 - 226 - 1).to_string());
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn two_plans_save_to_two_files_and_overwrite_neither() {
    let first = new_cluster(17, "UTF8");
    first.start();
    first.sql("CREATE TABLE t AS SELECT 1 n");
    first.stop();
    let second = started_copy(&first);
    let file = file_of(&second, "t");
    second.stop();
    spoil_header(&file, 0);
    spoil_header(&first.data_dir().join(file.strip_prefix(second.data_dir()).unwrap()), 0);
    let paths = [first.data_dir(), second.data_dir()];
    let [a, b] = paths.each_ref().map(|it| it.display());
    ran(pagesum("verify").args(&paths))
        .says(&format!("{a}, {b}: PostgreSQL 17"))
        .says("Point PGHOST and PGPORT at the server");
    let report = ran(pagesum("verify --json").args(&paths)).json();
    for step in steps(&report).iter().filter(|it| it["action"] == "save_files") {
        let save = || shell(&first, step["shell"][0].as_str().unwrap(), b"postgres", b"");
        save().exits(0);
        save().exits(1);
    }
    let names = fs::read_dir(first.root()).unwrap().map(|it| it.unwrap().path());
    assert_eq!(names.filter(|it| it.extension().is_some_and(|it| it == "tar")).count(), 2);
}
