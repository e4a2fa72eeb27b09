//! Rows that only a running server's memory still has.

use std::fs;

use super::{follow_advice, follow_advice_with, new_cluster, resize};
use crate::fixture::flip;
use crate::server::file_of;

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn cut_and_missing_files_keep_the_rows_in_memory() {
    let cluster = new_cluster(17, "UTF8");
    cluster.start();
    let create = |name| {
        cluster.sql(&format!("CREATE TABLE {name} AS SELECT generate_series(1, 2000) n"));
        cluster.sql(&format!("SELECT count(*) FROM {name}; CHECKPOINT"));
        file_of(&cluster, name)
    };
    cluster.sql(
        "CREATE TABLE docs (body text); ALTER TABLE docs ALTER body SET STORAGE EXTERNAL;
         INSERT INTO docs VALUES (repeat('x', 90000)); CREATE SEQUENCE s; SELECT setval('s', 7)",
    );
    let toast = cluster.sql("SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'docs'");
    let length = "SELECT length(body || '') FROM docs";
    cluster.sql(length);
    let [cut, gone] = ["cut", "gone"].map(create);
    resize(&cut, 20000);
    resize(&file_of(&cluster, &toast), 20000);
    resize(&file_of(&cluster, "s"), 100);
    fs::remove_file(gone).unwrap();
    follow_advice(&cluster, "");
    let counts = "SELECT (SELECT count(*) FROM cut), count(*), nextval('s') FROM gone";
    assert_eq!([cluster.sql(counts), cluster.sql(length)], ["2000|2000|8", "90000"]);

    // The name is taken, so pg_buffercache cannot be installed.
    cluster.sql("DROP EXTENSION pg_buffercache; CREATE TABLE pagesum_rescue.pg_buffercache ()");
    resize(&create("blind"), 20000);
    let results = follow_advice(&cluster, "");
    assert!(results.iter().any(|it| it.1.err.contains("without pg_buffercache")));
    assert_eq!(cluster.sql("SELECT count(*) FROM blind"), "2000");
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn only_the_missing_rows_are_put_back() {
    let cluster = new_cluster(12, "UTF8");
    cluster.start();
    cluster.sql(
        "CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY, gone int, image json, n point,
            twice int GENERATED ALWAYS AS (id * 2) STORED);
         ALTER TABLE t DROP gone;
         INSERT INTO t (image, n) SELECT '{}', point(n, 0.1) FROM generate_series(1, 1000) n;
         CREATE TABLE twins AS SELECT n / 2 n FROM generate_series(0, 1999) n",
    );
    let digest = "SELECT (SELECT sum(hashtext(t::text)) FROM t), count(*), sum(n) FROM twins";
    let before = cluster.sql(digest);
    cluster.sql("CHECKPOINT");
    let files = ["t", "twins"].map(|name| file_of(&cluster, name));
    files.iter().for_each(|file| [1, 2].into_iter().for_each(|it| flip(file, it * 8192 + 8, 1)));
    // After the rescue, block 1 leaves the memory, and block 2 turns out to be readable.
    let is_done = std::cell::Cell::new(false);
    follow_advice_with(&cluster, "", |action| {
        if action == "save_files" && !is_done.replace(true) {
            cluster.stop();
            files.iter().for_each(|file| flip(file, 2 * 8192 + 8, 1));
            cluster.start();
        }
    });
    assert_eq!(cluster.sql(digest), before);
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_short_segment_keeps_the_rows_in_memory() {
    let cluster = new_cluster(17, "UTF8");
    cluster.start();
    cluster.sql("CREATE TABLE t AS SELECT generate_series(1, 2000) n");
    let first = file_of(&cluster, "t");
    cluster.stop();
    // A hole saves writing a gigabyte. The server appends to it.
    resize(&first, 1 << 30);
    cluster.start();
    cluster.sql("INSERT INTO t SELECT n FROM t WHERE ctid < '(9,0)'");
    cluster.sql("CHECKPOINT");
    resize(&first, 8192);
    follow_advice(&cluster, "");
    assert_eq!(cluster.sql("SELECT count(*) FROM t"), "4000");
}
