//! `--table`, and paths from the server's log, never pass over what was asked for.

use std::collections::BTreeMap;
use std::fs;

use pagesum_testkit::{Cluster, stdout_of};

use super::{file_of, populated};
use crate::fixture::flip;
use crate::program::{Ran, pagesum, ran, run};

/// The server encodings that the server can convert to UTF-8, apart from UTF8 itself.
const ENCODINGS: &str = "
    SELECT pg_encoding_to_char(conforencoding) FROM pg_conversion
    WHERE contoencoding = 6 AND conforencoding < 35";
/// Makes tables whose names have every character of the database's encoding, of up to two bytes.
const ALL_CHARACTERS: &str = r#"
    DO $$ DECLARE code int; letter text; name text := ''; BEGIN
      FOR code IN SELECT generate_series(128, 255) UNION ALL
        SELECT a * 256 + b FROM generate_series(161, 254) a, generate_series(161, 254) b
        WHERE pg_encoding_max_length(pg_char_to_encoding(getdatabaseencoding())) > 1
      LOOP
        BEGIN
          letter := convert_from(decode(to_hex(code), 'hex'), getdatabaseencoding());
          PERFORM convert_to(letter, 'UTF8');
          name := name || letter;
        EXCEPTION WHEN data_exception THEN NULL; END;
        IF name <> '' AND (code < 256 AND code % 4 = 3 OR length(name) = 24 OR code % 256 = 254) THEN
          EXECUTE format('CREATE SEQUENCE IF NOT EXISTS %I', name);
          name := '';
        END IF;
      END LOOP;
    END $$;
    SELECT pg_relation_filepath(oid), encode(convert_to(relname, 'UTF8'), 'hex')
    FROM pg_class WHERE relkind = 'S'"#;

fn in_database(cluster: &Cluster, database: &str, client_encoding: &str, sql: &str) -> String {
    let mut psql = cluster.command("psql");
    psql.env("PGCLIENTENCODING", client_encoding);
    stdout_of(psql.args(["-XAtq", "-vON_ERROR_STOP=1", "-d", database, "-c", sql]))
}

fn create_database(cluster: &Cluster, encoding: &str) {
    let options = format!("ENCODING '{encoding}' TEMPLATE template0 STRATEGY file_copy");
    cluster.sql(&format!(r#"CREATE DATABASE "{encoding}" {options}"#));
}

fn verify(cluster: &Cluster, arguments: &str) -> Ran {
    run(&format!("verify --recheck-ms 1 {arguments}"), cluster.data_dir())
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_name_in_utf8_finds_the_table_in_every_encoding_or_says_so() {
    let cluster = Cluster::init(18, true);
    cluster.start();
    let create = |database, client, table: &str| {
        let sql = format!(
            "DO $$ BEGIN EXECUTE format('CREATE TABLE %I AS SELECT 1 n', {table}); END $$;
             SELECT pg_relation_filepath(oid) FROM pg_class WHERE relname = {table}"
        );
        cluster.data_dir().join(in_database(&cluster, database, client, &sql).trim())
    };
    ["LATIN1", "SQL_ASCII", "EUC_TW"].iter().for_each(|it| create_database(&cluster, it));
    ["größe", "straße", "表"]
        .iter()
        .for_each(|it| _ = create("postgres", "UTF8", &format!("'{it}'")));
    let latin1 = create("LATIN1", "UTF8", "'größe'");
    create("SQL_ASCII", "SQL_ASCII", r"E'stra\xdfe'");
    create("EUC_TW", "UTF8", "'表'");
    cluster.stop();
    verify(&cluster, "-t größe").exits(0);
    flip(&latin1, 8, 1);
    for flags in ["", "--pages-only"] {
        let select = |table| verify(&cluster, &format!("{flags} -t {table}"));
        select("größe").exits(1).says(r#"[public."größe" in the database LATIN1]"#);
        select("straße").exits(2).says("the database SQL_ASCII may have the table");
        select("表").exits(2).says("the database EUC_TW may have the table");
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_name_is_converted_as_the_server_converts_it_or_not_at_all() {
    let cluster = Cluster::init(18, true);
    cluster.configure(&["max_locks_per_transaction = 1000"]);
    cluster.start();
    let mut wrong = Vec::new();
    for encoding in cluster.sql(ENCODINGS).lines() {
        create_database(&cluster, encoding);
        let rows = in_database(&cluster, encoding, encoding, ALL_CHARACTERS);
        let expected: BTreeMap<_, _> = rows.lines().filter_map(|it| it.split_once('|')).collect();
        cluster.sql("CHECKPOINT");
        expected.keys().for_each(|file| flip(&cluster.data_dir().join(file), 8, 1));
        let report =
            verify(&cluster, &format!("--pages-only --json -d {encoding}")).exits(1).json();
        let mut converted = 0;
        for finding in report["damaged"].as_array().unwrap() {
            let file = finding["path"].as_str().unwrap().split_once("data/").unwrap().1;
            let name = finding["relation"].as_str().unwrap();
            let name = name.strip_prefix("public.").unwrap().trim_matches('"');
            if !name.contains(r"\x") {
                converted += 1;
                if crate::fixture::hex(name.as_bytes()) != expected[file] {
                    wrong.push(format!("{encoding} {name} {}", expected[file]));
                }
            }
        }
        let is_supported = !["EUC_TW", "EUC_JIS_2004"].contains(&encoding);
        assert_eq!(converted * 2 > expected.len(), is_supported, "{encoding}");
        cluster.sql(&format!(r#"DROP DATABASE "{encoding}""#));
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_file_that_the_catalogs_on_disk_do_not_know_yet_is_checked() {
    let cluster = populated(18, true);
    let other = file_of(&cluster, "far");
    flip(&other, 8, 1);
    cluster.sql("VACUUM FULL kept");
    for flags in ["", "--pages-only"] {
        verify(&cluster, &format!("{flags} -t kept")).exits(0);
    }
    flip(&file_of(&cluster, "kept"), 8, 1);
    for flags in ["", "--pages-only"] {
        let report = verify(&cluster, &format!("{flags} --json -t kept")).exits(1).json();
        assert_eq!(report["damaged_pages"], 1);
    }
    cluster.crash();
    verify(&cluster, "--pages-only -t kept").exits(1);
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_table_that_has_lost_a_file_is_no_success() {
    let cluster = populated(18, true);
    cluster.sql("CREATE INDEX by_n ON far (n); CHECKPOINT");
    let files = ["kept", "by_n"].map(|name| file_of(&cluster, name));
    cluster.stop();
    files.iter().for_each(|it| fs::remove_file(it).unwrap());
    for table in ["kept", "far"] {
        verify(&cluster, &format!("-t {table}")).exits(1);
        verify(&cluster, &format!("--pages-only -t {table}")).exits(2).says("is missing");
        assert_ne!(verify(&cluster, &format!("--live -t {table}")).code, 0);
    }
    verify(&cluster, "--pages-only -t scratch").exits(0);
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn the_path_in_the_servers_log_can_be_checked() {
    let cluster = populated(18, true);
    let files = ["kept", "far"].map(|name| file_of(&cluster, name));
    cluster.stop();
    files.iter().for_each(|it| flip(it, 8, 1));
    cluster.start();
    for table in ["kept", "far"] {
        let error = ran(cluster.command("psql").arg(format!("-cTABLE {table}"))).exits(1).err;
        let path = error.trim_end().rsplit(' ').next().unwrap().trim_matches('"');
        let mut command = pagesum("verify --json --recheck-ms 1 -D");
        let report = ran(command.arg(cluster.data_dir()).arg(path)).exits(1).json();
        assert_eq!([&report["files"], &report["damaged_pages"], &report["error_count"]], [1, 1, 0]);
        assert_eq!(report["damaged"][0]["relation"], format!("public.{table}"));
    }
}
