//! What an administrator types, and reads.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::fixture::{Fixture, overwrite};
use crate::program::{Ran, findings, pagesum, ran, run, wrapped};

fn signal(child: &Child, name: &str) {
    ran(Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())])).exits(0);
}

#[test]
fn neighbouring_blocks_are_one_line_and_checksums_are_decimal() {
    let it = Fixture::new();
    it.relation("base/5/100.1", 5);
    [1, 2, 3, 6].into_iter().for_each(|block| it.damage("base/5/100", block));
    [3, 4].into_iter().for_each(|block| it.damage("base/5/100.1", block));
    for path in [it.dir(), it.beside("x", &it.tar())] {
        let lone = &run("verify --pages-only --json", &path).json()["damaged"][3];
        let (computed, stored) = (&lone["computed_checksum"], &lone["stored_checksum"]);
        let text = (run("verify --pages-only", &path).exits(1))
            .says("100: blocks 1-3 of the main fork: 3 pages with a wrong checksum")
            .says(&format!(
                "100: block 6 of the main fork: checksum is {computed}, but the page holds {stored}"
            ))
            .says("100.1: blocks 3-4 (blocks 11-12 of the main fork)");
        assert_eq!(text.out.matches("damaged: ").count(), 3);
    }
}

#[test]
fn the_report_says_who_checked_what_and_when() {
    let it = Fixture::new();
    it.make_backup("0/1", "0/2");
    let identifier = u64::from_ne_bytes(
        fs::read(it.path("global/pg_control")).unwrap()[..8].try_into().unwrap(),
    );
    let (report, manifest) =
        (run("verify --pages-only --json", it.dir()).json(), it.path("backup_manifest"));
    assert_eq!(report["targets"][0]["system_identifier"], identifier.to_string());
    assert_eq!(report["targets"][0]["manifest"], manifest.to_str().unwrap());
    assert_eq!(report["pagesum_version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(report["not_covered"], serde_json::json!(["lost_writes", "wal", "other_files"]));
    let began = humantime::parse_rfc3339(report["started_at"].as_str().unwrap()).unwrap();
    assert!(began.elapsed().unwrap().as_secs() < 600);
    (run("verify --pages-only", it.dir())
        .exits(0)
        .says(&format!("system identifier {identifier}")))
    .says(&format!("matched with {}", manifest.display()))
    .says(concat!("pagesum ", env!("CARGO_PKG_VERSION"), ", begun at 20"));
}

#[test]
fn json_lines_have_every_finding_and_then_the_summary() {
    let it = Fixture::with_sizes(1024, 2000);
    it.write("base/5/300", &it.page(u32::MAX - 1).repeat(1500));
    it.write("orioledb_data/1", b"");
    let lines = |flags: &str| -> Vec<Value> {
        let ran = run(&format!("verify --pages-only --json-lines {flags}"), it.dir()).exits(1);
        ran.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let all = lines("");
    let count = |name: &str| all.iter().filter(|it| it["type"] == name).count();
    assert_eq!([count("damaged"), count("skipped"), all.len()], [1500, 1, 1502]);
    assert!(all[1501]["type"] == "summary" && all[1501]["damaged_pages"] == 1500);
    assert_eq!(lines("--max-report 2").len(), 4);
}

#[test]
#[cfg_attr(target_arch = "x86", ignore = "under qemu-i386 a signal mixes up the threads")]
fn a_finding_is_printed_long_before_the_end() {
    let it = Fixture::with_sizes(8192, 131_072);
    it.damage("global/1262", 1);
    it.write("base/5/300", b"");
    fs::File::create(it.path("base/5/300")).unwrap().set_len(1 << 30).unwrap();
    for flags in ["", "--json-lines"] {
        let mut command = pagesum(&format!("verify --pages-only -j1 --max-rate 200k {flags}"));
        let mut child =
            command.arg(it.dir()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        assert!(lines.next().unwrap().contains("global/1262"));
        signal(&child, "TERM");
        assert!(lines.any(|it| it.starts_with("DAMAGED") || it.contains(r#""outcome":"damaged""#)));
        lines.for_each(drop);
        assert_eq!(child.wait().unwrap().signal(), Some(15));
    }
}

#[test]
#[cfg_attr(target_arch = "x86", ignore = "under qemu-i386 a signal mixes up the threads")]
fn a_hang_up_prints_what_a_silent_pipe_has_brought() {
    let it = Fixture::with_sizes(8192, 131_072);
    it.damage("base/5/100", 1);
    it.relation("base/5/300", 400);
    // Whoever runs the tests may have told them to ignore it.
    let mut command =
        wrapped(&["perl", "-e", "$SIG{HUP} = 'DEFAULT'; exec @ARGV"], "verify --pages-only -");
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    // More than a pipe holds, so the damaged page has been read when this returns.
    stdin.write_all(&it.tar()[..3 << 20]).unwrap();
    signal(&child, "HUP");
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.signal(), Some(1));
    Ran::from(output).says("base/5/100: block 1").says("interrupted");
}

#[test]
fn what_a_filter_does_not_find_is_named() {
    let it = Fixture::new();
    run("verify --pages-only -f 100,999", it.dir()).exits(2).says("has the filenode 999");
    run("verify --pages-only -d 5,77", it.beside("x", &it.tar())).exits(2).says("the database 77");
}

#[test]
fn a_long_gap_is_counted_in_full() {
    let it = Fixture::new();
    it.relation("base/5/100.1", 8);
    it.relation("base/5/100.129", 1);
    for path in [it.dir(), it.beside("x", &it.tar())] {
        let report = run("verify --pages-only --json", &path).exits(1).json();
        assert_eq!(
            (&report["damaged_files"], findings(&report, "damaged").len()),
            (&127.into(), 64)
        );
    }
}

#[test]
fn advice_fits_the_cause() {
    let it = Fixture::without_checksums();
    let page = &fs::read(it.path("base/5/100")).unwrap()[..8192];
    run("verify --pages-only", it.beside("100", page)).exits(1).says("If checksums are off");

    // PostgreSQL 19 has its fields further on.
    let mut control = fs::read(it.path("global/pg_control")).unwrap();
    control.copy_within(216..224, 224);
    control[8..12].copy_from_slice(&1905_u32.to_ne_bytes());
    control[268..272].fill(0);
    let crc = crc32c::crc32c(&control[..308]);
    control[308..312].copy_from_slice(&crc.to_ne_bytes());
    it.write("global/pg_control", &control);
    assert!(
        !run("verify --pages-only", it.dir())
            .exits(2)
            .says("--headers-only")
            .err
            .contains("enable")
    );

    let it = Fixture::new();
    it.set_control(8, 12_010_700);
    let fork =
        run("verify --pages-only", it.dir()).exits(2).says("unknown version").says("--page-size");
    assert!(!fork.err.contains("corrupt"));
    overwrite(&it.path("global/pg_control"), 100, b"~");
    run("verify --pages-only", it.dir()).exits(2).says("corrupt");
}

#[test]
fn no_two_names_print_alike_and_usage_errors_are_escaped() {
    let it = Fixture::new();
    it.write("base/5/a\nb", b"");
    it.write("base/5/a\\x0ab", b"");
    run("verify --pages-only", it.dir()).exits(0).says(r"/a\x0ab: ").says(r"/a\\x0ab: ");
    let echoed = [
        &["verify", "--\u{1b}[2J"][..],
        &["verify", "--jobs", "\u{1b}[2J"],
        &["verify", "--kernel", "\u{1b}[2J"],
        &["\u{1b}[2J"],
        &["pg_checksums", "-f", "\u{1b}[2J"],
        &["pg_checksums", "--sync-method", "\u{1b}[2J"],
        &["pg_checksums", "-\u{1b}"],
    ];
    for arguments in echoed {
        let error = ran(pagesum("").args(arguments)).says("x1b").err;
        assert!(!error.contains('\u{1b}'), "{error}");
    }
}

#[test]
fn every_command_takes_pgdata_and_a_debian_directory() {
    let it = Fixture::new();
    fs::rename(it.dir(), it.root().join("it's here")).unwrap();
    it.beside(
        "etc/postgresql.conf",
        b"#data_directory = '/no'\ndata_directory = '/old'\ninclude_dir 'conf.d'\n",
    );
    let line = format!("Data_Directory='{}/it''s here'\t# moved\r\n", it.root().display());
    it.beside("etc/conf.d/1.conf", line.as_bytes());
    it.beside("etc/environment", b"# none\n");
    for directory in ["etc", "it's here"].map(|name| it.root().join(name)) {
        for flag in ["-D", "--pgdata", ""] {
            run(&format!("verify --pages-only {flag}"), &directory).exits(0).says("14 pages");
            run(&format!("disable -N {flag}"), &directory).exits(0).says("are off");
            run(&format!("enable -N {flag}"), &directory).exits(0).says("are on");
            run(&format!("pg_checksums {flag}"), &directory).exits(0);
        }
        run("bench --rounds 1 --trial-ms 5000 -D", &directory).exits(0);
        ran(pagesum("verify --pages-only").env("PGDATA", &directory)).exits(0);
    }
    // A copy of the configuration beside a backup must not lead to the cluster.
    let other = Fixture::new();
    other.damage("base/5/100", 0);
    it.beside("etc/base.tar", b"");
    run("verify --pages-only", it.root().join("etc")).exits(2);
    it.beside("etc/base.tar", &other.tar());
    run("verify --pages-only", it.root().join("etc")).exits(1);
}

#[test]
fn encrypted_pages_are_not_stamped() {
    let it = Fixture::without_checksums();
    it.write("pg_tde/1664_keys", b"");
    let before = crate::fixture::snapshot(it.root());
    run("enable --on-damage stamp", it.dir()).exits(2).says("pg_tde");
    run("pg_checksums -e", it.dir()).exits(1).says("pg_tde");
    assert_eq!(crate::fixture::snapshot(it.root()), before);
}

#[test]
fn a_limit_on_file_sizes_ends_enable_in_order() {
    let it = Fixture::without_checksums();
    let limited = ["sh", "-c", r#"ulimit -f 20 && exec "$@""#, "sh"];
    ran(wrapped(&limited, "enable").arg(it.dir())).exits(2).says("cannot write").says("unchanged");
    assert!(!it.path("postmaster.pid").exists());
}

#[test]
#[cfg(target_os = "linux")]
fn a_lost_report_does_not_hide_a_change() {
    for (command, code) in [("disable", 2), ("pg_checksums -d", 1)] {
        let (it, full) = (Fixture::new(), fs::File::create("/dev/full").unwrap());
        ran(pagesum(command).arg(it.dir()).stdout(full)).exits(code).says("the setting did change");
        assert_eq!(
            fs::read(it.path("global/pg_control")).unwrap()[crate::fixture::CHECKSUMS_AT..][..4],
            [0; 4]
        );
    }
}
