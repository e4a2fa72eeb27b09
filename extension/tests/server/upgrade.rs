//! Databases that have an earlier version of the SQL objects.

use pagesum_testkit::stdout_of;

use crate::session::{BATCH_NODE, SALES, Session, new_cluster};

fn assert_works(session: &mut Session) {
    session.agrees("SELECT sum(p * d) FROM sales GROUP BY shop ORDER BY 1", &[BATCH_NODE]);
    session
        .agrees("SELECT sum(p * d) FROM sales GROUP BY ROLLUP (shop) ORDER BY 1", &["pagesum_sum"]);
    assert_eq!(session.run("SELECT count(*) FROM pagesum_verify('sales')"), "0");
}

#[test]
#[ignore = "needs a server"]
fn version_1_0_works_before_and_after_pg_upgrade_and_its_update() {
    let old = new_cluster(&["pagesum.batch = on"]);
    old.start();
    old.sql(&format!("CREATE EXTENSION pagesum VERSION '1.0'; {SALES}"));
    assert_works(&mut Session::open(&old));
    old.stop();

    let new = new_cluster(&["pagesum.batch = on"]);
    let mut upgrade = new.command("pg_upgrade");
    upgrade.args(["--no-sync", "--old-bindir", &std::env::var("PAGESUM_EXTENSION_BIN").unwrap()]);
    upgrade.arg("--old-datadir").arg(old.data_dir()).arg("--new-datadir").arg(new.data_dir());
    stdout_of(upgrade.env_remove("PGHOST").arg("--socketdir").arg(new.root()));
    new.start();
    let mut session = Session::open(&new);
    assert_eq!(session.run("SELECT extversion FROM pg_extension WHERE extname = 'pagesum'"), "1.0");
    assert_works(&mut session);
    session.run("ALTER EXTENSION pagesum UPDATE");
    assert_works(&mut session);
    assert_eq!(session.run("SELECT * FROM pagesum_status()"), "t|t|NULL");
}

#[test]
#[ignore = "needs a server"]
fn the_status_says_why_nothing_is_replaced() {
    let cluster = new_cluster(&["session_preload_libraries = ''"]);
    cluster.start();
    let mut session = Session::open(&cluster);
    for (change, expected) in [
        ("CREATE EXTENSION pagesum", "f|f|the library is in neither"),
        ("LOAD 'pagesum'", "t|f|pagesum.batch is off"),
        ("SET pagesum.batch = on", "t|t|NULL"),
        ("REVOKE ALL ON FUNCTION numeric_mul FROM PUBLIC", "f|f|PUBLIC may not execute"),
        ("SET pagesum.enable = off", "f|f|pagesum.enable is off"),
    ] {
        session.run(change);
        let status = session.run("SELECT * FROM pagesum_status()");
        assert!(status.starts_with(expected), "{change}: {status}");
    }
}
