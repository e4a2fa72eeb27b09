//! `pagesum_verify`.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use pagesum_testkit::Cluster;

use crate::session::{SALES, Session, start};

const FINDINGS: &str = "SELECT fork, block, problem FROM pagesum_verify('sales')";

pub fn path_of(cluster: &Cluster, relation: &str, suffix: &str) -> PathBuf {
    let path = cluster.sql(&format!("SELECT pg_relation_filepath('{relation}')"));
    cluster.data_dir().join(path + suffix)
}

pub fn open(path: PathBuf) -> File {
    File::options().read(true).write(true).create(true).truncate(false).open(path).unwrap()
}

#[test]
#[ignore = "needs a server"]
fn damage_on_disk_is_found_behind_sound_buffers() {
    let cluster = start(&[]);
    let mut session = Session::open(&cluster);
    session
        .run(&format!("{SALES}; CREATE INDEX by_id ON sales (id); CREATE EXTENSION pageinspect"));
    session.run("VACUUM sales");
    session.run(
        "CHECKPOINT; CREATE TEMP TABLE mine AS TABLE sales; CREATE UNLOGGED TABLE fleeting (n int)",
    );
    let everything =
        "SELECT count(*) FROM pg_class, pagesum_verify(oid) WHERE pg_relation_filenode(oid) > 0";
    assert_eq!(session.run(everything), "0");

    let table = open(path_of(&cluster, "sales", ""));
    for (offset, bytes) in [(3 * 8192 + 5000, &b"hurt"[..]), (40 * 8192 + 10, &[0xFF; 2])] {
        table.write_all_at(bytes, offset).unwrap();
    }
    open(path_of(&cluster, "sales", "_vm")).write_all_at(b"hurt", 4000).unwrap();
    open(path_of(&cluster, "by_id", "")).write_all_at(b"hurt", 8192 + 4000).unwrap();
    let expected = "main|3|checksum mismatch\nmain|40|bad header\nvm|0|checksum mismatch";
    assert_eq!(session.run(FINDINGS), expected);
    assert_eq!(session.run("SELECT count(*) FROM sales"), "20000");
    assert_eq!(session.run("SELECT block FROM pagesum_verify('by_id')"), "1");
    let by_the_server = format!(
        "SELECT (page_header(page)).checksum & 65535, page_checksum(page, 3) & 65535
         FROM pg_read_binary_file('{}', 3 * 8192, 8192) page",
        path_of(&cluster, "sales", "").display()
    );
    let ours = "SELECT stored_checksum, computed_checksum FROM pagesum_verify('sales') LIMIT 1";
    assert_eq!(session.run(ours), session.run(&by_the_server.replace(" & 65535", "::int & 65535")));

    cluster.stop();
    cluster.start();
    assert_eq!(Session::open(&cluster).run(FINDINGS), expected);
}

#[test]
#[ignore = "needs a server"]
fn lost_and_cut_segments_are_found() {
    let cluster = start(&[]);
    let mut session = Session::open(&cluster);
    session.run(&format!("{SALES}; CHECKPOINT"));
    let [first, second, fifth] = ["", ".1", ".4"].map(|suffix| path_of(&cluster, "sales", suffix));
    let table = open(first.clone());
    let page = fs::read(&first).unwrap()[..8192].to_vec();
    table.set_len(5 * 8192 + 100).unwrap();
    assert_eq!(session.run(FINDINGS), "main|5|partial page");
    table.set_len(5 * 8192).unwrap();
    // An empty segment is what a truncation leaves.
    open(second.clone());
    assert_eq!(session.run(FINDINGS), "");
    // A page in the wrong place has the wrong checksum.
    fs::write(&second, page).unwrap();
    assert_eq!(session.run(FINDINGS), "main|5|short file\nmain|131072|checksum mismatch");
    table.set_len((1 << 30) + 8192).unwrap();
    fs::rename(second, &fifth).unwrap();
    let gap = "main|131072|missing file\nmain|262144|missing file\nmain|393216|missing file";
    let expected = format!("main|131072|long file\n{gap}\nmain|524288|checksum mismatch");
    assert_eq!(session.run(FINDINGS), expected);
    fs::remove_file(first).and(fs::remove_file(fifth)).unwrap();
    assert_eq!(session.run(FINDINGS), "main|0|missing file");
}

#[test]
#[ignore = "needs a server"]
fn what_cannot_be_verified_is_refused() {
    let cluster = start(&[]);
    let (mut session, mut other) = (Session::open(&cluster), Session::open(&cluster));
    session.run(&format!("{SALES}; CREATE ROLE clerk"));
    let theirs = other.run("CREATE TEMP TABLE theirs (n int); SELECT 'theirs'::regclass::oid");
    assert_eq!(session.refusal(&format!("SELECT pagesum_verify({theirs})")), "0A000");
    assert_eq!(session.refusal("SELECT pagesum_verify('pg_tables')"), "42809");
    let dropped = other.run("CREATE TABLE gone (); SELECT 'gone'::regclass::oid; DROP TABLE gone");
    assert_eq!(session.refusal(&format!("SELECT pagesum_verify({dropped})")), "42P01");
    session.run("SET ROLE clerk");
    assert_eq!(session.refusal(FINDINGS), "42501");
    other.run("GRANT EXECUTE ON FUNCTION pagesum_verify TO clerk");
    assert_eq!(session.run(FINDINGS), "");

    cluster.stop();
    pagesum_testkit::stdout_of(cluster.command("pg_checksums").args(["--disable", "--no-sync"]));
    cluster.start();
    assert_eq!(Session::open(&cluster).refusal(FINDINGS), "55000");
}

#[test]
#[ignore = "needs a server"]
fn writes_raise_no_false_alarm() {
    let cluster = start(&["shared_buffers = 512kB"]);
    cluster.sql(&format!("{SALES}; CREATE INDEX by_item ON sales USING hash (item)"));
    let is_over = AtomicBool::new(false);
    let churn = [
        "UPDATE sales SET x = x + 1 WHERE id % 5 = 0",
        "INSERT INTO sales SELECT id + 20000, shop, id FROM sales",
        "CHECKPOINT",
        "CREATE INDEX CONCURRENTLY by_id ON sales (id)",
        "DELETE FROM sales WHERE id > 20000",
        "VACUUM sales",
        "DROP INDEX by_id",
    ];
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut session = Session::open(&cluster);
            let outcome = churn.repeat(6).iter().try_for_each(|it| session.attempt(it).map(drop));
            is_over.store(true, Ordering::Relaxed);
            outcome.unwrap();
        });
        let mut session = Session::open(&cluster);
        while !is_over.load(Ordering::Relaxed) {
            for relation in ["sales", "by_item", "by_id"] {
                match session.attempt(&format!("SELECT * FROM pagesum_verify('{relation}')")) {
                    Ok(findings) => assert_eq!(findings, "", "{relation}"),
                    Err(error) => assert!(error.starts_with("42P01"), "{error}"),
                }
            }
        }
    });
}

#[test]
#[ignore = "needs a server"]
fn an_unfinished_index_is_verified_without_queueing_for_it() {
    let cluster = start(&["lock_timeout = 200ms"]);
    let (mut session, mut writer) = (Session::open(&cluster), Session::open(&cluster));
    session.run(&format!(
        "{SALES}; CREATE INDEX by_id ON sales (id); CHECKPOINT;
         UPDATE pg_index SET indisready = false, indisvalid = false WHERE indexrelid = 'by_id'::regclass"
    ));
    open(path_of(&cluster, "by_id", "")).write_all_at(b"hurt", 8192 + 4000).unwrap();
    // It locks the index as a concurrent build does.
    writer.run("BEGIN; DELETE FROM sales WHERE id = 1");
    assert_eq!(session.run("SELECT block FROM pagesum_verify('by_id')"), "1");
}
