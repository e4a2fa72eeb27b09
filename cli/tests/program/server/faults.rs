//! `enable` under kills and failing system calls, which strace injects.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use pagesum::cluster::ControlFile;
use pagesum_testkit::Cluster;

use super::{DIGEST, populated};
use crate::fixture::{Fixture, overwrite, snapshot};
use crate::program::{Ran, ran, run, wrapped};

pub fn traced(log: &Path, options: &str, arguments: &str) -> Command {
    let strace = format!("strace -f -qq -y -o {} {options}", log.display());
    wrapped(&strace.split_whitespace().collect::<Vec<_>>(), arguments)
}

pub fn is_on(data: &Path) -> bool {
    ControlFile::read(data).unwrap().checksums_enabled()
}

/// Turns checksums off, and makes some hundred of them wrong.
fn reset(data: &Path) {
    run("disable --no-sync", data).exits(0);
    let files = fs::read_dir(data.join("base/1")).unwrap().map(|entry| entry.unwrap().path());
    for file in files.filter(|file| file.metadata().unwrap().len() >= 8192) {
        let mut header = [0; 24];
        std::io::Read::read_exact(&mut fs::File::open(&file).unwrap(), &mut header).unwrap();
        let is_relation = file.file_name().unwrap().as_encoded_bytes()[0].is_ascii_digit();
        if is_relation && header != [0; 24] {
            overwrite(&file, 8, &[0, 0]);
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn a_kill_at_any_point_needs_no_clean_up() {
    let cluster = populated(18, false);
    let (data, digest) = (cluster.data_dir(), cluster.sql(DIGEST));
    cluster.stop();
    let control = format!("-P {}", data.join("global/pg_control").display());
    let draft = format!("-P {}", data.join("pgsql_tmp_pagesum.pid").display());
    let pid_file = format!("-P {}", data.join("postmaster.pid").display());
    let mut points = vec![("flock", 1, ""), ("fchmod", 1, ""), ("write", 1, ""), ("linkat", 1, "")];
    points.extend([("/unlink", 2, &*draft), ("/unlink", 1, &pid_file)]);
    points.extend([("pwrite64", 1, &*control), ("fsync", 1, &control)]);
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..6 {
        points.extend([("pwrite64", random.u32(1..80), ""), ("fsync", random.u32(1..30), "")]);
    }
    for (index, (call, nth, filter)) in points.into_iter().enumerate() {
        println!("seed 7: killed at {call} number {nth} {filter}");
        reset(&data);
        let inject = format!("{filter} -e trace={call} -e inject={call}:signal=KILL:when={nth}");
        let killed = ran(traced(&cluster.root().join("trace"), &inject, "enable -j2").arg(&data));
        assert_eq!(killed.code, -1, "{killed:?}");
        // Both must cope with what the kill left, so they take turns at coming first.
        if index % 3 == 2 {
            run("enable", &data).exits(0);
        }
        cluster.start();
        assert_eq!(cluster.sql(DIGEST), digest);
        cluster.stop();
        run("enable --no-sync", &data).exits(0);
        ran(&mut cluster.command("pg_checksums")).exits(0);
        assert!(
            !data.join("postmaster.pid").exists() && !data.join("pgsql_tmp_pagesum.pid").exists()
        );
    }
}

#[test]
#[ignore = "needs PostgreSQL: run ci/server-tests"]
fn nothing_else_starts_during_a_run() {
    let cluster = Cluster::init(18, false);
    let data = cluster.data_dir();
    let stop = "-e trace=pwrite64 -e inject=pwrite64:signal=STOP:when=3";
    let (child, pid) = stopped(&cluster.root().join("trace"), stop, "enable -j1", &data);
    let (started, second) = (cluster.try_start().status.success(), run("enable", &data));
    resume(child, &pid, "INT").says("interrupted");
    assert!(!started && cluster.log().contains("already exists"), "{}", cluster.log());
    second.exits(2).says("another pagesum");
    assert!(!is_on(&data) && !data.join("postmaster.pid").exists());
}

#[test]
#[ignore = "needs strace: run ci/server-tests"]
fn a_failed_call_leaves_the_setting_alone() {
    let faults = [
        ("base/5/100", "pwrite64", "ENOSPC", "No space left"),
        ("base/5/200", "pread64,preadv,preadv2", "EIO", "cannot read"),
        ("base/5/200", "fsync", "EIO", "cannot sync"),
        ("base/5", "fsync", "EIO", "cannot sync"),
        ("global/pg_control", "pwrite64", "EIO", "cannot write"),
        ("global/pg_control", "fsync", "EIO", "cannot sync"),
        ("global/pg_control", "openat", "EROFS", "Read-only file system"),
        ("global/1262", "syncfs", "EIO", "cannot sync the file system"),
    ];
    for (file, call, error, message) in faults {
        let it = Fixture::without_checksums();
        let inject = format!("-P {} -e inject={call}:error={error}", it.path(file).display());
        // With syncfs, the only fsync of pg_control is the one after its write.
        let by_device = call == "syncfs" || file.ends_with("pg_control");
        let arguments = if by_device { "enable -j1 --sync-method syncfs" } else { "enable" };
        ran(traced(&it.root().join("trace"), &inject, arguments).arg(it.dir()))
            .exits(2)
            .says(message);
        assert!(!is_on(&it.dir()) && !it.path("postmaster.pid").exists(), "{call} {file}");
        run("enable", it.dir()).exits(0);
        run("verify --pages-only", it.dir()).exits(0);
    }
}

#[test]
#[ignore = "needs strace: run ci/server-tests"]
fn every_file_is_synced_before_pg_control_is_written() {
    // The checksums are right already, as after a run that was killed before its syncs.
    let it = Fixture::new();
    run("disable --no-sync", it.dir()).exits(0);
    let log = it.root().join("trace");
    let calls = "-z -e trace=fsync,pwrite64";
    ran(traced(&log, calls, "enable").arg(it.dir())).exits(0).says("Wrote 0 pages");
    let log = fs::read_to_string(log).unwrap();
    let (before, after) = log.split_once("pwrite64(").unwrap();
    let synced: BTreeSet<_> = before.split(['<', '>']).map(Path::new).collect();
    for path in snapshot(&it.dir().canonicalize().unwrap()).keys() {
        assert!(
            synced.contains(&**path) && synced.contains(path.parent().unwrap()),
            "{path:?}: {log}"
        );
    }
    assert_eq!((after.matches("pg_control").count(), after.matches("fsync(").count()), (2, 1));
}

#[test]
#[ignore = "needs strace: run ci/server-tests"]
fn an_unreadable_file_costs_only_itself() {
    let it = Fixture::new();
    let calls = "pread64,preadv,preadv2";
    let inject = format!("-P {} -e inject={calls}:error=EIO", it.path("base/5/200").display());
    let mut command =
        traced(&it.root().join("trace"), &inject, "verify --pages-only --json --io sync");
    let report = ran(command.arg(it.dir())).exits(2).says("cannot read block 3").json();
    assert_eq!([&report["pages"], &report["error_count"]], [10, 4]);
}

/// Starts a run, and returns with its process ID once strace has stopped it.
pub fn stopped(log: &Path, stop: &str, arguments: &str, data: &Path) -> (Child, String) {
    let mut command = traced(log, stop, arguments);
    let child = command.arg(data).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let pid = (0..3000).find_map(|_| {
        std::thread::sleep(Duration::from_millis(20));
        let log = fs::read_to_string(log).unwrap_or_default();
        let line = log.lines().find(|line| line.contains("stopped by SIGSTOP"))?;
        line.split(' ').next().map(String::from)
    });
    (child, pid.expect("it has stopped"))
}

pub fn resume(child: Child, pid: &str, signals: &str) -> Ran {
    let line = format!(
        "for signal in {signals}; do kill -$signal {pid} || exit; done; kill -CONT {pid} || true"
    );
    ran(Command::new("sh").args(["-c", &line])).exits(0);
    child.wait_with_output().unwrap().into()
}

#[test]
#[ignore = "needs strace: run ci/server-tests"]
fn a_hang_up_leaves_no_lock() {
    let it = Fixture::without_checksums();
    let log = it.root().join("trace");
    // Whoever runs the tests may have told them to ignore it.
    let stop = "-e trace=pwrite64 -e inject=pwrite64:signal=STOP:when=1 env --default-signal=HUP";
    let (child, pid) = stopped(&log, stop, "enable -j1", &it.dir());
    resume(child, &pid, "HUP").says("interrupted").says("unchanged");
    assert!(!is_on(&it.dir()) && !it.path("postmaster.pid").exists());

    fs::remove_file(&log).unwrap();
    let (child, pid) = stopped(&log, &stop.replace("default", "ignore"), "enable -j1", &it.dir());
    resume(child, &pid, "HUP").exits(0);
}

#[test]
#[ignore = "needs strace: run ci/server-tests"]
fn a_stale_lock_goes_to_one_taker() {
    let it = Fixture::without_checksums();
    it.write("postmaster.pid", b"2147483000\n");
    // It has judged the file stale, and looked once more that it is the same.
    let watch = format!("-P {} -e trace=statx", it.path("postmaster.pid").display());
    let log = it.root().join("trace");
    ran(traced(&log, &format!("{watch},/rename"), "disable").arg(it.dir())).exits(0);
    let looks =
        fs::read_to_string(&log).unwrap().lines().take_while(|it| it.contains("statx(")).count();

    it.write("postmaster.pid", b"2147483000\n");
    let stop = format!("{watch} -e inject=statx:signal=STOP:when={looks}");
    let (child, pid) = stopped(&log, &stop, "enable", &it.dir());
    it.remove("postmaster.pid");
    it.write("postmaster.pid", b"1\n");
    resume(child, &pid, "").exits(2).says("has just locked");
    assert_eq!(fs::read(it.path("postmaster.pid")).unwrap(), b"1\n");
}

#[test]
#[ignore = "needs strace: run ci/server-tests"]
fn hard_links_are_not_needed() {
    let it = Fixture::without_checksums();
    it.write("postmaster.pid", b"2147483000\n");
    let inject = "-e trace=/link -e inject=/^link:error=EOPNOTSUPP";
    ran(traced(&it.root().join("trace"), inject, "enable").arg(it.dir())).exits(0);
    assert!(fs::read_to_string(it.root().join("trace")).unwrap().contains("INJECTED"));
    assert!(is_on(&it.dir()) && !it.path("postmaster.pid").exists());
}

#[test]
#[ignore = "needs strace: run ci/server-tests"]
fn an_archive_is_read_where_a_ring_or_direct_reads_are_refused() {
    let it = Fixture::new();
    let (log, tar) = (it.root().join("trace"), it.beside("x.tar", &it.tar()));
    let no_ring = "-e inject=io_uring_setup:error=EPERM";
    ran(traced(&log, no_ring, "verify --pages-only --stats --io io_uring").arg(&tar))
        .exits(0)
        .says("seccomp");
    ran(traced(&log, no_ring, "verify --pages-only --io io_uring").arg(it.dir())).exits(2);
    let watch = format!("-P {} -e trace=fcntl,preadv2", tar.display());
    ran(traced(&log, &watch, "verify --pages-only -j1 --direct").arg(&tar)).exits(0);
    let calls = fs::read_to_string(&log).unwrap();
    let nth = 1 + calls.lines().take_while(|line| !line.contains("O_DIRECT")).count();
    let no_direct = format!("{watch} -e inject=fcntl:error=EINVAL:when={nth}");
    ran(traced(&log, &no_direct, "verify --pages-only -j1 --direct").arg(&tar))
        .exits(0)
        .says("14 pages");
    let log = fs::read_to_string(log).unwrap();
    assert!(log.contains("O_DIRECT) = -1") && asks_to_drop(&log), "{log}");
}

/// An old strace knows `RWF_DONTCACHE` only by its number.
fn asks_to_drop(log: &str) -> bool {
    let flags =
        log.lines().filter(|it| it.contains("preadv2")).filter_map(|it| it.rsplit_once(", "));
    flags.into_iter().any(|(_, it)| it.contains("RWF_DONTCACHE") || it.contains("0x80"))
}

#[test]
#[ignore = "needs strace: run ci/server-tests"]
fn files_are_read_once_unless_the_cache_is_asked_for() {
    let it = Fixture::new();
    let log = it.root().join("trace");
    for (flags, is_once) in [("", true), (" --buffered", false)] {
        let arguments = format!("verify --pages-only -j1{flags}");
        ran(traced(&log, "-e trace=preadv2", &arguments).arg(it.dir())).exits(0);
        assert_eq!(asks_to_drop(&fs::read_to_string(&log).unwrap()), is_once, "{arguments}");
    }
}

#[test]
#[ignore = "needs a limit on memory: run ci/server-tests"]
fn a_lack_of_memory_is_one_error() {
    let it = Fixture::new();
    let limited = ["sh", "-c", r#"ulimit -v 400000 && exec "$@""#, "sh"];
    let ran = ran(wrapped(&limited, "verify --pages-only --json -j2 --depth 1024").arg(it.dir()));
    let report = ran.exits(2).json();
    assert!(report["error_count"] == 1 && report["errors"][0]["reason"] == "out_of_resources");
}
