//! The two examples, on awkward tables in a real PostgreSQL 18.

use postgres::{Client, NoTls};

use crate::server::{assert_same_rows, start};

#[allow(dead_code, reason = "its `main`")]
#[path = "../../examples/export_table.rs"]
mod export_table;
#[allow(dead_code, reason = "its `main`")]
#[path = "../../examples/import_table.rs"]
mod import_table;

const TABLES: &str = r#"
    CREATE SCHEMA "user";
    CREATE DOMAIN price AS numeric(9, 2);
    CREATE TYPE mood AS ENUM ('calm');
    CREATE TYPE pair AS (a int, b price[]);
    CREATE TABLE "user"."a ""b""; größe" (
        id bigint GENERATED ALWAYS AS IDENTITY, gone int, "select" price, "Größe %s" text,
        stored numeric GENERATED ALWAYS AS ("select" / 3) STORED,
        virtual bigint GENERATED ALWAYS AS (id + 1), m mood, p pair, j jsonb, r numrange
    );
    ALTER TABLE "user"."a ""b""; größe" DROP gone;
    INSERT INTO "user"."a ""b""; größe" ("select", "Größe %s", m, p, j, r)
        VALUES (1.5, 'café', 'calm', '(1,{2.5})', '{"a": 1e-30}', '[1,2)'),
            (NULL, '', NULL, NULL, NULL, NULL);
    CREATE TABLE special AS
        SELECT n::numeric(9, 2) AS n, now()::date AS d, now() AS t, '2000-01-01'::timestamp AS far
        FROM generate_series(1, 9000) n;
    INSERT INTO special VALUES ('NaN', 'infinity', '-infinity', '294276-12-31');
    CREATE TABLE no_columns AS SELECT FROM generate_series(1, 3);
    CREATE TABLE no_rows (n numeric);
    CREATE TABLE parted (n int) PARTITION BY LIST (n);
    CREATE TABLE part PARTITION OF parted DEFAULT;
    INSERT INTO parted VALUES (1), (2);
    CREATE VIEW grants AS SELECT relname, relacl, ROW(c.*)::pg_class
        FROM pg_class c WHERE oid = 1259"#;

#[test]
#[ignore = "needs PostgreSQL 18: run ci/numeric-tests"]
fn any_table_is_exported_and_imported() {
    let (cluster, mut postgres) = start();
    let file = cluster.root().join("table.arrow");
    for encoding in ["UTF8", "LATIN1", "SQL_ASCII"] {
        let create =
            format!(r#"CREATE DATABASE "{encoding}" ENCODING {encoding} TEMPLATE template0"#);
        postgres.batch_execute(&create).unwrap();
        let connection = format!("{} dbname={encoding}", cluster.connection_string());
        let connect = || Client::connect(&connection, NoTls).unwrap();
        let export = |table| {
            let mut shown = Vec::new();
            export_table::export(&mut connect(), table, Some(&file), &mut shown).unwrap();
            String::from_utf8(shown).unwrap()
        };
        // Each example has a connection of its own, so the judge sees only what was committed.
        let judge = &mut connect();
        judge.batch_execute(TABLES).unwrap();
        let mut tables = vec![
            (r#""user"."a ""b""; größe""#, 2, r#""select": Decimal128(9, 2)"#),
            ("special", 9001, "column \"n\", row 9000: a decimal cannot hold NaN"),
            ("no_columns", 3, "3 rows"),
            ("no_rows", 0, "\"n\": Utf8"),
            ("parted", 2, "\"n\": Int32"),
        ];
        if encoding == "SQL_ASCII" {
            judge.batch_execute(r"CREATE TABLE bytes AS SELECT E'caf\xE9'::text t").unwrap();
            tables.push(("bytes", 1, "\"t\": LargeBinary"));
        }
        for (table, rows, line) in tables {
            let shown = export(table);
            assert!(shown.contains(line) && shown.ends_with(&format!("{rows} rows\n")), "{shown}");
            let move_rows = format!("CREATE TABLE original AS TABLE {table}; TRUNCATE {table}");
            judge.batch_execute(&move_rows).unwrap();
            assert_eq!(import_table::import(&mut connect(), table, &file).unwrap(), rows);
            assert_same_rows(judge, "original", table);
            judge.batch_execute("DROP TABLE original").unwrap();
        }
        let shown = export("grants");
        assert!(shown.ends_with("\"relacl\": Utf8\n\"row\": Utf8\n1 rows\n"), "{shown}");

        // The last row would be rounded, so the batches before it must not be loaded either.
        let tables = "CREATE TABLE whole (n numeric(9, 0));
            CREATE VIEW halves AS SELECT generate_series(1, 9000) n UNION ALL SELECT 0.5";
        judge.batch_execute(tables).unwrap();
        export("halves");
        let error = import_table::import(&mut connect(), "whole", &file).unwrap_err().to_string();
        assert!(error.contains("column \"n\", row 9000: the value would lose a digit"), "{error}");
        assert!(judge.query("TABLE whole", &[]).unwrap().is_empty());
    }
}

#[test]
#[ignore = "needs PostgreSQL 18: run ci/numeric-tests"]
fn a_user_defined_type_goes_only_into_the_same_type() {
    const TYPES: &str = "
        CREATE DOMAIN exact AS numeric;
        CREATE DOMAIN rounded AS numeric(9, 2);
        CREATE TYPE exact_row AS (n numeric);
        CREATE TYPE rounded_row AS (n numeric(9, 2));
        CREATE TYPE exact_range AS RANGE (subtype = numeric);
        CREATE TYPE rounded_range AS RANGE (subtype = rounded)";
    let (cluster, mut first) = start();
    let file = cluster.root().join("table.arrow");
    first.batch_execute("CREATE DATABASE second").unwrap();
    let connection = format!("{} dbname=second", cluster.connection_string());
    let mut second = Client::connect(&connection, NoTls).unwrap();
    first.batch_execute(TYPES).unwrap();
    second.batch_execute(TYPES).unwrap();

    for (suffix, value) in [("[]", "{1.255}"), ("_row", "(1.255)"), ("_range", "[1.255,2)")] {
        let create = format!("CREATE TABLE t AS SELECT '{value}'::exact{suffix} c");
        first.batch_execute(&create).unwrap();
        export_table::export(&mut first, "t", Some(&file), &mut Vec::new()).unwrap();
        for client in [&mut first, &mut second] {
            let create =
                format!("CREATE TABLE a (c exact{suffix}); CREATE TABLE b (c rounded{suffix})");
            client.batch_execute(&create).unwrap();
            import_table::import(client, "a", &file).unwrap();
            assert_eq!(
                client.query_one("SELECT c::text FROM a", &[]).unwrap().get::<_, &str>(0),
                value
            );
            let error = import_table::import(client, "b", &file).unwrap_err().to_string();
            assert!(error.contains("column \"c\": raw bytes of type OID"), "{error}");
            client.batch_execute("DROP TABLE IF EXISTS t, a, b").unwrap();
        }
    }

    // In another cluster, the file's OID can belong to any type. Renaming has the same effect.
    first.batch_execute("CREATE TABLE t AS SELECT '(1)'::exact_row c").unwrap();
    export_table::export(&mut first, "t", Some(&file), &mut Vec::new()).unwrap();
    first.batch_execute("ALTER TYPE exact_row RENAME TO other").unwrap();
    // The driver remembers the names of types, so this needs a new connection.
    let mut first = Client::connect(&cluster.connection_string(), NoTls).unwrap();
    let error = import_table::import(&mut first, "t", &file).unwrap_err().to_string();
    assert!(error.contains(r#"is "public.other", not "public.exact_row""#), "{error}");
}

#[test]
#[ignore = "needs PostgreSQL 18: run ci/numeric-tests"]
fn every_system_catalog_is_exported() {
    let (_cluster, mut client) = start();
    let catalogs = "SELECT relname::text FROM pg_class
        WHERE relkind = 'r' AND relnamespace = 'pg_catalog'::regnamespace";
    let catalogs = client.query(catalogs, &[]).unwrap();
    assert!(catalogs.len() > 50);
    for table in catalogs.iter().map(|row| row.get::<_, &str>(0)) {
        let mut shown = Vec::new();
        export_table::export(&mut client, table, None, &mut shown).expect(table);
        let rows: i64 =
            client.query_one(&format!("SELECT count(*) FROM {table}"), &[]).unwrap().get(0);
        assert!(shown.ends_with(format!("\n{rows} rows\n").as_bytes()), "{table}");
    }
}
