//! `pagesum_verify` over a whole database, and on relations whose files come and go.

use std::fs::{self, Permissions};
use std::os::unix::fs::{FileExt, PermissionsExt, symlink};

use pagesum_testkit::Cluster;

use crate::session::{SALES, Session, catch_up, standby_of, start, while_blocked};
use crate::verify::{open, path_of};

const DAMAGE: &str = "sales|main|3|checksum mismatch";

/// The manual's query, without the checksums.
fn whole_database() -> String {
    let manual = include_str!("../../../docs/extension.md");
    let query = &manual[manual.find("SELECT oid::regclass").unwrap()..];
    let query = query.split_once(';').unwrap().0;
    format!("SELECT oid, fork, block, problem FROM ({query}) q ORDER BY oid::text, block")
}

fn with_damage(settings: &[&str]) -> Cluster {
    let cluster = start(settings);
    cluster.sql(&format!("{SALES}; CHECKPOINT"));
    open(path_of(&cluster, "sales", "")).write_all_at(b"hurt", 3 * 8192 + 5000).unwrap();
    cluster
}

#[test]
#[ignore = "needs a server"]
fn a_relation_that_is_dropped_meanwhile_hides_no_damage() {
    let cluster = with_damage(&[]);
    for change in
        ["DROP TABLE other", "DROP INDEX other_n", "TRUNCATE other", "REINDEX TABLE other"]
    {
        cluster.sql(
            "DROP TABLE IF EXISTS other; CREATE TABLE other (id serial, n text);
             CREATE INDEX other_n ON other (n)",
        );
        let queries = vec![(Session::open(&cluster), whole_database())];
        assert_eq!(
            while_blocked(&cluster, change, queries, || ()),
            [Ok(DAMAGE.into())],
            "{change}"
        );
    }
    // Whoever names a relation must not take its absence for soundness.
    let named = vec![(Session::open(&cluster), "SELECT pagesum_verify('other')".into())];
    let outcome = while_blocked(&cluster, "DROP TABLE other", named, || ()).remove(0);
    assert!(outcome.unwrap_err().starts_with("42P01"));
}

#[test]
#[ignore = "needs a server"]
fn an_index_that_gets_a_new_oid_meanwhile_is_still_checked() {
    let cluster = start(&[]);
    cluster.sql(
        "CREATE TABLE earlier (); CREATE TABLE codes AS SELECT 'a'::varchar(10) AS code;
         CREATE INDEX by_code ON codes (code); CHECKPOINT",
    );
    open(path_of(&cluster, "by_code", "")).write_all_at(b"hurt", 8192 + 5000).unwrap();
    // The query waits either for the index itself, or before it has reached the index.
    for change in [
        "ALTER TABLE codes ALTER code TYPE varchar(20)",
        "LOCK earlier; ALTER TABLE codes ALTER code TYPE text",
    ] {
        let oid = cluster.sql("SELECT 'by_code'::regclass::oid");
        let queries = vec![(Session::open(&cluster), whole_database())];
        let outcomes = while_blocked(&cluster, change, queries, || ());
        assert_eq!(outcomes, [Ok(format!("{oid}|main|1|checksum mismatch"))], "{change}");
    }
}

#[test]
#[ignore = "needs a server"]
fn an_empty_file_is_short_for_every_kind_of_index() {
    let primary = start(&[]);
    let standby = standby_of(&primary);
    primary.sql(
        "CREATE UNLOGGED TABLE fleeting (id serial, span int4range, list int[]);
         CREATE TABLE lasting (LIKE fleeting)",
    );
    let mut forks = vec![("fleeting_id_seq".to_owned(), "init")];
    let kinds =
        ["btree (id)", "hash (id)", "brin (id)", "gist (span)", "spgist (span)", "gin (list)"];
    for (number, kind) in kinds.iter().enumerate() {
        for (table, fork) in [("fleeting", "init"), ("lasting", "main")] {
            primary.sql(&format!("CREATE INDEX {table}_{number} ON {table} USING {kind}"));
            forks.push((format!("{table}_{number}"), fork));
        }
    }
    catch_up(&standby, &primary);
    assert_eq!([primary.sql(&whole_database()), standby.sql(&whole_database())], ["", ""]);

    primary.sql("CHECKPOINT");
    for (relation, fork) in forks {
        let suffix = if fork == "init" { "_init" } else { "" };
        open(path_of(&primary, &relation, suffix)).set_len(0).unwrap();
        let query = format!("SELECT fork, block, problem FROM pagesum_verify('{relation}')");
        assert_eq!(primary.sql(&query), format!("{fork}|0|short file"), "{relation}");
    }
}

#[test]
#[ignore = "needs a server"]
fn what_cannot_be_checked_gets_a_row_and_hides_no_damage() {
    let cluster = with_damage(&["lock_timeout = 200ms"]);
    let (mut session, mut other) = (Session::open(&cluster), Session::open(&cluster));
    session.run(
        "CREATE ACCESS METHOD remote TYPE TABLE HANDLER heap_tableam_handler;
         CREATE TABLE elsewhere (n int) USING remote; CREATE TABLE filled USING remote AS SELECT 1;
         CREATE TABLE forbidden AS SELECT 1; CREATE TABLE locked (); CREATE TABLE looped (); CHECKPOINT",
    );
    fs::remove_file(path_of(&cluster, "elsewhere", "")).unwrap();
    fs::set_permissions(path_of(&cluster, "forbidden", ""), Permissions::from_mode(0o0)).unwrap();
    let looped = path_of(&cluster, "looped", "");
    fs::remove_file(&looped).and_then(|()| symlink(&looped, &looped)).unwrap();
    let theirs = other.run("CREATE TEMP TABLE theirs (n int); SELECT 'theirs'::regclass::oid");
    other.run("BEGIN; LOCK locked");

    let expected = "elsewhere|main|0|not checked\nforbidden|main|0|not checked\n\
                    locked|NULL|NULL|not checked\nlooped|main|0|not checked";
    session.run("BEGIN");
    assert_eq!(session.run(&whole_database()), format!("{expected}\n{DAMAGE}"));
    let held = "SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND relation > 16383";
    assert_eq!(session.run(held), "0");
    for reason in ["keeps no pages", "Permission denied", "lock timeout", "could not stat"] {
        assert!(cluster.log().contains(reason), "{}", cluster.log());
    }
    // No such relation, one without storage, and another session's temporary table.
    let listed = format!(
        "SELECT problem FROM unnest('{{99999, pg_tables, {theirs}}}'::regclass[]) r, pagesum_verify(r)"
    );
    assert_eq!(session.run(&listed), ["not checked"; 3].join("\n"));
}

#[test]
#[ignore = "needs a server"]
fn files_that_need_not_exist_are_not_missed() {
    let primary = start(&[]);
    let mut session = Session::open(&primary);
    session.run(
        "CREATE UNLOGGED TABLE fleeting (id serial PRIMARY KEY, n text); CREATE TABLE lasting (n text);
         INSERT INTO fleeting (n) VALUES ('a'), ('a'); INSERT INTO lasting VALUES ('a'), ('a')",
    );
    let standby = standby_of(&primary);
    for table in ["fleeting", "lasting"] {
        let build = format!("CREATE UNIQUE INDEX CONCURRENTLY ON {table} (n)");
        assert_eq!(session.refusal(&build), "23505");
    }
    session.run("CREATE SEQUENCE counter");
    catch_up(&standby, &primary);
    assert_eq!(primary.sql(&whole_database()), "");
    assert_eq!(standby.sql(&whole_database()), "");
    standby.sql("SELECT pg_promote()");
    assert_eq!(standby.sql(&whole_database()), "");

    session.run("CHECKPOINT");
    fs::remove_file(path_of(&primary, "fleeting_pkey", "_init")).unwrap();
    for relation in ["counter", "fleeting_pkey"] {
        open(path_of(&primary, relation, "")).set_len(0).unwrap();
    }
    let found = primary.sql(&format!("{}, fork", whole_database()));
    let lost = "fleeting_pkey|init|0|missing file\nfleeting_pkey|main|0|short file";
    assert_eq!(found, format!("counter|main|0|short file\n{lost}"));
}

#[test]
#[ignore = "needs a server"]
fn a_sequence_may_get_a_new_file_while_it_is_read() {
    let cluster = start(&["max_prepared_transactions = 1"]);
    cluster.sql("CREATE SEQUENCE counter; CREATE UNLOGGED SEQUENCE fleeting");
    let restart = "ALTER SEQUENCE counter RESTART; ALTER SEQUENCE fleeting RESTART";
    let prepared = format!("BEGIN; {restart}; PREPARE TRANSACTION 'it'");
    let changes = [restart, &prepared, "COMMIT PREPARED 'it'"].repeat(300);
    let (mut writer, mut session) = (Session::open(&cluster), Session::open(&cluster));
    std::thread::scope(|scope| {
        let writing = scope.spawn(|| changes.iter().for_each(|it| drop(writer.run(it))));
        while !writing.is_finished() {
            assert_eq!(
                session.run("SELECT pagesum_verify('counter'), pagesum_verify('fleeting')"),
                ""
            );
        }
    });
}
