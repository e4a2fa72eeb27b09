//! `pagesum enable` and `disable` on made-up clusters.

use std::fs;

use crate::fixture::{CHECKSUMS_AT, Fixture, STATE_AT, overwrite, snapshot};
use crate::program::run;

#[test]
fn only_checksums_that_differ_are_written() {
    let it = Fixture::without_checksums();
    it.relation("base/5/100.1", 2);
    it.write("base/5/300", &[0; 8192]);
    it.write("base/5/ext.map", &it.page(77));
    let before = snapshot(it.root());
    assert_eq!(run("enable --json --dry-run", it.dir()).exits(0).json()["pages_written"], 14);
    assert_eq!(snapshot(it.root()), before);

    let report = run("enable --json", it.dir()).exits(0).json();
    assert_eq!(["pages", "pages_written", "files_written"].map(|key| &report[key]), [17, 14, 3]);
    let after = snapshot(it.root());
    assert!(after.keys().eq(before.keys()));
    assert_eq!(after.iter().filter(|(path, state)| before[*path] != **state).count(), 4);
    assert_eq!(fs::read(it.path("base/5/200")).unwrap(), [0, 1, 2, 3].map(|n| it.page(n)).concat());
    run("verify --pages-only", it.dir()).exits(0);
    run("enable", it.dir()).exits(0).says("already on");
    run("disable", it.dir()).exits(0);
    run("verify --pages-only", it.dir()).exits(2);
}

#[test]
fn a_bad_header_is_stamped_only_on_request() {
    let it = Fixture::without_checksums();
    overwrite(&it.path("base/5/200"), 14, &[0, 0]);
    let stored = || fs::read(it.path("base/5/200")).unwrap()[8..10].to_vec();
    run("enable", it.dir()).exits(1).says("stay off");
    run("pg_checksums --enable", it.dir()).exits(1);
    run("verify --pages-only", it.dir()).exits(2);
    run("enable --on-damage skip", it.dir()).exits(0).says("in spite of");
    assert_eq!(stored(), [0, 0]);
    run("disable", it.dir()).exits(0);
    run("enable --on-damage stamp", it.dir()).exits(0);
    run("verify --pages-only --checksums-only", it.dir()).exits(0);
    run("verify --pages-only", it.dir()).exits(1);
}

#[test]
fn an_unfit_cluster_is_left_untouched() {
    type Spoiler = fn(&Fixture);
    let spoilers: [(Spoiler, &str); 5] = [
        (|it| it.set_control(STATE_AT, 6), "not shut down cleanly"),
        (|it| overwrite(&it.path("global/pg_control"), 100, b"xx"), "CRC"),
        (|it| it.set_control(8, 1100), "version 1100"),
        (|it| it.set_control(CHECKSUMS_AT, 2), "never written"),
        (|it| it.write("postmaster.pid", b""), "names no process"),
    ];
    for (spoil, message) in spoilers {
        let it = Fixture::without_checksums();
        spoil(&it);
        let before = snapshot(it.root());
        run("enable", it.dir()).exits(2).says(message);
        assert_eq!(snapshot(it.root()), before);
    }
}

#[test]
fn postgresql_19_is_read_and_never_written() {
    let it = Fixture::new();
    let mut control = vec![0; 8192];
    for (at, value) in [(8, 1905_u32), (16, 1), (224, 8192), (228, 8), (268, 1)] {
        control[at..at + 4].copy_from_slice(&value.to_ne_bytes());
    }
    let crc = crc32c::crc32c(&control[..308]);
    control[308..312].copy_from_slice(&crc.to_ne_bytes());
    it.write("global/pg_control", &control);
    assert_eq!(
        run("verify --pages-only --json", it.dir()).exits(0).json()["targets"][0]["version"],
        19
    );
    run("disable", it.dir()).exits(2).says("never written");
}

#[test]
#[cfg(target_os = "linux")]
fn a_stale_lock_that_names_us_or_our_shell_is_no_server() {
    use crate::program::{ran, wrapped};
    for start in [r#"exec "$@""#, r#""$@"; exit"#] {
        let it = Fixture::without_checksums();
        let script = format!("echo -$$ > postmaster.pid; {start}");
        ran(wrapped(&["sh", "-c", &script, "sh"], "enable .").current_dir(it.dir())).exits(0);
        assert!(!it.path("postmaster.pid").exists());
    }
}
