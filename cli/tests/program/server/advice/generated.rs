//! Seeded mixtures of damage, in a schema with awkward names.

use std::fs::{self, File};
use std::ops::Range;
use std::path::Path;

use fastrand::Rng;
use pagesum_testkit::Cluster;

use super::{follow_advice, new_cluster, psql};
use crate::fixture::{flip, overwrite};
use crate::program::run;

const SEEDS: u64 = 12;
const KEYWORDS: [&str; 4] = ["user", "order", "table", "between"];
const PIECES: [&str; 16] = [
    "größe",
    "é",
    "\"",
    "'",
    "\\",
    "\\x41",
    "\n",
    "\u{1b}[2J",
    "$$",
    "%s",
    " ",
    ".",
    "Mixed",
    ":x",
    "a=b",
    ";--",
];
/// The views keep working when the relations are renamed.
const SCHEMA: &str = "
    CREATE EXTENSION amcheck;
    CREATE SCHEMA s;
    CREATE TABLE s.t (id serial CONSTRAINT t_key PRIMARY KEY, note text);
    INSERT INTO s.t (note) SELECT md5(n::text) FROM generate_series(1, 3000) n;
    CREATE INDEX t_notes ON s.t (note);
    CREATE TABLE s.child () INHERITS (s.t);
    INSERT INTO s.child SELECT -n, 'child' FROM generate_series(1, 3000) n;
    CREATE TABLE s.docs (id int CONSTRAINT docs_key PRIMARY KEY, r text, body text NOT NULL);
    ALTER TABLE s.docs ALTER body SET STORAGE EXTERNAL;
    INSERT INTO s.docs SELECT n, 'title', repeat(md5(n::text), 300) FROM generate_series(1, 20) n;
    CREATE TABLE refs (id int REFERENCES s.docs ON DELETE CASCADE);
    INSERT INTO refs SELECT id FROM s.docs;
    CREATE MATERIALIZED VIEW s.m AS SELECT id, CASE id WHEN 1 THEN
        (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 999) n) END long FROM ONLY s.t;
    CREATE UNLOGGED TABLE s.u (id int CONSTRAINT u_key PRIMARY KEY);
    CREATE VIEW t_rows AS SELECT id, note, (ctid::text::point)[0] block FROM ONLY s.t;
    CREATE VIEW others AS SELECT (SELECT count(*) FROM s.child) a, (SELECT count(*) FROM refs) b,
        (SELECT count(*) FROM s.u) c, (SELECT count(md5(long)) <= 1 FROM s.m) d;
    CREATE VIEW doc_rows AS SELECT id, body = repeat(md5(id::text), 300) is_right FROM s.docs;
    CREATE VIEW next_id AS SELECT nextval('s.t_id_seq');
    CREATE TABLE original AS TABLE t_rows;
    VACUUM FREEZE ANALYZE;";
const RENAMED: [&str; 8] = ["t", "t_key", "t_notes", "t_id_seq", "docs", "docs_key", "m", "u_key"];
const CHECK_INDEXES: &str = "
    SELECT bt_index_check(c.oid, true) FROM pg_class c WHERE relkind = 'i' AND relam = 403
    AND (c.oid >= 16384 OR relname ~ '^pg_(class|attribute|authid|statistic)_')";

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Stopped,
    Crashed,
    /// The server was started after the damage.
    Running,
    /// The server has good copies of the table's pages in memory.
    Cached,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Checksum(u64),
    Header(u64),
    CutWithin(u64),
    Deleted,
}

/// A relation as a `regclass`, the suffix of a fork, and what may happen to that file.
fn candidates() -> Vec<(String, &'static str, Vec<Fault>)> {
    use Fault::{Checksum, CutWithin, Deleted, Header};
    let toast =
        |table| format!("(SELECT reltoastrelid FROM pg_class WHERE oid = '{table}'::regclass)");
    let index = |table| format!("(SELECT indexrelid FROM pg_index WHERE indrelid = {table})");
    let named = |name| format!("'{name}'");
    vec![
        (named("s.t"), "", vec![Checksum(3), Checksum(3), Header(0), CutWithin(10), Deleted]),
        (named("s.t"), "_fsm", vec![Checksum(2), CutWithin(1)]),
        (named("s.docs"), "_vm", vec![Checksum(0)]),
        (named("s.t_key"), "", vec![Header(0), Checksum(1), CutWithin(2), Deleted]),
        (named("s.t_notes"), "", vec![Checksum(2)]),
        (named("s.t_id_seq"), "", vec![Checksum(0), Header(0), Deleted]),
        (toast("s.docs"), "", vec![Checksum(4), Header(4)]),
        (index(toast("s.docs")), "", vec![Header(0), Checksum(1)]),
        (named("s.docs_key"), "", vec![Header(0)]),
        (named("s.m"), "", vec![Checksum(1), Deleted]),
        (toast("s.m"), "", vec![Checksum(0)]),
        (named("s.u_key"), "_init", vec![Checksum(0)]),
        (named("pg_statistic"), "", vec![Checksum(0), Header(1)]),
        (named("pg_class_oid_index"), "", vec![Checksum(1), Header(0)]),
        (named("pg_class_relname_nsp_index"), "", vec![Checksum(1)]),
        (named("pg_attribute_relid_attnum_index"), "", vec![Header(0)]),
        (named("pg_authid_rolname_index"), "", vec![Checksum(1)]),
    ]
}

impl Fault {
    fn plant(self, file: &Path) {
        match self {
            Self::Checksum(block) => flip(file, block * 8192 + 8, 1),
            Self::Header(block) => overwrite(file, block * 8192 + 10, &[0xff; 100]),
            Self::CutWithin(block) => {
                File::options().write(true).open(file).unwrap().set_len(block * 8192 + 99).unwrap();
            }
            Self::Deleted => fs::remove_file(file).unwrap(),
        }
    }

    fn blocks(self) -> Range<u64> {
        match self {
            Self::Checksum(block) | Self::Header(block) => block..block + 1,
            Self::CutWithin(block) => block..1000,
            Self::Deleted => 0..1000,
        }
    }

    fn suits(self, state: State) -> bool {
        match self {
            Self::Deleted => state == State::Stopped,
            _ => true,
        }
    }
}

/// Distinct names, as the server stores them.
fn names(random: &mut Rng, encoding: &str, count: usize) -> Vec<Vec<u8>> {
    let mut names = Vec::new();
    while names.len() < count {
        let text: String = match random.u8(..4) {
            0 => random.choice(KEYWORDS).unwrap().into(),
            pieces => (0..pieces).map(|_| random.choice(PIECES).unwrap()).collect(),
        };
        let name = match encoding == "UTF8" || encoding == "SQL_ASCII" && random.bool() {
            true => text.into_bytes(),
            false => text.chars().map(|it| u8::try_from(it).unwrap()).collect(),
        };
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

fn with_name(before: &str, name: &[u8]) -> Vec<u8> {
    let quoted = name.split(|&byte| byte == b'"').collect::<Vec<_>>().join(&b"\"\""[..]);
    [before.as_bytes(), b" \"", &quoted, b"\";"].concat()
}

fn try_seed(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let state = [State::Stopped, State::Cached, State::Crashed, State::Running][seed as usize % 4];
    let encoding = ["UTF8", "LATIN1", "SQL_ASCII"][seed as usize % 3];
    // Missing files and the WAL are not checked in version 12.
    let major =
        random.u32(if state == State::Stopped || state == State::Crashed { 13 } else { 12 }..=18);
    let names = names(&mut random, encoding, RENAMED.len() + 2);
    let (database, schema) = (&names[RENAMED.len()], &names[RENAMED.len() + 1]);
    let cluster = new_cluster(major, encoding);
    cluster.start();
    psql(&cluster, b"postgres", with_name("CREATE DATABASE", database));
    let sql = |sql: &str| psql(&cluster, database, sql);
    sql(SCHEMA);

    let (mut faults, mut lost_blocks, mut lost_docs) = (Vec::new(), 0..0, "0".to_owned());
    for (index, (relation, fork, mut kinds)) in candidates().into_iter().enumerate() {
        kinds.retain(|it| it.suits(state));
        // After a crash a torn map is only worth a warning, so it gets no advice.
        if state == State::Crashed && ["_fsm", "_vm"].contains(&fork) {
            continue;
        }
        // Each kind of damage has a seed that cannot leave it out.
        let odds = if relation.starts_with("'pg_") { 6 } else { 3 };
        if random.u8(..odds) > 0 && index as u64 % SEEDS != seed % SEEDS {
            continue;
        }
        let fault = random.choice(kinds).unwrap();
        if (&*relation, fork) == ("'s.t'", "") && state != State::Cached {
            lost_blocks = fault.blocks();
        }
        if relation.starts_with("(SELECT reltoastrelid") && relation.contains("docs") {
            let toast = sql(&format!("SELECT {relation}::regclass"));
            lost_docs = sql(&format!(
                "SELECT count(DISTINCT chunk_id) FROM {toast} WHERE (ctid::text::point)[0] = 4"
            ));
        }
        let file = sql(&format!("SELECT pg_relation_filepath({relation})")) + fork;
        faults.push((relation, cluster.data_dir().join(file), fault));
    }
    println!("seed {seed}: {major}, {state:?}, {encoding}, {faults:#?}");
    let others = sql("TABLE others");
    for (old, new) in RENAMED.iter().zip(&names) {
        psql(&cluster, database, with_name(&format!("ALTER TABLE s.{old} RENAME TO"), new));
    }
    psql(&cluster, database, with_name("ALTER SCHEMA s RENAME TO", schema));
    // This sets all hint bits, so that no page is written again after the checkpoint.
    sql("VACUUM FREEZE; TABLE doc_rows; CHECKPOINT");
    match state {
        State::Stopped | State::Running => cluster.stop(),
        State::Crashed => cluster.crash(),
        State::Cached => {}
    }
    faults.iter().for_each(|(_, file, fault)| fault.plant(file));
    if state == State::Running {
        cluster.start();
    }

    follow_advice(&cluster, "");
    assert_no_sound_row_is_gone(&cluster, database, lost_blocks);
    assert_eq!(sql("TABLE others"), others);
    let lost_docs: u32 = if state == State::Cached { 0 } else { lost_docs.parse().unwrap() };
    assert_eq!(sql("SELECT count(*) FROM doc_rows WHERE is_right"), (20 - lost_docs).to_string());
    if lost_docs > 0 {
        let moved =
            "SELECT count(*) FROM pagesum_rescue.incomplete_rows WHERE kept->>'r' = 'title'";
        assert_eq!(sql(moved), lost_docs.to_string());
    }
    sql(CHECK_INDEXES);
    cluster.stop();
    run("verify", cluster.data_dir()).exits(0);
}

fn assert_no_sound_row_is_gone(cluster: &Cluster, database: &[u8], lost: Range<u64>) {
    let sql = |sql: &str| psql(cluster, database, sql);
    let digest = "SELECT count(*), sum(hashtext(id || note)) FROM";
    let sound = format!("original WHERE block < {} OR block >= {}", lost.start, lost.end);
    assert_eq!(sql(&format!("{digest} t_rows")), sql(&format!("{digest} {sound}")));
    // Without any row to go by, the sequence is left at its limit.
    if lost != (0..1000) {
        assert_eq!(sql("SELECT (TABLE next_id) > max(id) FROM t_rows"), "t");
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn following_the_advice_leaves_a_sound_cluster_with_every_sound_row() {
    match std::env::var("PAGESUM_SEED") {
        Ok(seed) => try_seed(seed.parse().unwrap()),
        Err(_) => (0..SEEDS).for_each(try_seed),
    }
}
