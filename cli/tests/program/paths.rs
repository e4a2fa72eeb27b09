//! Paths and surroundings as people give them.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::fixture::Fixture;
use crate::program::{Ran, pagesum, ran, run, words, wrapped};

#[test]
fn every_spelling_leads_to_the_same_pages() {
    let it = Fixture::new();
    symlink(it.dir(), it.root().join("a link")).unwrap();
    let spellings = [("", "data/"), ("", "./data//"), ("data", "."), ("data/base/5", "../..")];
    for (from, path) in spellings.into_iter().chain([("", "a link")]) {
        let ran =
            ran(pagesum("verify --pages-only --json").arg(path).current_dir(it.root().join(from)));
        assert_eq!(ran.exits(0).json()["pages"], 14, "{path}");
    }
    let inside =
        ran(pagesum("verify --pages-only --json 100 PG_VERSION").current_dir(it.path("base/5")));
    assert_eq!(inside.json()["targets"][0]["segment_pages"], 8);
}

#[test]
#[cfg(target_os = "linux")]
fn odd_bytes_stay_text() {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    let it = Fixture::new();
    it.damage("base/5/100", 0);
    it.write("base/5/\u{1b}[2J\nAll pages are sound.", b"");
    let odd = it.root().join(OsStr::from_bytes(b"caf\xe9 \x07"));
    fs::rename(it.dir(), &odd).unwrap();
    let plain =
        run("verify --pages-only", &odd).exits(1).says(r"caf\xe9 \x07").says(r"\x1b[2J\x0aAll");
    assert!(!plain.out.contains(['\u{1b}', '\u{7}']));
    assert_eq!(run("verify --pages-only --json", &odd).exits(1).json()["skipped_count"], 1);
}

#[test]
fn a_path_from_the_log_lies_in_the_data_directory_and_includes_later_segments() {
    let it = Fixture::new();
    it.relation("base/5/100.1", 3);
    it.relation("base/5/1001", 1);
    let pages = |command: &mut Command| ran(command).exits(0).json()["pages"].clone();
    let verify = || pagesum("verify --pages-only --json");
    for (path, expected) in [("base/5/100", 11), ("base/5/100.1", 3), ("global", 2), ("base/5", 16)]
    {
        assert_eq!(pages(verify().arg("-D").arg(it.dir()).arg(path)), expected, "{path}");
        assert_eq!(pages(verify().env("PGDATA", it.dir()).arg(path)), expected, "{path}");
    }
    assert_eq!(pages(verify().arg("-D").arg(it.dir()).arg(it.path("base/5/200"))), 4);
    assert_eq!(pages(verify().arg("-D").arg(it.dir()).arg(Fixture::new().dir())), 18 + 14);
    ran(verify().arg("-D").arg(it.dir()).arg("base/5/999")).exits(2).says("data/base/5/999");
}

#[test]
fn the_parent_of_a_data_directory_points_to_it() {
    let it = Fixture::new();
    it.beside("base.tar", &it.tar());
    run("verify --pages-only", it.root()).exits(2).says("did you mean");
    run("disable", it.root()).exits(2).says("did you mean");
}

#[test]
fn bad_links_and_pipes_are_named_and_the_rest_is_checked() {
    let it = Fixture::new();
    symlink("/nowhere/at/all", it.path("pg_tblspc/900")).unwrap();
    symlink("901", it.path("pg_tblspc/901")).unwrap();
    symlink("..", it.path("base/5/300")).unwrap();
    ran(Command::new("mkfifo").arg(it.path("base/5/400"))).exits(0);
    // Each C library has its own words for it.
    let link_loop = std::fs::metadata(it.path("pg_tblspc/901")).unwrap_err().to_string();
    for arguments in ["verify --pages-only --json", "verify --pages-only --json --live"] {
        let ran = run(arguments, it.dir()).exits(2).says("does not exist").says(&link_loop);
        let report = ran.says("400: it has a relation's name").json();
        assert_eq!([&report["pages"], &report["error_count"]], [14, 4]);
    }
    run("verify --pages-only", it.path("base/5/400")).exits(2).says("not a file or directory");
    fs::rename(it.path("base/5/400"), it.path("global/pg_control")).unwrap();
    run("verify --pages-only", it.dir()).exits(2).says("not a regular file");
}

#[test]
fn reading_needs_no_right_to_write_and_a_refusal_is_named() {
    let it = Fixture::new();
    let is_root = it.root().metadata().unwrap().uid() == 0;
    // Root may read anything, so it runs a copy that the user nobody can reach.
    let mut words = words();
    let copy = it.root().join("pagesum");
    ran(Command::new("cp").arg(words.pop().unwrap()).arg(&copy)).exits(0);
    words.push(copy.to_str().unwrap().into());
    let as_user = |arguments: &str| -> Ran {
        let mut command = Command::new(&words[0]);
        if is_root {
            command.uid(65534).gid(65534);
        }
        ran(command.args(&words[1..]).args(arguments.split(' ')).arg(it.dir()))
    };
    ran(Command::new("chmod").args(["-R", "a=rX"]).arg(it.root())).exits(0);
    as_user("verify --pages-only").exits(0);
    as_user("disable").exits(2).says("unchanged");
    fs::set_permissions(it.path("base/5/100"), fs::Permissions::from_mode(0o000)).unwrap();
    as_user("verify --pages-only").exits(2).says("Permission denied").says("6 pages");
    ran(Command::new("chmod").args(["-R", "u+rwX"]).arg(it.root())).exits(0);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs a mount namespace: run ci/server-tests"]
fn a_read_only_mount_is_checked_and_never_changed() {
    let it = Fixture::new();
    let (dir, before) = (it.dir(), crate::fixture::snapshot(it.root()));
    let mount = r#"mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && exec "$@""#;
    let wrapper = |flags| ["unshare", flags, "sh", "-c", mount, dir.to_str().unwrap()];
    let can_mount = |wrapper: &[&str; 6]| {
        wrapped(wrapper, "--version").output().is_ok_and(|output| output.status.success())
    };
    let wrapper =
        ["-m", "-rm"].map(wrapper).into_iter().find(can_mount).expect("no mount namespace here");
    let mounted = |arguments| ran(wrapped(&wrapper, arguments).arg(&dir));
    mounted("verify --pages-only").exits(0).says("14 pages");
    mounted("disable --dry-run").exits(0);
    mounted("disable").exits(2).says("Read-only file system");
    assert_eq!(crate::fixture::snapshot(it.root()), before);
    run("disable", &dir).exits(0);
    mounted("enable").exits(2).says("Read-only file system").says("unchanged");
}

#[test]
fn few_descriptors_are_enough() {
    let it = Fixture::without_checksums();
    (1000..1200).for_each(|name| it.relation(&format!("base/6/{name}"), 1));
    let limited = ["sh", "-c", r#"ulimit -n 20 && exec "$@""#, "sh"];
    ran(wrapped(&limited, "enable -j16").arg(it.dir())).exits(0);
    ran(wrapped(&limited, "verify --pages-only -j16").arg(it.dir())).exits(0).says("214 pages");
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_verdict() {
    let it = Fixture::new();
    it.damage("base/5/100", 0);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(ran(pagesum("verify --pages-only").arg(it.dir()).stdout(writer)).exits(1).err, "");
}

#[test]
#[cfg(target_os = "linux")]
fn a_lost_report_is_no_success() {
    let full = fs::File::options().write(true).open("/dev/full").unwrap();
    ran(pagesum("verify --pages-only").arg(Fixture::new().dir()).stdout(full))
        .exits(2)
        .says("cannot write");
}

#[test]
#[cfg_attr(target_arch = "x86", ignore = "under qemu-i386 a signal mixes up the threads")]
fn ctrl_c_ends_a_check_without_a_success() {
    let it = Fixture::new();
    let mut command = pagesum("verify --pages-only --max-rate 1k");
    let mut child =
        command.arg(it.dir()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A signal that comes too early is lost where the tests themselves ignore it.
    while child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(500));
        ran(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())])).exits(0);
    }
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.signal(), Some(2));
    assert!(!Ran::from(output).out.contains("SOUND"));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs util-linux's script: run ci/server-tests"]
fn a_terminal_gets_a_progress_bar() {
    let it = Fixture::new();
    let line =
        format!("{} verify --pages-only --max-rate 200k {}", words().join(" "), it.dir().display());
    let mut script = Command::new("script");
    script.args(["-qec", &line, "/dev/null"]).env("TERM", "xterm").env_remove("NO_COLOR");
    ran(&mut script).exits(0).says("% of 112.00 KiB").says("/s").says(" left");
}
