//! Findings get the server's own names, or none.

use std::collections::BTreeSet;
use std::fs;

use pagesum_testkit::{Cluster, stdout_of};
use serde_json::Value;

use super::{cutting, flipping, pack, path_in, started, with_changed};
use crate::fixture::flip;
use crate::program::{pagesum, ran, run, run_on_stdin};

const SCHEMA: &str = r#"
    CREATE SCHEMA "My ""Shop""";
    CREATE TABLE "My ""Shop"""."Größe" (id serial PRIMARY KEY, note text);
    INSERT INTO "My ""Shop"""."Größe" (note) SELECT string_agg(md5(n::text), '') FROM generate_series(1, 999) n;
    CREATE TABLE draft AS SELECT generate_series(1, 2000) n;
    ALTER TABLE draft RENAME TO sales;
    CREATE INDEX by_n ON sales (n);
    CREATE MATERIALIZED VIEW totals AS SELECT sum(n) FROM sales;
    CREATE TABLE parted (n int PRIMARY KEY) PARTITION BY LIST (n);
    CREATE TABLE part PARTITION OF parted DEFAULT;
    INSERT INTO parted VALUES (1)"#;

/// The file, database, relation and owner of every relation of the user's that has a page.
const BY_THE_SERVER: &str = "
    SET search_path = '';
    SELECT pg_relation_filepath(c.oid), current_database(), c.oid::regclass,
           coalesce(above.oid, i.indrelid)::regclass
    FROM pg_class c LEFT JOIN pg_index i ON indexrelid = c.oid
    LEFT JOIN pg_class above ON above.reltoastrelid = coalesce(i.indrelid, c.oid)
    WHERE c.oid >= 16384 AND pg_relation_size(c.oid) > 0";

fn named(report: &Value, root: &str) -> BTreeSet<String> {
    let line = |it: &Value| {
        let path = it["path"].as_str().unwrap().split_once(root).unwrap().1.to_owned();
        let names =
            ["database_name", "relation", "owner"].map(|key| it[key].as_str().unwrap_or(""));
        format!("{path}|{}", names.join("|"))
    };
    report["damaged"].as_array().unwrap().iter().map(line).collect()
}

fn relations(report: &Value) -> Vec<&str> {
    let mut names: Vec<_> = report["damaged"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["relation"].as_str().unwrap_or("?"))
        .collect();
    names.sort_unstable();
    names
}

/// Stops it, damages every relation of the user's, and gives what the server called them.
fn ruin(cluster: &Cluster) -> BTreeSet<String> {
    let mut expected: BTreeSet<_> = cluster.sql(BY_THE_SERVER).lines().map(String::from).collect();
    let in_shop =
        stdout_of(cluster.command("psql").args(["-XAtq", "-d", "shop", "-c", BY_THE_SERVER]));
    expected.extend(in_shop.lines().map(String::from));
    // Nothing reads these rows again, so they keep no hint bits.
    cluster.sql("BEGIN; ALTER TABLE sales RENAME TO aborted; ROLLBACK");
    cluster.sql("BEGIN; ALTER INDEX by_n RENAME TO prepared; PREPARE TRANSACTION 'open'");
    cluster.stop();
    for line in &expected {
        flip(&cluster.data_dir().join(line.split('|').next().unwrap()), 8000, 1);
    }
    expected
}

fn with_schema(major: u32) -> Cluster {
    let cluster = started(major, &["max_prepared_transactions = 2"]);
    cluster.sql(SCHEMA);
    cluster.sql("CREATE DATABASE shop");
    stdout_of(cluster.command("psql").args([
        "-Xq",
        "-d",
        "shop",
        "-c",
        "CREATE TABLE sales AS SELECT 1 n",
    ]));
    cluster
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn every_relation_gets_the_servers_name() {
    for major in 12..=18 {
        let cluster = with_schema(major);
        if major % 2 == 0 {
            cluster.sql("VACUUM FULL pg_class, pg_database, pg_namespace, pg_index, sales");
        }
        let expected = ruin(&cluster);
        assert_eq!(expected.len(), 11);
        let data = cluster.data_dir();
        assert_eq!(
            named(&run("verify --json", &data).exits(1).json(), "data/"),
            expected,
            "{major}"
        );
        let tar = pack(&data, "all.tar");
        assert_eq!(
            named(&run("verify --json", &tar).exits(1).json(), ".tar/"),
            expected,
            "{major}"
        );
        let piped = run_on_stdin("verify --pages-only --json", &tar)
            .exits(1)
            .says("passed in the pipe")
            .json();
        assert_eq!(relations(&piped), ["?"; 11]);
        run("verify", &data)
            .says("[public.by_n of public.sales in the database postgres]")
            .says("public.sales in the database shop have lost the rows in block 0.");
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn names_select() {
    let cluster = with_schema(18);
    ruin(&cluster);
    let tar = pack(&cluster.data_dir(), "all.tar");
    for path in [&cluster.data_dir(), &tar] {
        let select = |arguments: &[&str]| ran(pagesum("verify --json").args(arguments).arg(path));
        let found = |arguments: &[&str]| relations(&select(arguments).exits(1).json()).join(" ");
        assert_eq!(found(&["-d", "shop"]), "public.sales");
        assert_eq!(found(&["-d", "template1, shop,0"]), "public.sales");
        assert_eq!(found(&["-t", "public.sales"]), "public.by_n public.sales public.sales");
        assert_eq!(found(&["-t", "Sales", "-d", "postgres"]), "public.by_n public.sales");
        assert_eq!(found(&["-t", "public.parted"]), "public.part public.part_pkey");
        for name in [r#""My ""Shop"""."Größe""#, "Größe"] {
            assert_eq!(select(&["-t", name]).json()["damaged_pages"], 4, "{name}");
        }
        select(&["-t", "pg_catalog.pg_database"]).exits(0);
        select(&["-t", "public.aborted"]).exits(2).says("there is no table public.aborted");
        select(&["-d", "Shop"]).exits(2).says("there is no database Shop");
        select(&["-t", "a.b.c"]).exits(2).says("not of the form");
    }
    run_on_stdin("verify -t public.sales", &tar).exits(2).says("not in a pipe");
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn damaged_catalogs_give_no_wrong_name() {
    let cluster = with_schema(18);
    let data = cluster.data_dir();
    let catalogs = ["pg_class", "pg_namespace", "pg_index", "pg_database"]
        .map(|it| path_in(&data, &cluster, it));
    let sales = path_in(&data, &cluster, "sales");
    cluster.sql("ALTER TABLE totals RENAME TO renamed");
    let expected = ruin(&cluster);
    let is_never_wrong = || {
        let report = run("verify --json", &data).exits(1).json();
        let found = named(&report, "data/");
        assert!(
            found.is_superset(&expected) || report["warnings"][0]["kind"] == "no_names",
            "{report:#}"
        );
        for line in &found {
            let Some(right) =
                expected.iter().find(|it| it.split('|').next() == line.split('|').next())
            else {
                continue;
            };
            assert!(
                line.split('|').zip(right.split('|')).all(|(a, b)| a.is_empty() || a == b),
                "{line}"
            );
        }
        found
    };
    for catalog in &catalogs {
        for page in 0..fs::metadata(catalog).unwrap().len() as usize / 8192 {
            with_changed(catalog, flipping(8192 * page + 8000), || {
                let found = is_never_wrong();
                assert!(
                    *catalog != catalogs[0]
                        || found.iter().any(|it| it.contains("|pg_catalog.pg_class|"))
                );
            });
        }
    }
    let zeroing = |bytes: &mut Vec<u8>| {
        bytes.fill(0);
        true
    };
    let xact = data.join("pg_xact/0000");
    with_changed(&xact, cutting(100), || assert!(!is_never_wrong().is_superset(&expected)));
    with_changed(&xact, zeroing, || drop(is_never_wrong()));
    with_changed(&sales.with_file_name("pg_filenode.map"), flipping(20), || drop(is_never_wrong()));
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_sound_cluster_has_its_catalogs_read_once() {
    let cluster = started(18, &[]);
    cluster.stop();
    let report = run("verify --pages-only --json --stats", cluster.data_dir()).exits(0).json();
    assert_eq!(report["stats"]["pages_read"], report["pages"]);
}
